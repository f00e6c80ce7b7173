"""A model in one file: random blocks, whose variance is a known multiple of the runs'.

The noise has the covariance σ²·(I + ρZZᵀ). Its inverse root takes from each run a share of its
block's mean, and what is left is least squares.
"""

from pmca_sdp.models.least_squares import LeastSquares

RATIO = 2.0


class RandomBlocks(LeastSquares):
    has_levels = False

    @staticmethod
    def applies(problem):
        return problem.block == "plot"

    def weighted(self, layout, columns):
        together = layout.blocks[:, None] == layout.blocks
        sizes = together.sum(axis=1, keepdims=True)
        return columns - (1 - (1 + RATIO * sizes) ** -0.5) * (together @ columns) / sizes
