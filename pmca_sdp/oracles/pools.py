"""Each set as the quick oracles see it, and the SDP route in the same shape."""

import numpy as np

from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.effort import EVEN, Effort
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest
from pmca_sdp.oracles.optimum import Goal, Peak
from pmca_sdp.oracles.quick import Pick, QuickSet
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import UNLIMITED, Options

_LARGEST_WHOLE = 3000
_FRESH = 150


class Pool:
    """A set's `side`. Unless that is `exact`, it is a sample, with room for the latest peaks.

    The side's features are divided by the root of the `effort`, so that scans allow for it.
    """

    def __init__(self, embedding: Embedding, effort: Effort = EVEN) -> None:
        self.embedding, self._effort = embedding, effort
        geometry, degree = embedding.geometry, effort.degree(embedding.degree)
        corners = effort.corners(geometry, degree)
        self.listed, self.exact, self._next = corners is not None, True, 0
        if (cut := geometry.sphere(degree)) is not None:
            chart, matrix = geometry.frame.chart[1:].copy(), np.array(embedding.matrix, order="C")
            self.points = np.array(cut[0][None])
            self.side = QuickSet(chart, matrix, np.array(cut[0]), float(cut[1]))
            return
        if corners is None or len(corners) > _LARGEST_WHOLE:
            size = min(200 * geometry.dim * degree, _LARGEST_WHOLE // 2)
            cloud = geometry.grid(degree, size, np.random.default_rng(0))
            corners = np.vstack([cloud[np.arange(_FRESH) % len(cloud)], cloud])
            self.exact = False
        self.points = corners.copy()
        settings = np.array(geometry.to_user(corners), order="C")
        self.side = QuickSet(settings, np.array(self._rows(corners), order="C"), np.empty(0), 0.0)

    @property
    def is_ball(self) -> bool:
        """Whether the kernels serve this set, with no pool at all."""
        return len(self.side.normal) > 0

    @property
    def cloud(self) -> Array:
        """The points that `admit` never replaces."""
        return self.points if self.exact else self.points[_FRESH:]

    def polished(self, objective: Objective, count: int, options: Options = UNLIMITED) -> Array:
        """Peaks of the objective on the whole set, climbing from the pool's best points."""
        oracle = self.embedding.oracle
        if self.is_ball or self.listed:
            return oracle.peaks(objective, self.points[:1], Options())
        starts = highest(objective, self.points[:_FRESH], 2)
        starts = np.vstack([starts, highest(objective, self.points[_FRESH:], count)])
        return distinct(oracle.climb(objective, starts, options), 1e-7)

    def top(self, objective: Objective, options: Options = UNLIMITED) -> Peak:
        """The best point that polishing finds."""
        if self.is_ball:
            return self.embedding.oracle.maximize(objective, Goal(relative=1e-9), Options())
        return best_of(
            objective, self.points if self.exact else self.polished(objective, 12, options)
        )

    def admit(self, points: Array) -> None:
        """Put points in the pool, in place of those admitted longest ago."""
        points = points[: _FRESH // 4]
        slots = (self._next + np.arange(len(points))) % _FRESH
        self._next += len(points)
        self.points[slots] = points
        self.side.settings[slots] = self.embedding.geometry.to_user(points)
        self.side.features[slots] = self._rows(points)

    def _rows(self, points: Array) -> Array:
        return self._effort.weighted(self.embedding(points), points)


class SdpRoute:
    """A round's oracles through the semidefinite relaxations, and Dinkelbach's method over them."""

    def __init__(self, embedding: Embedding, solver: str) -> None:
        self.embedding, self.solver = embedding, solver

    def argmax_quadratic(self, prices: Array) -> Pick:
        """See `quick.argmax_quadratic`."""
        gram = self.embedding.matrix.T @ prices @ self.embedding.matrix
        goal = Goal(absolute=1e-6 * float(np.linalg.norm(gram)))
        point = self.argmax(Gram((gram + gram.T) / 2), goal)
        return self.embedding.geometry.to_user(point[None])[0], self.embedding(point)

    def argmax(self, objective: Objective, goal: Goal) -> Array:
        """A point u at which the objective is largest."""
        options = Options.start(solver=self.solver, sdp=True)
        return self.embedding.oracle.maximize(objective, goal, options).point
