"""Whether the runs reject the model, and the check runs that it still needs before a stop."""

import math
from functools import cached_property

import numpy as np

from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.problem import responses_of
from pmca_sdp.problem.tolerances import MATTERS, SAME_SETTING
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.shapes import Shapes, shapes_of

#: A study is looked at many times and in several ways, so a single test must be this surprising.
LEVEL = 0.01
#: How much of each probe the runs must see: a miss of one σ then has this noncentrality.
SEEN = 5.0
# A model is rejected below this over 1 + log(n − p), which allows for the looks.
_REJECTED = 0.008
#: Below this it is not yet rejected, but no study stops on it.
FAILING = 3 * LEVEL
#: Below this it is in doubt, and must be tested so many times as well.
DOUBTED, _HARDER = 0.2, 3
_MOST_CHECKS = 30
# A run checks the best setting from this share of each range away, if it is predicted within ε/2.
_NEAR_THE_BEST = 0.2
_AT_BEST = "it misses near the best"


class Adequacy:
    """The tests of one fit. `best` is the study's setting, encoded, if it has one.

    The study's responses share each level of a test, by Bonferroni's rule.
    """

    def __init__(self, fit: Fit, best: Array | None) -> None:
        self.fit, self.best, self.surface = fit, best, fit.surface
        self._sharing = len(responses_of(fit.surface.problem))
        #: The level of a single test of this response.
        self.level = LEVEL / self._sharing

    @cached_property
    def tolerance(self) -> float:
        """A change in the response that matters, on the link's scale: ε for the goal.

        For a limit it is σ, or the least room that any setting has if that is more.
        """
        fit = self.fit
        problem = self.surface.problem
        if fit.limit is None and not (fit.link.bends and self.best is not None):
            return 0.0 if fit.link.bends else problem.epsilon
        if fit.limit is None:
            assert self.best is not None
            level = fit.predict(self.best[None])[0]
            return min(float(fit.link.room(level, side * problem.epsilon)) for side in (-1, 1))
        (lower, upper), means = fit.limit._ends, fit.predict(self.surface.cloud)
        room = min(means.min() - lower, upper - means.max())
        return float(np.nanmax([fit.noise_sd * np.median(fit.noise) ** fit.link.counts, room, 0.0]))

    @cached_property
    def shapes(self) -> Shapes:
        """What the model lacks."""
        return shapes_of(self.surface)

    @cached_property
    def skipped(self) -> bool:
        """Whether time ran out before the tests of a large model. It then counts as untested."""
        return self.fit.out_of_time

    @cached_property
    def finding(self) -> tuple[float, float, str]:
        """A p-value for all the tests together, and that of the most damning, with its cause.

        Only trusted terms are tested. Others are weighed against the smooth alternative instead.
        """
        fit, noise_sd = self.fit, self.fit.given_noise
        if self.skipped or not (fit.has_residuals and fit.trusted):
            return 1.0, 1.0, ""
        probes = self.shapes.probes(fit.layout.settings)
        lacking = "terms that it lacks explain the residuals"
        # Each test has its share of the level. Those aimed at the likeliest faults have the most.
        tests = [
            (0.15, residuals.pure_error_p(fit), "the residuals exceed the scatter of replicates"),
            (0.15, residuals.added_p(fit, self._further()), lacking),
            (0.45, residuals.best_single_p(fit, probes), lacking),
            (0.15, self._at_best_p, _AT_BEST),
        ]
        if fit.link.counts:
            # Their replicates differ in variance, and any excess is a dispersion.
            tests = tests[1:]
        elif noise_sd is not None:
            scatter = math.sqrt(fit.squares / fit.spare)
            cause = f"the residuals scatter by {scatter:.3g}, but noise_sd is {noise_sd:g}"
            tests.insert(0, (0.1, fit.given_noise_p, cause))
        share, chance, cause = min(tests, key=lambda test: test[1] / test[0])
        return min(1.0, self._sharing * chance / share), chance, cause

    @property
    def rejected(self) -> bool:
        """Whether the runs reject the terms or the prior."""
        return self.rejects_terms or self.rejects_prior

    @property
    def rejects_terms(self) -> bool:
        """Whether the model fails its tests, by enough to matter."""
        return self._matters and self.finding[0] < self._rejection_level

    @cached_property
    def rejects_prior(self) -> bool:
        """Whether the runs contradict the prior, while that still moves their fit by over ε/4."""
        posterior = self.fit.posterior
        if self.surface.prior is None or posterior.prior_p >= self._rejection_level:
            return False
        rows = self.surface.placement.features(self.fit.layout.settings)
        pull = np.abs(rows @ (posterior.mean - posterior.least_squares.mean)).max()
        return bool(pull > MATTERS * self.tolerance)

    @cached_property
    def failure(self) -> tuple[float, str] | None:
        """The p-value and the cause of a test that fails, if only by enough to bar a stop."""
        if self._matters and self.fit.trusted and self._at_best_p < self.level:
            return self._at_best_p, _AT_BEST
        return self.finding[1:] if self._matters and self.finding[0] < FAILING else None

    @cached_property
    def lone_outlier(self) -> int | None:
        """A run far from what the others predict, with no replicate to say which is wrong."""
        if not self._matters:
            return None
        worst, chance = residuals.oddest(self.fit.flexed)
        alone = self.repeats(self.fit.layout, worst).sum() == 1
        return worst if chance < self.level and alone else None

    @property
    def tested(self) -> bool:
        """Whether the finished runs leave no check to make."""
        layout = self.fit.layout
        return not (
            self.skipped or self._short_at_best(layout) or self._blind(layout) or self._odd(layout)
        )

    def check_runs(self, layout: Layout, block: int) -> Array:
        """The settings to add in `block` for these runs to test the model. The best comes first."""
        chosen = [self.fit.layout.settings[k] for k in self._odd(layout)]
        # A failing test is settled by more runs, unless some are pending already.
        unsettled = self.failure is not None and len(layout) == len(self.fit.layout)
        if not (chosen or unsettled or self._short_at_best(layout) or self._blind(layout)):
            return layout.settings[:0]
        if self._runnable_best is not None:
            chosen[:0] = [self._runnable_best] * max(1, self._short_at_best(layout))
        layout = layout.then(Layout.of(np.reshape(chosen, (-1, self.shapes.terms.dim)), block))
        while len(chosen) < _MOST_CHECKS and not self.fit.out_of_time and self._blind(layout):
            chosen.append(self._cleaned(self.shapes.best_addition(layout, block, self._wanted)))
            layout = layout.then(Layout.of(chosen[-1][None], block))
        more = max(2, len(layout) // 10) if unsettled else 0
        return np.vstack([*chosen, self.spare_runs(layout, block, more)])

    def spare_runs(self, layout: Layout, block: int, count: int) -> Array:
        """The settings of up to `count` runs that best test the shape, whatever the responses."""
        start = len(layout)
        while len(layout) < start + count and not self.fit.out_of_time:
            setting = self._cleaned(self.shapes.best_addition(layout, block, SEEN))
            layout = layout.then(Layout.of(setting[None], block))
        return layout.settings[start:]

    def repeats(self, layout: Layout, run: int) -> Mask:
        """Which of these runs are at about the setting of one of the fit's."""
        gaps = self.gaps(layout.settings, self.fit.layout.settings[run])
        return np.asarray(gaps.max(axis=1) < SAME_SETTING)

    def gaps(self, settings: Array, other: Array) -> Array:
        """How far each setting is from another, as a share of each variable's range."""
        surface, factors = self.surface, self.surface.problem.arms.factors
        if not factors.separable:
            return np.abs(factors.decode(settings) - factors.decode(other)) / surface.shown_ranges
        return np.abs(settings - other) / surface.ranges

    @property
    def _rejection_level(self) -> float:
        return _REJECTED / (1 + math.log(max(self.fit.spare, 1)))

    @cached_property
    def _at_best_p(self) -> float:
        """The test that the runs at the best setting give what the others predict."""
        near = self._near(self.fit.layout.settings)
        return residuals.best_single_p(self.fit, near[:, None].astype(float))

    @cached_property
    def _matters(self) -> bool:
        """Precise runs can reject a model that predicts every one of them well within ε."""
        fit = self.fit.flexed
        return (
            not self.skipped
            and fit.has_residuals
            and bool(np.abs(residuals.misses(fit)).max() > MATTERS * self.tolerance)
        )

    @property
    def _effort(self) -> int:
        return _HARDER if self._matters and self.finding[0] < DOUBTED else 1

    @property
    def _wanted(self) -> float:
        """Terms that are weighed must be seen twice as well while they lead, and then no more."""
        if self.fit.trusted:
            return SEEN * self._effort
        return 0.0 if self.fit.smooth else 2 * SEEN

    def _blind(self, layout: Layout) -> bool:
        return bool(np.any(self.shapes.seen(layout) < self._wanted))

    def _odd(self, layout: Layout) -> list[int]:
        lone = self.lone_outlier
        return [] if lone is None or self.repeats(layout, lone).sum() > 1 else [lone]

    def _short_at_best(self, layout: Layout) -> int:
        if self._runnable_best is None:
            return 0
        # A run that is alone in its block measures nothing else.
        alone = np.bincount(layout.blocks)[layout.blocks] == 1
        counted = self._near(layout.settings) & ~(alone & self.fit.model.has_levels)
        return max(0, min(self._effort, 2) - int(counted.sum()))

    def _near(self, settings: Array) -> Mask:
        """Which settings are the best but for rounding, or close and predicted to be as good."""
        if self.best is None:
            return np.zeros(len(settings), dtype=bool)
        gaps = self.gaps(settings, self.best).max(axis=1)
        losses = np.abs(self.fit.predict(settings) - self.fit.predict(self.best[None]))
        return np.asarray(
            (gaps < SAME_SETTING) | ((gaps < _NEAR_THE_BEST) & (losses <= self.tolerance / 2))
        )

    @cached_property
    def _runnable_best(self) -> Array | None:
        """The best setting with few decimals, unless it is a target that cannot be run."""
        if self.best is None or self.surface.outside(self.best[None])[0]:
            return None
        return self._cleaned(self.surface.space.arms.geometry.locate(self.best[None])[0][0])

    def _cleaned(self, point: Array) -> Array:
        geometry = self.surface.space.arms.geometry
        return np.asarray(clean_settings(geometry, self.shapes.factors, point[None], 2)[0])

    def _further(self) -> Array:
        settings, terms = self.fit.layout.settings, self.shapes.further
        if terms is None:
            return settings[:, :0]
        # Runs that just miss an equality must not pass for information across it.
        if (frame := self.surface.space.arms.geometry.frame).dim < terms.dim:
            return monomials(frame.from_user(settings)[0], terms.degree)
        return terms(self.shapes.coded(settings))
