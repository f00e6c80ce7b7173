"""The one reader of tables, for finite arms, designs and run sheets, and the CSV writer."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import takewhile
from numbers import Integral, Real

import numpy as np

from pmca_sdp.formats import files, limits, values
from pmca_sdp.formats.tables import headers, numerals, signs, units, workbooks
from pmca_sdp.formats.tables.cells import read_grid
from pmca_sdp.formats.tables.reading import AUTOMATIC, POINTS, ReadOptions
from pmca_sdp.formats.wording import distinct, listing, shorten, suggest, within
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Factors
from pmca_sdp.problem.sets import ArmSet

#: Text that a spreadsheet would run as a formula, behind any apostrophes that protect it.
_FORMULA = re.compile(r"'*[-+=@]")
#: What programs for designed experiments put before a name, as in `A:Temp` and `R1:Yield`.
_LETTER = re.compile(r"^[a-z]\d{0,2} ?: ?(?=\S)", re.IGNORECASE)
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
NO_FACTORS = Factors(())

_OUTCOMES = dict.fromkeys(("pass", "passed", "yes", "true"), "1")
_OUTCOMES |= dict.fromkeys(("fail", "failed", "no", "false"), "0")


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of a table, as text without surrounding spaces.

    `rows` holds each row's number in the file. A column with no name is called "column 3" and so
    on, and is listed in `unnamed`. The second with one name is called "name (2)". Names are looked
    up ignoring case and stray spaces, unless that leaves two columns and one is spelled exactly.
    """

    name: str
    columns: tuple[str, ...]
    unnamed: frozenset[str]
    rows: Sequence[int]
    _cells: tuple[list[str], ...]
    _delimiter: str | None
    _wanted: frozenset[str]
    #: The reading of percentages that the user chose, if any.
    percent: str | None = None
    _notes: Sequence[str] = ()
    #: For each name that the header repeats, its row and how many columns have it.
    _repeated: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    #: For each column's index, the first row's whose value is a copy from a merged cell.
    _merged: Mapping[int, int] = field(default_factory=dict)
    #: What is known of the columns that hold a setting.
    factors: Factors = NO_FACTORS
    #: The settings that `-`, `0` and `+` stand for, in each column that is written so.
    _coded: Mapping[str, Array] = field(default_factory=dict)
    #: The unit of each response that has one.
    response_units: Mapping[str, str] = field(default_factory=dict)
    #: What a row of units under the header has for each column.
    units: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should hear about how the table was read."""
        unsaved = [
            f"{self.name}, column `{shorten(column)}`: its formulas were never calculated, so "
            "their cells were taken as empty"
            for column, cells in zip(self.columns, self._cells, strict=True)
            if self._delimiter is None and numerals.UNSAVED_FORMULA in cells
        ]
        return (*self._notes, *unsaved)

    def wanting(self, names: Iterable[str]) -> "Table":
        """The same table, once it is known which of its columns are needed."""
        return replace(self, _wanted=frozenset(names))

    def on(self, arms: ArmSet) -> "Table":
        """The same table as settings of these arms, whose ends it may give as `-` and `+`."""
        names = (f.name for f in arms.factors if f.is_number)
        columns = {name: self.texts(name) for name in names if self.has(name)}
        return replace(self, factors=arms.factors, _coded=signs.decoded(columns, arms, self.name))

    def with_repeats(self, names: Container[str]) -> "Table":
        """The same table, in which these names mean the first of the columns that have them."""
        return replace(self, _repeated={k: v for k, v in self._repeated.items() if k not in names})

    def with_outcomes(self, name: str) -> "Table":
        """The same table, with 1 and 0 for words such as `pass` and `fail` in one column."""
        cells, index = list(self._cells), self._index(name)
        cells[index] = [_OUTCOMES.get(cell.casefold(), cell) for cell in cells[index]]
        return replace(self, _cells=tuple(cells))

    def only(self, indices: Sequence[int]) -> "Table":
        """The table of some rows."""
        cells = tuple([column[k] for k in indices] for column in self._cells)
        return replace(self, rows=[self.rows[k] for k in indices], _cells=cells, _merged={})

    def has(self, name: str) -> bool:
        """Whether there is a column for `name`."""
        return bool(self._candidates(name))

    def is_repeated(self, name: str) -> bool:
        """Whether the header has `name` more than once."""
        return any(self.columns[index] in self._repeated for index in self._candidates(name))

    def column(self, name: str) -> str:
        """The entry of `columns` that `name` stands for."""
        return self.columns[self._index(name)]

    def texts(self, name: str, known: Container[str] = ()) -> list[str]:
        """A column as text. In a wanted one, a cell such as #REF! is refused unless `known`."""
        cells = self._cells[self._index(name)]
        for index, cell in enumerate(cells if name in self._wanted else ()):
            if (cause := numerals.failure(cell)) and cell not in known:
                raise InputError(f"{self.where(index, name)}: {cause}")
        return ["" if cell == numerals.UNSAVED_FORMULA else _unprotect(cell) for cell in cells]

    def percents(self, name: str) -> Mask:
        """Which cells of a column are percentages."""
        cells = self._cells[self._index(name)]
        if name in self._named or not numerals.has_signs(cells):
            return np.zeros(len(cells), dtype=bool)
        return np.array([numerals.is_percent(cell) for cell in cells])

    def numbers(self, name: str, blank_ok: bool = False, percent: str | None = None) -> Array:
        """A column as finite numbers. With `blank_ok`, an empty, NA or PENDING cell is NaN.

        Percentages need their reading, `percent`, which `percents.Percents` works out. A factor
        with text levels gives their indices.
        """
        if name in self._named:
            return self._levels(name)
        if name in self._coded:
            return self._coded[name]
        cells = self._cells[self._index(name)]
        if blank_ok:
            cells = ["" if numerals.is_awaited(cell) else cell for cell in cells]
        if percent is None and (signed := self.percents(name)).any():
            raise InputError(f"{self.where(int(signed.argmax()), name)}: must not be a percentage")
        try:
            numbers = numerals.read_numbers(
                cells, self._delimiter, lambda: self._marks, percent == POINTS
            )
        except numerals.CellError as error:
            raise InputError(f"{self.where(error.index, name)}: {error.cause}") from None
        if not blank_ok and np.isnan(numbers).any():
            index = int(np.isnan(numbers).argmax())
            found = f"holds `{cells[index]}`" if cells[index] else "is empty"
            raise InputError(f"{self.where(index, name)}: {found}, but needs a number")
        return numbers

    def may_hold_numbers(self, name: str) -> bool:
        """Whether the column holds a number, or a formula that may give one."""
        cells = self._cells[self._index(name)]
        return any(map(numerals.is_number, cells)) or numerals.UNSAVED_FORMULA in cells

    def check_unmerged(self, name: str) -> None:
        """Refuse merged cells in a column whose values would then count more than once."""
        if (index := self._merged.get(self._index(name))) is not None:
            raise InputError(
                f"{self.where(index, name)}: is merged with another cell, so one value would "
                "count twice; unmerge them, and give each row its own value"
            )

    def where(self, index: int, name: str | None = None) -> str:
        """The row at `index`, or one of its cells, as messages name it."""
        column = "" if name is None else f", column `{shorten(self.column(name))}`"
        return f"{self.name}, row {self.rows[index]}{column}"

    @cached_property
    def _named(self) -> dict[str, Factor]:
        return {factor.name: factor for factor in self.factors if factor.names}

    def _levels(self, name: str) -> Array:
        factor, found = self._named[name], {}
        cells = self.texts(name, known=factor.names)
        for cell in dict.fromkeys(cells):
            with within(self.where(cells.index(cell), name)):
                if not cell:
                    raise InputError(f"is empty, but needs one of {listing(factor.names)}")
                found[cell] = values.level(factor, cell)
        return np.array([found[cell] for cell in cells], dtype=np.float64)

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for cells in self._cells for mark in numerals.proved_marks(cells)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        key = _keys(self.factors, self._wanted, self.response_units)
        for index, column in enumerate(self.columns):
            indices.setdefault(key(column), []).append(index)
        return indices

    def _candidates(self, name: str) -> list[int]:
        alike = self._by_key.get(_key(name), [])
        exact = [index for index in alike if self.columns[index] == name]
        # With variables T and t, the column t is not a spelling of T.
        unclaimed = [i for i in alike if i in exact or self.columns[i] not in self._wanted]
        return unclaimed if name in self._wanted else exact or alike

    def _index(self, name: str) -> int:
        found = self._candidates(name)
        if not found:
            advice = suggest(name, self.columns, "columns")
            # Garbled text, another sheet or a title may be why.
            causes = [f"{self.name}: has no column `{name}`", advice, *self._notes]
            raise InputError("; ".join(causes))
        if name in self._wanted and (title := self.columns[found[0]]) in self._repeated:
            row, count = self._repeated[title]
            raise InputError(
                f"{self.name}, row {row}: {count} columns are called `{shorten(title)}`"
            )
        if len(found) > 1:
            first, second = (self.columns[index] for index in found[:2])
            raise InputError(f"{self.name}: `{first}` and `{second}` could each be column `{name}`")
        return found[0]


