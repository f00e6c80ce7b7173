"""Lemma F.4: after n steps of Algorithm 2, the projection's error is at most c·k̄²/(n + 2).

The lemma's error is the largest 2·(X − Πₙ)·(W − Πₙ) over X in 𝒱, which one oracle call gives. It
is taken at its worst over many matrices W, both inside 𝒱 and outside it.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

from pmca_sdp.drawing import style
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.oracles.quick import argmax_quadratic
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.projection import Atoms, project
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, reported
from validation.support.rates import decay_rate

# The bound's exponent is 1. The worst error is a jagged curve, and its fit wanders by this much.
FIT_ERROR = 0.1


def errors(
    problem: Problem, counts: Array, matrices: int, fixed_steps: bool, algorithm: Callable[..., Any]
) -> Array:
    """The lemma's error in units of k̄², with a row for each W and a column for each n."""
    space, rng = space_of(problem), np.random.default_rng(0)
    pool, rank = Pool(space.arms), space.rank
    # The lemma's norm is that of the user's own features, which `change` takes ψ to.
    change = np.array(triangle(space.colour), order="C")

    def extreme(prices: Array) -> Array:
        point = change @ argmax_quadratic(pool.side, change.T @ prices @ change)[1]
        return np.outer(point, point)

    def symmetric() -> Array:
        square = rng.standard_normal((rank, rank))
        return (square + square.T) / np.linalg.norm(square + square.T)

    largest = np.trace(extreme(np.eye(rank)))
    rows = np.zeros((matrices, len(counts)))
    for row, offset in zip(rows, np.resize([0.0, 0.03, 0.3], matrices), strict=True):
        corners = np.array([extreme(symmetric()) for _ in range(2 * rank)])
        target = np.tensordot(rng.dirichlet(np.ones(2 * rank)), corners, 1)
        target += offset * largest * symmetric()
        current, used = extreme(symmetric()), 1
        atoms = Atoms.start(counts[-1] + 2, problem.arms.dim, current.copy())
        for k, (first, last) in enumerate(pairwise([0, *counts.tolist()])):
            used, _ = algorithm(
                pool.side, change, target, current, atoms, used, first, last, fixed_steps, 0.0, 0.0
            )
            pull = target - current
            row[k] = 2 * np.vdot(pull, extreme(pull) - current) / largest**2
    return rows


def validate(
    bench: Bench, problem: Problem | None = None, *, algorithm: Callable[..., Any] = project
) -> list[Check]:
    """Fit the rate with the lemma's steps 2/(i + 1), and with the line search that PMCA uses."""
    subject = problems.or_default(problem)
    most, matrices = bench.size((4096, 60), (512, 15))
    counts = np.unique(np.geomspace(2, most, 34).round().astype(int))
    figure, (axes,) = drawing.panels(
        "Lemma F.4: the projection's error",
        [("Frank–Wolfe steps n", "error / k̄²", f"The worst of {matrices} matrices")],
    )
    fixed, searched = (
        errors(subject, counts, matrices, fixed_steps, algorithm).max(axis=0)
        for fixed_steps in (True, False)
    )
    sizes, constant = counts + 2.0, float(np.max(fixed * (counts + 2)))
    axes.loglog(counts, np.maximum(fixed, 1e-16), color=style.BLUE, label="steps 2/(i + 1)")
    axes.loglog(counts, np.maximum(searched, 1e-16), color=style.ORANGE, label="line search")
    axes.loglog(counts, constant / sizes, label=f"{constant:.2g}/(n + 2)", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "projection")
    return [
        at_least("p in error ≈ n^−p, proved 1", decay_rate(sizes, fixed, 16), 1 - FIT_ERROR, ".3f"),
        reported(f"the least c that holds up to n = {most:,}", f"{constant:.3g}", "a constant"),
        reported("p with the line search", f"{decay_rate(sizes, searched, 16):.3f}"),
    ]


if __name__ == "__main__":
    sys.exit(main({"projection": validate}))
