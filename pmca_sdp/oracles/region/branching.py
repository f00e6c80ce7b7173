"""Branch and bound over boxes, with a moment relaxation in each.

Problem
    Maximise a polynomial, or a ratio of two, over quadratic constraints within the unit box.

Method
    Take the open box with the highest bound. Shrink it by the constraints, and bound it by the
    relaxation in its own coordinates, which tightens as the box shrinks. Local search from the
    relaxation's moments finds points. A box whose bound does not yet meet the goal is split.

Guarantee
    The boxes always cover the set, and each one's bound is rebuilt from multipliers. So the highest
    of them bounds the maximum whenever the search ends. The problem is NP-hard, and the gap need
    not close in time.
"""

import heapq
import math
from dataclasses import dataclass, field

import numpy as np

from pmca_sdp.conic.backends import exactly
from pmca_sdp.numerics.decomposition import factor
from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives import (
    Goal,
    Objective,
    Optimum,
    Peak,
    best_of,
    of_order_two,
    order_of,
)
from pmca_sdp.oracles.region.node_bound import LocalObjective, is_empty, relaxed_bounds
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.propagation import contract
from pmca_sdp.sets.system import EmptyError, System, box_rows

#: Larger moment matrices outgrow memory, and leave only the crude bound.
LARGEST_MOMENTS = 140
#: Up to this order of its moments, a second relaxation is worth trying where the first is loose.
LARGEST_SECOND = 66
_SMALLEST_BOX = 1e-11
# A relaxation of order two costs about this many of order one.
_SECOND_COST = 12


@dataclass(order=True)
class _Node:
    priority: float
    lower: Array = field(compare=False)
    upper: Array = field(compare=False)
    depth: int = field(compare=False, default=0)


def branch_and_bound(
    system: System, objective: Objective, best: Peak | None, goal: Goal, options: Options
) -> Optimum:
    """Maximise over the system's part of the unit box, starting from the point `best`.

    The bound is valid whenever this returns. If no point was found the value is −∞, and so is
    the bound if there is provably none.
    """
    start = best or Peak(np.zeros(system.dim), -math.inf)
    return _Search(system, objective, start, goal, options).run()


