"""The oracle of a hull whose facets are too many to list."""

import math

import numpy as np

from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.pieces.part import Composite, crude_bound_in
from pmca_sdp.oracles.scan import Scan
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.trail import TOO_LARGE
from pmca_sdp.sets.pieces.hull import Hull
from pmca_sdp.sets.pieces.part import Inset


class HullOracle(Composite):
    """Convex objectives peak at a vertex. Others are maximised over the vertices' weights."""

    geometry: Hull

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        hull = self.geometry
        if objective.is_convex:
            return Scan(hull.vertices).maximize(objective, goal, options)
        if hull.mixtures is not None:
            return self.of_part(hull.mixtures).maximize(objective, goal, options)
        box = Inset(np.zeros(hull.dim), hull.radius * np.eye(hull.dim), 0.0, math.sqrt(hull.dim))
        best = best_of(objective, self.peaks(objective, hull.vertices.points, options))
        options.trail.took("coefficients")
        options.trail.obstacle = TOO_LARGE
        return best.bounded_by(crude_bound_in(box, objective))

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        hull = self.geometry
        found = Scan(hull.vertices).peaks(objective, starts, options)
        if objective.is_convex:
            return found
        if hull.mixtures is None:
            cloud = np.vstack([starts, hull.sample(1000, np.random.default_rng(0))])
            return np.vstack([found, highest(objective, cloud, len(found))])
        none = np.empty((0, hull.mixtures.geometry.dim))
        return np.vstack([found, self.of_part(hull.mixtures).peaks(objective, none, options)])
