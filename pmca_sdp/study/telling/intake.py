"""From a file, or from rows in Python, to checked rows that are ready to meet a study's runs.

    table = as_table(source, problem, ReadOptions(worksheet, encoding, percent))
    rows = read_rows(table, surface, runs, remembered)

`remembered` maps a variable's or the response's name to "points" or "fraction". Once the rows are
stored, the study should remember `remembered | rows.percent`, and warn with `rows.notes`.
"""

import math
import os
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from pmca_sdp.formats import limits
from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.tables import dates, numerals
from pmca_sdp.formats.tables.percents import Percents
from pmca_sdp.formats.tables.reading import AUTOMATIC, ReadOptions
from pmca_sdp.formats.tables.run_sheets import RUN
from pmca_sdp.formats.tables.table import Table, read_table
from pmca_sdp.inference.surface import Surface
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.problem import Problem
from pmca_sdp.study import records
from pmca_sdp.study.records import DONE, LABEL, PENDING, STATE, WITHDRAWN, Run, folded
from pmca_sdp.study.telling.spellings import Repeats, look_alike, repeats_of, respell

_WHOLE = re.compile(r"0*([0-9]{1,9})(?:[.,]0*)?")
_FORMS = "a path, a list of rows as dicts, a dict of columns or a data frame"


class DataFrame(Protocol):
    """A table with named columns, as pandas and Polars have."""

    @property
    def columns(self) -> Iterable[Any]: ...


TableSource = PathLike | Mapping[str, Any] | Iterable[Mapping[str, Any]] | DataFrame


@dataclass(frozen=True, eq=False)
class Row:
    """A row of a table. `label` is its `run` cell, and `state` its `run_status`; both may be ""."""

    line: int
    label: str
    setting: tuple[float, ...]
    response: float | None
    block: str | None
    state: str
    cells: Mapping[str, str]

    @property
    def number(self) -> int | None:
        """The label, if it could be a run's number."""
        return (int(self.label) or None) if _WHOLE.fullmatch(self.label) else None


class Rows(list[Row]):
    """A table's rows, with what was decided in reading them."""

    def __init__(self, rows: Iterable[Row], percent: dict[str, str], notes: Iterable[str]) -> None:
        super().__init__(rows)
        #: "points" or "fraction", for each variable or response that has percentages in the table.
        self.percent = percent
        #: Warnings for the user, those of the table included.
        self.notes = tuple(notes)


def as_table(source: Any, problem: Problem, options: ReadOptions = AUTOMATIC) -> Table:
    """The table in a file, a list of dicts, a dict of columns, or anything like a data frame."""
    wanted = [RUN, *problem.arms.variables, problem.response, *filter(None, [problem.block])]
    if isinstance(source, str | os.PathLike):
        return read_table(source, wanted, options, problem.arms.factors)
    if options.worksheet is not None:
        raise InputError("worksheet: names a sheet of a workbook, but the table is not a file")
    columns: dict[str, list[str]] = {}
    for name, values in _columns(source):
        if (title := str(name).strip() or f"column {len(columns) + 1}") in columns:
            raise InputError(f"table: two columns are called `{title}`")
        columns[title] = [_text(value) for value in values]
    sizes = {len(cells): name for name, cells in columns.items()}
    if len(sizes) > 1:
        found = " and ".join(f"`{name}` has {size}" for size, name in sizes.items())
        raise InputError(f"table: its columns differ in length: {found}")
    if not any(sizes):
        raise InputError("table: has no rows")
    limits.check(max(sizes), limits.ROWS, "table", "rows")
    lines, cells = range(1, max(sizes) + 1), tuple(columns.values())
    needed = frozenset(wanted)
    return Table(
        "table",
        tuple(columns),
        frozenset(),
        lines,
        cells,
        None,
        needed,
        options.percent,
        factors=problem.arms.factors,
    )


