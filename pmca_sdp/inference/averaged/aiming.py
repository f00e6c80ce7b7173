"""Runs that lower the risk under averaged models.

Each hazard at a point has about the chance Π exp(−gap²/(2·variance)) over its sides. A run shrinks
the variances by the same amount whatever it gives, so runs are added one at a time, each where it
lowers the sum of those chances most for its cost. Settings here are encoded.
"""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.inference.averaged import hazards
from pmca_sdp.inference.averaged.sampled import Sampled, spread_over
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.model import Model
from pmca_sdp.models.smooth.predictive import Predictive
from pmca_sdp.numerics.selection import reached
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import costs

_HAZARDS = 100
# A gap under so many standard errors counts as that many. No run would lower the chance at none.
_LEAST_GAP = 0.5
# The variance of a new block's fixed level, over a run's.
_UNKNOWN_LEVEL = 100.0


class Aiming:
    """Adds runs to those in hand and those `pending`. With blocks, they are in a new one."""

    def __init__(self, sampled: Sampled, models: Sequence[Model], pending: Array) -> None:
        surface, (points, views) = sampled.surface, sampled.contenders
        arms, settings = surface.space.arms.geometry, surface.space.targets.geometry.to_user(points)
        others, self._offset = pending, 0
        if surface.problem.targets is not surface.problem.arms:
            nearest = reached(arms.locate(settings)[0])
            runnable = arms.to_user(
                np.vstack([nearest, spread_over(arms)[:: 1 + len(spread_over(arms)) // 100]])
            )
            others, self._offset = np.vstack([runnable, pending]), len(settings)
        self._end = len(settings) + len(others) - len(pending)
        self._settings = every = np.vstack([settings, others])
        pairs = zip(views, sampled.averages, strict=True)
        whole = [Predictive.joined([v, a.at(others)]) if len(others) else v for v, a in pairs]
        self._covariances = [view.covariance() for view in whole]
        self._noises = [
            (average.noise_sd * model.scales(Layout.of(every, 0))[:, 0]) ** 2
            for average, model in zip(sampled.averages, models, strict=True)
        ]
        self._blocks = [
            float(np.median(noises)) * _UNKNOWN_LEVEL
            if model.has_levels
            else model.ratio * average.noise_sd**2
            for noises, model, average in zip(self._noises, models, sampled.averages, strict=True)
        ]
        # A last row and column hold the level of the block.
        self._covariances = [np.pad(each, (0, 1)) for each in self._covariances]
        self._costs = costs(surface.problem, every[self._offset : self._end])
        ranks = hazards.distances(views, sampled.hazards)
        self._sides = []
        for own, sides in sampled.hazards:
            rows = np.flatnonzero(own)[np.argsort(ranks[own], kind="stable")[:_HAZARDS]]
            errors = [views[s.response].errors(s.less)[rows] for s in sides]
            gaps = np.array([side.gaps(views)[rows] for side in sides]) / np.maximum(errors, 1e-100)
            nearest_side = gaps == gaps.max(axis=0)
            gaps = np.maximum(gaps, _LEAST_GAP * nearest_side) * errors
            self._sides.append((rows, list(zip(sides, gaps**2, strict=True))))
        self.new_block()

    def expect_the_pending(self) -> None:
        """Count the runs that are pending as made."""
        for k in range(self._end, len(self._settings)):
            self._add(k)

    def new_block(self) -> None:
        """The next runs share a level that is not yet measured."""
        for covariance, variance in zip(self._covariances, self._blocks, strict=True):
            covariance[-1], covariance[:, -1] = 0.0, 0.0
            covariance[-1, -1] = variance

    def next_run(self) -> Array:
        """The best run to add, which then counts as made."""
        now, after = self._logs()
        gains = -np.expm1(after - now) / self._costs
        self._add(index := self._offset + int(np.argmax(gains)))
        return np.asarray(self._settings[index])

    @property
    def log_chance(self) -> float:
        """The logarithm of the sum of the hazards' chances."""
        return self._logs()[0]

    def _logs(self) -> tuple[float, Array]:
        """That now, and after one more run at each candidate."""
        runs, now, after = slice(self._offset, self._end), [], []
        for rows, sides in self._sides:
            present, future = np.zeros(len(rows)), np.zeros((len(rows), len(self._costs)))
            for (response, _, _, less), squares in sides:
                covariance = self._covariances[response]
                own, diagonal = covariance[rows], np.diagonal(covariance)
                variances = diagonal[rows]
                if less is not None:
                    own, variances = (
                        own - covariance[less],
                        variances + diagonal[less] - 2 * own[:, less],
                    )
                spread = (
                    diagonal[runs]
                    + 2 * covariance[-1, runs]
                    + diagonal[-1]
                    + self._noises[response][runs]
                )
                variances = np.maximum(variances, 1e-100)
                left = variances[:, None] - (own[:, runs] + own[:, -1:]) ** 2 / spread
                present -= squares / variances / 2
                future -= squares[:, None] / np.maximum(left, 1e-9 * variances[:, None]) / 2
            now.append(present)
            after.append(future)
        top = float(np.concatenate(now).max(initial=-1e100))
        totals = np.exp(np.maximum(np.vstack(after) - top, -50)).sum(axis=0)
        return top + math.log(np.exp(np.concatenate(now) - top).sum() + 1e-100), top + np.log(
            totals + 1e-100
        )

    def _add(self, index: int) -> None:
        for covariance, noises in zip(self._covariances, self._noises, strict=True):
            shared = covariance[index] + covariance[-1]
            covariance -= np.outer(shared, shared / (shared[index] + shared[-1] + noises[index]))
