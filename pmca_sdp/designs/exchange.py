"""The exchange method: solve on a few arms and challengers, add the worst offenders, repeat.

Problem
    Minimise a criterion over designs, where the arms and the challengers may both be infinite.

Method
    Solve the problem restricted to a pool of each. Its design has challengers that score above its
    value, and its dual has arms that are priced above the pool's. Local search finds some of both.
    Those join the pools, and points that carry no weight leave them.

Guarantee
    None. A search may miss a peak, so the result is only a draft for `certify.py`.
"""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Criterion
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options

_LARGE_POOL = 500


class Exchange:
    """The pools of arms and challengers, which last from one call of `improve` to the next.

    It uses only the cheap oracles, so `upper` and `lower` are estimates. With `mirrored`, each
    point joins with its image under a change of sign of the last coordinate.
    """

    def __init__(self, criterion: Criterion, mirrored: bool = False) -> None:
        self.criterion, self.mirrored = criterion, mirrored
        self._spanning, first = criterion.arms.basis(), criterion.first_challengers()
        self.arms, self.challengers = self._spanning, first[:0]
        self.add(np.vstack([self._spanning, criterion.likely_arms()]), first)
        self.upper, self.lower = math.inf, 0.0
        self._gap = 1.0

    def add(self, arms: Array, challengers: Array) -> None:
        """Put more points in the pools."""
        self.arms = self._joined(self.arms, arms)
        joined = self._joined(self.challengers, challengers)
        self.challengers = joined[self.criterion.directions(joined).any(axis=1)]

    def retarget(self, criterion: Criterion) -> None:
        """Go on with the same pools for another response or recommendation."""
        self.criterion, self._gap = criterion, 1e-2
        self.add(self.arms[:0], self.challengers[:0])
        if len(self.challengers) == 0:
            self.add(self.arms[:0], criterion.first_challengers())

    def _joined(self, old: Array, new: Array) -> Array:
        points = np.vstack([new, old])
        if self.mirrored:
            last = np.arange(points.shape[1]) == self.criterion.arms.geometry.dim - 1
            points = np.vstack([points, np.where(last, -points, points)])
        return distinct(points, 1e-10)

    def improve(
        self, tol: float, options: Options, enough: float = math.inf, design_only: bool = False
    ) -> Draft:
        """Iterate until the estimated gap is `tol`, or stops closing, or `lower` is `enough`.

        Where many arms tie, the design is good long before the prices show it. With `design_only`,
        it also ends once two rounds have bettered the design by less than `tol`.
        """
        criterion = self.criterion
        self.upper, self.lower = math.inf, 0.0
        draft = design = witness = None
        smallest, stale, uppers = math.inf, 0, [math.inf] * 2
        while True:
            accuracy = max(tol / 4, min(self._gap / 30, 1e-2))
            draft = criterion.restricted(self.arms, self.challengers, accuracy, options, draft)
            quick = replace(options, rough=accuracy / 10 * (accuracy > 1e-5))
            above = criterion.estimate_upper(draft, draft.challengers[_leading(draft.nu)], quick)
            below = criterion.estimate_lower(draft, self.arms[_leading(draft.weights)], quick)
            if design is None or above.value < self.upper * (1 + tol / 10):
                design, self.upper = draft, above.value
            if witness is None or below.value > self.lower * (1 - tol / 10):
                witness, self.lower = draft, below.value
            if (
                self.lower > self.upper * (1 + tol)
                or min(
                    above.value / self.lower if self.lower else 1,
                    self.upper / (below.value or 1e-300),
                )
                < 1 - tol
            ):
                # An earlier search missed a peak, so its estimate was too good.
                design = witness = draft
                self.upper, self.lower = above.value, below.value
            self._gap = max(0.0, 1 - self.lower / self.upper)
            options.report("solving", self._gap)
            stale = 0 if self._gap < 0.9 * smallest else stale + 1
            smallest = min(smallest, self._gap)
            done = self._gap <= tol or self.lower >= enough or options.expired
            uppers.append(self.upper)
            done |= (
                design_only and above.excess.max() < 1 + tol and self.upper > (1 - tol) * uppers[-3]
            )
            if done or stale > (8 if smallest < 1e-5 else 30):
                return replace(witness, arms=design.arms, weights=design.weights)
            self._prune(draft, accuracy, stale)
            self.add(below.peaks[below.excess > 1], above.peaks[above.excess > 1])

    def _prune(self, draft: Draft, accuracy: float, stale: int) -> None:
        """Keep the points that carry weight, and some runners-up: more of them when stuck."""
        spare = (10 + 2 * len(self._spanning)) * (1 + stale)

        def kept(points: Array, weights: Array, features: Array) -> Array:
            order = np.argsort(-weights)
            # In a large pool it is cheaper to find a point again than to carry it.
            least = math.sqrt(accuracy) * (1.5 if len(weights) > _LARGE_POOL else 1 / 30)
            used = int(np.sum(weights * len(weights) > least))
            most = (features.shape[1] + 1) ** 2 * (1 + stale)
            if used <= most:
                return points[order[: used + spare]]
            # Where many designs tie, weight spreads over them all, and a few points carry it too.
            fewer = reduce_support(features, weights) > 0
            return np.vstack([points[fewer], points[order[:most]]])

        criterion = self.criterion
        arms = kept(draft.arms, draft.weights, criterion.information.added(draft.arms))
        self.arms = self._joined(arms, self._spanning)
        self.challengers = kept(
            draft.challengers, draft.nu, criterion.directions(draft.challengers)
        )


def _leading(weights: Array) -> Mask:
    """A mask of the points that carry weight."""
    return np.asarray(weights >= 1e-7 * weights.max(initial=0.0))
