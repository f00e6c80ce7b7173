"""The compiled local search: feasible sequential quadratic programming. It proves nothing.

The objective is a quotient of two sums Σ signₖ·(Nₖ·m)², where monomial a of m is the product of
z[indices[a]].
"""

import math

import numpy as np

from pmca_sdp.numerics import dense
from pmca_sdp.numerics.blas import product
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_outer, add_to, apply, combine, dot, scaled
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.sets.nearest import linearize, orthogonalize, restore, shortest_step

#: N and the signs of the top, those of the bottom, and the indices.
SquaresRatio = tuple[Array, Array, Array, Array, Indices]


@compiled
def ascend(
    ratio: SquaresRatio, rows: Array, grams: Array, start: Array, flat: float, rough: float
) -> Array:
    """Climb from a feasible point to a local maximum, through feasible points."""
    point = start
    multipliers = np.zeros(len(rows) + len(grams))
    for _ in range(80):
        value, size = _value(ratio, point)
        gradient, hessian = derivatives(ratio, point)
        free, multipliers = newton_step(gradient, hessian, rows, grams, point, multipliers, flat)
        if len(free) == 0:
            break
        length, gain = 1.0, -math.inf
        while length > 1e-7:
            trial = scaled(1.0, point)
            add_to(trial, length, free)
            trial, feasible = restore(rows, grams, trial)
            gain = _value(ratio, trial)[0] - value if feasible else -math.inf
            if gain >= -8 * EPS * size:
                point = trial
                break
            length /= 3
        if not gain > 8 * EPS * size and not (length == 1 and dot(free, free) > 1e-8):
            break
        if length == 1 and gain < rough * size:
            break
    return point


@compiled
def newton_step(
    gradient: Array,
    hessian: Array,
    rows: Array,
    grams: Array,
    point: Array,
    multipliers: Array,
    flat: float,
) -> tuple[Array, Array]:
    """The step of the quadratic program at a point, and its multipliers; empty if all is flat."""
    values, normals = linearize(rows, grams, point)
    for k in range(len(grams)):
        for i in range(len(point)):
            add_to(hessian[i], 2 * multipliers[len(rows) + k], grams[k, i + 1, 1:])
    root = _inverse_root(hessian, gradient, normals, multipliers, flat)
    if len(root) == 0:
        return np.empty(0), multipliers
    # In the metric that `root` whitens, the quadratic program asks for a shortest step.
    free = combine(apply(root, gradient), root)
    add_to(values, 1.0, apply(normals, free))
    whitened = dense.inner_product(dense.transposed(normals), dense.transposed(root))
    correction, multipliers = shortest_step(values, whitened, 4 * EPS)
    add_to(free, 1.0, combine(correction, root))
    return free, multipliers


@compiled
def _value(ratio: SquaresRatio, point: Array) -> tuple[float, float]:
    """The objective, and the size of its terms."""
    top, top_signs, bottom, bottom_signs, indices = ratio
    m = monomials_at(dense.with_one(point), indices)
    (total, size), denominator = _sum(top, top_signs, m), _sum(bottom, bottom_signs, m)[0]
    return total / denominator, size / denominator


@compiled
def _sum(factors: Array, signs: Array, m: Array) -> tuple[float, float]:
    total, size = 0.0, 0.0
    for k in range(len(factors)):
        square = np.square(dot(factors[k], m))
        total += signs[k] * square
        size += square
    return total, size


@compiled
def monomials_at(z: Array, indices: Indices) -> Array:
    """m for z = (1, u)."""
    m = np.ones(len(indices))
    for a in range(len(indices)):
        for i in range(indices.shape[1]):
            m[a] *= z[indices[a, i]]
    return m


