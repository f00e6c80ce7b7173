"""A polytope's vertices, and the planes of its faces."""

import math
from itertools import combinations

import numpy as np

from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import SAME_VERTEX

_MOST_VERTICES = 300_000
_MOST_SUBSETS = 60_000
# Sides are taken as dependent below the first singular value and independent above the second.
# In between, rounding could hide a vertex, and the short cut is not taken.
_DEPENDENT, _INDEPENDENT = 1e-13, 1e-5


def vertices(rows: Array, inside: Array) -> Array | None:
    """Every vertex of {u: rows·(1, u) ≥ 0}, or None if they are too many or too ill-defined."""
    n = rows.shape[1] - 1
    rows = rows / np.linalg.norm(rows[:, 1:], axis=1, keepdims=True)
    if (ends := box_ends(rows)) is not None:
        if 2**n > _MOST_VERTICES:
            return None
        return np.where((np.arange(2**n)[:, None] >> np.arange(n)) & 1, ends[1], ends[0])
    if math.comb(len(rows), n) * n**2 <= 36 * _MOST_SUBSETS:
        found = planes(rows, n)
        return None if found is None else distinct(feasible(rows, found[0]), SAME_VERTEX)
    # McMullen's upper bound on the number of vertices.
    most = math.comb(len(rows) - (n + 1) // 2, n // 2) + math.comb(
        len(rows) - n // 2 - 1, (n - 1) // 2
    )
    return _hull_vertices(rows, inside) if most <= _MOST_VERTICES else None


def box_ends(rows: Array) -> tuple[Array, Array] | None:
    """The lowest and the highest corner, if the polytope is a box."""
    if np.any(np.count_nonzero(rows[:, 1:], axis=1) != 1):
        return None
    slopes = rows[:, 1:].T
    lower = [(-rows[slope > 0, 0] / slope[slope > 0]).max() for slope in slopes]
    upper = [(-rows[slope < 0, 0] / slope[slope < 0]).min() for slope in slopes]
    return np.array(lower), np.array(upper)


def planes(rows: Array, size: int) -> tuple[Array, Array] | None:
    """A point and orthonormal tangents for each plane where `size` independent sides are active.

    The sides have normals of length one. None if rounding could hide a plane.
    """
    n = rows.shape[1] - 1
    subsets = np.array(list(combinations(range(len(rows)), size)), dtype=np.intp)
    active = rows[subsets.reshape(math.comb(len(rows), size), size)]
    points, tangents = np.zeros((1, n)), np.eye(n)[None]
    if size:
        left, values, right = np.linalg.svd(active[:, :, 1:])
        regular = values[:, -1] > _INDEPENDENT
        # Nearly parallel sides that meet only far outside the unit box hide nothing.
        offsets = np.abs(np.einsum("ki,ki->k", left[:, :, -1], active[:, :, 0]))
        remote = offsets > 2 * math.sqrt(n) * _INDEPENDENT
        if np.any(~regular & ~remote & (values[:, -1] > _DEPENDENT)):
            return None
        left, values, right, active = (a[regular] for a in (left, values, right, active))
        weights = -np.einsum("kij,ki->kj", left, active[:, :, 0]) / values
        points, tangents = np.einsum("kj,kjn->kn", weights, right[:, :size]), right[:, size:]
    return points, tangents


def feasible(rows: Array, points: Array) -> Array:
    """The points that meet such sides, or all but meet them."""
    return np.asarray(points[(rows[:, 0] + points @ rows[:, 1:].T).min(axis=1) >= -1e-9])


def _hull_vertices(rows: Array, inside: Array) -> Array | None:
    from scipy.spatial import HalfspaceIntersection, QhullError

    if (rows[:, 0] + rows[:, 1:] @ inside).min() < 1e-3:
        return None
    try:
        hull = HalfspaceIntersection(-np.roll(rows, -1, axis=1), inside)
    except QhullError:
        return None
    found = distinct(np.asarray(hull.intersections, dtype=np.float64), SAME_VERTEX)
    for some in np.array_split(found, 1 + len(found) * len(rows) // 1_000_000):
        values = rows[:, 0] + some @ rows[:, 1:].T
        if np.any(values < -1e-12) or np.any(np.sum(values < 1e-12, axis=1) < len(inside)):
            return None
    return found
