"""Units in a table's header, or in a row under it. Numbers are never converted."""

import re
import unicodedata
from collections.abc import Sequence

from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.errors import InputError

#: What gives a row of units away.
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°/].*|[-–—]|[kmµμun]?(?:g|[lL]|m|M|s|mol|Pa|V|W|Hz)|cm|min|h|K|bar|rpm|ppm"
    r"|psi|atm|lb|oz|in|ft"
)
#: Each symbol, and the other ways in which people write it.
_SPELLINGS = {
    "°C": r"(?:°|º|o|deg\.?|degrees?)?c(?:elsius|entigrade)?",
    "°F": r"(?:°|º|o|deg\.?|degrees?)?f(?:ahrenheit)?",
    "K": r"kelvins?",
    "s": r"sec\.?|secs|seconds?",
    "min": r"min\.?|mins|minutes?",
    "h": r"hrs?\.?|hours?",
    "d": r"days?",
    "%": r"percent|pct",
    "g": r"grams?",
    "L": r"lit(?:re|er)s?",
}


def symbol(unit: str) -> str:
    """One spelling of a unit. Case matters, since mW is not MW, but not that of the litre."""
    text = "".join(unicodedata.normalize("NFKC", unit).split())
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    for usual, others in _SPELLINGS.items():
        if re.fullmatch(others, text, re.IGNORECASE):
            return usual
    return re.sub(r"\bu(?=[a-zA-Z])", "μ", re.sub(r"\b([mμudc]?)l\b", r"\1L", text))


def follows(rest: str, unit: str) -> bool:
    """Whether what follows a name in a title is this unit, as in `temp (°C)` or `temp / °C`."""
    found = re.fullmatch(r" ?(?:[,/] ?(.+)|([(\[].+[)\]]))", rest)
    return found is not None and symbol(found[1] or found[2]).casefold() == symbol(unit).casefold()


def split(title: str) -> tuple[str, str]:
    """A title's name, and the unit that `follows` it or else ""."""
    if found := re.fullmatch(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]", title, re.DOTALL):
        return found[1], found[2].strip()
    found = re.fullmatch(r"(.*?\S) ?[,/] ?(\S+)", title)
    # In `A/F` and `g/L` the stroke divides.
    if found and is_unit(found[2]) and (", " in title or " /" in title or len(found[1]) > 3):
        return found[1], found[2]
    return title, ""


def are_units(cells: Sequence[str]) -> bool:
    """Whether most of a row's cells look like units."""
    looks = [is_unit(cell) for cell in cells if cell.strip()]
    return 2 * sum(looks) > len(looks)


def check_row(titles: Sequence[str], cells: Sequence[str], stated: Sequence[str], row: str) -> None:
    """Refuse a row of units that contradicts those `stated` for its columns."""
    pairs = [
        (title, cell.strip(), unit)
        for title, cell, unit in zip(titles, cells, stated, strict=False)
        if unit and cell.strip("-–— ")
    ]
    # A row of symbols, such as x1 or A, says nothing of units.
    if not are_units(cells) and not any(is_unit(cell) and len(cell) > 1 for _, cell, _ in pairs):
        return
    for title, cell, unit in pairs:
        if symbol(cell) != symbol(unit):
            raise InputError(
                f"{row}, column `{shorten(title)}`: is in {shorten(cell)}, but the problem has "
                f"it in {unit}; convert the column, or write `{unit}` if they are the same"
            )


def is_unit(cell: str) -> bool:
    """Whether a cell looks like a unit."""
    text = cell.strip()
    return bool(_UNIT.fullmatch(text) or (len(text) > 1 and symbol(text) in _SPELLINGS))
