"""Exact short cuts on a polytope: its vertices, and the stationary points of its faces."""

import math
from itertools import combinations

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.objectives import Score
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import SAME_VERTEX
from pmca_sdp.sets.monomials import monomials

_MOST_VERTICES = 300_000
_MOST_SUBSETS = 60_000
_MOST_FACES = 6000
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
        found = _face_points(rows, n, None)
        return None if found is None else distinct(found, SAME_VERTEX)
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


def climb_corners(
    score: Score, lower: Array, upper: Array, starts: Array, options: Options
) -> Array:
    """From the corner of a box nearest to each start, flip the best coordinate while that helps."""
    rows, ell = score.homogeneous
    gram, high = rows[:, 1:].T @ rows, starts > (lower + upper) / 2
    z = monomials(np.where(high, upper, lower), 1)
    tops, pulls, roots = np.sum((z @ rows.T) ** 2, axis=1), z @ gram.T, z @ ell
    squares, moving = np.diag(gram[:, 1:]), np.arange(len(starts))
    for _ in range(4 * len(lower)):
        if options.expired or len(moving) == 0:
            break
        moves = np.where(high[moving], lower - upper, upper - lower)
        new_tops = tops[moving, None] + moves * (2 * pulls[moving] + moves * squares)
        new_roots = roots[moving, None] + moves * ell[1:]
        flipped = new_tops / np.maximum(new_roots, score.floor) ** 2
        values = tops[moving] / np.maximum(roots[moving], score.floor) ** 2
        better = np.flatnonzero(flipped.max(axis=1) > values * (1 + 1e-12))
        moving, axes = moving[better], np.argmax(flipped[better], axis=1)
        tops[moving], roots[moving] = new_tops[better, axes], new_roots[better, axes]
        pulls[moving] += moves[better, axes, None] * gram[axes, 1:]
        high[moving, axes] ^= True
    return np.where(high, upper, lower)


def face_maxima(rows: Array, gram: Array) -> Array | None:
    """Points among which a quadratic has its maximum, or None if the faces are too many.

    A maximum lies within some face and is stationary there. If the objective is not strictly
    concave on that face, a smaller face reaches the same value.
    """
    n = rows.shape[1] - 1
    if sum(math.comb(len(rows), size) for size in range(n + 1)) > _MOST_FACES:
        return None
    rows = rows / np.linalg.norm(rows[:, 1:], axis=1, keepdims=True)
    found = []
    for size in range(n + 1):
        points = _face_points(rows, size, gram)
        if points is None:
            return None
        found.append(points)
    return np.vstack(found)


def face_margin(gram: Array) -> float:
    """What `face_maxima` can lose on faces that it takes as flat, per unit of squared distance."""
    return 1e3 * rounding_bound(len(gram)) * float(np.linalg.norm(gram[1:]))


def _face_points(rows: Array, size: int, gram: Array | None) -> Array | None:
    """The feasible stationary point of each face where `size` independent sides are active."""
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
    if gram is not None and size < n:
        values, vectors = np.linalg.eigh(tangents @ gram[1:, 1:] @ tangents.swapaxes(1, 2))
        concave = values[:, -1] < -face_margin(gram)
        axes = (vectors.swapaxes(1, 2) @ tangents)[concave]
        points = points[concave]
        slopes = np.einsum("kjn,kn->kj", axes, points @ gram[1:, 1:] + gram[0, 1:])
        points = points - np.einsum("kj,kjn->kn", slopes / values[concave], axes)
    feasible: Array = points[(rows[:, 0] + points @ rows[:, 1:].T).min(axis=1) >= -1e-9]
    return feasible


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
