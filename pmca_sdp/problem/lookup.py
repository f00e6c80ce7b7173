"""Finding a row of a list, for whatever is known at listed points alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.tolerances import LISTED


@dataclass(frozen=True, eq=False)
class Lookup:
    """Distances are in shares of each column's range. Of equal rows, the first is found."""

    rows: Array

    def nearest(self, points: Array) -> Indices:
        """The index of the nearest row to a point, or to each."""
        tree, first = self._tree
        return np.asarray(first[tree.query(np.clip(self._scaled(points), -1e9, 1e9))[1]])

    def unlisted(self, points: Array) -> Mask:
        """Which points are not rows, even allowing for the last digits of typed numbers."""
        apart = self._scaled(points) - self._scaled(self.rows[self.nearest(points)])
        return np.asarray(np.abs(apart).max(axis=-1) > LISTED)

    def _scaled(self, points: Array) -> Array:
        return np.asarray((points - self.rows[0]) / self._ranges)

    @cached_property
    def _ranges(self) -> Array:
        ranges = np.ptp(self.rows, axis=0)
        return np.asarray(np.where(ranges > 0, ranges, np.abs(self.rows[0]) + (self.rows[0] == 0)))

    @cached_property
    def _tree(self) -> tuple[Any, Indices]:
        from scipy.spatial import KDTree

        distinct, first = np.unique(self._scaled(self.rows), axis=0, return_index=True)
        return KDTree(distinct), first
