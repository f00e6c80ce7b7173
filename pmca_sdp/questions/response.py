"""The response θ·φ on the targets, its best point, and the margin of a recommendation ζ."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import as_objective
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.whitening import Embedding, Space
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from pmca_sdp.problem.tolerances import SMALL_EPSILON, TYPED_SETTING, greedy_shortfall
from pmca_sdp.sets.monomials import monomials, pulled, raised, slopes


@dataclass(frozen=True, eq=False)
class Response:
    """The response to maximise on the targets: slope·m(u) plus a constant, to within `error`."""

    targets: Embedding
    epsilon: float
    slope: Array
    error: float

    @staticmethod
    def of(problem: Problem, space: Space) -> "Response":
        """The problem's true response."""
        targets, frame = space.targets, space.targets.geometry.frame
        reward = true_reward(problem)
        vector, _, error = pulled(reward, frame, targets.geometry.radius)
        if "reward" in problem._table and isinstance(reward, Quadratic):
            corner = np.abs(frame.origin - reward.origin) + frame.widths * targets.geometry.radius
            error += EPS * float(replace(reward, c=0.0).magnitude(reward.origin + corner))
        slope = goal_sign(problem) * raised(vector, frame.dim, targets.degree)
        slope[0] = 0.0
        return Response(targets, problem.epsilon, slope, error * bool(slope.any()))

    @staticmethod
    def estimated(space: Space, epsilon: float, mean: Array) -> "Response":
        """The response mean·ψ."""
        slope = mean @ space.targets.matrix
        slope[0] = 0.0
        error = float(np.linalg.norm(mean)) * space.targets.feature_error * space.targets.size
        return Response(space.targets, epsilon, slope, error)

    @staticmethod
    def flat(space: Space, epsilon: float) -> "Response":
        """The response that is the same everywhere."""
        return Response.estimated(space, epsilon, np.zeros(space.rank))

    @cached_property
    def objective(self) -> Objective:
        """The response as the oracles take it."""
        return as_objective(self.slope, self.targets.geometry.dim, self.targets.degree)

    def __call__(self, points: Array) -> Array:
        """The response at a point, or at each row, less the constant."""
        return monomials(points, self.targets.degree) @ self.slope

    def response_error(self, distance: float) -> float:
        """How far a difference of two responses can be off, for points this far from the set."""
        return 2 * self.error + float(np.linalg.norm(self.slope)) * (
            self.targets.monomial_error(distance) + self.targets.geometry.set_error
        )

    @cached_property
    def corners(self) -> Array | None:
        """The targets' corners, if ε is so small that ζ must be told from them one by one.

        The challenger ξ = ζ scores nothing, but its denominator ε would multiply every margin.
        """
        if self.epsilon > SMALL_EPSILON * self.response_error(0.0):
            return None
        return self.targets.geometry.corners(self.targets.degree)

    def best(self, options: Options, hints: Array | None = None) -> Optimum:
        """The greedy recommendation, with a bound on the best response."""
        geometry = self.targets.geometry
        options = replace(options, sdp=False)
        coarse = self.epsilon / 20 or math.inf
        fine = min(coarse, self.greedy_shortfall)
        found = oracle_of(geometry).maximize(
            self.objective, Goal(absolute=fine, nodes=40), options, hints
        )
        if found.bound - found.value > coarse:
            found = oracle_of(geometry).maximize(
                self.objective, Goal(absolute=coarse), options, found.point[None]
            )
        return found

    @property
    def greedy_shortfall(self) -> float:
        """How far ζ may fall short of the best and still count as the best."""
        return greedy_shortfall(self.epsilon, float(np.linalg.norm(self.slope)))

    def shortfall(self, point: Array, best: Peak) -> tuple[float, Array]:
        """How many times ε a point falls short of the best, and the gradient of that."""
        downhill = -self.slope @ slopes(point, self.targets.degree)
        return (best.value - float(self(point))) / self.epsilon, downhill / self.epsilon

    def margin(self, zeta: Array, top: float) -> float:
        """The least denominator ε + θ·(ζ − ξ) if the best response is `top`, before rounding.

        The challenger ξ = ζ is left out where it can be and must be: see `corners`.
        """
        corners = self.corners
        if corners is not None:
            # Two arms that rounding has made one point are still rivals.
            others = np.delete(corners, np.flatnonzero(np.all(corners == zeta, axis=1))[:1], axis=0)
            if len(others) == 0:
                return 1.0
            if len(others) < len(corners) or self.epsilon == 0:
                return self.epsilon + float((self(zeta) - self(others)).min())
        if self.epsilon == 0:
            raise InputError(
                "epsilon: at 0, τ* is infinite or beyond proof, because points of this set come "
                "arbitrarily close to the best one; use a positive epsilon, a finite set, or a "
                "small polytope with linear or affine features"
            )
        return self.epsilon + float(self(zeta)) - top

    def locate(self, setting: Array) -> tuple[Array, float]:
        """The point u of the targets at a setting, and its distance from there."""
        geometry = self.targets.geometry
        points, distances = geometry.locate(setting[None])
        zeta, distance = points[0], float(distances[0])
        if self.corners is not None and math.isfinite(distance):
            gaps = np.linalg.norm(self.corners - zeta, axis=1)
            if gaps.min() <= geometry.tolerance:
                return self.corners[np.argmin(gaps)], distance + float(gaps.min())
        return zeta, distance

    def given(self, problem: Problem, setting: Array) -> tuple[Array, float]:
        """`locate` for a user's recommendation. One that just misses the set is moved onto it."""
        geometry, factors = self.targets.geometry, problem.arms.factors
        zeta, distance = self.locate(factors.encode(setting))
        if distance > TYPED_SETTING + geometry.tolerance:
            hint = ""
            if math.isfinite(distance):
                nearby = factors.decode(geometry.to_user(zeta[None])[0])
                hint = f"; a point of it nearby is {factors.text(nearby)}"
            raise InputError(f"recommendation: {factors.text(setting)} is outside the set{hint}")
        return zeta, distance
