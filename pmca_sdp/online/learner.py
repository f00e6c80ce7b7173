"""`Learner`: ask for a run, tell its result, and stop when the recommendation can be trusted."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import labels, values
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.inference.averaged.sampled import Sampled
from pmca_sdp.inference.evidence import ErrorProbability
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.state import RecommendationRule, State, inquiry_of
from pmca_sdp.models.belief import check_learnable
from pmca_sdp.models.kinds import model_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.online.answers import answer_of, one_run, several_runs
from pmca_sdp.online.pending import Pending
from pmca_sdp.online.refitting import Ledger, check_for_a_learner
from pmca_sdp.online.weighing import Weighing
from pmca_sdp.problem.arrays import LARGEST, Array, as_count, as_number
from pmca_sdp.problem.errors import InputError, PmcaError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import (
    Planned,
    Problem,
    asks_for_the_best,
    goal_sign,
    links_of,
    planned_at,
    responses_of,
    without_response,
)
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.results.regions import Within
from pmca_sdp.rules.pmca import PMCA
from pmca_sdp.rules.registry import POLICIES, PolicySource, policy_of, sampler_of, stopping_of
from pmca_sdp.rules.stopping import StoppingRule, as_delta


def random_streams(seed: int | None) -> list[np.random.Generator]:
    """Independent generators for the policy and for a simulation's noise."""
    return np.random.default_rng(None if seed is None else as_count(seed, "seed", 0)).spawn(2)


