"""Which problems a study takes, and what becomes of its runs when its problem is amended."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import Any

import numpy as np

from pmca_sdp.formats.problem.loading import load_problem
from pmca_sdp.formats.tables import units
from pmca_sdp.formats.tables.run_sheets import DONE, RUN, STATE, check_names
from pmca_sdp.formats.values import folded_level
from pmca_sdp.formats.wording import counted, listing, suggest, within
from pmca_sdp.models.belief import check_learnable
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Inert
from pmca_sdp.problem.notices import Notice, Option
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, lacks_epsilon
from pmca_sdp.problem.tolerances import SAME_SETTING
from pmca_sdp.rules.registry import study_rule
from pmca_sdp.study.amending.inert import without_inert
from pmca_sdp.study.amending.responses import check_responses, remeasured
from pmca_sdp.study.diagnostics import incomplete
from pmca_sdp.study.planning.budget import Budget
from pmca_sdp.study.planning.screening import screening_runs
from pmca_sdp.study.records import LABEL, Run, extra_columns, folded, name_runs, settings_of
from pmca_sdp.study.reports import Amendment
from pmca_sdp.study.storage import Revision
from pmca_sdp.study.telling import spellings
from pmca_sdp.study.telling.faults import faults
from pmca_sdp.study.telling.intake import plain_name
from pmca_sdp.study.warnings import notice

# The ellipsoids of `proved` hold for every ε, goal, budget and end of a limit at once, but depend
# on these.
_MODEL = ("arms", "targets", "noise_sd", "noise_scale", "cost", "prior", "block", "limits")
_MOVED = re.compile(r"limits\..+\.(lower|upper|epsilon|unit)")


def check_problem(surface: Surface) -> None:
    """Refuse now what could only fail after runs were made."""
    problem = surface.problem
    if "features" not in problem.arms.to_dict():
        raise InputError(
            'arms.features: a study must state its model: "quadratic" for a curved response, or '
            '"interactions", "affine" or "linear"'
        )
    check_names(problem, (RUN, STATE, LABEL))
    if not isinstance(problem.recommendation, str):
        surface.located(problem.recommendation)
    targets = surface.space.targets
    if targets.is_constant:
        raise InputError(f"{problem.targets._key}: holds one setting, so there is nothing to learn")
    if not lacks_epsilon(problem):
        check_learnable(problem, surface.space)
    if problem.limits and problem.block and surface.level is None:
        raise InputError(
            "block: a limit is on a response's level in an average block, so the features need a "
            'constant; use "affine" in place of "linear"'
        )
    study_rule(None, problem)
    if problem.budget is not None and surface.prior is None:
        purse = Budget(surface, np.empty((0, problem.arms.terms.dim)))
        if purse.left < surface.space.rank * purse.cheapest[1] and screening_runs(surface) is None:
            raise InputError(
                f"budget: {problem.budget:g} is too small to determine the model, which takes at "
                f"least {counted(surface.space.rank, 'run')}"
            )


def amended(
    before: Surface,
    new: Problem,
    runs: Sequence[Run],
    history: Sequence[Revision],
    percent: Mapping[str, str],
    drop_outside: bool,
    options: Options,
) -> tuple[Problem, list[Run], dict[str, str], Amendment]:
    """The problem to store, its new entries and readings of percentages, and the report."""
    _check_same_columns(old := before.problem, new)
    _check_units(history, new)
    check_responses(history, old, new)
    new, noted, warnings = without_inert(before, new, runs, drop_outside, options)
    new, levels = _with_used_levels(old, new, runs)
    warnings += levels
    check_problem(surface := Surface(new, lambda: options))
    carried = carrier(old, new)
    kept, readings, notes = remeasured(old, new, noted, percent)
    kept = [replace(run, setting=carried(run.setting)) for run in _reblocked(old, new, kept)]
    ranges = before.shown_ranges[[old.arms.variables.index(name) for name in new.arms.variables]]
    pairs = [pair for pair in zip(kept, runs, strict=True) if not pair[0].withdrawn]
    causes = _causes(surface, [run for run, _ in pairs])
    pairs, outside = [pair for pair in pairs if pair[0].number not in causes], []
    if pairs:
        # A mixture typed as 0.33, 0.33, 0.33 counts as thirds, but a factor that is now fixed
        # must not draw its old runs to that value.
        now, earlier = zip(*pairs, strict=True)
        there, was = _settled(surface, now), list(map(carried, _settled(before, earlier)))
        olds = {factor.name: factor for factor in old.arms.factors}
        matters = [
            not any(isinstance(f, Inert) for f in (each, olds[each.name]))
            for each in new.arms.factors
        ]
        moved = np.any((np.abs(there - was) > SAME_SETTING * ranges) & matters, axis=1)
        beyond = surface.outside(new.arms.factors.encode(there)) & ~moved
        outside = [run.number for run in compress(now, beyond)]
        for run in compress(now, moved):
            causes[run.number] = "it misses a value or a sum that the new problem fixes"
    if causes and not drop_outside:
        raise InputError(
            f"{name_runs(sorted(causes))}: cannot be used under the new problem, and nothing was "
            f"changed; --drop-outside withdraws them. For the first, {causes[min(causes)]}"
        )
    dropped = sorted([*causes, *outside]) if drop_outside else []
    kept = [replace(run, withdrawn=True) if run.number in dropped else run for run in kept]
    for run, column, cause in faults(surface, kept):
        raise InputError(f"run {run.number}, column `{column}`: {cause}; nothing was changed")
    if outside and not drop_outside:
        text = "{runs}: outside the new region, but still counted in the fit; {drop} withdraws them"
        drop = Option("drop_outside", True)
        warnings.append(Notice("outside the new region", text, runs=name_runs(outside), drop=drop))
    changed = differences(old.to_dict(), new.to_dict())
    if _remodels(changed) and any(run.responses for run in runs):
        warnings.append(notice("voided"))
    warnings += [*notes, *incomplete(new, kept)]
    entries = [run for run, earlier in zip(kept, runs, strict=True) if run != earlier]
    return new, entries, readings, Amendment(tuple(changed), tuple(dropped), tuple(warnings))


def unusable(surface: Surface, runs: Sequence[Run]) -> str | None:
    """Why the model can say nothing of one of these runs, if that is so."""
    factors = surface.problem.arms.factors
    settings = settings_of(runs, len(factors))
    found = factors.fault(settings) or surface.unusable(factors.encode(settings))
    return found and found[1]


def _causes(surface: Surface, runs: Sequence[Run]) -> dict[int, str]:
    """That for each such run, by its number. Halving finds a few among many."""
    if not runs or (cause := unusable(surface, runs)) is None:
        return {}
    if (half := len(runs) // 2) == 0:
        return {runs[0].number: cause}
    return _causes(surface, runs[:half]) | _causes(surface, runs[half:])


def differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> list[str]:
    """The keys in which two problems' tables differ, by their paths."""
    found = []
    for key in dict.fromkeys([*old, *new]):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            moved = key == "factors" and list(before) != list(after)
            found += differences(before, after, f"{prefix}{key}.") or [prefix + key] * moved
        elif before != after and key != "format":
            found.append(prefix + key)
    return found


