"""Counts, whose information at a setting is n·w(η)·φφᵀ, and the certified maximum of their price.

Method
    The price is P/s(η)², for a sum of squares P and s = (n·w)^(−½). That is 2·cosh(η/2)/√n for a
    binomial and exp(−η/2) for a Poisson count, so s is convex, and lies above its tangents.
    On a slab l ≤ η ≤ u, the tangent at the middle bounds the price by a score that `distances` can
    certify on any set. That is too high by about (u − l)²/16, so branch and bound halves the slabs.
"""

import heapq
import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.distances import oracle as distances
from pmca_sdp.oracles.distances.distance import Distance, Polynomials, Ratios
from pmca_sdp.oracles.effort import Effort, UnevenEffort
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.local.gradient import Pace, ascended
from pmca_sdp.oracles.objectives.gram import as_objective
from pmca_sdp.oracles.objectives.objective import Objective, best_of, crude_bound, highest
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.oracle import Loss, Oracle, starts_in
from pmca_sdp.problem.algebra.links import Binomial, Link
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import reach
from pmca_sdp.sets.smooth import Smooth

# A plan takes no run to be worth less than this share of the best one.
_FAINTEST = 1e-4
# On a slab of at most this width, a tangent of s stays positive.
_WIDEST = 1.0
# Beyond this, w(η) leaves the range of floating point.
_LARGEST = 200.0
_NARROWEST, _STEP = 1e-5, 1e-6


@dataclass(frozen=True, eq=False)
class LocalEffort(UnevenEffort):
    """c·s²/(n·w(η)), where η is the one polynomial of `linear`, and lies from `low` to `high`."""

    link: Link
    trials: float
    linear: Polynomials
    low: float
    high: float
    #: The least n·w that a run is taken to have. It is zero where prices are to be certified.
    faintest: float = 0.0

    @staticmethod
    def proved(
        plain: UnevenEffort, link: Link, trials: float, linear: Polynomials, options: Options
    ) -> "LocalEffort":
        """With certified ends of η."""
        geometry, goal = plain.cost.geometry, Goal(absolute=0.05)
        low, high = (
            sign
            * (
                oracle_of(geometry)
                .maximize(
                    as_objective(sign * linear.vectors[0], geometry.dim, linear.degree),
                    goal,
                    replace(options, sdp=False),
                )
                .bound
                + linear.errors[0]
                + 1e-9
            )
            for sign in (-1.0, 1.0)
        )
        if max(-low, high) > _LARGEST:
            raise InputError(
                f"theta: it is on the {link.scale}'s scale, where it runs from {low:.3g} to "
                f"{high:.3g}; beyond ±{_LARGEST:g} no count tells anything"
            )
        return LocalEffort(plain.cost, plain.noise, link, trials, linear, low, high)

    @staticmethod
    def planned(
        plain: UnevenEffort, link: Link, trials: float, linear: Polynomials
    ) -> "LocalEffort":
        """For an estimate of η, which proves nothing."""
        geometry = plain.cost.geometry
        values = linear(
            distances.cloud_of(geometry) if geometry.listed is None else geometry.listed
        )
        low, high = np.clip([values.min(), values.max()], -_LARGEST, _LARGEST).tolist()
        effort = LocalEffort(plain.cost, plain.noise, link, trials, linear, low, high)
        return replace(effort, faintest=_FAINTEST * effort._most)

    def precisions(self, points: Array) -> Array:
        """n·w(η) at each point u."""
        linear = self.linear(points)[:, 0].clip(-_LARGEST, _LARGEST)
        return np.maximum(self.trials * self.link.slope(linear), self.faintest)

    def __call__(self, points: Array) -> Array:
        return np.asarray(super().__call__(points) / self.precisions(points))

    @property
    def _most(self) -> float:
        steepest = (
            np.clip(0.0, self.low, self.high) if isinstance(self.link, Binomial) else self.high
        )
        return self.trials * float(self.link.slope(steepest))

    @property
    def floor(self) -> float:
        return super().floor / self._most

    @cached_property
    def per_run(self) -> Effort:
        plain = UnevenEffort(self.cost, self.noise).per_run
        assert isinstance(plain, UnevenEffort)
        return replace(self, cost=plain.cost)

    def effort_error(self, distance: float) -> float:
        # The slope of log w is at most 1.
        geometry = self.cost.geometry
        miss = float(self.linear.blurred(geometry, distance + geometry.set_error).errors[0])
        miss += rounding_bound(self.linear.vectors.shape[1]) * (1 + max(-self.low, self.high))
        return (1 + super().effort_error(distance)) * math.exp(min(miss, 1.0)) - 1

    def divided(self, score: Score) -> Objective:
        return replace(score, divisor=self)

    def tangent(self, at: float) -> Polynomials:
        """A polynomial that is nowhere above s(η), and touches it where η = `at`."""
        root = (self.trials * float(self.link.slope(at))) ** -0.5
        slope = root * (math.tanh(at / 2) if isinstance(self.link, Binomial) else -1.0) / 2
        vectors = slope * self.linear.vectors
        rounding = rounding_bound(0) * (float(np.abs(vectors).sum()) + root * (1 + abs(at)))
        return Polynomials(vectors, np.zeros(1), self.linear.degree).plus(
            root - slope * at, 4 * rounding
        )


