"""What a sweep is asked to do, checked before any of it is done."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.arrays import as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import (
    Problem,
    asks_for_the_best,
    goal_sign,
    true_reward,
    true_rewards,
)
from pmca_sdp.problem.release import VERSION
from pmca_sdp.rules.registry import PolicySource
from pmca_sdp.sweeps.entries import Entry, entries_of, labelled

Problems = ProblemSource | Iterable[ProblemSource] | Mapping[str, ProblemSource]
Policies = PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource]


class Key(NamedTuple):
    """Which run: the problem's label, the entry's label and the seed."""

    problem: str
    policy: str
    seed: int

    def __str__(self) -> str:
        return f"{self.problem}, policy {self.policy}, seed {self.seed}"


@dataclass(frozen=True)
class Protocol:
    """What all runs share. Runs under different rounds or rules cannot be compared."""

    rounds: int
    #: None if there is none, or if each entry has its own.
    delta: float | None
    #: None with a `delta` is each problem's own rule, where those differ, or each entry's.
    stopping: str | None
    #: The release that makes the new runs. Another may draw other points from the same seed.
    version: str


@dataclass(frozen=True)
class Truth:
    """What a problem's runs are measured against: τ* with its interval, and the best response."""

    lower: float
    tau: float
    status: str
    #: In the sign that is maximised. Other questions count from it, so there it is 0.
    best: float


@dataclass(frozen=True, eq=False)
class Agenda:
    """Every entry on every problem, with the seeds 0 to `seeds` − 1."""

    problems: dict[str, Problem]
    entries: dict[str, Entry]
    seeds: int
    protocol: Protocol

    @property
    def stops(self) -> bool:
        """Whether the runs end by a stopping rule."""
        return any(entry.delta.given for entry in self.entries.values())

    def runs(self) -> Iterator[Key]:
        """The runs, in the order of the table."""
        for problem in self.problems:
            for policy in self.entries:
                for seed in range(self.seeds):
                    yield Key(problem, policy, seed)

    def __len__(self) -> int:
        return len(self.problems) * len(self.entries) * self.seeds


def make_plan(
    problems: Problems,
    policies: Policies,
    *,
    rounds: int,
    seeds: int,
    delta: Any = None,
    stopping: Any = None,
    noise: Any = None,
) -> Agenda:
    """Load the problems and find the entries, each under its label."""
    # A problem's own table is a dict too.
    alone = isinstance(problems, Mapping) and ("arms" in problems or "epsilon" in problems)
    sources = labelled([problems] if alone else problems, "problem", _label)
    if not isinstance(problems, Mapping) and len({Path(k).stem for k in sources}) == len(sources):
        sources = {Path(label).stem: source for label, source in sources.items()}
    loaded = {label: _simulable(label, source) for label, source in sources.items()}
    entries = entries_of(policies, stopping, delta, noise)
    first = next(iter(entries.values()))
    level, rule = (None if each.listed else each.given for each in (first.delta, first.stopping))
    own = {each.stopping for each in loaded.values()}
    if delta is not None and stopping is None and len(own) == 1:
        rule = own.pop()
    protocol = Protocol(as_count(rounds, "rounds"), level, rule, VERSION)
    return Agenda(loaded, entries, as_count(seeds, "seeds"), protocol)


def as_text(problem: Problem) -> str:
    """The problem as self-contained JSON, the same whatever its file's comments and order."""
    return json.dumps(_sorted(problem.to_dict()))


def _sorted(value: Any, key: str = "") -> Any:
    """Tables with their keys in order, but for `factors` and `limits`, whose order counts."""
    if isinstance(value, list):
        return list(map(_sorted, value)) if key in ("pieces", "constraints") else value
    if not isinstance(value, dict):
        return value
    if key in ("factors", "limits"):
        return {name: _sorted(table) for name, table in value.items()}
    return {name: _sorted(value[name], name) for name in sorted(value)}


def find_truth(problem: Problem) -> Truth:
    """Solve a problem."""
    result = solve_with(problem, "auto", Options.start())
    if not asks_for_the_best(problem):
        return Truth(result.lower, result.tau, result.status, 0.0)
    checker = Checker.of(problem, Options.start())
    top = checker.space.targets.geometry.to_user(checker.question.top.point[None])[0]
    best = goal_sign(problem) * float(problem._link.mean(true_reward(problem)(top)))
    return Truth(result.lower, result.tau, result.status, best)


def _label(problem: Any, place: int) -> str:
    return os.fspath(problem) if isinstance(problem, str | os.PathLike) else f"problem {place}"


def _simulable(label: str, source: ProblemSource) -> Problem:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else label
    try:
        problem = load_problem(source)
    except InputError as error:
        cause = error.args[0]
        named = cause.startswith(shorten(name, 300))
        raise InputError(cause if named else f"{name}: {cause}") from None
    with within(name):
        true_rewards(problem)
    return problem
