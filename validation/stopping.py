"""The stopping rules' error rates, and the stopping time against the planning formula.

Each rule is tried under the assumptions that it states: θ drawn from the prior for `posterior` and
`covering`, a fixed θ within the radius for `anytime`, and any fixed θ for the default, `guarded`.
A few trials break those assumptions on purpose. They are reported and not judged.

The default is also tried among many hopeless arms, under three sampling rules, and beside a
simulation in plain NumPy.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import binom, binomtest, mannwhitneyu

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from pmca_sdp.rules.forecast import planned_runs
from validation.support import drawing, pair, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, near, reported

DELTA = 0.05
FULL_RUNS = 1000
# The formula takes μ = θ and an optimal design from the first run on, so it is only a forecast.
PLANNING_TOLERANCE = 0.3
# In units of ε. More noise makes runs far longer, and errors only a little more frequent.
CROWD_NOISE = 2.0
_BATCH = 20


@dataclass(frozen=True)
class Trial:
    """A rule on a problem whose `noise_sd` is the true σ, for at most `cap` runs."""

    name: str
    problem: Problem
    rule: Any
    cap: int
    draws_theta: bool = False
    knows_noise: bool = True
    #: Whether the rule's assumptions hold, so that it makes a promise.
    promised: bool = True
    delta: float = DELTA
    policy: str = "pmca"
    #: The number of experiments at full size.
    runs: int = FULL_RUNS


def crowd_trials(counts: Sequence[int]) -> list[Trial]:
    """The default rule where hopeless arms raise the rank, and the looks all fall on two arms."""
    trials = []
    for count in counts:
        problem = problems.close_arms(count, CROWD_NOISE)
        for policy in ("pmca", "track", "greedy"):
            # At rank 100 an experiment takes `pmca` over a second.
            runs = FULL_RUNS // 5 if policy == "pmca" and count >= 100 else FULL_RUNS
            name = f"guarded, {count} arms, {policy}"
            trials.append(Trial(name, problem, "guarded", 5000, policy=policy, runs=runs))
        trials.append(replace(trials[-1], name=f"{name}, σ estimated", knows_noise=False))
    return trials


def standard_trials() -> list[Trial]:
    """Each rule where it is hardest pressed, and two misuses."""
    close = problems.close_arms(2, 10)
    disc = {"kind": "ball", "dim": 2, "center": [3, 2], "features": "affine"}
    level = pm.load_problem({"epsilon": 0.5, "noise_sd": 3, "theta": [80, -1, 0.5], "arms": disc})
    misplaced = problems.varied(level, prior="standard", noise_sd=1)
    arc = problems.arc(0.2, 1.0, epsilon=0.05, noise_sd=0.5)
    pair = problems.varied(close, epsilon=0.1, noise_sd=0.5, theta=[0.101, 0], prior="standard")
    return [
        Trial("guarded, two close arms", close, "guarded", 20_000),
        Trial("guarded, two close arms, σ estimated", close, "guarded", 20_000, knows_noise=False),
        Trial("guarded, level 80", level, "guarded", 5000),
        Trial("guarded, level 80, σ estimated", level, "guarded", 5000, knows_noise=False),
        Trial("posterior, arc, θ from the prior", arc, "posterior", 5000, draws_theta=True),
        Trial("posterior, two arms, θ from the prior", pair, "posterior", 5000, draws_theta=True),
        Trial("covering, arc, θ from the prior", arc, "covering", 20_000, draws_theta=True),
        Trial("anytime, two arms, σ = 5ε", pair, _anytime(pair), 5000),
        Trial("guarded, level 80, prior N(0, I)", misplaced, "guarded", 5000, runs=200),
        Trial("posterior, two close arms", close, "posterior", 20_000, promised=False),
        Trial("posterior, level 80, prior N(0, I)", misplaced, "posterior", 5000, promised=False),
    ]


def trials_for(problem: Problem, tau: float) -> list[Trial]:
    """The default rule on a user's problem, and the others if it has a prior."""
    cap = math.ceil(20 * planned_runs(problem, tau, DELTA)) + 1000
    flat = problems.varied(problem, prior="flat")
    trials = [
        Trial("guarded", flat, "guarded", cap),
        Trial("guarded, σ estimated", flat, "guarded", cap, knows_noise=False),
    ]
    if problem.prior is not None:
        greedy = problems.varied(problem, recommendation="greedy")
        for rule in ("posterior", "covering"):
            trials.append(Trial(f"{rule}, θ from the prior", greedy, rule, 10 * cap, True))
        trials.append(Trial("anytime", problem, _anytime(problem), 10 * cap))
    return trials


