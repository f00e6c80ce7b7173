"""What telling a table would change. Nothing here touches the file, so a refusal costs nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed

from pmca_sdp.formats import numerals
from pmca_sdp.formats.wording import listing
from pmca_sdp.model.errors import InputError
from pmca_sdp.study import diagnostics
from pmca_sdp.study.intake import Row
from pmca_sdp.study.likeness import Likeness, Rounding
from pmca_sdp.study.matching import has_our_numbers, match
from pmca_sdp.study.records import DONE, LABEL, WITHDRAWN, Run, name_runs
from pmca_sdp.study.reports import Receipt
from pmca_sdp.study.surface import Surface


class Merge:
    """The `entries` that a table adds to a study as its next `change`, or an InputError."""

    def __init__(
        self,
        surface: Surface,
        runs: Sequence[Run],
        rows: Sequence[Row],
        name: str,
        change: int,
        *,
        replace: bool = False,
        append: bool = False,
    ) -> None:
        self._surface, self._name, self._replace = surface, name, replace
        self._like = like = Likeness(rows, surface.ranges, replace)
        self._numbered = has_our_numbers(rows, runs, like, replace)
        if self._numbered and not append:
            self._refuse_repeated_numbers(rows)
        self._matches = matches = match(rows, runs, like, self._numbered, append)
        self._told_in = matches.told_in or change
        self.entries: list[Run] = []
        #: The numbers of the runs to which each thing happened.
        self._events: dict[str, list[int]] = defaultdict(list)
        self._clashes: list[tuple[Row, Run]] = []
        self._kept_columns: dict[str, None] = {}

        for row, run in matches.runs.items():
            if (after := self._updated(row, run)) != run:
                self.entries.append(after)
        self._refuse_clashes()
        fresh = [row for row in rows if row not in matches.runs]
        if replace and not self._numbered and not matches.runs:
            raise InputError(
                f"{name}: its run numbers do not fit the study's runs, so --replace could "
                "overwrite the wrong ones; tell it without --replace to add its rows as new runs"
            )
        self._numbers = self._add(fresh, {run.number for run in runs})

    @property
    def leaves_some_out(self) -> bool:
        """Whether the table may hold something that the study would not take from it."""
        return bool(self._kept_columns or self._matches.doubtful or self._matches.lookalikes)

    def receipt(self) -> Receipt:
        """What happened, for the user."""
        names = ("added", "replaced", "repeated", "pending")
        added, replaced, repeated, pending = (tuple(sorted(self._events[name])) for name in names)
        return Receipt(added, replaced, repeated, pending, tuple(self._warnings()))

    def _updated(self, row: Row, run: Run) -> Run:
        """The run once its row is told."""
        like, after = self._like, changed(run, cells=self._cells(row, run))
        told = changed(after, setting=row.setting, block=row.block or run.block)
        event = "repeated"
        if row.response is None:
            if run.response is None and not run.withdrawn:
                event, after = "pending", after if like.same_place(row, run) else told
        elif run.response is None:
            after = changed(told, response=row.response, told_in=self._told_in)
            after = changed(after, withdrawn=run.withdrawn and not self._replace)
            event = "kept out" if after.withdrawn else "added"
            if not like.near(row, run):
                self._events["moved"].append(run.number)
        elif not like.same(row, run) and (self._replace or row not in self._matches.lookalikes):
            if not self._replace:
                self._clashes.append((row, run))
            event, after = "replaced", changed(told, response=row.response, withdrawn=False)
        elif run.withdrawn and self._replace and row.state == DONE:
            event, after = "replaced", changed(after, withdrawn=False)
        if row.state == WITHDRAWN and (event != "repeated" or self._replace):
            event, after = "kept out", changed(after, withdrawn=True)
        elif row.state == WITHDRAWN and not run.withdrawn:
            self._events["still in"].append(run.number)
        elif event == "repeated" and run.withdrawn and row.state != WITHDRAWN:
            self._events["kept out"] += [run.number] * (row.response is not None)
        self._events[event].append(run.number)
        return after

    def _cells(self, row: Row, run: Run) -> Mapping[str, str]:
        """The run's other columns. Once it has a result, only --replace changes a filled cell."""
        cells = dict(run.cells)
        for name, text in self._own_cells(row, run.number).items():
            old = cells.get(name, "")
            if not text:
                if run.response is None and row.response is not None:
                    cells[name] = old
            elif not old or self._replace or run.response is None:
                cells[name] = text
            elif name != LABEL and not _is_rounding(text, old):
                self._kept_columns[name] = None
                self._events["notes kept"].append(run.number)
        return cells

    def _own_cells(self, row: Row, number: int) -> dict[str, str]:
        cells = dict(row.cells)
        if row.label and not (self._numbered and row.number == number):
            cells[LABEL] = row.label
        return cells

    def _add(self, rows: list[Row], taken: set[int]) -> dict[Row, int]:
        """New runs, under the table's numbers where those are the study's and are free."""
        numbers: dict[Row, int] = {}
        for row in rows:
            if self._numbered and row.number is not None and row.number not in taken:
                numbers[row] = row.number
                taken.add(row.number)
        last = max(taken, default=0)
        for row in rows:
            if row not in numbers:
                numbers[row] = last = last + 1
                self._events["renumbered"] += [last] * bool(row.label)
            number, waits, out = numbers[row], row.response is None, row.state == WITHDRAWN
            cells, told_in = self._own_cells(row, number), None if waits else self._told_in
            self.entries.append(
                Run(number, row.setting, row.response, row.block, out, cells, told_in)
            )
            self._events["kept out" if out else "pending" if waits else "added"].append(number)
        return numbers

    def _refuse_repeated_numbers(self, rows: Sequence[Row]) -> None:
        first: dict[int, Row] = {}
        for row in rows:
            if row.number is not None and first.setdefault(row.number, row) is not row:
                raise InputError(
                    f"{self._name}, rows {first[row.number].line} and {row.line}: both are run "
                    f"{row.number}; delete a copy, or leave the number of a replicate empty"
                )

    def _refuse_clashes(self) -> None:
        if not self._clashes:
            return
        (row, run), problem = self._clashes[0], self._surface.problem
        names = (problem.response, *problem.arms.variables, problem.block)
        old, new = ((item.response, *item.setting, item.block) for item in (run, row))
        start = int(self._like.same_response(row, run))
        k = next(k for k in range(start, len(names)) if old[k] != new[k])
        more = [run.number for _, run in self._clashes[1:]]
        others = f", and {name_runs(more)} changed too" if more else ""
        raise InputError(
            f"{self._name}, row {row.line}: run {run.number} has {names[k]} = {old[k]} in the "
            f"study but {new[k]} here{others}. Nothing was stored. Use --replace if that is a "
            "correction, or --append if every row of the table is a new run"
        )

    def _warnings(self) -> list[str]:
        events, matches = self._events, self._matches
        fresh = {*events["added"], *events["replaced"]}
        told = [run for run in self.entries if run.number in fresh]
        warnings = diagnostics.outside_arms(self._surface, told)
        texts = {
            "moved": "{}: far from the setting asked for; the setting in the table counts",
            "renumbered": "the table's `run` column does not number new runs of this study, so "
            f"its rows became {{}}, and the column `{LABEL}` keeps their names",
            "kept out": "{}: withdrawn, so stored but left out of the fit",
            "still in": "{}: marked withdrawn in the table, but still in the fit; use `withdraw`",
        }
        warnings += [
            text.format(name_runs(events[key])) for key, text in texts.items() if events[key]
        ]
        if events["notes kept"]:
            warnings.append(
                f"{name_runs(events['notes kept'])}: the study keeps its own entries under "
                f"{listing(self._kept_columns)}, which differ from the table's; --replace takes "
                "the table's"
            )
        if twins := {row: run for row, run in matches.coincidences.items() if row in self._numbers}:
            warnings.append(
                f"{name_runs(self._numbers[row] for row in twins)}: the same setting and response "
                f"as {name_runs(run.number for run in twins.values())} of another table, and "
                "counted as replicates; withdraw any that is the same run told twice"
            )
        for rows, likeness in (
            (matches.doubtful, "the setting and response of"),
            (list(matches.lookalikes), "but for their numbers or last digits, the results of"),
        ):
            if rows and not self._replace:
                warnings.append(
                    f"{name_runs((row.line for row in rows), 'row')}: {likeness} "
                    f"{name_runs(matches.runs[row].number for row in rows)}, so not added; to add "
                    "replicates, tell those rows alone with --append"
                )
        return warnings


def _is_rounding(text: str, old: str) -> bool:
    """Whether a cell says what it said before, if with fewer digits."""
    try:
        (new,), (before,) = (numerals.read_numbers([cell], None, set) for cell in (text, old))
    except numerals.CellError:
        return text == old
    if numerals.is_blank(text):
        return True
    return bool(abs(new - before) <= Rounding([float(new)]).slack(float(new)))
