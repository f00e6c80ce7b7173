"""How the search for whole runs sees a criterion: its value, its moves and its candidates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pmca_sdp.designs.criteria.criterion import Criterion
from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.smooth import Formulaic
from pmca_sdp.designs.runs import moves
from pmca_sdp.designs.runs.sliding import slid
from pmca_sdp.designs.weights.parallel import shared
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.numerics.selection import distinct, pivots, reached
from pmca_sdp.oracles.objectives.objective import highest
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options

CANDIDATES = 200
_CHALLENGERS = 100
_LARGEST_GRID = 3200


class Judge(ABC):
    """A criterion for `count` runs. Where runs have costs, its value is multiplied by their sum
    and the cost `sunk`.
    """

    #: The share of the value that is not worth a longer search.
    fine = 1e-3
    #: The share that may be given up for fewer settings, which are easier to run and replicate.
    replication = 3e-3
    #: The share that may be given up for settings with fewer digits.
    shortening = 1e-3
    restarts, refinements = 6, 16
    #: The order of the norm of the directions' scores that stands for the value.
    power = 1
    directions: Array

    def __init__(self, criterion: Criterion, count: int, options: Options, sunk: float) -> None:
        self.criterion, self.count, self.sunk = criterion, count, sunk
        self.options, self.rng = replace(options, sdp=False), np.random.default_rng(0)
        whole, self.spanning = criterion.information.per_run, criterion.arms.basis()
        #: V, with weights that count runs; and the same with a ridge.
        self.bare = replace(whole, share=whole.share / count)
        fixed = self.bare.of(self.spanning, np.full(len(self.spanning), moves.RIDGE))
        self.each = replace(self.bare, base=fixed if whole.base is None else triangle(fixed))

    @abstractmethod
    def measures(self, refining: bool) -> Sequence[moves.Measure]:
        """What to exchange runs by, one after another."""

    @abstractmethod
    def glance(self, points: Array, counts: Array | Indices) -> float:
        """The value of some runs, without a search."""

    def value(self, points: Array, counts: Array | Indices) -> float:
        """The value of some runs, as far as a local search sees."""
        return self.glance(points, counts)

    def strict(self, points: Array, counts: Indices) -> float:
        """`value` with no ridge, so that missing a direction by a little counts."""
        return self.value(points, counts)

    def shaken(self, counts: Indices) -> Indices:
        """Fewer runs, from which to start again."""
        return counts - (self.rng.random(len(counts)) < 0.5)

    def polished(self, points: Array, counts: Indices) -> Array:
        """Points nearby at which the same runs do better."""
        return points

    @abstractmethod
    def candidates(self, points: Array) -> Array:
        """Points of the set to which runs at these points may move."""

    def root(self, points: Array, counts: Array | Indices) -> Array:
        """B, for which BᵀB is V⁻¹ times the cost."""
        inverse = np.linalg.inv(triangle(self.each.of(points, np.asarray(counts, dtype=float))))
        return np.asarray(inverse.T) * math.sqrt(self._outlay(points, counts))

    def _outlay(self, points: Array, counts: Array | Indices) -> float:
        spent = self.sunk + float(counts @ self.criterion.information.effort.costs(points))
        return spent / (self.sunk + self.count)


class WorstCase(Judge):
    """The largest score over a pool of challengers, which follows the runs.

    That alone would stall wherever two challengers tie, as they do near every optimum, so moves
    are judged by a power mean of the scores whose power grows.
    """

    criterion: Gamma
    power = 16

    def __init__(
        self, gamma: Gamma, count: int, options: Options, sunk: float, hard: Array
    ) -> None:
        super().__init__(gamma, count, options, sunk)
        spread = gamma.alternatives.spread()
        #: These keep every direction in view, whichever challengers are dropped.
        self.sentinels = np.vstack([hard, spread[pivots(gamma.directions(spread))]])
        self._keep(np.vstack([self.sentinels, spread[:_CHALLENGERS]]), np.eye(self.bare.rank))

    def measures(self, refining: bool) -> Sequence[moves.Measure]:
        return [partial(moves.power_mean, k) for k in ((5, 7) if refining else (2, 4, 6))]

    def glance(self, points: Array, counts: Array | Indices) -> float:
        scoring = self.criterion.alternatives.under(self.root(points, counts))
        return float(scoring.scores(self.challengers).max())

    def value(self, points: Array, counts: Array | Indices) -> float:
        """The search's peaks join the challengers, and the easiest of those leave."""
        score, search = self.criterion.alternatives.under(root := self.root(points, counts))
        ranked = self.challengers[np.argsort(-score(self.challengers))]
        peaks = distinct(reached(search(ranked[:20], self.options)), 1e-4)
        recent = np.vstack([peaks, self.challengers])[: 2 * _CHALLENGERS]
        kept = np.vstack([recent, ranked[: _CHALLENGERS // 2], self.sentinels])
        self._keep(distinct(kept, 1e-4), root)
        return float(score(np.vstack([peaks, ranked[:1]])).max())

    def strict(self, points: Array, counts: Indices) -> float:
        score, search = self.criterion.scoring(self.bare.of(points, counts.astype(float)))
        return float(score(search(self.sentinels, self.options)).max()) * self._outlay(
            points, counts
        )

    def candidates(self, points: Array) -> Array:
        """Points of the set, both near the present runs and far from them."""
        information, rng = self.criterion.information, self.rng
        geometry, parts = information.arms.geometry, [self.spanning]
        corners, degree = information.corners, information.degree
        if corners is not None and len(corners) <= 2 * CANDIDATES:
            parts.append(corners)
        else:
            parts.append(geometry.outline(CANDIDATES // 4, rng))
            if degree > 1:
                parts.append(geometry.sample(CANDIDATES // 4, rng))
        if geometry.listed is not None:
            if len(geometry.listed) > 2 * CANDIDATES:
                parts.append(geometry.outline(CANDIDATES, rng))
        else:
            each = max(1, CANDIDATES // len(points))
            centres = np.repeat(points[:CANDIDATES], each, axis=0)
            parts.append(geometry.around(centres, degree, len(centres), rng))
        return np.vstack(parts)

    def _keep(self, challengers: Array, root: Array) -> None:
        """Moves know one direction for each challenger. Of several parts, the nearest stands in."""
        self.challengers, parts = challengers, self.criterion.by_parts(challengers)
        self.directions = parts[:, 0]
        if parts.shape[1] > 1:
            parts = shared(parts, root.T @ root)
            scores = np.sum((parts @ root.T) ** 2, axis=2)
            stretch = np.sqrt(scores.sum(axis=1) / np.maximum(scores.max(axis=1), 1e-300))
            self.directions = parts[np.arange(len(parts)), scores.argmax(axis=1)] * stretch[:, None]


class Rough(WorstCase):
    """A short search that keeps to its first challengers, where finding others is dear."""

    fine, replication = 2e-2, 1e-2
    restarts, refinements = 0, 1

    def value(self, points: Array, counts: Array | Indices) -> float:
        self._keep(self.challengers, self.root(points, counts))
        return self.glance(points, counts)


class Direct(Judge):
    """A criterion with a formula. Its trials are cheap, so the search goes further."""

    criterion: Formulaic
    fine = replication = 1e-6
    shortening = 2e-5
    restarts, refinements = 60, 2

    def __init__(self, criterion: Formulaic, count: int, options: Options, sunk: float) -> None:
        super().__init__(criterion, count, options, sunk)
        self.directions = criterion.measured
        self._measure: moves.Measure = moves.summed
        if isinstance(criterion, Determinant):
            self.directions = self.directions[:0]
            self._measure = partial(moves.volume, criterion.information.rank)

    def measures(self, refining: bool) -> Sequence[moves.Measure]:
        return [self._measure]

    def shaken(self, counts: Indices) -> Indices:
        return counts - self.rng.binomial(np.minimum(counts, 3), self.rng.uniform(0.2, 0.9))

    def glance(self, points: Array, counts: Array | Indices) -> float:
        value = self.criterion.value(self.bare.of(points, np.asarray(counts, dtype=float)))
        if math.isfinite(value):
            return value * self._outlay(points, counts)
        # Runs that miss a direction by a little must rank behind all that miss none.
        return 1e12 * self.criterion.value_at(self.root(points, counts))

    def polished(self, points: Array, counts: Indices) -> Array:
        information = self.criterion.information
        if information.corners is not None:
            return points

        def value(moved: Array) -> float:
            return self.criterion.value_at(self.root(moved, counts))

        def pull(moved: Array, nudged: Array) -> Array:
            outlay = self._outlay(moved, counts)
            rows = self.criterion.slope_at(self.root(moved, counts) / math.sqrt(outlay))
            gains = np.sum((self.each.added(nudged) @ rows.T) ** 2, axis=1)
            return np.asarray(
                gains - information.effort.costs(nudged) / outlay / (self.sunk + self.count)
            )

        points = slid(information.arms.geometry, value, pull, points, self.options)
        return self.criterion.settled(points)

    def candidates(self, points: Array) -> Array:
        geometry, counts = self.criterion.arms.geometry, np.ones(len(points))
        if geometry.listed is not None and len(geometry.listed) > len(self._grid):
            rows = self.criterion.slope_at(self.root(points, counts))
            price = self.criterion.information.price(rows)
            return np.vstack([self._grid, highest(price, geometry.listed, CANDIDATES)])
        if geometry.listed is not None or 3**geometry.dim < _LARGEST_GRID:
            return self._grid
        # No grid covers so many dimensions, so each run also tries other levels of one variable.
        moved = np.repeat(points, max(1, _LARGEST_GRID // len(points) // 2), axis=0)
        axes = self.rng.integers(geometry.dim, size=len(moved))
        moved[np.arange(len(moved)), axes] = self.rng.integers(-1, 2, size=len(moved))
        return np.vstack([self._grid, reached(geometry.project(moved))])

    @cached_property
    def _grid(self) -> Array:
        information, geometry = self.criterion.information, self.criterion.arms.geometry
        corners, size = information.corners, max(2 * CANDIDATES, 3**geometry.dim * 3 // 2)
        if corners is not None and len(corners) <= _LARGEST_GRID:
            return corners
        size = size if size <= _LARGEST_GRID and geometry.listed is None else 5 * CANDIDATES
        return np.vstack([self.spanning, geometry.grid(information.degree, size, self.rng)])


class Brief(Direct):
    """A short search that keeps to the points that it was given, which may be round numbers."""

    fine, replication = 1e-3, 0.0
    restarts, refinements = 4, 0

    def polished(self, points: Array, counts: Indices) -> Array:
        return points

    def candidates(self, points: Array) -> Array:
        return points[:0]
