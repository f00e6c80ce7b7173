"""The fit of one response to the runs that have it, and the residuals that they leave."""

import math
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, stdtrit

from pmca_sdp.models.kinds import model_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import EXACT_FIT
from pmca_sdp.rules.stopping import SPARE_RUNS

# A given σ is set aside below the first of these p-values, or below the second while the estimate
# is still too poor to stop by. With 0.1 for the first, a σ of 0.7 times the truth errs beyond δ.
_NOISIER, _FAR_NOISIER = 0.25, 0.01


class Fit:
    """The posterior after some runs, and the least-squares fit that the diagnostics examine.

    The responses are in the user's units and sign. So are the residuals, once each is multiplied
    by its run's `noise`.
    """

    def __init__(
        self,
        surface: Surface,
        layout: Layout,
        name: str,
        responses: Array,
        options: Options,
        nuisance: Array | None = None,
    ) -> None:
        """`nuisance` has a column for each effect to allow for; by default, those of the blocks."""
        self.surface, self.layout, self.name, self.responses = surface, layout, name, responses
        #: The limit on this response, unless it is the goal.
        self.limit = surface.problem.limits.get(name)
        self.given_noise = (self.limit or surface.problem).noise_sd
        self.model = model_of(surface)
        self.nuisance = self.model.nuisance(layout) if nuisance is None else nuisance
        self.noise, self.options = surface.noise(layout.settings)[:, 0], options
        noise_sd = None if self.doubts_given_noise else self.given_noise
        self.posterior = self.model.fit(layout, responses, noise_sd, self.nuisance)
        self.belief = self.posterior.belief

    @property
    def label(self) -> str:
        """The response's name with its unit."""
        return f"{self.name} ({self.limit.unit})" if self.limit and self.limit.unit else self.name

    def weighted(self, columns: Array) -> Array:
        """Columns with a row for each run, on the scale of the residuals."""
        return self.model.weighted(self.layout, columns)

    @cached_property
    def observed(self) -> Array:
        """The responses on that scale."""
        return self.weighted(self.responses[:, None])[:, 0]

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit rules out any more steps on a model of this size."""
        return self.options.out_of_time_for(self.surface.space.rank)

    @cached_property
    def given_noise_p(self) -> float:
        """The p-value of the residuals under the problem's `noise_sd`; 1 if there is no test."""
        given = self.given_noise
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
        return column_basis(self.model.matrix(self.layout, self.nuisance))

    @cached_property
    def residuals(self) -> Array:
        """What the least-squares fit leaves of each response."""
        return without(self.basis, self.observed)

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
        size = float(np.linalg.norm(self.observed))
        return self.spare > 0 and self.squares**0.5 > EXACT_FIT * size

    def predict(self, settings: Array, features: Array | None = None) -> Array:
        """The fitted response at each row, in an average block. `features` are the rows' ψ."""
        rows = self.surface.space.of_settings(settings) if features is None else features
        return self.posterior.predict(rows)

    def errors(self, settings: Array, features: Array | None = None) -> Array:
        """The standard errors of those; NaN without σ."""
        rows = self.surface.space.of_settings(settings) if features is None else features
        return self.spread * np.sqrt(self.posterior.variances(rows))

    def scatter(self, settings: Array) -> Array:
        """The standard deviation of one run; NaN without σ, or without a `noise_scale` there."""
        if self.surface.unknown_noise(settings) is None:
            return self.spread * self.surface.noise(settings)[:, 0]
        halves = np.array_split(settings, 2) if len(settings) > 1 else ()
        return np.concatenate(list(map(self.scatter, halves)) or [np.array([math.nan])])

    def error_between(self, first: Array, second: Array) -> float:
        """The standard error of the fitted difference between two settings; NaN without σ."""
        rows = self.surface.space.of_settings(np.array([first, second]))
        return self.spread * float(np.linalg.norm(self.posterior.root @ (rows[1] - rows[0])))

    @property
    def spread(self) -> float:
        """σ, or NaN if the runs do not show it."""
        return self.belief.noise_sd if self.belief.decisive else math.nan

    @property
    def quantile(self) -> float:
        """The half-width of a 95% interval, in standard errors."""
        return float(stdtrit(self.belief.dof, 0.975))
