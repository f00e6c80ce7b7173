"""The inquiry of a study, whose responses are each fitted at once to the runs that have them.

A learner's pool grows with its rounds. Here one search stocks it, and finds the answer.

Responses with different runs or weights have different covariances σⱼ²·BⱼᵀBⱼ. Events see them in
the first one's metric, through the stretches Tⱼ = B₀⁻¹Bⱼ, so that every result counts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.inference.events import EventsInquiry
from pmca_sdp.inference.inquiry import Answering
from pmca_sdp.inference.stock import hardest, in_pool, nearest_of, stocked
from pmca_sdp.models.belief import Belief
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.models.readings import Readings
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.distances.distance import HUGE
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import goal_sign, measures_the_goal
from pmca_sdp.questions.events import Event
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.infeasible import Infeasible
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.question import Question

# The pool is stocked around the answer so many times, and each time so many answers are compared.
_ROUNDS, _TRIES = 2, 40


@dataclass(frozen=True, eq=False)
class Separate:
    """A posterior for each response, all in the goal's sign."""

    posteriors: Sequence[Posterior]
    #: A row for each run, in the user's signs. It is zero where a run lacks the response.
    residuals: Array
    #: Gives the same for the runs that have every response, unless all do.
    common: Callable[[], Separate] | None = None
    #: Whether the posteriors' covariances differ by no more than their σ.
    alike: bool = True


class InquiryAtOnce(EventsInquiry):
    """With `infeasible`, its answer is that no setting keeps the limits."""

    def __init__(
        self,
        fitted: Separate,
        answering: Answering,
        options: Callable[[], Options],
        infeasible: bool = False,
    ) -> None:
        self._fitted, self.infeasible, each = fitted, infeasible, fitted.posteriors
        problem, readings = each[0].surface.problem, None
        if problem.limits:
            # Only a goal is kept in the sign that is maximised.
            signs = np.ones(len(each))
            signs[0] = goal_sign(problem) if measures_the_goal(problem) else 1.0
            means = goal_sign(problem) * signs[:, None] * np.array([p.mean for p in each])
            noises = np.array([p.belief.noise_sd for p in each])
            readings = Readings.of(means, noises, signs * fitted.residuals)
        first = next((posterior for posterior in each if not posterior.estimable), each[0])
        super().__init__(first, answering, options, readings)

    def held(self, fitted: Separate) -> InquiryAtOnce:
        """What other fits say of the same answer."""
        answering = Answering(given=self.answer, distance=self.answering.distance)
        return InquiryAtOnce(fitted, answering, self.options, self.infeasible)

    def on_common_runs(self) -> InquiryAtOnce:
        return self if self._fitted.common is None else self._on_common_runs

    @cached_property
    def _on_common_runs(self) -> InquiryAtOnce:
        assert self._fitted.common is not None
        return self.held(self._fitted.common())

    def without_prior(self) -> InquiryAtOnce:
        flat = [posterior.least_squares for posterior in self._fitted.posteriors]
        return self.held(replace(self._fitted, posteriors=flat))

    @cached_property
    def belief(self) -> Belief:
        """The first response's, with the fewest spare runs and degrees of freedom of any."""
        each = [posterior.belief for posterior in self._fitted.posteriors]
        least, dof = min(each, key=lambda b: b.runs - b.parameters), min(b.dof for b in each)
        return replace(self.posterior.belief, dof=dof, runs=least.runs, parameters=least.parameters)

    # The question

    def or_infeasible(self) -> InquiryAtOnce:
        """This inquiry; or if it seeks a setting and the fit has none, that of `Infeasible`."""
        if not (self.posterior.estimable and isinstance(question := self.question, Feasible)):
            return self
        if question.specification.clearance(question.clearest[:1])[0] > 0:
            return self
        return InquiryAtOnce(self._fitted, Answering(), self.options, infeasible=True)

    @property
    def _kind(self) -> type[Question]:
        return Infeasible if self.infeasible else super()._kind

    @property
    def limited(self) -> Limited:
        """The question, if it has limits."""
        assert isinstance(self.question, Limited)
        return self.question

    def _events_of(self, question: Question, answer: Array) -> list[Event]:
        events = super()._events_of(question, answer)
        if self._fitted.alike:
            return events
        return [event.stretched(self._stretches) for event in events]

    @cached_property
    def _stretches(self) -> list[Array]:
        # With a positive diagonal each root is unique, so responses with like runs vary alike.
        roots = [np.sign(np.diagonal(p.root))[:, None] * p.root for p in self._fitted.posteriors]
        return [np.asarray(np.linalg.solve(roots[0], root), dtype=np.float64) for root in roots]

    # The answer

    @cached_property
    def pool(self) -> Array:
        return self._searched[0]

    def _own_answer(self) -> Array:
        if self.answering.furthest and isinstance(self.question, Feasible):
            return self._searched[1]
        return self.question.answer()

    @cached_property
    def aimed(self) -> Array:
        """A user's own setting while that is right; and never a greedy one, on its limit."""
        if self.answering.given is not None and self.seems_right:
            return self.answer
        return self._searched[1]

    @cached_property
    def _searched(self) -> tuple[Array, Array]:
        """A pool of targets, and the answer that is furthest from its alternatives."""
        geometry, question, root = self._geometry, self.question, self.posterior.root
        found = np.empty((0, geometry.dim))

        def around(*points: Array) -> Array:
            if geometry.listed is not None:
                return geometry.listed
            return stocked(geometry, np.vstack(points), self.posterior.runs)

        if not self.posterior.estimable:
            return around(found), around(found)[0]
        if not isinstance(question, Feasible):
            answer = question.answer()
            return around(hardest(geometry, self._whole(answer), root, self._searching)), answer
        promising = distinct(question.promising(), 1e-3)[:30]
        pool, tried = around(promising), list(promising[: 8 * (not self._fitted.alike)])
        for _ in range(_ROUNDS if geometry.listed is None else 0):
            tried.append(answer := question.furthest(pool, root, _TRIES))
            found = hardest(geometry, self._whole(answer), root, self._searching)
            pool = np.vstack([pool, around(np.tile(answer, (len(found) + 1, 1)), found)])
        tried.append(question.furthest(pool, root, _TRIES))
        return pool, min(tried, key=lambda u: nearest_of(in_pool(self._whole(u), pool), root)[0])

    def to_design_for(self) -> Pooled:
        """The runs to come measure every response, so their events have no stretches."""
        events = EventsInquiry._events_of(self, self.question, self.aimed)
        right = nearest_of(in_pool(events, self.pool), self.posterior.root)[0] < HUGE / 2
        return replace(self._pooled(events), floor=float(right))
