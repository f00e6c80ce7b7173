"""Whether the set that was declared has a point near one that meets its sides to rounding.

Mostly it does, as far away as those errors. But two sides that miss each other by less than
rounding seem to share a point, with nothing of the set anywhere near it.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.problem.algebra.polynomials import ONE, combined, degree, value_at
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, as_typed
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.nearest import LARGEST_NEWTON, linearize, restore, shortest_step
from pmca_sdp.sets.system import EmptyError, System, pull_system
from pmca_sdp.sets.typed.equalities import frame_on
from pmca_sdp.sets.typed.rational import typed
from pmca_sdp.sets.typed.relations import Relations, Side

#: How far from a point, in u, the set is sought.
NEARBY = 1e-3
#: A point over this many times its rounding from the set is worth placing exactly.
CLOSE = 100.0
# A constraint whose own numbers are this small a share of its range is too fine for the frame.
_FINE = 1e-6


def side_errors(system: System) -> Array:
    """How far each side's value can be off at a point, the linear sides first."""
    return np.append(system.row_errors, system.gram_errors) + rounding_bound(system.dim)


def sensitivity(system: System, point: Array) -> float:
    """An estimate of the move that makes up for the sides' errors at a point that meets them.

    It is of the order of those errors where the sides cross at an angle, and grows to their square
    root at a cusp, or where a side's gradient vanishes.
    """
    errors = side_errors(system)
    values, gradients = linearize(system.rows, system.grams, np.array(point))
    active = values <= 2 * errors
    if not active.any():
        return 0.0
    lengths = np.maximum(np.linalg.norm(gradients, axis=1), np.sqrt(errors))
    move = float((errors / lengths)[active].max())
    if system.dim > LARGEST_NEWTON:
        return move * int(active.sum())
    equal = len(system.rows) + np.array(system.equalities, dtype=np.intp).reshape(-1, 2)[:, 0]
    if len(equal) > 1:
        spread = np.linalg.svd(gradients[equal] / lengths[equal, None], compute_uv=False)
        move /= float(spread[spread > 1e-10].min(initial=1.0))
    step = shortest_step(values - errors, gradients, float(errors.min()) / 100)[0]
    return min(max(move, float(np.linalg.norm(step))), math.sqrt(errors[active].max()))


def clear_point(system: System, point: Array) -> tuple[Array, float]:
    """A point nearby that meets each inequality by more than its error, and how far the set is.

    The distance is from the given point, and is infinite if no such point was found.
    """
    errors, count = side_errors(system), len(system.rows)
    equal = count + np.array(system.equalities, dtype=np.intp).reshape(-1, 2)
    if len(equal) > system.dim:
        # Their gradients are then dependent, and no root can be proved to lie near.
        return point, math.inf
    spare = 3 * EPS * math.sqrt(system.dim + 1)
    for jitter in (0.0, 1.0, -1.0):
        start = (
            point + jitter * math.sqrt(errors.max()) * np.sin(np.arange(1.0, len(point) + 1)) ** 2
        )
        needs = errors
        for _ in range(3):
            margins = needs + spare
            margins[equal] = 0.0
            tight = system.tightened(margins)
            start = restore(tight.rows, tight.grams, start)[0]
            values, gradients = linearize(system.rows, system.grams, start)
            move = _onto_equalities(system, equal[:, 0], np.abs(values) + errors, gradients)
            distance = float(np.linalg.norm(start - point)) + move
            if not distance <= NEARBY + 1e3 * errors.max():
                break
            needs = errors + move * (np.linalg.norm(gradients, axis=1) + system.dim * move)
            if np.all(np.delete(values - needs, equal.ravel()) >= 0):
                return start, distance
            needs = needs + (needs - errors) / 4
    return point, math.inf


