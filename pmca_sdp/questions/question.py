"""What solving, verifying and learning may ask of a question."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from pmca_sdp.oracles.optimum import Optimum
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import TYPED_SETTING
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.questions.response import Response


class Question(ABC):
    """A problem's question under one θ: the true one for `solve`, and a learner's posterior mean.

    An answer is a point u of the targets, or a row for each of several. It lies within `distance`
    of the setting that it stands for. `hints` are points that may be near the best target.
    """

    #: Whether the answer depends on the response only through differences between targets.
    compares: ClassVar[bool] = False
    #: Whether the answer is one setting ζ.
    names_a_setting: ClassVar[bool] = True

    def __init__(
        self, problem: Problem, response: Response, options: Options, hints: Array | None = None
    ) -> None:
        self.problem, self.response, self.options, self._hints = problem, response, options, hints

    @staticmethod
    @abstractmethod
    def applies(problem: Problem) -> bool:
        """Whether this is what the problem asks."""

    @staticmethod
    def spans(problem: Problem) -> bool:
        """Whether a design must measure all that tells the targets apart."""
        return True

    @classmethod
    def check(cls, problem: Problem, space: Space) -> None:
        """Refuse sets on which the question makes no sense, whatever θ is."""
        return

    @classmethod
    def true_response(cls, problem: Problem, space: Space) -> Response:
        """The goal's response on such sets, or a flat one if none is measured."""
        cls.check(problem, space)
        return Response.of(problem, space)

    @abstractmethod
    def answer(self) -> Array:
        """The answer to give under this θ."""

    @abstractmethod
    def alternatives(self, answer: Array, distance: float = 0.0) -> Alternatives:
        """The values of θ under which an answer is wrong. Their `floor` is proved."""

    @abstractmethod
    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        """Whether an answer is right under this θ, or may be but for rounding."""

    @cached_property
    def top(self) -> Optimum:
        """The best target, with a proved bound on the response."""
        return self.response.best(self.options, self._hints)

    def regret(self, answer: Array) -> float:
        """How far a point falls short of the best that is allowed; NaN if there is no goal."""
        return max(0.0, self.top.value - float(self.response(answer)))

    def setting(self) -> Array:
        """The answer as an encoded setting. Raises if no number of runs could confirm it."""
        answer = self.answer()
        setting = self.member(answer)
        if self.alternatives(answer).floor <= 0:
            raise InputError(f"τ* is infinite: {self._shown(setting)} is not clearly right")
        return setting

    def objection(self, answer: Array, distance: float, optimal: bool) -> str | None:
        """What is false in a result that gives this answer, as the rest of a sentence about it."""
        return None if self.is_right(answer, distance) else "is not a right answer"

    def _as_given(self, answer: Array) -> Array:
        """The setting of an answer, with the problem's own digits if it recommends that one."""
        setting, given = self.member(answer), self.problem.recommendation
        if isinstance(given, str):
            return setting
        near = (
            self.response.given(self.problem, given)[1] <= self.response.targets.geometry.tolerance
        )
        return self.problem.arms.factors.encode(given).copy() if near else setting

    def _not_as_given(self, answer: Array) -> str | None:
        if isinstance(given := self.problem.recommendation, str):
            return None
        wanted = self.response.locate(self.problem.arms.factors.encode(given))[0]
        near = TYPED_SETTING + self.response.targets.geometry.tolerance
        return (
            None
            if np.linalg.norm(wanted - answer) <= near
            else "is not the problem's recommendation"
        )

    def member(self, answer: Array) -> Array:
        """The encoded setting of a point u. Raises unless it is surely in the set."""
        (setting,), (known,) = self.response.targets.geometry.members(answer[None])
        if not known:
            raise InputError(
                f"{self.problem.targets._key}: rounding decides whether {self._shown(setting)}, "
                "the setting to recommend, is in the set; widen the constraints that meet there, "
                "or part them"
            )
        return np.asarray(setting)

    def _shown(self, setting: Array) -> str:
        return self.problem.arms.factors.describe(setting)
