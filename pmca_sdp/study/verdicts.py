"""What to do next. A study ends only if its rule is met and nothing in it speaks against that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.formats.wording import either, shorten
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.amending.regions import amended_limit
from pmca_sdp.study.checking.adequacy import Adequacy
from pmca_sdp.study.checking.advice import remedies
from pmca_sdp.study.checking.columns import Column, unused_columns
from pmca_sdp.study.checking.objections import (
    Objection,
    from_causes,
    from_far_runs,
    from_outlier,
    from_scale,
)
from pmca_sdp.study.checking.residuals import shown_p
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning.budget import Budget, wasted
from pmca_sdp.study.records import Run
from pmca_sdp.study.status import CONFIRM, CONTINUE, INFEASIBLE, REJECTED, SPENT, STOP, TOO_SMALL


@dataclass(frozen=True, eq=False)
class Examined:
    """One response's tests, with the runs that have it and their other columns."""

    adequacy: Adequacy
    runs: Sequence[Run]
    columns: Sequence[Column]


@dataclass(frozen=True, eq=False)
class Decision:
    """A verdict. `met` is the rule's answer under the model, which `reason` may overrule."""

    verdict: str
    met: bool
    examined: Sequence[Examined]
    #: What the runs say against a stop, if anything.
    reason: str | None = None


def decide(
    joint: Joint,
    rule: Stopping,
    delta: float,
    runs: Sequence[Run] = (),
    earlier: Sequence[Problem] = (),
) -> Decision:
    """The verdict. `runs` are the study's records, `earlier` its problems with other regions."""
    done, decisive = [run for run in runs if run.state == DONE], joint.decisive
    met = joint.meets(rule, delta)
    examined = list(_examined(joint, done, met))
    decision = partial(Decision, met=met, examined=examined)

    causes = (from_causes(joint, each.adequacy, each.columns, delta, met) for each in examined)
    objections = [objection for objection in (causes if decisive else ()) if objection]
    for objection in (objection for objection in objections if objection.rejects):
        return decision(REJECTED, reason=objection.reason)
    for adequacy in (each.adequacy for each in examined if each.adequacy.fit.belief.estimable):
        if adequacy.rejected:
            what, tips = _named(joint, adequacy, "these runs"), either(remedies(adequacy))
            return decision(REJECTED, reason=f"it does not describe {what}, so try {tips}")

    verdict, reason = CONTINUE, None
    if met and decisive and (limit := amended_limit(joint, earlier)) is not None:
        reason = (
            f"{limit}, but only an amendment set that limit; widen the region, or if the limit "
            "is real, tell this study's export to a new one that has it from the start"
        )
        return decision(TOO_SMALL, reason=reason)
    if met and decisive:
        reason = _doubt(joint, examined)
    if met and (reason is not None or not _checked(joint, examined)):
        verdict = CONFIRM
    elif not (met or joint.smooth) and joint.waits_for_the_average(rule, delta):
        verdict = CONTINUE if _checked(joint, examined) else CONFIRM
    elif met:
        slips = _slips(joint, examined, done if decisive else (), delta)
        if (against := objections[0] if objections else next(filter(None, slips), None)) is None:
            return decision(INFEASIBLE if joint.infeasible else STOP)
        reason = against.reason
    if Budget(joint.surface, joint.layout.settings, wasted(joint.surface, runs)).empty:
        verdict = SPENT
    return decision(verdict, reason=reason)


def _examined(joint: Joint, done: Sequence[Run], met: bool) -> Iterator[Examined]:
    best = None
    if joint.decisive:
        best = joint.certified if met else joint.found
    for fit in joint.fits:
        adequacy, own = Adequacy(fit, best), [run for run in done if fit.name in run.responses]
        testable = own and fit.belief.estimable and not adequacy.skipped
        yield Examined(adequacy, own, list(unused_columns(fit.flexed, own)) if testable else [])


def _checked(joint: Joint, examined: Sequence[Examined]) -> bool:
    """Whether the finished runs leave no check to make."""
    if not (all(each.adequacy.tested for each in examined) and joint.is_weighed):
        return False
    return not any(len(joint.lacking_runs(fit.layout)) for fit in joint.fits)


def _doubt(joint: Joint, examined: Sequence[Examined]) -> str | None:
    """A test that fails, although too narrowly to reject the model."""
    for adequacy in (each.adequacy for each in examined):
        if adequacy.failure is not None:
            (chance, cause), name = adequacy.failure, _named(joint, adequacy, "")
            return (
                f"the model {f'of {name} ' * bool(name)}is in doubt, as {cause} "
                f"({shown_p(chance)}); `ask` gives the runs that settle it"
            )
    return None


def _slips(
    joint: Joint, examined: Sequence[Examined], done: Sequence[Run], delta: float
) -> Iterator[Objection | None]:
    yield from (from_scale(joint, fit, delta) for fit in joint.fits if joint.decisive)
    if done:
        yield from (from_outlier(joint, each.adequacy, done, delta) for each in examined)
        yield from_far_runs(joint, done, delta)


def _named(joint: Joint, adequacy: Adequacy, alone: str) -> str:
    return f"`{shorten(adequacy.fit.name)}`" if len(joint.fits) > 1 else alone
