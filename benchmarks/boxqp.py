"""The quadratic oracle on the public BoxQP problems, beside SCIP at the same time limit.

    python -m benchmarks.boxqp FOLDER [--time-limit SECONDS] [--no-scip]

FOLDER holds `*.in` files from github.com/sburer/BoxQP_instances (Vandenbussche and Nemhauser,
2005), and `optimal_values.txt` with a name and an optimum on each line.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import pmca_sdp as pm
from benchmarks.scip import scip_maximum

# The published optima have nine significant digits.
ROUNDED = 1e-8


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A and b of xᵀAx + bᵀx. The file holds n, c and Q of xᵀQx/2 + cᵀx."""
    numbers = np.array(path.read_text().split(), dtype=float)
    n = int(numbers[0])
    return numbers[n + 1 :].reshape(n, n) / 2, numbers[1 : n + 1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-limit", type=float, default=60.0)
    parser.add_argument("--no-scip", action="store_true")
    options = parser.parse_args()
    lines = (options.folder / "optimal_values.txt").read_text().splitlines()
    optima = {line.split()[0]: float(line.split()[1]) for line in lines if line.strip()}

    wrong = closed = 0
    print(f"{'problem':15}{'optimum':>13}{'gap':>9}{'seconds':>9}{'SCIP gap':>10}{'seconds':>9}")
    for name, optimum in optima.items():
        A, b = read(options.folder / f"{name}.in")
        arms = {"kind": "box", "lower": [0.0] * len(b), "upper": [1.0] * len(b)}
        start = time.perf_counter()
        top = pm.maximize_quadratic(arms, A, b, time_limit=options.time_limit)
        gap = (top.bound - top.value) / optimum
        line = f"{name:15}{optimum:13.5f}{gap:9.1e}{time.perf_counter() - start:9.1f}"
        if not options.no_scip:
            start = time.perf_counter()
            value, bound = scip_maximum(arms, A, b, options.time_limit)
            line += f"{(bound - value) / optimum:10.1e}{time.perf_counter() - start:9.1f}"
        right = top.bound >= optimum * (1 - ROUNDED) and abs(top.value / optimum - 1) <= ROUNDED
        wrong, closed = wrong + (not right), closed + (gap <= 1e-6)
        print(line + ("" if right else "  MISSES THE OPTIMUM"), flush=True)
    print(f"{closed} of {len(optima)} closed to 1e-6; {wrong} miss the published optimum")
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
