"""`pmca design`: the classical designs, which need no response."""

from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.cli.allocations import shared
from pmca_sdp.formats.wording import model_in_words
from pmca_sdp.problem.errors import InputError


def design(
    problem: options.ProblemName,
    criterion: Annotated[
        str, typer.Option(metavar="D|A|I|G|c", help="Which variance to make small.")
    ] = "D",
    c: options.Contrast = None,
    method: options.Method = "auto",
    out: options.Out = None,
    runs: options.PlainRuns = None,
    no_repeats: options.NoRepeats = False,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    existing: Annotated[
        Path | None, typer.Option(metavar="RUNS.csv", help="Runs already made, to add to.")
    ] = None,
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Find a D-, A-, I-, G- or c-optimal design, with certified bounds.

    D and A are about the coefficients, I and G about the mean and the worst prediction, and c
    about one combination of the coefficients. The problem needs only its [arms].
    """
    from pmca_sdp.formats.tables.reading import ReadOptions
    from pmca_sdp.problem.options import Options
    from pmca_sdp.results.plans import MEANINGS

    outputs, reading = (
        shared.Outputs(out, runs, not no_repeats, sheet, seed, plot),
        ReadOptions(worksheet, encoding, percent),
    )
    if existing is not None and runs is None:
        raise InputError("--existing: needs --runs N, the number of runs to add")
    loaded, vector = shared.load(problem, needs_response=False), shared.contrast(c)
    made = None if existing is None else shared.read(existing, loaded, reading, whole=True).points
    outputs.check(loaded, [*paths.problem_files(problem), *filter(None, [existing])])

    def work() -> "tuple[pm.Plan, pm.Runs | None]":
        clock = Options.start(tol, options.left_of(time_limit), solver)
        limits = shared.first_limits(clock, runs)
        plan = pm.design(loaded, criterion, vector, made, method=method, **limits)
        return plan, outputs.rounded(plan, clock)

    with shared.from_file(existing, "existing"):
        plan, whole = progress.watched(work, tol)
    count = 0 if made is None else len(made)
    outputs.write(plan, whole, count)
    if as_json:
        shared.print_json(plan, whole)
        return
    output.print_fields(
        [
            ("Criterion", f"{plan.criterion}: {MEANINGS[plan.criterion]}"),
            ("Model", model_in_words(loaded.arms)),
            ("Best value", shared.bounds(loaded, plan.lower, plan.upper, plan.sampled)),
            *display.status(plan),
        ]
    )
    output.say()
    if whole is None:
        shared.print_weights(plan, loaded.arms)
    else:
        shared.print_runs(loaded, whole, sheet, count)
