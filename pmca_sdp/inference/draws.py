"""The posterior chance that some event happens, by importance sampling. It is an estimate.

Under limits the θ that keep an answer right form no convex set, so the rays of `chance.py` do not
serve. Instead, θ is drawn around the nearest alternatives of some likely challengers, and each draw
is tested against a pool of them all. In many dimensions no pool holds each draw's own best
challenger, so a draw that passes then searches for that. The responses' errors have their
residuals' correlation.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.oracles.local.gradient import Pace, ascended
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.questions.events import Event
from pmca_sdp.sets.nearest import shortest_step

_PILOT, _DRAWS, _CENTRES, _MOST_TESTED = 250, 2000, 40, 400
# A draw's own search: the length of its shifts η, their updates, and each descent.
_LENGTH, _ROUNDS, _PACE = 0.2, 8, Pace(first=0.05, steps=6, fine=1e-6)


class _Near(NamedTuple):
    """An event's nearer challengers: their gaps, and their normals in the whitened errors."""

    event: Event
    points: Array
    gaps: Array
    normals: Array


@dataclass(frozen=True, eq=False)
class Draws:
    """Errors are whitened: a standard normal vector, over the root of χ²/dof if σ is estimated."""

    #: The events on the whole set, and the targets that stand for it.
    events: Sequence[Event]
    pool: Array
    #: Rows B with BᵀB the covariance, in the first response's units.
    rows: Array
    correlation: Array
    dof: float

    @cached_property
    def estimate(self) -> tuple[float, float]:
        """The chance, and its standard error."""
        return self._sampled(_DRAWS, searching=True)

    @property
    def rough(self) -> tuple[float, float]:
        """The same from a few draws, with their searches."""
        return self._sampled(_PILOT, searching=True)

    def is_below(self, limit: float) -> bool:
        """Whether the estimate plus two standard errors is. A few draws may show that it is not."""
        rough, error = self._sampled(_PILOT, searching=False)
        return rough - error < limit and self.estimate[0] + 2 * self.estimate[1] < limit

    @cached_property
    def _tested(self) -> list[_Near]:
        root, tested = np.linalg.cholesky(self.correlation), []
        for event in self.events:
            points = event.among(self.pool).listed
            if points is not None and len(points):
                gaps, normals, responses = event.conditions(self.rows, points)
                near = np.argsort(gaps.max(axis=1), kind="stable")[:_MOST_TESTED]
                joint = root[responses][None, :, :, None] * normals[near][:, :, None, :]
                tested.append(
                    _Near(event, points[near], gaps[near], joint.reshape(*joint.shape[:2], -1))
                )
        return tested

    @cached_property
    def _centres(self) -> tuple[Array, Array]:
        """The nearest alternatives of some challengers, and the logarithms of their shares."""
        rng, centres = np.random.default_rng(0), []
        for _, _, gaps, normals in self._tested:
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

    def _sampled(self, count: int, searching: bool) -> tuple[float, float]:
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
        errors, happens, starts = normals / scales[:, None], np.zeros(count, dtype=bool), []
        for _, points, gaps, directions in self._tested:
            left = np.full((len(gaps), count), -math.inf)
            for k in range(gaps.shape[1]):
                np.maximum(left, directions[:, k] @ errors.T + gaps[:, [k]], out=left)
            happens |= left.min(axis=0) <= 0
            starts.append(points[left.argmin(axis=0)])
        root = np.linalg.cholesky(self.correlation)
        for near, start in zip(self._tested if searching else (), starts, strict=False):
            if near.event.listed is None and (unsure := ~happens).any():
                own = root @ errors[unsure].reshape(-1, len(root), len(self.rows))
                happens[unsure] = _found(near.event, self.rows, own, start[unsure])
        terms = np.where(happens, np.exp(np.minimum(log_weights, 700.0)), 0.0)
        return min(1.0, float(terms.mean())), float(terms.std() / math.sqrt(count))


def _found(event: Event, rows: Array, errors: Array, starts: Array) -> Mask:
    """Under which draws a search from its own start finds a challenger at which the event happens.

    This is the method of multipliers. It lowers Σ (g + η)₊² over that draw's polynomials g, each
    scaled to a slope of about 1. The next η ≥ 0 has the direction of the residuals (g + η)₊, and a
    fixed length. So each descent is well conditioned, and at the end all g that bind have one sign.
    """
    geometry, polynomials = event.targets.geometry, event.drawn(rows, errors)
    degree = max(event.targets.degree, event.sides.degree if event.sides else 1)
    terms = Terms.complete(geometry.dim, degree)
    slopes = np.linalg.norm(polynomials[:, :, 1:], axis=2).mean(axis=0)
    polynomials /= np.where(slopes > 0, slopes, 1.0)[:, None]

    found, left, points = np.zeros(len(starts), dtype=bool), np.arange(len(starts)), starts
    values = _values(polynomials, terms, points)
    residuals = np.maximum(values + _LENGTH / 10, 0.0)
    for _ in range(_ROUNDS):
        shifts = _LENGTH * residuals / np.linalg.norm(residuals, axis=1, keepdims=True)
        evaluate = partial(_penalty, polynomials[left], shifts, terms)
        points = ascended(evaluate, geometry.project, points, _PACE)
        values = _values(polynomials[left], terms, points)
        found[left] = values.max(axis=1) <= 0
        residuals = np.maximum(values + shifts, 0.0)
        if not (going := ~found[left]).any():
            break
        left, points, residuals = left[going], points[going], residuals[going]
    return found


def _values(polynomials: Array, terms: Terms, points: Array) -> Array:
    return np.asarray((polynomials @ terms(points)[:, :, None])[:, :, 0])


def _penalty(
    polynomials: Array, shifts: Array, terms: Terms, draws: Indices, points: Array
) -> tuple[Array, Array]:
    own = polynomials[draws]
    gaps = np.maximum(_values(own, terms, points) + shifts[draws], 0.0)
    return -np.sum(gaps**2, axis=1), -2 * terms.gradients((gaps[:, None] @ own)[:, 0], points)