def read_table(
    path: files.PathLike,
    wanted: Sequence[str] = (),
    options: ReadOptions = AUTOMATIC,
    factors: Factors = NO_FACTORS,
    response_units: Mapping[str, str] | None = None,
) -> Table:
    """Read a delimited text file or an .xlsx workbook.

    The header is the row that holds most of the `wanted` names, and rows above it are a title.
    A wanted column may be absent: that is an error only when it is asked for.
    """
    response_units = response_units or {}
    keys, key = {_key(name) for name in wanted}, _keys(factors, wanted, response_units)
    levels = {values.folded_level(name) for f in factors for name in f.names}

    def matches(cells: list[str]) -> int:
        return len(keys.intersection(map(key, cells)))

    name, grid = str(path), read_grid(path, matches, options)
    if not grid.top:
        raise InputError(f"{name}: is empty")
    start, header = headers.find_header(grid.top, matches)
    used = [index for index, cell in enumerate(header) if key(cell) in keys]
    legends, notes = _under_header(name, grid.top, (start, header), used, levels)
    last, stated = legends[-1][0] if legends else start, _units(factors, response_units)
    for number, cells in legends:
        units.check_row(
            header, cells, [stated.get(key(title), "") for title in header], f"{name}, row {number}"
        )
    first = header or next(cells for number, cells in grid.top if number > start)
    least, width = headers.extent(first), len(first)
    rows: list[int] = []
    flat: list[str] = []
    for number, cells in grid:
        if number > last and not (grid.delimiter is None and _is_filler(cells, used)):
            if len(cells) != width:
                limits.check(len(flat), limits.CELLS, name, "cells")
                cells = _fitted(cells, least, width, f"{name}, row {number}")
            rows.append(number)
            flat += cells
    label = next(filter(str.strip, flat[-width:]), "")
    if label.strip(" :").lower() in _SUMMARIES - levels:
        raise InputError(f"{name}, row {rows[-1]}: `{label}` looks like a summary; delete that row")
    if hidden := [str(number) for number in rows if number in grid.hidden]:
        notes.append(f"{name}: hidden rows were read like the others: {listing(hidden)}")

    titles = [_unprotect(cell.strip()) for cell in header] or [""] * width
    contents = [list(map(str.strip, flat[index::width])) for index in range(width)]
    merged = _fill_across(grid.merged, start, rows, titles, contents)
    kept = [index for index in range(width) if titles[index] or any(contents[index])]
    columns = distinct([titles[index] or f"column {index + 1}" for index in kept])
    counts = Counter(filter(None, titles))
    return Table(
        name,
        tuple(columns),
        frozenset(column for index, column in zip(kept, columns, strict=True) if not titles[index]),
        rows,
        tuple(contents[index] for index in kept),
        grid.delimiter,
        frozenset(wanted),
        options.percent,
        (*grid.notes, *notes),
        {title: (start, count) for title, count in counts.items() if count > 1},
        {k: merged[index] for k, index in enumerate(kept) if index in merged},
        factors,
        response_units=response_units,
        units={
            column: unit
            for _, cells in legends
            if units.are_units(cells)
            for index, column in zip(kept, columns, strict=True)
            if index < len(cells) and (unit := cells[index].strip(" ()[]-–—"))
        },
    )


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """A table as CSV. Floats keep every digit, and None and NaN are empty cells.

    Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_format, header))
    writer.writerows(map(_format, row) for row in rows)
    return text.getvalue()


def write_csv(
    path: files.PathLike, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write `format_csv` atomically. Excel needs the byte-order mark to read more than ASCII."""
    text = format_csv(header, rows)
    files.write_atomically(path, text if text.isascii() else "\ufeff" + text)


