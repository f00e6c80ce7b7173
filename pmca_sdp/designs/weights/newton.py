"""The restricted problem by a primal-dual interior-point method.

It maximises t subject to −log(scoreⱼ) ≥ t. Those constraints are concave in the weights, and
the logarithm makes them as good as linear over a long step. Each iterate gives a design and a
witness, so the method stops on their true gap.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from pmca_sdp.designs.weights.restricted import Restricted, Weighting
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

# The share of equal weights in a warm start, which keeps it well inside the simplex.
_COLD = 0.1
# From this many arms on, the factorisation is most of the work.
_LARGE = 300


def solve_newton(
    problem: Restricted, tol: float, options: Options, start: tuple[Array, Array] | None = None
) -> tuple[Weighting, float]:
    """The best plan reached, and its relative gap. `start` guesses at the weights and ν."""
    n, m = len(problem.arms), problem.count
    weights, nu = np.full(n, 1 / n), np.full(m, 1 / m)
    if start is not None:
        weights, nu = _COLD * weights + (1 - _COLD) * start[0], _COLD * nu + (1 - _COLD) * start[1]
        weights, nu = weights / weights.sum(), nu / nu.sum()
    problem, change = problem.whitened(weights)
    best, best_gap, since = Weighting(weights, nu, np.eye(len(change))), np.inf, 0
    for iteration in range(120):
        triangle, singular = lapack.dpotrf(problem.information(weights), lower=True)
        if singular:
            break
        root = np.asarray(lapack.dtrtri(triangle, lower=True)[0], dtype=np.float64)
        local = problem.expansion(root)
        arms, scores, jacobian = local.arms, local.scores, local.jacobian
        values = -np.log(scores)
        gains = nu @ jacobian

        # With ν/score as the witness's weights, the price of arm i is gains[i] + 1 − gains·w.
        lower = 1 / (nu @ (1 / scores)) / (gains.max() + 1 - gains @ weights)
        gap = 1 - lower / scores.max()
        since += 1
        if gap < best_gap:
            since *= gap > 0.8 * best_gap
            best, best_gap = (
                Weighting(weights, nu / scores / (nu @ (1 / scores)), root.T @ root),
                gap,
            )
        if gap <= tol or options.expired or since > (6 if best_gap < 1e-5 else 25):
            break

        if iteration == 0:
            room = 1.0 if start is None else min(1.0, gap) / 2
            level, ceiling = values.min() - room, gains.max() + room
            slack, reduced = values - level, ceiling - gains
        slack = np.maximum(slack, np.minimum(values - level, 10 * slack))
        system = _System(local.hessian(nu), jacobian, reduced / weights, slack / nu)
        positive = np.concatenate([weights, nu])
        partners = np.concatenate([reduced, slack])
        residual = np.concatenate([gains - ceiling, level - values])
        try:
            move, partner_move, ends = _direction(system, residual, positive, partners, gap)
        except np.linalg.LinAlgError:
            break
        length = 0.99 * min(
            _room(positive, move, 1 / 0.99), _room(partners, partner_move, 1 / 0.99)
        )
        # V may lose only so much in one step, or the linearisation says nothing about it.
        change_in_v = (arms.T * move[:n]) @ arms
        if length * np.linalg.norm(change_in_v) > 0.7:
            length = min(length, 0.7 / max(-np.linalg.eigvalsh(change_in_v)[0], 1e-300))

        positive, partners = positive + length * move, partners + length * partner_move
        weights, nu = positive[:n] / positive[:n].sum(), positive[n:] / positive[n:].sum()
        reduced, slack = partners[:n], partners[n:]
        level, ceiling = level + length * ends[0], ceiling + length * ends[1]
    return best.changed_back(change), float(best_gap)


def _direction(
    system: "_System", residual: Array, positive: Array, partners: Array, gap: float
) -> tuple[Array, Array, Array]:
    """Mehrotra's predictor and corrector: the moves of both sets of variables, and of the ends."""
    move, _ = system.solve(residual)
    partner_move = -partners * (1 + move / positive)
    length = min(_room(positive, move), _room(partners, partner_move))
    mean = float(positive @ partners) / len(move)
    reached = float((positive + length * move) @ (partners + length * partner_move)) / len(move)
    # Centring stays in step with the true gap, which the constraints' curvature holds up.
    target = max(mean * (reached / mean) ** 3, min(mean / 2, 0.01 * gap / len(move)))
    targets = target - length * move * partner_move
    move, ends = system.solve(residual + targets / positive)
    return move, (targets - partners * move) / positive - partners, ends


