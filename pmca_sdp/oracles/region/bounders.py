"""The ways to bound an objective on a whole region, the cheapest first.

The exact short cuts of a polytope come before any search. With `method="sdp"`, only the routes that
end in a semidefinite relaxation apply.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.dinkelbach import through_quadratics
from pmca_sdp.oracles.lagrange.dual import is_within_reach
from pmca_sdp.oracles.lagrange.slabs import has_all_sides, has_convex_side, over_slabs
from pmca_sdp.oracles.nonnegative.branching import is_quadratic, over_intervals
from pmca_sdp.oracles.nonnegative.lifting import Lifted
from pmca_sdp.oracles.objectives.objective import best_of, crude_bound
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.oracles.region import faces
from pmca_sdp.oracles.region.over_boxes import LARGEST_SECOND, over_boxes
from pmca_sdp.oracles.region.subdivision import MOST_COEFFICIENTS, positive_in_simplices, subdivided
from pmca_sdp.oracles.region.tensors import MOST_ENTRIES, positive_in_boxes
from pmca_sdp.oracles.scan import maximize_among
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.linear import linear_bound
from pmca_sdp.sets.region.region import Region

# The relaxations of order one to solve, where another route may do better.
_BRIEFLY = 60
# Up to this dimension, moment relaxations are quick enough to branch on.
_LARGEST_FOR_BOXES = 50
# Branching on moment relaxations of a higher order seldom closes a larger gap than this.
_LOOSE = 3e-3


@dataclass(eq=False)
class Whole(Cell):
    """A region with its oracle, and points of it from which to search."""

    region: Region
    oracle: Oracle
    starts: Array

    def begin(self, search: "BranchAndBound[Whole]") -> None:
        """Give the search the best of the points that are known."""
        search.note(best_of(search.objective, np.vstack([self.starts, self.region.anchors[:50]])))

    def share_of(self, goal: Goal, briefly: bool = False) -> Goal:
        """The goal of a route of order one. In few dimensions, order two then takes its turn."""
        small = math.comb(self.region.dim + 2, 2) <= LARGEST_SECOND
        return replace(goal, nodes=min(goal.nodes, _BRIEFLY)) if small or briefly else goal

    def concluded(self, found: Optimum, search: "BranchAndBound[Whole]") -> Bound:
        """Take such a route's answer. If it has used up the time, no other is started."""
        if found.point is search.best.point and not search.options.expired:
            # The first point was good enough for the bound, and callers need the peak itself.
            climbed = self.oracle.climb(search.objective, found.point[None], search.options)
            search.note(best_of(search.objective, climbed))
        search.note(found)
        large = math.comb(self.region.dim + 2, 2) > LARGEST_SECOND
        spent = search.options.expired or (large and search.goal.nodes < math.inf)
        return Bound(found.bound, final=spent and found.bound < math.inf)


class _Corners(Bounder[Whole]):
    """A score peaks at a vertex, if it is quasi-convex along the edges."""

    route = "vertices"

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        return cell.region.is_polytope and not search.options.sdp

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        if (corners := search.objective.corners_of(cell.region)) is None:
            return Bound(math.inf)
        return search.exactly(maximize_among(search.objective, corners, cell.region.radius))


class _Faces(Bounder[Whole]):
    """A quadratic on a polytope peaks at a vertex if it is convex, or else within some face."""

    route = "faces"

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        quadratic = search.objective.gram is not None
        return quadratic and cell.region.is_polytope and not search.options.sdp

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        region, objective, gram = cell.region, search.objective, search.objective.quotient.top
        if region.box is not None and objective.is_linear:
            corner = np.where(gram[0, 1:] > 0, region.box[1], region.box[0])
            return search.exactly(maximize_among(objective, corner[None], region.radius))
        # On a box, convexity along each axis is enough.
        square, by_axes = gram[1:, 1:], region.box is not None or objective.is_linear
        curvature = float((np.diag(square) if by_axes else np.linalg.eigvalsh(square)).min())
        margin = faces.face_margin(gram)
        if curvature >= -margin and region.vertices is not None:
            found = maximize_among(objective, region.vertices, region.radius)
            lost = 4 * region.dim * max(0.0, -curvature)
            return search.exactly(found.bounded_by(found.bound + lost))
        candidates = faces.face_maxima(region.system.rows, gram)
        if candidates is None or len(points := feasible_near(region.system, candidates)) == 0:
            return Bound(math.inf)
        bound = maximize_among(objective, candidates, region.radius).bound + 4 * region.dim * margin
        return search.exactly(best_of(objective, points).bounded_by(bound))


class _Dinkelbach(Bounder[Whole]):
    """On a small polytope each quadratic is cheap, so a ratio of two goes through those."""

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        objective = search.objective
        general = objective.gram is None and objective.homogeneous is None
        return general and objective.degree == 1 and cell.region.vertices is not None

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        assert cell.region.vertices is not None
        starts = np.vstack([cell.starts, cell.region.vertices])
        return search.exactly(
            through_quadratics(cell.oracle, search.objective, search.goal, search.options, starts)
        )


class _LinearProgram(Bounder[Whole]):
    """A linear function on a polytope, by the multipliers of a linear program."""

    route = "linear program"

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        return search.objective.is_linear and cell.region.is_polytope and not search.options.sdp

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        region, gram = cell.region, search.objective.quotient.top
        bound, proposed = linear_bound(region.system, 2 * gram[0, 1:])
        found = feasible_near(region.system, proposed)
        cell.starts = np.vstack([found, cell.starts, region.anchors[:1]])
        search.note(best_of(search.objective, cell.starts))
        return Bound(gram[0, 0] + bound + rounding_bound(1) * abs(gram[0, 0]))


