"""A set's constraints in its own coordinates, each side as an inequality of order one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.frame import Frame

_OPPOSITE = 1e-9
# A side that holds on this multiple of the unit box is far from the set.
_FAR = 2.0


class EmptyError(Exception):
    """The constraints have no point in common."""


@dataclass(frozen=True, eq=False)
class System:
    """row·z ≥ 0 for each of `rows`, and zᵀGz ≥ 0 for each of `grams`, where z = (1, u).

    An equality is two opposite sides. Each side's value on the set may be off by its error.
    """

    rows: Array
    grams: Array
    row_errors: Array
    gram_errors: Array

    @property
    def dim(self) -> int:
        """The length of u."""
        return int(self.rows.shape[1]) - 1

    @cached_property
    def equalities(self) -> list[tuple[int, int]]:
        """The pairs of quadratic sides that are each other's negative."""
        return opposites(self.grams.reshape(len(self.grams), (self.dim + 1) ** 2), self.gram_errors)

    def normalized(self) -> "System":
        """The same sides, each with a largest non-constant coefficient of one.

        A constant side is dropped if it holds, and raises `EmptyError` if it does not.
        """
        flat = self.grams.reshape(len(self.grams), (self.dim + 1) ** 2)
        rows, row_errors = _normalized(self.rows, self.row_errors)
        flat, gram_errors = _normalized(flat, self.gram_errors)
        return System(rows, flat.reshape(-1, self.dim + 1, self.dim + 1), row_errors, gram_errors)

    def ranges(self, reach: float = 1.0) -> tuple[Array, Array, Array]:
        """Each side's constant, how far it moves on a multiple of the unit box, and its error."""
        slopes = np.append(np.abs(self.rows[:, 1:]).sum(1), 2 * np.abs(self.grams[:, 0, 1:]).sum(1))
        squares = np.append(np.zeros(len(self.rows)), np.abs(self.grams[:, 1:, 1:]).sum((1, 2)))
        return (
            np.append(self.rows[:, 0], self.grams[:, 0, 0]),
            reach * slopes + reach**2 * squares,
            np.append(self.row_errors, self.gram_errors),
        )

    def without(self, sides: Mask) -> "System":
        """The system less the sides that a mask picks, the linear ones first."""
        rows, grams = np.split(~sides, [len(self.rows)])
        return System(
            self.rows[rows], self.grams[grams], self.row_errors[rows], self.gram_errors[grams]
        )

    def near(self) -> tuple["System", bool]:
        """For a set within the unit box, the sides that shape it; and whether rounding hides one.

        The errors of a far side would swamp the others'. Without it a convex set is the same, but
        another could gain a piece outside the box, so walls keep that out.
        """
        constants, moves, errors = self.ranges(_FAR)
        far = constants > moves + errors
        constants, moves, errors = self.ranges()
        if np.any(constants + moves + errors < 0):
            raise EmptyError
        hidden = ~far & (moves <= _FAR * errors)
        system = self.without(far | hidden).normalized()
        blurred = len(system.rows) + len(system.grams) < np.sum(~far)
        if blurred or (far.any() and len(system.grams)):
            walls = box_rows(self.dim)
            walls[:, 0] = 1.0 if blurred else (1 + _FAR) / 2
            system = system.with_rows(walls)
        return system, bool(blurred)

    def tightened(self, margins: Array | float) -> "System":
        """The sides, each of which must now be met by its margin, the linear ones first."""
        margins = np.broadcast_to(margins, len(self.rows) + len(self.grams))
        rows, grams = self.rows.copy(), self.grams.copy()
        rows[:, 0] -= margins[: len(rows)]
        grams[:, 0, 0] -= margins[len(rows) :]
        return replace(self, rows=rows, grams=grams)

    def within(self, chart: Array) -> "System":
        """The sides in w, where (1, u) = chart·(1, w) maps the unit box into the unit box."""
        rounding = rounding_bound(self.dim)
        return System(
            self.rows @ chart,
            chart.T @ self.grams @ chart,
            self.row_errors + rounding * np.abs(self.rows).sum(axis=1),
            self.gram_errors + rounding * np.abs(self.grams).sum(axis=(1, 2)),
        ).normalized()

    def with_rows(self, rows: Array) -> "System":
        """The system with more linear sides, which are exact."""
        errors = np.append(self.row_errors, np.zeros(len(rows)))
        return replace(self, rows=np.vstack([self.rows, rows]), row_errors=errors)


def box_rows(dim: int) -> Array:
    """The sides 1 − uᵢ ≥ 0, then 1 + uᵢ ≥ 0."""
    return np.hstack([np.ones((2 * dim, 1)), np.vstack([-np.eye(dim), np.eye(dim)])])


