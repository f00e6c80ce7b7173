"""Estimates of the chance that ζ is not ε-optimal, and of how far it may fall short.

The directions are seeded and the starts are fixed, so the same data give the same figures.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from pmca_sdp.inference.rays import Rays, axes_among, strongest
from pmca_sdp.numerics.tails import log_beyond_plane
from pmca_sdp.oracles.local.gradient import Projection
from pmca_sdp.oracles.objectives.objective import highest, scan
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.alternatives import HalfSpaces
from pmca_sdp.sets.monomials import monomials

#: Rays are drawn until the standard error is this share of the estimate, or there are too many.
PRECISION = 0.05
_PILOT, _FIRST, _MOST = 192, 512, 30_000
# Rays times coefficients in one draw, which is about half a second's work.
_AT_ONCE = 400_000


@dataclass(frozen=True, eq=False)
class Starts:
    """Where to look for the challengers to an answer."""

    pool: Pool
    alternatives: HalfSpaces

    @cached_property
    def points(self) -> Array:
        """Every challenger that can win, or else points all over the set and all around it."""
        if (listed := self.alternatives.listed) is not None:
            return listed
        geometry, degree = self.pool.embedding.geometry, self.pool.embedding.degree
        rng = np.random.default_rng(0)
        spread = geometry.outline(100, rng) if self.pool.is_ball else self.pool.cloud
        return np.vstack([spread, geometry.around(self.alternatives.answer, degree, 300, rng)])


@dataclass(frozen=True, eq=False)
class Chance:
    """The challengers to one ζ under one posterior.

    `score` is Γ, with σ in its rows and ε as its offset. `lead` is the least μ·(ζ − ξ) found.
    """

    starts: Starts
    score: Score
    lead: float
    dof: float
    #: At the time limit no more rays are drawn, which the standard error then shows.
    options: Callable[[], Options]

    @staticmethod
    def of(
        pool: Pool,
        alternatives: HalfSpaces,
        rows: Array,
        dof: float,
        options: Callable[[], Options] = Options,
    ) -> "Chance":
        """The chance of these alternatives, if the covariance is rowsᵀ·rows."""
        score = alternatives.score(rows)
        return Chance(Starts(pool, alternatives), score, score.floor - score.offset, dof, options)

    @property
    def pool(self) -> Pool:
        """The targets."""
        return self.starts.pool

    @cached_property
    def estimate(self) -> tuple[float, float]:
        """The chance of error, and its standard error."""
        if self.score.floor <= 0:
            return self._by_counting()
        return self.rays.chance(self.score.offset, self.dof)

    def is_below(self, limit: float) -> bool:
        """Whether the estimate plus two standard errors is. A cheap bound may rule that out."""
        if self.score.floor <= 0 or self.at_least > limit:
            return False
        return self.estimate[0] + 2 * self.estimate[1] < limit

    @cached_property
    def rays(self) -> Rays:
        """Enough rays for the estimate. ζ's margin must be positive."""
        score, rng, options = self.score, np.random.default_rng(0), self.options()
        starts, axes = self._rivals(self.starts.points, climb=True)
        # The first rays only show which challengers matter.
        latest = Rays.cast(score, self.dof, axes, starts, self._project, _PILOT, rng)
        rays, count, most = None, _FIRST, max(_FIRST, _AT_ONCE // len(score.rows))
        while True:
            # On a short list, each challenger's own chance is the better guide.
            if not self.pool.listed or len(starts) > len(axes):
                shares = latest.terms(score.offset, self.dof)
                axes = axes_among(latest.challengers, shares, len(score.rows))
            if not self.pool.listed:
                starts = np.vstack([starts, latest.challengers[:_FIRST]])
            latest = Rays.cast(score, self.dof, axes, starts, self._project, count, rng)
            rays = latest if rays is None else rays.then(latest)
            chance, error = rays.chance(score.offset, self.dof)
            if error <= PRECISION * chance or (made := len(rays.gains)) >= _MOST or options.expired:
                return rays
            wanted = 1.1 * made * (error / (PRECISION * chance)) ** 2
            count = int(np.clip(wanted - made, _PILOT, min(3 * made, most)))

    @cached_property
    def at_least(self) -> float:
        """A figure that the estimate will almost surely exceed, at a tenth of its cost."""
        ball, rng = self.pool.is_ball, np.random.default_rng(1)
        starts, axes = self._rivals(self.starts.points if ball else self.pool.points, climb=False)
        project = self._project if ball else None
        rays = Rays.cast(self.score, self.dof, axes, starts, project, _PILOT, rng)
        chance, error = rays.chance(self.score.offset, self.dof)
        return chance - 4 * error

    def shortfall(self, delta: float) -> float:
        """The least s such that another setting is better by over s with a chance of at most δ."""
        from scipy.optimize import brentq

        score, options = self.score, self.options()
        differences = score.anchor - monomials(self.starts.points, score.degree)
        spreads, leads = (
            np.linalg.norm(differences @ score.rows.T, axis=1),
            differences @ score.slope,
        )
        if not spreads.any():
            return 0.0
        # No quantile of the best challenger's gain is below that of any one challenger.
        quantile = -float(special.stdtrit(self.dof, min(delta, 0.45)))
        least = max(0.0, -self.lead, float(np.max(quantile * spreads - leads)))
        guess = least = least + 1e-9 * float(spreads.max())
        for _ in range(6):
            # A ray's challenger for one s is nearly its best for the next.
            moved = replace(score, offset=guess, floor=guess + min(self.lead, 0.0))
            other = replace(self, score=moved)

            def excess(s: float, rays: Rays = other.rays) -> float:
                return float(rays.terms(s, self.dof).mean()) - delta

            most = 2 * guess
            while excess(most) > 0:
                most *= 4
            before = guess
            guess = least if excess(least) <= 0 else brentq(excess, least, most, xtol=1e-5 * least)
            if abs(guess - before) <= 0.1 * (
                guess + min(self.lead, 0.0)
            ) or options.out_of_time_for(len(score.rows)):
                break
        return float(guess) if guess > 2e-9 * spreads.max() else 0.0

    @property
    def _project(self) -> Projection | None:
        geometry = self.pool.embedding.geometry
        return None if self.pool.listed else geometry.project

    def _rivals(self, points: Array, climb: bool) -> tuple[Array, Array]:
        """The points worth starting from, and those of them to aim the first rays at."""
        if climb and not self.pool.listed:
            tops = highest(self.score, points, 8)
            tops = self.pool.embedding.oracle.climb(self.score, tops, self.options())
            points = np.vstack([tops, points])
        radii = np.maximum(scan(self.score, points), 1e-200) ** -0.5
        logs = log_beyond_plane(np.minimum(radii, radii.min() + 30), self.dof, -1)
        shares = np.exp(logs - logs.max())
        axes = axes_among(points, shares, len(self.score.rows))
        # On a list, those left out could together add a thousandth to the chance.
        return points[shares > 1e-3 / len(points)] if self.pool.listed else points, axes

    @cached_property
    def winners(self) -> tuple[Array, Array]:
        """For plain draws from the posterior: the best point of each, and its lead over ζ."""
        score, rng = self.score, np.random.default_rng(0)
        draws = rng.standard_normal((2 * _FIRST, len(score.rows)))
        if math.isfinite(self.dof):
            draws *= np.sqrt(self.dof / rng.chisquare(self.dof, (len(draws), 1)))
        forms = draws @ score.rows - score.slope
        gain = replace(score, slope=0 * score.slope, offset=1.0, floor=1.0)
        points = strongest(
            gain,
            forms,
            np.vstack([self.starts.alternatives.answer, self.starts.points]),
            self._project,
        )
        return points, np.einsum("ij,ij->i", forms, score.anchor - monomials(points, score.degree))

    def _by_counting(self) -> tuple[float, float]:
        """Plain Monte Carlo. Where the mean itself beats ζ by ε, half of all draws do."""
        wins = self.winners[1] > self.score.offset
        return float(wins.mean()), float(wins.std()) / math.sqrt(len(wins))
