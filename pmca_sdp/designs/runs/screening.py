"""Definitive screening designs (Jones and Nachtsheim, 2011), from conference matrices.

A conference matrix C has a zero diagonal, ±1 elsewhere, and CᵀC = (m − 1)·I. The runs C, −C and one
at the centre keep every main effect orthogonal to all the others, and to every term of degree two
(Xiao, Lin and Bai, 2012).
"""

from itertools import count

import numpy as np

from pmca_sdp.designs.runs.matrices import conference
from pmca_sdp.problem.arrays import Array


def definitive_screening(factors: int) -> Array:
    """2m + 1 runs on the levels −1, 0 and 1, for the least m ≥ `factors` that is built here."""
    matrix = next(found for m in count(max(factors, 4)) if (found := conference(m)) is not None)
    return np.asarray(np.vstack([matrix, -matrix, np.zeros(len(matrix))])[:, :factors] + 0.0)
