"""Dense linear algebra for the kernels.

Plain loops beat BLAS on the tiny matrices that online rounds use, and compile far faster than
NumPy's broadcasting does under Numba.
"""

import math

import numpy as np

from pmca_sdp.numerics import blas
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.problem.arrays import Array


@compiled
def dot(first: Array, second: Array) -> float:
    """The inner product of two vectors. Four sums run side by side, which processors do at once."""
    total, whole = 0.0, len(first) // 4
    if whole:
        a = b = c = d = 0.0
        for k in range(whole):
            a += first[4 * k] * second[4 * k]
            b += first[4 * k + 1] * second[4 * k + 1]
            c += first[4 * k + 2] * second[4 * k + 2]
            d += first[4 * k + 3] * second[4 * k + 3]
        total = (a + b) + (c + d)
    for i in range(4 * whole, len(first)):
        total += first[i] * second[i]
    return total


@compiled
def add_to(vector: Array, factor: float, other: Array) -> None:
    """vector += factor·other, in place."""
    for i in range(len(vector)):
        vector[i] += factor * other[i]


@compiled
def scaled(factor: float, vector: Array) -> Array:
    """A new vector, factor·vector."""
    result = np.zeros(len(vector))
    add_to(result, factor, vector)
    return result


@compiled
def apply(matrix: Array, vector: Array) -> Array:
    """matrix @ vector."""
    result = np.empty(len(matrix))
    for i in range(len(matrix)):
        result[i] = dot(matrix[i], vector)
    return result


@compiled
def combine(weights: Array, rows: Array) -> Array:
    """weights @ rows."""
    result = np.zeros(rows.shape[1])
    for i in range(len(weights)):
        add_to(result, weights[i], rows[i])
    return result


@compiled
def add_outer(matrix: Array, factor: float, left: Array, right: Array) -> None:
    """matrix += factor·left·rightᵀ, in place."""
    for i in range(len(left)):
        add_to(matrix[i], factor * left[i], right)


@compiled
def transposed(matrix: Array) -> Array:
    """The transpose, as a new array in C order."""
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            result[j, i] = matrix[i, j]
    return result


@compiled
def inner_product(left: Array, right: Array) -> Array:
    """leftᵀ @ right."""
    if left.shape[1] > 4:
        return blas.product(left.T, right)
    result = np.zeros((left.shape[1], right.shape[1]))
    for k in range(len(left)):
        add_outer(result, 1.0, left[k], right[k])
    return result


@compiled
def congruence(matrix: Array, basis: Array) -> Array:
    """basisᵀ @ matrix @ basis."""
    return inner_product(inner_product(matrix, basis), basis)


@compiled
def eigen(matrix: Array) -> tuple[Array, Array]:
    """A symmetric matrix's eigenvalues, ascending, and its eigenvectors as rows."""
    size = len(matrix)
    if size > 2:
        values, columns = blas.eigh(matrix)
        return values, np.ascontiguousarray(columns.T)
    values, vectors = np.empty(size), np.ones((size, size))
    if size == 1:
        values[0] = matrix[0, 0]
        return values, vectors
    mean, half = (matrix[0, 0] + matrix[1, 1]) / 2, (matrix[0, 0] - matrix[1, 1]) / 2
    radius = np.hypot(half, matrix[0, 1])
    values[0], values[1] = mean - radius, mean + radius
    x, y = (half + radius, matrix[0, 1]) if half >= 0 else (matrix[0, 1], radius - half)
    length = np.hypot(x, y)
    x, y = (x / length, y / length) if length > 0 else (1.0, 0.0)
    vectors[0, 0], vectors[0, 1], vectors[1, 0], vectors[1, 1] = -y, x, x, y
    return values, vectors


@compiled
def cholesky(matrix: Array) -> Array:
    """The upper triangle R with RᵀR = matrix. A pivot that rounding has lost is kept positive."""
    lower = np.zeros(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i):
            lower[i, j] = (matrix[i, j] - dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        lower[i, i] = math.sqrt(max(matrix[i, i] - dot(lower[i], lower[i]), 1e-15 * matrix[i, i]))
    return transposed(lower)


@compiled
def with_one(point: Array) -> Array:
    """The homogeneous coordinates z = (1, u)."""
    z = np.ones(len(point) + 1)
    for i in range(len(point)):
        z[i + 1] = point[i]
    return z


@compiled
def form(gram: Array, z: Array) -> float:
    """zᵀ @ gram @ z."""
    total = 0.0
    for i in range(len(z)):
        total += z[i] * dot(gram[i], z)
    return total
