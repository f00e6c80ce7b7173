"""Heuristics that find points at levels: by rounding, by diving, and by moves between them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from pmca_sdp.problem.algebra.quadratic import declared_bounds
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.factors import Dial
from pmca_sdp.sets.nearest import restore_all
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.smooth import Smooth

# A dive tries this many levels of each dial, the nearest first.
_TRIED = 4


class Moves:
    """Points are u, in the frame of the relaxed set. One that is not found is a row of NaN."""

    def __init__(self, levels: Levels, relaxed: Smooth) -> None:
        self.levels, self.relaxed, self.frame = levels, relaxed, relaxed.frame
        self._sizes = np.abs(self.frame.origin) + self.frame.reach
        self._bounds = declared_bounds(levels.constraints, levels.dim)
        self.dialled = ~levels.free & (self.frame.widths > 0)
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
            points[k] = self._restored(points[k], settings[k], self.dialled) if free else np.nan
        return points

    def neighbours(self, settings: Array) -> Iterator[Array]:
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
            held[dial.columns], start = self.dialled[dial.columns], point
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
            self.sides(setting, held), self.relaxed.system.grams, np.array([point])
        )
        return np.asarray(found if met else found * np.nan)

    def sides(self, setting: Array, held: Mask) -> Array:
        """The relaxed set's linear sides, with a thin slab around each variable that is held."""
        frame = self.frame
        slab = np.column_stack([(frame.origin - setting)[held], frame.axes[held]])
        slab = np.vstack([slab, -slab]) / np.tile(frame.widths[held], 2)[:, None]
        slab[:, 0] += self._give
        return np.vstack([self.relaxed.system.rows, slab])
