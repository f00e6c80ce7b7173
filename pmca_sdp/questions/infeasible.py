"""Does no setting keep the limits? A study asks that while none does under its fit.

The claim is wrong if some target x keeps them all, at the squared distance Σⱼ Bⱼ(x)₊²/φᵀV⁻¹φ.
"""

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.events import Event
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.pooled import Pooled


class Infeasible(Limited):
    """No problem asks it by name. Its answer is a list of no points."""

    names_a_setting = False

    @staticmethod
    def applies(problem: Problem) -> bool:
        return False

    def answer(self) -> Array:
        return np.empty((0, self.response.targets.geometry.dim))

    def is_right(self, answer: Array, distance: float = 0.0) -> bool:
        limits = self.specification
        return bool(limits.clearance(limits.clearest(self.options)[:1])[0] < 0)

    def alternatives(self, answer: Array, distance: float = 0.0) -> Pooled:
        targets = self.response.targets
        return Pooled.of(targets, {"kept": Event(targets, (self.specification.to_keep(),))})
