"""Section 5.2: Dinkelbach's method converges superlinearly.

The ratios are the paper's Γ under random designs. Errors are measured from the last value, since a
proved bound has a margin of its own. That value must in turn be close to the bound.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, reported

# Errors that square go from NEAR to DONE in two steps. Halving takes twenty.
NEAR, DONE, MOST_STEPS = 1e-2, 1e-8, 4
LARGEST_GAP = 1e-4

Parts = tuple[Array, Array, float]


def random_gamma(problem: Problem, seed: int) -> tuple[Parts, Parts]:
    """Γ's numerator and denominator for a random design. A curved response gives its tangent."""
    rng, geometry, reward = (
        np.random.default_rng(seed),
        prepare(problem.targets),
        true_reward(problem),
    )
    dim = problem.targets.dim
    points = geometry.to_user(geometry.sample(2 * dim + 2, rng))
    slope = reward.b if reward.A is None else reward.b + 2 * reward.A @ (points[0] - reward.origin)
    slope = goal_sign(problem) * slope
    top = pm.maximize_quadratic(problem.targets, None, slope)
    zeta, inverse = top.point, np.linalg.pinv(points.T @ points / len(points))
    # With ε = 0 the denominator would vanish at ζ, so a share of the response's range stands in.
    level = top.bound + (problem.epsilon or 0.05 * (top.bound - float((points @ slope).min())))
    return (
        (inverse, -2 * inverse @ zeta, float(zeta @ inverse @ zeta)),
        (np.outer(slope, slope), -2 * level * slope, level**2),
    )


def order(errors: Array) -> float:
    """The r in eₙ₊₁ ≈ eₙ^r, from the last three errors above DONE; NaN if they are not near."""
    clear = errors[errors > DONE]
    if len(clear) < 3 or clear[-2] > 10 * NEAR:
        return math.nan
    first, second, third = np.log(clear[-3:])
    return float((third - second) / (second - first))


def validate(
    bench: Bench, problem: Problem | None = None, *, method: Callable[..., Any] = pm.maximize_ratio
) -> list[Check]:
    """Count the steps of the final approach, and estimate its order."""
    subject, count = problems.or_default(problem), bench.size(40, 8)
    figure, (axes,) = drawing.panels(
        "Dinkelbach's method converges superlinearly",
        [("step", "relative error", f"Γ under {count} random designs")],
    )
    steps, orders, lengths, gaps = [], [], [], []
    for seed in range(count):
        found = method(subject.targets, *random_gamma(subject, seed), tol=DONE / 10, time_limit=5)
        errors = 1 - np.array(found.iterates) / found.iterates[-1]
        gaps.append(1 - found.iterates[-1] / found.bound)
        steps.append(np.sum((errors <= NEAR) & (errors > DONE)))
        orders.append(order(errors))
        lengths.append(len(errors) - 1)
        shown = np.maximum(errors, DONE / 10)
        axes.semilogy(shown, ".-", color=style.BLUE, alpha=0.4, linewidth=1, label="Dinkelbach")
    span = np.arange(max(lengths) + 1)
    axes.plot(span, 0.5**span, label="halving at each step", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "dinkelbach")

    measured = [value for value in orders if not math.isnan(value)]
    claim = "median order of convergence, where 1 is linear"
    return [
        at_most("largest gap from the last value to the bound", max(gaps), LARGEST_GAP, ".0e"),
        at_most(f"most steps from an error of {NEAR:g} to {DONE:g}", max(steps), MOST_STEPS),
        at_least(claim, float(np.median(measured)), 1.5, ".2f")
        if measured
        else reported(claim, "too few steps to tell"),
        reported("most steps in all", str(max(lengths))),
    ]


if __name__ == "__main__":
    sys.exit(main({"dinkelbach": validate}))
