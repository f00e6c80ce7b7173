"""What the runs may say against a stop, even though the rule is met.

Each objection is another reasonable fit, under which the answer would not be confirmed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pmca_sdp.formats.wording import shorten
from pmca_sdp.models.fit import Fit
from pmca_sdp.problem.problem import asks_for_the_best
from pmca_sdp.problem.tolerances import FAR_OUTSIDE
from pmca_sdp.rules.stopping import Sharp
from pmca_sdp.study.checking import residuals, scales
from pmca_sdp.study.checking.adequacy import DOUBTED, Adequacy
from pmca_sdp.study.checking.columns import Column
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run, name_runs

# The other runs say next to nothing of one whose leverage is within this of 1.
_UNCHECKED = 0.1


class Objection(NamedTuple):
    """Why not to stop. If it `rejects` the model, more runs are not the remedy."""

    reason: str
    rejects: bool = False


def from_causes(
    joint: Joint, adequacy: Adequacy, columns: Sequence[Column], delta: float, met: bool
) -> Objection | None:
    """A column of groups, or a drift, that would change the answer if a fit allowed for it.

    It does so if the answer is then wrong as fitted; or, where the residuals hint at its effect, if
    the answer is then no longer confirmed.
    """
    for column in sorted(columns, key=lambda column: column.chance):
        if column.nuisance is None or not (met or column.chance < adequacy.level):
            continue
        other = joint.allowing_for(adequacy.fit, column.nuisance)
        name, advice = shorten(column.name), allowing_for(adequacy.fit, column)
        if _overturned(other):
            plain = asks_for_the_best(joint.surface.problem)
            change = "another setting is better" if plain else "the answer changes"
            # Further runs in random order part a drift from the factors.
            rejects = column.chance < adequacy.level and not column.drifts
            return Objection(f"{change} once `{name}` is allowed for, so {advice}", rejects)
        if met and column.chance < DOUBTED and not _confirmed(other, delta):
            reason = f"the evidence is too weak once `{name}` is allowed for"
            return Objection(f"{reason}; {'' if column.drifts else 'make more runs, or '}{advice}")
    return None


def from_outlier(
    joint: Joint, adequacy: Adequacy, runs: Sequence[Run], delta: float
) -> Objection | None:
    """A result that looks like a slip, and without which the answer is not confirmed."""
    fit = adequacy.fit
    if not fit.flexed.has_residuals:
        return None
    worst, chance = residuals.oddest(fit.flexed)
    if chance >= adequacy.level:
        return None
    out, k = np.zeros(joint.told.shape, dtype=bool), joint.fits.index(fit)
    out[row := np.flatnonzero(joint.told[:, k])[worst], k] = True
    other = joint.without(out)
    # Without it the fit may be exact, which leaves no σ to confirm anything by.
    if _overturned(other) or (other.fits[k].has_residuals and not _confirmed(other, delta)):
        which = f"the `{shorten(fit.name)}` of " * (len(joint.fits) > 1)
        return Objection(
            f"the answer rests on {which}run {runs[row].number}, which the others contradict; "
            "check it, or make more runs"
        )
    return None


def from_scale(joint: Joint, fit: Fit, delta: float) -> Objection | None:
    """A link that describes a response better, and under which the answer is not confirmed."""
    if (keys := scales.better_link(fit)) is None:
        return None
    surface = scales.relinked(joint.surface, fit.name, keys)
    if surface is None or _confirmed(joint.on(surface), delta):
        return None
    return Objection(
        f"the evidence is too weak under {scales.in_words(fit, keys)}, which the residuals call "
        "for; `amend` the problem with that, or make more runs"
    )


def from_far_runs(joint: Joint, runs: Sequence[Run], delta: float) -> Objection | None:
    """Runs far outside the region, without which the answer is wrong as fitted.

    If a fit passes through one of them, no residual can show that its setting is a slip. The other
    runs must then confirm the answer by themselves.
    """
    settings = joint.surface.problem.arms.factors.decode(joint.layout.settings)
    far = np.any(joint.surface.overshoots(settings) > FAR_OUTSIDE, axis=1)
    if not far.any() or far.all():
        return None
    if not _overturned(joint.without(far)):
        unchecked = np.zeros(len(far), dtype=bool)
        for fit, told in zip(joint.fits, joint.told.T, strict=True):
            unchecked[told] |= fit.free < _UNCHECKED
        far &= unchecked
        if not far.any() or _confirmed(joint.without(far), delta):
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


def _overturned(other: Joint) -> bool:
    return other.estimable and not other.seems_right


def _confirmed(other: Joint, delta: float) -> bool:
    return other.meets(Sharp(), delta)
