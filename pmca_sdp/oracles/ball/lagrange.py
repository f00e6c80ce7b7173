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
from functools import partial

import numpy as np

from pmca_sdp.numerics.decomposition import decompose, factor
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.dinkelbach import dinkelbach
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.objective import Objective, best_of, in_chart
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.region.node_bound import relaxed_bounds
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.ball import Ball


def by_relaxation(
    ball: Ball, objective: Objective, goal: Goal, options: Options, hints: Array | None
) -> Optimum:
    """A quadratic by one SDP, or a score by Dinkelbach's method over them."""
    starts = ball.normal[None] if hints is None or not len(hints) else hints
    if objective.gram is not None:
        return _quadratic(ball, objective, goal, options, starts)
    quotient, start = objective.quotient, best_of(objective, starts).point
    found, _ = dinkelbach(partial(_quadratic, ball), quotient, start, goal, options)
    # A score's top is multiplied out, which rounds.
    rounding = rounding_bound(ball.dim + 1) * float(np.trace(quotient.top)) / quotient.floor
    return best_of(objective, found.point[None]).bounded_by(found.bound + rounding)


def _points_of(ball: Ball, moment: Array) -> tuple[Array, Array]:
    """Points of the ball, and weights, that have these moments up to a solver's error."""
    radius = 1.0
    if ball.cut is None:
        square = np.trace(moment[1:, 1:]) / moment[0, 0] if moment[0, 0] > 0 else 1.0
        radius = math.sqrt(float(np.clip(square, ball.inner**2, 1.0)))
    points, weights = decompose(factor(moment, 1e-9), ball.cut, radius)
    return ball.project(points), weights


def _quadratic(ball: Ball, gram: Objective, goal: Goal, options: Options, starts: Array) -> Optimum:
    local = in_chart(gram, np.eye(ball.dim + 1))
    best, bound = best_of(gram, starts), local.by_coefficients()
    for proved, moment in relaxed_bounds(Relaxation(ball.system, 1), local, 2.0, 0.0, options):
        bound = min(bound, proved)
        points = np.vstack([best.point, _points_of(ball, moment)[0]])
        top = best_of(gram, points).point[None]
        polished = ball.project(local_maxima(ball.system, gram, top, options))
        best = best_of(gram, np.vstack([polished, top]))
        if goal.met(best.value, bound):
            break
    return best.bounded_by(bound)
