"""What each column of a table is: a factor, the blocks, the trials, or none of those.

Nothing in a table declares that, and a second response that is taken for a factor would explain
the first one away. So a column is a factor only if it looks as if it had been set: it stands before
the response, has few levels, and uses them about evenly and apart from the other factors. A column
that may be either is never guessed at. The table is refused, with the option that settles it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from pmca_sdp.formats import dates
from pmca_sdp.formats.tables.table import Table
from pmca_sdp.formats.wording import listing, shorten
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import Notice, Option
from pmca_sdp.study.checking.columns import OUTCOME
from pmca_sdp.study.drafting.entries import Entry, entry_of
from pmca_sdp.study.records import folded

_BOOKKEEPING = re.compile(
    r"(run|std|standard|random|exp|experiment|trial|test|sample|obs|observation|row|case)?"
    r" ?(order|no\.?|nr\.?|number|#|id|index)?"
    r"|unnamed: \d+|run status|run as told|pattern|(pt|point|space|build) ?type|center ?pt"
    r"|notes?|comments?|remarks?"
)
_BLOCKS = re.compile(
    r"(blocks?|batch|day|date|week|session|shift|lot|plate|(whole ?)?plot|rep|replicate)"
    r"( ?(no\.?|number|id))?"
)
_TRIALS = re.compile(r"(n |number (of )?)?(trials|tested|attempts)|sample size")
_SIZES = re.compile(r"n|total|size")
# A mixture's sum may be off by this share, as 0.33 + 0.33 + 0.33 is.
_SUM, _MOST_COMPONENTS = 0.015, 20


@dataclass
class Roles:
    """The columns that the model uses. `notes` say what became of the others."""

    factors: list[Entry] = field(default_factory=list)
    #: The factors that sum to a constant.
    mixture: list[Entry] = field(default_factory=list)
    block: Entry | None = None
    trials: Entry | None = None
    notes: list[str] = field(default_factory=list)


def roles_of(
    table: Table,
    response: Entry,
    factors: Sequence[str] | None,
    block: str | None,
    trials: str | None,
) -> Roles:
    """The role of each column. Those that the user has named are taken as they are named."""
    found = Roles([entry_of(table, name) for name in factors or ()])
    found.block = entry_of(table, block) if block else None
    found.trials = entry_of(table, trials) if trials else None
    named = [each.title for each in (response, *found.factors, found.block, found.trials) if each]
    if twice := next((title for title in named if named.count(title) > 1), None):
        raise InputError(f"{table.name}: the column `{shorten(twice)}` is named for two roles")
    free = [Entry(table, title) for title in table.columns if title not in named]
    if block is None:
        blocks = [each for each in free if _marks_blocks(each)]
        found.block = min(blocks, key=lambda e: "block" not in folded(e.title), default=None)
    if trials is None:
        fitting = (each for each in free if _may_be_trials(each, response))
        found.trials = next((each for each in fitting if each.is_called(_TRIALS)), None)
    free = [each for each in free if each is not found.block and each is not found.trials]
    if factors is None:
        found.factors = _set_columns([each for each in free if not _is_idle(each)], response)
    found.mixture = _mixture(found.factors)
    found.notes = list(_left_out([each for each in free if each not in found.factors], response))
    return found


def _marks_blocks(entry: Entry) -> bool:
    is_dated = not entry.is_numeric and all(map(dates.meanings, set(entry.cells)))
    return (entry.is_called(_BLOCKS) or is_dated) and 2 <= entry.levels <= len(entry.cells) / 2


def _may_be_trials(entry: Entry, response: Entry) -> bool:
    """Whether both hold counts, and it is never the smaller."""
    if (sizes := entry.readable) is None or not response.is_numeric or entry.counts_rows:
        return False
    counts = np.nan_to_num(response.numbers(blank_ok=True))
    return bool(np.all((counts % 1 == 0) & (sizes % 1 == 0) & (counts >= 0) & (counts <= sizes)))


def _is_idle(entry: Entry) -> bool:
    """Whether it is plainly no factor: a label, a constant, a note or a date."""
    if entry.is_called(_BOOKKEEPING) or entry.is_called(_BLOCKS) or entry.levels == 1:
        return not (entry.is_numeric and entry.is_called(_BLOCKS) and entry.levels > 1)
    if entry.is_numeric:
        return entry.counts_rows and entry.title in entry.table.unnamed
    is_sparse = 4 * entry.cells.count("") > len(entry.cells)
    return is_sparse or not entry.has_few_levels or _marks_blocks(entry)


def _set_columns(entries: list[Entry], response: Entry) -> list[Entry]:
    """The factors among columns that may be. Raises if that is in doubt."""
    table = response.table
    place = table.columns.index(response.title)
    before = [each for each in entries if table.columns.index(each.title) < place]
    # A table may have its response first, and then all that follows is as good as before it.
    before = before or entries
    after = [each for each in entries if each not in before]
    for entry in before:
        if entry.is_numeric and entry.has_few_levels and not _is_outcome(entry):
            # A slip in a factor's cell is named here.
            entry.numbers()
        entry.check_no_units()
    sure = _mixture(before)
    for entry in (each for each in before if each not in sure):
        is_alone = len(entries) == 1 and not entry.counts_rows
        is_size = entry.is_called(_SIZES) and _may_be_trials(entry, response)
        if (is_alone or _looks_set(entry, sure)) and not is_size:
            sure.append(entry)
    doubtful = [each for each in before if each not in sure and not _is_outcome(each)]
    doubtful += [each for each in after if _looks_set(each, sure)]
    if doubtful:
        raise _doubt(doubtful, [each for each in entries if each in sure], response)
    if not sure:
        raise InputError(
            f"{table.name}: no column looks like a factor of `{shorten(response.title)}`; if some "
            "are, name them with --factors A,B"
        )
    return [each for each in entries if each in sure]


def _is_outcome(entry: Entry) -> bool:
    labels = {folded(cell) for cell in entry.cells} - {""}
    return entry.is_called(OUTCOME) or all(map(OUTCOME.fullmatch, labels))


def _looks_set(entry: Entry, factors: list[Entry]) -> bool:
    if _is_outcome(entry) or entry.is_called(_BLOCKS) or not entry.has_few_levels:
        return False
    return entry.is_regular and not any(map(entry.depends_on, factors))


def _mixture(entries: list[Entry]) -> list[Entry]:
    """The longest stretch of columns whose sum is 1, 100, or with three or more any constant."""
    shares = {e: e.readable for e in entries if e.readable is not None and e.readable.min() >= 0}
    columns, ends = list(shares), combinations(range(len(shares) + 1), 2)
    for start, stop in sorted(ends, key=lambda pair: pair[0] - pair[1]):
        if 2 <= stop - start <= _MOST_COMPONENTS:
            parts = np.array([shares[each] for each in columns[start:stop]])
            sums, total = parts.sum(axis=0), total_of(parts)
            is_usual = total in (1, 100) or stop - start > 2
            # A large column beside small ones has a nearly constant sum too.
            varies = np.ptp(parts, axis=1).min() > 3 * np.ptp(sums)
            if is_usual and varies and np.all(np.abs(sums - total) <= _SUM * total):
                return columns[start:stop]
    return []


def total_of(parts: Array) -> float:
    """What a mixture's components sum to, given a row for each of them."""
    total = float(np.median(parts.sum(axis=0)))
    return next((float(w) for w in (1, 100) if abs(total - w) <= _SUM * w), float(f"{total:.10g}"))


