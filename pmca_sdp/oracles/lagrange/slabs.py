"""Branch and bound on the Lagrange relaxation, by splitting across any direction.

Problem
    Maximise a quadratic, or a ratio of two, over a few quadratic sides in many dimensions.

Method
    With few sides, the relaxation's Y has a low rank: it is the mean of a few points that lie just
    outside the set. A plane across their widest spread parts them. On either side of it, the
    plane's form a·z is nonnegative, and so is its product with any other such form: a linear side,
    an earlier plane, or a tangent of a convex side. The products that Y violates join the
    relaxation, and those that carry no weight leave it.

    Splitting along the axes would take a number of cells exponential in the dimension. Here it is
    the rank of Y that counts.

Source
    The products with tangents are Sturm and Zhang's (2003) cones, taken one plane at a time.
"""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.lagrange.dual import Relaxed, Sides, is_within_reach
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.system import System, box_rows, convex_cone

_MOST_PRODUCTS, _MOST_ROWS, _LEAST_NEW = 300, 300, 20
_VIOLATED = 1e-8
# Up to this dimension, BLAS starts no threads.
_LARGEST_SERIAL = 10
# A cell gets more products, for so many rounds, while each leaves at most this share of its gap.
_ROUNDS, _PAYS = 3, 0.7
# A product stays while it has this share of the largest weight.
_IDLE = 1e-3
# The first relaxation gets so long, whatever the time limit.
_FIRST_SECONDS = 0.3


def over_slabs(
    system: System,
    radius: float,
    objective: Objective,
    best: Peak,
    goal: Goal,
    options: Options,
    known: float = math.inf,
) -> Optimum:
    """Maximise over a system in the unit box and in ‖u‖ ≤ radius, given any `known` bound."""
    ground, none = _ground_of(system, radius), system.rows[:0]
    root = _Slab(none, *ground.first_products, bound=known)
    bounder = _Lagrange(system, ground, objective)
    search = BranchAndBound((bounder,), root, objective, best, goal, options)
    with one_thread() if system.dim > _LARGEST_SERIAL else nullcontext():
        search.step()
        return search.run()


def has_all_sides(system: System) -> bool:
    """Whether the first relaxation has room for every side of the system."""
    few = len(system.rows) <= _most_sides(system)
    return few and is_within_reach(system.dim, len(system.grams))


