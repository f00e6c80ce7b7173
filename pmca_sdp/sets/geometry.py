"""What algorithms may ask of a prepared set. Points are u, in the set's own frame."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.tolerances import ON_THE_SET, ROUNDINGS
from pmca_sdp.sets.averages import Means, Quadrature
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.monomials import monomials

#: Points u and their weights.
Weighted = tuple[Array, Array]

_LARGEST_TABLEAU = 4_000_000


class Geometry(ABC):
    """A non-empty compact set, and ways to find its points. `oracles/` maximises over it.

    A new kind needs the two abstract methods. The others have defaults, which it may better.
    """

    frame: Frame
    #: How far, in u, rounding may have put this set from the one that was declared.
    set_error: float
    #: A bound on ‖u‖.
    radius: float
    #: The set exactly, in the user's units, with every equality that was proved. A list has none.
    constraints: tuple[Constraint, ...] = ()
    #: Whether rounding hid a direction or a side. Maxima allow for that, but the rank is unknown.
    in_doubt = False
    #: Whether the set is known to be so roomy in u that those coordinates need no whitening.
    roomy = False
    #: Every point u, if the set is finite.
    listed: Array | None = None

    @property
    def dim(self) -> int:
        """The length of u."""
        return self.frame.dim

    @abstractmethod
    def project(self, points: Array) -> Array:
        """A point of the set near each row; a row of NaN where none was found."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Random points: uniform where the set has an interior, and otherwise spread over it."""

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        """About `count` points where convex functions peak: the boundary, and corners above all."""
        return self.sample(count, rng)

    def extreme(self, points: Array, degree: int) -> Array:
        """`project`, onto the part of the set where scores of this degree can peak."""
        return self.project(points)

    def grid(self, degree: int, size: int, rng: np.random.Generator) -> Array:
        """At most `size` points all over the set. For degree one, only the boundary matters."""
        inner = self._interior(size, rng) if degree > 1 else np.empty((0, self.dim))
        points = distinct(np.vstack([self.outline(size - len(inner), rng), inner]), 1e-9)
        if len(points) < size:
            points = distinct(np.vstack([points, self.sample(size - len(points), rng)]), 1e-9)
        return points[:size]

    def _interior(self, size: int, rng: np.random.Generator) -> Array:
        return self.sample(size // 2, rng)

    def around(self, center: Array, degree: int, size: int, rng: np.random.Generator) -> Array:
        """Points of the set at every scale of distance from `center`."""
        scales = np.exp(rng.uniform(math.log(1e-3), 0.0, (size, 1)))
        return reached(
            self.extreme(center + scales * rng.standard_normal((size, self.dim)), degree)
        )

    def reduce(self, points: Array, weights: Array, features: Array, degree: int) -> Weighted:
        """A design with the same V in these features, or a multiple above it, on fewer points."""
        if len(points) * features.shape[1] ** 2 > _LARGEST_TABLEAU:
            return points, weights
        return points, reduce_support(features, weights)

    def corners(self, degree: int) -> Array | None:
        """A finite list that holds every score's maximiser, where a short one exists."""
        return self.listed

    def sphere(self, degree: int) -> tuple[Array, float] | None:
        """The normal and level of a cut, if every score peaks on that part of the unit sphere."""
        return None

    def to_user(self, points: Array) -> Array:
        """The setting x of each row."""
        return self.frame.to_user(points)

    def members(self, points: Array) -> tuple[Array, Mask]:
        """Settings to show a user for these points, and which are known to be in the set."""
        return self.to_user(points), np.ones(len(points), dtype=bool)

    def locate(self, settings: Array) -> tuple[Array, Array]:
        """For each row x, a nearby point u of the set, and the distance between them in u."""
        given, off_plane, error = self.frame.from_user(settings)
        points = self._near(given, settings)
        distances = np.linalg.norm(points - given, axis=1) + error
        if off_plane.shape[1] == len(self.frame.origin):
            sizes = np.where(self.frame.widths > 0, self.frame.widths, np.abs(self.frame.origin))
            allowed = 2 * self.frame.plane_error + 4 * np.spacing(np.abs(settings))
            beyond = np.maximum(np.abs(off_plane) - allowed, 0.0)
            distances += np.linalg.norm(beyond / np.where(sizes > 0, sizes, 1.0), axis=1)
        return points, np.nan_to_num(distances, nan=np.inf)

    def _near(self, given: Array, settings: Array) -> Array:
        return self.project(given)

    def uncertainty(self, points: Array, settings: Array) -> float:
        """How much further than `set_error` from the declared set these located points can be.

        It is infinite if rounding alone may be what puts one of them in the set.
        """
        return 0.0

    @property
    def tolerance(self) -> float:
        """The distance up to which a point counts as lying in the set."""
        return ON_THE_SET + ROUNDINGS * (self.frame.resolution + self.set_error)

    def uniform_factor(self, degree: int) -> Array:
        """Rows f with Σ f·fᵀ = E[m·mᵀ] under `sample`; here, estimated from a fixed draw."""
        count = 4000 + 20 * len(monomials(np.zeros(self.dim), degree))
        rows = monomials(self.sample(count, np.random.default_rng(0)), degree)
        return triangle(rows / np.sqrt(len(rows)))

    def means(self, degree: int) -> Means | None:
        """The monomials' means under the uniform distribution, if they are known to rounding."""
        if (points := self.listed) is not None:
            return Means.over(points, np.ones(len(points)), degree)
        if (rule := self.quadrature(degree)) is None:
            return None
        means = Means.over(rule.points, rule.weights, degree)
        return replace(means, error=means.error + rule.share)

    def quadrature(self, degree: int) -> Quadrature | None:
        """A rule that gives those means, for a set that has no closed form of them."""
        return None

    def spanning(self, degree: int) -> Array:
        """Points whose monomials should span those of the whole set."""
        rng = np.random.default_rng(0)
        size = len(monomials(np.zeros(self.dim), degree))
        # Where monomials are many, factorising them takes seconds, and two points each will do.
        count = 50 + min(4 * size, max(size, 800))
        return np.vstack([self.sample(count, rng), self.outline(count, rng)])
