"""What a learner or a study may ask of a model. Settings here are encoded."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.layout import Layout
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import column_basis
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem


class Working(NamedTuple):
    """Runs as a Gaussian linear model sees them, once `model` has its parameters from them."""

    model: Model
    layout: Layout
    #: On the link's scale.
    responses: Array


class Model(ABC):
    """The responses' distribution, given a surface's features and a layout of runs."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    @staticmethod
    @abstractmethod
    def applies(problem: Problem) -> bool:
        """Whether this is the problem's model."""

    def working(
        self, layout: Layout, responses: Array, noise_sd: float | None, nuisance: Array
    ) -> Working:
        """Estimate what the model has besides θ and σ. The other methods take the result's runs."""
        return Working(self, layout, responses)

    @abstractmethod
    def fit(
        self,
        layout: Layout,
        responses: Array,
        noise_sd: float | None,
        nuisance: Array | None = None,
    ) -> Posterior:
        """The posterior after these runs. σ is estimated if `noise_sd` is None.

        `nuisance` has a column for each effect to allow for, in place of the model's own.
        """

    @abstractmethod
    def information(self, layout: Layout, block: int, prior_weight: float) -> Array:
        """Rows F with FᵀF the information of these runs, for planning more of them in `block`.

        The prior's rows count `prior_weight` times. If blocks have levels, the features' constant
        is that of `block`, and is one more column where they have none.
        """

    @abstractmethod
    def weighted(self, layout: Layout, columns: Array) -> Array:
        """Columns with a row for each run, changed so that the noise is independent, of size σ."""

    def scales(self, layout: Layout) -> Array:
        """Each run's own noise over σ, as a column."""
        noise = self.surface.noise(layout.settings)
        return noise if layout.weights is None else noise / np.sqrt(layout.weights)[:, None]

    def errors(self, layout: Layout, residuals: Array) -> Array:
        """Each run's own error, from the weighted residuals."""
        return np.asarray(residuals * self.scales(layout)[:, 0])

    @property
    def ratio(self) -> float:
        """The variance of a random block's effect, over σ²."""
        return 0.0

    @property
    def estimates_ratio(self) -> bool:
        """Whether that comes from the runs."""
        return False

    def variants(self, layout: Layout) -> list[tuple[float, Model]]:
        """Models to average over, each with its log prior less half its noise's log determinant."""
        return [(0.0, self)]

    def freedom(self, layout: Layout, basis: Array, contrasts: Array, dof: float) -> Array:
        """The degrees of freedom of each column of `contrasts`, if σ has `dof`.

        A contrast is a combination of the weighted runs, and `basis` spans the model at them.
        """
        return np.full(contrasts.shape[1], float(dof))

    @property
    @abstractmethod
    def has_levels(self) -> bool:
        """Whether each block has a level of its own, which its runs must measure."""

    def nuisance(self, layout: Layout) -> Array:
        """A column for each effect that only these runs have."""
        if self.has_levels:
            return self.surface.levels_of(layout.blocks)
        return np.empty((len(layout), 0))

    def matrix(self, layout: Layout, nuisance: Array | None = None) -> Array:
        """The features at these runs and then the nuisance, weighted."""
        others = self.nuisance(layout) if nuisance is None else nuisance
        features = self.surface.placement.features(layout.settings)
        return self.weighted(layout, np.hstack([features, others]))

    def unmeasured(self, layout: Layout) -> int:
        """How many coefficients these runs leave undetermined."""
        matrix = self.matrix(layout)
        return int(matrix.shape[1] - column_basis(matrix).shape[1])
