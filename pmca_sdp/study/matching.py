"""Which of a study's runs, if any, each row of a table is about.

A run number decides where the table's numbers are the study's. Other rows are matched by content.
A wrong match would drop a result and a missed one would count it twice, so what stays in doubt is
reported or refused.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pmca_sdp.study.intake import Row
from pmca_sdp.study.likeness import SEVERAL, Likeness, Rounding, pair_up
from pmca_sdp.study.records import LABEL, Run


@dataclass
class Matches:
    """The run that each row is about. Rows without one are new."""

    #: Whether the table's `run` column holds the study's numbers.
    numbered: bool
    runs: dict[Row, Run] = field(default_factory=dict)
    #: Rows that are taken for repeats, though the table is not plainly one that was told before.
    doubtful: list[Row] = field(default_factory=list)
    #: Rows that are taken for new runs, though each has the result of this run.
    coincidences: dict[Row, Run] = field(default_factory=dict)
    #: Rows that repeat a run's result with other digits.
    lookalikes: set[Row] = field(default_factory=set)
    #: The change in which this table was first told, if it has been.
    told_in: int | None = None


def has_our_numbers(
    rows: Sequence[Row], runs: Sequence[Run], like: Likeness, replace: bool
) -> bool:
    """Whether the `run` column holds the study's numbers, and not the table's own.

    The rows vote. With `replace`, any setting may be the one really used for a pending run.
    """
    known = {run.number: run for run in runs}
    labelled: dict[str, list[Run]] = {}
    for run in runs:
        labelled.setdefault(run.cells.get(LABEL, ""), []).append(run)
    ours = theirs = far = 0
    for row in (row for row in rows if row.number is not None):
        own = known.get(row.number or 0)
        if own is not None and like.same(row, own) and own.cells.get(LABEL) != row.label:
            ours += 1
        elif any(like.same(row, run) for run in labelled.get(row.label, ())):
            theirs += 1
        elif own is not None:
            agrees = like.near(row, own) or like.same_response(row, own)
            agrees |= replace and own.response is None
            ours, far = ours + agrees, far + (not agrees)
    numbers = [row.number for row in rows if row.number is not None]
    if not ours and len(set(numbers)) < len(numbers):
        return False
    return theirs + far <= ours or (not theirs and far < SEVERAL)


def match(
    rows: Sequence[Row], runs: Sequence[Run], like: Likeness, numbered: bool, append: bool
) -> Matches:
    """Match rows to runs. With `append`, a row with a result can match only a pending run."""
    matcher = _Matcher(rows, runs, like, numbered)
    if numbered:
        matcher.by_number(append)
    if not append:
        matcher.by_result()
        matcher.by_lookalike_table()
        matcher.by_label()
        matcher.by_place_in_known_table()
    matcher.by_pending_setting()
    if not append:
        matcher.by_stale_setting()
    return matcher.found


class _Matcher:
    """Each step sees only the rows and runs that the earlier ones left."""

    def __init__(
        self, rows: Sequence[Row], runs: Sequence[Run], like: Likeness, numbered: bool
    ) -> None:
        self.rows, self.runs, self.like, self.found = rows, runs, like, Matches(numbered)
        #: The number of results from each table that was told.
        self.sizes = Counter(run.told_in for run in runs if run.response is not None)

    def by_number(self, append: bool) -> None:
        free = {run.number: run for run in self.runs}
        for row in self.rows:
            run = free.get(row.number or 0)
            if run is not None and not (append and row.response is not None and _closed(run)):
                self.found.runs[row] = free.pop(run.number)

    def by_result(self) -> None:
        """Rows with the setting, block and response of a run, unless their labels differ."""
        like, found = self.like, self.found
        results = [row for row in self.rows if row.response is not None]

        def same(row: Row, run: Run) -> bool:
            names = (str(run.number), run.cells.get(LABEL))
            return (not row.label or row.label in names) and like.same(row, run)

        rows, runs = self._left(True, True)
        pairs = pair_up(rows, runs, _response, like.slack, same, like.reach)
        # Where stored tables share a result, a row belongs to the one that it fits best as a whole.
        room, shares = Counter(map(_content, pairs.values())), self._shares()
        for (change, content), count in Counter((r.told_in, _content(r)) for r in runs).items():
            shares[change] += min(count, room[content]) / self.sizes[change]
        runs.sort(key=lambda run: (-round(shares[run.told_in], 9), -self.sizes[run.told_in]))
        pairs = pair_up(rows, runs, _response, like.slack, same, like.reach)

        # Rows that match only a small part of a stored table may do so by chance.
        strays = {row: run for row, run in pairs.items() if shares[run.told_in] <= 0.5 + 1e-9}
        found.runs |= {row: run for row, run in pairs.items() if row not in strays}
        rest = [row for row in results if row not in found.runs]
        if len(strays) == len(rest) and (len(rest) == len(results) or len(rest) >= SEVERAL):
            found.runs |= strays
            return
        strays = {row: run for row, run in strays.items() if not _told_apart(row, run)}
        if like.coarse and (2 * len(strays) <= len(rest) or len(strays) < SEVERAL):
            found.coincidences = strays
        else:
            found.runs |= strays
            found.doubtful += strays

    def by_lookalike_table(self) -> None:
        """A table that was numbered afresh, or told first with fewer digits, is the same one."""
        like, found = self.like, self.found
        rows, runs = self._left(True, True)
        coarse = {
            change: Rounding(responses) for change, responses in _responses_by_table(runs).items()
        }

        def alike(row: Row, run: Run) -> bool:
            slack = max(coarse[run.told_in].slack(_response(run)), like.slack(_response(row)))
            return abs(_response(row) - _response(run)) <= slack and like.close(row, run)

        widest = max((coarse[run.told_in].slack(_response(run)) for run in runs), default=0.0)
        pairs = pair_up(
            rows, runs, _response, lambda y: max(widest, like.slack(y)), alike, like.reach
        )
        sizes = self.sizes
        shared = Counter(run.told_in for run in pairs.values())
        whole = {k for k, size in shared.items() if size >= max(SEVERAL, 0.9 * sizes[k])}
        pairs = {row: run for row, run in pairs.items() if run.told_in in whole}
        found.runs |= pairs
        found.lookalikes.update(pairs)

    def by_label(self) -> None:
        """Rows with the label and the setting of a run from a table with labels of its own."""
        rows, runs = self._left(None, None)
        labelled: dict[str, list[Run]] = {}
        for run in runs:
            labelled.setdefault(run.cells.get(LABEL, ""), []).append(run)
        for row in (row for row in rows if row.label):
            alike = [run for run in labelled.get(row.label, ()) if self.like.same_place(row, run)]
            if alike:
                self.found.runs[row] = alike[-1]
                labelled[row.label].remove(alike[-1])

    def by_place_in_known_table(self) -> None:
        """In a table that was told before, rows that stand in for the runs that have left it.

        They keep the run's setting or its response, so they are corrections, and not new runs.
        """
        known = {change for change, share in self._shares().items() if share > 0.5 + 1e-9}
        self.found.told_in = max(known, key=lambda change: self.sizes[change], default=None)
        like = self.like
        for key, slack, alike in (
            (_first, like.setting_slack, like.same_place),
            (_response, like.slack, like.same_response),
        ):
            rows, runs = self._left(True, True)
            unnamed = [row for row in rows if not row.label]
            absent = [run for run in runs if run.told_in in known and not run.withdrawn]
            self.found.runs |= pair_up(unnamed, absent, key, slack, alike)

    def by_pending_setting(self) -> None:
        """Rows at the setting of a pending run: results first, then rows that still wait."""
        for result in (True, False):
            rows, runs = self._left(result, False)
            rows = [row for row in rows if not (self.found.numbered and row.number)]
            waiting = [run for run in runs if not (result and run.withdrawn)]
            self._by_setting(rows, waiting, self.like.same_place)

    def by_stale_setting(self) -> None:
        """Rows without a response at the setting of a finished run: an old copy of its sheet."""
        rows, runs = self._left(False, True)
        self._by_setting([row for row in rows if not row.label], runs, self.like.same_place)

    def _by_setting(
        self, rows: list[Row], runs: list[Run], alike: Callable[[Row, Run], bool]
    ) -> None:
        self.found.runs |= pair_up(
            rows, runs, _first, self.like.setting_slack, alike, self.like.reach
        )

    def _left(
        self, row_result: bool | None, run_result: bool | None
    ) -> tuple[list[Row], list[Run]]:
        """The unmatched rows and runs that have a response, or have none, or with None either."""
        taken = {run.number for run in self.found.runs.values()}
        rows = [row for row in self.rows if row not in self.found.runs]
        runs = [run for run in self.runs if run.number not in taken]
        return (
            [row for row in rows if row_result in (None, row.response is not None)],
            [run for run in runs if run_result in (None, run.response is not None)],
        )

    def _shares(self) -> defaultdict[int | None, float]:
        """The share of each stored table's results that rows have matched."""
        seen = Counter(run.told_in for run in self.found.runs.values() if run.response is not None)
        return defaultdict(float, {k: count / self.sizes[k] for k, count in seen.items()})


def _closed(run: Run) -> bool:
    return run.response is not None or run.withdrawn


def _content(run: Run) -> tuple[object, ...]:
    return run.setting, run.block, run.response


def _response(item: Row | Run) -> float:
    return item.response or 0.0


def _first(item: Row | Run) -> float:
    return item.setting[0]


def _responses_by_table(runs: Sequence[Run]) -> dict[int | None, list[float]]:
    tables: dict[int | None, list[float]] = {}
    for run in runs:
        tables.setdefault(run.told_in, []).append(_response(run))
    return tables


def _told_apart(row: Row, run: Run) -> bool:
    return any(
        text and run.cells.get(name, "") not in ("", text) for name, text in row.cells.items()
    )
