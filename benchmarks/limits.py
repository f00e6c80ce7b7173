"""Runs to the verdict `stop` for a study with an active limit, beside a central composite design.

    python -m benchmarks.limits [--studies 60] [--rules guarded sharp] [--jobs N]

The methods are those of `benchmarks.studies`. Every noise is estimated.
"""

import argparse
import itertools
import math
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

import pmca_sdp as pm
from benchmarks.studies import METHODS
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.sweeps.workers import local_workers
from validation.support import surfaces
from validation.support.bench import Bench
from validation.support.limited import Process, active_limit

#: The factors, and the noise of the limited response.
PROBLEMS = ((2, 0.15), (2, 0.4), (3, 0.25))
#: The most that a study's median runs may be, as a share of the composite design's.
REACH = 0.7
_CAP = 20_000


@cache
def process_of(dim: int, noise_sd: float) -> Process:
    return Process(pm.load_problem(active_limit(dim, noise_sd)))


def trial(dim: int, noise_sd: float, rule: str, method: str, seed: int) -> tuple[float, bool]:
    """The runs to stop, and whether the stop was wrong."""
    process = process_of(dim, noise_sd)
    observe = process.observer(np.random.default_rng([dim, seed]))
    ending = surfaces.run_study(process.surface, observe, rule, METHODS[method], _CAP)
    return surfaces.runs_to_stop(ending), ending.verdict == "stop" and not process.is_right(
        ending.best
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=60, help="of each problem")
    parser.add_argument("--rules", nargs="+", default=["guarded", "sharp"])
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options, missed = parser.parse_args(), False
    columns = ["Factors", "Noise", "Rule", "Study", "Composite", "Share", "Wrong", "Never stopped"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    with one_thread(), local_workers(options.jobs) as workers:
        bench = Bench(Path(), workers=workers)
        for (dim, noise_sd), rule in itertools.product(PROBLEMS, options.rules):
            runs, wrong = np.transpose(
                [
                    bench.map(partial(trial, dim, noise_sd, rule, method), range(options.studies))
                    for method in ("study", "central composite")
                ]
            )
            ours, theirs = np.median(runs, axis=0)
            missed |= (short := not ours <= REACH * theirs)
            cells = [dim, noise_sd, f"`{rule}`", f"{ours:,.0f}", f"{theirs:,.0f}"]
            cells.append(f"{ours / theirs:.2f}" + ", **missed**" * short)
            cells += [
                ", ".join(f"{n:.0f}" for n in x.sum(axis=0)) for x in (wrong, runs == math.inf)
            ]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