def _under_header(
    name: str, top: list[workbooks.Line], header: workbooks.Line, used: list[int], levels: set[str]
) -> tuple[list[workbooks.Line], list[str]]:
    """The rows of units or symbols before the values, and notes on what was left out."""
    start, titles = header
    above, below = [row for row in top if row[0] < start], [row for row in top if row[0] > start]
    skipped = headers.legends(below, used or range(len(titles)))
    # A row that names a level is a run, although it holds no number.
    skipped = list(
        takewhile(lambda row: levels.isdisjoint(map(values.folded_level, row[1])), skipped)
    )
    notes = [
        f"{name}, row {number}: was left out as units or symbols "
        f"({listing(filter(str.strip, cells))})"
        for number, cells in skipped
    ]
    if not used and above and below and headers.could_name(above[-1][1], below[0][1]):
        notes.append(
            f"{name}, row {start}: was taken for the header, and row {above[-1][0]} for a title; "
            "state `variables` to choose"
        )
    return skipped, notes


def _is_filler(cells: list[str], used: list[int]) -> bool:
    """Whether a row holds nothing but uncalculated formulas in columns that are not used."""
    return (
        bool(used)
        and not any(cells[index] for index in used)
        and set(cells) <= {"", numerals.UNSAVED_FORMULA}
    )