def amendments(history: Sequence[Revision]) -> list[tuple[Revision, list[str]]]:
    """Each revision but the first, with the keys that it changed."""
    return [
        (after, differences(json.loads(before.problem), json.loads(after.problem)))
        for before, after in pairwise(history)
    ]


def refitted(history: Sequence[Revision]) -> bool:
    """Whether the model or its region was changed once there were results."""
    return any(each.results and _remodels(keys) for each, keys in amendments(history))


def _remodels(keys: Sequence[str]) -> bool:
    return any(key.partition(".")[0] in _MODEL and not _MOVED.fullmatch(key) for key in keys)


def _check_same_columns(old: Problem, new: Problem) -> None:
    """The stored numbers must keep their meaning."""
    advice = "for that, start a new study and tell it this one's export"
    if not set(new.arms.variables) <= set(old.arms.variables):
        raise InputError(
            f"arms: the factors must stay among {listing(old.arms.variables)}; {advice}"
        )
    for after in new.arms.factors:
        before = old.arms.factors[old.arms.variables.index(after.name)]
        if before.is_number != after.is_number:
            raise InputError(
                f"arms: `{before.name}` cannot change between text and numbers; {advice}"
            )


def _check_units(history: Sequence[Revision], new: Problem) -> None:
    """A factor keeps the unit that it last had, even if an amendment has since left that out."""
    stated: dict[str, str] = {}
    for revision in history:
        arms = json.loads(revision.problem)["arms"]
        while "pieces" in arms:
            arms = arms["pieces"][0]
        factors = arms.get("factors", {})
        stated |= {name: table["unit"] for name, table in factors.items() if "unit" in table}
    for factor in new.arms.factors:
        unit = stated.get(factor.name, factor.unit)
        if factor.unit and units.symbol(unit) != units.symbol(factor.unit):
            raise InputError(f"arms: the runs have `{factor.name}` in {unit}, not {factor.unit}")