def convex_cone(gram: Array) -> Array | None:
    """K such that K·z is in the second-order cone where zᵀGz ≥ 0 on the box, if G is concave."""
    size = len(gram)
    values, vectors = np.linalg.eigh(-gram[1:, 1:])
    rounding = rounding_bound(size) * np.abs(values).max()
    if values[0] < -rounding:
        return None
    # ‖L·u‖² ≤ t(u) is the cone ‖(2L·u, t − 1)‖ ≤ t + 1.
    height = np.append(gram[0, 0] + 4 * size * rounding, 2 * gram[0, 1:])
    cone = np.zeros((size + 1, size))
    cone[:2] = height
    cone[0, 0] += 1
    cone[1, 0] -= 1
    cone[2:, 1:] = 2 * (vectors * np.sqrt(np.maximum(values, 0.0))).T
    return cone


def opposites(sides: Array, errors: Array) -> list[tuple[int, int]]:
    """The pairs of normalised sides that cancel to within rounding."""
    # Opposite sides have opposite keys, which spares comparing every pair in full.
    keys = sides @ np.sin(np.arange(1.0, sides.shape[1] + 1))
    order, width = np.argsort(keys), sides.shape[1] * _OPPOSITE
    starts, stops = np.searchsorted(keys[order], [-keys - width, -keys + width])
    return [
        (i, int(j))
        for i in range(len(sides))
        for j in np.sort(order[starts[i] : stops[i]])
        if i < j
        and np.abs(sides[i] + sides[j]).max() <= min(errors[i] + errors[j] + 4 * EPS, _OPPOSITE)
    ]


def pull_system(
    constraints: Sequence[Constraint], frame: Frame, radius: float, typed: bool = False
) -> System:
    """The constraints in `frame`, with errors that hold where ‖u‖ ≤ radius.

    With `typed`, the errors also cover the rounding of the constraints' numbers to floats.
    """
    size, length = frame.dim + 1, float(np.hypot(1.0, radius))
    rows, row_errors, grams, gram_errors = [np.empty((0, size))], [np.empty(0)], [], []
    for group in _by_degree(constraints):
        signs, ends, which = finite_ends(group)
        functions = [group[k].function for k in which]
        constants = np.array([f.c for f in functions]) - ends
        rounding = EPS * np.abs(constants) * np.array([bool(f.c) for f in functions])
        if typed:
            corners = (f.origin + np.abs(frame.origin - f.origin) + frame.reach for f in functions)
            terms = [float(f.magnitude(x)) for f, x in zip(functions, corners, strict=True)]
            rounding += EPS * (terms + np.abs(ends) + _shift_terms(functions, frame))
        if functions and functions[0].A is None:
            slopes = np.array([f.b for f in functions]) * signs[:, None]
            origins = np.array([f.origin for f in functions])
            pulled, errors = frame.pull_linear(slopes, signs * constants, origins)
            rows.append(pulled)
            row_errors.append(errors * length + rounding)
            continue
        for sign, function, c, more in zip(signs, functions, constants, rounding, strict=True):
            gram, error = frame.pull(replace(function, c=c))
            error = error * length**2 + more
            if np.abs(gram[1:, 1:]).max(initial=0.0) <= error:
                # Equalities can leave a quadratic constraint linear.
                rows.append(sign * np.append(gram[0, 0], 2 * gram[0, 1:])[None])
                row_errors.append(np.array([error + np.abs(gram[1:, 1:]).sum() * length**2]))
            else:
                grams.append(sign * gram)
                gram_errors.append(error)
    return System(
        np.vstack(rows),
        np.array(grams).reshape(-1, size, size),
        np.concatenate(row_errors),
        np.array(gram_errors),
    )


def finite_ends(constraints: Sequence[Constraint]) -> tuple[Array, Array, Indices]:
    """For each side, sign·(function − end) ≥ 0: its sign, its end, and its constraint's index."""
    ends = np.array([(c.lower, c.upper) for c in constraints]).reshape(-1, 2)
    which, upper = np.nonzero(np.isfinite(ends))
    return 1.0 - 2.0 * upper, ends[which, upper], which


def _by_degree(constraints: Sequence[Constraint]) -> list[list[Constraint]]:
    return [[c for c in constraints if (c.function.A is None) == flat] for flat in (True, False)]


def _shift_terms(functions: Sequence[Quadratic], frame: Frame) -> Array:
    """How far each function moves when its origin does, per unit of relative change."""
    terms = np.zeros(len(functions))
    for k, function in enumerate(functions):
        if function.A is not None and function.origin.any():
            reach = np.abs(frame.origin - function.origin) + frame.reach
            terms[k] = 2 * reach @ np.abs(function.A) @ np.abs(function.origin)
    return terms


def _normalized(sides: Array, errors: Array) -> tuple[Array, Array]:
    sizes = np.abs(sides[:, 1:]).max(axis=1, initial=0.0)
    constant = sizes <= errors
    if np.any(constant & (sides[:, 0] < -errors * sides.shape[1])):
        raise EmptyError
    sides, sizes, errors = sides[~constant], sizes[~constant], errors[~constant]
    return sides / sizes[:, None], errors / sizes + EPS * (1 + np.abs(sides[:, 0]) / sizes)
