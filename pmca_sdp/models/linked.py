"""Responses whose mean is h(θ·φ): a logarithm with Gaussian noise, and counts.

Near its estimate, the likelihood of counts is that of a Gaussian model: of the working responses
η + (y/n − h(η))/w(η), with the precisions n·w(η). So a fit is iteratively reweighted least squares
(Nelder and Wedderburn, 1972), in the Gaussian model that has the problem's blocks. With random
blocks, that is penalised quasi-likelihood (Breslow and Clayton, 1993).

Few or extreme counts can put the maximum of the likelihood at infinity. Firth's penalty (1993)
keeps it finite. The plain maximum is taken only while it is within a standard error of Firth's.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pmca_sdp.models.layout import Layout
from pmca_sdp.models.model import Model, Working
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.numerics.decomposition import column_basis, squared_lengths, without
from pmca_sdp.problem.algebra.links import Binomial, Link
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem

_STEPS, _SETTLED, _LONGEST_STEP = 100, 1e-9, 3.0
# No run is planned as if its η were further than this from those that were fitted.
_REACH = 3.0


class Linked(Model):
    """A Gaussian model `inner` on a link's scale. Counts come with their trials as weights."""

    def __init__(
        self, inner: Model, link: Link, anchor: tuple[Posterior, Array, Array] | None = None
    ) -> None:
        """`anchor` is a fit to counts, with each run's η and its trials."""
        super().__init__(inner.surface)
        self.inner, self.link, self._anchor = inner, link, anchor

    @staticmethod
    def applies(problem: Problem) -> bool:
        return problem._link.bends

    def working(
        self, layout: Layout, responses: Array, noise_sd: float | None, nuisance: Array
    ) -> Working:
        link = self.link
        if not link.counts:
            found = self.inner.working(layout, link.linear(responses), noise_sd, nuisance)
            return found._replace(model=Linked(found.model, link))
        if not len(layout):
            return Working(self, layout, responses)
        trials = np.ones(len(layout)) if layout.weights is None else layout.weights
        counts = Counts(self.inner, link, replace(layout, weights=trials), responses, nuisance)
        found, linear = counts.fitted()
        posterior = found.model.fit(found.layout, found.responses, None, nuisance).least_squares
        return found._replace(model=Linked(found.model, link, (posterior, linear, trials)))

    def precisions(self, settings: Array) -> Array:
        """n·w(η) for a run at each setting, as fitted, and with the usual number of trials."""
        if self._anchor is None:
            trials = self.link.trials if isinstance(self.link.trials, int) else 1
            return np.full(len(settings), trials * float(self.link.slope(0.0)))
        posterior, linear, told = self._anchor
        fitted = posterior.predict(self.surface.placement.features(settings))
        slopes = self.link.slope(fitted.clip(linear.min() - _REACH, linear.max() + _REACH))
        return np.asarray(np.median(told) * slopes)

    def _filled(self, layout: Layout) -> Layout:
        weights = layout.known_weights.copy()
        if not self.link.counts or not (missing := np.isnan(weights)).any():
            return layout
        weights[missing] = self.precisions(layout.settings[missing])
        return replace(layout, weights=weights)

    def fit(
        self,
        layout: Layout,
        responses: Array,
        noise_sd: float | None,
        nuisance: Array | None = None,
    ) -> Posterior:
        return self.inner.fit(self._filled(layout), responses, noise_sd, nuisance)

    def information(self, layout: Layout, block: int, prior_weight: float) -> Array:
        return self.inner.information(self._filled(layout), block, prior_weight)

    def weighted(self, layout: Layout, columns: Array) -> Array:
        return self.inner.weighted(self._filled(layout), columns)

    def scales(self, layout: Layout) -> Array:
        return self.inner.scales(self._filled(layout))

    def errors(self, layout: Layout, residuals: Array) -> Array:
        return self.inner.errors(layout, residuals)

    def variants(self, layout: Layout) -> list[tuple[float, Model]]:
        return self.inner.variants(layout)

    def freedom(self, layout: Layout, basis: Array, contrasts: Array, dof: float) -> Array:
        return self.inner.freedom(layout, basis, contrasts, dof)

    @property
    def ratio(self) -> float:
        return self.inner.ratio

    @property
    def estimates_ratio(self) -> bool:
        return self.inner.estimates_ratio

    @property
    def has_levels(self) -> bool:
        return self.inner.has_levels


class Counts:
    """Some runs' counts. The `weights` of their layout are their trials."""

    def __init__(
        self, model: Model, link: Link, layout: Layout, counts: Array, nuisance: Array
    ) -> None:
        assert layout.weights is not None
        self._model, self._link, self._layout, self._nuisance = model, link, layout, nuisance
        self._trials, self._counts = layout.weights, counts
        self._columns = np.hstack([model.surface.placement.features(layout.settings), nuisance])

    @property
    def _alone(self) -> Array:
        """The η that each run suggests by itself."""
        trials = self._trials + isinstance(self._link, Binomial)
        return self._link.linear((self._counts + 0.5) / trials)

    def credible(self, linear: Array, near: bool = False) -> Array:
        """These η, but none that its own run contradicts. A linearisation there would be wild.

        No η is too low for a count of zero. With `near` it is kept close all the same, since far
        out the run would weigh nothing, and a flexible shape could then rise there.
        """
        errors = (self._trials * self._link.slope(self._alone)) ** -0.5
        full = (self._counts == self._trials) & isinstance(self._link, Binomial)
        below, above = (
            np.where(end, 1.0 if near else np.inf, 2.0) for end in (self._counts == 0, full)
        )
        return np.asarray(
            np.clip(linear, self._alone - below * errors, self._alone + above * errors)
        )

    def fitted(self) -> tuple[Working, Array]:
        """The working runs at the estimate, and each run's η."""
        firth, linear = self._iterated(self._alone, None)
        plain, further = self._iterated(linear, firth)
        return (firth, linear) if further is linear else (plain, further)

    def around(self, linear: Array, penalised: bool) -> Working:
        """The working runs at these η. The penalty adds half a run's leverage to its count."""
        link, trials = self._link, self._trials
        means, weights = link.mean(linear), np.maximum(trials * link.slope(linear), 1e-12)
        layout, scores = replace(self._layout, weights=weights), self._counts - trials * means
        if penalised:
            leverages = squared_lengths(column_basis(self._model.weighted(layout, self._columns)))
            scores = scores + leverages * (0.5 - means * isinstance(link, Binomial))
        return self._model.working(layout, linear + scores / weights, 1.0, self._nuisance)

    def _iterated(self, start: Array, firth: Working | None) -> tuple[Working, Array]:
        """Firth's estimate. Or given that, the plain one; which is `start` if it strays too far."""
        linear, pace, last = start, 1.0, np.inf
        for _ in range(_STEPS):
            model, layout, working = found = self.around(linear, firth is None)
            basis = column_basis(model.weighted(layout, self._columns))
            left = without(basis, model.weighted(layout, working[:, None])[:, 0])
            step = working - model.errors(layout, left) - linear
            if (length := float(np.abs(step).max())) < _SETTLED:
                break
            # The penalty's own curvature is left out of a step, which may therefore overshoot.
            pace, last = max(pace / 2, 0.1) if length > 0.9 * last else pace, length
            linear = linear + step * min(pace, _LONGEST_STEP / length)
            if firth is not None:
                moved = firth.model.weighted(firth.layout, (linear - start)[:, None])
                if np.linalg.norm(moved) > 1:
                    return firth, start
        return found, linear
