"""Maxima on a set that has no bounds, where the objective falls off in every direction.

Any point of the set, with the value v, shows that the maximum lies in the level set f ≥ v. For a
quadratic, or a ratio p/q, that is one more quadratic constraint: p − v·q ≥ 0. If the set is proved
bounded with it, the maximum there is the whole set's.

A quartic's level set is no such constraint, but it lies in a ball if the terms of degree four are
negative on the unit sphere.
"""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.formats.problem.kinds import axes
from pmca_sdp.formats.problem.loading import arm_set
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.library.maxima import Bracket, DenominatorError, Maximand, part_below
from pmca_sdp.oracles.prepare.enclosure import everything
from pmca_sdp.oracles.prepare.preparation import EndlessError, prepare
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.functions import Quartic
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, Quadratic, as_typed
from pmca_sdp.problem.arrays import Array, show_point
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet, cut
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.typed.units import frame_at, guess_frame

# Each trial box is this many times as wide as the last.
_GROWTH, _TRIALS = 100.0, 5


def maximum_anywhere(
    arms: ArmSet, maximand: Maximand, options: Options, start: Array | None = None
) -> tuple[Bracket, ArmSet]:
    """The certified maximum on any set, and a bounded part of the set that holds it."""
    try:
        prepare(arms, options)
    except EndlessError as error:
        endless = error
    else:
        return maximand.maximum(arms, options, start), arms
    try:
        if maximand.bottom is not None:
            _check_positive(arms, maximand, options.share(0.4), start)
        trial = _some_part(arms, start, options)
        found = maximand.maximum(trial, options.share(0.2).within(1e-3).aside(), start)
        # The objective's size on a part says little, since that may be far wider than it need be.
        maximand = replace(maximand, largest=min(1.0, found.size) or 1.0)
        # A first point far below the maximum leaves a part that is too wide for fine bounds.
        for _ in range(3):
            level = found.value - max(abs(found.value), maximand.largest) / 10
            part = _level_set(arms, maximand, level, options)
            found = maximand.maximum(part, options, found.point)
            if found.closed(options.tol) or options.expired:
                break
    except EndlessError:
        cause, _, remedy = str(endless).partition("; ")
        unproved = "and the objective was not proved to worsen in every such direction"
        raise EndlessError(f"{cause}, {unproved}; {remedy}") from None
    return found, part


def geometry_near(arms: ArmSet, centre: Array | None, options: Options) -> Geometry:
    """The prepared set; or if it has no bounds, a part of it about `centre`."""
    try:
        return prepare(arms, options)
    except EndlessError:
        return prepare(_some_part(arms, centre, options), options)


def _some_part(arms: ArmSet, centre: Array | None, options: Options) -> ArmSet:
    """The set within a box about `centre`, or about a guess, that is wide enough to meet it."""
    constraints = next(piece for piece in arms.pieces or [arms] if piece.points is None).constraints
    dim = arms.terms.dim
    if centre is not None or not constraints:
        frame = frame_at(constraints, np.zeros(dim) if centre is None else centre)
    else:
        frame = guess_frame(constraints, everything(dim))[0]
    for trial in range(_TRIALS):
        try:
            prepare(part := _boxed(arms, frame.origin, 4 * _GROWTH**trial * frame.widths), options)
        except InputError:
            if options.interrupted:
                raise
        else:
            return part
    raise InputError(
        f"{arms._key}: the set has no bounds, and no point of it was found; give `start`"
    )


def _boxed(arms: ArmSet, centre: Array, half: Array) -> ArmSet:
    ends = zip(axes(len(centre)), (centre - half).tolist(), (centre + half).tolist(), strict=True)
    return replace(cut(arms, [Constraint(*each, "a box") for each in ends]), kind="region")


def _check_positive(
    arms: ArmSet, maximand: Maximand, options: Options, start: Array | None
) -> None:
    assert maximand.bottom is not None
    falling = Maximand(-maximand.bottom, rounded=maximand.rounded)
    lowest = maximum_anywhere(arms, falling, options, start)[0]
    if not lowest.bound < 0:
        raise DenominatorError(
            f"denominator: must be positive on the set, but is {-lowest.value + 0:g} at "
            f"{show_point(lowest.point)}"
        )


def _level_set(arms: ArmSet, maximand: Maximand, level: float, options: Options) -> ArmSet:
    """A part of the set that holds each point whose value is well above `level`."""
    top, bottom = maximand.top, maximand.bottom
    if isinstance(top, Quartic):
        return _boxed(arms, *_box_above(top.exact, arms.terms.dim, level, options))
    if bottom is None:
        return part_below(arms, -top, -level)
    below = [(as_typed(level), _exactly(bottom)), (-polynomials.ONE, _exactly(top))]
    function = polynomials.centre(polynomials.combined(below), arms.terms.dim)
    return part_below(arms, polynomials.to_quadratic(*function), 0.0)


def _exactly(function: Quadratic) -> Polynomial:
    about_origin = polynomials.of_matrix(function.A, function.b, function.c)
    return polynomials.shifted(about_origin, -function.origin)


def _box_above(
    quartic: Polynomial, dim: int, level: float, options: Options
) -> tuple[Array, Array]:
    """The centre and the half-widths of a box outside which a quartic is below `level`.

    Shift and scale each variable so that it has the term −x⁴ and no x³. At the distance r, the
    quartic less the level is then at most −m·r⁴ + Σ aₖ·rᵏ, where aₖ is the norm of the coefficients
    of degree k. That has one positive root, and is negative beyond it.
    """
    cubes, powers = (
        np.array([float(quartic.get((i,) * k, 0)) for i in range(dim)]) for k in (3, 4)
    )
    if not np.all(powers < 0):
        raise EndlessError
    centre, scales = -cubes / powers / 4, (-powers) ** -0.25
    units: dict[int, Polynomial] = {i: {(i,): as_typed(s)} for i, s in enumerate(scales.tolist())}
    scaled = polynomials.substituted(polynomials.shifted(quartic, centre), units)
    leading = Quartic({m: value for m, value in scaled.items() if len(m) == 4}, np.zeros(dim))
    sphere = arm_set({"kind": "sphere", "dim": dim})
    options = options.share(0.3).aside().within(1e-3)
    highest = Maximand(leading).maximum(sphere, options)
    if not (least := -highest.bound) > 0:
        if options.expired and highest.value < 0:
            raise InputError(
                "arms: the set has no bounds, and the time ran out before the objective was proved "
                "to worsen far away; raise time_limit, or add bounds"
            )
        raise EndlessError
    sizes = [math.hypot(*(float(v) for m, v in scaled.items() if len(m) == k)) for k in (3, 2, 1)]
    sizes.append(abs(float(scaled.get((), 0)) - level) + rounding_bound(0) * abs(level))
    radius = np.abs(np.roots([-least, *sizes])).max()
    return centre, 1.001 * radius * scales + 2 * np.spacing(np.abs(centre))
