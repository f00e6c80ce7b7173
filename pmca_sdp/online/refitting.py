"""A learner's runs, for a model that must be fitted anew as they come. Settings here are encoded.

A plain learner rotates each run into its posterior and forgets it. Under a link, ε depends on the
answer, and the weights of counts on the fit. So those are renewed whenever the runs have grown by a
twentieth, and a run in between counts as the latest fit would have it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import UNLIMITED
from pmca_sdp.problem.problem import Problem, links_of, responses_of

_RENEWED = 1.05
# A run between two fits has the weight of an η that is no further out than this.
_FURTHEST = 20.0


def check_for_a_learner(problem: Problem) -> None:
    """Refuse what only a study's sheets can tell."""
    if problem.block_effects == "random":
        raise InputError("block: a learner knows no blocks, so random ones need a study")
    for link in (link for link in links_of(problem) if link.counts):
        if problem.limits:
            raise InputError(f"limits: with {link.declared} they need a study, and not a learner")
        if isinstance(link.trials, str):
            raise InputError(
                f"trials: a learner needs their number, in place of the column `{link.trials}`"
            )
    if problem.trust_model is False and problem.question == "region":
        raise InputError(
            'trust_model: a learner finds a "region" only by its terms; a study can weigh them'
        )


class Ledger:
    """Each run's setting, and its responses as they were told."""

    def __init__(self, surface: Surface) -> None:
        self._problem, self._links, self._due = surface.problem, links_of(surface.problem), 0.0
        self._keeps = any(link.counts for link in self._links) or self._problem.trust_model is False
        self._settings: list[Array] = []
        self._results: list[Sequence[float]] = []

    def __len__(self) -> int:
        return len(self._results)

    @property
    def runs(self) -> tuple[Layout, Array]:
        """Where they were made, and a row of results for each."""
        settings = np.reshape(self._settings, (len(self), self._problem.arms.terms.dim))
        return Layout.of(settings, 0), np.reshape(self._results, (len(self), len(self._links)))

    def told(self, known: Inquiry, runs: Sequence[tuple[Array, Sequence[float]]]) -> Inquiry:
        """The inquiry with more runs. Raises if one is impossible, and then keeps none."""
        for k, (setting, results) in enumerate(runs):
            for name, link, result in zip(
                responses_of(self._problem), self._links, results, strict=True
            ):
                if (cause := link.fault(result, float(link.trials))) is not None:
                    place = f"[{k}]" * (len(runs) > 1) + f".{name}" * (len(results) > 1)
                    raise InputError(f"response{place}: {cause}")
            known = self._after(known, setting, results)
        if self._keeps:
            self._settings += [setting.copy() for setting, _ in runs]
            self._results += [results for _, results in runs]
        if not self._problem._link.bends or known.posterior.runs < self._due:
            return known
        self._due = _RENEWED * known.posterior.runs
        return self.renewed(known, known.surface)

    def _after(self, known: Inquiry, setting: Array, results: Sequence[float]) -> Inquiry:
        link, posterior = self._links[0], known.posterior
        if not link.counts:
            return known.after(
                setting,
                [float(each.linear(y)) for each, y in zip(self._links, results, strict=True)],
            )
        linear = float(posterior.predict(known.surface.placement.of_run(setting)[None])[0])
        trials = float(link.trials)
        weight = trials * float(link.slope(np.clip(linear, -_FURTHEST, _FURTHEST)))
        working = linear + (results[0] - trials * float(link.mean(linear))) / weight
        # `after` takes a run of weight 1, and brings the pools up to date.
        return known.after(setting, [linear])._under(posterior.after(setting, working, weight))

    def renewed(self, known: Inquiry, surface: Surface) -> Inquiry:
        """The same inquiry with its counts fitted anew on this surface, and with its answer's ε."""
        if (link := self._links[0]).counts:
            layout, results = self.runs
            trials = Layout(
                layout.settings, layout.blocks, np.full(len(layout), float(link.trials))
            )
            fit = Fit(
                surface,
                trials,
                self._problem.response,
                results[:, 0],
                UNLIMITED,
                layout.settings[:, :0],
            )
            known = known._under(replace(fit.posterior, epsilon=known.posterior.epsilon))
        if not known.decisive:
            return known
        targets = surface.space.targets
        return known._under(known.posterior.for_answer(targets(np.atleast_2d(known.answer))))
