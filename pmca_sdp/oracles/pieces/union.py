"""The oracle of a union, whose maximum is the highest of its parts'."""

import math

import numpy as np

from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.oracle import Loss
from pmca_sdp.oracles.pieces.part import Composite
from pmca_sdp.oracles.scan import maximize_among
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.pieces.union import Union


class UnionOracle(Composite):
    """Each start is searched from within the part that is nearest to it."""

    geometry: Union

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        union, parts = self.geometry, self.geometry.parts
        if (corners := objective.corners_of(union)) is not None:
            options.trail.took("vertices")
            return maximize_among(objective, corners, union.radius)
        near = {} if hints is None else {k: w for k, _, w in union.shared_out(hints)}
        best, bound = Peak.none(union.dim), -math.inf
        if near:
            best = best_of(objective, np.vstack([parts[k].inset(w) for k, w in near.items()]))
        for k, part in enumerate(parts):
            # Once a value is high enough for the caller, any bound will do.
            share = options.share(0.0 if best.value > goal.above else 2 / (len(parts) - k + 1))
            found = self.of_part(part).maximize(objective, goal, share, best.value, near.get(k))
            best, bound = max(best, found, key=lambda peak: peak.value), max(bound, found.bound)
        return best.bounded_by(bound)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        near, found = {k: w for k, _, w in self.geometry.shared_out(starts)}, []
        for k, part in enumerate(self.geometry.parts):
            own = near[k] if k in near else part.geometry.outline(1, np.random.default_rng(0))[:1]
            found.append(self.of_part(part).peaks(objective, own, options))
        return np.vstack(found)

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        points = starts.copy()
        for k, rows, w in self.geometry.shared_out(starts):
            points[rows] = self.of_part(self.geometry.parts[k]).climb(objective, w, options)
        return points

    def descend(
        self, loss: Loss, start: Array, tol: float, step: float = 1.0, most: int = 100
    ) -> Array:
        for k, _, (w,) in self.geometry.shared_out(start[None]):
            return self.of_part(self.geometry.parts[k]).descend(loss, w, tol, step, most)
        return start
