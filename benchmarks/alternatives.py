"""What a competent user would write in place of this package."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pmca_sdp.problem.arrays import Array


def oracle_by_cvxpy(sides: list[dict[str, Any]]) -> Callable[[Array, Array], float]:
    """The Shor bound on any quadratic under these {A, b} tables, compiled once."""
    import cvxpy as cp

    size = len(sides[0]["b"]) + 1
    objective, moment = cp.Parameter((size, size)), cp.Variable((size, size), PSD=True)
    problem = cp.Problem(cp.Maximize(cp.vdot(objective, moment)), _lifted(sides, moment))

    def maximum(square: Array, linear: Array) -> float:
        objective.value = _gram(square, linear)
        return float(problem.solve(solver="CLARABEL"))

    return maximum


def shor_by_cvxpy(arms: dict[str, Any], square: Array, linear: Array) -> float:
    """The Shor bound on one program, built and solved. SCS is the faster from 30 variables on.

    A set with no curved side would leave it infinite, so there each variable's two bounds are
    multiplied.
    """
    import cvxpy as cp

    moment, sides = cp.Variable((len(linear) + 1,) * 2, PSD=True), arms.get("constraints", [])
    constraints, x, squares = _lifted(sides, moment), moment[-1, :-1], cp.diag(moment)[:-1]
    if arms.get("signs"):
        constraints.append(squares == 1)
    elif not any("A" in side for side in sides):
        lower, upper = arms["lower"], arms["upper"]
        constraints.append(squares <= cp.multiply(lower + upper, x) - lower * upper)
    problem = cp.Problem(cp.Maximize(cp.vdot(_gram(square, linear), moment)), constraints)
    return float(problem.solve(solver="CLARABEL" if len(linear) < 30 else "SCS"))


def _gram(square: Any, linear: Any) -> Array:
    half = np.asarray(linear) / 2
    return np.block([[np.broadcast_to(square, (len(half),) * 2), half[:, None]], [half, 0.0]])


def _lifted(sides: list[dict[str, Any]], moment: Any) -> list[Any]:
    """The constraints on the matrix that stands for (x, 1)(x, 1)ᵀ."""
    import cvxpy as cp

    constraints = [moment[-1, -1] == 1]
    for side in sides:
        value = cp.vdot(_gram(side.get("A", 0.0), side["b"]), moment)
        if side.get("lower") == side.get("upper"):
            constraints.append(value == side["upper"])
            continue
        constraints += [value >= side["lower"]] if "lower" in side else []
        constraints += [value <= side["upper"]] if "upper" in side else []
    return constraints


def directions(features: Array, theta: Array, epsilon: float) -> Array:
    """y for every arm, against the best one."""
    differences = features[np.argmax(features @ theta)] - features
    return np.asarray(differences / (epsilon + differences @ theta)[:, None])


def tau_by_cvxpy(features: Array, theta: Array, epsilon: float) -> float:
    """τ* of the best arm, by one SDP."""
    return least_worst_variance(features, directions(features, theta, epsilon))


def least_worst_variance(features: Array, y: Array) -> float:
    """The least, over designs, of the largest yᵀV⁻¹y. Its matrix does not grow with the arms."""
    import cvxpy as cp

    count, rank = features.shape
    scale = np.linalg.norm(y, axis=1).max()

    def squares(rows: Array) -> Array:
        return np.asarray(np.einsum("ia,ib->iab", rows, rows).reshape(count, -1))

    weights, tau = cp.Variable(count, nonneg=True), cp.Variable()
    inverse = cp.Variable((rank, rank), symmetric=True)
    information = cp.reshape(squares(features).T @ weights, (rank, rank), order="C")
    constraints = [
        cp.sum(weights) == 1,
        cp.bmat([[information, np.eye(rank)], [np.eye(rank), inverse]]) >> 0,
        squares(y / scale) @ cp.vec(inverse, order="C") <= tau,
    ]
    return float(cp.Problem(cp.Minimize(tau), constraints).solve(solver="CLARABEL") * scale**2)


def design_by_cvxpy(criterion: str, features: Array, moments: Array) -> float:
    """The best D or I on a list of arms. I is for these `moments`. Clarabel fails or is slower."""
    import cvxpy as cp

    count, size = features.shape
    weights = cp.Variable(count, nonneg=True)
    squares = np.einsum("ia,ib->abi", features, features).reshape(size**2, count)
    information = cp.reshape(squares @ weights, (size, size), order="C")
    if criterion == "D":
        problem = cp.Problem(cp.Maximize(cp.log_det(information)), [cp.sum(weights) == 1])
        return math.exp(-problem.solve(solver="SCS") / size)
    loss = cp.matrix_frac(np.linalg.cholesky(moments), information)
    return float(cp.Problem(cp.Minimize(loss), [cp.sum(weights) == 1]).solve(solver="SCS"))


def tau_by_frank_wolfe(features: Array, theta: Array, epsilon: float, steps: int = 5000) -> float:
    """The least Γ* met by Frank–Wolfe steps 2/(k + 2) on the worst challenger."""
    y = directions(features, theta, epsilon)
    information, least = features.T @ features / len(features), math.inf
    for k in range(1, steps + 1):
        pulled = y @ np.linalg.inv(information)
        scores = np.einsum("ij,ij->i", pulled, y)
        worst = np.argmax(scores)
        least = min(least, scores[worst])
        arm = features[np.argmax((features @ pulled[worst]) ** 2)]
        information += 2 / (k + 2) * (np.outer(arm, arm) - information)
    return float(least)


def pmca_by_scipy(stop: float, theta: Array, epsilon: float, noise_sd: float, rounds: int) -> Array:
    """V(π̄) of PMCA on the arc [0, stop], with the oracles and thresholds of appendix G.1.

    Each oracle call is one L-BFGS-B run on the angle, from a random start, with its exact
    derivative. The steps are normalised every round.
    """
    from scipy.optimize import minimize

    rng = np.random.default_rng(0)

    def argmax(square: Array, linear: Array) -> Array:
        def loss(angle: Array) -> tuple[float, float]:
            x = np.array([math.cos(angle[0]), math.sin(angle[0])])
            slope = 2 * square @ x + linear
            return -(x @ square @ x + linear @ x), slope[0] * x[1] - slope[1] * x[0]

        angle = minimize(loss, rng.uniform(0, stop, 1), jac=True, bounds=[(0, stop)]).x[0]
        return np.array([math.cos(angle), math.sin(angle)])

    angles = np.linspace(0, stop, 1000)
    uniform = np.column_stack([np.cos(angles), np.sin(angles)])
    explored = uniform.T @ uniform / len(uniform)
    current, total, atoms, weights = explored, np.zeros((2, 2)), [None], np.ones(1)
    precision, moments = noise_sd**2 * np.eye(2), np.zeros(2)
    for t in range(1, rounds + 1):
        x = None if rng.random() < 1 / t else atoms[rng.choice(len(atoms), p=weights)]
        x = uniform[rng.integers(len(uniform))] if x is None else x
        precision, moments = (
            precision + np.outer(x, x),
            moments + x * rng.normal(theta @ x, noise_sd),
        )
        mean = np.linalg.solve(precision, moments)
        mixed = (1 - 1 / t) * current + explored / t
        total += mixed
        inverse, zeta = np.linalg.inv(mixed), argmax(np.zeros((2, 2)), mean)
        level, ratio = epsilon + mean @ zeta, 0.0
        for _ in range(30):
            square = inverse - ratio * np.outer(mean, mean)
            challenger = argmax(square, 2 * ratio * level * mean - 2 * inverse @ zeta)
            gap = zeta - challenger
            previous, ratio = ratio, gap @ inverse @ gap / (level - mean @ challenger) ** 2
            if abs(ratio - previous) < 1e-5:
                break
        v = inverse @ gap
        target = current + np.outer(v, v) / max(v @ v, 1e-300) / math.sqrt(t)
        for _ in range(t * t):
            arm = argmax(target - current, np.zeros(2))
            move = np.outer(arm, arm) - current
            length = np.clip(np.sum((target - current) * move) / max(np.sum(move**2), 1e-300), 0, 1)
            current = current + length * move
            atoms, weights = [*atoms, arm], np.append((1 - length) * weights, length)
            if np.abs(length * move).max() < 1e-3:
                break
    return total / rounds
