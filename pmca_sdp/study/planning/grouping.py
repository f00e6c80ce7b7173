"""Runs that were chosen one by one, put into blocks that keep the hard-to-change factors still."""

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array

# A run joins a block if that moves no hard factor by more than this share of its range.
_NEAR = 0.1


def grouped_by_hard_factors(surface: Surface, settings: Array, size: int) -> Array:
    """Encoded settings, of which each `size` in turn are a block. The first run stays as it is.

    A block that lacks runs is filled with the other runs' easy settings, or with replicates.
    """
    hard, geometry = surface.problem.arms.factors.hard, surface.space.arms.geometry
    chunks = np.split(settings[:, hard], range(size, len(settings), size))
    if all(np.all(chunk == chunk[0]) for chunk in chunks):
        return settings
    left, blocks = np.ones(len(settings), dtype=bool), []
    while left.any():
        first = int(left.argmax())
        moved = np.where(hard, settings[first], settings)
        shifts = np.abs((moved - settings) / surface.ranges).max(axis=1)
        possible = geometry.locate(moved)[1] <= geometry.tolerance
        possible[first] = True
        own = np.flatnonzero(left & possible & (shifts <= _NEAR))[:size]
        others = np.setdiff1d(np.flatnonzero(possible), own)
        blocks.append(
            moved[
                np.resize(np.append(own, others[np.argsort(shifts[others], kind="stable")]), size)
            ]
        )
        left[own] = False
    return np.vstack(blocks)
