"""A geometry of our own: an interval of one variable, whose scores peak at its ends."""

import numpy as np

from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.objective import best_of
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry


class Segment(Geometry):
    set_error, radius = 1e-16, 1.0

    def __init__(self, lower, upper):
        self.frame = Frame.diagonal(np.array([upper + lower]) / 2, np.array([upper - lower]) / 2)

    def project(self, points):
        return np.clip(points, -1.0, 1.0)

    def sample(self, count, rng):
        return rng.uniform(-1, 1, (count, 1))


class Ends(Oracle):
    def maximize(self, objective, goal, options, hints=None):
        peak = best_of(objective, np.array([[-1.0], [1.0]]))
        return peak.bounded_by(peak.value + 1e-14 * abs(peak.value))


oracle_of.register(Segment, Ends)


def recognise(arms):
    if arms.kind == "box" and arms.dim == arms.terms.degree == len(arms.constraints) == 1:
        return Segment(arms.constraints[0].lower, arms.constraints[0].upper)
    return None
