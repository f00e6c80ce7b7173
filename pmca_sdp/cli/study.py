"""`pmca study`: a stored experiment, from its first run sheet to the decision to stop."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import pmca_sdp as pm
from pmca_sdp.cli import new, options, output, paths, progress
from pmca_sdp.cli.options import StudyFile
from pmca_sdp.formats.wording import counted, listing, shorten, suggest
from pmca_sdp.problem.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Run an experiment that is stored in one file.\n\n"
    "After `new`, repeat `ask`, `tell` and `status` until the verdict is to stop.",
)

Delta = Annotated[float, typer.Option(metavar="D", help="The chance of a wrong answer to allow.")]


app.command()(new.new)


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
    time_limit: options.TimeLimit = options.TIME_LIMIT,
) -> None:
    """Choose the next runs, and record them as pending.

    Without --sheet they are printed, as CSV if the output is redirected.
    """
    from pmca_sdp.problem.problem import responses_of, trial_columns
    from pmca_sdp.study.records import name_runs

    opened = pm.Study.open(study)
    paths.check_outputs({"--sheet": sheet}, [study])
    with progress.Bar("planning"):
        batch = opened.ask(
            count,
            sheet=sheet,
            delta=delta,
            stopping=stopping,
            time_limit=options.left_of(time_limit),
        )
    if as_json:
        output.print_json(batch.to_dict())
    elif sheet is not None:
        asked = f"{counted(len(batch), 'run')} ({name_runs(batch.runs)})"
        columns = listing(
            f"`{name}`" for name in (*trial_columns(opened.problem), *responses_of(opened.problem))
        )
        advice = f"{sheet}: fill in {columns}, then `pmca study tell` it"
        output.print_fields([("Asked", f"{asked}, {batch._purpose}"), ("Run sheet", advice)])
    else:
        _print_sheet(batch._labels, batch._header, batch._cells)
    output.warn(batch.warnings)


@app.command()
def tell(
    study: StudyFile,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A run sheet or other table: CSV or .xlsx.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Take rows in doubt for stored runs, as corrected.")
    ] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Add every row, even one that was told before.")
    ] = False,
    allow_outside: Annotated[
        bool, typer.Option("--allow-outside", help="Take runs that are far outside the region.")
    ] = False,
    replicates: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN,COLUMN", help="Columns that each hold a replicate's response."
        ),
    ] = None,
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    as_json: options.Json = False,
) -> None:
    """Store the new rows of a table, or on any error none."""
    receipt = pm.Study.open(study).tell(
        table,
        replace=replace,
        append=append,
        worksheet=worksheet,
        encoding=encoding,
        percent=percent,
        allow_outside=allow_outside,
        replicates=options.names(replicates),
    )
    _report(receipt, as_json)


@app.command()
def withdraw(
    study: StudyFile,
    runs: Annotated[list[int], typer.Argument(metavar="RUN", help="The runs' numbers.")],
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
def amend(
    study: StudyFile,
    problem: options.OptionalProblem = None,
    epsilon: options.Epsilon = None,
    drop_outside: Annotated[
        bool, typer.Option("--drop-outside", help="Withdraw the runs outside the new region.")
    ] = False,
    as_json: options.Json = False,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
) -> None:
    """Change the region, terms, limits, blocks, epsilon or budget, and keep every run.

    A model that is chosen after seeing results voids the promise of the rule `proved`.
    """
    from pmca_sdp.formats.problem.loading import notes_of

    opened = pm.Study.open(study)
    if problem is None and epsilon is None:
        raise InputError("amend: needs a PROBLEM file, or --epsilon E to change that alone")
    loaded = opened.problem if problem is None else opened._loaded(problem)
    loaded = loaded if epsilon is None else loaded.replace(epsilon=epsilon)
    output.warn(notes_of(loaded))
    _report(opened.amend(loaded, drop_outside, time_limit=options.left_of(time_limit)), as_json)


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
            delta=delta, stopping=stopping, plot=plot, **options.solving(tol, time_limit, solver)
        )

    _report(progress.watched(work, tol), as_json)


@app.command()
def ranges(
    study: StudyFile,
    delta: Delta = 0.05,
    stopping: options.Stopping = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
) -> None:
    """Give a range for each factor, within which every limit holds."""
    opened = pm.Study.open(study)
    paths.check_outputs({"--plot": plot}, [study])
    with progress.Bar("certifying"):
        found = opened.ranges(
            delta=delta, stopping=stopping, time_limit=options.left_of(time_limit)
        )
    if plot is not None:
        from pmca_sdp.drawing import style

        style.save(found._figure(None), plot)
    _report(found, as_json)


@app.command()
def effects(
    study: StudyFile,
    response: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which response; by default the first.")
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Rank the factors by their chance of mattering.

    An effect is the change from a factor's lower end to its upper, with a 95% interval.
    """
    opened = pm.Study.open(study)
    paths.check_outputs({"--plot": plot}, [study])
    found = opened.effects(response)
    if plot is not None:
        from pmca_sdp.drawing import style

        style.save(found._figure(None), plot)
    if as_json:
        output.print_json(found.to_rows())
    else:
        output.print_fields(found._lines())


