"""Heuristics that find points of a system: feasible ones, and local maxima."""

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.ascent import Ratio, ascend_all
from pmca_sdp.oracles.monomials import pairs
from pmca_sdp.oracles.nearest import restore_all
from pmca_sdp.oracles.objectives import Objective, Score
from pmca_sdp.oracles.system import System


def feasible_near(system: System, starts: Array) -> Array:
    """A feasible point near each start, for those starts that lead to one."""
    points, reached = restore_all(system.rows, system.grams, np.array(starts, order="C"))
    return points[reached > 0]


def local_maxima(system: System, objective: Objective, starts: Array, settings: Settings) -> Array:
    """The local maximum above each feasible start. Those left at the time limit stay put."""
    ratio = _as_ratio(objective, system.dim)
    points = np.array(starts, order="C")
    batch = max(1, 100_000 // (system.dim + 1) ** 3)
    for first in range(0, len(points), batch):
        if first and settings.expired:
            break
        chunk = slice(first, first + batch)
        points[chunk] = ascend_all(ratio, system.rows, system.grams, points[chunk])
    return points


def distinct(points: Array, spacing: float) -> Array:
    """The points without those within about `spacing` of an earlier one."""
    if points.shape[1] == 0:
        return points[:1]
    # Comparing rows as bytes is several times faster. Adding zero makes −0 the same as 0.
    cells = np.ascontiguousarray(np.round(points / spacing + 0.37) + 0.0)
    _, first = np.unique(cells.view(f"V{cells.itemsize * cells.shape[1]}"), return_index=True)
    return points[np.sort(first)]


def _as_ratio(objective: Objective, dim: int) -> Ratio:
    if isinstance(objective, Score):
        rows, ell = objective.homogeneous
        return rows, np.ones(len(rows)), ell, *pairs(dim, objective.degree)
    varying = objective.copy()
    varying[0, 0] = 0.0
    values, vectors = np.linalg.eigh(varying)
    rows = np.ascontiguousarray((vectors * np.sqrt(np.abs(values))).T)
    return rows, np.sign(values), np.eye(1, dim + 1)[0], *pairs(dim, 1)
