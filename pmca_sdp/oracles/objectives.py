"""What the oracles maximise, how closely, and what they return. All in a set's own coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import as_gram, monomials


@dataclass(frozen=True, eq=False)
class Score:
    """‖rows·δ‖² / (offset + slope·δ)² of δ = anchor − m(u): both Γ and the price take this form.

    `floor` is a proved positive lower bound on the denominator's root. With an offset of zero,
    the anchor's own point is left out.
    """

    rows: Array
    slope: Array
    offset: float
    anchor: Array
    floor: float
    degree: int
    #: On a list alone: a positive number for each point u, by which its score is divided.
    divisor: Callable[[Array], Array] | None = None

    @staticmethod
    def square(rows: Array, degree: int) -> "Score":
        """The score ‖rows·m(u)‖²."""
        zero = np.zeros(rows.shape[1])
        return Score(rows, zero, 1.0, zero, 1.0, degree)

    def __call__(self, points: Array) -> Array:
        """Evaluate at each row of `points`."""
        # With one column for each point, every operation runs along the long axis.
        differences = np.empty((len(self.anchor), len(points)))
        if self.degree == 1:
            differences[0], differences[1:] = 1.0, points.T
        else:
            differences[:] = monomials(points, self.degree).T
        np.subtract(self.anchor[:, None], differences, out=differences)
        images = self.rows @ differences
        roots = np.maximum(self.offset + self.slope @ differences, self.floor)
        scores: Array = np.einsum("ij,ij->j", images, images) / roots**2
        return scores if self.divisor is None else scores / self.divisor(points)

    @cached_property
    def homogeneous(self) -> tuple[Array, Array]:
        """N and ℓ such that the score is ‖N·m‖²/(ℓ·m)²."""
        rows, ell = np.ascontiguousarray(-self.rows), -self.slope
        rows[:, 0] += self.rows @ self.anchor
        ell[0] += self.offset + self.slope @ self.anchor
        return rows, ell

    @property
    def is_convex(self) -> bool:
        """Whether the score is quasi-convex in u, and so peaks at an extreme point."""
        return self.degree == 1


@dataclass(frozen=True, eq=False)
class Ratio:
    """mᵀ·top·m / mᵀ·bottom·m for the monomials m(u) of `degree`. The bottom is at least `floor`."""

    top: Array
    bottom: Array
    floor: float
    degree: int

    def __call__(self, points: Array) -> Array:
        """Evaluate at each row of `points`."""
        m = monomials(points, self.degree)
        top, bottom = (np.einsum("ij,ij->i", m @ gram, m) for gram in (self.top, self.bottom))
        return np.asarray(top / np.maximum(bottom, self.floor))


#: A score, a ratio, or the symmetric matrix G of the quadratic zᵀGz in z = (1, u).
Objective = Score | Ratio | Array


def as_objective(vector: Array, dim: int, degree: int) -> Objective:
    """The polynomial vector·m(u), in the simplest form that holds it."""
    if not vector[(size := math.comb(dim + 2, dim)) :].any():
        return as_gram(vector[:size], dim, min(degree, 2))
    top = as_gram(vector, dim, degree)
    return Ratio(top, np.diag(np.eye(1, len(top))[0]), 1.0, (degree + 1) // 2)


def of_order_two(objective: Objective, dim: int) -> Score | Ratio:
    """An objective of order one, written on the monomials of degree two."""
    more = (0, dim * (dim + 1) // 2)
    if isinstance(objective, Score):
        rows, ell = objective.homogeneous
        ell = np.pad(ell, more)
        return Score(-np.pad(rows, ((0, 0), more)), -ell, 0.0, 0 * ell, objective.floor, 2)
    if isinstance(objective, np.ndarray):
        objective = Ratio(objective, np.diag(np.eye(1, dim + 1)[0]), 1.0, 1)
    return Ratio(np.pad(objective.top, more), np.pad(objective.bottom, more), objective.floor, 2)


def order_of(objective: Objective) -> int:
    """The degree of the monomials in which the objective is quadratic, or a ratio of such."""
    return 1 if isinstance(objective, np.ndarray) else objective.degree


def evaluate(objective: Objective, points: Array) -> Array:
    """The objective at each row of `points`."""
    if not isinstance(objective, np.ndarray):
        return objective(points)
    z = monomials(points, 1)
    values: Array = np.einsum("ij,ij->i", z @ objective, z)
    return values


def gradients(objective: Objective, points: Array) -> Array:
    """The gradient at each row of `points`, of an objective of order one."""
    z = monomials(points, 1)
    if isinstance(objective, Ratio):
        top, bottom = z @ objective.top, z @ objective.bottom
        below = np.maximum(np.sum(bottom * z, axis=1, keepdims=True), objective.floor)
        return np.asarray(2 * (top - objective(points)[:, None] * bottom)[:, 1:] / below)
    if not isinstance(objective, Score):
        return 2 * z @ objective[:, 1:]
    rows, ell = objective.homogeneous
    roots = np.maximum(z @ ell, objective.floor)[:, None]
    images = z @ rows.T / roots
    slopes: Array = images @ rows[:, 1:] - np.sum(images**2, axis=1, keepdims=True) * ell[1:]
    return 2 * slopes / roots


@dataclass(frozen=True)
class Goal:
    """When a search may stop: once the gap is small, or once a threshold has been decided."""

    relative: float = 0.0
    absolute: float = 0.0
    #: A bound at or below this is enough.
    below: float = -math.inf
    #: A value above this is enough.
    above: float = math.inf
    #: The most relaxations to solve.
    nodes: float = math.inf

    def met(self, value: float, bound: float) -> bool:
        """Whether value ≤ maximum ≤ bound is all that the caller needs."""
        if bound <= self.below or value > self.above:
            return True
        return math.isfinite(value) and bound - value <= self.gap(value)

    def gap(self, value: float) -> float:
        """The gap allowed at `value`."""
        return max(self.relative * abs(value), self.absolute)


@dataclass(frozen=True, eq=False)
class Peak:
    """A point of the set and its value, as a search finds them. It bounds nothing from above."""

    point: Array
    value: float

    def bounded_by(self, bound: float) -> "Optimum":
        """The point with a proved bound, which rounding may not put below its value."""
        return Optimum(self.point, self.value, max(bound, self.value))


@dataclass(frozen=True, eq=False)
class Optimum(Peak):
    """A peak with a proved bound on the maximum."""

    bound: float


def best_of(objective: Objective, points: Array) -> Peak:
    """The best of some points."""
    values = evaluate(objective, points)
    index = int(np.argmax(values))
    return Peak(points[index], float(values[index]))


def scan(objective: Objective, points: Array) -> Array:
    """The objective at each point, in pieces that stay in the cache."""
    size = max(256, 12_000 // (points.shape[1] + 1))
    chunks = range(0, len(points), size)
    return np.concatenate([evaluate(objective, points[i : i + size]) for i in chunks])


def highest(objective: Objective, points: Array, count: int) -> Array:
    """The `count` best points of a list."""
    if len(points) <= count:
        return points
    return points[np.argpartition(scan(objective, points), -count)[-count:]]
