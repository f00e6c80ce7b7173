"""One set inside the frame of another, and an objective as that set sees it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.oracles.geometry import Geometry, Loss
from pmca_sdp.oracles.objectives import Goal, Objective, Optimum, Ratio, Score, best_of, order_of
from pmca_sdp.oracles.region.node_bound import LocalObjective
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Frame, homogeneous
from pmca_sdp.sets.monomials import reach


@dataclass(frozen=True, eq=False)
class Inset:
    """u = shift + axes·w, to within `position_error`, for a set's points ‖w‖ ≤ `radius`."""

    shift: Array
    axes: Array
    position_error: float
    radius: float

    @staticmethod
    def of(inner: Frame, outer: Frame, radius: float, set_error: float = 0.0) -> "Inset":
        """The map from one frame's coordinates to another's. `set_error` is in the inner ones."""
        (shift,), _, error = outer.from_user(inner.origin[None])
        axes, scales = outer.inverse @ inner.axes, np.abs(outer.inverse)
        rounding = (
            rounding_bound(len(inner.origin)) * outer.condition * norm2(scales @ np.abs(inner.axes))
        )
        position_error = error * (1 + float(np.linalg.norm(shift))) + float(
            np.linalg.norm(scales @ inner.plane_error)
        )
        return Inset(
            shift, axes, position_error + rounding * radius + set_error * norm2(axes), radius
        )

    def __call__(self, points: Array) -> Array:
        """u for each row w."""
        return self.shift + points @ self.axes.T

    @property
    def stretch(self) -> float:
        """How far u moves at most, when w moves by one."""
        return norm2(self.axes)

    @property
    def furthest(self) -> float:
        """A bound on ‖u‖."""
        return float(np.linalg.norm(self.shift)) + self.stretch * self.radius + self.position_error


class Seen:
    """An objective in an inset's coordinates. `widen` takes a bound on it back to the original."""

    def __init__(self, objective: Objective, inset: Inset) -> None:
        dim, order = len(inset.shift), order_of(objective)
        change = Terms.complete(dim, order).substitution(homogeneous(inset.shift, inset.axes))
        size = float(np.linalg.norm(change)) * reach(inset.axes.shape[1], order, inset.radius)[0]
        # The true monomials are within `miss` of change·m(w), and both are within `size` of 0.
        miss = (
            reach(dim, order, inset.furthest)[1] * inset.position_error
            + 2 * rounding_bound(len(change)) * size
        )
        spread, self._roots = miss * (2 * size + miss), isinstance(objective, Score)
        self._dim = inset.axes.shape[1]
        self.objective: Objective
        if isinstance(objective, Score):
            rows, ell = objective.homogeneous
            self._errors = miss * float(np.linalg.norm(rows)), miss * float(np.linalg.norm(ell))
            self._floor, zero = objective.floor - 2 * self._errors[1], np.zeros(change.shape[1])
            floor = max(self._floor, objective.floor / 2)
            self.objective = Score(rows @ change, -ell @ change, 0.0, zero, floor, order)
        elif isinstance(objective, Ratio):
            top, bottom = objective.top, objective.bottom
            self._errors = (
                spread * float(np.linalg.norm(top)),
                spread * float(np.linalg.norm(bottom)),
            )
            self._floor = objective.floor - 2 * self._errors[1]
            floor = max(self._floor, objective.floor / 2)
            self.objective = Ratio(
                change.T @ top @ change, change.T @ bottom @ change, floor, order
            )
        else:
            self._errors, self._floor = (spread * float(np.linalg.norm(objective)), 0.0), 1.0
            gram = change.T @ objective @ change
            self.objective = (gram + gram.T) / 2

    def widen(self, bound: float) -> float:
        """The bound on the original that a bound on this one gives."""
        if 4 * self._errors[1] >= self._floor:
            return math.inf
        if math.isinf(bound):
            return bound
        added, share = (error / self._floor for error in self._errors)
        if self._roots:
            return ((math.sqrt(max(bound, 0.0)) + added) * (1 + share)) ** 2
        return bound + added + share * (abs(bound) + added)

    def crude_bound(self) -> float:
        """A bound from the coefficients alone, for w in the unit box."""
        return self.widen(LocalObjective(self.objective, np.eye(self._dim + 1)).crude_bound())

    def goal(self, goal: Goal, known: float) -> Goal:
        """What to ask of this set, if the value `known` has been reached elsewhere."""
        below = max(goal.below, known + 0.9 * goal.gap(known)) if known > -math.inf else goal.below
        if math.isfinite(below) and math.isfinite(wider := self.widen(below)):
            below -= 1.5 * (wider - below)
        return replace(goal, below=below)


@dataclass(frozen=True, eq=False)
class Part:
    """A prepared set, with its place in a larger one."""

    geometry: Geometry
    inset: Inset

    def maximize(
        self,
        objective: Objective,
        goal: Goal,
        options: Options,
        known: float = -math.inf,
        hints: Array | None = None,
    ) -> Optimum:
        """The certified maximum here, unless it is no more than `known`. `hints` are points w."""
        seen = Seen(objective, self.inset)
        found = self.geometry.maximize(seen.objective, seen.goal(goal, known), options, hints)
        return best_of(objective, self.inset(found.point[None])).bounded_by(seen.widen(found.bound))

    def descend(self, loss: Loss, start: Array, tol: float, step: float, most: int) -> Array:
        """The geometry's `descend` from a point w, for a loss in u. It returns a point u."""

        def inner(point: Array) -> tuple[float, Array]:
            value, gradient = loss(self.inset(point))
            return value, gradient @ self.inset.axes

        if self.geometry.dim:
            start = self.geometry.descend(
                inner, start, tol, min(1.0, step / self.inset.stretch), most
            )
        return self.inset(start)
