"""Which row of a table is its header, and which rows under it only describe the columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from pmca_sdp.formats.tables import numerals, signs, units
from pmca_sdp.formats.tables.workbooks import Line

#: The most rows of units, symbols and the like under a header.
_LEGENDS = 3
#: A cell such as `150 °C`, `<5` or `ca. 20` is a mistyped value. `1/min` and `10^3/mL` are units.
_VALUE = re.compile(r"(?!1 ?/ ?[^\W\d]|[x×]? ?10[\^⁻²³⁴-⁹]|[(\[]1[)\]]$)\W*\d.*|.*[ .=<>~]\d+")


def find_header(top: list[Line], matches: Callable[[list[str]], int]) -> Line:
    """The header's row number and cells. Without one: the last row of the title, and no cells."""
    best = max(top, key=lambda row: (matches(row[1]), sum(map(bool, row[1]))))
    if matches(best[1]):
        return best
    usual = Counter(extent(cells) for _, cells in reversed(top)).most_common(1)[0][0]
    above: Line = (0, [])
    for index, (number, cells) in enumerate(top):
        filled = [cell for cell in cells if not numerals.is_blank(cell)]
        count = sum(map(numerals.is_number, filled))
        if count == len(filled) or (count and extent(cells) >= usual):
            for names, under in pairwise(top[max(index - 1 - _LEGENDS, 0) : index]):
                if could_name(names[1], cells) and units.are_units(under[1]):
                    return names
            # A row that is too short for a header is a title, unless the data is as short.
            return above if extent(above[1]) >= min(usual, 2) else (above[0], [])
        above = (number, cells)
    return next(row for row in top if extent(row[1]) >= usual)


def could_name(names: list[str], cells: list[str]) -> bool:
    """Whether a row has a name for each number in `cells`, of which there are several."""
    columns = [index for index, cell in enumerate(cells) if numerals.is_number(cell)]
    found = {names[index].strip() for index in columns if index < len(names)} - {""}
    return len(found) == len(columns) > 1


def legends(below: list[Line], columns: Sequence[int]) -> list[Line]:
    """The first rows under a header, if they hold units or symbols and rows of values follow.

    A row is never among them if it has a number anywhere, anything like a value in one of the
    `columns`, or only missing values there. Nor is a run that is written in signs.
    """
    coded = any("+" in map(signs.sign_of, cells) for _, cells in below)
    for index, (_, cells) in enumerate(below[: _LEGENDS + 1]):
        used = [cell for k in columns if k < len(cells) and (cell := cells[k].strip())]
        missing = used and all(
            numerals.is_blank(cell) or numerals.is_awaited(cell) or (coded and signs.sign_of(cell))
            for cell in used
        )
        if missing or any(map(numerals.is_number, cells)) or any(map(_is_value, used)):
            return below[:index]
    return []


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell) or numerals.failure(cell))
