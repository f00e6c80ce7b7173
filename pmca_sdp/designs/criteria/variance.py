"""G: the largest variance of a prediction, over the targets."""

from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.certificate import Proved
from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.criteria.response import Response
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options


class Variance(Proved):
    """Γ* with y(ξ) = φ(ξ): a flat response, ε = 1, and the origin of the features in place of ζ."""

    compares = False

    @staticmethod
    def over(information: Information, targets: Embedding) -> "Variance":
        """The criterion for these targets."""
        flat = Response(targets, 1.0, np.zeros(targets.matrix.shape[1]), 0.0)
        return Variance(information, flat, np.zeros(targets.geometry.dim), 1.0)

    @property
    def varies(self) -> bool:
        return bool(self.targets.matrix.any())

    @cached_property
    def anchor(self) -> Array:
        return np.zeros(self.targets.matrix.shape[1])

    def likely_arms(self) -> Array:
        return Determinant(self.information).likely_arms()

    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        information = self.information
        if self.targets is not self.arms or information.effort or information.base is not None:
            return super().restricted(arms, challengers, tol, options, earlier)
        # Kiefer and Wolfowitz: the D-optimal design is G-optimal, and is its own witness.
        draft = Determinant(information).restricted(arms, challengers, tol / 2, options, earlier)
        return Draft(arms, draft.weights, arms, draft.weights, draft.dual)
