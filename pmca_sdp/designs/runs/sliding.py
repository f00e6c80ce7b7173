"""Moving all of a design's points at once, by projected gradients."""

from collections.abc import Callable

import numpy as np

from pmca_sdp.oracles.local.gradient import Pace, ascended
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Geometry

_NUDGE = 1e-5


def slid(
    geometry: Geometry,
    value: Callable[[Array], float],
    pull: Callable[[Array, Array], Array],
    points: Array,
    options: Options,
) -> Array:
    """Points of the set at which a positive `value` is lower. They move as one long row.

    `pull(points, others)` is the share that a little more weight at each of the others would gain.
    """
    nudges = _NUDGE * np.stack([np.eye(geometry.dim), -np.eye(geometry.dim)])[:, None]

    def evaluate(rows: Indices, row: Array) -> tuple[Array, Array]:
        at = row.reshape(points.shape)
        ends = pull(at, (at[:, None] + nudges).reshape(-1, geometry.dim)).reshape(2, 1, -1)
        return np.array([-value(at)]), (ends[0] - ends[1]) / (2 * _NUDGE)

    def project(row: Array) -> Array:
        return geometry.project(row.reshape(points.shape)).reshape(row.shape)

    pace = Pace(first=0.1, steps=60, fine=1e-9)
    return ascended(evaluate, project, points.reshape(1, -1), pace, options).reshape(points.shape)
