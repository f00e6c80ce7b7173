"""A study's status: the fit to its finished runs, the decision, the forecast and the warnings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, WITHDRAWN
from pmca_sdp.formats.wording import counted, either
from pmca_sdp.inference.evidence import Evidence
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.rules.stopping import Anytime, Sharp, Stopping, StoppingRule
from pmca_sdp.study import diagnostics
from pmca_sdp.study.analysis.optimum import Binding, binding_limits
from pmca_sdp.study.batches import Planner
from pmca_sdp.study.budget import Budget, wasted
from pmca_sdp.study.checking.adequacy import Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.checking.columns import Column, unused_columns
from pmca_sdp.study.checking.objections import from_causes, from_far_runs, from_outlier
from pmca_sdp.study.checking.residuals import shown_p
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.problems import refitted
from pmca_sdp.study.records import Run, block_names, layout_of
from pmca_sdp.study.regions import amended_limit, described, earlier_problems
from pmca_sdp.study.status import (
    CONFIRM,
    CONTINUE,
    REJECTED,
    SPENT,
    STOP,
    TOO_SMALL,
    PlainStatus,
    Wording,
)
from pmca_sdp.study.storage import Revision
from pmca_sdp.study.warnings import notice


def fit_done(surface: Surface, runs: Sequence[Run], options: Options) -> Fit:
    """The fit to the runs that have a response and are not withdrawn."""
    done = [run for run in runs if run.state == DONE]
    layout = layout_of(done, surface.problem.arms.factors, block_names(runs))
    return Fit(surface, layout, np.array([run.response for run in done], dtype=np.float64), options)


@dataclass(frozen=True, eq=False)
class Decision:
    """A verdict. `met` is the rule's answer under the model, which `reason` may overrule."""

    verdict: str
    met: bool
    adequacy: Adequacy
    columns: Sequence[Column]
    #: What the runs say against a stop, if anything.
    reason: str | None = None


def decide(
    fit: Fit,
    rule: Stopping,
    delta: float,
    runs: Sequence[Run] = (),
    earlier: Sequence[Problem] = (),
) -> Decision:
    """The verdict on a fit. It is `stop` only if nothing in the study speaks against that.

    `runs` are the study's records, and `earlier` its problems with other regions.
    """
    known, done = fit.state.whitened, [run for run in runs if run.state == DONE]
    met = bool(fit.belief.estimable and rule.should_stop(fit.state, delta))
    best = None
    if known.decisive:
        best = fit.setting_of(known.certified if met else known.answer)
    adequacy = Adequacy(fit, best)
    columns = (
        list(unused_columns(fit, done))
        if done and fit.belief.estimable and not adequacy.skipped
        else []
    )
    decision = partial(Decision, met=met, adequacy=adequacy, columns=columns)

    objection = None if best is None else from_causes(fit, best, columns, delta, met)
    if objection is not None and objection.rejects:
        return decision(REJECTED, reason=objection.reason)
    if fit.belief.estimable and adequacy.rejected:
        tips = either(remedies(adequacy))
        return decision(REJECTED, reason=f"it does not describe these runs, so try {tips}")

    verdict, reason = CONTINUE, None
    if met and best is not None:
        if (limit := amended_limit(fit, best, earlier)) is not None:
            reason = (
                f"{limit}, but only an amendment set that limit; widen the region, or if the limit "
                "is real, tell this study's export to a new one that has it from the start"
            )
            return decision(TOO_SMALL, reason=reason)
        if adequacy.failure is not None:
            chance, cause = adequacy.failure
            reason = f"the model is in doubt, as {cause} ({shown_p(chance)})"
            verdict, reason = CONFIRM, f"{reason}; `ask` gives the runs that settle it"
        elif not adequacy.tested:
            verdict = CONFIRM
        elif objection := objection or (
            from_outlier(adequacy, best, done, delta) or from_far_runs(fit, best, done, delta)
            if done
            else None
        ):
            reason = objection.reason
        else:
            return decision(STOP)
    elif met:
        verdict = STOP if adequacy.tested else CONFIRM
    if (
        verdict != STOP
        and Budget(fit.surface, fit.layout.settings, wasted(fit.surface, runs)).empty
    ):
        verdict = SPENT
    return decision(verdict, reason=reason)


