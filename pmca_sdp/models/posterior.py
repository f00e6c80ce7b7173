"""The Gaussian posterior, as a triangular factor: constant memory, and no lost digits.

The runs' rows [ψ, response] are kept as the triangle R of their QR decomposition. Its last column
gives the least-squares mean by back substitution, and its corner is the length of the residuals. A
Gaussian prior is a few more such rows, times σ.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pmca_sdp.models.belief import Belief
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.numerics.dense import add_to, dot, scaled
from pmca_sdp.numerics.tails import beyond_ball
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.tolerances import EXACT_FIT, UNMEASURED


class BlockLevels(NamedTuple):
    """The blocks' levels, which were projected out of the runs."""

    number: int
    #: The sums of squares that they took from ψ and from the responses.
    from_features: float
    from_responses: float
    #: The row [ψ, response] through which an average block passes, and its variance over σ².
    average: Array
    variance: float


@dataclass(eq=False)
class Posterior:
    """What some runs say of the response to maximise. It never changes; `after` gives the next.

    An unknown σ comes from the least-squares residuals, and a proper prior then weighs in as if σ
    were that estimate. Settings here are encoded.
    """

    surface: Surface
    #: σ, unless it is to be estimated.
    given_noise: float | None
    #: The prior's rows, or None if it is flat.
    prior: Array | None
    #: The factor of the runs' rows; and with the prior's too, where σ is given.
    triangle: Array
    joint: Array | None
    runs: int
    levels: BlockLevels
    #: Whether every direction of θ is measured, by the runs or by that prior.
    estimable: bool
    #: ψ of the latest run that came alone, over the scale of its noise.
    latest: Array
    #: ε on the scale of the terms. Under a link it depends on the answer, whose chooser sets it.
    epsilon: float

    @staticmethod
    def of(
        surface: Surface, noise_sd: float | None, triangle: Array, runs: int, levels: BlockLevels
    ) -> Posterior:
        """The posterior from the factor of some runs, and the problem's prior."""
        prior, joint = surface.prior, None
        if prior is not None and noise_sd is not None:
            joint = _with_rows(triangle, noise_sd * prior)
        estimable = joint is not None or _measures_all(triangle, runs, levels)
        latest = np.zeros(len(triangle) - 1)
        figures = runs, levels, estimable, latest, surface.problem.epsilon
        return Posterior(surface, noise_sd, prior, triangle, joint, *figures)

    def after(self, setting: Array, response: float, weight: float = 1.0) -> Posterior:
        """The posterior with one more run, in no block. Raises if that run is unusable."""
        row, response = self.surface.row_of(setting, response)
        if weight != 1:
            row, response = row * math.sqrt(weight), response * math.sqrt(weight)
        triangle, runs = with_run(self.triangle, row, response), self.runs + 1
        joint = None if self.joint is None else with_run(self.joint, row, response)
        estimable = self.estimable or _measures_all(triangle, runs, self.levels)
        fixed = self.surface, self.given_noise, self.prior
        return Posterior(*fixed, triangle, joint, runs, self.levels, estimable, row, self.epsilon)

    # Coefficients

    @property
    def factor(self) -> Array:
        """The triangle of the runs, with the prior's rows once σ is known or estimated."""
        if self.joint is not None:
            return self.joint
        return self.triangle if self.prior is None else self._at_estimated_noise

    @cached_property
    def _at_estimated_noise(self) -> Array:
        if self.prior is not None and self.estimable and (noise_sd := self._noise[0]) > 0:
            return _with_rows(self.triangle, noise_sd * self.prior)
        return self.triangle

    @cached_property
    def mean(self) -> Array:
        """The mean of the coefficients of ψ. It has no part in a direction that is unmeasured."""
        if self.estimable:
            return _coefficients(self.factor)
        if not self.triangle.any():
            return np.zeros(len(self.latest))
        rows = np.vstack([self.triangle, np.pad(self.unmeasured(), ((0, 0), (0, 1)))])
        return np.asarray(np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0], dtype=np.float64)

    @cached_property
    def root(self) -> Array:
        """Rows B with σ²·BᵀB their covariance."""
        return covariance_root(self.factor, len(self.latest))

    @cached_property
    def belief(self) -> Belief:
        """All that a certificate or a stopping rule needs of it."""
        space, information = self.surface.space, self.factor[:-1, :-1].copy()
        figures = *self._noise, self.runs, space.rank + self.levels.number, self.estimable
        return Belief(space, self.epsilon, self.mean, information, *figures)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Rows of coefficients from the posterior, with σ taken as known."""
        normals = rng.standard_normal((count, len(self.mean)))
        return np.asarray(self.mean + self._noise[0] * normals @ self.root)

    def unmeasured(self) -> Array:
        """Unit rows that span the directions that no run has measured yet."""
        if not self.triangle.any():
            return np.eye(len(self.latest))
        _, values, vectors = np.linalg.svd(self.triangle[:-1, :-1])
        return vectors[_too_faint(values, self.levels)]

    # Responses

    def predict(self, features: Array) -> Array:
        """The mean response at each row ψ, in an average block and in the user's sign."""
        average = self.levels.average
        fitted = (features - average[:-1]) @ self.mean + average[-1]
        return np.asarray(goal_sign(self.surface.problem) * fitted)

    def variances(self, features: Array) -> Array:
        """The variances of those, over σ²."""
        centred = features - self.levels.average[:-1]
        return squared_lengths(centred @ self.root.T) + self.levels.variance

    def for_answer(self, features: Array) -> Posterior:
        """This posterior with the least ε that the goal's link gives over an answer's intervals."""
        problem = self.surface.problem
        if not (problem._link.bends and self.belief.decisive and len(features)):
            return self
        spread = stdtrit(self.belief.dof, 0.975) * self.belief.noise_sd
        means, halves = self.predict(features), spread * np.sqrt(self.variances(features))
        ends = float((means - halves).min()), float((means + halves).max())
        room = problem._link.least_room(*ends, goal_sign(problem) * problem.epsilon)
        return replace(self, epsilon=room)

    # The prior

    @property
    def least_squares(self) -> Posterior:
        """What the runs alone say."""
        return self if self.prior is None else self._flat

    @cached_property
    def _flat(self) -> Posterior:
        estimable = _measures_all(self.triangle, self.runs, self.levels)
        return replace(self, prior=None, joint=None, estimable=estimable)

    @cached_property
    def prior_p(self) -> float:
        """The p-value of the runs under the prior (Box, 1980); 1 if they cannot test it.

        The prior's rows add σ²·(θ̂ − m)ᵀ(C₀ + σ²V⁻¹)⁻¹(θ̂ − m) to the squared residuals. Under the
        prior that is σ² times χ², with a degree of freedom for each measured direction.
        """
        flat, (noise_sd, dof) = self.least_squares, self._noise
        if self.prior is None or not (flat._measured and noise_sd > 0):
            return 1.0
        both = _with_rows(self.triangle, noise_sd * self.prior)
        added = math.sqrt(max(both[-1, -1] ** 2 - flat._residual**2, 0.0))
        return float(beyond_ball(np.asarray(added / noise_sd), flat._measured, dof))

    # The noise

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """σ and its degrees of freedom. An exact fit gives zero, which never stops a rule."""
        if self.given_noise is not None:
            return self.given_noise, math.inf
        dof, column = self.runs - self._measured - self.levels.number, self.triangle[:, -1]
        if dof <= 0:
            return math.nan, dof
        left = self._residual
        exact = left <= EXACT_FIT * math.sqrt(column @ column + self.levels.from_responses)
        return 0.0 if exact else left / math.sqrt(dof), dof

    @property
    def _measured(self) -> int:
        """The number of directions that are measured."""
        return len(self.latest) - (0 if self.estimable else len(self.unmeasured()))

    @property
    def _residual(self) -> float:
        """The length of what the best fit leaves of the responses."""
        column = self.triangle[:, -1]
        if self.estimable:
            return abs(float(column[-1]))
        return float(np.linalg.norm(column - self.triangle[:, :-1] @ self.mean))


