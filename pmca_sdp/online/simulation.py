"""`simulate`: run a learner against a problem's true response."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.inference.state import RecommendationRule
from pmca_sdp.numerics.compiled import compiling_at_once
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.online.answers import one_run
from pmca_sdp.online.learner import Learner, random_streams
from pmca_sdp.online.refitting import check_for_a_learner
from pmca_sdp.online.trace import Logbook
from pmca_sdp.problem.arrays import Array, Indices, as_count, frozen, show_point
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import (
    costs,
    links_of,
    measures_the_goal,
    noise_scales,
    responses_of,
    true_rewards,
)
from pmca_sdp.results.regions import Within
from pmca_sdp.results.showing import Drawn, Row, setting_rows
from pmca_sdp.rules.registry import PolicySource, policy_of
from pmca_sdp.rules.stopping import StoppingRule, as_delta

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: (rng, setting, mean) to the response observed there.
Noise = Callable[[np.random.Generator, Array, Any], Any]
# A few runs of so many rounds take longer to interpret than their kernels take to compile.
_LONG = 3000


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Drawn):
    """One simulated experiment. `stopped_at` is the round at which the rule stopped it, or None.

    At each of the `checkpoints`, the last of which is the last round:

    - `gamma` is Γ*(V(π̄ₜ)) under the true θ, where π̄ₜ averages the sampling distributions,
      and is per unit of cost if the problem has one. Where ζ is searched for under limits, it is
      the lesser at the true ζ and at the learner's own, if that is right;
    - `gamma_played` is the same for the runs that were made, in place of their distributions.
      Compare policies by this;
    - `log_error` is the logarithm of the paper's pₜ, a lower bound on the error probability,
      and 0 while the posterior says nothing;
    - `recommendations` has the learner's ζₜ, and `regret` how far that is from the best response
      that keeps any limits. Both are NaN where the question has no such thing.

    `answer` is the learner's last, and `correct` says whether it is right. `responses` has a column
    for each measured response, of which `rewards` is the first, and `points` has every setting.
    `recommendation` is the last ζ, if the answer is a setting. `noise_sd` is the problem's σ; if it
    gives none, 1, or with `noise` the learner's last estimate.

    These are measurements: exact on balls, caps and lists, and by local search elsewhere.
    """

    points: Array
    rewards: Array
    recommendation: Array | None
    stopped_at: int | None
    checkpoints: Indices
    gamma: Array
    log_error: Array
    recommendations: Array
    #: The σ of the noise: the problem's; or else 1, or with `noise` the learner's last estimate.
    noise_sd: float
    regret: Array
    gamma_played: Array
    answer: Array | Within
    correct: bool
    responses: dict[str, Array]
    _factors: Factors

    def to_rows(self) -> list[Row]:
        """Each checkpoint's recommendation, with its `round` and its measurements."""
        names = ("gamma", "gamma_played", "log_error", "regret")
        series = {"round": self.checkpoints} | {name: getattr(self, name) for name in names}
        columns = {name: values.tolist() for name, values in series.items()}
        if self.recommendation is None:
            return [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
        return setting_rows(self._factors, self.recommendations, **columns)

    def _figure(self, ax: Axes | None) -> Figure:
        from pmca_sdp.online.figure import of_simulation

        return of_simulation(self.checkpoints, self.gamma, self.log_error, self.regret, ax)

    def __repr__(self) -> str:
        ending = "stopped at" if self.stopped_at is not None else "ran to"
        answer = f"correct={self.correct}"
        if self.recommendation is not None:
            answer = f"recommendation={show_point(self.recommendation)}"
        return (
            f"Simulation({ending} round {len(self.rewards)}, noise_sd={self.noise_sd:g}, "
            f"{answer}, Γ*={self.gamma[-1]:.6g})"
        )


def simulate(
    problem: ProblemSource,
    *,
    policy: PolicySource = "pmca",
    rounds: int = 10_000,
    seed: int | None = 0,
    delta: float | None = None,
    stopping: str | StoppingRule | None = None,
    recommendation: str | ArrayLike | RecommendationRule | None = None,
    noise: Noise | None = None,
    checkpoints: ArrayLike | None = None,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Simulation:
    """Run a `Learner` for `rounds` rounds on the true response plus Gaussian noise.

    With `delta`, it ends as soon as the stopping rule is satisfied. `checkpoints` lists the rounds
    to measure at; by default there are ten for each factor of ten. The policy may also be
    "oracle", the optimal design for the true θ. Without `noise_sd`, σ is taken to be 1. The noise
    has its own random stream, so one seed gives every policy the same noise.

    `noise(rng, x, mean)` returns the response observed at the setting x, in place of Gaussian
    noise. The learner then estimates σ, unless the problem gives `noise_sd`. With limits, `mean`
    and what it returns are dicts, by the responses' names. Under a link the default noise is its
    own, and `mean` is in the response's units.

    >>> simulate("arc", rounds=100, seed=0).points.shape
    (100, 2)
    """
    loaded, rounds = load_problem(problem), as_count(rounds, "rounds")
    names, rewards = responses_of(loaded), true_rewards(loaded)
    noises = [loaded.noise_sd or 1.0] * measures_the_goal(loaded)
    noises += [limit.noise_sd or 1.0 for limit in loaded.limits.values()]
    check_for_a_learner(loaded)
    links, counted = links_of(loaded), loaded._link.counts
    if noise is None and not counted:
        stated = loaded._table.get("limits", {}).items()
        limits = {name: {"noise_sd": 1.0} | keys for name, keys in stated}
        loaded = loaded.replace(noise_sd=loaded.noise_sd or 1.0, limits=limits or None)
    elif noise is not None and not callable(noise):
        raise InputError("noise: expected a function (rng, x, mean); for a size, give `noise_sd`")
    delta = None if delta is None else as_delta(delta)
    marks = _checkpoints(checkpoints, rounds)
    with one_thread_if_small(loaded.arms), ExitStack() as in_rounds:
        rules: dict[str, Any] = {"policy": policy_of(policy, loaded), "stopping": stopping}
        rules |= {"recommendation": recommendation, "seed": seed}
        learner = Learner(loaded, **rules, tol=tol, time_limit=time_limit, solver=solver)
        state, sampler, factors = learner.state, learner._sampler, loaded.arms.factors
        surface = state.whitened.surface
        trace = Logbook(
            surface.targets, loaded, recommendation, Options.start(tol, time_limit, solver)
        )
        rng, weighted = random_streams(seed)[1], surface.space.effort.varies
        # Runs that are planned apart from the policy's own distribution count as they are.
        follows = not counted and loaded.trust_model is not False
        points, told, stopped_at = array("d"), array("d"), None
        in_rounds.enter_context(compiling_at_once(delta is None and rounds > _LONG))
        for t in range(1, rounds + 1):
            setting = learner.ask()
            drawn = (
                sampler.moment()
                if follows and sampler and state.whitened.posterior.estimable
                else None
            )
            points.frombytes(setting.tobytes())
            encoded, spread, cost = factors.encode(setting), 1.0, 1.0
            if weighted:
                spread = float(noise_scales(loaded, encoded))
                cost = float(costs(loaded, encoded))
            seen = [float(reward(encoded)) for reward in rewards]
            worth = float(links[0].trials) * float(links[0].slope(seen[0])) if counted else 1.0
            if noise is None:
                seen = [
                    link.drawn(y, sd * spread, rng)
                    for link, y, sd in zip(links, seen, noises, strict=True)
                ]
            else:
                seen = [float(link.mean(y)) for link, y in zip(links, seen, strict=True)]
                means = dict(zip(names, seen, strict=True)) if loaded.limits else seen[0]
                seen = one_run(noise(rng, setting.copy(), means), loaded, "noise: its response")
            told.extend(seen)
            learner.tell(setting, dict(zip(names, seen, strict=True)) if loaded.limits else seen[0])
            row = state.whitened.posterior.latest
            if counted:
                row = surface.row_of(encoded, 0.0)[0] * math.sqrt(worth)
            trace.add(row, cost * drawn if weighted and drawn is not None else drawn)
            trace.spent += cost
            if delta is not None and learner.should_stop(delta):
                stopped_at = t
            if t in marks or stopped_at:
                trace.measure(t, state.whitened, learner._averaged)
            if stopped_at:
                break
        answer, correct = learner.answer(), trace.is_right(state.whitened, learner._averaged)
    times, gamma, played, log_error, zetas, regret = zip(*trace.rows, strict=True)
    columns = np.array(told).reshape(-1, len(names)).T.copy()
    responses = {name: frozen(column) for name, column in zip(names, columns, strict=True)}
    return Simulation(
        points=frozen(np.array(points).reshape(columns.shape[1], -1)),
        rewards=responses[names[0]],
        recommendation=frozen(answer)
        if isinstance(answer, np.ndarray) and answer.ndim == 1
        else None,
        stopped_at=stopped_at,
        checkpoints=np.array(times),
        gamma=frozen(np.array(gamma)),
        log_error=frozen(np.array(log_error)),
        recommendations=frozen(np.array(zetas)),
        noise_sd=learner.state.noise_sd,
        regret=frozen(np.array(regret)),
        gamma_played=frozen(np.array(played)),
        answer=answer,
        correct=correct,
        responses=responses,
        _factors=factors,
    )


def _checkpoints(given: Any, rounds: int) -> set[int]:
    if given is None:
        steps = np.arange(math.floor(10 * math.log10(rounds)) + 1)
        given = np.round(10 ** (steps / 10))
    elif np.ndim(given) != 1:
        raise InputError("checkpoints: expected a list of rounds")
    return {as_count(t, "checkpoints") for t in given} | {rounds}
