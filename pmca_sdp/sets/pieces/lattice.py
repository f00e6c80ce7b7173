"""A set in which some factors have levels, and whose settings are too many to list."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import power_of_two
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.problem.algebra.quadratic import declared_bounds
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.sets.averages import Means, independent
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.pieces.moves import Moves
from pmca_sdp.sets.pieces.part import Part
from pmca_sdp.sets.pieces.slices import Preparer, Slices
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import EmptyError

_MOST_CORNERS = 20_000
# The most monomials to carry from the factors' own coordinates into the frame.
_MOST_MAPPED = 5000


class Lattice(Geometry):
    """The points of `levels`, in the frame of the set that is `relaxed` between them."""

    def __init__(
        self, levels: Levels, relaxed: Smooth, prepare: Preparer, multilinear: bool
    ) -> None:
        self.levels, self.relaxed, self._multilinear = levels, relaxed, multilinear
        self.frame, self.radius, self.in_doubt = relaxed.frame, relaxed.radius, relaxed.in_doubt
        self.constraints, self.set_error = (
            relaxed.constraints,
            relaxed.set_error + relaxed.frame.resolution,
        )
        self.slices, self.moves = Slices(levels, self.frame, prepare), Moves(levels, relaxed)
        self.anchors = distinct(
            reached(self.project(relaxed.outline(60, np.random.default_rng(0)))), 1e-9
        )

    @property
    def tolerance(self) -> float:
        return max(super().tolerance, self.relaxed.tolerance)

    def cover(self, degree: int, points: Array) -> Iterator[Geometry]:
        """Sets whose union holds this one. Each fixes the dials with few levels among `points`."""
        settings = self.to_user(points)
        few = [
            k
            for k, dial in enumerate(self.levels.dials)
            if not dial.ordered or len(np.unique(dial.nearest(settings))) <= degree
        ]
        for part in self.levels.fixing(few):
            with suppress(EmptyError):
                yield self.slices.prepare(part.relaxed(), self.levels.dim)

    def corners(self, degree: int) -> Array | None:
        return self._corners if degree == 1 or (self._multilinear and self._upright) else None

    @cached_property
    def _upright(self) -> bool:
        """Whether the free variables range over a box."""
        sides = (c.function for c in self.levels.constraints)
        return all(side.A is None and np.count_nonzero(side.b) == 1 for side in sides)

    @cached_property
    def _corners(self) -> Array | None:
        """With no coupling, the dials' ends times the slice's corners."""
        ends = self.levels
        for k, dial in enumerate(ends.dials):
            ends = ends.keeping(k, [0, -1]) if dial.ordered and len(dial.table) > 2 else ends
        if ends.coupled or ends.count > _MOST_CORNERS:
            return None
        own = np.zeros((1, 0))
        if ends.free.any():
            part = self.slices.at(ends.first)
            if (
                part is None
                or (found := part.geometry.corners(1)) is None
                or len(found) * ends.count > _MOST_CORNERS
            ):
                return None
            own = part.geometry.to_user(found)
        dialled = np.array([each.first for each in ends.fixing(range(len(ends.dials)))])
        settings = np.repeat(dialled, len(own), axis=0)
        settings[:, ends.free] = np.tile(own, (len(dialled), 1))
        return self.frame.from_user(settings)[0]

    @cached_property
    def cloud(self) -> Array:
        """Points all over the set, in random order, for searches to start from."""
        rng = np.random.default_rng(0)
        return rng.permutation(
            distinct(np.vstack([self.outline(1000, rng), self.sample(500, rng)]), 1e-7)
        )

    def project(self, points: Array) -> Array:
        return self.moves.project(points)

    def _near(self, given: Array, settings: Array) -> Array:
        # The frame's plane could take a setting's digits off its levels.
        points = self.moves.onto_slices(self.levels.snapped(settings))
        lost = np.isnan(points).any(axis=1)
        points[lost] = self.project(given[lost])
        return points

    def to_user(self, points: Array) -> Array:
        return self.levels.snapped(self.relaxed.to_user(points))

    def members(self, points: Array) -> tuple[Array, Mask]:
        settings = self.to_user(points)
        known = np.full(len(points), not self.levels.free.any())
        for part, row, w in self.slices_of(settings):
            (settings[row, self.levels.free],), (known[row],) = part.geometry.members(w)
        return settings, known

    def uncertainty(self, points: Array, settings: Array) -> float:
        free, worst = self.levels.free, 0.0
        found = self.slices_of(self.levels.snapped(settings))
        for part, row, w in found:
            own = part.geometry.uncertainty(w, settings[row, free][None]) * (
                part.inset.stretch or 1.0
            )
            worst = max(
                worst,
                own
                + part.inset.position_error
                + float(np.linalg.norm(part.inset(w) - points[row])),
            )
        return worst if len(found) == len(points) or not free.any() else math.inf

    def slices_of(self, settings: Array) -> list[tuple[Part, int, Array]]:
        """The slice of each setting that has one, with its row, and its point w there as a row."""
        found = []
        for row, setting in enumerate(settings if self.levels.free.any() else ()):
            with suppress(InputError):
                if (part := self.slices.at(setting)) is not None:
                    w = part.geometry.locate(setting[None, self.levels.free])[0]
                    found += [(part, row, w)] * bool(np.isfinite(w).all())
        return found

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform over the levels and the ranges, if enough of such draws meet the constraints."""
        lower, upper = self.frame.hull((-np.ones(self.dim), np.ones(self.dim)))
        declared = declared_bounds(self.levels.constraints, self.levels.dim)
        lower, upper = np.maximum(lower, declared[0]), np.minimum(upper, declared[1])
        kept, size = [np.empty((0, self.dim))], max(2 * count, 1000)
        for tries in range(1, 100):
            draws = rng.uniform(lower, np.maximum(upper, lower), (size, len(lower)))
            for dial in self.levels.dials:
                draws[:, dial.columns] = dial.table[rng.integers(len(dial.table), size=size)]
            kept.append(self.frame.from_user(draws[self.moves.holds(draws)])[0])
            if (total := sum(map(len, kept))) >= count:
                return np.vstack(kept)[:count]
            if total < tries * size / 200:
                break
        found = np.vstack([reached(self.project(self.relaxed.sample(count, rng))), *kept])
        spare = np.vstack([found, self.anchors])
        return np.vstack([found, spare[rng.integers(len(spare), size=count)]])[:count]

    def means(self, degree: int) -> Means | None:
        levels, frame = self.levels, self.frame
        size = math.comb(levels.dim + degree, degree)
        if levels.coupled or size > _MOST_MAPPED:
            return None
        first, parts, axes = levels.first, [], []
        if levels.free.any():
            part = self.slices.at(first)
            if part is None or (own := part.geometry.means(degree)) is None:
                return None
            first[levels.free] = part.geometry.frame.origin
            parts.append(own)
            axes.append(frame.inverse[:, levels.free] @ part.geometry.frame.axes)
        for dial in levels.dials:
            first[dial.columns] = center = dial.table.mean(axis=0)
            scale = power_of_two(np.abs(dial.table - center).max(axis=0))
            parts.append(
                Means.over((dial.table - center) / scale, np.ones(len(dial.table)), degree)
            )
            axes.append(frame.inverse[:, dial.columns] * scale)
        origin = frame.from_user(first[None])[0][0]
        return independent(parts).mapped(homogeneous(origin, np.hstack(axes)))

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        return np.vstack(
            [reached(self.project(self.relaxed.outline(count, rng))), self.anchors[:2]]
        )

    def _interior(self, size: int, rng: np.random.Generator) -> Array:
        """Each number at its ends and its middle, with every text level; and random points."""
        marks = (
            rng.integers(-1, 2, (size // 2, self.levels.dim)) * self.frame.reach + self.frame.origin
        )
        for dial in (dial for dial in self.levels.dials if not dial.ordered):
            marks[:, dial.columns] = dial.table[rng.integers(len(dial.table), size=len(marks))]
        marked = reached(self.project(distinct(self.frame.from_user(marks)[0], 1e-9)))
        return np.vstack([marked, self.sample(max(1, size // 2 - len(marked)), rng)])
