"""Points of a set that have about the moments of a relaxation. They prove nothing.

Write the moments as FᵀF. For any Q with orthonormal columns, the rows z of Q·F have Σ z·zᵀ = FᵀF,
so each stands for the point z/z₀ with the weight z₀². Two projections take turns: of each row
onto the sides, of which those that the moments meet with equality are taken as equalities; and of
Q onto the orthonormal matrices. If the moments are those of a distribution on the set, that
usually converges to one.

For one side, `numerics/decomposition.py` has an exact method.
"""

import numpy as np

from pmca_sdp.numerics.decomposition import factor
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Weighted
from pmca_sdp.sets.nearest import restore_all
from pmca_sdp.sets.system import System

_ROWS_FOR_EACH_RANK, _MOST_TURNS = 4, 400
# A solver's moments have eigenvalues and slacks of about these sizes, where the true ones are zero.
_NULL, _ACTIVE = 1e-9, 1e-5


def atoms_of(system: System, moments: Array, options: Options) -> Weighted | None:
    """Points u and their weights for a matrix zzᵀ. None if the linear sides get in the way."""
    rows = factor(moments, _NULL)
    rank, grams = len(rows), rows @ system.grams @ rows.T
    grams /= np.linalg.norm(grams, axis=(1, 2), keepdims=True) + 1e-300
    active = np.trace(grams, axis1=1, axis2=2) < _ACTIVE
    sides = np.pad(np.concatenate([grams, -grams[active]]), ((0, 0), (1, 0), (1, 0)))
    mixes = np.random.default_rng(0).standard_normal((_ROWS_FOR_EACH_RANK * rank, rank))
    for _ in range(_MOST_TURNS):
        left, sizes, right = np.linalg.svd(mixes, full_matrices=False)
        mixes, met = restore_all(np.empty((0, rank + 1)), sides, np.ascontiguousarray(left @ right))
        if np.abs(sizes - 1).max() < 1e-10 or options.expired:
            break
    z = mixes[met > 0] @ rows
    z = z[z[:, 0] ** 2 > 1e-12 * moments[0, 0]]
    if len(z) < rank or np.any(z / z[:, :1] @ system.rows.T < 0):
        return None
    return z[:, 1:] / z[:, :1], z[:, 0] ** 2
