"""`evaluate`: the value of any design, and its efficiency against the best."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pmca_sdp.designs.certify import is_closed
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.classical import ClassicalChecker
from pmca_sdp.designs.criteria.criterion import Certifiable, Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.labels import is_sequence
from pmca_sdp.formats.tables.designs import given_design
from pmca_sdp.numerics.blocks import Blocks
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.arrays import Array, Indices, as_array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import TYPED_DESIGN
from pmca_sdp.problem.trail import TIME
from pmca_sdp.results.allocations import PlainResult, encoded
from pmca_sdp.results.plans import Aim
from pmca_sdp.results.records import PlainEvaluation, ScoredDesign


def evaluate_with(
    problem: Problem, points: Array, weights: Array, aim: Aim | None, options: Options
) -> PlainEvaluation:
    """`evaluate`, on checked arguments. Without an `aim`, the criterion is Γ*."""
    _check_inside(problem, points, options)
    if aim is None:
        best = solve_with(problem, "auto", options.share(0.6))
        return evaluate_against(best, points, weights, options)
    with one_thread_if_small(problem.arms):
        classical = ClassicalChecker.of(problem, aim, options)
        least = classical.answer("auto", options.share(0.6)).lower
        score = scored(problem, classical.criterion, points, weights, least, options)
    design = ScoredDesign(problem, points, weights, aim.c)
    sampled = classical.aim.moments is not None
    return replace(score, criterion=aim.name, sampled=sampled, _design=design)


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


def evaluate_against(
    best: PlainResult, points: Array, weights: Array, options: Options
) -> PlainEvaluation:
    """Γ* of a checked design at a solved problem's answer, and its efficiency against that τ*."""
    with one_thread_if_small(best.problem.arms):
        gamma = Checker.of(best.problem, options).gamma(encoded(best)._settings)
        score = scored(best.problem, gamma, points, weights, best.lower, options)
    return replace(score, zeta=best.zeta, _design=score._design._replace(answer=best._settings))


def scored(
    problem: Problem,
    criterion: Certifiable,
    points: Array,
    weights: Array,
    least: float,
    options: Options,
    blocks: tuple[Indices, int] | None = None,
) -> PlainEvaluation:
    """The value of a checked design, and its efficiency if no value is below `least`.

    `blocks` has each point's random block, and the number of runs. Whitening shrinks any error.
    """
    information, factors = criterion.information, problem.arms.factors
    located, _, error = criterion.arms.geometry.frame.from_user(factors.encode(points[weights > 0]))
    rows = information.of_runs(located, weights[weights > 0])
    if blocks is not None:
        roots = information.per_run.effort.weighted(np.sqrt(blocks[1] * weights)[:, None], located)
        rows = Blocks(blocks[0], 1 / roots).whitened(rows, problem.block_ratio)
        error += rounding_bound(len(rows)) * criterion.arms.geometry.radius
    support = np.vstack([information.in_hand, information.added(located)])
    found = criterion.upper(rows, Request(Goal(options.tol / 2), options), error, support)
    challenger, (worst, events) = None, criterion.apart(found.point[None])
    if isinstance(criterion, Gamma):
        challenger = frozen(factors.decode(criterion.targets.geometry.to_user(worst)[0]))
    closed = is_closed(found.lower, found.upper, options.tol)
    account = options.account(closed)
    return PlainEvaluation(
        lower=found.lower,
        upper=found.upper,
        status="optimal" if closed else "bounded",
        zeta=None,
        challenger=challenger,
        efficiency=min(1.0, least / found.upper) if found.upper else 1.0,
        route=account["route"],
        reason=account["reason"],
        _design=ScoredDesign(problem, points, weights),
        event=events[0] or None if events else None,
    )


def uniform_estimate(result: PlainResult, options: Options) -> float:
    """Γ* of uniform sampling at the result's answer, by local search: for comparison, not a bound.

    It is NaN if the solve has left no time for it, or found no design to compare it with.
    """
    options = options.at_most(10)
    if options.expired or result.reason == TIME or math.isinf(result.upper):
        return math.nan
    with one_thread_if_small(result.problem.arms):
        checker, inner = Checker.of(result.problem, options), encoded(result)
        gamma = checker.gamma(inner._settings)
        if gamma.alternatives.floor <= 0 or result.upper == 0:
            return math.nan
        scoring = gamma.scoring(gamma.information.uniform())
        starts = np.vstack([checker.hints(gamma, inner.witnesses[0]), gamma.first_challengers()])
        return float(scoring.scores(scoring.peaks(starts, options)).max())
