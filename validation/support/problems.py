"""The paper's instances, and variations on any problem."""

import math
from typing import Any

import numpy as np

import pmca_sdp as pm
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign
from validation.support.checks import Check, reported

#: The (a, b) of section 7: the arc runs from 0 to bπ, and its best arm is at aπ.
ARCS = [(a / 5, b / 5) for a in range(10) for b in range(a + 1, 10)]
FIGURE_2 = [(0.2, 0.4), (0.2, 0.6), (0.2, 0.8), (0.2, 1.0)]


def arc(a: float, b: float, **changes: Any) -> Problem:
    """One of the paper's arcs, with its σ = 0.1, ε = 0.01 and prior N(0, I)."""
    table = {
        "epsilon": 0.01,
        "noise_sd": 0.1,
        "prior": "standard",
        "theta": [math.cos(a * math.pi), math.sin(a * math.pi)],
        "arms": {"kind": "arc", "start": 0.0, "stop": b * math.pi},
    }
    return pm.load_problem(table | changes)


def clustered(count: int, noise_sd: float = 1.0) -> Problem:
    """The best arm, one at 135°, and the rest in a cluster near 47° (Tao and others, 2018)."""
    angles = np.concatenate([[0, 0.75 * math.pi], np.linspace(0.78, 0.88, count - 2)])
    arms = {"kind": "finite", "points": np.column_stack([np.cos(angles), np.sin(angles)])}
    return pm.load_problem({"epsilon": 0, "noise_sd": noise_sd, "theta": [1, 0], "arms": arms})


def close_arms(count: int, noise_sd: float, close: int = 2) -> Problem:
    """The best arm, others 1.01ε short of it up to `close`, and hopeless ones up to `count`."""
    theta = [1.01] + [0] * (close - 1) + [-1000] * (count - close)
    arms = {"kind": "finite", "points": np.eye(count)}
    return pm.load_problem({"epsilon": 1, "noise_sd": noise_sd, "theta": theta, "arms": arms})


def or_default(problem: Problem | None) -> Problem:
    """The problem, or else the second arc of the paper's Figure 2."""
    return arc(0.2, 0.6) if problem is None else problem


def varied(problem: Problem, **changes: Any) -> Problem:
    """The problem with some keys replaced. None removes a key."""
    table = problem.to_dict() | changes
    if "theta" in changes:
        table.pop("reward", None)
    return pm.load_problem({key: value for key, value in table.items() if value is not None})


def solved(problem: Problem) -> Any:
    """The solution, for a problem that has something to learn."""
    best = pm.solve(problem)
    if not 0 < best.tau < math.inf:
        raise pm.InputError(f"problem: its τ* is {best.tau:g}, so there is no rate to measure")
    return best


def within_reach(problem: Problem, tau: float, scale: float) -> tuple[Problem, list[Check]]:
    """The problem with σ stated, and lowered if need be until σ²τ* is at most `scale`.

    The theory is about t ≫ σ²τ*, which a noisy problem would not reach in any affordable run.
    The limits' noises fall in proportion, which keeps τ*.
    """
    given, highest = problem.noise_sd or 1.0, math.sqrt(scale / tau)
    if given <= highest:
        return varied(problem, noise_sd=given), []
    remark = reported("σ, lowered to keep the runs short", f"{highest:.3g}", f"was {given:g}")
    limits = {
        name: keys | {"noise_sd": keys.get("noise_sd", 1.0) * highest / given}
        for name, keys in problem.to_dict().get("limits", {}).items()
    }
    return varied(problem, noise_sd=highest, limits=limits or None), [remark]


def best_setting(problem: Problem, reward: Quadratic) -> Array:
    """The target with the best value of `reward`, by the public oracle."""
    sign, origin = goal_sign(problem), reward.origin
    square = np.zeros((len(origin),) * 2) if reward.A is None else reward.A
    linear = reward.b - 2 * square @ origin
    top = pm.maximize_quadratic(problem.targets, sign * square, sign * linear, tol=1e-9)
    return np.asarray(top.point)
