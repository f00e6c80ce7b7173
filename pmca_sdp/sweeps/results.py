"""A finished sweep: its tidy table, its summary, and curves with confidence bands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pmca_sdp.problem.arrays import Array
from pmca_sdp.sweeps.plan import Agenda, Key, Truth
from pmca_sdp.sweeps.runs import Trial

_COLUMNS = (
    *("problem", "policy", "seed", "round"),
    *("gamma", "tau", "ratio", "log_error", "regret", "stopped"),
)
_CHOICES = ("stopping", "delta", "noise")


@dataclass(frozen=True, eq=False)
class Band:
    """A mean at each round, with its 95% confidence interval. NaN marks where there is none."""

    rounds: Array
    mean: Array
    lower: Array
    upper: Array


def band(rounds: Array, samples: Array) -> Band:
    """Student's interval for the mean of each column. Each row is one seed."""
    count = len(samples)
    finite = np.where(np.isfinite(samples), samples, np.nan)
    mean = finite.mean(axis=0)
    half = np.full_like(mean, np.nan)
    if count > 1:
        half = stdtrit(count - 1, 0.975) * finite.std(axis=0, ddof=1) / math.sqrt(count)
    return Band(rounds, mean, mean - half, mean + half)


@dataclass(frozen=True)
class Summary:
    """One entry on one problem, at the last round of each run."""

    problem: str
    policy: str
    runs: int
    median_ratio: float
    worst_ratio: float
    mean_log_error: float
    #: The runs whose last answer is wrong.
    wrong: int
    stopped: int
    median_rounds: float
    stopping: str | None
    delta: float | None
    noise: str | None


@dataclass(frozen=True, eq=False)
class Results:
    """Every run of a plan. `reused` of them were already in the folder."""

    plan: Agenda
    truths: dict[str, Truth]
    runs: dict[Key, Trial]
    reused: int

    def versions(self) -> list[str]:
        """The releases that made the runs."""
        return sorted({run.version for run in self.runs.values()})

    def columns(self) -> tuple[str, ...]:
        """The table's header. It ends in whatever the entries list, and in the release if mixed."""
        entry = next(iter(self.plan.entries.values()))
        listed = [name for name in _CHOICES if getattr(entry, name).listed]
        return (*_COLUMNS, *listed, *["version"] * (len(self.versions()) > 1))

    def rows(self) -> Iterator[tuple[object, ...]]:
        """One row for each run and checkpoint, in an order that the plan fixes."""
        more = self.columns()[len(_COLUMNS) :]
        for key in self.plan.runs():
            run, tau = self.runs[key], self.truths[key.problem].tau
            ratios, regrets = self._ratios(run), self._regrets(run)
            names = key.problem, self.plan.entries[key.policy].name, key.seed
            own = self._choices(key.problem, key.policy) | {"version": run.version}
            for k, t in enumerate(run.rounds):
                stopped = int(run.stopped and t == run.rounds[-1])
                measured = run.gamma[k], tau, ratios[k], run.log_error[k], regrets[k]
                yield (*names, t, *measured, stopped, *(own[name] for name in more))

    def summaries(self) -> list[Summary]:
        """A summary for each problem and entry."""
        plan = self.plan
        return [self._summary(label, name) for label in plan.problems for name in plan.entries]

    def _choices(self, problem: str, label: str) -> dict[str, Any]:
        entry, own = self.plan.entries[label], self.plan.problems[problem].stopping
        stopping = (entry.stopping.name or own) if self.plan.stops else None
        return {"stopping": stopping, "delta": entry.delta.given, "noise": entry.noise.name}

    def of(self, problem: str, policy: str) -> list[Trial]:
        """The runs of one policy on one problem, by seed."""
        return [self.runs[Key(problem, policy, seed)] for seed in range(self.plan.seeds)]

    def bands(self, problem: str, policy: str) -> tuple[Band, Band]:
        """The bands of log(Γ*/τ*) and of log pₜ.

        They cover the checkpoints that every seed reached, since the runs that go on after
        others have stopped are not a fair sample.
        """
        runs = self.of(problem, policy)
        shared = sorted(set.intersection(*(set(run.rounds) for run in runs)))
        rounds, count = np.array(shared, dtype=float), len(shared)
        ratios = np.array([self._ratios(run)[:count] for run in runs])
        log_errors = np.array([run.log_error[:count] for run in runs])
        return band(rounds, np.log(np.where(ratios > 0, ratios, np.nan))), band(rounds, log_errors)

    def _ratios(self, run: Trial) -> list[float]:
        tau = self.truths[run.key.problem].tau
        return [gamma / tau if 0 < tau < math.inf else math.nan for gamma in run.gamma]

    def _regrets(self, run: Trial) -> list[float]:
        best = self.truths[run.key.problem].best
        return list(np.maximum(0.0, best - np.array(run.response)).tolist())

    def _summary(self, problem: str, policy: str) -> Summary:
        runs = self.of(problem, policy)
        ratios = [self._ratios(run)[-1] for run in runs]
        allowed = self.plan.problems[problem].epsilon + 1e-12 * abs(self.truths[problem].best)
        return Summary(
            problem,
            self.plan.entries[policy].name,
            runs=len(runs),
            median_ratio=float(np.median(ratios)),
            worst_ratio=float(np.max(ratios)),
            mean_log_error=float(np.mean([run.log_error[-1] for run in runs])),
            wrong=sum(
                self._regrets(run)[-1] > allowed if run.correct is None else not run.correct
                for run in runs
            ),
            stopped=sum(run.stopped for run in runs),
            median_rounds=float(np.median([run.rounds[-1] for run in runs])),
            **self._choices(problem, policy),
        )
