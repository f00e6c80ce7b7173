"""Which m targets of a list are the best?

An answer is right if no target that it leaves out is better than one of its own by over ε. So each
pair of a chosen ζ and another ξ has the half-space y = δ/(ε + θ·δ), for δ = φ(ζ) − φ(ξ).
"""

import numpy as np

from pmca_sdp.oracles.distances.distance import Polynomials
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.events import Event, Move
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.question import Question


class Top(Question):
    """An answer is a row for each chosen point u. The greedy one has the best first."""

    compares = True
    names_a_setting = False

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem.question == "top"

    @classmethod
    def check(cls, problem: Problem, space: Space) -> None:
        assert problem.top is not None
        if (listed := space.targets.geometry.listed) is None:
            raise InputError(
                f'question: "top" needs a short list of targets, but the {problem.targets._key} '
                "are a continuum or too many, where the best few lie arbitrarily close together; "
                "list the candidates as finite [targets]"
            )
        if problem.top > len(listed):
            raise InputError(
                f"top: {problem.top:,} is more than the {len(listed):,} distinct targets"
            )

    def answer(self) -> Array:
        return self._listed[
            np.argsort(-self.response(self._listed), kind="stable")[: self.problem.top]
        ]

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        response, others, events = self.response, self._others(answer), {}
        error = np.array([response.response_error(distance)])
        falling = Polynomials(-response.slope[None], error, response.targets.degree)
        for place, zeta in enumerate(answer, 1):
            part = Move(falling.plus(response.epsilon + float(response(zeta))), zeta)
            events[f"rival of {place}"] = Event(response.targets, (part,), None, others, distance)
        return Pooled.of(response.targets, events)

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        whole = len(answer) == self.problem.top == len(self._listed) - len(self._others(answer))
        return whole and self._margin(answer) >= -CLEAR * self.response.response_error(distance)

    def setting(self) -> Array:
        answer, geometry = self.answer(), self.response.targets.geometry
        if self._margin(answer) <= CLEAR * self.response.response_error(geometry.tolerance):
            others = self._others(answer)
            last, rival = geometry.to_user(
                np.array([answer[-1], others[np.argmax(self.response(others))]])
            )
            raise InputError(
                f"epsilon: at {self.response.epsilon:g}, τ* is infinite, because "
                f"{self._shown(last)} and {self._shown(rival)} tie for place {len(answer)}; "
                "use a larger epsilon"
            )
        return geometry.to_user(answer)

    @property
    def _listed(self) -> Array:
        assert self.response.targets.geometry.listed is not None
        return self.response.targets.geometry.listed

    def _others(self, answer: Array) -> Array:
        others = np.ones(len(self._listed), dtype=bool)
        for point in answer:
            others &= np.any(self._listed != point, axis=1)
        return self._listed[others]

    def _margin(self, answer: Array) -> float:
        best = self.response(self._others(answer)).max(initial=-np.inf)
        return self.response.epsilon + float(self.response(answer).min() - best)