@app.command()
def predict(
    study: StudyFile,
    where: Annotated[
        list[str],
        typer.Argument(
            metavar="TABLE|NAME=VALUE", help="A table of settings, or a value for each factor."
        ),
    ],
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    delta: Delta = 0.05,
    as_json: options.Json = False,
) -> None:
    """Predict each response, with 95% intervals for its mean and for a single run.

    The table is printed as CSV if the output is redirected.
    """
    opened = pm.Study.open(study)
    problem = opened.problem
    table = (
        where[0] if len(where) == 1 and ("=" not in where[0] or Path(where[0]).is_file()) else None
    )
    reading = {"worksheet": worksheet, "encoding": encoding, "percent": percent}
    found = opened.predict(table or _setting(where, problem.arms.variables), delta=delta, **reading)
    if as_json:
        output.print_json(found)
    else:
        rows, count = found._frame_rows(), len(problem.arms.factors)
        cells = [list(row.values()) for row in rows]
        shown = [[*row[:count], *map(_figure, row[count:])] for row in cells]
        _print_sheet(list(rows[0]), list(rows[0]), shown)
    output.warn(found.warnings)


@app.command()
def report(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="REPORT.html", help="The page to write.")],
    delta: Delta = 0.05,
    stopping: options.Stopping = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Write one HTML page to read, print or hand over."""
    opened = pm.Study.open(study)
    paths.check_outputs({"--out": out}, [study])

    def work() -> "pm.StudyStatus":
        return opened.report(
            out, delta=delta, stopping=stopping, **options.solving(tol, time_limit, solver)
        )

    found = progress.watched(work, tol)
    if as_json:
        output.print_json(found.to_dict() | {"report": str(out)})
    else:
        output.print_fields([found._lines()[0], ("Report", str(out))])
    output.warn(found.warnings)


@app.command()
def export(study: StudyFile) -> None:
    """Print every run as CSV."""
    text = pm.Study.open(study).export()
    redirected = sys.stdout is not None and not sys.stdout.isatty()
    # Excel needs the byte-order mark to read more than ASCII.
    output.print_file("\ufeff" * (redirected and not text.isascii()) + text)


def _figure(value: float | bool | None) -> float | str | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value and float(f"{value:.7g}")


def _report(
    report: "pm.Receipt | pm.StudyStatus | pm.Amendment | pm.Ranges", as_json: bool
) -> None:
    if as_json:
        output.print_json(report.to_dict())
    else:
        output.print_fields(report._lines())
    output.warn(report.warnings)


def _print_sheet(labels: list[str], header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """A table on a terminal, and otherwise CSV."""
    from pmca_sdp.formats.tables.run_sheets import sheet_text
    from pmca_sdp.study.reports import shown_cell

    if sys.stdout is not None and sys.stdout.isatty():
        output.print_table(labels, [list(map(shown_cell, row)) for row in rows])
    else:
        output.print_file(sheet_text(header, rows))


def _setting(pairs: list[str], variables: Sequence[str]) -> dict[str, str]:
    """NAME=VALUE arguments as a table's one row."""
    row, known = {}, {name.casefold() for name in variables}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"{shorten(pair)}: expected one table, or NAME=VALUE for each factor")
        if name.casefold() not in known:
            raise InputError(
                f"`{shorten(name)}` is not a factor; {suggest(name, variables, 'factors')}"
            )
        if name in row:
            raise InputError(f"`{name}` is given twice")
        row[name] = value
    return row
