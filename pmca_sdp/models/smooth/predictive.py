"""The predictive distribution of an average of models: a mixture of t distributions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from pmca_sdp.models.smooth.process import Conditioned, Projected
from pmca_sdp.problem.arrays import Array, Indices


class Member(NamedTuple):
    """One model of the average, with its weight and its own estimate of σ."""

    process: Conditioned
    square: float
    weight: float
    noise_sd: float


@dataclass(frozen=True, eq=False)
class Predictive:
    """An average at some settings. A `baseline` is one of them, whose value is subtracted."""

    members: Sequence[Member]
    dof: float
    level: float
    seen: dict[Conditioned, Projected]

    @staticmethod
    def joined(parts: Sequence[Predictive]) -> Predictive:
        """At the settings of several, in order."""
        seen = {
            process: Projected(
                *map(np.vstack, zip(*(part.seen[process] for part in parts), strict=True))
            )
            for process in parts[0].seen
        }
        return replace(parts[0], seen=seen)

    def only(self, rows: Indices) -> Predictive:
        """At some of its settings."""
        return replace(self, seen={k: each.only(rows) for k, each in self.seen.items()})

    @cached_property
    def _weights(self) -> Array:
        return np.array([member.weight for member in self.members])

    @cached_property
    def _means(self) -> Array:
        means = [m.process.mean(self.seen[m.process], m.square) for m in self.members]
        return np.array(means) + self.level

    @cached_property
    def _variances(self) -> Array:
        return np.array(
            [
                m.noise_sd**2 * m.process.variance(self.seen[m.process], m.square)
                for m in self.members
            ]
        )

    @cached_property
    def _covariances(self) -> list[Array]:
        return list(self._against(self))

    def _against(self, other: Predictive) -> Iterator[Array]:
        for process, square, _, noise_sd in self.members:
            yield noise_sd**2 * process.covariance(self.seen[process], other.seen[process], square)

    def _moments(self, baseline: int | None) -> tuple[Array, Array]:
        """Each member's means and variances."""
        if baseline is None:
            return self._means, self._variances
        shared = np.array(list(self._against(self.only(np.array([baseline])))))[:, :, 0]
        variances = self._variances + self._variances[:, [baseline]] - 2 * shared
        return self._means - self._means[:, [baseline]], np.maximum(variances, 0.0)

    @property
    def mean(self) -> Array:
        """The mean at each setting."""
        return np.asarray(self._weights @ self._means)

    def errors(self, baseline: int | None = None) -> Array:
        """The standard deviation at each."""
        means, variances = self._moments(baseline)
        return np.asarray(
            np.sqrt(self._weights @ (variances + (means - self._weights @ means) ** 2))
        )

    def beyond(self, sign: float, level: float, baseline: int | None = None) -> Array:
        """The chance that `sign` times each value is above `level`."""
        means, variances = self._moments(baseline)
        return np.asarray(
            self._weights @ stdtr(self.dof, (sign * means - level) / np.sqrt(variances + 1e-300))
        )

    def covariance(self) -> Array:
        """Between all its settings."""
        apart = (self._means - self.mean) * np.sqrt(self._weights)[:, None]
        return np.asarray(apart.T @ apart + np.tensordot(self._weights, self._covariances, 1))

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Rows of values, each of one whole function."""
        ends = np.round(np.cumsum(self._weights) / self._weights.sum() * count).astype(np.intp)
        rows = []
        for mean, covariance, size in zip(
            self._means, self._covariances, np.diff(ends, prepend=0), strict=True
        ):
            if size:
                noise = rng.standard_normal((size, len(mean)), dtype=np.float32) @ _root(covariance)
                if math.isfinite(self.dof):
                    noise /= np.sqrt(rng.chisquare(self.dof, (size, 1)) / self.dof)
                rows.append(mean + noise)
        return np.asarray(rng.permutation(np.vstack(rows)))


def _root(covariance: Array) -> Array:
    """Rows R with RᵀR about this covariance, which rounding may have left a little indefinite."""
    ridge = 1e-7 * float(np.diagonal(covariance).mean()) + 1e-300
    while True:
        try:
            return np.asarray(
                np.linalg.cholesky(covariance + ridge * np.eye(len(covariance))).T, dtype=np.float64
            )
        except np.linalg.LinAlgError:
            ridge *= 30
