"""The sheets of an .xlsx workbook, with each cell as the text that its CSV would hold.

openpyxl gives the saved values and their formats. When it streams a sheet it does not say which
values are formulas', which cells are merged or which rows are hidden, so those come from the XML.
"""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

from pmca_sdp.formats import limits
from pmca_sdp.formats.tables import numerals
from pmca_sdp.formats.wording import shorten, suggest
from pmca_sdp.problem.errors import InputError

#: A row's number in its file, from 1, and its cells.
Line = tuple[int, list[str]]
#: The first column, first row, last column and last row of a range, each from 1.
Range = tuple[int, int, int, int]

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
#: The parts of a number format that are shown as they stand, where a % scales nothing.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
_DATE, _TIME = "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"
#: Built-in formats of East Asian and Thai versions of Excel, which openpyxl calls "General".
_LOCAL_FORMATS = {
    **dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], _DATE),
    **dict.fromkeys([32, 33, *range(75, 81)], _TIME),
    **dict.fromkeys([67, 68], "0%"),
}
_ON, _OFF = ("1", "true"), ("0", "false")
#: A saved 0, in a cell formatted as a number, a date or a duration.
_ZEROS = (0, datetime.time(), datetime.timedelta())


@dataclass
class Sheet:
    """The rows that are not empty. A merged range has its value in its first cell alone."""

    rows: list[Line] = field(default_factory=list)
    merged: list[Range] = field(default_factory=list)
    hidden: set[int] = field(default_factory=set)
    #: Doubts about the saved values.
    notes: list[str] = field(default_factory=list)


def read_sheets(data: bytes, name: str, worksheet: str | None) -> dict[str, Sheet]:
    """The sheet called `worksheet`, or else every visible one, by title."""
    import openpyxl

    try:
        root = _workbook_part(data, name)
        # openpyxl warns of styles and extensions that it drops, none of which hold values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(io.BytesIO(data), True, data_only=True)) as book,
        ):
            chosen = _chosen(book.worksheets, name, worksheet)
            return {sheet.title: _read(sheet, name, root) for sheet in chosen}
    except InputError:
        raise
    except Exception as error:
        # openpyxl has no error of its own: a damaged file raises whatever its parser trips on.
        raise InputError(f"{name}: is not a readable .xlsx workbook ({error})") from None


def covered(area: Range, numbers: list[int]) -> range:
    """The indices of those of the ascending row `numbers` that lie in a range."""
    return range(bisect_left(numbers, area[1]), bisect_right(numbers, area[3]))


def _workbook_part(data: bytes, name: str) -> ElementTree.Element:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(size, limits.FILE_BYTES, name, "bytes, unzipped,")
        parts = [p for p in archive.namelist() if re.fullmatch(r"(.*/)?workbook\d*\.xml", p)]
        if not parts:
            raise InputError(
                f"{name}: is not a readable .xlsx workbook; save an .ods, .xlsb or Numbers file "
                "as .xlsx or CSV"
            )
        root = ElementTree.fromstring(archive.read(parts[0]))
    if "purl.oclc.org" in root.tag:
        raise InputError(
            f"{name}: is a Strict Open XML workbook; save it as an ordinary Excel Workbook "
            "(.xlsx) or as CSV"
        )
    return root


def _awaits_calculation(workbook: ElementTree.Element) -> bool:
    """Whether the program that saved the workbook left its formulas for the next to calculate.

    openpyxl cannot say: it reports `fullCalcOnLoad` as set wherever the file leaves it out.
    """
    return any(
        flags.get("fullCalcOnLoad") in _ON
        or flags.get("calcCompleted") in _OFF
        or (flags.get("calcMode") == "manual" and flags.get("calcOnSave") in _OFF)
        for flags in workbook.iter(f"{_MAIN}calcPr")
    )


def _chosen(sheets: list[Any], name: str, worksheet: str | None) -> list[Any]:
    if worksheet is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    found = [sheet for sheet in sheets if sheet.title == worksheet] or [
        sheet for sheet in sheets if sheet.title.strip().casefold() == worksheet.strip().casefold()
    ]
    if not found:
        advice = suggest(worksheet, (sheet.title for sheet in sheets), "sheets")
        raise InputError(f"{name}: has no sheet `{shorten(worksheet)}`; {advice}")
    return found


