"""What the criteria share whose value is a formula in V, and needs no search for challengers."""

import math
from abc import abstractmethod
from itertools import product
from typing import ClassVar

import numpy as np

from pmca_sdp.designs.criteria.criterion import Certifiable, Estimate, Request
from pmca_sdp.designs.weights.minimax import solve_minimax
from pmca_sdp.designs.weights.restricted import Draft, Restricted
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles.optimum import Interval
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

_MOST_LIKELY = 800


class Formulaic(Certifiable):
    """A criterion with one score. Its witness is a price matrix alone."""

    problem: ClassVar[type[Restricted]]

    @property
    @abstractmethod
    def measured(self) -> Array:
        """The directions y that the value depends on."""

    @abstractmethod
    def value_at(self, root: Array) -> float:
        """The value for V⁻¹ = rootᵀ·root."""

    @abstractmethod
    def slope_at(self, root: Array) -> Array:
        """Rows R such that adding t·ψψᵀ to V lowers the value's logarithm by about t·‖R·ψ‖²."""

    @abstractmethod
    def value_within(self, root: Array, null: Array, noise: float) -> tuple[float, float]:
        """Bounds on `value_at`, given V's null space and the `noise` in its factor."""

    @abstractmethod
    def dual_value_of_rows(self, rows: Array) -> tuple[float, float]:
        """Bounds on the least value times trace(W·V), over all V, for W = rowsᵀ·rows."""

    def value(self, rows: Array) -> float:
        """About the value of V = rowsᵀ·rows."""
        noise = self.information.noise(0.0)
        return self.value_within(*inverse_root(rows, noise), noise)[1]

    def likely_arms(self) -> Array:
        """The ends of each axis, or for a curved model three levels of each variable."""
        information, geometry = self.information, self.arms.geometry
        if (corners := information.corners) is not None:
            return corners[: len(corners) * (len(corners) <= _MOST_LIKELY)]
        points = np.vstack([np.eye(geometry.dim), -np.eye(geometry.dim)])
        if information.degree > 1 and 3**geometry.dim <= _MOST_LIKELY:
            points = np.array(list(product((0.0, -1.0, 1.0), repeat=geometry.dim)))
        return reached(geometry.extreme(points, information.degree))

    def first_challengers(self) -> Array:
        return np.empty((0, self.arms.geometry.dim))

    def directions(self, challengers: Array) -> Array:
        return np.empty((0, self.information.rank))

    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        base, none = self.information.in_hand, self.first_challengers()
        problem = self.problem(self.information.added(arms), self.measured, base.T @ base)
        start = None if earlier is None else (earlier.carried_to(arms, none)[0], np.ones(1))
        plan = solve_minimax(problem, tol, options, start)
        return Draft(arms, plan.weights, none, np.empty(0), plan.dual)

    def estimate_upper(self, draft: Draft, starts: Array, options: Options) -> Estimate:
        value = self.value(self.information.of(draft.arms, draft.weights))
        return Estimate(value, self.first_challengers(), np.empty(0))

    def evidence(self, draft: Draft) -> tuple[Array, Array, Array]:
        h = self.prices(draft)[0]
        return self.first_challengers(), np.ones(len(h)), h

    def upper(
        self, rows: Array, request: Request, distance: float = 0.0, support: Array | None = None
    ) -> Interval:
        noise, nowhere = self.information.noise(distance), np.zeros(self.arms.geometry.dim)
        root, null = inverse_root(rows, noise)
        lower, upper = self.value_within(root, null, noise)
        if math.isinf(lower):
            # Tiny weights may only hide a direction that the points do measure.
            if support is not None and len(inverse_root(support, noise * len(support))[1]) < len(
                null
            ):
                lower = 0.0
            return Interval(lower, upper, nowhere)
        # The true V is within this share of the inverse of rootᵀ·root, and so is its value.
        whitening_error = self.information.whitening_error(rows, root, distance)
        upper = upper / (1 - whitening_error) if whitening_error < 0.5 else math.inf
        return Interval(float(lower / (1 + whitening_error)), float(upper), nowhere)

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        return self.dual_value_of_rows(h * np.sqrt(nu)[:, None])
