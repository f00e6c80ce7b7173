"""Which setting keeps the limits? Any that does is a right answer.

It is wrong only if ζ itself breaks a limit j, at the squared distance Bⱼ(ζ)²/φ(ζ)ᵀV⁻¹φ(ζ).
"""

from functools import cached_property

import numpy as np

from pmca_sdp.oracles.forms import check_predictable
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.specification import Specification
from pmca_sdp.sets.monomials import slopes


class Feasible(Question):
    """The greedy answer is the setting furthest inside its nearest limit, in units of noise."""

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "feasible"

    @staticmethod
    def spans(problem: Problem) -> bool:
        return problem.question == "best" and problem._objective is None

    @staticmethod
    def true_response(problem: Problem, space: Space) -> Response:
        check_predictable(problem, space)
        return Response.flat(space, problem.epsilon)

    @cached_property
    def specification(self) -> Specification:
        """The limits."""
        return Specification.of(self.problem, self.response.targets)

    def answer(self) -> Array:
        if isinstance(given := self.problem.recommendation, str):
            return self._greedy()
        return self.response.given(self.problem, given)[0]

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        return Pooled.of(self.response.targets, self.specification.broken_at(answer, distance))

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        return self._fault(answer, distance, clearly=False) is None

    def setting(self) -> Array:
        setting = self._as_given(self.answer())
        if fault := self._fault(*self.response.locate(setting), clearly=True):
            raise InputError(f"recommendation: {self._shown(setting)} {fault}")
        return setting

    def objection(self, answer: Array, distance: float, optimal: bool) -> str | None:
        return self._fault(answer, distance, clearly=False) or self._not_as_given(answer)

    # For the search of the answer with the least τ*

    def promising(self) -> Array:
        """Points u from which to search, the likeliest first. Not all need be right."""
        origin = self.specification.origin
        return self._clearest if origin is None else np.vstack([origin, self._clearest])

    def slack(self, points: Array) -> Array:
        """How far each point is from being a wrong answer, in units of noise."""
        return self.specification.clearance(points)

    def slack_gradient(self, point: Array) -> Array:
        """The gradient of that at one point."""
        breaches = self.specification.breaches
        worst = breaches.vectors[np.argmax(breaches(point[None]))]
        return np.asarray(-worst @ slopes(point, breaches.degree))

    @cached_property
    def _clearest(self) -> Array:
        """Points furthest inside the limits. Raises if none is inside."""
        points = self.specification.clearest(self.options)
        self.specification.check_keepable(points[0], self.options)
        return points

    def _greedy(self) -> Array:
        return np.asarray(self._clearest[0])

    def _fault(self, answer: Array, distance: float, clearly: bool) -> str | None:
        """Why an answer is wrong; or with `clearly`, why no runs could confirm it."""
        limits = self.specification
        clearance, doubt = limits.clearance(answer[None])[0], limits.doubt(distance)
        if clearance < -doubt:
            return f"breaks the limit {limits.breach_in_words(answer)}"
        if clearly and clearance <= doubt and limits.broken_at(answer, distance):
            return (
                f"lies on the limit {limits.breach_in_words(answer)}, so no number of runs can "
                'confirm it; recommendation = "best" finds a setting that stands clear'
            )
        return None
