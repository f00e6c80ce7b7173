"""Points of a set from its constraints as typed, at every scale and with no fitted frame.

If preparing a set ever cut a part off, or added one, these points would show it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic, declared_bounds
from pmca_sdp.problem.arrays import LARGEST, Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.problem.tolerances import BLUR
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.system import EmptyError, box_rows, pull_system
from pmca_sdp.sets.typed.equalities import frame_on
from pmca_sdp.sets.typed.membership import clear_point, meets_exactly
from pmca_sdp.sets.typed.units import frame_at

_SCALES = 10.0 ** np.array([0, 1, -1, 2, -2, 4, -4, 6, 9])
_STARTS = 48
_LARGEST = 60
_MOST_LISTED = 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    """Settings about in the set. If `holds` for a row, a member is within `setting_error`."""

    settings: Array
    setting_error: Array
    holds: Callable[[int], bool]


def probes(declared: ArmSet, center: Array, options: Options) -> Iterator[Probe]:
    """Settings of the set around `center`, one scale at a time."""
    rng = np.random.default_rng(0)
    if declared.points is not None:
        step = -(-len(declared.points) // _MOST_LISTED)
        yield Probe(declared.factors.encode(declared.points[::step]), 0 * center, lambda row: True)
    elif declared.pieces:
        for piece in declared.pieces:
            yield from probes(piece, center, options)
    elif declared._vertices is not None and not declared.constraints:
        yield Probe(declared._vertices, 0 * center, lambda row: True)
    elif declared.factors.dials:
        yield from _at_levels(declared, center, rng, options)
    elif declared.terms.dim <= _LARGEST:
        widths = frame_at(declared.constraints, center).widths
        for scale in _SCALES[_SCALES * widths.max() < LARGEST]:
            if options.expired:
                break
            box = center - scale * widths, center + scale * widths
            if (probe := _probe(declared, Frame.around(box), rng, options)) is not None:
                yield probe


def misses(declared: ArmSet, points: Array, setting_error: Array) -> Mask:
    """Which settings break a constraint by more than a move of `setting_error` could mend."""
    if declared.pieces:
        return np.asarray(
            np.all([misses(piece, points, setting_error) for piece in declared.pieces], axis=0)
        )
    outside = np.zeros(len(points), dtype=bool)
    for dial in declared.factors.dials if declared.points is None else ():
        apart = np.abs(points[:, dial.columns] - dial.table[dial.nearest(points)])
        outside |= (apart > setting_error[dial.columns]).any(axis=1)
    for constraint in declared.constraints:
        function = constraint.function
        values = function(points)
        room = function.change(points, setting_error) + rounding_bound(
            declared.dim
        ) * function.magnitude(points)
        outside |= (values + room < constraint.lower) | (values - room > constraint.upper)
    return outside


def _at_levels(
    declared: ArmSet, center: Array, rng: np.random.Generator, options: Options
) -> Iterator[Probe]:
    """Random settings, many of them at bounds or as in `center`; then a search of its slice."""
    dials, dim = declared.factors.dials, declared.terms.dim
    lower, upper = declared_bounds(declared.constraints, dim)
    draws = (lower + (upper - lower) * rng.uniform(-0.3, 1.3, (_MOST_LISTED, dim))).clip(
        lower, upper
    )
    draws = np.where(rng.random(draws.shape) < rng.random((len(draws), 1)) / 2, center, draws)
    fixed, axes = [], np.eye(dim)
    for dial in dials:
        draws[:, dial.columns] = dial.table[dial.nearest(draws)]
        for axis, at in zip(
            axes[dial.columns], dial.table[dial.nearest(center[None])[0]].tolist(), strict=True
        ):
            fixed.append(Constraint(Quadratic(None, axis, 0.0, 0 * axis), at, at, dial.name))
    if len(kept := draws[~misses(declared, draws, 0 * center)]):
        yield Probe(kept, 0 * center, lambda row: meets_exactly(declared.constraints, kept[row]))
    level = replace(declared, constraints=(*fixed, *declared.constraints))
    if dim <= _LARGEST and (probe := _probe(level, Frame.around((lower, upper)), rng, options)):
        yield probe


def _probe(
    declared: ArmSet, around: Frame, rng: np.random.Generator, options: Options
) -> Probe | None:
    box = around.origin - around.widths, around.origin + around.widths
    frame, sides = frame_on(box, declared.constraints)
    try:
        system, blurred = pull_system(sides, frame, math.sqrt(frame.dim), typed=True).near()
    except EmptyError:
        return None
    if blurred or frame.dim == 0:
        return None
    system = system.with_rows(box_rows(frame.dim))
    points = feasible_near(system, rng.uniform(-1, 1, (_STARTS, frame.dim)), options)

    def holds(row: int) -> bool:
        return clear_point(system, points[row])[1] <= BLUR

    setting_error = BLUR * frame.reach + frame.plane_error
    return Probe(frame.to_user(points), setting_error, holds) if len(points) else None
