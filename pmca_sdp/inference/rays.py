"""Rays from the posterior mean, and the challenger that first wins along each. It proves nothing.

The θ under which ζ is ε-optimal form a convex set. If that set ends at a radius ρ(u) along each
direction u of the whitened posterior, the chance of error is the mean of the radial tail at ρ(u).

Few directions matter when that chance is small, so they are drawn near those of strong challengers
and weighed back. Each is normal, stretched along one challenger's axis, and scaled to length 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.numerics.tails import beyond_ball
from pmca_sdp.oracles.local.gradient import Pace, Projection, ascended
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.sets.monomials import monomials

# This share of the directions is uniform, which bounds every weight.
_UNIFORM = 0.2
# A ratio that is this much too low makes a chance of 1e-4 about a hundredth too low.
_FINE = 5e-4
_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Rays:
    """Directions in `dim` dimensions. Along each, a challenger wins at (ε + lead)/gain."""

    weights: Array
    challengers: Array
    gains: Array
    leads: Array
    dim: int

    @staticmethod
    def cast(
        score: Score,
        dof: float,
        axes: Array,
        starts: Array,
        project: Projection | None,
        count: int,
        rng: np.random.Generator,
    ) -> "Rays":
        """`count` rays that favour the challengers `axes`. The score's rows hold σ."""
        directions, weights = _directions(score, dof, axes, count, rng)
        forms = directions @ score.rows
        found = strongest(score, forms, starts, project)
        differences = score.anchor - monomials(found, score.degree)
        gains = np.einsum("ij,ij->i", forms, differences)
        leads = np.maximum(differences @ score.slope, score.floor - score.offset)
        return Rays(weights, found, gains, leads, len(score.rows))

    def then(self, other: "Rays") -> "Rays":
        """These rays and the others."""
        names = ("weights", "challengers", "gains", "leads")
        weights, challengers, gains, leads = (
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in names
        )
        return Rays(weights, challengers, gains, leads, self.dim)

    def terms(self, epsilon: float, dof: float, stretch: float = 1.0) -> Array:
        """Each ray's estimate of the chance, if every radius is `stretch` times as long."""
        radii, wins = np.full(len(self.gains), math.inf), self.gains > 0
        radii[wins] = stretch * np.maximum(epsilon + self.leads[wins], 0.0) / self.gains[wins]
        return self.weights * beyond_ball(radii, self.dim, dof)

    def chance(self, epsilon: float, dof: float) -> tuple[float, float]:
        """The chance that some challenger wins by ε, and its standard error."""
        terms = self.terms(epsilon, dof)
        top = float(terms.max()) or 1.0
        return float(terms.mean()), top * float(np.std(terms / top)) / math.sqrt(len(terms) - 1)


def axes_among(challengers: Array, shares: Array, dim: int) -> Array:
    """Some of the challengers, each about as often as its share says."""
    totals, count = np.cumsum(shares if shares.any() else shares + 1), min(60 + 3 * dim, 500)
    return np.asarray(
        challengers[np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])]
    )


def _directions(
    score: Score, dof: float, challengers: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Unit rows, and for each the uniform density over the density that it was drawn from."""
    differences = score.anchor - monomials(challengers, score.degree)
    axes, dim = differences @ score.rows.T, len(score.rows)
    lengths = np.maximum(np.linalg.norm(axes, axis=1), 1e-150)
    radii = np.maximum(score.offset + differences @ score.slope, score.floor) / lengths
    # Given a win, the square of the part along the axis is about this. Under Student's t, most
    # wins come from a large σ.
    variances = 2 + 1 / (1 / np.clip(radii, 1e-3, 1e3) ** 2 + 1 / dof)
    axes /= lengths[:, None]
    draws, chosen = rng.standard_normal((count, dim)), rng.integers(len(axes), size=count)
    along = np.einsum("ij,ij->i", draws, axes[chosen])
    moves = np.abs(along) * np.sqrt(variances[chosen]) - along
    draws += (moves * (rng.random(count) >= _UNIFORM))[:, None] * axes[chosen]
    draws /= np.linalg.norm(draws, axis=1, keepdims=True)
    cosines = draws @ axes.T
    logs = -(dim * np.log1p(-(1 - 1 / variances) * cosines**2) + np.log(variances)) / 2
    logs = logsumexp(np.where(cosines > 0, logs, -1e3), axis=1) + math.log(2 / len(axes))
    return draws, np.exp(-np.logaddexp(math.log(_UNIFORM), math.log1p(-_UNIFORM) + logs))


def strongest(score: Score, forms: Array, starts: Array, project: Projection | None) -> Array:
    """For each row w, a point where w·δ over the score's denominator is about highest.

    It is the best of the `starts`, improved by local search if there is a way to `project`.
    """
    best, values = np.zeros(len(forms), dtype=np.intp), np.full(len(forms), -math.inf)
    size = max(1, _CELLS // max(forms.shape))
    for first in range(0, len(starts), size):
        differences = score.anchor - monomials(starts[first : first + size], score.degree)
        ratios = forms @ (differences.T / _denominators(score, differences))
        places = ratios.argmax(axis=1)
        tops = ratios[np.arange(len(forms)), places]
        best, values = np.where(tops > values, first + places, best), np.maximum(tops, values)
    return starts[best] if project is None else _climbed(score, forms, starts[best], project)


def _denominators(score: Score, differences: Array) -> Array:
    return np.maximum(score.offset + differences @ score.slope, score.floor)


def _climbed(score: Score, forms: Array, points: Array, project: Projection) -> Array:
    """Each point climbs its own ratio."""
    terms = Terms.complete(points.shape[1], score.degree)

    def evaluate(rows: Indices, places: Array) -> tuple[Array, Array]:
        differences, own = score.anchor - terms(places), forms[rows]
        roots = _denominators(score, differences)
        ratios = np.einsum("ij,ij->i", own, differences) / roots
        pulls = (ratios[:, None] * score.slope - own) / roots[:, None]
        return ratios, terms.gradients(pulls, places)

    pace = Pace(first=0.1, steps=40, fine=_FINE, convex=score.is_convex)
    return ascended(evaluate, project, points, pace)
