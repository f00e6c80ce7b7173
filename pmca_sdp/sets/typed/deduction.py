"""Equalities that a set's constraints imply without stating them. Each is proved exactly.

Points of the set, found in floating point, only suggest where to look.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, combinations_with_replacement

import numpy as np

from pmca_sdp.problem.algebra.polynomials import (
    ONE,
    combined,
    degree,
    product,
    substituted,
    value_at,
)
from pmca_sdp.problem.algebra.quadratic import Polynomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import EmptyError
from pmca_sdp.sets.typed import rational
from pmca_sdp.sets.typed.rational import Span, cancelling, variables
from pmca_sdp.sets.typed.relations import Relations
from pmca_sdp.sets.typed.tangency import touching_sums

# Up to this many terms in all, every side is tried, and not only those that seem tight.
_FEW_TERMS = 600
#: The most products of an equality and a variable to look among.
MOST_MULTIPLES = 400


def deduced(relations: Relations, points: Array, options: Options) -> Relations:
    """The relations with every equality that the rules find in time; the same object if none.

    Raises `EmptyError` if they prove that the set is empty.
    """
    while not options.expired:
        for rule in (_by_sums, _by_squares, _by_multiples, _by_levels):
            found = list(map(relations.remainder, rule(relations, points, options)))
            more = relations.equating(found) if any(found) else relations
            if more.progress > relations.progress:
                relations = more
                break
        else:
            break
    return relations


def isolated(relations: Relations, center: Array) -> Relations:
    """Fix the variables that curved equalities pin at a simple root, as x² = 2 and x ≥ 0 do.

    The set lies within the widths of `center`. Equalities whose Jacobian keeps full rank there
    have at most one root. It may be irrational, so the nearest floats stand for it.
    """
    thin = set(np.flatnonzero(relations.widths <= 1e-12 * np.abs(center)).tolist())
    rests = {side: substituted(side.polynomial, relations.fixed) for side in relations.sides}
    pinning = [side for side, rest in rests.items() if side.equal and variables(rest) <= thin]
    used = sorted(set().union(*(variables(rests[side]) for side in pinning)))
    if not 0 < len(used) <= len(pinning):
        return relations
    values = {i: Fraction(center[i]) for i in used}
    shift = {i: {(k,): values[i], (): values[i]} for k, i in enumerate(used)}
    grams = np.array(
        [rational.as_floats(substituted(rests[side], shift), len(used)) for side in pinning]
    )
    grams /= np.abs(grams).max(axis=(1, 2), keepdims=True)
    if np.linalg.svd(grams[:, 0, 1:], compute_uv=False)[-1] < 1e-9 * len(pinning) * len(used):
        return relations
    others = {side: rest for side, rest in relations.sides.items() if side not in pinning}
    return replace(relations, sides=others).equating({(i,): ONE, (): -values[i]} for i in used)


def _by_sums(relations: Relations, points: Array, options: Options) -> list[Polynomial]:
    """Nonnegative terms that add up to zero are each zero.

    So x ≤ 1, y ≤ 1 and x + y ≥ 2 leave one point. The terms are sides, and then also products of
    linear sides: x ≥ 0, y ≥ 0 and xy ≤ 0 give xy = 0.
    """
    sides = [rest for side, rest in relations.sides.items() if not side.equal]
    slack = np.array([_looseness(side, points, relations.widths) for side in sides])
    few = sum(map(len, sides)) <= _FEW_TERMS
    terms = [side for side, loose in zip(sides, slack, strict=True) if few or loose.max() < 1e-6]
    terms.append({(): ONE})
    found = cancelling(terms, options)
    if not found and any(degree(rest) == 2 for rest in relations.sides.values()):
        linear = [k for k, side in enumerate(sides) if degree(side) == 1]
        few = sum(len(sides[k]) for k in linear) ** 2 <= _FEW_TERMS
        for i, j in combinations(linear, 2):
            if options.expired:
                return []
            if few or np.minimum(slack[i], slack[j]).max() < 1e-6:
                terms.extend(filter(None, [relations.remainder(product(sides[i], sides[j]))]))
        found = cancelling(terms, options)
    return [terms[k] for k in found]


def _looseness(side: Polynomial, points: Array, widths: Array) -> Array:
    """A side's value at each point, as a share of the size that its terms reach on the set."""
    values, size = np.zeros(len(points)), 1e-300
    reach = np.abs(points).max(axis=0) + widths
    for monomial, value in side.items():
        values += float(value) * points[:, monomial].prod(axis=1)
        size += abs(float(value)) * reach[list(monomial)].prod()
    return np.abs(values) / size


