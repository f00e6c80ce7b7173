"""The timed jobs. Each builds its input, warms up, and times only the work itself."""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pmca_sdp as pm
from benchmarks import alternatives, instances
from benchmarks.harness import Timing, timed


def oracle(arms: dict[str, Any], dim: int, method: str = "auto") -> Timing:
    """The public oracle on a set that has been used before."""
    used, (square, linear) = pm.arm_set(arms), instances.objective(dim)
    top = pm.maximize_quadratic(used, square, linear, method=method)
    seconds = timed(lambda: pm.maximize_quadratic(used, square, linear, method=method), 2)
    return Timing(seconds, top.value, top.bound / top.value - 1)


def oracle_by_cvxpy(arms: dict[str, Any], dim: int) -> Timing:
    """The same as an SDP, whose objective is a parameter."""
    sides, data = arms.get("constraints"), instances.objective(dim)
    if arms["kind"] == "sphere":
        sides = [{"A": np.eye(dim), "b": np.zeros(dim), "lower": 1, "upper": 1}]
    if arms["kind"] == "ellipsoid":
        pulled = arms["matrix"] @ arms["center"]
        sides = [{"A": arms["matrix"], "b": -2 * pulled, "upper": 1 - arms["center"] @ pulled}]
    maximum = alternatives.oracle_by_cvxpy(sides)
    return Timing(timed(lambda: maximum(*data), 2), maximum(*data))


def pooling_by_scip() -> Timing:
    """The pooling problem, built and solved."""
    from benchmarks.scip import scip_maximum

    arms, profit = instances.pooling()
    return Timing(
        timed(lambda: scip_maximum(arms, None, profit)), scip_maximum(arms, None, profit)[0]
    )


def eigh(dim: int) -> Timing:
    """One symmetric eigendecomposition."""
    square = instances.objective(dim)[0]
    return Timing(timed(lambda: np.linalg.eigh(square), 2))


def solve(make: Any, *arguments: Any, tol: float = 1e-6) -> Timing:
    """τ* with its design and certificate, from the problem's dict, with nothing prepared."""
    problem = make(*arguments)
    pm.solve("lens")
    best = pm.solve(problem, tol=tol)
    if best.status != "optimal":
        raise RuntimeError(f"the interval did not close: {best}")
    seconds = timed(lambda: pm.solve(problem, tol=tol), 3, False)
    return Timing(seconds, best.tau, best.upper / best.lower - 1)


def proof(make: Any, *arguments: Any) -> tuple[float, float, float, int, float]:
    """The seconds to solve, to prove and to check; the proof's bytes; and its relative gap."""
    problem, solving = make(*arguments), solve(make, *arguments).seconds
    pm.prove("lens")
    best = pm.solve(problem)
    proving = _once(pm.prove, best)
    found = proving.answer
    with tempfile.TemporaryDirectory() as folder:
        found.save(path := Path(folder) / "proof.json")
        checking, size = timed(lambda: pm.check(path), 2), path.stat().st_size
    return solving, proving.seconds, checking, size, found.upper / found.lower - 1


def round_problem(dim: int, cut: bool) -> dict[str, Any]:
    """A problem on an ellipsoid or a cap."""
    return instances.with_response(instances.ellipsoid(dim, cut), dim)


def surface() -> dict[str, Any]:
    """A response surface in three factors."""
    return instances.SURFACE


def _once(call: Any, *arguments: Any) -> Timing:
    start = time.perf_counter()
    answer = call(*arguments)
    return Timing(time.perf_counter() - start, answer)


def tau_by(name: str, count: int, dim: int) -> Timing:
    """τ* on a cloud of arms by one of the alternatives."""
    problem, method = instances.cloud(count, dim), getattr(alternatives, name)
    method(problem["arms"]["points"][: 5 * dim], problem["theta"], problem["epsilon"])
    return _once(method, problem["arms"]["points"], problem["theta"], problem["epsilon"])


def threshold_by_cvxpy() -> Timing:
    """τ* of a threshold on 10,000 arms. An arm at the distance b from it has y = φ/(ε + b)."""
    problem = instances.threshold(10_000, 10)
    points, limit = problem["arms"]["points"], problem["limits"]["y"]
    y = points / (problem["epsilon"] + np.abs(points @ limit["theta"] - limit["upper"]))[:, None]
    alternatives.least_worst_variance(points[:50], y[:50])
    return _once(alternatives.least_worst_variance, points, y)


def surface_by_grid() -> Timing:
    """τ* of the surface on 21 levels a factor."""
    problem, levels = pm.load_problem(instances.SURFACE), np.linspace(-1, 1, 21)
    features = problem.arms.terms(np.stack(np.meshgrid(*[levels] * 3), axis=-1).reshape(-1, 3))
    alternatives.tau_by_cvxpy(features[::97], problem.theta, problem.epsilon)
    return _once(alternatives.tau_by_cvxpy, features, problem.theta, problem.epsilon)


def design(arms: dict[str, Any], criterion: str, tol: float = 1e-6) -> Timing:
    """A classical design with its certificate, from the set's dict, with nothing prepared."""
    plan = pm.design(arms, criterion, tol=tol)
    if plan.status != "optimal":
        raise RuntimeError(f"the interval did not close: {plan}")
    seconds = timed(lambda: pm.design(arms, criterion, tol=tol), 3, False)
    return Timing(seconds, plan.value, plan.upper / plan.lower - 1)


