"""A tight box, with proof, around a set that lies within the unit box."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import best_of
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.region.over_boxes import over_boxes
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Box
from pmca_sdp.sets.system import EmptyError, System


def linear_bound(system: System, direction: Array) -> tuple[float, Array]:
    """A proved bound on direction·u over the linear sides in the unit box; −∞ if they conflict.

    With it comes the point that the solver proposed, if any, as a row.
    """
    from scipy.optimize import linprog

    size, nowhere = float(np.abs(direction).sum()), np.empty((0, len(direction)))
    if size == 0 or len(system.rows) == 0:
        return size, nowhere
    slopes: Any = sp.csr_array(system.rows[:, 1:])
    constants = system.rows[:, 0] + system.row_errors
    options: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    answer = linprog(-direction / size, -slopes, constants, bounds=(-1, 1), options=options)
    target = direction / size
    if answer.status == 2:
        # The least loosening of the sides has multipliers that prove the conflict.
        loosened: Any = sp.hstack([-slopes, sp.csr_array(-np.ones((len(constants), 1)))])
        bounds = [(-1.0, 1.0)] * len(direction) + [(0.0, math.inf)]
        cost = np.append(np.zeros_like(direction), 1.0)
        answer, target = linprog(cost, loosened, constants, bounds=bounds), np.zeros_like(direction)
    if answer.status != 0:
        return size, nowhere
    weights = np.maximum(-answer.ineqlin.marginals, 0.0)
    bound = weights @ constants + np.abs(target + weights @ slopes).sum()
    bound += rounding_bound(int(np.count_nonzero(weights))) * (
        1 + weights @ np.abs(system.rows).sum(axis=1)
    )
    if not target.any():
        return -math.inf if bound < 0 else size, nowhere
    return min(size, size * float(bound)), np.array([answer.x])


def tight_box(system: System, anchors: Array, options: Options, nodes: int = 1) -> Box:
    """A proved box within the unit box. An end that a known point nearly reaches is left alone."""
    ends = np.ones((2, system.dim))
    for side, sign in enumerate((-1.0, 1.0)):
        for axis in range(system.dim):
            if options.expired:
                break
            if not len(anchors) or (sign * anchors[:, axis]).max() < 0.9:
                direction = sign * np.eye(1, system.dim, axis)[0]
                ends[side, axis] = _extent(system, direction, anchors, options, nodes)
    if np.any(ends.sum(axis=0) < 0):
        raise EmptyError
    return -ends[0], ends[1]


def _extent(
    system: System, direction: Array, anchors: Array, options: Options, nodes: int
) -> float:
    if len(system.grams) == 0:
        return linear_bound(system, direction)[0]
    gram = Gram.along(direction)
    best, width = None, 1.0
    if len(anchors):
        best = best_of(gram, anchors)
        best = best_of(gram, local_maxima(system, gram, best.point[None], options))
        width = float(np.ptp(anchors @ direction))
    goal = Goal(absolute=max(width / 10, 1e-14), nodes=nodes)
    return min(1.0, over_boxes(system, gram, best, goal, options).bound)