def read_rows(
    table: Table, surface: Surface, runs: Sequence[Run], percent: Mapping[str, str] | None = None
) -> Rows:
    """The table's rows, with blocks, dates and columns spelled as the study's `runs` spell them.

    `percent` holds the readings of percentages that the study remembers.
    """
    problem, count = surface.problem, len(table)
    variables, empty = problem.arms.variables, [""] * count
    if not count:
        raise InputError(f"{table.name}: has no rows below its header")
    labels = [_plain(text) for text in table.texts(RUN)] if table.has(RUN) else empty
    done = [run for run in runs if run.state == DONE]
    percents = Percents(table, variables, lambda: surface.shown_extent, problem.response, percent)
    numbered = None
    if table.has(RUN) and not any(map(table.has, variables)):
        numbered = _numbered(table, labels, runs, variables[0])
        settings = records.settings_of(numbered, len(variables))
    else:
        settings = percents.settings(records.settings_of(done, len(variables)))
    responses = percents.responses(problem.epsilon, np.array([run.response for run in done]))
    table.check_unmerged(problem.response)
    notes = [*table.notes, *percents.notes]
    repeats = repeats_of(settings, responses, runs, surface.shown_ranges)

    states = empty
    used = [RUN, *variables, problem.response, *filter(None, [problem.block])]
    if table.has(STATE):
        told = [folded(text) for text in table.texts(STATE)]
        if set(told) <= {"", DONE, PENDING, WITHDRAWN}:
            states, used = told, [*used, STATE]
    # An amendment may have withdrawn runs that the model no longer covers, and sheets keep them.
    withdrawn = {run.setting for run in runs if run.withdrawn}
    fresh = [k for k, setting in enumerate(settings.tolist()) if tuple(setting) not in withdrawn]
    if (unusable := surface.unusable(problem.arms.factors.encode(settings[fresh]))) is not None:
        index, cause = fresh[unusable[0]], unusable[1]
        shown = problem.arms.factors.text(settings[index])
        raise InputError(f"{table.where(index)}: cannot use a run at {shown}: {cause}")
    blocks: list[str | None] = [None] * count
    if problem.block is not None:
        if numbered is not None and not table.has(problem.block):
            blocks = [run.block for run in numbered]
        elif table.has(problem.block) or not np.isnan(responses).all():
            blocks, said = _blocks(table, problem.block, runs, repeats)
            notes += said
        for index, block in enumerate(blocks):
            if block is None and not math.isnan(responses[index]):
                raise InputError(
                    f"{table.where(index, problem.block)}: is empty, but a run with a response "
                    "needs its block"
                )
    others = _other_columns(table, used, runs)
    for name, cells in others.items():
        others[name] = respell(cells, [run.cells.get(name, "") for run in runs], repeats).cells
    rows = [
        Row(
            table.rows[k],
            labels[k],
            tuple(setting),
            None if math.isnan(response) else response,
            blocks[k],
            states[k],
            {name: cells[k] for name, cells in others.items()},
        )
        for k, (setting, response) in enumerate(
            zip(settings.tolist(), responses.tolist(), strict=True)
        )
    ]
    return Rows(rows, percents.taken, notes)


def _columns(source: Any) -> list[tuple[Any, Iterable[Any]]]:
    names = getattr(getattr(source, "dtype", None), "names", None)
    names = names or getattr(source, "columns", None)
    if names is not None:
        return [(name, source[name]) for name in names]
    if isinstance(source, Mapping):
        if not any(map(_is_list, source.values())):
            return [(name, [value]) for name, value in source.items()]
        for name, values in source.items():
            if not _is_list(values):
                raise InputError(f"table: column `{name}` is one value, but the others are lists")
        return list(source.items())
    rows: list[Any] = list(source) if _is_list(source) else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"table: expected {_FORMS}, got {reprlib.repr(source)}")
    every = dict.fromkeys(name for row in rows for name in row)
    return [(name, [row.get(name) for row in rows]) for name in every]


def _is_list(value: Any) -> bool:
    scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def _text(value: Any) -> str:
    """A value as a cell. None, NaN and a data frame's own missing values are empty."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else repr(float(value))
    text = "" if value is None else str(value).strip()
    return "" if not isinstance(value, str) and text in ("<NA>", "NaT") else text


def _plain(text: str) -> str:
    """A name for a run or a block, without what spreadsheets do to whole numbers."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else "" if numerals.is_blank(text) else text


def _numbered(table: Table, labels: list[str], runs: Sequence[Run], variable: str) -> list[Run]:
    """The runs that a table without settings names."""
    known = {str(run.number): run for run in runs}
    for index, label in enumerate(labels):
        if label not in known:
            raise InputError(
                f"{table.where(index, RUN)}: the study has no run `{label}`, and the table has no "
                f"column `{variable}` to give its setting"
            )
    return [known[label] for label in labels]


def _blocks(
    table: Table, column: str, runs: Sequence[Run], repeats: Repeats
) -> tuple[list[str | None], list[str]]:
    """Each row's block, and notes on dates that were matched or that look alike."""
    spellings = {folded(name): name for name in records.block_names(runs)}
    texts = table.texts(column, known=set(spellings.values()))
    names = [spellings.setdefault(folded(name), name) for name in map(_plain, texts)]
    found = respell(names, [run.block or "" for run in runs], repeats, grouping=True)
    for name, old in found.ambiguous.items():
        other = f"another name, such as `day {name}`"
        if len(dates.meanings(old)) == 1:
            other = "its date as year-month-day"
        raise InputError(
            f"{table.where(names.index(name), column)}: `{name}` may or may not be the block "
            f"`{old}`, as a date may have its day or its month first; write `{old}` if it is, "
            f"and otherwise {other}"
        )
    notes = [
        f"{table.name}, column `{table.column(column)}`: `{name}` was taken for the block `{old}`"
        for name, old in found.inferred.items()
    ]
    in_use = records.block_names(run for run in runs if not run.withdrawn)
    notes += [
        f"`{first}` and `{second}` look like one date but are two blocks; withdraw any runs that "
        "were told under both"
        for first, second in look_alike([*in_use, *found.cells])
    ]
    return [name or None for name in found.cells], notes


def _other_columns(table: Table, used: list[str], runs: Sequence[Run]) -> dict[str, list[str]]:
    taken = {table.column(name) for name in used if table.has(name)}
    names = [name for name in table.columns if name not in taken]
    spellings = {folded(name): name for name in (*records.extra_columns(runs), LABEL)}
    # A column of this name that holds something else must not be taken for the study's own.
    spellings[STATE] = f"{STATE}_as_told"
    columns: dict[str, list[str]] = {}
    for name in names:
        spelled = spellings.get(folded(name), name)
        columns[name if spelled in names or spelled in columns else spelled] = table.texts(name)
    return {f"{STATE}_as_told" if name == STATE else name: c for name, c in columns.items()}
