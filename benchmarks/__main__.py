"""Run each pair in turn, print the table, and plot time against dimension.

Exits with 1 if a speed-up is missed. Run it on an otherwise idle machine.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import instances, jobs
from benchmarks.harness import HEADER, Job, Pair, Timing, alone, compare, show_time


def oracle_pairs() -> Iterator[Pair]:
    for name, arms, dim, reach in (
        *(("sphere", {"kind": "sphere", "dim": dim}, dim, 100) for dim in (2, 10)),
        *(("ellipsoid", instances.ellipsoid(dim), dim, 50) for dim in (2, 10, 30)),
        ("two balls", instances.two_balls(3), 3, 1),
    ):
        work, ours = f"oracle, {name}, d = {dim}", partial(jobs.oracle, arms, dim)
        yield Pair(work, "the SDP in CVXPY", ours, partial(jobs.oracle_by_cvxpy, arms, dim), reach)
        if name == "ellipsoid":
            yield Pair(work, '`method="sdp"`', ours, partial(jobs.oracle, arms, dim, "sdp"), 30)
    for dim in (100, 1000):
        work, ours = (
            f"oracle, ellipsoid, d = {dim:,}",
            partial(jobs.oracle, instances.ellipsoid(dim), dim),
        )
        yield Pair(work, "one `eigh`", ours, partial(jobs.eigh, dim), 1 / 2)


def allocation_pairs() -> Iterator[Pair]:
    ours = partial(jobs.solve, jobs.round_problem, 1000, True)
    yield Pair("τ*, cap, d = 1,000", "one `eigh`", ours, partial(jobs.eigh, 1000), 1 / 15)
    for count, dim, name, beside, reach in (
        (10_000, 10, "tau_by_cvxpy", "one CVXPY solve", 70),
        (1000, 5, "tau_by_frank_wolfe", "Frank–Wolfe", 1),
        (1000, 20, "tau_by_frank_wolfe", "Frank–Wolfe", 1),
    ):
        ours, theirs = (
            partial(jobs.solve, instances.cloud, count, dim),
            partial(jobs.tau_by, name, count, dim),
        )
        yield Pair(f"τ*, {count:,} arms, d = {dim}", beside, ours, theirs, reach)
    ours = partial(jobs.solve, jobs.surface)
    yield Pair("τ*, quadratic, 3 factors", "CVXPY on 21³ points", ours, jobs.surface_by_grid, 10)


def question_pairs() -> Iterator[Pair]:
    for dim in (2, 3, 4):
        ours, theirs = (
            partial(jobs.solve, instances.limited, dim, limit, tol=1e-4) for limit in (True, False)
        )
        yield Pair(f"τ* with a limit, quadratic, {dim} factors", "no limit", ours, theirs, 1 / 20)
    ours, theirs = partial(jobs.solve, instances.threshold, 10_000, 10), jobs.threshold_by_cvxpy
    yield Pair("a threshold, 10,000 arms, d = 10", "one CVXPY solve", ours, theirs, 50)


def design_pairs() -> Iterator[Pair]:
    for name in "DI":
        ours, theirs = (
            partial(jobs.design, instances.cube(3), name),
            partial(jobs.design_by_grid, name),
        )
        yield Pair(f"{name}, quadratic, 3 factors", "CVXPY on 21³ points", ours, theirs, 30)


def round_pairs() -> Iterator[Pair]:
    early, theirs = partial(jobs.pmca_round, 0, 100), partial(jobs.pmca_round_by_scipy, 100)
    yield Pair("PMCA round, t ≤ 100", "SciPy's optimiser", early, theirs, 200)
    late, middle = partial(jobs.pmca_round, 100_000, 500), partial(jobs.pmca_round, 1000, 500)
    # The two should be equal, and repeats of either differ by up to a tenth.
    yield Pair("PMCA round, t = 100,000", "t = 1,000", late, middle, 1 / 1.1)


def command_pairs() -> Iterator[Pair]:
    theirs = partial(jobs.command, "python", "-c", "import cvxpy")
    for words, reach in ((("--help",), 1 / 0.3), (("solve", "arc"), 1 / 2)):
        ours = partial(jobs.command, "pmca", *words)
        yield Pair(f"`pmca {' '.join(words)}`", "`import cvxpy`", ours, theirs, reach)
    for words, most in (("solve arc", 5), ("solve arc --method sdp", 10), ("solve reactor", 20)):
        ours = partial(jobs.command, "pmca", *words.split(), cold=True)
        yield Pair(f"`pmca {words}`, with no cache", "`import cvxpy`", ours, theirs, 1 / most)


def level_pairs() -> Iterator[Pair]:
    for steps, call in product((10, 100), ("ask", "status")):
        ours, theirs = (partial(jobs.study, call, each) for each in (steps, None))
        work = f"`{call}`, {6 * (steps + 1) ** 3:,} settings"
        yield Pair(work, "5 continuous factors", ours, theirs, 1 / 5)


def limit_pairs() -> Iterator[Pair]:
    for dim, call in product((2, 3), ("ask", "status")):
        ours, theirs = (partial(jobs.limited_study, call, dim, each) for each in (True, False))
        yield Pair(f"`{call}`, three limits, {dim} factors", "no limit", ours, theirs, 1 / 4)


def shape_pairs() -> Iterator[Pair]:
    for name in ("a quadratic in 6", "a cubic in 6"):
        ours, theirs = (partial(jobs.weighed_status, name, trusted) for trusted in (False, True))
        yield Pair(f"`status`, {name}, 150 runs", "`trust_model = true`", ours, theirs, 1 / 5)


PAIRS = {
    "oracles": oracle_pairs,
    "allocations": allocation_pairs,
    "questions": question_pairs,
    "designs": design_pairs,
    "rounds": round_pairs,
    "commands": command_pairs,
    "levels": level_pairs,
    "limits": limit_pairs,
    "shapes": shape_pairs,
}


def growth() -> bool:
    """Print time and memory at ten times the size. True if a million arms fit in 1 GB."""
    print("\n| Work | Size | Time | Peak MB |\n|---|---|---|---|")
    series = [
        (
            "τ*, arms in 5 dimensions",
            (10**4, 10**5, 10**6),
            lambda n: partial(jobs.solve, instances.cloud, n, 5),
        ),
        (
            "τ*, dimensions of 1,000 arms",
            (5, 50),
            lambda d: partial(jobs.solve, instances.cloud, 1000, d),
        ),
        (
            "τ*, dimensions of an ellipsoid",
            (10, 100, 1000),
            lambda d: partial(jobs.solve, jobs.round_problem, d, False),
        ),
        (
            "`simulate`, rounds on an arc",
            (10**4, 10**5, 10**6),
            lambda t: partial(jobs.simulation, t),
        ),
    ]
    fits = True
    for work, sizes, job in series:
        timings = [alone(job(size)) for size in sizes]
        fits &= all(timing.megabytes < 1000 for timing in timings)
        cells = (
            [f"{size:,}" for size in sizes],
            [show_time(timing.seconds) for timing in timings],
            [f"{timing.megabytes:.0f}" for timing in timings],
        )
        print(f"| {work} | " + " | ".join(" → ".join(cell) for cell in cells) + " |", flush=True)
    return fits


def proofs() -> bool:
    """Print what proofs cost. True if each is checked within a second, or ten times its solve."""
    print("\n| Problem | Solve | Prove | Check | Check / solve | Size | Gap |\n" + "|---" * 7 + "|")
    box = {"kind": "box", "dim": 4, "lower": -1, "upper": 1, "features": "quadratic"}
    problems = {name: (str, name) for name in ("arc", "lens", "reactor")} | {
        "ball, d = 50": (instances.with_response, {"kind": "ball", "dim": 50}, 50),
        "sphere, d = 100": (instances.with_response, {"kind": "sphere", "dim": 100}, 100),
        "dense ellipsoid, d = 50": (jobs.round_problem, 50, False),
        "10,000 arms, d = 10": (instances.cloud, 10_000, 10),
        "quadratic, 4 factors": (instances.with_response, box, 15),
    }
    met = True
    for name, arguments in problems.items():
        *seconds, size, gap = jobs.proof(*arguments)
        quick = seconds[2] <= max(1.0, 10 * seconds[0])
        ratio = f"{seconds[2] / seconds[0]:.2g}" + ("" if quick else ", **missed**")
        cells = [name, *map(show_time, seconds), ratio, f"{size / 1000:,.0f} kB", f"{gap:.1e}"]
        print("| " + " | ".join(cells) + " |", flush=True)
        met &= quick
    return met


def plot(path: Path) -> None:
    """Time against dimension, for the oracle and for τ* on an ellipsoid."""
    from matplotlib.figure import Figure

    def on_ellipsoid(job: Callable[..., Timing]) -> Callable[[int], Job]:
        return lambda dim: partial(job, instances.ellipsoid(dim), dim)

    dims = (2, 5, 10, 30, 100, 300, 1000)
    curves = [
        ("the oracle's SDP in CVXPY", "s-", dims[:4], on_ellipsoid(jobs.oracle_by_cvxpy)),
        (
            "solve: τ*, design and certificate",
            "o-",
            dims,
            lambda d: partial(jobs.solve, jobs.round_problem, d, False),
        ),
        ("maximize_quadratic", "o-", dims, on_ellipsoid(jobs.oracle)),
        ("one numpy.linalg.eigh", "k:", dims, lambda d: partial(jobs.eigh, d)),
    ]
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for label, style, sizes, job in curves:
        axes.loglog(sizes, [alone(job(d)).seconds for d in sizes], style, label=label)
    axes.set(xlabel="dimension", ylabel="seconds", title="On an off-centre ellipsoid")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nThe plot is in {path}")


def main() -> int:
    parts = [*PAIRS, "growth", "proofs", "plot"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--plot", type=Path, default=Path("out/benchmarks.png"))
    options = parser.parse_args()
    if PAIRS.keys() & options.only:
        print(HEADER)
    met = [compare(pair)[2] for name in PAIRS if name in options.only for pair in PAIRS[name]()]
    if "growth" in options.only:
        met.append(growth())
    if "proofs" in options.only:
        met.append(proofs())
    if "plot" in options.only:
        plot(options.plot)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
