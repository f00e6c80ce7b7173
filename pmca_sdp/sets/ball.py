"""Balls, spheres and shells, and balls and spheres with one cut, in any linear disguise."""

import math
from functools import cache, cached_property

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.decomposition import compress, decompose
from pmca_sdp.numerics.dense import add_to, dot, scaled
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.averages import Means, in_shell
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Weighted
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import System

#: The level of a cut that takes nothing away.
NO_CUT = -2.0


class Ball(Smooth):
    """inner ≤ ‖u‖ ≤ 1 and normal·u ≥ level, in two dimensions or more."""

    radius = 1.0

    def __init__(
        self, frame: Frame, set_error: float, inner: float, cut: tuple[Array, float] | None = None
    ) -> None:
        self.frame, self.set_error, self.inner = frame, set_error, inner
        self.normal: Array = np.eye(1, frame.dim)[0] if cut is None else cut[0]
        self.level = NO_CUT if cut is None else cut[1]

    @property
    def cut(self) -> Array | None:
        """The vector a with a·(1, u) ≥ 0, if there is a cut."""
        return np.append(-self.level, self.normal) if self.level > -1 else None

    @cached_property
    def system(self) -> System:  # type: ignore[override]
        """The same set as constraints."""
        n = self.dim
        grams = [np.diag(np.append(1.0, -np.ones(n)))]
        if self.inner > 0:
            grams.append(np.diag(np.append(-(self.inner**2), np.ones(n))))
        rows = np.empty((0, n + 1)) if self.cut is None else self.cut[None]
        return System(rows, np.array(grams), np.zeros(len(rows)), np.zeros(len(grams)))

    @cached_property
    def general(self) -> Region:
        """The same set as a region, whose oracle quadratic features need."""
        anchors = self.outline(20 + 4 * self.dim, np.random.default_rng(0))
        return Region(self.frame, self.system, anchors, self.set_error)

    def sphere(self, degree: int) -> tuple[Array, float] | None:
        return (self.normal, self.level) if degree == 1 else None

    def extreme(self, points: Array, degree: int) -> Array:
        if degree == 1:
            points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
        return self.project(points)

    def grid(self, degree: int, size: int, rng: np.random.Generator) -> Array:
        if self.dim > 2 or (degree > 1 and self.inner < 1):
            return super().grid(degree, size, rng)
        half, (x, y) = math.acos(max(self.level, -1.0)), self.normal
        angles = np.linspace(-half, half, size, endpoint=self.cut is not None)
        return np.asarray(np.column_stack([np.cos(angles), np.sin(angles)]) @ [[x, y], [-y, x]])

    def reduce(self, points: Array, weights: Array, features: Array, degree: int) -> Weighted:
        if degree > 1 or len(points) <= self.dim + 1:
            return super().reduce(points, weights, features, degree)
        rows = compress(monomials(points, 1) * np.sqrt(weights)[:, None])
        points, weights = decompose(rows, self.cut)
        return self.project(points), weights

    def project(self, points: Array) -> Array:
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        safe = np.where(lengths > 0, lengths, 1.0)
        moved = np.where(lengths > 0, points, self.normal * self.inner)
        moved = moved * np.where(lengths > 0, np.clip(lengths, self.inner, 1.0) / safe, 1.0)
        for k in np.flatnonzero(moved @ self.normal < self.level):
            flat = points[k] + (self.level - points[k] @ self.normal) * self.normal
            inside = self.inner == 0 and flat @ flat <= 1
            moved[k] = flat if inside else onto_surface(moved[k], self.normal, self.level)
        return moved

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._spread(rng.random(count), rng, self.inner)

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        quantiles = rng.random(count)
        if self.cut is not None:
            quantiles[: max(2, count // 8)] = 1.0
        return self._spread(quantiles, rng, 1.0)

    def _heights(self, quantiles: Array, solid: bool) -> Array:
        """Quantiles of normal·u, counted from the top, on the uniform ball or sphere."""
        from scipy.special import betainc, betaincinv

        shape = (self.dim + 1 if solid else self.dim - 1) / 2
        depth = (1 - max(self.level, -1.0)) / 2
        mass = betainc(shape, shape, depth)
        if mass < 1e-280:
            return np.asarray(1 - 2 * depth * quantiles ** (1 / shape))
        heights = 1 - 2 * betaincinv(shape, shape, quantiles * mass)
        return np.where(quantiles < 1, np.maximum(heights, self.level), 1 - 2 * depth)

    def _spread(self, quantiles: Array, rng: np.random.Generator, inner: float) -> Array:
        n, count = self.dim, len(quantiles)
        points = rng.standard_normal((count, n))
        if self.cut is None:
            radii = (inner**n + quantiles * (1 - inner**n)) ** (1 / n)
            return np.asarray(points * (radii / np.linalg.norm(points, axis=1))[:, None])
        heights = self._heights(quantiles, solid=inner == 0)
        for _ in range(2):
            points -= np.outer(points @ self.normal, self.normal)
        radii = np.sqrt((1 - heights) * (1 + heights)) / np.linalg.norm(points, axis=1)
        if inner == 0:
            radii *= rng.random(count) ** (1 / (n - 1))
        return np.asarray(points * radii[:, None] + np.outer(heights, self.normal))

    def means(self, degree: int) -> Means | None:
        return in_shell(self.dim, self.inner, degree) if self.cut is None else None

    def uniform_factor(self, degree: int) -> Array:
        if degree > 1:
            return super().uniform_factor(degree)
        n = self.dim
        if self.cut is None:
            inner = min(self.inner, 1 - 1e-9)
            square = (1 - inner ** (n + 2)) / (1 - inner**n) / (n + 2) if self.inner < 1 else 1 / n
            return np.diag(np.append(1.0, np.full(n, math.sqrt(square))))
        quantiles, weights = _quadrature()
        heights = self._heights(quantiles, solid=self.inner == 0)
        mean = weights @ heights
        across = weights @ ((1 - heights) * (1 + heights)) / (n - 1 if self.inner else n + 1)
        rows = np.zeros((n + 1, n + 1))
        rows[0] = np.append(1.0, mean * self.normal)
        change = math.sqrt(weights @ (heights - mean) ** 2) - math.sqrt(across)
        rows[1:, 1:] = math.sqrt(across) * np.eye(n) + change * np.outer(self.normal, self.normal)
        return rows


@compiled
def onto_surface(point: Array, normal: Array, level: float) -> Array:
    """The point of the cut unit sphere nearest to `point`."""
    length = math.sqrt(dot(point, point))
    result = scaled(1 / length, point) if length > 0 else scaled(1.0, normal)
    if dot(normal, result) >= level:
        return result
    for _ in range(2):
        add_to(result, -dot(normal, result), normal)
    if dot(result, result) < EPS * EPS:
        axis = 0 if abs(normal[0]) < abs(normal[1]) else 1
        result = scaled(-normal[axis], normal)
        result[axis] += 1.0
    result = scaled(math.sqrt((1 - level) * (1 + level) / dot(result, result)), result)
    add_to(result, level, normal)
    return result


@cache
def _quadrature() -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]. The substitution flattens a quantile function's steep ends."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    weights = weights * np.cos(np.pi * nodes / 2)
    return (1 + np.sin(np.pi * nodes / 2)) / 2, weights / weights.sum()
