"""The frame of a box in the user's units, with the linear equalities eliminated."""

from collections.abc import Sequence

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.numerics.selection import independent
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.sets.frame import Box, Frame


def frame_on(box: Box, constraints: Sequence[Constraint]) -> tuple[Frame, list[Constraint]]:
    """A frame whose unit box holds the set's part of `box`, and the constraints left to meet.

    Each equality gives up the variable that moves it most. Keeping variables, where a rotation
    would do too, keeps a mixture's sides sparse.
    """
    whole = Frame.around(box)
    stated = [c for c in constraints if c.function.A is None and c.is_equality]
    if not stated:
        return whole, list(constraints)
    slopes = np.array([c.function.b for c in stated])
    scaled = slopes * whole.widths
    sizes = np.linalg.norm(scaled, axis=1)
    scaled /= sizes[:, None]
    # An equality that all but depends on others is left among the sides.
    chosen = independent(scaled)
    fixed = independent(scaled[chosen].T, len(chosen))
    free = np.setdiff1d(np.arange(whole.dim), fixed)
    stated, slopes = [stated[k] for k in chosen], slopes[chosen]
    solve = np.linalg.inv(scaled[np.ix_(chosen, fixed)]) / sizes[chosen] * whole.widths[fixed, None]

    origins = np.array([c.function.origin for c in stated])
    constants = np.array([c.function.c - c.lower for c in stated])
    chart, plane_error = whole.chart[1:, np.append(0, free + 1)], np.zeros(whole.dim)
    chart[fixed] = 0.0
    for _ in range(3):
        frame = Frame(chart[:, 0].copy(), chart[:, 1:].copy(), whole.inverse[free], plane_error)
        misses, errors = frame.pull_linear(slopes, constants, origins)
        chart[fixed] -= solve @ misses
    # The plane is off by what the equalities still miss, and by the rounding of their numbers.
    reach = np.abs(frame.origin - origins) + frame.reach
    terms = np.einsum("ij,ij->i", np.abs(slopes), reach) + np.abs(constants)
    errors = errors * np.hypot(1.0, np.sqrt(len(free))) + np.abs(misses).sum(axis=1) + EPS * terms
    plane_error[fixed] = 1.01 * np.abs(solve) @ errors
    frame = Frame(frame.origin, frame.axes, frame.inverse, plane_error)
    return frame, [c for c in constraints if c not in stated]
