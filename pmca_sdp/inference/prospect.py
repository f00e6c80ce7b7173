"""What the evidence will be after n runs in all, if the fit is the truth and a plan is followed."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pmca_sdp.inference.chance import Chance
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.alternatives import HalfSpaces


@dataclass(frozen=True, eq=False)
class Prospect:
    """The alternatives may have one feature more than the surface, for a new block's level."""

    surface: Surface
    alternatives: HalfSpaces
    #: y(ξ) for the challengers that may be the worst.
    directions: Array
    #: Rows F with FᵀF the information of n runs.
    information: Callable[[int], Array]
    noise_sd: float
    parameters: int
    estimates_noise: bool

    def dof(self, runs: int) -> float:
        """The degrees of freedom of σ."""
        return runs - self.parameters if self.estimates_noise else math.inf

    def root(self, runs: int) -> Array:
        """Rows B with σ²·BᵀB the covariance."""
        return inverse_root(self.information(runs))[0]

    def radius(self, runs: int) -> float:
        """The r of the error's bounds."""
        scores = np.sum((self.directions @ self.root(runs).T) ** 2, axis=1)
        return 1 / (self.noise_sd * math.sqrt(scores.max()))

    def chance(self, runs: int) -> Chance:
        """The means to estimate the chance of error."""
        rows = self.noise_sd * self.root(runs)
        return Chance.of(self.surface.targets, self.alternatives, rows, self.dof(runs))
