"""A study's responses, each fitted to the runs that have it, and the answer that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.inference.at_once import InquiryAtOnce, Separate
from pmca_sdp.inference.averaged import holes
from pmca_sdp.inference.averaged.sampled import Sampled
from pmca_sdp.inference.best import BestInquiry
from pmca_sdp.inference.inquiry import Answering, Inquiry
from pmca_sdp.inference.state import State, answering_of
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import asks_for_the_best, link_of, responses_of
from pmca_sdp.problem.tolerances import TERMS_COUNT
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.records import Run, block_names, layout_of, results_of, trials_of


class Joint:
    """`results` has a row for each run and a column for each response, with NaN where it lacks one.

    Settings here are encoded.
    """

    def __init__(
        self,
        surface: Surface,
        layout: Layout,
        results: Array,
        options: Options,
        nuisances: Mapping[str, Array] | None = None,
        earlier: Joint | None = None,
        trials: Mapping[str, Array] | None = None,
    ) -> None:
        """`nuisances` replace those of some fits. With `earlier`, that one's answer is judged.

        `trials` has each run's entry in the columns that the problem names for them.
        """
        self.surface, self.layout, self.results, self.options = surface, layout, results, options
        self._earlier, self.told = earlier, ~np.isnan(results)
        self.trials = trials or {}
        self.fits = [
            Fit(
                surface,
                self._layout_for(name).only(told),
                name,
                column[told],
                options,
                (nuisances or {}).get(name),
            )
            for name, column, told in zip(
                responses_of(surface.problem), results.T, self.told.T, strict=True
            )
        ]

    def _layout_for(self, name: str) -> Layout:
        if not (link := link_of(self.surface.problem, name)).counts:
            return self.layout
        given = self.trials[link.trials] if isinstance(link.trials, str) else link.trials
        return replace(self.layout, weights=given * np.ones(len(self.layout)))

    @staticmethod
    def of(surface: Surface, runs: Sequence[Run], options: Options) -> Joint:
        """The fits to the runs that have a response and are not withdrawn."""
        problem, done = surface.problem, [run for run in runs if run.state == DONE]
        layout = layout_of(done, problem.arms.factors, block_names(runs))
        results, trials = results_of(done, responses_of(problem)), trials_of(done, problem)
        return Joint(surface, layout, results, options, trials=trials)

    def allowing_for(self, fit: Fit, nuisance: Array) -> Joint:
        """What is said of the same answer, if one response has these other effects."""
        given = self.surface, self.layout, self.results, self.options
        return Joint(*given, {fit.name: nuisance}, self, self.trials)

    def without(self, out: Mask) -> Joint:
        """What is said of the same answer without some results: a mask of runs, or of cells."""
        results = np.where(out.reshape(len(out), -1), np.nan, self.results)
        left = np.asarray(~np.isnan(results).all(axis=1))
        given = self.surface, self.layout.only(left), results[left], self.options
        return Joint(*given, None, self, {name: each[left] for name, each in self.trials.items()})

    def on(self, surface: Surface) -> Joint:
        """What is said of the same answer, if the responses have another surface's links."""
        return Joint(surface, self.layout, self.results, self.options, None, self, self.trials)

    @property
    def estimable(self) -> bool:
        """Whether the runs determine the model of every response."""
        return all(fit.belief.estimable for fit in self.fits)

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit rules out any more steps on a model of this size."""
        return self.fits[0].out_of_time

    @property
    def weakest(self) -> Fit:
        """The fit that lacks the most, or else has the fewest runs. Plans add to its runs."""
        return min(
            self.fits, key=lambda fit: (fit.basis.shape[1] * (not self.estimable), fit.spare)
        )

    @cached_property
    def residuals(self) -> Array:
        """Each fit's, in the shape of `results`, with zero for a result that is missing."""
        residuals = np.zeros(self.results.shape)
        for k, fit in enumerate(self.fits):
            residuals[self.told[:, k], k] = fit.flexed.residuals
        return residuals

    # The terms

    @cached_property
    def state(self) -> State:
        """What a stopping rule judges: the answer under the terms, wherever it came from."""
        known = self._inquiry([fit.posterior for fit in self.fits])
        first, targets = self.fits[0].posterior, self.surface.space.targets
        if self.surface.problem._link.bends and known.decisive and not self._lacks_a_setting(known):
            first = first.for_answer(targets(np.atleast_2d(known.answer)))
            known = self._inquiry([first, *(fit.posterior for fit in self.fits[1:])])
        return State(known)

    @staticmethod
    def _lacks_a_setting(known: Inquiry) -> bool:
        return isinstance(known, InquiryAtOnce) and known.infeasible

    def _inquiry(self, posteriors: Sequence[Posterior]) -> Inquiry:
        surface, held, options = self.surface, self._held, partial(self.options.share, 0.7)
        if held is None and self.averaged is not None:
            held = self.averaged.answer
        if asks_for_the_best(surface.problem):
            answering = answering_of(surface, None) if held is None else self._holding(held[0])
            return BestInquiry(posteriors[0], answering, options)
        separate = self._separate(posteriors)
        if held is None:
            return InquiryAtOnce(separate, answering_of(surface, None), options).or_infeasible()
        if not asked_by(surface.problem).names_a_setting:
            return InquiryAtOnce(separate, Answering(given=held), options)
        answering = self._holding(held[0]) if len(held) else Answering()
        return InquiryAtOnce(separate, answering, options, infeasible=not len(held))

    def _holding(self, point: Array) -> Answering:
        geometry, factors = self.surface.space.targets.geometry, self.surface.problem.arms.factors
        return answering_of(self.surface, factors.decode(geometry.to_user(point[None])[0]))

    @property
    def _held(self) -> Array | None:
        return (
            None if self._earlier is None or not self._earlier.estimable else self._earlier.answer
        )

    @property
    def known(self) -> Inquiry:
        """The question under the fits."""
        return self.state.whitened

    @property
    def at_once(self) -> InquiryAtOnce:
        """The same, for any question but the plain best."""
        assert isinstance(self.known, InquiryAtOnce)
        return self.known

    def _separate(self, posteriors: Sequence[Posterior]) -> Separate:
        incomplete = np.asarray(~self.told.all(axis=1))
        if not incomplete.any():
            problem = self.surface.problem
            alike = problem.block_effects != "random" and not any(f.link.counts for f in self.fits)
            return Separate(posteriors, self.residuals, alike=alike)

        def common() -> Separate:
            other = self.without(incomplete)
            return other._separate([fit.posterior for fit in other.fits])

        return Separate(posteriors, self.residuals, common, alike=False)

    # The average

    @property
    def terms_weight(self) -> float | None:
        """The least chance that a response's terms are right, once each has one."""
        weights = [fit.terms_weight for fit in self.fits]
        return None if None in weights else min(weight or 0.0 for weight in weights)

    @property
    def smooth(self) -> bool:
        """Whether the answer comes from the average, since some response's terms have lost."""
        return self.terms_weight is not None and any(fit.smooth for fit in self.fits)

    @property
    def averages(self) -> bool:
        """Whether a stop must allow for more than the terms' own posterior does."""
        random = self.surface.problem.block_effects == "random"
        return random or any(fit.link.bends or not fit.trusted for fit in self.fits)

    @cached_property
    def sampled(self) -> Sampled | None:
        """The answer under the averages, if they are needed and every response has one."""
        if not self.averages or None in (averages := [fit.average for fit in self.fits]):
            return None
        problem, held = self.surface.problem, self._held
        if held is None and not self.smooth:
            held = self.answer
        elif held is None and not isinstance(problem.recommendation, str):
            held = self.surface.located(problem.recommendation)[0][None]
        inside = (self._earlier or self).keeps if problem.question == "region" else None
        return Sampled(self.surface, list(filter(None, averages)), held, inside)

    @property
    def averaged(self) -> Sampled | None:
        """That, if it is where the answer comes from."""
        return self.sampled if self.smooth else None

    # The answer

    @property
    def pool(self) -> Array:
        """For any question but the plain best: points u over the targets, and around the answer."""
        return self.at_once.pool if self.averaged is None else self.averaged.pool[0]

    def keeps(self, settings: Array) -> Mask:
        """Which settings keep every limit, as fitted."""
        kept = np.ones(len(settings), dtype=bool)
        for fit in self.fits:
            if fit.limit is not None:
                (lower, upper), means = fit.limit._ends, fit.predict(settings)
                kept &= (lower <= means) & (means <= upper)
        return kept

    @property
    def decisive(self) -> bool:
        """Whether there is a posterior by which to judge an answer."""
        return all(fit.belief.decisive for fit in self.fits)

    @property
    def answer(self) -> Array:
        """Its points u. A region has none, and neither has "infeasible"."""
        if self.averaged is not None:
            return self.averaged.answer
        points = np.atleast_2d(self.known.certified)
        return points[:0] if self.infeasible else points

    @property
    def infeasible(self) -> bool:
        """Whether a setting is sought, and a search finds none that keeps the limits as fitted."""
        if self.averaged is not None:
            return self.averaged.infeasible
        return self._lacks_a_setting(self.known)

    @property
    def found(self) -> Array | None:
        """The answer by local search, if it is one setting."""
        return self.certified if self.smooth else self._setting(np.atleast_2d(self.known.answer))

    @property
    def certified(self) -> Array | None:
        """The same for the answer that the evidence is about."""
        return self._setting(self.answer) if self.estimable else None

    def _setting(self, points: Array) -> Array | None:
        if not (self.estimable and asked_by(self.surface.problem).names_a_setting and len(points)):
            return None
        return np.asarray(self.surface.space.targets.geometry.to_user(points)[0])

    @property
    def seems_right(self) -> bool:
        """Whether no search finds the answer wrong as fitted."""
        if self.averaged is not None:
            return self.averaged.seems_right
        return self.known.seems_right

    def meets(self, rule: Stopping, delta: float, roughly: bool = False) -> bool:
        """Whether the rule is met under the terms, while they count, and the averaged risk is low.

        With `roughly`, the rule need only be promising.
        """
        if not self.estimable or (self.smooth and not self.is_safe(delta)):
            return False
        ask = rule.promising if roughly else rule.should_stop
        return (not self.terms_count or ask(self.state, delta)) and self.is_safe(delta)

    @property
    def terms_count(self) -> bool:
        """Whether the terms keep so much weight that the stopping rule must be met under them."""
        return not self.smooth or (self.terms_weight or 0.0) >= TERMS_COUNT

    def waits_for_the_average(self, rule: Stopping, delta: float) -> bool:
        """Whether it is the averaged risk that keeps the study from a stop, more than the rule."""
        if self.smooth:
            return not (self.is_safe(delta) and self.terms_count)
        return self.decisive and rule.promising(self.state, delta) and not self.is_safe(delta)

    def is_safe(self, delta: float) -> bool:
        """Whether the averaged risk is at most δ/2. Without one, the checks bar a stop."""
        return self.sampled is None or self.sampled.risk <= delta / 2

    @property
    def is_weighed(self) -> bool:
        """Whether every average that a stop needs is at hand, and whole."""
        if self.sampled is None:
            return not self.averages
        return not any(average.cut_short for average in self.sampled.averages)

    def lacking_runs(self, layout: Layout) -> Array:
        """The settings to add to these runs before the smooth alternative's risk is believed."""
        if self.averaged is not None:
            return holes.lacking_runs(self.averaged, layout.settings)
        return layout.settings[:0]
