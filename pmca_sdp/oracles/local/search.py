"""Local maxima over a system. They prove nothing."""

import math

import numpy as np

from pmca_sdp.oracles.local.ascent import SquaresRatio, ascend_all
from pmca_sdp.oracles.local.gradient import Pace, Projection, ascended
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices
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
    project: Projection, objective: Objective, starts: Array, options: Options
) -> Array:
    """Projected gradient steps from each start, which cost little in many dimensions."""

    def evaluate(rows: Indices, points: Array) -> tuple[Array, Array]:
        return objective(points), objective.gradients(points)

    pace = Pace(first=math.inf, steps=200, fine=1e-13, convex=objective.is_convex)
    return ascended(evaluate, project, starts, pace, options)


def as_squares(objective: Objective, dim: int) -> SquaresRatio:
    """The objective as the compiled search takes it."""
    top, bottom = objective.squares
    return *top, *bottom, Terms.complete(dim, objective.degree).indices
