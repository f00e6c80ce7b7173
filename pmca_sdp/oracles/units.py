"""A first guess at each variable's centre and scale, from the constraints as typed."""

from collections.abc import Sequence

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import power_of_two
from pmca_sdp.oracles.frame import Frame


def declared_bounds(constraints: Sequence[Constraint], dim: int) -> tuple[Array, Array]:
    """The tightest range that constraints on one variable alone give it."""
    lower, upper = np.full(dim, -np.inf), np.full(dim, np.inf)
    for constraint in constraints:
        function = constraint.function
        if function.A is None and np.count_nonzero(function.b) == 1:
            i = int(np.flatnonzero(function.b)[0])
            ends = (np.array([constraint.lower, constraint.upper]) - function.c) / function.b[i]
            ends += function.origin[i]
            lower[i], upper[i] = max(lower[i], ends.min()), min(upper[i], ends.max())
    return lower, upper


def first_frame(constraints: Sequence[Constraint], dim: int) -> Frame:
    """Centre and scale each variable.

    The scale is the smallest that any constraint suggests. A width is later taken for zero only
    if it is negligible beside this scale, so too small a guess is the safe mistake.
    """
    lower, upper = declared_bounds(constraints, dim)
    origin = np.zeros(dim)
    for constraint in constraints:
        origin = np.where(constraint.function.origin != 0, constraint.function.origin, origin)
    origin = np.clip(origin, np.minimum(lower, upper), upper)
    scale = np.full(dim, np.inf)
    both = np.isfinite(lower) & np.isfinite(upper)
    origin[both] = (lower[both] + upper[both]) / 2
    ranged = both & (upper > lower)
    scale[ranged] = (upper - lower)[ranged] / 2

    for _ in range(3):
        unknown = np.isinf(scale)
        if not unknown.any():
            break
        known = np.where(unknown, 0.0, scale)
        for constraint in constraints:
            scale[unknown] = np.minimum(scale, _suggested(constraint, origin, known))[unknown]
    return Frame.diagonal(origin, power_of_two(np.where(np.isinf(scale), 1.0, scale)) / 2)


def _suggested(constraint: Constraint, origin: Array, known: Array) -> Array:
    """How far each variable must move, alone, to matter to the constraint."""
    function = constraint.function
    slope, curvature = np.abs(function.b), np.zeros_like(origin)
    if function.A is not None:
        slope = np.abs(function.b + 2 * function.A @ (origin - function.origin))
        curvature = np.abs(np.diag(function.A))
        if not curvature.any():
            curvature = np.abs(function.A).max(axis=1)
    value = float(function(origin))
    room = max(abs(end - value) for end in (constraint.lower, constraint.upper) if np.isfinite(end))
    room += float(slope @ known + curvature @ known**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        moves = np.where(curvature > 0, np.sqrt(room / curvature) + slope / curvature, room / slope)
    return np.where(moves > 0, moves, np.inf)
