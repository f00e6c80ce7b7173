"""Maxima of quadratics and of their ratios, in the user's units.

A frame rounds at the scale of the whole set. Where the answer lies at a far finer one, the part of
the set that matters is prepared anew, in a frame of its own.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.dinkelbach import dinkelbach
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import Objective, Quotient
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array, frozen, show_point
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet, cut
from pmca_sdp.results.records import Maximum, Status
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.typed.membership import too_fine

_MOST_ZOOMS = 8
# A denominator below this share of its range is treated on its own part of the set.
_ZOOM = 1e-4


def maximum(
    arms: ArmSet, function: Quadratic, options: Options, zooms: int = _MOST_ZOOMS
) -> Maximum:
    """The certified maximum of a quadratic."""
    geometry, tol = prepare(arms, options), options.tol
    matrix, error = _pull(geometry, function)
    oracle, gram = oracle_of(geometry), Gram(matrix)
    size = size_on(geometry, function)
    found = oracle.maximize(gram, Goal(relative=tol / 2, absolute=tol * size / 2), options)
    # Aim well inside the tolerance, but spend only a few relaxations on that.
    aim = Goal(relative=tol / 2, absolute=tol * size / 40 * (zooms == _MOST_ZOOMS), nodes=10)
    if not aim.met(found.value, found.bound) and not geometry.sphere(1) and not options.expired:
        again = oracle.maximize(gram, aim, options, found.point[None])
        found = again.bounded_by(min(found.bound, again.bound))
    setting, moved = _member(geometry, gram, found.point, options)
    value, bound = float(function(setting)) if moved else found.value, found.bound + error

    points = np.array([setting, geometry.to_user(found.point[None])[0]])
    vague = bound - value > tol * abs(value) and not options.expired
    if zooms and vague and too_fine(arms.constraints, geometry.frame, points).any():
        level = value - (bound - value)
        with suppress(InputError):
            near = maximum(_part(arms, -function, -level), function, options, zooms - 1)
            setting, value, bound = near.point, near.value, min(bound, max(level, near.bound))
    return _as_maximum(setting, value, bound, size, tol)


def highest_ratio(
    arms: ArmSet, top: Quadratic, bottom: Quadratic, options: Options, zooms: int = _MOST_ZOOMS
) -> Maximum:
    """The certified maximum of a ratio, whose denominator is first proved positive."""
    geometry, tol = prepare(arms, options), options.tol
    (top_gram, top_error), (bottom_gram, error) = _pull(geometry, top), _pull(geometry, bottom)
    oracle, falling = oracle_of(geometry), Gram(-bottom_gram)
    lowest = oracle.maximize(falling, Goal(relative=0.01, above=0.0), options.share(0.5))
    where = _member(geometry, falling, lowest.point, options)[0]
    least = float(bottom(where))
    level = _ZOOM * float(np.abs(bottom_gram).sum())
    last = zooms == 0 or 4 * least > level
    rounding = rounding_bound(0) * float(bottom.magnitude(where))
    if least <= rounding + last * error:
        shown = "0, to within rounding," if 0 < abs(least) <= rounding + error else f"{least + 0:g}"
        raise InputError(
            f"denominator: must be positive on the set, but is {shown} at {show_point(where)}"
        )

    def ratio(points: Array) -> Array:
        return top(points) / np.maximum(bottom(points), least / 2)

    size = float(np.ptp(ratio(geometry.to_user(_probes(geometry))))) / 2

    def above(floor: float, known: float = -math.inf) -> Maximum:
        """The maximum where the denominator is at least `floor`, or `known` if that is more."""
        found, iterates = dinkelbach(
            oracle.maximize,
            Quotient(top_gram, bottom_gram, floor),
            _probes(geometry)[0],
            Goal(relative=tol / 2, absolute=tol * size / 20),
            options,
            known,
        )
        setting = _member(
            geometry, Gram(top_gram - found.value * bottom_gram), found.point, options
        )[0]
        bound = found.bound + (top_error + abs(found.bound) * error) / floor
        value = float(ratio(setting))
        return _as_maximum(setting, value, bound, size, tol, [*iterates[:-1], value])

    floor, start = -lowest.bound - error, float(ratio(where))
    whole = above(floor) if floor > 0 else _as_maximum(where, start, math.inf, size, tol, [start])
    if whole.status == "optimal" or last or options.expired:
        return whole
    near = highest_ratio(_part(arms, bottom, level), top, bottom, options.share(0.6), zooms - 1)
    far = above(level, near.value)
    best = max((near, far, whole), key=lambda found: found.value)
    bound = min(whole.bound, max(near.bound, far.bound))
    return _as_maximum(best.point, best.value, bound, size, tol, best.iterates)


def _part(arms: ArmSet, function: Quadratic, level: float) -> ArmSet:
    """The part of a set where a function is at most `level`, and perhaps a little more."""
    if arms.pieces:
        pieces = (_part(piece, function, level) for piece in arms.pieces)
        return replace(arms, pieces=tuple(p for p in pieces if p.points is None or len(p.points)))
    if arms.points is None:
        side = Constraint(
            function, -math.inf, level + rounding_bound(0) * abs(level), "the objective"
        )
        return replace(cut(arms, [side]), kind="region") if arms.constraints else arms
    points = arms.factors.encode(arms.points)
    rounding = rounding_bound(arms.dim) * function.magnitude(points)
    return replace(arms, points=arms.points[function(points) <= level + rounding])


def _member(
    geometry: Geometry, objective: Objective, point: Array, options: Options
) -> tuple[Array, bool]:
    """A setting in the set for the point, or else the best other; and whether that is a move."""
    (setting,), (known,) = geometry.members(point[None])
    if not known:
        others = _probes(geometry)
        others = np.vstack([others, oracle_of(geometry).peaks(objective, others, options)])
        members, placed = geometry.members(others)
        if not placed.any():
            raise InputError("arms: rounding decides whether the set has any point; widen it")
        setting = members[placed][np.argmax(objective(others[placed]))]
    return setting, not np.array_equal(setting, geometry.to_user(point[None])[0])


def _pull(geometry: Geometry, function: Quadratic) -> tuple[Array, float]:
    """The function in the set's frame, and how far its maximum there can be from the true one."""
    gram, error = geometry.frame.pull(function)
    length = math.hypot(1.0, geometry.radius)
    slope = 2 * float(np.linalg.norm(gram[1:])) * length
    return gram, (
        error + rounding_bound(0) * float(np.linalg.norm(gram))
    ) * length**2 + slope * geometry.set_error


def _probes(geometry: Geometry) -> Array:
    return geometry.outline(64, np.random.default_rng(0))


def size_on(geometry: Geometry, function: Quadratic) -> float:
    """The size of the non-constant part at some points of the set, so never an overestimate.

    Where its terms cancel on the whole set, a small share of their own size stands in.
    """
    varying = Quadratic(function.A, function.b, 0.0, function.origin)
    points = geometry.frame.to_user(_probes(geometry))
    return max(float(np.abs(varying(points)).max()), 1e-6 * float(varying.magnitude(points).max()))


def _as_maximum(
    setting: Array, value: float, bound: float, size: float, tol: float, steps: Sequence[float] = ()
) -> Maximum:
    status: Status = "optimal" if bound - value <= tol * max(abs(value), size) else "bounded"
    iterates = tuple(min(each, value) for each in steps)
    return Maximum(frozen(setting.copy()), float(value), float(max(bound, value)), status, iterates)
