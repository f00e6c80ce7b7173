"""The two halves of the certificate: Γ* of a design from above, and τ* from below.

Each rests on one certified oracle call, whose bound holds for the numbers that it was given. The
margins here cover how those numbers differ from the true ones. Their sources are four:

- `Embedding.unit_error`, how far a computed ψ is from that of a true member of the set. It sums
  the point's distance from the set, the set's own error and the rounding of the whitening.
- `Response.response_error`, the same for a difference of two responses, and so for a denominator.
- `Information.effort_error`, the share by which a cost and a noise scale can be off.
- `rounding_bound(n)`, the relative rounding of a product or a sum of order n.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Certifiable, Interval, Request
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.criteria.instance import Instance
from pmca_sdp.designs.criteria.response import Response
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.oracles.optimum import Optimum
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR, ROUNDINGS


@dataclass(frozen=True, eq=False)
class Proved(Instance, Certifiable):
    """An instance whose `floor` is proved. That is 0 if time ran out, or if ζ is not ε-optimal.

    `zeta` is within `distance` of the setting that it stands for.
    """

    distance: float = 0.0

    @staticmethod
    def at(
        information: Information,
        response: Response,
        zeta: Array,
        best: Optimum,
        distance: float = 0.0,
    ) -> "Proved":
        """The instance for ζ, given a bound on the best response."""
        margin = response.margin(zeta, best.bound)
        clear = margin > CLEAR / 2 * response.response_error(distance)
        return Proved(information, response, zeta, margin if clear else 0.0, distance)

    def upper(
        self, rows: Array, request: Request, distance: float = 0.0, support: Array | None = None
    ) -> Interval:
        """Bounds on Γ*(V), and the worst challenger found."""
        targets, information = self.targets, self.information
        goal, options, claim = request.goal, request.options, request.claim
        if self.floor <= 0:
            return Interval(0.0, math.inf, self.zeta)
        noise = information.noise(distance)
        root, null = inverse_root(rows, noise)
        if (blind := self._blind_spot(null, options)) is not None:
            # Γ* is infinite, unless tiny weights only hide that direction. V then puts at most
            # leak² on it, which still bounds Γ* from below.
            seen = np.linalg.norm(null @ self.directions(blind[None])[0])
            leak = norm2(rows @ null.T) + CLEAR * noise
            singular = support is None or norm2(support @ null.T) <= CLEAR * noise * len(support)
            clear = seen * self.denominators(blind[None])[0] > 1e3 * targets.unit_error(distance)
            lower = math.inf if singular else float(seen / leak / 2) ** 2
            return Interval(lower if clear else 0.0, math.inf, blind)
        score = self.score(root)
        if not score.homogeneous[0].any():
            return Interval(0.0, 0.0, self.zeta)
        # For B = root, B·V·Bᵀ is within this of I, so yᵀV⁻¹y is within that share of ‖B·y‖².
        whitening_error = information.whitening_error(rows, root, distance)
        # Both ζ and ξ may be off. That adds to ‖B·y‖ through its numerator, and stretches it
        # through its denominator, which is at least the floor.
        added = 2 * targets.error(root, self.distance) / self.floor
        stretch = self.response.response_error(self.distance) / self.floor
        if claim is not None:
            below = (
                max(0.0, math.sqrt(claim * max(0.0, 1 - whitening_error)) * (1 - stretch) - added)
                ** 2
            )
            above = (math.sqrt(claim * (1 + whitening_error)) * (1 + stretch) + added) ** 2
            goal = replace(
                goal, below=below * (1 - rounding_bound(0)), above=above * (1 + rounding_bound(0))
            )
        if self.response.corners is not None:
            # The floor may then hold at the corners alone, which is not enough for a relaxation.
            options = replace(options, sdp=False)
        found = targets.oracle.maximize(score, goal, options, request.hints)
        lower = (max(0.0, math.sqrt(found.value) - added) / (1 + stretch)) ** 2 / (
            1 + whitening_error
        )
        upper = ((math.sqrt(found.bound) + added) / (1 - stretch)) ** 2 / (1 - whitening_error)
        return Interval(lower, upper if whitening_error < 0.5 else math.inf, found.point)

    def _blind_spot(self, null: Array, options: Options) -> Array | None:
        """A challenger with a part in V's null space, or None if provably none has."""
        targets = self.targets
        forms = null @ targets.matrix
        if not forms.size:
            return None
        forms[:, 0] -= forms @ self.anchor
        _, sizes, basis = np.linalg.svd(forms, full_matrices=False)
        for form in basis[sizes > ROUNDINGS * targets.unit_error(self.distance)]:
            points = targets.oracle.spans(form, targets.degree, options)
            if points is not None:
                worst: Array = points[np.argmax(self.score(null)(points))]
                return worst
        return None

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        """(Σ νⱼ hⱼ·y(ξⱼ))², by Cauchy–Schwarz, for any ν ≥ 0 that sums to 1 and any h.

        If ζ's margin is not positive, τ* is infinite and the bound holds all the more.
        """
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
