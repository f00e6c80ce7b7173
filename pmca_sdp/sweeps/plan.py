"""What a sweep is asked to do, checked before any of it is done."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.arrays import as_choice, as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, check_asks_for_the_best, goal_sign, true_reward
from pmca_sdp.problem.release import VERSION
from pmca_sdp.rules.registry import STOPPING, PolicySource
from pmca_sdp.rules.stopping import as_delta
from pmca_sdp.sweeps.policies import NamedPolicy, find_policy

Problems = ProblemSource | Iterable[ProblemSource] | Mapping[str, ProblemSource]
Policies = PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource]


class Key(NamedTuple):
    """Which run: the problem's label, the policy's name and the seed."""

    problem: str
    policy: str
    seed: int

    def __str__(self) -> str:
        return f"{self.problem}, policy {self.policy}, seed {self.seed}"


@dataclass(frozen=True)
class Protocol:
    """What all runs share. Runs under different rounds or rules cannot be compared."""

    rounds: int
    delta: float | None
    #: None with a `delta` is each problem's own rule, where those differ.
    stopping: str | None
    #: The release that makes the new runs. Another may draw other points from the same seed.
    version: str


@dataclass(frozen=True)
class Truth:
    """What a problem's runs are measured against: τ* with its interval, and the best response."""

    lower: float
    tau: float
    status: str
    #: In the sign that is maximised.
    best: float


@dataclass(frozen=True, eq=False)
class Agenda:
    """Every policy on every problem, with the seeds 0 to `seeds` − 1."""

    problems: dict[str, Problem]
    policies: dict[str, NamedPolicy]
    seeds: int
    protocol: Protocol

    def runs(self) -> Iterator[Key]:
        """The runs, in the order of the table."""
        for problem in self.problems:
            for policy in self.policies:
                for seed in range(self.seeds):
                    yield Key(problem, policy, seed)

    def __len__(self) -> int:
        return len(self.problems) * len(self.policies) * self.seeds


def make_plan(
    problems: Problems,
    policies: Policies,
    *,
    rounds: int,
    seeds: int,
    delta: float | None = None,
    stopping: str | None = None,
) -> Agenda:
    """Load the problems and find the policies, each under its label."""
    if delta is not None:
        delta, stopping = (
            as_delta(delta),
            stopping and as_choice(stopping, "stopping", (*STOPPING,)),
        )
    elif stopping is not None:
        raise InputError("stopping: needs delta, the error level to stop at")
    # A problem's own table is a dict too.
    alone = isinstance(problems, Mapping) and ("arms" in problems or "epsilon" in problems)
    sources = _labelled([problems] if alone else problems, "problem", _label)
    if not isinstance(problems, Mapping) and len({Path(k).stem for k in sources}) == len(sources):
        sources = {Path(label).stem: source for label, source in sources.items()}
    loaded = {label: _simulable(label, source) for label, source in sources.items()}
    if delta is not None and len(own := {each.stopping for each in loaded.values()}) == 1:
        stopping = stopping or own.pop()
    protocol = Protocol(as_count(rounds, "rounds"), delta, stopping or None, VERSION)
    found = {
        name: find_policy(each, name) for name, each in _labelled(policies, "policy", _name).items()
    }
    return Agenda(loaded, found, as_count(seeds, "seeds"), protocol)


def as_text(problem: Problem) -> str:
    """The problem as self-contained JSON, the same whatever its file's comments and order."""
    return json.dumps(_sorted(problem.to_dict()))


def _sorted(value: Any, key: str = "") -> Any:
    """Tables with their keys in order, but for `factors`, whose order is that of the variables."""
    if isinstance(value, list):
        return list(map(_sorted, value)) if key in ("pieces", "constraints") else value
    if not isinstance(value, dict):
        return value
    if key == "factors":
        return {name: _sorted(table) for name, table in value.items()}
    return {name: _sorted(value[name], name) for name in sorted(value)}


def find_truth(problem: Problem) -> Truth:
    """Solve a problem."""
    result = solve_with(problem, "auto", Options.start())
    checker = Checker.of(problem, Options.start())
    top = checker.space.targets.geometry.to_user(checker.question.top.point[None])[0]
    best = goal_sign(problem) * float(true_reward(problem)(top))
    return Truth(result.lower, result.tau, result.status, best)


def _labelled(given: Any, key: str, label: Callable[[Any, int], str]) -> dict[str, Any]:
    """One thing, a list of them or a dict, as a dict."""
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    else:
        several = isinstance(given, Iterable) and not isinstance(given, str)
        pairs = [(label(item, k), item) for k, item in enumerate(given if several else [given], 1)]
    if not pairs:
        raise InputError(f"{key}: a sweep needs at least one")
    name, count = Counter(name for name, _ in pairs).most_common(1)[0]
    if count > 1:
        named = all(isinstance(item, str) for _, item in pairs)
        advice = "; to tell them apart, give a dict that names each" * (not named)
        raise InputError(f"{key} {shorten(name)}: is given twice{advice}")
    return dict(pairs)


def _label(problem: Any, place: int) -> str:
    return os.fspath(problem) if isinstance(problem, str | os.PathLike) else f"problem {place}"


def _name(policy: Any, place: int) -> str:
    return policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)


def _simulable(label: str, source: ProblemSource) -> Problem:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else label
    try:
        problem = load_problem(source)
    except InputError as error:
        cause = error.args[0]
        named = cause.startswith(shorten(name, 300))
        raise InputError(cause if named else f"{name}: {cause}") from None
    with within(name):
        check_asks_for_the_best(problem, "a comparison finds")
        true_reward(problem)
    return problem
