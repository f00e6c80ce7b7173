"""The compiled PMCA against the paper's two algorithms in plain NumPy."""

import numpy as np
import paper
import pytest

import pmca_sdp as pm
from pmca_sdp.oracles.quick import QuickSet
from pmca_sdp.rules.projection import Atoms, project


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n", [1, 7, 60])
def test_the_projection_takes_the_steps_of_algorithm_2(seed, n):
    rng = np.random.default_rng(seed)
    X, W, start = rng.standard_normal((30, 4)), rng.standard_normal((4, 4)), np.full(30, 1 / 30)
    W, current = W + W.T + 2 * np.eye(4), paper.V(X, start)
    arms, atoms = QuickSet(X, X, np.empty(0), 0.0), Atoms.start(64, 4, current.copy())
    project(arms, np.eye(4), W, current, atoms, 1, 0, n, True, 0.0, 0.0)
    expected = paper.V(X, paper.algorithm_2(X, W, n, start))
    assert current == pytest.approx(expected, abs=1e-12)
    assert paper.V(atoms.settings, atoms.weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("least_norm", "lambda_V"), [(None, 0.0), (None, 0.7), (4.0, 0.0)])
def test_a_simulation_has_the_distributions_of_algorithm_1(least_norm, lambda_V):
    X, theta = np.array([[1, 0], [0, 1], [0.8, 0.5], [-0.4, 0.9]]), np.array([1.0, 0.1])
    epsilon, sigma, alpha, pi_exp = 0.5, 0.1, 0.5, np.array([0.1, 0.2, 0.3, 0.4])

    def eta(t):
        return (0.02 if least_norm is None else 0.1) / np.sqrt(t)

    def c(g):
        return 1 if least_norm is None else 1 / max(least_norm, np.linalg.norm(g))

    policy = pm.PMCA(
        alpha=alpha,
        step=eta,
        normalize=least_norm,
        regularization=lambda_V,
        exploration=(X, pi_exp),
        projection_steps=1000,
        projection_tol=1e-12,
        whiten=False,
    )
    problem = {"epsilon": epsilon, "theta": theta, "noise_sd": sigma, "prior": "standard"}
    problem["arms"] = {"kind": "finite", "points": X}
    run = pm.simulate(problem, policy=policy, rounds=10, checkpoints=range(1, 11))

    x, y = run.points, run.rewards
    means = [
        np.linalg.solve(x[:t].T @ x[:t] + sigma**2 * np.eye(2), x[:t].T @ y[:t])
        for t in range(1, 10)
    ]
    pis = np.array(
        list(paper.algorithm_1(X, epsilon, means, pi_exp, alpha, eta, c, 3000, lambda_V))
    )
    directions = (X[0] - X) / (epsilon + (X[0] - X) @ theta)[:, None]
    expected = [
        np.sum(directions @ np.linalg.inv(paper.V(X, pis[:t].mean(axis=0))) * directions, 1).max()
        for t in range(1, 11)
    ]
    # The rounds move Γ* by far more than the error of the two projections.
    assert abs(expected[-1] / expected[0] - 1) > 0.03
    assert run.gamma == pytest.approx(expected, rel=1e-3)
