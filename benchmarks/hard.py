"""Hard sets and hot paths, beside the first release. Every side has one thread.

    python -m benchmarks.hard [--only WORDS]

The release is installed apart, from this clone's history, and uses the same libraries. The exit
status is 1 if a speed-up or a gap is missed, or memory passes 2 GB. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import jobs
from benchmarks.harness import HEADER, Pair, Timing, compare

RELEASE = "51f71b9"
ROOT = Path(__file__).resolve().parents[1]


def on_path(package: Path, job: str, *arguments: Any) -> Timing:
    """A job of `released`, with the package from this folder."""
    line = [sys.executable, "-P", "-m", "benchmarks.released", job, *map(json.dumps, arguments)]
    environment = os.environ | {"PYTHONPATH": f"{package}{os.pathsep}{ROOT}"}
    return Timing(**json.loads(subprocess.check_output(line, env=environment)))


def pairs(release: Path) -> Iterator[Pair]:
    def both(work: str, reach: float | None, *job: Any) -> Pair:
        ours, theirs = partial(on_path, ROOT, *job), partial(on_path, release, *job)
        return Pair(work, "the release", ours, theirs, reach, job[1] if job[0] == "solve" else None)

    yield both("τ*, two ellipsoids, d = 10", None, "solve", 1e-3, "two_ellipsoids", 10)
    yield both("τ*, a ball with two cuts, d = 10", 20, "solve", 1e-6, "two_cuts", 10)
    for dim in (20, 200, 400):
        ours, small = (partial(on_path, ROOT, "solve", 1e-6, "two_cuts", d) for d in (dim, 10))
        yield Pair(f"τ*, a ball with two cuts, d = {dim}", "d = 10", ours, small, None, 1e-6)
    yield both("τ*, an either-or mixture", None, "solve", 1e-3, "either_or")
    ours = partial(on_path, ROOT, "pooling")
    yield Pair("oracle, pooling", "SCIP", ours, jobs.pooling_by_scip, 1 / 50, 1e-6)
    for kind, dim in (("box", 10), ("ball", 6)):
        yield both(f"τ*, quadratic, a {kind} of {dim}", 5, "solve", 1e-4, "bowl", kind, dim)
    yield both("τ*, 10,000 arms, d = 100", None, "solve", 1e-6, "directions", 10_000, 100)
    for name, noise_sd in (("far from a stop", 1.0), ("near a stop", 0.3)):
        yield both(f"`status`, 8 factors, 60 runs, {name}", 5, "status", 8, 60, noise_sd)
    ours = partial(jobs.solve, jobs.round_problem, 1000, False)
    yield Pair("τ*, ellipsoid, d = 1,000", "one `eigh`", ours, partial(jobs.eigh, 1000), 1 / 7)
    yield both("`simulate`, 100 rounds on an arc", 3, "simulation")
    for dim, rounds in ((10, 1000), (100, 100)):
        yield both(f"PMCA round, a sphere, d = {dim}", 5, "pmca_round", dim, rounds)
    ours = partial(jobs.command, "pmca", "solve", "arc", cold=True)
    theirs = partial(jobs.command, "python", "-c", "import cvxpy")
    yield Pair("first `pmca solve arc`, compiling", "`import cvxpy`", ours, theirs, 1 / 6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the rows whose work has these words")
    only = parser.parse_args().only
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder:
        install = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            folder,
        ]
        subprocess.run([*install, f"git+{ROOT.as_uri()}@{RELEASE}"], check=True)
        print(HEADER)
        met = [compare(pair)[2] for pair in pairs(Path(folder)) if only in pair.work]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
