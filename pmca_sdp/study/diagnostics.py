"""Reasons to doubt a fit, each as a warning in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from pmca_sdp.formats.wording import either, shorten
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.adequacy import FAILING, LEVEL, Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.checking.columns import Column
from pmca_sdp.study.checking.objections import allowing_for
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import Run, layout_of, name_runs

# The best setting is far from a run if they differ by this share of some variable's range. On a
# grid of three levels, no setting is further than a quarter from every run.
_FAR = 1 / 3
VOIDED = (
    "the model or its region was chosen after seeing results, which voids the promise of the rule "
    "`proved`; the other rules' error rates were also measured on a fixed model"
)


def outside_arms(surface: Surface, runs: Sequence[Run]) -> list[str]:
    """The warning about runs that lie outside the arms, if any do."""
    outside = surface.outside(layout_of(runs, surface.problem.arms.factors, ()).settings)
    numbers = [run.number for run, out in zip(runs, outside, strict=True) if out]
    if not numbers:
        return []
    return [f"{name_runs(numbers)}: outside the region of the arms, but counted in the fit"]


def far_from_runs(adequacy: Adequacy, best: Array) -> list[str]:
    """The warning that the best setting rests on the model, and on no run near it."""
    arms, gaps = adequacy.surface.problem.arms, adequacy.gaps(adequacy.fit.layout.settings, best)
    names = arms.factors.columns if arms.factors.separable else arms.variables
    if not len(gaps):
        return ["the best setting comes from the prior alone, since there are no runs yet"]
    nearest = gaps[np.argmin(gaps.max(axis=1))]
    if nearest.max() <= _FAR:
        return []
    name = names[int(nearest.argmax())]
    return [
        f"the best setting is far from every run (the nearest is {nearest.max():.0%} of the range "
        f"of `{name}` away), so it rests on the model's shape; confirm it with a run there"
    ]


def doubts(fit: Fit) -> list[str]:
    """What anyone who uses the fit's figures should hear."""
    return list(_lack_of_fit(Adequacy(fit, None))) if fit.belief.estimable else []


def misfits(adequacy: Adequacy, runs: Sequence[Run], columns: Sequence[Column]) -> list[str]:
    """Warnings from the residuals of a fit to `runs`, and from their other `columns`."""
    warnings = [*_lack_of_fit(adequacy), *_outlier(adequacy, runs)]
    for column in (column for column in columns if column.chance < LEVEL):
        found = f"the unused column `{shorten(column.name)}` explains the residuals"
        meaning = "as a second response would; the fit does not use it"
        if column.nuisance is not None:
            meaning = f"so its effect counts as noise; {allowing_for(adequacy.fit, column)}"
        warnings.append(f"{found} ({residuals.shown_p(column.chance)}), {meaning}")
    return warnings


def _lack_of_fit(adequacy: Adequacy) -> Iterator[str]:
    if adequacy.rejects_prior:
        chance = residuals.shown_p(adequacy.fit.posterior.prior_p)
        yield f'the runs contradict the prior ({chance}), which pulls the fit; try `prior = "flat"`'
    together, chance_of_cause, cause = adequacy.finding
    if together < FAILING:
        model, tips = adequacy.surface.problem.arms.features, either(remedies(adequacy))
        fits, advice = "does not", f"try {tips}"
        if not adequacy.rejects_terms:
            fits, advice = "may not", f"consider {tips}"
        yield (
            f"lack of fit: the {model} model {fits} fit, as {cause} "
            f"({residuals.shown_p(chance_of_cause)}); {advice}"
        )


def _outlier(adequacy: Adequacy, runs: Sequence[Run]) -> Iterator[str]:
    """A run is blamed only if it also contradicts the others at its own setting."""
    fit = adequacy.fit
    worst, chance = (
        residuals.oddest(fit) if not adequacy.skipped and fit.has_residuals else (0, 1.0)
    )
    if chance >= LEVEL:
        return
    miss, number = float(residuals.misses(fit)[worst]), runs[worst].number
    side = f"{abs(miss):.3g} {'above' if miss > 0 else 'below'}"
    same = adequacy.repeats(fit.layout, worst)
    same[worst] = False
    raw = fit.noise * fit.residuals
    if same.any() and np.abs(raw[same] - raw[worst]).min() > abs(miss) / 2:
        yield (
            f"run {number}: its response is {side} what the other runs predict "
            f"({residuals.shown_p(chance)}); check it, and correct or withdraw it if it is wrong"
        )
    elif not same.any():
        yield (
            f"the model misses the response at the setting of run {number}, which is {side} what "
            f"the other runs predict ({residuals.shown_p(chance)}); a second run there would tell "
            "a wrong shape from a slip"
        )
