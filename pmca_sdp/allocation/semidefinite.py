"""τ* as a semidefinite program: on a few arms and challengers, or on whole balls and caps."""

from collections.abc import Callable

import numpy as np

from pmca_sdp.allocation.draft import Draft
from pmca_sdp.allocation.instance import Instance
from pmca_sdp.allocation.restricted import Plan, Restricted, dual_from_prices
from pmca_sdp.conic.program import Block, Cone, Program
from pmca_sdp.conic.solvers import proposals
from pmca_sdp.model.arrays import Array
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.ball import Ball
from pmca_sdp.oracles.decomposition import decompose, factor
from pmca_sdp.oracles.monomials import hankel
from pmca_sdp.oracles.projective import boosted_chart


def solve_semidefinite(
    problem: Restricted, tol: float, settings: Settings, around: Array | None = None
) -> tuple[Plan, float] | None:
    """Minimise τ subject to [[V, I], [I, U]] ⪰ 0 and yⱼᵀUyⱼ ≤ τ. None if no solver answers.

    The program is whitened by the weights `around`, then once more by its own answer if that
    misses `tol`.
    """
    n = len(problem.arms)
    weights, best = np.full(n, 1 / n) if around is None else around, None
    for _ in range(2):
        white, change = problem.whitened(0.99 * weights + 0.01 / n)
        for solution in proposals(_restricted_program(white), settings):
            rank = len(change)
            weights = np.maximum(solution.point[2 : 2 + n], 1e-13)
            nu = np.maximum(solution.duals[1], 1e-300)
            weights, nu = weights / weights.sum(), nu / nu.sum()
            prices = solution.duals[0].reshape(2 * rank, 2 * rank)[:rank, :rank]
            plan = Plan(weights, nu, dual_from_prices(prices, white.directions, nu))
            gap = white.gap(plan)
            if best is None or gap < best[1]:
                best = plan.changed_back(change), gap
            if gap < 1e-3:
                break
        if best is None or best[1] <= tol:
            break
        weights = best[0].weights
    return best


def _restricted_program(problem: Restricted) -> Program:
    """The variables are 1, τ, the weights and U."""
    (n, rank), m = problem.arms.shape, len(problem.directions)
    symmetric = hankel(rank - 1, 1).toarray()
    size = 2 + n + symmetric.shape[1]
    matrix = np.zeros((2 * rank, 2 * rank, size))
    matrix[:rank, :rank, 0] = problem.base
    matrix[:rank, rank:, 0] = matrix[rank:, :rank, 0] = np.eye(rank)
    matrix[:rank, :rank, 2 : 2 + n] = np.einsum("ia,ib->abi", problem.arms, problem.arms)
    matrix[rank:, rank:, 2 + n :] = symmetric.reshape(rank, rank, -1)
    squares = np.einsum("ja,jb->jab", problem.directions, problem.directions).reshape(m, -1)
    scores = np.hstack([np.zeros((m, 1)), np.ones((m, 1)), np.zeros((m, n)), -squares @ symmetric])
    weights = np.eye(n, size, 2)
    blocks = (
        Block.of("semidefinite", matrix.reshape(-1, size), 2 * rank),
        Block.of("nonnegative", scores),
        Block.of("nonnegative", weights),
        Block.of("zero", weights.sum(axis=0, keepdims=True) - np.eye(1, size)),
    )
    return Program(-np.eye(1, size, 1)[0], np.eye(1, size)[0], blocks)


def has_single_program(instance: Instance) -> bool:
    """Whether both relaxations are exact, so that one SDP gives τ* with no grid."""
    balls = all(isinstance(side.geometry, Ball) for side in (instance.arms, instance.targets))
    return balls and instance.arms.degree == 1 and instance.base is None


def solve_single(instance: Instance, settings: Settings) -> Draft | None:
    """τ* by one SDP, solved again in the coordinates that its first answer whitens.

    Minimise τ subject to M ∈ C(X) with corner 1, S in the dual cone of C(Y), and
    [[T_X·M·T_Xᵀ, T_Y], [T_Yᵀ, τ·ℓℓᵀ − S]] ⪰ 0. The dual's diagonal blocks are the price matrix
    and the challengers' moments.
    """
    ball = instance.arms.geometry
    assert isinstance(ball, Ball)
    uniform = ball.uniform_factor(1) @ instance.arms.matrix.T
    draft = None
    for _ in range(2):
        rows = uniform
        if draft is not None:
            rows = np.vstack([0.1 * uniform, instance.information(draft.arms, draft.weights)])
        _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
        draft = _solve_whitened(instance, axes / sizes[:, None], settings) or draft
    return draft


