"""Adaptive sampling rules from other papers, without their own stopping rules.

Where a paper needs σ = 1, gaps are in units of σ. Where it needs an error level, that is `DELTA`.
"""

import math

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.minimax import solve_minimax
from pmca_sdp.designs.weights.restricted import Restricted
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.state import State
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import inverse_root, squared_lengths
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles import quick
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.baselines import Following, MaximumVariance

DELTA = 0.05
# RAGE's allowance for rounding, as in its paper's experiments.
_ROUNDING = 0.1
_REDRAWS = 20
_CHUNK = 256


class LinGapE(MaximumVariance):
    """Xu, Honda and Sugiyama (2018), with their greedy choice of arm. Other sets get a grid.

    The prior takes the place of their ridge, so the width has λ = 1 in ψ, and no term for ‖θ‖.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        information, targets = Information.on(self.space), self.space.targets
        arms = information.corners
        arms = Surface(problem).candidates if arms is None else arms
        self._settings, self._costs = (
            self.space.arms.geometry.to_user(arms),
            information.effort.costs(arms),
        )
        self._arms, rivals = (
            information.per_run.added(arms),
            targets.geometry.corners(targets.degree),
        )
        if rivals is None:
            rivals = targets.geometry.grid(targets.degree, 1500, np.random.default_rng(0))
        self._rivals = targets(rivals)

    def propose(self, state: State) -> Array:
        known = state.whitened
        if not known.decisive:
            return super().propose(state)
        belief, root = known.belief, known.posterior.root
        log_det = 2 * float(np.log(np.abs(np.diagonal(belief.information))).sum())
        width = belief.noise_sd * math.sqrt(max(log_det, 0.0) - 2 * math.log(DELTA))
        differences = self._rivals - quick.argmax_mean(known.surface.targets.side, belief.mean)[1]
        spreads = np.sqrt(squared_lengths(differences @ root.T))
        # The leader's own bound is zero. Once that is the highest, the paper's rule has stopped.
        bounds = differences @ belief.mean + width * spreads
        rival = np.argmax(np.where(spreads > 1e-9 * spreads.max(), bounds, -math.inf))
        arms = self._arms @ root.T
        gains = (arms @ (root @ differences[rival])) ** 2 / (1 + squared_lengths(arms))
        return np.array(self._settings[np.argmax(gains / self._costs)])


class TopTwo(MaximumVariance):
    """Top-two Thompson sampling (Russo, 2016), with β = 1/2.

    The challenger is the best of a draw in which the leader is not ε-optimal. Such draws become
    rare, so after a few it is the likeliest one, as in T3C (Shang and others, 2020). Targets
    cannot be run, so there it runs the arm that says most about the two's difference.
    """

    def propose(self, state: State) -> Array:
        known = state.whitened
        if not known.decisive:
            return super().propose(state)
        posterior, side = known.posterior, known.surface.targets.side
        first, *others = posterior.draw(1 + _REDRAWS, self.rng)
        leader, runnable = quick.argmax_mean(side, first), self.space.targets is self.space.arms
        if runnable and self.rng.random() < 0.5:
            return leader[0]
        for theta in others:
            challenger = quick.argmax_mean(side, theta)
            if theta @ (challenger[1] - leader[1]) > known.belief.epsilon:
                break
        else:
            challenger = self._likeliest(known, leader[1])
        if runnable:
            return challenger[0]
        direction = posterior.root.T @ (posterior.root @ (leader[1] - challenger[1]))
        return known.argmax_quadratic(np.outer(direction, direction))[0]

    @staticmethod
    def _likeliest(known: Inquiry, leader: Array) -> quick.Pick:
        side, mean, epsilon = known.surface.targets.side, known.belief.mean, known.belief.epsilon
        greedy = quick.argmax_mean(side, mean)
        if mean @ (greedy[1] - leader) > epsilon:
            return greedy
        return quick.argmax_score(side, known.posterior.root, leader, mean, epsilon)


class Rage(Following):
    """RAGE (Fiez, Jain, Jamieson and Ratliff, 2019). Each phase halves the gaps that it can see.

    It starts again when one target is left, or gaps are seen to ε/2, if no rule has stopped it.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        information, targets = Information.on(self.space).per_run, self.space.targets
        arms, rivals = self.space.arms.geometry.listed, targets.geometry.listed
        if arms is None or rivals is None:
            raise InputError('policy: "rage" eliminates arms one by one, so it needs finite sets')
        self._settings = self.space.arms.geometry.to_user(arms)
        self._arms, self._targets = information.added(arms), targets(rivals)
        self._active, self._phase, self._ends = self._targets, 0, 0
        self._before = np.zeros((self.space.rank, self.space.rank + 1))

    def propose(self, state: State) -> Array:
        if state.runs >= self._ends:
            self._next_phase(state.whitened)
        return super().propose(state)

    def _next_phase(self, known: Inquiry) -> None:
        belief = known.posterior.least_squares.belief
        gram = belief.information.T @ belief.information
        sums = np.column_stack([gram, gram @ belief.mean])
        if self._phase and belief.noise_sd > 0:
            self._eliminate(sums - self._before, belief.noise_sd)
        fine = self._phase > 0 and belief.noise_sd * 2.0**-self._phase <= belief.epsilon / 2
        if fine or not np.ptp(self._active, axis=0).any():
            self._active, self._phase = self._targets, 0
        self._phase, self._before = self._phase + 1, sums
        used, weights, value = _design_for_pairs(self._arms, self._active)
        self.follow(self._settings[used], weights)
        needed = 2 * 4.0**self._phase * value * (1 + _ROUNDING) * self._log_level()
        self._ends = belief.runs + math.ceil(max(needed, 2 * len(used) / _ROUNDING))

    def _log_level(self) -> float:
        return math.log(len(self._targets) ** 2 * self._phase**2 / DELTA)

    def _eliminate(self, sums: Array, noise_sd: float) -> None:
        """Drop each target that another surely beats, by the latest phase's runs alone."""
        values, vectors = np.linalg.eigh(sums[:, :-1])
        root = (vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))).T
        white = (self._active - self._active[0]) @ root.T
        means, width = white @ (root @ sums[:, -1]), noise_sd * math.sqrt(2 * self._log_level())
        kept = [
            np.all(means - means[rows, None] <= width * np.sqrt(_apart(white[rows], white)), axis=1)
            for rows in np.array_split(np.arange(len(white)), math.ceil(len(white) / _CHUNK))
        ]
        self._active = self._active[np.concatenate(kept)]


