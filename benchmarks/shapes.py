"""Default studies beside Optuna's `GPSampler`, on responses that are no quadratics.

    python -m benchmarks.shapes PYTHON [--studies 20] [--responses NAME...]

PYTHON is an interpreter that has Optuna and PyTorch. Each study runs to its stop, and the sampler
then gets as many trials. Its answer is its best trial. Both have one thread.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.arrays import Array
from validation.support import surfaces
from validation.support.responses import CASES, USUAL, best_of

Rival = subprocess.Popen[str]


def exchange(rival: Rival, message: object) -> list[object]:
    """Send a line, and read the answer."""
    assert rival.stdin is not None
    assert rival.stdout is not None
    print(json.dumps(message), file=rival.stdin, flush=True)
    return list(json.loads(rival.stdout.readline()))


def theirs(
    rival: Rival, observe: Callable[[Array], Array], dim: int, trials: int, seed: int
) -> tuple[Array, float]:
    """The sampler's answer, and its seconds."""
    answer = exchange(rival, [dim, trials, seed])
    for _ in range(trials):
        answer = exchange(rival, float(observe(np.array([answer]))[0]))
    return np.array(answer[0]), float(np.array(answer[1]))


def trial(rival: Rival, name: str, seed: int) -> list[float]:
    """The runs; whether each method ends within ε; and the seconds of each."""
    dim, epsilon, mean = CASES[name]
    observe, start = surfaces.noisy(mean, np.random.default_rng([seed, 28])), time.perf_counter()
    ending = surfaces.run_study(surfaces.box(dim, epsilon, trusted=False), observe, "sharp")
    seconds = time.perf_counter() - start
    setting, others = theirs(rival, observe, dim, ending.runs, seed)
    near = best_of(name) - mean(np.array([ending.best, setting])) <= epsilon
    return [ending.runs, *near, seconds, others]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", metavar="PYTHON")
    parser.add_argument("--studies", type=int, default=20, help="of each response")
    parser.add_argument("--responses", nargs="+", default=list(USUAL), choices=list(CASES))
    options, missed = parser.parse_args(), False
    columns = ["Response", "Median runs", "Within ε: ours", "theirs", "Seconds: ours", "theirs"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    line, pipe = [options.python, "-I", Path(__file__).with_name("gp_sampler.py")], subprocess.PIPE
    with one_thread(), subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True) as rival:
        # The first of each loads its libraries.
        trial(rival, "bump", 0)
        for name in options.responses:
            rows = np.array([trial(rival, name, seed) for seed in range(options.studies)])
            (runs, _, _, *seconds), (ours, others) = (
                np.median(rows, axis=0),
                rows[:, 1:3].sum(axis=0),
            )
            missed |= ours < others
            cells = [
                name,
                f"{runs:g}",
                f"{ours:g}",
                f"{others:g}" + ", **better**" * bool(ours < others),
            ]
            print("| " + " | ".join([*cells, *(f"{s:.1f}" for s in seconds)]) + " |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
