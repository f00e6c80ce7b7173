"""`Sampler`: a study's planner and its verdict, on Optuna's trials and in Optuna's storage."""

import copy
import json
import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from pmca_sdp.api.publishing import published
from pmca_sdp.api.study_results import StudyStatus
from pmca_sdp.formats import values
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.formats.wording import listing
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.optuna.parameters import factor_keys, to_parameter, varying
from pmca_sdp.optuna.trials import BATCH, Trials, has_result
from pmca_sdp.problem.errors import InputError, PmcaError
from pmca_sdp.problem.options import TIME_LIMIT, Options
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import trial_columns
from pmca_sdp.rules.registry import study_rule
from pmca_sdp.rules.stopping import StoppingRule, as_delta
from pmca_sdp.study.amending.problems import check_problem, unusable
from pmca_sdp.study.assessment import assess
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning.asking import next_runs
from pmca_sdp.study.planning.budget import Budget
from pmca_sdp.study.records import Run, settings_of
from pmca_sdp.study.status import CONFIRM, CONTINUE, STOP
from pmca_sdp.study.telling.faults import faults

#: The key of the latest verdict among the study's user attributes.
VERDICT = "pmca_verdict"
_GO_ON = (CONTINUE, CONFIRM)
#: Keys that cannot be checked before the factors are known.
_ON_FACTORS = {"prior", "cost", "noise_scale", "objective", "recommendation", "targets", "limits"}
# One thread plans while the others wait for its batch.
_planning = threading.RLock()


