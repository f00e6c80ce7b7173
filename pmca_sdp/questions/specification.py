"""The limits on the targets, as polynomials that are positive where a limit is broken.

Each end of a limit has the *breach* B = (f − upper)/s, or (lower − f)/s, for its response f. Here s
is that response's noise over the goal's, so every breach has the goal's noise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pmca_sdp.formats.problem import formulas
from pmca_sdp.formats.wording import listing
from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.oracles.distances import oracle
from pmca_sdp.oracles.distances.descent import descended
from pmca_sdp.oracles.distances.distance import HUGE, Distance, Polynomials, Ratios
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.functions import Formula
from pmca_sdp.problem.algebra.quadratic import Polynomial, Quadratic, as_typed
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Limit, Problem, limit_reward, measures_the_goal
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.events import Event, Move
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import pulled, reach

# The rounds in which the search for the clearest points lowers its aim.
_AIMS = 8


class End(NamedTuple):
    """One end of a limit, with the breach sign·(f − value)/scale on its link's scale."""

    limit: Limit
    sign: int
    value: float
    scale: float
    #: The limit's place among the measured responses.
    response: int

    @property
    def name(self) -> str:
        """What is so where it is broken."""
        return f"{self.limit.name} too {'high' if self.sign > 0 else 'low'}"

    def mean_at(self, breach: float) -> float:
        """The response that has this breach, in its own units."""
        return float(self.limit._link.mean(self.value + self.sign * self.scale * breach))

    @property
    def key(self) -> str:
        """The end as a user wrote it."""
        sign, value = ("≤", self.limit.upper) if self.sign > 0 else ("≥", self.limit.lower)
        return f"{self.limit.name} {sign} {value:g}"


def ends_of(problem: Problem, scales: Sequence[float] | None = None) -> tuple[End, ...]:
    """Each end that is finite on its link's scale. Each limit's scale is 1 by default."""
    first, limits = int(measures_the_goal(problem)), problem.limits.values()
    return tuple(
        End(limit, sign, value, 1.0 if scales is None else scales[k], first + k)
        for k, limit in enumerate(limits)
        for sign, value in zip((-1, 1), limit._ends, strict=True)
        if math.isfinite(value)
    )


