"""The hull of some points, when its facets are too many to list."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.pieces.part import Inset, Part
from pmca_sdp.sets.region.boxes import as_simplex

_MOST_MIXED = 100


class Hull(Geometry):
    """The mixtures of its `vertices`."""

    def __init__(self, vertices: Array) -> None:
        self.vertices = own = Finite(vertices)
        self.frame, self.radius = own.frame, own.radius
        self.set_error = own.set_error + own.frame.resolution

    @cached_property
    def mixtures(self) -> Part | None:
        """The simplex of the vertices' weights, while they are few."""
        points = self.vertices.points
        if (count := len(points)) > _MOST_MIXED:
            return None
        zero = np.zeros(count)
        sides = [
            Constraint(Quadratic(None, axis, 0.0, zero), 0.0, math.inf, "")
            for axis in np.eye(count)
        ]
        simplex = as_simplex(
            [*sides, Constraint(Quadratic(None, zero + 1, 0.0, zero), 1.0, 1.0, "")], count
        )
        own, axes = simplex.frame, points.T @ simplex.frame.axes
        position_error = norm2(points) * (
            simplex.set_error + own.resolution + rounding_bound(count) * simplex.radius
        )
        return Part(simplex, Inset(own.origin @ points, axes, position_error, simplex.radius))

    def corners(self, degree: int) -> Array | None:
        return self.vertices.points if degree == 1 else None

    def project(self, points: Array) -> Array:
        """The nearest mixture of the vertices, by nonnegative least squares."""
        from scipy.optimize import nnls

        vertices, found = self.vertices.points, np.full(points.shape, np.nan)
        target = np.eye(1, self.dim + 1)[0]
        for k in np.flatnonzero(np.isfinite(points).all(axis=1)):
            with suppress(RuntimeError):
                weights = nnls(monomials(vertices - points[k], 1).T, target)[0]
                found[k] = weights @ vertices / weights.sum() if weights.any() else vertices[0]
        return found

    def to_user(self, points: Array) -> Array:
        nearest = self.vertices.nearest(points)
        at_vertex = np.linalg.norm(self.vertices.points[nearest] - points, axis=1) <= self.set_error
        return np.where(
            at_vertex[:, None], self.vertices.settings[nearest], self.frame.to_user(points)
        )

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Mixtures of a few vertices each, which are spread over the hull but not uniform."""
        points, size = self.vertices.points, min(self.dim + 1, 8)
        chosen = points[rng.integers(len(points), size=(count, size))]
        return np.asarray(np.einsum("ij,ijk->ik", rng.dirichlet(np.ones(size), count), chosen))

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        return self.vertices.outline(count, rng)
