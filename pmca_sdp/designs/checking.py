"""The certificate on settings as users see them. Solving and verifying both end here."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pmca_sdp.designs.criteria.criterion import Certifiable, Criterion, Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles.optimum import Interval
from pmca_sdp.oracles.whitening import Space, true_space
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, goal_sign, recommends, true_reward, with_room
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.questions.limits import BestWithinLimits
from pmca_sdp.questions.question import Question
from pmca_sdp.results.records import Witness
from pmca_sdp.sets.geometry import Geometry


class OutsideError(InputError):
    """A point that should lie in a set does not."""


class UnplacedError(InputError):
    """Rounding alone may be what puts a point in a set."""


@dataclass(frozen=True, eq=False)
class Examiner:
    """A problem's space, in which any criterion's designs and witnesses are placed and checked."""

    problem: Problem
    space: Space

    def design(self, draft: Draft) -> tuple[Array, Array]:
        """A draft's settings and shares of the runs, heaviest first."""
        runs = self.space.effort.running(draft.arms, draft.weights)
        order = np.argsort(-runs, kind="stable")
        points, known = self.space.arms.geometry.members(draft.arms[order])
        weights = runs[order][known]
        if not weights.any():
            raise UnplacedError("rounding decides whether any point of the design is in the set")
        return frozen(points[known]), frozen(weights / weights.sum())

    def witness(self, criterion: Criterion, zeta: Array, draft: Draft) -> Witness:
        """A draft's witness in the user's units."""
        challengers, nu, h = criterion.evidence(draft)
        challengers, events = criterion.apart(challengers)
        if len(challengers):
            challengers, known = self.space.targets.geometry.members(challengers)
            challengers, h = challengers[known], h[np.repeat(known, len(h) // len(nu))]
            nu, events = nu[known], events and tuple(compress(events, known))
        else:
            challengers = np.empty((0, self.problem.arms.terms.dim))
        h = h / (np.linalg.norm(h, axis=1).max(initial=0.0) or 1.0)
        witness = Witness(zeta, frozen(challengers), frozen(nu / nu.sum()), h, events=events)
        with_rest = not criterion.compares or self.problem.arms.features == "tabulated"
        return self.space.in_witness(h, witness, with_rest)

    def upper(
        self, criterion: Certifiable, points: Array, weights: Array, request: Request
    ) -> Interval:
        """The value of the design with these settings."""
        located, distance = self._within(self.space.arms.geometry, points, "the design's point")
        used = weights > 0
        weights = criterion.information.effort.spending(
            located[used], weights[used] / weights.sum()
        )
        rows = criterion.information.of(located[used], weights)
        support = (
            rows
            / np.sqrt(np.pad(weights, (len(rows) - len(weights), 0), constant_values=1))[:, None]
        )
        return criterion.upper(rows, request, distance, support)

    def lower(self, criterion: Certifiable, witness: Witness, request: Request) -> Interval:
        """The lower bound on the best value that a witness proves."""
        located, h, distance = self._placed(criterion, witness)
        h /= np.abs(h).max(initial=0.0) or 1.0
        return criterion.lower(located, witness.nu, h, request, distance)

    def dual_value(self, criterion: Certifiable, witness: Witness) -> float:
        """An upper bound on a witness's dual value, at the scale of its own h."""
        located, h, distance = self._placed(criterion, witness)
        return criterion.dual_value(located, witness.nu, h, distance)[1]

    def _placed(self, criterion: Criterion, witness: Witness) -> tuple[Array, Array, float]:
        geometry = self.space.targets.geometry
        located, distance = self._within(geometry, witness.challengers, "challenger")
        return criterion.together(located, witness.events), self.space.of_witness(witness), distance

    def hints(self, criterion: Criterion, witness: Witness) -> Array:
        """A witness's challengers, as starts for a search. One that is not placed is left out."""
        geometry, settings = self.space.targets.geometry, witness.challengers
        points = geometry.locate(settings)[0] if len(settings) else np.empty((0, geometry.dim))
        return reached(criterion.together(points, witness.events))

    def _within(self, geometry: Geometry, settings: Array, what: str) -> tuple[Array, float]:
        if len(settings) == 0:
            return np.empty((0, geometry.dim)), 0.0
        points, distances = geometry.locate(settings)
        worst = int(np.argmax(distances))
        if not distances[worst] <= geometry.tolerance:
            raise OutsideError(
                f"{what} {self.problem.arms.factors.describe(settings[worst])} is outside the set"
            )
        return points, float(distances[worst]) + self._uncertainty(geometry, points, settings, what)

    def _uncertainty(self, geometry: Geometry, points: Array, settings: Array, what: str) -> float:
        distance = geometry.uncertainty(points, settings)
        if math.isinf(distance):
            doubts = [
                geometry.uncertainty(u[None], x[None])
                for u, x in zip(points, settings, strict=True)
            ]
            shown = self.problem.arms.factors.describe(settings[np.argmax(doubts)])
            raise UnplacedError(f"rounding decides whether {what} {shown} is in the set")
        return distance


@dataclass(frozen=True, eq=False)
class Checker(Examiner):
    """A problem's space, and its question under the true response.

    Under a link, the question has the least ε that the link gives at any answer that it may have.
    """

    question: Question

    @staticmethod
    def of(problem: Problem, options: Options) -> "Checker":
        """Prepare the sets, and pose the question."""
        space = true_space(problem, options)
        question = posed(problem, space, options)
        if problem._link.bends:
            room = problem._link.least_room(
                *answer_levels(question), goal_sign(problem) * problem.epsilon
            )
            question = posed(with_room(problem, room), space, options)
        return Checker(problem, space, question)

    def candidates(self) -> Array:
        """Every setting of a finite set of targets that may be ε-optimal, the best first."""
        geometry, response = self.space.targets.geometry, self.question.response
        assert geometry.listed is not None
        values = response(geometry.listed)
        doubt = CLEAR * response.response_error(geometry.tolerance)
        least = self.question.top.value - response.epsilon - doubt
        kept = np.flatnonzero(values >= (least if response.epsilon else values.max()))
        return geometry.to_user(geometry.listed[kept[np.argsort(-values[kept], kind="stable")]])

    def gamma(self, answer: Array) -> Gamma:
        """Γ* for an answer: the setting ζ, or a row for each of several."""
        return Gamma(Information.on(self.space), self.question.alternatives(*self.located(answer)))

    def located(self, zeta: Array) -> tuple[Array, float]:
        """An answer as points u, and how far each may be from a true member of the set."""
        if zeta.ndim == 2:
            return self._within(self.space.targets.geometry, zeta, "the answer's setting")
        point, distance = self.question.response.locate(zeta)
        geometry = self.space.targets.geometry
        if not distance <= geometry.tolerance:
            raise OutsideError(f"ζ = {self.problem.arms.factors.describe(zeta)} is outside the set")
        return point, distance + self._uncertainty(geometry, point[None], zeta[None], "ζ")


def posed(problem: Problem, space: Space, options: Options) -> Question:
    """A problem's question under its true response."""
    kind = asked_by(problem)
    return kind(problem, kind.true_response(problem, space), options.share(0.4))


def best_level(question: Question) -> float:
    """η at the best target that is allowed."""
    best = question.top.point[None]
    if isinstance(question, BestWithinLimits) and len(question.peaks):
        best = question.peaks[:1]
    return float(true_reward(question.problem)(question.response.targets.geometry.to_user(best))[0])


def answer_levels(question: Question) -> tuple[float, float]:
    """The least and the greatest η of the answers that a problem may be given."""
    problem, geometry = question.problem, question.response.targets.geometry
    link, reward, levels = problem._link, true_reward(problem), [best_level(question)]
    if not isinstance(problem.recommendation, str):
        levels = [float(reward(problem.arms.factors.encode(problem.recommendation)))]
    elif not question.names_a_setting:
        levels = reward(geometry.to_user(question.answer())).tolist()
    elif recommends(problem, "best"):
        levels.append(
            float(link.linear(link.mean(levels[0]) - goal_sign(problem) * problem.epsilon))
        )
    return min(levels), max(levels)
