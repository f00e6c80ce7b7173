"""The answer under averaged models, and its risk: the share of drawn functions that make it wrong.

A pool of targets is spread over the region, and made finer around the best points and then around
the most hopeful rivals. Whole functions are drawn on the few hundred points that matter most. A
peak between the pool's points is not seen, so nothing here is a bound.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from pmca_sdp.inference.averaged import hazards
from pmca_sdp.inference.averaged.hazards import Hazard
from pmca_sdp.models.smooth.average import Average
from pmca_sdp.models.smooth.kernels import kernels_of
from pmca_sdp.models.smooth.predictive import Predictive
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.problem import goal_sign, measures_the_goal
from pmca_sdp.sets.geometry import Geometry

_SPREAD, _LONGEST_LIST = 500, 2000
# Functions are drawn on so many likely answers, rivals near the worst, and rivals anywhere.
_ANSWERS, _NEAR, _WIDE = 40, 70, 90
_DRAWS, _COUNTABLE = 3000, 10
# The steps of each round of refinement, in the set's own coordinates.
_STEPS = (0.3, 0.1, 0.03)


@lru_cache(maxsize=16)
def spread_over(geometry: Geometry) -> Array:
    """Points u all over a set and its boundary, or all of a short list."""
    rng, count = np.random.default_rng(0), _SPREAD * min(geometry.dim, 4) // 2
    if (listed := geometry.listed) is not None:
        return (
            listed
            if len(listed) <= _LONGEST_LIST
            else rng.choice(listed, _LONGEST_LIST, replace=False)
        )
    return distinct(
        np.vstack([geometry.grid(2, count, rng), geometry.outline(count // 5, rng)]), 1e-6
    )


def near(geometry: Geometry, centres: Array, step: float, rng: np.random.Generator) -> Array:
    """Points of a set around some others, about a step away. Half of them move few coordinates."""
    count = 30 * min(geometry.dim + 1, 8)
    moves = rng.standard_normal((count, geometry.dim)) * rng.uniform(0.3, 1.5, (count, 1))
    moves[::2] *= 2 * (rng.random(moves[::2].shape) < 2 / geometry.dim)
    starts = centres[np.arange(count) % len(centres)]
    return reached(geometry.project(starts + step * moves / max(1, geometry.dim / 2) ** 0.25))


class Sampled:
    """The problem's question under an average for each response.

    A `held` answer is judged as it is: rows of points u, or none of them for "infeasible". For a
    region, `inside` says which encoded settings are in it.
    """

    def __init__(
        self,
        surface: Surface,
        averages: Sequence[Average],
        held: Array | None = None,
        inside: Callable[[Array], Mask] | None = None,
    ) -> None:
        self.surface, self.averages, self._held, self._inside = surface, averages, held, inside
        self._problem, self._geometry = surface.problem, surface.space.targets.geometry
        self._rng = np.random.default_rng(0)

    def views(self, points: Array) -> list[Predictive]:
        """Each response at some points u."""
        settings = self._geometry.to_user(points)
        return [average.at(settings) for average in self.averages]

    # The means

    def goal(self, points: Array, views: Sequence[Predictive]) -> Array:
        """What is to be maximised; zero if the question has no goal."""
        problem = self._problem
        if problem._objective is not None:
            return goal_sign(problem) * problem._objective(self._geometry.to_user(points))
        return goal_sign(problem) * views[0].mean * measures_the_goal(problem)

    def clearances(self, views: Sequence[Predictive]) -> Array:
        """How far each point is inside each end of a limit, in units of that response's noise."""
        ends = hazards.breaches(self._problem)
        return np.transpose(
            [end.gaps(views) / self.averages[end.response].typical_noise for end in ends]
        )

    def climbed(self, value: Callable[[Array, Sequence[Predictive]], Array]) -> tuple[Array, float]:
        """About the point u at which a function of the responses is highest, and its value."""
        points, views = self.pool
        values, rng = value(points, views), np.random.default_rng(1)
        for step in () if self._is_whole else np.geomspace(0.1, 1e-3, 8):
            best = np.argsort(-values)[:3]
            fresh = near(self._geometry, points[best], step, rng)
            points = np.vstack([points[best], fresh])
            values = np.append(values[best], value(fresh, self.views(fresh)))
        return points[values.argmax()], float(values.max())

    def best_within(self, room: Array | float) -> tuple[Array, float]:
        """The same for the goal, among the points that keep each end but for so much clearance."""

        def value(points: Array, views: Sequence[Predictive]) -> Array:
            kept = np.all(self.clearances(views) + room >= 0, axis=1)
            return np.where(kept, self.goal(points, views), -np.inf)

        return self.climbed(value)

    # The pool

    @property
    def _is_whole(self) -> bool:
        return self._geometry.listed is not None and len(self._geometry.listed) <= _LONGEST_LIST

    def _merit(self, points: Array, views: Sequence[Predictive]) -> Array:
        """About how many standard errors each point is from being a wrong answer."""
        goal, ends = self.goal(points, views), hazards.breaches(problem := self._problem)
        if not ends:
            return goal
        errors = [np.maximum(view.errors(), 1e-100) for view in views]
        clear = np.min([end.gaps(views) / errors[end.response] for end in ends], axis=0)
        if problem.question != "best" or clear.max() < 0:
            return np.asarray(clear)
        top = int(np.argmax(np.where(clear >= 0, goal, -np.inf)))
        room = problem._link.room(views[0].mean[top], goal_sign(problem) * problem.epsilon)
        size = errors[0][top] if measures_the_goal(problem) else problem.epsilon / 4 or 1.0
        return np.asarray(np.minimum(clear, (goal - goal[top] + room) / size))

    @cached_property
    def pool(self) -> tuple[Array, list[Predictive]]:
        """The held answer first; then points all over the region, and around the best of them."""
        geometry, kernels = self._geometry, kernels_of(self.surface)
        points = spread_over(geometry)
        if self._held is not None:
            points = np.vstack(
                [self._held, points[~(points[:, None] == self._held).all(axis=2).any(axis=1)]]
            )
        for warps in {average.likeliest.process.kernel.warps for average in self.averages} - {()}:
            if not self._is_whole:
                crowded = kernels.unwarped(geometry.to_user(points[::4]), warps)
                points = np.vstack([points, reached(geometry.locate(crowded)[0])])
        pool = points, self.views(points)
        if self._held is None and self._inside is None:
            for step in self._steps:
                pool = self._refined(pool, -self._merit(*pool), step, 6)
        return pool

    @property
    def _steps(self) -> tuple[float, ...]:
        if self._is_whole:
            return ()
        return (
            _STEPS[1:]
            if self._geometry.dim <= 2
            else tuple(np.repeat(_STEPS, 1 + (self._geometry.dim > 3)))
        )

    def _refined(
        self, pool: tuple[Array, list[Predictive]], ranks: Array, step: float, centres: int
    ) -> tuple[Array, list[Predictive]]:
        """The pool with more points around those whose rank is least."""
        points, views = pool
        fresh = near(self._geometry, points[_apart(points, ranks, step, centres)], step, self._rng)
        both = [Predictive.joined(pair) for pair in zip(views, self.views(fresh), strict=True)]
        return np.vstack([points, fresh]), both

    @cached_property
    def _first(self) -> Indices:
        """The answer by the means and the errors, as indices into the pool."""
        if self._held is not None or self._inside is not None:
            return np.arange(0 if self._held is None else len(self._held))
        merit = self._merit(*self.pool)
        count = 0 if self._problem.limits and merit.max() < 0 else self._problem.top or 1
        return np.argsort(-merit, kind="stable")[:count]

    def _hazards(
        self, points: Array, views: Sequence[Predictive], answer: Indices, wary: float = 1.5
    ) -> list[Hazard]:
        settings = self._geometry.to_user(points)
        inside = None if self._inside is None else self._inside(settings)
        return list(hazards.hazards(self._problem, views, settings, answer, inside, wary))

    @cached_property
    def _wide(self) -> tuple[Array, list[Predictive], Array]:
        """The pool with more rivals, and how far each point is from making the answer wrong."""
        pool = self.pool
        for step in (*self._steps[:-1], None):
            distances = hazards.distances(pool[1], self._hazards(*pool, self._first))
            if step is not None:
                pool = self._refined(pool, distances, step, 15)
        return *pool, distances

    def hopefuls(self, most: float) -> tuple[Array, Array]:
        """The points within so many standard errors of making the answer wrong, and those errors.

        The nearest come first.
        """
        points, _, distances = self._wide
        rows = np.argsort(distances, kind="stable")[: int(np.sum(distances < most**2))]
        return points[rows], np.sqrt(np.maximum(distances[rows], 0.0))

    def summits(self, reach: float, dip: float) -> tuple[Array, Array]:
        """The same for the tops of the goal's other hills, among the points that keep the limits.

        A top is the highest point within `reach`, and the way to the answer dips by `dip` times σ.
        """
        (points, views, distances), problem = self._wide, self._problem
        if (
            not measures_the_goal(problem)
            or len(self.answer) != 1
            or self._geometry.listed is not None
        ):
            return points[:0], distances[:0]
        goal = self.goal(points, views)
        if problem.limits:
            goal = np.where(self.clearances(views).min(axis=1) > -dip, goal, -np.inf)
        rows = _apart(points, -goal, reach / 4, _SPREAD)
        within = cdist(points[rows], points[rows]) < reach
        rows = rows[~np.tril(within, -1).any(axis=1) & np.isfinite(goal[rows])]
        ways = self._geometry.project((points[rows] + self.answer) / 2)
        ways = np.where(np.isnan(ways), points[rows], ways)
        rows = rows[
            goal[rows] - self.goal(ways, self.views(ways)) > dip * self.averages[0].typical_noise
        ]
        return points[rows], np.sqrt(np.maximum(distances[rows], 0.0))

    @cached_property
    def contenders(self) -> tuple[Array, list[Predictive]]:
        """The points that matter most, with the first answer at their head."""
        (points, views, distances), unit = self._wide, math.sqrt(self._geometry.dim / 2)
        chosen = [self._first]
        if self._is_whole:
            chosen.append(np.argsort(distances, kind="stable")[: _NEAR + _WIDE])
        else:
            chosen += [
                _apart(points, distances, 0.04 * unit, _NEAR),
                _apart(points, distances, 0.2 * unit, _WIDE),
            ]
        if self._held is None and len(self._first):
            chosen.append(_apart(points, -self._merit(points, views), 0.01, _ANSWERS))
        rows = np.array(list(dict.fromkeys(np.concatenate(chosen).tolist())), dtype=np.intp)
        return points[rows], [view.only(rows) for view in views]

    # The draws

    @cached_property
    def _draws(self) -> list[Array]:
        """The responses are drawn independently of each other."""
        rng = np.random.default_rng(2)
        return [view.draws(_DRAWS, rng) for view in self.contenders[1]]

    @cached_property
    def _drawn_goals(self) -> tuple[Array, Mask]:
        """In each draw: the goal at each contender, and which keep the limits."""
        problem, draws = self._problem, self._draws
        kept = np.ones(draws[0].shape, dtype=bool)
        for response, sign, level, _ in hazards.breaches(problem):
            kept &= sign * draws[response] <= level
        if measures_the_goal(problem):
            return goal_sign(problem) * problem._link.mean(draws[0]), kept
        return np.broadcast_to(self.goal(*self.contenders), kept.shape), kept

    @cached_property
    def chosen(self) -> Indices:
        """The answer among the contenders. One setting is that with the least risk."""
        if self._held is not None or len(self._first) != 1 or self._problem.question == "top":
            return np.arange(len(self._first))
        goals, kept = self._drawn_goals
        regrets = np.where(kept, goals, -np.inf).max(axis=1, keepdims=True) - goals
        risks = np.mean(~kept | (regrets > self._problem.epsilon), axis=0)
        # The draws cannot tell risks apart that are within their own error.
        alike = risks <= risks.min() + math.sqrt((risks.min() + 1 / _DRAWS) / _DRAWS)
        return np.array([np.argmax(np.where(alike, self._merit(*self.contenders), -np.inf))])

    @property
    def answer(self) -> Array:
        """Its points u. There are none for a region, or if no setting seems to keep the limits."""
        return self._held if self._held is not None else self.contenders[0][self.chosen]

    @property
    def likeliest_to_keep(self) -> Array:
        """The point u that is the fewest standard errors from keeping the limits."""
        return np.asarray(self.pool[0][self._merit(*self.pool).argmax()])

    @property
    def infeasible(self) -> bool:
        """Whether the answer is that no setting keeps the limits."""
        return self._inside is None and not len(self._first)

    @cached_property
    def hazards(self) -> list[Hazard]:
        """The ways for it to be wrong at the contenders."""
        return self._hazards(*self.contenders, self.chosen)

    @property
    def seems_right(self) -> bool:
        """Whether the answer is right if the means are."""
        means = [view.mean[None] for view in self.contenders[1]]
        return not hazards.happen(self._problem, means, self.hazards)[0]

    @cached_property
    def risk(self) -> float:
        """The chance that it is wrong. One too small to count is the sum of the pool's tails."""
        count = int(hazards.happen(self._problem, self._draws, self.hazards).sum())
        if count >= _COUNTABLE:
            return count / _DRAWS
        tails = hazards.union_bound(
            self.contenders[1], self._hazards(*self.contenders, self.chosen, 4.5)
        )
        return float(np.clip(tails, count / _DRAWS, (count + 1) / _DRAWS))

    @property
    def estimate(self) -> tuple[float, float]:
        """That, with the standard error of the draws."""
        return self.risk, math.sqrt(self.risk * (1 - self.risk) / _DRAWS)

    def is_below(self, limit: float) -> bool:
        """Whether it is, by two standard errors."""
        return self.risk + 2 * self.estimate[1] < limit

    @property
    def winners(self) -> Array:
        """The best contender in each draw, as a point u."""
        return np.asarray(self.contenders[0][self._drawn_goals[0].argmax(axis=1)])

    def shortfall(self, delta: float) -> float:
        """With chance 1 − δ, the answer is within this of the best, in the goal's own units."""
        goals = self._drawn_goals[0]
        return float(np.quantile(goals.max(axis=1) - goals[:, self.chosen[0]], 1 - delta))


def _apart(points: Array, ranks: Array, spacing: float, count: int) -> Indices:
    """Those with the least ranks, but only one from each cube of this side."""
    order = np.argsort(ranks, kind="stable")[: 30 * count]
    _, first = np.unique(np.round(points[order] / spacing + 0.37), axis=0, return_index=True)
    return np.asarray(order[np.sort(first)[:count]])
