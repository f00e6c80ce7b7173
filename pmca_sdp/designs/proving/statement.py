"""A problem as it was typed, in the proof format. This is the one step that the checker trusts."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from pmca_sdp.formats.problem import formulas
from pmca_sdp.formats.problem.hulls import MOST_FACETS
from pmca_sdp.formats.problem.objectives import Posed
from pmca_sdp.problem.algebra.polynomials import ONE, combined, value_at
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, as_typed
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import ProofError
from pmca_sdp.problem.factors import Factor, Factors
from pmca_sdp.problem.problem import Problem, asks_for_the_best, true_reward
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.system import EmptyError
from pmca_sdp.sets.typed.rational import typed

Json = dict[str, Any]

_MOST_PIECES, _MOST_POINTS = 500, 200_000


def of_problem(problem: Problem) -> Json:
    """The statement of τ*."""
    if not asks_for_the_best(problem) or problem.scenarios:
        what = "`limits`" if problem.question == "best" else f'question "{problem.question}"'
        what = "`scenarios`" if problem.scenarios else what
        raise ProofError(
            "unsupported",
            f"the proof format has no {what}; `verify` checks this certificate in floating point",
        )
    true_reward(problem)
    if problem._link.bends:
        raise ProofError(
            "unsupported",
            f"the proof format has no {problem._link.declared}; `verify` checks this certificate "
            "in floating point",
        )
    if problem._cost is not None or problem._noise_scale is not None:
        raise ProofError(
            "unsupported",
            "the proof format has no `cost` or `noise_scale`; `verify` checks this certificate in "
            "floating point",
        )
    arms, theta = problem.arms, np.asarray(problem.theta).tolist()
    if "reward" in problem._table:
        reward = formulas.expression(problem._table["reward"], arms.factors)
        theta = [exact(reward.get(term, Fraction(0))) for term in arms.terms.monomials]
    stated = {
        "variables": list(arms.factors.columns),
        "features": list(map(list, arms.terms.monomials)),
        "theta": theta,
        "epsilon": problem.epsilon,
        "goal": problem.goal,
        "arms": _pieces(arms),
    }
    return stated if problem.targets is arms else stated | {"targets": _pieces(problem.targets)}


def of_maximum(posed: Posed, point: Array) -> Json:
    """The statement of a maximum. A denominator has the sign that it has at a `point` x."""
    top, bottom = posed.exact()
    if bottom is not None and value_at(bottom, list(map(as_typed, point.tolist()))) < 0:
        top, bottom = (combined([(-ONE, each)]) for each in (top, bottom))
    stated: Json = {"variables": list(posed.arms.factors.columns), "objective": terms(top)}
    if bottom is not None:
        stated["denominator"] = terms(bottom)
    if posed.sign < 0:
        stated["goal"] = posed.goal
    return stated | {"arms": _pieces(posed.arms)}


def exact(value: Fraction) -> int | float | str:
    """A number in a form that any JSON library keeps: a short decimal, or else a ratio."""
    if value.denominator == 1 and abs(value) < 10**15:
        return value.numerator
    if 1e-300 < abs(value) < 1e300 and as_typed(float(value)) == value:
        return float(value)
    return ratio(value)


def ratio(value: Fraction) -> str:
    """A number of the evidence."""
    return f"{value.numerator}/{value.denominator}"


def terms(polynomial: Polynomial) -> list[Any]:
    """A polynomial of the statement, with its highest degree first."""
    order = sorted(polynomial, key=lambda monomial: (-len(monomial), monomial))
    return [[exact(polynomial[monomial]), list(monomial)] for monomial in order]


def pieces(arms: ArmSet) -> list[ArmSet]:
    """A set as a union of lists and of sets of constraints. Each choice of levels is a piece."""
    if arms.pieces:
        return [piece for each in arms.pieces for piece in pieces(each)]
    if arms.points is not None:
        return [arms]
    if not arms.constraints:
        raise ProofError("too large", f"the polytope has over {MOST_FACETS:,} facets")
    if not arms.factors.dials:
        return [arms]
    levels, plain = Levels.of(arms), Factors(map(Factor, arms.factors.columns))
    if (listed := levels.listed(_MOST_POINTS)) is not None:
        return [replace(arms, factors=plain, constraints=(), points=listed)] * bool(len(listed))
    if levels.count > _MOST_PIECES:
        most = _MOST_PIECES if levels.free.any() else _MOST_POINTS
        raise ProofError(
            "too large",
            f"a proof lists every choice of levels; there are {levels.count:,}, "
            f"and the limit is {most:,}",
        )
    found = []
    for each in levels.fixing(range(len(levels.dials))):
        with suppress(EmptyError):
            each.sliced(each.first)
            sides = (
                c
                for c in each.relaxed()
                if c in levels.constraints or np.count_nonzero(c.function.b) == 1
            )
            found.append(replace(arms, kind="region", factors=plain, constraints=tuple(sides)))
    return found


def _pieces(arms: ArmSet) -> list[Json]:
    return list(map(_piece, pieces(arms)))


def _piece(arms: ArmSet) -> Json:
    if arms.points is None:
        return {"constraints": list(map(_constraint, arms.constraints))}
    points = arms.factors.encode(arms.points).tolist()
    if "rank" in arms._table:
        raise ProofError(
            "unsupported", "`rank` changes the features in floating point; use `verify`"
        )
    if arms.features == "tabulated":
        # These were worked out and not typed, and their last bit can matter.
        points = [[exact(Fraction(x)) for x in point] for point in points]
    return {"points": points}


def _constraint(constraint: Constraint) -> Json:
    function, lower, upper = typed(constraint)
    ends = {"lower": lower, "upper": upper}
    return {"function": terms(function)} | {k: exact(e) for k, e in ends.items() if e is not None}
