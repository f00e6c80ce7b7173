"""A study's report. This decides what it says, and `page.html` how it looks."""

import base64
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

import numpy as np
from jinja2 import StrictUndefined, Template
from matplotlib.figure import Figure

from pmca_sdp.drawing import style
from pmca_sdp.drawing.intervals import of_intervals
from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.formats.wording import counted, listing, model_in_words, shown_weight
from pmca_sdp.models.fit import Fit
from pmca_sdp.plots import scales
from pmca_sdp.plots.effects import half_normal
from pmca_sdp.plots.study import of_ranges, of_residuals, of_response, of_study
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.release import VERSION
from pmca_sdp.report import tables
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.amending.problems import amendments
from pmca_sdp.study.amending.regions import described
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.analysis.effects import Effect, effects, reference_setting
from pmca_sdp.study.analysis.estimates import coefficients
from pmca_sdp.study.analysis.mixtures import Mixture, mixtures_of
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.analysis.screening import Screening
from pmca_sdp.study.analysis.variance import analysis_of_variance
from pmca_sdp.study.design_space import certified_ranges
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.narration import Narration, distribution_in_words, goal_in_words, limit_in_words
from pmca_sdp.study.records import Run
from pmca_sdp.study.reports import shown_cell
from pmca_sdp.study.status import (
    CONFIRM,
    CONTINUE,
    INFEASIBLE,
    NO_EPSILON,
    REJECTED,
    SPENT,
    STOP,
    TOO_SMALL,
    PlainStatus,
)
from pmca_sdp.study.storage import Revision

_HEADLINES = {
    STOP: "Stop: the search is finished",
    INFEASIBLE: "Infeasible: no setting keeps the limits",
    CONFIRM: "Confirm: a few check runs remain",
    CONTINUE: "Continue: more runs are needed",
    REJECTED: "Model rejected: do not rely on this fit",
    TOO_SMALL: "Region too small: a better setting may lie beyond it",
    NO_EPSILON: "No verdict: this page has the fit alone",
    SPENT: "Budget spent: the search is not finished",
}
_FACTS = ("Rule", "Noise", "Runs", "Cost so far")
_DPI, _SCREENED = 170, 4


def page(
    name: str,
    joint: Joint,
    status: PlainStatus,
    rule: Stopping,
    history: Sequence[Revision],
    options: Options,
) -> str:
    """The whole page, with the figures that there is time to begin."""
    (problem, runs), words = status._about, Narration(status)
    lines = words.lines()
    facts = [
        ("Goal", goal_in_words(problem)),
        *(("Limit", limit_in_words(limit)) for limit in problem.limits.values()),
        ("Region", described(problem.arms)),
        *[("Targets", described(problem.targets))] * (problem.targets is not problem.arms),
        ("Model", model_in_words(problem.arms) + distribution_in_words(problem)),
        *(line for line in lines if line[0] in _FACTS),
        *(
            (
                "Amended",
                f"{each.time[:10]}, after {counted(each.results, 'result')}: {listing(keys)}",
            )
            for each, keys in amendments(history)
        ),
    ]
    elsewhere = ("Verdict", "Best setting", "Setting", "Nearest miss", "Limit", *_FACTS)
    answers = [line for line in lines if line[0] not in elsewhere]
    space, lack = _design_space(joint, status, rule, options)

    def surface() -> Figure:
        return of_study(status, residuals=False) if space is None else of_ranges(space)

    content: dict[str, Any] = {
        "title": f"{listing(fit.name for fit in joint.fits)}: the study {name}",
        "headline": _HEADLINES[status.verdict],
        "reason": words.reason,
        "status": status,
        "subject": _subject(status),
        "best": tables.of_best(joint, status),
        "limits": tables.of_limits(status),
        "limited": bool(problem.limits),
        "answers": answers + _best_run(joint.fits[0], runs),
        "ranges": None if space is None else tables.of_ranges(space),
        "promises": lack if space is None else [space.promise, *space.warnings],
        "facts": facts,
        "surface": _picture(surface, options) if runs else None,
        "runs": tables.of_runs(joint, status, options.out_of_time_for(joint.surface.space.rank)),
        "models": [
            _model(joint, k, status, options) for k in range(len(joint.fits) * status.estimable)
        ],
        "screens": list(filter(None, (_screen(fit, options) for fit in joint.fits))),
        "version": VERSION,
    }
    text = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return str(Template(text, autoescape=True, undefined=StrictUndefined).render(content))


def _subject(status: PlainStatus) -> str:
    """The heading of the answer."""
    subjects = {"feasible": "The setting", "region": "The region", "top": "The top targets"}
    subject = subjects.get(status._about[0].question, "The best setting")
    subject = "The nearest miss" if status.nearest_miss else subject
    if status.verdict == REJECTED:
        return f"{subject}, by the rejected model"
    return subject if status.verdict in (STOP, INFEASIBLE) else f"{subject} so far"


def _design_space(
    joint: Joint, status: PlainStatus, rule: Stopping, options: Options
) -> tuple[DesignSpace | None, list[str]]:
    """The ranges, or else why there are none."""
    if not (joint.surface.problem.limits and status.estimable) or status.nearest_miss:
        return None, []
    try:
        if options.expired:
            return None, ["there are no ranges, since time ran out; raise `--time-limit`"]
        return certified_ranges(joint, status._about[1], rule, status._wording.delta), []
    except InputError as error:
        return None, [f"there are no {error}" if str(error).startswith("ranges") else str(error)]