@dataclass(frozen=True, eq=False)
class Specification:
    """A problem's limits under some responses: the `true` ones, or a learner's estimates."""

    problem: Problem
    targets: Embedding
    ends: tuple[End, ...]
    breaches: Polynomials
    true: bool

    @staticmethod
    def of(problem: Problem, targets: Embedding) -> "Specification":
        """Raises if a limit has no response. A noise that is not given is 1."""
        limits, geometry = problem.limits.values(), targets.geometry
        own = [on_the_set(limit_reward(limit), geometry) for limit in limits]
        vectors = np.vstack([each.of_degree(targets.degree, geometry.dim).vectors for each in own])
        means = Polynomials(vectors, np.concatenate([each.errors for each in own]), targets.degree)
        scales = [(limit.noise_sd or 1.0) / (problem.noise_sd or 1.0) for limit in limits]
        return Specification._built(problem, targets, means, scales, True)

    @staticmethod
    def estimated(
        problem: Problem, targets: Embedding, means: Array, scales: Array
    ) -> "Specification":
        """The limits whose responses have these rows of coefficients of ψ, and these scales s."""
        errors = np.linalg.norm(means, axis=1) * 2 * targets.unit_error(0.0)
        responses = Polynomials(means @ targets.matrix, errors, targets.degree)
        return Specification._built(problem, targets, responses, scales.tolist(), False)

    @staticmethod
    def _built(
        problem: Problem, targets: Embedding, means: Polynomials, scales: list[float], true: bool
    ) -> "Specification":
        first = int(measures_the_goal(problem))
        ends = ends_of(problem, scales)
        rows, factors = (
            [end.response - first for end in ends],
            np.array([e.sign / e.scale for e in ends]),
        )
        own = Polynomials(means.vectors[rows], means.errors[rows], means.degree)
        own = own.plus(np.array([-end.value for end in ends]))
        vectors = own.vectors * factors[:, None]
        errors = (
            own.errors * np.abs(factors) + 4 * EPS * np.linalg.norm(vectors, axis=1) * targets.size
        )
        return Specification(problem, targets, ends, Polynomials(vectors, errors, own.degree), true)

    def to_keep(self, room: Array | float = 0.0) -> Move:
        """What it takes for a challenger to keep every limit, with some room to spare."""
        responses, signs = zip(*((end.response, -end.sign) for end in self.ends), strict=True)
        return Move(self.breaches.plus(room), responses=responses, signs=signs)

    def to_break(self, k: int, room: float) -> Move:
        """What it takes for a challenger to break one end, by some room."""
        end = self.ends[k]
        return Move(
            (-self.breaches.only(k)).plus(room), responses=(end.response,), signs=(end.sign,)
        )

    def clearance(self, points: Array) -> Array:
        """How far each point is inside its nearest limit, in units of noise."""
        return np.asarray(-self.breaches(points).max(axis=1))

    def doubt(self, distance: float) -> float:
        """A clearance counts only beyond this."""
        return CLEAR * float(self.breaches.blurred(self.targets.geometry, distance).errors.max())

    @cached_property
    def kept(self) -> Mask:
        """Which of a list of targets keep every limit. Exact arithmetic decides near a limit."""
        assert self.targets.geometry.listed is not None
        if not self.true:
            return self.clearance(self.targets.geometry.listed) >= 0
        keep = []
        for k, end in enumerate(self.ends):
            keys = self.problem._table["limits"][end.limit.name]

            def room(end: End = end, keys: Mapping[str, Any] = keys) -> Polynomial:
                parts = (Fraction(-end.sign), exact_response(keys, self.problem))
                return polynomials.combined(
                    [parts, (end.sign * as_typed(end.value), {(): Fraction(1)})]
                )

            keep.append(signs(-self.breaches.only(k), self.targets.geometry, room) >= 0)
        return np.asarray(np.all(keep, axis=0))

    def broken_at(self, zeta: Array, distance: float) -> dict[str, Event]:
        """The events that ζ breaks a limit. There are none where the model fixes it at zero."""
        targets, events = self.targets, {}
        if (
            np.linalg.norm(targets(zeta)) <= targets.unit_error(distance)
            and self.origin is not None
        ):
            return {}
        values = self.breaches(zeta[None])[0]
        errors = self.breaches.blurred(targets.geometry, distance).errors
        for end, value, error in zip(self.ends, values, errors, strict=True):
            gap = Polynomials.constant(-value, len(zeta), error).of_degree(
                targets.degree, len(zeta)
            )
            part = Move(gap, zeta, True, (end.response,), (-end.sign,))
            events[f"{end.name} at ζ"] = Event(
                targets, (part,), points=zeta[None], distance=distance
            )
        return events

    @cached_property
    def origin(self) -> Array | None:
        """The point u at x = 0, if that is a target and every feature vanishes there."""
        geometry, terms = self.targets.geometry, self.problem.arms.terms
        if terms.has_constant:
            return None
        (point,), (apart,) = geometry.locate(np.zeros((1, terms.dim)))
        return np.asarray(point) if apart <= geometry.tolerance else None

    def breach_in_words(self, point: Array) -> str:
        """The limits that a point breaks or touches, each with its response there."""
        values, doubt = self.breaches(point[None])[0], self.doubt(self.targets.geometry.tolerance)
        return listing(
            [
                f"{end.key} ({end.mean_at(value):.6g} there)"
                for end, value in zip(self.ends, values, strict=True)
                if value >= min(-doubt, values.max())
            ]
        )

    def clearest(
        self, options: Options, sides: Polynomials | None = None, starts: Array | None = None
    ) -> Array:
        """Points within some `sides` that are locally furthest inside the limits, the best first.

        For an aim R that is out of reach, the least Σ (Bⱼ + R)₊² gives a point, and a Newton step
        on that sum's root gives the next aim (Morrison, 1968).
        """
        geometry, vectors = self.targets.geometry, self.breaches.vectors
        sides = sides or Polynomials.none(geometry.dim)
        if geometry.listed is not None:
            points = geometry.listed[np.all(sides(geometry.listed) >= 0, axis=1)]
            return points[np.argsort(-self.clearance(points), kind="stable")]
        swings = np.linalg.norm(vectors[:, 1:], axis=1) * self.targets.size
        aim, cloud = float(np.min(swings - vectors[:, 0])) + 1e-9, oracle.cloud_of(geometry)
        first = shortfall_of(self.breaches.plus(aim), sides)
        points = (
            oracle.peaks(geometry, first, cloud, cloud[:0], options) if starts is None else starts
        )
        for _ in range(_AIMS):
            distance = shortfall_of(self.breaches.plus(aim), sides)
            if not len(points := descended(geometry, distance, points, options)):
                break
            gaps = np.maximum(self.breaches(points) + aim, 0.0)
            least = gaps[np.argmin(np.sum(gaps**2, axis=1))]
            if not least.any():
                break
            aim -= 0.98 * float(least @ least / least.sum())
        return points[np.argsort(-self.clearance(points), kind="stable")]

    def check_keepable(self, nearest: Array, options: Options) -> None:
        """Raise unless the clearest point that a search found is clearly inside the limits."""
        geometry = self.targets.geometry
        clearance, doubt = self.clearance(nearest[None])[0], self.doubt(geometry.tolerance)
        if clearance > doubt:
            return
        shown = self.problem.arms.factors.describe(geometry.to_user(nearest[None])[0])
        if clearance >= -doubt:
            raise InputError(
                f"limits: the only settings found that keep them lie on one, so τ* is infinite: "
                f"{shown} just meets {self.breach_in_words(nearest)}"
            )
        distance = shortfall_of(self.breaches, Polynomials.none(geometry.dim))
        found = oracle.maximize(geometry, distance, nearest[None], Goal(below=HUGE / 4), options)
        lack = (
            "no setting keeps"
            if found.bound <= HUGE / 4
            else "a search found no setting that keeps"
        )
        raise InputError(
            f"limits: {lack} {'them all' if len(self.ends) > 1 else 'the limit'}; the nearest miss "
            f"found is {shown}, which breaks {self.breach_in_words(nearest)}"
        )


