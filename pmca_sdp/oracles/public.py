"""The public oracles: quadratics and their ratios on an arm set, in the user's units."""

import math
from typing import Any

import numpy as np

from pmca_sdp.formats.problems import arm_set
from pmca_sdp.model.arrays import Array, as_array, as_choice, as_number, frozen, show_point
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.quadratic import Quadratic
from pmca_sdp.model.results import Maximum
from pmca_sdp.model.rounding import gamma
from pmca_sdp.model.sets import ArmSet
from pmca_sdp.model.settings import TIME_LIMIT, TOL, Settings
from pmca_sdp.oracles import secular
from pmca_sdp.oracles.ball import Ball
from pmca_sdp.oracles.dinkelbach import dinkelbach
from pmca_sdp.oracles.geometry import Geometry
from pmca_sdp.oracles.objectives import Goal, Optimum, evaluate
from pmca_sdp.oracles.preparation import prepare

_METHODS = ("auto", "sdp")


def maximize_quadratic(
    arms: Any,
    A: Any,
    b: Any = None,
    c: float = 0.0,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Maximum:
    """Maximise xᵀAx + bᵀx + c over `arms`, with a proof: value ≤ maximum ≤ bound.

    `A` is d × d and need not be symmetric or definite; `A` or `b` may be None. The status is
    "optimal" when bound − value is at most `tol` times the larger of |value| and the size of
    xᵀAx + bᵀx on the set. `method="sdp"` goes through the semidefinite relaxation even where a
    faster exact route exists.

    >>> round(maximize_quadratic({"kind": "sphere", "dim": 2}, [[1, 0], [0, 3]]).value, 9)
    3.0
    """
    settings = Settings.start(
        tol, time_limit, solver, sdp=as_choice(method, "method", _METHODS) == "sdp"
    )
    declared = arms if type(arms) is ArmSet else arm_set(arms)
    geometry = prepare(declared)
    if type(geometry) is Ball and not settings.sdp:
        quick = _in_one_call(geometry, A, b, c, settings.tol)
        if quick is not None:
            return quick
    function = _function((A, b, c), declared.dim, "")
    gram, error = _pull(geometry, function)
    size = _size(geometry, function)
    # Aim well inside the tolerance, but spend only a few relaxations on that.
    aim = Goal(relative=settings.tol / 2, absolute=settings.tol * size / 40, nodes=30)
    found = geometry.maximize(gram, aim, settings)
    enough = Goal(relative=0.9 * settings.tol, absolute=0.9 * settings.tol * size)
    if not enough.met(found.value, found.bound) and type(geometry) is not Ball:
        again = geometry.maximize(gram, enough, settings, found.point[None])
        found = again.bounded_by(min(found.bound, again.bound))
    return _in_units(geometry, found.bounded_by(found.bound + error), size, settings.tol)


def maximize_ratio(
    arms: Any,
    numerator: Any,
    denominator: Any,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Maximum:
    """Maximise a ratio of quadratics, each given as (A, b, c), by Dinkelbach's method.

    The denominator must be positive on the set, and that is proved first. The result's `iterates`
    are the successive values, which converge superlinearly. `method="sdp"` solves each step as a
    semidefinite relaxation.
    """
    settings = Settings.start(
        tol, time_limit, solver, sdp=as_choice(method, "method", _METHODS) == "sdp"
    )
    declared = arm_set(arms)
    top = _function(numerator, declared.dim, "numerator.")
    bottom = _function(denominator, declared.dim, "denominator.")
    geometry = prepare(declared)
    (top_gram, top_error), (bottom_gram, bottom_error) = (
        _pull(geometry, top),
        _pull(geometry, bottom),
    )

    lowest = geometry.maximize(-bottom_gram, Goal(relative=0.01, above=0.0), settings.share(0.5))
    if -lowest.value <= bottom_error:
        where = show_point(geometry.to_user(lowest.point[None])[0])
        raise InputError(
            f"denominator: must be positive on the set, but is {0.0 - lowest.value:.6g} at {where}"
        )
    probes = np.vstack([_probes(geometry), lowest.point])
    ratios = evaluate(top_gram, probes) / evaluate(bottom_gram, probes)
    size = float(np.ptp(ratios[:-1])) / 2
    floor = -lowest.bound - bottom_error
    if floor <= 0:
        best = int(np.argmax(ratios))
        unproved = Optimum(probes[best], float(ratios[best]), math.inf)
        return _in_units(geometry, unproved, size, settings.tol, [unproved.value])

    found, iterates = dinkelbach(
        lambda gram, goal, point: geometry.maximize(gram, goal, settings, point[None]),
        (top_gram, bottom_gram),
        floor,
        probes[0],
        Goal(relative=settings.tol / 2, absolute=settings.tol * size / 20),
        settings,
    )
    error = (
        (top_error + abs(found.bound) * bottom_error) / floor if math.isfinite(found.bound) else 0
    )
    return _in_units(geometry, found.bounded_by(found.bound + error), size, settings.tol, iterates)


def _in_one_call(ball: Ball, A: Any, b: Any, c: Any, tol: float) -> Maximum | None:
    """The common case at the kernel's own speed. None leaves all else to the careful route."""
    chart = ball.frame.chart
    d = len(chart) - 1
    square, linear = _plain(A, (d, d)), _plain(b, (d,))
    if square is None or linear is None or ball.dim != d:
        return None
    point, value, bound, terms, slope = secular.maximize_in_units(
        square, linear, chart, ball.inner, ball.normal, ball.level
    )
    constant = 0.0 if c is None else as_number(c, "c")
    error = 4 * gamma(d) * terms + ball.slack * slope + gamma(0) * abs(constant)
    if not bound + error - value <= tol * max(abs(value), abs(value + constant)):
        return None
    return Maximum(frozen(point), value + constant, bound + constant + error, "optimal")


def _plain(value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return np.zeros(shape)
    if type(value) is np.ndarray and value.shape == shape and value.dtype == np.float64:
        return value if value.flags.carray else np.array(value, order="C")
    return None


def _function(parts: Any, dim: int, prefix: str) -> Quadratic:
    if not isinstance(parts, tuple | list) or len(parts) != 3:
        raise InputError(f"{prefix.rstrip('.')}: expected the three parts (A, b, c)")
    A, b, c = parts
    square = None if A is None else as_array(A, f"{prefix}A", (dim, dim))
    return Quadratic(
        None if square is None or not square.any() else (square + square.T) / 2,
        np.zeros(dim) if b is None else as_array(b, f"{prefix}b", (dim,)),
        0.0 if c is None else as_number(c, f"{prefix}c"),
        np.zeros(dim),
    )


def _pull(geometry: Geometry, function: Quadratic) -> tuple[Array, float]:
    """The function in the set's frame, and how far its maximum there can be from the true one."""
    gram, error = geometry.frame.pull(function)
    length = math.hypot(1.0, geometry.radius)
    slope = 2 * float(np.linalg.norm(gram[1:])) * length
    return gram, (
        error + gamma(0) * float(np.linalg.norm(gram))
    ) * length**2 + slope * geometry.slack


def _probes(geometry: Geometry) -> Array:
    return geometry.outline(64, np.random.default_rng(0))


def _size(geometry: Geometry, function: Quadratic) -> float:
    """The size of the non-constant part at some points of the set, so never an overestimate.

    Where its terms cancel on the whole set, a small share of their own size stands in.
    """
    varying = Quadratic(function.A, function.b, 0.0, function.origin)
    points = geometry.frame.to_user(_probes(geometry))
    return max(float(np.abs(varying(points)).max()), 1e-6 * float(varying.magnitude(points).max()))


def _in_units(
    geometry: Geometry, found: Optimum, size: float, tol: float, iterates: list[float] | None = None
) -> Maximum:
    closed = found.bound - found.value <= tol * max(abs(found.value), size)
    return Maximum(
        frozen(geometry.to_user(found.point[None])[0]),
        float(found.value),
        float(found.bound),
        "optimal" if closed else "bounded",
        tuple(iterates or ()),
    )
