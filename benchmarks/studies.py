"""Runs to the verdict `stop` for a study, beside two classical designs, under each stopping rule.

    python -m benchmarks.studies [--studies 120] [--factors 2 3 6] [--jobs N]

Each seed draws a quadratic surface on [−1, 1]ᵈ. σ is unknown to all three methods. The study uses
its default batches and looks after each one. The classical designs are run in order, over and over,
with a look whenever the runs have grown by a tenth, or by the study's smallest batch if that is
more. They stop as soon as the rule is met, and are spared the check runs that the study makes.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import pmca_sdp as pm
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.study.joint import Joint
from pmca_sdp.sweeps.workers import local_workers
from validation.support import surfaces
from validation.support.bench import Bench
from validation.support.surfaces import EPSILON, SHAPES, Truth

RULES = ("guarded", "sharp", "proved")
#: The most that a study's median runs may be, as a share of those under `guarded`.
REACH = {"sharp": 0.6, "proved": 1.4}


@cache
def composite(dim: int) -> np.ndarray:
    """The face-centred central composite design, with three centre runs."""
    corners = list(itertools.product((-1.0, 1.0), repeat=dim))
    return np.vstack([corners, np.zeros((3, dim)), np.eye(dim), -np.eye(dim)])


@cache
def determinant_optimal(dim: int) -> np.ndarray:
    """A D-optimal design on three levels, twice the size of the composite one, in two halves."""
    lattice = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=dim)))
    arms, runs = {"kind": "finite", "points": lattice, "features": "quadratic"}, np.empty((0, dim))
    for _ in range(2):
        half = pm.design(arms, existing=runs).round(len(composite(dim)))
        runs = np.vstack(
            [runs, np.random.default_rng(0).permutation(half.points.repeat(half.counts, 0))]
        )
    return runs


def repeating(design: Callable[[int], np.ndarray]) -> Callable[[Joint], np.ndarray]:
    def next_runs(fit: Joint) -> np.ndarray:
        (made, dim), rank = fit.layout.settings.shape, fit.surface.space.rank
        count = max(3, math.ceil(rank / 2), made // 10) if made else len(composite(dim))
        return design(dim)[np.arange(made, made + count) % len(design(dim))]

    return next_runs


METHODS = {
    "study": None,
    "central composite": repeating(composite),
    "D-optimal": repeating(determinant_optimal),
}


def trial(method: str, dim: int, rule: str, seed: int) -> tuple[float, bool, bool]:
    """The runs to stop, whether the stop was wrong, and whether the model was rejected."""
    shapes, noise = np.random.default_rng([dim, seed]).spawn(2)
    truth = Truth(dim, SHAPES[seed % len(SHAPES)], shapes)
    ending = surfaces.run_study(
        surfaces.box(dim), surfaces.noisy(truth, noise), rule, METHODS[method]
    )
    wrong = ending.verdict == "stop" and truth(ending.best) < truth.maximum() - EPSILON
    return surfaces.runs_to_stop(ending), bool(wrong), ending.verdict == "model rejected"


def _shown(runs: float) -> str:
    return f"{runs:,.0f}" if math.isfinite(runs) else f"over {surfaces.CAP:,}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=120, help="in 2 factors; fewer in more")
    parser.add_argument("--factors", type=int, nargs="+", default=[2, 3, 6])
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options, missed = parser.parse_args(), False
    columns = ["Factors", "Design", "Rule", "Studies", "Median runs", "Of `guarded`'s"]
    columns += ["90th percentile", "Wrong", "Rejected"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    with one_thread(), local_workers(options.jobs) as workers:
        for dim, method, rule in itertools.product(options.factors, METHODS, RULES):
            count = len(SHAPES) * math.ceil(options.studies / max(dim - 1, 1) / len(SHAPES))
            rows = Bench(Path(), workers=workers).map(
                partial(trial, method, dim, rule), range(count)
            )
            runs, wrong, rejected = np.array(rows).T
            median, high = np.quantile(runs, [0.5, 0.9], method="higher")
            if rule == "guarded":
                guarded = median
            short = method == "study" and not median <= REACH.get(rule, 1) * guarded
            missed |= short
            share = f"{median / guarded:.2f}" * math.isfinite(median) + ", **missed**" * short
            cells = [dim, method, f"`{rule}`", count, _shown(median), share, _shown(high)]
            cells += [int(wrong.sum()), int(rejected.sum())]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
