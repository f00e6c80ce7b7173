"""The alternatives to "ζ is ε-optimal": the θ under which some challenger ξ beats it by over ε.

    y(ξ) = (φ(ζ) − φ(ξ)) / (ε + θ·(φ(ζ) − φ(ξ)))

A certified oracle's bound holds for the numbers that it was given. The margins here cover how
those differ from the true ones. Their sources are three:

- `Embedding.unit_error`, how far a computed ψ is from that of a true member of the set. It sums
  the point's distance from the set, the set's own error and the rounding of the whitening.
- `Response.response_error`, the same for a difference of two responses, and so for a denominator.
- `rounding_bound(n)`, the relative rounding of a product or a sum of order n.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Interval, Optimum, Peak
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR, PLAINLY, ROUNDINGS, WORKING_MARGIN
from pmca_sdp.questions.alternatives import HalfSpaces, Unseen
from pmca_sdp.questions.response import Response
from pmca_sdp.sets.monomials import monomials, slopes


@dataclass(frozen=True, eq=False)
class Rivals(HalfSpaces):
    """The answer is ζ, and the floor is its margin. Only a `proved` floor gives a finite bound."""

    proved: bool = False
    #: How far ζ may be from the setting that it stands for.
    distance: float = 0.0

    @staticmethod
    def found(response: Response, zeta: Array, best: Peak) -> "Rivals":
        """The rivals of ζ, if no target is better than the one that a search found."""
        return Rivals(response, zeta, _clear_margin(response, zeta, best.value, 0.0))

    @staticmethod
    def certified(response: Response, zeta: Array, best: Optimum, distance: float) -> "Rivals":
        """The rivals of ζ, given a bound on the best response."""
        floor = _clear_margin(response, zeta, best.bound, distance)
        return Rivals(response, zeta, floor, proved=True, distance=distance)

    @property
    def workable(self) -> bool:
        """Whether ζ's margin is wide enough for a search to serve it."""
        return self.floor > WORKING_MARGIN * self.response.epsilon

    @property
    def empty(self) -> bool:
        return self.targets.is_constant

    @property
    def listed(self) -> Array | None:
        return self.targets.geometry.corners(self.targets.degree)

    @cached_property
    def anchor(self) -> Array:
        """The monomials of ζ."""
        return monomials(self.answer, self.targets.degree)

    def denominators(self, challengers: Array) -> Array:
        """ε + θ·(ζ − ξ) for each challenger."""
        differences = self.anchor - monomials(challengers, self.targets.degree)
        return np.maximum(self.response.epsilon + differences @ self.response.slope, self.floor)

    def directions(self, challengers: Array) -> Array:
        differences = self.anchor - monomials(challengers, self.targets.degree)
        return self.targets.of_monomials(differences) / self.denominators(challengers)[:, None]

    def score(self, rows: Array) -> Score:
        response, rows = self.response, self.targets.forms(rows)
        denominator = response.slope, response.epsilon
        return Score(rows, *denominator, self.anchor, self.floor, self.targets.degree)

    def zeta_gradient(self, challengers: Array, nu: Array, h: Array) -> Array:
        """The gradient in ζ of log Σ νⱼ·yⱼᵀV⁻¹yⱼ, where hⱼ is a common multiple of V⁻¹yⱼ."""
        targets = self.targets
        scores = np.sum(h * self.directions(challengers), axis=1)
        shares = 2 * nu / self.denominators(challengers) / (nu @ scores)
        slope = (shares @ h) @ targets.matrix - (shares @ scores) * self.response.slope
        return np.asarray(slope @ slopes(self.answer, targets.degree))

    def bound(self, rows: Array, goal: Goal, options: Options, hints: Array | None) -> Interval:
        if not self.proved or self.floor <= 0:
            return Interval(0.0, math.inf, self.answer)
        score = self.score(rows)
        if not score.homogeneous[0].any():
            return Interval(0.0, 0.0, self.answer)
        # Both ζ and ξ may be off. That adds to ‖rows·y‖ through its numerator, and stretches it
        # through its denominator, which is at least the floor.
        added = 2 * self.targets.error(rows, self.distance) / self.floor
        stretch = self.response.response_error(self.distance) / self.floor
        if goal.below >= 0:
            below = max(0.0, math.sqrt(goal.below) * (1 - stretch) - added) ** 2
            goal = replace(goal, below=below * (1 - rounding_bound(0)))
        above = (math.sqrt(goal.above) * (1 + stretch) + added) ** 2
        goal = replace(goal, above=above * (1 + rounding_bound(0)))
        if self.response.corners is not None:
            # The floor may then hold at the corners alone, which is not enough for a relaxation.
            options = replace(options, sdp=False)

        found = self.targets.oracle.maximize(score, goal, options, hints)
        shortest = max(0.0, math.sqrt(found.value) - added) / (1 + stretch)
        longest = (math.sqrt(found.bound) + added) / (1 - stretch)
        return Interval(shortest**2, longest**2, found.point)

    def unseen(self, null: Array, options: Options) -> Unseen | None:
        targets, error = self.targets, self.targets.unit_error(self.distance)
        forms = null @ targets.matrix
        if not forms.size:
            return None
        forms[:, 0] -= forms @ self.anchor
        _, sizes, basis = np.linalg.svd(forms, full_matrices=False)
        for form in basis[sizes > ROUNDINGS * error]:
            if (points := targets.oracle.spans(form, targets.degree, options)) is not None:
                worst = points[[np.argmax(self.score(null)(points))]]
                length = float(np.linalg.norm(null @ self.directions(worst)[0]))
                plain = length * self.denominators(worst)[0] > PLAINLY * error
                return Unseen(worst[0], length if plain else 0.0)
        return None

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        """It needs no floor: if ζ's margin is not positive, τ* is infinite, and any bound holds."""
        # Each hⱼ·y(ξⱼ) is a ratio. Its top is off by `errors`, and its bottom by `doubt`.
        doubt = self.response.response_error(self.distance + distance)
        safe = replace(self, floor=max(doubt, 1e-300))
        roots = safe.denominators(challengers)
        terms = np.einsum("ij,ij->i", h, safe.directions(challengers)) * roots
        errors = np.linalg.norm(h, axis=1) * 2 * self.targets.unit_error(self.distance + distance)

        def total(sign: float) -> float:
            tops = terms + sign * errors
            bottoms = np.where(sign * tops > 0, np.maximum(roots - doubt, 1e-150), roots + doubt)
            return float(nu @ (tops / bottoms)) * (1 + sign * rounding_bound(len(nu)))

        least, most = max(0.0, total(-1.0), -total(1.0)), max(total(1.0), -total(-1.0))
        # The sum of ν need not be exactly 1.
        mass = float(nu.sum()) * (1 + 2 * rounding_bound(len(nu)))
        return least**2 / mass, most * most


def _clear_margin(response: Response, zeta: Array, top: float, distance: float) -> float:
    """ζ's margin if the best response is `top`, or 0 if rounding may account for it."""
    margin = response.margin(zeta, top)
    return margin if margin > CLEAR / 2 * response.response_error(distance) else 0.0
