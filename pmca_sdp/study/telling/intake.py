"""From a file, or from rows in Python, to checked rows that are ready to meet a study's runs."""

import math
import os
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from pmca_sdp.formats import labels, limits, values
from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.tables import numerals
from pmca_sdp.formats.tables.percents import Percents
from pmca_sdp.formats.tables.reading import AUTOMATIC, ReadOptions
from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, RUN, STATE, WITHDRAWN
from pmca_sdp.formats.tables.table import NO_FACTORS, Table, read_table
from pmca_sdp.formats.wording import within
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import Problem, link_of, responses_of, trial_columns
from pmca_sdp.study import records
from pmca_sdp.study.records import LABEL, Run, folded
from pmca_sdp.study.telling import spellings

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
    responses: Mapping[str, float]
    block: str | None
    state: str
    cells: Mapping[str, str]

    @property
    def number(self) -> int | None:
        """The label, if it could be a run's number."""
        return (int(self.label) or None) if _WHOLE.fullmatch(self.label) else None


@dataclass(frozen=True, eq=False)
class Rows(Sequence[Row]):
    """A table's rows, with what was decided in reading them."""

    rows: list[Row]
    #: The study's runs, with any text mended that the table shows to be garbled.
    runs: Sequence[Run]
    #: Without settings, the rows have those of the runs that their numbers name.
    has_settings: bool
    #: The responses that the table has a column for.
    measured: tuple[str, ...]
    #: "points" or "fraction", for each variable or response that has percentages in the table.
    percent: dict[str, str]
    #: Warnings for the user.
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]


def as_table(
    source: Any, problem: Problem, options: ReadOptions = AUTOMATIC, replicates: Sequence[str] = ()
) -> Table:
    """The table in a file, a list of dicts, a dict of columns, or anything like a data frame."""
    arms, (first, *others) = problem.arms, responses_of(problem)
    units = {name: limit.unit for name, limit in problem.limits.items() if limit.unit}
    wanted = [RUN, *arms.variables, *(replicates or [first]), *others]
    wanted += [*filter(None, [problem.block]), *trial_columns(problem)]
    return any_table(source, wanted, options, arms.factors, units)


def any_table(
    source: Any,
    wanted: Sequence[str],
    options: ReadOptions,
    factors: Factors = NO_FACTORS,
    units: Mapping[str, str] | None = None,
) -> Table:
    """`read_table`, for a file or for rows in Python."""
    if isinstance(source, str | os.PathLike):
        return read_table(source, wanted, options, factors, units)
    if options.worksheet is not None:
        raise InputError("worksheet: names a sheet of a workbook, but the table is not a file")
    listed = list(source) if isinstance(source, Iterator) else source
    with within("table"):
        given = labels.columns_of(labels.with_index(listed))
    if given is None and not (isinstance(listed, list | tuple) and not listed):
        raise InputError(f"table: expected {_FORMS}, got {reprlib.repr(source)}")
    columns: dict[str, list[str]] = {}
    for name, cells in (given or {}).items():
        if (title := str(name).strip() or f"column {len(columns) + 1}") in columns:
            raise InputError(f"table: two columns are called `{title}`")
        columns[title] = list(map(_text, cells))
    if not (count := max(map(len, columns.values()), default=0)):
        raise InputError("table: has no rows")
    limits.check(count, limits.ROWS, "table", "rows")
    return Table(
        name="table",
        columns=tuple(columns),
        unnamed=frozenset(),
        rows=range(1, count + 1),
        _cells=tuple(columns.values()),
        _delimiter=None,
        _wanted=frozenset(wanted),
        percent=options.percent,
        factors=factors,
        response_units=units or {},
    )


def as_replicates(given: Any) -> tuple[str, ...]:
    """Check the names of the columns that hold replicates side by side."""
    return () if given is None else values.names(given, "replicates")


def read_rows(
    table: Table,
    surface: Surface,
    runs: Sequence[Run],
    remembered: Mapping[str, str] | None = None,
    replicates: Sequence[str] = (),
    encoding: str | None = None,
) -> Rows:
    """The table's rows, with blocks and columns spelled as the study's `runs` spell them.

    `remembered` holds the study's readings of percentages. Each of the columns of `replicates`
    holds the first response, and gives a row of its own.
    """
    problem, count = surface.problem, len(table)
    if not count:
        raise InputError(f"{table.name}: has no rows below its header")
    variables, every = problem.arms.variables, responses_of(problem)
    table, empty = table.on(problem.arms).with_repeats(replicates), [""] * count
    used = [RUN, *variables, *filter(None, [problem.block])]
    sources = _response_columns(table, every, replicates, used)
    for column in (column for column, name in sources.items() if link_of(problem, name).counts):
        table = table.with_outcomes(column)
        # A count has no percent sign.
        table.numbers(column, blank_ok=True)
    if encoding is not None:
        texts = (text for name in table.columns for text in (name, *table.wanting(()).texts(name)))
        runs = spellings.ungarbled(runs, texts, encoding)

    names = list(map(plain_name, table.texts(RUN))) if table.has(RUN) else empty
    done = [run for run in runs if run.state == DONE]
    percents = Percents(table, variables, lambda: surface.shown_extent, remembered)
    numbered = None
    if table.has(RUN) and not any(map(table.has, variables)):
        numbered = _numbered(table, names, runs, variables[0])
        settings = records.settings_of(numbered, len(variables))
    else:
        withdrawn = {run.setting for run in runs if run.withdrawn}
        settings = percents.settings(records.settings_of(done, len(variables)), withdrawn)
    responses = np.column_stack(
        [percents.responses(column, name, _held(done, name)) for column, name in sources.items()]
    )

    states = empty
    if table.has(STATE):
        told = [folded(text) for text in table.texts(STATE)]
        if set(told) <= {"", DONE, PENDING, WITHDRAWN}:
            states, used = told, [*used, STATE]
    blocks: list[str | None] = [None] * count
    if problem.block is not None:
        if numbered is not None and not table.has(problem.block):
            blocks = [run.block for run in numbered]
        elif table.has(problem.block) or not np.isnan(responses).all():
            stored = records.block_names(runs)
            cells = list(map(plain_name, table.texts(problem.block, known=set(stored))))
            with within(f"{table.name}, column `{table.column(problem.block)}`"):
                blocks = [name or None for name in spellings.block_names(cells, stored)]
    trials = {name: _trials(table, name) for name in trial_columns(problem) if table.has(name)}
    others = trials | _other_columns(table, [*used, *sources, *trials], every, runs)

    rows, repeats = [], replicates[1:]
    for k, setting in enumerate(map(tuple, settings.tolist())):
        notes = {name: column[k] for name, column in others.items()}
        pairs = zip(sources, responses[k].tolist(), strict=True)
        filled = {column: y for column, y in pairs if not math.isnan(y)}
        results = {sources[column]: y for column, y in filled.items() if column not in repeats}
        rows.append(Row(table.rows[k], names[k], setting, results, blocks[k], states[k], notes))
        for column in (column for column in repeats if column in filled):
            name, results = f"{names[k]} ({column})" if names[k] else "", {every[0]: filled[column]}
            rows.append(Row(table.rows[k], name, setting, results, blocks[k], states[k], notes))
    measured, remarks = tuple(dict.fromkeys(sources.values())), (*table.notes, *percents.notes)
    return Rows(rows, runs, numbered is None, measured, percents.taken, remarks)


