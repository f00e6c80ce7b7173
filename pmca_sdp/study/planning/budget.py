"""What a study may still spend: runs, or their cost if the problem has one."""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import costs
from pmca_sdp.problem.tolerances import BUDGET_ROUNDING
from pmca_sdp.study.records import Run, settings_of


def wasted(surface: Surface, runs: Sequence[Run]) -> float:
    """What the runs cost that were made and then withdrawn."""
    problem, factors = surface.problem, surface.problem.arms.factors
    made = [run for run in runs if run.withdrawn and run.responses]
    if problem._cost is None or not made:
        return float(len(made))
    # An amendment may leave a run where the cost is not known. It was at least the cheapest.
    least = Budget(surface, np.empty((0, problem.arms.terms.dim))).cheapest[1]
    return sum(
        least
        if factors.fault(setting)
        else max(least, float(costs(problem, factors.encode(setting))[0]))
        for setting in settings_of(made, len(factors))[:, None]
    )


class Budget:
    """The budget less these encoded settings, and what was `wasted`. It may be endless."""

    def __init__(self, surface: Surface, settings: Array, wasted: float = 0.0) -> None:
        self.surface, budget = surface, surface.problem.budget
        self.spent = wasted + float(costs(surface.problem, settings).sum())
        self.left = math.inf if budget is None else budget * (1 + BUDGET_ROUNDING) - self.spent

    @property
    def cheapest(self) -> tuple[Array, float]:
        """About the cheapest arm, as a point u, and its cost."""
        prices = self.surface.space.effort.costs(self.surface.candidates)
        return self.surface.candidates[np.argmin(prices)], float(prices.min())

    @property
    def empty(self) -> bool:
        """Whether it pays for no run at all."""
        return math.isfinite(self.left) and self.left < self.cheapest[1]

    def affordable(self, settings: Array) -> int:
        """How many of these runs it pays for, from the first on."""
        return int(np.sum(np.cumsum(costs(self.surface.problem, settings)) <= self.left))

    def refusal(self) -> InputError:
        """Why no more runs can be asked for."""
        problem = self.surface.problem
        what = "runs" if problem._cost is None else "in cost"
        return InputError(
            f"budget: the runs made or pending take {self.spent:,.6g} of its {problem.budget:,.6g} "
            f"{what}, which leaves too little for another; raise it with `pmca study amend`"
        )
