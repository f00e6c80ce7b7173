"""The oracle of a finite set: a scan."""

import numpy as np

from pmca_sdp.oracles.objectives.objective import Objective, highest, scan
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.finite import Finite


def maximize_among(objective: Objective, points: Array, radius: float) -> Optimum:
    """The best point of a list, and a bound that allows for rounding."""
    values = scan(objective, points)
    index = int(np.argmax(values))
    value = float(values[index])
    return Optimum(points[index], value, objective.rounded_up(value, radius))


class Scan(Oracle):
    """Every point is tried."""

    geometry: Finite

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        options.trail.took("scan")
        return maximize_among(objective, self.geometry.points, self.geometry.radius)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        return highest(objective, self.geometry.points, 20 + 2 * self.geometry.dim)

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        score = Score.square(form[None], degree)
        size = np.linalg.norm(form) * (1 + self.geometry.radius) ** degree
        if scan(score, self.geometry.points).max() <= (size * self.geometry.tolerance) ** 2:
            return None
        return highest(score, self.geometry.points, 3)
