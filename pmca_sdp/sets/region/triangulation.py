"""A polytope as simplices."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import monomials

# A vertex this near a side lies on it.
_ON_A_SIDE = 1e-10
_MOST_SIMPLICES, _MOST_SIDES, _MOST_VERTICES = 6000, 300, 600


class _TooManyError(Exception):
    """The simplices are too many, or rounding has mixed up the faces."""


@dataclass(frozen=True, eq=False)
class Triangulation:
    """The `corners` of simplices that fill a polytope, to within a distance `position_error`."""

    corners: Array
    position_error: float
    #: The radius of a ball inside the polytope.
    inradius: float

    @staticmethod
    def of(sides: Array, vertices: Array) -> "Triangulation | None":
        """For sides·(1, u) ≥ 0. None if they are too many, or a second one has another volume."""
        if len(sides) > _MOST_SIDES or len(vertices) > _MOST_VERTICES:
            return None
        dim, found, volumes = vertices.shape[1], [], []
        room = monomials(vertices, 1) @ sides.T / np.linalg.norm(sides[:, 1:], axis=1)
        on, inradius = np.abs(room) <= _ON_A_SIDE, float(room.mean(axis=0).min())
        if inradius <= 1e3 * _ON_A_SIDE:
            return None
        # Points declared for a hull may lie within a face, and so on fewer sides than its vertices.
        shared = on.astype(np.intp) @ on.T
        true = np.sum(shared == np.diag(shared)[:, None], axis=1) == 1
        if not true.any() or np.any(~true & (shared[:, true].max(axis=1) < np.diag(shared))):
            return None
        vertices, room, on = vertices[true], room[true], on[true]
        for order in (slice(None), slice(None, None, -1)):
            facets = {frozenset(np.flatnonzero(column).tolist()) for column in on[order].T}
            try:
                found.append(vertices[order][np.array(_pulled(facets, len(vertices), dim))])
            except _TooManyError:
                return None
            volumes.append(np.abs(np.linalg.det(found[-1][:, 1:] - found[-1][:, :1])).sum())
        if not abs(volumes[0] / volumes[1] - 1) <= _ON_A_SIDE:
            return None
        position_error = dim * float(np.abs(room[on]).max()) / inradius
        return Triangulation(min(found, key=len), position_error, inradius)


def _pulled(facets: set[frozenset[int]], count: int, dim: int) -> list[tuple[int, ...]]:
    """Each face is the cone from its first vertex over those of its own facets that miss it."""

    @cache
    def simplices(face: frozenset[int], rank: int) -> list[tuple[int, ...]]:
        if len(face) == rank + 1:
            return [tuple(face)]
        if len(face) <= rank or rank <= 1:
            raise _TooManyError
        cuts, apex = {face & facet for facet in facets} - {face}, min(face)
        cuts = {cut for cut in cuts if len(cut) >= rank}
        found: list[tuple[int, ...]] = []
        for cut in cuts:
            if apex not in cut and not any(cut < other for other in cuts):
                found += [(apex, *rest) for rest in simplices(cut, rank - 1)]
            if len(found) > _MOST_SIMPLICES:
                raise _TooManyError
        return found

    if not (whole := simplices(frozenset(range(count)), dim)):
        raise _TooManyError
    return whole
