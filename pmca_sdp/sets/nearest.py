"""A feasible point near a given one, by shortest steps that meet the linearised constraints."""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, combine, dot, scaled, with_one
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.numerics.selection import reached
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import System

#: Above this dimension one of Newton's steps takes too long to leave uninterrupted.
LARGEST_NEWTON = 100


def feasible_near(system: System, starts: Array, options: Options | None = None) -> Array:
    """A feasible point near each start, for those starts that lead to one in time."""
    return reached(restored(system, starts, options))


def restored(system: System, starts: Array, options: Options | None = None) -> Array:
    """A feasible point near each start, or else NaN. At the time limit, one point is enough."""
    points, found = np.full(starts.shape, np.nan), False
    for chunk in batches(system, len(starts)):
        if found and options is not None and options.expired:
            break
        moved, met = restore_all(system.rows, system.grams, np.array(starts[chunk], order="C"))
        points[chunk] = np.where(met[:, None] > 0, moved, np.nan)
        found |= bool(met.any())
    return points


def batches(system: System, count: int) -> list[slice]:
    """Pieces of work that are each short enough for a time limit and Ctrl-C to be heard."""
    size = system.dim + 1
    step = max(1, 1_000_000 // (size**2 * (10 * size + len(system.rows))))
    return [slice(first, first + step) for first in range(0, count, step)]


@compiled
def linearize(rows: Array, grams: Array, point: Array) -> tuple[Array, Array]:
    """The value and the gradient of every side at `point`, the linear ones first."""
    z = with_one(point)
    values = np.empty(len(rows) + len(grams))
    gradients = np.zeros((len(values), len(point)))
    for k in range(len(rows)):
        values[k] = dot(rows[k], z)
        add_to(gradients[k], 1.0, rows[k, 1:])
    for k in range(len(grams)):
        # The matrix is symmetric, and a sum of its rows is the quicker way to its product.
        half = combine(z, grams[k])
        values[len(rows) + k] = dot(half, z)
        add_to(gradients[len(rows) + k], 2.0, half[1:])
    return values, gradients


@compiled
def orthogonalize(basis: Array, count: int, vector: Array) -> tuple[Array, Array]:
    """Split a vector into coordinates along the first `count` rows of `basis`, and the rest."""
    rest, along = scaled(1.0, vector), np.zeros(count)
    for _ in range(2):
        for i in range(count):
            part = dot(basis[i], rest)
            along[i] += part
            add_to(rest, -part, basis[i])
    return along, rest


@compiled
def shortest_step(values: Array, gradients: Array, tol: float) -> tuple[Array, Array]:
    """The shortest d with values + gradients·d ≥ −tol, and the multipliers.

    This is Goldfarb and Idnani's dual method. A side that contradicts those already met is
    passed over, since the next linearisation may agree with them.
    """
    count, n = gradients.shape
    step, multipliers = np.zeros(n), np.zeros(count)
    basis, triangle = np.zeros((n, n)), np.zeros((n, n))
    active, size = np.zeros(n, dtype=np.intp), 0
    settled = np.zeros(count)
    for _ in range(4 * (count + n)):
        worst, depth = -1, 0.0
        for k in range(count):
            if settled[k] == 0 and multipliers[k] == 0:
                short = -(values[k] + dot(gradients[k], step))
                length = math.sqrt(dot(gradients[k], gradients[k]))
                if short > tol and length > 0 and short > depth * length:
                    worst, depth = k, short / length
        if worst < 0:
            break
        normal = gradients[worst]
        while True:
            along, rest = orthogonalize(basis, size, normal)
            rates = scaled(1.0, along)
            for i in range(size - 1, -1, -1):
                for j in range(i + 1, size):
                    rates[i] -= triangle[j, i] * rates[j]
                rates[i] /= triangle[i, i]
            leaving, room = -1, math.inf
            for i in range(size):
                if rates[i] > 1e-12 and multipliers[active[i]] < room * rates[i]:
                    leaving, room = i, multipliers[active[i]] / rates[i]
            square = dot(rest, rest)
            free = size < n and square > 1e-22 * dot(normal, normal)
            need = -(values[worst] + dot(normal, step)) / square if free else math.inf
            move = min(room, need)
            if not move < math.inf:
                settled[worst] = 1.0
                break
            if free:
                add_to(step, move, rest)
            multipliers[worst] += move
            for i in range(size):
                multipliers[active[i]] -= move * rates[i]
            first = size
            if need <= room:
                active[size] = worst
                size += 1
            else:
                multipliers[active[leaving]] = 0.0
                size -= 1
                first = leaving
                for i in range(leaving, size):
                    active[i] = active[i + 1]
            for i in range(first, size):
                along, rest = orthogonalize(basis, i, gradients[active[i]])
                triangle[i, i] = math.sqrt(dot(rest, rest))
                for j in range(n):
                    basis[i, j] = rest[j] / triangle[i, i]
                for j in range(i):
                    triangle[i, j] = along[j]
            if need <= room:
                break
    return step, multipliers


@compiled
def restore(rows: Array, grams: Array, start: Array) -> tuple[Array, bool]:
    """A nearby point that meets every side to rounding, by Newton's method, and whether it does."""
    point = scaled(1.0, start)
    tol = 2 * EPS * math.sqrt(len(point) + 1)
    worst = previous = math.inf
    for _ in range(60):
        values, gradients = linearize(rows, grams, point)
        worst = 0.0
        for k in range(len(values)):
            worst = max(worst, -values[k])
        if worst <= tol or previous <= worst <= 8 * tol:
            break
        previous = worst
        step, _ = shortest_step(values, gradients, tol)
        length = math.sqrt(dot(step, step))
        if not 0 < length < math.inf:
            break
        add_to(point, min(1.0, (2 + 2 * math.sqrt(dot(point, point))) / length), step)
    return point, worst <= 8 * tol


@compiled
def restore_all(rows: Array, grams: Array, starts: Array) -> tuple[Array, Array]:
    """`restore` for each row, with 1 for each success and 0 for each failure."""
    points, feasible = np.zeros(starts.shape), np.zeros(len(starts))
    for k in range(len(starts)):
        point, reached = restore(rows, grams, starts[k])
        add_to(points[k], 1.0, point)
        feasible[k] = reached
    return points, feasible
