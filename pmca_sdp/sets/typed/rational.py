"""Constraints as exact polynomials, and linear algebra on those."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.problem.algebra.polynomials import (
    ONE,
    combined,
    degree,
    of_matrix,
    product,
    substituted,
)
from pmca_sdp.problem.algebra.quadratic import Constraint, Monomial, Polynomial, Typed, as_typed
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import UNLIMITED, Options


def typed(constraint: Constraint) -> tuple[Polynomial, Fraction | None, Fraction | None]:
    """A constraint's function of x, and its two ends, as they were typed."""
    given = constraint.typed or Typed.between(constraint.lower, constraint.upper)
    if given.function is not None:
        return given.function, given.lower, given.upper
    function = constraint.function
    terms = of_matrix(function.A if given.matrix is None else given.matrix, function.b, function.c)
    moved = np.flatnonzero(function.origin).tolist()
    shifts = {i: {(i,): ONE, (): -as_typed(function.origin[i])} for i in moved}
    return substituted(terms, shifts), given.lower, given.upper


def as_floats(polynomial: Polynomial, dim: int) -> Array:
    """The symmetric G with zᵀGz = polynomial for z = (1, x), rounded."""
    gram = np.zeros((dim + 1, dim + 1))
    for monomial, value in polynomial.items():
        i, j = (-1, -1, *monomial)[-2:]
        gram[i + 1, j + 1] = float(value) / 2
    return gram + gram.T


def variables(polynomial: Polynomial) -> set[int]:
    """The variables that a polynomial mentions."""
    return {i for monomial in polynomial for i in monomial}


def _pivot_row(row: Polynomial, lead: Monomial) -> Polynomial:
    return combined([(1 / row[lead], row)])


def _eliminated(row: Polynomial, lead: Monomial, pivot: Polynomial) -> Polynomial:
    """One step of Gauss's elimination: the row, less the multiple of `pivot` that clears `lead`."""
    return combined([(ONE, row), (-row[lead], pivot)])


class Span:
    """The linear span of some polynomials. Each row leads with a term of its highest degree."""

    def __init__(self, polynomials: Iterable[Polynomial] = ()) -> None:
        self.rows: dict[Monomial, Polynomial] = {}
        for polynomial in polynomials:
            self.add(polynomial)

    def remainder(self, polynomial: Polynomial) -> Polynomial:
        """What is left once the rows have cancelled their leading terms; nothing, in the span."""
        for lead, row in self.rows.items():
            if lead in polynomial:
                polynomial = _eliminated(polynomial, lead, row)
        return polynomial

    def add(self, polynomial: Polynomial) -> bool:
        """Widen the span, and say whether it grew."""
        if rest := self.remainder(polynomial):
            lead = max(rest, key=lambda monomial: (len(monomial), monomial))
            self.rows[lead] = _pivot_row(rest, lead)
        return bool(rest)


def kernel(polynomials: Sequence[Polynomial], images: Sequence[Polynomial]) -> list[Polynomial]:
    """A basis of those combinations of `polynomials` for which the same one of `images` is zero."""
    # Padding puts the images' terms first, so a row that leads with any other has no image left.
    pad = (-1,) * 4
    span = Span(
        polynomial | {pad + monomial: value for monomial, value in image.items()}
        for polynomial, image in zip(polynomials, images, strict=True)
    )
    return [row for lead, row in span.rows.items() if lead[:4] != pad]


def negated_squares(
    polynomial: Polynomial, options: Options = UNLIMITED
) -> tuple[list[tuple[Fraction, Polynomial]], Polynomial] | None:
    """Pairs of dᵢ > 0 and affine ℓᵢ, and an affine c, with polynomial = c − Σ dᵢℓᵢ².

    None if there are none, or if time ran out.
    """
    roots = []
    while degree(polynomial) > 1:
        i = next((m[0] for m in polynomial if len(m) == 2 and m[0] == m[1]), None)
        if i is None or (square := polynomial[i, i]) > 0 or options.expired:
            return None
        root = {
            tuple(j for j in monomial if j != i): value / square / 2
            for monomial, value in polynomial.items()
            if monomial.count(i) == 1
        } | {(i,): ONE}
        polynomial = combined([(ONE, polynomial), (-square, product(root, root))])
        roots.append((-square, root))
    return roots, polynomial


def cancelling(polynomials: Sequence[Polynomial], options: Options) -> dict[int, Fraction]:
    """Indices of some polynomials, with positive weights for which their sum is zero.

    There are none if no such sum exists, or if time ran out. This is the first phase of the
    simplex method on Σ wₖpₖ = 0 and Σ wₖ = 1. Each row maps (k,) to its coefficient of wₖ.
    """
    equations: dict[Monomial, Polynomial] = {}
    for k, polynomial in enumerate(polynomials):
        for monomial, value in polynomial.items():
            equations.setdefault(monomial, {})[k,] = value
    total: Polynomial = {(k,): ONE for k in range(len(polynomials))}
    rows: list[Polynomial] = [*equations.values(), total]
    basis: list[Monomial] = []

    def pivot(index: int, column: Monomial) -> None:
        lead = rows[index] = _pivot_row(rows[index], column)
        for other, row in enumerate(rows):
            if other != index and column in row:
                rows[other] = _eliminated(row, column, lead)

    # Every right side but the last is zero, so any basis of those rows is feasible.
    for index in range(len(equations)):
        if options.expired:
            return {}
        basis.append(min(rows[index], default=()))
        if rows[index]:
            pivot(index, basis[index])
    while not options.expired:
        # Bland's rule, which cannot cycle.
        column = min((column for column, value in rows[-1].items() if value > 0), default=None)
        if column is None:
            break
        blocking = [index for index, row in enumerate(rows[:-1]) if row.get(column, 0) > 0]
        if not blocking:
            raised = zip(basis, rows, strict=False)
            return {column[0]: ONE} | {k[0]: -row[column] for k, row in raised if column in row}
        leaving = min(blocking, key=basis.__getitem__)
        basis[leaving] = column
        pivot(leaving, column)
    return {}
