"""Algorithms 1 and 2 of Takemori, Umeda and Gopalan, line by line, with no code of the package.

The arms are the rows of X, so that each oracle is a scan, and a distribution is their weights.
Equation 6 has Vₜ in its second term, where the paper prints Ṽₜ; see docs/validation.md.
"""

import numpy as np


def V(X, pi):
    return (X.T * pi) @ X


def algorithm_2(X, W, n, pi):
    """An approximate projection of W, by n steps of the Frank–Wolfe method."""
    for i in range(1, n + 1):
        a = np.argmax(np.sum(X @ (W - V(X, pi)) * X, axis=1))
        gamma = 2 / (i + 1)
        pi = (1 - gamma) * pi + gamma * np.eye(len(X))[a]
    return pi


def algorithm_1(X, epsilon, means, pi_exp, alpha, eta, c, n, lambda_V):
    """Each round's sampling distribution πₜ. `means` has the posterior mean μₜ after each round."""
    pi_tilde = pi_exp  # line 2
    yield pi_exp
    for t, mu in enumerate(means, 1):
        zeta = X[np.argmax(X @ mu)]
        V_t = (1 - t**-alpha) * V(X, pi_tilde) + t**-alpha * V(X, pi_exp)  # line 6
        gaps = epsilon + (zeta - X) @ mu
        Gamma = np.sum((zeta - X) @ np.linalg.inv(V_t) * (zeta - X), axis=1) / gaps**2
        xi = np.argmax(Gamma)  # line 8
        v = np.linalg.solve(V_t, zeta - X[xi])  # line 9
        g = (1 - t**-alpha) * (-np.outer(v, v) / gaps[xi] ** 2 + 2 * lambda_V * V_t)  # line 10
        W = V(X, pi_tilde) - eta(t) * c(g) * g  # line 12
        pi_tilde = algorithm_2(X, W, n, pi_tilde)  # line 14
        yield (1 - (t + 1) ** -alpha) * pi_tilde + (t + 1) ** -alpha * pi_exp  # line 15
