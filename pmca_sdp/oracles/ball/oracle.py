"""The oracle of a ball, sphere, shell or cap: an eigenvalue kernel, or the Lagrange relaxation."""

import numpy as np

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics import secular
from pmca_sdp.oracles.ball import projective
from pmca_sdp.oracles.ball.lagrange import by_relaxation
from pmca_sdp.oracles.dinkelbach import through_quadratics
from pmca_sdp.oracles.local.smooth import SmoothOracle
from pmca_sdp.oracles.objectives.objective import Objective, best_of
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.oracles.region.oracle import RegionOracle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.ball import Ball, onto_surface
from pmca_sdp.sets.monomials import hankel

# Above this dimension, a local search costs more than the exact kernel gives in its place. On a
# circle it saves no time, and is dear to compile.
_LARGEST_LOCAL = 12


class BallOracle(SmoothOracle):
    """It is exact for degree one. Higher degrees take the ball as a region."""

    geometry: Ball

    @property
    def _general(self) -> Oracle:
        return RegionOracle(self.geometry.general)

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        if objective.degree > 1:
            return self._general.maximize(objective, goal, options, hints)
        ball, gram, fraction = self.geometry, objective.gram, objective.homogeneous
        hints = None if hints is None or len(hints) == 0 else hints
        if options.sdp and (gram is not None or fraction is not None):
            options.trail.took("Lagrange relaxation in CVXPY")
            return by_relaxation(ball, objective, goal, options, hints)
        options.trail.took(secular.ROUTE)
        if fraction is not None:
            # With no cut, one solve is enough from any start.
            hints = hints[:8] if hints is not None and ball.cut is None else hints
            start = 0.0 if hints is None else best_of(objective, hints).value
            point, _, bound = projective.maximize_ratio(
                *fraction, ball.normal, ball.level, start, goal.relative / 4
            )
            return best_of(objective, point[None]).bounded_by(bound)
        if gram is None:
            starts = ball.normal[None] if hints is None else hints
            return through_quadratics(self, objective, goal, options, starts)
        if objective.is_linear:
            found = best_of(objective, self._highest(gram[0, 1:])[None])
            return found.bounded_by(found.value + ball.set_error * float(np.linalg.norm(gram)))
        return Optimum(*secular.maximize(gram, ball.inner, ball.normal, ball.level))

    def _highest(self, direction: Array) -> Array:
        size = np.abs(direction).max()
        return onto_surface(direction / (size or 1.0), self.geometry.normal, self.geometry.level)

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        if objective.degree > 1:
            return self._general.peaks(objective, starts, options)
        ball = self.geometry
        top = self.maximize(objective, Goal(relative=1e-9), Options(), starts).point[None]
        if not 2 < ball.dim <= _LARGEST_LOCAL:
            return top
        starts = starts[np.argsort(-objective(starts))[: 4 * ball.dim]]
        return np.vstack([top, ball.project(self.climb(objective, starts, options))])

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        if degree == 1:
            return np.array([self._highest(form[1:]), self._highest(-form[1:])])
        return self._general.spans(form, degree, options)

    def cone(self, degree: int) -> list[Block] | None:
        return self._general.cone(degree) if degree > 1 else sphere_cone(self.geometry)


def sphere_cone(ball: Ball) -> list[Block]:
    """The moments zzᵀ of designs on the outer sphere, where scores peak.

    With Sturm and Zhang's cone for a cut, this is exact.
    """
    size, moments = ball.dim + 1, hankel(ball.dim, 1)
    blocks = [
        Block.of("semidefinite", moments, size),
        Block.of("zero", ball.system.grams[0].reshape(1, -1) @ moments),
    ]
    if ball.cut is not None:
        blocks.append(Block.of("second-order", np.kron(np.eye(size), ball.cut) @ moments, size))
    return blocks
