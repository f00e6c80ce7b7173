"""Where the best setting lies: the limits that hold it back, and where the true one may be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.problem.sets import declared_range
from pmca_sdp.sets.typed.probing import misses
from pmca_sdp.study.analysis.limits import Price, merit, optima
from pmca_sdp.study.joint import Joint

# A setting is on a limit within this share of the ranges. A search stops a little inside.
_ON = 1e-4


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
    #: Otherwise the constraint, as it was typed.
    constraint: str | None = None


def binding_limits(joint: Joint, priced: list[Price]) -> list[Binding]:
    """The factors' bounds and the other constraints that the fit's own optimum comes up against.

    An answer that gives up part of ε may stand a little way off them.
    """
    problem = joint.surface.problem
    if problem.question != "best" or joint.infeasible or not problem.targets.factors.separable:
        return []
    if problem.limits:
        best = optima(joint)[0]
    elif joint.averaged is not None:
        best = joint.surface.space.targets.geometry.to_user(joint.averaged.answer)[0]
    else:
        best = joint.surface.space.targets.geometry.to_user(joint.known.question.top.point[None])[0]
    edges = _Edges(joint.surface, best, partial(merit, joint, priced))
    return [*edges.at_bounds(), *edges.at_constraints()]


class _Edges:
    """What a setting is up against. `merit` gives the function that it maximises."""

    def __init__(self, surface: Surface, best: Array, merit: Callable[[Array], Array]) -> None:
        problem, ranges = surface.problem, surface.ranges
        self._surface, self._best, self._merit, self._targets = (
            surface,
            best,
            merit,
            problem.targets,
        )
        self._factors = factors = problem.targets.factors
        pairs = zip(factors, factors.places, strict=True)
        self._numbers = {place.start: factor for factor, place in pairs if factor.is_number}
        # The slope over each whole range, along the plane that the targets lie in.
        self._along = np.linalg.qr(surface.space.targets.geometry.frame.axes / ranges[:, None])[0]
        steps = 1e-4 * (self._along @ self._along.T) * ranges
        slopes = (merit(best + steps) - merit(best - steps)) / 2e-4
        slopes[
            np.abs(slopes)
            <= 1e-3 * problem.epsilon * (not problem._link.bends) + 1e-9 * np.abs(slopes).max()
        ] = 0.0
        goal = "the objective" if problem.objective else f"the fitted {problem.response}"
        self._improves = f"{goal} still {'rises' if goal_sign(problem) > 0 else 'falls'}"
        self._improves += " within the limits" * bool(problem.limits)
        self._slopes, self._ends = slopes, self._own_ends()

    def _own_ends(self) -> dict[int, tuple[str, int]]:
        """The numbers that are at a bound, or at their last step before one."""
        low, high = declared_range(self._targets)
        for dial in (dial for dial in self._factors.dials if dial.ordered):
            i, room = dial.columns.start, _ON * self._surface.ranges[dial.columns.start]
            inside = dial.table[(low[i] - room <= dial.table) & (dial.table <= high[i] + room)]
            low[i], high[i] = inside.min(), inside.max()
        return {
            i: (side, sign)
            for i in self._numbers
            for side, end, sign in (("lower", low[i], -1), ("upper", high[i], 1))
            if high[i] > low[i] and abs(self._best[i] - end) <= _ON * self._surface.ranges[i]
        }

    def at_bounds(self) -> Iterator[Binding]:
        for i, (side, sign) in self._ends.items():
            name, end, room = self._numbers[i].name, self._best[i], _ON * self._surface.ranges[i]
            # A share of a mixture has nowhere to go below nothing.
            absent = sign < 0 and abs(end) <= room and self._along[i] @ self._along[i] < 1 - 1e-6
            sentence, held = f"{name} is at its {side} bound", bool(sign * self._slopes[i] > 0)
            if held := held and not absent:
                sentence += f", and {self._improves} towards {self._way(i)}"
            yield Binding(
                sentence, held, _beyond(itemgetter((..., i)), sign, end, room), (name, side)
            )

    def at_constraints(self) -> Iterator[Binding]:
        best, ranges, barred = self._best, self._surface.ranges, self._better_neighbours()
        piece = self._targets
        while piece.pieces:
            piece = min(piece.pieces, key=lambda one: misses(one, best[None], _ON * ranges)[0])
        for constraint in (each for each in piece.constraints if not each.is_equality):
            function, gradient = constraint.function, _gradient(constraint, best)
            owners = [i for i in np.flatnonzero(gradient).tolist() if i in self._numbers]
            if is_range(constraint, self._factors) and any(i in self._ends for i in owners):
                continue
            value, room = float(function(best)), _ON * float(np.abs(gradient) @ ranges)
            for sign, end in ((-1, constraint.lower), (1, constraint.upper)):
                broken = _beyond(function, sign, end, room)
                step = sign * 3 * room * gradient * ranges**2 / (gradient**2 @ ranges**2 or 1.0)
                met = owners and abs(value - end) <= room
                if piece is not self._targets and met:
                    # Another piece may go on where this one ends.
                    met = misses(self._targets, (best + step)[None], 0 * ranges)[0]
                if not (met or broken(barred).any()):
                    continue
                towards = [self._way(i) for i in owners if self._slopes[i] and i not in self._ends]
                sentence = f"it is on the edge set by {in_words(constraint)}"
                if not met:
                    sentence = f"a better setting next to it is ruled out by {in_words(constraint)}"
                elif towards:
                    sentence += f", and {self._improves} towards {' and '.join(towards)}"
                holds_back = bool(towards or broken(barred).any())
                yield Binding(sentence, holds_back, broken, None, in_words(constraint))

    def _way(self, i: int) -> str:
        return f"a {'higher' if self._slopes[i] > 0 else 'lower'} {self._numbers[i].name}"

    def _better_neighbours(self) -> Array:
        """Settings with a higher merit that are one level away, and are not targets."""
        best, found = self._best, [self._best[None][:0]]
        for dial in self._factors.dials:
            rows = np.arange(len(dial.table))
            apart = np.abs(rows - dial.nearest(best[None])[0])
            near = dial.table[apart == 1 if dial.ordered else apart > 0]
            found.append(np.tile(best, (len(near), 1)))
            found[-1][:, dial.columns] = near
        points = np.vstack(found)
        points = points[misses(self._targets, points, 1e-9 * self._surface.ranges)]
        # The model may say nothing of a level that is ruled out altogether.
        points = points[[self._surface.placement.unusable(x[None]) is None for x in points]]
        return np.asarray(points[self._merit(points) > self._merit(best[None])[0]])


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


def plausible_bests(joint: Joint) -> Array:
    """The best setting of each of many draws from the posterior, in the user's units."""
    points = joint.known.chance.winners[0] if joint.averaged is None else joint.averaged.winners
    settings = joint.surface.space.targets.geometry.to_user(points)
    return joint.surface.problem.arms.factors.decode(settings)
