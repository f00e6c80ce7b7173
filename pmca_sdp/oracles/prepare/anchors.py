"""The first points of a system, spread as widely as a search can put them. They prove no bound."""

import numpy as np

from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import best_of
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.region.over_boxes import over_boxes
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import LARGEST_NEWTON, feasible_near
from pmca_sdp.sets.system import EmptyError, System


def find_anchors(system: System, known: Array, rng: np.random.Generator, options: Options) -> Array:
    """Points in the unit box, from starts all over it; maybe none."""
    n = system.dim
    starts = rng.uniform(-1, 1, (min(40 + 8 * n, 2 * n + 100), n))
    starts = np.vstack([np.clip(known[:20], -1, 1), np.zeros(n), starts, np.sign(starts)])
    points = feasible_near(system, starts, options)
    return distinct(points[np.abs(points).max(axis=1) <= 1.01], 1e-9)


def spread_out(system: System, points: Array, options: Options) -> Array:
    """Some points, and the furthest that a search finds along each axis and principal axis."""
    n = system.dim
    upright = len(system.grams) == 0 and np.count_nonzero(system.rows[:, 1:], axis=1).max() <= 1
    if not upright and n <= LARGEST_NEWTON:
        for directions in (np.eye(n), None):
            axes = principal_axes(points)[1] if directions is None else directions
            for axis in np.vstack([axes, -axes]):
                if options.expired:
                    break
                gram = Gram.along(axis)
                start = best_of(gram, points).point[None]
                points = np.vstack([local_maxima(system, gram, start, options), points])
    return distinct(points[np.abs(points).max(axis=1) <= 1.01], 1e-9)


def search_point(system: System, options: Options) -> Array:
    """One point by branch and bound, or none at the time limit. It may prove the set empty."""
    gram = Gram.along(np.ones(system.dim))
    found = over_boxes(system, gram, None, Goal(above=-1e300), options)
    if found.bound == -np.inf:
        raise EmptyError
    return found.point[None][: int(found.value > -np.inf)]


def principal_axes(points: Array) -> tuple[Array, Array]:
    """The half-width of the points along each principal axis, and those axes as rows."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=len(points) < points.shape[1])[2]
    return np.ptp(centred @ axes.T, axis=0) / 2, axes
