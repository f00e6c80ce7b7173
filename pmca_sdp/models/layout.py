"""Where runs are made, before any has a response."""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Layout:
    """Where runs are made: one encoded setting in each row, and the index of each run's block."""

    settings: Array
    blocks: Indices

    @staticmethod
    def of(settings: Array, block: int) -> "Layout":
        """Runs that are all in one block."""
        return Layout(settings, np.full(len(settings), block, dtype=np.intp))

    def __len__(self) -> int:
        return len(self.blocks)

    def only(self, kept: Mask) -> "Layout":
        """Some of these runs."""
        return Layout(self.settings[kept], self.blocks[kept])

    def then(self, other: "Layout") -> "Layout":
        """These runs followed by the others."""
        settings = np.vstack([self.settings, other.settings])
        return Layout(settings, np.concatenate([self.blocks, other.blocks]))
