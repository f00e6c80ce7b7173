"""Factors that an amendment fixes or drops. Their runs are kept only if they have no effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pmca_sdp.formats.problem.loading import load_problem
from pmca_sdp.formats.wording import shown_weight
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Inert
from pmca_sdp.problem.notices import Notice
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.study.analysis.screening import Screening
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run
from pmca_sdp.study.reports import shown_cell


def activity(before: Surface, runs: Sequence[Run], options: Options) -> dict[str, float | None]:
    """Each factor's greatest chance of acting on a response. It is None if the runs cannot say."""
    joint, names = Joint.of(before, runs, options), before.problem.arms.variables
    settings = before.problem.arms.factors.decode(joint.layout.settings)
    varied = [name for name, values in zip(names, settings.T, strict=True) if len(set(values)) > 1]
    chances: dict[str, float | None] = dict.fromkeys(names, 0.0)
    try:
        for fit in joint.fits if varied else ():
            for row in Screening(fit).rows():
                chances[row["factor"]] = max(chances[row["factor"]] or 0.0, row["chance_active"])
    except InputError:
        chances |= dict.fromkeys(varied)
    return chances


def without_inert(
    before: Surface, new: Problem, runs: Sequence[Run], drop_outside: bool, options: Options
) -> tuple[Problem, list[Run], list[str]]:
    """The problem with its newly fixed factors marked `inert`, where the runs bear that out.

    With it come the runs, which have each dropped factor among their other columns, and any notes.
    """
    old, table = before.problem, new.to_dict()
    dropped = [name for name in old.arms.variables if name not in new.arms.variables]
    inert = [factor.name for factor in old.arms.factors if isinstance(factor, Inert)]
    fixed = list(_newly_fixed(old, table["arms"].get("factors", {}), runs))
    fixed = [name for name in fixed if name in inert or not drop_outside]
    if not (dropped or fixed):
        return new, list(runs), []
    chances, notes = activity(before, runs, options), list[str]()
    for name in (*dropped, *fixed):
        keys = table["arms"].get("factors", {}).get(name, {})
        if (chance := chances[name]) is None or chance > 0.5:
            if name in fixed and chance is None and not keys.get("inert"):
                continue
            raise _refusal(name, chance, name in fixed)
        keys["inert"] = True
        if name not in inert:
            text = (
                "`{name}` is not seen to matter, so every run still counts, whatever its `{name}`"
            )
            notes.append(Notice("inert", text, name=name))
    factors = old.arms.factors
    kept = [
        replace(
            run,
            cells={
                **run.cells,
                **{
                    n: shown_cell(x)
                    for n, x in zip(old.arms.variables, factors.shown(run.setting), strict=True)
                    if n in dropped
                },
            },
        )
        for run in runs
    ]
    return load_problem(table) if fixed else new, kept, notes


def _newly_fixed(
    old: Problem, tables: dict[str, dict[str, object]], runs: Sequence[Run]
) -> Iterator[str]:
    """The numbers with one value, at which not all the runs were made."""
    for k, name in enumerate(old.arms.variables):
        keys = tables.get(name, {})
        single = "lower" in keys and keys["lower"] == keys.get("upper")
        if single and any(run.setting[k] != keys["lower"] for run in runs if not run.withdrawn):
            yield name


def _refusal(name: str, chance: float | None, fixed: bool) -> InputError:
    cause = f"it is active, with a chance of {shown_weight(chance or 0.0)}"
    if chance is None:
        cause = "the runs cannot tell yet whether it matters"
    return InputError(
        f"arms: `{name}` cannot be {'fixed' if fixed else 'dropped'}, since {cause}, and nothing "
        "was changed. Keep it in [arms] and fix it in [targets], so that every run counts"
        + "; or give --drop-outside, which withdraws the runs at its other values"
        * fixed
    )