def design_by_grid(criterion: str) -> Timing:
    """The same for a quadratic in three factors, on 21 levels each. I has its exact moments."""
    terms = pm.arm_set(instances.cube(3)).terms

    def on(levels: Any) -> Any:
        return terms(np.stack(np.meshgrid(*[levels] * 3), axis=-1).reshape(-1, 3))

    nodes, weights = np.polynomial.legendre.leggauss(3)
    moments = on(nodes).T * np.einsum("i,j,k", *[weights / 2] * 3).ravel() @ on(nodes)
    alternatives.design_by_cvxpy(criterion, on(nodes), moments)
    return _once(alternatives.design_by_cvxpy, criterion, on(np.linspace(-1, 1, 21)), moments)


def _play(learner: Any, theta: Any, rounds: int) -> None:
    for noise in (0.1 * np.random.default_rng(0).standard_normal(rounds)).tolist():
        x = learner.ask()
        learner.tell(x, float(theta.dot(x)) + noise)


def pmca_round(start: int, rounds: int) -> Timing:
    """One `ask` and `tell` on the catalogue's arc, averaged over the rounds after `start`."""
    problem = pm.load_problem(pm.load_problem("arc").to_dict() | {"prior": "standard"})
    learner = pm.Learner(problem)
    _play(learner, problem.theta, start)
    saved, times = pickle.dumps(learner), []
    for _ in range(15):
        times.append(_once(_play, pickle.loads(saved), problem.theta, rounds).seconds)
    return Timing(float(np.median(times)) / rounds)


def pmca_round_by_scipy(rounds: int) -> Timing:
    """The same rounds with SciPy's local optimiser for the oracles."""
    problem = pm.load_problem("arc")
    data = problem.to_dict()["arms"]["stop"], problem.theta, problem.epsilon, problem.noise_sd
    alternatives.pmca_by_scipy(*data, 1)
    # More threads only slow SciPy's optimiser on a problem this small.
    with threadpool_limits(1):
        return Timing(timed(lambda: alternatives.pmca_by_scipy(*data, rounds), 3) / rounds)


def command(*words: str, cold: bool = False) -> Timing:
    """A whole command, with its kernels compiled and on disk; or, if `cold`, with none."""
    line = [str(Path(sys.executable).with_name(words[0])), *words[1:]]
    # An installed package has its bytecode, as CVXPY does here. A checkout must write its own.
    default = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PMCA_KERNELS": ""}
    if not cold:
        subprocess.run(
            line, check=True, capture_output=True, env=default | {"PMCA_KERNELS": "compiled"}
        )

    def call() -> None:
        with tempfile.TemporaryDirectory() as empty:
            environment = default | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            subprocess.run(line, check=True, capture_output=True, env=environment)

    seconds = timed(call, 5, warm_up=cold)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Timing(seconds, megabytes=resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit)


def simulation(rounds: int) -> Timing:
    """A whole simulation, which keeps every point and reward."""
    pm.simulate("arc", rounds=100)
    return Timing(timed(lambda: pm.simulate("arc", rounds=rounds), warm_up=False))


def study(call: str, steps: int | None) -> Timing:
    """See `_calls`, on a process with levels."""
    (problem, truth), rng = instances.process(steps), np.random.default_rng(0)
    return _calls(call, problem, lambda x: {"response": truth(x) + rng.standard_normal(len(x))})


def limited_study(call: str, dim: int, with_limits: bool) -> Timing:
    """See `_calls`, on a yield with three limits or with none."""
    from pmca_sdp.problem.problem import responses_of
    from validation.support.limited import Process

    process = Process(pm.load_problem(instances.specified(dim, with_limits)))
    problem, observe = process.surface.problem, process.observer(np.random.default_rng(0))
    names = responses_of(problem)
    return _calls(call, problem, lambda x: dict(zip(names, observe(x).T, strict=True)))


def weighed_status(name: str, trusted: bool) -> Timing:
    """`status` after 150 runs that a default study chose, with its terms weighed or trusted."""
    from validation.support.responses import CASES

    (dim, epsilon, mean), rng = CASES[name], np.random.default_rng(0)
    arms = {"kind": "box", "dim": dim, "lower": -1, "upper": 1, "features": "quadratic"}
    with tempfile.TemporaryDirectory() as folder:
        study = pm.Study.create(path := Path(folder, "s.db"), {"epsilon": epsilon, "arms": arms})
        for count in (33, 39, 39, 39):
            batch = study.ask(count)
            study.tell({"run": batch.runs, "response": rng.normal(mean(batch.points))})
        study.amend(study.problem.replace(trust_model=trusted))
        calls = [_once(pm.Study.open(path).status).seconds for _ in range(4)]
    return Timing(float(np.median(calls[1:])))


def _calls(call: str, problem: Any, measure: Callable[[Any], dict[str, Any]]) -> Timing:
    """The mean time of `ask` or `status` in a study, up to its stop, opened anew each time."""
    with tempfile.TemporaryDirectory() as folder:
        # The first study loads the libraries and the kernels.
        for path, most in ((Path(folder, "first.db"), 2), (Path(folder, "timed.db"), 100)):
            pm.Study.create(path, problem)
            calls: dict[str, list[Timing]] = {"ask": [], "status": []}
            while len(calls["ask"]) < most and not any(t.answer.stop for t in calls["status"]):
                calls["ask"].append(_once(pm.Study.open(path).ask))
                batch = calls["ask"][-1].answer
                pm.Study.open(path).tell({"run": batch.runs, **measure(batch.points)})
                calls["status"].append(_once(pm.Study.open(path).status))
    return Timing(float(np.mean([each.seconds for each in calls[call]])))
