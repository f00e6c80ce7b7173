"""Branch and bound over boxes, with a moment relaxation in each.

Problem
    Maximise a polynomial, or a ratio of two, over quadratic constraints within the unit box.

Method
    Shrink each box by the constraints, and bound it by the relaxation in its own coordinates, which
    tightens as the box shrinks. Local search from the relaxation's moments finds points, and the
    moments say where to split. Each bound is rebuilt from the solver's multipliers.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmca_sdp.conic.backends import exactly
from pmca_sdp.numerics.decomposition import factor
from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.objective import Moved, Objective, best_of, crude_bound, in_chart
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.region.node_bound import is_empty, relaxed_bounds
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.trail import TIME, TOO_LARGE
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


def over_boxes(
    system: System,
    objective: Objective,
    best: Peak | None,
    goal: Goal,
    options: Options,
    known: float | None = None,
) -> Optimum:
    """Maximise over the system's part of the unit box, from a point and a bound if any are `known`.

    The bound is valid whenever this returns. If no point was found the value is −∞, and so is
    the bound if there is provably none.
    """
    dim, ones = system.dim, np.ones(system.dim)
    best, known = best or Peak.none(dim), crude_bound(objective, dim) if known is None else known
    if math.comb(dim + objective.degree, dim) > LARGEST_MOMENTS:
        options.trail.obstacle = TOO_LARGE if not options.expired else TIME
        return best.bounded_by(known)
    root = _Box(system, objective, -ones, ones, bound=known)
    curved = objective.degree == 1 and len(system.grams) > 0
    search = _InTurns if curved and math.comb(dim + 2, 2) <= LARGEST_SECOND else BranchAndBound
    return search(_BOUNDERS, root, objective, best, goal, options).run()


class _View(NamedTuple):
    """A box once the constraints have shrunk it, with the problem in its own coordinates."""

    lower: Array
    upper: Array
    #: The matrix that maps the unit box onto it.
    chart: Array
    system: System
    local: Moved


@dataclass(eq=False)
class _Box(Cell):
    system: System
    objective: Objective
    lower: Array
    upper: Array
    #: The relaxation's zzᵀ in the box's own coordinates, once it has been solved.
    moment: Array | None = None

    @cached_property
    def view(self) -> _View:
        """Raises `EmptyError` if the constraints leave nothing of the box."""
        lower, upper = contract(self.system, self.lower, self.upper)
        center = (lower + upper) / 2
        half = np.maximum(upper - center, center - lower) * (1 + EPS)
        chart = homogeneous(center, np.diag(half))
        system = _in_unit_box(self.system.within(chart))
        return _View(lower, upper, chart, system, in_chart(self.objective, chart))

    def split(self) -> list["_Box"]:
        """Split where the relaxation is least like a single point, and every few levels across the
        widest side, so that all boxes shrink.
        """
        lower, upper, chart, system, _ = self.view
        center, half = chart[1:, 0], np.diag(chart)[1:]
        if half.max() < _SMALLEST_BOX:
            return []
        axis, at = int(np.argmax(half)), 0.0
        if self.moment is not None:
            mean, blame = self.moment[0, 1:], _blame(system, self.moment)
            if (self.depth + 1) % (8 if blame.any() else 4):
                spreads = (np.diag(self.moment)[1:] - mean**2 + 1e-9) * half**2
                axis = int(np.argmax(blame if blame.any() else spreads))
                at = float(np.clip(mean[axis], -0.6, 0.6))
        left, right = upper.copy(), lower.copy()
        left[axis] = right[axis] = center[axis] + at * half[axis]
        child = replace(self, moment=None, depth=self.depth + 1)
        return [replace(child, lower=lower, upper=left), replace(child, lower=right, upper=upper)]


class _Coefficients(Bounder[_Box]):
    """The constraints may leave nothing of a box, and the objective may be small on all of it."""

    def bound(self, cell: _Box, search: BranchAndBound[_Box]) -> Bound:
        try:
            return Bound(cell.view.local.by_coefficients())
        except EmptyError:
            return Bound(-math.inf, final=True)


class _Moments(Bounder[_Box]):
    """Solve the relaxation, and strengthen it while that pays."""

    route = "moment relaxation"

    def bound(self, cell: _Box, search: BranchAndBound[_Box]) -> Bound:
        view, order, bound = cell.view, cell.objective.degree, cell.bound
        relaxation, trace = Relaxation(view.system, order), _most_trace(view.system, order)
        # Another route may have bounded the first box, which says nothing of this one's progress.
        size, own = len(view.chart), bound if cell.depth else math.inf
        for _ in range(12 if cell.depth == 0 else 3):
            search.solved += 1
            before = own - search.best.value
            answers = relaxed_bounds(
                relaxation, view.local, trace, search.best.value, search.options, search.enough
            )
            if (answer := next(answers, None)) is None:
                self._improve(cell, np.eye(size), search)
                return Bound(-math.inf if is_empty(relaxation, trace, search.options) else bound)
            own, bound, moment = min(own, answer[0]), min(bound, answer[0]), answer[1]
            if not moment[0, 0] > 0:
                break
            cell.moment = moment[:size, :size] / moment[0, 0]
            self._improve(cell, cell.moment, search)
            stalled = own - search.best.value > 0.8 * before
            if search.enough(bound) or stalled or search.spent:
                break
            if not relaxation.strengthen(moment / moment[0, 0], in_box=True):
                break
        return Bound(bound)

    @staticmethod
    def _improve(cell: _Box, moment: Array, search: BranchAndBound[_Box]) -> None:
        """Polish the relaxation's mean, and some draws from its Gaussian, into local maxima."""
        mean, chart = moment[0, 1:], cell.view.chart
        spread = factor(moment[1:, 1:] - np.outer(mean, mean), 1e-6)
        draws = mean + search.rng.standard_normal((6, len(spread))) @ spread
        starts = chart[1:, 0] + np.clip(np.vstack([mean, draws]), -1, 1) @ chart[1:, 1:]
        if len(points := feasible_near(cell.system, starts)):
            points = local_maxima(cell.system, cell.objective, points, search.options)
            search.note(best_of(cell.objective, points))


_BOUNDERS = (_Coefficients(), _Moments())


class _InTurns(BranchAndBound[_Box]):
    """Order one is quick on separate peaks, and order two on ties, so two searches take turns."""

    _second: BranchAndBound[_Box] | None = None

    @property
    def open(self) -> float:
        return min(super().open, math.inf if self._second is None else self._second.bound)

    def step(self) -> None:
        second = self._second
        due = _SECOND_COST * (1 if second is None else second.solved + 1)
        if self.solved < due or (second is not None and not second.heap):
            super().step()
            return
        second = self._second = second or self._of_order_two()
        second.note(self.best)
        second.step()
        if second.best.value > self.best.value:
            self.best = best_of(self.objective, second.best.point[None])

    def _of_order_two(self) -> BranchAndBound[_Box]:
        """A search on the hull of the boxes that are open."""
        system = self.heap[0].system
        objective = self.objective.of_degree_two(system.dim)
        lower = np.min([box.lower for box in self.heap], axis=0)
        upper = np.max([box.upper for box in self.heap], axis=0)
        hull = _Box(system, objective, lower, upper, bound=self.open, depth=1)
        return BranchAndBound(
            _BOUNDERS, hull, objective, self.best, self.goal, exactly(self.options)
        )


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