def shortfall_of(gaps: Polynomials, sides: Polynomials) -> Distance:
    """Σ g₊², as a distance to minimise within some sides."""
    return Distance((Ratios(np.eye(1, gaps.vectors.shape[1]), 0.0, gaps),), sides)


@lru_cache(maxsize=32)
def on_the_set(function: Formula, geometry: Geometry) -> Polynomials:
    """A formula in a set's coordinates, level and all."""
    frame, radius = geometry.frame, geometry.radius
    vector, degree, error = pulled(function, frame, radius)
    furthest = frame.origin
    if isinstance(function, Quadratic):
        furthest = function.origin + np.abs(frame.origin - function.origin) + frame.widths * radius
    error += rounding_bound(len(frame.origin)) * float(function.magnitude(frame.origin))
    error += EPS * float(function.magnitude(furthest))
    size = reach(geometry.dim, degree, radius)[0]
    error += rounding_bound(len(vector)) * float(np.linalg.norm(vector)) * size
    return Polynomials(vector[None], np.array([error]), degree).blurred(
        geometry, 2 * geometry.set_error
    )


def exact_response(keys: Mapping[str, Any], problem: Problem) -> Polynomial:
    """The `reward` or the `theta` of some keys, with each number as it was typed."""
    if "reward" in keys:
        return formulas.expression(keys["reward"], problem.arms.factors)
    return dict(zip(problem.arms.terms.monomials, map(as_typed, keys["theta"]), strict=True))


def signs(function: Polynomials, geometry: Geometry, exact: Callable[[], Polynomial]) -> Array:
    """The sign of a function at each point of a list. `exact` is the same function of x."""
    assert geometry.listed is not None
    values = function(geometry.listed)[:, 0]
    found, doubtful = np.sign(values), np.flatnonzero(np.abs(values) <= CLEAR * function.errors)
    if len(doubtful):
        polynomial = exact()
        for row, setting in zip(doubtful, geometry.to_user(geometry.listed[doubtful]), strict=True):
            value = polynomials.value_at(polynomial, list(map(as_typed, setting)))
            found[row] = (value > 0) - (value < 0)
    return np.asarray(found)