class _Search:
    def __init__(
        self, system: System, objective: Objective, best: Peak, goal: Goal, options: Options
    ) -> None:
        self.system, self.objective, self.best = system, objective, best
        self.goal, self.options = goal, options
        self.order = order_of(objective)
        self.rng = np.random.default_rng(0)
        self.heap: list[_Node] = []
        #: The relaxations solved, and the bound on the boxes that are closed.
        self.solved, self.closed = 0, -math.inf

    def run(self) -> Optimum:
        dim, ones = self.system.dim, np.ones(self.system.dim)
        crude = LocalObjective(self.objective, np.eye(dim + 1)).crude_bound()
        if math.comb(dim + self.order, self.order) > LARGEST_MOMENTS:
            return self.best.bounded_by(crude)
        self.heap, second, ceiling = [_Node(-crude, -ones, ones)], None, math.inf
        curved = self.order == 1 and len(self.system.grams) > 0
        due = _SECOND_COST if curved and math.comb(dim + 2, 2) <= LARGEST_SECOND else math.inf
        while self.heap and not self._enough(min(ceiling, self._open)) and not self._spent():
            if self.solved < due:
                self._step()
            else:
                # Order one is quick on separate peaks, and order two on ties, so they take turns.
                second = second or self._of_order_two()
                second.best = max(second.best, self.best, key=lambda peak: peak.value)
                second._step()
                if second.best.value > self.best.value:
                    self.best = best_of(self.objective, second.best.point[None])
                ceiling = max(second.closed, second._open)
                due = _SECOND_COST * (second.solved + 1) if second.heap else math.inf
            top = max(self.closed, min(ceiling, self._open))
            if math.isfinite(self.best.value) and math.isfinite(top):
                size = max(abs(top), abs(self.best.value), EPS)
                self.options.report("bounding", max(0.0, top - self.best.value) / size)
        return self.best.bounded_by(max(self.closed, min(ceiling, self._open)))

    @property
    def _open(self) -> float:
        """The bound on the boxes that are open."""
        return -self.heap[0].priority if self.heap else -math.inf

    def _step(self) -> None:
        """Close or split the box with the highest bound."""
        bound, children = self._visit(heapq.heappop(self.heap))
        if not children:
            self.closed = max(self.closed, bound)
        for child in children:
            heapq.heappush(self.heap, child)

    def _of_order_two(self) -> "_Search":
        """A search by relaxations of order two, on the hull of the boxes that are open."""
        objective, heap = of_order_two(self.objective, self.system.dim), self.heap
        search = _Search(self.system, objective, self.best, self.goal, exactly(self.options))
        lower, upper = np.min([n.lower for n in heap], 0), np.max([n.upper for n in heap], 0)
        search.heap = [_Node(heap[0].priority, lower, upper, depth=1)]
        return search

    def _enough(self, bound: float) -> bool:
        return self.goal.met(self.best.value, bound)

    def _spent(self) -> bool:
        return self.options.expired or self.solved >= self.goal.nodes

    def _visit(self, node: _Node) -> tuple[float, list[_Node]]:
        """Bound one box, and split it unless that bound is enough."""
        try:
            lower, upper = contract(self.system, node.lower, node.upper)
            center = (lower + upper) / 2
            half = np.maximum(upper - center, center - lower) * (1 + EPS)
            chart = homogeneous(center, np.diag(half))
            system = _in_unit_box(self.system.within(chart))
        except EmptyError:
            return -math.inf, []
        local = LocalObjective(self.objective, chart)
        bound, moment = min(-node.priority, local.crude_bound()), None
        if not self._enough(bound):
            bound, moment = self._relax(system, local, chart, bound, node.depth)
        if self._enough(bound) or half.max() < _SMALLEST_BOX:
            return bound, []

        # Split where the relaxation is least like a single point, and every few levels across the
        # widest side, so that all boxes shrink.
        axis, at = int(np.argmax(half)), 0.0
        if moment is not None:
            mean, blame = moment[0, 1:], _blame(system, moment)
            if (node.depth + 1) % (8 if blame.any() else 4):
                spreads = (np.diag(moment)[1:] - mean**2 + 1e-9) * half**2
                axis = int(np.argmax(blame if blame.any() else spreads))
                at = float(np.clip(mean[axis], -0.6, 0.6))
        left, right = upper.copy(), lower.copy()
        left[axis] = right[axis] = center[axis] + at * half[axis]
        depth = node.depth + 1
        return bound, [_Node(-bound, lower, left, depth), _Node(-bound, right, upper, depth)]

    def _relax(
        self, system: System, local: LocalObjective, chart: Array, bound: float, depth: int
    ) -> tuple[float, Array | None]:
        """Solve and strengthen the relaxation while that pays. Return its bound and moments."""
        relaxation = Relaxation(system, self.order)
        trace, first = _most_trace(system, self.order), None
        for _ in range(12 if depth == 0 else 3):
            self.solved += 1
            before, moment = bound - self.best.value, None
            for proved, moment in relaxed_bounds(
                relaxation, local, trace, self.best.value, self.options, self._enough
            ):
                bound = min(bound, proved)
                if moment[0, 0] > 0:
                    first = moment[: len(chart), : len(chart)] / moment[0, 0]
                    self._improve(first, chart)
                break
            if moment is None:
                self._improve(np.eye(len(chart)), chart)
                if is_empty(relaxation, trace, self.options):
                    return -math.inf, None
                break
            stalled = bound - self.best.value > 0.8 * before
            if self._enough(bound) or stalled or self._spent() or moment[0, 0] <= 0:
                break
            if not relaxation.strengthen(moment / moment[0, 0], in_box=True):
                break
        return bound, first

    def _improve(self, moment: Array, chart: Array) -> None:
        """Polish the relaxation's mean, and some draws from its Gaussian, into local maxima."""
        mean = moment[0, 1:]
        spread = factor(moment[1:, 1:] - np.outer(mean, mean), 1e-6)
        draws = mean + self.rng.standard_normal((6, len(spread))) @ spread
        starts = chart[1:, 0] + np.clip(np.vstack([mean, draws]), -1, 1) @ chart[1:, 1:]
        points = feasible_near(self.system, starts)
        if len(points):
            points = local_maxima(self.system, self.objective, points, self.options)
            found = best_of(self.objective, points)
            if found.value > self.best.value:
                self.best = found


def _most_trace(system: System, order: int) -> float:
    """A bound on ‖m‖² in the unit box. An ellipsoid among the sides may give a far lower one."""
    square, grams, errors = float(system.dim), system.grams, system.gram_errors
    # The sum of the sides is a side too, and is often rounder than any of them.
    together = grams.sum(axis=0), errors.sum() + rounding_bound(len(grams)) * np.abs(grams).sum()
    for gram, error in [*zip(grams, errors, strict=True), together]:
        least = np.linalg.eigvalsh(-gram[1:, 1:])[0] - rounding_bound(system.dim) * np.linalg.norm(
            gram
        )
        if least > 1e-6:
            slope, height = np.linalg.norm(gram[0, 1:]), max(gram[0, 0] + error, 0.0)
            radius = (slope + math.sqrt(slope**2 + least * height)) / least
            square = min(square, 1.001 * float(radius) ** 2)
    # The squares of the monomials of degree k sum to at most ‖u‖²ᵏ.
    return min(math.comb(system.dim + order, order), sum(square**k for k in range(order + 1)))


def _blame(system: System, moment: Array) -> Array:
    """Each variable's share in the products by which the relaxation's mean misses curved sides."""
    z = moment[0]
    missed = system.grams[system.grams @ z @ z < -1e-6]
    return np.asarray(np.abs(missed * (moment - np.outer(z, z))).sum(axis=(0, 1))[1:])


def _in_unit_box(system: System) -> System:
    """Add the box's sides, and drop those that the box implies or all but implies."""
    rows = system.rows[:, 0] < np.abs(system.rows[:, 1:]).sum(axis=1) - 1e-10
    grams = 2 * system.grams[:, 0, 0] < np.abs(system.grams).sum(axis=(1, 2))
    return system.without(~np.append(rows, grams)).with_rows(box_rows(system.dim))
