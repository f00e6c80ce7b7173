"""A ball under several cuts, and its image in the few directions that matter."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.frame import Frame, homogeneous
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.system import System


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
        rounding, gram = basis_rounding(basis), system.grams[0]
        curvature = float(np.trace(gram[1:, 1:])) / self.dim
        basis_error = norm2(gram[1:, 1:] - curvature * np.eye(self.dim)) + 2 * np.linalg.norm(
            gram[0, 1:]
        )
        small = System(
            system.rows @ chart,
            np.diag(np.append(gram[0, 0], np.full(size, curvature)))[None],
            system.row_errors + lost_across(self.normals, basis, rounding),
            system.gram_errors + basis_error + rounding * abs(curvature),
        )
        starts = np.vstack(
            [self.anchors[:1] @ basis.T, np.random.default_rng(0).normal(size=(40, size))]
        )
        return Region(
            Frame.diagonal(np.zeros(size), np.ones(size)), small, feasible_near(small, starts)
        )


def basis_rounding(basis: Array) -> float:
    """The relative error of a product with the basis, which is orthonormal only to rounding."""
    basis_error = float(np.linalg.norm(basis @ basis.T - np.eye(len(basis))))
    return 4 * (basis_error + math.sqrt(len(basis)) * rounding_bound(basis.shape[1]))


def lost_across(slopes: Array, basis: Array, rounding: float) -> Array:
    """By how much each linear function can differ between u and its image."""
    across = np.linalg.norm(slopes - slopes @ basis[:-1].T @ basis[:-1], axis=1)
    return np.asarray(2 * across + rounding * np.linalg.norm(slopes, axis=1))
