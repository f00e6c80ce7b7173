"""What one new run may give, in a new block. Settings here are encoded."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from pmca_sdp.models.fit import Fit
from pmca_sdp.problem.algebra.links import Binomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.joint import Joint

_DRAWS = 8192
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


class NewRun:
    """One response at some settings. It is NaN without σ, or without a `noise_scale` there.

    A count is beta-binomial or negative binomial, with the moments that the fit gives it. A
    binomial's is a proportion of the usual number of trials.
    """

    def __init__(self, fit: Fit, settings: Array, features: Array) -> None:
        self._fit, self._means = fit, fit.predict(settings, features)
        self._errors = np.hypot(fit.errors(settings, features), np.nan_to_num(fit.block_sd))
        self._scatter = (fit.noise_sd if fit.belief.decisive else math.nan) * _scales(fit, settings)
        self._dof, self._trials = fit.dof(settings, features), round(float(np.median(fit.trials)))

    def interval(self) -> Array:
        """The two ends of a 95% interval."""
        ends = np.array([[0.025], [0.975]])
        if self._fit.link.counts:
            return np.asarray(self._counts().ppf(ends) / self._trials)
        return self._fit.link.mean(self._means + stdtrit(self._dof, ends) * self._spreads)

    def within(self) -> Array:
        """The chances of being below the limit's lower end, and of being at most its upper one."""
        limit = self._fit.limit
        assert limit is not None
        if self._fit.link.counts:
            lower, upper = self._trials * limit.lower, self._trials * limit.upper
            return np.asarray(
                self._counts().cdf([[np.ceil(lower - 1e-9) - 1], [np.floor(upper + 1e-9)]])
            )
        return np.asarray(
            stdtr(self._dof, (np.array(limit._ends)[:, None] - self._means) / self._spreads)
        )

    @property
    def _spreads(self) -> Array:
        return np.asarray(np.hypot(self._errors, self._scatter))

    def _counts(self) -> Any:
        from scipy.stats import betabinom, nbinom

        link, n, weights = self._fit.link, self._trials, _WEIGHTS / _WEIGHTS.sum()
        linear = self._means[:, None] + self._errors[:, None] * _NODES
        means = np.maximum(link.mean(linear) @ weights, 1e-12)
        doubt = n**2 * ((link.mean(linear) - means[:, None]) ** 2 @ weights)
        variances = self._scatter**2 * n * (link.slope(linear) @ weights) + doubt
        if isinstance(link, Binomial):
            means = np.minimum(means, 1 - 1e-12)
            alike = np.clip(
                (variances / (n * means * (1 - means)) - 1) / max(n - 1, 1), 1e-7, 1 - 1e-7
            )
            return betabinom(n, means * (1 / alike - 1), (1 - means) * (1 / alike - 1))
        shares = np.minimum(means / variances, 1 - 1e-7)
        return nbinom(means * shares / (1 - shares), shares)


def _scales(fit: Fit, settings: Array) -> Array:
    if fit.surface.unknown_noise(settings) is None:
        return np.asarray(fit.surface.noise(settings)[:, 0])
    halves = np.array_split(settings, 2) if len(settings) > 1 else ()
    return np.concatenate([_scales(fit, half) for half in halves] or [np.array([math.nan])])


def single_chance(joint: Joint, settings: Array, features: Array) -> Array:
    """The chance that one new run keeps every limit, with the residuals' correlation.

    With several limits it is counted on Sobol's points, to about 0.002.
    """
    own = [k for k, fit in enumerate(joint.fits) if fit.limit is not None]
    spans = [NewRun(joint.fits[k], settings, features).within() for k in own]
    alone = np.min([high - low for low, high in spans], axis=0)
    if len(own) == 1 or np.isnan(alone).all():
        return np.asarray(alone)
    from scipy.stats.qmc import Sobol

    root = np.linalg.cholesky(joint.at_once.correlation[np.ix_(own, own)])
    draws = ndtr(ndtri(Sobol(len(own), seed=0).random(_DRAWS)) @ root.T)
    counted = np.zeros(len(settings))
    for rows in np.array_split(np.arange(len(settings)), 1 + len(settings) // 500):
        kept = np.ones((len(rows), _DRAWS), dtype=bool)
        for (low, high), draw in zip(spans, draws.T, strict=True):
            kept &= (low[rows, None] < draw) & (draw <= high[rows, None])
        counted[rows] = kept.mean(axis=1)
    return np.asarray(np.minimum(counted, alone))
