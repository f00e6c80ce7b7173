"""A quadratic's peak on a whole sphere, at a fraction of an eigendecomposition. It gives no bound.

Reflections turn the objective into yᵀTy + 2βy₀ with T tridiagonal. Then y = β·(μ − T)⁻¹e₀ costs
one pass, and bisection finds the least μ with μ − T ≻ 0 and ‖y‖ ≤ 1. Any length that y still lacks
goes along T's top eigenvector, which covers the hard case (Moré and Sorensen, 1983).
"""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, dot, scaled
from pmca_sdp.problem.arrays import Array

#: Outside these dimensions an eigendecomposition is as quick.
LEAST, MOST = 5, 300


@compiled
def peak(gram: Array) -> Array:
    """A unit vector u at which zᵀ·gram·z is highest, for z = (1, u), to about 12 digits."""
    n, mirrors = len(gram) - 1, gram.copy()
    diagonal, links = _reduce(mirrors)
    low, high, pivots, point = -1.0, 2.0, np.empty(n), np.empty(n)
    for step in range(43):
        shift = (low + high) / 2 if step < 42 else high
        if _is_beyond(diagonal, links, shift, pivots, point):
            high = shift
        else:
            low = shift
    top = _top_vector(links, pivots)
    along, lacking = dot(point, top), max(0.0, 1 - dot(point, point))
    add_to(point, math.copysign(math.sqrt(along * along + lacking), along) - along, top)
    for k in range(n - 1, -1, -1):
        add_to(point[k:], -2 * dot(mirrors[k, k + 1 :], point[k:]), mirrors[k, k + 1 :])
    return scaled(1 / math.sqrt(dot(point, point)), point)


@compiled
def _reduce(matrix: Array) -> tuple[Array, Array]:
    """T's diagonal, and β followed by the entries beside it, scaled to a norm of at most 1.

    Each row of the matrix is left with its reflection's unit normal, right of the diagonal.
    """
    n = len(matrix) - 1
    varying, flat = matrix[1:].ravel(), matrix.ravel()
    largest = 1e-300
    for i in range(len(varying)):
        largest = max(largest, abs(varying[i]))
    for i in range(len(flat)):
        flat[i] /= largest
    size = max(1.0, math.sqrt(dot(varying, varying)))
    diagonal, links, images = np.empty(n), np.zeros(n), np.empty(n)
    for k in range(n):
        normal, image = matrix[k, k + 1 :], images[k:]
        length = math.copysign(math.sqrt(dot(normal, normal)), normal[0])
        # Entries whose squares would underflow count as zero.
        scale = 1 / math.sqrt(2 * length * (length + normal[0])) if abs(length) > 1e-100 else 0.0
        normal[0] += length
        for i in range(n - k):
            normal[i] *= scale
        for i in range(n - k):
            image[i] = 0.0
        for i in range(n - k):
            add_to(image, 2 * normal[i], matrix[k + 1 + i, k + 1 :])
        add_to(image, -dot(image, normal), normal)
        for i in range(n - k):
            row, first, second = matrix[k + 1 + i, k + 1 :], normal[i], image[i]
            for j in range(n - k):
                row[j] -= first * image[j] + second * normal[j]
        diagonal[k], links[k] = matrix[k + 1, k + 1] / size, -length / size
    return diagonal, links


@compiled
def _is_beyond(diagonal: Array, links: Array, shift: float, pivots: Array, point: Array) -> bool:
    """Whether μ − T ≻ 0 and ‖y‖ ≤ 1. If so, it leaves y and the pivots, taken from the last up."""
    carried = 0.0
    for i in range(len(pivots) - 1, -1, -1):
        pivots[i] = shift - diagonal[i] - carried
        if not pivots[i] > 0:
            return False
        carried = links[i] * links[i] / pivots[i]
    entry = 1.0
    for i in range(len(pivots)):
        point[i] = entry = entry * (links[i] / pivots[i])
    return dot(point, point) <= 1


@compiled
def _top_vector(links: Array, pivots: Array) -> Array:
    """Inverse iteration, from a start that has no pattern for a matrix to share."""
    n = len(pivots)
    vector = np.empty(n)
    for i in range(n):
        vector[i] = math.sin((i + 1.0) * (i + 1.0))
    for _ in range(3):
        for i in range(n - 1, 0, -1):
            vector[i - 1] += links[i] / pivots[i] * vector[i]
        for i in range(n):
            vector[i] = (vector[i] + (links[i] * vector[i - 1] if i else 0.0)) / pivots[i]
        vector = scaled(1 / math.sqrt(dot(vector, vector)), vector)
    return vector
