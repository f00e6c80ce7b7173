"""What is believed about the response after some runs: the posterior at one moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, asks_for_the_best, goal_sign
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.questions.response import Response


@dataclass(frozen=True, eq=False)
class Belief:
    """A posterior on the coefficients of ψ, for the response to maximise.

    Its covariance is σ²·(FᵀF)⁻¹ for F = `information`. With σ estimated it is Student's t with
    `dof` degrees of freedom, and `noise_sd` is NaN until there is a residual.
    """

    space: Space
    epsilon: float
    mean: Array
    information: Array
    noise_sd: float
    dof: float
    runs: int
    #: The rank of the fitted model, blocks included.
    parameters: int
    estimable: bool

    @cached_property
    def response(self) -> Response:
        """The posterior mean as a response on the targets."""
        return Response.estimated(self.space, self.epsilon, self.mean)

    @property
    def decisive(self) -> bool:
        """Whether the posterior is proper, with a spread that is neither unknown nor zero."""
        return self.estimable and self.dof > 0 and self.noise_sd > 0


def check_learnable(problem: Problem, space: Space) -> None:
    """Refuse a problem on which no rule could ever stop."""
    asked_by(problem).check(problem, space)
    if problem.limits and problem.prior is not None:
        raise InputError(
            'prior: with `limits`, every response is fitted by least squares, so it must be "flat"'
        )
    if problem.question == "region" and space.targets.geometry.listed is None:
        for limit in (limit for limit in problem.limits.values() if limit.epsilon == 0):
            raise InputError(
                f"limits.{limit.name}.epsilon: at 0 no number of runs is enough, because points "
                "of this set may lie on the limit; use a positive epsilon"
            )
    if not asks_for_the_best(problem):
        return
    if problem.epsilon == 0 and space.targets.geometry.corners(space.targets.degree) is None:
        raise InputError(
            "epsilon: at 0 no number of runs is enough, because points of this set come "
            "arbitrarily close to the best one; use a positive epsilon"
        )


def prior_rows(problem: Problem, space: Space) -> Array | None:
    """The prior as rows [R, R·mean] with RᵀR its precision in ψ, or None if it is flat."""
    if problem.prior is None:
        return None
    spread = np.linalg.qr(np.linalg.cholesky(problem.prior.covariance).T @ space.colour)[1]
    root = np.linalg.inv(spread).T
    mean = goal_sign(problem) * problem.prior.mean @ space.colour
    return np.column_stack([root, root @ mean])


def difference_rank(space: Space) -> int:
    """The dimension that differences of targets span. It may err only upwards."""
    targets = space.targets
    if targets.is_constant:
        return 0
    if targets.degree == 1:
        return min(targets.geometry.dim, space.rank)
    return min(space.rank, targets.matrix.shape[1]) - space.coding.terms.has_constant