def _anytime(problem: Problem) -> Any:
    """The rule with the smallest radius that holds the true θ."""
    assert problem.prior is not None
    offset = problem.theta - problem.prior.mean
    return pm.Anytime(radius=math.sqrt(offset @ np.linalg.solve(problem.prior.covariance, offset)))


def experiments(trial: Trial, seeds: range) -> list[tuple[float, bool]]:
    """For each seed: the stopping time, infinite at the cap, and whether it stopped wrongly."""
    problem, outcomes = trial.problem, []
    told = problem.replace(noise_sd=problem.noise_sd if trial.knows_noise else None)
    reward, sign = true_reward(problem), goal_sign(problem)
    best = None
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        if trial.draws_theta:
            assert problem.prior is not None
            theta = rng.multivariate_normal(problem.prior.mean, problem.prior.covariance)
            reward, best = told.arms.terms.as_quadratic(theta), None
        if best is None:
            best = sign * float(reward(problems.best_setting(problem, reward)))
        learner = pm.Learner(told, policy=trial.policy, stopping=trial.rule, seed=seed)
        for t in range(1, trial.cap + 1):
            x = learner.ask()
            learner.tell(x, float(reward(x)) + problem.noise_sd * rng.standard_normal())
            if learner.should_stop(trial.delta):
                regret = best - sign * float(reward(learner.recommend()))
                outcomes.append((float(t), regret > problem.epsilon + 1e-12 * abs(best)))
                break
        else:
            outcomes.append((math.inf, False))
    return outcomes


def measure(bench: Bench, trial: Trial, runs: int) -> tuple[Array, int]:
    """The stopping times of so many seeded runs, and how many stopped wrongly."""
    batches = [range(k, min(k + _BATCH, runs)) for k in range(0, runs, _BATCH)]
    outcomes = [row for batch in bench.map(partial(experiments, trial), batches) for row in batch]
    return np.array([time for time, _ in outcomes]), sum(wrong for _, wrong in outcomes)


def judge(trial: Trial, times: Array, wrong: int) -> list[Check]:
    """The promise on errors, and that the rule does not keep it by never stopping."""
    runs, median = len(times), f"median {np.median(times):g} runs"
    if not trial.promised:
        return [reported(f"{trial.name}: wrong ({median})", f"{wrong / runs:.1%}", "no promise")]
    # At full size the limit is δ itself. A small sample exceeds δ by chance, up to this quantile.
    limit = DELTA if runs >= trial.runs else binom.ppf(0.999, runs, DELTA) / runs
    stopped = float(np.isfinite(times).mean())
    return [
        at_most(f"{trial.name}: wrong of {runs:,}", wrong / runs, limit, ".1%"),
        at_least(f"{trial.name}: stopped by {trial.cap:,} ({median})", stopped, 0.99, ".1%"),
    ]


def independent(bench: Bench, measured: list[tuple[Trial, Array, int]]) -> list[Check]:
    """The guard in NumPy alone, and the package against it where both run two arms in turn."""
    checks = []
    for noise_sd in bench.size((CROWD_NOISE, 10, 30), (CROWD_NOISE,)):
        for known in (True, False):
            runs = bench.size(20_000 if noise_sd <= 10 else 5000, 2000)
            looks, rate = pair.alternate(noise_sd, DELTA, runs, knows_noise=known)
            name = f"NumPy, σ = {noise_sd:g}ε{'' if known else ' estimated'}"
            claim = f"{name}: wrong of {runs:,} (median p + {np.median(looks):g} runs)"
            checks.append(at_most(claim, rate, DELTA, ".1%"))
            for trial, times, errors in measured:
                same = (trial.problem.noise_sd, trial.knows_noise) == (noise_sd, known)
                if same and trial.policy == "greedy":
                    chances = (
                        binomtest(errors, len(times), rate).pvalue,
                        mannwhitneyu(times - trial.problem.arms.dim, looks).pvalue,
                    )
                    claim = f"{trial.name}: errors and times as in NumPy, least p-value"
                    checks.append(at_least(claim, min(chances), 0.001, ".3f"))
    deltas = bench.size((DELTA, 1e-2, 1e-3, 1e-6, 1e-9, 1e-12), (1e-12,))
    cells = list(product(bench.size((10, 30), (CROWD_NOISE,)), (True, False), deltas))
    shares = bench.map(partial(_rare_errors, bench.size(10_000, 1000)), cells)
    for (noise_sd, known, delta), share in zip(cells, shares, strict=True):
        name = f"NumPy, σ = {noise_sd:g}ε{'' if known else ' estimated'}, δ = {delta:g}"
        checks.append(at_most(f"{name}: wrong over δ, by importance sampling", share, 1, ".2f"))
    return checks


