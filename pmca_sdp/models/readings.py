"""Least squares for several responses that every run measures, in constant memory.

The rows [ψ, responses] are kept as one triangle. Its upper right block gives the coefficients, and
its lower right one is a factor of the residuals' sums of squares and products.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.models.posterior import with_run
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, measures_the_goal
from pmca_sdp.problem.tolerances import EXACT_FIT

# The residuals' correlations are shrunk as if this many more runs had shown none.
_SHRINKAGE = 3


@dataclass(frozen=True, eq=False)
class Readings:
    """A goal comes first, in the sign that is maximised. `after` gives the next ones."""

    triangle: Array
    rank: int
    runs: int
    #: Each response's σ, unless they are to be estimated.
    given_noises: Array | None

    @staticmethod
    def none(problem: Problem, rank: int) -> Readings:
        """Those of no runs. Unless the problem gives every noise, all of them are estimated."""
        given = [problem.noise_sd] * measures_the_goal(problem)
        given += [limit.noise_sd for limit in problem.limits.values()]
        size = rank + len(given)
        return Readings(np.zeros((size, size)), rank, 0, None if None in given else np.array(given))

    @staticmethod
    def of(means: Array, noises: Array, residuals: Array) -> Readings:
        """Those of responses that were fitted one by one. A missing residual is zero."""
        count, rank = means.shape
        factor = triangle(np.vstack([residuals, np.zeros((count, count))]))
        whole = np.block([[np.eye(rank), means.T], [np.zeros((count, rank)), factor]])
        return Readings(whole, rank, len(residuals), noises)

    def after(self, row: Array, responses: Array) -> Readings:
        """With one more run. Both are over the scale of its noise."""
        factor = with_run(self.triangle, np.append(row, responses[:-1]), responses[-1])
        return Readings(factor, self.rank, self.runs + 1, self.given_noises)

    @cached_property
    def means(self) -> Array:
        """A row of coefficients of ψ for each response. It is zero in a direction unmeasured."""
        features, responses = np.split(self.triangle[: self.rank], [self.rank], axis=1)
        return np.asarray(np.linalg.lstsq(features, responses, rcond=1e-12)[0].T, dtype=np.float64)

    @cached_property
    def noises(self) -> Array:
        """Each σ. It is NaN while there is no residual, and zero after an exact fit."""
        if self.given_noises is not None:
            return self.given_noises
        if (dof := self.runs - self.rank) <= 0:
            return np.full(len(self.means), math.nan)
        left = np.linalg.norm(self._residuals, axis=0)
        exact = left <= EXACT_FIT * np.linalg.norm(self.triangle[:, self.rank :], axis=0)
        return np.where(exact, 0.0, left / math.sqrt(dof))

    @property
    def correlation(self) -> Array:
        """An estimate of that of the responses' noises."""
        dof, lengths = max(self.runs - self.rank, 0), np.linalg.norm(self._residuals, axis=0)
        units = self._residuals / np.where(lengths > 0, lengths, 1.0)
        correlation: Array = units.T @ units * dof / (dof + _SHRINKAGE)
        np.fill_diagonal(correlation, 1.0)
        return correlation

    @property
    def _residuals(self) -> Array:
        return self.triangle[self.rank :, self.rank :]
