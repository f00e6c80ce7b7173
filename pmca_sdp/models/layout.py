"""Where runs are made, before any has a response."""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Layout:
    """Where runs are made: one encoded setting in each row, and the index of each run's block."""

    settings: Array
    blocks: Indices
    #: For counts, the precision of each run. It is NaN for one whose model must predict that.
    weights: Array | None = None

    @staticmethod
    def of(settings: Array, block: int) -> "Layout":
        """Runs that are all in one block."""
        return Layout(settings, np.full(len(settings), block, dtype=np.intp))

    def __len__(self) -> int:
        return len(self.blocks)

    def only(self, kept: Mask) -> "Layout":
        """Some of these runs."""
        weights = None if self.weights is None else self.weights[kept]
        return Layout(self.settings[kept], self.blocks[kept], weights)

    def then(self, other: "Layout") -> "Layout":
        """These runs followed by the others."""
        settings, weights = np.vstack([self.settings, other.settings]), None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self.known_weights, other.known_weights])
        return Layout(settings, np.concatenate([self.blocks, other.blocks]), weights)

    @property
    def known_weights(self) -> Array:
        """`weights`, or else all NaN."""
        return np.full(len(self), np.nan) if self.weights is None else self.weights
