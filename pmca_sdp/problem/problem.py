"""A problem: the sets, the response and what counts as a good answer."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass
from typing import Any

import numpy as np

from pmca_sdp.problem.algebra.functions import Formula, PerPoint
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.sets import ArmSet


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian prior on θ. The covariance is symmetric and positive definite."""

    mean: Array
    covariance: Array


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A checked problem file. Make one with `load_problem`.

    `theta` is in the user's units and sign, and is None if the file gives neither it nor a
    `reward`. `prior` is None when flat. `targets` is `arms` itself unless the file gives both.
    """

    epsilon: float
    theta: Array | None
    goal: str
    noise_sd: float | None
    prior: Prior | None
    recommendation: str | Array
    response: str
    block: str | None
    arms: ArmSet
    targets: ArmSet
    #: The function x ↦ θ·φ(x), which keeps more digits than `theta` when it came from a formula.
    _reward: Formula | None
    #: The declared keys other than `arms` and `targets`, checked.
    _table: Mapping[str, Any]
    #: What a run costs, and the factor on its noise, where the problem says.
    _cost: Formula | PerPoint | None
    _noise_scale: Formula | PerPoint | None
    #: Checks a table, and gives its problem.
    _load: Callable[[Mapping[str, Any]], "Problem"]
    #: The fields depend on each other, so only code that keeps them in step may set them.
    _checked: InitVar[bool] = False

    def __post_init__(self, _checked: bool) -> None:
        if not _checked:
            raise InputError(
                "problem: its fields cannot be set one by one; use `problem.replace(...)`, "
                "or `load_problem`"
            )

    def replace(self, **keys: Any) -> "Problem":
        """A new problem with these keys of its file changed, and checked as a file is.

        A key set to None is left out. `theta` takes the place of a `reward`, and the reverse.
        """
        table = {**self._table, "arms": self.arms}
        if self.targets is not self.arms:
            table["targets"] = self.targets
        if keys.keys() & {"theta", "reward"}:
            table |= {"theta": None, "reward": None}
        return self._load(table | keys)

    __replace__ = replace

    @property
    def cost(self) -> Any:
        """The formula or the numbers as declared, or None."""
        return plain(self._table.get("cost"))

    @property
    def noise_scale(self) -> Any:
        """The formula or the numbers as declared, or None."""
        return plain(self._table.get("noise_scale"))

    @property
    def stopping(self) -> str:
        """The name of the stopping rule."""
        return str(self._table.get("stopping", "guarded"))

    @property
    def budget(self) -> float | None:
        """The most runs of a study, or the most cost if there is a `cost`; or None."""
        return None if (given := self._table.get("budget")) is None else float(given)

    def to_dict(self) -> dict[str, Any]:
        """The problem as `load_problem` takes it, with no reference to another file."""
        table: dict[str, Any] = plain(self._table)
        table["arms"] = self.arms.to_dict()
        if self.targets is not self.arms:
            table["targets"] = self.targets.to_dict()
        return table

    def __repr__(self) -> str:
        targets = "" if self.targets is self.arms else f", targets={self.targets!r}"
        return f"Problem({self.goal}, epsilon={self.epsilon:g}, arms={self.arms!r}{targets})"


def without_response(problem: Problem) -> Problem:
    """The problem as a learner may know it, with no θ."""
    table = {key: item for key, item in problem._table.items() if key not in ("theta", "reward")}
    return dataclasses.replace(problem, theta=None, _reward=None, _table=table, _checked=True)


def on_the_arms(problem: Problem) -> Problem:
    """The same model with the arms as its targets, for work that needs no others."""
    return dataclasses.replace(problem, targets=problem.arms, _checked=True)


def goal_sign(problem: Problem) -> float:
    """The factor that turns the response into one to maximise."""
    return 1.0 if problem.goal == "maximize" else -1.0


def recommends(problem: Problem, rule: str) -> bool:
    """Whether the problem's recommendation is this rule, and not another or a point."""
    return isinstance(problem.recommendation, str) and problem.recommendation == rule


def true_reward(problem: Problem) -> Formula:
    """The mean response, in the user's sign, for the calls that cannot work without it."""
    if problem._reward is None:
        raise InputError("theta: this needs the true response; give `theta` or `reward`")
    return problem._reward


def costs(problem: Problem, points: Array) -> Array:
    """What a run costs at an encoded setting, or at each."""
    return np.ones(points.shape[:-1]) if problem._cost is None else problem._cost(points)


def noise_scales(problem: Problem, points: Array) -> Array:
    """The noise of a run at an encoded setting, or at each, as a multiple of `noise_sd`."""
    scale = problem._noise_scale
    return np.ones(points.shape[:-1]) if scale is None else scale(points)
