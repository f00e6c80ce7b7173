"""A study's runs, with the state that they give and the residuals that they leave."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.inference.belief import Belief
from pmca_sdp.inference.posterior import Posterior
from pmca_sdp.inference.state import State
from pmca_sdp.inference.surface import Surface
from pmca_sdp.model.arrays import Array, Indices
from pmca_sdp.model.options import Options
from pmca_sdp.model.problem import goal_sign
from pmca_sdp.model.tolerances import EXACT_FIT, UNMEASURED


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
        self, surface: Surface, layout: Layout, responses: Array, options: Options
    ) -> None:
        self.surface, self.layout, self.responses = surface, layout, responses
        self.noise = surface.noise(layout.settings)[:, 0]
        posterior = Posterior(surface)
        posterior.add(layout.settings, responses, layout.blocks)
        self.state = State(posterior, options=lambda: options)
        self.belief: Belief = self.state.whitened.belief

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the model at the runs, blocks included."""
        return column_basis(model_at(self.surface, self.layout))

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
    def offset(self) -> float:
        """The mean of the blocks' levels, where the features have no constant to hold it."""
        surface, nuisance = self.surface, self.surface.nuisance(self.layout.blocks)
        if not nuisance.size or surface.level is not None:
            return 0.0
        fitted = surface.placement.features(self.layout.settings) @ self.belief.mean
        left = goal_sign(surface.problem) * self.responses - fitted
        weights = nuisance / self.noise[:, None] ** 2
        return float(np.mean(left @ weights / weights.sum(axis=0)))

    def predict(self, settings: Array) -> Array:
        """The fitted response at each row, in an average block."""
        fitted = self.surface.space.of_settings(settings) @ self.belief.mean
        return goal_sign(self.surface.problem) * (fitted + self.offset)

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


def model_at(surface: Surface, layout: Layout) -> Array:
    """The model's columns at these runs, blocks included, with each row over its noise."""
    parts = surface.placement.features(layout.settings), surface.nuisance(layout.blocks)
    return np.hstack(parts) / surface.noise(layout.settings)
