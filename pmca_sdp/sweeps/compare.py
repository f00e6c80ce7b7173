"""`compare`: problems × policies × seeds, against the true response."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from pmca_sdp.formats.files import PathLike
from pmca_sdp.online.simulation import Noise
from pmca_sdp.problem.arrays import as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.rules.stopping import StoppingRule
from pmca_sdp.sweeps.cluster import cluster_workers
from pmca_sdp.sweeps.comparison import Comparison
from pmca_sdp.sweeps.plan import Agenda, Policies, Problems, make_plan
from pmca_sdp.sweeps.policies import check_portable
from pmca_sdp.sweeps.store import PLOTS, open_store
from pmca_sdp.sweeps.sweep import sweep
from pmca_sdp.sweeps.workers import local_workers

Rule = str | StoppingRule
POLICIES = ("pmca", "mvr", "uniform")


def compare(
    problems: Problems,
    policies: Policies = POLICIES,
    seeds: int = 10,
    rounds: int = 1000,
    *,
    delta: float | Iterable[float] | None = None,
    stopping: Rule | Iterable[Rule] | Mapping[str, Rule] | None = None,
    noise: Noise | Iterable[Noise | None] | Mapping[str, Noise | None] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
) -> Comparison:
    """Simulate each policy on each problem, once for each seed from 0 to `seeds` − 1.

    `problems` and `policies` are each one, a list, or a dict that names them. With `delta`, a run
    ends when its stopping rule is met. `stopping`, `delta` and `noise` are as for `simulate`, and
    may be several too; every combination is then run.

    `jobs` is a number of local processes, and `scheduler` the address of a Dask cluster; the
    results do not depend on either. `out` is a folder for the runs, a table and plots, from which
    the same call resumes.

    >>> [row["policy"] for row in compare("arc", ["pmca", "mvr"], seeds=2, rounds=50).summary]
    ['pmca', 'mvr']
    """
    plan = make_plan(
        problems, policies, rounds=rounds, seeds=seeds, delta=delta, stopping=stopping, noise=noise
    )
    return carry_out(plan, jobs, scheduler, out)


def carry_out(
    plan: Agenda,
    jobs: int | None,
    scheduler: str | None,
    out: PathLike | None,
    note: Callable[[str], None] = lambda text: None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Comparison:
    """Run a plan. `note` hears each warning as it arises, and `progress` how far a stage is."""
    if jobs is not None and scheduler is not None:
        raise InputError("jobs: give jobs or a scheduler, not both")
    if not isinstance(out, str | os.PathLike | None):
        raise InputError(f"out: expected the name of a folder, got {type(out).__name__}")
    jobs, notes, plots = 1 if jobs is None else as_count(jobs, "jobs"), [], {}
    for entry in plan.entries.values() if jobs > 1 or scheduler is not None else ():
        check_portable(entry, entry.label)

    def noted(text: str) -> None:
        notes.append(text)
        note(text)

    folder = None if out is None else Path(out)
    # The folder stays locked until its plots are drawn, which the workers need not wait for.
    with ExitStack() as stack:
        pool = local_workers(jobs) if scheduler is None else cluster_workers(str(scheduler), noted)
        with pool as workers:
            store = None if folder is None else stack.enter_context(open_store(folder, plan))
            results = sweep(
                plan,
                workers,
                store,
                note=noted,
                progress=lambda k: progress("simulating", k, len(plan)),
            )
        if folder is not None:
            from pmca_sdp.sweeps.figures import write_plots

            count = len(plan.problems)
            plots = write_plots(results, folder / PLOTS, lambda k: progress("drawing", k, count))
    return Comparison(tuple(notes), results, folder, plots)
