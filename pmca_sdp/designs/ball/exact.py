"""The single SDP on whole balls and caps, where it is exact and its moments decompose."""

import numpy as np

from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.single import SingleProgram
from pmca_sdp.designs.weights.moments import Challengers, Moments
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.decomposition import decompose, factor
from pmca_sdp.oracles.ball.oracle import sphere_cone
from pmca_sdp.oracles.ball.projective import boosted_chart
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.ball import Ball
from pmca_sdp.sets.geometry import Weighted


class BallProgram(SingleProgram):
    """The challengers are taken through a Lorentz boost, which makes their denominator even."""

    def __init__(self, gamma: Gamma, arms: Ball, targets: Ball, options: Options) -> None:
        super().__init__(gamma, options)
        self.arms, self.targets = arms, targets
        ell = gamma.half_spaces.score(np.empty((0, gamma.information.rank))).homogeneous[1]
        self.chart = chart = boosted_chart(ell, targets.normal, targets.level)
        self.ell = ell @ chart / np.linalg.norm(ell @ chart)
        self.cut = None
        if targets.cut is not None:
            self.cut = targets.cut @ chart / np.linalg.norm(targets.cut @ chart)

    @staticmethod
    def of(gamma: Gamma, options: Options) -> "BallProgram | None":
        """The program, if both sets are balls and the features are linear or affine."""
        arms, targets, information = gamma.arms.geometry, gamma.targets.geometry, gamma.information
        plain = information.is_plain and information.degree == 1
        if plain and isinstance(arms, Ball) and isinstance(targets, Ball):
            return BallProgram(gamma, arms, targets, options)
        return None

    def solve(self) -> Draft | None:
        """It is solved again in the coordinates that its first answer whitens."""
        information, draft = self.gamma.information, None
        rows = uniform = information.uniform()
        for _ in range(2):
            _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
            if draft := self.whitened_by(axes / sizes[:, None]) or draft:
                rows = np.vstack([0.1 * uniform, information.of(draft.arms, draft.weights)])
        return draft

    def challengers(self, change: Array) -> Challengers:
        t_y = self.gamma.half_spaces.score(change).homogeneous[0] @ self.chart
        moved = Ball(self.targets.frame, 0.0, 1.0, None if self.cut is None else _as_cut(self.cut))
        basis = np.eye(len(self.ell))
        return Challengers(t_y / np.linalg.norm(t_y, 2), self.ell, sphere_cone(moved), basis)

    def atoms(self, found: Moments, change: Array) -> tuple[Weighted, Weighted] | None:
        points, weights = decompose(factor(found.arms, 1e-10), self.arms.cut)
        boosted, masses = decompose(factor(found.challengers, 1e-10), self.cut)
        z = np.column_stack([np.ones(len(boosted)), boosted])
        nu, z = masses * (z @ self.ell) ** 2, z @ self.chart.T
        if not len(points) or not len(z) or not np.all(np.abs(z[:, 0]) > 0):
            return None
        design = self.arms.project(points), weights / weights.sum()
        return design, (self.targets.project(z[:, 1:] / z[:, :1]), nu / nu.sum())


def _as_cut(side: Array) -> tuple[Array, float]:
    """The normal and the level of side·(1, u) ≥ 0."""
    length = float(np.linalg.norm(side[1:]))
    return side[1:] / length, -float(side[0]) / length
