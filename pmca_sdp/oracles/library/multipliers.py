"""The Lagrange relaxation of a problem as it was typed, with one multiplier for each constraint.

For the constraints lₖ ≤ gₖ(x) ≤ uₖ, it is the least t for which some λ have

    f(x) − Σ λₖ·(gₖ(x) − endₖ) ≤ t    at every x,

where the end is uₖ if λₖ > 0, and lₖ if λₖ < 0. For a ratio p/q, read p − t·q for f − t. The dual
of that is Shor's relaxation, whose matrix stands for (1, x)(1, x)ᵀ.

The oracles add products and cuts, and they branch. So their bound can be far below this one.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.lagrange.dual import Sides, is_within_reach, proved
from pmca_sdp.oracles.library.maxima import Bracket, Maximand
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.objectives.objective import Quotient
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.system import finite_ends

# A ball with this many times the set's trace keeps the solver's steps finite. If it matters to the
# value by more than the second share, the relaxation is taken to be unbounded.
_FAR, _IDLE = 1e4, 1e-7


class Lagrangian(NamedTuple):
    """The relaxation's certified bound, and what a solver gave for its two solutions."""

    bound: float = math.inf
    multipliers: Array | None = None
    moments: Array | None = None


def lagrangian(
    constraints: tuple[Constraint, ...],
    maximand: Maximand,
    geometry: Geometry,
    found: Bracket,
    options: Options,
) -> Lagrangian:
    """Solve the relaxation. `geometry` is the set, or a part of it that holds the maximum."""
    frame, trace = _whole_frame(geometry)
    curved = sum(c.function.A is not None or c.is_equality for c in constraints)
    if not isinstance(maximand.top, Quadratic) or not is_within_reach(frame.dim, 2 * curved):
        return Lagrangian()
    top, error = frame.pull(maximand.top)
    quotient, bottom_error = Gram(top).quotient, 0.0
    if maximand.bottom is not None:
        bottom, bottom_error = frame.pull(maximand.bottom)
        quotient = Quotient(top, bottom, maximand.lowest_bottom(geometry, options)[0])
    sides, stated = _as_typed(constraints, frame, trace)
    shape = np.eye(len(top)) / max(float(np.trace(quotient.bottom)), quotient.floor)
    with one_thread():
        relaxed = sides.relax(quotient, shape, options)
    weights, far = relaxed.multipliers.copy(), len(sides.grams) - 1
    size = max(abs(relaxed.level), float(np.linalg.norm(top[1:])) / quotient.floor)
    if not (
        weights[far] * _FAR * trace <= _IDLE * size * quotient.floor and relaxed.bound < math.inf
    ):
        return Lagrangian()
    weights[far] = 0.0
    added, rounding = sides.summed(weights)
    rounding += error + abs(relaxed.level) * bottom_error
    bound = proved(quotient, relaxed.level, added, rounding, trace)
    multipliers = np.zeros(len(constraints))
    for side, weight in zip(stated, np.delete(weights, far), strict=True):
        multipliers[side.owner] += side.scale * weight

    moments = relaxed.moments / relaxed.moments[0, 0]
    if np.trace(moments) > math.sqrt(_FAR) * trace and found._replace(bound=bound).closed(1e-7):
        # Nothing holds the second moments in, and the maximiser's own are as good as any.
        moments = np.outer(z := np.append(1.0, found.point), z)
    else:
        moments = frame.chart @ moments @ frame.chart.T
    return Lagrangian(max(bound, found.value), frozen(multipliers), frozen(moments))


def _whole_frame(geometry: Geometry) -> tuple[Frame, float]:
    """A frame that has eliminated no equality, and a bound on ‖z‖² over the set in it."""
    frame, radius = geometry.frame, geometry.radius + geometry.tolerance
    if frame.dim == len(frame.origin):
        return frame, 1 + radius**2
    half = radius * frame.widths + frame.plane_error + rounding_bound(0) * np.abs(frame.origin)
    half = np.where(frame.widths > 0, half, half + np.maximum(np.abs(frame.origin), 1.0))
    return Frame.diagonal(frame.origin, half), 1.0 + len(half)


class _Side(NamedTuple):
    """zᵀ·gram·z ≥ 0 to within `error`. Its multiplier times `scale` counts for its constraint's."""

    gram: Array
    error: float
    scale: float
    owner: int


def _as_typed(
    constraints: tuple[Constraint, ...], frame: Frame, trace: float
) -> tuple[Sides, list[_Side]]:
    """The sides for the solver, with a far ball as the last dense one; and all but that ball."""
    equal, curved, flat = list[_Side](), list[_Side](), list[_Side]()
    for sign, end, k in zip(*finite_ends(constraints), strict=True):
        constraint, function = constraints[k], constraints[k].function
        if constraint.is_equality and sign > 0:
            continue
        gram, error = frame.pull(replace(function, c=function.c - end))
        scale = sign / (float(np.abs(gram).max()) or 1.0)
        error = abs(scale) * (error * trace + rounding_bound(0) * (abs(end) + abs(function.c)))
        kind = equal if constraint.is_equality else flat if function.A is None else curved
        kind.append(_Side(scale * gram, error, -scale, int(k)))
    if equal:
        # An equality that others add up to needs no multiplier, and would stall the solver.
        triangle, order = qr(
            np.array([side.gram.ravel() for side in equal]).T, mode="r", pivoting=True
        )
        equal = [equal[k] for k in order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-10)]]
    for side in curved + flat:
        side.gram[0, 0] += side.error
    one, ball = np.eye(1, frame.dim + 1), np.diag(np.append(_FAR * trace, -np.ones(frame.dim)))
    rows = np.array([side.gram[0] for side in flat]).reshape(-1, frame.dim + 1) * (2 - one)
    grams = np.array([*(side.gram for side in equal + curved), ball])
    errors = np.array([side.error for side in equal])
    return Sides(grams, errors, rows, one.repeat(len(rows), axis=0), trace), equal + curved + flat