class SlabOracle(Oracle):
    """The oracle of a continuous set, which also takes prices under a `LocalEffort`."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self._plain = oracle_of(geometry)

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        if not (
            isinstance(objective, Score) and isinstance(effort := objective.divisor, LocalEffort)
        ):
            return self._plain.maximize(objective, goal, options, hints)
        if effort.cost.vector[1:].any() or effort.noise.vector[1:].any():
            raise InputError(
                "family: with a `cost` or a `noise_scale` that varies, a design for counts is "
                "certified only on a list of settings"
            )
        starts = np.empty((0, self.geometry.dim)) if hints is None else hints
        best = best_of(objective, self.peaks(objective, starts, options))
        return _Slabs(self, objective, effort, options).search(best, goal)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        if not _is_local(objective):
            return self._plain.peaks(objective, starts, options)
        cloud, count = distances.cloud_of(self.geometry), min(20 + 10 * self.geometry.dim, 100)
        found = self.climb(objective, starts_in(cloud, objective, starts, count), options)
        if self.geometry.listed is None and not isinstance(self.geometry, Smooth):
            # Gradient steps keep to one piece or level, so the best points also try others nearby.
            rng, best = (
                np.random.default_rng(0),
                np.repeat(highest(objective, found, count), 8, axis=0),
            )
            near = highest(objective, self.geometry.around(best, 2, len(best), rng), count)
            found = np.vstack([found, self.climb(objective, near, options)])
        return distinct(found[np.argsort(-objective(found))], 1e-5)

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        if not _is_local(objective):
            return self._plain.climb(objective, starts, options)
        steps = _STEP * np.eye(self.geometry.dim)

        def evaluate(rows: Indices, points: Array) -> tuple[Array, Array]:
            ends = [
                objective((points[:, None] + side * steps).reshape(-1, len(steps)))
                for side in (1, -1)
            ]
            return objective(points), (ends[0] - ends[1]).reshape(points.shape) / (2 * _STEP)

        pace = Pace(first=0.05, steps=80, fine=max(options.rough / 100, 1e-12))
        return ascended(evaluate, self.geometry.project, starts, pace, options)

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        return self._plain.spans(form, degree, options)

    def descend(
        self, loss: Loss, start: Array, tol: float, step: float = 1.0, most: int = 100
    ) -> Array:
        return self._plain.descend(loss, start, tol, step, most)


def _is_local(objective: Objective) -> bool:
    return isinstance(objective, Score) and isinstance(objective.divisor, LocalEffort)


class _Slabs:
    """One search. Its price is ‖rows·m‖² over the effort, whose cost and noise are constant."""

    def __init__(
        self, oracle: SlabOracle, price: Score, effort: LocalEffort, options: Options
    ) -> None:
        self._oracle, self._price, self._effort, self._options = oracle, price, effort, options
        geometry, rows = oracle.geometry, price.homogeneous[0]
        self._rows = rows / math.sqrt(effort.cost.vector[0] * effort.noise.vector[0] ** 2)
        size = reach(geometry.dim, price.degree, geometry.radius)[0]
        self._error = rounding_bound(rows.shape[1]) * float(np.linalg.norm(self._rows)) * size
        self._cloud = distances.cloud_of(geometry)

    def search(self, best: Peak, goal: Goal) -> Optimum:
        effort, options = self._effort, self._options
        edges = np.linspace(
            effort.low, effort.high, 2 + int((effort.high - effort.low) / _WIDEST)
        ).tolist()
        crude = (
            crude_bound(replace(self._price, divisor=None), self._oracle.geometry.dim)
            / effort.floor
        )
        crude *= max(1.0, self._oracle.geometry.radius) ** (2 * self._price.degree)
        slabs = [(-crude, False, low, high) for low, high in pairwise(edges)]
        while not (goal.met(best.value, -slabs[0][0]) or options.expired):
            bound, examined, low, high = slabs[0]
            if examined and high - low < _NARROWEST:
                break
            if examined:
                heapq.heapreplace(slabs, (bound, False, low, (low + high) / 2))
                heapq.heappush(slabs, (bound, False, (low + high) / 2, high))
                continue
            # The slab's own bound need not be finer than its tangent is.
            fine = Goal(
                relative=(high - low) ** 2 / 16, below=goal.enough(best.value), above=crude * 2
            )
            found = self._bound(low, high, fine, best.point)
            heapq.heapreplace(slabs, (max(bound, -found.bound), True, low, high))
            if math.isfinite(found.value) and self._price(found.point[None])[0] > best.value:
                best = best_of(
                    self._price, self._oracle.climb(self._price, found.point[None], options)
                )
        options.trail.took("slabs")
        return best.bounded_by(-slabs[0][0])

    def _bound(self, low: float, high: float, goal: Goal, hint: Array) -> Optimum:
        """The maximum of the tangent's score on a slab."""
        linear = replace(self._effort.linear, errors=np.zeros(1))
        sides = Polynomials(
            np.vstack([linear.vectors, -linear.vectors]), np.zeros(2), linear.degree
        )
        part = Ratios(self._rows, self._error, self._effort.tangent((low + high) / 2))
        distance = Distance((part,), sides.plus(np.array([-low, high])), thin=True)
        known = np.vstack([hint, self._cloud])
        known = known[distance.admits(known, -1.0)]
        return distances.maximize(self._oracle.geometry, distance, known, goal, self._options)
