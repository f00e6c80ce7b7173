"""The one reader of tables, for finite arms, designs and run sheets, and the CSV writer."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

import numpy as np

from pmca_sdp.formats import files, grids, limits, numerals
from pmca_sdp.formats.wording import listing, shorten, suggest
from pmca_sdp.model.arrays import Array
from pmca_sdp.model.errors import InputError

WEIGHT_COLUMNS = ("weight", "weights", "runs", "count")

#: Text that a spreadsheet would run as a formula, behind any apostrophes that protect it.
_FORMULA = re.compile(r"'*[-+=@]")
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of a table, as text without surrounding spaces.

    `rows` holds each row's number in the file. A column with no name is called "column 3" and so
    on, and is listed in `unnamed`. Names are looked up ignoring case and stray spaces, unless that
    leaves two columns and one of them is spelled exactly.
    """

    name: str
    columns: tuple[str, ...]
    unnamed: frozenset[str]
    rows: Sequence[int]
    _cells: tuple[list[str], ...]
    _delimiter: str | None
    _wanted: frozenset[str]

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        """Whether there is a column for `name`."""
        return bool(self._candidates(name))

    def column(self, name: str) -> str:
        """The entry of `columns` that `name` stands for."""
        return self.columns[self._index(name)]

    def texts(self, name: str) -> list[str]:
        """A column as text."""
        return [_unprotect(cell) for cell in self._cells[self._index(name)]]

    def numbers(self, name: str, blank_ok: bool = False) -> Array:
        """A column as finite numbers. With `blank_ok`, an empty or NA cell is NaN."""
        cells = self._cells[self._index(name)]
        try:
            numbers = numerals.read_numbers(cells, self._delimiter, lambda: self._marks)
        except numerals.CellError as error:
            raise InputError(f"{self.where(error.index, name)}: {error.cause}") from None
        if not blank_ok and np.isnan(numbers).any():
            index = int(np.isnan(numbers).argmax())
            found = f"holds `{cells[index]}`" if cells[index] else "is empty"
            raise InputError(f"{self.where(index, name)}: {found}, but needs a number")
        return numbers

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds a number, and `numbers(name, blank_ok=True)` can read it."""
        self._index(name)
        try:
            return not np.isnan(self.numbers(name, blank_ok=True)).all()
        except InputError:
            return False

    def points(self, variables: Sequence[str]) -> Array:
        """One point for each row. With no header, the columns are the variables in order."""
        if len(self.unnamed) == len(self.columns):
            if len(self.columns) != len(variables):
                raise InputError(
                    f"{self.name}: has {len(self.columns)} columns and no header; "
                    f"add one that names {listing(variables)}"
                )
            variables = self.columns
        return np.column_stack([self.numbers(name) for name in variables])

    def where(self, index: int, name: str | None = None) -> str:
        """The row at `index`, or one of its cells, as messages name it."""
        column = "" if name is None else f", column `{shorten(self.column(name))}`"
        return f"{self.name}, row {self.rows[index]}{column}"

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for cells in self._cells for mark in numerals.proved_marks(cells)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, column in enumerate(self.columns):
            indices.setdefault(_key(column), []).append(index)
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
            raise InputError(f"{self.name}: has no column `{name}`; {advice}")
        if len(found) > 1:
            first, second = (self.columns[index] for index in found[:2])
            raise InputError(f"{self.name}: `{first}` and `{second}` could each be column `{name}`")
        return found[0]


def read_table(path: files.PathLike, wanted: Sequence[str] = ()) -> Table:
    """Read a delimited text file or an .xlsx workbook.

    The header is the row that holds most of the `wanted` names, and rows above it are a title.
    A wanted column may be absent: that is an error only when it is asked for.
    """
    keys = {_key(name) for name in wanted}

    def matches(cells: list[str]) -> int:
        return len(keys.intersection(map(_key, cells)))

    name, grid = str(path), grids.read_grid(path, matches)
    if not grid.top:
        raise InputError(f"{name}: is empty")
    start, header = _header(grid.top, matches)
    first = header or next(cells for number, cells in grid.top if number > start)
    least, width = _extent(first), len(first)
    rows: list[int] = []
    flat: list[str] = []
    for number, cells in grid:
        if number > start:
            if len(cells) != width:
                limits.check(len(flat), limits.CELLS, name, "cells")
                cells = _fitted(cells, least, width, f"{name}, row {number}")
            rows.append(number)
            flat += cells
    if rows and (label := next(filter(str.strip, flat[-width:]))).strip(" :").lower() in _SUMMARIES:
        raise InputError(f"{name}, row {rows[-1]}: `{label}` looks like a summary; delete that row")

    columns, unnamed, contents = [], set(), []
    for index in range(width):
        title = _unprotect(header[index].strip()) if header else ""
        cells = list(map(str.strip, flat[index::width]))
        if title or any(cells):
            columns.append(title or f"column {index + 1}")
            unnamed.update([] if title else columns[-1:])
            contents.append(cells)
    repeated, count = Counter(columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name}, row {start}: {count} columns are called `{shorten(repeated)}`")
    return Table(
        name,
        tuple(columns),
        frozenset(unnamed),
        rows,
        tuple(contents),
        grid.delimiter,
        frozenset(wanted),
    )


def read_points(
    path: files.PathLike, variables: Sequence[str] | None
) -> tuple[tuple[str, ...] | None, Array]:
    """The names and the points of a finite set. The names are None if nothing gives them.

    Without `variables`, every named column that holds a number is a variable.
    """
    table = _with_rows(read_table(path, variables or ()))
    if variables is not None:
        return tuple(variables), table.points(variables)
    if len(table.unnamed) == len(table.columns):
        return None, table.points(table.columns)
    named = (column for column in table.columns if column not in table.unnamed)
    found = tuple(column for column in named if any(map(numerals.is_number, table.texts(column))))
    if not found:
        raise InputError(f"{table.name}: no named column holds numbers")
    return found, table.points(found)


def read_design(path: files.PathLike, variables: Sequence[str]) -> tuple[Array, Array]:
    """The points of a design, and their weights scaled to sum to 1.

    Without a column of weights or counts, each row is one run.
    """
    table = _with_rows(read_table(path, (*variables, *WEIGHT_COLUMNS)))
    points = table.points(variables)
    taken = {table.column(name) for name in variables if table.has(name)}
    found = [name for name in WEIGHT_COLUMNS if table.has(name) and table.column(name) not in taken]
    if len(found) > 1:
        raise InputError(f"{table.name}: `{found[0]}` and `{found[1]}` could each be the weights")
    weights = table.numbers(found[0]) if found else np.ones(len(points))
    if weights.min() < 0:
        raise InputError(f"{table.where(int(weights.argmin()), found[0])}: must not be negative")
    if not weights.any():
        raise InputError(f"{table.name}, column `{found[0]}`: every weight is zero")
    return points, weights / weights.sum()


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


def _header(top: list[grids.Row], matches: Callable[[list[str]], int]) -> grids.Row:
    """The header's row number and cells. Without one: the last row of the title, and no cells."""
    best = max(top, key=lambda row: (matches(row[1]), sum(map(bool, row[1]))))
    if matches(best[1]):
        return best
    usual = Counter(_extent(cells) for _, cells in reversed(top)).most_common(1)[0][0]
    above: grids.Row = (0, [])
    for number, cells in top:
        filled = [cell for cell in cells if not numerals.is_blank(cell)]
        count = sum(map(numerals.is_number, filled))
        if count == len(filled) or (count and _extent(cells) >= usual):
            # A row that is too short for a header is a title, unless the data is as short.
            return above if _extent(above[1]) >= min(usual, 2) else (above[0], [])
        above = (number, cells)
    return next(row for row in top if _extent(row[1]) >= usual)


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _fitted(cells: list[str], least: int, width: int, where: str) -> list[str]:
    """A row of `width` cells, from one that differs only by empty cells at its end."""
    if _extent(cells) > width:
        raise InputError(
            f"{where}, column {width + 1}: the row has {_extent(cells)} cells but the table has "
            f"{width} columns; does a number or a note hold the separator?"
        )
    if len(cells) < least:
        raise InputError(
            f"{where}, column {len(cells) + 1}: the row ends after {len(cells)} of {least} cells; "
            "keep the separator of an empty cell, and delete notes below the table"
        )
    return (cells + [""] * width)[:width]


def _with_rows(table: Table) -> Table:
    if not len(table):
        raise InputError(f"{table.name}: has no rows of numbers")
    return table


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _unprotect(name.strip())).casefold().split())


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _format(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else repr(float(value))
    text = "" if value is None else str(value).strip().replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(text) and not numerals.is_number(text) else text
