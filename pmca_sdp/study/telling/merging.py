"""What telling a table would change. Nothing here touches the file, so a refusal costs nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace as changed

from pmca_sdp.formats.tables.run_sheets import DONE, WITHDRAWN
from pmca_sdp.formats.wording import listing
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import Notice, Option
from pmca_sdp.problem.problem import responses_of
from pmca_sdp.study import diagnostics
from pmca_sdp.study.records import LABEL, Run, name_runs, settings_of
from pmca_sdp.study.reports import Receipt
from pmca_sdp.study.telling import likeness
from pmca_sdp.study.telling.faults import faults
from pmca_sdp.study.telling.intake import Row
from pmca_sdp.study.telling.matching import Matching, Told

#: The warning for each thing that can happen to some runs.
_WARNINGS = {
    "renumbered": "the table's `run` column does not number new runs of this study, so its rows "
    f"became {{runs}}, and the column `{LABEL}` keeps their names",
    "kept out": "{runs}: withdrawn, so stored but left out of the fit",
    "notes kept": "{runs}: the study keeps its own entries under {columns}, which differ from the "
    "table's; {option} takes the table's",
}


class Merge:
    """The `entries` that a table adds to a study as its next `change`, or an InputError."""

    def __init__(self, surface: Surface, runs: Sequence[Run], told: Told, change: int) -> None:
        self._surface, self._told = surface, told
        stored, runs = {run.number: run for run in runs}, told.rows.runs
        self._matching = matching = Matching(told, runs, surface)
        self._told_in = matching.table or change
        #: The numbers of the runs to which each thing happened.
        self._events: dict[str, list[int]] = defaultdict(list)
        #: The other columns in which the table says something that the study does not take.
        self.kept_columns: dict[str, None] = {}
        if not told.replace:
            self._refuse_changes()
        after = {row: self._updated(row, run) for row, run in matching.runs.items()}
        after |= self._added([row for row in told.rows if row not in after], max(stored, default=0))
        self._check_settings(after, stored)
        every = {run.number: run for run in (*runs, *after.values())}
        self._check_results(after, list(every.values()))
        self.entries = [run for number, run in every.items() if run != stored.get(number)]

    def receipt(self) -> Receipt:
        """What happened, for the user."""
        events = self._events
        fresh = {*events["added"], *events["replaced"]}
        told = [run for run in self.entries if run.number in fresh]
        warnings = [*self._told.rows.notes, *diagnostics.outside_arms(self._surface, told)]
        warnings += diagnostics.incomplete(self._surface.problem, told)
        values = {"columns": listing(self.kept_columns), "option": Option("replace", True)}
        warnings += [
            Notice(event, text, runs=name_runs(events[event]), **values)
            for event, text in _WARNINGS.items()
            if events[event]
        ]
        names = ("added", "replaced", "repeated", "pending")
        added, replaced, repeated, pending = (tuple(sorted(events[name])) for name in names)
        return Receipt(added, replaced, repeated, pending, tuple(warnings))

    def _refuse_changes(self) -> None:
        pairs, name = self._matching.runs, self._told.name
        changes = [row for row, run in pairs.items() if _corrects(row, run) or _withdraws(row, run)]
        if not changes:
            return
        row, *rest = sorted(changes, key=lambda row: row.line)
        run, problem = pairs[row], self._surface.problem
        shown = problem.arms.factors.shown
        names = likeness.differing(row, run)
        columns = zip(
            (*names, *problem.arms.variables, problem.block, "run_status"),
            (*map(run.responses.get, names), *shown(run.setting), run.block, run.state),
            (*map(row.responses.get, names), *shown(row.setting), row.block, row.state),
            strict=True,
        )
        column, old, new = next(c for c in columns if c[1] != c[2] and None not in c[1:])
        more = f", and {name_runs(pairs[other].number for other in rest)} changed too"
        raise InputError(
            f"{name}, row {row.line}: run {run.number} has {column} = {old} in the study but {new} "
            f"here{more if rest else ''}. Nothing was stored. If that is a correction, use "
            "--replace. To add new runs, tell only those, with --append"
        )

    def _updated(self, row: Row, run: Run) -> Run:
        """The run once its row is told."""
        replace, after = self._told.replace, changed(run, cells=self._cells(row, run))
        if row.label not in ("", str(run.number)) and not (run.responses and run.label):
            after = changed(after, cells={**after.cells, LABEL: row.label}, label=row.label)
        told = changed(after, setting=row.setting, block=row.block or run.block)
        event = "repeated"
        if row.responses and not run.responses:
            event, after = "added", changed(told, responses=row.responses, told_in=self._told_in)
            after = changed(after, withdrawn=run.withdrawn and not replace)
        elif not run.responses and not run.withdrawn:
            event, after = "pending", after if likeness.equal(row, run) else told
        elif _corrects(row, run) or self._emptied(row, run):
            kept = {n: y for n, y in run.responses.items() if n not in self._emptied(row, run)}
            responses = {**kept, **row.responses}
            event, after = "replaced", changed(told, responses=responses, withdrawn=False)
        else:
            if row.responses.keys() - run.responses.keys():
                event, after = "added", changed(after, responses={**row.responses, **run.responses})
            if run.withdrawn and replace and row.state == DONE and row.responses:
                event, after = "replaced", changed(after, withdrawn=False, block=told.block)
        partial = self._surface.problem.limits and len(row.responses) < len(
            responses_of(self._surface.problem)
        )
        if partial and (row.responses or row.label) and row in self._matching.by_setting:
            after = changed(after, joined=True)
        if row.state == WITHDRAWN and not after.withdrawn:
            event, after = "kept out", changed(after, withdrawn=True)
        elif after.withdrawn and event == "added":
            event = "kept out"
        elif after.withdrawn and row.responses and row.state != WITHDRAWN:
            self._events["kept out"].append(run.number)
        self._events[event].append(run.number)
        return after

    def _emptied(self, row: Row, run: Run) -> list[str]:
        """The responses that an export, told with --replace, takes from a run that keeps others."""
        if not (self._told.replace and row.state and row.responses):
            return []
        return [
            n for n in self._told.rows.measured if n in run.responses and n not in row.responses
        ]

    def _cells(self, row: Row, run: Run) -> Mapping[str, str]:
        """The run's other columns.

        Once it has a result, only --replace changes a filled cell. Only an export empties one.
        """
        cells, replace = dict(run.cells), self._told.replace
        for name, text in row.cells.items():
            old = cells.get(name, "")
            if text and (not old or replace or not run.responses):
                cells[name] = text
            elif not text and old and replace and row.state:
                cells[name] = ""
            elif not text and row.responses and not run.responses:
                cells[name] = old
        if kept := likeness.other_cells(row, changed(run, cells=cells)):
            self.kept_columns |= dict.fromkeys(kept)
            self._events["notes kept"].append(run.number)
        return cells

    def _added(self, rows: list[Row], last: int) -> dict[Row, Run]:
        """New runs, under the table's numbers where those are the study's."""
        kept = {row: row.number for row in rows if self._matching.numbered and row.number}
        last, runs = max([last, *kept.values()]), {}
        for row in rows:
            cells = dict(row.cells)
            if (number := kept.get(row)) is None:
                number = last = last + 1
                if row.label:
                    cells[LABEL] = row.label
                    self._events["renumbered"].append(number)
            out, label = row.state == WITHDRAWN, cells.get(LABEL) or row.label
            runs[row] = Run(
                number, row.setting, row.responses, row.block, out, cells, self._told_in, label
            )
            event = "kept out" if out else "added" if row.responses else "pending"
            self._events[event].append(number)
        return runs

    def _check_results(self, after: dict[Row, Run], every: Sequence[Run]) -> None:
        lines = {run.number: row.line for row, run in after.items()}
        for run, column, cause in faults(
            self._surface, sorted(every, key=lambda r: r.number in lines)
        ):
            where = (
                f"row {lines[run.number]}"
                if run.number in lines
                else f"with the study's run {run.number}"
            )
            raise InputError(f"{self._told.name}, {where}, column `{column}`: {cause}")

    def _check_settings(self, after: dict[Row, Run], stored: Mapping[int, Run]) -> None:
        """Refuse a run that the model cannot use, or a new setting that is most likely a slip."""
        surface, factors = self._surface, self._surface.problem.arms.factors
        live = {row: run for row, run in after.items() if not run.withdrawn}
        for row, run in live.items():
            if surface.problem.block and run.responses and run.block is None:
                raise InputError(
                    f"{self._told.name}, row {row.line}, column `{surface.problem.block}`: is "
                    "empty, but a run with a response needs its block"
                )
        rows, settings = list(live), settings_of(list(live.values()), len(factors))
        found = factors.fault(settings) or surface.unusable(factors.encode(settings))
        if found is None and not self._told.allow_outside:
            new = [k for k, run in enumerate(live.values()) if _is_moved(run, stored)]
            if (far := surface.far_outside(settings[new])) is not None:
                found = new[far[0]], f"{far[1]}; correct it, or give --allow-outside if it is right"
        if found is not None:
            raise InputError(
                f"{self._told.name}, row {rows[found[0]].line}: cannot use a run at "
                f"{factors.text(settings[found[0]])}: {found[1]}"
            )


def _corrects(row: Row, run: Run) -> bool:
    moved = likeness.place(row) != likeness.place(run) or not likeness.same_block(row, run)
    return bool(row.responses and run.responses and (moved or likeness.differing(row, run)))


def _withdraws(row: Row, run: Run) -> bool:
    return row.state == WITHDRAWN and run.state == DONE


def _is_moved(run: Run, stored: Mapping[int, Run]) -> bool:
    return run.number not in stored or likeness.place(run) != likeness.place(stored[run.number])
