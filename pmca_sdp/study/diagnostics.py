"""Reasons to doubt a fit, each as a warning in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from pmca_sdp.formats.tables import numerals
from pmca_sdp.formats.wording import either, shorten
from pmca_sdp.inference.surface import Surface
from pmca_sdp.model.arrays import Array
from pmca_sdp.model.factors import Tabulated
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.adequacy import LEVEL, Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.checking.shapes import MOST_TERMS
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import LABEL, Run, extra_columns, folded, layout_of, name_runs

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
    names = arms.variables if isinstance(arms.factors, Tabulated) else arms.factors.columns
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


def misfits(adequacy: Adequacy, runs: Sequence[Run]) -> list[str]:
    """Warnings from the residuals of a fit to `runs`."""
    if not adequacy.fit.has_residuals:
        return []
    return [
        *_lack_of_fit(adequacy),
        *_outlier(adequacy, runs),
        *_unused_columns(adequacy.fit, runs),
    ]


def _lack_of_fit(adequacy: Adequacy) -> Iterator[str]:
    together, chance, cause = adequacy.finding
    if together < 3 * LEVEL:
        model, tips = adequacy.surface.problem.arms.features, either(remedies(adequacy))
        fits, advice = "does not", f"try {tips}"
        if not adequacy.rejected:
            fits, advice = "may not", f"the verdict assumes that it does, so consider {tips}"
        yield (
            f"lack of fit: the {model} model {fits} fit, as {cause} "
            f"({residuals.shown_p(chance)}); {advice}"
        )


def _outlier(adequacy: Adequacy, runs: Sequence[Run]) -> Iterator[str]:
    """A run is blamed only if it also contradicts the others at its own setting."""
    fit = adequacy.fit
    worst, chance = residuals.oddest(fit)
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


def _unused_columns(fit: Fit, runs: Sequence[Run]) -> Iterator[str]:
    for name in extra_columns(runs):
        cells = [folded(run.cells.get(name, "")) for run in runs]
        chances = [residuals.added_p(fit, terms) for terms in _column_terms(cells)]
        if name != LABEL and chances and (chance := min(chances) * len(chances)) < LEVEL:
            advice = "the error bounds take its effect for noise"
            if fit.surface.problem.block is None:
                advice += "; if it marks blocks, name it as `block` in the problem of a new study"
            yield (
                f"the unused column `{shorten(name)}` explains the residuals "
                f"({residuals.shown_p(chance)}), and {advice}"
            )


def _column_terms(cells: list[str]) -> Iterator[Array]:
    """A column as groups, if it has few values, and as a slope, if it holds numbers."""
    levels, members = np.unique(cells, return_inverse=True)
    if 2 <= len(levels) <= min(len(cells) // 2, MOST_TERMS):
        yield (members[:, None] == np.arange(len(levels))).astype(np.float64)
    try:
        numbers = numerals.read_numbers(cells, None, set)
    except numerals.CellError:
        return
    given = ~np.isnan(numbers)
    if len(np.unique(numbers[given])) > 2:
        yield np.column_stack([np.where(given, numbers - numbers[given].mean(), 0.0), given])
