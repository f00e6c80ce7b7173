"""The posterior chance that some event happens, by importance sampling. It is an estimate.

Under limits the θ that keep an answer right form no convex set, so the rays of `chance.py` do not
serve. Instead, θ is drawn around the nearest alternatives of some likely challengers, and each draw
is tested against a pool of them all. The responses' errors have their residuals' correlation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.events import Conditions
from pmca_sdp.sets.nearest import shortest_step

_PILOT, _DRAWS, _CENTRES, _MOST_TESTED = 250, 2000, 40, 400


@dataclass(frozen=True, eq=False)
class Draws:
    """Errors are whitened: a standard normal vector, over the root of χ²/dof if σ is estimated."""

    events: Sequence[Conditions]
    correlation: Array
    dof: float

    @cached_property
    def estimate(self) -> tuple[float, float]:
        """The chance, and its standard error."""
        return self._sampled(_DRAWS)

    @property
    def rough(self) -> tuple[float, float]:
        """The same from a few draws."""
        return self._sampled(_PILOT)

    def is_below(self, limit: float) -> bool:
        """Whether the estimate plus two standard errors is. A few draws may show that it is not."""
        rough, error = self.rough
        return rough - error < limit and self.estimate[0] + 2 * self.estimate[1] < limit

    @cached_property
    def _tested(self) -> list[tuple[Array, Array]]:
        """Each event's nearer challengers: their gaps, and their normals in the whitened errors."""
        root, tested = np.linalg.cholesky(self.correlation), []
        for gaps, normals, responses in self.events:
            near = np.argsort(gaps.max(axis=1), kind="stable")[:_MOST_TESTED]
            joint = root[responses][None, :, :, None] * normals[near][:, :, None, :]
            tested.append((gaps[near], joint.reshape(*joint.shape[:2], -1)))
        return tested

    @cached_property
    def _centres(self) -> tuple[Array, Array]:
        """The nearest alternatives of some challengers, and the logarithms of their shares."""
        rng, centres = np.random.default_rng(0), []
        for gaps, normals in self._tested:
            squares = np.sum(np.maximum(gaps, 0.0) ** 2, axis=1)
            # Gumbel's noise draws challengers by about their chances, without replacement.
            chances = self._log_density(squares) + rng.gumbel(size=len(gaps))
            chosen = np.union1d(np.argsort(-chances)[:_CENTRES], [0, np.argmin(squares)])
            centres += [shortest_step(-gaps[k], -normals[k], 1e-9)[0] for k in chosen]
        shares = self._log_density(np.sum(np.square(centres), axis=1))
        kept = np.argsort(-shares, kind="stable")[: 4 * _CENTRES]
        return np.array(centres)[kept], shares[kept] - logsumexp(shares[kept])

    def _log_density(self, squares: Array) -> Array:
        if math.isinf(self.dof):
            return -squares / 2
        return np.asarray(-self.dof / 2 * np.log1p(squares / self.dof))

    def _sampled(self, count: int) -> tuple[float, float]:
        rng, (centres, shares) = np.random.default_rng(1), self._centres
        squares, scales, log_weights = np.sum(centres**2, axis=1), np.ones(count), np.zeros(count)
        if math.isfinite(self.dof):
            # An error that large most likely comes with a σ above its estimate.
            tilt = 1 + squares[0] / self.dof
            precisions = rng.chisquare(self.dof, count) / tilt
            log_weights = precisions * (tilt - 1) / 2 - self.dof / 2 * math.log(tilt)
            scales = np.sqrt(precisions / self.dof)
        chosen = rng.choice(len(centres), count, p=np.exp(shares))
        normals = rng.standard_normal((count, centres.shape[1])) + scales[:, None] * centres[chosen]
        ratios = scales[:, None] * (normals @ centres.T) - np.outer(scales**2, squares) / 2
        log_weights = log_weights - logsumexp(shares + ratios, axis=1)
        errors, happens = (normals / scales[:, None]).T, np.zeros(count, dtype=bool)
        for gaps, directions in self._tested:
            closed = np.ones((len(gaps), count), dtype=bool)
            for k in range(gaps.shape[1]):
                closed &= directions[:, k] @ errors <= -gaps[:, [k]]
            happens |= closed.any(axis=0)
        terms = np.where(happens, np.exp(np.minimum(log_weights, 700.0)), 0.0)
        return min(1.0, float(terms.mean())), float(terms.std() / math.sqrt(count))
