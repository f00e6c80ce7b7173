"""A tight box, with proof, around a set that lies within the unit box."""

import math

import numpy as np

from pmca_sdp.oracles.lagrange.dual import is_within_reach
from pmca_sdp.oracles.lagrange.slabs import over_slabs
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import best_of
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.region.over_boxes import LARGEST_SECOND, over_boxes
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Box
from pmca_sdp.sets.region.linear import linear_bound
from pmca_sdp.sets.system import EmptyError, System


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
                if ends[:, axis].sum() < 0:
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
    if best is not None and is_within_reach(system.dim, len(system.grams)):
        best = found = over_slabs(system, math.sqrt(system.dim), gram, best, goal, options)
        if goal.met(found.value, found.bound) or math.comb(system.dim + 2, 2) > LARGEST_SECOND:
            return min(1.0, found.bound)
    return min(1.0, over_boxes(system, gram, best, goal, options).bound)
