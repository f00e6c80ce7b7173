"""The SDP route on a ball: the Lagrange relaxation, which is exact there.

Problem
    Maximise zᵀGz over z = (1, u), with inner² ≤ ‖u‖² ≤ 1 and perhaps one cut a·z ≥ 0. Every set of
    one bounded, definite interval constraint l ≤ q(x) ≤ u has this form in its own coordinates.

Method
    Write Z for zzᵀ = [1, uᵀ; u, U], and drop the condition that it has rank one:

        maximise    ⟨G, Z⟩
        subject to  Z ⪰ 0,   Z₀₀ = 1,   inner² ≤ trace(U) ≤ 1,
                    ‖(Za)₁‥ₙ‖ ≤ (Za)₀       if there is a cut.

    The last line is ‖u‖ ≤ 1 times a·z ≥ 0. Without a cut, the dual is Lagrange's: the least c for
    which some λ, μ ≥ 0 make c − zᵀGz − λ·(1 − ‖u‖²) − μ·(‖u‖² − inner²) nonnegative for every u.
    `region/relaxation.py` builds the program, and CVXPY solves it.

    A score is a ratio of quadratics, so Dinkelbach's method solves it by a few of these programs.

Guarantee
    Each feasible Z is a mean of matrices zzᵀ of feasible points, so the relaxation loses nothing.
    That decomposition gives the point. The bound is rebuilt from the solver's multipliers, and is
    never the solver's own value.

Source
    Section 5.2 of the paper; and for the cut, Sturm and Zhang (2003).

The eigenvalue kernels play no part here, so each route can check the other.
"""

import math

import numpy as np

from pmca_sdp.numerics.decomposition import decompose, factor
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.dinkelbach import dinkelbach
from pmca_sdp.oracles.local.smooth import Smooth
from pmca_sdp.oracles.objectives import Goal, Optimum, Score, best_of
from pmca_sdp.oracles.region.node_bound import LocalObjective, relaxed_bounds
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options


class Round(Smooth):
    """inner ≤ ‖u‖ ≤ 1 and normal·u ≥ level, in two dimensions or more."""

    inner: float
    normal: Array
    level: float

    @property
    def cut(self) -> Array | None:
        """The vector a with a·(1, u) ≥ 0, if there is a cut."""
        return np.append(-self.level, self.normal) if self.level > -1 else None


def by_relaxation(
    ball: Round, objective: Score | Array, goal: Goal, options: Options, hints: Array | None
) -> Optimum:
    """A quadratic by one SDP, or a score by Dinkelbach's method over them."""
    start = best_of(objective, ball.normal[None] if hints is None or not len(hints) else hints)
    if not isinstance(objective, Score):
        return _quadratic(ball, objective, goal, options, start.point)
    rows, ell = objective.homogeneous
    found, _ = dinkelbach(
        lambda gram, wanted, point: _quadratic(ball, gram, wanted, options, point),
        (rows.T @ rows, np.outer(ell, ell)),
        objective.floor**2,
        start.point,
        goal,
        options,
    )
    rounding = rounding_bound(len(ell)) * float(np.sum(rows**2)) / objective.floor**2
    return best_of(objective, found.point[None]).bounded_by(found.bound + rounding)


def _points_of(ball: Round, moment: Array) -> tuple[Array, Array]:
    """Points of the ball, and weights, that have these moments up to a solver's error."""
    radius = 1.0
    if ball.cut is None:
        square = np.trace(moment[1:, 1:]) / moment[0, 0] if moment[0, 0] > 0 else 1.0
        radius = math.sqrt(float(np.clip(square, ball.inner**2, 1.0)))
    points, weights = decompose(factor(moment, 1e-9), ball.cut, radius)
    return ball.project(points), weights


def _quadratic(ball: Round, gram: Array, goal: Goal, options: Options, start: Array) -> Optimum:
    local = LocalObjective(gram, np.eye(len(gram)))
    best, bound = best_of(gram, start[None]), local.crude_bound()
    for proved, moment in relaxed_bounds(Relaxation(ball.system, 1), local, 2.0, 0.0, options):
        bound = min(bound, proved)
        points = np.vstack([best.point, _points_of(ball, moment)[0]])
        top = best_of(gram, points).point[None]
        polished = ball.project(ball.climb(gram, top, options))
        best = best_of(gram, np.vstack([polished, top]))
        if goal.met(best.value, bound):
            break
    return best.bounded_by(bound)
