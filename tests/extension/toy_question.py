"""A question in one file: which setting is no more than ε worse than a control?

The answer is the greedy setting ζ. It is wrong on a single half-space, so every challenger has the
same direction y = (φ(ζ) − φ(control)) / (ε + θ·(φ(ζ) − φ(control))).
"""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Interval
from pmca_sdp.questions.alternatives import HalfSpaces, Unseen
from pmca_sdp.questions.question import Question

CONTROL = np.array([0.6, -0.3])
# Far more than rounding takes from a small problem.
ROOM = 1e-10


class BeatsTheControl(Question):
    @staticmethod
    def applies(problem):
        return problem.response == "against the control"

    def answer(self):
        return self.top.point

    def alternatives(self, answer, distance=0.0):
        return HalfSpace(self.response, answer, max(self._margin(answer), 0.0), self._control)

    def is_right(self, answer, distance=0.0):
        return self._margin(answer) >= 0

    @property
    def _control(self):
        return self.response.locate(CONTROL)[0]

    def _margin(self, answer):
        return self.problem.epsilon + float(self.response(answer) - self.response(self._control))


@dataclass(frozen=True, eq=False)
class HalfSpace(HalfSpaces):
    control: np.ndarray

    @property
    def y(self):
        return (self.targets(self.answer) - self.targets(self.control)) / self.floor

    def directions(self, challengers):
        return np.tile(self.y, (len(challengers), 1))

    def score(self, rows):
        constant = np.eye(1, self.targets.matrix.shape[1])
        return Score.square(np.outer(-rows @ self.y, constant), self.targets.degree)

    def bound(self, rows, goal, options, hints):
        value = float(np.sum((rows @ self.y) ** 2))
        return Interval(value * (1 - ROOM), value * (1 + ROOM), self.control)

    def unseen(self, null, options):
        length = float(np.linalg.norm(null @ self.y))
        return Unseen(self.control, length) if length > ROOM else None

    def dual_value(self, challengers, nu, h, distance):
        value = float(nu @ h @ self.y) ** 2
        return value * (1 - ROOM), value * (1 + ROOM)
