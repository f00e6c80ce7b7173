"""The problem on a few arms and challengers, and what its solvers return."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.decomposition import factor, inverse_root, squared_lengths
from pmca_sdp.problem.arrays import Array


@dataclass(frozen=True, eq=False)
class Restricted:
    """Minimise maxⱼ yⱼᵀV⁻¹yⱼ over V = base + Σ wᵢxᵢxᵢᵀ, for weights w that sum to 1."""

    arms: Array
    directions: Array
    base: Array

    def information(self, weights: Array) -> Array:
        """V for these weights."""
        return self.base + (self.arms.T * weights) @ self.arms

    def whitened(self, weights: Array) -> tuple["Restricted", Array]:
        """The same problem with V(weights) = I and a largest score of 1, and the change B of x."""
        rows = self.arms * np.sqrt(weights)[:, None]
        if self.base.any():
            rows = np.vstack([rows, factor(self.base, 0.0)])
        change = inverse_root(rows)[0]
        directions = self.directions @ change.T
        directions /= self._longest(directions)
        base = change @ self.base @ change.T
        return replace(self, arms=self.arms @ change.T, directions=directions, base=base), change

    def _longest(self, directions: Array) -> float:
        return float(np.linalg.norm(directions, axis=1).max())

    @property
    def count(self) -> int:
        """The number of scores, of which the largest is the value."""
        return len(self.directions)

    @property
    def grouped(self) -> Array:
        """For each score, the directions whose yᵀV⁻¹y it sums, as it stands near V = I."""
        return self.directions.reshape(self.count, -1, len(self.base))

    def expansion(self, root: Array) -> "Expansion":
        """The scores and their derivatives, at the V for which root·V·rootᵀ = I."""
        arms, directions = self.arms @ root.T, self.directions @ root.T
        scores = np.maximum(squared_lengths(directions), 1e-280)
        cross = (directions / np.sqrt(scores)[:, None]) @ arms.T
        return Expansion.of_sums(arms, scores, cross**2, lambda nu: weighted_gram(cross, 2 * nu))

    def weighting(self, weights: Array, nu: Array, prices: Array) -> "Weighting":
        """The plan whose witness makes the most of a price matrix."""
        return Weighting(weights, nu, dual_from_prices(prices, self.directions, nu))

    def dual_value(self, plan: "Weighting") -> tuple[Array, float]:
        """The plan's price matrix W, and a c with f(V)·tr(WV) ≥ c for every V ≻ 0."""
        h, nu = self.directions @ plan.dual, np.broadcast_to(plan.nu, len(self.directions))
        return (h.T * nu) @ h, float(nu @ np.sum(h * self.directions, axis=1)) ** 2

    def gap(self, plan: "Weighting") -> float:
        """The plan's relative duality gap."""
        values, vectors = np.linalg.eigh(self.information(plan.weights))
        if values[0] <= 0:
            return np.inf
        upper = self.expansion((vectors / np.sqrt(values)).T).scores.max()
        prices, dual_value = self.dual_value(plan)
        highest = np.sum(self.arms @ prices * self.arms, axis=1).max() + np.sum(prices * self.base)
        return float(1 - dual_value / max(highest, 1e-300) / upper)


class Summed(Restricted):
    """The same with one score, Σⱼ yⱼᵀV⁻¹yⱼ."""

    count = 1

    def expansion(self, root: Array) -> "Expansion":
        arms, directions = self.arms @ root.T, self.directions @ root.T
        score = max(float(np.sum(directions**2)), 1e-280)
        cross = directions @ arms.T / np.sqrt(score)
        gains = squared_lengths(cross.T)[None]
        return Expansion.of_sums(arms, np.array([score]), gains, lambda _: 2 * cross.T @ cross)


