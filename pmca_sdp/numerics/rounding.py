"""The model of rounding error behind every margin, and products that cancel without loss."""

import math

import numpy as np

from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.arrays import Array

EPS = float(np.finfo(np.float64).eps)


def rounding_bound(size: int) -> float:
    """The relative, normwise error allowed for a product or factorisation of order `size`."""
    return (size + 16) * EPS / 2


def norm2(matrix: Array) -> float:
    """A bound on the spectral norm, which is the norm itself for a small matrix."""
    if min(matrix.shape) <= 64:
        return float(np.linalg.norm(matrix, 2)) if matrix.size else 0.0
    sizes = np.abs(matrix)
    schur = math.sqrt(sizes.sum(axis=0).max()) * math.sqrt(sizes.sum(axis=1).max())
    largest = float(sizes.max())
    if schur <= 4 * largest:
        return schur
    from scipy.linalg import lapack

    # The norm's square is AᵀA's largest eigenvalue. Power iteration guesses at it, and Cholesky's
    # method proves a guess. Single precision halves the cost, and `lost` bounds its rounding.
    single = (matrix / largest).astype(np.float32)
    gram = single.T @ single if len(single) >= single.shape[1] else single @ single.T
    vector = gram[np.argmax(np.diag(gram))]
    for _ in range(4):
        vector = gram @ (vector / np.linalg.norm(vector))
    square, size = 1.5 * float(np.linalg.norm(vector)), max(matrix.shape) + 2
    lost = size * 2.0**-23 * ((schur / largest) ** 2 + len(gram) * square)
    gram.flat[:: len(gram) + 1] -= square
    with one_thread():
        failed = lapack.spotrf(-gram.T, overwrite_a=True)[1]
    return schur if failed else largest * math.sqrt(square + lost)


def power_of_two(sizes: Array) -> Array:
    """The power of two just above each size, or 1 for zero. Scaling by these is exact."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def triangle(rows: Array) -> Array:
    """The triangular R with RᵀR = rowsᵀ·rows, without the loss of digits that squaring brings."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def two_sum(first: Array, second: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


def split_product(left: Array, right: Array) -> tuple[Array, Array]:
    """left @ right as an exact leading part and a small rounded rest (Ozaki's splitting).

    The leading parts of the factors have so few bits that BLAS multiplies them without rounding.
    The error of the sum is `split_gain` times that of the plain product.
    """
    balance = power_of_two(np.abs(right).max(axis=1, initial=0.0))
    left, right = left * balance, right / balance[:, None]
    shift = 2.0**53 * split_gain(len(right))

    def leading(matrix: Array, axis: int) -> Array:
        big = shift * power_of_two(np.abs(matrix).max(axis=axis, keepdims=True, initial=0.0))
        return (matrix + big) - big

    head_left, head_right = leading(left, 1), leading(right, 0)
    return head_left @ head_right, head_left @ (right - head_right) + (left - head_left) @ right


def split_gain(size: int) -> float:
    """The factor by which `split_product` shrinks the error of sums of `size` terms."""
    return 2.0 ** (math.ceil((54 + math.log2(max(size, 1))) / 2) - 53)
