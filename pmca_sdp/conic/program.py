"""Conic programs as plain arrays, so that a bound can be rebuilt without the solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.arrays import Array

Cone = Literal["zero", "nonnegative", "second-order", "semidefinite"]


@dataclass(frozen=True)
class Block:
    """The constraint that `rows @ v` lies in a product of equal cones.

    A second-order cone takes `order` rows, its bound first. A semidefinite one takes order² rows,
    a symmetric matrix in full. Row k may be off by `error[k]·‖v‖` through rounding.
    """

    cone: Cone
    rows: sp.csr_array
    order: int
    error: Array

    @staticmethod
    def of(cone: Cone, rows: Any, order: int = 1, error: Array | float = 0.0) -> "Block":
        """A block whose rows carry the rounding of their own making, and `error` besides."""
        matrix = sp.csr_array(rows)
        return Block(cone, matrix, order, error + rounding_bound(order) * row_norms(matrix))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which the rows are read, one cone per leading index."""
        entries = {"second-order": (self.order,), "semidefinite": (self.order, self.order)}
        each = entries.get(self.cone, ())
        return (self.rows.shape[0] // int(np.prod(each)), *each)

    def balanced(self) -> "Block":
        """The same constraint, with each cone's rows scaled to order one.

        A cone whose size overflows is scaled to nothing, which only relaxes the constraint.
        """
        sizes = row_norms(self.rows).reshape(self.shape[0], -1)
        largest = sizes.max(axis=1)
        scale = np.repeat(1 / np.where(largest > 0, largest, 1.0), sizes.shape[1])
        rows = sp.csr_array(sp.diags_array(scale) @ self.rows)
        return replace(self, rows=rows, error=np.where(scale > 0, self.error, 0.0) * scale)


@dataclass(frozen=True)
class Program:
    """Maximise objective·v subject to normal·v = 1 and the blocks."""

    objective: Array
    normal: Array
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Solution:
    """What a solver proposed, on no authority.

    Ideally level·normal − objective = Σ rowsᵀ·dual, with each dual in its block's dual cone.
    """

    point: Array
    level: float
    duals: tuple[Array, ...]


#: The bound that a caller can prove from a solution.
Proves = Callable[[Solution], float]


def row_norms(rows: sp.csr_array) -> Array:
    """The Euclidean norm of each row."""
    return np.sqrt(np.asarray(rows.multiply(rows).sum(axis=1), dtype=np.float64).ravel())
