"""A study's responses, each fitted to the runs that have it, and the answer that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.inference.at_once import InquiryAtOnce, Separate
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.state import State, answering_of, inquiry_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import asks_for_the_best, responses_of
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import Run, block_names, layout_of, results_of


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
    ) -> None:
        """`nuisances` replace those of some fits. With `earlier`, that one's answer is judged."""
        self.surface, self.layout, self.results, self.options = surface, layout, results, options
        self._earlier, self.told = earlier, ~np.isnan(results)
        self.fits = [
            Fit(
                surface, layout.only(told), name, column[told], options, (nuisances or {}).get(name)
            )
            for name, column, told in zip(
                responses_of(surface.problem), results.T, self.told.T, strict=True
            )
        ]

    @staticmethod
    def of(surface: Surface, runs: Sequence[Run], options: Options) -> Joint:
        """The fits to the runs that have a response and are not withdrawn."""
        problem, done = surface.problem, [run for run in runs if run.state == DONE]
        layout = layout_of(done, problem.arms.factors, block_names(runs))
        return Joint(surface, layout, results_of(done, responses_of(problem)), options)

    def allowing_for(self, fit: Fit, nuisance: Array) -> Joint:
        """What is said of the same answer, if one response has these other effects."""
        given = self.surface, self.layout, self.results, self.options
        return Joint(*given, {fit.name: nuisance}, self)

    def without(self, out: Mask) -> Joint:
        """What is said of the same answer without some results: a mask of runs, or of cells."""
        results = np.where(out.reshape(len(out), -1), np.nan, self.results)
        left = np.asarray(~np.isnan(results).all(axis=1))
        return Joint(self.surface, self.layout.only(left), results[left], self.options, None, self)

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
            residuals[self.told[:, k], k] = fit.residuals
        return residuals

    @cached_property
    def state(self) -> State:
        """What a stopping rule judges."""
        surface, earlier = self.surface, self._earlier

        def options() -> Options:
            return self.options.share(0.7)

        if asks_for_the_best(surface.problem):
            held = None if earlier is None else earlier.certified
            setting = None if held is None else surface.problem.arms.factors.decode(held)
            return State(inquiry_of(self.fits[0].posterior, setting, options))
        if earlier is not None:
            return State(earlier.at_once.held(self._separate()))
        own = InquiryAtOnce(self._separate(), answering_of(surface, None), options)
        return State(own.or_infeasible())

    @property
    def known(self) -> Inquiry:
        """The question under the fits."""
        return self.state.whitened

    @property
    def at_once(self) -> InquiryAtOnce:
        """The same, for any question but the plain best."""
        assert isinstance(self.known, InquiryAtOnce)
        return self.known

    @property
    def infeasible(self) -> bool:
        """Whether a setting is sought, and a search finds none that keeps the limits as fitted."""
        return isinstance(self.known, InquiryAtOnce) and self.known.infeasible

    @property
    def found(self) -> Array | None:
        """The answer by local search, if it is one setting."""
        return self._setting(self.known.answer) if self.estimable else None

    @property
    def certified(self) -> Array | None:
        """The same for the answer that the evidence is about."""
        return self._setting(self.known.certified) if self.estimable else None

    def _setting(self, answer: Array) -> Array | None:
        geometry = self.surface.space.targets.geometry
        return np.asarray(geometry.to_user(answer[None])[0]) if answer.ndim == 1 else None

    def _separate(self) -> Separate:
        posteriors, partial = [fit.posterior for fit in self.fits], ~self.told.all(axis=1)
        if not partial.any():
            return Separate(posteriors, self.residuals)
        return Separate(
            posteriors, self.residuals, lambda: self.without(np.asarray(partial))._separate()
        )
