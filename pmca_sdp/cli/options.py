"""The arguments and options that commands share. The library checks their values."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pmca_sdp.problem import clock

# The defaults of `problem.options`, which cannot be imported without NumPy.
TOL = 1e-6
TIME_LIMIT = 60.0

_began = clock.now()


def begin() -> None:
    """Note that a command starts now."""
    global _began
    _began = clock.now()


def left_of(time_limit: float) -> float:
    """A command's time limit, less what starting up and reading have taken, up to half of it."""
    return time_limit - min(clock.now() - _began, max(time_limit, 0.0) / 2)


def solving(tol: float, time_limit: float, solver: str) -> dict[str, Any]:
    """The keywords of a command's one solving call."""
    return {"tol": tol, "time_limit": left_of(time_limit), "solver": solver}


ProblemName = Annotated[
    str,
    typer.Argument(metavar="PROBLEM", help="A TOML or JSON file, or a name from `pmca examples`."),
]
OptionalProblem = Annotated[
    str | None,
    typer.Argument(
        metavar="[PROBLEM]", help="A TOML or JSON file, or a name from `pmca examples`."
    ),
]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.")]
Epsilon = Annotated[
    float | None,
    typer.Option(metavar="E", help="How far short of the best would do, in the response's units."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text for people.")]
Plot = Annotated[
    Path | None,
    typer.Option("--plot", metavar="FILE", help="Draw a figure: a .png, .svg or .pdf file."),
]
Tol = Annotated[
    float, typer.Option("--tol", metavar="TOL", help="The relative width of interval to reach.")
]
TimeLimit = Annotated[
    float,
    typer.Option(
        "--time-limit", metavar="SECONDS", help="When to settle for what is proved; inf is never."
    ),
]
Worksheet = Annotated[
    str | None,
    typer.Option("--worksheet", metavar="NAME", help="The sheet of a workbook to read."),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The table's encoding, such as cp1251, if not Unicode."
    ),
]
Percent = Annotated[
    str | None,
    typer.Option(
        "--percent", metavar="points|fraction", help="Whether 68.4% is read as 68.4 or as 0.684."
    ),
]
Solver = Annotated[
    str, typer.Option("--solver", metavar="NAME", help="The SDP solver: auto, clarabel or scs.")
]
Method = Annotated[
    str,
    typer.Option("--method", metavar="M", help="How to propose designs: auto, sdp or exchange."),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="RESULT.json", help="Save the result and certificate."),
]
PlainRuns = Annotated[
    int | None,
    typer.Option("--runs", metavar="N", min=1, max=10**9, help="Round the design to N whole runs."),
]
NoRepeats = Annotated[
    bool, typer.Option("--no-repeats", help="Give each of those runs a setting of its own.")
]
Sheet = Annotated[
    Path | None,
    typer.Option("--sheet", metavar="RUNS.csv", help="Write those runs in random order."),
]
Seed = Annotated[int, typer.Option("--seed", metavar="S", min=0, help="The seed of that order.")]
Contrast = Annotated[
    str | None,
    typer.Option("--c", metavar="1,2,4", help="For the criterion c: a number for each feature."),
]
Stopping = Annotated[
    str | None,
    typer.Option(
        metavar="RULE",
        help="guarded, sharp, proved, posterior, covering or anytime.  [default: the problem's]",
    ),
]


def names(text: str | None) -> list[str] | None:
    """The names in an option such as `--factors temp,time`."""
    return None if text is None else [name.strip() for name in text.split(",")]
