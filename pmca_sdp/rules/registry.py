"""Every rule by name, for learners, simulations and studies. A user's own is wrapped to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import values
from pmca_sdp.inference.state import State
from pmca_sdp.problem.arrays import Array, as_choice
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, check_asks_for_the_best, links_of
from pmca_sdp.problem.tolerances import TYPED_SETTING
from pmca_sdp.rules import baselines, literature, stopping
from pmca_sdp.rules.pmca import PMCA, theory_schedule
from pmca_sdp.rules.proved import ProvedRule
from pmca_sdp.rules.sampler import Asker, Plain, Policy, SamplingRule
from pmca_sdp.rules.stopping import Stopping, StoppingRule

PolicySource = str | Policy | Callable[[State], ArrayLike]

POLICIES: dict[str, Policy] = {
    "pmca": PMCA(),
    "pmca-theory": theory_schedule(),
    "uniform": Plain(baselines.Uniform),
    "mvr": Plain(baselines.MaximumVariance),
    "track": Plain(baselines.Track),
    "greedy": Plain(baselines.Greedy),
    "g-optimal": Plain(baselines.GOptimal),
    "lingape": Plain(literature.LinGapE),
    "rage": Plain(literature.Rage),
    "top-two": Plain(literature.TopTwo),
}
#: The policy that knows θ, and so exists only in simulations.
ORACLE = "oracle"
POLICY_NAMES = (*POLICIES, ORACLE)
STOPPING: dict[str, Stopping] = {
    "guarded": stopping.Guarded(),
    "sharp": stopping.Sharp(),
    "proved": ProvedRule(),
    "posterior": stopping.PosteriorRule(),
    "covering": stopping.Covering(),
    "anytime": stopping.Anytime(),
}


def policy_of(given: PolicySource, truth: Problem | None = None) -> Policy:
    """The policy of this name, or the user's own. Only "oracle" is shown the `truth`."""
    if isinstance(given, str) and given == ORACLE:
        if truth is None:
            raise InputError('policy: "oracle" uses the true θ, so only `simulate` can run it')
        return Plain(lambda problem, rng: baselines.TrueDesign(truth, rng))
    if callable(given) and not isinstance(given, type) and not hasattr(given, "start"):
        return _Function(given)
    policy: Policy = _resolve(given, "policy", POLICIES, "start")
    return policy


def sampler_of(policy: Policy, problem: Problem, rng: np.random.Generator) -> SamplingRule:
    """A policy at work on a problem."""
    for name in ("lingape", "rage", "top-two"):
        if policy is POLICIES[name]:
            check_asks_for_the_best(problem, f'the policy "{name}" finds')
    started = policy.start(problem, rng)
    return started if isinstance(started, SamplingRule) else _UsersSampler(problem, rng, started)


def stopping_of(given: str | StoppingRule | None, problem: Problem) -> Stopping:
    """The stopping rule of this name, or the user's own, or else the problem's."""
    given = problem.stopping if given is None else given
    rule = _resolve(given, "stopping", STOPPING, "should_stop")
    if isinstance(rule, ProvedRule | stopping.Anytime):
        _check_theorem(problem, "proved" if isinstance(rule, ProvedRule) else "anytime")
    return rule.bound_to(problem) if isinstance(rule, Stopping) else _UsersStopping(rule)


def _check_theorem(problem: Problem, name: str) -> None:
    causes = [link.declared for link in links_of(problem) if link.bends]
    if causes := causes + ["random blocks"] * (problem.block_effects == "random"):
        raise InputError(
            f'stopping: the proof of "{name}" does not cover {causes[0]}; use "sharp" or "guarded"'
        )


def named_for_a_study(given: str | StoppingRule | None, problem: Problem) -> str | StoppingRule:
    """The rule that is given, or the problem's own, or else a study's default."""
    return str(problem._table.get("stopping", "sharp")) if given is None else given


def study_rule(given: str | StoppingRule | None, problem: Problem) -> Stopping:
    """That rule, at work on the problem."""
    return stopping_of(named_for_a_study(given, problem), problem)


def _resolve(given: Any, key: str, named: dict[str, Any], method: str) -> Any:
    if isinstance(given, str):
        return named[as_choice(given, key, tuple(named))]
    if isinstance(given, type) or not callable(getattr(given, method, None)):
        names = ", ".join([*named, *["a function of the state"] * (key == "policy")])
        raise InputError(f"{key}: expected one of {names}, or an object with a method `{method}`")
    return given


@dataclass(frozen=True)
class _Function:
    ask: Callable[[State], ArrayLike]

    def start(self, problem: Problem, rng: np.random.Generator) -> Asker:
        return self


class _UsersSampler(SamplingRule):
    def __init__(self, problem: Problem, rng: np.random.Generator, asker: Asker) -> None:
        super().__init__(problem, rng)
        self._asker = asker

    def propose(self, state: State) -> Array:
        setting = values.settings(
            self._asker.ask(state), "policy: its setting", self.factors, False
        )
        geometry, encoded = self.space.arms.geometry, self.factors.encode(setting)
        if geometry.locate(encoded[None])[1][0] > TYPED_SETTING + geometry.tolerance:
            raise InputError(f"policy: it asked for {self.factors.text(setting)}, outside the arms")
        return encoded


@dataclass(frozen=True)
class _UsersStopping(Stopping):
    rule: StoppingRule

    def should_stop(self, state: State, delta: float) -> bool:
        return bool(self.rule.should_stop(state, delta))

    def promising(self, state: State, delta: float) -> bool:
        return self.should_stop(state, delta)
