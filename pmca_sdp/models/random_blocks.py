"""Random blocks: the noise has the covariance σ²·(I + ρZZᵀ), for the blocks' indicators Z.

Once that is whitened, what is left is least squares. ρ is estimated by restricted maximum
likelihood (Patterson and Thompson, 1971).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize_scalar

from pmca_sdp.models.layout import Layout
from pmca_sdp.models.least_squares import LeastSquares
from pmca_sdp.models.model import Model, Working
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.blocks import Blocks
from pmca_sdp.numerics.decomposition import column_basis, squared_lengths, without
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import EXACT_FIT

# The values of log ρ to search, and to average over, in units of a typical run's variance.
_SEARCHED = np.linspace(-10.0, 16.0, 27)
_AVERAGED = np.linspace(-3.0, 10.5, 10)
# The prior of √ρ is half Cauchy with this scale, as Gelman (2006) advises for few blocks.
_PRIOR_SCALE = 2.0


class RandomBlocks(LeastSquares):
    """Its ratio ρ is the problem's `block_ratio` until the runs can estimate it."""

    def __init__(self, surface: Surface, ratio: float | None = None) -> None:
        super().__init__(surface)
        self._ratio = surface.problem.block_ratio if ratio is None else ratio
        self._estimated = ratio is not None

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.block_effects == "random"

    @property
    def has_levels(self) -> bool:
        return False

    @property
    def ratio(self) -> float:
        return self._ratio

    @property
    def estimates_ratio(self) -> bool:
        return self._estimated

    def _blocks(self, layout: Layout) -> Blocks:
        return Blocks(layout.blocks, self.scales(layout))

    def weighted(self, layout: Layout, columns: Array) -> Array:
        return self._blocks(layout).whitened(super().weighted(layout, columns), self._ratio)

    def errors(self, layout: Layout, residuals: Array) -> Array:
        """Whitening twice leaves what the blocks' predicted effects do not explain."""
        twice = self._blocks(layout).whitened(residuals[:, None], self._ratio)
        return super().errors(layout, twice[:, 0])

    def working(
        self, layout: Layout, responses: Array, noise_sd: float | None, nuisance: Array
    ) -> Working:
        if not len(layout):
            return Working(self, layout, responses)
        blocks, plain = self._blocks(layout), LeastSquares(self.surface)
        basis = column_basis(plain.matrix(layout, nuisance))
        observed = plain.weighted(layout, responses[:, None])
        rows = np.hstack([basis, left := without(basis, observed)])
        within = blocks.whitened(rows, math.inf)
        inside = int(np.sum(np.linalg.svdvals(within[:, :-1]) > 1e-7))
        between, spare = len(blocks.sizes) + inside - basis.shape[1], len(layout) - basis.shape[1]
        exact = np.linalg.norm(left) <= EXACT_FIT * np.linalg.norm(observed)
        if between <= 0 or exact or (between == spare and noise_sd is None):
            return Working(self, layout, responses)
        within, means = triangle(within), blocks.sums(rows) / np.sqrt(blocks.sizes)[:, None]

        def deviance(log_ratio: float) -> float:
            spread = 1 + math.exp(log_ratio) * blocks.unit * blocks.sizes
            pivots = (
                np.diagonal(triangle(np.vstack([within, means / np.sqrt(spread)[:, None]]))) ** 2
            )
            fit = spare * math.log(pivots[-1]) if noise_sd is None else pivots[-1] / noise_sd**2
            return float(np.log(spread).sum() + np.log(pivots[:-1]).sum() + fit)

        start = min(_SEARCHED, key=deviance)
        found = minimize_scalar(deviance, bounds=(start - 1, start + 1), options={"xatol": 1e-7})
        ratio = 0.0 if start == _SEARCHED[0] else math.exp(found.x) * blocks.unit
        return Working(RandomBlocks(self.surface, ratio), layout, responses)

    def variants(self, layout: Layout) -> list[tuple[float, Model]]:
        blocks, roots = self._blocks(layout), np.exp(_AVERAGED / 2) / _PRIOR_SCALE
        shares = np.diff(np.arctan(np.sqrt(roots[1:] * roots[:-1])), prepend=0, append=np.pi / 2)
        return [
            (
                math.log(share) - np.log1p(ratio * blocks.sizes).sum() / 2,
                RandomBlocks(self.surface, ratio),
            )
            for share, ratio in zip(shares, np.exp(_AVERAGED) * blocks.unit, strict=True)
        ]

    def freedom(self, layout: Layout, basis: Array, contrasts: Array, dof: float) -> Array:
        """Satterthwaite's: 2 over the variance of the logarithm of the estimated variance.

        With Z whitened and G = Zᵀ(I − QQᵀ)Z, twice the information on (log σ², ρ) is
        [[dof, tr G], [tr G, ‖G‖²]]. A contrast h has the gradient (1, ‖Zᵀh‖²/‖h‖²).
        """
        blocks = self._blocks(layout)
        roots = np.sqrt(1 + self._ratio * blocks.sizes)[:, None]
        own, taken = blocks.sizes / roots[:, 0] ** 2, blocks.sums(basis) / roots
        trace = own.sum() - np.sum(taken**2)
        square = own @ own - 2 * own @ squared_lengths(taken) + np.sum((taken.T @ taken) ** 2)
        lengths = np.maximum(squared_lengths(contrasts.T), 1e-300)
        slopes = squared_lengths((blocks.sums(contrasts) / roots).T) / lengths
        if dof <= 0:
            return np.zeros(len(slopes))
        rest = max(square - trace**2 / dof, 1e-12 * float(own @ own))
        return np.asarray(
            np.maximum(1 / (1 / dof + (slopes - trace / dof) ** 2 / rest + 1e-12), 1.0)
        )
