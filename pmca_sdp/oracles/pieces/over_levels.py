"""Branch and bound over levels. A cell is scanned, solved on its slice, or relaxed and split."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.oracles.branching import Bound, Bounder, BranchAndBound, Cell
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.objective import Objective, best_of, crude_bound
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.oracle import OracleOf
from pmca_sdp.oracles.pieces.part import PartOracle, crude_bound_in, seen_from
from pmca_sdp.oracles.region.over_boxes import LARGEST_MOMENTS, over_boxes
from pmca_sdp.oracles.scan import maximize_among
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.pieces.part import Inset
from pmca_sdp.sets.pieces.slices import Slices
from pmca_sdp.sets.system import EmptyError, System, box_rows, pull_system
from pmca_sdp.sets.typed.equalities import frame_on

_MOST_SCANNED = 40_000


# Rounding may put a level a little outside the unit box, but not outside this multiple of it.
_REACH = 1.001


def over_levels(
    slices: Slices,
    oracle_of: OracleOf,
    objective: Objective,
    best: Peak | None,
    goal: Goal,
    options: Options,
) -> Optimum:
    """Maximise over the levels and their slices, which lie within the frame's unit box.

    The bound is valid whenever this returns. If no point was found the value is −∞, and so is
    the bound if there is provably none.
    """
    dim = slices.frame.dim
    whole = Inset(np.zeros(dim), _REACH * np.eye(dim), 0.0, math.sqrt(dim))
    root = Choices(slices.levels, slices.frame, bound=crude_bound_in(whole, objective))
    bounders = _Listed(), _Slice(slices, oracle_of), _Relaxed()
    search = BranchAndBound(bounders, root, objective, best or Peak.none(dim), goal, options)
    search.relaxations_per_node = 10
    return search.run()


@dataclass(eq=False)
class Choices(Cell):
    """Some of each dial's levels."""

    levels: Levels
    frame: Frame
    #: A setting x between levels that keeps the relaxation's bound up, once one is known.
    peak: Array | None = None

    def seconds_to_exhaust(self, objective: Objective) -> float:
        levels, free = self.levels, int(self.levels.free.sum())
        if levels.count == 1:
            return math.inf
        return min(levels.count, 10**12) * (_seconds_to_relax(objective, free) if free else 1e-6)

    def split(self) -> list["Choices"]:
        if self.levels.count == 1:
            return []
        k, at = self._cut()
        halves = self.levels.keeping(k, slice(at)), self.levels.keeping(k, slice(at, None))
        return [replace(self, levels=half, peak=None, depth=self.depth + 1) for half in halves]

    def listed(self) -> Array | None:
        """Every point u, if they are few enough to scan."""
        few = self.levels.count <= 200 * _MOST_SCANNED
        settings = self.levels.listed(_MOST_SCANNED) if few else None
        if settings is None:
            return None
        return self.frame.from_user(settings)[0] if len(settings) else settings[:, : self.frame.dim]

    def relaxed(self) -> tuple[Frame, System]:
        """The set with its dials free between their levels, in its own frame. It may be empty."""
        reach = np.full(self.frame.dim, _REACH)
        lower, upper = self.frame.hull((-reach, reach))
        for dial in self.levels.dials:
            lower[dial.columns] = dial.table.min(axis=0)
            upper[dial.columns] = dial.table.max(axis=0)
        frame, sides = frame_on((lower, upper), self.levels.relaxed())
        return frame, pull_system(sides, frame, math.sqrt(frame.dim), typed=True).near()[0]

    def _cut(self) -> tuple[int, int]:
        """A dial, and the row of its table to split before: at a relaxed peak, or else in half."""
        dials, widths = self.levels.dials, np.where(self.frame.widths > 0, self.frame.widths, 1.0)
        undecided = [k for k, dial in enumerate(dials) if len(dial.table) > 1]
        if named := [k for k in undecided if not dials[k].ordered]:
            return named[0], len(dials[named[0]].table) // 2
        if (peak := self.peak) is not None:
            apart = np.abs(self.levels.snapped(peak[None])[0] - peak) / widths
            k = max(undecided, key=lambda k: apart[dials[k].columns.start])
            if apart[column := dials[k].columns.start] > 1e-9:
                at = np.searchsorted(dials[k].table[:, 0], peak[column])
                return k, int(np.clip(at, 1, len(dials[k].table) - 1))
        k = max(undecided, key=lambda k: np.ptp(dials[k].table) / widths[dials[k].columns.start])
        return k, len(dials[k].table) // 2


