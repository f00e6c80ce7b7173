"""The sign of a polynomial on a polytope, from its Bernstein coefficients on halved boxes.

On a box, a polynomial is a weighted mean of a tensor of coefficients. Those of a linear side g are
its values on a regular grid. So p ≤ 0 on the polytope's part of a box, if some side and some λ ≥ 0
leave no coefficient of p + λ·g positive. This suits a box with few cuts, such as a bounded mixture,
in dimensions where its simplices are too many.
"""

import math
from functools import lru_cache, reduce

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import System

#: The most coefficients of a polynomial on one box.
MOST_ENTRIES = 400_000
_DEEPEST, _MOST_MULTIPLIERS = 100, 6
# Curvature along an axis counts by this share where the highest coefficient is at its end.
_AT_AN_END = 0.03


def positive_in_boxes(
    polynomial: Array, system: System, degree: int, options: Options
) -> Array | None:
    """Points where the polynomial is positive: none if it provably never is, None if undecided."""
    dim, sides = system.dim, system.rows.copy()
    sides[:, 0] += system.row_errors + rounding_bound(dim) * np.abs(sides).sum(axis=1)
    sides = sides[sides[:, 0] < np.abs(sides[:, 1:]).sum(axis=1) - 1e-10]
    stack = [
        (bernstein_tensor(polynomial, dim, degree), -np.ones(dim), np.full(dim, 2 / degree), 0)
    ]
    while stack:
        tensor, corner, steps, depth = stack.pop()
        starts, rises = sides[:, 0] + sides[:, 1:] @ corner, sides[:, 1:] * steps
        if np.any(starts + degree * np.maximum(rises, 0.0).sum(axis=1) < 0):
            continue
        if (culprits := _culprits(tensor, starts, rises)) is None:
            continue
        at = culprits[-1]
        if not np.any(at % degree) and np.all(starts + rises @ at >= 0) and tensor[*at] > 0:
            return np.array([corner + steps * at])
        if depth == _DEEPEST or options.expired:
            return None
        axis = _loosest(tensor, *culprits)
        steps, middle = steps.copy(), corner.copy()
        steps[axis] /= 2
        middle[axis] += degree * steps[axis]
        halves = zip(_halves(tensor, axis), (corner, middle), strict=True)
        stack += [(half, start, steps, depth + 1) for half, start in halves]
    return np.empty((0, dim))


def _culprits(tensor: Array, starts: Array, rises: Array) -> tuple[Indices, Indices] | None:
    """None if the box is settled. Otherwise the places of two coefficients that keep it open.

    λ rises to where it clears the highest coefficient outside a side, until the highest is inside.
    """
    at = before = np.array(np.unravel_index(np.argmax(tensor), tensor.shape))
    if tensor[*at] <= 0:
        return None
    if np.all((room := starts + rises @ at) >= 0):
        return at, at
    side, order, half = np.argmin(room), len(tensor), tensor.ndim // 2
    along = np.outer(rises[side], np.arange(order))
    first, rest = (
        reduce(np.add.outer, part, np.zeros(())).ravel() for part in np.split(along, [half])
    )
    first, table = first + starts[side], tensor.reshape(len(first), -1)
    for _ in range(_MOST_MULTIPLIERS):
        if (inside := starts[side] + rises[side] @ at) >= 0:
            break
        weight, before = tensor[*at] / -inside * (1 + 1e-9), at
        tilted = table + weight * rest
        highest = tilted.max(axis=1) + weight * first
        if highest[row := np.argmax(highest)] <= 0:
            return None
        at = np.array(np.unravel_index(row * len(rest) + np.argmax(tilted[row]), tensor.shape))
    return before, at


def _loosest(tensor: Array, first: Indices, second: Indices) -> int:
    """The axis along which the tensor is least like a plane, at and between two coefficients."""
    order, strides = len(tensor), len(tensor) ** np.arange(tensor.ndim)[::-1]
    places, flat = np.array([first, second]), tensor.ravel()
    lines = flat[
        ((places @ strides)[:, None] - places * strides)[..., None]
        + np.outer(strides, np.arange(order))
    ]
    bends = np.abs(np.diff(lines, 2)).max(axis=2) * np.where(places % (order - 1), 1.0, _AT_AN_END)
    axes = np.arange(tensor.ndim)
    slopes = lines[:, axes, first] - lines[:, axes, second]
    # A little of each axis's own change ends the ties where all is flat.
    return int(
        np.argmax(bends.sum(0) + np.abs(slopes[0] - slopes[1]) / 4 + 1e-9 * np.abs(slopes).sum(0))
    )


def _halves(tensor: Array, axis: int) -> list[Array]:
    """The coefficients on the lower and on the upper half of the box."""
    order, stride = len(tensor), len(tensor) ** (tensor.ndim - 1 - axis)
    if stride > order:
        lines = tensor.reshape(-1, order, stride)
        return [(half @ lines).reshape(tensor.shape) for half in _halving(order, 1)]
    rows = tensor.reshape(-1, order * stride)
    return [(rows @ half.T).reshape(tensor.shape) for half in _halving(order, stride)]


@lru_cache(maxsize=16)
def _halving(order: int, stride: int) -> tuple[Array, Array]:
    """De Casteljau's two matrices, on entries that lie `stride` apart."""
    lower = np.array([[math.comb(k, j) / 2**k for j in range(order)] for k in range(order)])
    return np.kron(lower, np.eye(stride)), np.kron(lower[::-1, ::-1], np.eye(stride))


def bernstein_tensor(polynomial: Array, dim: int, degree: int) -> Array:
    """The tensor on the unit box. Entry k of uʲ is the mean product of j signs, with k plus."""
    powers = (Terms.complete(dim, degree).indices[:, :, None] == np.arange(1, dim + 1)).sum(axis=1)
    tensor = np.zeros((degree + 1,) * dim)
    tensor[*powers.T] = polynomial
    signs = np.where(np.tri(degree + 1, degree, -1), -1.0, 1.0)
    change = np.array([np.poly(row) for row in signs]) / np.poly(-np.ones(degree))
    for _ in range(dim):
        tensor = np.tensordot(tensor, change, (0, 1))
    return tensor
