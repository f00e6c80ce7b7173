"""`maximize` and `minimize`, and the forms of those that take coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.formats import values
from pmca_sdp.formats.problem.loading import SetSource, arm_set
from pmca_sdp.formats.problem.objectives import Posed, read_part
from pmca_sdp.formats.problem.sets import in_own_variables
from pmca_sdp.numerics import secular
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.library.result import Maximum, solved
from pmca_sdp.oracles.prepare.preparation import prepared_already
from pmca_sdp.problem.arrays import Array, as_choice, as_number, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.sets.ball import Ball

#: A, b and c of xᵀAx + bᵀx + c.
Coefficients = tuple[ArrayLike | None, ArrayLike | None, float | None]
_METHODS = ("auto", "sdp")


def maximize(
    objective: str | Coefficients | Any,
    arms: SetSource | Any = None,
    *,
    start: ArrayLike | None = None,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Maximum:
    """The global maximum of an objective over `arms`, certified: value ≤ maximum ≤ bound.

    The objective is a formula of degree up to four, or a ratio of quadratics, in the set's
    variables; or (A, b, c) for xᵀAx + bᵀx + c. It may also be a CVXPY expression that is quadratic
    or such a ratio. `arms` is then a list of CVXPY constraints, and the variables get their values.

    The set may be unbounded if the objective falls without limit along it. The search begins at
    the point of the set nearest to `start`. The status is "optimal" when bound − value is at most
    `tol` times the larger of |value| and the size of the objective's non-constant part on the set.
    `method="sdp"` takes the semidefinite relaxations in CVXPY even where a faster route exists.

    >>> round(maximize("x1*x2 - x3^2", {"kind": "ball", "dim": 3}).value, 9)
    0.5
    """
    return _optimum("maximize", objective, arms, start, _options(method, tol, time_limit, solver))


def minimize(
    objective: str | Coefficients | Any,
    arms: SetSource | Any = None,
    *,
    start: ArrayLike | None = None,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Maximum:
    """The global minimum, certified: bound ≤ minimum ≤ value. All else is as for `maximize`.

    >>> round(minimize("x^4 - 2*x^2", {"kind": "region", "variables": ["x"]}).value, 9)
    -1.0
    """
    return _optimum("minimize", objective, arms, start, _options(method, tol, time_limit, solver))


def maximize_quadratic(
    arms: SetSource,
    A: ArrayLike | None,
    b: ArrayLike | None = None,
    c: float = 0.0,
    *,
    start: ArrayLike | None = None,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Maximum:
    """Maximise xᵀAx + bᵀx + c over `arms`, as `maximize` does.

    `A` is d × d, dense or sparse, and need not be symmetric or definite; `A` or `b` may be None.
    Here x has the logarithms and the indicators of any factors that have them, and the point that
    is returned is a setting.

    >>> round(maximize_quadratic({"kind": "sphere", "dim": 2}, [[1, 0], [0, 3]]).value, 9)
    3.0
    """
    usual = type(tol) is float and 0 < tol < 1 and time_limit is TIME_LIMIT
    usual = usual and start is None and method == solver == "auto" and type(arms) is ArmSet
    if usual and (quick := _in_one_call(arms, A, b, c, tol)) is not None:
        return quick
    options, declared = _options(method, tol, time_limit, solver), in_own_variables(arm_set(arms))
    posed = Posed(declared, "maximize", read_part((A, b, c), declared, ""))
    return solved(posed, options, _start(start, declared))


def maximize_ratio(
    arms: SetSource,
    numerator: Coefficients,
    denominator: Coefficients,
    *,
    start: ArrayLike | None = None,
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
    ratio = {"numerator": numerator, "denominator": denominator}
    return _optimum("maximize", ratio, arms, start, _options(method, tol, time_limit, solver))


def _options(method: Any, tol: Any, time_limit: Any, solver: Any) -> Options:
    sdp = as_choice(method, "method", _METHODS) == "sdp"
    return Options.start(tol, time_limit, solver, sdp=sdp)


def _optimum(goal: str, objective: Any, arms: Any, start: Any, options: Options) -> Maximum:
    if not type(objective).__module__.startswith("cvxpy"):
        is_set = isinstance(objective, Mapping) and objective.keys() & {"kind", "arms", "factors"}
        if is_set or isinstance(objective, ArmSet | Problem) or arms is None:
            raise InputError(f"{goal} takes the objective first, and then the set")
        declared = in_own_variables(arm_set(arms))
        return solved(Posed.of(objective, declared, goal), options, _start(start, declared))
    from pmca_sdp.conic.translation import as_program

    variables, table, objective = as_program(objective, arms, goal)
    found = _optimum(goal, objective, table, variables.stacked(start), options)
    variables.set_to(found.point)
    return found


def _start(start: Any, arms: ArmSet) -> Array | None:
    if start is None:
        return None
    return arms.factors.encode(values.settings(start, "start", arms.factors, False))


def _in_one_call(arms: Any, A: Any, b: Any, c: Any, tol: float) -> Maximum | None:
    """A ball that has been used before, at the kernel's own speed. None leaves all else."""
    ball = prepared_already(arms)
    if type(ball) is not Ball or not arms.factors.plain:
        return None
    chart = ball.frame.chart
    d = len(chart) - 1
    square, linear = _plain(A, (d, d)), _plain(b, (d,))
    if square is None or linear is None or ball.dim != d:
        return None
    point, value, bound, terms, slope = secular.maximize_in_units(
        square, linear, chart, ball.inner, ball.normal, ball.level
    )
    c = 0.0 if c is None else as_number(c, "c")
    bound += 4 * rounding_bound(d) * (terms + abs(c)) + ball.set_error * slope
    if not bound - value <= tol * max(abs(value), abs(value + c)):
        return None
    posed = Posed(arms, "maximize", (square, linear, c))
    return Maximum(
        frozen(point), value + c, bound + c, "optimal", (), tol, secular.ROUTE, None, posed
    )


def _plain(value: Any, shape: tuple[int, ...]) -> Array | None:
    """A copy of an array that needs no reading."""
    if value is None:
        return np.zeros(shape)
    if type(value) is np.ndarray and value.shape == shape and value.dtype == np.float64:
        return value.copy()
    return None
