"""The symmetry reduction on a ball with a few cuts, and its way back.

The centre, θ, ζ and the cuts' normals span k dimensions, and the problem is symmetric in the other
d − k. One coordinate ρ stands for all of those: a design spreads its ρ² evenly over them, which
multiplies that coordinate of y by √(d − k).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.decomposition import compress, decompose
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.rivals import Rivals
from pmca_sdp.sets.ball import Ball
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.region.cut_ball import CutBall


@dataclass(frozen=True, eq=False)
class Reduction:
    """`rivals` are `full` in k + 1 dimensions.

    The first k rows of `basis` span the special ones.
    """

    full: Rivals
    rivals: Rivals
    #: Γ* for those.
    small: Gamma
    basis: Array
    #: ψ = mixing·ψ', where ψ' is (1, u) or centre + u.
    mixing: Array

    def lift(self, draft: Draft) -> Draft:
        """The draft in all d dimensions: on d + 1 points, or about 2·d under several cuts."""
        arms, weights = self._spread(draft.arms, draft.weights)
        roots = self.rivals.denominators(draft.challengers)
        challengers, masses = self._spread(draft.challengers, draft.nu / roots**2)
        nu = masses * self.full.denominators(challengers) ** 2

        k, size = len(self.rivals.answer) - 1, len(self.mixing)
        special = np.eye(len(draft.dual) - 1, size)
        special[len(special) - k :] = np.pad(self.basis[:k], ((0, 0), (size - len(self.basis), 0)))
        across = (len(self.basis) - k) * draft.dual[-1, -1]
        dual = special.T @ (draft.dual[:-1, :-1] - across * np.eye(len(special))) @ special
        dual.flat[:: size + 1] += across
        if not _is_identity(self.mixing):
            dual = np.linalg.solve(self.mixing.T, np.linalg.solve(self.mixing.T, dual).T)
        return Draft(arms, weights / weights.sum(), challengers, nu / nu.sum(), dual)

    def _spread(self, points: Array, masses: Array) -> tuple[Array, Array]:
        ball, k = self.full.targets.geometry, points.shape[1] - 1
        if not isinstance(ball, Ball):
            return self._dealt(points, masses)
        special = compress(monomials(points[:, :k], 1) * np.sqrt(masses)[:, None])
        rest = self.basis[k:] * math.sqrt(masses @ points[:, k] ** 2 / (ball.dim - k))
        rows = np.block(
            [[special[:, :1], special[:, 1:] @ self.basis[:k]], [np.zeros((len(rest), 1)), rest]]
        )
        lifted, weights = decompose(rows, ball.cut)
        return ball.project(lifted), weights

    def _dealt(self, points: Array, masses: Array) -> tuple[Array, Array]:
        """Deal the other directions out among the points, so that each gets the same Σ mass·ρ²."""
        k = points.shape[1] - 1
        rest, special, squares = (
            self.basis[k:],
            points[:, :k] @ self.basis[:k],
            masses * points[:, k] ** 2,
        )
        ends = np.cumsum(squares) * len(rest) / (squares.sum() or 1.0)
        shares = np.diff(ends, prepend=0.0)
        edges = np.union1d(np.arange(len(rest) + 1.0), np.minimum(ends, len(rest)))
        starts, widths = edges[:-1], np.diff(edges)
        owners = np.minimum(np.searchsorted(ends, starts, "right"), len(points) - 1)
        dealt = (shares[owners] > 1e-9) & (widths > 1e-14)
        owners, widths, axes = owners[dealt], widths[dealt], rest[starts[dealt].astype(np.intp)]
        across, halves = points[owners, k:] * axes, masses[owners] * widths / shares[owners] / 2
        # A point with no share keeps its ρ in any one direction.
        left = shares <= 1e-9
        lifted = [
            special[owners] + across,
            special[owners] - across,
            special[left] + points[left, k:] * rest[0],
        ]
        return np.vstack(lifted), np.concatenate([halves, halves, masses[left]])


def reduction(gamma: Gamma) -> Reduction | None:
    """The reduced problem, or None if it has no such symmetry or is already as small."""
    arms, ball, full = gamma.arms, gamma.arms.geometry, gamma.half_spaces
    if not isinstance(ball, Ball | CutBall) or gamma.targets is not arms or arms.degree != 1:
        return None
    n, response = ball.dim, full.response
    if not isinstance(full, Rivals) or not gamma.information.is_plain or len(arms.matrix) < n:
        return None
    affine = len(arms.matrix) > n
    mixing = arms.matrix if affine else arms.matrix[:, 1:]
    center = np.zeros(n) if affine else arms.matrix[:, 0]
    if not affine and not _is_identity(mixing):
        if np.linalg.matrix_rank(mixing, rtol=1e-9) < n:
            return None
        center = np.linalg.solve(mixing, center).astype(np.float64)
    normals = ball.normals if isinstance(ball, CutBall) else [ball.normal] * (ball.cut is not None)
    vectors = [response.slope[1:], full.answer, center, *normals]
    unit = [v / np.linalg.norm(v) for v in vectors if np.linalg.norm(v) > 0] or [np.eye(n)[0]]
    _, values, basis = np.linalg.svd(np.array(unit))
    k = int(np.sum(values > (1e-13 if isinstance(ball, Ball) else 1e-11)))
    if k + 1 >= n:
        return None

    def down(vector: Array) -> Array:
        return np.append(basis[:k] @ vector, 0.0)

    small: Geometry
    if isinstance(ball, CutBall):
        small = ball.folded(basis[: k + 1])
    else:
        cut = None if ball.cut is None else (down(ball.normal), ball.level)
        small = Ball(Frame.diagonal(np.zeros(k + 1), np.ones(k + 1)), ball.set_error, 1.0, cut)
    matrix = np.eye(k + 2) if affine else np.column_stack([down(center), np.eye(k + 1)])
    stretched = matrix.copy()
    stretched[-1] *= math.sqrt(n - k)
    slope = np.append(0.0, down(response.slope[1:]))
    reduced = replace(response, targets=Embedding(small, 1, stretched, 0.0), slope=slope)
    information = Information(Embedding(small, 1, matrix, 0.0))
    rivals = Rivals(reduced, down(full.answer), full.floor)
    return Reduction(full, rivals, Gamma(information, rivals), basis, mixing)


def _is_identity(matrix: Array) -> bool:
    return bool(np.all(np.diag(matrix) == 1)) and np.count_nonzero(matrix) == len(matrix)
