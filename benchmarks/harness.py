"""Time two ways of doing one job, each in a fresh process so that its peak memory is its own."""

import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from typing import Any


@dataclass(frozen=True)
class Timing:
    """The time that a job took, and its answer. A certified answer has its relative `gap`."""

    seconds: float
    answer: float | None = None
    gap: float | None = None
    megabytes: float = 0.0


Job = Callable[[], Timing]


@dataclass(frozen=True)
class Pair:
    """Our job beside another. `reach` is the least speed-up wanted, and may be below 1."""

    work: str
    beside: str
    ours: Job
    theirs: Job
    reach: float | None
    #: The widest relative gap that counts as closed, if ours must close.
    tol: float | None = None


def timed(call: Callable[[], object], seconds: float = 1.0, warm_up: bool = True) -> float:
    """The median time of a call, repeated for about `seconds`."""
    if warm_up:
        call()
    times, stop = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def first(call: Callable[[], Any]) -> tuple[Any, float]:
    """A call's answer and its time. A quick one is repeated, for a median."""
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return answer, timed(call, 2, warm_up=False) if seconds < 2 else seconds


def one_thread() -> None:
    """Give each job that starts from now on one thread."""
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def with_memory(job: Job) -> Timing:
    """Run a job, and note the peak memory of this process."""
    timing = job()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return timing if timing.megabytes else replace(timing, megabytes=peak / unit)


def alone(job: Job) -> Timing:
    """Run a job in a process of its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(with_memory, job).result()


def show_time(seconds: float) -> str:
    """A time in the unit that suits it."""
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


HEADER = (
    "| Work | Beside | Ours | Theirs | Speed-up | Reach | Peak MB | Our gap | Their error |\n"
    + "|---" * 9
    + "|"
)


def compare(pair: Pair) -> tuple[Timing, Timing, bool]:
    """Run both sides, print their row, and say whether the speed-up was reached."""
    ours, theirs = alone(pair.ours), alone(pair.theirs)
    ratio = theirs.seconds / ours.seconds
    met = pair.reach is None or ratio >= pair.reach
    closed = pair.tol is None or (ours.gap is not None and ours.gap <= pair.tol)

    def show(speed_up: float) -> str:
        if speed_up >= 100:
            return f"{speed_up:,.0f}×"
        return f"{speed_up:.3g}×" if speed_up >= 1 else f"1/{1 / speed_up:.3g}"

    error = None
    if ours.answer is not None and theirs.answer is not None:
        error = theirs.answer / ours.answer - 1
    cells = [
        pair.work,
        pair.beside,
        show_time(ours.seconds),
        show_time(theirs.seconds),
        show(ratio),
        "" if pair.reach is None else show(pair.reach) + ("" if met else ", **missed**"),
        f"{ours.megabytes:.0f} / {theirs.megabytes:.0f}",
        "" if ours.gap is None else f"{ours.gap:.0e}" + ("" if closed else ", **missed**"),
        "" if error is None else f"{error:+.1e}",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return ours, theirs, met and closed and ours.megabytes < 2000