def _by_squares(relations: Relations, points: Array, options: Options) -> list[Polynomial]:
    """Where a nonnegative sum of sides is −Σ ℓᵢ², each ℓᵢ is zero, as at two discs that touch."""
    sides = [
        combined([(sign, substituted(side.polynomial, relations.fixed))])
        for side in relations.sides
        for sign in ((ONE, -ONE) if side.equal else (ONE,))
    ]

    def sums() -> Iterator[Polynomial]:
        yield from (side for side in sides if degree(side) == 2)
        for point in points[:3]:
            for weights in touching_sums(sides, point, relations.widths):
                yield combined((weight, sides[k]) for k, weight in weights.items())

    for total in sums():
        if options.expired:
            break
        # The elimination is slow in many dimensions, and one positive value rules it out.
        if any(value_at(total, list(map(Fraction, x))) > 0 for x in points[:3].tolist()):
            continue
        squares, rest = rational.negated_squares(total, options) or ([], {})
        if degree(rest) == 0 and rest.get((), 0) < 0:
            raise EmptyError
        if squares and not rest:
            return [root for _, root in squares]
    return []


def _by_multiples(relations: Relations, points: Array, options: Options) -> list[Polynomial]:
    """Multiples of curved equalities whose cubes cancel: x² = 2 and xy = 1 give x = 2y."""
    rows = list(relations.curved.rows.values())
    used = sorted(set().union(*map(variables, rows)))
    if not 1 < len(rows) <= MOST_MULTIPLES / max(len(used), 1):
        return []
    span = Span()
    for multiple in (product({(i,): ONE}, row) for i in used for row in rows):
        if options.expired:
            break
        span.add(multiple)
    return [row for lead, row in span.rows.items() if len(lead) <= 2]


def _by_levels(relations: Relations, points: Array, options: Options) -> list[Polynomial]:
    """What vanishes at every choice of the variables that have two levels, as x² = x gives."""
    if _levels(relations) is None:
        return []
    free = [i for i in range(len(relations.widths)) if i not in relations.fixed]
    monomials = [m for size in range(3) for m in combinations_with_replacement(free, size)]
    vanishing = [{m: ONE} for m in monomials if m not in relations.curved.rows]
    pending = [relations]
    while pending and vanishing:
        if options.expired:
            return []
        case = pending.pop()
        if (levels := _levels(case)) is not None:
            for level in levels:
                with suppress(EmptyError):
                    pending.append(case.equating([level]))
            continue
        with suppress(EmptyError):
            case = deduced(case, points, options)
            vanishing = rational.kernel(vanishing, [case.remainder(each) for each in vanishing])
    return vanishing


def _levels(relations: Relations) -> list[Polynomial] | None:
    """x − a and x − b, for some equality in one variable whose roots a and b are rational."""
    for side in (side for side in relations.sides if side.equal):
        rest = substituted(side.polynomial, relations.fixed)
        if degree(rest) == 2 and len(used := variables(rest)) == 1:
            (i,) = used
            middle = -rest.get((i,), 0) / rest[i, i] / 2
            square = middle**2 - rest.get((), 0) / rest[i, i]
            root = Fraction(math.isqrt(abs(square.numerator)), math.isqrt(square.denominator))
            if root**2 == square:
                ends = (middle - root, middle + root)
                return [combined([(ONE, {(i,): ONE}), (-end, {(): ONE})]) for end in ends]
    return None
