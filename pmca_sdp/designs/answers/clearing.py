"""`recommendation = "best"` under limits: a right answer that stands clear of its alternatives.

On a limit, or a whole ε below the best, τ* is infinite. The least τ* lies between, often where
half of ε is given up. The search is local, so the result's interval is for the ζ that it ends at.
"""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.designs.answers.search import AnswerSearch
from pmca_sdp.designs.answers.sensitivity import log_slope
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import WORKING_MARGIN
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.sets.pieces.lattice import Lattice

# The relative accuracy of τ* while comparing starts, and in the descent.
_ROUGH, _FINE = 2e-2, 1e-3
# An earlier answer may be this much worse than a new start, since a descent will follow.
_ABOUT = 0.3
# The most starts to compare: on a list, and elsewhere.
_MOST_LISTED, _MOST_STARTS = 200, 8


def clear_answer(checker: Checker, options: Options) -> Array:
    """The encoded setting with the least τ* that a search finds."""
    question = checker.question
    assert isinstance(question, Feasible)
    if (point := clear_point(checker, options)) is None:
        # The greedy answer's own check says why none will do.
        return question.setting()
    if (origin := question.specification.origin) is not None and np.array_equal(point, origin):
        return np.zeros(checker.problem.arms.terms.dim)
    return question.member(point)


def clear_point(checker: Checker, options: Options, earlier: Array | None = None) -> Array | None:
    """The same as a point u, or None if the search finds no answer that is clearly right.

    Many answers may tie. So it goes on from an `earlier` one, if that is about as good as any.
    """
    question, geometry = checker.question, checker.space.targets.geometry
    assert isinstance(question, Feasible)
    starts, limits = question.promising(), question.specification
    starts = starts[limits.clearance(starts) > limits.doubt(geometry.tolerance)]
    if not len(starts) or not len(starts := starts[question.slack(starts) > limits.doubt(0.0)]):
        return None
    if question.alternatives(starts[0], geometry.tolerance).empty:
        return np.asarray(starts[0])
    starts = starts[np.argsort(-question.slack(starts), kind="stable")]
    gamma = Gamma(Information.on(checker.space), question.alternatives(starts[0]))
    search = _Clearing(checker, gamma, starts[0], replace(options.aside(), sdp=False))
    listed = geometry.listed is not None
    if listed:
        search.compare(starts[:_MOST_LISTED], max(options.tol * 10, _FINE / 100))
    else:
        search.compare(distinct(starts, search.step / 2)[:_MOST_STARTS], _ROUGH)
    held = None if earlier is None else search.tried(earlier, _FINE)
    if (
        earlier is not None
        and held
        and held[2] < search.value * (1 + (_ROUGH if listed else _ABOUT))
    ):
        search.best, search.value = earlier, held[2]
    if isinstance(geometry, Lattice) and any(dial.ordered for dial in geometry.levels.dials):
        search.descend(search.best, search.step, _FINE, geometry.relaxed)
    if not listed:
        search.descend(search.best, search.step, _FINE)
    return search.best


class _Clearing(AnswerSearch):
    def __init__(self, checker: Checker, gamma: Gamma, first: Array, options: Options) -> None:
        assert isinstance(checker.question, Feasible)
        self.question, self._slack = checker.question, float(checker.question.slack(first[None])[0])
        super().__init__(checker, gamma, first, math.inf, options)
        steepness = float(np.linalg.norm(self.question.slack_gradient(first)))
        #: About a third of the way from the first answer to a wrong one.
        self.step = min(self._slack / max(steepness, 1e-300), 0.5) / 3

    def compare(self, starts: Array, accuracy: float) -> None:
        """Solve at each start, as far as it takes to show that an earlier one is better."""
        for start in starts:
            if self.options.expired:
                break
            self.tried(start, accuracy, enough=self.value)

    def alternatives(self, zeta: Array) -> Alternatives | None:
        clear = self.question.slack(zeta[None])[0] > WORKING_MARGIN * self._slack
        return self.question.alternatives(zeta) if clear else None

    def shortfall(self, point: Array) -> tuple[float, Array]:
        slack, gradient = self.question.slack(point[None])[0], self.question.slack_gradient(point)
        return 1 - slack / self._slack, -gradient / self._slack

    def gradient(self, gamma: Gamma, zeta: Array, draft: Draft) -> Array:
        root = gamma.root_of(gamma.information.of(draft.arms, draft.weights))
        used, step = draft.nu > 1e-5 * draft.nu.max(), 1e-5 * self.step
        held = gamma.apart(draft.challengers[used]), draft.nu[used], root, self.options
        ends = (
            [self.question.alternatives(zeta + sign * move) for sign in (-1, 1)]
            for move in step * np.eye(len(zeta))
        )
        return np.array([log_slope(before, after, *held) / (2 * step) for before, after in ends])
