"""The choice of a solver, and everything that we assume of CVXPY, Clarabel and SCS.

No status or optimal value is passed on: callers get a point and multipliers, and judge them for
themselves.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pmca_sdp.conic.program import Block, Program, Proves, Solution
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.monitor import interrupt
from pmca_sdp.problem.options import Options

# Clarabel's memory grows as the fourth power of a semidefinite block's order.
_CLARABEL_PREFERRED = 50
_CLARABEL_LARGEST = 110
_SCS_INTERRUPTED = -5
_NOT_SCS = "auto without SCS"
# From this order on, our own method goes first.
_LEAST_ORDER = 20
# Up to these errors, its answer is no worse than SCS's on large blocks, and than Clarabel's on the
# programs where SCS stalls.
_BESIDE_SCS, _BESIDE_STALLED = 1e-5, 1e-3


def proposals(
    program: Program, options: Options, proves: Proves | None = None
) -> Iterator[Solution]:
    """Yield each suitable solver's answer in turn, for as long as the caller wants a better one.

    The program should be scaled to order one. A solver that fails yields nothing. With `proves`,
    our own method answers with the iterate that proves the least bound.
    """
    order = max((b.order for b in program.blocks if b.cone == "semidefinite"), default=0)
    if options.solver == "scs" or order > _CLARABEL_LARGEST:
        names = ["SCS"]
    elif options.solver in ("clarabel", _NOT_SCS):
        names = ["CLARABEL"]
    else:
        names = ["CLARABEL", "SCS"] if order <= _CLARABEL_PREFERRED else ["SCS"]
    if options.solver in ("auto", _NOT_SCS) and not options.sdp and order >= _LEAST_ORDER:
        from pmca_sdp.conic.interior import solve_interior

        wanted = max(options.tol / 25, 1e-9) if order <= _CLARABEL_PREFERRED else _BESIDE_SCS
        wanted = max(wanted, _BESIDE_STALLED) if options.solver == _NOT_SCS else wanted
        if not options.expired and (solution := solve_interior(program, wanted, options, proves)):
            yield solution
    for name in names:
        if options.expired:
            return
        solution = _solve(program, name, options, last_resort=name != names[0])
        if solution is not None:
            yield solution


def exactly(options: Options) -> Options:
    """The options for a program on which SCS is known to stall, unless the user has chosen it."""
    return replace(options, solver=_NOT_SCS) if options.solver == "auto" else options


def _options(name: str, seconds: float, last_resort: bool) -> dict[str, float]:
    limit = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}[name]
    options = {
        # Without `accept_unknown`, CVXPY discards the iterate at which Clarabel stalled. Dynamic
        # regularisation ends the relaxations of ratios in a numerical error, far from the optimum.
        "CLARABEL": {
            "tol_gap_abs": 1e-10,
            "tol_gap_rel": 1e-10,
            "tol_feas": 1e-10,
            "accept_unknown": True,
            "dynamic_regularization_enable": False,
        },
        "SCS": {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 3000 if last_resort else 20_000},
    }[name]
    # To SCS, a limit of zero means no limit.
    return options | ({limit: max(seconds, 1e-3)} if math.isfinite(seconds) else {})


def _solve(program: Program, name: str, options: Options, last_resort: bool) -> Solution | None:
    import cvxpy as cp

    # A new variable each time: after a failure, CVXPY would keep the previous solve's values.
    v = cp.Variable(len(program.objective))
    scale = program.normal @ v == 1
    constraints = [_constrain(cp, block, v) for block in program.blocks]
    problem = cp.Problem(cp.Maximize(program.objective @ v), [scale, *constraints])
    if name == "SCS":
        _hear_ctrl_c(problem)
    stacked = any(b.cone == "semidefinite" and b.shape[0] > 1 for b in program.blocks)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            problem.solve(
                solver=name,
                warm_start=False,
                canon_backend="SCIPY" if stacked else None,
                **_options(name, options.remaining, last_resort),
            )
    except BaseException as error:
        # A Rust panic is a BaseException whose class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return None
    if v.value is None or any(c.dual_value is None for c in (scale, *constraints)):
        return None
    duals = tuple(_dual(b, c.dual_value) for b, c in zip(program.blocks, constraints, strict=True))
    point, level = np.asarray(v.value, dtype=np.float64), float(scale.dual_value)
    if not all(np.all(np.abs(part) < 1e100) for part in (point, np.array(level), *duals)):
        return None
    return Solution(point, level, duals)


def _hear_ctrl_c(problem: Any) -> None:
    """SCS takes the signal for itself and returns a status, which CVXPY reports as any failure."""
    unpack = problem.unpack_results

    def listening(answer: Any, *rest: Any) -> None:
        if answer["info"]["status_val"] == _SCS_INTERRUPTED:
            interrupt()
        unpack(answer, *rest)

    problem.unpack_results = listening


def _constrain(cp: Any, block: Block, v: Any) -> Any:
    values = block.rows @ v
    if block.cone == "zero":
        return values == 0
    if block.cone == "nonnegative":
        return values >= 0
    if block.cone == "semidefinite":
        shape = block.shape if block.shape[0] > 1 else block.shape[1:]
        return cp.PSD(cp.reshape(values, shape, order="C"))
    cones = cp.reshape(values, block.shape, order="C")
    return cp.SOC(cones[:, 0], cones[:, 1:], axis=1)


def _dual(block: Block, value: Any) -> Array:
    """The multipliers, one per row, in the sign that `Solution` states."""
    if block.cone == "second-order":
        heads, tails = value
        count = block.shape[0]
        return np.hstack([np.reshape(heads, (count, 1)), np.reshape(tails, (count, -1))]).ravel()
    dual = np.asarray(value, dtype=np.float64).ravel()
    return -dual if block.cone == "zero" else dual
