"""A study's runs, with the state that they give and the residuals that they leave."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, stdtrit

from pmca_sdp.inference.belief import Belief
from pmca_sdp.inference.posterior import Posterior
from pmca_sdp.inference.state import State
from pmca_sdp.inference.surface import Surface
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.tolerances import EXACT_FIT, UNMEASURED
from pmca_sdp.rules.stopping import SPARE_RUNS

# A given σ is set aside below the first of these p-values, or below the second while the estimate
# is still too poor to stop by. With 0.1 for the first, a σ of 0.7 times the truth errs beyond δ.
_NOISIER, _FAR_NOISIER = 0.25, 0.01


@dataclass(frozen=True, eq=False)
class Layout:
    """Where runs are made: one encoded setting in each row, and the index of each run's block."""

    settings: Array
    blocks: Indices

    @staticmethod
    def of(settings: Array, block: int) -> "Layout":
        """Runs that are all in one block."""
        return Layout(settings, np.full(len(settings), block, dtype=np.intp))

    def __len__(self) -> int:
        return len(self.blocks)

    def then(self, other: "Layout") -> "Layout":
        """These runs followed by the others."""
        settings = np.vstack([self.settings, other.settings])
        return Layout(settings, np.concatenate([self.blocks, other.blocks]))


class Fit:
    """The state after some runs, and the least-squares fit that the diagnostics examine.

    The responses are in the user's units and sign. So are the residuals, once each is multiplied
    by its run's `noise`.
    """

    def __init__(
        self,
        surface: Surface,
        layout: Layout,
        responses: Array,
        options: Options,
        judged: Array | None = None,
        nuisance: Array | None = None,
    ) -> None:
        """`judged` is an encoded setting to take the place of the problem's recommendation.

        `nuisance` has a column for each effect to allow for; by default, those of the blocks.
        """
        self.nuisance = surface.nuisance(layout.blocks) if nuisance is None else nuisance
        self.surface, self.layout, self.responses = surface, layout, responses
        self.noise, self.options = surface.noise(layout.settings)[:, 0], options
        posterior = Posterior(surface, self.doubts_given_noise)
        posterior.add(layout.settings, responses, self.nuisance)
        setting = None if judged is None else surface.problem.arms.factors.decode(judged)
        self.state = State(posterior, setting, lambda: options.share(0.7))
        self.belief: Belief = self.state.whitened.belief

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit rules out any more steps on a model of this size."""
        return self.options.out_of_time_for(self.surface.space.rank)

    @cached_property
    def given_noise_p(self) -> float:
        """The p-value of the residuals under the problem's `noise_sd`; 1 if there is no test."""
        given = self.surface.problem.noise_sd
        if given is None or not self.has_residuals:
            return 1.0
        return float(chdtrc(self.spare, min(math.sqrt(self.squares) / given, 1e100) ** 2))

    @property
    def doubts_given_noise(self) -> bool:
        """Whether the runs scatter so much that σ is estimated, although the problem gives it."""
        chance = self.given_noise_p
        return chance < _FAR_NOISIER or (chance < _NOISIER and self.spare >= SPARE_RUNS)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the model at the runs, blocks included."""
        return column_basis(model_at(self.surface, self.layout, self.nuisance))

    @cached_property
    def residuals(self) -> Array:
        """What the least-squares fit leaves of each response."""
        return without(self.basis, self.responses / self.noise)

    @property
    def squares(self) -> float:
        """The residuals' sum of squares."""
        return float(self.residuals @ self.residuals)

    @property
    def spare(self) -> int:
        """Its degrees of freedom."""
        return len(self.responses) - int(self.basis.shape[1])

    @cached_property
    def free(self) -> Array:
        """One less each run's leverage."""
        return np.asarray(1 - np.sum(self.basis**2, axis=1))

    @cached_property
    def has_residuals(self) -> bool:
        """Whether the fit leaves more than rounding."""
        size = float(np.linalg.norm(self.responses / self.noise))
        return self.spare > 0 and self.squares**0.5 > EXACT_FIT * size

    def setting_of(self, point: Array) -> Array:
        """A point u of the targets, as an encoded setting."""
        return np.asarray(self.surface.space.targets.geometry.to_user(point[None])[0])

    @cached_property
    def _averaging(self) -> Array:
        """Weights on the runs for the blocks' mean level; zero if a constant term is that."""
        if not self.nuisance.size or self.surface.level is not None:
            return np.zeros(len(self.responses))
        weights = self.nuisance / self.noise[:, None] ** 2
        return np.asarray(np.mean(weights / weights.sum(axis=0), axis=1))

    @cached_property
    def _centre(self) -> Array:
        return np.asarray(self._averaging @ self.surface.placement.features(self.layout.settings))

    def predict(self, settings: Array, features: Array | None = None) -> Array:
        """The fitted response at each row, in an average block. `features` are the rows' ψ."""
        rows = self.surface.space.of_settings(settings) if features is None else features
        fitted = goal_sign(self.surface.problem) * (rows - self._centre) @ self.belief.mean
        return np.asarray(fitted + self._averaging @ self.responses)

    def errors(self, settings: Array, features: Array | None = None) -> Array:
        """The standard errors of those; NaN without σ."""
        rows = self.surface.space.of_settings(settings) if features is None else features
        variances = squared_lengths((rows - self._centre) @ self.state.whitened.root.T)
        return self.spread * np.sqrt(variances + np.sum((self._averaging * self.noise) ** 2))

    def error_between(self, first: Array, second: Array) -> float:
        """The standard error of the fitted difference between two settings; NaN without σ."""
        rows = self.surface.space.of_settings(np.array([first, second]))
        return self.spread * float(np.linalg.norm(self.state.whitened.root @ (rows[1] - rows[0])))

    @property
    def spread(self) -> float:
        """σ, or NaN if the runs do not show it."""
        return self.belief.noise_sd if self.belief.decisive else math.nan

    @property
    def quantile(self) -> float:
        """The half-width of a 95% interval, in standard errors."""
        return float(stdtrit(self.belief.dof, 0.975))

    @property
    def prior_weight(self) -> float:
        """The factor that turns the prior's rows into rows of runs; 0 while it is unknown."""
        return self.belief.noise_sd if self.belief.noise_sd > 0 else 0.0


def column_basis(matrix: Array) -> Array:
    """Orthonormal columns that span those of `matrix`."""
    vectors, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, values > UNMEASURED * values.max(initial=0.0)]


def without(basis: Array, columns: Array) -> Array:
    """What is left of `columns` outside the span of an orthonormal basis."""
    return columns - basis @ (basis.T @ columns)


def unmeasured(surface: Surface, layout: Layout) -> int:
    """How many of the model's coefficients these runs leave undetermined."""
    model = model_at(surface, layout)
    return int(model.shape[1] - column_basis(model).shape[1])


def model_at(surface: Surface, layout: Layout, nuisance: Array | None = None) -> Array:
    """The features at these runs, then the blocks or the `nuisance`, each row over its noise."""
    others = surface.nuisance(layout.blocks) if nuisance is None else nuisance
    columns = np.hstack([surface.placement.features(layout.settings), others])
    return np.asarray(columns / surface.noise(layout.settings))
