"""The cells of a text file or a workbook, as rows of text with their row numbers."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from pmca_sdp.formats import files, limits
from pmca_sdp.formats.tables import numerals, workbooks
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.workbooks import Line, Range, Sheet
from pmca_sdp.formats.wording import listing
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import Notice, Option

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

    top: list[Line]
    rest: Iterable[Line]
    delimiter: str | None
    notes: list[str]
    merged: list[Range] = field(default_factory=list)
    hidden: set[int] = field(default_factory=set)

    def __iter__(self) -> Iterator[Line]:
        return chain(self.top, self.rest)


def read_grid(
    path: files.PathLike, matches: Callable[[list[str]], int], options: ReadOptions
) -> Grid:
    """Read a file with the delimiter, or from the sheet, that shows most of the wanted names.

    `matches` counts those names in a row.
    """
    data, name = files.read_bytes(path), str(path)
    if data.startswith(_XLS):
        raise InputError(f"{name}: is an .xls or a locked workbook; save it as .xlsx or CSV")

    def score(top: list[Line]) -> int:
        return max((matches(cells) for _, cells in top), default=0)

    if data.startswith(_ZIP):
        return _best_sheet(workbooks.read_sheets(data, name, options.worksheet), name, score)
    if options.worksheet is not None:
        raise InputError(f"{name}: is not a workbook, so it has no sheets; leave out --worksheet")
    remedy = Notice("name the encoding", "give {option}", option=Option("encoding"))
    text, notes = files.decode(data, name, options.encoding, remedy)
    # The csv module's limit on a cell is global, and is below what a study may export.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    limits.check(max(text.count("\n"), text.count("\r")), limits.ROWS, name, "rows")
    if stated := _SEPARATOR_LINE.match(text):
        delimiter, text = stated[1], text[stated.end() :]
    else:
        delimiter = _delimiter(text.lstrip()[: 1 << 20], score)
    limits.check(text.count(delimiter), limits.CELLS, name, "cells")
    rows = _text_rows(text, delimiter, name)
    return Grid(list(islice(rows, TOP_ROWS)), rows, delimiter, notes)


def _delimiter(sample: str, score: Callable[[list[Line]], int]) -> str:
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


def _text_rows(text: str, delimiter: str, name: str, strict: bool = True) -> Iterator[Line]:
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
            f"{name}, row {number + 1}: a quotation mark is out of place ({error})"
        ) from None


def _best_sheet(sheets: dict[str, Sheet], name: str, score: Callable[[list[Line]], int]) -> Grid:
    scores = {title: score(sheet.rows[:TOP_ROWS]) for title, sheet in sheets.items() if sheet.rows}
    most = max(scores.values(), default=0)
    best = [title for title, count in scores.items() if count == most]
    if len(best) > 1:
        titles = [f"`{title}`" for title in best]
        raise InputError(
            f"{name}: the sheets {listing(titles[:-1])} and {titles[-1]} could each be the table; "
            "name the right one with --worksheet"
        )
    sheet = sheets[best[0]] if best else Sheet()
    rows, notes = sheet.rows, [f"{name}: {note}" for note in sheet.notes]
    if rivals := [f"`{title}`" for title, count in scores.items() if 1 < count == most - 1]:
        text = "{name}: the sheet `{read}` was read, and not {others}; {option} chooses"
        sheets_of = {"name": name, "read": best[0], "others": listing(rivals)}
        notes.append(Notice("chosen sheet", text, option=Option("worksheet"), **sheets_of))
    width = max((len(cells) for _, cells in rows), default=0)
    limits.check(width * len(rows), limits.CELLS, name, "cells")
    for _, cells in rows:
        cells += [""] * (width - len(cells))
    # Merged cells are filled down here. Filling them across must wait until the header is known.
    numbers, size = [number for number, _ in rows], 0
    for area in sheet.merged:
        inside, column = workbooks.covered(area, numbers), area[0] - 1
        size += len(inside) * (min(area[2], width) - column)
        limits.check(size, limits.CELLS, name, "merged cells")
        if inside and numbers[inside[0]] == area[1] and column < width:
            for index in inside:
                rows[index][1][column] = rows[inside[0]][1][column]
    return Grid(rows[:TOP_ROWS], rows[TOP_ROWS:], None, notes, sheet.merged, sheet.hidden)
