"""Appendix G.1's schedules as the paper prints them, for the runs that show what goes wrong."""

import math
from typing import Any

import numpy as np

import pmca_sdp as pm
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.sampler import SamplingRule


def on_circle(angles: Array) -> Array:
    """The points of the unit circle at these angles."""
    return np.column_stack([np.cos(angles), np.sin(angles)])


def inverse_square_steps(t: int) -> int:
    """The number of times that Algorithm 2's loop over i = 1, 2, …, 1/t² runs."""
    return 1 // t**2


def square_steps(t: int) -> int:
    """t², as section 5.3 has it."""
    return t**2


class ScaledOnce(SamplingRule):
    """PMCA on one of the paper's arcs, with ηₜ = c/√t and |trace(η·g)| = 1 for the first g ≠ 0."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._scale, self._epsilon = 0.0, problem.epsilon
        self._arms = on_circle(np.linspace(0, problem.arms.to_dict()["stop"], 2001))
        config = pm.PMCA(
            exploration="uniform",
            step=lambda t: self._scale / math.sqrt(t),
            normalize=None,
            whiten=False,
            # Far tighter than the steps need, so that a stall is not the projection's fault.
            projection_tol=lambda t: 0.1 * self._scale**2 / t,
        )
        self._descent = config.start(problem, rng)

    def propose(self, state: Any) -> Array:
        """Fix the scale in round 2, while the iterate is still the uniform design."""
        if state.runs == 2:
            inverse = np.linalg.inv(self._arms.T @ self._arms / len(self._arms))
            differences = state.zeta - self._arms
            directions = differences / (self._epsilon + differences @ state.mean)[:, None]
            pulled = directions @ inverse
            worst = pulled[np.argmax(np.sum(pulled * directions, axis=1))]
            share = 1 - 1 / state.runs
            self._scale = math.sqrt(state.runs) / (share * float(worst @ worst))
        return self._descent.ask(state)

    def moment(self) -> Array:
        return self._descent.moment()
