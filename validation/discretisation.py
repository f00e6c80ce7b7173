"""Finer grids converge to the SDP's τ*, at a cost that grows with the dimension.

A grid bounds τ* from neither side, so errors are taken without their sign.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.problem.problem import Problem
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_most, reported

TOLERANCE = 0.01
# Each solve is certified to 1e-6, so a difference below this is not the grid's.
_RESOLUTION = 2e-6


def sphere(dim: int) -> Problem:
    """A unit sphere off the origin, where uniform sampling is not optimal."""
    axes = np.eye(dim)
    arms = {"kind": "sphere", "dim": dim, "center": axes[1] / 2}
    return pm.load_problem({"epsilon": 0.05, "theta": axes[0], "arms": arms})


def timed(call: Callable[[], Any]) -> tuple[float, float]:
    """The τ* of a solve, and its CPU seconds."""
    start = time.process_time()
    return call().tau, time.process_time() - start


def series(task: tuple[Problem, tuple[int, ...], Callable[..., Any]]) -> list[tuple[float, float]]:
    """τ* and seconds for the SDP, and then for each size of grid."""
    problem, sizes, on_grid = task
    calls = [partial(pm.solve, problem, method="sdp")]
    calls += [partial(on_grid, problem, size=size) for size in sizes]
    # The first call of each kind loads its code, which is no part of its cost.
    for call in calls[:2]:
        call()
    return [timed(call) for call in calls]


def validate(
    bench: Bench, problem: Problem | None = None, *, on_grid: Callable[..., Any] = pm.reference
) -> list[Check]:
    """Refine the grid, by default on one of the paper's arcs and on spheres of growing d."""
    subjects = {"problem": problem}
    if problem is None:
        spheres = {f"sphere, d = {d}": sphere(d) for d in bench.size((3, 5, 8, 12), (3,))}
        subjects = {"arc": problems.arc(0.2, 1.0), **spheres}
    else:
        problems.solved(problem)
    sizes = bench.size((100, 300, 1000, 3000, 10_000, 30_000, 100_000), (100, 1000, 5000))
    figure, (left, right) = drawing.panels(
        "Grids converge to the SDP's τ*",
        [
            ("grid points", "|grid's τ* / SDP's τ* − 1|", "Error"),
            ("grid points", "CPU seconds", "Cost; the SDP's is dotted"),
        ],
    )
    checks = []
    measured = bench.map(series, [(subject, sizes, on_grid) for subject in subjects.values()])
    for name, rows, colour in zip(subjects, measured, drawing.COLOURS, strict=False):
        values, seconds = np.transpose(rows)
        errors = np.maximum(np.abs(values[1:] / values[0] - 1), _RESOLUTION)
        limit = min(TOLERANCE, max(errors[0] / 5, _RESOLUTION))
        claim = f"{name}: error at {sizes[-1]:,} points, from {errors[0]:.1e} at {sizes[0]}"
        checks.append(at_most(claim, errors[-1], limit, ".1e"))
        if (enough := np.flatnonzero(errors <= TOLERANCE)).size:
            k = enough[0]
            cost = f"{seconds[k + 1]:.2f} s at {sizes[k]:,} points"
            checks.append(reported(f"{name}: cost of 1%", cost, f"SDP: {seconds[0]:.2f} s"))
        left.loglog(sizes, errors, "o-", color=colour, markersize=4, label=name)
        right.loglog(sizes, seconds[1:], "o-", color=colour, markersize=4)
        right.axhline(seconds[0], linestyle=":", color=colour)
    left.axhline(_RESOLUTION, label="solvers' tolerance", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "discretisation")
    return checks


if __name__ == "__main__":
    sys.exit(main({"discretisation": validate}))
