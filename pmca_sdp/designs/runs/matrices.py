"""The matrices of classical design: finite fields, conference and Hadamard matrices, and difference
schemes. The constructions are those of Hedayat, Sloane and Stufken, *Orthogonal Arrays* (1999).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmca_sdp.problem.arrays import Array, Indices

# Difference schemes that no formula here gives are searched for, among up to so many columns.
_MOST_COLUMNS = 2_000_000
_SEARCHES = 200


class Field(NamedTuple):
    """The tables of GF(q). An element is numbered by its coefficients, as digits in base p."""

    sums: Indices
    products: Indices

    @property
    def differences(self) -> Indices:
        """x − y, for each x and y."""
        return self.sums[:, np.argmin(self.sums, axis=1)]


def prime_power(number: int) -> tuple[int, int] | None:
    """(p, m) with pᵐ = number, if there are such."""
    prime = next((k for k in range(2, number + 1) if number % k == 0), 2)
    power = next(m for m in range(1, number + 1) if prime**m >= number)
    return (prime, power) if prime**power == number else None


@cache
def field(order: int) -> Field | None:
    """Polynomials over the integers mod p, modulo the first of degree m that is irreducible."""
    if (found := prime_power(order)) is None:
        return None
    prime, degree = found
    places = prime ** np.arange(degree)
    digits = np.arange(order)[:, None] // places % prime

    def products_modulo(tail: Indices) -> Indices:
        shift = np.vstack([np.eye(degree, dtype=np.intp)[1:], tail])
        shifted = [digits @ np.linalg.matrix_power(shift, k) % prime for k in range(degree)]
        return np.asarray(np.einsum("xk,kyd->xyd", digits, np.array(shifted)) % prime @ places)

    products = next(table for table in map(products_modulo, digits) if table[1:, 1:].all())
    return Field((digits[:, None] + digits) % prime @ places, products)


def conference(order: int) -> Array | None:
    """C with a zero diagonal, ±1 elsewhere, and CᵀC = (order − 1)·I, or None.

    It is Paley's, or twice a skew one. It is skew if 4 divides the order, and otherwise symmetric.
    """
    if order % 2:
        return None
    if (tables := field(order - 1)) is not None:
        is_square = np.isin(tables.differences, np.diag(tables.products))
        core, edge = np.where(is_square, 1.0, -1.0) - np.eye(order - 1), np.ones((1, order - 1))
        return np.block([[np.zeros((1, 1)), edge], [(1 if order % 4 else -1) * edge.T, core]])
    if order % 8 or (half := conference(order // 2)) is None:
        return None
    unit = np.eye(order // 2)
    return np.block([[half, half + unit], [half - unit, -half]])


def hadamard(order: int) -> Array | None:
    """H of ±1 with HᵀH = order·I, by either of Paley's constructions, or None."""
    if order % 4:
        return None
    if (skew := conference(order)) is not None:
        return skew + np.eye(order)
    if order % 8 == 0 or (symmetric := conference(order // 2)) is None:
        return None
    unit = np.eye(order // 2)
    return np.block([[symmetric + unit, symmetric - unit], [symmetric - unit, -symmetric - unit]])


@cache
def difference_scheme(rows: int, levels: int) -> Indices:
    """The widest matrix built here in which any two columns differ by each element of GF(levels)
    equally often. Its first column is zero, and may be the only one.
    """
    best = np.zeros((rows, 1), dtype=np.intp)
    if rows % levels or (tables := field(levels)) is None:
        return best
    if (whole := field(rows)) is not None:
        # Keeping the low digits respects addition.
        return whole.products % levels
    if levels == 2 and (signs := hadamard(rows)) is not None:
        return np.asarray(signs != signs[:, :1], dtype=np.intp)
    if rows <= 12 and levels ** (rows - 1) <= _MOST_COLUMNS:
        return _searched_scheme(rows, tables)
    for part in range(2, rows):
        if rows % part == 0:
            first, second = difference_scheme(part, levels), difference_scheme(rows // part, levels)
            if first.shape[1] * second.shape[1] > best.shape[1]:
                best = tables.sums[first[:, None, :, None], second[:, None, :]].reshape(rows, -1)
    return best


def _searched_scheme(rows: int, tables: Field) -> Indices:
    """Add columns at random while any fits. This finds the schemes behind L18, L36 and L50."""
    levels, rng = len(tables.sums), np.random.default_rng(0)
    differences = tables.differences.astype(np.int8)

    def balanced(columns: NDArray[np.int8]) -> Indices:
        even = [np.sum(columns == level, axis=1) == rows // levels for level in range(levels)]
        return np.flatnonzero(np.all(even, axis=0))

    every = np.indices([1] + [levels] * (rows - 1), dtype=np.int8).reshape(rows, -1).T
    fitting, best = every[balanced(every)], [every[0]]
    for _ in range(_SEARCHES):
        left, chosen = fitting, [every[0]]
        while len(left):
            chosen.append(left[rng.integers(len(left))])
            left = left[balanced(differences[left, chosen[-1]])]
        if len(best := max(best, chosen, key=len)) == rows:
            break
    return np.array(best, dtype=np.intp).T
