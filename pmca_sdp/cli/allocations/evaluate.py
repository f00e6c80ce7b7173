"""`pmca evaluate`: how good a given design is."""

import math
from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.cli.allocations import shared


def evaluate(
    problem: options.ProblemName,
    design: Annotated[
        Path,
        typer.Argument(
            metavar="DESIGN.csv",
            help="A table with a column for each variable, and a row for each run or a `weight`.",
        ),
    ],
    criterion: Annotated[
        str | None,
        typer.Option(metavar="D|A|I|G|c", help="A classical criterion, which needs no response."),
    ] = None,
    c: options.Contrast = None,
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Score any design against the best one."""
    from pmca_sdp.formats.tables.reading import ReadOptions

    reading, vector = ReadOptions(worksheet, encoding, percent), shared.contrast(c)
    loaded = shared.load(problem, needs_response=criterion is None)
    points, weights, _ = shared.read(design, loaded, reading)
    paths.check_outputs({"--plot": plot}, [design, *paths.problem_files(problem)])

    def work() -> "pm.Evaluation":
        return pm.evaluate(
            loaded,
            points,
            weights,
            criterion=criterion,
            c=vector,
            **options.solving(tol, time_limit, solver),
        )

    with shared.from_file(design, "points"):
        score = progress.watched(work, tol)
    if plot is not None:
        from pmca_sdp.drawing import style
        from pmca_sdp.plots import allocation

        style.save(allocation.of_evaluation(score), plot)
    if as_json:
        output.print_json(score)
    else:
        _print_score(loaded, score)


def _print_score(problem: "pm.Problem", score: "pm.Evaluation") -> None:
    value = shared.bounds(problem, score.lower, score.upper, score.sampled)
    if math.isinf(score.lower):
        task = "estimate all that it measures" if score.criterion else "tell ζ from the challenger"
        task = "rule out the challenger's event" if score.event else task
        value = f"infinite: no number of these runs can {task}"
    efficiency = f"{display.at_least(score.efficiency)} of the best design's"
    points = {
        "Recommended ζ": score.zeta,
        "Worst target" if score.criterion else "Worst challenger": score.challenger,
    }
    output.print_fields(
        [
            (score.criterion or "Γ*", value),
            ("Status", score.status),
            *display.why_open(score.reason),
            ("Route", score.route),
            ("Efficiency", "0" if math.isinf(score.lower) else efficiency),
            *(
                (name, display.setting(problem.targets, x))
                for name, x in points.items()
                if x is not None
            ),
            *([("Its event", score.event)] if score.event else []),
        ]
    )
