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
from pmca_sdp.study.analysis.limits import nearest_miss
from pmca_sdp.study.analysis.mixtures import Mixture, mixtures_of
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run, settings_of
from pmca_sdp.study.status import PlainStatus

#: The values to draw along a factor that takes any.
STEPS = 161
_FEW_STEPS = 7


class Fitted:
    """One response's fit with its runs, and the setting that the panels pass through.

    That is `best`, which is None until there is a fit. Its `mark` says what it is, if anything.
    """

    def __init__(
        self,
        about: tuple[Problem, Sequence[Run]],
        best: Array | None,
        mark: str = "best setting",
        response: int = 0,
    ) -> None:
        problem, runs = about
        self.problem, self.surface, self.best, self.mark = problem, Surface(problem), best, mark
        self.joint = Joint.of(self.surface, runs, UNLIMITED)
        self.fit = self.joint.fits[response]
        arms, geometry = problem.arms, self.surface.space.arms.geometry
        self.factors = factors = arms.factors
        done = [run for run in runs if run.state == DONE and self.fit.name in run.responses]
        self.numbers, self.done = [run.number for run in done], settings_of(done, arms.dim)
        self.pending = settings_of([run for run in runs if run.state == PENDING], arms.dim)
        #: The settings to mark, which for the top few are several.
        self.marked = self.done[:0] if best is None or not mark else best[None]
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

    @staticmethod
    def of(status: PlainStatus, response: int = 0) -> "Fitted":
        """The view through a status's answer; or for a region, through its clearest setting."""
        factors, top = status._about[0].arms.factors, [each["setting"] for each in status.top]
        shown, mark = top or list(filter(None, [status.best])), "best setting"
        if top:
            mark = f"the top {len(top)}"
        elif status.nearest_miss is not None:
            shown, mark = [status.nearest_miss], "nearest miss"
        elif status._about[0].question == "feasible":
            mark = "recommended setting"
        settings = [values.settings([*each.values()], "best", factors, False) for each in shown]
        view = Fitted(status._about, settings[0] if settings else None, mark, response)
        if settings:
            view.marked = np.array(settings)
        elif status.estimable:
            view.best = factors.decode(nearest_miss(view.joint))
        return view

    @property
    def through(self) -> str:
        """What `best` is called."""
        if not len(self.marked):
            return "clearest setting"
        return "best setting" if len(self.marked) > 1 else self.mark

    def mixture_with(self, k: int) -> Mixture | None:
        """The mixture of which a factor is a component."""
        return next((m for m in self.mixtures if self.factors.places[k].start in m.columns), None)

    def least_move(self, i: int) -> Array:
        """The shortest step along the equalities that raises variable i by 1."""
        step = self.surface.ranges * (self._plane @ self._plane[i])
        return np.asarray(step / step[i])

    def predict(self, settings: Array) -> Array:
        """The fitted response at each row, in its own units."""
        return self.fit.link.mean(self.fit.predict(self.factors.encode(settings)))

    def band(self, settings: Array) -> Array:
        """Two standard errors below that, and two above."""
        points = self.factors.encode(settings)
        return self.fit.link.mean(
            self.fit.predict(points) + np.outer([-2, 2], self.fit.errors(points))
        )

    @property
    def observed(self) -> Array:
        """The results, and a binomial's as proportions."""
        return np.asarray(self.fit.told / self.fit.trials)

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

    def is_dense(self, k: int) -> bool:
        """Whether it does, or has so many steps that a map reads better than stripes."""
        listed = self.problem.arms.points is not None
        return self.is_smooth(k) or (not listed and len(self.steps(k)) > _FEW_STEPS)

    def exist(self, settings: Array, targets_only: bool = False) -> Mask:
        """Which settings lie in the targets, or else in the arms."""
        sets = {self.problem.targets, self.problem.targets if targets_only else self.problem.arms}
        error = 1e-7 * self.surface.ranges
        return np.asarray(np.any([scales.exist(one, settings, error) for one in sets], axis=0))
