"""Which run each row of a table is, by the four rules of docs/telling.md.

A wrong match drops a result and a missed one counts it twice, so nothing here guesses.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import responses_of
from pmca_sdp.study.records import Run, grouped, name_runs
from pmca_sdp.study.telling import likeness
from pmca_sdp.study.telling.intake import Row, Rows
from pmca_sdp.study.telling.likeness import agrees, equal, identical, place, result, same_result
from pmca_sdp.study.telling.pairing import (
    Test,
    both,
    completes,
    content,
    half_repeated,
    missing,
    overlaps,
    paired,
    same_name,
    same_number,
)

_IN_AN_EXPORT = "make the change in the study's export, and tell that with --replace"


@dataclass(frozen=True)
class Told:
    """A table's rows, and the flags that it was told with."""

    name: str
    rows: Rows
    replace: bool = False
    append: bool = False
    allow_outside: bool = False


class Matching:
    """The `runs` that rows are. The other rows are new. Raises InputError on any doubt."""

    def __init__(self, told: Told, runs: Sequence[Run], surface: Surface) -> None:
        self._told, self._stored, self._surface = told, runs, surface
        self._ranges = surface.shown_ranges
        self._known = {run.number: run for run in runs}
        #: The runs of each earlier table that have a response which this one may repeat.
        comparable = (run for run in runs if any(result(run, told.rows.measured)))
        self._tables = grouped(comparable, "told_in")
        #: The runs that a table numbered in its own way, by those numbers.
        self._labelled = grouped((r for r in runs if r.label not in ("", str(r.number))), "label")
        self.runs: dict[Row, Run] = {}
        self._taken: set[int] = set()

        ours = self._has_our_numbers()
        if ours:
            self._by_number()
        several = len(responses_of(surface.problem)) > 1
        if several and not told.append:
            self._by_name()
        if not told.append:
            self._check_completions()
            self._by_content(ours)
        clashes = (r for r in told.rows if r.number in self._known and r not in self.runs)
        renumbered = (r for r, run in self.runs.items() if r.number not in (None, run.number))
        #: Whether new runs keep the table's numbers.
        self.numbered = ours and not any(clashes) and not any(renumbered)
        repeats = (run for row, run in self.runs.items() if likeness.shared(row, run))
        #: The earlier table that this one continues.
        self.table = max((run.told_in or 0 for run in repeats), default=0) or None
        certain = set(self.runs)
        self._by_setting()
        #: The rows that only their setting ties to their run.
        self.by_setting = self.runs.keys() - certain
        if several and not told.append:
            self._check_pieces()

    # Rule 1: by number

    def _has_our_numbers(self) -> bool:
        """A table has numbers of its own if they restart, or if a result was told under one."""
        told, ours = self._told, True
        for number, (first, *more) in grouped(told.rows, "number").items():
            for row in more if number else ():
                ours = False
                if not told.rows.has_settings or (equal(row, first) and not told.append):
                    raise InputError(
                        f"{told.name}, rows {first.line} and {row.line}: both are run {number}; "
                        "delete a copy, or leave the number of a replicate empty"
                    )
        for row in told.rows if told.rows.has_settings else ():
            if row.number and row.responses:
                theirs = any(equal(row, run) for run in self._labelled.get(row.label, ()))
                if theirs and not (
                    row.number in self._known and equal(row, self._known[row.number])
                ):
                    return False
        return ours

    def _by_number(self) -> None:
        told = self._told
        for row in told.rows:
            if (run := self._known.get(row.number or 0)) is None:
                continue
            there = self._about(row, run)
            if told.append:
                if there and not (run.withdrawn or likeness.shared(row, run)):
                    self._take({row: run})
                continue
            # A setting far outside the region is refused as a slip, which says more.
            if not there and not run.responses:
                there = self._surface.far_outside(np.array([row.setting])) is not None
            # An export's numbers are the study's for certain.
            certain = told.replace and (not run.responses or row.state)
            if not (there or certain or same_result(row, run)):
                same = _IN_AN_EXPORT if run.responses else "use --replace"
                raise self._doubt(
                    [row], f"is numbered {run.number}, but is far from that run's setting", same
                )
            if row.responses and not equal(row, run) and not row.state:
                self._check_namesakes(row, run)
            self._take({row: run})

    def _by_name(self) -> None:
        """A name such as S12 ties together the responses of a sample, which may come apart."""
        for label, (row, *more) in grouped(self._told.rows, "label").items():
            runs = self._free(self._labelled.get(label, ()))
            if not (more or row.number or row in self.runs) and len(runs) == 1:
                there = place(row) == place(runs[0]) and likeness.same_block(row, runs[0])
                if there and not likeness.differing(row, runs[0]):
                    self._take({row: runs[0]})

    def _check_namesakes(self, row: Row, run: Run) -> None:
        """A row must not change a run if an earlier table gave its number to another such run."""
        for other in self._labelled.get(row.label, ()):
            overwrites = self._told.replace and bool(other.responses)
            unplaced = not self._told.rows.has_settings
            fits = unplaced or self._about(row, other) or same_result(row, other)
            awaited = not any(each.withdrawn or likeness.shared(row, each) for each in (run, other))
            if fits and (overwrites or (unplaced and awaited)):
                raise InputError(
                    f"{self._where([row])}: may be run {run.number}, or run {other.number}, which "
                    f"an earlier table numbered {row.label}. Nothing was stored; {_IN_AN_EXPORT}"
                )

    def _check_completions(self) -> None:
        """Results that were told without numbers must not count again under them."""
        rows = [row for row, run in self.runs.items() if row.responses and not run.responses]
        blank = [run for row, run in self.runs.items() if run.responses and not row.responses]
        twins = self._twins(rows, blank, equal)
        for runs in self._tables.values():
            bare = [
                run for run in self._free(runs) if not (run.asked or run.label or run.withdrawn)
            ]
            if len(bare) == len(runs) and len(whole := self._twins(rows, bare)) == len(runs):
                twins |= whole
        if twins:
            numbers = name_runs(run.number for run in twins.values())
            raise self._doubt(twins, f"has the result of {numbers}", "withdraw the earlier one")

    # Rule 2: by content

    def _by_content(self, ours: bool) -> None:
        """The rows that repeat the whole of an earlier table are its runs."""
        told, before = self._told, len(self.runs)
        touched = {run.told_in for row, run in self.runs.items() if likeness.shared(row, run)}
        waiting = grouped(self._left(True), place)
        for table, runs in sorted(
            self._tables.items(), key=lambda t: (t[0] not in touched, -len(t[1]))
        ):
            free = self._free(runs)
            keys = dict.fromkeys(map(place, free))
            rows = [row for key in keys for row in waiting.get(key, ()) if row not in self.runs]
            pairs = self._twins(rows, free, same_number, identical)
            if not missing(free, pairs):
                self._take(pairs)
                touched |= {table} if pairs else set()
        rows = self._left(True)
        if not rows and len(self.runs) > before and not told.replace:
            self._check_not_awaited()
        if doubts := self._resemblances(rows, ours):
            self._settle(doubts)
        elif rows:
            self._check_new(rows, touched)

    def _resemblances(self, rows: list[Row], ours: bool) -> dict[Row, Run]:
        """Rows that look like a result, although they do not repeat its whole table."""
        tables = [free for runs in self._tables.values() if (free := self._free(runs))]
        runs = [run for table in tables for run in table]
        scales = [1.0, 0.01, 100.0] if self._told.rows.percent else [1.0]
        named = [row for row in rows if row.label and (ours or not row.number)]
        found: dict[Row, Run] = {}
        measured = self._told.rows.measured
        several = measured if len(measured) > 1 else ()
        # From the strongest likeness to the weakest. No run gets two rows.
        for pairs in (
            self._twins(rows, runs, same_number),
            paired(named, runs, lambda item: item.label, partial(both, self._about, overlaps)),
            self._twins(rows, runs, same_number, identical, same_result),
            *(likeness.reformatted(rows, tables, name, self._ranges, scales) for name in measured),
            *(half_repeated(rows, table, name) for table in tables for name in several),
        ):
            taken = {run.number for run in found.values()}
            found |= {
                r: run for r, run in pairs.items() if r not in found and run.number not in taken
            }
        return found

    def _settle(self, doubts: dict[Row, Run]) -> None:
        """With --replace, the rows are an earlier table as corrected, if only one can be meant."""
        numbers = name_runs(run.number for run in doubts.values())
        table, *others = dict.fromkeys(run.told_in for run in doubts.values())
        free = self._free(self._tables[table])
        if not self._told.replace:
            row, run = next(iter(doubts.items()))
            cause = f"the table lacks {name_runs(r.number for r in missing(free, doubts))}"
            if not identical(row, run):
                cause = f"differs in {_difference(row, run)}"
            elif not missing(free, doubts):
                cause = "the table has changed"
            raise self._doubt(doubts, f"may be {numbers} again, but {cause}", "use --replace")
        rows, pairs = self._left(True), dict(doubts)
        rest = [run for runs in self._tables.values() for run in runs if run.told_in != table]
        changed = [row for row, run in doubts.items() if row.label and not equal(row, run)]
        rivalled = self._twins(doubts, self._free(rest)) or paired(
            changed, self._free(rest), lambda item: item.label
        )
        # What is missing from the table is corrected by a row with its setting or its response.
        left = [row for row in rows if row not in pairs]
        pairs |= paired(left, missing(free, pairs), place, same_name)
        left = [row for row in rows if row not in pairs]
        pairs |= self._twins(left, missing(free, pairs), same_name, anywhere=True)
        if others or rivalled or (missing(free, pairs) and len(doubts) < len(rows)):
            raise InputError(
                f"{self._where(doubts)}: may be {numbers} again, but the table is not just one "
                "earlier table as corrected. Nothing was stored. Tell any new rows alone; for a "
                f"correction, {_IN_AN_EXPORT}"
            )
        self._take(pairs)

    def _check_new(self, rows: list[Row], touched: set[int | None]) -> None:
        """A new row must not stand for a result that the table should hold, and does not."""
        for table, runs in self._tables.items():
            gone = missing(self._free(runs), {})
            if self._told.replace:
                unnumbered = [row for row in rows if not row.number]
                twins = paired(unnumbered, gone, place) or self._twins(
                    unnumbered, gone, anywhere=True
                )
            elif table in touched:
                twins = dict(zip(rows, (r for r in gone if not (r.asked or r.label)), strict=False))
            else:
                continue
            if twins:
                numbers = name_runs(run.number for run in twins.values())
                raise self._doubt(twins, f"may correct {numbers}", _IN_AN_EXPORT)

    def _check_not_awaited(self) -> None:
        """A table of nothing but repeats may be the results of runs that are still pending."""
        rows, pending = self._told.rows, [run for run in self._stored if run.state == PENDING]
        if len(awaited := paired(rows, pending, place, agrees)) == len(rows):
            numbers = name_runs(run.number for run in awaited.values())
            cause = f"repeats what was told before, but may be the result of the pending {numbers}"
            raise self._doubt(rows, cause, "there is nothing to tell")

    # Rule 3: by setting

    def _by_setting(self) -> None:
        """A row at the setting of a run that awaits its responses is that run.

        A run that lacks just these responses comes before a pending one. A row with no response
        may be any run.
        """
        pending = [run for run in self._stored if run.state == PENDING]

        def rows(filled: bool) -> list[Row]:
            return [row for row in self._left(filled) if not (self.numbered and row.number)]

        named = [row for row in (*rows(True), *rows(False)) if row.label]
        self._take(paired(named, self._free(pending), lambda item: item.label, self._about))
        if not self._told.append:
            done = [run for run in self._stored if run.state == DONE]
            lacking = [run for run in done if not all(result(run, self._told.rows.measured))]
            self._take(paired(rows(True), self._free(lacking), place, completes))
        for filled in (True, False):
            tests = agrees, likeness.same_block, lambda row, run: bool(row.responses)
            self._take(paired(rows(filled), self._free(pending), place, *tests))
        if not self._told.append:
            self._take(paired(rows(False), self._free(self._stored), place, agrees))

    # Rule 4: doubt refuses

    def _check_pieces(self) -> None:
        """A result must not count again in its own run, if another got it by their setting."""
        rows = {run.number: row for row, run in self.runs.items()}
        pieces: dict[Hashable, list[Run]] = {}
        for run in (run for run in self._stored if not run.withdrawn):
            for name in run.responses:
                row = rows.get(run.number)
                if row is None or result(row, [name]) != result(run, [name]):
                    pieces.setdefault((name, content([name], False, run)), []).append(run)
        for row in self._told.rows:
            own = self.runs[row].responses if row in self.runs else {}
            for name in (name for name in row.responses if name not in own):
                for run in pieces.get((name, content([name], False, row)), ()):
                    if run is not self.runs.get(row) and (run.joined or same_result(row, run)):
                        cause = f"has the `{name}` that run {run.number} holds already"
                        raise self._doubt([row], cause, _IN_AN_EXPORT)

    def _doubt(self, rows: Iterable[Row], cause: str, same: str) -> InputError:
        """`same` says what to do if the rows are the runs that they resemble."""
        return InputError(
            f"{self._where(rows)}: {cause}. Nothing was stored. If they are the same, {same}. "
            "To add new runs, tell only those, with --append"
        )

    def _where(self, rows: Iterable[Row]) -> str:
        return f"{self._told.name}, {name_runs((row.line for row in rows), 'row')}"

    def _about(self, row: Row, run: Run) -> bool:
        return likeness.about(row, run, self._ranges)

    def _twins(
        self, rows: Iterable[Row], runs: Iterable[Run], *tests: Test, anywhere: bool = False
    ) -> dict[Row, Run]:
        """Pair rows with runs that have the same result, and unless `anywhere` the same setting.

        Those that agree in every response come before those of which one lacks some.
        """
        measured, rows, runs = self._told.rows.measured, list(rows), list(runs)
        pairs: dict[Row, Run] = {}
        choices = dict.fromkeys([measured, *((name,) for name in measured)])
        for test, names in product(tests or [same_result], choices):
            taken = {run.number for run in pairs.values()}
            pairs |= paired(
                (row for row in rows if row not in pairs and any(result(row, names))),
                (run for run in runs if run.number not in taken),
                partial(content, names, anywhere),
                partial(both, same_result, test),
            )
        return pairs

    def _take(self, pairs: dict[Row, Run]) -> None:
        self.runs |= pairs
        self._taken.update(run.number for run in pairs.values())

    def _left(self, filled: bool) -> list[Row]:
        """The unmatched rows that have a response, or those that have none."""
        rows = (row for row in self._told.rows if row not in self.runs)
        return [row for row in rows if bool(row.responses) == filled]

    def _free(self, runs: Iterable[Run]) -> list[Run]:
        return [run for run in runs if run.number not in self._taken]


def _difference(row: Row, run: Run) -> str:
    if place(row) != place(run) or not same_result(row, run):
        return "its setting or response"
    if not likeness.same_block(row, run):
        return "its block"
    columns = likeness.other_cells(row, run)
    return f"the column `{columns[0]}`" if columns else "its run number"
