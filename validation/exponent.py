"""Lemma 4.1 and Theorem 6.2: (1/t)·log P tends to −1/(2σ²Γ*), which for PMCA is −1/(2σ²τ*).

P, the posterior chance that ζₜ is not ε-optimal, is enclosed by its two certified bounds. The
theory's side never looks at the posterior: it is Γ* of the average design under the true θ.
"""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, near, reported
from validation.support.schedules import REMARK, affordable

POLICIES = {name: name for name in ("pmca", "pmca-theory", "mvr", "uniform")}
TOLERANCE = 0.1


def exponents(task: tuple[Problem, Problem, Any, int, Array]) -> Array:
    """Rows over the checkpoints: −(1/t)·log of P's upper and lower bounds, and 1/(2σ²Γ*).

    The runs are made on the first problem, and told to a learner that believes the second.
    """
    problem, believed, policy, seed, times = task
    run = pm.simulate(problem, policy=policy, rounds=times[-1], seed=seed, checkpoints=times)
    learner, bounds = pm.Learner(believed, tol=1e-3), []
    for start, stop in zip([0, *times], times, strict=False):
        for x, response in zip(run.points[start:stop], run.rewards[start:stop], strict=True):
            learner.tell(x, float(response))
        error = learner.error_probability()
        bounds.append([-error.log_upper / stop, -error.log_lower / stop])
    return np.vstack([np.transpose(bounds), 1 / (2 * run.noise_sd**2 * run.gamma)])


def validate(
    bench: Bench,
    problem: Problem | None = None,
    *,
    policies: Mapping[str, Any] = POLICIES,
    believe: Callable[[Problem], Problem] = lambda problem: problem,
) -> list[Check]:
    """Measure each policy's exponent. `believe` gives the model that the posterior is taken in."""
    subject = problems.or_default(problem)
    tau = problems.solved(subject).tau
    rounds, seeds = bench.size((20_000, 7), (2000, 3))
    subject, checks = problems.within_reach(subject, tau, rounds / 2500)
    if problem is not None:
        policies = {name: affordable(policy) for name, policy in policies.items()}
        checks.append(REMARK)
    optimal = 1 / (2 * subject.noise_sd**2 * tau)
    times = np.unique(np.geomspace(20, rounds, bench.size(13, 4)).round().astype(int))

    figure, (axes,) = drawing.panels(
        "Lemma 4.1 and Theorem 6.2: the error exponent",
        [("round", "−(1/t) log P", f"Between P's two bounds; median of {seeds} seeds")],
    )
    for (name, policy), colour in zip(policies.items(), drawing.COLOURS, strict=False):
        tasks = [(subject, believe(subject), policy, seed, times) for seed in range(seeds)]
        least, most, theory = np.median(bench.map(exponents, tasks), axis=0)
        for bound, rate in (("upper", least[-1]), ("lower", most[-1])):
            claim = f"{name}: −(1/t) log of P's {bound} bound, against"
            checks.append(near(f"{claim} 1/(2σ²Γ*)", rate, theory[-1], TOLERANCE))
            if name == "pmca":
                checks.append(near(f"{claim} 1/(2σ²τ*)", rate, optimal, TOLERANCE))
        share = f"{least[-1] / optimal:.1%}"
        checks.append(reported(f"{name}: share of the best exponent at t = {rounds:,}", share))
        axes.fill_between(times, least, most, color=colour, alpha=0.45, label=name)
        axes.plot(times, theory, ":", color=colour)
    axes.plot([], [], ":", color=style.INK, label="1/(2σ²Γ*)")
    axes.axhline(optimal, label="1/(2σ²τ*)", **drawing.THEORY)
    axes.set(xscale="log", ylim=(0, 1.3 * optimal))
    style.legend(figure)
    bench.save(figure, "exponent")
    return checks


if __name__ == "__main__":
    sys.exit(main({"exponent": validate}))
