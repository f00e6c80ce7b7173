"""`Study`: an experiment in one file, which any number of people and processes may work on."""

import os
from dataclasses import replace as changed

import numpy as np

from pmca_sdp.formats.files import PathLike, parse_document
from pmca_sdp.formats.folders import check_output
from pmca_sdp.formats.problem.loading import ProblemSource, build_problem, load_problem
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.run_sheets import RUN, check_names, write_sheet
from pmca_sdp.formats.wording import counted, within
from pmca_sdp.inference.belief import check_learnable
from pmca_sdp.inference.surface import Surface
from pmca_sdp.model.arrays import as_count
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.options import TIME_LIMIT, TOL, Options
from pmca_sdp.model.printing import prints_anywhere
from pmca_sdp.model.problem import Problem
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.rules.stopping import StoppingRule, as_delta
from pmca_sdp.study import sheets
from pmca_sdp.study.asking import next_runs
from pmca_sdp.study.assessment import assess, fit_done
from pmca_sdp.study.budget import Purse
from pmca_sdp.study.records import DONE, LABEL, STATE, Run, name_runs
from pmca_sdp.study.reports import Batch, Receipt
from pmca_sdp.study.status import StudyStatus
from pmca_sdp.study.storage import Database
from pmca_sdp.study.telling.intake import TableSource, as_table, read_rows
from pmca_sdp.study.telling.matching import Told
from pmca_sdp.study.telling.merging import Merge

DELTA = 0.05
#: The most runs in one batch.
LARGEST_BATCH = 100_000