def _rare_errors(runs: int, cell: tuple[float, bool, float]) -> float:
    noise_sd, known, delta = cell
    return pair.alternate(noise_sd, delta, runs, knows_noise=known, tilted=True)[1] / delta


def planning(
    bench: Bench, problem: Problem, tau: float, forecast: Callable[..., float]
) -> list[tuple[float, float, Array]]:
    """For several δ: that δ, the forecast and the stopping times, with σ set so that σ²τ* = 10."""
    problem = problems.varied(problem, noise_sd=math.sqrt(10 / tau), prior="flat")
    rows = []
    for delta in bench.size((DELTA, 1e-4, 1e-8, 1e-16, 1e-32), (DELTA, 1e-16)):
        planned = forecast(problem, tau, delta)
        trial = Trial("planning", problem, "guarded", math.ceil(20 * planned), delta=delta)
        rows.append((delta, planned, measure(bench, trial, bench.size(60, 5))[0]))
    return rows


def validate(
    bench: Bench,
    problem: Problem | None = None,
    *,
    trials: list[Trial] | None = None,
    forecast: Callable[..., float] = planned_runs,
) -> list[Check]:
    """Run the trials and the planning formula, or the given ones in their place."""
    subject, checks = problems.or_default(problem), []
    tau = problems.solved(subject).tau
    if trials is None and problem is not None:
        subject, checks = problems.within_reach(subject, tau, 10.0)
        trials = trials_for(subject, tau)
    standard = trials is None
    if trials is None:
        trials = standard_trials() + crowd_trials(bench.size((2, 20, 100), (2, 20)))
    measured = [(trial, *measure(bench, trial, bench.size(trial.runs, 10))) for trial in trials]
    for row in measured:
        checks += judge(*row)
    if standard:
        checks += independent(bench, measured)
    plans = planning(bench, subject, tau, forecast)
    for delta, planned, times in plans:
        claim, median = f"median stopping time at δ = {delta:g}", float(np.median(times))
        if delta == plans[-1][0]:
            checks.append(near(claim, median, planned, PLANNING_TOLERANCE, ".0f"))
        else:
            checks.append(reported(claim, f"{median:.0f}", f"about {planned:.0f}"))
    _draw(bench, measured, plans)
    return checks


def _draw(
    bench: Bench, measured: list[tuple[Trial, Array, int]], plans: list[tuple[float, float, Array]]
) -> None:
    figure, (errors, stops) = drawing.panels(
        "Stopping rules",
        [
            ("wrong stops, %", "", "Errors at δ = 0.05, with 95% intervals"),
            ("log₁₀(1/δ)", "runs until guarded stops", "Stopping time, σ²τ* = 10"),
        ],
    )
    figure.set_size_inches(11, max(figure.get_figheight(), 1.5 + 0.22 * len(measured)))
    for row, (trial, times, wrong) in enumerate(measured):
        interval = 100 * np.array(binomtest(wrong, len(times)).proportion_ci())
        colour = style.BLUE if trial.promised else style.ORANGE
        label = "assumptions hold" if trial.promised else "assumptions broken"
        errors.plot(interval, [row, row], color=colour)
        errors.plot(100 * wrong / len(times), row, "o", color=colour, label=label, clip_on=False)
    errors.axvline(100 * DELTA, **drawing.THEORY)
    errors.set_xscale("symlog", linthresh=5)
    errors.set_xlim(0, 100)
    errors.set_xticks([0, 2.5, 5, 20, 100], ["0", "2.5", "5", "20", "100"])
    errors.set_yticks(range(len(measured)), [trial.name for trial, _, _ in measured])
    errors.invert_yaxis()
    digits = [-math.log10(delta) for delta, _, _ in plans]
    low, middle, high = np.array(
        [np.quantile(times, [0.1, 0.5, 0.9], method="nearest") for _, _, times in plans]
    ).T
    stops.fill_between(digits, low, high, color=style.GREEN, alpha=0.2, linewidth=0)
    stops.plot(digits, middle, "o-", color=style.GREEN, label="median, with the middle 80%")
    stops.plot(digits, [planned for _, planned, _ in plans], label="theory", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "stopping")


if __name__ == "__main__":
    sys.exit(main({"stopping": validate}))
