"""A, I and c: a sum of variances, trace(L·V⁻¹) with L = Σ yⱼyⱼᵀ."""

import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.designs.criteria.smooth import Formulaic
from pmca_sdp.designs.weights.restricted import Draft, Summed
from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.oracles.forms import Forms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import ROUNDINGS
from pmca_sdp.sets.monomials import slopes

# A design whose points nearly span the directions is moved by at most this, so that they do.
_NEARLY = 1e-2


@dataclass(frozen=True, eq=False)
class Trace(Formulaic):
    """The summed variance of some linear `forms` of the coefficients."""

    forms: Forms
    problem = Summed
    # The best V for few forms is often singular.
    faint = 2e-2

    @property
    def measured(self) -> Array:
        return self.forms.rows

    def value_at(self, root: Array) -> float:
        return float(np.sum((self.measured @ root.T) ** 2))

    def slope_at(self, root: Array) -> Array:
        return self.measured @ root.T @ root / math.sqrt(self.value_at(root))

    def value_within(self, root: Array, null: Array, noise: float) -> tuple[float, float]:
        forms, length = self.forms, math.sqrt(self.value_at(root))
        row_error = forms.row_error + rounding_bound(root.shape[1]) * float(
            np.linalg.norm(forms.rows)
        )
        # Directions in V's range are sums of its rows, with coefficients of size `length`.
        if np.linalg.norm(forms.rows @ null.T) > ROUNDINGS * (row_error + noise * length):
            return math.inf, math.inf
        off = row_error * norm2(root) + rounding_bound(forms.rows.size) * length
        return max(0.0, length - off) ** 2, (length + off) ** 2 + forms.rest * float(
            np.sum(root**2)
        )

    def dual_value_of_rows(self, rows: Array) -> tuple[float, float]:
        # By Cauchy–Schwarz it is (Σ hⱼ·yⱼ)², for the best rotation of the rows h.
        forms, size = self.forms, float(np.linalg.norm(rows))
        total = float(np.linalg.norm(rows @ forms.rows.T, "nuc"))
        rounding = rounding_bound(rows.shape[1]) * math.sqrt(min(len(rows), len(forms.rows)))
        off = size * (forms.row_error + 2 * rounding * float(np.linalg.norm(forms.rows)))
        rest = size * math.sqrt(forms.rest * len(rows))
        return max(0.0, total - off) ** 2, (total + off + rest) ** 2

    def prices(self, draft: Draft) -> tuple[Array, float]:
        h = self.measured @ draft.dual
        return h, float(np.sum(h * self.measured)) ** 2

    def settled(self, arms: Array) -> Array:
        """Too few points for a full rank must span the directions exactly, so Newton moves them."""
        embedding, geometry, wanted = self.arms, self.arms.geometry, self.measured
        base, count = self.information.in_hand, len(arms)
        if (
            geometry.listed is not None
            or not len(wanted) <= count + len(base) < self.information.rank
        ):
            return arms
        points, free = arms, np.tile(np.eye(geometry.dim), (count, 1, 1))
        for _ in range(geometry.dim + 8):
            rows = np.vstack([embedding(points), base])
            inverse = np.linalg.pinv(rows)
            mixes, across = wanted @ inverse, np.eye(len(inverse)) - inverse @ rows
            turns = np.array(
                [across @ embedding.matrix @ slopes(u, embedding.degree) for u in points]
            )
            system = np.einsum("ji,iak->jaik", mixes[:, :count], turns @ free).reshape(
                wanted.size, -1
            )
            moves = np.linalg.lstsq(system, (wanted @ across).ravel(), 1e-6)[0].reshape(
                points.shape
            )
            moved = geometry.project(points + moves)
            if not np.abs(moved - arms).max() <= _NEARLY:
                return arms
            # A point that the set holds back gives up that direction.
            for k, held in enumerate(np.einsum("iab,ib->ia", free, points + moves - moved)):
                if (length := np.linalg.norm(held)) > 0.01 * np.linalg.norm(moves[k]) + 1e-15:
                    free[k] -= np.outer(held, held) / length**2
            points = moved
        return points
