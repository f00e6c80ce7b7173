"""G: the largest variance of a prediction, over the targets."""

from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.rivals import Rivals


class _Predictions(Rivals):
    """y(ξ) = φ(ξ): a flat response, ε = 1, and the origin of the features in place of ζ."""

    @property
    def empty(self) -> bool:
        return not self.targets.matrix.any()

    @cached_property
    def anchor(self) -> Array:
        return np.zeros(self.targets.matrix.shape[1])


class Variance(Gamma):
    """Γ* with the targets' own features as its directions."""

    compares = False

    @staticmethod
    def over(information: Information, targets: Embedding) -> "Variance":
        """The criterion for these targets."""
        flat = Response(targets, 1.0, np.zeros(targets.matrix.shape[1]), 0.0)
        origin = np.zeros(targets.geometry.dim)
        return Variance(information, _Predictions(flat, origin, 1.0, proved=True))

    def likely_arms(self) -> Array:
        return Determinant(self.information).likely_arms()

    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        information = self.information
        if self.targets is not self.arms or not information.is_plain:
            return super().restricted(arms, challengers, tol, options, earlier)
        # Kiefer and Wolfowitz: the D-optimal design is G-optimal, and is its own witness.
        draft = Determinant(information).restricted(arms, challengers, tol / 2, options, earlier)
        return Draft(arms, draft.weights, arms, draft.weights, draft.dual)
