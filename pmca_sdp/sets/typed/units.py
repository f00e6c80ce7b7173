"""What the constraints as typed suggest of each variable's scale."""

from collections.abc import Sequence

import numpy as np

from pmca_sdp.numerics.rounding import power_of_two
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import LARGEST, Array
from pmca_sdp.sets.frame import NARROWEST, Box, Frame
from pmca_sdp.sets.nearest import restore_all
from pmca_sdp.sets.system import pull_system


def guess_frame(constraints: Sequence[Constraint], box: Box) -> tuple[Frame, bool]:
    """A frame centred where Newton's method leads, and whether that point meets the constraints.

    It need not hold the set, so it may start a search but can decide nothing.
    """
    frame, reached = frame_at(constraints, np.clip(0.0, *box)), False
    for _ in range(3):
        system = pull_system(constraints, frame, 1.0)
        system = system.without(system.ranges()[1] <= system.dim**2 * system.ranges()[2])
        system = system.normalized()
        # A side can be level at the centre, as a sphere's is.
        start = 1e-3 * np.sin(np.arange(1.0, frame.dim + 1))[None] * bool(len(system.grams))
        points, found = restore_all(system.rows, system.grams, start)
        if not np.abs(center := frame.to_user(points[0])).max() < LARGEST:
            break
        frame, reached = frame_at(constraints, np.clip(center, *box)), bool(found[0])
        if reached and np.abs(points).max() < 100:
            break
    return frame, reached


def frame_at(constraints: Sequence[Constraint], center: Array) -> Frame:
    """A frame with this centre, and for each variable the smallest scale that a side suggests."""
    scale = np.full(len(center), np.inf)
    for _ in range(3):
        unknown = np.isinf(scale)
        if not unknown.any():
            break
        known = np.where(unknown, 0.0, scale)
        for constraint in constraints:
            scale[unknown] = np.minimum(scale, _suggested(constraint, center, known))[unknown]
    scale = np.clip(np.where(np.isinf(scale), 1.0, scale), NARROWEST, LARGEST)
    return Frame.diagonal(center, power_of_two(np.maximum(scale, 1e-12 * np.abs(center))) / 2)


def _suggested(constraint: Constraint, center: Array, known: Array) -> Array:
    """How far each variable must move, alone, to matter to the constraint."""
    function = constraint.function
    slope, curvature = np.abs(function.b), np.zeros_like(center)
    if function.A is not None:
        slope = np.abs(function.b + 2 * function.A @ (center - function.origin))
        curvature = np.abs(np.diag(function.A))
        if not curvature.any():
            curvature = np.abs(function.A).max(axis=1)
    value = float(function(center))
    room = max(abs(end - value) for end in (constraint.lower, constraint.upper) if np.isfinite(end))
    # On a side, all the room that is left is rounding, which suggests nothing.
    room *= room > 1e-12 * float(function.magnitude(center))
    room += float(slope @ known + curvature @ known**2)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        moves = np.where(curvature > 0, np.sqrt(room / curvature) + slope / curvature, room / slope)
    return np.where(moves > 0, moves, np.inf)
