"""Polynomials on many boxes at once: their coefficients there, and bounds from those."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import dot
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.region.tensors import bernstein_tensor
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.monomials import monomials

#: A batch of boxes has about this many numbers in each of its arrays, which then stay in the cache.
BATCH = 120_000


@dataclass(frozen=True, eq=False)
class Shifter:
    """Takes polynomials of u to those of v, where u = centre + half·v is within the unit box."""

    #: From the centre's monomials to every coefficient, as if each half were 1.
    matrix: Array
    degree: int
    #: How far each polynomial may then be off, anywhere on the box.
    rounding: Array

    @staticmethod
    def of(vectors: Array, dim: int, degree: int) -> "Shifter":
        """The shifter of these rows of coefficients."""
        size, table = vectors.shape[1], products(dim, degree, degree)
        binomials = Terms.complete(dim, degree).substitution(homogeneous(np.ones(dim), np.eye(dim)))
        own, moved = np.nonzero(table < size)
        both, matrix = table[own, moved], np.zeros((size, len(vectors), size))
        matrix[own, :, moved] = (vectors[:, both] * binomials[both, moved]).T
        rounding = 3 * rounding_bound(size) * np.abs(vectors).sum(axis=1)
        return Shifter(matrix.reshape(size, -1), degree, rounding)

    def __call__(self, centres: Array, halves: Array) -> Array:
        """For each box, a row of coefficients for each polynomial."""
        shape = len(centres), len(self.rounding), len(self.matrix)
        shifted: Array = (monomials(centres, self.degree) @ self.matrix).reshape(shape)
        shifted *= monomials(halves, self.degree)[:, None, :]
        return shifted


class Shifted(NamedTuple):
    """Polynomials on each box, with their values at its centre, and how far those can move."""

    vectors: Array
    centre: Array
    moves: Array

    @staticmethod
    def of(margins: Array, shifter: Shifter, centres: Array, halves: Array) -> "Shifted":
        """Each is moved by its margin, and by its rounding in the same direction."""
        vectors = shifter(centres, halves)
        vectors[:, :, 0] += margins + np.copysign(shifter.rounding, margins)
        return Shifted(vectors, vectors[:, :, 0], np.abs(vectors[:, :, 1:]).sum(axis=2))

    def linear(self, dim: int) -> Array:
        """The constants and the slopes."""
        return np.ascontiguousarray(self.vectors[:, :, : dim + 1])

    def add_to(self, totals: Array, factors: Array) -> Array:
        """Add a combination of them to each box's total, and return the size of its terms."""
        totals[:, : self.vectors.shape[2]] += np.einsum("nj,njm->nm", factors, self.vectors)
        return np.asarray(np.sum(np.abs(factors) * (np.abs(self.centre) + self.moves), axis=1))


def least_on_the_box(
    polynomials: Array, dim: int, degree: int, wanted: float, change: Array | None
) -> Array:
    """A lower bound on each over the unit box, before rounding.

    The first is exact for a sum of parabolas. That by `change` is dearer, so it is taken only where
    it is needed, and may reach the bound `wanted`.
    """
    even = ~(powers(dim, degree) % 2).any(axis=1)
    squares = np.diagonal(products(dim, 1, 1))[1:]
    slopes, bends = np.abs(polynomials[:, 1 : dim + 1]), polynomials[:, squares]
    dips = np.where(slopes < 2 * bends, slopes - slopes**2 / (4 * bends), np.maximum(bends, 0.0))
    least = polynomials[:, 0] - np.abs(polynomials[:, 1:]).sum(axis=1) + dips.sum(axis=1)
    least += np.maximum(polynomials[:, even][:, 1:], 0.0).sum(axis=1)
    if change is not None:
        rows = np.flatnonzero((least < wanted) & (polynomials[:, 0] > wanted))
        for first in range(0, len(rows), step := max(1, BATCH // change.shape[1])):
            some = rows[first : first + step]
            least[some] = np.fmax(least[some], (polynomials[some] @ change).min(axis=1))
    return np.asarray(least)


@lru_cache(maxsize=16)
def powers(dim: int, degree: int) -> Array:
    """The exponents of each monomial, as a row."""
    indices = Terms.complete(dim, degree).indices
    return np.asarray((indices[:, :, None] == np.arange(1, dim + 1)).sum(axis=1), dtype=np.float64)


@lru_cache(maxsize=4)
def bernstein_rows(dim: int, degree: int) -> Array:
    """The Bernstein coefficients of each monomial, as a row. None exceeds 1."""
    units = np.eye(math.comb(dim + degree, dim))
    return np.array([bernstein_tensor(unit, dim, degree).ravel() for unit in units])


@lru_cache(maxsize=4)
def corner_rows(dim: int) -> Array:
    """The values of each monomial up to degree two at the unit box's corners, as a row."""
    return monomials(np.array(list(product((-1.0, 1.0), repeat=dim))), 2).T.copy()


@compiled
def add_squares(totals: Array, rows: Array, wanted: Mask, places: Indices) -> None:
    """To the polynomial of each box that is wanted, add the sum of its rows' squares."""
    size = rows.shape[2]
    columns = np.empty((size, rows.shape[1]))
    for k in range(len(totals)):
        if wanted[k]:
            for r in range(rows.shape[1]):
                for a in range(size):
                    columns[a, r] = rows[k, r, a]
            for a in range(size):
                for b in range(a + 1):
                    total = dot(columns[a], columns[b])
                    totals[k, places[a, b]] += (1.0 if a == b else 2.0) * total
