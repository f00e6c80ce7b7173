"""Which setting keeps the limits? Any that does is a right answer.

It is wrong only if ζ itself breaks a limit j, at the squared distance Bⱼ(ζ)²/φ(ζ)ᵀV⁻¹φ(ζ).
"""

import math
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, measures_the_goal, recommends
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.sets.monomials import slopes


class Feasible(Limited):
    """The greedy answer is the setting furthest inside its nearest limit, in units of noise."""

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "feasible"

    @staticmethod
    def spans(problem: Problem) -> bool:
        return measures_the_goal(problem)

    def answer(self) -> Array:
        if isinstance(given := self.problem.recommendation, str):
            return self._greedy()
        return self.response.given(self.problem, given)[0]

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        return Pooled.of(self.response.targets, self.specification.broken_at(answer, distance))

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        return self._fault(answer, distance, clearly=False) is None

    def regret(self, answer: Array) -> float:
        return math.nan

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
        return self.clearest if origin is None else np.vstack([origin, self.clearest])

    def furthest(self, points: Array, rows: Array, tries: int = 10) -> Array:
        """Of some targets, the answer furthest from its alternatives there, if V⁻¹ = rowsᵀ·rows.

        If none keeps the limits, it is the one that is nearest to keeping them. With a goal, it
        compares so many `tries`.
        """
        breaches = self.specification.breaches(points)
        images = self.response.targets(points) @ rows.T
        variances = np.maximum(squared_lengths(images), 1e-200)
        to_keep = np.sum(np.maximum(breaches, 0.0) ** 2, axis=1) / variances
        if to_keep.min() > 0:
            return np.asarray(points[np.argmin(to_keep)])
        to_break = np.where(to_keep > 0, -1.0, breaches.max(axis=1) ** 2 / variances)
        return np.asarray(points[self._furthest(points, images, to_keep, to_break, tries)])

    def greedy_among(self, points: Array, rows: Array) -> Array:
        """Of some targets, the greedy answer; or `furthest`, if none keeps the limits."""
        clearances = self.specification.clearance(points)
        if clearances.max() < 0:
            return self.furthest(points, rows)
        kept = points[clearances >= 0]
        return np.asarray(kept[np.argmax(self._merits(kept))])

    def _merits(self, points: Array) -> Array:
        return self.specification.clearance(points)

    def _furthest(
        self, points: Array, images: Array, to_keep: Array, to_break: Array, tries: int
    ) -> int:
        """Its row, given each point's squared distances from keeping and from breaking a limit."""
        return int(np.argmax(to_break))

    def slack(self, points: Array) -> Array:
        """How far each point is from being a wrong answer, in units of noise."""
        return self.specification.clearance(points)

    def slack_gradient(self, point: Array) -> Array:
        """The gradient of that at one point."""
        breaches = self.specification.breaches
        worst = breaches.vectors[np.argmax(breaches(point[None]))]
        return np.asarray(-worst @ slopes(point, breaches.degree))

    @cached_property
    def clearest(self) -> Array:
        """Points furthest inside the limits, the best first. Raises if no true one is in."""
        points = self.specification.clearest(self.options)
        if self.specification.true:
            self.specification.check_keepable(points[0], self.options)
        return points

    @property
    def peaks(self) -> Array:
        """The locally best points, the greedy answer first."""
        return self.clearest

    def _greedy(self) -> Array:
        return np.asarray(self.peaks[0])

    def _fault(self, answer: Array, distance: float, clearly: bool) -> str | None:
        """Why an answer is wrong; or with `clearly`, why no runs could confirm it."""
        limits = self.specification
        clearance, doubt = limits.clearance(answer[None])[0], limits.doubt(distance)
        if clearance < -doubt:
            return f"breaks the limit {limits.breach_in_words(answer)}"
        if clearly and clearance <= doubt and limits.broken_at(answer, distance):
            advice = 'recommendation = "best" finds a setting that stands clear'
            if recommends(self.problem, "best"):
                advice = "no other right answer was found, so raise epsilon or move the limit"
            return (
                f"lies on the limit {limits.breach_in_words(answer)}, so no number of runs can "
                f"confirm it; {advice}"
            )
        return None
