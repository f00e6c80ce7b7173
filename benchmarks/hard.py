"""Hard sets and hot paths, each on one thread.

    python -m benchmarks.hard [--only WORDS]

The exit status is 1 if a gap or a speed-up is missed, or memory passes 2 GB. Run it on an idle
machine.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import hard_jobs, instances, jobs
from benchmarks.harness import HEADER, Job, Pair, alone, compare, one_thread, show_time


class Work(NamedTuple):
    """A job that has no alternative, and the relative gap that it must reach, if it has one."""

    name: str
    job: Job
    tol: float | None = None


def works() -> Iterator[Work]:
    def solve(name: str, tol: float, *instance: object) -> Work:
        return Work(f"τ*, {name}", partial(hard_jobs.solve, tol, *instance), tol)

    yield solve("two ellipsoids, d = 10", 1e-3, "two_ellipsoids", 10)
    for count, reach in ((2, 1e-2), (5, 0.25)):
        work = solve(f"{count} random ellipsoids, d = 20", 1e-6, "on_ellipsoids", 20, count)
        yield work._replace(tol=reach)
    for dim in (10, 20, 200, 400):
        yield solve(f"a ball with two cuts, d = {dim}", 1e-6, "two_cuts", dim)
    yield solve("an either-or mixture", 1e-3, "either_or")
    for kind, dim in (("box", 10), ("ball", 6)):
        yield solve(f"quadratic, a {kind} of {dim}", 1e-4, "bowl", kind, dim)
    yield solve("10,000 arms, d = 100", 1e-6, "directions", 10_000, 100)
    for name, criterion, tol, arms in (
        ("nine factors of five levels", "D", 1e-6, instances.categories(9, 5)),
        ("a mixture of 6", "I", 1e-6, instances.mixture(*[(0.05, 1)] * 6)),
        ("a bounded mixture of 8", "D", 1e-3, instances.NARROW_BLEND),
        ("a quartic from 10,000 to 10,001", "D", 1e-6, instances.FAR_QUARTIC),
    ):
        yield Work(f"{criterion}, {name}", partial(hard_jobs.design, arms, criterion, tol), tol)
    for name, noise_sd in (("far from a stop", 1.0), ("near a stop", 0.3)):
        job = partial(hard_jobs.status, 8, 60, noise_sd)
        yield Work(f"`status`, 8 factors, 60 runs, {name}", job)
    yield Work("`simulate`, 100 rounds on an arc", hard_jobs.simulation)
    for dim, rounds in ((10, 1000), (100, 100)):
        yield Work(f"PMCA round, a sphere, d = {dim}", partial(hard_jobs.pmca_round, dim, rounds))


def pairs() -> Iterator[Pair]:
    yield Pair("oracle, pooling", "SCIP", hard_jobs.pooling, jobs.pooling_by_scip, 1 / 50, 1e-6)
    ours = partial(jobs.solve, jobs.round_problem, 1000, False)
    yield Pair("τ*, ellipsoid, d = 1,000", "one `eigh`", ours, partial(jobs.eigh, 1000), None)


def measure(work: Work) -> bool:
    """Run a job, print its row, and say whether it kept to its gap and its memory."""
    timing = alone(work.job)
    closed = work.tol is None or (timing.gap is not None and timing.gap <= work.tol)
    gap = "" if timing.gap is None else f"{timing.gap:.1e}"
    if not closed:
        gap += ", **missed**"
    cells = [work.name, show_time(timing.seconds), f"{timing.megabytes:.0f}", gap]
    print("| " + " | ".join(cells) + " |", flush=True)
    return closed and timing.megabytes < 2000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the rows whose work has these words")
    only = parser.parse_args().only
    one_thread()
    print("| Work | Time | Peak MB | Gap |\n|---|---|---|---|")
    met = [measure(work) for work in works() if only in work.name]
    print(f"\n{HEADER}")
    met += [compare(pair)[2] for pair in pairs() if only in pair.work]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
