"""The oracles that a round uses: compiled, and with no certificate.

A `QuickSet` is a ball or cap, where they are exact, or a pool of points, where they scan. Each
returns a setting x and its features ψ. In plain Python the arms may also be a `Route`,
which is how one PMCA loop runs over the SDP oracles too.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from pmca_sdp.numerics import dense
from pmca_sdp.numerics.blas import product
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, apply, combine, dot, scaled, with_one
from pmca_sdp.numerics.secular import maximize
from pmca_sdp.oracles.ball import tridiagonal
from pmca_sdp.oracles.ball.projective import maximize_ratio, peak_of_ratio
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.ball import onto_surface

#: A setting x and its features ψ.
Pick = tuple[Array, Array]


class QuickSet(NamedTuple):
    """A pool's points, with an empty `normal`; or a cut sphere, with maps from (1, u) to each."""

    settings: Array
    features: Array
    normal: Array
    level: float


class Route(Protocol):
    """A set whose quadratic oracle is written in Python."""

    def argmax_quadratic(self, prices: Array) -> Pick:
        """See the function of this name."""


@compiled
def _on_ball(side: QuickSet, point: Array) -> Pick:
    z = with_one(point)
    return apply(side.settings, z), apply(side.features, z)


@compiled
def _needs_no_eigenvectors(side: QuickSet) -> bool:
    return side.level < -1 and tridiagonal.LEAST <= len(side.normal) <= tridiagonal.MOST


@compiled
def argmax_mean(side: QuickSet, mean: Array) -> Pick:
    """The point with the largest mean·ψ."""
    settings, features, normal, level = side
    if len(normal):
        return _on_ball(side, onto_surface(combine(mean, features)[1:], normal, level))
    best, highest = 0, -math.inf
    for k in range(len(features)):
        value = dot(features[k], mean)
        if value > highest:
            best, highest = k, value
    return settings[best].copy(), features[best].copy()


@compiled
def argmax_quadratic(side: QuickSet, prices: Array) -> Pick:
    """The point with the largest ψᵀ·prices·ψ, among those where convex functions peak."""
    settings, features, normal, level = side
    if len(normal):
        gram = dense.congruence(prices, features)
        if _needs_no_eigenvectors(side):
            return _on_ball(side, tridiagonal.peak(gram))
        return _on_ball(side, maximize(gram, 1.0, normal, level)[0])
    # Whole-pool products run several times faster than a loop over the points.
    pulled = product(prices, features.T)
    best, highest = 0, -math.inf
    for k in range(len(features)):
        value = 0.0
        for i in range(len(prices)):
            value += pulled[i, k] * features[k, i]
        if value > highest:
            best, highest = k, value
    return settings[best].copy(), features[best].copy()


@compiled
def score_of(rows: Array, zeta: Array, mean: Array, epsilon: float, challenger: Array) -> float:
    """‖rows·(ζ − ξ)‖² / (ε + mean·(ζ − ξ))², from the features of both."""
    top, bottom = 0.0, epsilon
    for i in range(len(rows)):
        image = 0.0
        for j in range(len(zeta)):
            image += rows[i, j] * (zeta[j] - challenger[j])
        top += image * image
    for j in range(len(zeta)):
        bottom += mean[j] * (zeta[j] - challenger[j])
    bottom = max(bottom, 1e-100)
    return top / (bottom * bottom)


@compiled
def argmax_score(side: QuickSet, rows: Array, zeta: Array, mean: Array, epsilon: float) -> Pick:
    """The challenger with the largest `score_of`."""
    settings, features, normal, level = side
    if len(normal):
        differences = np.zeros(features.shape)
        for i in range(len(features)):
            add_to(differences[i], -1.0, features[i])
            differences[i, 0] += zeta[i]
        ell = combine(mean, differences)
        ell[0] += epsilon
        numerator = dense.inner_product(dense.transposed(rows), differences)
        if _needs_no_eigenvectors(side):
            point, positive = peak_of_ratio(numerator, ell, normal)
        else:
            point, _, bound = maximize_ratio(numerator, ell, normal, level, 0.0, 1e-6)
            positive = bound < math.inf
        if not positive:
            # The margin is not positive, and the best point is the one that takes it away.
            point = onto_surface(scaled(-1.0, ell[1:]), normal, level)
        return _on_ball(side, point)
    best, highest = 0, -math.inf
    for k in range(len(features)):
        value = score_of(rows, zeta, mean, epsilon, features[k])
        if value > highest:
            best, highest = k, value
    return settings[best].copy(), features[best].copy()


@compiled
def worst_direction(side: QuickSet, rows: Array, zeta: Array, mean: Array, epsilon: float) -> Array:
    """y(ξ) = (ζ − ξ)/(ε + mean·(ζ − ξ)) for that challenger."""
    difference = scaled(-1.0, argmax_score(side, rows, zeta, mean, epsilon)[1])
    add_to(difference, 1.0, zeta)
    return scaled(1 / max(epsilon + dot(mean, difference), 1e-50), difference)


@compiled
def worst_for_the_greedy(side: QuickSet, rows: Array, mean: Array, epsilon: float) -> Array:
    """`worst_direction` for the greedy ζ. Each call from Python costs a tenth of a round."""
    return worst_direction(side, rows, argmax_mean(side, mean)[1], mean, epsilon)


@compiled
def furthest(side: QuickSet, rows: Array, mean: Array, epsilon: float) -> Pick:
    """The ε-optimal point of a pool whose hardest challenger scores least."""
    settings, features = side.settings, side.features
    values = apply(features, mean)
    best = rival = int(np.argmax(values))
    lowest, least = math.inf, values[best] - epsilon
    for k in range(len(features)):
        if values[k] <= least:
            continue
        # The challenger that ruled out the last candidate usually rules out this one too.
        highest = score_of(rows, features[k], mean, epsilon, features[rival])
        for j in range(len(features)):
            if highest >= lowest:
                break
            value = score_of(rows, features[k], mean, epsilon, features[j])
            if value > highest:
                highest, rival = value, j
        if highest < lowest:
            best, lowest = k, highest
    return settings[best].copy(), features[best].copy()
