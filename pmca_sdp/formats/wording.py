"""Pieces that messages share."""

import difflib
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import TYPE_CHECKING

from pmca_sdp.problem.errors import InputError

if TYPE_CHECKING:
    from pmca_sdp.problem.sets import ArmSet


def shorten(text: str, most: int = 60) -> str:
    """`text` on one line of at most `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def listing(names: Iterable[str], most: int = 12) -> str:
    """The first few of `names`."""
    every = list(names)
    return ", ".join([shorten(name) for name in every[:most]] + ["…"] * (len(every) > most))


def either(choices: list[str]) -> str:
    """Alternatives as a sentence lists them."""
    return ", or ".join(choices)


def suggest(word: str, known: Iterable[str], plural: str) -> str:
    """The end of a message about an unknown `word`: the nearest known one, or else all of them."""
    names = list(known)
    folded = {unicodedata.normalize("NFKC", name).casefold(): name for name in names}
    nearest = difflib.get_close_matches(
        unicodedata.normalize("NFKC", word[:100]).casefold(), folded, n=1
    )
    if nearest:
        return f"did you mean `{folded[nearest[0]]}`?"
    return f"the {plural} are {listing(names)}"


@contextmanager
def within(key: str) -> Iterator[None]:
    """Put `key` before the message of any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def roughly(count: float) -> str:
    """An estimated count, rounded up to two significant digits."""
    whole = rounded(math.ceil(count), 2, ROUND_CEILING)
    return f"{int(whole):,}" if whole < 10**12 else f"{whole:.2g}"


def about(amount: float) -> str:
    """An estimated amount, rounded up to two significant digits."""
    return f"{rounded(amount, 2, ROUND_CEILING):,.12g}"


def percent(share: float, rounding: str = ROUND_HALF_EVEN, most: int = 2) -> str:
    """A chance to at `most` so many digits. One below 0.01% reads as "1 in 20,000"."""
    if 1e-12 <= share < 1e-4:
        flipped = {ROUND_CEILING: ROUND_FLOOR}.get(rounding, rounding)
        return f"1 in {int(rounded(1 / share, most, flipped)):,}"
    return f"{100 * rounded(share, most, rounding):.12g}%"


def counted(count: int, noun: str) -> str:
    """A count with its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rounded(value: float, digits: int, rounding: str) -> float:
    """A number to some significant digits, in one direction. Up to 15 survive as a float."""
    return float(Context(prec=digits, rounding=rounding).create_decimal(value))


def interval(lower: float, upper: float) -> str:
    """An interval rounded outwards, with enough digits to show its width."""
    digits = 4
    if 0 < (size := max(abs(lower), abs(upper))) < math.inf:
        width = max((upper - lower) / size, 1e-13)
        digits = max(digits, math.ceil(-math.log10(width)) + 1)
    return f"[{_rounded(lower, digits, ROUND_FLOOR)}, {_rounded(upper, digits, ROUND_CEILING)}]"


def shown_weight(weight: float) -> str:
    """A model's share of the posterior."""
    return "under 1%" if weight < 0.01 else "over 99%" if weight > 0.99 else f"{weight:.0%}"


def model_in_words(arms: "ArmSet") -> str:
    """The features, in words."""
    if arms.features == "listed":
        return f"the terms {listing(arms.terms.names(arms.factors.columns), 30)}"
    return f"{arms.features} in {listing(arms.variables)}"


def _rounded(value: float, digits: int, rounding: str) -> str:
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{rounded(value, digits, rounding):.{digits}g}"


def distinct(titles: Sequence[str]) -> list[str]:
    """Names for columns, where those that repeat an earlier one are numbered from 2."""
    taken, names = set(titles), []
    counts: Counter[str] = Counter()
    for title in titles:
        counts[title] += 1
        name = title
        while counts[title] > 1 and (name := f"{title} ({counts[title]})") in taken:
            counts[title] += 1
        names.append(name)
    return names
