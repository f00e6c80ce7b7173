"""The eigenvalue kernel: any quadratic on a ball, sphere or shell, or on a cut ball or sphere.

The set is inner ≤ ‖u‖ ≤ 1 and normal·u ≥ level, where a level below −1 stands for no cut. In
the eigenbasis the objective is Σ λᵢuᵢ² + 2bᵢuᵢ, and its stationary points on a sphere are
uᵢ = bᵢ/(μ − λᵢ). We solve for δ = μ − λmax, which keeps full relative accuracy however near the
hard case is, and we move b's top entry off zero by less than the rounding margin, so that the
hard case itself never occurs.

Without a cut, the bound is the Lagrange dual's value, which is valid for any δ > 0. With one,
the maximum lies on the cut or at a local maximum of the uncut problem. There are at most two of
those (Martínez, 1994), so the bound comes from listing them.
"""

import math

import numpy as np

from pmca_sdp.numerics import dense
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import apply, combine, dot, scaled, with_one
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.arrays import Array

#: Its name in a result's `route`.
ROUTE = "eigenvalue kernel"


@compiled
def maximize(gram: Array, inner: float, normal: Array, level: float) -> tuple[Array, float, float]:
    """Maximise zᵀ·gram·z over z = (1, u). Return a maximiser u, its value and a bound."""
    values, vectors, b, size = _diagonalize(gram)
    margin = 4 * (len(b) + 16) * EPS * (size + abs(gram[0, 0]))
    point, bound = _on_shell(values, b, inner)
    point, bound = combine(point, vectors), gram[0, 0] + size * bound
    if dot(normal, point) < level:
        point, bound = _on_cut(gram, inner, normal, level)
        other = _second_maximum(values, b)
        if len(other):
            other = combine(other, vectors)
            value = dense.form(gram, with_one(other))
            if dot(normal, other) >= level and value > bound:
                point, bound = other, value
    value = dense.form(gram, with_one(point))
    return point, value, max(value, bound) + margin


@compiled
def _diagonalize(gram: Array) -> tuple[Array, Array, Array, float]:
    """The eigenvalues, eigenvectors and b, divided by the size that is returned last."""
    n = len(gram) - 1
    square = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            square[i, j] = gram[i + 1, j + 1]
    values, vectors = dense.eigen(square)
    b = apply(vectors, gram[0, 1:])
    largest = max(abs(values[0]), abs(values[-1]))
    for i in range(n):
        largest = max(largest, abs(b[i]))
    if largest > 0:
        values, b = scaled(1 / largest, values), scaled(1 / largest, b)
    stretch = max(1.0, math.sqrt(dot(b, b)))
    values, b = scaled(1 / stretch, values), scaled(1 / stretch, b)
    if abs(b[-1]) < EPS:
        b[-1] = -EPS if b[-1] < 0 else EPS
    return values, vectors, b, largest * stretch


@compiled
def _stationary(values: Array, b: Array, shift: float) -> Array:
    point = np.zeros(len(b))
    for i in range(len(b)):
        if b[i] != 0:
            point[i] = b[i] / (shift + (values[-1] - values[i]))
    return point


@compiled
def _root(values: Array, b: Array, radius: float, shift: float, wall: float) -> float:
    """The first δ past `shift`, away from zero, with ‖u(δ)‖ = radius; 0 if none has |δ| < wall.

    Between poles 1/‖u(δ)‖ is concave, so Newton's method on it never steps past a root.
    """
    for _ in range(300):
        if abs(shift) >= wall:
            return 0.0
        square, slope = 0.0, 0.0
        for i in range(len(b)):
            if b[i] != 0:
                distance = shift + (values[-1] - values[i])
                term = np.square(b[i] / distance)
                square += term
                slope += term / distance
        over = math.sqrt(square) / radius - 1
        if over <= EPS:
            break
        if slope * shift <= 0:
            return 0.0
        step = over * square / slope
        shift += step
        if abs(step) <= EPS * abs(shift):
            break
    return shift


