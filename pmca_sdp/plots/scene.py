"""The numbers behind a figure of a design: points of the sets, and their scores."""

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass

import numpy as np

from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.classical import ClassicalChecker
from pmca_sdp.designs.criteria.criterion import Criterion
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.smooth import Formulaic
from pmca_sdp.designs.robust import Scenarios
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.plots import scales
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, goal_sign, limit_reward, on_the_arms, true_reward
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.questions.alternatives import HalfSpaces
from pmca_sdp.results.plans import Aim
from pmca_sdp.results.records import Witness
from pmca_sdp.results.robust import PlainRobustPlan
from pmca_sdp.sets.geometry import Geometry

_POINTS = 4000
_PIXELS = 400


@dataclass(frozen=True, eq=False)
class Raster:
    """A grid over a set of two variables, one row for each y, and which of its cells are inside."""

    settings: Array
    inside: Mask

    @staticmethod
    def around(declared: ArmSet, cloud: Array, pair: tuple[int, int]) -> "Raster | None":
        """The whole grid around some points, if they vary in a pair of numbers alone."""
        factors, spans = declared.factors, np.ptp(cloud, axis=0) if len(cloud) else np.zeros(0)
        if set(np.flatnonzero(spans).tolist()) != set(pair) or any(factors[k].names for k in pair):
            return None
        axes = [
            scales.steps(factors[k], cloud[:, k].min(), cloud[:, k].max(), _PIXELS) for k in pair
        ]
        settings = np.tile(cloud[0], (_PIXELS, _PIXELS, 1))
        settings[..., list(pair)] = np.stack(np.meshgrid(*axes), axis=-1)
        return Raster(settings, np.ones((_PIXELS, _PIXELS), dtype=bool))

    @staticmethod
    def of(declared: ArmSet, cloud: Array, pair: tuple[int, int] = (0, 1)) -> "Raster | None":
        """The set's part of that grid, if it has an area there."""
        factors = declared.factors
        if declared.points is not None or any(factors[k].levels is not None for k in pair):
            return None
        if (whole := Raster.around(declared, cloud, pair)) is None:
            return None
        error = 1e-9 * np.ptp(factors.encode(cloud), axis=0)
        inside = scales.exist(declared, whole.settings.reshape(_PIXELS**2, -1), error)
        return Raster(whole.settings, inside.reshape(_PIXELS, -1)) if inside.mean() > 0.03 else None


class Scene(ABC):
    """A design, and a score for each target. Points are settings, and no score here is a bound."""

    arms: Array
    targets: Array
    scores: Array
    #: Whether it is for a question's answer, and what the `marked` settings of that are.
    has_answer, mark = False, ""
    #: What is scored, and what the score is.
    noun, measure = "challengers", "score"

    def __init__(self, problem: Problem, points: Array, weights: Array, hardest: Array) -> None:
        self.problem, self.hardest, self.marked = problem, hardest, points[:0]
        self.points, labels = np.unique(points[weights > 0], axis=0, return_inverse=True)
        self.weights = np.bincount(labels.ravel(), weights[weights > 0]).astype(np.float64)
        self.heaviest = float(self.weights.max())

    @abstractmethod
    def score(self, settings: Array) -> Array:
        """The score of each target."""

    def only(self, choice: scales.Choice) -> "Scene":
        """The part of the scene at some text levels."""
        part = copy(self)
        used, rivals = scales.at(choice, self.points), scales.at(choice, self.targets)
        part.points, part.weights = self.points[used], self.weights[used]
        part.targets, part.scores = self.targets[rivals], self.scores[rivals]
        part.arms, part.hardest, part.marked = (
            each[scales.at(choice, each)] for each in (self.arms, self.hardest, self.marked)
        )
        return part

    def _invert(self, criterion: Criterion) -> None:
        design = self._located(self.points, criterion.arms.geometry)
        self._rows, self._null = inverse_root(criterion.information.of_runs(design, self.weights))

    def _fill(
        self, arms: Geometry, targets: Geometry, points: Array, rng: np.random.Generator
    ) -> None:
        decode = self.problem.arms.factors.decode
        self.arms = self.targets = decode(targets.to_user(points))
        if self.problem.targets is not self.problem.arms:
            self.arms = decode(arms.to_user(_spread(arms, rng)))
        self.scores = self.score(self.targets)

    def _variances(self, directions: Array, least: float = 1e-12) -> Array:
        """yᵀV⁻¹y for each row, which is infinite outside V's range."""
        unseen = np.linalg.norm(directions @ self._null.T, axis=1)
        blind = unseen > 1e-7 * np.linalg.norm(directions, axis=1) + least
        return np.where(blind, math.inf, np.sum((directions @ self._rows.T) ** 2, axis=1))

    def _located(self, settings: Array, geometry: Geometry) -> Array:
        return geometry.frame.from_user(self.problem.arms.factors.encode(settings))[0]


