"""Bounds on a polytope from Bernstein coefficients, with simplices halved until those suffice.

A polynomial on a simplex is a weighted mean of its coefficients, and they approach its values as
the square of the simplex's size. That needs no solver, and closes where many peaks tie on oblique
faces, which boxes and relaxations do not.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.optimum import Goal, Peak
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import monomials

#: The most coefficients of a polynomial on one simplex.
MOST_COEFFICIENTS = 250
_BATCH, _DEEPEST = 4000, 150


def subdivided(
    oracle: Oracle,
    positive: Callable[[Array], Array | None],
    position_error: float,
    objective: Objective,
    best: Peak,
    goal: Goal,
    options: Options,
) -> tuple[Peak, float]:
    """The best point found, and a bound that meets the goal, or else ∞.

    `positive` decides the sign of top − level·bottom, on cells within `position_error` of the set.
    """
    dim, degree = oracle.geometry.dim, 2 * objective.degree
    (above, below, floor), sizes = objective.quotient, objective.term_sizes
    places = products(dim, objective.degree, objective.degree).ravel()
    top, bottom = (np.bincount(places, gram.ravel()).astype(np.float64) for gram in (above, below))
    # No monomial exceeds 1, nor does any coefficient of one, nor its slope `degree`.
    rounding = (
        rounding_bound(len(top))
        + _DEEPEST * (degree + 3) * EPS / 2
        + degree * math.sqrt(dim) * position_error
    )
    for _ in range(20):
        wanted = max(goal.below, best.value + goal.gap(best.value) / 2)
        margin = rounding * (sizes[0] + abs(wanted) * sizes[1]) / floor
        if not (level := wanted - 2 * margin) > best.value or best.value > goal.above:
            break
        higher = positive(top - level * bottom)
        if higher is None:
            break
        if not len(higher):
            return best, level + margin
        found = best_of(
            objective, oracle.climb(objective, oracle.geometry.project(higher), options)
        )
        if not found.value > best.value:
            break
        best = found
    return best, math.inf


def positive_in_simplices(
    polynomial: Array, corners: Array, degree: int, most: float, options: Options
) -> Array | None:
    """Points where the polynomial is positive: none if it provably never is, None if undecided."""
    dim = corners.shape[2]
    terms, (counts, edges, halves) = Terms.complete(dim, degree), _tables(dim, degree)
    charts = monomials(corners, 1).swapaxes(1, 2)
    coefficients = np.array([polynomial @ terms.substitution(chart) for chart in charts]) / counts
    pure = np.flatnonzero(counts == 1)
    uses = (terms.indices[:, :, None] == np.arange(dim + 1)).any(axis=1)
    within = uses[:, edges[:, 0]] & uses[:, edges[:, 1]]
    stack, work = [(coefficients, corners, 0)], 0
    while stack:
        coefficients, corners, depth = stack.pop()
        if (above := coefficients[:, pure] > 0).any():
            return corners[above][:20]
        work += coefficients.size
        if depth == _DEEPEST or work > most or options.expired:
            return None
        # Halve the longest of the edges that the largest coefficient depends on.
        lengths = np.sum((corners[:, edges[:, 0]] - corners[:, edges[:, 1]]) ** 2, axis=2)
        chosen = np.argmax(lengths * (within[coefficients.argmax(axis=1)] + 0.01), axis=1)
        parts = []
        for k in np.unique(chosen):
            whole, ends = coefficients[chosen == k], corners[chosen == k]
            for side, half in zip(edges[k], halves[k], strict=True):
                part = whole @ half
                kept = ends[open_ := part.max(axis=1) > 0]
                kept[:, side] = kept[:, edges[k]].mean(axis=1)
                parts.append((part[open_], kept))
        coefficients, corners = (np.concatenate(each) for each in zip(*parts, strict=True))
        for start in range(0, len(corners), _BATCH):
            batch = slice(start, start + _BATCH)
            stack.append((coefficients[batch], corners[batch], depth + 1))
    return np.empty((0, dim))


@lru_cache(maxsize=8)
def _tables(dim: int, degree: int) -> tuple[Array, Indices, Array]:
    """The multinomials, the edges, and for each end of each the map that moves it to the middle."""
    terms = Terms.complete(dim, degree)
    counts = terms.substitution(np.ones((dim + 1, dim + 1)))[0]
    edges = np.column_stack(np.triu_indices(dim + 1, 1))
    halves = np.empty((len(edges), 2, len(terms), len(terms)))
    for k, side in np.ndindex(len(edges), 2):
        chart = np.eye(dim + 1)
        chart[edges[k], edges[k, side]] = 0.5
        halves[k, side] = counts[:, None] * terms.substitution(chart) / counts
    return counts, edges, halves
