"""The information matrix V of a design, and the prices that bound what any design can reach."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound, triangle
from pmca_sdp.oracles.effort import EVEN, Effort
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.whitening import Embedding, Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.geometry import Weighted


@dataclass(frozen=True, eq=False)
class Information:
    """V = baseᵀ·base + share·Σ wᵢψᵢψᵢᵀ for a design on the arms. It is kept as F, with FᵀF = V.

    Each term is divided by the `effort`, and the weights w are shares of the cost.
    """

    arms: Embedding
    base: Array | None = None
    share: float = 1.0
    effort: Effort = EVEN
    #: How far `base` may be from the true rows, in the Frobenius norm.
    base_error: float = 0.0

    @staticmethod
    def on(space: Space) -> "Information":
        """V for a problem's arms, with no runs in hand."""
        return Information(space.arms, effort=space.effort)

    @property
    def unit(self) -> float:
        """The most by which a row's ψ is multiplied, for a share of 1."""
        return float(self.effort.floor**-0.5)

    @property
    def is_plain(self) -> bool:
        """Whether no runs are in hand, and all arms take the same effort."""
        return self.base is None and not self.effort.varies

    @property
    def corners(self) -> Array | None:
        """A finite list that holds all the arms that a design needs, where a short one exists."""
        return self.effort.corners(self.arms.geometry, self.arms.degree)

    @property
    def degree(self) -> int:
        """The features' degree; or at least 2, if an effort lets a price peak inside the set."""
        return self.effort.degree(self.arms.degree)

    @property
    def per_run(self) -> "Information":
        """The same with weights that are shares of the runs, whatever those cost."""
        return replace(self, effort=self.effort.per_run)

    @property
    def rank(self) -> int:
        """The order of V."""
        return len(self.arms.matrix)

    @property
    def in_hand(self) -> Array:
        """F before any design is added."""
        return np.empty((0, self.rank)) if self.base is None else self.base

    def added(self, points: Array) -> Array:
        """The row that a weight of 1 adds at each point u."""
        return self.effort.weighted(math.sqrt(self.share) * self.arms(points), points)

    def of(self, points: Array, weights: Array) -> Array:
        """F for a design."""
        return np.vstack([self.in_hand, self.added(points) * np.sqrt(weights)[:, None]])

    def of_runs(self, points: Array, shares: Array) -> Array:
        """F for a design that is given by its shares of the runs."""
        return self.of(points, self.effort.spending(points, shares))

    def spread(self) -> Weighted:
        """The uniform design: all of a list, or else a fixed draw."""
        geometry, rng = self.arms.geometry, np.random.default_rng(0)
        points = (
            geometry.sample(4000 + 20 * self.rank, rng)
            if geometry.listed is None
            else geometry.listed
        )
        return points, np.full(len(points), 1 / len(points))

    def uniform(self) -> Array:
        """F for the uniform design."""
        arms = self.arms
        if self.effort.varies:
            return triangle(self.of_runs(*self.spread()))
        rows = arms.geometry.uniform_factor(arms.degree) @ arms.matrix.T
        return np.vstack([self.in_hand, math.sqrt(self.share) * rows])

    def price(self, rows: Array) -> Objective:
        """The function x ↦ ψ(x)ᵀ·W·ψ(x) over the effort, for W = rowsᵀ·rows."""
        if len(rows) > 2 * rows.shape[1]:
            rows = triangle(rows)
        return self.effort.divided(Score.square(self.arms.forms(rows), self.arms.degree))

    def earned(self, rows: Array, price: float, doubt: float = 0.0) -> float:
        """trace(W·V), if the design's arms all have this price. `doubt` ±1 gives its two ends."""
        held = float(np.linalg.norm(rows @ self.in_hand.T))
        if doubt and self.base_error:
            held = max(0.0, held + doubt * norm2(rows) * self.base_error)
        return self.share * price + held**2

    def noise(self, distance: float) -> float:
        """How far F can be off in the spectral norm, apart from the effort."""
        return self.arms.unit_error(distance) * math.sqrt(self.share) * self.unit + self.base_error

    def whitening_error(self, rows: Array, root: Array, distance: float) -> float:
        """How far root·V·rootᵀ can be from I, for the true V that `rows` stand for."""
        white = rows @ root.T
        whitening_error = float(
            np.linalg.norm(white.T @ white - np.eye(len(root)))
        ) + rounding_bound(len(white))
        # Rows that are off by e ≤ 1/2 after whitening move it by at most 2e + e² < 3e.
        return whitening_error + 3 * (
            norm2(root) * self.noise(distance) + self.effort.effort_error(distance)
        )
