"""BLAS and LAPACK for the kernels.

Numba calls SciPy's copy of these libraries, and NumPy has another, which may round differently. So
each kernel here has a stand-in that calls the same routine of SciPy's as the machine code does.
"""

import numpy as np

from pmca_sdp.numerics.compiled import compiled_or
from pmca_sdp.problem.arrays import Array


def _product_by_scipy(left: Array, right: Array) -> Array:
    """Fortran reads a matrix in C order as its transpose, so this finds rightᵀ·leftᵀ."""
    from scipy.linalg import blas

    if not (left.size and right.size):
        return np.zeros((len(left), right.shape[1]))
    (a, turn_a), (b, turn_b) = _for_fortran(right), _for_fortran(left)
    if len(left) == 1 and right.shape[1] == 1:
        return np.array([[blas.ddot(left[0], right[:, 0])]])
    if right.shape[1] == 1:
        return np.asarray(blas.dgemv(1.0, b, right[:, 0], trans=1 - turn_b))[:, None].copy()
    if len(left) == 1:
        return np.asarray(blas.dgemv(1.0, a, left[0], trans=turn_a))[None]
    return np.asarray(blas.dgemm(1.0, a, b, trans_a=turn_a, trans_b=turn_b)).T


def _for_fortran(matrix: Array) -> tuple[Array, int]:
    """The same memory in Fortran's order, and 1 if that must be turned to give matrixᵀ."""
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
        return matrix, 1
    return np.ascontiguousarray(matrix).T, 0


@compiled_or(_product_by_scipy)
def product(left: Array, right: Array) -> Array:
    """left @ right, for two matrices."""
    result: Array = np.dot(left, right)
    return result


def _eigh_by_scipy(matrix: Array) -> tuple[Array, Array]:
    from scipy import linalg

    values, columns = linalg.eigh(matrix, driver="evd")
    return np.asarray(values), np.asarray(columns)


@compiled_or(_eigh_by_scipy)
def eigh(matrix: Array) -> tuple[Array, Array]:
    """A symmetric matrix's eigenvalues, ascending, and its eigenvectors as columns."""
    values, columns = np.linalg.eigh(matrix)
    return values, columns


def _least_eigenvalue_by_scipy(matrix: Array) -> float:
    from scipy import linalg

    return float(linalg.eigh(matrix, eigvals_only=True, driver="evd")[0])


@compiled_or(_least_eigenvalue_by_scipy)
def least_eigenvalue(matrix: Array) -> float:
    """Of a symmetric matrix."""
    least: float = np.linalg.eigvalsh(matrix)[0]
    return least
