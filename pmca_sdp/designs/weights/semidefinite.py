"""The restricted problem as a semidefinite program."""

import numpy as np

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.program import Block, Program
from pmca_sdp.designs.weights.restricted import Restricted, Volume, Weighting
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import hankel


def solve_semidefinite(
    problem: Restricted, tol: float, options: Options, around: Array | None = None
) -> tuple[Weighting, float] | None:
    """The best plan that a solver proposes, and its gap. None if no solver answers.

    The program is whitened by the weights `around`, then once more by its own answer if that
    misses `tol`.
    """
    n, build = len(problem.arms), _volume_program if isinstance(problem, Volume) else _score_program
    weights, best = np.full(n, 1 / n) if around is None else around, None
    for _ in range(2):
        white, change = problem.whitened(0.99 * weights + 0.01 / n)
        for solution in proposals(build(white), options):
            rank = len(change)
            weights = np.maximum(solution.point[2 : 2 + n], 1e-13)
            nu = np.maximum(solution.duals[1], 1e-300)
            weights, nu = weights / weights.sum(), nu / nu.sum()
            prices = solution.duals[0].reshape(2 * rank, 2 * rank)[:rank, :rank]
            plan = white.weighting(weights, nu, prices)
            gap = white.gap(plan)
            if best is None or gap < best[1]:
                best = plan.changed_back(change), gap
            if gap < 1e-3:
                break
        if best is None or best[1] <= tol:
            break
        weights = best[0].weights
    return best


def _score_program(problem: Restricted) -> Program:
    """Minimise τ subject to [[V, I], [I, U]] ⪰ 0, with each score at most τ when U stands for V⁻¹.

    The variables are 1, τ, the weights and U.
    """
    (n, rank), m = problem.arms.shape, problem.count
    symmetric = hankel(rank - 1, 1).toarray()
    matrix = _with_information(problem, 2 + n + symmetric.shape[1])
    matrix[:rank, rank:, 0] = matrix[rank:, :rank, 0] = np.eye(rank)
    matrix[rank:, rank:, 2 + n :] = symmetric.reshape(rank, rank, -1)
    grouped = problem.grouped
    squares = np.einsum("jka,jkb->jab", grouped, grouped).reshape(m, -1)
    scores = np.hstack([np.zeros((m, 1)), np.ones((m, 1)), np.zeros((m, n)), -squares @ symmetric])
    return _program(-1.0, matrix, n, scores)


def _volume_program(problem: Restricted) -> Program:
    """Maximise t ≤ det(V)^(1/p), as the geometric mean of diag Z with [[V, Z], [Zᵀ, diag Z]] ⪰ 0.

    The variables are 1, t, the weights, the lower triangle Z, and a binary tree of partial means.
    """
    n, rank = problem.arms.shape
    rows, columns = np.tril_indices(rank)
    entries, leaves = 2 + n + np.arange(len(rows)), 2 ** max(1, (rank - 1).bit_length())
    matrix = _with_information(problem, size := entries[-1] + leaves)
    matrix[rows, rank + columns, entries] = matrix[rank + columns, rows, entries] = 1.0
    diagonal, lower = entries[rows == columns], rank + np.arange(rank)
    matrix[lower, lower, diagonal] = 1.0
    # Node k has the children 2k + 1 and 2k + 2. Spare leaves hold t, which keeps the mean.
    nodes = np.eye(size)[[*range(entries[-1] + 1, size), *diagonal, *[1] * (leaves - rank)]]
    left, right = nodes[1::2], nodes[2::2]
    cones = np.stack([left + right, left - right, 2 * nodes[: leaves - 1]], axis=1)
    means = Block.of("second-order", cones.reshape(-1, size), 3)
    return _program(1.0, matrix, n, nodes[:1] - np.eye(1, size, 1), means)


def _with_information(problem: Restricted, size: int) -> Array:
    """A block matrix over so many variables, with V in its first corner."""
    n, rank = problem.arms.shape
    matrix = np.zeros((2 * rank, 2 * rank, size))
    matrix[:rank, :rank, 0] = problem.base
    matrix[:rank, :rank, 2 : 2 + n] = np.einsum("ia,ib->abi", problem.arms, problem.arms)
    return matrix


def _program(sign: float, matrix: Array, n: int, scores: Array, *others: Block) -> Program:
    size = matrix.shape[2]
    weights = np.eye(n, size, 2)
    blocks = (
        Block.of("semidefinite", matrix.reshape(-1, size), len(matrix)),
        Block.of("nonnegative", scores),
        Block.of("nonnegative", weights),
        Block.of("zero", weights.sum(axis=0, keepdims=True) - np.eye(1, size)),
    )
    return Program(sign * np.eye(1, size, 1)[0], np.eye(1, size)[0], (*blocks, *others))
