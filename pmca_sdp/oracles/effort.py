"""The effort c·s² of a run with cost c and noise scale s. An arm's information is divided by it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from pmca_sdp.formats import limits
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import as_objective
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.objectives.ratio import Ratio
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.problem.algebra.functions import Formula, PerPoint
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import as_gram, monomials, pulled, raised, reach, times


@dataclass(frozen=True, eq=False)
class Positive:
    """vector·m(u), to within `error`; or with no `degree`, one entry for each point of a list."""

    geometry: Geometry
    vector: Array
    degree: int = 0
    error: float = 0.0
    #: A proved lower bound on the set.
    floor: float = 1.0

    def __call__(self, points: Array) -> Array:
        """The value at each row."""
        if self.degree:
            return np.maximum(monomials(points, self.degree) @ self.vector, self.floor)
        assert isinstance(self.geometry, Finite)
        return self.vector[self.geometry.nearest(points)]

    def miss(self, distance: float) -> float:
        """How far a value can be off, for a point within `distance` of the prepared set."""
        if not self.degree:
            return 0.0
        geometry, varying = self.geometry, float(np.linalg.norm(self.vector[1:]))
        size, lipschitz = reach(geometry.dim, self.degree, geometry.radius)
        rounding = rounding_bound(len(self.vector)) * (abs(float(self.vector[0])) + varying * size)
        return self.error + rounding + varying * lipschitz * (distance + geometry.set_error)


@dataclass(frozen=True, eq=False)
class Effort:
    """The effort where every run costs 1, and has the same noise."""

    #: Whether it may differ between arms, which rules out some short cuts.
    varies: ClassVar[bool] = False

    @property
    def floor(self) -> float:
        """A lower bound on the set."""
        return 1.0

    @property
    def per_run(self) -> "Effort":
        """The same, if every run cost 1."""
        return self

    def costs(self, points: Array) -> Array:
        """What a run costs at each point u."""
        return np.ones(len(points))

    def spending(self, points: Array, runs: Array) -> Array:
        """The shares of the cost, for these shares of the runs."""
        return runs

    def running(self, points: Array, weights: Array) -> Array:
        """The shares of the runs, for these shares of the cost."""
        return weights

    def weighted(self, rows: Array, points: Array) -> Array:
        """Each row over the root of the effort at its point."""
        return rows

    def divided(self, score: Score) -> Objective:
        """A score of the form ‖rows·m‖², divided by the effort."""
        return score

    def effort_error(self, distance: float) -> float:
        """The share by which the effort can be off, for a point this far from the prepared set."""
        return 0.0

    def degree(self, degree: int) -> int:
        """The degree at which to cover the arms, for features of this one."""
        return degree

    def corners(self, geometry: Geometry, degree: int) -> Array | None:
        """A short list that holds all the arms that a design needs, where there is one."""
        return geometry.corners(degree)


EVEN = Effort()


@dataclass(frozen=True, eq=False)
class UnevenEffort(Effort):
    """The cost and the scale of the noise on the arms, each proved positive.

    A price may then peak inside the set, even for linear features.
    """

    cost: Positive
    noise: Positive
    varies = True

    @staticmethod
    def of(problem: Problem, geometry: Geometry, options: Options) -> "UnevenEffort":
        """A problem's effort. Raises if either part is not positive."""
        cost = _proved(problem, "cost", problem._cost, geometry, options)
        noise = _proved(problem, "noise_scale", problem._noise_scale, geometry, options)
        return UnevenEffort(cost, noise)

    def __call__(self, points: Array) -> Array:
        """c·s² at each row u."""
        return self.cost(points) * self.noise(points) ** 2

    @property
    def floor(self) -> float:
        return self.cost.floor * self.noise.floor**2

    @cached_property
    def per_run(self) -> Effort:
        return UnevenEffort(_one(self.cost.geometry), self.noise)

    def costs(self, points: Array) -> Array:
        return self.cost(points)

    def spending(self, points: Array, runs: Array) -> Array:
        spent = runs * self.cost(points)
        return np.asarray(spent / spent.sum())

    def running(self, points: Array, weights: Array) -> Array:
        runs = weights / self.cost(points)
        return np.asarray(runs / runs.sum())

    def weighted(self, rows: Array, points: Array) -> Array:
        return np.asarray(rows / np.sqrt(self(points))[:, None])

    def degree(self, degree: int) -> int:
        return max(degree, 2)

    def corners(self, geometry: Geometry, degree: int) -> Array | None:
        return geometry.listed

    def effort_error(self, distance: float) -> float:
        cost, noise = (part.miss(distance) / part.floor for part in (self.cost, self.noise))
        return (1 + cost) * (1 + noise) ** 2 - 1 + rounding_bound(0) + self._rounding

    def divided(self, score: Score) -> Objective:
        cost, noise, geometry = self.cost, self.noise, self.cost.geometry
        if geometry.listed is not None:
            return replace(score, divisor=self)
        if noise.degree == 1 and not cost.vector[1:].any():
            root = raised(noise.vector, geometry.dim, score.degree) * math.sqrt(cost.vector[0])
            return replace(score, slope=-root, offset=0.0, floor=math.sqrt(self.floor))
        vector, degree = self._product
        order = max(score.degree, (degree + 1) // 2)
        rows = raised(score.rows, geometry.dim, order)
        bottom = as_gram(raised(vector, geometry.dim, 2 * order), geometry.dim, 2 * order)
        return Ratio(rows.T @ rows, bottom, self.floor * (1 - self._rounding), order)

    @cached_property
    def _product(self) -> tuple[Array, int]:
        """The coefficients of c·s², and its degree."""
        dim, vector, degree = self.cost.geometry.dim, np.ones(1), 0
        for part in (self.cost, self.noise, self.noise):
            if not part.vector[1:].any():
                vector = vector * part.vector[0]
                continue
            size = math.comb(dim + (degree + part.degree + 1) // 2, dim)
            limits.check(size, limits.FEATURES, "cost and noise_scale", "monomials")
            both = degree, part.degree
            vector = times(vector, part.vector, dim, both) if degree else vector * part.vector
            degree += part.degree
        return vector, degree

    @cached_property
    def _rounding(self) -> float:
        """The share by which multiplying c·s² out can move it."""
        geometry, parts = self.cost.geometry, (self.cost, self.noise, self.noise)
        if geometry.listed is not None:
            return 0.0
        ones = np.full(geometry.dim, geometry.radius)
        sizes = (float(monomials(ones, part.degree) @ np.abs(part.vector)) for part in parts)
        return (
            rounding_bound(len(self.cost.vector) + 2 * len(self.noise.vector))
            * math.prod(sizes)
            / self.floor
        )


def _proved(
    problem: Problem,
    key: str,
    given: Formula | PerPoint | None,
    geometry: Geometry,
    options: Options,
) -> Positive:
    if given is None:
        return _one(geometry)
    if isinstance(given, PerPoint):
        assert isinstance(geometry, Finite)
        part = Positive(geometry, given(geometry.settings))
        lowest, least = geometry.points[part.vector.argmin()], float(part.vector.min())
        floor = least
    else:
        vector, degree, error = pulled(given, geometry.frame, geometry.radius)
        error += rounding_bound(len(vector)) * float(given.magnitude(geometry.frame.origin))
        part, falling = (
            Positive(geometry, vector, degree, error),
            as_objective(-vector, geometry.dim, degree),
        )
        found = oracle_of(geometry).maximize(
            falling, Goal(relative=0.01, above=0.0), replace(options, sdp=False)
        )
        lowest, least, floor = found.point, -found.value, -found.bound - part.miss(0.0)
    margin = CLEAR * part.miss(geometry.tolerance)
    if floor > margin:
        return replace(part, floor=floor)
    where = problem.arms.factors.describe(geometry.to_user(lowest[None])[0])
    if least > 2 * margin:
        raise InputError(
            f"{key}: could not be proved positive on the arms; it is {least:.3g} at {where}"
        )
    shown = "0, to within rounding," if 0 < abs(least) <= 2 * margin else f"{least + 0:.6g}"
    raise InputError(f"{key}: must be positive on the arms, but is {shown} at {where}")


def _one(geometry: Geometry) -> Positive:
    return Positive(geometry, np.eye(1, geometry.dim + 1)[0], 1)
