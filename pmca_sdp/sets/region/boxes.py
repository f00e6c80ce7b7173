"""Boxes and simplices, whose frames and points are known without a search."""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.algebra.quadratic import Constraint, declared_bounds
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.averages import Means, in_cube
from pmca_sdp.sets.frame import NARROWEST
from pmca_sdp.sets.nearest import LARGEST_NEWTON
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.system import System, box_rows, pull_system
from pmca_sdp.sets.typed.equalities import frame_on


class Cuboid(Region):
    """The whole unit box, to within the slack."""

    def project(self, points: Array) -> Array:
        return np.clip(points, -1.0, 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (count, self.dim))

    def means(self, degree: int) -> Means:
        return in_cube(self.dim, degree)

    def quadrature(self, degree: int) -> None:
        return None

    def uniform_factor(self, degree: int) -> Array:
        if degree > 1:
            return super().uniform_factor(degree)
        return np.diag(np.append(1.0, np.full(self.dim, 3**-0.5)))


class Simplex(Region):
    """The hull of the anchors, which are its vertices."""

    @property
    def vertices(self) -> Array:
        return self.anchors

    def spanning(self, degree: int) -> Array:
        large = degree == 1 and self.dim > LARGEST_NEWTON
        return self.anchors if large else super().spanning(degree)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.ones(len(self.anchors)), count) @ self.anchors


def as_box(constraints: Sequence[Constraint], dim: int, multilinear: bool) -> Cuboid | None:
    """The set of linear constraints as a `Cuboid`, if they are all bounds that floats resolve."""
    if any(np.count_nonzero(c.function.b) != 1 for c in constraints):
        return None
    lower, upper = declared_bounds(constraints, dim)
    if not np.isfinite([lower, upper]).all():
        return None
    fixed = np.zeros(dim, dtype=bool)
    for constraint in constraints:
        fixed |= constraint.is_equality & (constraint.function.b != 0)
    sizes = np.maximum(np.abs(lower), np.abs(upper))
    wide = upper - lower > 64 * (EPS * sizes + NARROWEST)
    if fixed.all() or not np.where(fixed, lower == upper, wide).all():
        return None
    frame = frame_on((lower, upper), constraints)[0]
    rows, corners = box_rows(frame.dim), np.array([lower, upper])
    # The frame's box is a little wider than the set, and dividing by a coefficient rounds an end.
    divided = any(abs(c.function.b.sum()) != 1 or c.function.c for c in constraints)
    misfit = np.abs(np.abs(frame.from_user(corners)[0]) - 1) + 2 * EPS
    misfit += divided * 2 * EPS * (sizes / frame.reach.clip(NARROWEST))[~fixed]
    system = System(
        rows, np.empty((0, frame.dim + 1, frame.dim + 1)), misfit[::-1].ravel(), rows[:0, 0]
    )
    anchors = np.sign(np.random.default_rng(0).uniform(-1, 1, (min(40 + 8 * dim, 200), frame.dim)))
    anchors = np.vstack([np.zeros(frame.dim), distinct(anchors, 0.1)])
    return Cuboid(
        frame, system, anchors, float(np.linalg.norm(misfit.max(axis=0))), constraints, multilinear
    )


def as_simplex(constraints: Sequence[Constraint], dim: int) -> Simplex:
    """The mixtures of `dim` components, which these constraints declare."""
    frame, sides = frame_on((np.zeros(dim), np.ones(dim)), constraints)
    system = pull_system(sides, frame, math.sqrt(frame.dim)).normalized()
    return Simplex(frame, system, (np.eye(dim) - frame.origin) @ frame.inverse.T, 0.0, constraints)
