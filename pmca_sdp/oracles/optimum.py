"""How closely to maximise, and what an oracle returns. Points are in a set's own coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.problem.arrays import Array


@dataclass(frozen=True)
class Goal:
    """When a search may stop: once the gap is small, or once a threshold has been decided."""

    relative: float = 0.0
    absolute: float = 0.0
    #: A bound at or below this is enough.
    below: float = -math.inf
    #: A value above this is enough.
    above: float = math.inf
    #: The most relaxations to solve.
    nodes: float = math.inf

    def met(self, value: float, bound: float) -> bool:
        """Whether value ≤ maximum ≤ bound is all that the caller needs."""
        if bound <= self.below or value > self.above:
            return True
        return math.isfinite(value) and bound - value <= self.gap(value)

    def enough(self, value: float) -> float:
        """A bound that would meet the goal at `value`, with a little to spare."""
        return max(self.below, value + 0.9 * self.gap(value)) if value > -math.inf else self.below

    def gap(self, value: float) -> float:
        """The gap allowed at `value`."""
        return max(self.relative * abs(value), self.absolute)


@dataclass(frozen=True, eq=False)
class Peak:
    """A point of the set and its value, as a search finds them. It bounds nothing from above."""

    point: Array
    value: float

    @staticmethod
    def none(dim: int) -> "Peak":
        """What a search holds before it has found a point."""
        return Peak(np.zeros(dim), -math.inf)

    def bounded_by(self, bound: float) -> "Optimum":
        """The point with a proved bound, which rounding may not put below its value."""
        return Optimum(self.point, self.value, max(bound, self.value))


@dataclass(frozen=True, eq=False)
class Optimum(Peak):
    """A peak with a proved bound on the maximum."""

    bound: float


@dataclass(frozen=True, eq=False)
class Interval:
    """Proved bounds on a number, and the point u at which the oracle's search peaked."""

    lower: float
    upper: float
    point: Array
