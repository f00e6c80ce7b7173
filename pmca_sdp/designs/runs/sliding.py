"""Moving all of a design's points at once, by projected gradients."""

from collections.abc import Callable

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Geometry

_STEPS, _NUDGE, _SETTLED = 60, 1e-5, 1e-9


def slid(
    geometry: Geometry,
    loss: Callable[[Array], float],
    pull: Callable[[Array, Array], Array],
    points: Array,
    options: Options,
) -> Array:
    """Points of the set with a lower loss, by Barzilai and Borwein's steps.

    `pull(points, others)` is what a little more weight at each of the others would gain.
    """
    nudges = _NUDGE * np.stack([np.eye(geometry.dim), -np.eye(geometry.dim)])[:, None]

    def uphill(at: Array) -> Array:
        ends = pull(at, (at[:, None] + nudges).reshape(-1, geometry.dim)).reshape(2, *at.shape)
        return np.asarray((ends[0] - ends[1]) / (2 * _NUDGE))

    value, slope = loss(points), uphill(points)
    step = 0.1 / max(float(np.abs(slope).max()), 1e-300)
    for _ in range(_STEPS):
        trial = geometry.project(points + step * slope)
        trial = np.where(np.isnan(trial), points, trial)
        moves = trial - points
        if np.abs(moves).max() < _NUDGE or options.expired:
            break
        if (gain := value - loss(trial)) <= 0:
            step /= 4
            continue
        before, points, value, slope = slope, trial, value - gain, uphill(trial)
        if gain < _SETTLED:
            break
        bend = float(np.sum(moves * (before - slope)))
        step = min(10 * step, float(np.sum(moves**2)) / bend) if bend > 0 else 4 * step
    return points