def _reblocked(old: Problem, new: Problem, runs: Sequence[Run]) -> Sequence[Run]:
    """The runs with a new block column taken from their other columns, which get the old one."""
    if old.block is not None and old.block != new.block:
        runs = [replace(r, block=None, cells={**r.cells, old.block: r.block or ""}) for r in runs]
    if new.block is None:
        return runs
    if old.block == new.block:
        # A pending run may have become a finished one, by a column that is now a response.
        if lacking := [run.number for run in runs if run.state == DONE and run.block is None]:
            raise InputError(f"block: there is no `{new.block}` for {name_runs(lacking)}")
        return runs
    columns = extra_columns(runs)
    column = next((name for name in columns if folded(name) == folded(new.block)), new.block)
    with within(f"block: the column `{column}`"):
        names = spellings.block_names([plain_name(run.cells.get(column, "")) for run in runs], ())
    pairs = list(zip(runs, names, strict=True))
    if lacking := [run.number for run, name in pairs if run.state == DONE and not name]:
        advice = f"; {suggest(column, columns, 'other columns')}" if columns else ""
        raise InputError(
            f"block: there is no `{column}` for {name_runs(lacking)}; add it in the study's "
            f"export, and tell that first{advice if column not in columns else ''}"
        )
    return [
        replace(run, block=name or None, cells={k: v for k, v in run.cells.items() if k != column})
        for run, name in pairs
    ]


def _with_used_levels(old: Problem, new: Problem, runs: Sequence[Run]) -> tuple[Problem, list[str]]:
    """Runs keep their text level by its place in the list. So one that goes is only ruled out."""
    table, notes = new.to_dict(), list[str]()
    for after in new.arms.factors:
        before = old.arms.factors[k := old.arms.variables.index(after.name)]
        if before.names and after.names:
            used = dict.fromkeys(str(before.shown(run.setting[k])) for run in runs)
            for name in (name for name in used if _index(after, name) is None):
                arms, rule = table["arms"], f"{before.name}[{name}] == 0"
                if "factors" not in arms:
                    raise InputError(f"arms: `{before.name}` must keep `{name}`, which has runs")
                arms["factors"][before.name]["levels"].append(name)
                arms["constraints"] = [*arms.get("constraints", []), rule]
                text = "`{level}` has runs, so it stays a level, ruled out by `{rule}`"
                notes.append(Notice("level kept", text, level=name, rule=rule))
    with within("; ".join(notes)):
        return load_problem(table) if notes else new, notes


def _index(factor: Factor, name: str) -> int | None:
    return {folded_level(level): k for k, level in enumerate(factor.names)}.get(folded_level(name))


def carrier(old: Problem, new: Problem) -> Callable[[Iterable[float]], tuple[float, ...]]:
    """The function that writes a setting in the new order of factors and levels."""

    def carried(setting: Iterable[float]) -> tuple[float, ...]:
        shown = dict(zip(old.arms.variables, old.arms.factors.shown(setting), strict=True))
        return tuple(
            float(_index(f, str(shown[f.name])) or 0 if f.names else shown[f.name])
            for f in new.arms.factors
        )

    return carried


def _settled(surface: Surface, runs: Sequence[Run]) -> Array:
    factors = surface.problem.arms.factors
    return factors.decode(
        surface.placement.settled(factors.encode(settings_of(runs, len(factors))))
    )
