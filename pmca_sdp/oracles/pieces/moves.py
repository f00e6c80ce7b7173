"""Heuristics that find points at levels: by rounding, by diving, and by moves between them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from pmca_sdp.oracles.local.ascent import ascend_all
from pmca_sdp.oracles.local.search import as_quotient
from pmca_sdp.oracles.local.smooth import Smooth
from pmca_sdp.oracles.objectives import Objective, scan
from pmca_sdp.problem.algebra.quadratic import declared_bounds
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.factors import Dial
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.nearest import LARGEST_NEWTON, restore_all
from pmca_sdp.sets.pieces.levels import Levels

_ROUNDS = 40
# A dive tries this many levels of each dial, the nearest first.
_TRIED = 4


class Moves:
    """Points are u, in the frame of the relaxed set. One that is not found is a row of NaN."""

    def __init__(self, levels: Levels, relaxed: Smooth) -> None:
        self.levels, self.relaxed, self.frame = levels, relaxed, relaxed.frame
        self._sizes = np.abs(self.frame.origin) + self.frame.reach
        self._bounds = declared_bounds(levels.constraints, levels.dim)
        self._dialled = ~levels.free & (self.frame.widths > 0)
        self._give = 2 * self.frame.resolution + relaxed.set_error

    def holds(self, settings: Array) -> Mask:
        """Which settings at levels meet the constraints."""
        return self.levels.holds(settings, self._sizes)

    def project(self, points: Array) -> Array:
        """A point of the set near each row."""
        found = self.onto_slices(self.levels.snapped(self.frame.to_user(np.nan_to_num(points))))
        for k in np.flatnonzero(np.isnan(found).any(axis=1) & np.isfinite(points).all(axis=1)):
            found[k] = self._dive(points[k])
        return found

    def onto_slices(self, settings: Array) -> Array:
        """The same for settings at levels, by moving their free variables alone."""
        settings = np.clip(settings, *self._bounds)
        points, outside = self.frame.from_user(settings)[0], np.flatnonzero(~self.holds(settings))
        for k in outside:
            free = self.levels.free.any()
            points[k] = self._restored(points[k], settings[k], self._dialled) if free else np.nan
        return points

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        """From each start, climb within its slice and move to a better level, in turns."""
        points, moving = starts.copy(), np.arange(len(starts))
        smooth = self.levels.free.any() and self.frame.dim <= LARGEST_NEWTON
        quotient = as_quotient(objective, self.frame.dim) if smooth else None
        for _ in range(_ROUNDS if len(starts) else 0):
            settings = self.levels.snapped(self.frame.to_user(points[moving]))
            for k, setting in zip(moving, settings, strict=True):
                if quotient is not None and (k == moving[0] or not options.expired):
                    rows = self._rows(setting, self._dialled)
                    points[k] = ascend_all(
                        quotient,
                        rows,
                        self.relaxed.system.grams,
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
        settings = self.levels.snapped(self.frame.to_user(points[moving]))
        trials = np.concatenate(list(self._neighbours(settings)), axis=1)
        flat = trials.reshape(-1, self.levels.dim)
        # A neighbour outside the set is moved back in only if it promises the most for its point.
        found, inside = self.frame.from_user(flat)[0], self.holds(flat).reshape(trials.shape[:2])
        values = scan(objective, found).reshape(inside.shape)
        found, rows = found.reshape(*inside.shape, -1), np.arange(len(moving))
        now = scan(objective, points[moving])
        for _ in range(2 * self.levels.free.any()):
            hopes = np.where(inside, -np.inf, values)
            tried = np.flatnonzero(hopes.max(axis=1) > now)
            if len(tried):
                which = hopes[tried].argmax(axis=1)
                found[tried, which] = moved = self.onto_slices(trials[tried, which])
                values[tried, which] = np.nan_to_num(scan(objective, moved), nan=-np.inf)
                inside[tried, which] = True
        values[~inside] = -np.inf
        best = values.argmax(axis=1)
        gained: Mask = values[rows, best] > now + 1e-11 * np.abs(now)
        points[moving[gained]] = found[rows, best][gained]
        return gained

    def _neighbours(self, settings: Array) -> Iterator[Array]:
        """Settings with one dial elsewhere, or with two that a constraint ties moved against it."""

        def moved(start: Array, dial: Dial, steps: Array | Indices) -> Array:
            now = dial.nearest(start.reshape(-1, start.shape[-1])).reshape(start.shape[:-1])
            rows = now + steps.astype(np.intp)
            rows = rows.clip(0, len(dial.table) - 1) if dial.ordered else rows % len(dial.table)
            result = np.broadcast_to(start, (*rows.shape, start.shape[-1])).copy()
            result[..., dial.columns] = dial.table[rows]
            return result

        for dial in self.levels.dials:
            strides = 2 ** np.arange(len(dial.table).bit_length())
            steps = np.append(strides, -strides) if dial.ordered else np.arange(len(dial.table))
            yield moved(settings[:, None], dial, steps)
        for first, second, ratio in self._tied:
            strides = 4 ** np.arange((len(first.table).bit_length() + 1) // 2)
            steps = np.append(strides, -strides) * int(np.ceil(1 / abs(ratio) - 1e-9))
            yield moved(moved(settings[:, None], first, steps), second, np.round(-ratio * steps))

    @cached_property
    def _tied(self) -> list[tuple[Dial, Dial, float]]:
        """Pairs of dials in one linear constraint, and the ratio of what their steps add to it."""
        stepped = [dial for dial in self.levels.dials if dial.ordered and len(dial.table) > 1]
        tied = {}
        for constraint in sorted(self.levels.constraints, key=lambda c: c.is_equality):
            slopes = constraint.function.b * (constraint.function.A is None)
            adds = [(d, slopes[d.columns.start] * np.diff(d.table[:, 0]).mean()) for d in stepped]
            for (first, a), (second, b) in combinations([pair for pair in adds if pair[1]], 2):
                tied[first, second] = float(np.clip(abs(a / b), 1e-6, 1e6) * np.sign(a * b))
        return [(*pair, ratio) for pair, ratio in tied.items()]

    def _dive(self, point: Array) -> Array:
        """Fix one dial after another at the nearest level that leaves the relaxed set a point."""
        setting, held = self.frame.to_user(point), np.zeros(self.levels.dim, dtype=bool)
        point = self._restored(point, setting, held)
        for dial in sorted(self.levels.dials, key=lambda dial: len(dial.table)):
            if np.isnan(point).any():
                return point
            held[dial.columns], start = self._dialled[dial.columns], point
            apart = np.abs(dial.table - self.frame.to_user(point)[dial.columns]).sum(axis=1)
            for row in np.argsort(apart)[:_TRIED]:
                setting[dial.columns] = dial.table[row]
                if not np.isnan(point := self._restored(start, setting, held)).any():
                    break
        if np.isnan(point).any():
            return point
        return np.asarray(self.onto_slices(self.levels.snapped(self.frame.to_user(point[None])))[0])

    def _restored(self, point: Array, setting: Array, held: Mask) -> Array:
        (found,), (met,) = restore_all(
            self._rows(setting, held), self.relaxed.system.grams, np.array([point])
        )
        return np.asarray(found if met else found * np.nan)

    def _rows(self, setting: Array, held: Mask) -> Array:
        """The relaxed set's linear sides, with a thin slab around each variable that is held."""
        frame = self.frame
        slab = np.column_stack([(frame.origin - setting)[held], frame.axes[held]])
        slab = np.vstack([slab, -slab]) / np.tile(frame.widths[held], 2)[:, None]
        slab[:, 0] += self._give
        return np.vstack([self.relaxed.system.rows, slab])
