"""The criterion Γ* for one response and one recommendation ζ, in whitened coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.criterion import Criterion, Estimate
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.criteria.response import Response
from pmca_sdp.designs.weights.minimax import solve_minimax
from pmca_sdp.designs.weights.restricted import Draft, Restricted
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Peak
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR, WORKING_MARGIN
from pmca_sdp.sets.monomials import monomials, slopes


@dataclass(frozen=True, eq=False)
class Instance(Criterion):
    """The largest yᵀV⁻¹y, over y(ξ) = (ζ − ξ)/(ε + θ·(ζ − ξ)) for the challengers ξ.

    `zeta` is a point u of the targets. `floor` is the least denominator that a search has seen,
    or 0 if that is not clearly positive.
    """

    response: Response
    zeta: Array
    floor: float
    compares = True

    @staticmethod
    def near(information: Information, response: Response, zeta: Array, best: Peak) -> "Instance":
        """The instance for ζ, if no target is better than `best`."""
        margin = response.margin(zeta, best.value)
        clear = margin > CLEAR / 2 * response.response_error(0.0)
        return Instance(information, response, zeta, margin if clear else 0.0)

    @property
    def targets(self) -> Embedding:
        """Where ζ and the challengers lie."""
        return self.response.targets

    @property
    def workable(self) -> bool:
        """Whether ζ's margin is wide enough for a search to serve it."""
        return self.floor > WORKING_MARGIN * self.response.epsilon

    @property
    def varies(self) -> bool:
        return self.floor > 0 and not self.targets.is_constant

    @cached_property
    def anchor(self) -> Array:
        """The monomials of ζ."""
        return monomials(self.zeta, self.targets.degree)

    def denominators(self, challengers: Array) -> Array:
        """ε + θ·(ζ − ξ) for each challenger."""
        differences = self.anchor - monomials(challengers, self.targets.degree)
        return np.maximum(self.response.epsilon + differences @ self.response.slope, self.floor)

    def directions(self, challengers: Array) -> Array:
        """y(ξ) for each challenger."""
        differences = self.anchor - monomials(challengers, self.targets.degree)
        return self.targets.of_monomials(differences) / self.denominators(challengers)[:, None]

    def score(self, rows: Array) -> Score:
        """The function ξ ↦ ‖rows·y(ξ)‖²."""
        response, rows = self.response, self.targets.forms(rows)
        denominator = response.slope, response.epsilon
        return Score(rows, *denominator, self.anchor, self.floor, self.targets.degree)

    def score_of(self, rows: Array) -> Score:
        """yᵀV⁻¹y for V = rowsᵀ·rows. Directions that V misses count as barely measured."""
        root, null = inverse_root(rows)
        return self.score(np.vstack([root, 1e7 / self.information.unit * null]))

    def zeta_gradient(self, challengers: Array, nu: Array, h: Array) -> Array:
        """The gradient in ζ of log Σ νⱼ·yⱼᵀV⁻¹yⱼ, where hⱼ is a common multiple of V⁻¹yⱼ."""
        targets = self.targets
        scores = np.sum(h * self.directions(challengers), axis=1)
        shares = 2 * nu / self.denominators(challengers) / (nu @ scores)
        slope = (shares @ h) @ targets.matrix - (shares @ scores) * self.response.slope
        return np.asarray(slope @ slopes(self.zeta, targets.degree))

    def first_challengers(self) -> Array:
        points = self.targets.geometry.spanning(self.targets.degree)
        return points[pivots(self.directions(points))]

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
