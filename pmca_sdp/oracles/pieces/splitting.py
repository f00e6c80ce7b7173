"""Branch and bound over levels. A node is scanned, solved on its slice, or relaxed and split."""

import heapq
import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.finite import maximize_among
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives import Goal, Objective, Optimum, Peak, best_of, order_of
from pmca_sdp.oracles.pieces.part import Inset, Seen
from pmca_sdp.oracles.pieces.slices import Slices
from pmca_sdp.oracles.region.branching import LARGEST_MOMENTS, branch_and_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.system import EmptyError, box_rows, pull_system
from pmca_sdp.sets.typed.equalities import frame_on

_MOST_SCANNED = 40_000


@dataclass(order=True)
class _Node:
    priority: tuple[float, int]
    levels: Levels = field(compare=False)


def over_levels(
    slices: Slices, objective: Objective, best: Peak | None, goal: Goal, options: Options
) -> Optimum:
    """Maximise over the levels and their slices, which lie within the frame's unit box.

    The bound is valid whenever this returns. If no point was found the value is −∞, and so is
    the bound if there is provably none.
    """
    start = best or Peak(np.zeros(slices.frame.dim), -math.inf)
    return _Search(slices, objective, start, goal, options).run()


class _Search:
    def __init__(
        self, slices: Slices, objective: Objective, best: Peak, goal: Goal, options: Options
    ) -> None:
        self.slices, self.objective, self.best = slices, objective, best
        self.goal, self.options, self.frame = goal, options, slices.frame
        self.rng, self.relaxed = np.random.default_rng(0), 0
        self.box = self.frame.hull(
            (np.full(self.frame.dim, -1.001), np.full(self.frame.dim, 1.001))
        )

    def run(self) -> Optimum:
        dim = self.frame.dim
        # Rounding may put a level a little outside the unit box.
        whole = Inset(np.zeros(dim), 1.001 * np.eye(dim), 0.0, math.sqrt(dim))
        heap, closed = (
            [_Node((-Seen(self.objective, whole).crude_bound(), 0), self.slices.levels)],
            -math.inf,
        )
        while heap and not self.goal.met(self.best.value, -heap[0].priority[0]):
            if self.options.expired or self.relaxed >= 10 * self.goal.nodes:
                break
            node = heapq.heappop(heap)
            bound, children = self._visit(node.levels, -node.priority[0])
            closed = closed if children else max(closed, bound)
            for child in children:
                heapq.heappush(heap, _Node((-bound, node.priority[1] - 1), child))
            top = max(closed, -heap[0].priority[0] if heap else -math.inf)
            if math.isfinite(top - self.best.value):
                size = max(abs(top), abs(self.best.value), EPS)
                self.options.report("bounding", max(0.0, top - self.best.value) / size)
        return self.best.bounded_by(max(closed, -heap[0].priority[0] if heap else -math.inf))

    def _visit(self, levels: Levels, bound: float) -> tuple[float, list[Levels]]:
        """Bound one node, and split it unless that bound is enough."""
        if (
            levels.count <= 200 * _MOST_SCANNED
            and (listed := levels.listed(_MOST_SCANNED)) is not None
        ):
            return min(bound, self._scan(listed)), []
        if levels.count == 1:
            # A slice that rounding leaves in doubt is bounded like any node.
            with suppress(InputError):
                return min(bound, self._solve(levels.first)), []
        proved, peak = (
            self._relax(levels) if levels.count == 1 or self._pays(levels) else (bound, None)
        )
        bound = min(bound, proved)
        if levels.count == 1 or bound == -math.inf or self.goal.met(self.best.value, bound):
            return bound, []
        k, at = self._cut(levels, peak)
        return bound, [levels.keeping(k, slice(at)), levels.keeping(k, slice(at, None))]

    def _scan(self, settings: Array) -> float:
        if not len(settings):
            return -math.inf
        points = self.frame.from_user(settings)[0]
        return self._note(maximize_among(self.objective, points, math.sqrt(self.frame.dim) + 1e-9))

    def _solve(self, point: Array) -> float:
        if (part := self.slices.at(point)) is None:
            return -math.inf
        return self._note(
            part.maximize(self.objective, self.goal, self.options.share(0.5), self.best.value)
        )

    def _note(self, found: Optimum) -> float:
        self.best = max(self.best, found, key=lambda peak: peak.value)
        return found.bound

    def _pays(self, levels: Levels) -> bool:
        """Whether a relaxation costs much less than visiting every choice of levels, in seconds."""

        def seconds(dim: int) -> float:
            size = math.comb(dim + order_of(self.objective), dim)
            return 0.015 + (size / 30) ** 4.5 if size <= LARGEST_MOMENTS else 0.015

        free = int(levels.free.sum())
        moving = sum(min(len(dial.table) - 1, dial.table.shape[1]) for dial in levels.dials)
        each = seconds(free) if free else 1e-6
        return min(levels.count, 10**12) * each > 3 * seconds(free + moving)

    def _relax(self, levels: Levels) -> tuple[float, Array | None]:
        """A bound with the dials free to move between levels; and any setting x that spoils it."""
        lower, upper = (end.copy() for end in self.box)
        for dial in levels.dials:
            lower[dial.columns], upper[dial.columns] = (
                dial.table.min(axis=0),
                dial.table.max(axis=0),
            )
        frame, sides = frame_on((lower, upper), levels.relaxed())
        radius = math.sqrt(frame.dim)
        try:
            system = pull_system(sides, frame, radius, typed=True).near()[0]
        except EmptyError:
            return -math.inf, None
        seen = Seen(self.objective, Inset.of(frame, self.frame, radius))
        goal, crude = seen.goal(self.goal, self.best.value), seen.crude_bound()
        if frame.dim == 0 or self.goal.met(self.best.value, crude):
            return crude, None
        boxed, peak = system.with_rows(box_rows(frame.dim)), None
        starts = feasible_near(boxed, self.rng.uniform(-1.3, 1.3, (8 + 2 * frame.dim, frame.dim)))
        if len(starts):
            peak = best_of(
                seen.objective,
                np.nan_to_num(local_maxima(boxed, seen.objective, starts, self.options)),
            )
        if peak is None or peak.value <= goal.below:
            self.relaxed += 1
            found = branch_and_bound(
                system,
                seen.objective,
                peak,
                Goal(below=goal.below, above=goal.below, nodes=4),
                self.options,
            )
            crude, peak = min(crude, seen.widen(found.bound)), found
        return crude, frame.to_user(peak.point) if peak.value > goal.below else None

    def _cut(self, levels: Levels, peak: Array | None) -> tuple[int, int]:
        """A dial, and the row of its table to split before: at a relaxed peak, or else in half."""
        dials, widths = levels.dials, np.where(self.frame.widths > 0, self.frame.widths, 1.0)
        undecided = [k for k, dial in enumerate(dials) if len(dial.table) > 1]
        if named := [k for k in undecided if not dials[k].ordered]:
            return named[0], len(dials[named[0]].table) // 2
        if peak is not None:
            apart = np.abs(levels.snapped(peak[None])[0] - peak) / widths
            k = max(undecided, key=lambda k: apart[dials[k].columns.start])
            if apart[column := dials[k].columns.start] > 1e-9:
                at = np.searchsorted(dials[k].table[:, 0], peak[column])
                return k, int(np.clip(at, 1, len(dials[k].table) - 1))
        k = max(undecided, key=lambda k: np.ptp(dials[k].table) / widths[dials[k].columns.start])
        return k, len(dials[k].table) // 2
