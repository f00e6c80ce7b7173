"""Which setting is best? An answer ζ is right if no target beats it by more than ε."""

import math

import numpy as np

from pmca_sdp.problem.arrays import LARGEST, Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import CLEAR, TYPED_SETTING
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.rivals import Rivals


class Best(Question):
    """The answer is the problem's `recommendation` if that is a setting, and else the greedy one.

    `designs/recommendation.py` and `inference/furthest.py` search for a better one from there.
    """

    compares = True

    @staticmethod
    def applies(problem: Problem) -> bool:
        return True

    def answer(self) -> Array:
        return self._recommended()[0]

    def alternatives(self, answer: Array, distance: float = 0.0) -> Rivals:
        return Rivals.certified(self.response, answer, self.top, distance)

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        doubt = self._doubt(distance) if self.response.epsilon else 0.0
        return self.response.margin(answer, self.top.value) >= -doubt

    def setting(self) -> Array:
        response, given = self.response, self.problem.recommendation
        zeta, distance = self._recommended()
        setting = self._member(zeta)
        shown = self._shown(setting)
        if not isinstance(given, str) and distance <= response.targets.geometry.tolerance:
            setting = self.problem.arms.factors.encode(given).copy()

        zeta, distance = response.locate(setting)
        margin, doubt = response.margin(zeta, self.top.value), self._doubt(distance)
        if margin > doubt:
            if not 1 / LARGEST <= margin <= 2 * LARGEST:
                raise InputError(
                    f"epsilon: differences of {margin:.3g} in the response put τ* beyond the range "
                    "of floating point; measure the response, and epsilon, in other units"
                )
            return setting
        if not isinstance(given, str) and (short := self._shortfall(zeta)) > doubt:
            raise InputError(
                f"recommendation: {shown} is not ε-optimal: it falls short of the best "
                f"by {short:.6g}, and epsilon is {response.epsilon:g}"
            )
        if response.epsilon == 0:
            raise InputError(
                f"epsilon: at 0, τ* is infinite, because other points tie with {shown} "
                "for the best; use a positive epsilon"
            )
        raise InputError(
            f"epsilon: {response.epsilon:g} is lost in the rounding of the response, "
            f"about {doubt:.1g}"
        )

    def objection(self, answer: Array, distance: float, optimal: bool) -> str | None:
        response, given, short = self.response, self.problem.recommendation, self._shortfall(answer)
        if not self.is_right(answer, distance):
            return f"is not ε-optimal: it falls short by {short:.6g}"
        if not isinstance(given, str):
            wanted = response.locate(self.problem.arms.factors.encode(given))[0]
            near = TYPED_SETTING + response.targets.geometry.tolerance
            if not np.linalg.norm(wanted - answer) <= near:
                return "is not the problem's recommendation"
            return None
        is_top = short <= response.greedy_shortfall + self._doubt(distance)
        if given == "greedy" and optimal and not is_top:
            return f"is not the best arm: it falls short by {short:.6g}"
        return None

    def _recommended(self) -> tuple[Array, float]:
        """ζ, and how far it is from the setting that the problem gives, if it gives one."""
        if isinstance(given := self.problem.recommendation, str):
            return self.top.point, math.inf
        return self.response.given(self.problem, given)

    def _shortfall(self, zeta: Array) -> float:
        return self.top.value - float(self.response(zeta))

    def _doubt(self, distance: float) -> float:
        """A difference of two responses counts only beyond this."""
        return CLEAR * self.response.response_error(distance)
