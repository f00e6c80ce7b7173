"""The sampling rules that PMCA is measured against."""

import math

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.d_optimal import d_optimal_design
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.inference.state import State
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.sampler import SamplingRule, Stream


class Uniform(SamplingRule):
    """Independent draws from the uniform distribution."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._stream = Stream(self.space, rng)
        self._moment = self._stream.factor.T @ self._stream.factor

    def propose(self, state: State) -> Array:
        return self._stream.draw()

    def moment(self) -> Array:
        return self._moment


class MaximumVariance(SamplingRule):
    """MVR (Vakili et al., 2021): the arm whose mean response is least certain."""

    def propose(self, state: State) -> Array:
        root = state.whitened.posterior.root
        return state.whitened.argmax_quadratic(root.T @ root)[0]


class Greedy(SamplingRule):
    """The arm that says most about the worst challenger. It does well, but need not converge."""

    def propose(self, state: State) -> Array:
        known, root = state.whitened, state.whitened.posterior.root
        directions = np.atleast_2d(known.nearest(root)) @ root.T @ root
        return known.argmax_quadratic(directions.T @ directions)[0]


class Track(SamplingRule):
    """Solve for the posterior mean each time the runs have grown by a fifth, and follow that V."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._spanning, self._due = self.space.arms.basis(), 0.0

    def propose(self, state: State) -> Array:
        """The point of the current design that brings the runs' V nearest to that design's."""
        if state.runs >= self._due:
            self._solve(state)
            self._due = 1.2 * state.runs + 3
        # In coordinates where the design's V is the identity, the shortfall is t·I − RᵀR.
        measured = self._pulled @ state.whitened.posterior.factor[:-1, :-1].T
        shortfall = state.round * self._lengths - np.einsum("ij,ij->i", measured, measured)
        return np.array(self._settings[np.argmax(shortfall - self._lengths**2 / 2)])

    def _solve(self, state: State) -> None:
        arms, points = self.space.arms, self._spanning
        weights = np.full(len(points), 1 / len(points))
        if (design := state.whitened.best_design()) is not None:
            # A vanishing share of forced exploration keeps every direction's estimate improving.
            forced = 0.5 / math.sqrt(state.round)
            points = np.vstack([design[0], points])
            weights = np.concatenate([(1 - forced) * design[1], forced * weights])
        information = Information.on(self.space).per_run
        root = np.linalg.inv(triangle(information.of(points, weights)))
        white = information.added(points) @ root
        self._settings = arms.geometry.to_user(points)
        self._lengths, self._pulled = np.sum(white**2, axis=1), white @ root.T


class Following(SamplingRule):
    """One design, followed in proportion."""

    def follow(self, points: Array, weights: Array) -> None:
        """Take up the design on these encoded settings, with these shares of the runs."""
        self._points, self._weights, self._owed = points, weights, np.zeros(len(weights))

    def propose(self, state: State) -> Array:
        """The point furthest behind its share."""
        self._owed += self._weights
        index = int(np.argmax(self._owed))
        self._owed[index] -= 1
        return np.array(self._points[index])


class Static(Following):
    """A design that never changes, so its V is known from the start."""

    def follow(self, points: Array, weights: Array) -> None:
        super().follow(points, weights)
        located = self.space.arms.geometry.locate(points)[0]
        rows = Information.on(self.space).of_runs(located, weights)
        self._moment = rows.T @ rows

    def moment(self) -> Array:
        return self._moment


class TrueDesign(Static):
    """The optimal design for the true θ. No real learner can know it."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        best = solve_with(problem, "auto", Options.start())
        self.follow(self.factors.encode(best.points), best.weights)


class GOptimal(Static):
    """The static G-allocation (Soare, Lazaric and Munos, 2014): least worst variance of an arm."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        points, weights = d_optimal_design(self.space, 1e-3)
        self.follow(self.space.arms.geometry.to_user(points), weights)
