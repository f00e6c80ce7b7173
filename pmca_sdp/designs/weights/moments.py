"""τ* as one semidefinite program, over the moments of the arms and of the challengers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.program import Block, Program
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import hankel


class Moments(NamedTuple):
    """A solver's design and challengers, each as m·mᵀ, and its price matrix."""

    arms: Array
    challengers: Array
    prices: Array


class Challengers(NamedTuple):
    """The directions T_Y·m/(ℓ·m), the cone of the moments m·mᵀ, and a basis of m for its scale."""

    t_y: Array
    ell: Array
    cone: Sequence[Block]
    basis: Array


def best_moments(
    t_x: Array, arms: Sequence[Block], challengers: Challengers, options: Options
) -> Iterator[Moments]:
    """Each solver's answer, for the arms T_X·m with their cone.

    Minimise τ subject to M in the arms' cone with corner 1, S in the dual of the targets', and
    [[T_X·M·T_Xᵀ, T_Y], [T_Yᵀ, τ·ℓℓᵀ − S]] ⪰ 0. The dual's diagonal blocks are the prices and the
    challengers' moments.
    """
    t_y, ell, targets, basis = challengers
    rank, size, own, theirs = len(t_x), len(ell), arms[0].rows, targets[0].rows
    # The dual cone has a multiplier for each side, and any matrix that no moments can see.
    multipliers = [(block, _multiplier(block)) for block in targets[1:]]
    unseen = sp.csr_array(_unseen(theirs, size))
    slack = sp.hstack([unseen, *(theirs @ block.rows.T @ each for block, each in multipliers)])
    # The variables are 1, τ, M and those of S.
    first = 2 + own.shape[1]
    count = first + slack.shape[1]
    matrix = np.zeros((rank + size, rank + size, count))
    matrix[:rank, rank:, 0], matrix[rank:, :rank, 0] = t_y @ basis, (t_y @ basis).T
    matrix[rank:, rank:, 1] = np.outer(ell @ basis, ell @ basis)
    matrix[:rank, :rank, 2:first] = (np.kron(t_x, t_x) @ own).reshape(rank, rank, -1)
    corner = basis.T @ slack.toarray().T.reshape(-1, size, size) @ basis
    corner = corner.transpose(1, 2, 0)
    scales = np.maximum(np.linalg.norm(corner, axis=(0, 1)), 1e-300)
    matrix[rank:, rank:, first:] = -corner / scales

    def placed(rows: sp.csr_array, start: int) -> sp.csr_array:
        return sp.csr_array(rows @ sp.eye_array(rows.shape[1], count, k=start))

    blocks = [Block.of("semidefinite", matrix.reshape(-1, count), len(matrix))]
    blocks += [Block.of(block.cone, placed(block.rows, 2), block.order) for block in arms]
    blocks.append(Block.of("zero", placed(own[[0]], 2) - sp.eye_array(1, count)))
    start = unseen.shape[1]
    for block, each in multipliers:
        if block.cone != "zero":
            rows = each @ sp.diags_array(1 / scales[start : start + each.shape[1]])
            blocks.append(Block.of(block.cone, placed(rows, first + start), block.order).balanced())
        start += each.shape[1]
    program = Program(-np.eye(1, count, 1)[0], np.eye(1, count)[0], tuple(blocks))
    for solution in proposals(program, options):
        dual = solution.duals[0].reshape(len(matrix), -1)
        design = (own @ solution.point[2:first]).reshape(t_x.shape[1], -1)
        yield Moments(design, basis @ dual[rank:, rank:] @ basis.T, dual[:rank, :rank])


def _multiplier(block: Block) -> sp.csr_array:
    """The map from a multiplier's free numbers to one for each of the block's rows."""
    if block.cone != "semidefinite":
        return sp.csr_array(sp.eye_array(block.rows.shape[0]))
    return sp.csr_array(sp.kron(sp.eye_array(block.shape[0]), hankel(block.order - 1, 1)))


def _unseen(moments: sp.csr_array, size: int) -> Array:
    """Columns that span the symmetric matrices orthogonal to every moment matrix."""
    upper = np.flatnonzero(np.triu(np.ones((size, size))))
    order = upper[np.argsort(moments.indices[upper], kind="stable")]
    # Two entries of m·mᵀ that hold the same monomial are equal.
    same = np.flatnonzero(np.diff(moments.indices[order]) == 0)
    found = np.zeros((size**2, len(same)))
    found[order[same], np.arange(len(same))], found[order[same + 1], np.arange(len(same))] = 1, -1
    square = found.reshape(size, size, len(same))
    return np.asarray(square + square.swapaxes(0, 1)).reshape(found.shape)