def _read(source: Any, name: str, workbook: ElementTree.Element) -> Sheet:
    sheet, size, stale = Sheet(), 0, _awaits_calculation(workbook)
    formulas = set(_layout(source, name, sheet))
    zeros: list[tuple[int, list[str], int]] = []
    calculated = False
    # The size that a sheet declares is often wrong.
    source.reset_dimensions()
    for number, saved in enumerate(source.rows, 1):
        size += len(saved)
        limits.check(number, limits.ROWS, name, "rows")
        limits.check(size, limits.CELLS, name, "cells")
        cells = [_text(cell, source.parent.epoch) for cell in saved]
        for index, cell in enumerate(saved if formulas else ()):
            if (number, index + 1) in formulas:
                # A formula whose value is empty text is saved with the type "str".
                if cell.value is None and (stale or cell.data_type != "str"):
                    cells[index] = numerals.UNSAVED_FORMULA
                elif cell.value in _ZEROS:
                    zeros.append((number, cells, index))
                else:
                    calculated = True
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            sheet.rows.append((number, cells))

    # Programs that cannot calculate save 0. LibreOffice keeps those zeros and drops the flag.
    resaved = any(v.get("appName") == "Calc" for v in workbook.iter(f"{_MAIN}fileVersion"))
    if stale or (resaved and not calculated and len({number for number, _, _ in zeros}) > 2):
        for _, cells, index in zeros:
            cells[index] = numerals.UNSAVED_FORMULA
    elif len(zeros) > 1 and not calculated:
        sheet.notes.append(f"every formula is saved as 0; if that is wrong, {numerals.RECALCULATE}")
    if stale and calculated:
        sheet.notes.append(
            "its formulas are marked to be calculated afresh, and their saved values were used; "
            f"if those may be out of date, {numerals.RECALCULATE}"
        )
    return sheet


def _layout(source: Any, name: str, sheet: Sheet) -> Iterator[tuple[int, int]]:
    """The row and column of each formula. Merged ranges and hidden rows go into `sheet`."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    number = size = 0
    with source._get_source() as xml:
        for _, element in ElementTree.iterparse(xml):
            if element.tag == f"{_MAIN}mergeCell":
                if None not in (area := range_boundaries(element.get("ref"))):
                    sheet.merged.append(area)
            elif element.tag == f"{_MAIN}row":
                number, column = int(float(element.get("r", number + 1))), 0
                if element.get("hidden") in _ON:
                    sheet.hidden.add(number)
                for cell in element:
                    place = cell.get("r")
                    column = coordinate_to_tuple(place)[1] if place else column + 1
                    if (formula := cell.find(f"{_MAIN}f")) is None:
                        continue
                    yield number, column
                    if formula.get("t") == "array" and formula.get("ref"):
                        # The other cells of an array formula look like plain values.
                        left, top, right, bottom = range_boundaries(formula.get("ref"))
                        size += (right - left + 1) * (bottom - top + 1)
                        limits.check(size, limits.CELLS, name, "cells")
                        for row in range(top, bottom + 1):
                            yield from ((row, k) for k in range(left, right + 1))
                element.clear()


def _text(cell: Any, epoch: datetime.datetime) -> str:
    value = cell.value
    code = cell.number_format
    if type(value) in (int, float):
        code = _LOCAL_FORMATS.get(cell.style_array.numFmtId, code)
        if code in (_DATE, _TIME):
            from openpyxl.utils.datetime import from_excel

            value = from_excel(value, epoch)
        elif (percent := _is_percent(code)) is None:
            return numerals.MIXED_FORMAT
        elif percent:
            # A spreadsheet keeps 15 digits, and the product's last ones are rounding error.
            return f"{100 * value:.15g}%"
    if isinstance(value, datetime.datetime):
        # Runs that are shown with one date are of one day, whatever time the format hides.
        timed = "h" in _LITERAL.sub("", code or "").lower()
        return str(value if timed else value.date()).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


@lru_cache
def _is_percent(number_format: str) -> bool | None:
    """None if some of its sections for numbers show a percentage, and others do not."""
    sections = _LITERAL.sub("", number_format).split(";")[:3]
    shown = {"%" in part for part in sections if re.search(r"[0#?]|General", part, re.IGNORECASE)}
    # A plain 0 for zero is the same on either scale.
    if len(sections) == 3 and not re.search(r"\[[<>=]", number_format):
        shown = {"%" in part for part in sections[:2] if re.search(r"[0#?]", part)}
    return None if len(shown) > 1 else True in shown
