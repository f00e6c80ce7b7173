"""The oracle of any region: local search for points, and `bounders.py` for the proof."""

import math

import numpy as np

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.branching import BranchAndBound
from pmca_sdp.oracles.lagrange.atoms import atoms_of
from pmca_sdp.oracles.local.search import gradient_steps
from pmca_sdp.oracles.local.smooth import SmoothOracle
from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.oracle import starts_in
from pmca_sdp.oracles.region.bounders import BOUNDERS, Whole
from pmca_sdp.oracles.region.faces import climb_corners
from pmca_sdp.oracles.region.over_boxes import LARGEST_SECOND
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Weighted
from pmca_sdp.sets.monomials import coefficients, times
from pmca_sdp.sets.nearest import LARGEST_NEWTON
from pmca_sdp.sets.region.region import Region

# Up to this dimension, random points of a polytope come near each of its faces.
_LARGEST_COVERED = 4
# A search that gains less than this share on its starts may have missed a peak.
_LITTLE = 1e-3


class RegionOracle(SmoothOracle):
    """Any set of quadratic constraints."""

    geometry: Region

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        region = self.geometry
        whole = Whole(region, self, np.empty((0, region.dim)) if hints is None else hints)
        search = BranchAndBound(BOUNDERS, whole, objective, Peak.none(region.dim), goal, options)
        # One step settles a cell that cannot be split, and it is taken even if no time is left.
        search.step()
        return search.best.bounded_by(search.bound)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        region = self.geometry
        count = min(20 + 2 * region.dim, 140)
        if (corners := objective.corners_of(region)) is not None:
            return highest(objective, corners, count)
        cloud = region.cloud
        if options.expired and region.dim > LARGEST_NEWTON:
            return highest(objective, np.vstack([starts[:count], cloud[:count]]), count)
        if objective.homogeneous is not None and objective.is_convex and region.box is not None:
            starts = np.vstack([highest(objective, starts, 4 * count), cloud[: 4 * count]])
            corners = climb_corners(*objective.homogeneous, region.box, starts, options)
            return highest(objective, distinct(corners, 1e-7), count)
        found = self.climb(objective, starts_in(cloud, objective, starts, count), options)
        many = objective.degree > 1 and region.dim > _LARGEST_COVERED and region.box is None
        if many and len(starts) and len(middles := region.midpoints):
            # Where many peaks nearly tie, the highest need not lie above a high start.
            known = best_of(objective, starts).value
            if best_of(objective, found).value < known + _LITTLE * abs(known):
                tops = self.climb(objective, np.vstack([middles, cloud]), options)
                found = np.vstack([found, highest(objective, distinct(tops, 1e-3), 4 * count)])
        return region.placed(distinct(found, max(1e-7, math.sqrt(options.rough))))

    def cone(self, degree: int) -> list[Block] | None:
        region = self.geometry
        small = math.comb(region.dim + degree, degree) <= LARGEST_SECOND
        return (
            Relaxation(region.system, degree).blocks if small and not region.is_polytope else None
        )

    def atoms(self, moments: Array, options: Options) -> Weighted | None:
        if (found := atoms_of(self.geometry.system, moments, options)) is None:
            return None
        points = self.geometry.project(found[0])
        return None if np.isnan(points).any() else (points, found[1])

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        region, size = self.geometry, float(np.linalg.norm(form))
        if degree > 1 and region.system.equalities:
            known = coefficients(region.system.grams[[i for i, _ in region.system.equalities]], 2)
            if degree > 2:
                units, both = (
                    np.eye(math.comb(region.dim + degree - 2, region.dim)),
                    (2, degree - 2),
                )
                known = np.array(
                    [times(g, unit, region.dim, both) for g in known for unit in units]
                )
            known = known.T
            left_over = form - known @ np.linalg.lstsq(known, form, rcond=1e-10)[0]
            if np.linalg.norm(left_over) <= 10 * size * region.tolerance:
                return None
        return super().spans(form, degree, options)


class CuboidOracle(RegionOracle):
    """A box, onto which a projection costs nothing."""

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        if self.geometry.dim > LARGEST_NEWTON:
            return gradient_steps(self.geometry.project, objective, starts, options)
        return super().climb(objective, starts, options)
