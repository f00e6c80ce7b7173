"""One set inside the frame of another."""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.numerics.rounding import norm2, rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry


@dataclass(frozen=True, eq=False)
class Inset:
    """u = shift + axes·w, to within `position_error`, for a set's points ‖w‖ ≤ `radius`."""

    shift: Array
    axes: Array
    position_error: float
    radius: float

    @staticmethod
    def of(inner: Frame, outer: Frame, radius: float, set_error: float = 0.0) -> "Inset":
        """The map from one frame's coordinates to another's. `set_error` is in the inner ones."""
        (shift,), _, error = outer.from_user(inner.origin[None])
        axes, scales = outer.inverse @ inner.axes, np.abs(outer.inverse)
        rounding = (
            rounding_bound(len(inner.origin)) * outer.condition * norm2(scales @ np.abs(inner.axes))
        )
        position_error = error * (1 + float(np.linalg.norm(shift))) + float(
            np.linalg.norm(scales @ inner.plane_error)
        )
        return Inset(
            shift, axes, position_error + rounding * radius + set_error * norm2(axes), radius
        )

    def __call__(self, points: Array) -> Array:
        """u for each row w."""
        return self.shift + points @ self.axes.T

    @property
    def stretch(self) -> float:
        """How far u moves at most, when w moves by one."""
        return norm2(self.axes)

    @property
    def furthest(self) -> float:
        """A bound on ‖u‖."""
        return float(np.linalg.norm(self.shift)) + self.stretch * self.radius + self.position_error


@dataclass(frozen=True, eq=False)
class Part:
    """A prepared set, with its place in a larger one."""

    geometry: Geometry
    inset: Inset
