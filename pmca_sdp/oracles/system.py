"""A set's constraints in its own coordinates, each side as an inequality of order one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.model.arrays import Array, Mask
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import EPS, gamma
from pmca_sdp.oracles.frame import Frame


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

    def as_grams(self) -> Array:
        """Every side as a symmetric matrix, the linear ones first."""
        linear = np.zeros((len(self.rows), self.dim + 1, self.dim + 1))
        linear[:, 0] = self.rows / 2
        return np.concatenate([linear + linear.swapaxes(1, 2), self.grams])

    def normalized(self) -> "System":
        """The same sides, each with a largest non-constant coefficient of one.

        A constant side is dropped if it holds, and raises `EmptyError` if it does not.
        """
        flat = self.grams.reshape(len(self.grams), (self.dim + 1) ** 2)
        rows, row_errors = _normalized(self.rows, self.row_errors)
        flat, gram_errors = _normalized(flat, self.gram_errors)
        return System(rows, flat.reshape(-1, self.dim + 1, self.dim + 1), row_errors, gram_errors)

    def within(self, chart: Array) -> "System":
        """The sides in w, where (1, u) = chart·(1, w) maps the unit box into the unit box."""
        rounding = gamma(self.dim)
        return System(
            self.rows @ chart,
            chart.T @ self.grams @ chart,
            self.row_errors + rounding * np.abs(self.rows).sum(axis=1),
            self.gram_errors + rounding * np.abs(self.grams).sum(axis=(1, 2)),
        ).normalized()

    def select(self, rows: Mask, grams: Mask) -> "System":
        """The sides that two masks pick."""
        return System(
            self.rows[rows], self.grams[grams], self.row_errors[rows], self.gram_errors[grams]
        )

    def with_rows(self, rows: Array) -> "System":
        """The system with more linear sides, which are exact."""
        errors = np.append(self.row_errors, np.zeros(len(rows)))
        return replace(self, rows=np.vstack([self.rows, rows]), row_errors=errors)


def box_rows(dim: int) -> Array:
    """The sides 1 − uᵢ ≥ 0, then 1 + uᵢ ≥ 0."""
    return np.hstack([np.ones((2 * dim, 1)), np.vstack([-np.eye(dim), np.eye(dim)])])


def opposites(sides: Array, errors: Array) -> list[tuple[int, int]]:
    """The pairs of normalised sides that cancel to within rounding."""
    if len(sides) < 2:
        return []
    # Opposite sides have opposite keys, which spares comparing every pair in full.
    keys = sides @ np.sin(np.arange(1.0, sides.shape[1] + 1))
    tolerance = errors[:, None] + errors + 4 * EPS
    close = np.abs(keys[:, None] + keys) <= sides.shape[1] * tolerance
    return [
        (int(i), int(j))
        for i, j in np.argwhere(np.triu(close, 1))
        if np.abs(sides[i] + sides[j]).max() <= min(tolerance[i, j], 1e-9)
    ]


def pull_system(constraints: Sequence[Constraint], frame: Frame, radius: float) -> System:
    """The constraints in `frame`, with errors that hold where ‖u‖ ≤ radius."""
    size, length = frame.dim + 1, float(np.hypot(1.0, radius))
    sides = [
        (sign, replace(c.function, c=c.function.c - end), abs(c.function.c * end))
        for c in constraints
        for sign, end in ((1.0, c.lower), (-1.0, c.upper))
        if np.isfinite(end)
    ]
    rows, row_errors, grams, gram_errors = [np.empty((0, size))], [np.empty(0)], [], []
    linear = [side for side in sides if side[1].A is None]
    if linear:
        pulled, errors = frame.pull_linear(
            np.array([sign * f.b for sign, f, _ in linear]),
            np.array([sign * f.c for sign, f, _ in linear]),
            np.array([f.origin for _, f, _ in linear]),
        )
        rows.append(pulled)
        row_errors.append(errors * length + [EPS * abs(f.c) * bool(r) for _, f, r in linear])
    for sign, function, rounded in sides:
        if function.A is None:
            continue
        gram, error = frame.pull(function)
        error = error * length**2 + EPS * abs(function.c) * bool(rounded)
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
    ).normalized()


def _normalized(sides: Array, errors: Array) -> tuple[Array, Array]:
    sizes = np.abs(sides[:, 1:]).max(axis=1, initial=0.0)
    constant = sizes <= errors
    if np.any(constant & (sides[:, 0] < -errors * sides.shape[1])):
        raise EmptyError
    sides, sizes, errors = sides[~constant], sizes[~constant], errors[~constant]
    return sides / sizes[:, None], errors / sizes + EPS * (1 + np.abs(sides[:, 0]) / sizes)
