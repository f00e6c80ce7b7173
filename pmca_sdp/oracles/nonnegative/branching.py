"""Branch and bound on the doubly nonnegative relaxation.

A cell is an interval for each variable of `lifting.py`. Its steps start where its parent's ended,
and end as soon as the bound prunes it, or plainly will not. It is then split in the variable that
the relaxation leaves most in doubt: between two levels, or else at the relaxation's mean.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.decomposition import factor
from pmca_sdp.numerics.selection import reached
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.nonnegative.admm import Splitting, Start
from pmca_sdp.oracles.nonnegative.cuts import Box
from pmca_sdp.oracles.nonnegative.lifting import Lifted
from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

_NARROWEST = 1e-7
# Steps have stalled if they leave this share of what a bound lacks: over two turns once the
# relaxation's two values are near, and otherwise over many.
_STALLED, _NEAR, _PATIENCE = 0.8, 0.3, 15


def is_quadratic(objective: Objective) -> bool:
    """Whether an objective has degree one and a constant bottom, as a price has."""
    return objective.degree == 1 and not objective.quotient.bottom[1:].any()


def over_intervals(
    oracle: Oracle,
    lifted: Lifted,
    objective: Objective,
    best: Peak,
    goal: Goal,
    options: Options,
    known: float = math.inf,
) -> Optimum:
    """Maximise a quadratic over an oracle's set, given a bound if one is `known`."""
    root = _Intervals(lifted, lifted.lower, lifted.upper, bound=known)
    search = BranchAndBound((_Nonnegative(oracle),), root, objective, best, goal, options)
    with one_thread():
        return search.run()


@dataclass(eq=False)
class _Intervals(Cell):
    lifted: Lifted
    lower: Array
    upper: Array
    start: Start | None = None
    #: How much of the relaxation's error each variable accounts for.
    doubts: Array | None = None

    def split(self) -> list["_Intervals"]:
        wide = self.upper - self.lower > _NARROWEST
        if self.start is None or self.doubts is None or not wide.any():
            return []
        i = int(np.argmax(np.where(wide, self.doubts, -1.0)))
        low, high = self.lower[i], self.upper[i]
        mean = self.start.moments[0, i] / self.lower[0]
        left, right = self.upper.copy(), self.lower.copy()
        if (levels := self.lifted.levels.get(i)) is None:
            left[i] = right[i] = np.clip(mean, 0.8 * low + 0.2 * high, 0.2 * low + 0.8 * high)
        else:
            levels = levels[(low <= levels) & (levels <= high)]
            at = int(np.clip(np.searchsorted(levels, mean), 1, len(levels) - 1))
            left[i], right[i] = levels[at - 1], levels[at]
        child = replace(self, depth=self.depth + 1, doubts=None)
        return [replace(child, upper=left), replace(child, lower=right)]


@dataclass(frozen=True)
class _Nonnegative(Bounder[_Intervals]):
    """Take steps until the bound prunes the cell, or has all but settled above that."""

    route = "doubly nonnegative relaxation"
    oracle: Oracle

    def bound(self, cell: _Intervals, search: BranchAndBound[_Intervals]) -> Bound:
        box = Box(cell.lifted, cell.lower, cell.upper)
        steps = Splitting(box, search.objective.quotient, cell.start)
        if steps.is_empty:
            return Bound(-math.inf, final=True)
        bounds = [math.inf]
        while True:
            steps.advance(search.options)
            bounds.append(min(bounds[-1], steps.bound()))
            turns = len(bounds) - 1
            if turns % 5 == 1:
                search.solved += 1
                if not search.enough(bounds[-1]):
                    self._improve(steps.moments, search)
            if search.enough(min(cell.bound, bounds[-1])) or search.spent:
                break
            lacks = np.array(bounds[-_PATIENCE:]) - search.goal.enough(search.best.value)
            near = turns > 2 and abs(bounds[-1] - steps.estimate) < _NEAR * lacks[-1]
            if (near or turns > _PATIENCE) and not lacks[-1] < _STALLED * lacks[-3 * near]:
                break
        cell.start, moments = steps.state, steps.state.moments
        mean = moments[0] / steps.constant
        spread = moments - np.outer(mean, mean)
        cell.doubts = np.abs(steps.objective * spread).sum(axis=1)
        for i, levels in cell.lifted.levels.items():
            cell.doubts[i] += 1e-3 * np.abs(levels - mean[i]).min()
        return Bound(bounds[-1])

    def _improve(self, moments: Array, search: BranchAndBound[_Intervals]) -> None:
        """Climb from the best of the relaxation's mean and some draws from its Gaussian."""
        mean = moments[0, 1:] / max(moments[0, 0], 1e-9)
        spread = factor(moments[1:, 1:] - np.outer(mean, mean), 1e-6)
        draws = mean + search.rng.standard_normal((8, len(spread))) @ spread
        points = reached(self.oracle.geometry.project(np.vstack([mean, draws])))
        if len(points):
            starts = highest(search.objective, points, 2)
            climbed = self.oracle.climb(search.objective, starts, search.options)
            search.note(best_of(search.objective, climbed))
