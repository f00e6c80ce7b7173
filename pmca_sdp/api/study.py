"""`Study`: an experiment in one file, which any number of people and processes may work on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace as changed
from pathlib import Path

from pmca_sdp.api.publishing import published
from pmca_sdp.api.snapshot import Snapshot
from pmca_sdp.api.study_results import Batch, Effects, Ranges, StudyStatus
from pmca_sdp.formats.files import PathLike, parse_document, write_atomically
from pmca_sdp.formats.folders import check_output
from pmca_sdp.formats.problem.loading import ProblemSource, build_problem, load_draft, load_problem
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.run_sheets import DONE, sheet_text, write_sheet
from pmca_sdp.formats.wording import counted, within
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import as_choice, as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem, lacks_epsilon
from pmca_sdp.results.showing import Framed, Row
from pmca_sdp.rules.registry import study_rule
from pmca_sdp.rules.stopping import StoppingRule, as_delta
from pmca_sdp.study import sheets
from pmca_sdp.study.amending import problems
from pmca_sdp.study.analysis import estimates
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.analysis.estimates import Estimates
from pmca_sdp.study.analysis.screening import Screening
from pmca_sdp.study.design_space import certified_ranges
from pmca_sdp.study.diagnostics import doubts, smoothed
from pmca_sdp.study.drafting.draft import Hints, drafted
from pmca_sdp.study.planning.asking import next_runs
from pmca_sdp.study.records import name_runs
from pmca_sdp.study.reports import Amendment, Receipt
from pmca_sdp.study.storage import Database, Revision, Transaction
from pmca_sdp.study.telling.intake import TableSource, as_replicates, as_table, read_rows
from pmca_sdp.study.telling.matching import Told
from pmca_sdp.study.telling.merging import Merge
from pmca_sdp.study.warnings import notice

DELTA = 0.05
#: The most runs in one batch.
LARGEST_BATCH = 100_000


@prints_anywhere
class Study(Framed):
    """A stored experiment. Make one with `Study.create`, or `Study.open` an existing one.

    Every method reads the file afresh, and changes it wholly or not at all. There is nothing to
    save or to close.
    """

    #: For a study that `from_table` has just made, what it told and what it left out.
    receipt: Receipt | None = None

    def __init__(self, path: PathLike) -> None:
        self._store = Database(path)
        with self._store.transaction() as view:
            self._source = view.problem()
            self._latest = self._parsed(view.history()[-1].problem)

    @classmethod
    def create(
        cls, path: PathLike, problem: ProblemSource, *, time_limit: float | None = TIME_LIMIT
    ) -> Study:
        """Start a study in a new file. The problem must state its `features`, and needs no θ.

        `time_limit` is for preparing its sets, which shows that they are bounded and not empty.
        """
        options = Options.start(time_limit=time_limit)
        store, loaded = Database(path), load_problem(problem)
        problems.check_problem(Surface(loaded, lambda: options))
        store.create(loaded.to_dict())
        return cls(path)

    @classmethod
    def from_table(
        cls,
        path: PathLike,
        table: TableSource,
        response: str,
        *,
        epsilon: float | None = None,
        goal: str = "maximize",
        factors: Sequence[str] | None = None,
        block: str | None = None,
        trials: str | None = None,
        worksheet: str | None = None,
        encoding: str | None = None,
        percent: str | None = None,
        time_limit: float | None = TIME_LIMIT,
    ) -> Study:
        """Start a study from runs that were already made, with a problem drafted from their table.

        The factors, their ranges, levels and units, the blocks, and the terms come from the table,
        which is read as for `tell`. A column that may or may not be a factor is refused, unless
        `factors` names them all. `block` and `trials` name those columns, or with "" say that there
        is none. `problem` has the result, and `receipt` what was told and what was left out.

        Without `epsilon`, the study has its fit, its best setting and its report, but gives no
        verdict and plans no runs until `amend` adds one.
        """
        options, reading = (
            Options.start(time_limit=time_limit),
            ReadOptions(worksheet, encoding, percent),
        )
        table = list(table) if isinstance(table, Iterator) else table
        keys = {"goal": goal} | ({} if epsilon is None else {"epsilon": epsilon})
        problem, notes = drafted(
            table, reading, Hints(response, factors, block, trials), keys, options
        )
        study = cls.create(path, problem, time_limit=options.remaining)
        try:
            told = study.tell(table, worksheet=worksheet, encoding=encoding, percent=percent)
        except BaseException:
            study._store.path.unlink()
            raise
        study.receipt = changed(told, warnings=(*notes, *told.warnings))
        return study

    @classmethod
    def open(cls, path: PathLike) -> Study:
        """Open a study. Any other file is refused, and left as it is."""
        return cls(path)

    @property
    def problem(self) -> Problem:
        """The problem in force: the first, or the last amendment."""
        with suppress(InputError), self._store.transaction(self._source) as view:
            self._surface(view.history())
        return self._latest[1].problem

    def ask(
        self,
        n: int | None = None,
        *,
        sheet: PathLike | None = None,
        delta: float = DELTA,
        stopping: str | StoppingRule | None = None,
        time_limit: float | None = TIME_LIMIT,
    ) -> Batch:
        """Choose `n` runs that best add to those done or pending, and record them as pending.

        By default, the first batch has five runs more than the model has coefficients, and a later
        one follows the forecast for `stopping` at `delta`. Once that rule is met, it gives the
        check runs. No batch exceeds the budget. `sheet` names a CSV file to write the runs to. An
        existing file is replaced only if the study holds all that it does. At `time_limit` the
        search ends with the best runs that it has.
        """
        count = None if n is None else as_count(n, "n")
        if (count or 0) > LARGEST_BATCH:
            raise InputError(f"n: {count:,} runs are more than the limit of {LARGEST_BATCH:,}")
        if sheet is not None:
            self._check_output(sheet, "sheet")
        delta = as_delta(delta)
        while True:
            # Planning takes time, so others may write meanwhile. If one has, plan again.
            options, now = Options.start(time_limit=time_limit), self._read(write=True)
            if lacks_epsilon(now.surface.problem):
                raise InputError(
                    f"epsilon: the study has none, so it cannot plan runs; {notice('no epsilon')}"
                )
            now.prepare(options)
            surface, runs, _, percent, change = now
            rule = study_rule(stopping, surface.problem)
            if sheet is not None:
                sheets.check_sheet(sheet, surface, runs, percent)
            with one_thread_if_small(surface.problem.arms):
                asked, batch = next_runs(surface, runs, count, rule, delta, options)
            with self._store.transaction(self._source, write=True) as study:
                if study.change == change:
                    study.record("ask", asked, surface.problem.response)
                    if sheet is not None:
                        sheets.check_sheet(sheet, surface, runs, percent)
                        write_sheet(sheet, batch._header, batch._cells)
                    return published(Batch, batch)

    def tell(
        self,
        table: TableSource,
        *,
        replace: bool = False,
        append: bool = False,
        worksheet: str | None = None,
        encoding: str | None = None,
        percent: str | None = None,
        allow_outside: bool = False,
        replicates: Sequence[str] | None = None,
    ) -> Receipt:
        """Store the rows of a table: all that are new, or on any error none.

        `table` is a CSV or .xlsx file, a list of dicts, a dict of columns, or a data frame. Rows
        that the study has already are not added again. A row that may or may not be a stored run
        is refused, unless `replace` says that it is that run, or `append` that all rows are new.
        So is a run over half a range outside the region, without `allow_outside`.

        A row may lack some responses, and a later table may bring them.

        `replicates` names columns that each hold the first response of a run. `worksheet`
        names a workbook's sheet, and `encoding` a text file's. `percent` says whether 68.4% is
        68.4 ("points") or 0.684 ("fraction"), and the study remembers that.
        """
        if replace and append:
            raise InputError("replace: corrects old runs and append adds new ones; choose one")
        columns = as_replicates(replicates)
        given = as_table(table, self.problem, ReadOptions(worksheet, encoding, percent), columns)
        file = os.path.basename(given.name) if isinstance(table, str | os.PathLike) else ""
        # The slow work is done before the file is locked.
        _ = self._latest[1].shown_ranges
        with self._opened(write=True) as (study, now):
            rows = read_rows(given, now.surface, now.runs, now.percent, columns, encoding)
            for name, reading in rows.percent.items():
                if now.percent.get(name, reading) != reading and not replace:
                    raise InputError(
                        f"percent: the study has read `{name}` as {now.percent[name]}, and one "
                        "column cannot have two scales; to change it, tell the earlier tables "
                        f"again with --percent {reading} and --replace"
                    )
            told = Told(given.name, rows, replace, append, allow_outside)
            merge = Merge(now.surface, now.runs, told, study.change)
            study.record("tell", merge.entries, now.surface.problem.response, file, rows.percent)
            return merge.receipt()

    def withdraw(self, *runs: int) -> tuple[int, ...]:
        """Take runs out of the fit, or cancel pending ones. They stay in the file and the export.

        Returns the numbers of those that were not withdrawn before.
        """
        numbers = sorted({as_count(number, "run") for number in runs})
        if not numbers:
            raise InputError("run: name at least one run to withdraw")
        with self._opened(write=True) as (study, now):
            known = {run.number: run for run in now.runs}
            if unknown := [number for number in numbers if number not in known]:
                raise InputError(
                    f"{name_runs(unknown)}: not in the study, which has "
                    f"{name_runs(known) if known else 'no runs'}; nothing was withdrawn"
                )
            out = [changed(known[k], withdrawn=True) for k in numbers if not known[k].withdrawn]
            study.record("withdraw", out, now.surface.problem.response)
        return tuple(run.number for run in out)

    def amend(
        self,
        problem: ProblemSource,
        drop_outside: bool = False,
        *,
        time_limit: float | None = TIME_LIMIT,
    ) -> Amendment:
        """Change the region, terms, limits, blocks, ε, budget or rule, and keep every run.

        The factors and the response must stay, and a new `block` must be a column that was told. A
        new limit takes its results from the column of its name, where the runs have one.
        Runs outside the new region still count in the fit, unless `drop_outside` withdraws them. A
        model that is chosen after seeing results voids the promise of the rule "proved".
        """
        wanted = self._loaded(problem)
        while True:
            options, now = Options.start(time_limit=time_limit), self._read(write=True)
            with one_thread_if_small(wanted.arms):
                new, entries, percent, report = problems.amended(
                    now.surface, wanted, now.runs, now.history, now.percent, drop_outside, options
                )
            with self._store.transaction(self._source, write=True) as study:
                if study.change == now.change:
                    table = new.to_dict() if report.changed else None
                    study.record("amend", entries, new.response, percent=percent, problem=table)
                    return report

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
        """The verdict, the best setting, and the chance that it is wrong.

        `stopping` overrides the problem's rule, and `delta` is its error level. `plot`
        names a .png, .svg or .pdf file for a figure of the fitted surface and the runs.
        """
        delta, options = as_delta(delta), Options.start(tol, time_limit, solver)
        if plot is not None:
            self._check_output(plot, "plot")
        now = self._read()
        with one_thread_if_small(now.surface.problem.arms):
            _, status = now.assessed(
                stopping, delta, options if plot is None else options.share(0.7)
            )
            if plot is not None:
                from pmca_sdp.plots.study import draw

                draw(status, plot)
        return status

    def ranges(
        self,
        *,
        delta: float = DELTA,
        stopping: str | StoppingRule | None = None,
        time_limit: float | None = TIME_LIMIT,
    ) -> Ranges:
        """{factor: (lower, upper)}: a box around the best setting in which every limit holds.

        That is certified on the whole box, for bands that hold with chance 1 − `delta`. They are
        Scheffé's, or those of "proved" if that is the rule. Raises if there is no such box.
        """
        delta, options, now = as_delta(delta), Options.start(time_limit=time_limit), self._read()
        with one_thread_if_small(now.surface.problem.arms):
            joint, rule = now.joint(options), study_rule(stopping, now.surface.problem)
            return Ranges(certified_ranges(joint, now.runs, rule, delta))

    def coefficients(self, response: str | None = None) -> Estimates:
        """A dict for each term: `term`, `estimate`, `se`, `lower` and `upper` at 95%, and `p`.

        They are in the user's units. A term that the others imply on the arms is left out, so a
        mixture's are in Scheffé's form. `response` names one of several; by default, the first.
        """
        fit = self._fit(response)
        warnings = [*doubts(fit), *smoothed(fit, "coefficients of lost terms")]
        return estimates.coefficients(fit, Basis.of(fit.surface), warnings)

    def effects(self, response: str | None = None) -> Effects:
        """The factors, ranked by their chance of mattering. The runs need not determine the model.

        `response` names one of several; by default, the first.
        """
        fit = self._fit(response)
        with one_thread_if_small(fit.surface.problem.arms):
            return Effects(Screening(fit).rows(), fit.measure, ())

    def _fit(self, response: str | None) -> Fit:
        fits = {fit.name: fit for fit in self._read().joint().fits}
        return fits[
            next(iter(fits)) if response is None else as_choice(response, "response", tuple(fits))
        ]

    def predict(
        self,
        table: TableSource,
        *,
        worksheet: str | None = None,
        encoding: str | None = None,
        percent: str | None = None,
        delta: float = DELTA,
    ) -> Estimates:
        """A dict for each row: `predicted`, and `lower` and `upper`, a 95% interval for the mean.

        `single_lower` and `single_upper` are one for a single new run. With limits, `limits` has
        the same for each, and the `chance_kept` by its mean; `single_chance` is the chance that one
        run keeps them all; and `in_region` says if the setting is in the confident region.

        `table` has a column for each factor, and is read as for `tell`. With blocks, the
        prediction is for an average one.
        """
        now, reading, delta = (
            self._read(),
            ReadOptions(worksheet, encoding, percent),
            as_delta(delta),
        )
        joint, problem = now.joint(), now.surface.problem
        given = as_table(table, problem, reading).wanting(problem.arms.variables)
        settings, notes = estimates.read_settings(joint.fits[0], given, now.percent)
        bands = Bands(joint, study_rule(None, problem), delta) if problem.limits else None
        notes += [
            text
            for fit in joint.fits
            for text in (*doubts(fit), *smoothed(fit, "smooth predictions"))
        ]
        return estimates.predictions(joint, bands, settings, notes)

    def report(
        self,
        path: PathLike,
        *,
        delta: float = DELTA,
        stopping: str | StoppingRule | None = None,
        tol: float = TOL,
        time_limit: float | None = TIME_LIMIT,
        solver: str = "auto",
    ) -> StudyStatus:
        """Write the whole study as one HTML page that needs no network, and return its status."""
        from pmca_sdp.report.page import page

        delta, options = as_delta(delta), Options.start(tol, time_limit, solver)
        self._check_output(path, "report")
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a report's name must end in .html; print that for a PDF")
        now = self._read()
        with one_thread_if_small(now.surface.problem.arms):
            joint, status = now.assessed(stopping, delta, options.share(0.7))
            rule = study_rule(stopping, now.surface.problem)
            text = page(self._store.path.name, joint, status, rule, now.history, options)
            write_atomically(path, text)
        return status

    def export(self) -> str:
        """Every run as CSV text, pending and withdrawn ones too, with every column told."""
        now = self._read()
        return sheet_text(*sheets.exported(now.surface.problem, now.runs))

    def to_rows(self) -> list[Row]:
        """The export as a dict for each run. Columns that the problem does not use are text."""
        now = self._read()
        header, rows = sheets.exported(now.surface.problem, now.runs)
        return [dict(zip(header, row, strict=True)) for row in rows]

    def __repr__(self) -> str:
        try:
            done = counted(sum(run.state == DONE for run in self._read().runs), "run") + " done"
        except InputError:
            done = "unreadable"
        return f"Study({self._store.name!r}, {done}, {self._latest[1].problem!r})"

    def _loaded(self, problem: ProblemSource) -> Problem:
        """An amendment, which may lack ε for as long as the study does."""
        return (load_draft if lacks_epsilon(self.problem) else load_problem)(problem)

    def _check_output(self, path: PathLike, key: str) -> None:
        with within(key):
            check_output(path, [(self._store.path, "the study itself")])

    def _parsed(self, text: str) -> tuple[str, Surface]:
        with within(f"{self._store.name}: its problem cannot be read"):
            # These sets have been prepared before, so a call with no limit of its own can wait.
            return text, Surface(
                build_problem(parse_document(text, "problem.json"), None, draft=True), Options
            )

    def _surface(self, history: list[Revision]) -> Surface:
        """That of the problem in force, which another process may have amended."""
        if (text := history[-1].problem) != self._latest[0]:
            self._latest = self._parsed(text)
        return self._latest[1]

    @contextmanager
    def _opened(self, write: bool = False) -> Iterator[tuple[Transaction, Snapshot]]:
        with self._store.transaction(self._source, write=write) as view:
            surface = self._surface(history := view.history())
            runs = view.runs(surface.problem.arms.dim)
            yield view, Snapshot(surface, runs, history, view.percent(), view.change)

    def _read(self, write: bool = False) -> Snapshot:
        """With `write`, it refuses now a study that could not be changed later."""
        with self._opened(write) as (_, now):
            return now
