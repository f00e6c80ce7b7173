"""The restricted problem by a primal-dual interior-point method.

It maximises t subject to −log(yⱼᵀV⁻¹yⱼ) ≥ t. Those constraints are concave in the weights, and
the logarithm makes them as good as linear over a long step. Each iterate gives a design and a
witness, so the method stops on their true gap.
"""

import warnings

import numpy as np
from scipy.linalg import LinAlgWarning, lu_factor, lu_solve

from pmca_sdp.allocation.restricted import Plan, Restricted
from pmca_sdp.model.arrays import Array
from pmca_sdp.model.settings import Settings


def solve_newton(problem: Restricted, tol: float, settings: Settings) -> tuple[Plan, float]:
    """The best plan reached, and its relative gap."""
    n, m = len(problem.arms), len(problem.directions)
    weights, nu = np.full(n, 1 / n), np.full(m, 1 / m)
    problem, change = problem.whitened(weights)
    best, best_gap, since = Plan(weights, nu, np.eye(len(change))), np.inf, 0
    for iteration in range(120):
        try:
            root = np.linalg.inv(np.linalg.cholesky(problem.information(weights)))
        except np.linalg.LinAlgError:
            break
        arms, directions = problem.arms @ root.T, problem.directions @ root.T
        scores = np.maximum(np.einsum("ij,ij->i", directions, directions), 1e-280)
        values = -np.log(scores)
        cross = (directions / np.sqrt(scores)[:, None]) @ arms.T
        jacobian = cross**2
        gains = nu @ jacobian

        # With ν/score as the witness's weights, the price of arm i is gains[i] + 1 − gains·w.
        lower = 1 / (nu @ (1 / scores)) / (gains.max() + 1 - gains @ weights)
        gap = 1 - lower / scores.max()
        since += 1
        if gap < best_gap:
            since *= gap > 0.8 * best_gap
            best, best_gap = Plan(weights, nu / scores / (nu @ (1 / scores)), root.T @ root), gap
        if gap <= tol or settings.expired or since > (6 if best_gap < 1e-5 else 25):
            break

        if iteration == 0:
            level, ceiling = values.min() - 1.0, gains.max() + 1.0
            slack, reduced = values - level, ceiling - gains
        slack = np.maximum(slack, np.minimum(values - level, 10 * slack))
        hessian = 2 * (arms @ arms.T) * ((cross.T * nu) @ cross) - (jacobian.T * nu) @ jacobian
        system = _System(hessian, jacobian, reduced / weights, slack / nu)
        positive = np.concatenate([weights, nu])
        partners = np.concatenate([reduced, slack])
        residual = np.concatenate([gains - ceiling, level - values])

        def step(targets: Array) -> tuple[Array, Array, Array]:
            move, ends = system.solve(residual + targets / positive)  # noqa: B023
            return move, (targets - partners * move) / positive - partners, ends  # noqa: B023

        move, partner_move, _ = step(np.zeros(n + m))
        mean = positive @ partners / (n + m)
        length = min(_room(positive, move), _room(partners, partner_move))
        reached = (positive + length * move) @ (partners + length * partner_move) / (n + m)
        # Centring stays in step with the true gap, which the constraints' curvature holds up.
        target = max(mean * (reached / mean) ** 3, min(mean / 2, 0.01 * gap / (n + m)))
        move, partner_move, ends = step(target - length * move * partner_move)
        if not np.all(np.isfinite(move)):
            break
        length = 0.99 * min(
            _room(positive, move, 1 / 0.99), _room(partners, partner_move, 1 / 0.99)
        )
        shrink = -np.linalg.eigvalsh((arms.T * move[:n]) @ arms)[0]
        length = min(length, 0.7 / max(shrink, 1e-300))

        positive, partners = positive + length * move, partners + length * partner_move
        weights, nu = positive[:n] / positive[:n].sum(), positive[n:] / positive[n:].sum()
        reduced, slack = partners[:n], partners[n:]
        ceiling, level = ceiling + length * ends[0], level + length * ends[1]
    return best.changed_back(change), float(best_gap)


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
        self.rows = np.hstack([jacobian[self.loose], -np.ones((self.loose.sum(), 1))])
        self.give = give[self.loose]
        tight = np.hstack([jacobian[~self.loose], -np.ones(((~self.loose).sum(), 1))])
        matrix = np.zeros((n + 2 + len(tight),) * 2)
        matrix[: n + 1, : n + 1] = (self.rows.T / self.give) @ self.rows
        matrix[:n, :n] += hessian
        matrix[:n, n + 1] = matrix[n + 1, :n] = 1.0
        matrix[n + 2 :, : n + 1], matrix[: n + 1, n + 2 :] = -tight, -tight.T
        matrix.flat[:: len(matrix) + 1] += np.concatenate([barrier, [0, 0], -give[~self.loose]])
        self.scale = 1 / np.sqrt(np.maximum(np.abs(np.diag(matrix)), 1.0))
        matrix *= self.scale * self.scale[:, None]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LinAlgWarning)
            self.factors = lu_factor(matrix, overwrite_a=True, check_finite=False)

    def solve(self, right: Array) -> tuple[Array, Array]:
        """The moves of (weights, ν), and those of the price ceiling and of t."""
        n, lower = self.n, right[self.n :]
        stacked = np.concatenate([right[:n], [0.0, 0.0], -lower[~self.loose]])
        stacked[: n + 1] += (lower[self.loose] / self.give) @ self.rows
        solved = self.scale * lu_solve(self.factors, self.scale * stacked, check_finite=False)
        nu_move = np.empty(len(lower))
        nu_move[~self.loose] = solved[n + 2 :]
        nu_move[self.loose] = (lower[self.loose] - self.rows @ solved[: n + 1]) / self.give
        return np.concatenate([solved[:n], nu_move]), solved[[n + 1, n]]