def _room(values: Array, moves: Array, most: float = 1.0) -> float:
    """The longest step, up to `most`, that keeps the values nonnegative."""
    return 1 / max(float((-moves / values).max()), 1 / most)


class _System:
    """Newton's equations in the moves of the weights and ν, whose sums stay fixed.

    Challengers far from binding are eliminated. The others stay in the matrix, since eliminating
    them would square its condition number.
    """

    def __init__(self, hessian: Array, jacobian: Array, barrier: Array, give: Array) -> None:
        n = self.n = len(hessian)
        self.loose = give > 1e-1
        self.tight = ~self.loose
        rows = np.full((len(give), n + 1), -1.0)
        rows[:, :n] = jacobian
        self.rows, self.give, tight = rows[self.loose], give[self.loose], -rows[self.tight]
        if n >= _LARGE and self._eliminate(hessian, barrier, tight, give[self.tight]):
            return
        matrix = np.zeros((n + 2 + len(tight),) * 2)
        matrix[: n + 1, : n + 1] = (self.rows.T / self.give) @ self.rows
        matrix[:n, :n] += hessian
        matrix[:n, n + 1] = matrix[n + 1, :n] = 1.0
        matrix[n + 2 :, : n + 1], matrix[: n + 1, n + 2 :] = tight, tight.T
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        diagonal[:n] += barrier
        diagonal[n + 2 :] = -give[self.tight]
        self._solve = _factored(matrix)

    def _eliminate(self, hessian: Array, barrier: Array, tight: Array, give: Array) -> bool:
        """Factor the weights' block by Cholesky's method, at a third of the cost, if that works."""
        n, loose = self.n, self.rows / np.sqrt(self.give)[:, None]
        block = (
            blas.dsyrk(1.0, loose[:, :n].T, 1.0, hessian.T) if len(loose) else hessian.T.copy("F")
        )
        block[np.diag_indices(n)] += barrier
        root, failed = lapack.dpotrf(block, overwrite_a=True, clean=False)
        if failed:
            return False
        border = np.vstack([loose[:, n] @ loose[:, :n], np.ones(n), tight[:, :n]])
        border = lapack.dtrtrs(root, border.T, trans=1)[0]
        corner = np.diag(np.concatenate([[loose[:, n] @ loose[:, n], 0.0], -give]))
        corner[0, 2:] = corner[2:, 0] = tight[:, n]
        rest = _factored(corner - border.T @ border)

        def solve(right: Array) -> Array:
            half = lapack.dtrtrs(root, right[:n], trans=1)[0]
            others = rest(right[n:] - half @ border)
            return np.append(lapack.dtrtrs(root, half - border @ others)[0], others)

        self._solve = solve
        return True

    def solve(self, right: Array) -> tuple[Array, Array]:
        """The moves of (weights, ν), and those of t and of the price ceiling."""
        n, lower = self.n, right[self.n :]
        loose = lower[self.loose]
        stacked = np.zeros(n + 2 + int(self.tight.sum()))
        stacked[:n], stacked[n + 2 :] = right[:n], -lower[self.tight]
        stacked[: n + 1] += (loose / self.give) @ self.rows
        solved = self._solve(stacked)
        if not np.isfinite(solved).all():
            raise np.linalg.LinAlgError
        move = np.empty(len(right))
        move[:n] = solved[:n]
        move[n:][self.tight] = solved[n + 2 :]
        move[n:][self.loose] = (loose - self.rows @ solved[: n + 1]) / self.give
        return move, solved[n : n + 2]


def _factored(matrix: Array) -> Callable[[Array], Array]:
    """The function that solves a symmetric system. The matrix is overwritten."""
    scale = 1 / np.sqrt(np.maximum(np.abs(np.diagonal(matrix)), 1.0))
    matrix *= scale
    matrix *= scale[:, None]
    # The matrix is symmetric, so its transpose serves, and is in LAPACK's order already.
    factors = lapack.dgetrf(matrix.T, overwrite_a=True)[:2]
    return lambda right: scale * lapack.dgetrs(*factors, scale * right)[0]
