"""Heuristics that find points of a system: feasible ones, and local maxima."""

import math
from collections.abc import Callable

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.local.ascent import Quotient, ascend_all
from pmca_sdp.oracles.objectives import Objective, Ratio, Score, evaluate, gradients, order_of
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import LARGEST_NEWTON, batches, restored
from pmca_sdp.sets.system import System


def local_maxima(system: System, objective: Objective, starts: Array, options: Options) -> Array:
    """The local maximum above each feasible start. Those left at the time limit stay put."""
    if system.dim > LARGEST_NEWTON:
        return gradient_steps(
            lambda points: restored(system, points, options), objective, starts, options
        )
    ratio = as_quotient(objective, system.dim)
    points = np.array(starts, order="C")
    for chunk in batches(system, len(points)):
        if chunk.start and options.expired:
            break
        points[chunk] = ascend_all(
            ratio, system.rows, system.grams, points[chunk], options.flat, options.rough
        )
    return points


def gradient_steps(
    project: Callable[[Array], Array], objective: Objective, starts: Array, options: Options
) -> Array:
    """Projected gradient steps from each start, which cost little in many dimensions."""
    points, values = starts.copy(), evaluate(objective, starts)
    steps = np.full(len(points), 4 * math.sqrt(points.shape[1]))
    for _ in range(200):
        moving = np.flatnonzero(steps > 1e-9)
        if options.expired or len(moving) == 0:
            break
        slopes = gradients(objective, points[moving])
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        trials = project(points[moving] + steps[moving, None] * slopes)
        found = evaluate(objective, trials)
        better = found > values[moving] + 1e-13 * np.abs(values[moving])
        points[moving[better]], values[moving[better]] = trials[better], found[better]
        steps[moving] *= np.where(better, 2.0, 1 / 16)
    return points


def as_quotient(objective: Objective, dim: int) -> Quotient:
    """The objective as the compiled search takes it, less any constant."""
    indices = Terms.complete(dim, order_of(objective)).indices
    if isinstance(objective, Score):
        rows, ell = objective.homogeneous
        return rows, np.ones(len(rows)), ell[None], np.ones(1), indices
    if isinstance(objective, Ratio):
        return *_squares(objective.top), *_squares(objective.bottom), indices
    varying = objective.copy()
    varying[0, 0] = 0.0
    return *_squares(varying), np.eye(1, dim + 1), np.ones(1), indices


def _squares(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    kept = np.abs(values) >= EPS * np.abs(values).max()
    return np.ascontiguousarray((vectors * np.sqrt(np.abs(values))).T[kept]), np.sign(values[kept])
