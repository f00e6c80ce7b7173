"""Constraints that say "one or the other", such as x·y = 0, as the unions that they are.

One such as x² = 1 gives a variable two levels.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.problem.algebra.polynomials import ZERO
from pmca_sdp.problem.algebra.quadratic import (
    Constraint,
    Monomial,
    Quadratic,
    as_typed,
    declared_bounds,
)
from pmca_sdp.problem.arrays import LARGEST, Array, Mask
from pmca_sdp.sets.typed.rational import typed

_MOST_PIECES = 256


def alternatives(constraints: Sequence[Constraint], dim: int) -> list[tuple[Constraint, ...]]:
    """The same set as pieces, each with some variables at zero; none if there are not a few."""
    curved = [
        c for c in constraints if c.function.A is not None and not np.diag(c.function.A).any()
    ]
    if not curved:
        return []
    signed = declared_bounds(constraints, dim)[0] >= 0
    found = {c: pairs for c in curved if (pairs := _exclusive(c, signed))}
    covers: set[frozenset[int]] = {frozenset()}
    for pair in dict.fromkeys(pair for pairs in found.values() for pair in pairs):
        grown = {cover if cover & set(pair) else cover | {i} for cover in covers for i in pair}
        covers = {cover for cover in grown if not any(other < cover for other in grown)}
        if len(covers) > _MOST_PIECES:
            return []
    rest, zero = [c for c in constraints if c not in found], np.zeros(dim)
    label = next((c.label for c in found), "")
    zeros = {
        i: Constraint(Quadratic(None, np.eye(1, dim, i)[0], 0.0, zero), 0.0, 0.0, label)
        for cover in covers
        for i in cover
    }
    return [
        (*rest, *map(zeros.__getitem__, cover)) for cover in sorted(map(sorted, covers)) if cover
    ]


def two_levels(constraints: Sequence[Constraint]) -> dict[int, tuple[Array, Constraint]]:
    """Each variable that an equality holds to two decimals: those, and the equality."""
    found = {}
    for constraint in constraints:
        square = constraint.function.A
        if square is None or not constraint.is_equality or np.count_nonzero(square) != 1:
            continue
        (function, end, _), i = typed(constraint), int(np.argmax(np.abs(np.diag(square))))
        if end is None or function.keys() - {(), (i,), (i, i)}:
            continue
        middle = -function.get((i,), ZERO) / function[i, i] / 2
        spread = middle**2 + (end - function.get((), ZERO)) / function[i, i]
        half = Fraction(math.isqrt(max(spread.numerator, 0)), math.isqrt(spread.denominator))
        roots = middle - half, middle + half
        if half**2 == spread > 0 and all(
            abs(r) < LARGEST and as_typed(float(r)) == r for r in roots
        ):
            found[i] = np.array(roots, dtype=np.float64), constraint
    return found


def _exclusive(constraint: Constraint, nonnegative: Mask) -> list[Monomial]:
    """The pairs of variables whose products must all be zero, if the constraint says just that."""
    function, lower, upper = typed(constraint)
    if (
        any(len(monomial) != 2 for monomial in function)
        or len({v > 0 for v in function.values()}) != 1
    ):
        return []
    least, most = (
        (lower, upper)
        if next(iter(function.values())) > 0
        else (upper and -upper, lower and -lower)
    )
    if most != 0 or (least or 0) > 0:
        return []
    signs_known = all(nonnegative[i] for monomial in function for i in monomial)
    return list(function) if signs_known or (len(function) == 1 and least == 0) else []
