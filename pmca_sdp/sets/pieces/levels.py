"""A set whose factors have levels, as typed: its lists, its slices and its convex relaxation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import product

import numpy as np

from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, Quadratic, as_typed
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.factors import Dial
from pmca_sdp.problem.sets import ArmSet, EmptiedError, satisfied
from pmca_sdp.sets.system import EmptyError
from pmca_sdp.sets.typed.rational import typed

# The most partial settings to hold while listing.
_MOST_PARTIAL = 1_000_000


@dataclass(frozen=True, eq=False)
class Levels:
    """The x that have each dial at a row of its table, and meet the `constraints`."""

    dim: int
    dials: tuple[Dial, ...]
    constraints: tuple[Constraint, ...]

    @staticmethod
    def of(arms: ArmSet) -> "Levels":
        """A declared set. Constraints on one dial alone just take out some of its levels."""
        dim, dials, rest = arms.terms.dim, list(arms.factors.dials), []
        for constraint in arms.constraints:
            used = _columns(constraint)
            for k, dial in enumerate(dials):
                if used[dial.columns].sum() == used.sum():
                    points = np.zeros((len(dial.table), dim))
                    points[:, dial.columns] = dial.table
                    dials[k] = replace(
                        dial, table=dial.table[satisfied(constraint, points, np.zeros(dim))]
                    )
                    if not len(dials[k].table):
                        raise EmptiedError(f"{constraint.label}: leaves no level of {dial.name}")
                    break
            else:
                rest.append(constraint)
        return Levels(dim, tuple(dials), tuple(rest))

    @cached_property
    def free(self) -> Mask:
        """The columns of the factors that take any value."""
        free = np.ones(self.dim, dtype=bool)
        for dial in self.dials:
            free[dial.columns] = False
        return free

    @cached_property
    def coupled(self) -> bool:
        """Whether some constraint ties a dial to another factor."""
        return any(_columns(constraint)[~self.free].any() for constraint in self.constraints)

    @property
    def count(self) -> int:
        """The number of ways to set the dials, whatever the constraints say."""
        return math.prod(len(dial.table) for dial in self.dials)

    def keeping(self, k: int, rows: slice | list[int]) -> "Levels":
        """The part with only some levels of dial k."""
        dial = replace(self.dials[k], table=self.dials[k].table[rows])
        return replace(self, dials=(*self.dials[:k], dial, *self.dials[k + 1 :]))

    def fixing(self, chosen: Sequence[int]) -> Iterator["Levels"]:
        """The parts in which each of some dials has one level."""
        for rows in product(*(range(len(self.dials[k].table)) for k in chosen)):
            yield reduce(
                lambda part, pair: part.keeping(pair[0], [pair[1]]),
                zip(chosen, rows, strict=True),
                self,
            )

    @property
    def first(self) -> Array:
        """An x with each dial at its first level, and zeros elsewhere."""
        point = np.zeros(self.dim)
        for dial in self.dials:
            point[dial.columns] = dial.table[0]
        return point

    def snapped(self, points: Array) -> Array:
        """Each row x with its dials at the nearest levels."""
        points = points.copy()
        for dial in self.dials:
            points[:, dial.columns] = dial.table[dial.nearest(points)]
        return points

    def holds(self, points: Array, sizes: Array) -> Mask:
        """Which rows meet the constraints, to the rounding of free variables of these `sizes`."""
        keep = np.ones(len(points), dtype=bool)
        for constraint in self.constraints:
            keep &= satisfied(constraint, points, sizes * self.free)
        return keep

    def relaxed(self) -> tuple[Constraint, ...]:
        """Constraints that let each dial move between its levels."""
        sides, zero = [], np.zeros(self.dim)
        for dial in self.dials:
            axes = np.eye(self.dim)[dial.columns]
            slopes = np.vstack([axes, axes.sum(axis=0)]) if len(axes) > 1 else axes
            for slope, values in zip(slopes, slopes[:, dial.columns] @ dial.table.T, strict=True):
                ends = float(values.min()), float(values.max())
                sides.append(
                    Constraint(
                        Quadratic(None, slope, 0.0, zero), *ends, f"the levels of {dial.name}"
                    )
                )
        return (*sides, *self.constraints)

    def vanishing(self, degree: int) -> Iterator[Polynomial]:
        """For each dial with at most `degree` levels, the polynomial with those roots."""
        for dial in self.dials:
            if dial.table.shape[1] == 1 and len(dial.table) <= degree:
                own: Polynomial = {(dial.columns.start,): polynomials.ONE}
                roots = (own | polynomials.constant(-as_typed(level)) for level in dial.table[:, 0])
                yield reduce(polynomials.product, roots)

    def listed(self, most: int) -> Array | None:
        """Every x, if no factor is free and they are few. Linear constraints prune on the way."""
        linear = [c for c in self.constraints if c.function.A is None]
        if self.free.any() or (self.count > most and not linear):
            return None
        slopes = np.array([c.function.b for c in linear]).reshape(-1, self.dim)
        shifts = np.array([c.function(np.zeros(self.dim)) for c in linear])
        lower, upper = np.array([(c.lower, c.upper) for c in linear]).reshape(-1, 2).T - shifts
        adds = [dial.table @ slopes[:, dial.columns].T for dial in self.dials]
        room = 1e-9 * (sum(np.abs(add).max(axis=0) for add in adds) + np.abs(shifts))
        rows: Indices = np.zeros((1, 0), dtype=np.intp)
        sums = np.zeros((1, len(linear)))
        for k, add in enumerate(adds):
            if len(rows) * len(add) * max(len(linear), 1) > max(_MOST_PARTIAL, 4 * most):
                return None
            least, greatest = (
                sum(end(later, axis=0) for later in adds[k + 1 :]) for end in (np.min, np.max)
            )
            sums = sums[:, None] + add
            old, new = np.nonzero(
                np.all((sums + least <= upper + room) & (sums + greatest >= lower - room), axis=2)
            )
            rows, sums = np.column_stack([rows[old], new]), sums[old, new]
        if len(rows) > most:
            return None
        points = np.hstack([dial.table[row] for dial, row in zip(self.dials, rows.T, strict=True)])
        return points[self.holds(points, np.zeros(self.dim))]

    def sliced(
        self, point: Array
    ) -> list[tuple[Polynomial, Fraction | None, Fraction | None, str]]:
        """What the constraints say exactly of the free variables, with the dials as in `point`."""
        values = {
            i: polynomials.constant(as_typed(point[i])) for i in np.flatnonzero(~self.free).tolist()
        }
        place = (np.cumsum(self.free) - 1).tolist()
        sides = []
        for constraint, (function, lower, upper) in zip(self.constraints, self._typed, strict=True):
            rest = polynomials.substituted(function, values)
            level = rest.pop((), polynomials.ZERO)
            lower, upper = (None if end is None else end - level for end in (lower, upper))
            if rest:
                renamed = {tuple(place[i] for i in m): value for m, value in rest.items()}
                sides.append((renamed, lower, upper, constraint.label))
            elif not satisfied(constraint, (point * ~self.free)[None], np.zeros(self.dim))[0]:
                raise EmptyError
        return sides

    @cached_property
    def _typed(self) -> list[tuple[Polynomial, Fraction | None, Fraction | None]]:
        return list(map(typed, self.constraints))


def _columns(constraint: Constraint) -> Mask:
    function = constraint.function
    return np.asarray((function.b != 0) | (function.A is not None and function.A.any(axis=0)))
