"""The criterion Γ*: how near the alternatives to an answer lie, under a design's information.

Γ*(V) is the largest yᵀV⁻¹y over the directions y of some `Alternatives`. Those certify that
maximum for a given root of V⁻¹. The margins here cover how that root differs from the true one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Certifiable, Estimate, Request, price_rows
from pmca_sdp.designs.weights.minimax import solve_minimax
from pmca_sdp.designs.weights.parallel import Parallel, shared
from pmca_sdp.designs.weights.restricted import Draft, Restricted
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.rounding import norm2
from pmca_sdp.oracles.optimum import Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.alternatives import Alternatives, HalfSpaces, Scoring

# A point of a design this near ζ stands for ζ.
_BESIDE = 0.05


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
    def half_spaces(self) -> HalfSpaces:
        """The alternatives, for a method that is only called where each target has one."""
        assert isinstance(self.alternatives, HalfSpaces)
        return self.alternatives

    @property
    def varies(self) -> bool:
        return self.alternatives.floor > 0 and not self.alternatives.empty

    def directions(self, challengers: Array) -> Array:
        return self.alternatives.directions(challengers)

    def first_challengers(self) -> Array:
        return self.alternatives.spanning()

    def apart(self, challengers: Array) -> tuple[Array, tuple[str, ...] | None]:
        return self.alternatives.apart(challengers)

    def together(self, points: Array, events: Sequence[str] | None) -> Array:
        return self.alternatives.together(points, events)

    def likely_arms(self) -> Array:
        return self.alternatives.anchors if self.targets is self.arms else super().likely_arms()

    def settled(self, arms: Array) -> Array:
        """A design that lies wholly beside ζ moves onto it, since only then does it measure ζ."""
        for anchor in self.likely_arms():
            if np.linalg.norm(arms - anchor, axis=1).max() < _BESIDE:
                return np.tile(anchor, (len(arms), 1))
        return arms

    def root_of(self, rows: Array) -> Array:
        """A root of V⁻¹ for V = rowsᵀ·rows. Directions that V misses count as barely measured."""
        root, null = inverse_root(rows)
        return np.vstack([root, 1e7 / self.information.unit * null])

    def scoring(self, rows: Array) -> Scoring:
        """The challengers' scores under that V."""
        return self.alternatives.under(self.root_of(rows))

    def by_parts(self, challengers: Array) -> Array:
        """The directions, as a matrix for each challenger."""
        shape = len(challengers), self.alternatives.parts, self.information.rank
        return self.directions(challengers).reshape(shape)

    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        base, rows = self.information.in_hand, self.information.added(arms)
        if self.alternatives.parts == 1:
            problem = Restricted(rows, self.directions(challengers), base.T @ base)
        else:
            problem = Parallel(rows, self.by_parts(challengers), base.T @ base)
        start = None if earlier is None else earlier.carried_to(arms, challengers)
        plan = solve_minimax(problem, tol, options, start)
        return Draft(arms, plan.weights, challengers, plan.nu, plan.dual)

    def estimate_upper(self, draft: Draft, starts: Array, options: Options) -> Estimate:
        rows = self.information.of(draft.arms, draft.weights)
        return Estimate.of(self.scoring(rows), starts, options)

    def prices(self, draft: Draft) -> tuple[Array, float]:
        directions = self._flat(draft.challengers, draft.dual)
        h = directions @ draft.dual
        scores = np.sum((h * directions).reshape(len(draft.nu), -1), axis=1)
        return price_rows(draft.nu, h), float(draft.nu @ scores) ** 2

    def evidence(self, draft: Draft) -> tuple[Array, Array, Array]:
        used = draft.nu > 1e-12 * draft.nu.max(initial=0.0)
        challengers = draft.challengers[used]
        return challengers, draft.nu[used], self._flat(challengers, draft.dual) @ draft.dual

    def _flat(self, challengers: Array, inverse: Array) -> Array:
        return shared(self.by_parts(challengers), inverse).reshape(-1, self.information.rank)

    def upper(
        self, rows: Array, request: Request, distance: float = 0.0, support: Array | None = None
    ) -> Interval:
        """Bounds on Γ*(V), and the worst challenger found."""
        alternatives, goal, claim = self.alternatives, request.goal, request.claim
        if alternatives.floor <= 0:
            return Interval(0.0, math.inf, alternatives.nowhere)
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
