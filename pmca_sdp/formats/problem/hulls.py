"""The facets of a hull of points, in exact arithmetic, by the double description method."""

import math
from fractions import Fraction

from pmca_sdp.problem.algebra.polynomials import to_constraint
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, as_typed
from pmca_sdp.problem.arrays import Array

#: A hull with more facets than this is known by its vertices alone.
MOST_FACETS = 2_000
_MOST_STEPS = 20_000_000

#: Whole numbers a, for the side a·(1, x) ≥ 0.
_Row = list[int]


def facets(vertices: Array, label: str) -> list[Constraint] | None:
    """Constraints whose set is just the hull of the points as typed; None if they are too many."""
    dim = vertices.shape[1]
    if len(vertices) * dim**2 > _MOST_STEPS // 10:
        return None
    planes = [[int(i == j) for j in range(dim + 1)] for i in range(dim + 1)]
    # Each side has the points that lie on it, as the bits of a number.
    sides: list[tuple[_Row, int]] = []
    steps = 0
    for k, vertex in enumerate(vertices.tolist()):
        exact = [Fraction(1), *map(as_typed, vertex)]
        unit = math.lcm(*(x.denominator for x in exact))
        point, bit = [int(x * unit) for x in exact], 1 << k
        if (leaving := next((plane for plane in planes if _dot(plane, point)), None)) is not None:
            # The point adds a dimension, and the hull so far is the base of a pyramid.
            planes.remove(leaving)
            base = leaving if _dot(leaving, point) > 0 else [-a for a in leaving]
            planes = [_through(point, base, plane) for plane in planes]
            sides = [(_through(point, base, row), on | bit) for row, on in sides] + [
                (base, bit - 1)
            ]
            continue
        valued = [(_dot(row, point), row, on) for row, on in sides]
        kept = [(row, on | bit * (value == 0)) for value, row, on in valued if value >= 0]
        for _, broken, first in (each for each in valued if each[0] < 0):
            steps += len(sides)
            for value, met, second in valued:
                shared = first & second
                if value > 0 and shared.bit_count() >= dim - len(planes) - 1:
                    steps += len(sides)
                    if sum(on & shared == shared for _, on in sides) == 2:
                        kept.append((_through(point, met, broken), shared | bit))
        sides, steps = kept, steps + len(sides) * dim
        if len(sides) > MOST_FACETS or steps > _MOST_STEPS:
            return None
    rows = [(row, True) for row in planes] + [(row, False) for row, _ in sides if len(planes) < dim]
    return [_constraint(row, equal, label) for row, equal in rows]


def _dot(row: _Row, point: _Row) -> int:
    return sum(a * x for a, x in zip(row, point, strict=True) if a)


def _through(point: _Row, met: _Row, other: _Row) -> _Row:
    """The combination through `point` of a side that it meets with room, and another."""
    first, second = _dot(met, point), _dot(other, point)
    row = [first * b - second * a for a, b in zip(met, other, strict=True)]
    common = math.gcd(*row)
    return [a // common for a in row]


def _constraint(row: _Row, equal: bool, label: str) -> Constraint:
    size = max(map(abs, row[1:]))
    function: Polynomial = {(i,): Fraction(a, size) for i, a in enumerate(row[1:]) if a}
    end = Fraction(-row[0], size)
    return to_constraint(function, end, end if equal else None, len(row) - 1, label)
