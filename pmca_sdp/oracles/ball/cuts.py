"""A ball under several cuts, in many dimensions, folded into the few that matter.

The cuts' normals, an objective's slopes, and what its curvature makes of those often span few
directions. Across all the others a point matters by its length alone, and does best along the top
eigenvector there. One coordinate then stands for them all.
"""

import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.region.oracle import RegionOracle
from pmca_sdp.oracles.region.over_boxes import LARGEST_MOMENTS
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.cut_ball import CutBall, basis_rounding, lost_across

_MOST_SPECIAL = 12
# A vector adds a direction if this share of it is new. What is left out is allowed for.
_NEW = 1e-10


class CutBallOracle(RegionOracle):
    """It folds the set where the objective allows, and takes it as any region otherwise."""

    geometry: CutBall

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        ball = self.geometry
        fold = None if options.sdp else _Fold.of(ball, objective)
        if fold is None:
            return super().maximize(objective, goal, options, hints)
        found = RegionOracle(ball.folded(fold.basis)).maximize(fold.objective, goal, options)
        points = feasible_near(ball.system, found.point[None] @ fold.basis)
        best = best_of(objective, np.vstack([points, ball.anchors[:1]]))
        bound = found.bound + fold.share * abs(found.bound) + fold.error
        in_the_way = not goal.met(best.value, bound) and goal.met(best.value, found.bound)
        if in_the_way and ball.dim < LARGEST_MOMENTS:
            # Only what the fold leaves out is lacking, and the whole set is small enough to relax.
            best = whole = super().maximize(objective, goal, options, best.point[None])
            bound = min(bound, whole.bound)
        return best.bounded_by(bound)


@dataclass(frozen=True, eq=False)
class _Fold:
    """At each u, an objective is at most this at u's image, plus a `share` of it and an `error`."""

    basis: Array
    objective: Objective
    share: float
    error: float

    @staticmethod
    def of(ball: CutBall, objective: Objective) -> "_Fold | None":
        if objective.degree > 1 or (objective.gram is None and objective.homogeneous is None):
            return None
        gram, fraction = objective.quotient.top, objective.homogeneous
        if fraction is None:
            ell, size = np.eye(1, len(gram))[0], float(np.linalg.norm(gram))
        else:
            rows, ell = fraction
            size = float(np.sum(rows**2)) * (1 + len(rows) / len(ell))
        square, scale = gram[1:, 1:], float(np.abs(gram).max()) or 1.0
        special = _joined(square[:0], np.vstack([ball.normals, ell[1:] / np.abs(ell).max()]))
        special, before = _joined(special, gram[:1, 1:] / scale), 0
        while before < len(special) <= min(_MOST_SPECIAL, ball.dim - 2):
            special, before = _joined(special, special @ square / scale), len(special)
        if len(special) > before:
            return None
        others = np.linalg.qr(special.T, mode="complete")[0][:, len(special) :]
        top = others @ np.linalg.eigh(others.T @ square @ others)[1][:, -1]
        basis = np.vstack([special, top])
        chart, rounding = homogeneous(0 * top, basis.T), basis_rounding(basis)
        # Both u and its image have a part across, which meets the rest through the coupling alone.
        coupling = norm2(special @ square @ others) + np.linalg.norm(gram[0, 1:] @ others)
        error = float(4 * coupling + 4 * rounding * size)
        if fraction is None:
            return _Fold(basis, Gram(chart.T @ gram @ chart), 0.0, error)
        floor = math.sqrt(objective.quotient.floor)
        lost = float(lost_across(ell[None, 1:], basis, rounding)[0])
        if not lost < floor / 100:
            return None
        small = Score.of_fraction(rows @ chart, ell @ chart, floor - lost, 1)
        return _Fold(basis, small, 3 * lost / floor + rounding_bound(0), error / floor**2)


def _joined(basis: Array, vectors: Array) -> Array:
    """Orthonormal rows that also span the vectors, which are of order one at most."""
    for _ in range(2):
        vectors = vectors - vectors @ basis.T @ basis
    _, sizes, new = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(np.linalg.qr(np.vstack([basis, new[sizes > _NEW]]).T)[0].T)