@compiled
def derivatives(ratio: SquaresRatio, point: Array) -> tuple[Array, Array]:
    """For f = T/B: ∇f = ∇(T − f·B)/B, and its Hessian is that of T − f·B, less ∇f·∇Bᵀ twice."""
    top, top_signs, bottom, bottom_signs, indices = ratio
    z = dense.with_one(point)
    m, size, degree = monomials_at(z, indices), len(z), indices.shape[1]
    denominator = _sum(bottom, bottom_signs, m)[0]
    value = _sum(top, top_signs, m)[0] / denominator
    jacobian = np.zeros((len(m), size - 1))
    for a in range(len(m)):
        for i in range(degree):
            if indices[a, i] > 0:
                term = 1.0
                for j in range(degree):
                    term *= z[indices[a, j]] if j != i else 1.0
                jacobian[a, indices[a, i] - 1] += term
    curved, hessian = _squares(top, scaled(2 / denominator, top_signs), m, jacobian)
    lower, bend = _squares(bottom, scaled(2 / denominator, bottom_signs), m, jacobian)
    add_to(curved, -value, lower)
    add_to(hessian.ravel(), -value, bend.ravel())
    gradient, tilt = combine(curved, jacobian), combine(lower, jacobian)
    add_outer(hessian, -1.0, gradient, tilt)
    add_outer(hessian, -1.0, tilt, gradient)
    for a in range(size, len(m)):
        for i in range(degree):
            for j in range(i):
                if indices[a, j] > 0:
                    term = curved[a]
                    for k in range(degree):
                        term *= z[indices[a, k]] if k != i and k != j else 1.0
                    hessian[indices[a, i] - 1, indices[a, j] - 1] += term
                    hessian[indices[a, j] - 1, indices[a, i] - 1] += term
    return gradient, hessian


@compiled
def _squares(factors: Array, weights: Array, m: Array, jacobian: Array) -> tuple[Array, Array]:
    """For Σ weightₖ·(Nₖ·m)²/2: its gradient in m, and its Hessian in u if m were linear."""
    pulls, slopes = apply(factors, m), product(factors, jacobian)
    weighted = np.empty(slopes.shape)
    for k in range(len(factors)):
        pulls[k] *= weights[k]
        for i in range(slopes.shape[1]):
            weighted[k, i] = weights[k] * slopes[k, i]
    return combine(pulls, factors), dense.inner_product(weighted, slopes)


@compiled
def _inverse_root(
    hessian: Array, gradient: Array, normals: Array, multipliers: Array, flat: float
) -> Array:
    """R with RᵀR the inverse of a positive definite stand-in for −hessian; empty if all is flat.

    Along the active sides it agrees with a negative definite Hessian, which gives Newton's rate.
    """
    n = len(gradient)
    scale = math.sqrt(dot(hessian.ravel(), hessian.ravel()) + dot(gradient, gradient))
    if not 0 < scale < math.inf:
        return np.empty((0, n))
    basis, count, tangent = np.zeros((n, n)), 0, np.zeros((n, n))
    for i in range(n):
        tangent[i, i] = 1.0
    for k in range(len(normals)):
        if multipliers[k] > 0 and count < n:
            rest = orthogonalize(basis, count, normals[k])[1]
            if dot(rest, rest) > 1e-16 * dot(normals[k], normals[k]):
                add_to(basis[count], 1 / math.sqrt(dot(rest, rest)), rest)
                add_outer(tangent, -1.0, basis[count], basis[count])
                count += 1
    metric = dense.congruence(hessian, tangent)
    across = max(math.sqrt(dot(gradient, gradient)), 1e-4 * scale)
    for i in range(count):
        add_outer(metric, -across, basis[i], basis[i])
    values, vectors = dense.eigen(metric)
    along = apply(tangent, gradient)
    floor = max(max(flat, 1e-9) * scale, math.sqrt(dot(along, along) / n) / 2)
    root = np.zeros((n, n))
    for i in range(n):
        add_to(root[i], 1 / math.sqrt(max(abs(values[i]), floor)), vectors[i])
    return root


@compiled
def ascend_all(
    ratio: SquaresRatio, rows: Array, grams: Array, starts: Array, flat: float, rough: float
) -> Array:
    """`ascend` from each row."""
    points = np.zeros(starts.shape)
    for k in range(len(starts)):
        add_to(points[k], 1.0, ascend(ratio, rows, grams, starts[k], flat, rough))
    return points