def assess(
    fit: Fit,
    runs: Sequence[Run],
    stopping: str | StoppingRule | None,
    delta: float,
    history: Sequence[Revision],
) -> PlainStatus:
    """The status of a study with these runs and problems, given the fit to the runs done."""
    surface, belief, problem, options = fit.surface, fit.belief, fit.surface.problem, fit.options
    done, states = [run for run in runs if run.state == DONE], [run.state for run in runs]
    warnings, rule = diagnostics.outside_arms(surface, done), stopping_of(stopping, problem)
    known, best, predicted, more, each = fit.state.whitened, None, None, None, 0.0
    factors, error = problem.arms.factors, known.evidence.error if belief.estimable else None
    earlier = earlier_problems(history)
    decision = decide(fit, rule, delta, runs, earlier)
    verdict, stop = decision.verdict, decision.met and decision.reason is None
    half, limits, estimate, shortfall = math.nan, list[Binding](), None, None
    if belief.estimable:
        setting = fit.setting_of(known.certified)
        shown = factors.shown(factors.decode(setting) + 0.0)
        best = dict(zip(problem.arms.variables, shown, strict=True))
        predicted = float(fit.predict(setting[None])[0])
        half, limits = fit.quantile * fit.errors(setting[None])[0], binding_limits(fit, setting)
        warnings += diagnostics.misfits(decision.adequacy, done, decision.columns)
        warnings += diagnostics.far_from_runs(decision.adequacy, setting)
        if error is not None and known.decisive and (stop or not fit.out_of_time):
            estimate = error.estimate
            # The estimate may have used up the time.
            shortfall = known.shortfall(delta) if stop or not fit.out_of_time else None
        if stop:
            more = 0
        elif not decision.met and known.evidence.margin > 0:
            planner = Planner(fit, None, options)
            more, each = planner.forecast(rule, delta), planner.cost
        warnings[:0] = _weak_evidence(fit, known.evidence)
    else:
        warnings.insert(0, _not_estimable(fit))
    noise = "as given"
    if math.isfinite(belief.dof):
        noise = f"estimated on {counted(int(belief.dof), 'degree')} of freedom"
    if fit.doubts_given_noise:
        noise += f", since the runs scatter more than the given {problem.noise_sd:g}"
    name = _name_of(problem.stopping if stopping is None else stopping)
    warnings += [notice("voided")] * (refitted(history) and name == "proved")
    wording = Wording(
        response=problem.response,
        epsilon=problem.epsilon,
        delta=delta,
        withdrawn=states.count(WITHDRAWN),
        sizes=_sizes(surface, best),
        units=tuple(factor.unit for factor in factors),
        spent=Budget(surface, fit.layout.settings, wasted(surface, runs)).spent,
        priced=problem._cost is not None,
        budget=problem.budget,
        predicted=", in an average block" * (len(block_names(done)) > 1),
        noise=noise + ", where noise_scale is 1" * (problem._noise_scale is not None),
        rule=rule.in_words(belief, delta),
        met=decision.met,
        sharp=name == "guarded"
        and verdict == CONTINUE
        and not (decision.met or fit.out_of_time)
        and Sharp().should_stop(fit.state, delta),
        reason=decision.reason,
        limits=tuple(limit.sentence for limit in limits),
    )
    return PlainStatus(
        runs=len(done),
        pending=states.count(PENDING),
        estimable=bool(belief.estimable),
        best=best,
        predicted=predicted,
        noise_sd=None if math.isnan(belief.noise_sd) else belief.noise_sd,
        error_lower=0.0 if error is None else error.lower,
        error_upper=1.0 if error is None else error.upper,
        stop=stop,
        more_runs=more,
        warnings=tuple(warnings),
        _wording=wording,
        more_cost=None if more is None or problem._cost is None else more * each,
        verdict=verdict,
        stopping=name,
        error_estimate=estimate,
        shortfall=shortfall,
        predicted_lower=plain((predicted or 0.0) - half),
        predicted_upper=plain((predicted or 0.0) + half),
        on_bounds=dict(limit.bound for limit in limits if limit.bound),
        region=described(problem.targets) if earlier else None,
        _about=(problem, tuple(runs)),
    )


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


def _weak_evidence(fit: Fit, evidence: Evidence) -> list[str]:
    """Why the upper bound is 1, or looser than it need be, where that is not for want of runs."""
    belief, problem = fit.belief, fit.surface.problem
    if belief.dof <= 0:
        return [notice("no residuals")]
    if belief.noise_sd == 0:
        return [notice("exact fit")]
    if fit.options.expired:
        left_out = ", and some tests and estimates may be left out" if fit.out_of_time else ""
        return [notice("status timed out", left_out=left_out)]
    if evidence.margin > 0:
        return []
    chosen = isinstance(problem.recommendation, str)
    return [notice("tied" if chosen else "recommendation falls short")]
