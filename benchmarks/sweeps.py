"""`pmca simulate` on two workers against one, as a user would time it: start-up and plots included.

    python -m benchmarks.sweeps [--rounds T] [--seeds N]

Exits with 1 if two workers are not 1.6 times faster, or if their table differs. Run it on an
otherwise idle machine with at least two cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REACH = 1.6


def timed_sweep(jobs: int, rounds: int, seeds: int) -> tuple[float, bytes]:
    """The seconds that a sweep of equal runs takes, and its table."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pmca_sdp", "simulate", "arc", "--policy", "pmca"]
        command += [f"--rounds={rounds}", f"--seeds={seeds}", f"--jobs={jobs}", f"--out={folder}"]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start, Path(folder, "results.csv").read_bytes()


def main() -> int:
    """Time both, and return the exit status."""
    parser = argparse.ArgumentParser(description="Time a sweep on two workers against one.")
    parser.add_argument("--rounds", type=int, default=20_000, metavar="T")
    parser.add_argument("--seeds", type=int, default=100, metavar="N")
    options = parser.parse_args()
    # A first sweep fills Numba's cache on disk, so that neither of the timed ones compiles.
    start_up = min(timed_sweep(1, 10, 1)[0] for _ in range(2))
    (one, table), (two, other) = (timed_sweep(n, options.rounds, options.seeds) for n in (1, 2))
    print(f"{options.seeds} runs of {options.rounds:,} rounds; start-up and plot {start_up:.1f} s")
    print(f"one worker {one:.1f} s, two workers {two:.1f} s")
    print(f"speed-up {one / two:.2f}, wanted {REACH}")
    print("the tables are identical" if table == other else "THE TABLES DIFFER")
    return int(one / two < REACH or table != other)


if __name__ == "__main__":
    sys.exit(main())
