"""The continuous sets that are left once every dial has its level, each prepared when needed."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from pmca_sdp.problem.algebra.polynomials import to_constraint
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.pieces.part import Inset, Part
from pmca_sdp.sets.system import EmptyError

#: Prepares constraints in so many variables. It raises `EmptyError`, or `InputError` in doubt.
Preparer = Callable[[Sequence[Constraint], int], Geometry]

_MOST_KEPT = 5000


class Slices:
    """Levels that leave the same constraints share one geometry."""

    def __init__(self, levels: Levels, frame: Frame, prepare: Preparer) -> None:
        self.levels, self.frame, self.prepare = levels, frame, prepare
        self._known: dict[Hashable, Geometry | None] = {}

    def at(self, point: Array) -> Part | None:
        """The slice with the dials as in the setting x, or None if it is empty."""
        if (geometry := self._geometry(point)) is None:
            return None
        free, own = self.levels.free, geometry.frame
        origin, axes, plane_error = (
            point.copy(),
            np.zeros((len(point), own.dim)),
            np.zeros(len(point)),
        )
        origin[free], axes[free], plane_error[free] = own.origin, own.axes, own.plane_error
        # An inset reads no inverse.
        inner = Frame(origin, axes, np.empty((0, len(point))), plane_error)
        return Part(geometry, Inset.of(inner, self.frame, geometry.radius, geometry.set_error))

    def _geometry(self, point: Array) -> Geometry | None:
        try:
            sides = self.levels.sliced(point)
        except EmptyError:
            return None
        key = tuple(
            (frozenset(function.items()), lower, upper) for function, lower, upper, _ in sides
        )
        if key not in self._known:
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            dim = int(self.levels.free.sum())
            try:
                constraints = [to_constraint(*side[:3], dim, side[3]) for side in sides]
                self._known[key] = self.prepare(constraints, dim)
            except EmptyError:
                self._known[key] = None
        return self._known[key]
