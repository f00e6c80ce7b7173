"""What the cells of a search for the least distance share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.distances.distance import Distance
from pmca_sdp.oracles.optimum import Goal, Peak
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

#: Finds the best point of the whole set near some points of a cell, in the cell's coordinates.
Finder = Callable[[Array], Peak]


@dataclass(eq=False, kw_only=True)
class Piece(Cell):
    """A part of the set, with the distance in that part's coordinates. Its bound is on 1/D."""

    distance: Distance
    find: Finder
    #: What `examine` has split it into.
    children: tuple[Piece, ...] = ()

    def examine(self, search: BranchAndBound[Piece]) -> float:
        """A proved bound. The piece may leave children that cover it, and is closed if not."""
        return self.bound

    def split(self) -> list[Piece]:
        for child in self.children:
            child.bound, child.depth = min(child.bound, self.bound), self.depth + 1
        return list(self.children)


class _Examine(Bounder[Piece]):
    def bound(self, cell: Piece, search: BranchAndBound[Piece]) -> Bound:
        return Bound(cell.examine(search))


def search_of(root: Piece, best: Peak, goal: Goal, options: Options) -> BranchAndBound[Piece]:
    """Branch and bound on the score. Pieces of all kinds wait in the one queue."""
    return BranchAndBound((_Examine(),), root, root.distance.variance, best, goal, options)


def highest_of(distance: Distance, points: Array) -> Peak:
    """The point with the highest score. There may be none."""
    if not len(points):
        return Peak.none(points.shape[1])
    scores = distance(points)
    return Peak(points[np.argmax(scores)], float(scores.max()))


def bound_among(distance: Distance, points: Array) -> tuple[float, Array]:
    """A bound on the score over those of a list that meet the sides, and the best few of them."""
    points = points[distance.admits(points, 1.0)]
    scores = distance(points, 1.0)
    return float(scores.max(initial=-math.inf)), points[np.argsort(-scores)[:3]]
