"""A bound on a distance of degree one, in any dimension, from the oracle of a score.

Method
    For any weights w ≥ 0, Cauchy–Schwarz gives

        1/D ≤ Σₖ ‖wₖ‖²·Pₖ / (Σₖⱼ wₖⱼ·gₖⱼ)²

    wherever that denominator's root is positive. The right side is a score, which the Lagrange
    relaxation bounds. It is tight at w = g₊/P, so each cell takes the weights of its worst point.
    If the score peaks elsewhere, a plane parts the two points. That plane is level in a gap, or in
    the difference of two variances, since the weights depend on little else.
"""

import math
from dataclasses import dataclass, replace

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
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import System

# The most relaxations for one call of the oracle.
_NODES = 300


@dataclass(eq=False, kw_only=True)
class Wedge(Piece):
    """A `system` within ‖u‖ ≤ `radius`, whose last rows are the planes that cut this cell out."""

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
        options, goal = search.options, search.goal
        search.solved += 10
        inside = on_system(self.system, self.distance, self.starts, options)
        if (worst := highest_of(self.distance, inside)).value > search.best.value:
            search.note(self.find(worst.point[None]))
        point = worst.point if len(inside) else self.starts[0]
        rows, error, ell = self._weighted(point)

        # The root of the denominator is about 1 at that point, and must be positive throughout.
        # Only an empty cell has a bound below every value on the unit box.
        impossible = -1.001 * float(np.abs(ell).sum()) - 1e-9
        some = Goal(relative=0.5, below=-0.3 if len(inside) else impossible, above=-0.01)
        lowest = self._maximum(as_objective(-ell, len(point), 1), inside, some, options)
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
        score = Score.of_fraction(rows, ell, floor, 1)
        found = self._maximum(score, inside, Goal(below=wanted, above=wanted), options)
        if found.value > wanted:
            self._part(point, found)
        return (math.sqrt(max(found.bound, 0.0)) + error / floor) ** 2

    def _weighted(self, point: Array) -> tuple[Array, float, Array]:
        """The score that is tight at a point: its rows, their error, and a safe denominator."""
        z, parts = np.append(1.0, point), self.distance.parts
        weights = [
            np.maximum(part.gaps.vectors @ z, 0.0) / max(np.sum((part.rows @ z) ** 2), 1e-100)
            for part in parts
        ]
        total = sum(w @ part.gaps.vectors @ z for w, part in zip(weights, parts, strict=True))
        rows, error, ell, rounding = [], 0.0, np.zeros(len(z)), rounding_bound(len(z))
        for w, part in zip((each / (total or 1.0) for each in weights), parts, strict=True):
            rows.append(np.linalg.norm(w) * part.rows)
            error += float(np.linalg.norm(w) * part.error)
            error += rounding * float(np.linalg.norm(rows[-1])) * math.hypot(1.0, self.radius)
            ell += w @ part.gaps.vectors
            ell[0] -= w @ (part.gaps.errors + rounding * np.abs(part.gaps.vectors).sum(axis=1))
        return np.vstack(rows), error, ell

    def _maximum(self, objective: Objective, known: Array, goal: Goal, options: Options) -> Optimum:
        best = best_of(objective, known) if len(known) else Peak.none(self.system.dim)
        goal = replace(goal, nodes=_NODES)
        return over_slabs(self.system, self.radius, objective, best, goal, options)

    def _part(self, point: Array, other: Peak) -> None:
        """Split between two points, by the form in which they differ most for their weights."""
        if other.value == -math.inf:
            return
        z, parts = np.column_stack([np.ones(2), [point, other.point]]), self.distance.parts
        variances = np.array([np.sum((z @ part.rows.T) ** 2, axis=1) for part in parts]) + 1e-100
        forms = []
        for part, variance in zip(parts, variances.min(axis=1), strict=True):
            matters = np.any(part.gaps.vectors @ z.T > 0, axis=1)
            forms.append(part.gaps.vectors[matters] / math.sqrt(variance))
        if len(parts) == 2:
            first, second = (2 * part.rows[:, 0] @ part.rows for part in parts)
            reach = min(np.abs(each @ z.T).max(initial=0.0) for each in forms)
            forms.append((first - second)[None] * reach / variances.max(axis=1).min() / 4)
        stacked = np.vstack(forms)
        apart = np.abs(stacked @ (z[0] - z[1]))
        if not apart.max(initial=0.0) > 1e-12 * np.abs(stacked @ z.T).max(initial=0.0):
            return
        plane = stacked[np.argmax(apart)].copy()
        plane[0] -= plane @ z.mean(axis=0)
        plane /= np.abs(plane[1:]).max()
        self.children = tuple(
            replace(
                self, system=self.system.with_rows(side[None]), starts=z[np.argsort(-z @ side), 1:]
            )
            for side in (plane, -plane)
        )