class Gains(Scene):
    """A classical design. G scores a target by its variance. The others score an arm by its price,
    as a multiple of the design's mean, which is at most 1 everywhere just when it is the best.
    """

    def __init__(
        self, problem: Problem, aim: Aim, points: Array, weights: Array, witness: Witness | None
    ) -> None:
        worst = aim.name == "G"
        self.noun, self.measure = ("targets", "variance") if worst else ("arms", "gain from a run")
        shown = problem if worst else on_the_arms(problem)
        super().__init__(shown, points, weights, points[:0])
        with one_thread_if_small(problem.arms):
            question, rng = (
                ClassicalChecker.of(problem, aim, Options.start(time_limit=10)),
                np.random.default_rng(0),
            )
            criterion, space = question.criterion, question.space
            self._invert(criterion)
            self._side, self._price = space.targets if worst else space.arms, None
            if isinstance(criterion, Formulaic):
                if witness is not None and len(witness.nu):
                    rows = space.of_witness(witness)
                else:
                    rows = criterion.slope_at(np.vstack([self._rows, 1e4 * self._null]))
                design = self._located(self.points, space.arms.geometry)
                mean = np.linalg.norm(criterion.information.of_runs(design, self.weights) @ rows.T)
                self._price = criterion.information.price(rows / (mean or 1.0))
            geometry = self._side.geometry
            spread = _spread(geometry, rng)
            if shown.targets is shown.arms:
                spread = np.vstack([spread, self._located(self.points, geometry)])
            self._fill(space.arms.geometry, geometry, distinct(spread, 1e-9), rng)

    def score(self, settings: Array) -> Array:
        points = self._located(settings, self._side.geometry)
        if self._price is None:
            return self._variances(self._side(points))
        return self._price(points)


class Contest(Scene):
    """A design for an answer, with the highest score of a challenger at each target."""

    def __init__(
        self,
        problem: Problem,
        answer: Array,
        points: Array,
        weights: Array,
        hardest: Array,
        gamma: Gamma | None = None,
    ) -> None:
        """`gamma` is the criterion, if that is not the problem's own at this answer."""
        super().__init__(problem, points, weights, hardest)
        self.marked, self.has_answer = np.atleast_2d(answer), True
        self.mark = "recommended ζ" if answer.ndim == 1 else f"the top {len(answer)}"
        options, rng = Options.start(time_limit=10), np.random.default_rng(0)
        with one_thread_if_small(problem.arms):
            gamma = gamma or Checker.of(problem, options).gamma(problem.arms.factors.encode(answer))
            self._gamma, self._geometry = gamma, gamma.targets.geometry
            self._invert(gamma)
            self._fill(gamma.arms.geometry, self._geometry, self._challengers(rng), rng)

    def score(self, settings: Array) -> Array:
        """NaN if the answer has no proved margin."""
        alternatives, points = self._gamma.alternatives, self._located(settings, self._geometry)
        if alternatives.floor <= 0:
            return np.full(len(settings), math.nan)
        if isinstance(alternatives, HalfSpaces):
            return self._variances(alternatives.directions(points), 1e-12 / alternatives.floor)
        scores = alternatives.at(self._rows, points)
        if len(self._null):
            everywhere = alternatives.at(np.eye(self._null.shape[1]), points)
            scores[alternatives.at(self._null, points) > 1e-14 * everywhere] = math.inf
        return scores

    def abscissa(self, settings: Array) -> tuple[Array, str]:
        """A number that orders the targets, and its name."""
        problem, encode = self.problem, self.problem.arms.factors.encode
        if problem.question in ("best", "top"):
            goal = true_reward(problem) if problem._objective is None else problem._objective
            last = "ζ's" if problem.question == "best" else f"place {problem.top}"
            own, others = (
                problem._link.mean(goal(encode(x))) for x in (self.marked[-1:], settings)
            )
            short = goal_sign(problem) * (own - others)
            return short, f"how far its response falls short of {last}"
        breaches = []
        for limit in problem.limits.values():
            means = limit_reward(limit)(encode(settings))
            beyond = np.maximum(limit._ends[0] - means, means - limit._ends[1])
            breaches.append(beyond / (limit.noise_sd or 1))
        return np.max(breaches, axis=0), "how far it is beyond a limit, over noise_sd"

    def _challengers(self, rng: np.random.Generator) -> Array:
        """Points u all over the targets, and more where the score is high or changes fastest."""
        geometry, alternatives = self._geometry, self._gamma.alternatives
        points = _spread(geometry, rng)
        if geometry.listed is not None:
            if len(points) < len(geometry.listed) and alternatives.floor > 0:
                order = np.argsort(-alternatives.at(self._rows, geometry.listed))
                return np.vstack([points, geometry.listed[order[: _POINTS // 10]]])
            return points
        centres = self._located(self.marked, geometry) if len(self.marked) else ()
        count = len(points) // 3 // max(len(centres), 1)
        return np.vstack([points, *(geometry.around(x, 2, count, rng) for x in centres)])


class Contests(Contest):
    """A design for several scenarios. A target's score is its highest over τ* in any of them."""

    measure = "score over τ*"

    def __init__(
        self, plan: PlainRobustPlan, points: Array, weights: Array, hardest: Array
    ) -> None:
        answers = np.vstack([result._settings for result in plan.scenarios])
        with one_thread_if_small(plan.problem.arms):
            gamma = Scenarios.of(plan.scenarios, Options.start(time_limit=10)).pooled
        super().__init__(plan.problem, answers, points, weights, hardest, gamma)
        self.mark = "the scenarios' answers"

    def abscissa(self, settings: Array) -> tuple[Array, str]:
        apart = settings[:, None] - self.marked
        spans = np.ptp(np.vstack([self.targets, self.marked]), axis=0)
        distances = np.linalg.norm(apart / np.where(spans > 0, spans, 1.0), axis=2).min(axis=1)
        return distances, "its distance from the nearest answer, in ranges"


def _spread(geometry: Geometry, rng: np.random.Generator) -> Array:
    if geometry.listed is not None:
        return geometry.outline(_POINTS, rng)
    count = _POINTS if geometry.dim <= 12 else _POINTS // 10
    return np.vstack([geometry.sample(count // 2, rng), geometry.outline(count // 2, rng)])
