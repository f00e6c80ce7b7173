"""The oracle of a set in which some factors have levels."""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.oracles.local.ascent import ascend_all
from pmca_sdp.oracles.local.search import as_squares
from pmca_sdp.oracles.nonnegative.branching import is_quadratic, over_intervals
from pmca_sdp.oracles.nonnegative.lifting import Lifted, Stepped
from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest, scan
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Loss, starts_in
from pmca_sdp.oracles.pieces.over_levels import over_levels
from pmca_sdp.oracles.pieces.part import Composite
from pmca_sdp.oracles.scan import maximize_among
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import LARGEST_NEWTON
from pmca_sdp.sets.pieces.lattice import Lattice

_ROUNDS = 40
# Up to this many choices of levels, each one's slice is quicker to solve by itself.
_MOST_SLICES = 32


class LatticeOracle(Composite):
    """Moves between levels find points, and branching on the levels proves."""

    geometry: Lattice

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        lattice = self.geometry
        if (corners := objective.corners_of(lattice)) is not None:
            options.trail.took("vertices")
            return maximize_among(objective, corners, lattice.radius)
        starts = lattice.anchors[:1] if hints is None or not len(hints) else hints
        convex = not lattice.levels.coupled and objective.is_convex
        known = math.inf
        if (lifted := self._lifted(objective, options)) is not None:
            best = best_of(objective, np.vstack([starts, lattice.anchors]))
            found = over_intervals(self, lifted, objective, best, goal, options)
            done = goal.met(found.value, found.bound) or options.expired or goal.nodes < math.inf
            if done and found.bound < math.inf:
                return found
            starts, known = found.point[None], found.bound
        if convex:
            # The relaxed set's extreme points are all at levels.
            found = self.oracle_of(lattice.relaxed).maximize(objective, goal, options, hints)
            starts = np.vstack([reached(lattice.project(found.point[None])), starts[:1]])
            best = best_of(objective, self.climb(objective, starts, options))
            return best.bounded_by(min(known, found.bound))
        best = best_of(objective, self.peaks(objective, starts, options))
        found = over_levels(lattice.slices, self.oracle_of, objective, best, goal, options)
        return found.bounded_by(min(known, found.bound))

    def _lifted(self, objective: Objective, options: Options) -> Lifted | None:
        """The set for the doubly nonnegative relaxation, where that is the route."""
        lattice, system = self.geometry, self.geometry.relaxed.system
        few = lattice.levels.count <= _MOST_SLICES
        if few or len(system.grams) or not is_quadratic(objective) or options.sdp:
            return None
        # A choice of levels may miss a constraint by rounding, and is in the set even so.
        give = lattice.tolerance * np.abs(system.rows).sum(axis=1)
        stepped, chart = [], lattice.frame.chart[1:]
        for dial in lattice.levels.dials:
            # Indicators each take two values, and so does their sum.
            axes = np.eye(dial.table.shape[1])
            for axis in axes if len(axes) == 1 else np.vstack([axes, axes.sum(axis=0)]):
                form, levels = axis @ chart[dial.columns], np.unique(dial.table @ axis)
                error = axis @ lattice.frame.plane_error[dial.columns]
                if form[1:].any():
                    stepped.append(
                        Stepped(form, levels, error + lattice.tolerance * np.abs(form[1:]).sum())
                    )
        loose = replace(system, row_errors=system.row_errors + give)
        return Lifted.of(loose, lattice.anchors.mean(axis=0), stepped, options)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        lattice = self.geometry
        count = 20 + 2 * lattice.dim
        if (corners := objective.corners_of(lattice)) is not None:
            return highest(objective, corners, count)
        starts = starts_in(lattice.cloud, objective, starts, count)
        return distinct(self.climb(objective, starts, options), 1e-7)

    def descend(
        self, loss: Loss, start: Array, tol: float, step: float = 1.0, most: int = 100
    ) -> Array:
        """Within the slice of the start."""
        for part, _, (w,) in self.geometry.slices_of(self.geometry.to_user(start[None])):
            return self.of_part(part).descend(loss, w, tol, step, most)
        return start

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        """From each start, climb within its slice and move to a better level, in turns."""
        moves, points, moving = self.geometry.moves, starts.copy(), np.arange(len(starts))
        smooth = moves.levels.free.any() and moves.frame.dim <= LARGEST_NEWTON
        quotient = as_squares(objective, moves.frame.dim) if smooth else None
        for _ in range(_ROUNDS if len(starts) else 0):
            settings = moves.levels.snapped(moves.frame.to_user(points[moving]))
            for k, setting in zip(moving, settings, strict=True):
                if quotient is not None and (k == moving[0] or not options.expired):
                    rows = moves.sides(setting, moves.dialled)
                    points[k] = ascend_all(
                        quotient,
                        rows,
                        moves.relaxed.system.grams,
                        points[k][None],
                        options.flat,
                        options.rough,
                    )[0]
            moving = moving[self._stepped(objective, points, moving)]
            if not len(moving) or options.expired:
                break
        return points

    def _stepped(self, objective: Objective, points: Array, moving: Indices) -> Mask:
        """Move these points to their best neighbours, in place, and say which gained."""
        moves = self.geometry.moves
        settings = moves.levels.snapped(moves.frame.to_user(points[moving]))
        trials = np.concatenate(list(moves.neighbours(settings)), axis=1)
        flat = trials.reshape(-1, moves.levels.dim)
        # A neighbour outside the set is moved back in only if it promises the most for its point.
        found, inside = moves.frame.from_user(flat)[0], moves.holds(flat).reshape(trials.shape[:2])
        values = scan(objective, found).reshape(inside.shape)
        found, rows = found.reshape(*inside.shape, -1), np.arange(len(moving))
        now = scan(objective, points[moving])
        for _ in range(2 * moves.levels.free.any()):
            hopes = np.where(inside, -np.inf, values)
            tried = np.flatnonzero(hopes.max(axis=1) > now)
            if len(tried):
                which = hopes[tried].argmax(axis=1)
                found[tried, which] = moved = moves.onto_slices(trials[tried, which])
                values[tried, which] = np.nan_to_num(scan(objective, moved), nan=-np.inf)
                inside[tried, which] = True
        values[~inside] = -np.inf
        best = values.argmax(axis=1)
        gained: Mask = values[rows, best] > now + 1e-11 * np.abs(now)
        points[moving[gained]] = found[rows, best][gained]
        return gained
