"""How far a point that meets a system's sides can be from the set that was declared."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import gamma
from pmca_sdp.oracles.nearest import linearize, shortest_step
from pmca_sdp.oracles.system import System


def side_errors(system: System) -> Array:
    """How far each side's value can be off at a point, the linear sides first."""
    return np.append(system.row_errors, system.gram_errors) + gamma(system.dim)


def sensitivity(system: System, point: Array) -> float:
    """The move that makes up for the sides' errors at a point that meets them.

    It is of the order of those errors where the sides cross at an angle, and grows to their square
    root at a cusp, or where a side's gradient vanishes.
    """
    errors = side_errors(system)
    values, gradients = linearize(system.rows, system.grams, np.array(point))
    active = values <= 2 * errors
    if not active.any():
        return 0.0
    lengths = np.maximum(np.linalg.norm(gradients, axis=1), np.sqrt(errors))
    move = float((errors / lengths)[active].max())
    equal = len(system.rows) + np.array(system.equalities, dtype=np.intp).reshape(-1, 2)[:, 0]
    if len(equal) > 1:
        spread = np.linalg.svd(gradients[equal] / lengths[equal, None], compute_uv=False)
        move /= float(spread[spread > 1e-10].min(initial=1.0))
    step = shortest_step(values - errors, gradients, float(errors.min()) / 100)[0]
    return min(max(move, float(np.linalg.norm(step))), math.sqrt(errors[active].max()))


def meets_exactly(constraints: Sequence[Constraint], setting: Array) -> bool:
    """Whether a setting meets every constraint in rational arithmetic."""
    for constraint in constraints:
        function = constraint.function
        v = [Fraction(x) - Fraction(o) for x, o in zip(setting, function.origin, strict=True)]
        value = Fraction(function.c)
        for i in np.flatnonzero(function.b):
            value += Fraction(function.b[i]) * v[i]
        if function.A is not None:
            for i, j in np.argwhere(function.A):
                value += Fraction(function.A[i, j]) * v[i] * v[j]
        if not constraint.lower <= value <= constraint.upper:
            return False
    return True
