"""Where the best setting lies: the limits that hold it back, and where the true one may be."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.sets import declared_range
from pmca_sdp.study.fit import Fit

# A setting is on a limit within this share of the ranges.
_ON = 1e-6


@dataclass(frozen=True, eq=False)
class Binding:
    """A side of the region that the best setting lies on."""

    sentence: str
    #: Whether the fit still improves beyond it.
    holds_back: bool
    #: Says which of some encoded settings lie beyond it.
    is_broken_by: Callable[[Array], Mask]
    #: The factor and its "lower" or "upper" end, if it is one of those.
    bound: tuple[str, str] | None = None


def binding_limits(fit: Fit, best: Array) -> list[Binding]:
    """The factors' bounds and the other constraints that a setting just meets."""
    surface, problem = fit.surface, fit.surface.problem
    targets, ranges = problem.targets, surface.ranges
    if not targets.factors.separable:
        return []
    numbers = {
        place.start: factor
        for factor, place in zip(targets.factors, targets.factors.places, strict=True)
        if factor.is_number
    }
    # The fit's slope over each whole range, along the plane that the targets lie in.
    along = np.linalg.qr(surface.space.targets.geometry.frame.axes / ranges[:, None])[0]
    steps = 1e-4 * (along @ along.T) * ranges
    slopes = goal_sign(problem) * (fit.predict(best + steps) - fit.predict(best - steps)) / 2e-4
    slopes[np.abs(slopes) <= 1e-3 * problem.epsilon + 1e-9 * np.abs(slopes).max()] = 0.0
    improves = (
        f"the fitted {problem.response} still {'rises' if goal_sign(problem) > 0 else 'falls'}"
    )
    low, high = declared_range(targets)
    limits, ways = [], {}
    for i, factor in numbers.items():
        at_bound = False
        for side, end, sign in (("lower", low[i], -1), ("upper", high[i], 1)):
            if high[i] > low[i] and abs(best[i] - end) <= _ON * ranges[i]:
                # A share of a mixture has nowhere to go below nothing.
                absent = sign < 0 == end and along[i] @ along[i] < 1 - _ON
                at_bound, held = True, bool(sign * slopes[i] > 0 and not absent)
                sentence = f"{factor.name} is at its {side} bound"
                if held:
                    way = "higher" if sign > 0 else "lower"
                    sentence += f", and {improves} towards a {way} {factor.name}"
                beyond = _beyond(itemgetter((..., i)), sign, end, _ON * ranges[i])
                limits.append(Binding(sentence, held, beyond, (factor.name, side)))
        if slopes[i] and not at_bound:
            ways[i] = f"a {'higher' if slopes[i] > 0 else 'lower'} {factor.name}"
    for constraint in targets.constraints:
        if not is_range(constraint, targets.factors) and (
            moved := [i for i in _pressed(constraint, best, ranges) if i in numbers]
        ):
            towards = " and ".join(ways[i] for i in moved if i in ways)
            sentence = f"it is on the edge set by {in_words(constraint)}"
            if towards:
                sentence += f", and {improves} towards {towards}"
            value = float(constraint.function(best))
            sign = 1 if constraint.upper - value < value - constraint.lower else -1
            room = _ON * float(np.abs(_gradient(constraint, best)) @ ranges)
            beyond = _beyond(constraint.function, sign, value, room)
            limits.append(Binding(sentence, bool(towards), beyond))
    return limits


def _beyond(
    function: Callable[[Array], Any], sign: int, end: float, room: float
) -> Callable[[Array], Mask]:
    return lambda points: np.asarray(sign * (function(points) - end) > room)


def is_range(constraint: Constraint, factors: Factors) -> bool:
    """Whether a constraint only bounds one factor."""
    slopes = constraint.function.b
    owners = sum(bool(slopes[place].any()) for place in factors.places)
    return constraint.function.A is None and owners == 1


def in_words(constraint: Constraint) -> str:
    """A constraint as it was typed, or else its key."""
    return constraint.label.partition(" (")[2].removesuffix(")") or constraint.label


def _gradient(constraint: Constraint, point: Array) -> Array:
    function = constraint.function
    if function.A is None:
        return function.b
    return np.asarray(function.b + 2 * function.A @ (point - function.origin))


def _pressed(constraint: Constraint, point: Array, ranges: Array) -> list[int]:
    """The variables of an inequality that a point just meets."""
    function, gradient = constraint.function, _gradient(constraint, point)
    room = np.abs(float(function(point)) - np.array([constraint.lower, constraint.upper])).min()
    met = not constraint.is_equality and room <= _ON * float(np.abs(gradient) @ ranges)
    return np.flatnonzero(gradient).tolist() if met else []


def plausible_bests(fit: Fit) -> Array:
    """The best setting of each of many draws from the posterior, in the user's units."""
    points = fit.state.whitened.chance.winners[0]
    settings = fit.surface.space.targets.geometry.to_user(points)
    return fit.surface.problem.arms.factors.decode(settings)
