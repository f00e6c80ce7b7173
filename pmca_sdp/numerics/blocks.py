"""Noise with the covariance I + ρ·ttᵀ in each block, where t is one over each run's own scale."""

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices


class Blocks:
    """Its methods take rows that are already divided by their own scales."""

    def __init__(self, blocks: Indices, scales: Array) -> None:
        self._roots = 1 / scales.reshape(-1, 1)
        self._members = np.unique(blocks, return_inverse=True)[1]
        #: Each block's s = Σt².
        self.sizes: Array = np.bincount(self._members, self._roots[:, 0] ** 2).astype(np.float64)

    @property
    def unit(self) -> float:
        """A typical run's own variance."""
        return len(self._roots) / float(self.sizes.sum())

    def sums(self, rows: Array) -> Array:
        """Σ t·row for each block."""
        sums = np.zeros((len(self.sizes), rows.shape[1]))
        np.add.at(sums, self._members, self._roots * rows)
        return sums

    def whitened(self, rows: Array, ratio: float) -> Array:
        """Each row loses the share 1 − (1 + ρs)^(−½) of its block's weighted mean."""
        shares = (1 - (1 + ratio * self.sizes) ** -0.5) / self.sizes
        return np.asarray(rows - self._roots * (shares[:, None] * self.sums(rows))[self._members])
