"""The jobs of `benchmarks.hard`."""

import math
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pmca_sdp as pm
from benchmarks import instances
from benchmarks.harness import Timing, first, timed


def solve(tol: float, instance: str, *arguments: Any) -> Timing:
    """τ* from the problem's dict, at the default time limit."""
    for name in ("arc", "lens", "reactor", "finite"):
        pm.solve(name)
    best, seconds = first(partial(pm.solve, getattr(instances, instance)(*arguments), tol=tol))
    return Timing(seconds, best.tau, best.upper / best.lower - 1 if best.lower else math.inf)


def design(arms: dict[str, Any], criterion: str, tol: float) -> Timing:
    """A classical design from the set's dict, at the default time limit."""
    pm.design(instances.BLEND, criterion, tol=1e-3)
    plan, seconds = first(partial(pm.design, arms, criterion, tol=tol))
    return Timing(seconds, plan.value, plan.upper / plan.lower - 1 if plan.lower else math.inf)


def pooling() -> Timing:
    """The oracle on the pooling problem, with the set's preparation."""
    pm.solve("lens", method="sdp")
    arms, profit = instances.pooling()
    top, seconds = first(lambda: pm.maximize_quadratic(arms, None, profit))
    return Timing(seconds, top.value, top.bound / top.value - 1)


def status(dim: int, runs: int, noise_sd: float) -> Timing:
    """A study's status, opened anew, after so many runs on three levels."""
    problem, rng = instances.bowl("box", dim), np.random.default_rng(0)
    loaded, seconds = pm.load_problem(problem), 0.0
    # Pivoting picks well-spread runs.
    from scipy.linalg import qr

    pool = rng.choice([-1.0, 0.0, 1.0], (2000, dim), p=[0.4, 0.2, 0.4])
    products = [pool[:, i] * pool[:, j] for i in range(dim) for j in range(i, dim)]
    model = np.column_stack([np.ones(len(pool)), pool, *products])
    chosen = qr(model.T, pivoting=True, mode="r")[1][:runs]
    table = dict(zip(loaded.arms.variables, pool[chosen].T, strict=True))
    table["response"] = model[chosen] @ loaded.theta + noise_sd * rng.standard_normal(runs)
    with tempfile.TemporaryDirectory() as folder:
        warm = pm.Study.create(Path(folder, "warm.db"), "reactor")
        warm.tell([row | {"response": row["run"] % 4} for row in warm.ask().to_rows()])
        warm.status()
        pm.Study.create(path := Path(folder, "timed.db"), problem | {"epsilon": 0.5}).tell(table)
        found, seconds = first(lambda: pm.Study.open(path).status())
    return Timing(seconds, found.error_upper)


def simulation() -> Timing:
    """100 rounds on each of the arcs of the paper's Figure 2, from the problem's dict."""
    theta, keys = [math.cos(0.2 * math.pi), math.sin(0.2 * math.pi)], {"noise_sd": 0.1}
    arcs = [{"kind": "arc", "start": 0, "stop": b * math.pi} for b in (0.4, 0.6, 0.8, 1.0)]
    problems = [
        {"epsilon": 0.01, "theta": theta, "prior": "standard", "arms": a} | keys for a in arcs
    ]
    return Timing(
        timed(lambda: [pm.simulate(each, rounds=100) for each in problems], 3) / len(arcs)
    )


def pmca_round(dim: int, rounds: int) -> Timing:
    """One `ask` and `tell` on a sphere, averaged over so many rounds once θ is estimable."""
    problem = instances.with_response({"kind": "sphere", "dim": dim}, dim)

    def play(learner: Any, count: int) -> float:
        noise, start = (
            0.1 * np.random.default_rng(count).standard_normal(count),
            time.perf_counter(),
        )
        for k in range(count):
            x = learner.ask()
            learner.tell(x, float(problem["theta"] @ x) + noise[k])
        return (time.perf_counter() - start) / count

    # The first learner meets every kernel, which may have to be compiled.
    for learner in (pm.Learner(problem), pm.Learner(problem)):
        play(learner, dim + 5)
        seconds = play(learner, rounds)
    return Timing(seconds)
