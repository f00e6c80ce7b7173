"""How τ* changes with ε and θ, by the envelope theorem. These are estimates.

At the optimum, τ* = Σ νⱼ·score(ξⱼ) for the witness's weights ν. That sum is stationary in the
design, in ν and in each challenger, so its derivative holds all three fixed. Only ζ moves, if it is
the greedy one, and a challenger that lies on a moving edge.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pmca_sdp.designs.checking import Checker
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import PmcaError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import goal_sign, measures_the_goal, recommends
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.questions.question import Question
from pmca_sdp.results.allocations import PlainResult, encoded

# Differences are taken over this share of the least gap, which is about 1/√τ*.
_STEP = 1e-5


def log_slope(
    before: Alternatives,
    after: Alternatives,
    challengers: tuple[Array, Sequence[str] | None],
    nu: Array,
    root: Array,
    options: Options,
) -> float:
    """The change in log τ* between two nearby sets of alternatives, where V⁻¹ = rootᵀ·root."""

    def total(alternatives: Alternatives) -> float:
        moved = alternatives.followed(root, alternatives.together(*challengers), options)
        return float(nu @ alternatives.under(root).scores(moved))

    return math.log(total(after) / total(before))


def gradient_of(result: PlainResult, options: Options) -> dict[str, Any]:
    """∂τ*/∂ε, and ∂τ*/∂θ where the question has a goal to measure."""
    problem, inner = result.problem, encoded(result)
    if math.isinf(result.upper) or not (result.lower or result.upper == 0):
        raise PmcaError("gradient: the result has no design or no witness; solve for longer")
    if problem._link.bends:
        raise PmcaError(f"gradient: there is none under {problem._link.declared}")
    measured = measures_the_goal(problem)
    if result.upper == 0:
        return {
            "epsilon": 0.0,
            "theta": frozen(0 * np.asarray(problem.theta)) if measured else None,
        }
    with one_thread_if_small(problem.arms):
        checker = Checker.of(problem, options)
        question, gamma, space = checker.question, checker.gamma(inner._settings), checker.space
        answer, witness = checker.located(inner._settings)[0], inner.witnesses[0]
        design = space.arms.geometry.locate(inner.points)[0]
        root = gamma.root_of(gamma.information.of_runs(design, result.weights))
        challengers = checker.hints(gamma, witness)
        held = gamma.apart(challengers), witness.nu, root, options

        def posed(epsilon: float, slope: Array) -> Alternatives:
            moved = problem if epsilon == problem.epsilon else problem.replace(epsilon=epsilon)
            response = replace(question.response, epsilon=epsilon, slope=slope)
            changed = type(question)(moved, response, options, np.atleast_2d(answer))
            return changed.alternatives(_moved(changed, answer) if follows else answer)

        follows = (
            recommends(problem, "greedy") and measured and space.targets.geometry.listed is None
        )
        step = _STEP * result.upper**-0.5 * gamma.information.unit
        epsilon, slope = problem.epsilon, question.response.slope
        less, more = max(0.0, epsilon - step), epsilon + step
        by_epsilon = log_slope(posed(less, slope), posed(more, slope), *held) / (more - less)
        by_theta = None
        if measured:
            moves = step * space.targets.matrix * (np.arange(len(slope)) > 0)
            ends = ([posed(epsilon, slope + sign * move) for sign in (-1, 1)] for move in moves)
            by_mean = np.array([log_slope(before, after, *held) for before, after in ends])
            by_theta = frozen(goal_sign(problem) * result.tau * space.colour @ by_mean / (2 * step))
    return {"epsilon": result.tau * by_epsilon, "theta": by_theta}


def _moved(question: Question, zeta: Array) -> Array:
    """The peak of a slightly different response that lies next to ζ."""
    response = question.response
    return np.asarray(response.targets.oracle.climb(response.objective, zeta[None], Options())[0])
