"""Guessing the weights with which sides that only touch add up to a sum of squares.

Nothing is proved here: `deduction` checks each guess exactly.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.algebra.polynomials import ONE, combined, substituted
from pmca_sdp.problem.algebra.quadratic import Polynomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.typed.rational import as_floats, variables

_LARGEST = 60
_MOST_SIDES = 200


def touching_sums(
    sides: Sequence[Polynomial], point: Array, widths: Array
) -> Iterator[dict[int, Fraction]]:
    """Weights, by index, for a sum of sides that may be stationary, and zero, near `point`."""
    used = sorted(set().union(*map(variables, sides)))
    if not 0 < len(used) <= _LARGEST or len(sides) > _MOST_SIDES:
        return
    # With its largest coefficient at 1, a side typed in short decimals has a simple weight.
    units = [1 / max(map(abs, side.values())) for side in sides]
    sides = [combined([pair]) for pair in zip(units, sides, strict=True)]
    shift = {i: {(k,): ONE, (): Fraction(point[i])} for k, i in enumerate(used)}
    grams = np.array([as_floats(substituted(side, shift), len(used)) for side in sides])
    reach = np.append(0.0, widths[used] + 1e4 * EPS * np.abs(point[used]))
    ranges = 2 * np.abs(grams[:, 0]) @ reach + np.abs(grams) @ reach @ reach
    for share in (1e-6, 1e-3, 2.0):
        active = np.flatnonzero(np.abs(grams[:, 0, 0]) <= share * ranges)
        if not grams[active, 1:, 1:].any() or (weights := _weights(grams[active])) is None:
            continue
        for most in (10**2, 10**4, 10**6, 10**8):
            ratios = (_simple(weight, most) for weight in weights / weights.max())
            yield {k: ratio * units[k] for k, ratio in zip(active.tolist(), ratios, strict=True)}


def _weights(grams: Array) -> Array | None:
    """Weights on sides that nearly vanish at zero, for which their slopes cancel nearby."""
    from scipy.optimize import nnls

    sizes = np.ones(len(grams))
    for _ in range(30):
        # Ruiz's scaling finds the units in which slopes and curvatures are alike.
        largest = np.abs(grams).max(axis=(0, 1))
        scale = 1 / np.sqrt(np.where(largest > 0, largest, 1.0))
        grams = grams * scale * scale[:, None]
        largest = np.abs(grams).max(axis=(1, 2))
        grams, sizes = grams / largest[:, None, None], sizes * largest
    # The two sides of an equality would balance each other, which shows nothing.
    flat = grams.reshape(len(grams), -1)
    loose = np.array([float(np.abs(flat + row).max(axis=1).min() > 0) for row in flat])
    balance = np.vstack([grams[:, 1:, 0].T, loose])
    try:
        found = nnls(balance, np.eye(len(balance))[-1])[0]
    except RuntimeError:
        return None
    weights, active = np.zeros(len(grams)), found > 1e-6
    weights[active] = _polished(grams[active], loose[active], found[active])
    return np.asarray(weights / sizes) if np.all(weights >= 0) and weights.any() else None


def _polished(sides: Array, loose: Array, weights: Array) -> Array:
    """Newton's method on Σ w·∇g = 0, g = t·loose and w·loose = 1. Return w.

    That is the deepest point, where the least of the inequalities is greatest. Unlike a point of
    the set itself, it is well conditioned at a tangency, so it comes to full precision.
    """
    point, n = np.zeros(sides.shape[1]), sides.shape[1] - 1
    for _ in range(8):
        z = monomials(point[:-1], 1)
        slopes = np.column_stack([2 * sides[:, 1:] @ z, -loose])
        curvature = np.pad(2 * np.tensordot(weights, sides[:, 1:, 1:], 1), (0, 1))
        matrix = np.block([[curvature, slopes.T], [slopes, np.zeros((len(sides),) * 2)]])
        residual = np.append(
            weights @ slopes + np.eye(n + 1)[-1], sides @ z @ z - point[-1] * loose
        )
        step = np.linalg.lstsq(matrix, -residual, rcond=1e-10)[0]
        point, weights = point + step[: n + 1], weights + step[n + 1 :]
        if not np.abs(step).max() < 1e6:
            return np.zeros(len(weights))
    return np.asarray(weights)


def _simple(ratio: float, most: int) -> Fraction:
    """The nearest power of ten times a fraction whose denominator is at most `most`."""
    power = Fraction(10) ** math.floor(math.log10(ratio or 1.0))
    return (Fraction(ratio) / power).limit_denominator(most) * power
