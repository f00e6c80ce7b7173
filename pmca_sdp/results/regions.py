"""The answer to the question "region"."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.problem.arrays import Array, Mask, frozen
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Limit, Problem, limit_reward


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Within:
    """The targets at which the problem's responses keep its limits. Test one with `in`."""

    problem: Problem

    def __contains__(self, setting: Any) -> bool:
        given = values.settings(setting, "setting", self.problem.arms.factors, False)
        encoded = self.problem.arms.factors.encode(given[None])
        return given in self.problem.targets and bool(keeps(self.problem, encoded)[0])

    def __repr__(self) -> str:
        return f"Within({in_words(*self.problem.limits.values())})"


def region_of(problem: Problem) -> Array | Within:
    """The region of a problem's own responses. On a list, it is the settings that lie in it."""
    if (points := problem.targets.points) is None:
        return Within(problem)
    return frozen(points[keeps(problem, problem.arms.factors.encode(points))])


def keeps(problem: Problem, settings: Array) -> Mask:
    """Which encoded settings keep every limit, or miss one by no more than rounding."""
    kept = np.ones(len(settings), dtype=bool)
    for limit in problem.limits.values():
        reward = limit_reward(limit)
        means, rounding = reward(settings), 4 * np.finfo(float).eps * reward.magnitude(settings)
        kept &= (limit._ends[0] - rounding <= means) & (means <= limit._ends[1] + rounding)
    return kept


def in_words(*limits: Limit) -> str:
    """The limits as inequalities."""
    return " and ".join(
        f"{limit.lower:g} ≤ " * (limit.lower > -np.inf)
        + limit.name
        + f" ≤ {limit.upper:g}" * (limit.upper < np.inf)
        + f" {limit.unit}" * bool(limit.unit)
        for limit in limits
    )
