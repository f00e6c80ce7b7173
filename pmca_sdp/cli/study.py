"""`pmca study`: a stored experiment, from its first run sheet to the decision to stop."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.formats.wording import counted

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Run an experiment that is stored in one file.\n\n"
    "After `new`, repeat `ask`, `tell` and `status` until the verdict is to stop.",
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.")]
Delta = Annotated[float, typer.Option(metavar="D", help="The chance of a wrong answer to allow.")]


@app.command()
def new(study: StudyFile, problem: options.ProblemName, as_json: options.Json = False) -> None:
    """Start a study in a new file.

    The problem must state its features, and needs no theta.
    """
    from pmca_sdp.formats.problem.loading import load_problem, notes_of

    loaded = load_problem(problem)
    stored = pm.Study.create(study, loaded).problem
    output.warn(notes_of(loaded))
    if as_json:
        output.print_json({"study": str(study), "problem": stored.to_dict()})
        return
    blocks = f", in blocks by `{stored.block}`" if stored.block else ""
    arms = stored.arms
    noise = "to be estimated" if stored.noise_sd is None else f"{stored.noise_sd:g}, as given"
    output.print_fields(
        [
            ("Created", str(study)),
            ("Goal", f"{stored.goal} `{stored.response}` to within {stored.epsilon:g}"),
            ("Model", f"{display.model(arms)}{blocks}"),
            ("Noise σ", noise),
            ("Next", "`pmca study ask` for runs to make, or `pmca study tell` for earlier ones"),
        ]
    )


@app.command()
def ask(
    study: StudyFile,
    count: Annotated[
        int | None,
        typer.Option("-n", metavar="N", min=1, help="How many runs; by default the study decides."),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="RUNS.csv", help="Write the run sheet to this file.")
    ] = None,
    delta: Delta = 0.05,
    stopping: options.Stopping = None,
    as_json: options.Json = False,
) -> None:
    """Choose the next runs, and record them as pending.

    Without --sheet they are printed, as CSV if the output is redirected.
    """
    from pmca_sdp.formats.tables.run_sheets import sheet_text
    from pmca_sdp.study import reports
    from pmca_sdp.study.records import name_runs

    opened = pm.Study.open(study)
    paths.check_outputs({"--sheet": sheet}, [study])
    batch = opened.ask(count, sheet=sheet, delta=delta, stopping=stopping)
    if as_json:
        output.print_json(batch.to_dict())
    elif sheet is not None:
        asked = f"{counted(len(batch), 'run')} ({name_runs(batch.runs)})"
        advice = f"{sheet}: fill in `{opened.problem.response}`, then `pmca study tell` it"
        output.print_fields([("Asked", f"{asked}, {batch._purpose}"), ("Run sheet", advice)])
    elif sys.stdout is not None and sys.stdout.isatty():
        rows = [[reports.shown_cell(cell) for cell in row] for row in batch._cells]
        output.print_table(batch._labels, rows)
    else:
        output.print_file(sheet_text(batch._header, batch._cells))
    output.warn(batch.warnings)


@app.command()
def tell(
    study: StudyFile,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A run sheet or other table: CSV or .xlsx.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Let rows correct the runs that they contradict.")
    ] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Add every row, even one that was told before.")
    ] = False,
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    as_json: options.Json = False,
) -> None:
    """Store the new rows of a table, or on any error none."""
    reading = {"worksheet": worksheet, "encoding": encoding, "percent": percent}
    _report(pm.Study.open(study).tell(table, replace=replace, append=append, **reading), as_json)


@app.command()
def withdraw(
    study: StudyFile,
    runs: Annotated[list[int], typer.Argument(metavar="RUN...", help="The runs' numbers.")],
    as_json: options.Json = False,
) -> None:
    """Take runs out of the fit, or cancel pending ones."""
    from pmca_sdp.study.records import name_runs

    withdrawn = pm.Study.open(study).withdraw(*runs)
    if as_json:
        output.print_json({"withdrawn": withdrawn})
        return
    groups = {"Withdrawn": set(withdrawn), "Already withdrawn": set(runs) - set(withdrawn)}
    output.print_fields([(label, name_runs(group)) for label, group in groups.items() if group])


@app.command()
def status(
    study: StudyFile,
    delta: Delta = 0.05,
    stopping: options.Stopping = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Give the verdict and the best setting."""
    opened = pm.Study.open(study)
    paths.check_outputs({"--plot": plot}, [study])

    def work() -> "pm.StudyStatus":
        return opened.status(
            delta=delta, stopping=stopping, plot=plot, tol=tol, time_limit=time_limit, solver=solver
        )

    _report(progress.watched(work, tol), as_json)


@app.command()
def export(study: StudyFile) -> None:
    """Print every run as CSV."""
    text = pm.Study.open(study).export()
    redirected = sys.stdout is not None and not sys.stdout.isatty()
    # Excel needs the byte-order mark to read more than ASCII.
    output.print_file("\ufeff" * (redirected and not text.isascii()) + text)


def _report(report: "pm.Receipt | pm.StudyStatus", as_json: bool) -> None:
    if as_json:
        output.print_json(report.to_dict())
    else:
        output.print_fields(report._lines())
    output.warn(report.warnings)
