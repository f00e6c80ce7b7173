"""A set's constraints as typed, in rational arithmetic, with its equalities solved.

Only what is shown here, or in `deduction`, may lower a set's dimension or its features' rank.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.algebra.polynomials import (
    ONE,
    centre,
    combined,
    degree,
    product,
    substituted,
    to_quadratic,
)
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, Typed
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.system import EmptyError
from pmca_sdp.sets.typed.rational import Span, typed

#: A side that the equalities cancel to this share of each of its terms repeats them in rounded
#: numbers, as a row of totals worked out in floating point does. It counts as met.
_REPEATED = Fraction(8 * EPS)


@dataclass(frozen=True, eq=False)
class Side:
    """polynomial ≥ 0, or = 0 if `equal`. `source` is the one end of a constraint that says so."""

    polynomial: Polynomial
    equal: bool
    source: Constraint | None = None


@dataclass(frozen=True, eq=False)
class Relations:
    """Each variable in `fixed` is an affine function of those that are not.

    `sides` are the constraints that still say something on that plane, each with what is left of
    it there. `curved` spans the quadratic equalities. `widths` are the variables' rough sizes.
    """

    widths: Array
    fixed: Mapping[int, Polynomial]
    curved: Span
    sides: Mapping[Side, Polynomial]

    @staticmethod
    def of(constraints: Sequence[Constraint], widths: Array) -> "Relations":
        """The relations that the constraints state. Raises `EmptyError` if those conflict."""
        sides = (side for constraint in constraints for side in _sides(constraint))
        return Relations(widths, {}, Span(), {}).adding(sides)

    @property
    def progress(self) -> tuple[int, int]:
        """How many linear equalities are known, and how many curved ones."""
        return len(self.fixed), len(self.curved.rows)

    def adding(self, more: Iterable[Side], leeway: Fraction = _REPEATED) -> "Relations":
        """The relations with more sides. `leeway` is what a side may miss by and count as met."""
        fixed, before = dict(self.fixed), -1
        sides = sorted([*more, *self.sides], key=lambda side: not side.equal)
        while len(fixed) > before:
            before, curved, kept = len(fixed), Span(), {}
            for side in sides:
                rest = curved.remainder(substituted(side.polynomial, fixed))
                if _is_rounding(rest, side.polynomial, fixed, leeway):
                    continue
                if degree(rest) == 0:
                    if side.equal or rest[()] < 0:
                        raise EmptyError
                elif side.equal and degree(rest) == 1:
                    fixed = self._solved(fixed, substituted(rest, fixed))
                else:
                    kept[side] = rest
                    if side.equal:
                        curved.add(rest)
            sides = list(kept)
        return Relations(self.widths, fixed, curved, kept)

    def equating(self, polynomials: Iterable[Polynomial]) -> "Relations":
        """The relations with each of these polynomials equal to zero."""
        return self.adding(Side(polynomial, True) for polynomial in polynomials)

    def remainder(self, polynomial: Polynomial) -> Polynomial:
        """The same function on the set, in the free variables; nothing if it vanishes there."""
        return self.curved.remainder(substituted(polynomial, self.fixed))

    def images(self, terms: Terms, vanishing: Iterable[Polynomial] = ()) -> list[Polynomial]:
        """Each term on the set. A combination of terms whose images cancel vanishes there."""
        zeros = [*self.curved.rows.values(), *(substituted(p, self.fixed) for p in vanishing)]
        free = [i for i in range(terms.dim) if i not in self.fixed]
        multiples = Span(
            product(zero, {monomial: ONE})
            for zero in filter(None, zeros)
            for more in range(terms.degree - degree(zero) + 1)
            for monomial in combinations_with_replacement(free, more)
        )
        return [multiples.remainder(substituted({m: ONE}, self.fixed)) for m in terms.monomials]

    def rank(self, terms: Terms, vanishing: Iterable[Polynomial] = ()) -> int:
        """An upper bound on the dimension that the features span on the set."""
        return len(Span(self.images(terms, vanishing)).rows)

    def constraints(self) -> list[Constraint]:
        """The same set as constraints, with the plane's equalities first."""
        rows = (combined([(ONE, {(i,): ONE}), (-ONE, f)]) for i, f in self.fixed.items())
        sides = [*(Side(row, True) for row in rows), *self.sides]
        return [side.source or _implied(side, len(self.widths)) for side in sides]

    def _solved(self, fixed: dict[int, Polynomial], row: Polynomial) -> dict[int, Polynomial]:
        """The plane with one more equality, solved for the variable that moves it most."""
        if degree(row) == 0:
            if row:
                raise EmptyError
            return fixed
        (pivot,) = max(filter(None, row), key=lambda m: abs(row[m]) * Fraction(self.widths[m[0]]))
        value = {pivot: combined([(-1 / row[pivot,], row), (ONE, {(pivot,): ONE})])}
        return {i: substituted(f, value) if (pivot,) in f else f for i, f in fixed.items()} | value


def _sides(constraint: Constraint) -> list[Side]:
    function, lower, upper = typed(constraint)
    if lower is not None and constraint.is_equality:
        return [Side(combined([(ONE, function), (-lower, {(): ONE})]), True, constraint)]
    sides = []
    if lower is not None:
        one = replace(constraint, upper=math.inf, typed=Typed(function, lower, None))
        sides.append(Side(combined([(ONE, function), (-lower, {(): ONE})]), False, one))
    if upper is not None:
        one = replace(constraint, lower=-math.inf, typed=Typed(function, None, upper))
        sides.append(Side(combined([(-ONE, function), (upper, {(): ONE})]), False, one))
    return sides


def _is_rounding(
    rest: Polynomial, whole: Polynomial, fixed: Mapping[int, Polynomial], leeway: Fraction
) -> bool:
    """Whether each term of `rest` is within `leeway` of the terms of `whole` that went into it."""
    if not rest or not leeway or rest == whole:
        return not rest
    used = {i for monomial in whole for i in monomial if i in fixed}
    sizes = substituted(_sizes(whole), {i: _sizes(fixed[i]) for i in used})
    return all(abs(value) <= leeway * sizes.get(monomial, 0) for monomial, value in rest.items())


def _sizes(polynomial: Polynomial) -> Polynomial:
    return {monomial: abs(value) for monomial, value in polynomial.items()}


def _implied(side: Side, dim: int) -> Constraint:
    """An equality that the constraints imply, as one of them."""
    size = max(abs(value) for monomial, value in side.polynomial.items() if monomial)
    exact = combined([(1 / size, side.polynomial)])
    level = -exact.pop((), Fraction(0))
    centred, origin = centre(exact, dim, [level]) if degree(exact) == 2 else (exact, np.zeros(dim))
    end = float(level - centred.get((), 0))
    function = to_quadratic({m: value for m, value in centred.items() if m}, origin)
    return Constraint(function, end, end, "an implied equality", Typed(exact, level, level))