def _onto_equalities(system: System, equal: Indices, misses: Array, gradients: Array) -> float:
    """The distance to a common root of the equalities, where Kantorovich's theorem gives one."""
    if len(equal) == 0:
        return 0.0
    least = np.linalg.svd(gradients[equal], compute_uv=False)[-1]
    miss = float(np.linalg.norm(misses[equal]))
    bend = 2 * float(np.linalg.norm(system.grams[equal - len(system.rows), 1:, 1:]))
    room = least**2 - 2 * miss * bend
    return 2 * miss / (least + math.sqrt(room)) if room > 0 else math.inf


def meets_exactly(constraints: Sequence[Constraint], setting: Array) -> bool:
    """Whether a setting meets every constraint as typed, in rational arithmetic."""
    exact = list(map(as_typed, setting.tolist()))
    for function, lower, upper in map(typed, constraints):
        value = value_at(function, exact)
        if (lower is not None and value < lower) or (upper is not None and value > upper):
            return False
    return True


def member_on_face(
    constraints: Sequence[Constraint], frame: Frame, setting: Array
) -> tuple[Array, float] | None:
    """A setting nearby, and the distance in u from it to the set, by fixing part of it exactly.

    That serves at a cusp, an apex or a lone point, and where an equality runs along a bound.
    """
    relations = Relations.of(constraints, frame.widths)
    box = frame.hull((-np.ones(frame.dim), np.ones(frame.dim)))
    best: tuple[Array, float] | None = None
    for face in _faces(relations, setting):
        try:
            on_face = relations.adding((Side(row, True) for row in face), leeway=Fraction(0))
            local, sides = frame_on(box, on_face.constraints())
            system, blurred = pull_system(sides, local, math.sqrt(local.dim)).near()
        except EmptyError:
            continue
        if local.dim == 0:
            exact = [on_face.fixed.get(i, {}).get((), 0) for i in range(len(setting))]
            member, distance = np.array(exact, dtype=np.float64), 0.0
        else:
            point = local.from_user(setting[None])[0][0]
            point = restore(system.rows, system.grams, point)[0]
            member, distance = local.to_user(point), clear_point(system, point)[1]
            distance *= float(np.linalg.norm(frame.inverse @ local.axes, 2))
        near = np.linalg.norm(frame.inverse @ (member - setting)) <= NEARBY
        if near and not blurred and distance < (math.inf if best is None else best[1]):
            best = member, distance + frame.resolution
            if distance <= CLOSE * frame.resolution:
                break
    return best


def _faces(relations: Relations, setting: Array) -> Iterator[list[Polynomial]]:
    """Equalities to try: the linear sides that the setting touches; then simple numbers nearby."""
    widths, exact = relations.widths, list(map(Fraction, setting.tolist()))

    def touches(side: Polynomial) -> bool:
        size = sum(abs(value) * widths[m[0]] for m, value in side.items() if m)
        return bool(abs(value_at(side, exact)) <= 1e-6 * size)

    yield [side for side in relations.sides.values() if degree(side) == 1 and touches(side)]
    free = [i for i in range(len(setting)) if i not in relations.fixed]
    units = [Fraction(10) ** math.ceil(math.log10(widths[i] or 1.0)) for i in free]
    for digits in range(8, 2, -1):
        scaled = [exact[i] / unit for i, unit in zip(free, units, strict=True)]
        decimals = [round(x, digits) for x in scaled]
        for simple in (decimals, [x.limit_denominator(3**digits) for x in scaled]):
            yield [
                combined([(ONE, {(i,): ONE}), (-x * unit, {(): ONE})])
                for i, x, unit in zip(free, simple, units, strict=True)
            ]


def too_fine(constraints: Sequence[Constraint], frame: Frame, settings: Array) -> Mask:
    """Which settings lie at a detail of the set that its frame blurs, as xy ≥ 1 in a huge box."""
    fine = np.zeros(len(settings), dtype=bool)
    for constraint in constraints:
        function = constraint.function
        far = function.origin + np.abs(frame.origin - function.origin) + frame.reach
        least = _FINE * float(function.magnitude(far))
        for end in (constraint.lower, constraint.upper):
            if 0 < abs(end - function.c) < least:
                fine |= np.abs(function(settings) - end) < least
    return fine