def _fill_across(
    merged: list[workbooks.Range],
    start: int,
    rows: list[int],
    titles: list[str],
    contents: list[list[str]],
) -> dict[int, int]:
    """Copy merged cells into the columns they cover. Returns each column's first copy.

    A column with no name of its own is only there for the layout, unless it holds numbers.
    """
    copies: dict[int, int] = {}
    for area in sorted(merged, key=lambda area: area[1]):
        left, inside = area[0] - 1, workbooks.covered(area, rows)
        for column in range(left, min(area[2], len(titles))):
            if area[1] <= start <= area[3] and any(map(numerals.is_number, contents[column])):
                titles[column] = titles[left]
            for index in inside if titles[column] else ():
                contents[column][index] = contents[left][index]
                if contents[left][index] and (column, rows[index]) != (left, area[1]):
                    copies.setdefault(column, index)
    return copies


def _fitted(cells: list[str], least: int, width: int, where: str) -> list[str]:
    """A row of `width` cells, from one that differs only by empty cells at its end."""
    if headers.extent(cells) > width:
        raise InputError(
            f"{where}, column {width + 1}: the row has {headers.extent(cells)} cells but the "
            f"table has {width} columns; does a number or a note hold the separator?"
        )
    if len(cells) < least:
        raise InputError(
            f"{where}, column {len(cells) + 1}: the row ends after {len(cells)} of {least} cells; "
            "keep the separator of an empty cell, and delete notes below the table"
        )
    return (cells + [""] * width)[:width]


def _units(factors: Factors, others: Mapping[str, str]) -> dict[str, str]:
    pairs = (*((factor.name, factor.unit) for factor in factors), *others.items())
    return {_key(name): unit for name, unit in pairs if unit}


def _keys(
    factors: Factors, wanted: Iterable[str], response_units: Mapping[str, str]
) -> Callable[[str], str]:
    """`_key` for titles. One may have a letter before its name, or its unit after it."""
    names = {_key(name) for name in (*wanted, *(factor.name for factor in factors))}
    stated = _units(factors, response_units)

    @cache
    def key(title: str) -> str:
        own = _key(title)
        for bare in (own, without_letter(own)):
            if bare in names:
                return bare
            for name, unit in stated.items():
                if bare.startswith(name) and units.follows(bare[len(name) :], unit):
                    return name
        return own

    return key


def without_letter(title: str) -> str:
    """`Temp` for `A:Temp`."""
    return _LETTER.sub("", title)


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _unprotect(name.strip())).casefold().split())


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _format(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else repr(float(value))
    text = "" if value is None else str(value).strip().replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(text) and not numerals.is_number(text) else text
