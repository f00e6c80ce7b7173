"""Which setting is best, of those that keep the limits?

An answer ζ is right if it keeps every limit, and no setting that keeps them is better by over ε.
Besides ζ's own limits, it is wrong if a rival ξ keeps them and wins. With δ = φ(ζ) − φ(ξ), that is
at the squared distance

    (ε + θ·δ)₊² / δᵀV⁻¹δ  +  Σⱼ Bⱼ(ξ)₊² / φ(ξ)ᵀV⁻¹φ(ξ).

A known objective cannot move. Then only the second term is left, over the ξ that do win.
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from pmca_sdp.formats.problem import formulas
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.oracles.distances import oracle
from pmca_sdp.oracles.distances.descent import descended
from pmca_sdp.oracles.distances.distance import Distance, Polynomials
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.quadratic import Polynomial, as_typed
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, goal_sign
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.events import Event, Move
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.specification import on_the_set, shortfall_of, signs
from pmca_sdp.sets.monomials import reach, slopes


class BestWithinLimits(Feasible):
    """The greedy answer is the best setting that keeps the limits, as far as a search finds."""

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "best" and bool(problem.limits)

    @classmethod
    def check(cls, problem: Problem, space: Space) -> None:
        super().check(problem, space)
        if problem.epsilon == 0 and space.targets.geometry.listed is None:
            raise InputError(
                "epsilon: at 0, τ* is infinite or beyond proof, because points of this set come "
                "arbitrarily close to the best one; use a positive epsilon, or a finite set"
            )

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        targets, limits = self.response.targets, self.specification
        lead, listed = self._lead(answer, distance), targets.geometry.listed
        if self.problem._objective is None:
            others = None if listed is None else listed[np.any(listed != answer, axis=1)]
            parts = Move(lead, answer), limits.to_keep()
            rival = Event(targets, parts, points=others, distance=distance)
        elif listed is None:
            rival = Event(targets, (limits.to_keep(),), sides=-lead)
        else:
            winners = signs(lead, targets.geometry, lambda: self._exact_lead(answer)) < 0
            rival = Event(targets, (limits.to_keep(),), points=listed[winners])
        return Pooled.of(targets, {**limits.broken_at(answer, distance), "rival": rival})

    def regret(self, answer: Array) -> float:
        return max(0.0, self._best - float(self.goal(answer[None])[0, 0]))

    def promising(self) -> Array:
        """Near each good peak, the clearest points that give up some of ε."""
        limits, epsilon = self.specification, self.response.epsilon
        if limits.clearance(self.clearest[:1])[0] <= 0:
            return self.clearest[:20]
        if self.response.targets.geometry.listed is not None:
            return self.peaks[self.slack(self.peaks) > 0]
        starts = self.peaks[self.goal(self.peaks)[:, 0] > self._best - epsilon][:20]
        found = [
            limits.clearest(self.options, self.goal.plus(share * epsilon - self._best), starts)
            for share in (0.5, 0.25, 0.75, 0.95)
        ]
        return np.vstack([*found, starts])

    def _merits(self, points: Array) -> Array:
        return self.goal(points)[:, 0]

    def _furthest(
        self, points: Array, images: Array, to_keep: Array, to_break: Array, tries: int
    ) -> int:
        """A few points are tried, which trade the goal for room at the limits at several rates."""
        values, epsilon = self.goal(points)[:, 0], self.response.epsilon
        short = values[to_keep == 0].max() - values
        within = (short <= epsilon * np.arange(tries)[:, None] / tries) & (to_keep == 0)
        tried = np.unique(np.argmax(np.where(within, to_break, -2.0), axis=1))
        leads = epsilon + values[tried, None] - values
        if self.problem._objective is None:
            lengths = squared_lengths(images)
            apart = lengths[tried, None] + lengths - 2 * images[tried] @ images.T
            rivals = (
                np.maximum(leads, 0.0) ** 2 / np.maximum(apart, 1e-12 * lengths.max()) + to_keep
            )
            rivals[np.arange(len(tried)), tried] = math.inf
        else:
            rivals = np.where(leads < 0, to_keep, math.inf)
        return int(tried[np.argmax(np.minimum(to_break[tried], rivals.min(axis=1)))])

    def slack(self, points: Array) -> Array:
        clearances, margins = super().slack(points), self._rate * self._margins(points)
        if (
            self.problem._objective is not None
            and self.response.targets.geometry.listed is not None
        ):
            # No run is needed to compare known values, so on a list any margin will do.
            margins[margins >= -CLEAR * self._rate * self.goal.errors[0]] = math.inf
        return np.minimum(clearances, margins)

    def slack_gradient(self, point: Array) -> Array:
        if self._rate * self._margins(point[None])[0] > super().slack(point[None])[0]:
            return super().slack_gradient(point)
        return np.asarray(self._rate * self.goal.vectors[0] @ slopes(point, self.goal.degree))

    @cached_property
    def _rate(self) -> float:
        """Units of noise for a unit of the goal. For a known one, it is the slopes' ratio."""
        if self.problem._objective is None:
            return 1.0
        steepness = float(np.linalg.norm(self.specification.breaches.vectors[:, 1:])) or 1.0
        return steepness / (float(np.linalg.norm(self.goal.vectors[:, 1:])) or 1.0)

    @cached_property
    def goal(self) -> Polynomials:
        """The function to maximise, less its level."""
        response, known = self.response, self.problem._objective
        if known is None:
            error = np.array([response.response_error(0.0) / 2])
            return Polynomials(response.slope[None], error, response.targets.degree)
        goal = on_the_set(known, response.targets.geometry)
        goal = goal.plus(-goal.vectors[0, 0])
        return goal if goal_sign(self.problem) > 0 else -goal

    def _lead(self, answer: Array, distance: float) -> Polynomials:
        """ε + f(ζ) − f(ξ), as a function of ξ."""
        goal = self.goal
        errors = goal.blurred(self.response.targets.geometry, distance).errors
        return (-goal).plus(self.response.epsilon + goal(answer[None])[0], errors)

    def _exact_lead(self, answer: Array) -> Polynomial:
        problem, sign = self.problem, Fraction(int(goal_sign(self.problem)))
        goal = formulas.expression(problem._table["objective"], problem.arms.factors)
        setting = self.response.targets.geometry.to_user(answer[None])[0]
        level = as_typed(problem.epsilon) + sign * polynomials.value_at(
            goal, list(map(as_typed, setting))
        )
        return polynomials.combined([(-sign, goal), (level, {(): Fraction(1)})])

    @cached_property
    def peaks(self) -> Array:
        """Local maxima of the goal within the limits, the best first. Raises if none keeps them."""
        geometry, limits, goal = self.response.targets.geometry, self.specification, self.goal
        inside = self.clearest[limits.clearance(self.clearest) > 0]
        if geometry.listed is not None:
            points = geometry.listed[limits.kept]
        else:
            ceiling, distance = self._ceiling, self._shortfall(0.0)
            cloud = oracle.cloud_of(geometry)
            cloud = np.vstack([inside, cloud[limits.clearance(cloud) > 0]])
            found = oracle.peaks(geometry, distance, cloud, inside, self.options)
            # The certified search finds any higher peak that the local one has missed.
            fine = Goal(relative=self.response.epsilon / ceiling / 100, nodes=300)
            top = oracle.maximize(geometry, distance, found, fine, self.options.aside())
            points = np.vstack([top.point[None][: int(top.value > -math.inf)], found, inside[:1]])
        return points[np.argsort(-goal(points)[:, 0], kind="stable")]

    def climbed(self, starts: Array, relaxed: Array | float = 0.0) -> Array:
        """A local maximum of the goal from each start, with each breach lowered by `relaxed`."""
        geometry = self.response.targets.geometry
        return descended(geometry, self._shortfall(relaxed), starts, self.options)

    def _shortfall(self, relaxed: Array | float) -> Distance:
        sides = (-self.specification.breaches).plus(relaxed)
        return shortfall_of((-self.goal).plus(self._ceiling), sides)

    @property
    def _ceiling(self) -> float:
        """A value that the goal stays well below."""
        geometry = self.response.targets.geometry
        size = reach(geometry.dim, self.goal.degree, geometry.radius)[0]
        return 2 * float(np.linalg.norm(self.goal.vectors)) * size or 1.0

    @cached_property
    def _best(self) -> float:
        return float(self.goal(self.peaks[:1])[0, 0])

    def _margins(self, points: Array) -> Array:
        """ε less each point's shortfall from the best other setting that keeps the limits."""
        rivals = np.full(len(points), self._best)
        if self.response.targets.geometry.listed is not None:
            second = self.goal(self.peaks[1:2]).max(initial=-math.inf)
            rivals[np.all(points == self.peaks[0], axis=1)] = second
        return np.asarray(self.response.epsilon + self.goal(points)[:, 0] - rivals)

    def _fault(self, answer: Array, distance: float, clearly: bool) -> str | None:
        geometry, epsilon = self.response.targets.geometry, self.response.epsilon
        # A search for the greedy setting stops this far inside a limit that binds.
        near = distance + clearly * CLEAR * geometry.tolerance * isinstance(
            self.problem.recommendation, str
        )
        if fault := super()._fault(answer, near, clearly):
            return fault
        margin, doubt = (
            self._margins(answer[None])[0],
            CLEAR * self._lead(answer, distance).errors[0],
        )
        others = self.peaks[np.any(self.peaks != answer, axis=1)]
        if margin > doubt or not len(others):
            return None
        rival = self._shown(geometry.to_user(others[:1])[0])
        if margin < -doubt:
            return (
                f"is not ε-optimal: {rival} keeps the limits and is better by "
                f"{epsilon - margin:.6g}, and epsilon is {epsilon:g}"
            )
        # On a list, a known objective's tie is decided exactly, and needs no run.
        if clearly and (self.problem._objective is None or geometry.listed is None):
            return f"falls just ε = {epsilon:g} short of {rival}, so τ* is infinite; raise epsilon"
        return None
