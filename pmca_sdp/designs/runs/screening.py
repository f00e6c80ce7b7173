"""Definitive screening designs (Jones and Nachtsheim, 2011), from conference matrices.

A conference matrix C has a zero diagonal, ±1 elsewhere, and CᵀC = (m − 1)·I. The runs C, −C and one
at the centre keep every main effect orthogonal to all the others, and to every term of degree two
(Xiao, Lin and Bai, 2012).
"""

import math
from itertools import count, product

import numpy as np

from pmca_sdp.problem.arrays import Array


def definitive_screening(factors: int) -> Array:
    """2m + 1 runs on the levels −1, 0 and 1, for the least m ≥ `factors` that is built here."""
    matrix = next(found for m in count(max(factors, 4)) if (found := conference(m)) is not None)
    return np.asarray(np.vstack([matrix, -matrix, np.zeros(len(matrix))])[:, :factors] + 0.0)


def conference(order: int) -> Array | None:
    """Paley's, if order − 1 is an odd prime or its square; or twice a skew one; or else None."""
    q, root = order - 1, math.isqrt(order - 1)
    if order % 2:
        return None
    if _is_prime(q) or (root * root == q and _is_prime(root)):
        core = _characters(q, 1) if _is_prime(q) else _characters(root, 2)
        edge = np.ones((1, q))
        return np.block([[np.zeros((1, 1)), edge], [(1 if q % 4 == 1 else -1) * edge.T, core]])
    if order % 8 or (half := conference(order // 2)) is None:
        return None
    unit = np.eye(order // 2)
    return np.block([[half, half + unit], [half - unit, -half]])


def _is_prime(number: int) -> bool:
    return number > 2 and all(number % k for k in range(2, math.isqrt(number) + 1))


def _characters(prime: int, degree: int) -> Array:
    """χ(x − y) on the field of primeᵈᵉᵍʳᵉᵉ elements a + b·√r, where r is no square."""
    squares = {k * k % prime for k in range(1, prime)}
    rest = min(set(range(1, prime)) - squares)
    elements = np.array(list(product(range(prime), range(prime if degree == 2 else 1))))
    a, b = np.moveaxis(elements[:, None] - elements, 2, 0)
    # An element of the larger field is a square just if its norm is one in the smaller.
    values = (a * a - rest * b * b if degree == 2 else a) % prime
    return np.where(values == 0, 0.0, np.where(np.isin(values, list(squares)), 1.0, -1.0))
