"""Balls, spheres and shells, and balls and spheres with one cut, in any linear disguise."""

import math
from functools import cache, cached_property

import numpy as np

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics.decomposition import compress, decompose
from pmca_sdp.oracles.ball import projective, secular
from pmca_sdp.oracles.ball.lagrange import Round, by_relaxation
from pmca_sdp.oracles.dinkelbach import through_quadratics
from pmca_sdp.oracles.geometry import Geometry, Weighted
from pmca_sdp.oracles.objectives import (
    Goal,
    Objective,
    Optimum,
    Ratio,
    Score,
    best_of,
    evaluate,
    order_of,
)
from pmca_sdp.oracles.region.region import Region
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.averages import Means, in_shell
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.monomials import hankel, monomials
from pmca_sdp.sets.system import System

# Above this dimension, a local search costs more than the exact kernel gives in its place. On a
# circle it saves no time, and is dear to compile.
_LARGEST_LOCAL = 12


class Ball(Round):
    """A round set with its exact oracles."""

    radius = 1.0

    def __init__(
        self, frame: Frame, set_error: float, inner: float, cut: tuple[Array, float] | None = None
    ) -> None:
        self.frame, self.set_error, self.inner = frame, set_error, inner
        self.normal: Array = np.eye(1, frame.dim)[0] if cut is None else cut[0]
        self.level = secular.NO_CUT if cut is None else cut[1]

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
    def general(self) -> Geometry:
        """The same set with the general oracles, which quadratic features need."""
        anchors = self.outline(20 + 4 * self.dim, np.random.default_rng(0))
        return Region(self.frame, self.system, anchors, self.set_error)

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        if order_of(objective) > 1:
            return self.general.maximize(objective, goal, options, hints)
        if isinstance(objective, Ratio):
            starts = self.normal[None] if hints is None or len(hints) == 0 else hints
            return through_quadratics(self, objective, goal, options, starts)
        if options.sdp:
            return by_relaxation(self, objective, goal, options, hints)
        if isinstance(objective, Score):
            # With no cut, one solve is enough from any start.
            hints = hints[:8] if hints is not None and self.cut is None else hints
            start = 0.0 if hints is None or len(hints) == 0 else best_of(objective, hints).value
            point, _, bound = projective.maximize_ratio(
                *objective.homogeneous, self.normal, self.level, start, goal.relative / 4
            )
            return best_of(objective, point[None]).bounded_by(bound)
        if not objective[1:, 1:].any():
            # A linear objective needs no eigenvalues.
            point = self._highest(objective[0, 1:])
            found = best_of(objective, point[None])
            return found.bounded_by(found.value + self.set_error * float(np.linalg.norm(objective)))
        return Optimum(*secular.maximize(objective, self.inner, self.normal, self.level))

    def _highest(self, direction: Array) -> Array:
        size = np.abs(direction).max()
        return secular.onto_surface(direction / (size or 1.0), self.normal, self.level)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        if order_of(objective) > 1:
            return self.general.peaks(objective, starts, options)
        top = self.maximize(objective, Goal(relative=1e-9), Options(), starts).point[None]
        if not 2 < self.dim <= _LARGEST_LOCAL:
            return top
        starts = starts[np.argsort(-evaluate(objective, starts))[: 4 * self.dim]]
        return np.vstack([top, self.project(self.climb(objective, starts, options))])

    def sphere(self, degree: int) -> tuple[Array, float] | None:
        return (self.normal, self.level) if degree == 1 else None

    def cone(self, degree: int) -> list[Block] | None:
        if degree > 1:
            return self.general.cone(degree)
        # Scores peak on the sphere. With Sturm and Zhang's cone for a cut, this is exact there.
        size, moments = self.dim + 1, hankel(self.dim, 1)
        blocks = [
            Block.of("semidefinite", moments, size),
            Block.of("zero", self.system.grams[0].reshape(1, -1) @ moments),
        ]
        if self.cut is not None:
            blocks.append(Block.of("second-order", np.kron(np.eye(size), self.cut) @ moments, size))
        return blocks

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
            moved[k] = flat if inside else secular.onto_surface(moved[k], self.normal, self.level)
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

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        if degree == 1:
            return np.array([self._highest(form[1:]), self._highest(-form[1:])])
        return self.general.spans(form, degree, options)


@cache
def _quadrature() -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]. The substitution flattens a quantile function's steep ends."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    weights = weights * np.cos(np.pi * nodes / 2)
    return (1 + np.sin(np.pi * nodes / 2)) / 2, weights / weights.sum()
