"""The cells of a text file or a workbook, as rows of text with their row numbers."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from pmca_sdp.formats import files, limits, numerals
from pmca_sdp.model.errors import InputError

#: A row's number in its file, from 1, and its cells.
Row = tuple[int, list[str]]

#: The header must be among this many rows that are not empty.
TOP_ROWS = 200
#: In order of preference. A comma comes late because it is also a decimal mark.
_DELIMITERS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[\t;,]*(?=[\r\n])')
#: The start of a zip archive, which an .xlsx file is, and of Excel's older format.
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Grid:
    """The rows that are not empty, to be read once. A workbook's `delimiter` is None."""

    top: list[Row]
    rest: Iterable[Row]
    delimiter: str | None

    def __iter__(self) -> Iterator[Row]:
        return chain(self.top, self.rest)


def read_grid(path: files.PathLike, matches: Callable[[list[str]], int]) -> Grid:
    """Read a file with the delimiter, or from the sheet, that shows most of the wanted names.

    `matches` counts those names in a row.
    """
    data, name = files.read_bytes(path), str(path)
    if data.startswith(_XLS):
        raise InputError(f"{name}: is an .xls or a locked workbook; save it as .xlsx or CSV")

    def score(top: list[Row]) -> int:
        return max((matches(cells) for _, cells in top), default=0)

    if data.startswith(_ZIP):
        return _best_sheet(_workbook(data, name), name, score)
    text = files.decode(data, name)
    limits.check(max(text.count("\n"), text.count("\r")), limits.ROWS, name, "rows")
    if stated := _SEPARATOR_LINE.match(text):
        delimiter, text = stated[1], text[stated.end() :]
    else:
        delimiter = _delimiter(text.lstrip()[: 1 << 20], score)
    limits.check(text.count(delimiter), limits.CELLS, name, "cells")
    rows = _text_rows(text, delimiter, name)
    return Grid(list(islice(rows, TOP_ROWS)), rows, delimiter)


def _delimiter(sample: str, score: Callable[[list[Row]], int]) -> str:
    def merit(delimiter: str) -> tuple[int, bool, bool]:
        try:
            top = list(islice(_text_rows(sample, delimiter, "", strict=False), TOP_ROWS))
        except InputError:
            # Rows that are too wide: it is this delimiter that the refusal should speak of.
            return 0, delimiter in sample, False
        split = sum(len(cells) > 1 and any(map(numerals.is_number, cells)) for _, cells in top)
        plausible = split > 0 and 2 * split >= sum(
            any(map(str.isdigit, "".join(c))) for _, c in top
        )
        return score(top), plausible, not plausible and delimiter == ","

    return max(_DELIMITERS, key=merit)


def _text_rows(text: str, delimiter: str, name: str, strict: bool = True) -> Iterator[Row]:
    lines = (match.group() for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if len(cells) > limits.COLUMNS:
                limits.check(len(cells), limits.COLUMNS, f"{name}, row {number}", "columns")
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number + 1}: a quotation mark is out of place, or a cell is too long "
            f"({error})"
        ) from None


def _best_sheet(sheets: dict[str, list[Row]], name: str, score: Callable[[list[Row]], int]) -> Grid:
    scores = {title: score(rows[:TOP_ROWS]) for title, rows in sheets.items() if rows}
    best = [title for title, count in scores.items() if count == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{name}: the sheets `{best[0]}` and `{best[1]}` could each be the table; "
            "save the right one as a file of its own"
        )
    rows = sheets[best[0]] if best else []
    width = max((len(cells) for _, cells in rows), default=0)
    limits.check(width * len(rows), limits.CELLS, name, "cells")
    for _, cells in rows:
        cells += [""] * (width - len(cells))
    return Grid(rows[:TOP_ROWS], rows[TOP_ROWS:], None)


def _workbook(data: bytes, name: str) -> dict[str, list[Row]]:
    import openpyxl

    def opened(values: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
        limits.check(size, limits.FILE_BYTES, name, "bytes, unzipped,")
        # openpyxl warns of styles and extensions that it drops, none of which hold values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(opened(True)) as saved,
            closing(opened(False)) as typed,
        ):
            return {
                sheet.title: list(_sheet_rows(sheet, typed[sheet.title], name))
                for sheet in saved.worksheets
                if sheet.sheet_state == "visible"
            }
    except InputError:
        raise
    except Exception as error:
        # openpyxl has no error of its own: a damaged file raises whatever its parser trips on.
        raise InputError(f"{name}: is not a readable .xlsx workbook ({error})") from None


def _sheet_rows(saved: Any, typed: Any, name: str) -> Iterator[Row]:
    """Rows from two views of a sheet: its saved values, and what was typed to get them."""
    # The size that a sheet declares is often wrong.
    saved.reset_dimensions()
    typed.reset_dimensions()
    size = 0
    for number, (values, entries) in enumerate(zip(saved.rows, typed.rows, strict=True), 1):
        size += len(values)
        limits.check(number, limits.ROWS, name, "rows")
        limits.check(size, limits.CELLS, name, "cells")
        cells = [_cell(value, entry) for value, entry in zip(values, entries, strict=True)]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _cell(saved: Any, typed: Any) -> str:
    if saved.value is not None:
        return str(saved.value)
    # A formula whose value is empty text is saved with the type "str".
    unsaved = typed.data_type == "f" and saved.data_type != "str"
    return numerals.UNSAVED_FORMULA if unsaved else ""
