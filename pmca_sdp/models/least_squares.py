"""A linear model with independent Gaussian noise, and a fixed effect for each block.

Projecting the blocks' columns out of both the features and the responses integrates their effects
out under a flat prior (Frisch, Waugh and Lovell). So no posterior has a coefficient for a block.
"""

import numpy as np

from pmca_sdp.models.layout import Layout
from pmca_sdp.models.model import Model
from pmca_sdp.models.posterior import BlockLevels, Posterior
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign


class LeastSquares(Model):
    """Each run is weighted by the scale of its noise."""

    @staticmethod
    def applies(problem: Problem) -> bool:
        return True

    @property
    def has_levels(self) -> bool:
        return self.surface.problem.block is not None

    def weighted(self, layout: Layout, columns: Array) -> Array:
        return np.asarray(columns / self.scales(layout))

    def fit(
        self,
        layout: Layout,
        responses: Array,
        noise_sd: float | None,
        nuisance: Array | None = None,
    ) -> Posterior:
        surface, problem = self.surface, self.surface.problem
        nuisance = self.nuisance(layout) if nuisance is None else nuisance
        features = surface.placement.features(layout.settings)
        runs = np.column_stack([features, goal_sign(problem) * responses])

        rows, basis = self.weighted(layout, runs), np.linalg.qr(self.weighted(layout, nuisance))[0]
        taken = basis.T @ rows
        room = np.zeros((rows.shape[1], rows.shape[1]))
        factor = triangle(np.vstack([room, rows - basis @ taken])).copy()

        weights, variance = self._averaging(layout, nuisance)
        squares = float(np.sum(taken[:, :-1] ** 2)), float(np.sum(taken[:, -1] ** 2))
        levels = BlockLevels(len(taken), *squares, weights @ runs, variance)
        return Posterior.of(surface, noise_sd, factor, len(layout), levels)

    def _averaging(self, layout: Layout, nuisance: Array) -> tuple[Array, float]:
        """Weights on the runs for the blocks' mean level, and its variance over σ².

        Both are zero if the features' constant is that level.
        """
        if not nuisance.size or self.surface.level is not None:
            return np.zeros(len(layout)), 0.0
        noise = self.scales(layout)
        precisions = nuisance / noise**2
        weights = np.mean(precisions / precisions.sum(axis=0), axis=1)
        return weights, float(np.sum((weights * noise[:, 0]) ** 2))

    def information(self, layout: Layout, block: int, prior_weight: float) -> Array:
        surface, blocks = self.surface, layout.blocks
        rows, prior = surface.placement.features(layout.settings), np.empty((0, surface.space.rank))
        if surface.prior is not None and prior_weight:
            prior = prior_weight * surface.prior[:, :-1]
        others = np.empty((len(layout), 0))
        if self.has_levels:
            others = np.asarray(blocks[:, None] == np.setdiff1d(blocks, [block]), dtype=np.float64)
            if surface.level is None:
                rows = np.column_stack([rows, np.ones(len(rows))])
                prior = np.column_stack([prior, np.zeros(len(prior))])
            else:
                # The prior is about the average block, so it says nothing of this one's level.
                prior = without(column_basis(prior @ surface.level[:, None]), prior)
        rows = without(column_basis(self.weighted(layout, others)), self.weighted(layout, rows))
        return triangle(np.vstack([rows, prior, np.zeros((1, rows.shape[1]))]))
