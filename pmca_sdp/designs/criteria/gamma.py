"""The criterion Γ*: how near the alternatives to an answer lie, under a design's information.

Γ*(V) is the largest yᵀV⁻¹y over the directions y of some `Alternatives`. Those certify that
maximum for a given root of V⁻¹. The margins here cover how that root differs from the true one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Certifiable, Estimate, Request
from pmca_sdp.designs.weights.minimax import solve_minimax
from pmca_sdp.designs.weights.restricted import Draft, Restricted
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.rounding import norm2
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.alternatives import Alternatives


@dataclass(frozen=True, eq=False)
class Gamma(Certifiable):
    """Γ* for one answer under one response, in whitened coordinates."""

    alternatives: Alternatives
    compares = True

    @property
    def targets(self) -> Embedding:
        """Where the challengers lie."""
        return self.alternatives.targets

    @property
    def varies(self) -> bool:
        return self.alternatives.floor > 0 and not self.alternatives.empty

    def directions(self, challengers: Array) -> Array:
        return self.alternatives.directions(challengers)

    def first_challengers(self) -> Array:
        return self.alternatives.spanning()

    def score_of(self, rows: Array) -> Score:
        """yᵀV⁻¹y for V = rowsᵀ·rows. Directions that V misses count as barely measured."""
        root, null = inverse_root(rows)
        return self.alternatives.score(np.vstack([root, 1e7 / self.information.unit * null]))

    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        base = self.information.in_hand
        problem = Restricted(
            self.information.added(arms), self.directions(challengers), base.T @ base
        )
        start = None if earlier is None else earlier.carried_to(arms, challengers)
        plan = solve_minimax(problem, tol, options, start)
        return Draft(arms, plan.weights, challengers, plan.nu, plan.dual)

    def estimate_upper(self, draft: Draft, starts: Array, options: Options) -> Estimate:
        score = self.score_of(self.information.of(draft.arms, draft.weights))
        return Estimate.of(score, self.targets, starts, options)

    def prices(self, draft: Draft) -> tuple[Array, float]:
        directions = self.directions(draft.challengers)
        h = directions @ draft.dual
        return h * np.sqrt(draft.nu)[:, None], float(draft.nu @ np.sum(h * directions, axis=1)) ** 2

    def evidence(self, draft: Draft) -> tuple[Array, Array, Array]:
        used = draft.nu > 1e-12 * draft.nu.max(initial=0.0)
        challengers = draft.challengers[used]
        return challengers, draft.nu[used], self.directions(challengers) @ draft.dual

    def upper(
        self, rows: Array, request: Request, distance: float = 0.0, support: Array | None = None
    ) -> Interval:
        """Bounds on Γ*(V), and the worst challenger found."""
        alternatives, goal, claim = self.alternatives, request.goal, request.claim
        if alternatives.floor <= 0:
            return Interval(0.0, math.inf, alternatives.answer)
        noise = self.information.noise(distance)
        root, null = inverse_root(rows, noise)
        if (unseen := alternatives.unseen(null, request.options)) is not None:
            # Γ* is infinite, unless tiny weights only hide that direction. V then puts at most
            # leak² on it, which still bounds Γ* from below.
            leak = norm2(rows @ null.T) + CLEAR * noise
            singular = support is None or norm2(support @ null.T) <= CLEAR * noise * len(support)
            lower = math.inf if singular and unseen.length else (unseen.length / leak / 2) ** 2
            return Interval(lower, math.inf, unseen.challenger)

        # For B = root, B·V·Bᵀ is within this of I, so yᵀV⁻¹y is within that share of ‖B·y‖².
        error = self.information.whitening_error(rows, root, distance)
        if claim is not None:
            below = claim * (1 - error) if error < 1 else 0.0
            goal = replace(goal, below=below, above=claim * (1 + error))
        found = alternatives.bound(root, goal, request.options, request.hints)
        if found.upper == 0:
            return found
        upper = found.upper / (1 - error) if error < 0.5 else math.inf
        return Interval(found.lower / (1 + error), upper, found.point)

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        return self.alternatives.dual_value(challengers, nu, h, distance)
