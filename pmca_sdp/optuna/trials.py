"""An Optuna study's trials as runs, and the batches that are planned for those to come.

The sampler keeps no state of its own. The trial that finds no setting planned for it plans a batch,
and stores that among its own attributes. The k-th trial after it takes the k-th setting, so workers
need no lock to share a batch, and a resumed study goes on where it was.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from pmca_sdp.formats.wording import listing, within
from pmca_sdp.optuna.parameters import to_value, varying
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, measures_the_goal
from pmca_sdp.problem.tolerances import SAME_SETTING
from pmca_sdp.study.records import Run

#: The key of a batch among a trial's system attributes: a dict of values for each setting.
BATCH = "pmca:batch"
# A running trial counts as abandoned once this many later ones have ended, for each that runs.
_OVERTAKEN = 3

Setting = tuple[float, ...]


@dataclass(frozen=True)
class Trials:
    """A study's trials, in the order of their numbers."""

    problem: Problem
    trials: Sequence[FrozenTrial]

    def batch_of(self, number: int) -> range:
        """The numbers of the trials that share this one's batch. It is empty if there is none."""
        planners = (
            each for each in reversed(self.trials[: number + 1]) if BATCH in each.system_attrs
        )
        if (first := next(planners, None)) is not None:
            numbers = range(first.number, first.number + len(first.system_attrs[BATCH]))
            if number in numbers:
                return numbers
        return range(0)

    def planned(self, number: int) -> Setting | None:
        """The setting that was planned for a trial, if it was planned for these factors."""
        if not (numbers := self.batch_of(number)):
            return None
        row = self.trials[numbers.start].system_attrs[BATCH][number - numbers.start]
        names = self.problem.arms.variables
        return tuple(row[name] for name in names) if row.keys() == set(names) else None

    def done(self) -> list[Run]:
        """A run for each trial with a result. A run's number is its trial's."""
        runs = []
        for trial in filter(has_result, self.trials):
            with within(f"trial {trial.number}"):
                runs.append(Run(trial.number, self._setting(trial), self._responses(trial)))
        return runs

    def pending(self, before: int, ranges: Array) -> list[Run]:
        """The runs that planning should count on, although they have no result.

        They are the running trials. They are also those that failed where one had failed before, so
        that such a place is not tried without end.
        """
        earlier = self.trials[:before]
        running = sum(each.state == TrialState.RUNNING for each in earlier)
        runs, failures = [], list[Setting]()
        for trial in earlier:
            if has_result(trial) or (setting := self._expected(trial)) is None:
                continue
            if trial.state.is_finished():
                gaps = np.abs(np.reshape(failures, (-1, len(setting))) - setting)
                counts = bool(np.all(gaps <= SAME_SETTING * ranges, axis=1).any())
                failures.append(setting)
            else:
                ended = sum(each.state.is_finished() for each in earlier[trial.number :])
                counts = ended <= _OVERTAKEN * running
            if counts:
                runs.append(Run(trial.number, setting, asked=True))
        return runs

    def _expected(self, trial: FrozenTrial) -> Setting | None:
        """Where a trial without a result is, or was to be."""
        if trial.params.keys() >= set(self.problem.arms.variables):
            return self._setting(trial)
        return self.planned(trial.number)

    def _setting(self, trial: FrozenTrial) -> Setting:
        factors = self.problem.arms.factors
        names = {factor.name for factor in factors}
        if odd := (names - trial.params.keys()) | (varying(trial.distributions).keys() - names):
            raise InputError(
                f"every trial must suggest just the factors {listing(sorted(names))}, but this one "
                f"differs in `{min(odd)}`"
            )
        return tuple(
            to_value(f, trial.params[f.name], trial.distributions[f.name]) for f in factors
        )

    def _responses(self, trial: FrozenTrial) -> dict[str, float]:
        responses = (
            {self.problem.response: trial.values[0]} if measures_the_goal(self.problem) else {}
        )
        for name in self.problem.limits:
            value = trial.user_attrs.get(name)
            if name in responses:
                continue
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(
                    f"`{name}` has a limit, so the objective must give its number with "
                    f'trial.set_user_attr("{name}", value)'
                )
            responses[name] = float(value)
        return responses


def has_result(trial: FrozenTrial) -> bool:
    """Whether it ended with a finite value. That of a pruned trial is of another quantity."""
    return trial.state == TrialState.COMPLETE and math.isfinite(trial.values[0])
