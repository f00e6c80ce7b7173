"""The calls that find, score or load a design."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.api.allocation_results import Evaluation, Plan, Result, RobustPlan
from pmca_sdp.api.publishing import published
from pmca_sdp.designs.classical import design_with
from pmca_sdp.designs.evaluate import as_design, evaluate_with
from pmca_sdp.designs.reference import on_a_grid
from pmca_sdp.designs.robust import robust_with
from pmca_sdp.designs.solve import METHODS, solve_with
from pmca_sdp.formats.problem.loading import ProblemSource, SetSource, load_model, load_problem
from pmca_sdp.oracles.library.result import Maximum
from pmca_sdp.problem.arrays import as_choice, as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.results import plans
from pmca_sdp.results.maxima import PlainMaximum
from pmca_sdp.results.plans import Aim
from pmca_sdp.results.reading import ResultSource, read_result
from pmca_sdp.results.robust import PlainRobustPlan


def solve(
    problem: ProblemSource,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Result:
    """Find the design that best tells the recommendation ζ from its challengers.

    τ* is the least, over designs π, of the largest yᵀV(π)⁻¹y, where y = (ζ − ξ)/(ε + θ·(ζ − ξ))
    runs over the challengers ξ (equation 4 of the paper). The result certifies lower ≤ τ* ≤ upper,
    and is "optimal" if those agree to the relative tolerance `tol`. At `time_limit` it is the best
    valid interval so far.

    With `limits`, or another `question`, the challengers are the ways in which that answer can be
    wrong, and τ* has the same meaning.

    `method` picks how designs are proposed, and has no part in the bounds: "sdp" is the single SDP
    on curved sets and exchange over SDPs elsewhere; "exchange" is exchange with Newton's method;
    "auto" takes the quicker of the single SDP and "exchange" first, and then the other.

    >>> round(solve("arc").tau, 3)
    71.979
    """
    method = as_choice(method, "method", METHODS)
    options = Options.start(tol, time_limit, solver, sdp=method == "sdp")
    return published(Result, solve_with(load_problem(problem), method, options))


def robust(
    problem: ProblemSource,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> RobustPlan:
    """Find one design for all of the problem's `scenarios`, each of which may be the true θ.

    It makes the largest Γ*/τ* least, where each scenario has its own answer and its own τ*. The
    inverse of that `value` is the worst of the design's `efficiencies`.

    >>> plan = robust(load_problem("arc").replace(scenarios=[[1, 0.2], [0.3, 1]]))
    >>> plan.status, len(plan.efficiencies)
    ('optimal', 2)
    """
    method = as_choice(method, "method", METHODS)
    options = Options.start(tol, time_limit, solver, sdp=method == "sdp")
    return _robust_plan(robust_with(load_problem(problem), method, options))


def _robust_plan(plan: PlainRobustPlan) -> RobustPlan:
    scenarios = tuple(published(Result, result) for result in plan.scenarios)
    return published(RobustPlan, replace(plan, scenarios=scenarios))


def reference(
    problem: ProblemSource,
    *,
    size: int = 100_000,
    seed: int = 0,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Result:
    """Solve the problem on at most `size` points of its set, ζ among them.

    The result's `problem` is that finite one, and its certificate is for that problem alone. A
    grid bounds the continuous τ* from neither side: fewer arms raise it, fewer challengers lower
    it. A finite set is its own grid. If the time allows only a smaller grid, the status is
    "bounded", and the reason says so.
    """
    options = Options.start(tol, time_limit, solver)
    size, rng = as_count(size, "size", 4), np.random.default_rng(as_count(seed, "seed", 0))
    loaded = load_problem(problem)
    return published(Result, on_a_grid(loaded, size, rng, options))


def design(
    arms: SetSource,
    criterion: str = "D",
    c: ArrayLike | None = None,
    existing: ArrayLike | None = None,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Plan:
    """The best design for a classical criterion, with certified bounds on its value.

    `arms` is a set or a problem. For V = Σ wφφᵀ, the value to make small is det(V)^(−1/p) for "D",
    trace(V⁻¹) for "A", the mean of φᵀV⁻¹φ over the targets for "I", its largest for "G", and
    cᵀV⁻¹c for "c". `existing` has a row for each run already made, and `round` adds to those.

    >>> plan = design({"kind": "box", "lower": [-1], "upper": [1], "features": "quadratic"})
    >>> round(plan.value, 4), sorted(plan.points.round(3).ravel() + 0) == [-1, 0, 1]
    (1.8899, True)
    """
    method = as_choice(method, "method", METHODS)
    options = Options.start(tol, time_limit, solver, sdp=method == "sdp")
    problem = load_model(arms)
    return published(
        Plan, design_with(problem, Aim.of(criterion, c, problem), existing, method, options)
    )


def evaluate(
    problem: SetSource,
    points: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    criterion: str | None = None,
    c: ArrayLike | None = None,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Evaluation:
    """Γ* of a design: its worst challenger's score, which is at least τ*.

    `points` has one setting per row. `weights` may be shares or counts of runs; by default they
    are its column `weight` or `runs`, or else equal. Γ* is infinite for a design that cannot tell
    ζ from some challenger. Points are scored as given, and may miss the set by the rounding of
    typed numbers.

    With a `criterion`, as for `design`, it is that one's value, and a set will do for `problem`.

    >>> round(evaluate("arc", [[1, 0], [0, 1]]).efficiency, 2)
    0.72
    """
    options = Options.start(tol, time_limit, solver)
    if criterion is None and c is not None:
        raise InputError("c: belongs to the criterion c, but no criterion is given")
    loaded = load_problem(problem) if criterion is None else load_model(problem)  # type: ignore[arg-type]
    points, weights = as_design(loaded, points, weights)
    aim = None if criterion is None else Aim.of(criterion, c, loaded)
    return published(Evaluation, evaluate_with(loaded, points, weights, aim, options))


def load_result(source: ResultSource) -> Result | Plan | RobustPlan | Maximum:
    """Read a saved result of `solve`, `design`, `robust` or an oracle, from its file or its dict.

    This checks types, shapes and finiteness only. Whether the claim is true is for `verify`.
    """
    result = read_result(source)
    if isinstance(result, PlainMaximum):
        return published(Maximum, result)
    if isinstance(result, PlainRobustPlan):
        return _robust_plan(result)
    if isinstance(result, plans.PlainPlan):
        return published(Plan, result)
    return published(Result, result)
