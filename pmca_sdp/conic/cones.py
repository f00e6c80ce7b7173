"""A block's slacks S and multipliers Z inside an interior-point method, in Nesterov–Todd scaling.

The scaling G makes G·S·Gᵀ and G⁻ᵀ·Z·G⁻¹ one diagonal matrix Λ. Moves are worked out there.
"""

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to
from pmca_sdp.problem.arrays import Array, Indices

# From this share of nonzero entries on, products of whole matrices are quicker than loops.
_DENSE = 0.15


class Numbers:
    """Nonnegative numbers, which are matrices of order one."""

    def __init__(self, block: Block) -> None:
        dense = block.rows.nnz > _DENSE * np.prod(block.rows.shape)
        self.rows = block.rows.toarray() if dense else block.rows
        self.columns = self.rows.T
        self.identity = np.ones(block.shape)
        self.slack, self.dual = self.identity.copy(), self.identity.copy()

    def of(self, point: Array) -> Array:
        """The block's values at a point."""
        return np.asarray(self.rows @ point)

    def multipliers(self, dual: Array) -> Array:
        """A Z, as one number for each of the block's rows."""
        return dual

    def pulled(self, dual: Array) -> Array:
        """The adjoint of `of`."""
        return np.asarray(self.columns @ self.multipliers(dual))

    def rescale(self) -> None:
        """Find the scaling and Λ for the present S and Z."""
        self.scaling, self.centre = (
            np.sqrt(self.dual / self.slack),
            np.sqrt(self.dual * self.slack),
        )

    def scaled(self, slack: Array) -> Array:
        """A move of S, in the scaling."""
        return self.scaling * slack

    def unscaled(self, dual: Array) -> Array:
        """The move of Z for one in the scaling."""
        return self.scaling * dual

    def centring(self, target: float, slack: Array, dual: Array) -> Array:
        """The sum of the scaled moves that leads to S·Z = target·I, given a prediction of each."""
        return (target - slack * dual) / self.centre - self.centre

    def shrinkage(self, move: Array) -> float:
        """The inverse of the longest step along a scaled move that stays in the cone."""
        return float((-move / self.centre).max())

    def add_curvature(self, matrix: Array) -> None:
        """Add the block's term of Newton's matrix, to its lower triangle at least."""
        rows = self.rows * self.scaling[:, None]
        product = rows.T @ rows
        matrix += product if isinstance(product, np.ndarray) else product.toarray()


class Matrices(Numbers):
    """A stack of semidefinite matrices of one order.

    Equalities can make a matrix singular at all points, which leaves the cone no interior. So S and
    Z live on the `face` that the matrices span at some `samples` of those points.
    """

    def __init__(self, block: Block, samples: Array) -> None:
        super().__init__(block)
        self._shape = count, order, _ = block.shape
        seen = (self.rows @ samples.T).reshape(count, order, -1)
        axes, sizes, _ = np.linalg.svd(seen, full_matrices=False)
        rank = max(1, int((sizes > 1e-11 * sizes[:, :1]).sum(axis=1).max()))
        self.identity = np.tile(np.eye(rank), (count, 1, 1))
        self.face = self.identity if rank == order else axes[:, :, :rank]
        self.slack, self.dual = self.identity.copy(), self.identity.copy()
        if isinstance(self.rows, np.ndarray):
            self._stack = self.rows.T.reshape(-1, *block.shape).copy()
            return
        self._entries = _entries(block)

    def of(self, point: Array) -> Array:
        return _symmetric(self.face.mT @ (self.rows @ point).reshape(self._shape) @ self.face)

    def multipliers(self, dual: Array) -> Array:
        return np.ravel(self.face @ dual @ self.face.mT)

    def rescale(self) -> None:
        slack, dual = np.linalg.cholesky(self.slack), np.linalg.cholesky(self.dual).mT
        axes, self._sizes, _ = np.linalg.svd(dual @ slack)
        self.scaling = axes.mT @ dual / np.sqrt(self._sizes)[:, :, None]
        self.centre = self.identity * self._sizes[:, None]

    def scaled(self, slack: Array) -> Array:
        return _symmetric(self.scaling @ slack @ self.scaling.mT)

    def unscaled(self, dual: Array) -> Array:
        return _symmetric(self.scaling.mT @ dual @ self.scaling)

    def centring(self, target: float, slack: Array, dual: Array) -> Array:
        means = (self._sizes[:, None] + self._sizes[:, :, None]) / 2
        return np.asarray((target * self.identity - _symmetric(slack @ dual)) / means - self.centre)

    def shrinkage(self, move: Array) -> float:
        roots = np.sqrt(self._sizes)
        return float(-np.linalg.eigvalsh(move / roots[:, None] / roots[:, :, None]).min())

    def add_curvature(self, matrix: Array) -> None:
        scaling = self.scaling @ self.face.mT
        if not isinstance(self.rows, np.ndarray):
            _add_sparse(matrix, scaling.mT @ scaling, *self._entries)
            return
        left, right = np.triu_indices(self.identity.shape[1])
        rows = (scaling @ self._stack @ scaling.mT)[..., left, right]
        rows = (rows * np.where(left == right, 1.0, np.sqrt(2))).reshape(len(matrix), -1)
        matrix += rows @ rows.T


def _symmetric(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def _entries(block: Block) -> tuple[Indices, Indices, Array]:
    """Each variable's matrix A in each cone, as the entries of a triangle L with A = L + Lᵀ.

    It returns the cone, variable and first entry of each A, with an end mark; each entry's row and
    column; and their values. In a cone the A's come sparsest first, since those are read most.
    """
    entries = sp.coo_array(block.rows)
    cone, row, column = np.unravel_index(entries.row, block.shape)
    order = np.lexsort(np.stack([row, entries.col, np.bincount(entries.col)[entries.col], cone]))
    order = order[(row <= column)[order]]
    owners = np.column_stack([cone[order], entries.col[order], np.arange(len(order))])
    firsts = np.diff(owners[:, :2], axis=0, prepend=-1).any(axis=1)
    parts = np.vstack([owners[firsts], [-1, -1, len(order)]]).astype(np.intp)
    values = np.where(row == column, entries.data / 2, entries.data)[order]
    return parts, np.column_stack([row, column])[order].astype(np.uint16), values


@compiled
def _add_sparse(matrix: Array, metrics: Array, parts: Indices, at: Indices, values: Array) -> None:
    """Add trace(Aᵢ·W·Aⱼ·W) at each i ≥ j, for each cone's W, and the A's of `_entries`."""
    order, first = metrics.shape[1], 0
    image, line = np.zeros((order, order)), np.zeros(order)
    for i in range(len(parts) - 1):
        metric, end = metrics[parts[i, 0]], parts[i + 1, 2]
        first = first if parts[first, 0] == parts[i, 0] else i
        for k in range(parts[i, 2], end):
            add_to(line, 2 * values[k], metric[at[k, 1]])
            if k + 1 == end or at[k + 1, 0] != at[k, 0]:
                for a in range(order):
                    add_to(image[a], metric[at[k, 0], a], line)
                line[:] = 0.0
        for j in range(first, i + 1):
            total = 0.0
            for k in range(parts[j, 2], parts[j + 1, 2]):
                total += values[k] * (image[at[k, 0], at[k, 1]] + image[at[k, 1], at[k, 0]])
            matrix[max(parts[i, 1], parts[j, 1]), min(parts[i, 1], parts[j, 1])] += total
        image[:] = 0.0
