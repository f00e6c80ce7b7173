"""The oracle of one set inside the frame of another, and an objective as that set sees it."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.objective import Moved, Objective, best_of, crude_bound
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Loss, Oracle, OracleOf
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import reach
from pmca_sdp.sets.pieces.part import Inset, Part


def change_into(inset: Inset, degree: int) -> tuple[Array, float, float]:
    """A matrix with m(u) = change·m(w), how far that can be off, and a bound on either side."""
    dim = len(inset.shift)
    change = Terms.complete(dim, degree).substitution(homogeneous(inset.shift, inset.axes))
    size = float(np.linalg.norm(change)) * reach(inset.axes.shape[1], degree, inset.radius)[0]
    miss = (
        reach(dim, degree, inset.furthest)[1] * inset.position_error
        + 2 * rounding_bound(len(change)) * size
    )
    return change, miss, size


def seen_from(inset: Inset, objective: Objective) -> Moved:
    """An objective in an inset's coordinates."""
    return objective.substituted(*change_into(inset, objective.degree))


def crude_bound_in(inset: Inset, objective: Objective) -> float:
    """A bound from the coefficients alone, on the image of the unit box."""
    seen = seen_from(inset, objective)
    return seen.widen(crude_bound(seen.objective, inset.axes.shape[1]))


class PartOracle:
    """A part's own oracle, which takes points w of the part and returns points u of the whole."""

    def __init__(self, part: Part, oracle_of: OracleOf) -> None:
        self.inset, self._own = part.inset, oracle_of(part.geometry)

    def maximize(
        self,
        objective: Objective,
        goal: Goal,
        options: Options,
        known: float = -math.inf,
        hints: Array | None = None,
    ) -> Optimum:
        """The certified maximum here, unless it is no more than `known`."""
        seen = seen_from(self.inset, objective)
        found = self._own.maximize(seen.objective, seen.goal(goal, known), options, hints)
        return best_of(objective, self.inset(found.point[None])).bounded_by(seen.widen(found.bound))

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        """See `Oracle.peaks`."""
        seen = seen_from(self.inset, objective).objective
        return self.inset(self._own.peaks(seen, starts, options))

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        """See `Oracle.climb`."""
        seen = seen_from(self.inset, objective).objective
        return self.inset(self._own.climb(seen, starts, options))

    def descend(self, loss: Loss, start: Array, tol: float, step: float, most: int) -> Array:
        """See `Oracle.descend`. The loss is a function of u."""

        def inner(point: Array) -> tuple[float, Array]:
            value, gradient = loss(self.inset(point))
            return value, gradient @ self.inset.axes

        if self._own.geometry.dim:
            start = self._own.descend(inner, start, tol, min(1.0, step / self.inset.stretch), most)
        return self.inset(start)


class Composite(Oracle):
    """The oracle of a set that is made of others."""

    def __init__(self, geometry: Geometry, oracle_of: OracleOf) -> None:
        super().__init__(geometry)
        self.oracle_of = oracle_of

    def of_part(self, part: Part) -> PartOracle:
        """The oracle of one of them."""
        return PartOracle(part, self.oracle_of)
