"""Bounds rebuilt from multipliers and the original data. They hold whatever the solver did.

A program maximises c·v, where n·v = 1 and each block Bᵢv lies in a cone. The first block is the
moment matrix M. For any number t and any yᵢ in the dual cones of the other blocks, write

    t·n − c − Σ Bᵢᵀyᵢ = B₀ᵀS + r.

Every feasible v has yᵢ·Bᵢv ≥ 0, so c·v ≤ t − ⟨S, M⟩ − r·v, and that is at most

    t + max(0, −λmin(S))·trace(M) + ‖r‖·‖v‖.

This is weak duality, with a price on each way in which the solver's multipliers are infeasible.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.program import Block, Program, Solution, row_norms
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options


def excess(program: Program, solution: Solution) -> float:
    """An η such that objective·v ≤ level·(normal·v) + η·T for every v that meets the blocks.

    The first block must be one semidefinite matrix M, with nearly orthonormal columns, and T must
    bound both trace(M) and ‖v‖. The other multipliers are projected onto their cones; what is
    then left over joins M's multiplier S, and costs max(0, −λmin(S)).
    """
    moment, *others = program.blocks
    residual = solution.level * program.normal - program.objective
    sizes = abs(solution.level) * np.linalg.norm(program.normal) + np.linalg.norm(program.objective)
    margin, longest = 0.0, 0
    for block, proposed in zip(others, solution.duals[1:], strict=True):
        dual = _into_dual_cone(block, proposed)
        residual = residual - block.rows.T @ dual
        sizes += np.abs(dual) @ row_norms(block.rows)
        margin += float(np.abs(dual) @ block.error)
        longest += int(np.bincount(block.rows.indices, minlength=1).max())

    slack = _symmetric(solution.duals[0].reshape(moment.shape))[0]
    slack = _symmetric(
        slack + (moment.rows @ (residual - moment.rows.T @ slack.ravel())).reshape(slack.shape)
    )
    left_over = np.linalg.norm(residual - moment.rows.T @ slack.ravel())
    margin += float(np.abs(slack.ravel()) @ moment.error)
    margin += rounding_bound(longest + moment.order) * float(sizes + np.linalg.norm(slack))
    return float(max(0.0, -np.linalg.eigvalsh(slack)[0]) + left_over + margin)


def proves_empty(program: Program, trace: float, options: Options) -> bool:
    """Whether no v with normal·v = 1 and T ≤ `trace` meets the blocks, in the sense of `excess`.

    The solver minimises the amount by which the constraints must be loosened. That program always
    has a solution, so this does not rest on a solver's word that a program is infeasible.
    """
    blocks = tuple(_as_inequalities(block) for block in program.blocks)
    size = len(program.objective)
    loosened = [_loosened(block, 0.0 if block is blocks[0] else 1.0) for block in blocks]
    elastic = Program(np.append(np.zeros(size), -1.0), np.append(program.normal, 0), (*loosened,))
    plain = Program(np.zeros(size), program.normal, blocks)
    for solution in proposals(elastic, options):
        return solution.level + trace * excess(plain, solution) < 0
    return False


def _symmetric(matrices: Array) -> Array:
    return (matrices + np.swapaxes(matrices, -1, -2)) / 2


def _into_dual_cone(block: Block, dual: Array) -> Array:
    if block.cone == "zero":
        return dual
    if block.cone == "nonnegative":
        return np.maximum(dual, 0.0)
    cones = dual.reshape(block.shape).copy()
    if block.cone == "second-order":
        reach = np.linalg.norm(cones[:, 1:], axis=1) * (1 + rounding_bound(block.order))
        cones[:, 0] = np.maximum(cones[:, 0], reach)
        return cones.ravel()
    cones = _symmetric(cones)
    values = np.linalg.eigvalsh(cones)
    lift = np.maximum(0.0, rounding_bound(block.order) * np.abs(values).max(axis=1) - values[:, 0])
    raised: Array = cones + lift[:, None, None] * np.eye(block.order)
    return raised.ravel()


def _as_inequalities(block: Block) -> Block:
    if block.cone != "zero":
        return block
    rows = sp.csr_array(sp.vstack([block.rows, -block.rows]))
    return Block("nonnegative", rows, 1, np.tile(block.error, 2))


def _loosened(block: Block, amount: float) -> Block:
    """The block with one more variable, which moves each cone along its axis."""
    identity = np.eye(block.order)
    axis = identity.ravel() if block.cone == "semidefinite" else identity[0]
    column = sp.csr_array(amount * np.tile(axis, block.shape[0])[:, None])
    return replace(block, rows=sp.csr_array(sp.hstack([block.rows, column])))
