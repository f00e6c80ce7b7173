"""Carathéodory's reduction: the same second moments on fewer of the same points."""

import numpy as np

from pmca_sdp.model.arrays import Array


def reduce_support(features: Array, weights: Array) -> Array:
    """Weights with the same sum and the same Σ w·ψψᵀ, of which at most r(r + 1)/2 + 1 are not 0."""
    count, rank = features.shape
    if count * rank**2 > 2e7:
        return weights
    # The Gram matrix of the vectors (1, ψψᵀ) would square their condition, so we form them.
    left, right = np.triu_indices(rank)
    moments = np.column_stack([np.ones(count), features[:, left] * features[:, right]])
    weights, kept, taken = weights.copy(), np.arange(0), 0
    order = np.argsort(-weights, kind="stable")
    while taken < count:
        # The cost is cubic in the number of points, so they join in batches.
        batch = order[taken : taken + max(len(kept), 100)]
        kept, taken = np.append(kept, batch), taken + len(batch)
        weights[kept] = _reduced(moments[kept], weights[kept])
        kept = kept[weights[kept] > 0]
    return weights


def _reduced(moments: Array, weights: Array) -> Array:
    basis, values, _ = np.linalg.svd(moments, full_matrices=len(moments) > moments.shape[1])
    null = basis[:, int(np.sum(values > 1e-13 * values[0])) :].T.copy()
    while len(null):
        # Move along one null vector, whichever way first empties a point.
        direction = null[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.where(np.abs(direction) > 1e-12, weights / np.abs(direction), np.inf)
        leaving = int(np.argmin(steps))
        weights = np.maximum(weights - weights[leaving] / direction[leaving] * direction, 0.0)
        weights[leaving] = 0.0
        # A reflection gathers that point's entries in one null vector, and keeps the rest unit.
        mirror = null[:, leaving].copy()
        mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
        null = null[1:] - np.outer(mirror[1:], 2 / (mirror @ mirror) * (mirror @ null))
        null[:, leaving] = 0.0
    return weights
