"""Where do the settings keep the limits? With one limit, this is thresholding.

The answer is the set where every breach Bⱼ is at most zero. It is right if it holds each setting
that keeps the limits with ε to spare, and none that breaks one by over ε. Let eⱼ be that ε in units
of noise, and Q(x) = φ(x)ᵀV⁻¹φ(x). The answer is wrong at these squared distances:

    x is in it, and breaks limit j by ε                 (eⱼ − Bⱼ(x))² / Q(x)
    x is out of it, and keeps each with ε to spare      Σⱼ (Bⱼ(x) + eⱼ)₊² / Q(x)
"""

from functools import cached_property

import numpy as np

from pmca_sdp.oracles.distances.oracle import cloud_of
from pmca_sdp.oracles.forms import check_predictable
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.events import Event, Part
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.specification import Specification


class Region(Question):
    """The limits' responses fix the answer, so it is passed as a list of no points."""

    names_a_setting = False

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "region"

    @staticmethod
    def true_response(problem: Problem, space: Space) -> Response:
        check_predictable(problem, space)
        return Response.flat(space, problem.epsilon)

    @cached_property
    def specification(self) -> Specification:
        """The limits."""
        return Specification.of(self.problem, self.response.targets)

    def answer(self) -> Array:
        return np.empty((0, self.response.targets.geometry.dim))

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        return True

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        targets, limits = self.response.targets, self.specification
        breaches, listed, events = limits.breaches, targets.geometry.listed, {}
        room = np.array([end.limit.epsilon / end.scale for end in limits.ends])
        breaks, keeps = (-breaches).plus(room), (Part(breaches.plus(room)),)
        for k, end in enumerate(limits.ends):
            inside, outside = f"inside, but {end.name}", f"outside for {end.name}, but within"
            parts = (Part(breaks.only(k)),)
            if listed is None:
                events[inside] = Event(targets, parts, sides=-breaches)
                events[outside] = Event(targets, keeps, sides=breaches.only(k))
            else:
                events[inside] = Event(targets, parts, points=listed[limits.kept])
        if listed is not None:
            events["outside, but within"] = Event(targets, keeps, points=listed[~limits.kept])
        return Pooled.of(targets, events)

    def setting(self) -> Array:
        """Raises if a limit with an ε of 0 passes through the region's edge."""
        limits, geometry = self.specification, self.response.targets.geometry
        points = cloud_of(geometry) if geometry.listed is None else geometry.listed
        doubt = limits.doubt(geometry.tolerance)
        for k, end in enumerate(limits.ends):
            if end.limit.epsilon / end.scale > doubt:
                continue
            if geometry.listed is None:
                # The points that a search takes onto both sides of the limit lie on it.
                beyond = Event(
                    self.response.targets, (Part(limits.breaches),), limits.breaches.only(k)
                )
                points = beyond.spread()
            values = limits.breaches(points)
            on = (np.abs(values[:, k]) <= 4 * doubt) & (values.max(axis=1) <= 4 * doubt)
            if on.any():
                raise InputError(
                    f"limits.{end.limit.name}.epsilon: at {end.limit.epsilon:g}, τ* is infinite, "
                    f"because {self._shown(geometry.to_user(points[on][:1])[0])} lies on the limit "
                    f"{end.key}; use a larger epsilon"
                )
        return np.empty((0, self.problem.arms.terms.dim))
