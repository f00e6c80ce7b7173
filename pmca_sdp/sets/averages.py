"""Means of monomials under uniform distributions that have them in closed form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import monomials

#: The most monomials whose means are worked out.
MOST_MEANS = 200_000


@dataclass(frozen=True, eq=False)
class Means:
    """E[m(u)] for the monomials up to `degree`, each to within `error`."""

    dim: int
    degree: int
    values: Array
    error: float

    @staticmethod
    def over(points: Array, weights: Array, degree: int) -> "Means":
        """The means under a rule of quadrature, whose weights may be negative."""
        dim, weights = points.shape[1], weights / weights.sum()
        step = max(1, 2_000_000 // math.comb(dim + degree, dim))
        parts = [slice(k, k + step) for k in range(0, len(points), step)]
        # NumPy sums along a row in pairs, so the rounding barely grows with the count.
        sums = [
            np.ascontiguousarray(monomials(points[k], degree).T * weights[k]).sum(1) for k in parts
        ]
        size = max(1.0, float(np.abs(points).max(initial=0.0))) ** degree
        error = rounding_bound(32 + degree + len(parts)) * size * float(np.abs(weights).sum())
        return Means(dim, degree, np.sum(sums, axis=0), 2 * error)

    def square(self) -> Array:
        """E[m·mᵀ] for the monomials of half the degree."""
        half = self.degree // 2
        return self.values[products(self.dim, half, half)]

    def mapped(self, chart: Array) -> "Means":
        """The means of w, where (1, w) = chart·(1, u)."""
        terms = Terms.complete(len(chart) - 1, self.degree)
        size = float(np.abs(chart).sum(axis=1).max()) ** self.degree
        rounding = rounding_bound(self.degree * self.dim) * float(np.abs(self.values).max())
        values = terms.substitution(chart) @ self.values
        return Means(terms.dim, self.degree, values, size * (self.error + rounding))


def independent(parts: Sequence[Means]) -> Means:
    """The means of all the parts' variables side by side, if the parts are independent."""
    degree, dim = parts[0].degree, sum(part.dim for part in parts)
    indices = Terms.complete(dim, degree).indices
    values, start = np.ones(len(indices)), 0
    for part in parts:
        own = np.where((indices > start) & (indices <= start + part.dim), indices - start, 0)
        used = own.any(axis=1)
        values[used] *= part.values[Terms(part.dim, np.sort(own[used], axis=1)).positions]
        start += part.dim
    # A monomial has at most `degree` factors that are not 1.
    size = max(float(np.abs(part.values).max()) for part in parts) ** degree
    error = degree * size * (max(part.error for part in parts) + rounding_bound(0))
    return Means(dim, degree, values, error)


def in_cube(dim: int, degree: int) -> Means:
    """The means on [−1, 1] in each variable."""
    powers = np.arange(degree + 1)
    return independent([Means(1, degree, (1 - powers % 2) / (powers + 1), 0.0)] * dim)


def in_shell(dim: int, inner: float, degree: int) -> Means:
    """The means on inner ≤ ‖u‖ ≤ 1: those of a Gaussian, with its radius exchanged."""
    powers = range(degree + 1)
    normal = np.array([math.prod(range(k - 1, 0, -2)) * (1 - k % 2) for k in powers], dtype=float)
    radii = np.array([1 / math.prod(range(dim, dim + k - 1, 2)) for k in powers])
    if inner < 1:
        logs = (math.log(inner) if inner > 0 else -math.inf) * (sizes := dim + np.array(powers))
        radii *= np.expm1(logs) / np.expm1(logs[0]) * dim / sizes
    orders = np.count_nonzero(Terms.complete(dim, degree).indices, axis=1)
    values = independent([Means(1, degree, normal, 0.0)] * dim).values * radii[orders]
    return Means(dim, degree, values, rounding_bound(degree))


class Quadrature(NamedTuple):
    """Points and weights that give the means of polynomials on a set near the true one.

    The weights sum to 1, and may be negative. The two sets differ by a `share` of their volume.
    """

    points: Array
    weights: Array
    share: float


def in_simplices(corners: Array, degree: int, share: float) -> Quadrature:
    """Grundmann and Möller's rule (1978), on simplices that do not overlap."""
    dim, order = corners.shape[2], degree // 2
    volumes = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    mixes, weights = [], []
    for k in range(order + 1):
        whole = 2 * (order - k) + 1 + dim
        chosen = Terms.complete(dim, order - k).indices if k < order else np.empty((1, 0))
        counts = (chosen[:, :, None] == np.arange(dim + 1)).sum(axis=1)
        weight = (-1) ** k * whole ** (2 * order + 1) * math.comb(2 * order + 1 + dim, k)
        mixes.append((2 * counts + 1) / whole)
        weights += [float(weight)] * len(counts)
    points = (np.vstack(mixes) @ corners).reshape(-1, dim)
    masses = np.outer(volumes, weights).ravel()
    return Quadrature(points, masses / masses.sum(), share)
