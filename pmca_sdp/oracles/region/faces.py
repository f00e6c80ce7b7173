"""Maxima on a polytope with no solver: at the corners of a box, and within each face."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Box
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.region import polytope

_MOST_FACES = 6000
# A denominator is positive on the set, and only rounding can take it below this.
_TINY = 1e-100


def climb_corners(rows: Array, ell: Array, box: Box, starts: Array, options: Options) -> Array:
    """From the corner of a box nearest to each start, flip the best coordinate while that helps.

    The objective is ‖rows·z‖²/(ell·z)².
    """
    lower, upper = box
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
        flipped = new_tops / np.maximum(new_roots, _TINY) ** 2
        values = tops[moving] / np.maximum(roots[moving], _TINY) ** 2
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
        if (faces := polytope.planes(rows, size)) is None:
            return None
        found.append(polytope.feasible(rows, _stationary(*faces, gram) if size < n else faces[0]))
    return np.vstack(found)


def face_margin(gram: Array) -> float:
    """What `face_maxima` can lose on faces that it takes as flat, per unit of squared distance."""
    return 1e3 * rounding_bound(len(gram)) * float(np.linalg.norm(gram[1:]))


def _stationary(points: Array, tangents: Array, gram: Array) -> Array:
    """The maximum of a quadratic on each plane along which it is strictly concave."""
    values, vectors = np.linalg.eigh(tangents @ gram[1:, 1:] @ tangents.swapaxes(1, 2))
    concave = values[:, -1] < -face_margin(gram)
    axes = (vectors.swapaxes(1, 2) @ tangents)[concave]
    points = points[concave]
    slopes = np.einsum("kjn,kn->kj", axes, points @ gram[1:, 1:] + gram[0, 1:])
    return np.asarray(points - np.einsum("kj,kjn->kn", slopes / values[concave], axes))
