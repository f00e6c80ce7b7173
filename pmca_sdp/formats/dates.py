"""What a cell means as a date or a time, however a spreadsheet or a locale spells it."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence

#: The two ways to read 01/02/2026.
ORDERS = ("day first", "month first")

_TIME = re.compile(
    r"(?:^|(?<=\d)t|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/]|\. ?|年)(\d\d?)(?:[-/]|\. ?|月)(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d\d|\d{4})")
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_GAP, _YEAR = r"[-/., ]+", r"(?:[-/., ]+(?P<year>\d\d|\d{4}))?"
_WORDED = [re.compile(a + _GAP + b + _YEAR) for a, b in ((_DAY, _MONTH), (_MONTH, _DAY))]
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)


def meaning(cell: str, order: str) -> str | None:
    """A date, a time or both in one spelling, or None if the cell is not one in this `order`.

    Parts that the cell lacks are left out, so a coarser spelling is part of a finer one.

    >>> [meaning(cell, "day first") for cell in ("1/3/26 8:30 PM", "2026-03-01 00:00:00", "1-Mar")]
    ['2026-03-01 20:30', '2026-03-01', '-03-01']
    """
    text, clock = " ".join(cell.casefold().split()), ""
    try:
        if time := _TIME.search(text):
            hour = int(time[1]) % 12 + 12 * (time[5] == "p") if time[5] else int(time[1])
            exact = datetime.time(hour, int(time[2]), int(time[3] or 0)).isoformat()
            clock = f"{exact}.{time[4] or ''}".rstrip("0").removesuffix(".").removesuffix(":00")
            text = text[: time.start()]
        if not text:
            return clock or None
        day = _day(_WEEKDAY.sub("", text), order)
    except ValueError:
        return None
    return f"{day} {clock}".removesuffix(" 00:00").strip()


def meanings(cell: str) -> set[str]:
    """All that a cell may mean as a date or a time."""
    return {found for order in ORDERS if (found := meaning(cell, order))}


def orders(cells: Iterable[str]) -> list[str]:
    """The orders that a column may be in: 13/02/2026 settles what 01/02/2026 beside it means."""
    readings = [[meaning(cell, order) for order in ORDERS] for cell in cells]
    fit = [o for k, o in enumerate(ORDERS) if all(both[k] or not any(both) for both in readings)]
    return fit or list(ORDERS)


def seconds(cells: Sequence[str]) -> list[float] | None:
    """A column of dates or times on a scale of seconds, with NaN for an empty cell; else None."""
    if not all(meanings(cell) for cell in cells if cell):
        return None
    order, found = orders(cells)[0], []
    for cell in cells:
        if (text := meaning(cell, order)) is None:
            found.append(math.nan)
            continue
        # A time with no date, or a date with no year, takes those of the leap year's first day.
        whole = (
            f"2000-01-01 {text}" if text[2] == ":" else "2000" + text if text[0] == "-" else text
        )
        moment = datetime.datetime.fromisoformat(whole)
        found.append((moment - datetime.datetime(2000, 1, 1)).total_seconds())
    return found


def _day(text: str, order: str) -> str:
    year: str | None
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = found.groups()
    elif found := _YEAR_LAST.fullmatch(text):
        day, mark, month, year = found.groups()
        # No locale writes the month first with dots.
        if order != ORDERS[0] and "." not in mark:
            day, month = month, day
    elif found := _WORDED[0].fullmatch(text) or _WORDED[1].fullmatch(text):
        year, day = found["year"], found["day"]
        month = [name.startswith(found["month"]) for name in _MONTHS].index(True) + 1
    else:
        raise ValueError(text)
    number = int(year or 0)
    date = datetime.date(number + 2000 * (number < 100), int(month), int(day)).isoformat()
    return date if year else date[4:]
