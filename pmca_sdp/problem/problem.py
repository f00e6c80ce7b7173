"""A problem: the sets, the response and what counts as a good answer."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pmca_sdp.problem.algebra.functions import Formula, PerPoint
from pmca_sdp.problem.algebra.links import Link
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.sets import ArmSet

#: The keys that each say what the goal is.
GOAL_KEYS = ("theta", "reward", "objective", "scenarios")


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian prior on θ. The covariance is symmetric and positive definite."""

    mean: Array
    covariance: Array


class Planned(NamedTuple):
    """Coefficients of the whitened features, in the user's sign, and the trials in each run."""

    mean: Array
    trials: float


@dataclass(frozen=True, eq=False)
class Limit:
    """Another response with the same terms, whose mean must lie from `lower` to `upper`.

    An end that is not given is infinite. `epsilon` is how far a region may misjudge it.
    """

    name: str
    lower: float
    upper: float
    theta: Array | None
    noise_sd: float | None
    epsilon: float
    unit: str | None
    _reward: Formula | None = field(repr=False)
    _link: Link = field(repr=False)

    @property
    def _ends(self) -> tuple[float, float]:
        """Its ends on the link's scale."""
        lower, upper = self._link.linear([self.lower, self.upper]).tolist()
        return lower, upper

    @property
    def _room(self) -> float:
        """`epsilon` on that scale: the least that it comes to on either side of an end."""
        ends = np.array([end for end in self._ends if np.isfinite(end)])
        return min(float(self._link.room(ends, side * self.epsilon).min()) for side in (-1, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A checked problem file. Make one with `load_problem`.

    It has an attribute for each key of its file.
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
    question: str
    limits: Mapping[str, Limit]
    #: How many targets the question "top" asks for.
    top: int | None
    #: A goal that is known exactly, in place of a response to measure.
    _objective: Formula | None
    #: The function x ↦ θ·φ(x), which keeps more digits than `theta` when it came from a formula.
    _reward: Formula | None
    _link: Link
    #: The declared keys other than `arms` and `targets`, checked.
    _table: Mapping[str, Any]
    #: What a run costs, and the factor on its noise, where the problem says.
    _cost: Formula | PerPoint | None
    _noise_scale: Formula | PerPoint | None
    #: Checks a table, and gives its problem.
    _load: Callable[[Mapping[str, Any]], "Problem"]
    #: For counts, the estimate at which runs are planned.
    _estimate: Planned | None = None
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

        A key set to None is left out. Each of `theta`, `reward`, `objective` and `scenarios` takes
        the place of the others.
        """
        table = {**self._table, "arms": self.arms}
        if self.targets is not self.arms:
            table["targets"] = self.targets
        if any(keys.get(key) is not None for key in GOAL_KEYS):
            table |= dict.fromkeys(GOAL_KEYS)
        elif keys.keys() & {"theta", "reward"}:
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
    def objective(self) -> str | None:
        """The formula of a goal that is known exactly, or None."""
        return self._table.get("objective")

    @property
    def scenarios(self) -> list[Any] | None:
        """The values of θ, or the formulas, that stand for an unknown one; or None."""
        return None if (given := self._table.get("scenarios")) is None else list(plain(given))

    @property
    def stopping(self) -> str:
        """The name of the stopping rule. If none is stated, a study takes "sharp" instead."""
        return str(self._table.get("stopping", "guarded"))

    @property
    def trust_model(self) -> bool | None:
        """Whether the terms are taken as right. If None, a learner does and a study does not."""
        return self._table.get("trust_model")

    @property
    def family(self) -> str:
        """The goal's distribution: "gaussian", "binomial" or "poisson"."""
        return str(self._table.get("family", "gaussian"))

    @property
    def transform(self) -> str | None:
        """That is "log" if the terms describe the goal's logarithm, and otherwise None."""
        return self._table.get("transform")

    @property
    def trials(self) -> int | str | None:
        """For a binomial, the trials in a run or the name of their column; otherwise None."""
        return self._link.trials if self.family == "binomial" else None

    @property
    def block_effects(self) -> str | None:
        """Whether the blocks are "fixed" or "random"; None without blocks."""
        implied = "random" if self.arms.factors.hard.any() else "fixed"
        return None if self.block is None else str(self._table.get("block_effects", implied))

    @property
    def block_size(self) -> int | None:
        """The runs to plan in each random block, or None."""
        return self._table.get("block_size")

    @property
    def block_ratio(self) -> float:
        """The variance of random blocks over that of a run, until the runs estimate it."""
        return float(self._table.get("block_ratio", 1.0))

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
        asked = {"best": self.goal, "top": f"{self.goal}, top {self.top}"}.get(self.question)
        asked = f"{asked}, epsilon={self.epsilon:g}" if asked else self.question
        limits = f", limits on {', '.join(self.limits)}" * bool(self.limits)
        return f"Problem({asked}{limits}, arms={self.arms!r}{targets})"


def without_response(problem: Problem) -> Problem:
    """The problem as a learner may know it, with no θ."""

    def blind(keys: Mapping[str, Any]) -> dict[str, Any]:
        return {k: item for k, item in keys.items() if k not in ("theta", "reward", "scenarios")}

    table = blind(problem._table)
    if problem.limits:
        table["limits"] = {name: blind(keys) for name, keys in table["limits"].items()}
    limits = {
        name: dataclasses.replace(limit, theta=None, _reward=None)
        for name, limit in problem.limits.items()
    }
    return dataclasses.replace(
        problem, theta=None, _reward=None, limits=limits, _table=table, _checked=True
    )


def scenarios_of(problem: Problem) -> list[Problem]:
    """The problem under each of its scenarios."""
    if (given := problem._table.get("scenarios")) is None:
        raise InputError("scenarios: this needs them, as a list of values of θ or of formulas")
    return [problem.replace(**{"reward" if isinstance(x, str) else "theta": x}) for x in given]


def asks_for_the_best(problem: Problem) -> bool:
    """Whether the question is the paper's: the best setting of one response, with no limits."""
    return problem.question == "best" and not problem.limits


def lacks_epsilon(problem: Problem) -> bool:
    """Whether this is a study's draft, which has yet to say how near the best would do."""
    return asks_for_the_best(problem) and problem._table.get("epsilon") is None


def measures_the_goal(problem: Problem) -> bool:
    """Whether the answer depends on a goal that the runs must measure."""
    return problem.question in ("best", "top") and problem._objective is None


def responses_of(problem: Problem) -> list[str]:
    """The name of each response that a run measures: the goal's, if it has one, and the limits'."""
    return [problem.response] * measures_the_goal(problem) + list(problem.limits)


def link_of(problem: Problem, name: str) -> Link:
    """The link of one of those responses."""
    return problem.limits[name]._link if name in problem.limits else problem._link


def links_of(problem: Problem) -> list[Link]:
    """That of each."""
    return [link_of(problem, name) for name in responses_of(problem)]


def trial_columns(problem: Problem) -> list[str]:
    """The names of the columns that hold a binomial's trials."""
    return list(dict.fromkeys(x.trials for x in links_of(problem) if isinstance(x.trials, str)))


def check_asks_for_the_best(problem: Problem, who: str) -> None:
    """Refuse any other question, for a part that would otherwise ignore it."""
    if problem.question != "best":
        raise InputError(f'question: {who} only "best", not "{problem.question}"')
    if problem.limits:
        raise InputError(f"limits: {who} only the best setting with no limits")


def on_the_arms(problem: Problem) -> Problem:
    """The same model with the arms as its targets, for work that needs no others."""
    return dataclasses.replace(problem, targets=problem.arms, _checked=True)


def planned_at(problem: Problem, link: Link, estimate: Planned) -> Problem:
    """The same, with runs that are worth what they would be to counts with this estimate."""
    return dataclasses.replace(problem, _link=link, _estimate=estimate, _checked=True)


def with_room(problem: Problem, room: float) -> Problem:
    """The same with `room` for ε, such as what ε comes to on the link's scale."""
    return dataclasses.replace(problem, epsilon=room, _checked=True)


def goal_sign(problem: Problem) -> float:
    """The factor that turns the response into one to maximise."""
    return 1.0 if problem.goal == "maximize" else -1.0


def recommends(problem: Problem, rule: str) -> bool:
    """Whether the problem's recommendation is this rule, and not another or a point."""
    return isinstance(problem.recommendation, str) and problem.recommendation == rule


def true_reward(problem: Problem) -> Formula:
    """The mean response, in the user's sign, for the calls that cannot work without it."""
    if problem._reward is None and "scenarios" in problem._table:
        raise InputError(
            "scenarios: this needs one true response; `robust` finds a design for them all, "
            "or give one of them as `theta`"
        )
    if problem._reward is None:
        raise InputError("theta: this needs the true response; give `theta` or `reward`")
    return problem._reward


def limit_reward(limit: Limit) -> Formula:
    """The same for a limit's response."""
    if limit._reward is None:
        raise InputError(
            f"limits.{limit.name}.theta: this needs the true response; give `theta` or `reward`"
        )
    return limit._reward


def true_rewards(problem: Problem) -> list[Formula]:
    """The mean of each response that a run measures."""
    goal = [true_reward(problem)] if measures_the_goal(problem) else []
    return goal + [limit_reward(limit) for limit in problem.limits.values()]


def costs(problem: Problem, points: Array) -> Array:
    """What a run costs at an encoded setting, or at each."""
    return np.ones(points.shape[:-1]) if problem._cost is None else problem._cost(points)


def noise_scales(problem: Problem, points: Array) -> Array:
    """The noise of a run at an encoded setting, or at each, as a multiple of `noise_sd`."""
    scale = problem._noise_scale
    return np.ones(points.shape[:-1]) if scale is None else scale(points)
