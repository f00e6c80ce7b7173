"""The maximum of a linear function on a polytope, proved by a linear program's multipliers."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.system import System


def linear_bound(system: System, direction: Array) -> tuple[float, Array]:
    """A proved bound on direction·u over the linear sides in the unit box; −∞ if they conflict.

    With it comes the point that the solver proposed, if any, as a row.
    """
    from scipy.optimize import linprog

    size, nowhere = float(np.abs(direction).sum()), np.empty((0, len(direction)))
    if size == 0 or len(system.rows) == 0:
        return size, nowhere
    slopes: Any = sp.csr_array(system.rows[:, 1:])
    constants = system.rows[:, 0] + system.row_errors
    options: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    answer = linprog(-direction / size, -slopes, constants, bounds=(-1, 1), options=options)
    target = direction / size
    if answer.status == 2:
        # The least loosening of the sides has multipliers that prove the conflict.
        loosened: Any = sp.hstack([-slopes, sp.csr_array(-np.ones((len(constants), 1)))])
        bounds = [(-1.0, 1.0)] * len(direction) + [(0.0, math.inf)]
        cost = np.append(np.zeros_like(direction), 1.0)
        answer, target = linprog(cost, loosened, constants, bounds=bounds), np.zeros_like(direction)
    if answer.status != 0:
        return size, nowhere
    weights = np.maximum(-answer.ineqlin.marginals, 0.0)
    bound = weights @ constants + np.abs(target + weights @ slopes).sum()
    bound += rounding_bound(int(np.count_nonzero(weights))) * (
        1 + weights @ np.abs(system.rows).sum(axis=1)
    )
    if not target.any():
        return -math.inf if bound < 0 else size, nowhere
    return min(size, size * float(bound)), np.array([answer.x])
