"""The fit of one response to its runs: by its terms, and averaged with other shapes."""

import math
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from pmca_sdp.models.kinds import model_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.linked import Counts
from pmca_sdp.models.model import Working
from pmca_sdp.models.regression import Measured, Regression
from pmca_sdp.models.smooth.average import Average
from pmca_sdp.models.smooth.kernels import kernels_of
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.algebra.links import Binomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import link_of
from pmca_sdp.problem.tolerances import SPARE_RUNS, TERMS_COUNT, TERMS_LEAD

# A given σ is set aside below the first of these p-values, or below the second while the estimate
# is still too poor to stop by. With 0.1 for the first, a σ of 0.7 times the truth errs beyond δ.
_NOISIER, _FAR_NOISIER = 0.25, 0.01
# Intervals for counts take a dispersion below this p-value. The average allows for one in any case.
_DISPERSED = 0.01
# While the terms have less than this weight, counts are linearised anew about the average.
_MISFIT, _RELINEARISED = 0.8, 2
_CHUNK = 256


class Fit(Regression):
    """The `posterior` is that of the terms. Predictions come from it, unless the fit is `smooth`.

    `told` are the results as they were measured. Predictions are on the link's scale, like the
    `responses`; only an `interval` is in the response's own units. Settings are encoded.
    """

    def __init__(
        self,
        surface: Surface,
        layout: Layout,
        name: str,
        told: Array,
        options: Options,
        nuisance: Array | None = None,
    ) -> None:
        """`nuisance` is by default that of the blocks. For counts, the weights are the trials."""
        problem = surface.problem
        self.name, self.options = name, options
        #: The limit on this response, unless it is the goal.
        self.limit, link = problem.limits.get(name), link_of(problem, name)
        measured = Measured(
            link, told, np.ones(len(told)) if layout.weights is None else layout.weights
        )
        given, model = (
            1.0 if link.counts else (self.limit or problem).noise_sd,
            model_of(surface, link),
        )
        nuisance = model.nuisance(layout) if nuisance is None else nuisance
        runs = model.working(layout, told, given, nuisance)
        #: Whether the runs can show a dispersion. Single trials cannot.
        self._may_disperse = link.counts and not (
            isinstance(link, Binomial) and np.all(measured.trials == 1)
        )
        #: Whether they scatter so much that σ is estimated, although it is given.
        self.doubts_given_noise = self._scatter_more(Regression(runs, nuisance, measured, given))
        if self.doubts_given_noise and not link.counts:
            runs = model.working(layout, told, None, nuisance)
        super().__init__(runs, nuisance, measured, given)
        noise_sd = None if self.doubts_given_noise else given
        self.posterior = self.model.fit(self.layout, self.responses, noise_sd, nuisance)
        self.belief = self.posterior.belief

    def _scatter_more(self, plain: Regression) -> bool:
        chance = plain.given_noise_p
        if plain.link.counts:
            return self._may_disperse and chance < _DISPERSED
        return chance < _FAR_NOISIER or (chance < _NOISIER and plain.spare >= SPARE_RUNS)

    @property
    def label(self) -> str:
        """The response's name with its unit."""
        return f"{self.name} ({self.limit.unit})" if self.limit and self.limit.unit else self.name

    @property
    def measure(self) -> str:
        """What its terms describe."""
        return f"the {self.link.scale} of " * self.link.bends + self.label

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit rules out any more steps on a model of this size."""
        return self.options.out_of_time_for(self.surface.space.rank)

    # The average

    @cached_property
    def trusted(self) -> bool:
        """Whether the terms are taken as right, or can describe any response on these arms."""
        surface = self.surface
        return bool(surface.problem.trust_model) or (
            not self.out_of_time and kernels_of(surface).saturated
        )

    @cached_property
    def average(self) -> Average | None:
        """None until the runs alone determine the terms and show the noise, or if time runs out."""
        flat = self.posterior.least_squares
        if self.out_of_time or not (flat.belief.decisive and self.spare > 0):
            return None
        runs = Working(self.model, self.layout, self.responses)
        if not self.link.counts or self.trusted:
            return self._averaged(runs)
        settings, fitted = self.layout.settings, self.responses - self.deviations
        layout = Layout(settings, self.layout.blocks, self.trials)
        counts = Counts(model_of(self.surface), self.link, layout, self.told, self.nuisance)
        if not np.array_equal(linear := counts.credible(fitted), fitted):
            runs = counts.around(linear, True)
        average, terms = (
            self._averaged(runs),
            flat.predict(self.surface.placement.features(settings)),
        )
        for _ in range(_RELINEARISED if average.terms_weight < _MISFIT else 0):
            linear = counts.credible(
                fitted + average.predict(settings) - terms, average.terms_weight < TERMS_COUNT
            )
            average = self._averaged(counts.around(linear, True))
        return average

    def _averaged(self, runs: Working) -> Average:
        given = None if self._may_disperse else self.posterior.given_noise
        return Average(runs, self.nuisance, given, self.options, self.trusted, self.link.counts)

    @property
    def terms_weight(self) -> float | None:
        """The chance that the terms are right: 1 if they are trusted, and None with no average."""
        if self.trusted:
            return 1.0
        # Kernels that there was no time for could only lower it.
        if (average := self.average) is None or (
            average.cut_short and average.terms_weight >= TERMS_LEAD
        ):
            return None
        return average.terms_weight

    @property
    def smooth(self) -> Average | None:
        """The average, if the terms have under half of its weight."""
        weight = self.terms_weight
        return self.average if weight is not None and weight < TERMS_LEAD else None

    @property
    def flexed(self) -> Regression:
        """This fit; or if it is smooth, least squares on the shapes that stand above the noise."""
        # A fit that cached itself would keep its arrays until the cycle collector ran.
        return self if self.smooth is None else self._flexed

    @cached_property
    def _flexed(self) -> Regression:
        assert self.smooth is not None
        runs, columns = self.smooth.runs, self.smooth.flexible()
        measured = Measured(self.link, self.told, self.trials)
        return Regression(runs, np.hstack([self.nuisance, columns]), measured, self.given_noise)

    @property
    def fitted(self) -> Array:
        """What the fit gives at each run, with its block's effect, in the response's own units."""
        return self.link.mean(self.flexed.responses - self.flexed.deviations)

    # Predictions

    def predict(self, settings: Array, features: Array | None = None) -> Array:
        """The fitted response at each row, in an average block. `features` are the rows' ψ."""
        if self.smooth is not None:
            return self.smooth.predict(settings)
        return self.posterior.predict(self._rows(settings, features))

    def errors(self, settings: Array, features: Array | None = None) -> Array:
        """The standard errors of those; NaN without σ."""
        if self.smooth is not None:
            return self.smooth.errors(settings)
        return self.spread * np.sqrt(self.posterior.variances(self._rows(settings, features)))

    def dof(self, settings: Array, features: Array | None = None) -> Array:
        """The degrees of freedom of those errors."""
        if self.smooth is not None:
            return np.full(len(settings), self.smooth.dof)
        return self.dof_of(self._rows(settings, features))

    def dof_of(self, rows: Array) -> Array:
        """The same for each row c, as an estimate c·θ by the terms."""
        if self.surface.problem.block_effects != "random" or not self.belief.decisive:
            return np.full(len(rows), self.belief.dof)
        root, features = self.posterior.root, self.model.matrix(self.layout, self.nuisance[:, :0])
        parts = np.array_split(rows @ root.T @ root, 1 + len(rows) // _CHUNK)
        return np.concatenate([self.freedom(features @ part.T, self.belief.dof) for part in parts])

    def interval(self, settings: Array, features: Array | None = None) -> Array:
        """Rows of the mean and of the ends of its 95% interval, in the response's own units."""
        given = settings, features
        halves = stdtrit(self.dof(*given), 0.975) * self.errors(*given)
        means = self.predict(*given)
        return self.link.mean(np.array([means, means - halves, means + halves]))

    def difference(self, first: Array, second: Array) -> float:
        """The half-width of a 95% interval for the difference of two settings; NaN without σ."""
        if self.smooth is not None:
            error = self.smooth.at(np.array([first, second])).errors(0)[1]
            return float(stdtrit(self.smooth.dof, 0.975) * error)
        row = np.diff(self.surface.space.of_settings(np.array([first, second])), axis=0)
        error = self.spread * np.linalg.norm(row @ self.posterior.root.T)
        return float(stdtrit(self.dof_of(row)[0], 0.975) * error)

    def _rows(self, settings: Array, features: Array | None) -> Array:
        return self.surface.space.of_settings(settings) if features is None else features

    @property
    def spread(self) -> float:
        """σ under the terms, or NaN if the runs do not show it."""
        return self.belief.noise_sd if self.belief.decisive else math.nan

    @property
    def block_sd(self) -> float:
        """The standard deviation of a random block's effect; NaN unless the runs estimate it."""
        if not self.model.estimates_ratio:
            return math.nan
        if self.smooth is not None:
            return self.smooth.block_sd
        return math.sqrt(self.model.ratio) * (1.0 if self.link.counts else self.noise_sd)

    @property
    def noise_sd(self) -> float:
        """σ under the model that predictions come from; NaN while there is no residual."""
        return self.belief.noise_sd if self.smooth is None else self.smooth.noise_sd
