"""Least squares on some runs, for the residuals that it leaves."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from pmca_sdp.models.model import Working
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.problem.algebra.links import Link
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import EXACT_FIT


class Measured(NamedTuple):
    """One response's results as they were told, with its link and each run's trials."""

    link: Link
    results: Array
    trials: Array


class Regression:
    """The `responses` are on the link's scale, in the user's sign. The residuals are weighted."""

    def __init__(
        self, runs: Working, nuisance: Array, told: Measured, given_noise: float | None
    ) -> None:
        """`nuisance` has a column for each effect to allow for besides the terms."""
        self.model, self.layout, self.responses = runs
        self.surface, self.nuisance = self.model.surface, nuisance
        self.link, self.told, self.trials = told
        #: σ, unless it is to be estimated. For counts it is 1, and its square is the dispersion.
        self.given_noise = given_noise
        #: The scale of each run's own noise.
        self.noise = self.model.scales(self.layout)[:, 0]

    def weighted(self, columns: Array) -> Array:
        """Columns with a row for each run, on the scale of the residuals."""
        return self.model.weighted(self.layout, columns)

    @cached_property
    def observed(self) -> Array:
        """The responses on that scale."""
        return self.weighted(self.responses[:, None])[:, 0]

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the model at the runs, blocks included."""
        return column_basis(self.model.matrix(self.layout, self.nuisance))

    @cached_property
    def residuals(self) -> Array:
        """What the least-squares fit leaves of each response."""
        return without(self.basis, self.observed)

    @cached_property
    def deviations(self) -> Array:
        """Each response less its fitted value, in which its block's effect is included."""
        return self.model.errors(self.layout, self.residuals)

    @cached_property
    def deviances(self) -> Array:
        """For counts, twice the log likelihood by which each run falls short of a perfect fit."""
        linear = self.responses - self.deviations
        return self.link.deviances(self.told, self.trials, linear)

    @property
    def squares(self) -> float:
        """The residuals' sum of squares."""
        return float(self.residuals @ self.residuals)

    @property
    def spare(self) -> int:
        """Its degrees of freedom."""
        return len(self.responses) - int(self.basis.shape[1])

    def freedom(self, contrasts: Array, dof: float) -> Array:
        """Those of each column, a combination of the weighted runs, if σ has `dof`."""
        return self.model.freedom(self.layout, self.basis, contrasts, dof)

    @cached_property
    def free(self) -> Array:
        """One less each run's leverage."""
        return np.asarray(1 - np.sum(self.basis**2, axis=1))

    @cached_property
    def has_residuals(self) -> bool:
        """Whether the fit leaves more than rounding."""
        size = float(np.linalg.norm(self.observed))
        return self.spare > 0 and self.squares**0.5 > EXACT_FIT * size

    @cached_property
    def given_noise_p(self) -> float:
        """The p-value of the residuals under the given σ; 1 if there is no test."""
        given = self.given_noise
        if given is None or not self.has_residuals:
            return 1.0
        return float(chdtrc(self.spare, min(math.sqrt(self.squares) / given, 1e100) ** 2))