def _most_sides(system: System) -> int:
    return max(_MOST_PRODUCTS // 2, 3 * system.dim)


def has_convex_side(system: System, radius: float) -> bool:
    """Whether one of the system's own curved sides has tangents."""
    # The last cone is that of the ball around the set.
    return len(_ground_of(system, radius).cones) > 1


class _Ground:
    """What every search on one system shares."""

    def __init__(self, system: System, radius: float) -> None:
        self.sides = Sides.curved(system, radius)
        own = system.rows.copy()
        own[:, 0] += system.row_errors
        self.one = np.eye(1, system.dim + 1)
        #: Forms that are nonnegative on the set.
        self.rows = np.vstack([self.one, own, box_rows(system.dim) + 1e-9 * self.one])
        some = own[: _most_sides(system)]
        self.first_products = some, np.repeat(self.one, len(some), axis=0)

    @cached_property
    def cones(self) -> Array:
        """For each convex side, a matrix K with K·z in the second-order cone."""
        sides, free = self.sides.grams, len(self.sides.errors)
        equal = np.concatenate([sides[:free], -sides[:free]])
        equal[:, 0, 0] += np.tile(self.sides.errors, 2)
        return np.array([k for k in map(convex_cone, [*equal, *sides[free:]]) if k is not None])

    def violated(self, planes: Array, moments: Array) -> tuple[Array, Array]:
        """The pairs of forms whose products `moments` violates most."""
        rows = np.vstack([self.rows, planes])
        if len(rows) > _MOST_ROWS:
            rows = rows[np.append(0, 1 + np.argsort(rows[1:] @ moments[0])[:_MOST_ROWS])]
        weighted = rows @ moments
        # Given a·z as a weight, the mean of z should lie in each cone. If not, a tangent parts it.
        images = weighted @ self.cones.swapaxes(1, 2)
        lengths = np.linalg.norm(images[:, :, 1:], axis=2)
        cone, row = np.nonzero(lengths > images[:, :, 0] + _VIOLATED)
        normals = -images[cone, row] / lengths[cone, row, None] * (1 - 1e-12)
        normals[:, 0] = 1.0
        tangents = np.einsum("ki,kij->kj", normals, self.cones[cone])
        tangents[:, 0] += 2 * rounding_bound(len(moments)) * np.abs(self.cones).sum((1, 2))[cone]
        first, second = np.nonzero(np.triu(weighted @ rows.T < -_VIOLATED, 1))
        left, right = rows[np.append(row, first)], np.vstack([tangents, rows[second]])
        depths = np.sum(left @ moments * right, axis=1) / (
            np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        )
        chosen = np.argsort(depths)[: max(_LEAST_NEW, len(first) // 4)][: _MOST_PRODUCTS // 3]
        return left[chosen], right[chosen]


_grounds: WeakKeyDictionary[System, _Ground] = WeakKeyDictionary()


def _ground_of(system: System, radius: float) -> _Ground:
    if (ground := _grounds.get(system)) is None:
        ground = _grounds[system] = _Ground(system, radius)
    return ground


@dataclass(eq=False)
class _Slab(Cell):
    """The part of the set where each of `planes` is nonnegative, with products that hold there."""

    planes: Array
    left: Array
    right: Array
    #: The relaxed zzᵀ, once there is one.
    moments: Array | None = None

    def split(self) -> list["_Slab"]:
        if self.moments is None:
            return []
        mean = self.moments[0, 1:]
        spreads, axes = np.linalg.eigh(self.moments[1:, 1:] - np.outer(mean, mean))
        if not spreads[-1] > 1e-12:
            return []
        plane = np.append(-axes[:, -1] @ mean, axes[:, -1])
        child = replace(self, depth=self.depth + 1)
        return [replace(child, planes=np.vstack([self.planes, side])) for side in (plane, -plane)]


@dataclass(frozen=True)
class _Lagrange(Bounder[_Slab]):
    """Solve the relaxation, and add violated products while that pays."""

    route = "Lagrange relaxation"

    system: System
    ground: _Ground
    objective: Objective

    def bound(self, cell: _Slab, search: BranchAndBound[_Slab]) -> Bound:
        bound = cell.bound
        for turn in range(_ROUNDS):
            if cell.moments is not None:
                left, right = self.ground.violated(cell.planes, cell.moments)
                if not len(left) and turn:
                    break
                cell.left = np.vstack([left, cell.left])[:_MOST_PRODUCTS]
                cell.right = np.vstack([right, cell.right])[:_MOST_PRODUCTS]
            search.solved += 1
            before, value = bound, search.best.value
            sides = self.ground.sides.with_products(cell.left, cell.right)
            options, enough = search.options, search.goal.enough(value)
            if cell.moments is None:
                options, enough = options.at_least(_FIRST_SECONDS), math.nan
            relaxed = sides.relax(self.objective.quotient, self._shape(value), options, enough)
            bound = min(bound, relaxed.bound)
            if not self._keep(cell, relaxed):
                break
            if not search.enough(bound):
                self._improve(cell, search)
            if search.enough(bound) or search.spent or bound - value > _PAYS * (before - value):
                break
        return Bound(bound)

    def _shape(self, value: float) -> Array:
        """A first Y of the solution's scale. A small denominator stretches a ratio's."""
        top, bottom, floor = self.objective.quotient
        size, trace = len(top), self.ground.sides.trace
        shape = np.diag(np.append(1.0, np.full(size - 1, (trace - 1) / size)))
        if self.objective.homogeneous is None or not value > 0:
            return shape / max(floor, float(np.vdot(bottom, shape)))
        return np.asarray(np.linalg.inv(bottom + top / value + floor / trace * np.eye(size)) / size)

    @staticmethod
    def _keep(cell: _Slab, relaxed: Relaxed) -> bool:
        """Keep the moments, and the products that carry weight. False if the solver broke down."""
        moments = relaxed.moments
        if not (np.isfinite(moments).all() and moments[0, 0] > 0):
            cell.moments = None
            return False
        cell.moments = moments / moments[0, 0]
        if len(cell.left):
            weights = relaxed.multipliers[-len(cell.left) :]
            weights = (
                weights * np.linalg.norm(cell.left, axis=1) * np.linalg.norm(cell.right, axis=1)
            )
            kept = np.argsort(-weights)[: np.count_nonzero(weights > _IDLE * weights.max())]
            cell.left, cell.right = cell.left[kept], cell.right[kept]
        return True

    def _improve(self, cell: _Slab, search: BranchAndBound[_Slab]) -> None:
        """Climb from the relaxation's mean, and from the two ends of its widest spread."""
        assert cell.moments is not None
        # The best point is mostly found early, so later cells search only now and then.
        if search.solved > 20 and search.solved % 10:
            return
        mean = cell.moments[0, 1:]
        spreads, axes = np.linalg.eigh(cell.moments[1:, 1:] - np.outer(mean, mean))
        starts = mean[None]
        if spreads[-1] > 1e-6:
            starts = mean + np.outer([1, -1, 0], axes[:, -1] * math.sqrt(spreads[-1]))
        if len(points := feasible_near(self.system, starts, search.options)):
            points = local_maxima(self.system, self.objective, points, search.options)
            search.note(best_of(self.objective, points))
