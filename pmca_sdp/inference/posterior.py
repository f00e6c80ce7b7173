"""The posterior, as a running triangular factor: constant memory, and no lost digits."""

import copy
import math

import numpy as np

from pmca_sdp.inference.belief import Belief
from pmca_sdp.inference.surface import Surface
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, dot, scaled
from pmca_sdp.numerics.rounding import triangle as factor_of
from pmca_sdp.numerics.tails import beyond_ball
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.tolerances import EXACT_FIT, UNMEASURED


class Posterior:
    """The runs so far, for learners and studies alike. Settings here are encoded.

    An unknown σ comes from the least-squares residuals, and a proper prior then weighs in as if σ
    were that estimate.
    """

    def __init__(self, surface: Surface, estimate_noise: bool = False) -> None:
        """With `estimate_noise`, the problem's `noise_sd` is set aside."""
        self.surface, rank = surface, surface.space.rank
        self.sign, self.runs = goal_sign(surface.problem), 0
        self._noise_sd, self._prior = (
            None if estimate_noise else surface.problem.noise_sd,
            surface.prior,
        )
        #: The triangular factor of the rows [ψ, response]. With σ known, the prior's rows too.
        self._triangle = np.zeros((rank + 1, rank + 1))
        #: How many levels blocks have, and the squares of ψ and of the responses that those took.
        self._levels, self._taken = 0, np.zeros(2)
        self.estimable = rank == 0
        #: The factor of the runs' rows alone, where the other holds a prior's too.
        self._bare: Array | None = None
        if self._prior is not None and self._noise_sd is not None:
            self._bare = self._triangle
            self._triangle = _with_rows(self._triangle, self._noise_sd * self._prior)
            self._prior, self.estimable = None, True
        #: ψ of the latest run that came alone, over the scale of its noise.
        self.latest = np.zeros(rank)

    def add(self, settings: Array, responses: Array, nuisance: Array) -> None:
        """Take in runs, with independent columns for effects that only they have, such as blocks.

        Projecting those out of both the features and the responses integrates their effects
        out under a flat prior (Frisch, Waugh and Lovell).
        """
        rows = np.column_stack([self.surface.placement.features(settings), self.sign * responses])
        noise = self.surface.noise(settings)
        rows, levels = rows / noise, np.linalg.qr(nuisance / noise)[0]
        taken = levels.T @ rows
        rows = rows - levels @ taken
        self._triangle = factor_of(np.vstack([self._triangle, rows])).copy()
        if self._bare is not None:
            self._bare = factor_of(np.vstack([self._bare, rows])).copy()
        self._levels += len(taken)
        self._taken += np.sum(taken[:, :-1] ** 2), np.sum(taken[:, -1] ** 2)
        self._count(len(rows))

    def add_run(self, setting: Array, response: float) -> None:
        """Take in one run with no block, quickly; or raise, and change nothing."""
        surface, row = self.surface, self.surface.placement.of_run(setting)
        if surface.problem._noise_scale is not None:
            if (unknown := surface.unknown_noise(setting[None])) is not None:
                shown = surface.problem.arms.factors.describe(setting)
                raise InputError(f"x: cannot use a run at {shown}: {unknown[1]}")
            noise = surface.noise(setting[None]).item()
            row, response = row / noise, response / noise
        self.latest = row
        _absorb(self._triangle, self.latest, self.sign * response)
        if self._bare is not None:
            _absorb(self._bare, self.latest, self.sign * response)
        self._count(1)

    def _count(self, runs: int) -> None:
        self.runs += runs
        if not self.estimable and self.runs >= len(self.latest):
            values = np.asarray(np.linalg.svdvals(self._triangle[:-1, :-1]), dtype=np.float64)
            self.estimable = not self._too_faint(values).any()

    def without_prior(self) -> "Posterior":
        """What the runs alone say."""
        flat = copy.copy(self)
        flat._prior = None
        if self._bare is not None:
            flat._triangle, flat._bare, flat.estimable = self._bare, None, False
            flat._count(0)
        return flat

    def prior_p(self) -> float:
        """The p-value of the runs under the prior (Box, 1980); 1 if they cannot test it.

        The prior's rows add σ²·(θ̂ − m)ᵀ(C₀ + σ²V⁻¹)⁻¹(θ̂ − m) to the squared residuals. Under the
        prior that is σ² times χ², with a degree of freedom for each measured direction.
        """
        flat, (noise_sd, dof) = self.without_prior(), self._noise()
        measured = len(self.latest) - (0 if flat.estimable else len(flat.unmeasured()))
        if self.surface.prior is None or not (measured and noise_sd > 0):
            return 1.0
        both = _with_rows(flat._triangle, noise_sd * self.surface.prior)
        added = math.sqrt(max(both[-1, -1] ** 2 - flat._residual() ** 2, 0.0))
        return float(beyond_ball(np.asarray(added / noise_sd), measured, dof))

    def unmeasured(self) -> Array:
        """Unit rows that span the directions that no run has measured yet."""
        if not self._triangle.any():
            return np.eye(len(self.latest))
        _, values, vectors = np.linalg.svd(self._triangle[:-1, :-1])
        return vectors[self._too_faint(values)]

    def _too_faint(self, values: Array) -> Mask:
        """Which of the factor's singular values measure nothing."""
        return np.asarray(values <= UNMEASURED * math.sqrt(values[0] ** 2 + self._taken[0]))

    def solve(self) -> tuple[Array, Array]:
        """The posterior mean, and the triangular factor that it solves."""
        triangle = self._triangle
        if not self.estimable:
            return self._least_squares(), triangle
        if self._prior is not None and (noise_sd := self._noise()[0]) > 0:
            triangle = _with_rows(triangle, noise_sd * self._prior)
        return _coefficients(triangle), triangle

    def _least_squares(self) -> Array:
        """One mean that fits, with no part in the unmeasured directions."""
        if not self._triangle.any():
            return np.zeros(len(self.latest))
        rows = np.vstack([self._triangle, np.pad(self.unmeasured(), ((0, 0), (0, 1)))])
        return np.asarray(np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0], dtype=np.float64)

    def _noise(self) -> tuple[float, float]:
        """σ and its degrees of freedom. An exact fit gives zero, which never stops a rule."""
        if self._noise_sd is not None:
            return self._noise_sd, math.inf
        dof, column = self.runs - len(self.latest) - self._levels, self._triangle[:, -1]
        dof, left = dof + (0 if self.estimable else len(self.unmeasured())), self._residual()
        exact = left <= EXACT_FIT * math.sqrt(column @ column + self._taken[1])
        return math.nan if dof <= 0 else 0.0 if exact else left / math.sqrt(dof), dof

    def _residual(self) -> float:
        """The length of what the best fit leaves of the responses."""
        column = self._triangle[:, -1]
        if self.estimable:
            return abs(float(column[-1]))
        return float(np.linalg.norm(column - self._triangle[:, :-1] @ self._least_squares()))

    def belief(self) -> Belief:
        """The posterior now."""
        (mean, triangle), space = self.solve(), self.surface.space
        figures = *self._noise(), self.runs, space.rank + self._levels, self.estimable
        return Belief(
            space, self.surface.problem.epsilon, mean, triangle[:-1, :-1].copy(), *figures
        )


def _with_rows(triangle: Array, rows: Array) -> Array:
    result = triangle.copy()
    for row in rows:
        _absorb(result, row[:-1].copy(), row[-1])
    return result


@compiled
def _absorb(triangle: Array, point: Array, response: float) -> None:
    """Rotate the row [point, response] into the triangle, in place."""
    row = np.zeros(len(point) + 1)
    add_to(row[:-1], 1.0, point)
    row[-1] = response
    for i in range(len(row)):
        length = math.hypot(triangle[i, i], row[i])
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