class _Listed(Bounder[Choices]):
    """Few settings are scanned."""

    route = "scan"

    def bound(self, cell: Choices, search: BranchAndBound[Choices]) -> Bound:
        if (points := cell.listed()) is None:
            return Bound(math.inf)
        if not len(points):
            return Bound(-math.inf, final=True)
        radius = math.sqrt(cell.frame.dim) + 1e-9
        return search.exactly(maximize_among(search.objective, points, radius))


@dataclass(frozen=True)
class _Slice(Bounder[Choices]):
    """Once every dial has its level, what is left is a set with an oracle of its own."""

    slices: Slices
    oracle_of: OracleOf

    def applies(self, cell: Choices, search: BranchAndBound[Choices]) -> bool:
        return cell.levels.count == 1

    def bound(self, cell: Choices, search: BranchAndBound[Choices]) -> Bound:
        try:
            if (part := self.slices.at(cell.levels.first)) is None:
                return Bound(-math.inf, final=True)
            found = PartOracle(part, self.oracle_of).maximize(
                search.objective, search.goal, search.options.share(0.5), search.best.value
            )
        except InputError:
            # A slice that rounding leaves in doubt is bounded like any cell.
            return Bound(math.inf)
        return search.exactly(found)


class _Relaxed(Bounder[Choices]):
    """The dials are free to move between their levels."""

    def cost(self, cell: Choices, search: BranchAndBound[Choices]) -> float:
        levels = cell.levels
        moving = sum(min(len(dial.table) - 1, dial.table.shape[1]) for dial in levels.dials)
        return _seconds_to_relax(search.objective, int(levels.free.sum()) + moving)

    def bound(self, cell: Choices, search: BranchAndBound[Choices]) -> Bound:
        try:
            frame, system = cell.relaxed()
        except EmptyError:
            return Bound(-math.inf, final=True)
        radius = math.sqrt(frame.dim)
        seen = seen_from(Inset.of(frame, cell.frame, radius), search.objective)
        bound = seen.widen(crude_bound(seen.objective, frame.dim))
        if frame.dim == 0 or search.enough(bound):
            return Bound(bound)

        # A relaxation can only close the cell if no point between levels rules that out.
        wanted, peak = seen.goal(search.goal, search.best.value).below, None
        boxed = system.with_rows(box_rows(frame.dim))
        starts = search.rng.uniform(-1.3, 1.3, (8 + 2 * frame.dim, frame.dim))
        if len(starts := feasible_near(boxed, starts)):
            tops = local_maxima(boxed, seen.objective, starts, search.options)
            peak = best_of(seen.objective, np.nan_to_num(tops))
        if peak is None or peak.value <= wanted:
            search.solved += 1
            goal = Goal(below=wanted, above=wanted, nodes=4)
            peak = found = over_boxes(system, seen.objective, peak, goal, search.options)
            bound = min(bound, seen.widen(found.bound))
        cell.peak = frame.to_user(peak.point) if peak.value > wanted else None
        return Bound(bound)


def _seconds_to_relax(objective: Objective, dim: int) -> float:
    size = math.comb(dim + objective.degree, dim)
    return 0.015 + (size / 30) ** 4.5 if size <= LARGEST_MOMENTS else 0.015
