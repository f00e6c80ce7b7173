"""The monomials m(u): every term of a set's own coordinates, up to a degree."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy.sparse as sp

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.functions import Formula, Quartic
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.sets.frame import Frame, homogeneous


def monomials(points: Array, degree: int) -> Array:
    """m(u) for a point, or for each row of an array of points."""
    return Terms.complete(points.shape[-1], degree)(points)


def slopes(point: Array, degree: int) -> Array:
    """The gradient of each monomial at a point, as a row."""
    return Terms.complete(len(point), degree).slopes(point)


@lru_cache(maxsize=64)
def pairs(dim: int, degree: int) -> tuple[Indices, Indices]:
    """Indices (i, j) such that monomial k is z[i[k]]·z[j[k]], where z = (1, u)."""
    return Terms.complete(dim, degree).pairs


def coefficients(grams: Array, degree: int) -> Array:
    """The vector c with c·m(u) = zᵀGz, for a matrix G or a stack of them."""
    dim = grams.shape[-1] - 1
    left, right = pairs(dim, min(degree, 2))
    both: Array = grams[..., left, right] + grams[..., right, left]
    return raised(both / np.where(left == right, 2.0, 1.0), dim, degree)


def raised(vectors: Array, dim: int, degree: int) -> Array:
    """The same polynomials over the monomials of a higher degree, which list the lower first."""
    more = math.comb(dim + degree, dim) - vectors.shape[-1]
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, more)]) if more else vectors


def times(first: Array, second: Array, dim: int, degrees: tuple[int, int]) -> Array:
    """The coefficients of the product of two polynomials, of these degrees."""
    return np.asarray(
        np.bincount(products(dim, *degrees).ravel(), np.outer(first, second).ravel()),
        dtype=np.float64,
    )


def as_gram(vector: Array, dim: int, degree: int) -> Array:
    """The symmetric G with zᵀGz = vector·m(u); above degree two, z is m(u) of half the degree."""
    if degree > 2:
        half = (degree + 1) // 2
        places = products(dim, half, half)
        gram = np.zeros(places.shape)
        gram.flat[np.unique(places, return_index=True)[1][: len(vector)]] = vector / 2
        return gram + gram.T
    gram = np.zeros((dim + 1, dim + 1))
    gram[pairs(dim, degree)] = vector / 2
    return gram + gram.T


@lru_cache(maxsize=16)
def hankel(dim: int, degree: int) -> sp.csr_array:
    """The map, with orthonormal columns, from distinct moments to the flattened matrix m·mᵀ."""
    column = products(dim, degree, degree).ravel()
    return sp.csr_array((np.bincount(column)[column] ** -0.5, (np.arange(len(column)), column)))


def reach(dim: int, degree: int, radius: float) -> tuple[float, float]:
    """Bounds on ‖m(u)‖ and on its Lipschitz constant, where ‖u‖ ≤ radius."""
    size = float(np.hypot(1.0, radius)) if dim else 1.0
    return size**degree, degree * size ** (degree - 1)


def pulled(function: Formula, frame: Frame, radius: float) -> tuple[Array, int, float]:
    """A formula's coefficients on m(u), their degree, and the error in all but its constant."""
    if isinstance(function, Quadratic):
        # A large level would swamp the rounding margin of the rest.
        level = float(function(frame.origin))
        gram, error = frame.pull(replace(function, c=function.c - level))
        degree = 1 if function.A is None else 2
        vector = coefficients(gram, degree)
        vector[0] += level
        return vector, degree, error * (1 + radius**2)
    moved = Quartic(function.exact, frame.origin)
    (terms, values), furthest = moved.expansion, radius * frame.widths
    vector = values @ terms.substitution(homogeneous(0 * frame.origin, frame.axes))
    sizes = terms(radius * frame.reach) * terms.indices.any(axis=1)
    error = rounding_bound(len(values) + terms.degree * frame.dim) * float(sizes @ np.abs(values))
    return (
        vector,
        terms.degree,
        error + float(moved.change(frame.origin + furthest, frame.plane_error)),
    )
