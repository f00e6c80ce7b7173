"""Dinkelbach's method: a ratio of quadratics through a sequence of quadratic oracle calls."""

import math
from collections.abc import Callable

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import Objective, Quotient, best_of
from pmca_sdp.oracles.objectives.ratio import Ratio
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

#: The certified maximum of a quadratic, given a goal, options and points of the set.
QuadraticOracle = Callable[[Gram, Goal, Options, Array], Optimum]


def dinkelbach(
    oracle: QuadraticOracle,
    quotient: Quotient,
    start: Array,
    goal: Goal,
    options: Options,
    known: float = -math.inf,
) -> tuple[Optimum, list[float]]:
    """Maximise A/B, where B ≥ floor > 0, and return the successive values too.

    Each step maximises A − q·B and moves q to the ratio there. If that maximum is at most δ ≥ 0,
    the ratio is at most q + δ/floor. The last step aims just above the best value, where the
    maximum is negative and the oracle's own gap is not divided by the floor. `known` is a value
    already reached elsewhere.
    """
    top, bottom, floor = quotient
    options.trail.took("Dinkelbach's method")

    def ratio(point: Array) -> float:
        return float(Ratio(top, bottom, floor, 1)(point[None])[0])

    best, iterates, bound, lead = start, [max(ratio(start), known)], math.inf, 0.0
    for _ in range(100):
        value = iterates[-1]
        level, gap = value + lead, goal.gap(value)
        rounding = rounding_bound(2) * float(
            np.linalg.norm(top) + abs(level) * np.linalg.norm(bottom)
        )
        wanted = Goal(relative=1e-3, absolute=gap * floor / 4, below=-rounding)
        step = oracle(Gram(top - level * bottom), wanted, options, best[None])
        bound = min(bound, level + max(0.0, step.bound + rounding * (1 + len(best))) / floor)
        found = ratio(step.point)
        if found > value:
            best = step.point
            iterates.append(found)
        stalled = found <= value + gap / 100
        if goal.met(iterates[-1], bound) or options.expired or (stalled and lead > 0):
            break
        lead = max(0.7 * gap, math.ulp(value)) if stalled else 0.0
    return Optimum(best, iterates[-1], max(bound, iterates[-1])), iterates


def through_quadratics(
    oracle: Oracle, objective: Objective, goal: Goal, options: Options, starts: Array
) -> Optimum:
    """An objective of degree one, by a set's own oracle for quadratics."""
    start = best_of(objective, starts).point
    return dinkelbach(oracle.maximize, objective.quotient, start, goal, options)[0]
