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
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles.objectives.objective import highest
from pmca_sdp.plots import scales
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, on_the_arms
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.results.plans import Aim
from pmca_sdp.results.records import Witness
from pmca_sdp.sets.geometry import Geometry

_POINTS = 4000
_PIXELS = 400


@dataclass(frozen=True, eq=False)
class Raster:
    """A grid over a set of two variables, one row for each y, and which of its cells are inside."""

    settings: Array
    inside: Mask

    @staticmethod
    def of(declared: ArmSet, cloud: Array, pair: tuple[int, int] = (0, 1)) -> "Raster | None":
        """The grid around some points that vary in a pair alone, if the set has an area there."""
        factors, spans = declared.factors, np.ptp(cloud, axis=0) if len(cloud) else np.zeros(0)
        flat = set(np.flatnonzero(spans).tolist()) == set(pair)
        if (
            not flat
            or declared.points is not None
            or any(factors[k].levels is not None for k in pair)
        ):
            return None
        axes = [
            scales.steps(factors[k], cloud[:, k].min(), cloud[:, k].max(), _PIXELS) for k in pair
        ]
        settings = np.tile(cloud[0], (_PIXELS, _PIXELS, 1))
        settings[..., list(pair)] = np.stack(np.meshgrid(*axes), axis=-1)
        error = 1e-9 * np.ptp(factors.encode(cloud), axis=0)
        inside = scales.exist(declared, settings.reshape(_PIXELS**2, -1), error).reshape(
            _PIXELS, -1
        )
        return Raster(settings, inside) if inside.mean() > 0.03 else None


class Scene(ABC):
    """A design, and a score for each target. Points are settings, and no score here is a bound."""

    arms: Array
    targets: Array
    scores: Array
    #: The recommendation, if there is one.
    zeta: Array | None = None
    #: What is scored, and what the score is.
    noun, measure = "challengers", "score"

    def __init__(self, problem: Problem, points: Array, weights: Array, hardest: Array) -> None:
        self.problem, self.hardest = problem, hardest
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
        part.arms, part.hardest = (
            each[scales.at(choice, each)] for each in (self.arms, self.hardest)
        )
        part.zeta = self.zeta if self.zeta is not None and scales.at(choice, self.zeta) else None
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
    """A design at a recommendation ζ, with each challenger's yᵀV⁻¹y."""

    def __init__(
        self, problem: Problem, zeta: Array, points: Array, weights: Array, hardest: Array
    ) -> None:
        super().__init__(problem, points, weights, hardest)
        self.zeta, options, rng = zeta, Options.start(time_limit=10), np.random.default_rng(0)
        with one_thread_if_small(problem.arms):
            gamma = Checker.of(problem, options).gamma(problem.arms.factors.encode(zeta))
            self._gamma, self._geometry = gamma, gamma.targets.geometry
            self._invert(gamma)
            self._fill(gamma.arms.geometry, self._geometry, self._challengers(gamma, rng), rng)

    def score(self, settings: Array) -> Array:
        """NaN if ζ has no proved margin."""
        gamma = self._gamma
        if gamma.alternatives.floor <= 0:
            return np.full(len(settings), math.nan)
        directions = gamma.directions(self._located(settings, self._geometry))
        return self._variances(directions, 1e-12 / gamma.alternatives.floor)

    def shortfall(self, settings: Array) -> Array:
        """How much worse than ζ each challenger's response is."""
        response = self._gamma.alternatives.response
        return np.asarray(
            response(self._gamma.alternatives.answer)
            - response(self._located(settings, self._geometry))
        )

    def _challengers(self, gamma: Gamma, rng: np.random.Generator) -> Array:
        """Points u all over the targets, and more where the score is high or changes fastest."""
        geometry = gamma.targets.geometry
        points = _spread(geometry, rng)
        if geometry.listed is not None:
            if len(points) < len(geometry.listed) and gamma.alternatives.floor > 0:
                top = highest(gamma.alternatives.score(self._rows), geometry.listed, _POINTS // 10)
                return np.vstack([points, top])
            return points
        near = geometry.around(gamma.alternatives.answer, 2, len(points) // 3, rng)
        return np.vstack([points, near])


def _spread(geometry: Geometry, rng: np.random.Generator) -> Array:
    if geometry.listed is not None:
        return geometry.outline(_POINTS, rng)
    count = _POINTS if geometry.dim <= 12 else _POINTS // 10
    return np.vstack([geometry.sample(count // 2, rng), geometry.outline(count // 2, rng)])