@compiled
def _on_shell(values: Array, b: Array, inner: float) -> tuple[Array, float]:
    """The maximiser on inner ≤ ‖u‖ ≤ 1, and the dual bound."""
    radius = 1.0
    if values[-1] < 0:
        point = _stationary(values, b, -values[-1])
        length = math.sqrt(dot(point, point))
        if inner <= length <= 1:
            return point, dot(b, point)
        radius = 1.0 if length > 1 else inner
    start = 0.0
    for i in range(len(b)):
        start = max(start, abs(b[i]) / radius - (values[-1] - values[i]))
    shift = _root(values, b, radius, start, math.inf)
    point = _stationary(values, b, shift)
    multiplier = values[-1] + shift
    bound = max(multiplier, multiplier * np.square(inner)) + dot(b, point)
    return scaled(radius / math.sqrt(dot(point, point)), point), bound


@compiled
def _second_maximum(values: Array, b: Array) -> Array:
    """The local maximum on the unit sphere that is not global, or an empty array."""
    shift = _root(values, b, 1.0, -abs(b[-1]), values[-1] - values[-2])
    if shift == 0:
        return np.empty(0)
    point = _stationary(values, b, shift)
    return scaled(1 / math.sqrt(dot(point, point)), point)


@compiled
def _on_cut(gram: Array, inner: float, normal: Array, level: float) -> tuple[Array, float]:
    """The maximiser where normal·u = level, which is a ball or sphere one dimension down."""
    n = len(normal)
    radius = math.sqrt(max(0.0, (1 - level) * (1 + level)))
    # The reflection that swaps the normal with the first axis spans the cut by its other columns.
    mirror = with_one(normal)
    mirror[0] = 0.0
    mirror[1] += 1.0 if normal[0] >= 0 else -1.0
    across = scaled(1.0, mirror[1:])
    across[0] = 0.0
    chart = np.zeros((n + 1, n))
    dense.add_outer(chart, -2 * radius / dot(mirror, mirror), mirror, across)
    chart[0, 0] = 1.0
    for i in range(n):
        chart[i + 1, 0] = level * normal[i]
        if i > 0:
            chart[i + 1, i] += radius
    section = dense.congruence(gram, chart)
    values, vectors, b, size = _diagonalize(section)
    point, bound = _on_shell(values, b, inner)
    z = apply(chart, with_one(combine(point, vectors)))
    return z[1:], section[0, 0] + size * bound


@compiled
def maximize_in_units(
    square: Array, linear: Array, chart: Array, inner: float, normal: Array, level: float
) -> tuple[Array, float, float, float, float]:
    """Maximise xᵀ·square·x + linear·x over (1, x) = chart·(1, u), in one compiled call.

    Return x, its value, a bound, the size of the objective's terms in x, and a bound on its slope
    in u. Rounding is proportional to the first, and the effect of the set's slack to the second.
    All are NaN if an entry is not finite.
    """
    d = len(linear)
    reach = np.empty(d)
    for i in range(d):
        row = chart[i + 1]
        reach[i] = abs(row[0]) + math.sqrt(dot(row[1:], row[1:]))
    gram, terms, largest = np.zeros((d + 1, d + 1)), 0.0, 0.0
    for i in range(d):
        gram[0, i + 1] = gram[i + 1, 0] = linear[i] / 2
        terms += abs(linear[i]) * reach[i]
        largest = max(largest, abs(linear[i]))
        for j in range(d):
            gram[i + 1, j + 1] = (square[i, j] + square[j, i]) / 2
            terms += abs(square[i, j]) * reach[i] * reach[j]
            largest = max(largest, abs(square[i, j]))
    if not (terms < 1e200 and largest < 1e60):
        return reach, math.nan, math.nan, math.nan, math.nan
    gram = dense.congruence(gram, chart)
    point, value, bound = maximize(gram, inner, normal, level)
    varying = gram[1:].ravel()
    slope = 2 * math.sqrt(2 * dot(varying, varying))
    return apply(chart, with_one(point))[1:], value, bound, terms, slope
