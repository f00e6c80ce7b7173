"""Logarithms of tail probabilities, which stay finite where the probabilities underflow.

`dof` is the residual degrees of freedom, and is infinite when σ is known.
"""

import math

import numpy as np
from scipy import special

from pmca_sdp.problem.arrays import Array

_UNDERFLOW = 1e-280


def log_beyond_plane(radius: Array, dof: float, side: int) -> Array:
    """log P(T ≥ radius) for a normal or Student's T; from below or above as `side` is −1 or 1."""
    if math.isinf(dof):
        return np.asarray(special.log_ndtr(-radius))
    tail = special.stdtr(dof, -radius)
    logs = np.log(np.maximum(tail, _UNDERFLOW))
    for k in np.flatnonzero(tail <= _UNDERFLOW):
        logs[k] = _log_beta_tail(float(radius[k]), 1, dof, side) - math.log(2)
    return np.asarray(logs)


def beyond_ball(radii: Array, dim: int, dof: float) -> Array:
    """P(χ²(dim) ≥ radius²), or P(F(dim, dof) ≥ radius²/dim), for each radius. It may underflow."""
    squares = np.minimum(radii, 1e150) ** 2
    known = math.isinf(dof)
    return np.asarray(
        special.chdtrc(dim, squares) if known else special.fdtrc(dim, dof, squares / dim)
    )


def log_beyond_ball(radius: float, dim: int, dof: float) -> float:
    """An upper bound on log P(χ²(dim) ≥ radius²), or on log P(F(dim, dof) ≥ radius²/dim)."""
    if dim == 0 or math.isinf(radius):
        return -math.inf
    if (tail := float(beyond_ball(np.asarray(radius), dim, dof))) > _UNDERFLOW:
        return math.log(tail)
    if math.isfinite(dof):
        return _log_beta_tail(radius, dim, dof, 1)
    # Γ(a, x) ≤ x^(a − 1)·exp(−x) / (1 − (a − 1)/x), by bounding the power by an exponential.
    a, x = dim / 2, radius * radius / 2
    return (a - 1) * math.log(x) - x - math.lgamma(a) - math.log1p(-max(a - 1, 0.0) / x)


def ball_radius(probability: float, dim: int, dof: float) -> float:
    """The radius that `log_beyond_ball` gives this probability."""
    if math.isinf(dof):
        return math.sqrt(special.chdtri(dim, probability))
    z = float(special.betaincinv(dof / 2, dim / 2, probability))
    return math.sqrt(dof * (1 - z) / z) if z > 0 else math.inf


def _log_beta_tail(radius: float, dim: int, dof: float, side: int) -> float:
    """log I_z(dof/2, dim/2) at z = dof/(dof + radius²), from its hypergeometric series.

    Each term is the last times a ratio between z and z·(a + b)/(a + 1), so two geometric series
    enclose the sum.
    """
    if math.isinf(radius):
        return -math.inf
    a, b = dof / 2, dim / 2
    log_z = -2 * math.log(math.hypot(1.0, radius / math.sqrt(dof)))
    z = math.exp(log_z)
    ratio = z * (max if side > 0 else min)(1.0, (a + b) / (a + 1))
    lead = a * log_z + b * math.log1p(-z) - math.log(a) - float(special.betaln(a, b))
    return lead - math.log1p(-ratio) if ratio < 1 else math.log(2 * _UNDERFLOW)