def _best_run(fit: Fit, runs: Sequence[Run]) -> list[tuple[str, str]]:
    if not len(fit.responses) or fit.surface.problem.limits:
        return []
    problem = fit.surface.problem
    run = [run for run in runs if run.state == DONE][
        np.argmax(goal_sign(problem) * fit.told / fit.trials)
    ]
    values = zip(problem.arms.factors, problem.arms.factors.shown(run.setting), strict=True)
    where = ", ".join(f"{f.name} = {shown_cell(x)} {f.unit}".strip() for f, x in values)
    text = f"{fit.name} = {shown_cell(run.responses[fit.name])} in run {run.number}, at {where}"
    return [("Best run observed", f"{text}. The best of many runs is partly luck.")]


def _model(joint: Joint, k: int, status: PlainStatus, options: Options) -> dict[str, Any]:
    """The section on one response."""
    fit = joint.fits[k]
    coded, plain = Basis.of(fit.surface, coded=True), Basis.of(fit.surface)
    problem, columns = fit.surface.problem, fit.surface.problem.arms.factors.columns
    rows, blend = coefficients(fit, coded), None
    if mixtures := mixtures_of(fit.surface):
        best = joint.certified
        best = fit.layout.settings[0] if best is None else best
        found = list(effects(fit, mixtures, best))
        table, blend = tables.of_effects(found), _blend(fit, mixtures, best)
        drawn = list(map(_interval, found))
    else:
        table = tables.of_coefficients(rows)
        # The level of the response would dwarf its changes.
        drawn = [
            (row["term"], row["lower"], row["estimate"], row["upper"])
            for row, monomial in zip(rows, coded.monomials, strict=True)
            if monomial
        ]
    title = "Effects, with 95% intervals; grey ones may be zero"
    coding = [
        f"{name} from {centre - half:.6g} to {centre + half:.6g}"
        for name, centre, half in zip(columns, coded.center, coded.scale, strict=True)
        if (centre, half) != (0, 1)
    ]
    # With a prior, the runs alone may not determine the model.
    estimable, late = (
        fit.posterior.least_squares.estimable,
        options.out_of_time_for(fit.surface.space.rank),
    )
    # Its F tests take the noise as Gaussian and independent.
    plain_noise = not (fit.link.counts or problem.block_effects == "random")
    sources = analysis_of_variance(fit, coded) if estimable and plain_noise and not late else []
    return {
        "name": fit.label,
        "surface": _picture(lambda: of_response(status, k), options) if problem.limits else None,
        "coding": ", ".join(coding),
        "scale": fit.link.scale,
        "lost": shown_weight(fit.terms_weight or 0.0) if fit.smooth else "",
        "effects": table,
        "blend": blend,
        "chart": _picture(
            lambda: of_intervals(drawn, title, fit.measure, around=0.0),
            options,
        )
        if drawn
        else None,
        "equation": tables.of_coefficients(coefficients(fit, plain), 7, not mixtures)
        if coding or mixtures
        else None,
        "bases": listing(f"{f.name} = {f.names[0]}" for f in problem.arms.factors if f.names),
        "implied": "" if coded.components else listing(plain.implied),
        "prior": problem.prior is not None,
        "blocks": tables.of_blocks(fit, status._about[1]),
        "variance": tables.of_variance(sources),
        "lack_of_fit": any(source.name == "Lack of fit" for source in sources),
        "explained": tables.explained(fit, sources),
        "residuals": _picture(lambda: of_residuals(status, k), options)
        if late or fit.has_residuals
        else None,
    }


def _screen(fit: Fit, options: Options) -> dict[str, Any] | None:
    """The section on which factors matter, for a study with enough factors to screen."""
    if len(fit.surface.problem.arms.factors) < _SCREENED or options.expired:
        return None
    try:
        rows = Screening(fit).rows()
    except InputError:
        return None
    chart = _picture(lambda: half_normal(rows, fit.measure), options)
    return {"name": fit.measure, "table": tables.of_screening(rows), "chart": chart}


def _blend(fit: Fit, mixtures: Sequence[Mixture], best: Array) -> dict[str, str]:
    """The setting that a mixture's effects start from, and their direction."""
    factors = fit.surface.problem.arms.factors
    setting = factors.decode(reference_setting(mixtures, best))
    direction = "Cox" if all(each.direction == "Cox" for each in mixtures) else "Piepel"
    return {"setting": scales.caption(factors, dict(enumerate(setting))), "direction": direction}


def _interval(effect: Effect) -> tuple[str, float | None, float, float | None]:
    label = f"{effect.label}: {effect.end}" if isinstance(effect.end, str) else effect.label
    if not (half := effect.half) > 0:
        return label, None, effect.change, None
    return label, effect.change - half, effect.change, effect.change + half


def _picture(draw: Callable[[], Figure], options: Options) -> dict[str, Any]:
    """The figure as text, and the width at which its letters match the page's."""
    if options.expired:
        return {"png": None}
    figure = draw()
    png = base64.b64encode(style.rendered(figure, "png", _DPI)).decode()
    return {"png": png, "width": round(5.8 * figure.get_figwidth())}
