"""`evaluate`: the value of any design, and its efficiency against the best."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.designs.certify import is_closed
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.classical import ClassicalChecker
from pmca_sdp.designs.criteria.criterion import Certifiable, Request
from pmca_sdp.designs.criteria.instance import Instance
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.labels import is_sequence
from pmca_sdp.formats.plans import Aim
from pmca_sdp.formats.problem.loading import SetSource, load_model, load_problem
from pmca_sdp.formats.results import Result, encoded
from pmca_sdp.formats.tables.designs import given_design
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles.objectives import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.arrays import Array, as_array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.results import Evaluation
from pmca_sdp.problem.tolerances import TYPED_DESIGN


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
    _check_inside(loaded, points, options)
    if criterion is None:
        best = solve_with(loaded, "auto", options.share(0.6))
        return evaluate_against(best, points, weights, options)._from(loaded, points, weights, c)
    with one_thread_if_small(loaded.arms):
        classical = ClassicalChecker.of(loaded, Aim.of(criterion, c, loaded), options)
        least = classical.answer("auto", options.share(0.6)).lower
        score = scored(loaded, classical.criterion, points, weights, least, options)
    score = replace(score, criterion=classical.aim.name, sampled=classical.aim.moments is not None)
    return score._from(loaded, points, weights, classical.aim.c)


def as_design(problem: Problem, points: Any, weights: Any) -> tuple[Array, Array]:
    """Check a user's design, and scale its weights to sum to 1."""
    settings, listed = given_design(points, problem, "points")
    if weights is None:
        weights = listed
    elif is_sequence(rows := getattr(points, "index", None)) and hasattr(weights, "reindex"):
        # A pandas Series goes with a data frame's rows by their index.
        weights = weights if weights.index.equals(rows) else weights.reindex(rows)
    if len(settings) == 0:
        raise InputError("points: a design needs at least one point")
    shares = np.ones(len(settings))
    if weights is not None:
        shares = as_array(weights, "weights", (len(settings),))
    if shares.min() < 0:
        raise InputError(f"weights[{np.argmin(shares)}]: {shares.min():g} is negative")
    if shares.sum() == 0:
        raise InputError("weights: all are zero")
    return settings, shares / shares.sum()


def _check_inside(problem: Problem, points: Array, options: Options) -> None:
    geometry = prepare(problem.arms, options)
    outside = (
        geometry.locate(problem.arms.factors.encode(points))[1] > TYPED_DESIGN + geometry.tolerance
    )
    if outside.any():
        row = int(np.argmax(outside))
        raise InputError(
            f"points[{row}]: {problem.arms.factors.text(points[row])} is outside the arms"
        )


def evaluate_against(best: Result, points: Array, weights: Array, options: Options) -> Evaluation:
    """Γ* of a checked design at a solved problem's ζ, and its efficiency against that τ*."""
    with one_thread_if_small(best.problem.arms):
        instance = Checker.of(best.problem, options).instance(encoded(best).zeta)
        score = scored(best.problem, instance, points, weights, best.lower, options)
    return replace(score, zeta=best.zeta)


def scored(
    problem: Problem,
    criterion: Certifiable,
    points: Array,
    weights: Array,
    least: float,
    options: Options,
) -> Evaluation:
    """The value of a checked design, and its efficiency if no value is below `least`."""
    information, factors = criterion.information, problem.arms.factors
    located, _, error = criterion.arms.geometry.frame.from_user(factors.encode(points[weights > 0]))
    rows = information.of_runs(located, weights[weights > 0])
    support = np.vstack([information.in_hand, information.added(located)])
    found = criterion.upper(rows, Request(Goal(options.tol / 2), options), error, support)
    challenger = None
    if isinstance(criterion, Instance):
        challenger = frozen(
            factors.decode(criterion.targets.geometry.to_user(found.point[None])[0])
        )
    return Evaluation(
        lower=found.lower,
        upper=found.upper,
        status="optimal" if is_closed(found.lower, found.upper, options.tol) else "bounded",
        zeta=None,
        challenger=challenger,
        efficiency=min(1.0, least / found.upper) if found.upper else 1.0,
    )


def uniform_estimate(result: Result, options: Options) -> float:
    """Γ* of uniform sampling at the result's ζ, by local search: for comparison, not a bound.

    It is NaN if the solve has left no time for it, or found no design to compare it with.
    """
    options = options.at_most(10)
    if options.expired or math.isinf(result.upper):
        return math.nan
    with one_thread_if_small(result.problem.arms):
        instance = Checker.of(result.problem, options).instance(encoded(result).zeta)
        if instance.floor <= 0 or result.upper == 0:
            return math.nan
        score, geometry = (
            instance.score_of(instance.information.uniform()),
            instance.targets.geometry,
        )
        starts = geometry.outline(20, np.random.default_rng(0))
        return float(score(geometry.peaks(score, starts, options)).max())
