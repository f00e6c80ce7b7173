"""Finite sets."""

from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import EPS, power_of_two, rounding_bound, triangle
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials

_CHUNK = 1 << 15


class Finite(Geometry):
    """A list of distinct settings, in coordinates where they are centred and white."""

    def __init__(self, settings: Array, set_error: float = 0.0) -> None:
        order, repeats = _sorted_with_repeats(settings)
        self.settings = settings[np.sort(order[~repeats])] if repeats.any() else settings
        frame = _white_frame(self.settings)
        self.listed = self.points = np.empty((len(self.settings), frame.dim))
        plane_error = np.zeros_like(frame.origin)
        for first in range(0, len(self.settings), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            self.points[chunk], off_plane, error = frame.from_user(self.settings[chunk])
            if frame.dim < len(plane_error):
                plane_error = np.maximum(plane_error, np.abs(off_plane).max(axis=0))
        self.frame = Frame(frame.origin, frame.axes, frame.inverse, plane_error)
        self.radius = float(np.sqrt(np.einsum("ij,ij->i", self.points, self.points).max()))
        self.set_error = error * self.radius + set_error * float(np.linalg.norm(frame.inverse))

    def grid(self, degree: int, size: int, rng: np.random.Generator) -> Array:
        return self.outline(size, rng)

    def project(self, points: Array) -> Array:
        return self.points[self.nearest(points)]

    def to_user(self, points: Array) -> Array:
        return self.settings[self.nearest(points)]

    def nearest(self, points: Array) -> Indices:
        """The index of the nearest listed point to each row."""
        order, keys = self._index
        wanted = _keys(points)
        tolerance = self.tolerance
        width = tolerance * (1 + self.dim)
        starts, stops = np.searchsorted(keys, [wanted - width, wanted + width])
        found: Indices = order[np.minimum(starts, len(order) - 1)]
        far = np.linalg.norm(self.points[found] - points, axis=1) > tolerance
        for row in np.flatnonzero(far | (stops - starts > 1)):
            for candidates in (order[starts[row] : stops[row]], order):
                distances = np.linalg.norm(self.points[candidates] - points[row], axis=1)
                if len(candidates) == len(order) or np.any(distances <= tolerance):
                    found[row] = candidates[np.argmin(distances)]
                    break
        return found

    @cached_property
    def _index(self) -> tuple[Indices, Array]:
        keys = _keys(self.points)
        order = np.argsort(keys)
        return order, keys[order]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self.points[rng.integers(len(self.points), size=count)]

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        if len(self.points) <= count:
            return self.points
        return self.points[rng.choice(len(self.points), size=count, replace=False)]

    def uniform_factor(self, degree: int) -> Array:
        chunks = range(0, len(self.points), _CHUNK)
        parts = [triangle(monomials(self.points[i : i + _CHUNK], degree)) for i in chunks]
        return triangle(np.vstack(parts) / np.sqrt(len(self.points)))

    def spanning(self, degree: int) -> Array:
        if degree not in self._spanning:
            rows = monomials(self.points, degree)
            some = self.outline(50 + 4 * rows.shape[1], np.random.default_rng(0))
            if some is not self.points:
                some = np.vstack([self.points[pivots(rows)], some])
            self._spanning[degree] = some
        return self._spanning[degree]

    @cached_property
    def _spanning(self) -> dict[int, Array]:
        return {}


def _keys(points: Array) -> Array:
    """A number for each row that is equal for equal rows, and rarely otherwise."""
    keys = np.zeros(len(points))
    for column, values in enumerate(points.T):
        keys += np.sin(column + 1.0) * values
    return keys


def _sorted_with_repeats(settings: Array) -> tuple[Indices, Mask]:
    """An order that puts equal rows side by side, and which rows in it repeat the one before."""
    keys = _keys(settings)
    order = np.argsort(keys, kind="stable")
    if not np.any(np.diff(keys[order]) == 0):
        return order, np.zeros(len(order), dtype=bool)
    order = np.lexsort(settings.T)
    return order, np.append(False, np.all(np.diff(settings[order], axis=0) == 0, axis=1))


def _white_frame(settings: Array) -> Frame:
    """Principal axes, without the directions in which the points differ by rounding alone."""
    lowest, highest_ = settings.min(axis=0), settings.max(axis=0)
    origin = np.where(lowest == highest_, lowest, settings.mean(axis=0))
    sizes = np.maximum(np.abs(lowest), np.abs(highest_))
    varies = highest_ - lowest > 4 * EPS * sizes
    scale = power_of_two(highest_ - lowest)[varies]
    centred = (settings[:, varies] - origin[varies]) / scale
    # The mean's own rounding would pass for a direction, so it is taken out again.
    centred -= (offset := centred.mean(axis=0))
    origin[varies] += offset * scale
    _, spreads, directions = np.linalg.svd(triangle(centred), full_matrices=False)
    spreads /= np.sqrt(len(settings))
    noise = 8 * EPS * (np.abs(directions) @ (sizes[varies] / scale)) + rounding_bound(len(scale))
    keep = spreads > noise
    lengths = spreads[keep] * np.sqrt(keep.sum())
    axes, inverse = np.zeros((len(origin), keep.sum())), np.zeros((keep.sum(), len(origin)))
    axes[varies] = scale[:, None] * directions[keep].T * lengths
    inverse[:, varies] = directions[keep] / lengths[:, None] / scale
    return Frame(origin, axes, inverse, np.zeros_like(origin))
