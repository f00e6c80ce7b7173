"""What a search and a bound may ask of an objective."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.optimum import Goal, Peak
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.geometry import Geometry


class Quotient(NamedTuple):
    """mᵀ·top·m / mᵀ·bottom·m for the monomials m(u). The bottom is at least `floor` on the set."""

    top: Array
    bottom: Array
    floor: float


class Squares(NamedTuple):
    """Σ signsₖ·(rowsₖ·m)²."""

    rows: Array
    signs: Array

    @staticmethod
    def of(gram: Array) -> Squares:
        """mᵀ·gram·m in this form."""
        values, vectors = np.linalg.eigh(gram)
        kept = np.abs(values) >= EPS * np.abs(values).max()
        rows = np.ascontiguousarray((vectors * np.sqrt(np.abs(values))).T[kept])
        return Squares(rows, np.sign(values[kept]))


class Objective(ABC):
    """A function of u that is a quotient of two quadratic forms in the monomials of `degree`."""

    degree: int

    @abstractmethod
    def __call__(self, points: Array) -> Array:
        """The value at each row."""

    @abstractmethod
    def gradients(self, points: Array) -> Array:
        """The gradient at each row, for degree one."""

    @property
    @abstractmethod
    def quotient(self) -> Quotient:
        """The two forms, as relaxations take them."""

    @property
    @abstractmethod
    def squares(self) -> tuple[Squares, Squares]:
        """The top and the bottom, as the compiled search takes them. A constant may be left out."""

    @abstractmethod
    def of_degree_two(self, dim: int) -> Objective:
        """An objective of degree one, written on the monomials of degree two."""

    # What a faster route needs. Each is None or false for an objective that lacks it.

    @property
    def gram(self) -> Array | None:
        """G, if the objective is the quadratic zᵀGz in z = (1, u)."""
        return None

    @property
    def homogeneous(self) -> tuple[Array, Array] | None:
        """N and ℓ, if the objective is ‖N·m‖²/(ℓ·m)²."""
        return None

    @property
    def is_linear(self) -> bool:
        """Whether it is affine in u."""
        return False

    @property
    def is_convex(self) -> bool:
        """Whether it is known to be quasi-convex in u, and so to peak at an extreme point."""
        return False

    def corners_of(self, geometry: Geometry) -> Array | None:
        """A short list of the set's points that holds a maximiser, if the set knows one."""
        return None

    # Rounding

    @abstractmethod
    def rounded_up(self, value: float, radius: float) -> float:
        """A bound on the true value at a point ‖u‖ ≤ `radius`, where `value` was computed."""

    @abstractmethod
    def in_box(self, change: Array) -> Moved:
        """The objective on a part of the unit box, where m(u) = change·m(w) for w in the unit box.

        No monomial exceeds 1 there, so a product's rounding goes by the sum of its terms' sizes.
        """

    @abstractmethod
    def substituted(self, change: Array, miss: float, size: float) -> Moved:
        """The objective in w, where m(u) is within `miss` of change·m(w), and both are within
        `size` of zero.
        """

    @property
    def term_sizes(self) -> tuple[float, float]:
        """The sum of the sizes of the terms that make up the top, and the same for the bottom."""
        top, bottom, _ = self.quotient
        return float(np.abs(top).sum()), float(np.abs(bottom).sum())

    def by_coefficients(self) -> float:
        """A bound on the unit box, before rounding, from each monomial lying in [−1, 1]."""
        top, _, floor = self.quotient
        concave = np.minimum(np.diag(top), 0.0).sum()
        return float(np.abs(top).sum() + concave) / floor


@dataclass(frozen=True, eq=False)
class Moved:
    """An objective in other coordinates, with what rounding did to it on the way.

    The original is at most `constant` plus this one, once its top has grown by `added` and its
    bottom has shrunk by `share`. With `of_roots`, those two are errors of their square roots.
    """

    objective: Objective
    added: float
    share: float = 0.0
    constant: float = 0.0
    of_roots: bool = False

    @staticmethod
    def lost(objective: Objective) -> Moved:
        """Rounding may have taken the bottom to zero, so no bound carries back."""
        return Moved(objective, math.inf)

    def widen(self, bound: float) -> float:
        """The bound on the original that a bound on this one gives."""
        if math.isinf(self.added):
            return math.inf
        if math.isinf(bound):
            return bound
        if self.of_roots:
            return ((math.sqrt(max(bound, 0.0)) + self.added) * (1 + self.share)) ** 2
        return bound + self.added + self.share * (abs(bound) + self.added) + self.constant

    def by_coefficients(self) -> float:
        """The crude bound on the original, for an objective that `in_box` gave."""
        return self.widen(self.objective.by_coefficients())

    def goal(self, goal: Goal, known: float) -> Goal:
        """What to ask of this one, if the original has reached the value `known` elsewhere."""
        below = goal.enough(known)
        if math.isfinite(below) and math.isfinite(wider := self.widen(below)):
            below -= 1.5 * (wider - below)
        return replace(goal, below=below)


def in_chart(objective: Objective, chart: Array) -> Moved:
    """The objective on the box that `chart` maps the unit box onto."""
    return objective.in_box(Terms.complete(len(chart) - 1, objective.degree).substitution(chart))


def crude_bound(objective: Objective, dim: int) -> float:
    """A proved bound on the unit box, from the coefficients alone."""
    return in_chart(objective, np.eye(dim + 1)).by_coefficients()


def best_of(objective: Objective, points: Array) -> Peak:
    """The best of some points."""
    values = objective(points)
    index = int(np.argmax(values))
    return Peak(points[index], float(values[index]))


def scan(objective: Objective, points: Array) -> Array:
    """The objective at each point, in pieces that stay in the cache."""
    size = max(256, 12_000 // (points.shape[1] + 1))
    chunks = range(0, len(points), size)
    return np.concatenate([objective(points[i : i + size]) for i in chunks])


def highest(objective: Objective, points: Array, count: int) -> Array:
    """The `count` best points of a list."""
    if len(points) <= count:
        return points
    return points[np.argpartition(scan(objective, points), -count)[-count:]]