class Sampler(BaseSampler):
    """Plans an Optuna study's trials, and stops it once a setting is within ε of the best.

    `problem` is a study's problem, whose goal is the Optuna study's direction. It may be as short
    as `{"epsilon": 0.5}`: without factors it takes them from `search_space`, or else from the first
    trial that completes, and its terms are quadratic unless it states `features`. Trials before
    that one are random, from `seed`. A response with a limit is the trial's user attribute of that
    name. `delta`, `stopping` and `time_limit` are as for `Study.status`.

    A trial that fails, is pruned or has an infinite value gives no result. Trials may run at once,
    in threads or in processes that share a storage.

    >>> import optuna
    >>> study = optuna.create_study(direction="maximize", sampler=Sampler({"epsilon": 0.5}))
    """

    def __init__(
        self,
        problem: ProblemSource,
        *,
        search_space: Mapping[str, BaseDistribution] | None = None,
        delta: float = 0.05,
        stopping: str | StoppingRule | None = None,
        time_limit: float | None = TIME_LIMIT,
        seed: int | None = 0,
    ) -> None:
        self._delta, self._stopping, self._time_limit = as_delta(delta), stopping, time_limit
        self._seed, self._space = seed, None if search_space is None else varying(search_space)
        arms = problem.get("arms", {}) if isinstance(problem, Mapping) else None
        self._is_open = isinstance(arms, Mapping) and arms.keys() <= {"features", "constraints"}
        if isinstance(problem, Mapping) and self._is_open:
            self._keys = dict(plain(problem))
            if arms and "constraints" in arms and search_space is None:
                raise InputError(
                    "arms.constraints: the first trial could not keep them while the factors are "
                    "unknown; give `search_space`, or the problem's `factors`"
                )
        elif search_space is not None:
            raise InputError("search_space: the problem declares its factors, so leave it out")
        else:
            self._keys = load_problem(problem).to_dict()
        # Bad keys are refused now, and not after the first trial.
        if not self._is_open or self._space:
            self._completed(self._keys.get("goal", "maximize"), self._space or {})
        else:
            stand_in = {"arms": {"kind": "box", "lower": [0], "upper": [1]}}
            load_problem({k: v for k, v in self._keys.items() if k not in _ON_FACTORS} | stand_in)

    def status(self, study: Study) -> StudyStatus:
        """The verdict on the study's trials, with the best setting and its risk."""
        return self._status(study, _trials_of(study))

    def best_params(self, study: Study) -> dict[str, Any]:
        """The parameters that the fit recommends. `study.best_params` are the luckiest trial's."""
        status = self.status(study)
        if status.best is None:
            raise PmcaError(f"there is no setting to recommend: {dict(status._lines())['Verdict']}")
        last = next(filter(has_result, reversed(_trials_of(study))))
        best = dict(last.params)
        for factor in status._about[0].arms.factors:
            shown = status.best[factor.name]
            value = shown if factor.is_number else values.level(factor, shown)
            best[factor.name] = to_parameter(factor, value, last.distributions[factor.name])
        return best

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """None: a setting is planned whole, and handed out one parameter at a time."""
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Nothing, since that space is empty."""
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """One parameter of the setting that is planned for this trial."""
        with _planning:
            trials = _trials_of(study)
            surface = self._surface(study, trials)
            if surface is None:
                return self._at_random(study, trial, param_name, param_distribution)
            known = Trials(surface.problem, trials)
            setting = known.planned(trial.number) or self._plan(study, trial, surface, known)
        factors = surface.problem.arms.factors
        for factor, value in zip(factors, setting, strict=True):
            if factor.name == param_name:
                self._check_unchanged(trials, param_name, param_distribution)
                return to_parameter(factor, value, param_distribution)
        raise InputError(
            f"{param_name}: is not one of the factors {listing(f.name for f in factors)}; every "
            "trial must suggest the same parameters"
        )

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Look at the verdict when a batch ends, and stop the study unless it says to go on."""
        self._raise_error_if_multi_objective(study)
        # The storage does not have this trial's end yet.
        ended, storage, key = copy.copy(trial), study._storage, study._study_id
        ended.state, ended.values = state, values
        with _planning:
            trials = [ended if t.number == trial.number else t for t in _trials_of(study)]
            if (surface := self._surface(study, trials)) is None:
                return
            batch = Trials(surface.problem, trials).batch_of(trial.number)
            goes_on = storage.get_study_user_attrs(key).get(VERDICT, CONTINUE) in _GO_ON
            if goes_on and batch and not _ends(batch, trial.number, trials):
                return
            status = self._status(study, trials)
            storage.set_study_user_attr(key, VERDICT, status.verdict)
        if status.verdict not in _GO_ON:
            if status.verdict != STOP:
                logging.getLogger("pmca_sdp").warning("%s", dict(status._lines())["Verdict"])
            # With `ask` and `tell` there is no loop to stop.
            with suppress(RuntimeError):
                study.stop()

    def _surface(self, study: Study, trials: Sequence[FrozenTrial]) -> Surface | None:
        """The problem with this study's direction and factors, or None until those are known."""
        self._raise_error_if_multi_objective(study)
        goal = "maximize" if study.direction == StudyDirection.MAXIMIZE else "minimize"
        if self._keys.get("goal", goal) != goal:
            raise InputError(
                f"goal: the problem's is to {self._keys['goal']}, but the study's direction is "
                f"to {goal}"
            )
        space = self._space_of(trials) if self._is_open else {}
        return None if space is None else self._completed(goal, space)

    def _completed(self, goal: str, space: Mapping[str, BaseDistribution]) -> Surface:
        keys: dict[str, Any] = self._keys | {"goal": goal}
        if self._is_open:
            factors = {name: factor_keys(name, each) for name, each in space.items()}
            keys["arms"] = {"features": "quadratic", "factors": factors} | keys.get("arms", {})
        return _surface_of(json.dumps(keys))

    def _space_of(self, trials: Sequence[FrozenTrial]) -> Mapping[str, BaseDistribution] | None:
        spaces = (varying(trial.distributions) for trial in trials if has_result(trial))
        return self._space or next(spaces, None)

    def _check_unchanged(
        self, trials: Sequence[FrozenTrial], name: str, now: BaseDistribution
    ) -> None:
        """A wider range than was planned for would make the verdict one on a part of it."""
        if self._is_open and (space := self._space_of(trials)) and space[name] != now:
            raise InputError(
                f"{name}: is suggested from {now!r}, but was from {space[name]!r}; to change it, "
                "give the sampler the new `search_space`"
            )

    def _at_random(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        """The same whichever worker draws it, and unlike any other trial's or parameter's."""
        place = (trial.number, len(trial.params))
        seed = None if self._seed is None else hash((self._seed, *place)) % 2**32
        return RandomSampler(seed).sample_independent(study, trial, name, distribution)

    def _plan(
        self, study: Study, trial: FrozenTrial, surface: Surface, known: Trials
    ) -> tuple[float, ...]:
        """Plan and store a batch that starts at this trial, and return its first setting."""
        problem, runs = surface.problem, _done(surface, known)
        pending = known.pending(trial.number, surface.shown_ranges)
        # Trials in flight must not use up the budget before the verdict can say that it is spent.
        settings = problem.arms.factors.encode(settings_of([*runs, *pending], problem.arms.dim))
        pending = [] if Budget(surface, settings).empty else pending
        rule, options = (
            study_rule(self._stopping, problem),
            Options.start(time_limit=self._time_limit),
        )
        with one_thread_if_small(problem.arms):
            asked = next_runs(surface, [*runs, *pending], None, rule, self._delta, options)[0]
        rows = [dict(zip(problem.arms.variables, run.setting, strict=True)) for run in asked]
        study._storage.set_trial_system_attr(trial._trial_id, BATCH, rows)
        return asked[0].setting

    def _status(self, study: Study, trials: Sequence[FrozenTrial]) -> StudyStatus:
        if (surface := self._surface(study, trials)) is None:
            raise PmcaError("no trial has completed, so the factors are not known yet")
        runs = _done(surface, Trials(surface.problem, trials))
        with one_thread_if_small(surface.problem.arms):
            joint = Joint.of(surface, runs, Options.start(time_limit=self._time_limit))
            return published(StudyStatus, assess(joint, runs, self._stopping, self._delta, ()))


def _trials_of(study: Study) -> list[FrozenTrial]:
    """All of them, from the storage as Optuna's own samplers use it. A pruner may give a sampler
    a view of the study that has only some of its trials, and none of its attributes.
    """
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


@lru_cache(maxsize=8)
def _surface_of(keys: str) -> Surface:
    problem = load_problem(json.loads(keys))
    if problem.block or trial_columns(problem):
        raise InputError("block: Optuna's trials have no blocks, and no column of `trials`")
    check_problem(surface := Surface(problem))
    return surface


def _done(surface: Surface, known: Trials) -> list[Run]:
    """The runs with results. Raises if the model cannot take one."""
    runs = known.done()
    for run, _, cause in faults(surface, runs):
        raise InputError(f"trial {run.number}: {cause}")
    if runs and (cause_found := unusable(surface, runs)):
        raise InputError(f"a trial cannot count in the model: {cause_found}")
    return runs


def _ends(batch: range, number: int, trials: Sequence[FrozenTrial]) -> bool:
    """Whether this trial is the last of its batch to start, or the last to finish."""
    begun = trials[batch.start : batch.stop]
    return number == batch[-1] or (
        len(begun) == len(batch) and all(t.state.is_finished() for t in begun)
    )
