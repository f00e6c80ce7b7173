"""What an oracle returns, and the JSON file that stores it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.formats.keys import Vector
from pmca_sdp.formats.problem.objectives import Posed
from pmca_sdp.formats.problem.sets import build_sets, in_own_variables
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.results import stored
from pmca_sdp.results.records import Status
from pmca_sdp.results.showing import Drawn, interval_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainMaximum(stored.Saved, Drawn):
    """A feasible `point`, its `value`, and a certified `bound`: value ≤ maximum ≤ bound.

    If the `goal` is to minimise, bound ≤ minimum ≤ value. For a ratio, `iterates` holds
    Dinkelbach's successive values. `route` names the bounds that ran, and `reason` says why the
    status is not "optimal".
    """

    point: Array
    value: float
    bound: float
    status: Status
    iterates: tuple[float, ...]
    tol: float
    route: str
    reason: str | None
    _posed: Posed

    @property
    def goal(self) -> str:
        """Either "maximize" or "minimize"."""
        return self._posed.goal

    @property
    def lower(self) -> float:
        """The lower of `value` and `bound`."""
        return min(self.value, self.bound)

    @property
    def upper(self) -> float:
        """The higher of `value` and `bound`."""
        return max(self.value, self.bound)

    @property
    def _name(self) -> str:
        return "maximum" if self.goal == "maximize" else "minimum"

    def to_dict(self) -> dict[str, Any]:
        order = "status value bound tol route reason point iterates"
        fields = {key: plain(getattr(self, key)) for key in order.split()}
        return {"format": stored.FORMAT, **self._posed.to_dict(), **fields}

    def _figure(self, ax: "Axes | None") -> "Figure":
        row = self._name, self.lower, self.value, self.upper
        return interval_figure(row, "Certified bounds", ax)

    def __repr__(self) -> str:
        return (
            f"{self._name.title()}({self.status}: value={self.value:.10g}, "
            f"bound={self.bound:.10g}, point={self._posed.arms.factors.text(self.point)})"
        )


class MaximumTable(stored.StatusTable):
    """The keys of a stored maximum or minimum."""

    goal: Literal["maximize", "minimize"]
    objective: Any
    arms: dict[str, Any]
    value: stored.Finite
    bound: stored.Bound
    point: Vector
    iterates: Sequence[stored.Finite] = ()

    def built(self) -> PlainMaximum:
        """The result, with its shapes checked."""
        arms = in_own_variables(build_sets(self.arms, None, None)[0])
        posed = Posed.of(self.objective, arms, self.goal)
        point = frozen(values.settings(np.array(self.point), "point", arms.factors, False))
        bound = posed.sign * math.inf if math.isinf(self.bound) else self.bound
        found = point, self.value, bound, self.status, tuple(self.iterates)
        return PlainMaximum(*found, _posed=posed, **self.account)
