"""Carathéodory's reduction: the same second moments on fewer of the same points."""

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to
from pmca_sdp.problem.arrays import Array


@compiled
def reduce_support(features: Array, start: Array) -> Array:
    """Weights with the same sum and the same Σ w·ψψᵀ, of which at most r(r + 1)/2 + 1 are not 0.

    This is the simplex method's walk to a basic solution, on the tableau of those moments.
    """
    count, rank = features.shape
    tableau = np.ones((rank * (rank + 1) // 2 + 1, count))
    line = 1
    for a in range(rank):
        for b in range(a + 1):
            for k in range(count):
                tableau[line, k] = features[k, a] * features[k, b]
            line += 1
    weights = start.copy()

    # Complete pivoting picks a well-conditioned basis, and finds the moments that are redundant.
    basic, is_basic, first = np.full(len(tableau), -1), np.zeros(count), 0.0
    for _ in range(min(len(tableau), count)):
        largest, row, column = 0.0, len(tableau), count
        for i in range(len(tableau)):
            if basic[i] < 0:
                for k in range(count):
                    if abs(tableau[i, k]) > largest:
                        largest, row, column = abs(tableau[i, k]), i, k
        first = first or largest
        if largest <= 1e-13 * first:
            break
        _pivot(tableau, row, column)
        basic[row], is_basic[column] = column, 1.0

    for k in range(count):
        if is_basic[k] or weights[k] == 0:
            continue
        # Hand this point's weight to the basis, until it or a basic point runs out.
        amount, leaving = weights[k], len(tableau)
        for i in range(len(tableau)):
            if (
                basic[i] >= 0
                and tableau[i, k] < -1e-11
                and weights[basic[i]] < -amount * tableau[i, k]
            ):
                amount, leaving = weights[basic[i]] / -tableau[i, k], i
        weights[k] -= amount
        for i in range(len(tableau)):
            if basic[i] >= 0:
                weights[basic[i]] = max(0.0, weights[basic[i]] + amount * tableau[i, k])
        if leaving < len(tableau):
            weights[basic[leaving]] = 0.0
            _pivot(tableau, leaving, k)
            basic[leaving] = k
    return weights


@compiled
def _pivot(tableau: Array, row: int, column: int) -> None:
    pivot = tableau[row, column]
    for k in range(tableau.shape[1]):
        tableau[row, k] /= pivot
    for i in range(len(tableau)):
        if i != row and tableau[i, column] != 0:
            add_to(tableau[i], -tableau[i, column], tableau[row])