def _doubt(doubtful: list[Entry], sure: list[Entry], response: Entry) -> InputError:
    def flag(entries: list[Entry]) -> str:
        names = ",".join(each.name_and_unit[0] for each in entries)
        return f'--factors "{names}"' if re.search(r"[^\w.,]", names) else f"--factors {names}"

    order = response.table.columns.index
    every = sorted([*sure, *doubtful], key=lambda each: order(each.title))
    titles = listing(f"`{shorten(each.title)}`" for each in doubtful)
    was, them = ("were", "them") if len(doubtful) > 1 else ("was", "it")
    choices = (
        f"{flag(sure)} without {them}, or {flag(every)}" if sure else f"{flag(every)}, or fewer"
    )
    trials = "".join(
        f"; if `{shorten(each.title)}` holds the trials, give --trials {each.name_and_unit[0]}"
        for each in doubtful
        if _may_be_trials(each, response)
    )
    slips = "".join(
        f"Only row {each.table.rows[k]} has `{shorten(each.cells[k])}` for "
        f"`{shorten(each.title)}`. "
        for each in doubtful
        if (k := each.lone_row) is not None
    )
    return InputError(
        f"{response.table.name}: cannot tell whether {titles} {was} set, or measured or counted. "
        f"{slips}"
        f"Name the factors: {choices}{trials}"
    )


def _left_out(entries: list[Entry], response: Entry) -> Iterator[str]:
    if entries:
        yield Notice(
            "no factors",
            "{table}: {titles}: kept with the runs, but not as factors; {option} names those",
            table=response.table.name,
            titles=listing((f"`{shorten(each.title)}`" for each in entries), 40),
            option=Option("factors"),
        )
    for entry in (each for each in entries if _may_be_trials(each, response)):
        yield Notice(
            "trials",
            "if `{response}` counts successes out of `{title}`, start again with {option}",
            response=shorten(response.title),
            title=shorten(entry.title),
            option=Option("trials", entry.name_and_unit[0]),
        )