def _measures_all(triangle: Array, runs: int, levels: BlockLevels) -> bool:
    rank = len(triangle) - 1
    if rank == 0 or runs < rank:
        return rank == 0
    values = np.asarray(np.linalg.svdvals(triangle[:-1, :-1]), dtype=np.float64)
    return not _too_faint(values, levels).any()


def _too_faint(values: Array, levels: BlockLevels) -> Mask:
    """Which of the factor's singular values measure nothing."""
    return np.asarray(values <= UNMEASURED * math.sqrt(values[0] ** 2 + levels.from_features))


def _with_rows(triangle: Array, rows: Array) -> Array:
    result = triangle.copy()
    for row in rows:
        _absorb(result, row[:-1].copy(), row[-1])
    return result


@compiled
def with_run(triangle: Array, point: Array, response: float) -> Array:
    """A new triangle, with the row [point, response] rotated in."""
    result = triangle.copy()
    _absorb(result, point, response)
    return result


@compiled
def _absorb(triangle: Array, point: Array, response: float) -> None:
    """Rotate the row [point, response] into the triangle, in place."""
    row = np.zeros(len(point) + 1)
    add_to(row[:-1], 1.0, point)
    row[-1] = response
    for i in range(len(row)):
        length = np.hypot(triangle[i, i], row[i])
        if length > 0:
            cos, sin = triangle[i, i] / length, row[i] / length
            for j in range(i, len(row)):
                upper = triangle[i, j]
                triangle[i, j], row[j] = cos * upper + sin * row[j], cos * row[j] - sin * upper


@compiled
def _coefficients(triangle: Array) -> Array:
    rank = len(triangle) - 1
    mean = np.zeros(rank)
    for i in range(rank - 1, -1, -1):
        mean[i] = (triangle[i, rank] - dot(triangle[i, :rank], mean)) / triangle[i, i]
    return mean


@compiled
def covariance_root(triangle: Array, rank: int) -> Array:
    """Rows B with BᵀB = (RᵀR)⁻¹, for the upper triangle R in the leading `rank` columns."""
    rows = np.zeros((rank, rank))
    for i in range(rank):
        row = np.zeros(rank)
        row[i] = 1.0
        for k in range(i):
            add_to(row, -triangle[k, i], rows[k])
        add_to(rows[i], 1.0, scaled(1 / triangle[i, i], row))
    return rows
