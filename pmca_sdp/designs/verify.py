"""`verify`: check every claim of a result from its problem, design and witnesses alone."""

from __future__ import annotations

import math

import numpy as np

from pmca_sdp.designs.certify import is_closed
from pmca_sdp.designs.checking import Checker, OutsideError, UnplacedError
from pmca_sdp.designs.classical import ClassicalChecker
from pmca_sdp.designs.counterexamples import against_plan, counterexamples
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.robust import Scenarios
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles.library.verifying import verify_maximum
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import recommends
from pmca_sdp.problem.tolerances import WEIGHT_SUM
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.pooled import UnknownEventError
from pmca_sdp.results.allocations import PlainResult, encoded
from pmca_sdp.results.maxima import PlainMaximum
from pmca_sdp.results.plans import PlainPlan
from pmca_sdp.results.reading import ResultSource, read_result
from pmca_sdp.results.records import Verification, Witness
from pmca_sdp.results.robust import PlainRobustPlan

_Designed = PlainResult | PlainPlan | PlainRobustPlan


class _RefutedError(InputError):
    """A claim is false, or its stated proof does not prove it."""


def verify(
    result: ResultSource,
    *,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Verification:
    """Check a result of `solve`, `design`, `robust` or an oracle, trusting nothing that made it.

    The verdict is "confirmed" if the design reaches `upper`, the witnesses prove `lower`, and the
    status fits that interval and the tolerance stored with it. It is "refuted" if any of these is
    shown to be false, and "inconclusive" if time ran out first, or a claim lies within a
    thousandth of `tol` of what can be proved.

    For a maximum, the point must lie in the set and have its value. The bound is certified anew,
    to a thousandth of `tol`.
    """
    options = Options.start(tol, time_limit, solver)
    loaded = read_result(result)
    if isinstance(loaded, PlainMaximum):
        return verify_maximum(loaded, options)
    try:
        with one_thread_if_small(loaded.problem.arms):
            if isinstance(loaded, PlainPlan):
                return _check_plan(loaded, options)
            if isinstance(loaded, PlainRobustPlan):
                return _check_robust(loaded, options)
            return _check_result(loaded, options)
    except (_RefutedError, OutsideError, UnknownEventError) as error:
        return Verification("refuted", str(error), 0.0, math.inf)
    except UnplacedError as error:
        return Verification("inconclusive", str(error), 0.0, math.inf)


def _check_result(result: PlainResult, options: Options) -> Verification:
    check_form(result)
    result, checker = encoded(result), Checker.of(result.problem, options)
    found = _check_claims(result, checker, options)
    if isinstance(checker.question, Best) and not result.problem._link.bends:
        for reason in counterexamples(result, options.at_least(1.0)):
            raise _RefutedError(reason)
    return found


def check_form(result: PlainResult) -> None:
    """Refuse a result whose parts do not fit each other."""
    _check_design(result, "tau", result.tau)
    problem, settings = result.problem, result._settings
    dim = problem.arms.dim
    shape = {"region": (0, dim), "top": (problem.top or 0, dim)}.get(problem.question, (dim,))
    _check_array(settings, shape, "ζ" if len(shape) == 1 else "the answer")
    for witness in result.witnesses:
        _check_array(witness.zeta, (dim * (len(shape) == 1),), "a witness's ζ")
        _check_witness(result, witness, len(witness.nu))
    _check_settings(
        result, np.vstack([settings, *(w.zeta for w in result.witnesses if len(w.zeta))])
    )


def _check_design(result: _Designed, name: str, value: float) -> None:
    if not 0 <= result.lower <= result.upper:
        raise _RefutedError("the bounds are not an interval of nonnegative numbers")
    if value != result.upper:
        raise _RefutedError(f"{name} differs from upper, the value that the design reaches")
    if result.status == "optimal" and not is_closed(result.lower, result.upper, result.tol):
        raise _RefutedError(f"the status is optimal, but the interval is wider than {result.tol:g}")
    _check_array(
        result.points, (len(result.weights), result.problem.arms.dim), "the design's points"
    )
    _check_distribution(result.weights, "the design's weights")
    _check_settings(result, result.points)


def _check_witness(result: _Designed, witness: Witness, challengers: int) -> None:
    arms = result.problem.arms
    _check_array(witness.challengers, (challengers, arms.dim), "a witness's challengers")
    _check_settings(result, witness.challengers)
    if len(witness.nu):
        parts = 2 if witness.events and len(witness.h) == 2 * len(witness.nu) else 1
        if witness.events is not None and isinstance(result, PlainPlan):
            raise _RefutedError("a plan's witness has no events")
        _check_array(witness.h, (parts * len(witness.nu), len(arms.terms)), "h")
        for name in ("h_rest", "h_origin", "origin"):
            if (array := getattr(witness, name)) is not None:
                _check_array(
                    array, witness.h.shape if name != "origin" else (arms.terms.dim,), name
                )
        _check_distribution(witness.nu, "a witness's weights ν")


def _check_settings(result: _Designed, settings: Array) -> None:
    if len(settings) and (fault := result.problem.arms.factors.fault(settings)):
        raise _RefutedError(f"a setting is outside the set: {fault[1]}")


def _check_array(array: Array, shape: tuple[int, ...], what: str) -> None:
    if np.shape(array) != shape or not np.isfinite(array).all():
        raise _RefutedError(f"{what} must be finite, with the shape {shape}")


def _check_distribution(weights: Array, what: str) -> None:
    if not np.all(weights >= 0):
        raise _RefutedError(f"{what} include a negative one, {np.min(weights):.6g}")
    if not abs(np.sum(weights) - 1) <= WEIGHT_SUM:
        raise _RefutedError(f"{what} sum to {np.sum(weights):.12g}, not to 1")


def _check_claims(result: PlainResult, checker: Checker, options: Options) -> Verification:
    answer, describe = result._settings, result.problem.arms.factors.describe
    gamma, optimal = checker.gamma(answer), result.status == "optimal"
    if objection := checker.question.objection(*checker.located(answer), optimal):
        raise _RefutedError(f"{_named(checker, answer)} {objection}")
    goal = Goal(relative=options.tol / 1000)
    by_answer = {tuple(w.zeta): w for w in result.witnesses}
    own = by_answer.get(_key(answer))
    hints = checker.hints(gamma, own) if own and len(own.nu) else None
    # An infinite claim needs no search, but the design's points must still lie in the set.
    request = Request(goal, options.share(0.5), hints, result.upper)
    above = checker.upper(gamma, result.points, result.weights, request)
    if above.lower > result.upper:
        point, events = gamma.apart(above.point[None])
        where = describe(checker.space.targets.geometry.to_user(point)[0])
        if math.isinf(above.lower):
            task = f"rule out “{events[0]}” at" if events else "tell ζ from"
            raise _RefutedError(f"the design is singular: it cannot {task} {where}")
        raise _RefutedError(
            f"the design does not reach {result.upper:.10g}: "
            f"the challenger {where} scores {above.lower:.10g}"
        )

    lower = 0.0
    if result.lower > 0:
        answers, is_best = answer[None], isinstance(checker.question, Best)
        if (
            is_best
            and recommends(result.problem, "best")
            and gamma.targets.geometry.listed is not None
        ):
            answers = checker.candidates()
        arms = checker.space.arms.geometry.locate(result.points)[0]
        request = Request(goal, options, arms, result.lower)
        lower = min(_proved(checker, x, by_answer.get(_key(x)), request) for x in answers)
    return _verdict(result, lower, above.upper)


def _check_plan(plan: PlainPlan, options: Options) -> Verification:
    _check_design(plan, "value", plan.value)
    _check_witness(plan, plan._witness, len(plan._witness.nu) * (plan.criterion == "G"))
    plan = plan._converted(plan.problem.arms.factors.encode)
    classical, witness = ClassicalChecker.of(plan.problem, plan._aim, options), plan._witness
    if not classical.fits_moments():
        raise _RefutedError("the stored moments are not those of a sample of the targets")
    criterion, goal, lower, dual_value = (
        classical.criterion,
        Goal(relative=options.tol / 1000),
        0.0,
        0.0,
    )
    hints = classical.hints(criterion, witness) if len(witness.challengers) else None
    request = Request(goal, options.share(0.5), hints, plan.upper)
    above = classical.upper(criterion, plan.points, plan.weights, request)
    if above.lower > plan.upper:
        raise _RefutedError(
            f"the design does not reach {plan.upper:.10g}: its value is at least {above.lower:.10g}"
        )
    if plan.lower > 0:
        if len(witness.nu) == 0:
            raise _RefutedError("no witness proves the lower bound")
        arms = classical.space.arms.geometry.locate(plan.points)[0]
        below = classical.lower(criterion, witness, Request(goal, options, arms, plan.lower))
        if below.upper < plan.lower:
            raise _RefutedError(
                f"the witness proves at most {below.upper:.10g}, not {plan.lower:.10g}"
            )
        lower, dual_value = below.lower, classical.dual_value(criterion, witness)
    for reason in against_plan(plan, dual_value, options.at_least(1.0)):
        raise _RefutedError(reason)
    return _verdict(plan, lower, above.upper)


def _check_robust(plan: PlainRobustPlan, options: Options) -> Verification:
    """Each scenario's result, the pooled interval, and the design's own efficiencies."""
    _check_design(plan, "value", plan.value)
    _check_witness(plan, plan._witness, len(plan._witness.nu))
    for k, result in enumerate(plan.scenarios):
        share = options.share(1 / (len(plan.scenarios) - k + 1)).within(options.tol / 4)
        try:
            found = _check_result(result, share)
        except _RefutedError as error:
            raise _RefutedError(f"in scenario {k + 1}, {error}") from None
        if found.verdict != "confirmed":
            return Verification(
                "inconclusive", f"in scenario {k + 1}, {found.reason}", 0.0, math.inf
            )
    scenarios, goal = Scenarios.of(plan.scenarios, options), Goal(relative=options.tol / 1000)
    checker, inner, lower = (
        scenarios.checker,
        plan._converted(plan.problem.arms.factors.encode),
        0.0,
    )
    if math.isinf(scenarios.spread):
        return _verdict(plan, 0.0, math.inf)
    gamma, witness = scenarios.pooled, inner._witness
    hints = checker.hints(gamma, witness) if len(witness.nu) else None

    def reaches(criterion: Gamma, claim: float, hints: Array | None, what: str) -> float:
        request = Request(goal, options.share(0.4), hints, claim)
        above = checker.upper(criterion, inner.points, plan.weights, request)
        if above.lower > claim:
            raise _RefutedError(f"the design does not reach {what}")
        return above.upper

    upper = reaches(gamma, plan.upper, hints, f"{plan.upper:.10g}")
    for k, claimed in enumerate(plan.efficiencies.tolist()):
        if claimed * upper > 1 and (tau := plan.scenarios[k].lower):
            what = f"an efficiency of {claimed:.6g} in scenario {k + 1}"
            if reaches(scenarios.gammas[k], tau / claimed, None, what) > tau / claimed:
                return Verification("inconclusive", f"{what} was not proved", 0.0, upper)
    if plan.lower > 0:
        if len(witness.nu) == 0:
            raise _RefutedError("no witness proves the lower bound")
        _check_parts(gamma, witness)
        arms, claim = (
            checker.space.arms.geometry.locate(inner.points)[0],
            plan.lower * scenarios.spread,
        )
        below = checker.lower(gamma, witness, Request(goal, options, arms, claim))
        if below.upper < claim:
            proved = below.upper / scenarios.spread
            raise _RefutedError(f"the witness proves at most {proved:.10g}, not {plan.lower:.10g}")
        lower = below.lower / scenarios.spread
    return _verdict(plan, lower, upper)


def _verdict(result: _Designed, lower: float, upper: float) -> Verification:
    if upper <= result.upper and lower >= result.lower:
        reason = "the design reaches the upper bound, and the witness proves the lower one"
        return Verification("confirmed", reason, lower, upper)
    side = "upper" if upper > result.upper else "lower"
    reason = f"the {side} bound was neither proved nor refuted: time ran out, or it is too close"
    return Verification("inconclusive", reason, lower, upper)


def _key(answer: Array) -> tuple[float, ...]:
    """The ζ of an answer's witness."""
    return tuple(answer) if answer.ndim == 1 else ()


def _named(checker: Checker, answer: Array) -> str:
    return (
        "the answer" if answer.ndim > 1 else f"ζ = {checker.problem.arms.factors.describe(answer)}"
    )


def _proved(checker: Checker, answer: Array, witness: Witness | None, request: Request) -> float:
    """The lower bound that the witness for this answer proves."""
    named, gamma = _named(checker, answer), checker.gamma(answer)
    if witness is None or len(witness.nu) == 0:
        raise _RefutedError(f"no witness proves the lower bound for {named}")
    _check_parts(gamma, witness)
    below = checker.lower(gamma, witness, request)
    if request.claim and below.upper < request.claim:
        raise _RefutedError(
            f"the witness for {named} proves at most {below.upper:.10g}, not {request.claim:.10g}"
        )
    return below.lower


def _check_parts(gamma: Gamma, witness: Witness) -> None:
    if len(witness.h) != (rows := gamma.alternatives.parts * len(witness.nu)):
        raise _RefutedError(f"h must have {rows} rows, one for each part of each challenger")