class Learner:
    """Chooses the runs that answer a problem's question, such as which setting is best.

    `policy` is "pmca", "pmca-theory", "track", "greedy", "mvr", "uniform", "g-optimal", "lingape",
    "rage", "top-two", a configured `PMCA`, a function of the state, or an object with
    `start(problem, rng)`. `stopping` overrides the problem's: "guarded", "sharp", "proved",
    "posterior", "covering", "anytime", a configured `Anytime`, or an object with
    `should_stop(state, delta)`. So does `recommendation`: "greedy", "best", a setting, or an object
    with `recommend(state)`. `tol`, `time_limit` and `solver` apply to preparing the sets, and to
    each certificate.

    Under a flat prior, its first runs make the model estimable. Its memory does not grow with
    its runs, unless they are counts or `trust_model` is false. It can be pickled at any point.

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
        options = partial(Options.start, tol, time_limit, solver)
        self._surface = surface = Surface(loaded, options)
        check_learnable(loaded, surface.space)
        check_for_a_learner(loaded)
        self._factors, self._shape = loaded.arms.factors, (loaded.arms.dim,)
        nowhere = Layout.of(np.empty((0, loaded.arms.terms.dim)), 0)
        noise_sd = 1.0 if loaded._link.counts else loaded.noise_sd
        posterior = model_of(surface).fit(nowhere, np.empty(0), noise_sd, np.empty((0, 0)))
        self._state = State(inquiry_of(posterior, recommendation, options))
        self._stopping, rng = stopping_of(stopping, loaded), random_streams(seed)[0]
        self._sampler = sampler_of(policy, loaded, rng) if surface.space.rank else None
        self._opening: list[Array] = []
        self._pending, self._alone = Pending(), len(responses_of(loaded)) == 1
        refits = loaded.trust_model is False or any(link.bends for link in links_of(loaded))
        self._ledger = ledger = Ledger(surface) if refits else None
        self._weighing = None
        if ledger is not None and loaded.trust_model is False:
            judged = Surface(_recommending(loaded, recommendation), options)
            self._weighing = Weighing(judged, ledger, options, self._stopping)
        # A built-in policy for counts starts again at the estimate whenever the runs have doubled.
        local = loaded._link.counts and (isinstance(policy, PMCA) or policy in POLICIES.values())
        self._restart = (policy, rng, 2 * surface.space.rank) if local else None

    @property
    def state(self) -> State:
        """A read-only view: the round, the posterior, ζ and the worst challenger."""
        return self._state

    def ask(self, n: int | None = None) -> Array:
        """The setting to run next, or a row for each of `n` runs.

        Runs that were asked for and not yet told are planned around, as if each will give its
        predicted mean.
        """
        if n is not None:
            count = as_count(n, "n")
            return np.array([self.ask() for _ in range(count)])
        state, known = self._state, self._state.whitened
        if self._pending:
            state = State(self._pending.expected(known))
        if self._sampler is None or not state.whitened.posterior.estimable:
            setting = self._opening_run()
        elif known.posterior.estimable:
            weighed, dim = None, len(self._factors.columns)
            if self._weighing is not None:
                weighed = self._weighing.next_run(self._pending.settings(dim))
            setting = self._sampler.propose(state) if weighed is None else weighed.copy()
        else:
            # Nothing is known of the response yet, so the runs go where the fit would be worst.
            root = state.whitened.posterior.root
            setting = state.whitened.argmax_quadratic(root.T @ root)[0]
        self._pending.add(setting.copy())
        return self._factors.decode(setting)

    def tell(self, x: ArrayLike, response: Any) -> None:
        """Record the response at the setting `x`, whether or not it was asked for; or at each row.

        With limits, a run's responses are given by name. Bad input raises `InputError` and leaves
        the learner as it was.
        """
        problem, known = self._surface.problem, self._state.whitened
        if self._alone and isinstance(response, float):
            runs = [(self._setting(x, "x"), [as_number(response, "response")])]
        elif _is_table(x):
            settings = values.settings(x, "x", self._factors)
            responses = several_runs(_aligned(response, x), problem, len(settings), "response")
            runs = list(zip(settings, responses.tolist(), strict=True))
        else:
            runs = [(self._setting(x, "x"), one_run(response, problem, "response"))]
        encoded = [self._factors.encode(setting) for setting, _ in runs]
        told = [(setting, each) for setting, (_, each) in zip(encoded, runs, strict=True)]
        if self._ledger is not None:
            known = self._localised(self._ledger.told(known, told))
        else:
            for setting, each in told:
                known = known.after(setting, each)
        self._state._inquiry = known
        for setting in encoded:
            self._pending.settle(setting)

    def answer(self) -> Array | Within:
        """The answer, if the experiment ended now: a setting, the top few, or a region.

        While no setting seems to keep the limits, it is the one most likely to.
        """
        if (sampled := self._averaged) is None:
            return answer_of(self._state.whitened)
        points = sampled.answer if len(sampled.answer) else sampled.likeliest_to_keep[None]
        settings = self._factors.decode(self._surface.space.targets.geometry.to_user(points))
        return settings[0] if asked_by(self._surface.problem).names_a_setting else settings

    @property
    def model(self) -> str:
        """What the answer rests on: "terms", or "smooth" once those have lost."""
        return "terms" if self._averaged is None else "smooth"

    @property
    def terms_weight(self) -> float | None:
        """The chance that the terms are right: 1 if they are trusted, and None while unknown."""
        return 1.0 if self._weighing is None else self._weighing.joint.terms_weight

    @property
    def _averaged(self) -> Sampled | None:
        return None if self._weighing is None else self._weighing.averaged

    def _localised(self, known: Inquiry) -> Inquiry:
        """The inquiry whose pools value each run at the estimate, if a restart is due."""
        if self._restart is None or self._ledger is None or not known.posterior.estimable:
            return known
        (policy, rng, due), problem = self._restart, self._surface.problem
        if len(self._ledger) < due:
            return known
        estimate = Planned(goal_sign(problem) * known.posterior.mean, float(problem._link.trials))
        local = planned_at(problem, problem._link, estimate)
        self._sampler, self._restart = (
            sampler_of(policy, local, rng),
            (policy, rng, 2 * len(self._ledger)),
        )
        return self._ledger.renewed(known, Surface(local, self._surface.options))

    def recommend(self) -> Array:
        """The setting to use, if the experiment ended now."""
        problem = self._surface.problem
        if not asked_by(problem).names_a_setting:
            raise PmcaError(f'the answer to "{problem.question}" is not one setting; use `answer`')
        return cast(Array, self.answer())

    def error_probability(self) -> ErrorProbability:
        """The posterior chance that the answer is wrong: bounds and an estimate."""
        if (sampled := self._averaged) is not None:
            return ErrorProbability(-math.inf, 0.0, sampled)
        return self._state.error_probability()

    def shortfall(self, delta: float = 0.05) -> float:
        """With posterior chance 1 − δ, the recommendation is within this of the best.

        It is an estimate, by seeded sampling, and is infinite while there is no posterior.
        """
        known, problem = self._state.whitened, self._surface.problem
        if (sampled := self._averaged) is not None and asks_for_the_best(problem):
            return sampled.shortfall(as_delta(delta))
        shortfall, link = known.shortfall(as_delta(delta)), problem._link
        if not link.bends or math.isinf(shortfall):
            return shortfall
        level = known.posterior.predict(known.found_pick[1][None])[0]
        return float(abs(link.mean(level + goal_sign(problem) * shortfall) - link.mean(level)))

    def should_stop(self, delta: float = 0.05) -> bool:
        """Whether the stopping rule is satisfied at the error level `delta`."""
        if self._weighing is not None:
            return self._weighing.should_stop(as_delta(delta))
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


def _recommending(problem: Problem, rule: Any) -> Problem:
    if hasattr(rule, "recommend"):
        raise InputError(
            "recommendation: a rule of your own sees only the terms, so it needs `trust_model`"
        )
    return problem if rule is None else problem.replace(recommendation=rule)


def _is_table(x: Any) -> bool:
    """Whether `x` holds several settings: as rows, as named columns, or as a data frame."""
    if isinstance(x, Mapping):
        return any(map(labels.is_sequence, x.values()))
    if hasattr(x, "ndim"):
        return bool(x.ndim > 1 or (x.ndim == 1 and getattr(x.dtype, "names", None)))
    return labels.is_sequence(x) and all(
        labels.is_sequence(row) or isinstance(row, Mapping) for row in x
    )


def _aligned(response: Any, x: Any) -> Any:
    """Responses from pandas go with a data frame's rows by their index."""
    rows = getattr(x, "index", None)
    if (
        labels.is_sequence(rows)
        and hasattr(response, "reindex")
        and not response.index.equals(rows)
    ):
        return response.reindex(rows)
    return response
