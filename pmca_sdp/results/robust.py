"""One design for several values of θ, and the JSON file that stores it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmca_sdp.formats.keys import Vector
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem, scenarios_of
from pmca_sdp.results import stored
from pmca_sdp.results.allocations import PlainResult, ResultTable, converted
from pmca_sdp.results.records import Status, Witness


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainRobustPlan(stored.Solved):
    """A design for all the scenarios. The least worst Γ*/τ* of any design lies in [lower, upper].

    `value` is `upper`, which this design is certified to reach, so it needs at most that many times
    the runs of the best design for whichever scenario is true. `scenarios` has each one's own
    result. `efficiencies` are lower bounds on τ*/Γ* for each, and `others` has the same for the
    "g-optimal" design, and for the "plug-in" design, which is the best one at the scenarios' mean.
    """

    problem: Problem
    status: Status
    value: float
    lower: float
    upper: float
    points: Array
    weights: Array
    efficiencies: Array
    others: dict[str, Array]
    scenarios: tuple[PlainResult, ...]
    _witness: Witness
    tol: float
    route: str
    reason: str | None

    def to_dict(self) -> dict[str, Any]:
        order = "status value lower upper tol route reason points weights efficiencies others"
        witness = self._witness._stored()
        del witness["zeta"]
        return {
            "format": stored.FORMAT,
            "problem": self.problem.to_dict(),
            **{key: plain(getattr(self, key)) for key in order.split()},
            "witness": witness,
            "scenarios": [result._own_keys() for result in self.scenarios],
        }

    def _converted(self, change: Callable[[Array], Array]) -> "PlainRobustPlan":
        witness = replace(self._witness, challengers=change(self._witness.challengers))
        scenarios = tuple(converted(result, change) for result in self.scenarios)
        return replace(self, points=change(self.points), _witness=witness, scenarios=scenarios)

    def __repr__(self) -> str:
        worst = 0.0 if math.isinf(self.upper) else min(1.0, 1 / (self.upper or 1.0))
        return self._shown(
            f"RobustPlan({self.status}: worst Γ*/τ* in [{self.lower:.9g}, {self.upper:.9g}], "
            f"efficiency ≥ {math.floor(1e4 * worst) / 1e4:g} in {len(self.scenarios)} scenarios)"
        )


class _ScenarioTable(ResultTable):
    problem: dict[str, Any] | None = None  # type: ignore[assignment]


class RobustTable(stored.SolvedTable):
    """The keys of a stored robust plan."""

    value: stored.Bound
    efficiencies: Vector
    others: dict[str, Vector]
    witness: stored.WitnessTable
    scenarios: list[_ScenarioTable]

    def built(self, problem: Problem) -> PlainRobustPlan:
        """The plan, with its shapes checked."""
        problems: Sequence[Problem] = scenarios_of(problem)
        if (count := len(problems)) != len(self.scenarios):
            raise InputError(f"scenarios: has {len(self.scenarios)} results, but needs {count}")
        witness = self.witness.built("witness", problem, np.empty(0), len(self.witness.challengers))
        return PlainRobustPlan(
            *(problem, self.status, self.value, self.lower, self.upper),
            *self.design(problem),
            stored.shaped(self.efficiencies, "efficiencies", count),
            {
                name: stored.shaped(each, f"others.{name}", count)
                for name, each in self.others.items()
            },
            tuple(table.built(own) for table, own in zip(self.scenarios, problems, strict=True)),
            witness,
            **self.account,
        )