def _apart(some: Array, points: Array) -> Array:
    """The squared distance from each of `some` to each point."""
    both = squared_lengths(some)[:, None] + squared_lengths(points)
    return np.maximum(both - 2 * some @ points.T, 0.0)


def _design_for_pairs(arms: Array, targets: Array) -> tuple[Indices, Array, float]:
    """Rows of `arms` and weights that about minimise the largest variance of a difference."""
    rank, differences = arms.shape[1], targets - targets[0]
    used, directions = pivots(arms), differences[pivots(differences)]
    for _ in range(30):
        problem = Restricted(arms[used], directions, np.zeros((rank, rank)))
        plan = solve_minimax(problem, 1e-3, Options(tol=0.1), None)
        root = inverse_root(problem.arms * np.sqrt(plan.weights)[:, None])[0]
        white, found = differences @ root.T, (used, plan.weights)
        # A long pair has an end far from the centre.
        ends = np.argsort(-squared_lengths(white - white.mean(axis=0)))[:_CHUNK]
        apart = _apart(white[ends], white)
        longest = np.argsort(-apart.max(axis=1))[: 2 * rank]
        prices, dual_value = problem.dual_value(plan)
        costs, value = np.sum(arms @ prices * arms, axis=1), float(apart.max())
        if value * costs.max() <= 1.02 * dual_value:
            break
        pairs = differences[ends[longest]] - differences[apart[longest].argmax(axis=1)]
        directions = np.unique(np.vstack([directions, pairs]), axis=0)
        used = np.union1d(used, np.argsort(-costs)[:rank])
    kept = found[1] > 1e-3 * found[1].mean()
    return found[0][kept], found[1][kept] / found[1][kept].sum(), value