class _Nonnegative(Bounder[Whole]):
    """A quadratic on any other polytope. For a concave one the Lagrange relaxation is exact."""

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        region, objective = cell.region, search.objective
        if not region.is_polytope or not is_quadratic(objective) or search.options.sdp:
            return False
        curvatures = np.linalg.eigvalsh(objective.quotient.top[1:, 1:])
        concave = curvatures[-1] <= -rounding_bound(region.dim) * curvatures[0]
        return not concave or region.box is not None or not has_all_sides(region.system)

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        region, objective, options = cell.region, search.objective, search.options
        if (lifted := _lifted.get(region)) is None:
            inside = (
                region.anchors.mean(axis=0) if region.box is None else np.mean(region.box, axis=0)
            )
            if (lifted := Lifted.of(region.system, inside, (), options)) is None:
                return Bound(math.inf)
            if not options.expired:
                _lifted[region] = lifted
        if region.box is not None:
            lifted = lifted.at_ends(objective.quotient.top)
        cell.begin(search)
        goal = cell.share_of(search.goal)
        found = over_intervals(
            cell.oracle, lifted, objective, search.best, goal, options, cell.bound
        )
        return cell.concluded(found, search)


_lifted: WeakKeyDictionary[Region, Lifted] = WeakKeyDictionary()


class _Lagrange(Bounder[Whole]):
    """A quadratic or a ratio of two on a curved set; and a ratio on a polytope, for a start."""

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        return (
            search.objective.degree == 1
            and is_within_reach(cell.region.system.dim, len(cell.region.system.grams))
            and not search.options.sdp
        )

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        region, system, options = cell.region, cell.region.system, search.options
        cell.begin(search)
        goal, leads = cell.share_of(search.goal, briefly=region.is_polytope), True
        if region.dim <= _LARGEST_FOR_BOXES:
            # Slabs gain by the tangents of convex sides, and boxes by the products of linear ones.
            if not (leads := has_convex_side(system, region.radius)):
                goal = replace(goal, nodes=1)
            elif len(system.rows) >= region.dim:
                options = options.share(0.25)
        found = over_slabs(system, region.radius, search.objective, search.best, goal, options)
        bound = cell.concluded(found, search)
        return bound if leads or options.expired else Bound(found.bound)


class _Crude(Bounder[Whole]):
    """The bound from the coefficients, with the local search that all later bounders start from."""

    route = "coefficients"

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        objective, options = search.objective, search.options.share(0.2)
        search.note(best_of(objective, cell.oracle.peaks(objective, cell.starts, options)))
        return Bound(crude_bound(objective, cell.region.dim))


@dataclass(frozen=True)
class _Bernstein(Bounder[Whole]):
    """Simplices are halved until a number of coefficients have been worked out."""

    route = "Bernstein coefficients"

    brief: bool

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        return _on_mesh(cell.region, search)

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        mesh, goal, options = cell.region.mesh, search.goal, search.options.share(0.5)
        assert mesh is not None
        positive = partial(
            positive_in_simplices,
            corners=mesh.corners,
            degree=2 * search.objective.degree,
            most=3e7 if self.brief else 1e9 * min(1.0, goal.nodes / 200),
            options=options,
        )
        best, bound = subdivided(
            cell.oracle, positive, mesh.position_error, search.objective, search.best, goal, options
        )
        search.note(best)
        return Bound(bound)


class _Tensors(Bounder[Whole]):
    """With too many simplices, boxes are halved instead, where a relaxation has been loose."""

    route = "Bernstein coefficients"

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        loose = not Goal(relative=_LOOSE).met(search.best.value, cell.bound)
        return loose and _in_tensors(cell.region, search) and not _on_mesh(cell.region, search)

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        objective, options = search.objective, search.options.share(0.9)
        positive = partial(
            positive_in_boxes,
            system=cell.region.system,
            degree=2 * objective.degree,
            options=options,
        )
        best, bound = subdivided(
            cell.oracle, positive, 0.0, objective, search.best, search.goal, options
        )
        search.note(best)
        return Bound(bound)


@dataclass(frozen=True)
class _Boxes(Bounder[Whole]):
    """Moment relaxations on smaller and smaller boxes; or, briefly, on the first alone."""

    brief: bool

    def applies(self, cell: Whole, search: BranchAndBound[Whole]) -> bool:
        return not self.brief or _on_mesh(cell.region, search) or _in_tensors(cell.region, search)

    def bound(self, cell: Whole, search: BranchAndBound[Whole]) -> Bound:
        goal = replace(search.goal, nodes=1) if self.brief else search.goal
        found = over_boxes(
            cell.region.system, search.objective, search.best, goal, search.options, cell.bound
        )
        search.note(found)
        return Bound(found.bound)


def _on_mesh(region: Region, search: BranchAndBound[Whole]) -> bool:
    degree = search.objective.degree
    small = math.comb(region.dim + 2 * degree, region.dim) <= MOST_COEFFICIENTS
    return degree > 1 and small and not search.options.sdp and region.mesh is not None


def _in_tensors(region: Region, search: BranchAndBound[Whole]) -> bool:
    degree, unhurried = search.objective.degree, math.isinf(search.goal.nodes)
    small = (2 * degree + 1) ** region.dim <= MOST_ENTRIES
    return degree > 1 and small and unhurried and region.is_polytope and not search.options.sdp


#: Halving is quick on separate peaks, and a relaxation on ridges, so the last five take turns.
BOUNDERS: tuple[Bounder[Whole], ...] = (
    _Corners(),
    _Faces(),
    _Dinkelbach(),
    _LinearProgram(),
    _Nonnegative(),
    _Lagrange(),
    _Crude(),
    _Bernstein(brief=True),
    _Boxes(brief=True),
    _Bernstein(brief=False),
    _Tensors(),
    _Boxes(brief=False),
)
