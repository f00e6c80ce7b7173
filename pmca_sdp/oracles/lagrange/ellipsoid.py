"""An ellipsoid around a set, and of about its shape, from a nonnegative sum of its sides."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.lagrange.dual import Sides, is_within_reach, proved
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import System


def enclosing_ellipsoid(system: System, options: Options) -> tuple[Array, Array, Array] | None:
    """For a curved set in the unit box: a centre, axes as columns, and proved half-lengths."""
    sides = Sides.curved(system, math.sqrt(system.dim))
    if not len(system.grams) or not is_within_reach(system.dim, len(system.grams)):
        return None
    with one_thread():
        weights = sides.centre(options)
    if weights is None:
        return None
    added, rounding = sides.summed(weights)
    curvatures, axes = np.linalg.eigh(-added[1:, 1:])
    if not curvatures[0] > 0:
        return None
    centre = axes @ (added[0, 1:] @ axes / curvatures)
    # The sum is level − ‖rows·z‖², up to the rounding that `proved` measures.
    rows = np.sqrt(curvatures)[:, None] * np.column_stack([-centre @ axes, axes.T])
    level = float(added[0, 0] + rows[:, 0] @ rows[:, 0])
    rounding += 4 * rounding_bound(len(added)) * float(curvatures.sum() * (1 + centre @ centre))
    square = proved(Gram(rows.T @ rows).quotient, level, added, rounding, sides.trace)
    if not 0 < square < math.inf:
        return None
    return (
        centre,
        axes,
        1.001 * np.sqrt(square / curvatures) + rounding_bound(system.dim) * sides.trace,
    )
