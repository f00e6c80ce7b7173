"""A union of prepared sets."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.tolerances import SAME_VERTEX
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.part import Inset, Part


def union_of(pieces: Sequence[Geometry]) -> Geometry:
    """The simplest geometry of a union."""
    lists = [piece for piece in pieces if isinstance(piece, Finite) and not piece.constraints]
    if len(pieces) > 1 and len(lists) == len(pieces):
        return Finite(np.vstack([piece.settings for piece in lists]))
    return pieces[0] if len(pieces) == 1 else Union(pieces)


# Beyond this many pairs of a point and a part, a search tree pays for itself.
_MANY_PAIRS = 100_000


class Union(Geometry):
    """The points of any of its `parts`."""

    def __init__(self, pieces: Sequence[Geometry]) -> None:
        tips = [
            p.frame.to_user(p.radius * np.vstack([np.zeros(p.dim), np.eye(p.dim), -np.eye(p.dim)]))
            for p in pieces
        ]
        frame = Finite(np.vstack(tips)).frame
        plane_error = (
            np.max([p.frame.plane_error + 2 * p.dim * frame.plane_error for p in pieces], axis=0)
            + frame.plane_error
        )
        self.frame = Frame(
            frame.origin, frame.axes, frame.inverse, plane_error * (frame.dim < len(plane_error))
        )
        self.parts = [Part(p, Inset.of(p.frame, self.frame, p.radius, p.set_error)) for p in pieces]
        self.radius = max(part.inset.furthest for part in self.parts)
        self.set_error = max(part.inset.position_error for part in self.parts)
        self.in_doubt = any(piece.in_doubt for piece in pieces)

    @cached_property
    def tolerance(self) -> float:
        own = max(part.geometry.tolerance * part.inset.stretch for part in self.parts)
        return super().tolerance + own

    def cover(self, degree: int, points: Array) -> Iterator[Geometry]:
        """Sets whose union holds this one."""
        return (part.geometry for part in self.parts)

    def corners(self, degree: int) -> Array | None:
        lists = [(part.inset, part.geometry.corners(degree)) for part in self.parts]
        found = [inset(corners) for inset, corners in lists if corners is not None]
        return distinct(np.vstack(found), SAME_VERTEX) if len(found) == len(lists) else None

    def project(self, points: Array) -> Array:
        return self._near(points, self.frame.to_user(points))

    def _near(self, given: Array, settings: Array) -> Array:
        points = np.full(given.shape, np.nan)
        for k, rows, w in self.shared_out(given, settings):
            points[rows] = self.parts[k].inset(w)
        return points

    def to_user(self, points: Array) -> Array:
        settings = self.frame.to_user(points)
        for k, rows, w in self.shared_out(points):
            settings[rows] = self.parts[k].geometry.to_user(w)
        return settings

    def members(self, points: Array) -> tuple[Array, Mask]:
        settings, known = self.frame.to_user(points), np.zeros(len(points), dtype=bool)
        for k, rows, w in self.shared_out(points):
            settings[rows], known[rows] = self.parts[k].geometry.members(w)
        return settings, known

    def uncertainty(self, points: Array, settings: Array) -> float:
        return max(
            self.parts[k].geometry.uncertainty(w, settings[rows])
            * (self.parts[k].inset.stretch or 1.0)
            for k, rows, w in self.shared_out(points, settings)
        )

    def shared_out(
        self, points: Array, settings: Array | None = None
    ) -> list[tuple[int, Indices, Array]]:
        """For each part that is the nearest to some points: its index, those rows, and their w."""
        settings = self.frame.to_user(points) if settings is None else settings
        least, owners = np.full(len(points), np.inf), np.full(len(points), -1)
        found = np.empty((len(points), max(part.geometry.dim for part in self.parts)))
        finite = np.flatnonzero(np.isfinite(points).all(axis=1))

        def visit(k: int, rows: Indices) -> None:
            if len(rows := rows[least[rows] > 2 * self.set_error]):
                part = self.parts[k]
                w = part.geometry.locate(settings[rows])[0]
                apart = np.linalg.norm(part.inset(w) - points[rows], axis=1)
                nearer = apart < least[rows]
                least[rows[nearer]], owners[rows[nearer]] = apart[nearer], k
                found[rows[nearer], : w.shape[1]] = w[nearer]

        if len(finite) * len(self.parts) > _MANY_PAIRS:
            # Most points lie in some part, and only the parts around them need be asked.
            from scipy.spatial import KDTree

            tree = KDTree(points[finite])
            for k, (centre, radius) in enumerate(zip(*self._balls, strict=True)):
                visit(k, finite[tree.query_ball_point(centre, radius)])
            finite = finite[least[finite] > self.tolerance]
        for k in range(len(self.parts)):
            visit(k, finite)
        used = [(k, np.flatnonzero(owners == k)) for k in np.unique(owners[owners >= 0]).tolist()]
        return [(k, rows, found[rows, : self.parts[k].geometry.dim]) for k, rows in used]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Uniform by estimated volumes, where some part is solid. Otherwise each has its share."""
        kept = [np.empty((0, self.dim))]
        while (total := sum(map(len, kept))) < count:
            for k, size in enumerate(rng.multinomial(2 * (count - total), self._shares).tolist()):
                if size:
                    kept.append(
                        self._first_in(
                            k, self.parts[k].inset(self.parts[k].geometry.sample(size, rng))
                        )
                    )
        return rng.permutation(np.vstack(kept))[:count]

    def _first_in(self, k: int, points: Array) -> Array:
        """The points of a part that no earlier one with a share holds, so overlaps count once."""
        centres, radii = self._balls
        meets = np.linalg.norm(centres[:k] - centres[k], axis=1) <= radii[:k] + radii[k]
        for part in compress(self.parts, meets & (self._shares[:k] > 0)):
            if len(points):
                inside = (
                    part.geometry.locate(self.frame.to_user(points))[1] <= part.geometry.tolerance
                )
                points = points[~inside]
        return points

    @cached_property
    def _balls(self) -> tuple[Array, Array]:
        """The centre and the radius of a ball in u around each part."""
        centres = np.vstack([part.inset(np.zeros((1, part.geometry.dim))) for part in self.parts])
        radii = [part.inset.stretch * part.geometry.radius for part in self.parts]
        return centres, 1.01 * np.array(radii) + self.tolerance

    @cached_property
    def _shares(self) -> Array:
        rng, volumes = np.random.default_rng(0), np.zeros(len(self.parts))
        for k, part in enumerate(self.parts):
            if (geometry := part.geometry).dim == self.dim and geometry.listed is None:
                draws = rng.uniform(-1, 1, (2000, self.dim))
                inside = np.abs(geometry.project(draws) - draws).max(axis=1) <= geometry.tolerance
                volumes[k] = inside.mean() * abs(np.linalg.det(part.inset.axes))
        return volumes / volumes.sum() if volumes.any() else np.full(len(volumes), 1 / len(volumes))

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        each = -(-count // len(self.parts))
        return rng.permutation(
            np.vstack([p.inset(p.geometry.outline(each, rng)) for p in self.parts])
        )

    def grid(self, degree: int, size: int, rng: np.random.Generator) -> Array:
        each = max(4, size // len(self.parts))
        grids = [p.inset(p.geometry.grid(degree, each, rng)) for p in self.parts]
        return rng.permutation(distinct(np.vstack(grids), 1e-9))[:size]

    def spanning(self, degree: int) -> Array:
        return np.vstack([part.inset(part.geometry.spanning(degree)) for part in self.parts])
