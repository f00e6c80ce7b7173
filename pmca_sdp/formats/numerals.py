"""A column of text as numbers, with a decimal point or a decimal comma, and no silent guess."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from pmca_sdp.formats.wording import shorten
from pmca_sdp.model.arrays import LARGEST, Array

#: Stands in a workbook's cell for a formula that was never calculated.
UNSAVED_FORMULA = "=(no saved value)"

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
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
    """Whether the cell is a number under either convention."""
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def is_blank(cell: str) -> bool:
    """Whether the cell is empty, or is how a program writes a missing value."""
    return cell.strip().lower() in _BLANKS


def proved_marks(cells: list[str]) -> dict[str, int]:
    """For each decimal mark, the first cell that is a number only with that mark."""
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
    cells: list[str], delimiter: str | None, elsewhere: Callable[[], Iterable[str]]
) -> Array:
    """The numbers in a column of stripped cells, with NaN for blanks.

    `elsewhere` gives the decimal marks that the table's columns prove. It is asked only when the
    column has cells such as 1,234 and none that settles what they mean.
    """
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
    if cell == UNSAVED_FORMULA:
        cause = "is a formula with no saved value; open the file in a spreadsheet and save it"
    elif _DATE.fullmatch(cell):
        cause = f"`{shorten(cell)}` is a date or a time, not a number; format the cell as a number"
    else:
        cause = f"`{shorten(cell)}` is not a number"
    raise CellError(index, cause)
