"""Problems with limits, and their true responses as a laboratory would measure them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import pmca_sdp as pm
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.problem import Problem, goal_sign, measures_the_goal, true_rewards

_SAMPLE = 200_000
YIELD = "80 + 4*a + 3*b - 3*a^2 + a*b - 2*b^2"
IMPURITY = "1.5 + a + 0.8*b + 0.3*a^2 + 0.2*a*b + 0.1*b^2"


def on_a_cube(names: str, reward: str, **limits: dict[str, Any]) -> dict[str, Any]:
    """A quadratic model on [−1, 1] for each letter, with ε = 0.5 and σ = 1 for the goal."""
    factors = {name: {"lower": -1, "upper": 1} for name in names}
    arms = {"features": "quadratic", "factors": factors}
    keys = {"epsilon": 0.5, "reward": reward, "noise_sd": 1, "trust_model": True}
    return keys | {"limits": limits, "arms": arms}


def active_limit(dim: int, noise_sd: float) -> dict[str, Any]:
    """A yield whose peak an impurity cuts off, in 2 or 3 factors."""
    more = (" + 2*c - 2.5*c^2 + 0.5*a*c - 0.5*b*c", " + 0.5*c + 0.2*c^2 + 0.1*b*c")
    reward, impurity = (
        text + rest * (dim == 3) for text, rest in zip((YIELD, IMPURITY), more, strict=True)
    )
    return on_a_cube(
        "abc"[:dim], reward, impurity={"upper": 2, "noise_sd": noise_sd, "reward": impurity}
    )


@dataclass(frozen=True, eq=False)
class Process:
    """A problem's true responses.

    Each noise has this `correlation` with the first response's. Each response but that one goes
    unmeasured with the chance `missing`.
    """

    problem: Problem
    correlation: float = 0.0
    missing: float = 0.0

    @cached_property
    def surface(self) -> Surface:
        """The problem as a study knows it, with no response and no noise given."""
        table, hidden = self.problem.to_dict(), ("theta", "reward", "noise_sd")

        def blind(keys: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in keys.items() if key not in hidden}

        limits = {name: blind(keys) for name, keys in table.get("limits", {}).items()}
        return Surface(pm.load_problem(blind(table) | ({"limits": limits} if limits else {})))

    def observer(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        """The function from encoded settings to a row of results for each."""
        problem, first = self.problem, int(measures_the_goal(self.problem))
        sizes = [problem.noise_sd or 1.0] * first + [
            x.noise_sd or 1.0 for x in problem.limits.values()
        ]
        loads = np.array([1.0] + [self.correlation] * (len(sizes) - 1))

        def observe(settings: Array) -> Array:
            normals = rng.standard_normal((len(settings), len(sizes)))
            noise = loads * normals[:, :1] + np.sqrt(1 - loads**2) * normals
            results = np.column_stack([f(settings) for f in true_rewards(problem)]) + sizes * noise
            lost = rng.random(results.shape) < self.missing
            lost[:, 0] = False
            return np.where(lost, np.nan, results)

        return observe

    def keeps(self, settings: Array) -> Mask:
        """Which encoded settings keep every limit."""
        limits, kept = list(self.problem.limits.values()), np.ones(len(settings), dtype=bool)
        for limit, mean in zip(limits[::-1], true_rewards(self.problem)[::-1], strict=False):
            kept &= (limit.lower <= mean(settings)) & (mean(settings) <= limit.upper)
        return kept

    def merit(self, settings: Array) -> Array:
        """The goal in the sign to maximise; zero if there is none."""
        problem = self.problem
        if problem.question != "best":
            return np.zeros(len(settings))
        return goal_sign(problem) * (problem._objective or true_rewards(problem)[0])(settings)

    @cached_property
    def sample(self) -> Array:
        """Many encoded targets, with the edges of the set among them."""
        targets, geometry = self.problem.targets, self.surface.space.targets.geometry
        edges = geometry.to_user(geometry.outline(_SAMPLE // 10, np.random.default_rng(0)))
        return np.vstack([targets.factors.encode(targets.sample(_SAMPLE)), edges])

    @cached_property
    def best(self) -> float:
        """The highest merit in that sample within the limits, or −∞."""
        return float(self.merit(self.sample[self.keeps(self.sample)]).max(initial=-np.inf))

    def is_right(self, answer: Array | None) -> bool:
        """Whether a setting is a right answer. None says that no setting keeps the limits."""
        if answer is None:
            return self.best == -np.inf
        good = self.merit(answer[None])[0] >= self.best - self.problem.epsilon
        return bool(good and self.keeps(answer[None])[0])
