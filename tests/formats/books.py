"""Workbooks built in code, and edited as programs other than openpyxl save them."""

import re
import zipfile

import openpyxl

from pmca_sdp.formats.problem.loading import load_model
from pmca_sdp.formats.tables import designs


def read_design(path, variables):
    """A design's file, for a ball in these variables."""
    return designs.read_design(path, load_model({"kind": "ball", "variables": variables}))


def save(path, rows, *, merged=(), hidden=(), **more_sheets):
    """Write a workbook. A cell is a value, or a pair of a value and its number format."""
    book = openpyxl.Workbook()
    for sheet, lines in [
        (book.active, rows),
        *((book.create_sheet(title), lines) for title, lines in more_sheets.items()),
    ]:
        for number, line in enumerate(lines, 1):
            for column, item in enumerate(line, 1):
                cell = sheet.cell(number, column, item[0] if isinstance(item, tuple) else item)
                if isinstance(item, tuple):
                    cell.number_format = item[1]
    for area in merged:
        book.active.merge_cells(area)
    for number in hidden:
        book.active.row_dimensions[number].hidden = True
    book.save(path)
    return path


def rewrite(path, pattern, replacement):
    """Substitute in the XML of every part."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(re.search(pattern, text) for text in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub(pattern, replacement, text))


def calculate(path, values, flags=""):
    """Give the formulas these saved values, in order, and the workbook these calculation flags."""
    values = iter(values)
    rewrite(path, r"</f><v ?/>|</f><v></v>", lambda _: f"</f><v>{next(values)}</v>")
    rewrite(path, r'fullCalcOnLoad="1"', flags)
