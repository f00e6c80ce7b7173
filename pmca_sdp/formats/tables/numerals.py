"""A column of text as numbers, with a decimal point or a decimal comma, and no silent guess."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np

from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.arrays import LARGEST, Array

#: Stands in a workbook's cell for a formula that was never calculated.
UNSAVED_FORMULA = "=(no saved value)"
#: Stands for a number whose format shows some values as percentages, and others not.
MIXED_FORMAT = "(mixed format)"
RECALCULATE = "recalculate the file in a spreadsheet (Ctrl+Shift+F9 in LibreOffice) and save it"

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
_ERROR = re.compile(r"#(?:[A-Z][A-Z_/0]+[!?]|GETTING_DATA)|Err:\d{3}|#{3,}")
_SIGNS = ("%", "％")
_SPACES = " '’\u00a0\u2009\u202f"
_OTHER = {".": ",", ",": "."}
#: A number with each decimal mark. Its thousands may be set off by the other mark or a space.
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _SPACES)})
    for mark, other in _OTHER.items()
}
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}\b.*|\d{1,2}[-/]\w{1,3}|\d+:\d\d.*")


class CellError(Exception):
    """The cell at `index` of a column cannot be read, for the reason `cause`."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index, self.cause = index, cause


def is_number(cell: str) -> bool:
    """Whether the cell is a number or a percentage, under either convention."""
    bare = without_sign(cell.strip())
    return bool(_NUMBER["."].fullmatch(bare) or _NUMBER[","].fullmatch(bare))


def is_percent(cell: str) -> bool:
    """Whether the cell is a number with a percent sign."""
    return cell.endswith(_SIGNS) and is_number(cell)


def without_sign(cell: str) -> str:
    """The cell without the percent sign after its digits."""
    if cell.endswith(_SIGNS) and (rest := cell[:-1].rstrip())[-1:].isdigit():
        return rest
    return cell


def has_signs(cells: list[str]) -> bool:
    """Whether a column may hold percentages."""
    return any(map("".join(cells).__contains__, _SIGNS))


def failure(cell: str) -> str | None:
    """Why a spreadsheet gave the cell no value, if it failed to."""
    if cell == UNSAVED_FORMULA:
        return (
            f"is a formula with no saved value, or one never calculated; {RECALCULATE}, or paste "
            "the results as values"
        )
    if cell == MIXED_FORMAT:
        return (
            "has a number format that shows some values as percentages and others not; give the "
            "column one format"
        )
    if _ERROR.fullmatch(cell):
        return f"holds the spreadsheet error `{shorten(cell)}`; mend the cell, or empty it"
    return None


def is_blank(cell: str) -> bool:
    """Whether the cell is empty, or is how a program writes a missing value."""
    return cell.strip().lower() in _BLANKS


def is_awaited(cell: str) -> bool:
    """Whether the cell is a word for a result that is yet to come."""
    return cell.strip().lower() in ("pending", "tbd", "todo", "to do")


def proved_marks(cells: list[str]) -> dict[str, int]:
    """For each decimal mark, the first cell that is a number only with that mark."""
    cells = list(map(without_sign, cells)) if has_signs(cells) else cells
    joined = "".join(cells)
    proofs = {}
    for mark, other in _OTHER.items():
        if mark in joined or other in joined:
            # Without the mark itself, only a repeated thousands separator can prove it.
            least = 0 if mark in joined else 2
            for index, cell in enumerate(cells):
                if (
                    cell.count(other) >= least
                    and _NUMBER[mark].fullmatch(cell)
                    and not _NUMBER[other].fullmatch(cell)
                ):
                    proofs[mark] = index
                    break
    return proofs


def read_numbers(
    cells: list[str],
    delimiter: str | None,
    elsewhere: Callable[[], Iterable[str]],
    in_points: bool = False,
) -> Array:
    """The numbers in a column of stripped cells, with NaN for blanks.

    `elsewhere` gives the decimal marks that the table's columns prove. It is asked only when the
    column has cells such as 1,234 and none that settles what they mean. 20% is 0.2, or 20 if
    `in_points`.
    """
    if has_signs(cells) and any(map(is_percent, cells)):
        bare = [without_sign(cell) if is_percent(cell) else cell for cell in cells]
        numbers = read_numbers(bare, delimiter, elsewhere)
        for index, cell in enumerate(() if in_points else cells):
            if cell != bare[index]:
                # Moving the decimal point gives the float that typing the fraction would.
                numbers[index] = float(Decimal(str(numbers[index])).scaleb(-2))
        return numbers
    mark = _decimal_mark(cells, delimiter, elsewhere)
    joined = "".join(cells)
    if _OTHER[mark] not in joined and "_" not in joined:
        plain = cells if mark == "." else (cell.replace(",", ".") for cell in cells)
        with suppress(ValueError):
            numbers = np.fromiter(map(float, plain), np.float64, len(cells))
            if np.all(np.abs(numbers) <= LARGEST):
                return numbers
    return np.array([_number(cell, mark, index) for index, cell in enumerate(cells)], dtype=float)


def _decimal_mark(
    cells: list[str], delimiter: str | None, elsewhere: Callable[[], Iterable[str]]
) -> str:
    joined = "".join(cells)
    if "," not in joined and (delimiter in (",", None) or "." not in joined):
        return "."
    proofs = proved_marks(cells)
    if len(proofs) == 2:
        first, second = sorted(proofs.values())
        raise CellError(
            second,
            f"`{shorten(cells[second])}` and `{shorten(cells[first])}` above it have different "
            "decimal marks; use one throughout",
        )
    doubts = {
        mark: index
        for mark in _OTHER
        if mark in joined and mark not in proofs
        if (index := _first_ambiguous(cells, mark)) is not None
    }
    if not doubts:
        return next(iter(proofs), ".")
    mark, index = max(doubts.items(), key=lambda doubt: doubt[1])
    if not proofs and len(doubts) == 1:
        usual = "," if delimiter == ";" else "."
        if (set(elsewhere()) or {usual}) == {mark}:
            return mark
    cell = cells[index]
    raise CellError(
        index,
        f"`{cell}` is ambiguous: `{mark}` may mark decimals or thousands; "
        f"write {cell.replace(mark, '')}, or {cell}0 with the same decimal mark in every row",
    )


def _first_ambiguous(cells: list[str], mark: str) -> int | None:
    return next((i for i, c in enumerate(cells) if mark in c and _AMBIGUOUS.fullmatch(c)), None)


def _number(cell: str, mark: str, index: int) -> float:
    if _NUMBER[mark].fullmatch(cell):
        number = float(cell.translate(_TO_PYTHON[mark]))
        if abs(number) <= LARGEST:
            return number
        raise CellError(index, f"`{shorten(cell)}` is beyond the limit of {LARGEST:g}")
    if is_blank(cell):
        return math.nan
    if cause := failure(cell):
        raise CellError(index, cause)
    if _DATE.fullmatch(cell):
        cause = f"`{shorten(cell)}` is a date or a time, not a number; format the cell as a number"
    else:
        cause = f"`{shorten(cell)}` is not a number"
    raise CellError(index, cause)
