"""All that a sampling, recommendation or stopping rule may see."""

import copy
import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import labels, values
from pmca_sdp.inference.evidence import ErrorProbability
from pmca_sdp.inference.posterior import Posterior
from pmca_sdp.inference.whitened import Recommendation, Whitened
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array, as_choice
from pmca_sdp.problem.errors import PmcaError
from pmca_sdp.problem.options import Options


class RecommendationRule(Protocol):
    """The shape of a user's own rule."""

    def recommend(self, state: "State") -> ArrayLike:
        """The setting to recommend."""


class State:
    """An experiment as it is now, in the user's units and sign. Every array is a fresh copy.

    `zeta` and `challenger` come from the quick oracles that rounds use. They are exact on balls,
    caps, small polytopes and short lists, and close elsewhere.
    """

    __slots__ = ("_for_recommending", "_posterior", "_rule", "_whitened")

    def __init__(
        self,
        posterior: Posterior,
        rule: str | ArrayLike | RecommendationRule | None = None,
        options: Callable[[], Options] = Options.start,
    ) -> None:
        problem = posterior.surface.problem
        self._posterior, self._for_recommending = posterior, False
        self._rule = problem.recommendation if rule is None else rule
        inner: Recommendation = self._recommended
        if isinstance(self._rule, str):
            inner = as_choice(self._rule, "recommendation", ("greedy", "best"))
        elif not callable(getattr(self._rule, "recommend", None)):
            inner = values.settings(self._rule, "recommendation", problem.arms.factors, False)
        self._whitened = Whitened(posterior, inner, options)

    @property
    def whitened(self) -> Whitened:
        """The same in whitened features, with the oracles. Its members may change in a release."""
        return self._whitened

    @property
    def runs(self) -> int:
        """The number of runs told so far."""
        return self._posterior.runs

    @property
    def round(self) -> int:
        """The number of the next run, from 1."""
        return self._posterior.runs + 1

    @property
    def noise_sd(self) -> float:
        """σ as given or as estimated; NaN while there is no residual to estimate it from."""
        return self._whitened.belief.noise_sd

    @property
    def mean(self) -> Array:
        """The posterior mean of θ. Where the arms leave θ undetermined, one θ that fits."""
        return self._posterior.sign * (self._whitened.belief.mean @ self._whitened.space.whiten)

    @property
    def covariance(self) -> Array:
        """The posterior covariance of θ, taking σ = 1 while `noise_sd` is NaN."""
        rows = self._estimable().root @ self._whitened.space.whiten
        return (1.0 if math.isnan(self.noise_sd) else self.noise_sd**2) * (rows.T @ rows)

    @property
    def information(self) -> Array:
        """Σ φφᵀ/s² over the runs, for noise scales s, and σ² times the precision of any prior."""
        rows = self._whitened.belief.information @ self._whitened.space.colour.T
        return rows.T @ rows

    def features(self, x: ArrayLike) -> Array:
        """φ of a setting, or of each row."""
        arms = self._posterior.surface.problem.arms
        ordered = labels.rows_in_order if labels.entries_of(x) is None else labels.in_order
        x = ordered(x, arms.variables, "x", others=True)
        shape = np.shape(x)[:-1]
        rows = np.reshape(np.array(x, dtype=object), (-1, np.shape(x)[-1])) if len(shape) > 1 else x
        settings = values.settings(rows, "x", arms.factors, bool(shape))
        return arms.terms(arms.factors.encode(settings.reshape(*shape, arms.dim)))

    @property
    def zeta(self) -> Array:
        """The recommendation to sample for. A recommendation rule sees the greedy one here."""
        return self._shown(self._aim())

    @property
    def challenger(self) -> Array:
        """The setting most likely to beat `zeta` by ε."""
        return self._shown(self._whitened.challenger(self._aim()[1]))

    def error_probability(self) -> ErrorProbability:
        """Certified bounds on the chance that the recommendation is not ε-optimal."""
        if self._for_recommending:
            raise PmcaError("a recommendation rule cannot ask for its own error probability")
        return self._whitened.evidence.error

    def without_prior(self) -> "State":
        """What the runs alone say of this state's recommendation."""
        known, factors = self._whitened, self._posterior.surface.problem.arms.factors
        zeta = known.space.targets.geometry.to_user(known.certified[0][None])[0]
        return State(self._posterior.without_prior(), factors.decode(zeta), known.options)

    def _recommended(self) -> object:
        view = copy.copy(self)
        view._for_recommending = True
        return self._rule.recommend(view)  # type: ignore[union-attr]

    def _shown(self, pick: Pick) -> Array:
        return np.array(self._posterior.surface.problem.arms.factors.decode(pick[0]))

    def _aim(self) -> Pick:
        return self._estimable().greedy() if self._for_recommending else self._estimable().aim

    def _estimable(self) -> Whitened:
        if not self._posterior.estimable:
            raise PmcaError("the model is not estimable yet: it needs more runs")
        return self._whitened

    def __repr__(self) -> str:
        return f"State(round={self.round})"
