"""The restricted problem where a challenger has several parts, whose squared distances add.

With Pₖ = yₖᵀV⁻¹yₖ, its score is 1/Σₖ Pₖ⁻¹. That is the least Σₖ πₖ²·Pₖ over shares π that sum to 1,
which is reached at πₖ ∝ 1/Pₖ. So near any V it is a sum of plain scores, of the directions πₖyₖ.
"""

import numpy as np

from pmca_sdp.designs.weights.restricted import (
    Expansion,
    Restricted,
    Weighting,
    dual_from_prices,
    weighted_gram,
)
from pmca_sdp.problem.arrays import Array


def shared(directions: Array, inverse: Array) -> Array:
    """πₖyₖ for each challenger's parts, if V⁻¹ is this matrix. A part of zeros has no share."""
    if directions.shape[1] == 1:
        return directions
    distances = _reciprocals(np.sum(directions @ inverse * directions, axis=2))
    shares = distances / np.maximum(distances.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(directions * shares[:, :, None])


def _reciprocals(variances: Array) -> Array:
    return np.where(variances > 0, 1 / np.maximum(variances, 1e-280), 0.0)


class Parallel(Restricted):
    """`directions` has a matrix for each challenger, with a row for each part."""

    def _longest(self, directions: Array) -> float:
        return float(_reciprocals(np.sum(directions**2, axis=2)).sum(axis=1).min() ** -0.5)

    @property
    def grouped(self) -> Array:
        return shared(self.directions, np.eye(len(self.base)))

    def expansion(self, root: Array) -> Expansion:
        arms, directions = self.arms @ root.T, self.directions @ root.T
        distances = _reciprocals(np.sum(directions**2, axis=2))
        scores = 1 / np.maximum(distances.sum(axis=1), 1e-280)
        shares = distances * scores[:, None]
        cross = (directions * np.sqrt(distances)[:, :, None]) @ arms.T
        jacobian = np.einsum("jk,jki->ji", shares, cross**2)
        cross = cross.reshape(-1, len(arms))

        def hessian(nu: Array) -> Array:
            weights = (2 * nu[:, None] * shares).ravel()
            bend = (arms @ arms.T) * weighted_gram(cross, weights)
            return bend - weighted_gram(cross**2, weights) + weighted_gram(jacobian, nu)

        return Expansion(arms, scores, jacobian, hessian)

    def weighting(self, weights: Array, nu: Array, prices: Array) -> Weighting:
        flat = self.grouped.reshape(-1, len(self.base))
        parts = self.directions.shape[1]
        return Weighting(weights, nu, dual_from_prices(prices, flat, np.repeat(nu, parts)))

    def dual_value(self, plan: Weighting) -> tuple[Array, float]:
        directions = shared(self.directions, plan.dual)
        h = directions @ plan.dual
        prices = np.einsum("j,jka,jkb->ab", plan.nu, h, h, optimize=True)
        return prices, float(plan.nu @ np.sum(h * directions, axis=(1, 2))) ** 2
