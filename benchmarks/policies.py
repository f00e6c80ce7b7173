"""Stopping times of every sampling rule under the stopping rule `proved`, at δ = 5% and σ = 1.

    python -m benchmarks.policies [--seeds 20] [--jobs N]

Each cell is the median over the seeds. One seed gives every policy the same noise.
"""

import argparse
import math
from functools import partial
from pathlib import Path

import numpy as np

import pmca_sdp as pm
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.rules.registry import POLICY_NAMES
from pmca_sdp.sweeps.workers import local_workers
from validation.support import problems
from validation.support.bench import Bench

CAP = 30_000


def soare(dim: int = 5, angle: float = 0.2) -> pm.Problem:
    """The basis, and a rival at a small angle to the best arm (Soare and others, 2014)."""
    rival = math.cos(angle) * np.eye(dim)[0] + math.sin(angle) * np.eye(dim)[1]
    return _finite(2 * np.eye(dim)[0], np.vstack([np.eye(dim), rival]))


def transductive(dim: int = 6, angle: float = 0.3) -> pm.Problem:
    """The arms are the basis. Half are targets, each with a rival (Fiez and others, 2019)."""
    first, second = np.split(np.eye(dim), 2)
    targets = np.vstack([first, math.cos(angle) * first + math.sin(angle) * second])
    return _finite(np.eye(dim)[0], np.eye(dim), targets={"kind": "finite", "points": targets})


def _finite(theta: np.ndarray, points: np.ndarray, **keys: object) -> pm.Problem:
    arms = {"kind": "finite", "points": points}
    return pm.load_problem({"epsilon": 0, "noise_sd": 1, "theta": theta, "arms": arms, **keys})


def trial(problem: pm.Problem, policy: str, seed: int) -> tuple[float, bool]:
    """The stopping time, which is infinite past the cap, and whether the stop was wrong."""
    options = {"rounds": CAP, "delta": 0.05, "stopping": "proved", "checkpoints": []}
    run = pm.simulate(problem, policy=policy, seed=seed, **options)
    return run.stopped_at or math.inf, bool(run.stopped_at and run.regret[-1] > 1e-9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options, wrong = parser.parse_args(), 0
    cases = {
        "Soare's": soare(),
        "Clustered": problems.clustered(1000),
        "Transductive": transductive(),
    }
    print("| Policy | " + " | ".join(cases) + " |\n" + "|---" * (len(cases) + 1) + "|")
    print("| σ²τ* | " + " | ".join(f"{pm.solve(case).tau:.1f}" for case in cases.values()) + " |")
    with one_thread(), local_workers(options.jobs) as workers:
        for policy in POLICY_NAMES:
            cells, bench = [], Bench(Path(), workers=workers)
            for case in cases.values():
                times, errors = np.transpose(
                    bench.map(partial(trial, case, policy), range(options.seeds))
                )
                median = np.quantile(times, 0.5, method="higher")
                cells.append(f"{median:,.0f}" if median <= CAP else f"over {CAP:,}")
                wrong += int(errors.sum())
            print(f"| `{policy}` | " + " | ".join(cells) + " |", flush=True)
    print(f"\nWrong stops: {wrong} of {len(POLICY_NAMES) * len(cases) * options.seeds}")


if __name__ == "__main__":
    main()
