"""Which setting is best? An answer ζ is right if no target beats it by more than ε."""

from pmca_sdp.problem.arrays import LARGEST, Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, asks_for_the_best
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.rivals import Rivals


class Best(Question):
    """The answer is the problem's `recommendation` if that is a setting, and else the greedy one.

    `designs/answers/` and `inference/furthest.py` search for a better one from there.
    """

    compares = True

    @staticmethod
    def applies(problem: Problem) -> bool:
        return asks_for_the_best(problem)

    def answer(self) -> Array:
        if isinstance(given := self.problem.recommendation, str):
            return self.top.point
        return self.response.given(self.problem, given)[0]

    def alternatives(self, answer: Array, distance: float = 0.0) -> Rivals:
        return Rivals.certified(self.response, answer, self.top, distance)

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        doubt = self._doubt(distance) if self.response.epsilon else 0.0
        return self.response.margin(answer, self.top.value) >= -doubt

    def setting(self) -> Array:
        response, given = self.response, self.problem.recommendation
        shown = self._shown(setting := self._as_given(self.answer()))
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
            return self._not_as_given(answer)
        is_top = short <= response.greedy_shortfall + self._doubt(distance)
        if given == "greedy" and optimal and not is_top:
            return f"is not the best arm: it falls short by {short:.6g}"
        return None

    def _shortfall(self, zeta: Array) -> float:
        return self.top.value - float(self.response(zeta))

    def _doubt(self, distance: float) -> float:
        """A difference of two responses counts only beyond this."""
        return CLEAR * self.response.response_error(distance)
