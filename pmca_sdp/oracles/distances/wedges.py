"""A bound on a distance of degree one or two, in any dimension, from the oracle of a score.

Method
    For any weights w ≥ 0, Cauchy–Schwarz gives

        1/D ≤ Σₖ ‖wₖ‖²·Pₖ / (Σₖⱼ wₖⱼ·gₖⱼ)²

    wherever that denominator's root is positive. The right side is a score, which the oracles
    can bound. It is tight at w = g₊/P, so each cell takes the weights of its worst point.
    If the score peaks elsewhere, a level surface parts the two points. It is that of a gap, or at
    degree one of the difference of two variances, since the weights depend on little else.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.branching import BranchAndBound
from pmca_sdp.oracles.distances.cells import Finder, Piece, highest_of
from pmca_sdp.oracles.distances.descent import on_system, with_sides
from pmca_sdp.oracles.distances.distance import Distance, Polynomials
from pmca_sdp.oracles.lagrange.slabs import over_slabs
from pmca_sdp.oracles.objectives.gram import as_objective
from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.region.oracle import RegionOracle
from pmca_sdp.oracles.region.over_boxes import over_boxes
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.monomials import monomials, reach
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.system import System, box_rows

# The most relaxations to spend on the sign of a denominator.
_NODES = 300
# A polytope whose vertices rounding may move further than this is relaxed instead.
_PLACED = 1e-10

_Maximum = Callable[[Objective, Goal], Optimum]


@dataclass(eq=False, kw_only=True)
class Wedge(Piece):
    """A `system` within ‖u‖ ≤ `radius`, whose last sides are those that cut this cell out."""

    system: System
    radius: float
    #: Points near the cell, the likeliest to be its worst first.
    starts: Array

    @staticmethod
    def whole(system: System, radius: float, distance: Distance, find: Finder) -> "Wedge":
        """All of a system. The distance's sides join it."""
        starts = np.random.default_rng(0).uniform(-1, 1, (8, system.dim))
        return Wedge(
            distance=replace(distance, sides=Polynomials.none(system.dim)),
            find=find,
            system=with_sides(system, distance.sides),
            radius=radius,
            starts=starts,
        )

    def examine(self, search: BranchAndBound[Piece]) -> float:
        options, goal, degree = search.options, search.goal, self.distance.degree
        search.solved += 10
        inside = on_system(self.system, self.distance, self.starts, options)
        if (worst := highest_of(self.distance, inside)).value > search.best.value:
            search.note(self.find(worst.point[None]))
        point = worst.point if len(inside) else self.starts[0]
        maximum, blur = self._oracle(inside, options.share(0.5))
        rows, error, ell = self._weighted(point)
        error += blur * float(np.linalg.norm(rows))
        ell[0] -= blur * float(np.linalg.norm(ell))

        # The root of the denominator is about 1 at that point, and must be positive throughout.
        # Only an empty cell has a bound below every value on the unit box.
        impossible = -1.001 * float(np.abs(ell).sum()) - 1e-9
        some = Goal(
            relative=0.5, below=-0.3 if len(inside) else impossible, above=-0.01, nodes=_NODES
        )
        lowest = maximum(as_objective(-ell, len(point), degree), some)
        if lowest.bound <= impossible:
            return -math.inf
        if (floor := -lowest.bound) <= 0 or lowest.value > some.above:
            self._part(point, lowest)
            return math.inf

        enough = max(goal.enough(max(search.best.value, worst.value)), 0.0)
        wanted = max(0.0, math.sqrt(enough) - 2 * error / floor) ** 2
        if wanted <= worst.value:
            # Rounding keeps the goal out of reach.
            wanted = worst.value + 4 * math.sqrt(worst.value) * error / floor
        score = Score.of_fraction(rows, ell, floor, degree)
        found = maximum(score, Goal(below=wanted, above=wanted, nodes=goal.nodes))
        if found.value > wanted:
            self._part(point, found)
        return (math.sqrt(max(found.bound, 0.0)) + error / floor) ** 2

    def _weighted(self, point: Array) -> tuple[Array, float, Array]:
        """The score that is tight at a point: its rows, their error, and a safe denominator."""
        z, parts = monomials(point, self.distance.degree), self.distance.parts
        size = reach(len(point), self.distance.degree, self.radius)[0]
        weights = [
            np.maximum(part.gaps.vectors @ z, 0.0) / max(np.sum((part.rows @ z) ** 2), 1e-100)
            for part in parts
        ]
        total = sum(w @ part.gaps.vectors @ z for w, part in zip(weights, parts, strict=True))
        rows, error, ell, rounding = [], 0.0, np.zeros(len(z)), rounding_bound(len(z))
        for w, part in zip((each / (total or 1.0) for each in weights), parts, strict=True):
            rows.append(np.linalg.norm(w) * part.rows)
            error += float(np.linalg.norm(w) * part.error)
            error += rounding * float(np.linalg.norm(rows[-1])) * size
            ell += w @ part.gaps.vectors
            ell[0] -= w @ (part.gaps.errors + rounding * np.abs(part.gaps.vectors).sum(axis=1))
        return np.vstack(rows), error, ell

    def _oracle(self, inside: Array, options: Options) -> tuple[_Maximum, float]:
        """The cell's oracle, and how far in u the points that it covers may be from the true ones.

        A polytope's is that of a region, which knows its vertices while they are few.
        """
        system, dim = self.system, self.system.dim
        if len(inside) and not len(system.grams) and self.distance.degree == 1:
            others = feasible_near(system, np.random.default_rng(0).uniform(-1, 1, (4 * dim, dim)))
            frame = Frame.diagonal(np.zeros(dim), np.ones(dim))
            region = Region(frame, system, np.vstack([others, inside]))
            if region.set_error < _PLACED:
                oracle = partial(RegionOracle(region).maximize, options=options, hints=inside)
                return oracle, region.set_error

        def maximum(objective: Objective, goal: Goal) -> Optimum:
            best = best_of(objective, inside) if len(inside) else Peak.none(dim)
            if self.distance.degree > 1:
                return over_boxes(system.with_rows(box_rows(dim)), objective, best, goal, options)
            return over_slabs(system, self.radius, objective, best, goal, options)

        return maximum, 0.0

    def _part(self, point: Array, other: Peak) -> None:
        """Split between two points, by the form in which they differ most for their weights."""
        if other.value == -math.inf:
            return
        points, degree = np.array([point, other.point]), self.distance.degree
        z, parts = monomials(points, degree), self.distance.parts
        variances = np.array([np.sum((z @ part.rows.T) ** 2, axis=1) for part in parts]) + 1e-100
        forms = []
        for part, variance in zip(parts, variances.min(axis=1), strict=True):
            matters = np.any(part.gaps.vectors @ z.T > 0, axis=1)
            forms.append(part.gaps.vectors[matters] / math.sqrt(variance))
        if len(parts) == 2 and degree == 1:
            first, second = (2 * part.rows[:, 0] @ part.rows for part in parts)
            least = min(np.abs(each @ z.T).max(initial=0.0) for each in forms)
            forms.append((first - second)[None] * least / variances.max(axis=1).min() / 4)
        stacked = np.vstack(forms)
        apart = np.abs(stacked @ (z[0] - z[1]))
        if not apart.max(initial=0.0) > 1e-12 * np.abs(stacked @ z.T).max(initial=0.0):
            return
        plane = stacked[np.argmax(apart)].copy()
        plane[0] -= plane @ z.mean(axis=0)
        plane /= np.abs(plane[1:]).max()
        self.children = tuple(
            replace(
                self,
                system=with_sides(self.system, Polynomials(side[None], np.zeros(1), degree)),
                starts=points[np.argsort(-z @ side)],
            )
            for side in (plane, -plane)
        )
