"""Maxima of polynomials, and of ratios of quadratics, on a bounded set in the user's units.

A frame rounds at the scale of the whole set. Where the answer lies at a far finer one, the part of
the set that matters is prepared anew, in a frame of its own.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles.dinkelbach import dinkelbach
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import Gram, as_objective
from pmca_sdp.oracles.objectives.objective import Objective, Quotient, best_of
from pmca_sdp.oracles.objectives.ratio import Ratio
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.functions import Formula, Quartic
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array, show_point
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet, cut
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import pulled, reach
from pmca_sdp.sets.typed.membership import too_fine

_MOST_ZOOMS = 8
# A denominator below this share of its range is treated on its own part of the set.
_ZOOM = 1e-4


class Bracket(NamedTuple):
    """value ≤ maximum ≤ bound, where `point` is x. `size` is that of the objective on the set."""

    point: Array
    value: float
    bound: float
    size: float
    iterates: tuple[float, ...] = ()

    @property
    def scale(self) -> float:
        """What a tolerance is relative to."""
        return max(abs(self.value), self.size)

    def closed(self, tol: float) -> bool:
        """Whether the gap is within the tolerance."""
        return self.bound - self.value <= tol * self.scale


class DenominatorError(InputError):
    """A denominator is not positive on the whole set."""


@dataclass(frozen=True, eq=False)
class Maximand:
    """`top`, or `top` over `bottom`. If they are `rounded`, each coefficient is a little off."""

    top: Formula
    bottom: Quadratic | None = None
    rounded: bool = False
    #: The most that its size may count for, on a part that stands for an unbounded set.
    largest: float = math.inf

    def __call__(self, points: Array) -> Array:
        """The value at each row x."""
        top = Quartic(self.top.exact, points[0]) if isinstance(self.top, Quartic) else self.top
        return top(points) if self.bottom is None else top(points) / self.bottom(points)

    def maximum(self, arms: ArmSet, options: Options, start: Array | None = None) -> Bracket:
        """The certified maximum. The search begins at the point of the set nearest to `start`."""
        geometry = prepare(arms, options)
        hints = np.empty((0, geometry.dim))
        if start is not None:
            hints = reached(geometry.locate(start[None])[0])
        search = self._of_polynomial if self.bottom is None else self._of_ratio
        found = search(arms, options, hints, _MOST_ZOOMS)
        return found._replace(size=min(found.size, self.largest))

    def _aimed(self, size: float) -> float:
        """The size that a search takes. Far below the true one, rounding would make it endless."""
        return max(min(size, self.largest), 1e-5 * size)

    def _of_polynomial(self, arms: ArmSet, options: Options, hints: Array, zooms: int) -> Bracket:
        geometry, tol, function = prepare(arms, options), options.tol, self.top
        (objective, error), oracle = self.pull(geometry, function), oracle_of(geometry)
        size = self._aimed(size_on(geometry, function))
        if len(hints):
            hints = np.vstack([hints, oracle.climb(objective, hints, options)])
        goal = Goal(relative=tol / 2, absolute=tol * size / 2)
        found = oracle.maximize(objective, goal, options, hints if len(hints) else None)
        # Aim well inside the tolerance, but spend only a few relaxations on that.
        fine = min(size / 40, max(1.0, 1e-6 * size)) * (zooms == _MOST_ZOOMS)
        aim = Goal(relative=tol / 2, absolute=tol * fine, nodes=10)
        exact = objective.degree == 1 and geometry.sphere(1)
        if not aim.met(found.value, found.bound) and not exact and not options.expired:
            again = oracle.maximize(objective, aim, options, found.point[None])
            found = again.bounded_by(min(found.bound, again.bound))
        if len(hints) and (given := best_of(objective, hints)).value > found.value:
            found = given.bounded_by(found.bound)
        setting, moved = _member(geometry, objective, found.point, options)
        # Far from zero a quadratic's own terms cancel, and its value in the frame is the better.
        plain = moved or objective.degree > 1 or EPS * function.magnitude(setting) <= error
        value = float(self(setting[None])[0]) if plain else found.value
        bound = found.bound + error

        vague = bound - value > tol * abs(value) and not options.expired
        if zooms and vague and isinstance(function, Quadratic):
            points = np.array([setting, geometry.to_user(found.point[None])[0]])
            if too_fine(arms.constraints, geometry.frame, points).any():
                level = value - (bound - value)
                with suppress(InputError):
                    part = part_below(arms, -function, -level)
                    near = self._of_polynomial(part, options, hints[:0], zooms - 1)
                    setting, value = near.point, near.value
                    bound = min(bound, max(level, near.bound))
        return Bracket(setting, value, max(bound, value), size)

    def lowest_bottom(self, geometry: Geometry, options: Options) -> tuple[float, Array]:
        """A bound from below on the denominator, and a setting x where it is about that low."""
        assert self.bottom is not None
        falling, error = self.pull(geometry, -self.bottom)
        lowest = oracle_of(geometry).maximize(falling, Goal(relative=0.01, above=0.0), options)
        return -lowest.bound - error, _member(geometry, falling, lowest.point, options)[0]

    def _of_ratio(self, arms: ArmSet, options: Options, hints: Array, zooms: int) -> Bracket:
        """The denominator is first proved positive."""
        geometry, tol, top, bottom = prepare(arms, options), options.tol, self.top, self.bottom
        assert bottom is not None
        (above, top_error), (below, error) = self.pull(geometry, top), self.pull(geometry, bottom)
        top_gram, bottom_gram = above.quotient.top, below.quotient.top
        floor, where = self.lowest_bottom(geometry, options.share(0.5))
        least, level = float(bottom(where)), _ZOOM * float(np.abs(bottom_gram).sum())
        last = zooms == 0 or 4 * least > level
        rounding = rounding_bound(0) * float(bottom.magnitude(where))
        if least <= rounding + last * error:
            tiny = 0 < abs(least) <= rounding + error
            raise DenominatorError(
                "denominator: must be positive on the set, but is "
                f"{'0, to within rounding,' if tiny else f'{least + 0:g}'} at {show_point(where)}"
            )

        def ratio(points: Array) -> Array:
            return top(points) / np.maximum(bottom(points), least / 2)

        size = self._aimed(float(np.ptp(ratio(all_over(geometry)))) / 2)

        def beyond(floor: float, known: float = -math.inf) -> Bracket:
            """The maximum where the denominator is at least `floor`, or `known` if that is more."""
            quotient = Quotient(top_gram, bottom_gram, floor)
            oracle, objective = oracle_of(geometry), Ratio(*quotient, 1)
            climbed = oracle.climb(objective, hints, options) if len(hints) else hints
            start = best_of(objective, np.vstack([hints, climbed, probes(geometry)[:1]])).point
            goal = Goal(relative=tol / 2, absolute=tol * size / 20)
            found, steps = dinkelbach(oracle.maximize, quotient, start, goal, options, known)
            tight = Gram(top_gram - found.value * bottom_gram)
            setting = _member(geometry, tight, found.point, options)[0]
            bound = found.bound + (top_error + abs(found.bound) * error) / floor
            value = float(ratio(setting))
            iterates = *(min(each, value) for each in steps[:-1]), value
            return Bracket(setting, value, max(bound, value), size, iterates)

        start = float(ratio(where))
        whole = beyond(floor) if floor > 0 else Bracket(where, start, math.inf, size, (start,))
        if whole.closed(tol) or last or options.expired:
            return whole
        part = part_below(arms, bottom, level)
        near = self._of_ratio(part, options.share(0.6), hints[:0], zooms - 1)
        far = beyond(level, near.value)
        best = max((near, far, whole), key=lambda found: found.value)
        bound = min(whole.bound, max(near.bound, far.bound))
        return best._replace(bound=max(bound, best.value), size=size)

    def pull(self, geometry: Geometry, function: Formula) -> tuple[Objective, float]:
        """A function in the set's frame, and how far its maximum there can be from the true one."""
        frame, length = geometry.frame, math.hypot(1.0, geometry.radius)
        if isinstance(function, Quartic):
            vector, degree, error = pulled(function, frame, geometry.radius)
            slope = np.linalg.norm(vector[1:]) * reach(frame.dim, degree, geometry.radius)[1]
            error += rounding_bound(0) * abs(vector[0]) + slope * geometry.set_error
            return as_objective(vector, frame.dim, degree), float(error)
        gram, error = frame.pull(function)
        error = (error + rounding_bound(0) * float(np.linalg.norm(gram))) * length**2
        error += 2 * float(np.linalg.norm(gram[1:])) * length * geometry.set_error
        if self.rounded:
            far = np.abs(frame.origin - function.origin) + geometry.radius * frame.widths
            error += EPS * float(function.magnitude(function.origin + far))
        return Gram(gram), error


