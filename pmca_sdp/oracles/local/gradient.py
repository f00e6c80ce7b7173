"""The projected gradient method, on many starts at once. It proves nothing.

Each row moves along its own gradient, and is projected back onto the set. After a gain, the next
length is Barzilai and Borwein's: the gradient over the curvature that the last move showed. After a
loss, the row stays where it was, and tries a quarter of the length.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import UNLIMITED, Options

#: Takes each row to a point of the set near it, or to NaN.
Projection = Callable[[Array], Array]
#: The values and the gradients at some points, given the starts that they came from.
Evaluator = Callable[[Indices, Array], tuple[Array, Array]]


class Pace(NamedTuple):
    """A row is done after `steps` steps, or two in a row that change its value by under `fine`.

    That is a share of the value. `first` is the first step's length, and at most the set's width.
    """

    first: float
    steps: int
    fine: float
    #: Whether the function is quasi-convex. It peaks at an extreme point, so steps cross the set.
    convex: bool = False


def ascended(
    evaluate: Evaluator,
    project: Projection,
    starts: Array,
    pace: Pace,
    options: Options = UNLIMITED,
) -> Array:
    """A point of the set above each start."""
    points, width = starts.copy(), 4 * math.sqrt(starts.shape[1])
    values, slopes = evaluate(np.arange(len(points)), points)
    lengths = np.full(len(points), width if pace.convex else min(pace.first, width))
    calm = np.zeros(len(points))
    for _ in range(pace.steps):
        if not len(moving := np.flatnonzero(calm < 2)) or options.expired:
            break
        here, sizes = points[moving], np.maximum(np.linalg.norm(slopes[moving], axis=1), 1e-300)
        trials = project(here + (lengths[moving] / sizes)[:, None] * slopes[moving])
        lost = np.isnan(trials)
        trials = np.where(lost, here, trials)
        found, turned = evaluate(moving, trials)

        gains, moves = found - values[moving], trials - here
        bends = np.einsum("ij,ij->i", moves, slopes[moving] - turned)
        squares = np.einsum("ij,ij->i", moves, moves) * np.linalg.norm(turned, axis=1)
        curved = np.where(bends > 0, squares / np.maximum(bends, 1e-150), 3 * lengths[moving])
        better = gains > 0
        longer = width if pace.convex else np.minimum(curved, width)
        lengths[moving] = np.where(better, longer, lengths[moving] / 4)

        small = (np.abs(gains) <= pace.fine * np.abs(values[moving])) & ~lost.all(axis=1)
        calm[moving] = np.where(small, calm[moving] + 1, 0)
        kept = moving[better]
        points[kept], values[kept], slopes[kept] = trials[better], found[better], turned[better]
    return points
