"""A study's status: its answer, the verdict, the forecast and the warnings."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, WITHDRAWN
from pmca_sdp.formats.wording import counted
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import asks_for_the_best, recommends
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.rules.stopping import Anytime, Sharp, StoppingRule
from pmca_sdp.study import diagnostics
from pmca_sdp.study.amending.problems import refitted
from pmca_sdp.study.amending.regions import described, earlier_problems
from pmca_sdp.study.analysis import limits
from pmca_sdp.study.analysis.optimum import binding_limits
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning.batches import Planner
from pmca_sdp.study.planning.budget import Budget, wasted
from pmca_sdp.study.records import Run, block_names
from pmca_sdp.study.status import CONTINUE, PlainStatus, Wording
from pmca_sdp.study.storage import Revision
from pmca_sdp.study.verdicts import Decision, decide
from pmca_sdp.study.warnings import notice


def assess(
    joint: Joint,
    runs: Sequence[Run],
    stopping: str | StoppingRule | None,
    delta: float,
    history: Sequence[Revision],
) -> PlainStatus:
    """The status of a study with these runs and problems, given the fits to the runs done."""
    surface, problem, known = joint.surface, joint.surface.problem, joint.known
    done, states = [run for run in runs if run.state == DONE], [run.state for run in runs]
    rule, earlier = stopping_of(stopping, problem), earlier_problems(history)
    error = known.evidence.error if joint.estimable else None
    decision = decide(joint, rule, delta, runs, earlier)
    stop = decision.met and decision.reason is None

    setting, priced = joint.certified, limits.prices(joint)
    miss = limits.nearest_miss(joint) if joint.infeasible else None
    bindings = binding_limits(joint, priced) if joint.estimable else []
    predicted, half = _goal(joint, setting)
    estimate = shortfall = more = None
    if error is not None and known.decisive and (stop or not joint.out_of_time):
        estimate = error.estimate
        # The estimate may have used up the time.
        if asks_for_the_best(problem) and (stop or not joint.out_of_time):
            shortfall = known.shortfall(delta)
    planner = Planner(joint, None, joint.options)
    if stop:
        more = 0
    elif joint.estimable and not decision.met and _can_be_confirmed(joint, priced):
        more = planner.forecast(rule, delta)

    name = _name_of(problem.stopping if stopping is None else stopping)
    warnings = [*_weak_evidence(joint), *diagnostics.outside_arms(surface, done)]
    warnings += [*diagnostics.incomplete(problem, done), *_misfits(decision, setting)]
    warnings += [notice("voided")] * (refitted(history) and name == "proved")
    in_conflict = limits.conflict(joint, delta) if joint.infeasible else []
    wording = Wording(
        delta=delta,
        withdrawn=states.count(WITHDRAWN),
        sizes=_sizes(surface, _shown(surface, miss if setting is None else setting)),
        spent=Budget(surface, joint.layout.settings, wasted(surface, runs)).spent,
        averaged=len(block_names(done)) > 1,
        noises={fit.name: _noise_in_words(fit) for fit in joint.fits if fit.belief.dof > 0},
        rule=rule.in_words(known.belief, delta),
        met=decision.met,
        sharp=name == "guarded"
        and decision.verdict == CONTINUE
        and not (decision.met or joint.out_of_time)
        and Sharp().should_stop(joint.state, delta),
        reason=decision.reason,
        bindings=tuple(each.sentence for each in bindings),
        prices=tuple(priced),
        conflict=tuple(end.key for end in in_conflict),
        share=limits.share_kept(joint)
        if problem.question == "region" and joint.estimable
        else None,
    )
    return PlainStatus(
        runs=len(done),
        pending=states.count(PENDING),
        estimable=joint.estimable,
        best=_shown(surface, setting),
        predicted=predicted,
        noise_sd=plain(joint.fits[0].belief.noise_sd),
        error_lower=0.0 if error is None else error.lower,
        error_upper=1.0 if error is None else error.upper,
        stop=stop,
        more_runs=more,
        warnings=tuple(warnings),
        more_cost=None if more is None or problem._cost is None else more * planner.cost,
        verdict=decision.verdict,
        stopping=name,
        error_estimate=estimate,
        shortfall=shortfall,
        predicted_lower=plain((predicted or 0.0) - half),
        predicted_upper=plain((predicted or 0.0) + half),
        on_bounds=dict(each.bound for each in bindings if each.bound),
        region=described(problem.targets) if earlier else None,
        constraints=tuple(dict.fromkeys(each.constraint for each in bindings if each.constraint)),
        limits=limits.standings(joint, miss if setting is None else setting, priced),
        optima=_rated(joint, limits.optima(joint)),
        top=_rated(joint, _top(joint)),
        nearest_miss=_shown(surface, miss),
        conflict=tuple(dict.fromkeys(end.limit.name for end in in_conflict)),
        _wording=wording,
        _about=(problem, tuple(runs)),
    )


def _can_be_confirmed(joint: Joint, priced: Sequence[limits.Price]) -> bool:
    """Whether enough runs would confirm the answer, if the fits were the truth."""
    if not (problem := joint.surface.problem).limits:
        return joint.known.evidence.margin > 0
    return joint.known.seems_right and not (recommends(problem, "greedy") and priced)


def _shown(surface: Surface, setting: Array | None) -> dict[str, float | str] | None:
    arms = surface.problem.arms
    if setting is None:
        return None
    return dict(
        zip(arms.variables, arms.factors.shown(arms.factors.decode(setting) + 0.0), strict=True)
    )


def _goal(joint: Joint, setting: Array | None) -> tuple[float | None, float]:
    """The goal at a setting, and the half-width of its 95% interval, which may be NaN."""
    if setting is None or (values := limits.goal_at(joint, setting[None])) is None:
        return None, math.nan
    fit = joint.fits[0]
    return float(values[0]), math.nan if fit.limit else fit.quantile * fit.errors(setting[None])[0]


def _top(joint: Joint) -> Array:
    if joint.surface.problem.question != "top" or not joint.estimable:
        return joint.layout.settings[:0]
    return joint.surface.space.targets.geometry.to_user(joint.known.answer)


def _rated(joint: Joint, settings: Array) -> tuple[dict[str, Any], ...]:
    return tuple(
        {"setting": _shown(joint.surface, setting), "predicted": _goal(joint, setting)[0]}
        for setting in settings
    )


def _misfits(decision: Decision, setting: Array | None) -> Iterator[str]:
    for each in (each for each in decision.examined if each.adequacy.fit.belief.estimable):
        yield from diagnostics.misfits(each.adequacy, each.runs, each.columns)
    if setting is not None:
        yield from diagnostics.far_from_runs(decision.examined[0].adequacy, setting)


def _noise_in_words(fit: Fit) -> str:
    belief, source = fit.belief, "as given"
    if math.isfinite(belief.dof):
        source = f"estimated on {counted(int(belief.dof), 'degree')} of freedom"
    if fit.doubts_given_noise:
        source += f", since the runs scatter more than the given {fit.given_noise:g}"
    scaled = ", where noise_scale is 1" * (fit.surface.problem._noise_scale is not None)
    return f"standard deviation {belief.noise_sd:.3g}, {source}{scaled}"


def _name_of(rule: str | StoppingRule) -> str:
    if isinstance(rule, str):
        return rule
    return "anytime" if type(rule) is Anytime else type(rule).__name__


def _sizes(surface: Surface, best: dict[str, float | str] | None) -> tuple[float, ...]:
    """The size on which to round each factor of the best setting. Levels keep their digits."""
    targets, sizes = surface.problem.targets, surface.shown_ranges.copy()
    for k, factor in enumerate(targets.factors):
        if factor.levels is not None or targets.points is not None:
            sizes[k] = 0.0
        elif factor.scale == "log" and best is not None:
            sizes[k] = min(sizes[k], float(best[factor.name]))
    return tuple(sizes.tolist())


def _not_estimable(fit: Fit) -> str:
    missing, total = fit.model.unmeasured(fit.layout), fit.belief.parameters
    blocks = ", those of blocks included" * (total > fit.surface.space.rank)
    return notice(
        "not estimable", known=total - missing, total=counted(total, "coefficient"), blocks=blocks
    )


def _weak_evidence(joint: Joint) -> list[str]:
    """Why the upper bound is 1, or looser than it need be, where that is not for want of runs."""
    problem = joint.surface.problem
    if faults := [(fit, fault) for fit in joint.fits if (fault := _without_posterior(fit))]:
        if len(faults) == len(joint.fits) and len({fault for _, fault in faults}) == 1:
            return [faults[0][1]]
        return [text for fit, fault in faults for text in diagnostics.about(fit, [fault])]
    if joint.options.expired:
        left_out = ", and some tests and estimates may be left out" if joint.out_of_time else ""
        return [notice("status timed out", left_out=left_out)]
    if problem.limits and recommends(problem, "greedy") and limits.prices(joint):
        return [notice("greedy on a limit")]
    if joint.known.evidence.margin > 0:
        return []
    if isinstance(problem.recommendation, str):
        return [notice("tied")] * (not problem.limits)
    return [notice("recommendation fails" if problem.limits else "recommendation falls short")]


def _without_posterior(fit: Fit) -> str | None:
    if not fit.belief.estimable:
        return _not_estimable(fit)
    if fit.belief.dof <= 0:
        return notice("no residuals")
    return notice("exact fit") if fit.belief.noise_sd == 0 else None