def part_below(arms: ArmSet, function: Quadratic, level: float) -> ArmSet:
    """The part of a set where a function is at most `level`, and perhaps a little more."""
    if arms.pieces:
        pieces = (part_below(piece, function, level) for piece in arms.pieces)
        return replace(arms, pieces=tuple(p for p in pieces if p.points is None or len(p.points)))
    if arms.points is None:
        level += rounding_bound(0) * abs(level)
        side = Constraint(function, -math.inf, level, "the objective")
        hull = not arms.constraints and arms._vertices is not None
        return arms if hull else replace(cut(arms, [side]), kind="region")
    points = arms.factors.encode(arms.points)
    rounding = rounding_bound(arms.dim) * function.magnitude(points)
    return replace(arms, points=arms.points[function(points) <= level + rounding])


def _member(
    geometry: Geometry, objective: Objective, point: Array, options: Options
) -> tuple[Array, bool]:
    """A setting in the set for the point, or else the best other; and whether that is a move."""
    (setting,), (known,) = geometry.members(point[None])
    if not known:
        others = probes(geometry)
        others = np.vstack([others, oracle_of(geometry).peaks(objective, others, options)])
        members, placed = geometry.members(others)
        if not placed.any():
            raise InputError("arms: rounding decides whether the set has any point; widen it")
        setting = members[placed][np.argmax(objective(others[placed]))]
    return setting, not np.array_equal(setting, geometry.to_user(point[None])[0])


