"""A study's status: the fit to its finished runs, the decision, the forecast and the warnings."""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, WITHDRAWN
from pmca_sdp.formats.wording import counted, either
from pmca_sdp.inference.evidence import Evidence
from pmca_sdp.inference.surface import Surface
from pmca_sdp.model.factors import Logarithmic
from pmca_sdp.model.options import Options
from pmca_sdp.model.plain import plain
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.rules.stopping import Anytime, Sharp, Stopping, StoppingRule
from pmca_sdp.study import diagnostics
from pmca_sdp.study.analysis.optimum import limits_at
from pmca_sdp.study.batches import Planner
from pmca_sdp.study.budget import Purse
from pmca_sdp.study.checking.adequacy import Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.fit import Fit, unmeasured
from pmca_sdp.study.records import Run, block_names, layout_of
from pmca_sdp.study.status import CONFIRM, CONTINUE, REJECTED, SPENT, STOP, StudyStatus, Wording


def fit_done(surface: Surface, runs: Sequence[Run], options: Options) -> Fit:
    """The fit to the runs that have a response and are not withdrawn."""
    done = [run for run in runs if run.state == DONE]
    layout = layout_of(done, surface.problem.arms.factors, block_names(runs))
    return Fit(surface, layout, np.array([run.response for run in done], dtype=np.float64), options)


def decide(fit: Fit, rule: Stopping, delta: float) -> tuple[bool, str, Adequacy]:
    """The rule's answer under the model, the verdict, and the tests of the model."""
    known = fit.state.whitened
    stop = fit.belief.estimable and rule.should_stop(fit.state, delta)
    best = None
    if known.decisive:
        best = fit.setting_of(known.certified[0] if stop else known.zeta)
    adequacy = Adequacy(fit, best)
    if fit.belief.estimable and adequacy.rejected:
        verdict = REJECTED
    elif stop and adequacy.tested:
        verdict = STOP
    elif Purse(fit.surface, fit.layout.settings).empty:
        verdict = SPENT
    else:
        verdict = CONFIRM if stop else CONTINUE
    return stop, verdict, adequacy


def assess(
    fit: Fit,
    runs: Sequence[Run],
    stopping: str | StoppingRule | None,
    delta: float,
    options: Options,
    refitted: bool,
) -> StudyStatus:
    """The status of a study with these runs, given the fit to those that are done.

    It is `refitted` if its model or region was amended after some results were in.
    """
    surface, belief, problem = fit.surface, fit.belief, fit.surface.problem
    done, states = [run for run in runs if run.state == DONE], [run.state for run in runs]
    warnings, rule = diagnostics.outside_arms(surface, done), stopping_of(stopping, problem)
    known, best, predicted, more, each = fit.state.whitened, None, None, None, 0.0
    factors, error = problem.arms.factors, known.evidence.error if belief.estimable else None
    stop, verdict, adequacy = decide(fit, rule, delta)
    half, bounds, limits = math.nan, dict[str, str](), list[str]()
    if belief.estimable:
        setting = fit.setting_of(known.certified[0])
        shown = factors.shown(factors.decode(setting) + 0.0)
        best = dict(zip(problem.arms.variables, shown, strict=True))
        predicted = float(fit.predict(setting[None])[0])
        half, (bounds, limits) = (
            fit.quantile * fit.errors(setting[None])[0],
            limits_at(fit, setting),
        )
        warnings += _weak_evidence(fit, known.evidence, options)
        warnings += diagnostics.misfits(adequacy, done) + diagnostics.far_from_runs(
            adequacy, setting
        )
        if stop:
            more = 0
        elif known.evidence.margin > 0:
            planner = Planner(fit, None, options)
            more, each = planner.forecast(rule, delta), planner.cost
    else:
        warnings.insert(0, _not_estimable(fit))
    noise = "as given"
    if problem.noise_sd is None:
        noise = f"estimated on {counted(int(belief.dof), 'degree')} of freedom"
    name = _name_of(problem.stopping if stopping is None else stopping)
    warnings += [diagnostics.VOIDED] * (refitted and name == "proved")
    wording = Wording(
        response=problem.response,
        epsilon=problem.epsilon,
        delta=delta,
        withdrawn=states.count(WITHDRAWN),
        sizes=_sizes(surface, best),
        units=tuple(factor.unit for factor in factors),
        spent=None if problem._cost is None else Purse(surface, fit.layout.settings).spent,
        budget=problem.budget,
        predicted=", in an average block" * (len(block_names(done)) > 1),
        noise=noise + ", where noise_scale is 1" * (problem._noise_scale is not None),
        rule=rule.in_words(belief, delta),
        sharp=name == "guarded" and verdict == CONTINUE and Sharp().should_stop(fit.state, delta),
        remedies=either(remedies(adequacy)) if verdict == REJECTED else "",
        limits=tuple(limits),
    )
    return StudyStatus(
        runs=len(done),
        pending=states.count(PENDING),
        estimable=bool(belief.estimable),
        best=best,
        predicted=predicted,
        noise_sd=None if math.isnan(belief.noise_sd) else belief.noise_sd,
        error_lower=0.0 if error is None else error.lower,
        error_upper=1.0 if error is None else error.upper,
        stop=bool(stop),
        more_runs=more,
        warnings=tuple(warnings),
        _wording=wording,
        more_cost=None if more is None or problem._cost is None else more * each,
        verdict=verdict,
        stopping=name,
        error_estimate=error.estimate if error is not None and known.decisive else None,
        shortfall=known.shortfall(delta) if known.decisive else None,
        predicted_lower=plain((predicted or 0.0) - half),
        predicted_upper=plain((predicted or 0.0) + half),
        on_bounds=bounds,
    )._from(problem, tuple(runs))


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
        elif isinstance(factor, Logarithmic) and best is not None:
            sizes[k] = min(sizes[k], float(best[factor.name]))
    return tuple(sizes.tolist())


def _not_estimable(fit: Fit) -> str:
    missing, total = unmeasured(fit.surface, fit.layout), fit.belief.parameters
    blocks = ", those of blocks included" * (total > fit.surface.space.rank)
    return (
        f"the model is not yet estimable: the runs that are done determine {total - missing} of "
        f"its {counted(total, 'coefficient')}{blocks}; `ask` gives runs that determine the rest"
    )


def _weak_evidence(fit: Fit, evidence: Evidence, options: Options) -> list[str]:
    """Why the upper bound is 1, or looser than it need be, where that is not for want of runs."""
    belief, problem = fit.belief, fit.surface.problem
    if belief.dof <= 0:
        return [
            "the noise cannot be estimated yet, since the model has a coefficient for every run"
        ]
    if belief.noise_sd == 0:
        return [
            "the model fits the runs exactly, so the noise cannot be estimated and the rule never "
            "stops; if the response has no noise, give its precision as `noise_sd`"
        ]
    if options.expired:
        return ["time ran out, so the error bounds are valid but may be wider than they need be"]
    if evidence.margin > 0:
        return []
    if isinstance(problem.recommendation, str):
        return ["the fit cannot tell the best setting from its rivals by more than rounding"]
    return ["the problem's `recommendation` is not within epsilon of the best, as now fitted"]
