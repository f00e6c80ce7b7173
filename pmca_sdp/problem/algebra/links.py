"""How a response depends on the terms: its mean is h(η), where η = θ·φ is on the link's scale.

A count with n trials carries the information n·w(η)·φφᵀ. Both links of counts are canonical, so w
is at once the variance of one trial and the slope of h.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.problem.arrays import Array

#: Further than this on a link's scale counts as out of reach.
ENDLESS = 50.0


@dataclass(frozen=True)
class Link:
    """The identity, with Gaussian noise. Another link overrides the methods."""

    #: For a binomial: the trials in each run, or the name of the column that has them.
    trials: int | str = 1
    #: The key that declares it, as a user writes it, and what its scale is called.
    declared: ClassVar[str] = ""
    scale: ClassVar[str] = ""
    #: Whether the responses are counts, whose noise follows from their mean.
    counts: ClassVar[bool] = False

    @property
    def bends(self) -> bool:
        """Whether the link's scale differs from the response's own."""
        return bool(self.declared)

    def mean(self, linear: ArrayLike) -> Array:
        """h(η)."""
        return np.asarray(linear, dtype=np.float64)

    def linear(self, mean: ArrayLike) -> Array:
        """The η with this mean. It is infinite for a mean that h never reaches."""
        return np.asarray(mean, dtype=np.float64)

    def slope(self, linear: ArrayLike) -> Array:
        """h′(η)."""
        return np.ones(np.shape(linear))

    def room(self, linear: ArrayLike, change: float) -> Array:
        """How far η must move for the mean to change by so much, up or down."""
        if not self.bends or not change:
            return np.full(np.shape(linear), abs(change))
        start = np.clip(linear, -self._most, self._most)
        return np.asarray(
            np.minimum(np.abs(self.linear(self.mean(start) + change) - start), ENDLESS)
        )

    def least_room(self, low: float, high: float, change: float) -> float:
        """The least of that for η from `low` to `high`."""
        return float(self.room(np.array([low, high]), change).min())

    def drawn(self, linear: float, noise_sd: float, rng: np.random.Generator) -> float:
        """A response at this η."""
        return linear + noise_sd * rng.standard_normal()

    def deviances(self, counts: Array, trials: Array, linear: Array) -> Array:
        """For counts: twice the log likelihood by which each falls short of a perfect fit."""
        means = trials * self.mean(linear)
        return np.asarray(
            2
            * (counts * np.log(np.maximum(counts, 1) / np.maximum(means, 1e-300)) - counts + means)
        )

    def fault(self, response: float, trials: float) -> str | None:
        """Why a run cannot have this response, if it cannot."""
        return None

    _most: ClassVar[float] = 700.0


class Logarithm(Link):
    """The response's logarithm has Gaussian noise, so h(η) is the response's median."""

    declared, scale = 'transform = "log"', "logarithm"

    def mean(self, linear: ArrayLike) -> Array:
        return np.asarray(np.exp(np.minimum(linear, self._most)))

    def linear(self, mean: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.maximum(mean, 0.0)))

    def slope(self, linear: ArrayLike) -> Array:
        return self.mean(linear)

    def drawn(self, linear: float, noise_sd: float, rng: np.random.Generator) -> float:
        return float(self.mean(super().drawn(linear, noise_sd, rng)))

    def fault(self, response: float, trials: float) -> str | None:
        if response > 0:
            return None
        return f'{response:g} has no logarithm; for counts with zeros, use family = "poisson"'


class Poisson(Logarithm):
    """A count of events."""

    declared, counts = 'family = "poisson"', True

    def drawn(self, linear: float, noise_sd: float, rng: np.random.Generator) -> float:
        return float(rng.poisson(min(float(self.mean(linear)), 1e18)))

    def fault(self, response: float, trials: float) -> str | None:
        return _not_a_count(response)


class Binomial(Link):
    """A count of successes. Its mean is a proportion of the trials."""

    declared, scale, counts, _most = 'family = "binomial"', "logit", True, 30.0

    def mean(self, linear: ArrayLike) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0.0, np.negative(linear))))

    def linear(self, mean: ArrayLike) -> Array:
        share = np.clip(mean, 0.0, 1.0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(share) - np.log1p(-share))

    def slope(self, linear: ArrayLike) -> Array:
        return self.mean(linear) * self.mean(np.negative(linear))

    def least_room(self, low: float, high: float, change: float) -> float:
        # The room is least where the change is centred on one half.
        steepest = np.clip(self.linear((1 - change) / 2), low, high)
        return float(self.room(steepest, change))

    def drawn(self, linear: float, noise_sd: float, rng: np.random.Generator) -> float:
        return float(rng.binomial(int(self.trials), self.mean(linear)))

    def deviances(self, counts: Array, trials: Array, linear: Array) -> Array:
        failures = super().deviances(trials - counts, trials, -linear)
        return np.asarray(super().deviances(counts, trials, linear) + failures)

    def fault(self, response: float, trials: float) -> str | None:
        if response > trials and not _not_a_count(response):
            return f"{response:g} is more than its {trials:g} trial{'' if trials == 1 else 's'}"
        return _not_a_count(response)


def _not_a_count(response: float) -> str | None:
    if response < 0:
        return f"{response:g} is negative, and so is no count"
    if response % 1:
        return f"{response:g} is not a whole number; give the count itself, not a share or a mean"
    return None
