"""Seeded simulations on the bench's workers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pmca_sdp as pm
from pmca_sdp.online.simulation import Simulation
from pmca_sdp.problem.problem import Problem
from validation.support.bench import Bench


def simulations(
    bench: Bench, pairs: Sequence[tuple[Problem, Any]], seeds: int, rounds: int, **options: Any
) -> list[list[Simulation]]:
    """For each problem and policy, one simulation a seed, with its measurements but no runs."""
    tasks = [
        (problem, {"policy": policy, "seed": seed, "rounds": rounds, **options})
        for problem, policy in pairs
        for seed in range(seeds)
    ]
    runs = bench.map(_simulate, tasks)
    return [runs[k : k + seeds] for k in range(0, len(runs), seeds)]


def _simulate(task: tuple[Problem, dict[str, Any]]) -> Simulation:
    run = pm.simulate(task[0], **task[1])
    return replace(run, points=run.points[:0].copy(), rewards=run.rewards[:0].copy())
