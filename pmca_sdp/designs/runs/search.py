"""Whole runs: the N points that make a criterion as small as a search can.

This is an integer programme, and the search is a heuristic that proves nothing. It starts from
efficient apportionment (Pukelsheim and Rieder, 1992) and from a greedy build-up, moves one run at
a time (Fedorov, 1972), and starts again with some of the best runs left out. An orthogonal array
may be a further start.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Criterion
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.smooth import Formulaic
from pmca_sdp.designs.runs.judges import CANDIDATES, Brief, Direct, Judge, Rough, WorstCase
from pmca_sdp.designs.runs.moves import Swaps
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array, Indices, as_count
from pmca_sdp.problem.options import Options

# The most pairs of a candidate and a direction to score. Counting these, and not seconds, keeps
# the answer the same on a slower machine.
_BUDGET = 1.5e8
# Refining ends after so many tries in a row that gain nothing.
_PATIENCE = 4


def count_runs(
    criterion: Criterion,
    design: tuple[Array, Array, Array],
    count: int,
    options: Options,
    sunk: float = 0.0,
    rough: bool = False,
    array: tuple[Array, Indices] | None = None,
) -> tuple[Array, Indices]:
    """Points u and the runs at each, the most first, that make the value small with `count` in all.

    `design` is points u, their shares of the runs, and any challengers that are hard for those.
    Each run weighs 1/count. Runs too few for a finite value still go where they measure most of
    what lacks. Where runs have costs, the value is multiplied by their sum and the cost `sunk`.
    For Γ*, a `rough` search is much shorter. `array` is one more start, of at most `count` runs.
    """
    count, (points, weights, challengers) = as_count(count, "runs"), design
    points, weights = points[weights > 0], weights[weights > 0] / weights.sum()
    counts = apportion(weights, count)
    if criterion.varies:
        judge = judge_of(criterion, challengers, count, options, sunk, rough)
        floors = np.floor(max(0, count - len(judge.spanning)) * weights).astype(np.intp)
        enough = (1 + judge.fine) * judge.value(points, count * weights)
        if array is not None and array[1].sum() == count and judge.value(*array) <= enough:
            return array
        found = [RunSearch(judge, points).run(floors, counts, enough)]
        if array is not None:
            found.append(RunSearch(judge, array[0]).filled(array[1]))
        if isinstance(judge, Direct) and (spare := count - len(judge.spanning)) >= 0:
            # Runs that barely miss a direction look good through the ridge, but these miss none.
            safe = np.append(apportion(weights, spare), np.ones(len(judge.spanning), dtype=np.intp))
            found.append((np.vstack([points, judge.spanning]), safe))
        if len(found) > 1:
            found.sort(key=lambda runs: judge.value(*runs))
        points, counts = found[0]
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return points[order], counts[order]


def choose_runs(
    criterion: Formulaic, candidates: Array, count: int, options: Options, sunk: float = 0.0
) -> Array:
    """`count` of the candidates, by a short search with no design to start from."""
    search = RunSearch(Brief(criterion, count, options, sunk), candidates)
    return np.repeat(*search.run(np.zeros(len(candidates), dtype=np.intp), None, 0.0), axis=0)


def judge_of(
    criterion: Criterion,
    hard: Array,
    count: int,
    options: Options,
    sunk: float,
    rough: bool = False,
) -> Judge:
    """The judge of whole runs for a criterion, given any challengers that are hard."""
    if isinstance(criterion, Gamma):
        return (Rough if rough else WorstCase)(criterion, count, options, sunk, hard)
    assert isinstance(criterion, Formulaic)
    return Direct(criterion, count, options, sunk)


def apportion(weights: Array, count: int) -> Indices:
    """Counts that sum to `count` and make the least count/weight as large as it can be.

    With fewer runs than weights, the heaviest get one each.
    """
    counts = np.zeros(len(weights), dtype=np.intp)
    if count <= len(weights):
        counts[np.argsort(-weights, kind="stable")[:count]] = 1
        return counts
    counts[:] = np.ceil((count - len(weights) / 2) * weights)
    while counts.sum() < count:
        counts[np.argmin(counts / weights)] += 1
    while counts.sum() > count:
        counts[np.argmax((counts - 1) / weights)] -= 1
    return counts


@dataclass(frozen=True, eq=False)
class _Runs:
    """Points, the runs at each, and their value as far as local search sees."""

    points: Array
    counts: Indices
    value: float


class RunSearch:
    """The points of the `support` are always among the candidates."""

    #: Whether a point may have one run only.
    once = False

    def __init__(self, judge: Judge, support: Array) -> None:
        self.judge, self.support, self.work = judge, support, 0.0

    def run(
        self, floors: Indices, apportioned: Indices | None, enough: float
    ) -> tuple[Array, Indices]:
        """The best runs found, which are never worse than the apportioned ones.

        The `floors` leave some runs to place greedily. A value of `enough` ends the search.
        """
        judge, starts, idle = self.judge, [floors], 0
        best = start = _Runs(self.support, floors, math.inf)
        if apportioned is not None:
            best = start = self._judged(self.support, apportioned)
            starts.append(apportioned)
            if math.isinf(best.value):
                return best.points, best.counts
        for attempt in range(len(starts) + judge.restarts + judge.refinements):
            # Even with no time left, the greedy start mends an apportionment that is singular.
            if best.value <= enough or idle >= _PATIENCE or (attempt > 0 and self._spent()):
                break
            points, counts = best.points, best.counts
            refining = attempt >= len(starts) + judge.restarts
            if attempt < len(starts):
                points, counts = self.support, starts[attempt]
            elif not refining:
                counts = judge.shaken(counts)
            trial = self._improved(points, counts, refining)
            if math.isfinite(best.value):
                # The challengers that the trial turned up may be worse for the best runs too.
                best = replace(best, value=max(best.value, judge.glance(best.points, best.counts)))
            idle += refining
            if trial.value < best.value * (1 - judge.fine / 10):
                best, idle = trial, 0
        best = self._replicated(best, min(start.value, best.value * (1 + judge.replication)))
        return best.points, best.counts

    def filled(self, counts: Indices) -> tuple[Array, Indices]:
        """These runs at the support, made up to the count and exchanged once."""
        found = self._improved(self.support, counts, False)
        return found.points, found.counts

    def _replicated(self, runs: _Runs, ceiling: float) -> _Runs:
        """Move runs onto their neighbours, the closest first, up to a value of `ceiling`."""
        judge = self.judge
        while not self.once and 1 < len(runs.points) <= CANDIDATES and not judge.options.expired:
            rows = judge.criterion.arms(runs.points)
            squares = squared_lengths(rows)
            apart = squares[:, None] + squares - 2 * rows @ rows.T + np.diag(squares + np.inf)
            trials = []
            for pair in np.argsort(runs.counts[:, None] * apart, axis=None)[:6]:
                source, target = divmod(int(pair), len(rows))
                if source != target:
                    trials.append(counts := runs.counts.copy())
                    counts[target], counts[source] = counts[target] + counts[source], 0
            counts = min(trials, key=lambda c: judge.glance(runs.points, c))
            if (trial := self._judged(runs.points, counts)).value > ceiling:
                break
            runs = trial
        return runs

    def _spent(self) -> bool:
        return self.work > _BUDGET or self.judge.options.expired

    def _improved(self, points: Array, counts: Indices, refining: bool) -> _Runs:
        """Fill up to the count, then exchange runs under each of the judge's measures in turn."""
        judge, candidates = self.judge, np.vstack([points, self._others(points)])
        counts = np.append(counts, np.zeros(len(candidates) - len(counts), dtype=np.intp))
        rows, found = judge.each.added(candidates), []
        prices = judge.criterion.information.effort.costs(candidates), judge.sunk
        for measure in judge.measures(refining):
            pool = Swaps(judge.each.in_hand, rows, judge.directions, counts, prices, self.once)
            for left in range(judge.count - counts.sum(), 0, -1):
                if judge.options.out_of_time_for(rows.shape[1]):
                    # Each greedy step is slow in a large model, so the rest are spread at random.
                    places = np.flatnonzero(counts == 0) if self.once else len(self.support)
                    order = judge.rng.permutation(places)
                    np.add.at(counts, np.resize(order, left), 1)
                    break
                pool.add(pool.best_addition(measure))
                self.work += pool.cost * (judge.count > CANDIDATES)
            moved = True
            while moved:
                moved = False
                for source in judge.rng.permutation(np.flatnonzero(counts)):
                    if self._spent():
                        break
                    self.work += pool.cost
                    moved |= pool.move(source, measure, judge.fine / 10)
            found.append(self._judged(candidates, counts))
            if self._spent():
                break
        best = min(found, key=lambda runs: runs.value)
        if self.once or (slid := judge.polished(best.points, best.counts)) is best.points:
            return best
        return min(best, self._judged(slid, best.counts), key=lambda runs: runs.value)

    def _others(self, points: Array) -> Array:
        """The candidates, besides these points."""
        present = distinct(points, 1e-9)
        pool = np.vstack([present, self.support, self.judge.candidates(points)])
        return distinct(pool, 1e-9)[len(present) :]

    def _judged(self, points: Array, counts: Indices) -> _Runs:
        used = counts > 0
        return _Runs(points[used], counts[used], self.judge.value(points[used], counts[used]))
