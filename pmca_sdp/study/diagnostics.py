"""Reasons to doubt a fit, each as a warning in words."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.formats.wording import either, shorten, shown_weight
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.notices import Notice
from pmca_sdp.problem.problem import Problem, responses_of
from pmca_sdp.study.checking import residuals, scales
from pmca_sdp.study.checking.adequacy import FAILING, Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.checking.columns import Column
from pmca_sdp.study.checking.objections import allowing_for
from pmca_sdp.study.records import Run, layout_of, name_runs
from pmca_sdp.study.warnings import notice

# The best setting is far from a run if they differ by this share of some variable's range. On a
# grid of three levels, no setting is further than a quarter from every run.
_FAR = 1 / 3


def outside_arms(surface: Surface, runs: Sequence[Run]) -> list[str]:
    """The warning about runs that lie outside the arms, if any do."""
    outside = surface.outside(layout_of(runs, surface.problem.arms.factors, ()).settings)
    numbers = [run.number for run, out in zip(runs, outside, strict=True) if out]
    if not numbers:
        return []
    return [notice("outside", runs=name_runs(numbers))]


def incomplete(problem: Problem, runs: Sequence[Run]) -> list[str]:
    """A warning for each response that some finished runs lack."""
    done = [run for run in runs if run.state == DONE]
    return [
        notice("incomplete", runs=name_runs(numbers), response=shorten(name))
        for name in responses_of(problem)
        if (numbers := [run.number for run in done if name not in run.responses])
    ]


def far_from_runs(adequacy: Adequacy, best: Array) -> list[str]:
    """The warning that the best setting rests on the model, and on no run near it."""
    arms, gaps = adequacy.surface.problem.arms, adequacy.gaps(adequacy.fit.layout.settings, best)
    names = arms.factors.columns if arms.factors.separable else arms.variables
    if not len(gaps):
        return [notice("prior alone")]
    nearest = gaps[np.argmin(gaps.max(axis=1))]
    if nearest.max() <= _FAR:
        return []
    return [notice("far from the runs", gap=nearest.max(), factor=names[int(nearest.argmax())])]


def doubts(fit: Fit) -> list[str]:
    """What anyone who uses the fit's figures should hear."""
    return about(fit, _lack_of_fit(Adequacy(fit, None))) if fit.belief.estimable else []


def smoothed(fit: Fit, code: str) -> list[str]:
    """The warning with this code, if a response's terms have lost to the smooth alternative."""
    return about(
        fit, [notice(code, weight=shown_weight(fit.terms_weight or 0.0))] * bool(fit.smooth)
    )


def about(fit: Fit, warnings: Iterable[str]) -> list[str]:
    """Warnings on one response, which name it if the study has several."""
    if len(responses_of(fit.surface.problem)) == 1:
        return list(warnings)
    return [
        Notice(getattr(text, "code", ""), "`{name}`: {text}", name=shorten(fit.name), text=text)
        for text in warnings
    ]


def misfits(adequacy: Adequacy, runs: Sequence[Run], columns: Sequence[Column]) -> list[str]:
    """Warnings from the residuals of a fit to `runs`, and from their other `columns`."""
    warnings = [*_lack_of_fit(adequacy), *_outlier(adequacy, runs)]
    for column in (column for column in columns if column.chance < adequacy.level):
        found = {"column": shorten(column.name), "p": residuals.shown_p(column.chance)}
        if column.nuisance is None:
            warnings.append(notice("second response", **found))
        else:
            remedy = allowing_for(adequacy.fit, column)
            warnings.append(notice("unused cause", remedy=remedy, **found))
    return about(adequacy.fit, warnings)


def _lack_of_fit(adequacy: Adequacy) -> Iterator[str]:
    if adequacy.rejects_prior:
        yield notice("prior contradicted", p=residuals.shown_p(adequacy.fit.posterior.prior_p))
    together, chance_of_cause, cause = adequacy.finding
    if together >= FAILING and (keys := scales.better_link(adequacy.fit)) is not None:
        yield notice("other link", remedy=scales.in_words(adequacy.fit, keys))
    if together < FAILING:
        yield notice(
            "lack of fit" if adequacy.rejects_terms else "doubtful fit",
            model=adequacy.surface.problem.arms.features,
            cause=cause,
            p=residuals.shown_p(chance_of_cause),
            remedies=either(remedies(adequacy)),
        )


def _outlier(adequacy: Adequacy, runs: Sequence[Run]) -> Iterator[str]:
    """A run is blamed only if it also contradicts the others at its own setting."""
    fit = adequacy.fit.flexed
    worst, chance = (
        residuals.oddest(fit) if not adequacy.skipped and fit.has_residuals else (0, 1.0)
    )
    if chance >= adequacy.level:
        return
    miss, number = float(residuals.misses(fit)[worst]), runs[worst].number
    told = fit.told[worst] / fit.trials[worst]
    size = abs(told - fit.link.mean(fit.responses[worst] - miss)) if fit.link.bends else abs(miss)
    side = f"{size:.3g} {'above' if miss > 0 else 'below'}"
    same = adequacy.repeats(fit.layout, worst)
    same[worst] = False
    raw = fit.deviations
    if same.any() and np.abs(raw[same] - raw[worst]).min() > abs(miss) / 2:
        yield notice("outlier", run=number, side=side, p=residuals.shown_p(chance))
    elif not same.any():
        yield notice("lone miss", run=number, side=side, p=residuals.shown_p(chance))
