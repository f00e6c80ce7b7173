"""Linear algebra on arrays of decimals, for the steps in which floats would cancel."""

from collections.abc import Iterable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmca_sdp.proof.checker import Box, Matrix

Decimals = NDArray[np.object_]

#: Enough for a quartic on a set that lies 1e15 widths from zero, to 1e-60 of its range.
CONTEXT = Context(prec=140)
_SHORT = Context(prec=14)


def decimals(values: Any) -> Decimals:
    """Floats as their shortest decimals."""
    array = np.asarray(values, dtype=np.float64)
    return np.array([Decimal(repr(a)) for a in array.ravel().tolist()], object).reshape(array.shape)


def floats(values: Decimals) -> NDArray[np.float64]:
    """The nearest floats."""
    return np.asarray(values).astype(np.float64)


def of_matrix(matrix: Matrix, width: int) -> Decimals:
    """A checker's matrix, with its short rows filled."""
    rows = [row + [0] * (width - len(row)) for row in matrix.rows]
    return np.asarray(np.array(rows, object).reshape(-1, width) / Decimal(matrix.over))


def centres(cells: Iterable[Box]) -> Decimals:
    """One row for each cell."""
    return np.array([np.array(cell.centre, object) / Decimal(cell.over) for cell in cells], object)


def short(value: Decimal | float) -> Fraction:
    """A number to 14 digits."""
    return Fraction(_SHORT.create_decimal(value))


def rounded(rows: Decimals, grain: Decimal) -> Matrix:
    """The rows to within `grain`, without the zeros that end them."""
    digits = max(0, -grain.adjusted())
    whole = [[round(a * 10**digits) for a in row] for row in rows]
    for row in whole:
        while row and not row[-1]:
            row.pop()
    return Matrix(whole, 10**digits)


def root(gram: Decimals) -> Decimals | None:
    """The lower triangular F with FᵀF = gram, if that is positive definite."""
    rest, factor = gram.copy(), np.zeros(gram.shape, object)
    for i in reversed(range(len(gram))):
        if not rest[i, i] > 0:
            return None
        row = factor[i, : i + 1] = rest[i, : i + 1] / Decimal(rest[i, i]).sqrt()
        for j in np.flatnonzero(row[:i]):
            rest[j, : j + 1] -= row[j] * row[: j + 1]
    return factor


def inverse(matrix: Decimals) -> Decimals:
    """By Gauss–Jordan elimination. A singular matrix raises `ArithmeticError`."""
    size = len(matrix)
    both = np.hstack([matrix, np.eye(size, dtype=int).astype(object)])
    for i in range(size):
        best = i + int(np.argmax(np.abs(both[i:, i])))
        both[[i, best]] = both[[best, i]]
        used = np.flatnonzero(both[i])
        both[i, used] /= Decimal(both[i, i])
        for j in np.flatnonzero(both[:, i]):
            if j != i:
                both[j, used] -= both[j, i] * both[i, used]
    return both[:, size:]


def times(left: Decimals, right: Decimals) -> Decimals:
    """The matrix product, which passes over the zeros of `left`."""
    rows = [row[used] @ right[used] for row in left for used in [np.flatnonzero(row)]]
    return np.asarray(np.array(rows, object).reshape(len(left), right.shape[1]) + Decimal(0))
