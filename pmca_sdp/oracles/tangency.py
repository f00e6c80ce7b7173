"""Finding the sides that leave a set no interior because they only touch. It proves nothing."""

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.monomials import as_gram, monomials
from pmca_sdp.oracles.search import feasible_near, local_maxima
from pmca_sdp.oracles.system import System

_SHALLOW = 1e-8
_LARGEST = 30


def touching_sides(system: System, settings: Settings) -> Array | None:
    """Weights on the sides whose sum is stationary and about zero at the set's deepest point.

    The deepest point maximises the least of the inequalities. Unlike a point of the set itself,
    it is well conditioned at a tangency, so Newton's method finds it to full precision.
    """
    from scipy.optimize import nnls

    sides = system.as_grams()
    loose = np.ones(len(sides))
    loose[len(system.rows) + np.array(system.equalities, dtype=np.intp).ravel()] = 0.0
    if len(system.grams) == 0 or not loose.any() or system.dim > _LARGEST:
        return None
    point = _deepest(system, loose, settings)
    if point is None or abs(point[-1]) > _SHALLOW:
        return None
    z = monomials(point[:-1], 1)
    active = np.flatnonzero(sides @ z @ z <= 100 * _SHALLOW)
    balance = np.vstack([(sides[active, 1:] @ z).T, loose[active]])
    try:
        found = nnls(balance, np.eye(len(balance))[-1])[0]
    except RuntimeError:
        return None
    active = active[found > 1e-6]
    weights = np.zeros(len(sides))
    weights[active] = _polished(sides[active], loose[active], point, found[found > 1e-6])
    return weights if np.all(weights >= 0) and weights.any() else None


def _deepest(system: System, loose: Array, settings: Settings) -> Array | None:
    """A local maximum (u, t) of t, subject to each loose side being at least t."""
    n, count = system.dim, len(system.rows)
    rows = np.column_stack([system.rows, -loose[:count]])
    grams = np.pad(system.grams, ((0, 0), (0, 1), (0, 1)))
    grams[:, 0, -1] = grams[:, -1, 0] = -loose[count:] / 2
    ceiling = np.append(1.0, -np.eye(n + 1)[-1])[None]
    lifted = System(rows, grams, system.row_errors, system.gram_errors).with_rows(ceiling)
    starts = feasible_near(lifted, np.random.default_rng(0).uniform(-1, 1, (6, n + 1)))
    if len(starts) and starts[:, -1].max() <= _SHALLOW:
        starts = local_maxima(lifted, as_gram(np.eye(n + 2)[-1], n + 1, 1), starts, settings)
    return starts[np.argmax(starts[:, -1])] if len(starts) else None


def _polished(sides: Array, loose: Array, point: Array, weights: Array) -> Array:
    """Newton's method on Σ w·∇g = 0, g = t·loose and w·loose = 1. Return w."""
    n = len(point) - 1
    for _ in range(5):
        z = monomials(point[:-1], 1)
        slopes = np.column_stack([2 * sides[:, 1:] @ z, -loose])
        curvature = np.pad(2 * np.tensordot(weights, sides[:, 1:, 1:], 1), (0, 1))
        matrix = np.block([[curvature, slopes.T], [slopes, np.zeros((len(sides),) * 2)]])
        residual = np.append(
            weights @ slopes + np.eye(n + 1)[-1], sides @ z @ z - point[-1] * loose
        )
        step = np.linalg.lstsq(matrix, -residual, rcond=1e-10)[0]
        point, weights = point + step[: n + 1], weights + step[n + 1 :]
    return weights
