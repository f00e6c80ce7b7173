"""The ways for an answer to be wrong at some points, for each question.

Values are on the links' scales, in the user's signs. `views` has one for each measured response.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.smooth.predictive import Predictive
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.problem import Problem, goal_sign, measures_the_goal
from pmca_sdp.questions.specification import ends_of


class Crossed(NamedTuple):
    """That sign·(f − f at the point `less`) is above `level`, for one response f."""

    response: int
    sign: float
    level: float
    less: int | None = None

    def gaps(self, views: Sequence[Predictive]) -> Array:
        """How far each mean is from that."""
        means = views[self.response].mean
        return np.asarray(
            self.level - self.sign * (means - (0 if self.less is None else means[self.less]))
        )


class Hazard(NamedTuple):
    """The answer is wrong if all of the `sides` are crossed at any one of these points."""

    points: Mask
    sides: tuple[Crossed, ...]


def breaches(problem: Problem, spare: bool = False) -> list[Crossed]:
    """That each end of each limit is broken; with `spare`, by its ε."""
    return [
        Crossed(end.response, end.sign, end.sign * end.value + spare * end.limit._room)
        for end in ends_of(problem)
    ]


def keeping(problem: Problem, spare: bool = False) -> tuple[Crossed, ...]:
    """That each end is kept; with `spare`, by its ε."""
    pairs = zip(breaches(problem), breaches(problem, spare), strict=True)
    return tuple(Crossed(end.response, -end.sign, far.level - 2 * end.level) for end, far in pairs)


def hazards(
    problem: Problem,
    views: Sequence[Predictive],
    settings: Array,
    answer: Indices,
    inside: Mask | None,
    wary: float,
) -> Iterator[Hazard]:
    """Those of an answer among the settings; of the region `inside`; or else of "infeasible".

    Under a link, ε is the least that it comes to within `wary` standard errors of the answer's η.
    """
    own, sign = np.isin(np.arange(len(settings)), answer), goal_sign(problem)
    if inside is not None:
        yield from (Hazard(inside, (end,)) for end in breaches(problem, True))
        yield Hazard(~inside, keeping(problem, True))
        return
    if not len(answer):
        yield Hazard(~own, keeping(problem))
        return
    yield from (Hazard(own, (end,)) for end in breaches(problem))
    if problem._objective is not None and problem.question == "best":
        values = sign * problem._objective(settings)
        yield Hazard(values > values[answer[0]] + problem.epsilon, keeping(problem))
    for k in answer.tolist() if measures_the_goal(problem) else ():
        level, half = views[0].mean[k], wary * views[0].errors()[k] if problem._link.bends else 0.0
        room = problem._link.least_room(level - half, level + half, sign * problem.epsilon)
        yield Hazard(~own, (Crossed(0, sign, room, k), *keeping(problem)))


def distances(views: Sequence[Predictive], each: Sequence[Hazard]) -> Array:
    """For each point, the squared standard errors that the responses must move for a hazard."""
    least = np.full(len(views[0].mean), np.inf)
    errors = {
        key: views[key[0]].errors(key[1])
        for key in {(s.response, s.less) for h in each for s in h.sides}
    }
    for points, sides in each:
        moves = [
            np.maximum(s.gaps(views) / np.maximum(errors[s.response, s.less], 1e-100), -1.0)
            for s in sides
        ]
        squares = sum(move * np.abs(move) * np.where(move > 0, 1.0, 0.01) for move in moves)
        least = np.where(points, np.minimum(least, squares), least)
    return least


def union_bound(views: Sequence[Predictive], each: Sequence[Hazard]) -> float:
    """The sum over hazards and points of the chance of the least likely side."""
    return sum(
        float(
            np.min([views[s.response].beyond(s.sign, s.level, s.less) for s in sides], axis=0)[
                points
            ].sum()
        )
        for points, sides in each
    )


def happen(problem: Problem, draws: Sequence[Array], each: Sequence[Hazard]) -> Mask:
    """In which draws the answer is wrong. ε is put on the link's scale anew in each."""
    wrong = np.zeros(len(draws[0]), dtype=bool)
    for points, sides in each:
        crossed = np.ones((len(wrong), int(points.sum())), dtype=bool)
        for response, sign, level, less in sides:
            values, needed = sign * draws[response][:, points], np.full((len(wrong), 1), level)
            if less is not None:
                own = draws[response][:, [less]]
                needed = sign * own + problem._link.room(own, sign * problem.epsilon)
            crossed &= values > needed
        wrong |= crossed.any(axis=1)
    return wrong
