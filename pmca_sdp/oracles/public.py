"""The public oracles: quadratics and their ratios on an arm set, in the user's units."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import labels
from pmca_sdp.formats.problem.loading import SetSource, arm_set
from pmca_sdp.numerics import secular
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.maxima import highest_ratio, maximum
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, as_array, as_choice, as_number, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Tabulated
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.results.records import Maximum
from pmca_sdp.sets.ball import Ball

#: A, b and c of xᵀAx + bᵀx + c.
Coefficients = tuple[ArrayLike | None, ArrayLike | None, float | None]
_METHODS = ("auto", "sdp")


def maximize_quadratic(
    arms: SetSource,
    A: ArrayLike | None,
    b: ArrayLike | None = None,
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
    faster exact route exists. Here x has the logarithms and the indicators of any factors that
    have them, and the point that is returned is a setting.

    >>> round(maximize_quadratic({"kind": "sphere", "dim": 2}, [[1, 0], [0, 3]]).value, 9)
    3.0
    """
    options = Options.start(
        tol, time_limit, solver, sdp=as_choice(method, "method", _METHODS) == "sdp"
    )
    declared = _own(arms if type(arms) is ArmSet else arm_set(arms))
    geometry = prepare(declared, options)
    if type(geometry) is Ball and not options.sdp and declared.factors.plain:
        quick = _in_one_call(declared, geometry, A, b, c, options.tol)
        if quick is not None:
            return quick
    A = labels.square_in_order(A, declared.factors.columns, "A")
    function = _function((A, b, c), declared, "")
    given = function if A is None else replace(function, A=np.array(A, dtype=np.float64))
    found = _decoded(maximum(declared, function, options), declared)
    return replace(found, _maximized=(declared, given))


def maximize_ratio(
    arms: SetSource,
    numerator: Coefficients,
    denominator: Coefficients,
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
    options = Options.start(
        tol, time_limit, solver, sdp=as_choice(method, "method", _METHODS) == "sdp"
    )
    declared = _own(arm_set(arms))
    top = _function(numerator, declared, "numerator.")
    bottom = _function(denominator, declared, "denominator.")
    return _decoded(highest_ratio(declared, top, bottom, options), declared)


def _own(arms: ArmSet) -> ArmSet:
    """The set in its own variables, where features from a function have taken their place."""
    if not isinstance(factors := arms.factors, Tabulated):
        return arms
    return replace(
        arms,
        features="linear",
        factors=factors.given,
        terms=Terms.preset("linear", len(factors.given.columns)),
    )


def _decoded(found: Maximum, arms: ArmSet) -> Maximum:
    return replace(found, point=frozen(arms.factors.decode(found.point)))


def _in_one_call(arms: ArmSet, ball: Ball, A: Any, b: Any, c: Any, tol: float) -> Maximum | None:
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
    error = (
        4 * rounding_bound(d) * terms + ball.set_error * slope + rounding_bound(0) * abs(constant)
    )
    if not bound + error - value <= tol * max(abs(value), abs(value + constant)):
        return None
    given = Quadratic(square.copy(), linear.copy(), constant, np.zeros(d))
    return Maximum(
        frozen(point), value + constant, bound + constant + error, "optimal", (), (arms, given)
    )


def _plain(value: Any, shape: tuple[int, ...]) -> Array | None:
    if value is None:
        return np.zeros(shape)
    if type(value) is np.ndarray and value.shape == shape and value.dtype == np.float64:
        return value if value.flags.carray else np.array(value, order="C")
    return None


def _function(parts: Any, arms: ArmSet, prefix: str) -> Quadratic:
    if not isinstance(parts, tuple | list) or len(parts) != 3:
        raise InputError(f"{prefix.rstrip('.')}: expected the three parts (A, b, c)")
    (A, b, c), dim, names = parts, arms.terms.dim, arms.factors.columns
    A, b = labels.square_in_order(A, names, f"{prefix}A"), labels.in_order(b, names, f"{prefix}b")
    square = None if A is None else as_array(A, f"{prefix}A", (dim, dim))
    return Quadratic(
        None if square is None or not square.any() else (square + square.T) / 2,
        np.zeros(dim) if b is None else as_array(b, f"{prefix}b", (dim,)),
        0.0 if c is None else as_number(c, f"{prefix}c"),
        np.zeros(dim),
    )