def _solve_whitened(instance: Instance, change: Array, settings: Settings) -> Draft | None:
    arms, targets = instance.arms.geometry, instance.targets.geometry
    assert isinstance(arms, Ball)
    assert isinstance(targets, Ball)
    numerator, ell = instance.score(change).homogeneous
    chart = boosted_chart(ell, targets.normal, targets.level)
    unit = np.linalg.norm(ell @ chart)
    ell, t_y = ell @ chart / unit, numerator @ chart / unit
    t_y /= np.linalg.norm(t_y, 2)
    t_x = change @ instance.arms.matrix
    cut = None if targets.cut is None else targets.cut @ chart / np.linalg.norm(targets.cut @ chart)

    rank = len(change)
    for solution in proposals(_single_program(t_x, arms.cut, t_y, cut, ell), settings):
        moment = solution.duals[0].reshape(rank + len(ell), -1)
        symmetric = hankel(arms.dim, 1)
        design = (symmetric @ solution.point[2 : 2 + symmetric.shape[1]]).reshape(arms.dim + 1, -1)
        points, weights = decompose(factor(design, 1e-10), arms.cut)
        boosted, masses = decompose(factor(moment[rank:, rank:], 1e-10), cut)
        z = np.column_stack([np.ones(len(boosted)), boosted])
        nu, z = masses * (z @ ell) ** 2, z @ chart.T
        if not len(points) or not len(z) or not np.all(np.abs(z[:, 0]) > 0):
            continue
        challengers = targets.project(z[:, 1:] / z[:, :1])
        directions = instance.directions(challengers) @ change.T
        if not directions.any():
            continue
        dual = dual_from_prices(moment[:rank, :rank], directions, nu / nu.sum())
        plan = Plan(weights / weights.sum(), nu / nu.sum(), dual).changed_back(change)
        return Draft(arms.project(points), plan.weights, challengers, plan.nu, plan.dual)
    return None


def _single_program(
    t_x: Array, arms_cut: Array | None, t_y: Array, cut: Array | None, ell: Array
) -> Program:
    """The variables are 1, τ, M, the sphere's multiplier and the cut's cone multiplier."""
    p, q = t_x.shape[1], len(ell)
    symmetric = hankel(p - 1, 1).toarray()
    end = 2 + symmetric.shape[1]
    size = end + 1 + (0 if cut is None else q)

    def moment(v: Array) -> Array:
        return np.reshape(symmetric @ v[2:end], (p, p))

    def sphere(order: int) -> Array:
        return np.diag(np.append(1.0, -np.ones(order - 1)))

    def inequality(v: Array) -> Array:
        slack = v[end] * sphere(q)
        if cut is not None:
            slack = slack + np.outer(cut, v[end + 1 :]) + np.outer(v[end + 1 :], cut)
        corner = v[1] * np.outer(ell, ell) - slack
        return np.block([[t_x @ moment(v) @ t_x.T, v[0] * t_y], [v[0] * t_y.T, corner]])

    def block(cone: Cone, linear: Callable[[Array], Array], order: int = 1) -> Block:
        return Block.of(cone, np.column_stack([linear(v).ravel() for v in np.eye(size)]), order)

    blocks = [
        block("semidefinite", inequality, len(t_x) + q),
        block("semidefinite", moment, p),
        block("zero", lambda v: np.array([moment(v)[0, 0] - v[0], np.sum(moment(v) * sphere(p))])),
    ]
    if arms_cut is not None:
        blocks.append(block("second-order", lambda v: moment(v) @ arms_cut, p))
    if cut is not None:
        blocks.append(block("second-order", lambda v: v[end + 1 :], q))
    return Program(-np.eye(1, size, 1)[0], np.eye(1, size)[0], tuple(blocks))