_probes: WeakKeyDictionary[Geometry, Array] = WeakKeyDictionary()


def probes(geometry: Geometry) -> Array:
    """A few points u around the set, which are the same in every call."""
    if (points := _probes.get(geometry)) is None:
        points = _probes[geometry] = geometry.outline(64, np.random.default_rng(0))
    return points


_samples: WeakKeyDictionary[Geometry, Array] = WeakKeyDictionary()


def all_over(geometry: Geometry) -> Array:
    """Those as settings x, and some within, for a function that may be level on the boundary."""
    if (points := _samples.get(geometry)) is None:
        inside = geometry.sample(16, np.random.default_rng(0))
        points = _samples[geometry] = geometry.to_user(np.vstack([probes(geometry), inside]))
    return points


def size_on(geometry: Geometry, function: Formula) -> float:
    """The size of the non-constant part at some points of the set, so never an overestimate.

    Where its terms cancel on the whole set, a small share of their own size stands in.
    """
    if isinstance(function, Quartic):
        about, points = Quartic(function.exact, geometry.frame.origin), all_over(geometry)
        spread = np.abs(about(points) - about(about.origin)).max()
        return float(max(spread, 1e-6 * about.magnitude(points).max()))
    points = geometry.frame.to_user(probes(geometry))
    varying = Quadratic(function.A, function.b, 0.0, function.origin)
    return max(float(np.abs(varying(points)).max()), 1e-6 * float(varying.magnitude(points).max()))
