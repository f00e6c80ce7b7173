"""What a simulation measures at its checkpoints, against the true responses."""

import math
from typing import Any

import numpy as np

from pmca_sdp.designs.answers.clearing import clear_answer
from pmca_sdp.designs.checking import Checker, best_level, posed
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.inference.averaged.sampled import Sampled
from pmca_sdp.inference.events import EventsInquiry
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.numerics.decomposition import factor, inverse_root
from pmca_sdp.numerics.dense import eigen
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import UNLIMITED, Options
from pmca_sdp.problem.problem import Problem, goal_sign, recommends, with_room
from pmca_sdp.questions.alternatives import Alternatives, HalfSpaces
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.region import WhereKept
from pmca_sdp.questions.rivals import Rivals


class Logbook:
    """Γ* is taken at the answer to which the recommendation rule tends. `spent` sums the costs.

    Under limits many answers may tie. The learner's own then counts, if it is right and better.
    """

    def __init__(self, pool: Pool, problem: Problem, recommendation: Any, options: Options) -> None:
        if recommendation is not None:
            named = None if hasattr(recommendation, "recommend") else recommendation
            problem = problem.replace(recommendation=named)
        checker = Checker.of(problem, options)
        self.question = self._judge = question = checker.question
        #: Under a link, η at the best target. The judge has the ε that is exact from there.
        self._level = best_level(question) if problem._link.bends else 0.0
        if problem._link.bends:
            room = float(problem._link.room(self._level, -goal_sign(problem) * problem.epsilon))
            self._judge = posed(with_room(problem, room), checker.space, options)
        if not recommends(problem, "best") or not question.names_a_setting:
            answer = question.setting()
        elif isinstance(question, Feasible):
            answer = clear_answer(checker, options)
        else:
            answer = problem.arms.factors.encode(solve_with(problem, "auto", options)._settings)
        self._searched = isinstance(question, Feasible) and recommends(problem, "best")
        self.pool, self.truth, self.spent = pool, checker.gamma(answer).alternatives, 0.0
        matrix = self.truth.targets.matrix
        #: The true θ in ψ.
        self._theta = np.linalg.lstsq(matrix[:, 1:].T, question.response.slope[1:])[0].astype(float)
        #: The sums of V(πₜ) and of the runs' own V, but for the latest rounds, which wait in lists.
        self._totals = np.zeros((2, len(matrix), len(matrix)))
        self._drawn: list[Array] = []
        self._chosen: list[Array] = []
        self.rows: list[tuple[int, float, float, float, Array, float]] = []

    def add(self, row: Array, moment: Array | None) -> None:
        """Count a run, and the V of the distribution that it was drawn from, if any."""
        if moment is None:
            self._chosen.append(row)
        else:
            self._drawn.append(row)
            self._totals[0] += moment
        if len(self._drawn) + len(self._chosen) >= 1000:
            self._sum_up()

    def measure(self, t: int, known: Inquiry, averaged: Sampled | None) -> None:
        """Add a row for this round. The answer is that of `averaged`, if it has one."""
        log_error = known.log_one_challenger if known.decisive else 0.0
        self._sum_up()
        truths: list[Alternatives] = [self.truth]
        if self._searched and isinstance(known, EventsInquiry) and known.decisive:
            own = (known.aimed, known.answer)
            truths += [self.question.alternatives(u) for u in own if self.question.is_right(u)]
        gamma = played = min(self._gamma(truth, self._totals[0]) for truth in truths)
        if not np.array_equal(*self._totals):
            played = min(self._gamma(truth, self._totals[1]) for truth in truths)
        factors, regret = self.question.problem.arms.factors, math.nan
        setting = np.full(len(factors), math.nan)
        if self.question.names_a_setting:
            point, found = known.answer, known.found_pick[0]
            if averaged is not None and len(averaged.answer):
                point, found = (
                    averaged.answer[0],
                    self.truth.targets.geometry.to_user(averaged.answer)[0],
                )
            setting, regret = factors.decode(found), self._in_own_units(self.question.regret(point))
        self.rows.append((t, gamma, played, log_error, setting, regret))

    def _in_own_units(self, regret: float) -> float:
        problem = self.question.problem
        means = problem._link.mean([self._level, self._level - goal_sign(problem) * regret])
        return float(abs(means[0] - means[1]))

    def is_right(self, known: Inquiry, averaged: Sampled | None) -> bool:
        """Whether a learner's answer is right."""
        if averaged is not None:
            points = averaged.answer
            return bool(len(points)) and self._judge.is_right(
                points[0] if self.question.names_a_setting else points
            )
        if isinstance(self.question, WhereKept) and isinstance(known.question, Limited):
            return self.question.accepts(known.question.specification)
        return self._judge.is_right(known.certified)

    def _sum_up(self) -> None:
        for rows, totals in ((self._chosen, self._totals), (self._drawn, self._totals[1])):
            if rows:
                totals += np.transpose(rows) @ np.array(rows)
                rows.clear()

    def _gamma(self, truth: Alternatives, total: Array) -> float:
        pool = self.pool
        if truth.empty:
            return 0.0
        quickly = pool.is_ball and truth.floor > 0
        if isinstance(truth, Rivals) and quickly and len(rows := _root(total / self.spent)):
            known = rows, truth.targets(truth.answer), self._theta, truth.response.epsilon
            return quick.score_of(*known, quick.argmax_score(pool.side, *known)[1])
        rows, null = inverse_root(factor(total / self.spent))
        if truth.floor <= 0 or (len(null) and self._highest(truth, null) > 1e-12):
            return math.inf
        return self._highest(truth, rows)

    def _highest(self, truth: Alternatives, rows: Array) -> float:
        if isinstance(truth, HalfSpaces):
            return self.pool.top(truth.score(rows)).value
        score, search = truth.under(rows)
        return float(score(search(truth.nowhere[None][:0], UNLIMITED)).max(initial=0.0))


def _root(matrix: Array) -> Array:
    """Rows B with BᵀB the inverse; none unless the matrix is clearly regular."""
    values, vectors = eigen(matrix)
    return vectors / np.sqrt(values)[:, None] if values[0] > 1e-8 * values[-1] else vectors[:0]
