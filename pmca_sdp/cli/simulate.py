"""`pmca simulate`: problems × policies × seeds, against the true response."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import options, output
from pmca_sdp.cli.interrupts import heard
from pmca_sdp.cli.progress import Bar
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.monitor import Monitor


def simulate(
    problems: Annotated[
        list[str],
        typer.Argument(
            metavar="PROBLEM", help="TOML or JSON files, or names from `pmca examples`."
        ),
    ],
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="pmca, pmca-theory, track, greedy, mvr, uniform, g-optimal, lingape, rage, "
            "top-two, oracle, or your own class or function as module:Name. "
            "Repeat it for several.  [default: pmca, mvr, uniform]",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="T", min=1, help="Rounds in each run.")] = 1000,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Use seeds 0 to N - 1.")] = 10,
    delta: Annotated[
        list[float] | None,
        typer.Option(
            metavar="D",
            help="End each run when the rule stops at this error level. Repeat it for several.",
        ),
    ] = None,
    stopping: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RULE",
            help="guarded, sharp, proved, posterior, covering or anytime. Repeat it for several.  "
            "[default: the problem's]",
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Local processes.  [default: 1]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the runs, a CSV table and plots here.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare sampling policies on problems whose true response is given.

    With --out, the same command resumes an interrupted sweep, and more seeds, policies or problems
    extend a finished one. The results do not depend on the workers.
    """
    from pmca_sdp.sweeps.compare import POLICIES, carry_out
    from pmca_sdp.sweeps.plan import make_plan

    if jobs is not None and scheduler is not None:
        raise InputError("--jobs: give --jobs or --scheduler, not both")

    def progress(stage: str, done: int, total: int) -> None:
        bar.update(stage, done / total, f"{done:,} of {total:,}{' runs' * (stage == 'simulating')}")

    try:
        # What a user's policy prints must not end up in the JSON.
        with redirect_stdout(sys.stderr), Bar("simulating") as bar:
            names = policy or POLICIES
            level, rule = (
                each[0] if len(each) == 1 else each or None
                for each in (delta or [], stopping or [])
            )
            plan = make_plan(
                problems, names, rounds=rounds, seeds=seeds, delta=level, stopping=rule
            )
            table = heard(
                lambda: carry_out(plan, jobs, scheduler, out, bar.note, progress),
                Monitor(),
                lambda count: bar.__exit__(),
            )
    except KeyboardInterrupt:
        kept = "Without --out, nothing is kept."
        if out is not None:
            kept = f"The finished runs are in {out}; the same command resumes."
        output.note(f"Interrupted. {kept}")
        raise typer.Exit(ExitStatus.ABORTED) from None
    if as_json:
        output.print_json(table.to_dict())
    else:
        _print(table, out)


def _print(table: "pm.Comparison", out: Path | None) -> None:
    from pmca_sdp.sweeps.store import PLOTS, TABLE

    for heading, header, rows in table._tables():
        output.say(heading)
        output.print_table(header, rows)
        output.say()
    if out is None:
        output.say("Add --out DIR to keep the runs, a CSV table and plots.")
    else:
        output.print_fields([("Table", str(out / TABLE)), ("Plots", str(out / PLOTS))])
