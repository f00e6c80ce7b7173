"""`Learner`: ask for a run, tell its result, and stop when the recommendation can be trusted."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import values
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.inference.evidence import ErrorProbability
from pmca_sdp.inference.state import RecommendationRule, State, inquiry_of
from pmca_sdp.models.belief import check_learnable
from pmca_sdp.models.kinds import model_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.problem.arrays import LARGEST, Array, as_count, as_number
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import check_asks_for_the_best, without_response
from pmca_sdp.rules.registry import PolicySource, policy_of, sampler_of, stopping_of
from pmca_sdp.rules.stopping import StoppingRule, as_delta


def random_streams(seed: int | None) -> list[np.random.Generator]:
    """Independent generators for the policy and for a simulation's noise."""
    return np.random.default_rng(None if seed is None else as_count(seed, "seed", 0)).spawn(2)


class Learner:
    """Chooses runs one at a time, to find a setting within ε of the best.

    `policy` is "pmca", "pmca-theory", "track", "greedy", "mvr", "uniform", "g-optimal", "lingape",
    "rage", "top-two", a configured `PMCA`, a function of the state, or an object with
    `start(problem, rng)`. `stopping` overrides the problem's: "guarded", "sharp", "proved",
    "posterior", "covering", "anytime", a configured `Anytime`, or an object with
    `should_stop(state, delta)`. So does `recommendation`: "greedy", "best", a setting, or an object
    with `recommend(state)`. `tol`, `time_limit` and `solver` apply to preparing the sets, and to
    each certificate.

    Under a flat prior, its first runs make the model estimable. Its memory does not grow with
    its runs, and it can be pickled at any point.

    >>> learner = Learner("arc", seed=0)
    >>> x = learner.ask()
    >>> learner.tell(x, 0.9)
    >>> learner.should_stop(delta=0.05)
    False
    """

    def __init__(
        self,
        problem: ProblemSource,
        *,
        policy: PolicySource = "pmca",
        stopping: str | StoppingRule | None = None,
        recommendation: str | ArrayLike | RecommendationRule | None = None,
        seed: int | None = 0,
        tol: float = TOL,
        time_limit: float | None = TIME_LIMIT,
        solver: str = "auto",
    ) -> None:
        Options.start(tol, time_limit, solver)
        loaded, policy = without_response(load_problem(problem)), policy_of(policy)
        check_asks_for_the_best(loaded, "a learner finds")
        options = partial(Options.start, tol, time_limit, solver)
        self._surface = surface = Surface(loaded, options)
        check_learnable(loaded, surface.space)
        self._factors, self._shape = loaded.arms.factors, (loaded.arms.dim,)
        nowhere = Layout.of(np.empty((0, loaded.arms.terms.dim)), 0)
        posterior = model_of(surface).fit(nowhere, np.empty(0), np.empty((0, 0)))
        self._state = State(inquiry_of(posterior, recommendation, options))
        self._stopping, rng = stopping_of(stopping, loaded), random_streams(seed)[0]
        self._sampler = sampler_of(policy, loaded, rng) if surface.space.rank else None
        self._opening: list[Array] = []

    @property
    def state(self) -> State:
        """A read-only view: the round, the posterior, ζ and the worst challenger."""
        return self._state

    def ask(self) -> Array:
        """The setting to run next. It may be asked again before the result is told."""
        if self._sampler is None or not self._state.whitened.posterior.estimable:
            return self._factors.decode(self._opening_run())
        return self._sampler.ask(self._state)

    def tell(self, x: ArrayLike, response: float) -> None:
        """Record the response at the setting `x`, whether or not it was asked for.

        Bad input raises `InputError` and leaves the learner as it was.
        """
        setting = self._factors.encode(self._setting(x, "x"))
        self._state._inquiry = self._state.whitened.after(setting, as_number(response, "response"))

    def recommend(self) -> Array:
        """The setting to use, if the experiment ended now."""
        point = self._state.whitened.certified
        return self._factors.decode(
            self._surface.space.targets.geometry.to_user(point[None])[0].copy()
        )

    def error_probability(self) -> ErrorProbability:
        """The posterior chance that the recommendation is not ε-optimal: bounds and an estimate."""
        return self._state.error_probability()

    def shortfall(self, delta: float = 0.05) -> float:
        """With posterior chance 1 − δ, the recommendation is within this of the best.

        It is an estimate, by seeded sampling, and is infinite while there is no posterior.
        """
        return self._state.whitened.shortfall(as_delta(delta))

    def should_stop(self, delta: float = 0.05) -> bool:
        """Whether the stopping rule is satisfied at the error level `delta`."""
        return bool(self._stopping.should_stop(self._state, as_delta(delta)))

    def _setting(self, value: Any, key: str) -> Array:
        plain = type(value) is np.ndarray and value.shape == self._shape and value.dtype == float
        if (
            plain
            and self._factors.plain
            and value.flags.carray
            and math.hypot(*value.tolist()) < LARGEST
        ):
            return cast(Array, value)
        return values.settings(value, key, self._factors, False)

    def _opening_run(self) -> Array:
        """The next of a few arms that together measure every direction still unmeasured."""
        arms = self._surface.space.arms
        if not self._opening:
            points = arms.geometry.spanning(arms.degree)
            if self._surface.space.rank > 0:
                points = points[
                    pivots(arms(points) @ self._state.whitened.posterior.unmeasured().T)
                ]
            self._opening = list(arms.geometry.to_user(points[::-1]))
        return self._opening.pop().copy()

    def __repr__(self) -> str:
        return f"Learner({self._surface.problem!r}, runs={self._state.runs})"
