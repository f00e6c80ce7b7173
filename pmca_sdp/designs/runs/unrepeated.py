"""Whole runs with no repeats, as when each run uses up a compound, a plot or a patient.

On a list, or on factors with levels, any two settings are distinct. On a continuous set the best
distinct runs would crowd together without end, so they are kept a short way apart.
"""

import numpy as np
from scipy.spatial import KDTree

from pmca_sdp.designs.runs.judges import CANDIDATES, Judge
from pmca_sdp.designs.runs.search import RunSearch
from pmca_sdp.formats.wording import counted
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.sets.geometry import Geometry

MOST_RUNS = 10_000
# Distances in u, where the set has a half-width of about 1.
_SAME, _APART = 1e-9, 0.05
_DRAWS = 20


def spacing_of(geometry: Geometry, factors: Factors, count: int) -> float:
    """The least distance in u between two of so many runs. They must fit on the set's surface."""
    if geometry.listed is not None or all(factor.levels is not None for factor in factors):
        return _SAME
    return float(min(_APART, 0.5 * count ** (-1 / max(geometry.dim - 1, 1))))


def apart_from(taken: Array, points: Array, spacing: float) -> Array:
    """The points without those within `spacing` of a taken one, or of an earlier one that stays."""
    if not points.shape[1]:
        return points[: int(not len(taken))]
    points = distinct(points, _SAME)
    points = points[KDTree(taken).query(points, distance_upper_bound=spacing)[0] >= spacing]
    kept = np.ones(len(points), dtype=bool)
    for first, second in sorted(KDTree(points).query_pairs(spacing)):
        kept[second] &= not kept[first]
    return points[kept]


def unrepeated_runs(
    judge: Judge, starts: list[Array], made: Array, spacing: float, enough: float
) -> Array:
    """The judge's count of points u, apart from each other and from those `made`.

    Each start has points in order of merit. A value of `enough` ends the search.
    """
    if judge.count > MOST_RUNS:
        raise InputError(f"runs: with no repeats, the limit is {MOST_RUNS:,}")
    found: list[tuple[Array, Indices]] = []
    for start in starts:
        search = _Unrepeated(judge, apart_from(made, start, spacing)[: judge.count], made, spacing)
        found.append(search.run(np.ones(len(search.support), dtype=np.intp), None, enough))
        if judge.value(*found[-1]) <= enough:
            break
    return min(found, key=lambda runs: judge.value(*runs))[0]


class _Unrepeated(RunSearch):
    once = True

    def __init__(self, judge: Judge, support: Array, made: Array, spacing: float) -> None:
        super().__init__(judge, support)
        self._made, self._spacing = made, spacing

    def _others(self, points: Array) -> Array:
        """The usual candidates, and the next best to those that are taken."""
        judge, geometry = self.judge, self.judge.criterion.arms.geometry
        taken, lacking = np.vstack([self._made, points]), judge.count - len(points)
        centres = np.vstack([points, judge.spanning])
        pool = np.vstack([self.support, judge.candidates(centres)])
        if geometry.listed is not None:
            wanted = len(self._made) + judge.count + 2 * CANDIDATES
            pool = np.vstack([pool, self._most_useful(centres, geometry.listed, wanted)])
        else:
            near = np.repeat(centres, max(1, 3 * CANDIDATES // len(centres)), axis=0)
            pool = np.vstack([pool, geometry.around(near, 2, len(near), judge.rng)])
        others = apart_from(taken, pool, self._spacing)
        for _ in range(_DRAWS if geometry.listed is None else 0):
            if len(others) < 2 * lacking:
                more = geometry.sample(2 * judge.count, judge.rng)
                others = apart_from(taken, np.vstack([others, more]), self._spacing)
        if len(others) < lacking:
            settings = counted(len(points) + len(others), "distinct setting")
            have = "the search found" if geometry.listed is None else "the arms have"
            besides = " besides those of the existing runs" if len(self._made) else ""
            raise InputError(
                f"runs: {judge.count:,} with no repeats are too many; {have} {settings}{besides}"
            )
        return others

    def _most_useful(self, runs: Array, points: Array, count: int) -> Array:
        """The points at which a little more weight than these runs have would gain the most."""
        if len(points) <= count:
            return points
        judge = self.judge
        root = judge.root(runs, np.ones(len(runs)))
        pulls = root.T @ root @ judge.directions.T if len(judge.directions) else root.T
        parts = np.array_split(points, 1 + len(points) // 10_000)
        gains = np.concatenate([squared_lengths(judge.each.added(part) @ pulls) for part in parts])
        return points[np.argpartition(gains, -count)[-count:]]
