"""What the runs may say against a stop, even though the rule is met.

Each objection is another reasonable fit, under which the best setting would not be confirmed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmca_sdp.formats.wording import shorten
from pmca_sdp.models.layout import Layout
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.tolerances import FAR_OUTSIDE
from pmca_sdp.rules.stopping import Sharp
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.adequacy import DOUBTED, LEVEL, Adequacy
from pmca_sdp.study.checking.columns import Column
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import Run, name_runs

# The other runs say next to nothing of one whose leverage is within this of 1.
_UNCHECKED = 0.1


class Objection(NamedTuple):
    """Why not to stop. If it `rejects` the model, more runs are not the remedy."""

    reason: str
    rejects: bool = False


def from_causes(
    fit: Fit, best: Array, columns: Sequence[Column], delta: float, met: bool
) -> Objection | None:
    """A column of groups, or a drift, that would change the answer if the fit allowed for it.

    It does so if the best setting is then not ε-optimal as fitted; or, where the residuals hint at
    its effect, if that setting is then no longer confirmed.
    """
    for column in sorted(columns, key=lambda column: column.chance):
        if column.nuisance is None or not (met or column.chance < LEVEL):
            continue
        other = Fit(fit.surface, fit.layout, fit.responses, fit.options, best, column.nuisance)
        name, advice = shorten(column.name), allowing_for(fit, column)
        if _overturned(other):
            reason = f"another setting is better once `{name}` is allowed for, so {advice}"
            # Further runs in random order part a drift from the factors.
            return Objection(reason, rejects=column.chance < LEVEL and not column.drifts)
        if met and column.chance < DOUBTED and not Sharp().should_stop(other.state, delta):
            reason = f"the evidence is too weak once `{name}` is allowed for"
            return Objection(f"{reason}; {'' if column.drifts else 'make more runs, or '}{advice}")
    return None


def from_outlier(
    adequacy: Adequacy, best: Array, runs: Sequence[Run], delta: float
) -> Objection | None:
    """A run that looks like a slip, and without which the best setting is not confirmed."""
    fit = adequacy.fit
    if not fit.has_residuals:
        return None
    worst, chance = residuals.oddest(fit)
    if chance >= LEVEL:
        return None
    other = _without(fit, np.arange(len(fit.layout)) == worst, best)
    # Without it the fit may be exact, which leaves no σ to confirm anything by.
    if _overturned(other) or (other.has_residuals and not Sharp().should_stop(other.state, delta)):
        return Objection(
            f"the answer rests on run {runs[worst].number}, which the others contradict; check "
            "it, or make more runs"
        )
    return None


def from_far_runs(fit: Fit, best: Array, runs: Sequence[Run], delta: float) -> Objection | None:
    """Runs far outside the region, without which another setting is better by over ε.

    If the fit passes through one of them, no residual can show that its setting is a slip. The
    other runs must then confirm the best setting by themselves.
    """
    settings = fit.surface.problem.arms.factors.decode(fit.layout.settings)
    far = np.any(fit.surface.overshoots(settings) > FAR_OUTSIDE, axis=1)
    if not far.any() or far.all():
        return None
    unchecked = far & (fit.free < _UNCHECKED)
    if not _overturned(_without(fit, far, best)):
        far = unchecked
        if not far.any() or Sharp().should_stop(_without(fit, far, best).state, delta):
            return None
    numbers = name_runs(runs[k].number for k in np.flatnonzero(far).tolist())
    return Objection(
        f"the answer rests on {numbers}, far outside the region; withdraw any that is a slip, or "
        "make more runs"
    )


def allowing_for(fit: Fit, column: Column) -> str:
    """What to do about a cause that the fit leaves out."""
    if column.drifts:
        return "make more runs in random order, or tell its periods in a column for the `block`"
    if (block := fit.surface.problem.block) is None:
        return f'`amend` the problem with `block = "{shorten(column.name)}"`'
    return f"`amend` the problem's `block` to a column that names both it and `{block}`"


def _without(fit: Fit, out: Mask, best: Array) -> Fit:
    layout = Layout(fit.layout.settings[~out], fit.layout.blocks[~out])
    return Fit(fit.surface, layout, fit.responses[~out], fit.options, best)


def _overturned(other: Fit) -> bool:
    return other.belief.estimable and other.state.whitened.alternatives().floor <= 0
