"""A bound of third order on a small box, from weights that vary across it.

A fixed weight w leaves e²/P out of g²/P, where e = g − w·P. That is the steep curvature across the
valley between a goal and a limit. Let λ be the affine part of e, and P̄ the most that P can be.
While the weight w + t·λ/P̄ stays nonnegative, it adds at least

    (2t·e·λ − t²·λ²) / P̄

to the polynomial F of `boxes.py`. Near a peak the quadratic part of that sum is then convex, or
nearly so, and its least value on the box is a quadratic program.
"""

from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, apply, scaled
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.terms import products
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.sets.nearest import shortest_step


class Term(NamedTuple):
    """One part on each box: its gaps, P, P̄ and the gaps' weights."""

    gaps: Array
    variance: Array
    most: Array
    weights: Array

    def of(self, boxes: Indices) -> "Term":
        """The same on some of the boxes."""
        return Term(*(each[boxes] for each in self))


def least_when_curved(below: Array, terms: list[Term], dim: int) -> Array:
    """A lower bound on the distance over each box, on which F has the coefficients `below`."""
    places = products(dim, 1, 1)
    gram = below[:, places] * (1 + np.eye(dim + 1)) / 2
    rest = np.abs(below[:, places.max() + 1 :]).sum(axis=1)
    for term in terms:
        e = -term.weights[:, :, None] * term.variance[:, None, :]
        e[:, :, : term.gaps.shape[2]] += term.gaps
        affine, most = e[:, :, : dim + 1], term.most[:, None]
        dip = np.abs(affine[:, :, 1:]).sum(axis=2) - affine[:, :, 0]
        t = np.minimum(1.0, 0.999 * term.weights * most / np.maximum(dip, 1e-300))
        t *= term.weights > 0
        gram += (affine * ((2 * t - t * t) / most)[:, :, None]).swapaxes(1, 2) @ affine
        rounding = np.abs(term.gaps).sum(axis=2) + term.weights * most
        higher = np.abs(e[:, :, dim + 1 :]).sum(axis=2) + rounding_bound(dim) * rounding
        rest += np.sum(2 * t * np.abs(affine).sum(axis=2) * higher / most, axis=1)
    rounding = rounding_bound(dim + len(terms)) * (np.abs(gram).sum(axis=(1, 2)) + rest)
    return np.asarray(_least_of_quadratics(gram) - rest - 4 * dim * rounding)


def _least_of_quadratics(grams: Array) -> Array:
    """A lower bound on each zᵀGz over the unit box.

    Adding σ·(‖v‖² − n) lowers it there, and makes it convex. It then lies above its tangent plane
    at any point, and the best point is the solution of a quadratic program.
    """
    square, slope = np.nan_to_num(grams[:, 1:, 1:]), grams[:, 0, 1:]
    values, vectors = np.linalg.eigh(square)
    size = np.abs(values).max(axis=1) + np.abs(slope).sum(axis=1)
    sigma = np.maximum(1e-9 * size - values[:, 0], 0.0) + 1e-300
    roots = np.ascontiguousarray(vectors / np.sqrt(values + sigma[:, None])[:, None, :])
    v = _minimisers(roots, -np.einsum("nij,nj->ni", roots, np.einsum("nij,ni->nj", roots, slope)))
    bend = np.einsum("nij,nj->ni", square, v) + sigma[:, None] * v
    tangent = grams[:, 0, 0] - np.sum(bend * v, axis=1) - 2 * np.abs(bend + slope).sum(axis=1)
    return np.asarray(tangent - sigma * slope.shape[1])


@compiled
def _minimisers(roots: Array, centres: Array) -> Array:
    """For each box, the point centre + root·d within it that has the shortest d."""
    count, n = centres.shape
    points, values, normals = np.zeros((count, n)), np.empty(2 * n), np.zeros((2 * n, n))
    for k in range(count):
        for i in range(n):
            values[i], values[n + i] = 1 + centres[k, i], 1 - centres[k, i]
            for j in range(n):
                normals[i, j], normals[n + i, j] = roots[k, i, j], -roots[k, i, j]
        point = scaled(1.0, centres[k])
        add_to(point, 1.0, apply(roots[k], shortest_step(values, normals, 1e-9)[0]))
        for i in range(n):
            points[k, i] = min(1.0, max(-1.0, point[i]))
    return points
