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
from pmca_sdp.study.drafting.columns import TableColumn, column_of
from pmca_sdp.study.records import folded

#: These number the runs. With few levels, `sample` or `NO` may be a factor after all.
_NUMBERING = re.compile(
    r"(run|std|standard|random|exp|experiment|trial|test|sample|obs|observation|row|case)?"
    r" ?(order|no\.?|nr\.?|number|#|id|index)?"
)
_BOOKKEEPING = re.compile(
    r"unnamed: \d+|run status|run as told|pattern|(pt|point|space|build) ?type|center ?pt"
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

    factors: list[TableColumn] = field(default_factory=list)
    #: The factors that sum to a constant.
    mixture: list[TableColumn] = field(default_factory=list)
    block: TableColumn | None = None
    trials: TableColumn | None = None
    notes: list[str] = field(default_factory=list)


def roles_of(
    table: Table,
    response: TableColumn,
    factors: Sequence[str] | None,
    block: str | None,
    trials: str | None,
) -> Roles:
    """The role of each column. Those that the user has named are taken as they are named."""
    found = Roles([column_of(table, name) for name in factors or ()])
    found.block = column_of(table, block) if block else None
    found.trials = column_of(table, trials) if trials else None
    named = [each.title for each in (response, *found.factors, found.block, found.trials) if each]
    if twice := next((title for title in named if named.count(title) > 1), None):
        raise InputError(f"{table.name}: the column `{shorten(twice)}` is named for two roles")
    free = [TableColumn(table, title) for title in table.columns if title not in named]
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


def _marks_blocks(column: TableColumn) -> bool:
    is_dated = not column.is_numeric and all(map(dates.meanings, set(column.cells)))
    return (column.is_called(_BLOCKS) or is_dated) and 2 <= column.levels <= len(column.cells) / 2


def _may_be_trials(column: TableColumn, response: TableColumn) -> bool:
    """Whether both hold counts, and it is never the smaller."""
    if (sizes := column.readable) is None or not response.is_numeric or column.counts_rows:
        return False
    counts = np.nan_to_num(response.numbers(blank_ok=True))
    return bool(np.all((counts % 1 == 0) & (sizes % 1 == 0) & (counts >= 0) & (counts <= sizes)))


def _is_idle(column: TableColumn) -> bool:
    """Whether it is plainly no factor: a label, a constant, a note or a date."""
    if column.is_called(_BOOKKEEPING) or column.levels == 1:
        return True
    if column.is_called(_NUMBERING) and not column.has_few_levels:
        return True
    if column.is_numeric:
        return column.counts_rows and column.title in column.table.unnamed
    is_sparse = 4 * column.cells.count("") > len(column.cells)
    return (
        is_sparse or not column.has_few_levels or column.is_called(_BLOCKS) or _marks_blocks(column)
    )


def _set_columns(columns: list[TableColumn], response: TableColumn) -> list[TableColumn]:
    """The factors among columns that may be. Raises if that is in doubt."""
    table = response.table
    place = table.columns.index(response.title)
    before = [each for each in columns if table.columns.index(each.title) < place]
    # A table may have its response first, and then all that follows is as good as before it.
    before = before or columns
    for column in before:
        if column.is_numeric and column.has_few_levels and not _is_outcome(column):
            # A slip in a factor's cell is named here.
            column.numbers()
        column.check_no_units()
    # Measured shares sum to a constant too, but take many values.
    sure = _mixture([each for each in before if each.has_few_levels])
    for column in (each for each in before if each not in sure):
        is_alone = len(columns) == 1 and not column.counts_rows
        if (is_alone or _looks_set(column, sure)) and not _is_named_otherwise(column, response):
            sure.append(column)
    others = [each for each in columns if each not in sure]
    doubtful = [
        each
        for each in others
        if _looks_set(each, sure) or (each in before and not _is_outcome(each))
    ]
    if doubtful:
        raise _doubt(doubtful, [each for each in columns if each in sure], response)
    if not sure:
        raise InputError(
            f"{table.name}: no column looks like a factor of `{shorten(response.title)}`; if some "
            "are, name them with --factors A,B"
        )
    return [each for each in columns if each in sure]


def _is_outcome(column: TableColumn) -> bool:
    labels = {folded(cell) for cell in column.cells} - {""}
    return column.is_called(OUTCOME) or all(map(OUTCOME.fullmatch, labels))


def _is_named_otherwise(column: TableColumn, response: TableColumn) -> bool:
    """Whether its name is that of an outcome, a label or a number of trials."""
    is_size = column.is_called(_SIZES) and _may_be_trials(column, response)
    is_label = column.is_called(_BLOCKS) or column.is_called(_NUMBERING)
    return is_size or is_label or _is_outcome(column)


def _looks_set(column: TableColumn, factors: list[TableColumn]) -> bool:
    return column.has_few_levels and column.is_regular and not any(map(column.depends_on, factors))


def _mixture(columns: list[TableColumn]) -> list[TableColumn]:
    """The longest stretch of columns whose sum is 1, 100, or with three or more any constant."""
    shares = {e: e.readable for e in columns if e.readable is not None and e.readable.min() >= 0}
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


def _doubt(
    doubtful: list[TableColumn], sure: list[TableColumn], response: TableColumn
) -> InputError:
    def flag(columns: list[TableColumn]) -> str:
        names = ",".join(each.name_and_unit[0] for each in columns)
        return f'--factors "{names}"' if re.search(r"[^\w.,]", names) else f"--factors {names}"

    order = response.table.columns.index
    every = sorted([*sure, *doubtful], key=lambda each: order(each.title))
    titles = listing(f"`{shorten(each.title)}`" for each in doubtful)
    was, them = ("were", "them") if len(doubtful) > 1 else ("was", "it")
    choices = flag(every) + ", or fewer" * (len(every) > 1)
    if sure:
        choices = f"{flag(sure)} without {them}, or {flag(every)}"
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


def _left_out(columns: list[TableColumn], response: TableColumn) -> Iterator[str]:
    if columns:
        yield Notice(
            "no factors",
            "{table}: {titles}: kept with the runs, but not as factors; {option} names those",
            table=response.table.name,
            titles=listing((f"`{shorten(each.title)}`" for each in columns), 40),
            option=Option("factors"),
        )
    for column in (each for each in columns if _may_be_trials(each, response)):
        yield Notice(
            "trials",
            "if `{response}` counts successes out of `{title}`, start again with {option}",
            response=shorten(response.title),
            title=shorten(column.title),
            option=Option("trials", column.name_and_unit[0]),
        )