def _trials(table: Table, name: str) -> list[str]:
    """A column of trials, written the same way whatever the table's marks."""
    return ["" if math.isnan(n) else f"{n:.15g}" for n in table.numbers(name, True).tolist()]


def _held(runs: Sequence[Run], name: str) -> Array:
    return np.array([run.responses[name] for run in runs if name in run.responses])


def _response_columns(
    table: Table, responses: Sequence[str], replicates: Sequence[str], used: Sequence[str]
) -> dict[str, str]:
    """The response that each column holds. A table may lack some responses, but not all."""
    first, *others = responses
    taken = {table.column(name) for name in (*used, *others) if table.has(name)}
    if not replicates:
        _check_unreplicated(table, first, taken)
    sources = dict.fromkeys(replicates or [first] * table.has(first), first)
    for name in replicates:
        if table.column(name) in taken:
            raise InputError(f"replicates: `{name}` is named twice, or holds no `{first}`")
        taken.add(table.column(name))
    sources |= {name: name for name in others if table.has(name)}
    taken |= set(map(table.column, sources))
    for name in (name for name in responses if name not in sources.values()):
        # As in `haze (ppm)`, or a repeated title's `haze 2`.
        pattern = rf"(\w\d* ?: ?)?{re.escape(folded(name))}( ?[(\[,/%].*|[ _]?\d+)"
        alike = [c for c in table.columns if c not in taken and re.fullmatch(pattern, folded(c))]
        if alike and sources:
            raise InputError(
                f"{table.name}: has no column `{name}`; if `{alike[0]}` holds it, in the "
                f"problem's unit, call that `{name}`, and otherwise give it another name"
            )
    # With no response at all, asking for the first gives the usual message.
    for name in sources or [first]:
        table.check_unmerged(name)
    return sources


def _check_unreplicated(table: Table, response: str, taken: set[str]) -> None:
    # As in yield1, `yield B`, `Rep 2` and the `yield (2)` of a repeated title.
    pattern = rf"({re.escape(folded(response))}|rep\w*|trial|y)[\W_]*(rep\w*\W*)?(\d+|[a-z])\W*"
    alike = [c for c in table.columns if c not in taken and re.fullmatch(pattern, folded(c))]
    if table.is_repeated(response):
        alike.insert(0, response)
    elif table.has(response):
        alike = []
    if len(alike) > 1:
        raise InputError(
            f"{table.name}: has no single column `{response}`; if these are replicates side "
            f'by side, give --replicates "{",".join(alike)}"'
        )


def _text(value: Any) -> str:
    """A value as a cell. None, NaN and a data frame's own missing values are empty."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else repr(float(value))
    text = "" if value is None else str(value).strip()
    return "" if not isinstance(value, str) and text in ("<NA>", "NaT") else text


def plain_name(text: str) -> str:
    """A name for a run or a block, without what spreadsheets do to whole numbers."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else "" if numerals.is_blank(text) else text


def _numbered(table: Table, names: list[str], runs: Sequence[Run], variable: str) -> list[Run]:
    """The runs that a table without settings names."""
    known = {str(run.number): run for run in runs}
    for index, label in enumerate(names):
        if label not in known:
            raise InputError(
                f"{table.where(index, RUN)}: the study has no run `{label}`, and the table has no "
                f"column `{variable}` to give its setting"
            )
    return [known[label] for label in names]


def _other_columns(
    table: Table, used: list[str], responses: Sequence[str], runs: Sequence[Run]
) -> dict[str, list[str]]:
    taken = {table.column(name) for name in used if table.has(name)}
    names = [name for name in table.columns if name not in taken]
    known = {folded(name): name for name in (*records.extra_columns(runs), LABEL)}
    columns: dict[str, list[str]] = {}
    for name in names:
        spelled = known.get(folded(name), name)
        if folded(name) == STATE or name in responses:
            # It holds something else than the study's own column of that name.
            spelled = f"{STATE if folded(name) == STATE else name}_as_told"
        elif spelled in names or spelled in columns:
            spelled = name
        columns[spelled] = table.texts(name)
    return columns