@prints_anywhere
class Study:
    """A stored experiment. Make one with `Study.create`, or `Study.open` an existing one.

    Every method reads the file afresh, and changes it wholly or not at all. There is nothing to
    save or to close.
    """

    def __init__(self, path: PathLike) -> None:
        self._store = Database(path)
        with self._store.transaction() as view:
            self._source = view.problem()
        with within(f"{self._store.name}: its problem cannot be read"):
            problem = build_problem(parse_document(self._source, "problem.json"), None)
        self._surface = Surface(problem)

    @classmethod
    def create(cls, path: PathLike, problem: ProblemSource) -> "Study":
        """Start a study in a new file. The problem must state its `features`, and needs no θ."""
        store, loaded = Database(path), load_problem(problem)
        _check_problem(loaded)
        store.create(loaded.to_dict())
        return cls(path)

    @classmethod
    def open(cls, path: PathLike) -> "Study":
        """Open a study. Any other file is refused, and left as it is."""
        return cls(path)

    @property
    def problem(self) -> Problem:
        """The problem that the study was created with."""
        return self._surface.problem

    def ask(
        self,
        n: int | None = None,
        *,
        sheet: PathLike | None = None,
        delta: float = DELTA,
        stopping: str | StoppingRule | None = None,
    ) -> Batch:
        """Choose `n` runs that best add to those done or pending, and record them as pending.

        By default, the first batch has five runs more than the model has coefficients, and a later
        one follows the forecast for `stopping` at `delta`. Once that rule is met, it gives the
        check runs. No batch exceeds the budget. `sheet` names a CSV file to write the runs to. An
        existing file is replaced only if the study holds all that it does.
        """
        count = None if n is None else as_count(n, "n")
        if (count or 0) > LARGEST_BATCH:
            raise InputError(f"n: {count:,} runs are more than the limit of {LARGEST_BATCH:,}")
        if sheet is not None:
            self._check_output(sheet, "sheet")
        rule, delta = stopping_of(stopping, self.problem), as_delta(delta)
        while True:
            # Planning takes time, so others may write meanwhile. If one has, plan again.
            with self._store.transaction(self._source, write=True) as study:
                change, runs = study.change, study.runs(self.problem.arms.dim)
                percent = study.percent()
            if sheet is not None:
                sheets.check_sheet(sheet, self._surface, runs, percent)
            with one_thread_if_small(self.problem.arms):
                asked, batch = next_runs(self._surface, runs, count, rule, delta)
            with self._store.transaction(self._source, write=True) as study:
                if study.change == change:
                    study.record("ask", asked)
                    if sheet is not None:
                        sheets.check_sheet(sheet, self._surface, runs, percent)
                        write_sheet(sheet, batch._header, batch._cells)
                    return batch

    def tell(
        self,
        table: TableSource,
        *,
        replace: bool = False,
        append: bool = False,
        worksheet: str | None = None,
        encoding: str | None = None,
        percent: str | None = None,
    ) -> Receipt:
        """Store the rows of a table: all that are new, or on any error none.

        `table` is a CSV or .xlsx file, a list of dicts, a dict of columns, or a data frame. Rows
        that the study has already are not added again, unless `append` says that all are new runs.
        A row that contradicts its run is refused, unless `replace` says that it is a correction.

        `worksheet` names a workbook's sheet, and `encoding` a text file's. `percent` says whether
        68.4% is 68.4 ("points") or 0.684 ("fraction"), and the study remembers that.
        """
        if replace and append:
            raise InputError("replace: corrects old runs and append adds new ones; choose one")
        given = as_table(table, self.problem, ReadOptions(worksheet, encoding, percent))
        file = os.path.basename(given.name) if isinstance(table, str | os.PathLike) else ""
        # The slow work is done before the file is locked.
        _ = self._surface.shown_ranges
        with self._store.transaction(self._source, write=True) as study:
            runs = study.runs(self.problem.arms.dim)
            rows = read_rows(given, self._surface, runs, study.percent())
            has_settings = any(map(given.has, self.problem.arms.variables))
            told = Told(given.name, rows, replace, append, has_settings, study.not_from(file))
            merge = Merge(self._surface, runs, told, study.change)
            study.record("tell", merge.entries, file, rows.percent)
            return merge.receipt(rows.notes)

    def withdraw(self, *runs: int) -> tuple[int, ...]:
        """Take runs out of the fit, or cancel pending ones. They stay in the file and the export.

        Returns the numbers of those that were not withdrawn before.
        """
        numbers = sorted({as_count(number, "run") for number in runs})
        if not numbers:
            raise InputError("run: name at least one run to withdraw")
        with self._store.transaction(self._source, write=True) as study:
            known = {run.number: run for run in study.runs(self.problem.arms.dim)}
            if unknown := [number for number in numbers if number not in known]:
                raise InputError(
                    f"{name_runs(unknown)}: not in the study, which has "
                    f"{name_runs(known) if known else 'no runs'}; nothing was withdrawn"
                )
            out = [changed(known[k], withdrawn=True) for k in numbers if not known[k].withdrawn]
            study.record("withdraw", out)
        return tuple(run.number for run in out)

    def status(
        self,
        *,
        delta: float = DELTA,
        stopping: str | StoppingRule | None = None,
        plot: PathLike | None = None,
        tol: float = TOL,
        time_limit: float | None = TIME_LIMIT,
        solver: str = "auto",
    ) -> StudyStatus:
        """The verdict, the best setting, and the chance that it is not ε-optimal.

        `stopping` overrides the problem's rule, and `delta` is its error level. `plot`
        names a .png, .svg or .pdf file for a figure of the fitted surface and the runs.
        """
        delta, options = as_delta(delta), Options.start(tol, time_limit, solver)
        if plot is not None:
            self._check_output(plot, "plot")
        runs = self._read()[1]
        with one_thread_if_small(self.problem.arms):
            fit = fit_done(self._surface, runs, options)
            status = assess(fit, runs, stopping, delta, options)
            if plot is not None:
                from pmca_sdp.plots.study import draw

                draw(fit, runs, status, plot)
        return status

    def export(self) -> str:
        """Every run as CSV text, pending and withdrawn ones too, with every column told."""
        return sheets.export_text(self.problem, self._read()[1])

    def __repr__(self) -> str:
        try:
            done = counted(sum(run.state == DONE for run in self._read()[1]), "run") + " done"
        except InputError:
            done = "unreadable"
        return f"Study({self._store.name!r}, {done}, {self.problem!r})"

    def _check_output(self, path: PathLike, key: str) -> None:
        with within(key):
            check_output(path, [(self._store.path, "the study itself")])

    def _read(self) -> tuple[int, list[Run]]:
        with self._store.transaction(self._source) as view:
            return view.change, view.runs(self.problem.arms.dim)


def _check_problem(problem: Problem) -> None:
    """Refuse now what could only fail after runs were made."""
    if "features" not in problem.arms.to_dict():
        raise InputError(
            'arms.features: a study must state its model: "quadratic" for a curved response, or '
            '"interactions", "affine" or "linear"'
        )
    check_names(problem, (RUN, STATE, LABEL))
    surface = Surface(problem)
    if not isinstance(problem.recommendation, str):
        surface.located(problem.recommendation)
    targets = surface.space.targets
    if targets.is_constant:
        raise InputError(f"{problem.targets._key}: holds one setting, so there is nothing to learn")
    check_learnable(problem, surface.space)
    stopping_of(None, problem)
    if problem.budget is not None and surface.prior is None:
        purse = Purse(surface, np.empty((0, problem.arms.terms.dim)))
        if purse.left < surface.space.rank * purse.cheapest[1]:
            raise InputError(
                f"budget: {problem.budget:g} is too small to determine the model, which takes at "
                f"least {counted(surface.space.rank, 'run')}"
            )
