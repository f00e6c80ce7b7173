"""`pmca simulate`: problems × policies × seeds, against the true response."""

import math
import sys
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pmca_sdp.cli import display, options, output
from pmca_sdp.cli.interrupts import heard
from pmca_sdp.cli.progress import Bar
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.formats.wording import counted
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.monitor import Monitor

if TYPE_CHECKING:
    from pmca_sdp.sweeps.plan import Agenda
    from pmca_sdp.sweeps.results import Results

_POLICIES = ("pmca", "mvr", "uniform")


def simulate(
    problems: Annotated[
        list[str],
        typer.Argument(
            metavar="PROBLEM...", help="TOML or JSON files, or names from `pmca examples`."
        ),
    ],
    policy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="pmca, pmca-theory, track, greedy, mvr, uniform, g-optimal, lingape, rage, "
            "top-two, oracle, or your own class or function as module:Name. "
            f"Repeat it for several.  [default: {', '.join(_POLICIES)}]",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="T", min=1, help="Rounds in each run.")] = 1000,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Use seeds 0 to N - 1.")] = 10,
    delta: Annotated[
        float | None,
        typer.Option(metavar="D", help="End each run when the rule stops at this error level."),
    ] = None,
    stopping: options.Stopping = None,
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
    from pmca_sdp.sweeps.plan import make_plan

    if jobs is not None and scheduler is not None:
        raise InputError("--jobs: give --jobs or --scheduler, not both")
    try:
        # What a user's policy prints must not end up in the JSON.
        with redirect_stdout(sys.stderr), ExitStack() as stack:
            plan = make_plan(
                problems,
                policy or _POLICIES,
                rounds=rounds,
                seeds=seeds,
                delta=delta,
                stopping=stopping,
            )
            results = _carry_out(plan, stack, out, jobs or 1, scheduler)
            written = {} if out is None else _write_plots(results, out)
    except KeyboardInterrupt:
        kept = "Without --out, nothing is kept."
        if out is not None:
            kept = f"The finished runs are in {out}; the same command resumes."
        output.note(f"Interrupted. {kept}")
        raise typer.Exit(ExitStatus.ABORTED) from None
    if as_json:
        output.print_json(_as_json(results, out, written))
    else:
        _print_results(results, out)


def _carry_out(
    plan: "Agenda", stack: ExitStack, out: Path | None, jobs: int, scheduler: str | None
) -> "Results":
    """Run the plan. The folder stays locked until the stack closes."""
    from pmca_sdp.sweeps.cluster import cluster_workers
    from pmca_sdp.sweeps.store import open_store
    from pmca_sdp.sweeps.sweep import sweep
    from pmca_sdp.sweeps.workers import local_workers

    def progress(finished: int) -> None:
        bar.update("simulating", finished / len(plan), f"{finished:,} of {len(plan):,} runs")

    def work() -> "Results":
        with (
            local_workers(jobs)
            if scheduler is None
            else cluster_workers(scheduler, bar.note) as workers
        ):
            store = None if out is None else stack.enter_context(open_store(out, plan))
            return sweep(plan, workers, store, note=bar.note, progress=progress)

    with Bar("simulating") as bar:
        return heard(work, Monitor(), lambda count: bar.__exit__())


def _write_plots(results: "Results", out: Path) -> dict[str, str]:
    """Draw each problem, and return its file."""
    from pmca_sdp.plots import style, sweep
    from pmca_sdp.sweeps.policies import digest
    from pmca_sdp.sweeps.store import PLOTS, make_folder, slug

    make_folder(out / PLOTS)
    labels = list(results.plan.problems)
    written: dict[str, str] = {}
    uses = Counter(slug(label).lower() for label in labels)
    with Bar("drawing") as bar:
        for label in labels:
            bar.update("drawing", len(written) / len(labels))
            name = slug(label)
            if uses[name.lower()] > 1:
                name += "-" + digest(ascii(label).encode())[:8]
            written[label] = str(out / PLOTS / f"{name}.png")
            style.save(sweep.of_problem(results, label), written[label])
    return written


def _as_json(results: "Results", out: Path | None, plots: dict[str, str]) -> dict[str, Any]:
    from pmca_sdp.sweeps.store import FORMAT, TABLE

    plan = results.plan
    problems = {
        label: asdict(results.truths[label])
        | {
            "noise_sd": problem.noise_sd or 1.0,
            "noise_sd_assumed": problem.noise_sd is None,
            "plot": plots.get(label),
        }
        for label, problem in plan.problems.items()
    }
    return {
        "format": FORMAT,
        **asdict(plan.protocol),
        "version": ", ".join(results.versions()),
        "seeds": plan.seeds,
        "runs": len(plan),
        "reused": results.reused,
        "table": None if out is None else str(out / TABLE),
        "problems": problems,
        "summary": [asdict(summary) for summary in results.summaries()],
    }


def _print_results(results: "Results", out: Path | None) -> None:
    from pmca_sdp.sweeps.store import PLOTS, TABLE

    plan, summaries = results.plan, results.summaries()
    stops = plan.protocol.delta is not None
    length = "up to " * stops + counted(plan.protocol.rounds, "round")
    header = ["policy", "median Γ*/τ*", "worst Γ*/τ*", "mean log error", "wrong"]
    header += ["stopped", "median rounds"] * stops
    for label, truth in results.truths.items():
        tau = display.interval(truth.lower, truth.tau)
        output.say(f"{label}: τ* in {tau}; {counted(plan.seeds, 'seed')} of {length}")
        rows = [
            [
                *(row.policy, _shown(row.median_ratio, 3), _shown(row.worst_ratio, 3)),
                *(_shown(row.mean_log_error, 1), f"{row.wrong:,}"),
                *[f"{row.stopped:,}", _shown(row.median_rounds, 0)] * stops,
            ]
            for row in summaries
            if row.problem == label
        ]
        output.print_table(header, rows)
        output.say()
    if out is None:
        output.say("Add --out DIR to keep the runs, a CSV table and plots.")
    else:
        output.print_fields([("Table", str(out / TABLE)), ("Plots", str(out / PLOTS))])


def _shown(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "-"
    text = f"{value:.{decimals}f}" if abs(value) < 1e7 else f"{value:.3g}"
    return text.replace("inf", "∞")
