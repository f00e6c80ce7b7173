"""Local maxima over a system. They prove nothing."""

import math
from collections.abc import Callable

import numpy as np

from pmca_sdp.oracles.local.ascent import SquaresRatio, ascend_all
from pmca_sdp.oracles.objectives.objective import Objective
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
    ratio = as_squares(objective, system.dim)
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
    points, values = starts.copy(), objective(starts)
    steps = np.full(len(points), 4 * math.sqrt(points.shape[1]))
    for _ in range(200):
        moving = np.flatnonzero(steps > 1e-9)
        if options.expired or len(moving) == 0:
            break
        slopes = objective.gradients(points[moving])
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-300)
        trials = project(points[moving] + steps[moving, None] * slopes)
        found = objective(trials)
        better = found > values[moving] + 1e-13 * np.abs(values[moving])
        points[moving[better]], values[moving[better]] = trials[better], found[better]
        steps[moving] *= np.where(better, 2.0, 1 / 16)
    return points


def as_squares(objective: Objective, dim: int) -> SquaresRatio:
    """The objective as the compiled search takes it."""
    top, bottom = objective.squares
    return *top, *bottom, Terms.complete(dim, objective.degree).indices
