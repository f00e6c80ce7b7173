"""A ball under several cuts, in many dimensions, folded into the few that matter.

The cuts' normals, an objective's slopes, and what its curvature makes of those often span few
directions. Across all the others a point matters by its length alone, and does best along the top
eigenvector there. One coordinate then stands for them all.
"""

import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.oracles.objectives import Goal, Objective, Optimum, Score, best_of
from pmca_sdp.oracles.region.branching import LARGEST_MOMENTS
from pmca_sdp.oracles.region.region import Region
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Frame, homogeneous
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.system import System

_MOST_SPECIAL = 12
# A vector adds a direction if this share of it is new. What is left out is allowed for.
_NEW = 1e-10


class CutBall(Region):
    """A region whose one curved side is ‖u‖ ≤ 1, or a hair within that, and which has room."""

    roomy = True

    @property
    def normals(self) -> Array:
        """The directions of the cuts, as rows."""
        return self.system.rows[:, 1:]

    def folded(self, basis: Array) -> Region:
        """The set in the coordinates of orthonormal rows. The last stands for all that is left.

        So the last entry of u's image is its length outside the other rows. The sides' errors
        cover the image of every u of this set.
        """
        system, chart, size = self.system, homogeneous(0 * basis[0], basis.T), len(basis)
        rounding, gram = _rounding(basis), system.grams[0]
        curvature = float(np.trace(gram[1:, 1:])) / self.dim
        basis_error = norm2(gram[1:, 1:] - curvature * np.eye(self.dim)) + 2 * np.linalg.norm(
            gram[0, 1:]
        )
        small = System(
            system.rows @ chart,
            np.diag(np.append(gram[0, 0], np.full(size, curvature)))[None],
            system.row_errors + _lost(self.normals, basis, rounding),
            system.gram_errors + basis_error + rounding * abs(curvature),
        )
        starts = np.vstack(
            [self.anchors[:1] @ basis.T, np.random.default_rng(0).normal(size=(40, size))]
        )
        return Region(
            Frame.diagonal(np.zeros(size), np.ones(size)), small, feasible_near(small, starts)
        )

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        fold = None if options.sdp else _Fold.of(self, objective)
        if fold is None:
            return super().maximize(objective, goal, options, hints)
        found = self.folded(fold.basis).maximize(fold.objective, goal, options)
        points = feasible_near(self.system, found.point[None] @ fold.basis)
        best = best_of(objective, np.vstack([points, self.anchors[:1]]))
        bound = found.bound + fold.share * abs(found.bound) + fold.error
        in_the_way = not goal.met(best.value, bound) and goal.met(best.value, found.bound)
        if in_the_way and self.dim < LARGEST_MOMENTS:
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
        if isinstance(objective, np.ndarray):
            gram, ell, floor = objective, np.eye(1, len(objective))[0], 1.0
            size = float(np.linalg.norm(gram))
        elif isinstance(objective, Score) and objective.degree == 1:
            (rows, ell), floor = objective.homogeneous, objective.floor
            gram, size = rows.T @ rows, float(np.sum(rows**2)) * (1 + len(rows) / len(ell))
        else:
            return None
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
        chart, rounding = homogeneous(0 * top, basis.T), _rounding(basis)
        # Both u and its image have a part across, which meets the rest through the coupling alone.
        coupling = norm2(special @ square @ others) + np.linalg.norm(gram[0, 1:] @ others)
        error = float(4 * coupling + 4 * rounding * size)
        if isinstance(objective, np.ndarray):
            return _Fold(basis, chart.T @ gram @ chart, 0.0, error)
        lost = float(_lost(ell[None, 1:], basis, rounding)[0])
        if not lost < floor / 100:
            return None
        small = Score(-rows @ chart, -ell @ chart, 0.0, np.zeros(len(basis) + 1), floor - lost, 1)
        return _Fold(basis, small, 3 * lost / floor + rounding_bound(0), error / floor**2)


def _joined(basis: Array, vectors: Array) -> Array:
    """Orthonormal rows that also span the vectors, which are of order one at most."""
    for _ in range(2):
        vectors = vectors - vectors @ basis.T @ basis
    _, sizes, new = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(np.linalg.qr(np.vstack([basis, new[sizes > _NEW]]).T)[0].T)


def _rounding(basis: Array) -> float:
    """The relative error of a product with the basis, which is orthonormal only to rounding."""
    basis_error = float(np.linalg.norm(basis @ basis.T - np.eye(len(basis))))
    return 4 * (basis_error + math.sqrt(len(basis)) * rounding_bound(basis.shape[1]))


def _lost(slopes: Array, basis: Array, rounding: float) -> Array:
    """By how much each linear function can differ between u and its image."""
    across = np.linalg.norm(slopes - slopes @ basis[:-1].T @ basis[:-1], axis=1)
    return np.asarray(2 * across + rounding * np.linalg.norm(slopes, axis=1))
