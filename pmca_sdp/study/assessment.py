"""A study's status: its answer, the verdict, the forecast and the warnings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, WITHDRAWN
from pmca_sdp.formats.wording import about, counted, percent
from pmca_sdp.inference.averaged.holes import holes_of
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.algebra.links import Binomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import asks_for_the_best, lacks_epsilon, recommends
from pmca_sdp.problem.tolerances import SAME_SETTING
from pmca_sdp.rules.registry import named_for_a_study, study_rule
from pmca_sdp.rules.stopping import Anytime, Sharp, Stopping, StoppingRule
from pmca_sdp.study import diagnostics
from pmca_sdp.study.amending.problems import refitted
from pmca_sdp.study.amending.regions import described, earlier_problems
from pmca_sdp.study.analysis import limits
from pmca_sdp.study.analysis.optimum import binding_limits
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning import averaged
from pmca_sdp.study.planning.batches import Planner
from pmca_sdp.study.planning.budget import Budget, wasted
from pmca_sdp.study.planning.screening import screening_runs
from pmca_sdp.study.records import Run, block_names
from pmca_sdp.study.status import CONTINUE, NO_EPSILON, PlainStatus, Wording
from pmca_sdp.study.storage import Revision
from pmca_sdp.study.verdicts import Decision, decide
from pmca_sdp.study.warnings import notice

# A forecast of so few runs under the terms is held against that of the average.
_FEW = 30


def assess(
    joint: Joint,
    runs: Sequence[Run],
    stopping: str | StoppingRule | None,
    delta: float,
    history: Sequence[Revision],
) -> PlainStatus:
    """The status of a study with these runs and problems, given the fits to the runs done."""
    surface, problem, first = joint.surface, joint.surface.problem, joint.fits[0]
    done, states = [run for run in runs if run.state == DONE], [run.state for run in runs]
    rule, earlier = study_rule(stopping, problem), earlier_problems(history)
    # Without ε nothing says whether the answer is right, but the fit is examined all the same.
    judged = joint.estimable and not lacks_epsilon(problem)
    error = joint.known.evidence.error if judged and not joint.smooth else None
    decision = decide(joint, rule, delta, runs, earlier)
    if lacks_epsilon(problem):
        decision = replace(decision, verdict=NO_EPSILON, met=False, reason=notice("no epsilon"))
    stop = decision.met and decision.reason is None

    setting, priced = joint.certified, limits.prices(joint)
    miss = limits.nearest_miss(joint) if joint.infeasible else None
    bindings = binding_limits(joint, priced) if joint.estimable else []
    predicted, lower, upper = _goal(joint, setting)
    estimate, shortfall = _estimates(joint, delta, stop)
    planner, more = Planner(joint, None, joint.options), None
    if stop:
        more = 0
    elif judged and not decision.met:
        more = _forecast(planner, priced, rule, delta)

    name = _name_of(named_for_a_study(stopping, problem))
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
        rule=_waits_for(joint, rule, delta),
        met=decision.met,
        sharp=name == "guarded"
        and decision.verdict == CONTINUE
        and not (decision.met or joint.out_of_time)
        and joint.meets(Sharp(), delta),
        reason=decision.reason,
        bindings=tuple(each.sentence for each in bindings),
        prices=tuple(priced),
        conflict=tuple(end.key for end in in_conflict),
        share=limits.share_kept(joint)
        if problem.question == "region" and joint.estimable
        else None,
        weights={
            f.name: f.terms_weight
            for f in joint.fits
            if not f.trusted and f.terms_weight is not None
        },
        holes=_holes_in_words(joint),
    )
    return PlainStatus(
        runs=len(done),
        pending=states.count(PENDING),
        estimable=joint.estimable,
        best=_shown(surface, setting),
        predicted=predicted,
        noise_sd=None if first.link.counts else plain(first.noise_sd),
        error_lower=0.0 if error is None else error.lower,
        error_upper=1.0 if error is None else error.upper,
        stop=stop,
        more_runs=more,
        warnings=tuple(warnings),
        more_cost=None if more is None or problem._cost is None else more * planner.cost,
        verdict=decision.verdict,
        stopping=name,
        error_estimate=estimate if judged else None,
        shortfall=shortfall,
        predicted_lower=lower,
        predicted_upper=upper,
        on_bounds=dict(each.bound for each in bindings if each.bound),
        region=described(problem.targets) if earlier else None,
        constraints=tuple(dict.fromkeys(each.constraint for each in bindings if each.constraint)),
        limits=limits.standings(joint, miss if setting is None else setting, priced),
        optima=_rated(joint, limits.optima(joint)),
        top=_rated(joint, _top(joint)),
        nearest_miss=_shown(surface, miss),
        conflict=tuple(dict.fromkeys(end.limit.name for end in in_conflict)),
        model="smooth" if joint.smooth else "terms",
        terms_weight=joint.terms_weight,
        averaged_risk=joint.sampled.risk if judged and joint.sampled and joint.is_weighed else None,
        block_sd=plain(first.block_sd),
        dispersion=plain(first.noise_sd**2) if first.link.counts and joint.estimable else None,
        _wording=wording,
        _about=(problem, tuple(runs)),
    )


def _estimates(joint: Joint, delta: float, stop: bool) -> tuple[float | None, float | None]:
    """The chance of error and the shortfall, as far as there is a posterior and time for them."""
    problem = joint.surface.problem
    if not (joint.estimable and joint.decisive and (stop or not joint.out_of_time)):
        return None, None
    sampled = joint.averaged
    estimate = joint.known.evidence.error.estimate if sampled is None else sampled.risk
    # The estimate may have used up the time.
    if not asks_for_the_best(problem) or (joint.out_of_time and not stop):
        return estimate, None
    # Under a link, the terms' own shortfall would be on its scale.
    sampled = joint.sampled if problem._link.bends else sampled
    if sampled is not None:
        return estimate, sampled.shortfall(delta)
    return estimate, None if problem._link.bends else joint.known.shortfall(delta)


def _forecast(
    planner: Planner, priced: Sequence[limits.Price], rule: Stopping, delta: float
) -> int | None:
    joint = planner.joint
    if joint.waits_for_the_average(rule, delta):
        more = averaged.forecast(joint, delta)
    else:
        more = planner.forecast(rule, delta) if _can_be_confirmed(joint, priced) else None
        if more is not None and more < _FEW and not joint.is_safe(delta):
            more = max(more, averaged.forecast(joint, delta) or 0)
    return more and planner.whole(max(more, len(joint.lacking_runs(joint.weakest.layout))))


def _waits_for(joint: Joint, rule: Stopping, delta: float) -> str:
    low = f"an averaged risk below {percent(delta / 2)}"
    if not joint.terms_count:
        return low
    return (
        rule.in_words(joint.known.belief, delta) + f" under the terms, and {low}" * joint.averages
    )


def _holes_in_words(joint: Joint) -> str:
    surface, factors = joint.surface, joint.surface.problem.arms.factors
    share = holes_of(surface).width(joint.layout.settings) / 2 if joint.smooth else 0.0
    widths = []
    for k, factor in enumerate(factors if share > SAME_SETTING else ()):
        low, high = (ends[k] for ends in surface.shown_extent)
        if factor.scale == "log" and high > low:
            widths.append(f"a ratio of {about((high / low) ** min(share, 1.0))} in {factor.name}")
        elif factor.is_number and high > low:
            widths.append(
                f"{about((high - low) * min(share, 1.0))} {factor.unit}".strip()
                + f" in {factor.name}"
            )
    return ", ".join(widths)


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


def _goal(joint: Joint, setting: Array | None) -> list[float | None]:
    """The goal at a setting, and the ends of its 95% interval."""
    if setting is None or (values := limits.goal_at(joint, setting[None])) is None:
        return [None] * 3
    if joint.fits[0].limit is not None:
        return [float(values[0]), None, None]
    return list(plain(joint.fits[0].interval(setting[None])[:, 0]))


def _top(joint: Joint) -> Array:
    if joint.surface.problem.question != "top" or not joint.estimable:
        return joint.layout.settings[:0]
    return joint.surface.space.targets.geometry.to_user(joint.answer)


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
    if fit.smooth is not None and math.isfinite(fit.smooth.dof):
        source = "estimated"
    if fit.doubts_given_noise and fit.smooth is None:
        source += f", since the runs scatter more than the given {fit.given_noise:g}"
    source += ", where noise_scale is 1" * (fit.surface.problem._noise_scale is not None)
    text = f"standard deviation {fit.noise_sd:.3g}{' in the logarithm' * fit.link.bends}, {source}"
    if fit.link.counts:
        text = "that of a binomial" if isinstance(fit.link, Binomial) else "that of a Poisson count"
        text += f", with {fit.noise_sd**2:.3g} times its variance" * (fit.noise_sd**2 > 1.05)
    if not math.isnan(fit.block_sd):
        text += (
            f"; between blocks, {fit.block_sd:.3g}"
            + f" on the {fit.link.scale}'s scale" * fit.link.counts
        )
    return text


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
    if screening_runs(fit.surface) is not None:
        return notice("screening", terms=counted(fit.surface.space.rank, "term"))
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
    if (
        problem.limits
        and recommends(problem, "greedy")
        and not joint.smooth
        and limits.prices(joint)
    ):
        return [notice("greedy on a limit")]
    if lacks_epsilon(problem):
        return []
    if joint.seems_right if joint.smooth else joint.known.evidence.margin > 0:
        return []
    if isinstance(problem.recommendation, str):
        return [notice("tied")] * (not (problem.limits or joint.smooth))
    return [notice("recommendation fails" if problem.limits else "recommendation falls short")]


def _without_posterior(fit: Fit) -> str | None:
    if not fit.belief.estimable:
        return _not_estimable(fit)
    if fit.belief.dof <= 0:
        return notice("no residuals")
    return notice("exact fit") if fit.belief.noise_sd == 0 else None
