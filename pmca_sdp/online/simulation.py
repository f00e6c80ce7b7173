"""`simulate`: run a learner against a problem's true response."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.inference.evidence import log_one_challenger
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.state import RecommendationRule
from pmca_sdp.numerics.decomposition import factor, inverse_root
from pmca_sdp.numerics.dense import eigen
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.online.learner import Learner, random_streams
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.problem.arrays import Array, Indices, as_count, as_number, frozen, show_point
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import (
    Problem,
    check_asks_for_the_best,
    costs,
    noise_scales,
    recommends,
    true_reward,
)
from pmca_sdp.questions.alternatives import HalfSpaces
from pmca_sdp.questions.rivals import Rivals
from pmca_sdp.results.showing import Drawn, Row, setting_rows
from pmca_sdp.rules.registry import PolicySource, policy_of
from pmca_sdp.rules.stopping import StoppingRule, as_delta

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Drawn):
    """One simulated experiment. `stopped_at` is the round at which the rule stopped it, or None.

    At each of the `checkpoints`, the last of which is the last round:

    - `gamma` is Γ*(V(π̄ₜ)) under the true θ, where π̄ₜ averages the sampling distributions,
      and is per unit of cost if the problem has one;
    - `gamma_played` is the same for the runs that were made, in place of their distributions;
    - `log_error` is the logarithm of the paper's pₜ, a lower bound on the error probability,
      and 0 while the posterior says nothing;
    - `recommendations` has the learner's ζₜ, and `regret` how far that is from the best response.

    These are measurements: exact on balls, caps and lists, and by local search elsewhere.
    """

    points: Array
    rewards: Array
    recommendation: Array
    stopped_at: int | None
    checkpoints: Indices
    gamma: Array
    log_error: Array
    recommendations: Array
    #: The σ of the noise: the problem's; or else 1, or with `noise` the learner's last estimate.
    noise_sd: float
    regret: Array
    gamma_played: Array
    _factors: Factors

    def to_rows(self) -> list[Row]:
        """Each checkpoint's recommendation, with its `round` and its measurements."""
        names = ("gamma", "gamma_played", "log_error", "regret")
        series = {"round": self.checkpoints} | {name: getattr(self, name) for name in names}
        columns = {name: values.tolist() for name, values in series.items()}
        return setting_rows(self._factors, self.recommendations, **columns)

    def _figure(self, ax: Axes | None) -> Figure:
        from pmca_sdp.online.figure import of_simulation

        return of_simulation(self.checkpoints, self.gamma, self.log_error, self.regret, ax)

    def __repr__(self) -> str:
        ending = "stopped at" if self.stopped_at is not None else "ran to"
        return (
            f"Simulation({ending} round {len(self.rewards)}, noise_sd={self.noise_sd:g}, "
            f"recommendation={show_point(self.recommendation)}, Γ*={self.gamma[-1]:.6g})"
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
    noise: Callable[[np.random.Generator, Array, float], float] | None = None,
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
    noise. The learner then estimates σ, unless the problem gives `noise_sd`.

    >>> simulate("arc", rounds=100, seed=0).points.shape
    (100, 2)
    """
    loaded, rounds = load_problem(problem), as_count(rounds, "rounds")
    check_asks_for_the_best(loaded, "a simulation finds")
    reward, noise_sd = true_reward(loaded), loaded.noise_sd or 1.0
    if noise is None:
        loaded = loaded.replace(noise_sd=noise_sd)
    elif not callable(noise):
        raise InputError("noise: expected a function (rng, x, mean); for a size, give `noise_sd`")
    delta = None if delta is None else as_delta(delta)
    marks = _checkpoints(checkpoints, rounds)
    with one_thread_if_small(loaded.arms):
        rules: dict[str, Any] = {"policy": policy_of(policy, loaded), "stopping": stopping}
        rules |= {"recommendation": recommendation, "seed": seed}
        learner = Learner(loaded, **rules, tol=tol, time_limit=time_limit, solver=solver)
        state, sampler, factors = learner.state, learner._sampler, loaded.arms.factors
        surface = state.whitened.surface
        truth = _truth(loaded, recommendation, Options.start(tol, time_limit, solver))
        trace = _Trace(surface.targets, *truth)
        rng, weighted = random_streams(seed)[1], surface.space.effort.varies
        points, rewards, stopped_at = array("d"), array("d"), None
        for t in range(1, rounds + 1):
            setting = learner.ask()
            drawn = sampler.moment() if sampler and state.whitened.posterior.estimable else None
            points.frombytes(setting.tobytes())
            encoded, spread, cost = factors.encode(setting), noise_sd, 1.0
            if weighted:
                spread *= float(noise_scales(loaded, encoded))
                cost = float(costs(loaded, encoded))
            mean = float(reward(encoded))
            if noise is None:
                rewards.append(mean + spread * rng.standard_normal())
            else:
                rewards.append(as_number(noise(rng, setting.copy(), mean), "noise: its response"))
            learner.tell(setting, rewards[-1])
            row = state.whitened.posterior.latest
            trace.add(row, cost * drawn if weighted and drawn is not None else drawn)
            trace.spent += cost
            if delta is not None and learner.should_stop(delta):
                stopped_at = t
            if t in marks or stopped_at:
                trace.measure(t, state.whitened)
            if stopped_at:
                break
        recommended = learner.recommend()
    times, gamma, played, log_error, zetas, regret = zip(*trace.rows, strict=True)
    return Simulation(
        points=frozen(np.array(points).reshape(len(rewards), -1)),
        rewards=frozen(np.array(rewards)),
        recommendation=frozen(recommended),
        stopped_at=stopped_at,
        checkpoints=np.array(times),
        gamma=frozen(np.array(gamma)),
        log_error=frozen(np.array(log_error)),
        recommendations=frozen(factors.decode(np.array(zetas))),
        noise_sd=loaded.noise_sd or learner.state.noise_sd,
        regret=frozen(np.array(regret)),
        gamma_played=frozen(np.array(played)),
        _factors=factors,
    )


def _checkpoints(given: Any, rounds: int) -> set[int]:
    if given is None:
        steps = np.arange(math.floor(10 * math.log10(rounds)) + 1)
        given = np.round(10 ** (steps / 10))
    elif np.ndim(given) != 1:
        raise InputError("checkpoints: expected a list of rounds")
    return {as_count(t, "checkpoints") for t in given} | {rounds}


def _truth(problem: Problem, recommendation: Any, options: Options) -> tuple[HalfSpaces, float]:
    """The true alternatives and best response. ζ is where the rule tends, or else greedy."""
    if recommendation is not None:
        named = "greedy" if hasattr(recommendation, "recommend") else recommendation
        problem = problem.replace(recommendation=named)
    checker = Checker.of(problem, options)
    if recommends(problem, "best"):
        zeta = problem.arms.factors.encode(solve_with(problem, "auto", options)._settings)
    else:
        zeta = checker.question.setting()
    return checker.gamma(zeta).half_spaces, checker.question.top.value


class _Trace:
    """The measurements at the checkpoints. `spent` sums the costs."""

    def __init__(self, pool: Pool, truth: HalfSpaces, best: float) -> None:
        self.pool, self.truth, self.spent = pool, truth, 0.0
        #: The true θ and ζ in ψ, and how far that ζ is from the best.
        matrix, self._zeta = truth.targets.matrix, truth.targets(truth.answer)
        self._theta = np.linalg.lstsq(matrix[:, 1:].T, truth.response.slope[1:])[0].astype(float)
        self._best = best - float(truth.response(truth.answer))
        #: The sums of V(πₜ) and of the runs' own V, but for the latest rounds, which wait in lists.
        self._totals = np.zeros((2, len(matrix), len(matrix)))
        self._drawn: list[Array] = []
        self._chosen: list[Array] = []
        self.rows: list[tuple[int, float, float, float, Array, float]] = []

    def add(self, row: Array, moment: Array | None) -> None:
        """Count a run, and the V of the distribution that it was drawn from, if any."""
        if moment is None:
            self._chosen.append(row)
        else:
            self._drawn.append(row)
            self._totals[0] += moment
        if len(self._drawn) + len(self._chosen) >= 1000:
            self._sum_up()

    def measure(self, t: int, known: Inquiry) -> None:
        belief = known.belief
        log_error = log_one_challenger(belief, known.found_gamma) if belief.decisive else 0.0
        self._sum_up()
        gamma = self._gamma(self._totals[0])
        played = gamma if np.array_equal(*self._totals) else self._gamma(self._totals[1])
        setting, features = known.found_pick
        regret = max(0.0, self._best - float(self._theta @ (features - self._zeta)))
        self.rows.append((t, gamma, played, log_error, setting, regret))

    def _sum_up(self) -> None:
        for rows, totals in ((self._chosen, self._totals), (self._drawn, self._totals[1])):
            if rows:
                totals += np.transpose(rows) @ np.array(rows)
                rows.clear()

    def _gamma(self, total: Array) -> float:
        if self.truth.empty:
            return 0.0
        pool = self.pool
        quickly = pool.is_ball and isinstance(self.truth, Rivals) and self.truth.floor > 0
        if quickly and len(rows := _root(total / self.spent)):
            known = rows, self._zeta, self._theta, self.truth.response.epsilon
            return quick.score_of(*known, quick.argmax_score(pool.side, *known)[1])
        rows, null, top = *inverse_root(factor(total / self.spent)), pool.top
        if self.truth.floor <= 0 or (len(null) and top(self.truth.score(null)).value > 1e-12):
            return math.inf
        return top(self.truth.score(rows)).value


def _root(matrix: Array) -> Array:
    """Rows B with BᵀB the inverse; none unless the matrix is clearly regular."""
    values, vectors = eigen(matrix)
    return vectors / np.sqrt(values)[:, None] if values[0] > 1e-8 * values[-1] else vectors[:0]
