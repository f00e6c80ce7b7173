"""D: the volume of the coefficients' confidence ellipsoid, as det(V)^(−1/p)."""

import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.designs.criteria.smooth import Formulaic
from pmca_sdp.designs.weights.restricted import Draft, Volume
from pmca_sdp.numerics.decomposition import factor, mean_square
from pmca_sdp.problem.arrays import Array


@dataclass(frozen=True, eq=False)
class Determinant(Formulaic):
    """The value in ψ, times a number between the two `scales` that makes it the user's."""

    scales: tuple[float, float] = (1.0, 1.0)
    problem = Volume

    @property
    def measured(self) -> Array:
        return np.eye(self.information.rank)

    def value_at(self, root: Array) -> float:
        return self.scales[1] * math.exp(2 * np.linalg.slogdet(root)[1] / len(root))

    def slope_at(self, root: Array) -> Array:
        return root / math.sqrt(len(root))

    def value_within(self, root: Array, null: Array, noise: float) -> tuple[float, float]:
        return (math.inf, math.inf) if len(null) else self._scaled(root, 1.0)

    def dual_value_of_rows(self, rows: Array) -> tuple[float, float]:
        # The arithmetic mean of the eigenvalues of W·V is at least their geometric mean.
        rank = self.information.rank
        return (0.0, 0.0) if len(rows) < rank else self._scaled(rows, rank)

    def prices(self, draft: Draft) -> tuple[Array, float]:
        rows = factor(draft.dual, 0.0)
        return rows, self.dual_value_of_rows(rows)[0]

    def _scaled(self, rows: Array, times: float) -> tuple[float, float]:
        least, most = mean_square(rows)
        return times * least * self.scales[0], times * most * self.scales[1]
