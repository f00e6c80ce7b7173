"""What an amendment does to the stored responses.

A column that was told as text becomes a response once the problem names it, and the reverse.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pmca_sdp.formats.tables import units
from pmca_sdp.formats.tables.percents import Percents
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, measures_the_goal, responses_of
from pmca_sdp.study.records import Run, extra_columns, grouped
from pmca_sdp.study.reports import shown_cell
from pmca_sdp.study.storage import Revision
from pmca_sdp.study.telling.intake import as_table

_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def check_responses(history: Sequence[Revision], old: Problem, new: Problem) -> None:
    """The stored numbers must keep their meaning: the goal its name, and each limit its unit."""
    renamed = new.response not in responses_of(old)
    if measures_the_goal(old) and measures_the_goal(new) and renamed:
        raise InputError(
            f"response: must stay `{old.response}`; for that, start a new study and tell it this "
            "one's export"
        )
    stated: dict[str, str] = {}
    for revision in history:
        limits = json.loads(revision.problem).get("limits", {})
        stated |= {name: keys["unit"] for name, keys in limits.items() if "unit" in keys}
    for name, limit in new.limits.items():
        if limit.unit and units.symbol(unit := stated.get(name, limit.unit)) != units.symbol(
            limit.unit
        ):
            raise InputError(f"limits: the runs have `{name}` in {unit}, not {limit.unit}")


def remeasured(
    old: Problem, new: Problem, runs: Sequence[Run], remembered: Mapping[str, str]
) -> tuple[list[Run], dict[str, str], list[str]]:
    """The runs with the new problem's responses, and any readings of percentages with notes."""
    kept, readings, notes = responses_of(new), dict[str, str](), list[str]()
    by_number = {run.number: _with_only(run, kept) for run in runs}
    # Each table may have had its own decimal mark, which any of its other columns may show.
    groups = grouped(list(by_number.values()), "told_in").values()
    for name in (name for name in kept if name not in responses_of(old)):
        for group in groups:
            if not (columns := extra_columns(group)):
                continue
            cells = {column: [run.cells.get(column, "") for run in group] for column in columns}
            table = replace(
                as_table(cells, new), name="the study's export", rows=[r.number for r in group]
            )
            if not table.has(name):
                continue
            column, percents = (
                table.column(name),
                Percents(table, (), None, {**remembered, **readings}),
            )
            held = [run.responses[name] for run in by_number.values() if name in run.responses]
            with within(f"`{shorten(name)}` cannot become a response until its cells are mended"):
                _check_thousands(new, name, cells[column])
                values = percents.responses(name, name, np.array(held)).tolist()
            notes += percents.notes[: name not in readings]
            readings |= percents.taken
            for run, value in zip((by_number[r.number] for r in group), values, strict=True):
                by_number[run.number] = replace(
                    run,
                    responses={**run.responses, **({} if math.isnan(value) else {name: value})},
                    cells={key: text for key, text in run.cells.items() if key != column},
                )
    return list(by_number.values()), readings, notes


def _with_only(run: Run, names: Sequence[str]) -> Run:
    """The run with any other response among its cells."""
    gone = {
        name: repr(y).removesuffix(".0") for name, y in run.responses.items() if name not in names
    }
    responses = {name: y for name, y in run.responses.items() if name in names}
    return replace(run, responses=responses, cells={**run.cells, **gone}) if gone else run


def _check_thousands(problem: Problem, name: str, cells: Sequence[str]) -> None:
    """The table that would have shown 3.480 to be 3480 is gone, but the limit's size may."""
    dotted = [cell for cell in cells if _THOUSANDS.fullmatch(cell)]
    if dotted and (limit := problem.limits.get(name)):
        size = max(abs(end) for end in (limit.lower, limit.upper) if math.isfinite(end))
        if size > 100 * (number := float(dotted[0])):
            raise InputError(
                f"`{dotted[0]}` may be {shown_cell(number)} or {shown_cell(1000 * number)}; write "
                "the column with no mark for thousands, or with another digit"
            )