class Volume(Restricted):
    """The same with one score, det(V)^(−1/p). A plan's `dual` is then the price matrix itself."""

    count = 1

    def expansion(self, root: Array) -> "Expansion":
        arms, rank = self.arms @ root.T, len(root)
        score = np.exp(2 * np.linalg.slogdet(root)[1] / rank)
        gains = squared_lengths(arms)[None] / rank
        return Expansion(arms, np.array([score]), gains, lambda _: (arms @ arms.T) ** 2 / rank)

    def weighting(self, weights: Array, nu: Array, prices: Array) -> "Weighting":
        return Weighting(weights, nu, (prices + prices.T) / 2)

    def dual_value(self, plan: "Weighting") -> tuple[Array, float]:
        values = np.maximum(np.linalg.eigvalsh(plan.dual), 1e-300)
        return plan.dual, len(values) * float(np.exp(np.log(values).mean()))


@dataclass(frozen=True, eq=False)
class Expansion:
    """Scores, and the derivatives of −log(score) in the weights, with the arms whitened by V."""

    arms: Array
    scores: Array
    jacobian: Array
    #: Gives the second derivative of Σ νⱼ·log(scoreⱼ).
    hessian: Callable[[Array], Array]

    @staticmethod
    def of_sums(
        arms: Array, scores: Array, jacobian: Array, bend: Callable[[Array], Array]
    ) -> "Expansion":
        """For scores that are sums of yᵀV⁻¹y. `bend` gives Σ 2ν·(x·y)(z·y)/score for arms x, z."""

        def hessian(nu: Array) -> Array:
            total = arms @ arms.T
            total *= bend(nu)
            total -= weighted_gram(jacobian, nu)
            return total

        return Expansion(arms, scores, jacobian, hessian)


@dataclass(frozen=True, eq=False)
class Weighting:
    """Weights on the arms and on the challengers, and the symmetric matrix with hⱼ = dual·yⱼ."""

    weights: Array
    nu: Array
    dual: Array

    def changed_back(self, change: Array) -> "Weighting":
        """The plan for the problem that `Restricted.whitened` was called on."""
        return Weighting(self.weights, self.nu, change.T @ self.dual @ change)


@dataclass(frozen=True, eq=False)
class Draft:
    """Weighted arms and weighted challengers, as points u, and the matrix with hⱼ = dual·y(ξⱼ)."""

    arms: Array
    weights: Array
    challengers: Array
    nu: Array
    dual: Array

    def carried_to(self, arms: Array, challengers: Array) -> tuple[Array, Array]:
        """The weight that each of these arms and challengers has here, if any."""

        def carried(points: Array, old: Array, weights: Array) -> Array:
            known = {point.tobytes(): weight for point, weight in zip(old, weights, strict=True)}
            return np.array([known.get(point.tobytes(), 0.0) for point in points])

        return carried(arms, self.arms, self.weights), carried(
            challengers, self.challengers, self.nu
        )


def dual_from_prices(prices: Array, directions: Array, nu: Array) -> Array:
    """The matrix H that makes the most of a price matrix W, with hⱼ = H·yⱼ.

    For N = Σ νⱼyⱼyⱼᵀ it is the geometric mean of W and N⁻¹: then H·N·H ⪯ W, and Σ νⱼ hⱼ·yⱼ is the
    nuclear norm of W^½·N^½.
    """
    values, vectors = np.linalg.eigh((prices + prices.T) / 2)
    root = vectors * np.sqrt(np.maximum(values, 0.0))
    _, sizes, axes = np.linalg.svd(directions * np.sqrt(nu)[:, None] @ root, full_matrices=False)
    keep = sizes > 1e-9 * sizes[0]
    half = root @ axes[keep].T / np.sqrt(sizes[keep])
    dual: Array = half @ half.T
    return dual


def weighted_gram(rows: Array, weights: Array) -> Array:
    """Σ w·row·rowᵀ, in the form for which NumPy does half the work."""
    rows = rows * np.sqrt(weights)[:, None]
    return rows.T @ rows
