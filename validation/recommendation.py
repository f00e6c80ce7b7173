"""Propositions 6.4 and 6.5: the greedy ζₜ converges at least like t^−ν on a curved set.

Proposition 6.5 gives ‖x − ζ‖^κ ≲ f(ζ) − f(x) with κ = 2. Proposition 6.4 then gives
ν = (1 − α)/(2κ), for a rule that explores in a share t^−α of the rounds.
"""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, near, reported
from validation.support.rates import decay_rate
from validation.support.runs import simulations
from validation.support.schedules import REMARK, affordable

KAPPA = 2
#: Each policy with its α. At α = 1 the proposition promises nothing.
POLICIES = {"pmca": ("pmca", 1.0), "pmca-theory": ("pmca-theory", 0.1), "uniform": ("uniform", 0.0)}
# A distance below this share of the set's size is the oracles' own error.
_EXACT = 1e-6

Greedy = Callable[[Problem, Quadratic], Array]


def growth(problem: Problem, greedy: Greedy) -> tuple[Array, Array]:
    """‖x − ζ‖ and f(ζ) − f(x), for points x ≠ ζ that are best under a slightly different θ."""
    reward, rng = true_reward(problem), np.random.default_rng(0)
    geometry, zeta = prepare(problem.targets), greedy(problem, reward)
    spread = np.ptp(reward(geometry.to_user(geometry.sample(200, rng))))
    direction = rng.standard_normal(len(zeta)) * spread / _size(problem)
    # Of two opposite tilts, at most one pushes ζ against an edge of the set.
    tilts = np.outer([1, -1], np.geomspace(1e-3, 3e-2, 6)).ravel()
    points = np.array([greedy(problem, replace(reward, b=reward.b + t * direction)) for t in tilts])
    distances = np.linalg.norm(points - zeta, axis=1)
    losses = goal_sign(problem) * (reward(zeta) - reward(points))
    moved = (distances > _EXACT * _size(problem)) & (losses > 0)
    return distances[moved], losses[moved]


def _size(problem: Problem) -> float:
    return float(np.linalg.norm(prepare(problem.targets).frame.widths))


def validate(
    bench: Bench,
    problem: Problem | None = None,
    *,
    policies: Mapping[str, tuple[Any, float]] = POLICIES,
    greedy: Greedy = problems.best_setting,
) -> list[Check]:
    """Fit κ and ν, by default on an arc, a sphere and a tilted ellipsoid."""
    subjects = {"problem": problem}
    if problem is None:
        names = bench.size(("sphere", "ellipsoid"), ())
        subjects = {"arc": problems.arc(0.2, 0.6), **{n: pm.load_problem(n) for n in names}}
    rounds, seeds = bench.size((3000, 20), (500, 10))
    figure, panels = drawing.panels(
        "Propositions 6.4 and 6.5: the recommendation converges",
        [("round", "root mean square of ‖ζₜ − ζ‖", name) for name in subjects],
    )
    checks = [REMARK]
    for (name, given), axes in zip(subjects.items(), panels, strict=True):
        subject = problems.varied(given, recommendation="greedy")
        best = problems.solved(subject)
        subject, remarks = problems.within_reach(subject, best.tau, rounds / 300)
        checks += [replace(remark, claim=f"{name}: {remark.claim}") for remark in remarks]
        distances, losses = growth(subject, greedy)
        claim = f"{name}: κ in f(ζ) − f(x) ≈ ‖x − ζ‖^κ"
        if len(distances) >= 3:
            checks.append(near(claim, -decay_rate(distances, losses), KAPPA, 0.1, ".3f"))
        else:
            checks.append(reported(claim, "ζ is a corner", "no curvature"))
        pairs = [(subject, affordable(policy)) for policy, _ in policies.values()]
        groups = simulations(bench, pairs, seeds, rounds)
        for (label, (_, alpha)), runs, colour in zip(
            policies.items(), groups, drawing.COLOURS, strict=False
        ):
            times = runs[0].checkpoints.astype(float)
            squares = [np.sum((run.recommendations - best.zeta) ** 2, axis=1) for run in runs]
            errors = np.maximum(np.sqrt(np.mean(squares, axis=0)), _EXACT * _size(subject))
            arrived = errors[-1] <= _EXACT * _size(subject)
            rate = math.inf if arrived else decay_rate(times, errors, rounds / 30)
            claim, proved = f"{name}, {label}: ν in ‖ζₜ − ζ‖ ≈ t^−ν", (1 - alpha) / (2 * KAPPA)
            if proved > 0:
                checks.append(at_least(claim, rate, proved, ".3f"))
            else:
                checks.append(reported(claim, f"{rate:.3f}", "none proved"))
            shown = times >= 10
            axes.loglog(times[shown], errors[shown], color=colour, label=label)
        axes.tick_params(which="minor", labelleft=False)
        slowest = errors[shown][0] * (times[shown] / 10) ** (-1 / (2 * KAPPA))
        axes.plot(times[shown], slowest, label="t^−1/4, proved for uniform", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "recommendation")
    return checks


if __name__ == "__main__":
    sys.exit(main({"recommendation": validate}))
