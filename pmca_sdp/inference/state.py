"""All that a sampling, recommendation or stopping rule may see."""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import labels, values
from pmca_sdp.inference.best import BestInquiry
from pmca_sdp.inference.events import EventsInquiry
from pmca_sdp.inference.evidence import ErrorProbability
from pmca_sdp.inference.inquiry import Answering, Inquiry
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.models.surface import Surface
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array, as_choice
from pmca_sdp.problem.errors import InputError, PmcaError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import asks_for_the_best, goal_sign
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.kinds import asked_by


class RecommendationRule(Protocol):
    """The shape of a user's own rule."""

    def recommend(self, state: "State") -> ArrayLike:
        """The setting to recommend."""


class State:
    """An experiment as it is now, in the user's units and sign. Every array is a fresh copy.

    `zeta` and `challenger` come from the quick oracles that rounds use. They are exact on balls,
    caps, small polytopes and short lists, and close elsewhere. With limits, `mean`, `covariance`
    and `noise_sd` are those of the first measured response.
    """

    __slots__ = ("_for_recommending", "_inquiry")

    def __init__(self, inquiry: Inquiry, for_recommending: bool = False) -> None:
        self._inquiry, self._for_recommending = inquiry, for_recommending

    @property
    def whitened(self) -> Inquiry:
        """The same in whitened features, with the oracles. Its members may change in a release."""
        return self._inquiry

    @property
    def runs(self) -> int:
        """The number of runs told so far."""
        return self._inquiry.posterior.runs

    @property
    def round(self) -> int:
        """The number of the next run, from 1."""
        return self._inquiry.posterior.runs + 1

    @property
    def noise_sd(self) -> float:
        """σ as given or as estimated; NaN while there is no residual to estimate it from."""
        return self._inquiry.belief.noise_sd

    @property
    def mean(self) -> Array:
        """The posterior mean of θ. Where the arms leave θ undetermined, one θ that fits."""
        surface = self._inquiry.surface
        return goal_sign(surface.problem) * (self._inquiry.posterior.mean @ surface.space.whiten)

    @property
    def covariance(self) -> Array:
        """The posterior covariance of θ, taking σ = 1 while `noise_sd` is NaN."""
        rows = self._estimable().posterior.root @ self._inquiry.surface.space.whiten
        return (1.0 if math.isnan(self.noise_sd) else self.noise_sd**2) * (rows.T @ rows)

    @property
    def information(self) -> Array:
        """Σ φφᵀ/s² over the runs, for noise scales s, and σ² times the precision of any prior."""
        rows = self._inquiry.belief.information @ self._inquiry.surface.space.colour.T
        return rows.T @ rows

    def features(self, x: ArrayLike) -> Array:
        """φ of a setting, or of each row."""
        arms = self._inquiry.surface.problem.arms
        ordered = labels.rows_in_order if labels.entries_of(x) is None else labels.in_order
        x = ordered(x, arms.variables, "x", others=True)
        shape = np.shape(x)[:-1]
        rows = np.reshape(np.array(x, dtype=object), (-1, np.shape(x)[-1])) if len(shape) > 1 else x
        settings = values.settings(rows, "x", arms.factors, bool(shape))
        return arms.terms(arms.factors.encode(settings.reshape(*shape, arms.dim)))

    @property
    def zeta(self) -> Array:
        """The recommendation to sample for. A recommendation rule sees the greedy one here."""
        return self._shown(self._estimable().aim)

    @property
    def challenger(self) -> Array:
        """The setting most likely to beat `zeta` by ε."""
        return self._shown(self._estimable().challenger())

    def error_probability(self) -> ErrorProbability:
        """Certified bounds on the chance that the recommendation is not ε-optimal."""
        if self._for_recommending:
            raise PmcaError("a recommendation rule cannot ask for its own error probability")
        return self._inquiry.evidence.error

    def without_prior(self) -> "State":
        """What the runs alone say of this state's recommendation."""
        return State(self._inquiry.without_prior())

    def _shown(self, pick: Pick) -> Array:
        return np.array(self._inquiry.surface.problem.arms.factors.decode(pick[0]))

    def _estimable(self) -> Inquiry:
        if not self._inquiry.posterior.estimable:
            raise PmcaError("the model is not estimable yet: it needs more runs")
        return self._inquiry

    def __repr__(self) -> str:
        return f"State(round={self.round})"


def inquiry_of(
    posterior: Posterior,
    rule: str | ArrayLike | RecommendationRule | None,
    options: Callable[[], Options],
) -> Inquiry:
    """The problem's question under a posterior. `rule` overrides its `recommendation`."""
    surface = posterior.surface
    kind = BestInquiry if asked_by(surface.problem) is Best else Inquiry
    if not asks_for_the_best(surface.problem):
        kind = EventsInquiry
    return kind(posterior, answering_of(surface, rule), options)


def answering_of(surface: Surface, rule: str | ArrayLike | RecommendationRule | None) -> Answering:
    """How a rule chooses the answer. None stands for the problem's `recommendation`."""
    rule = surface.problem.recommendation if rule is None else rule
    if not isinstance(rule, str) and not asked_by(surface.problem).names_a_setting:
        raise InputError(
            f'recommendation: the answer to "{surface.problem.question}" is not one setting'
        )
    if isinstance(rule, str):
        name = as_choice(rule, "recommendation", ("greedy", "best"))
        answering = Answering(furthest=name == "best")
    elif callable(recommend := getattr(rule, "recommend", None)):
        answering = Answering(asked=partial(_recommended, recommend))
    else:
        given, distance = surface.located(rule)
        answering = Answering(given=given, distance=distance)
    return answering


def _recommended(recommend: Callable[[State], ArrayLike], inquiry: Inquiry) -> ArrayLike:
    return recommend(State(inquiry, for_recommending=True))
