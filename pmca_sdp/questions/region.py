"""Where do the settings keep the limits? With one limit, this is thresholding.

The answer is the set where every breach Bⱼ is at most zero. It is right if it holds each setting
that keeps the limits with ε to spare, and none that breaks one by over ε. Let eⱼ be that ε in units
of noise, and Q(x) = φ(x)ᵀV⁻¹φ(x). The answer is wrong at these squared distances:

    x is in it, and breaks limit j by ε                 (eⱼ − Bⱼ(x))² / Q(x)
    x is out of it, and keeps each with ε to spare      Σⱼ (Bⱼ(x) + eⱼ)₊² / Q(x)
"""

import numpy as np

from pmca_sdp.oracles.distances.distance import HUGE
from pmca_sdp.oracles.distances.oracle import cloud_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.events import Event
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.specification import Specification


class WhereKept(Limited):
    """The limits' responses fix the answer, so it is passed as a list of no points."""

    names_a_setting = False

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "region"

    def answer(self) -> Array:
        return np.empty((0, self.response.targets.geometry.dim))

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        return True

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        return self._against(self.specification)

    def accepts(self, drawn: Specification) -> bool:
        """Whether the region of some other responses is a right answer, as far as a search sees."""
        rows = np.eye(len(self.response.targets.matrix))
        score, search = (wrong := self._against(drawn)).under(rows)
        return bool(score(search(wrong.spanning(), self.options)).max(initial=0.0) < HUGE / 2)

    def _against(self, drawn: Specification) -> Pooled:
        """The ways for the region that is `drawn` by some responses to be wrong under these."""
        targets, limits = self.response.targets, self.specification
        listed, events = targets.geometry.listed, {}
        room = np.array([end.limit._room / end.scale for end in limits.ends])
        keeps = (limits.to_keep(room),)
        for k, end in enumerate(limits.ends):
            inside, outside = f"inside, but {end.name}", f"outside for {end.name}, but within"
            breaks = (limits.to_break(k, room[k]),)
            if listed is None:
                events[inside] = Event(targets, breaks, sides=-drawn.breaches)
                events[outside] = Event(targets, keeps, sides=drawn.breaches.only(k))
            else:
                events[inside] = Event(targets, breaks, points=listed[drawn.kept])
        if listed is not None:
            events["outside, but within"] = Event(targets, keeps, points=listed[~drawn.kept])
        return Pooled.of(targets, events)

    def setting(self) -> Array:
        """Raises if a limit with an ε of 0 passes through the region's edge."""
        limits, geometry = self.specification, self.response.targets.geometry
        points = cloud_of(geometry) if geometry.listed is None else geometry.listed
        doubt = limits.doubt(geometry.tolerance)
        for k, end in enumerate(limits.ends):
            if end.limit._room / end.scale > doubt:
                continue
            if geometry.listed is None:
                # The points that a search takes onto both sides of the limit lie on it.
                beyond = Event(self.response.targets, (limits.to_keep(),), limits.breaches.only(k))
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
