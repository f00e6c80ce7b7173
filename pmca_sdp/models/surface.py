"""The model before any response: its features, its blocks, and where runs can count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.formats import values
from pmca_sdp.models.belief import prior_rows
from pmca_sdp.models.placement import Placement
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.oracles.whitening import Space, space_of
from pmca_sdp.problem.algebra.functions import PerPoint
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Inert, unlisted
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, goal_sign, noise_scales
from pmca_sdp.problem.tolerances import FAR_OUTSIDE, OUTSIDE_RUN
from pmca_sdp.questions.response import Response

_CANDIDATES = 600


@dataclass(frozen=True, eq=False)
class Surface:
    """What a learner or a study works out once for its problem. Settings here are encoded."""

    problem: Problem
    #: Gives the options for preparing the sets, when that is first needed.
    options: Callable[[], Options] = Options.start

    @cached_property
    def space(self) -> Space:
        """The whitened features ψ."""
        return space_of(self.problem, self.options())

    @cached_property
    def prior(self) -> Array | None:
        """The prior as rows [R, R·mean], or None if it is flat."""
        return prior_rows(self.problem, self.space)

    @cached_property
    def placement(self) -> Placement:
        """The features at which a run counts."""
        return Placement(self.problem, self.space)

    @cached_property
    def arms(self) -> Pool:
        """The arms, for searches that need no proof."""
        return Pool(self.space.arms, self.space.effort)

    @cached_property
    def targets(self) -> Pool:
        """The targets, likewise."""
        same = self.space.targets is self.space.arms and not self.space.effort.varies
        return self.arms if same else Pool(self.space.targets)

    @cached_property
    def candidates(self) -> Array:
        """Points u spread over the arms, whose features span those of the whole set."""
        information = Information.on(self.space)
        geometry, degree, corners = (
            self.space.arms.geometry,
            information.degree,
            information.corners,
        )
        if corners is not None and len(corners) <= 10 * _CANDIDATES:
            return corners
        size = _CANDIDATES * min(geometry.dim, 5)
        spread = geometry.grid(degree, size, np.random.default_rng(0))
        return np.vstack([spread, geometry.spanning(degree)])

    @cached_property
    def extent(self) -> tuple[Array, Array]:
        """About the least and the greatest value of each variable, on the arms and the targets."""
        return self.cloud.min(axis=0), self.cloud.max(axis=0)

    @cached_property
    def ranges(self) -> Array:
        """A positive unit for each variable: its range, or its size if the problem fixes it."""
        return _units(*self.extent)

    @cached_property
    def shown_extent(self) -> tuple[Array, Array]:
        """`extent` for each factor, in the user's units."""
        settings = self.problem.arms.factors.decode(self.cloud)
        return settings.min(axis=0), settings.max(axis=0)

    @cached_property
    def shown_ranges(self) -> Array:
        """`ranges` for each factor, in the user's units. Any two text levels are a range apart."""
        named = [not factor.is_number for factor in self.problem.arms.factors]
        return np.where(named, 1.0, _units(*self.shown_extent))

    @cached_property
    def cloud(self) -> Array:
        """Settings spread over the arms and the targets, as far as their edges."""
        arms, targets = self.space.arms.geometry, self.space.targets.geometry
        spread = targets.spanning(2 if targets.dim <= 30 else 1)
        return np.vstack([arms.to_user(self.candidates), targets.to_user(spread)])

    def noise(self, settings: Array) -> Array:
        """The scale of each run's noise, as a column by which to divide its row."""
        return noise_scales(self.problem, settings)[:, None]

    def row_of(self, setting: Array, response: float) -> tuple[Array, float]:
        """One run's ψ and its response to maximise, each over the scale of its noise; or raise."""
        row, response = self.placement.of_run(setting), goal_sign(self.problem) * response
        if self.problem._noise_scale is None:
            return row, response
        if (unknown := self.unknown_noise(setting[None])) is not None:
            shown = self.problem.arms.factors.describe(setting)
            raise InputError(f"x: cannot use a run at {shown}: {unknown[1]}")
        noise = self.noise(setting[None]).item()
        return row / noise, response / noise

    def unusable(self, settings: Array) -> tuple[int, str] | None:
        """The first run about which the model can say nothing, and why."""
        return self.placement.unusable(settings) or self.unknown_noise(settings)

    def unknown_noise(self, settings: Array) -> tuple[int, str] | None:
        """The first run whose noise the problem does not give, and why."""
        if isinstance(scale := self.problem._noise_scale, PerPoint):
            return unlisted(
                scale.points, settings, "noise_scale is", self.problem.arms.factors.describe
            )
        if (bad := ~(self.noise(settings)[:, 0] > 0)).any():
            return int(bad.argmax()), "noise_scale is not positive there, outside the arms"
        return None

    @cached_property
    def level(self) -> Array | None:
        """The c with c·ψ = 1 on the arms, if their features can express a constant.

        Linear features can on a plane that misses the origin, as a mixture's does.
        """
        if (terms := self.problem.arms.terms).has_constant:
            return np.asarray(self.space.colour[terms.monomials.index(())])
        rows = self.space.arms(self.candidates)
        level = np.asarray(np.linalg.lstsq(rows, np.ones(len(rows)))[0], dtype=np.float64)
        return level if np.abs(rows @ level - 1).max() < 1e-7 else None

    def located(self, recommendation: object) -> tuple[Array, float]:
        """The point u at a setting that a user recommends, and how far off that may be."""
        setting = values.settings(
            recommendation, "recommendation", self.problem.arms.factors, False
        )
        flat = Response.flat(self.space, self.problem.epsilon)
        zeta, distance = flat.given(self.problem, setting)
        return zeta, distance if distance <= self.space.targets.geometry.tolerance else 0.0

    def levels_of(self, groups: Indices) -> Array:
        """Columns that give each group of runs a level of its own.

        Where the features hold a constant, it stands for the mean of the groups' levels.
        """
        members = np.asarray(groups[:, None] == np.unique(groups), dtype=np.float64)
        return members if self.level is None else members[:, 1:] - members[:, :1]

    def outside(self, settings: Array) -> Mask:
        """Which runs lie outside the arms by more than the last digits of a typed number."""
        if not len(settings):
            return np.zeros(0, dtype=bool)
        geometry = self.space.arms.geometry
        distinct, labels = np.unique(settings, axis=0, return_inverse=True)
        return np.asarray(geometry.locate(distinct)[1] > OUTSIDE_RUN)[labels.ravel()]

    def overshoots(self, settings: Array) -> Array:
        """How far each of the user's settings is outside each factor's range, as a share of it.

        That is the larger of the shares in the factor's own units and on its log scale.
        """
        factors, beyond = self.problem.arms.factors, np.zeros(settings.shape)
        for k, (factor, place) in enumerate(zip(factors, factors.places, strict=True)):
            if factor.names or isinstance(factor, Inert) or not factors.separable:
                continue
            i, low, high = place.start, self.shown_extent[0][k], self.shown_extent[1][k]
            scaled = factor.encode(settings[:, k])[:, 0]
            beyond[:, k] = np.maximum(
                np.maximum(low - settings[:, k], settings[:, k] - high) / self.shown_ranges[k],
                np.maximum(self.extent[0][i] - scaled, scaled - self.extent[1][i]) / self.ranges[i],
            )
        return beyond

    def far_outside(self, settings: Array) -> tuple[int, str] | None:
        """The first of those that is over half a range outside the region, and how."""
        for row, k in np.argwhere(self.overshoots(settings) > FAR_OUTSIDE)[:1].tolist():
            low, high = (ends[k] for ends in self.shown_extent)
            return row, (
                f"{self.problem.arms.variables[k]} = {settings[row, k]:g} is over half a range "
                f"outside {low:.6g} to {high:.6g}"
            )
        return None


def _units(low: Array, high: Array) -> Array:
    fixed = high - low <= 1e-12 * np.abs(high)
    return np.where(fixed, np.where(high == 0, 1.0, np.abs(high)), high - low)
