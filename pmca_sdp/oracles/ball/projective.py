"""The projective kernel: maximise ‖Nz‖²/(ℓ·z)² on a cut or whole sphere, where ℓ·z > 0.

The sphere is the light cone z₀² = ‖u‖², which a Lorentz boost maps to itself. The boost that
turns ℓ into the first axis makes the denominator constant, so one quadratic solve is enough, at
any ε. Where the cut removes the zero of ℓ·z, or most of the sphere, we boost ℓ − κa instead,
with a the cut and κ ≥ 0 chosen to make the cut a great circle. The denominator that remains is
at least 1, and Dinkelbach's method deals with it.

The ratio is quasi-convex, so its maximum on a ball or shell is the one on the outer sphere.
"""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_outer, add_to, apply, dot, inner_product, scaled, with_one
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.numerics.secular import maximize
from pmca_sdp.oracles.ball.tridiagonal import peak
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.ball import NO_CUT, onto_surface


@compiled
def maximize_ratio(
    rows: Array, ell: Array, normal: Array, level: float, start: float, tol: float
) -> tuple[Array, float, float]:
    """Return a maximiser u, its ratio and a bound. `start` is a ratio known to be reached, or 0.

    The bound is infinite if the denominator is not provably positive.
    """
    n = len(normal)
    velocity, mass = _rest_frame(ell, normal, level)
    if not mass > 0:
        return scaled(1.0, normal), 0.0, math.inf

    new_ell = scaled(1 / mass, _boost(ell, velocity))
    new_rows = _boost_rows(rows, velocity, mass)
    new_normal, new_level = normal, NO_CUT
    if level > -1:
        cut = _boost(_cut(normal, level), velocity)
        length = math.sqrt(dot(cut[1:], cut[1:]))
        new_normal, new_level = scaled(1 / length, cut[1:]), -cut[0] / length

    # A boost's entries reach `stretch`, and multiply the rounding of ℓ and N by as much.
    stretch = (n + 16) * EPS / 2 * math.sqrt(1 + dot(velocity, velocity)) / mass
    lowest = onto_surface(scaled(-1.0, new_ell[1:]), new_normal, new_level)
    floor = dot(new_ell, with_one(lowest))
    doubt = stretch * math.sqrt(dot(ell, ell)) + (n + 16) * EPS * math.sqrt(dot(new_ell, new_ell))
    if not floor > 2 * doubt:
        return scaled(1.0, normal), 0.0, math.inf

    numerator = inner_product(new_rows, new_rows)
    best, value, bound, ratio = lowest, -1.0, math.inf, start
    for _ in range(60):
        gram = numerator.copy()
        add_outer(gram, -ratio, new_ell, new_ell)
        point, _, over = maximize(gram, 1.0, new_normal, new_level)
        bound = min(bound, ratio + max(0.0, over) / np.square(floor - doubt))
        z = with_one(point)
        image = apply(new_rows, z)
        found = dot(image, image) / np.square(dot(new_ell, z))
        if found > value:
            best, value = point, found
        if found <= ratio * (1 + 4 * EPS) or bound <= value * (1 + tol):
            break
        ratio = found

    z = _boost(with_one(best), velocity)
    flat = rows.ravel()
    root = math.sqrt(max(bound, value)) + stretch * math.sqrt(dot(flat, flat)) / floor
    return onto_surface(z[1:], normal, level), value, np.square(root / (1 - doubt / floor))


@compiled
def peak_of_ratio(rows: Array, ell: Array, normal: Array) -> tuple[Array, bool]:
    """A maximiser on the whole sphere, with no bound, and whether the denominator is positive."""
    velocity, mass = _rest_frame(ell, normal, NO_CUT)
    if not mass > 0:
        return scaled(1.0, normal), False
    new_rows = _boost_rows(rows, velocity, mass)
    z = _boost(with_one(peak(inner_product(new_rows, new_rows))), velocity)
    return onto_surface(z[1:], normal, NO_CUT), True


def boosted_chart(ell: Array, normal: Array, level: float) -> Array:
    """The boost that `maximize_ratio` works in, as the matrix from its coordinates to (1, u)."""
    velocity = _rest_frame(ell, normal, level)[0]
    return np.array([_boost(axis, velocity) for axis in np.eye(len(ell))])


@compiled
def _cut(normal: Array, level: float) -> Array:
    cut = with_one(normal)
    cut[0] = -level
    return cut


@compiled
def _rest_frame(ell: Array, normal: Array, level: float) -> tuple[Array, float]:
    """The velocity of the boost, and the Lorentz norm of ℓ − κa, which is 0 if it has none."""
    axis = scaled(1.0, ell)
    if level > -1:
        kappa = (ell[0] * level + dot(ell[1:], normal)) / ((1 - level) * (1 + level))
        add_to(axis, -max(0.0, kappa), _cut(normal, level))
    length = math.sqrt(dot(axis[1:], axis[1:]))
    if not axis[0] > length:
        return np.zeros(len(normal)), 0.0
    mass = math.sqrt(axis[0] - length) * math.sqrt(axis[0] + length)
    return scaled(-1 / mass, axis[1:]), mass


@compiled
def _boost(vector: Array, velocity: Array) -> Array:
    """Apply the symmetric Lorentz boost that takes (1, 0) to (√(1 + ‖velocity‖²), velocity)."""
    time = math.sqrt(1 + dot(velocity, velocity))
    along = dot(velocity, vector[1:])
    result = scaled(1.0, vector)
    result[0] = time * vector[0] + along
    add_to(result[1:], vector[0] + along / (1 + time), velocity)
    return result


@compiled
def _boost_rows(rows: Array, velocity: Array, mass: float) -> Array:
    boosted = np.empty(rows.shape)
    for k in range(len(rows)):
        moved = _boost(rows[k], velocity)
        for i in range(len(moved)):
            boosted[k, i] = moved[i] / mass
    return boosted
