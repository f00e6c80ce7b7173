"""The numbers behind a figure of a study. Settings are in the user's units."""

from collections.abc import Sequence

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.formats.tables.run_sheets import DONE, PENDING
from pmca_sdp.models.surface import Surface
from pmca_sdp.plots import scales
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import UNLIMITED
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results.showing import Row
from pmca_sdp.study.analysis.mixtures import Mixture, mixtures_of
from pmca_sdp.study.assessment import fit_done
from pmca_sdp.study.records import Run, settings_of

#: The values to draw along a factor that takes any.
STEPS = 161


class Fitted:
    """A fit, its runs and its best setting, as the panels share them."""

    def __init__(self, about: tuple[Problem, Sequence[Run]], best: Row | None) -> None:
        problem, runs = about
        self.problem, self.surface = problem, Surface(problem)
        self.fit = fit_done(self.surface, runs, UNLIMITED)
        arms, geometry = problem.arms, self.surface.space.arms.geometry
        self.factors = factors = arms.factors
        self.numbers = [run.number for run in runs if run.state == DONE]
        self.done, self.pending = (
            settings_of([run for run in runs if run.state == state], arms.dim)
            for state in (DONE, PENDING)
        )
        self.best: Array | None = None
        if best is not None:
            self.best = values.settings([*best.values()], "best", factors, False)
        self.low, self.high = self.surface.shown_extent
        self.mixtures = mixtures_of(self.surface)
        # Orthonormal columns along the arms' equalities, with each variable in shares of its range.
        self._plane = np.linalg.qr(geometry.frame.axes / self.surface.ranges[:, None])[0]
        #: The factors that an equality keeps from moving alone, as it does a mixture's shares.
        self.tied = np.zeros(arms.dim, dtype=bool)
        for k in scales.numbers(factors) if arms.features != "tabulated" else ():
            self.tied[k] = 1e-9 < np.sum(self._plane[factors.places[k].start] ** 2) < 1 - 1e-9
        #: What the factors sum to, if they are the three shares of a mixture.
        self.total: float | None = None
        if factors.plain and arms.dim == 3 and [len(m.columns) for m in self.mixtures] == [3]:
            self.total = float(self.mixtures[0].centre.sum())

    def mixture_with(self, k: int) -> Mixture | None:
        """The mixture of which a factor is a component."""
        return next((m for m in self.mixtures if self.factors.places[k].start in m.columns), None)

    def least_move(self, i: int) -> Array:
        """The shortest step along the equalities that raises variable i by 1."""
        step = self.surface.ranges * (self._plane @ self._plane[i])
        return np.asarray(step / step[i])

    def predict(self, settings: Array) -> Array:
        """The fitted response at each row."""
        return self.fit.predict(self.factors.encode(settings))

    def errors(self, settings: Array) -> Array:
        """The standard error of that."""
        return self.fit.errors(self.factors.encode(settings))

    def steps(self, k: int) -> Array:
        """The values to draw along a factor."""
        if self.problem.targets.points is not None and self.problem.arms.points is not None:
            return np.unique(
                np.append(self.problem.arms.points[:, k], self.problem.targets.points[:, k])
            )
        own = (one.factors[k] for one in (self.problem.arms, self.problem.targets))
        return np.unique(
            np.concatenate([scales.steps(f, self.low[k], self.high[k], STEPS) for f in own])
        )

    def is_smooth(self, k: int) -> bool:
        """Whether a factor takes every value of its range."""
        return any(
            one.points is None and one.factors[k].levels is None
            for one in (self.problem.arms, self.problem.targets)
        )

    def exist(self, settings: Array, targets_only: bool = False) -> Mask:
        """Which settings lie in the targets, or else in the arms."""
        sets = {self.problem.targets, self.problem.targets if targets_only else self.problem.arms}
        error = 1e-7 * self.surface.ranges
        return np.asarray(np.any([scales.exist(one, settings, error) for one in sets], axis=0))
