"""A proved box around a set, in the user's units. No guess at its scale enters a proof."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.dual_bound import excess
from pmca_sdp.conic.program import Program
from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.lagrange.dual import Sides, is_within_reach
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.region.bounding_box import tight_box
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import LARGEST, Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.frame import Box, Frame
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.propagation import contract, has_shrunk
from pmca_sdp.sets.system import EmptyError, System, box_rows, finite_ends, pull_system
from pmca_sdp.sets.typed.units import frame_at, guess_frame

_MOST_CASES = 200
# An end this many of the guessed scales away may be a stand-in for no bound at all.
_REMOTE = 1e4
_LARGEST_BY_AXES, _LARGEST_RELAXED = 10, 139
_OUTWARDS = np.array([[-1.0], [1.0]])


def everything(dim: int) -> Box:
    """The box with no ends."""
    return np.full(dim, -np.inf), np.full(dim, np.inf)


def common(first: Box, second: Box) -> Box:
    """The part that two boxes around the set share."""
    lower, upper = np.maximum(first[0], second[0]), np.minimum(first[1], second[1])
    if np.any(lower > upper):
        raise EmptyError
    return lower, upper


class Enclosure:
    """Boxes for the points that meet `constraints`, in decimals or in floats."""

    def __init__(self, constraints: Sequence[Constraint], dim: int) -> None:
        self.constraints, self.dim = constraints, dim
        groups: dict[bytes, list[Constraint]] = {}
        for constraint in constraints:
            groups.setdefault(constraint.function.origin.tobytes(), []).append(constraint)
        #: The sides about each origin, coefficient for coefficient.
        self._parts = [(group[0].function.origin, _as_given(group)) for group in groups.values()]

    def within(self, box: Box, options: Options) -> Box:
        """A box around the set's part of `box`. Ends that nothing bounds stay infinite."""
        box = self.propagated(common(self.propagated(box), self._by_ellipsoids()))
        if self.dim > _LARGEST_BY_AXES and not np.isfinite(box).all() and self._holds_a_ray():
            return box
        guess, reached = guess_frame(self.constraints, box)
        if reached and self.dim > _LARGEST_BY_AXES:
            # A guess that lands beside a side takes that short distance for the set's scale.
            first = frame_at(self.constraints, np.clip(0.0, *box))
            guess = first if np.all(np.abs(guess.origin - first.origin) <= first.widths) else guess
        steps = (self._by_convex_sides, self._by_cases, self._by_trace) * 2
        # One relaxation bounds the trace, where convex sides take two for each variable.
        for step in (self._by_trace, *steps) if self.dim > _LARGEST_BY_AXES else steps:
            remote = np.abs(np.array(box) - guess.origin) > _REMOTE * guess.widths
            if not remote.any() or options.expired:
                break
            box = self.propagated(common(box, step(box, options)))
        return box

    def propagated(self, box: Box) -> Box:
        """The box after each side in turn has narrowed each variable."""
        for _ in range(12):
            before = box
            for origin, system in self._parts:
                box = common(box, _shifted(contract(system, *_shifted(box, -origin)), origin))
            if len(self._parts) == 1 or not has_shrunk(before, box):
                break
        return box

    def _holds_a_ray(self) -> bool:
        """Whether the set is plainly an unbounded polyhedron, so that no search will find a box."""
        from scipy.optimize import linprog

        if any(len(system.grams) for _, system in self._parts):
            return False
        if not self._parts:
            return True
        slopes = np.vstack([system.rows[:, 1:] for _, system in self._parts])
        room = np.concatenate([s.rows @ np.append(1.0, -origin) for origin, s in self._parts])
        if linprog(np.zeros(self.dim), -slopes, room, bounds=(None, None)).status != 0:
            return False
        pull = np.random.default_rng(0).uniform(1, 2, self.dim)
        for ray in (linprog(c, -slopes, 0 * room, bounds=(-1, 1)).x for c in (pull, -pull)):
            if ray is not None and np.abs(ray).max() > 0.5:
                rounding = rounding_bound(self.dim) * (np.abs(slopes) @ np.abs(ray))
                return bool(np.all(slopes @ ray >= -rounding))
        return False

    def _by_ellipsoids(self) -> Box:
        """The boxes of the sides that are ellipsoids in the variables that they mention."""
        box = everything(self.dim)
        for origin, gram in ((o, gram) for o, system in self._parts for gram in system.grams):
            used = np.flatnonzero(gram[1:].any(axis=1))
            if np.diag(gram)[used + 1].max() >= 0:
                continue
            scale = 1 / np.sqrt(-np.diag(gram)[used + 1])
            matrix = -gram[np.ix_(used + 1, used + 1)] * scale * scale[:, None]
            values, vectors = np.linalg.eigh(matrix)
            if values[0] <= 1e4 * rounding_bound(len(used)) * values[-1]:
                continue
            # The inverse is good to four digits, and each result below is widened by more.
            inverse, slope = vectors / values @ vectors.T, gram[0, used + 1] * scale
            center = inverse @ slope
            square = gram[0, 0] + slope @ center + 1e-3 * (abs(gram[0, 0]) + slope @ center)
            if square < 0:
                raise EmptyError
            reach = 1.001 * np.sqrt(square * np.diag(inverse)) + 1e-3 * np.linalg.norm(center)
            lower, upper = everything(self.dim)
            lower[used], upper[used] = (center - reach) * scale, (center + reach) * scale
            box = common(box, _shifted((lower, upper), origin))
        return box

    def _by_convex_sides(self, box: Box, options: Options) -> Box:
        """Bound the convex sides inside a growing trial box.

        A convex set that meets a box, but not its walls, lies within it. Variables that reach a
        wall at every size are dropped with the sides that mention them, and the rest tried again.
        """
        sides = list(_convex_sides(self.constraints))
        while sides and (found := _within_walls(sides, box, options)) is not None:
            ends, endless = found
            if not endless.any():
                return ends
            sides = [side for side in sides if not _mentions(side)[endless].any()]
        return box

    def _by_cases(self, box: Box, options: Options) -> Box:
        """Propagate on each side of a split. So x² = 1 and xy = c bound y; x = 0 would not."""
        couples = np.any([system.grams[:, 1:, 1:].any(axis=0) for _, system in self._parts], axis=0)
        couples &= ~np.eye(self.dim, dtype=bool)
        pending, done = deque([box]), []
        for _ in range(_MOST_CASES):
            if not pending or options.expired:
                break
            lower, upper = pending.popleft()
            endless = np.isinf(upper - lower)
            # A factor of an unbounded variable is split, at zero if it has no midpoint.
            with np.errstate(invalid="ignore"):
                middle = np.where(endless, 0.0, (lower + upper) / 2)
            useful = couples[endless].any(axis=0) & (lower < middle) & (middle < upper)
            if not useful.any():
                done.append((lower, upper))
                continue
            at = np.arange(self.dim) == np.argmax(np.where(useful, upper - lower, 0.0))
            for part in (lower, np.where(at, middle, upper)), (np.where(at, middle, lower), upper):
                with suppress(EmptyError):
                    pending.append(self.propagated(part))
        parts = np.array([*pending, *done])
        if len(parts) == 0:
            raise EmptyError
        return parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)

    def _by_trace(self, box: Box, options: Options) -> Box:
        """Bound the distance from a guessed centre, at each scale where more sides come near."""
        if all(c.function.A is None for c in self.constraints):
            return box
        guess, count = guess_frame(self.constraints, box)[0], 0
        for growth in _REMOTE ** np.arange(8.0):
            frame = Frame.diagonal(guess.origin, guess.widths * growth)
            ends = (np.array(box) - frame.origin) / frame.widths * _OUTWARDS
            ends += 1e-6 * (1 + np.abs(ends)) + 4 * EPS * np.abs(frame.origin) / frame.widths
            known = np.column_stack([ends.ravel(), np.kron(-_OUTWARDS, np.eye(self.dim))])
            system = pull_system(self.constraints, frame, 1.0, typed=True)
            system = system.with_rows(known[np.isfinite(known[:, 0])])
            constants, moves, errors = system.ranges()
            useful = (np.abs(constants) <= _REMOTE * moves) & (moves > 1e6 * errors)
            if useful.sum() > count and not options.expired:
                count = int(useful.sum())
                reach = _trace_bound(system.without(~useful).normalized(), options)
                if math.isfinite(reach):
                    return frame.hull((np.full(self.dim, -reach), np.full(self.dim, reach)))
        return box


def _as_given(constraints: Sequence[Constraint]) -> System:
    """The sides of constraints with one origin, in x − origin. Each is off by a relative error."""
    size = len(constraints[0].function.b) + 1
    rows, grams = [], []
    for sign, end, index in zip(*finite_ends(constraints), strict=True):
        f = constraints[index].function
        constant = sign * (f.c - end) + 2 * EPS * (abs(f.c) + abs(end))
        if f.A is None:
            rows.append(np.append(constant, sign * f.b))
        else:
            half = sign * f.b / 2
            grams.append(np.block([[constant, half], [half[:, None], sign * f.A]]))
    stacked = np.array(rows).reshape(-1, size), np.array(grams).reshape(-1, size, size)
    return System(*stacked, np.zeros(len(rows)), np.zeros(len(grams)))


def _shifted(box: Box, shift: Array) -> Box:
    if not shift.any():
        return box
    ends = np.array(box) + shift
    lower, upper = ends + 2 * EPS * (np.abs(ends) + np.abs(shift)) * _OUTWARDS
    return lower, upper


def _mentions(constraint: Constraint) -> Array:
    function = constraint.function
    return np.abs(function.b) + (0.0 if function.A is None else np.abs(function.A).sum(axis=0))


def _convex_sides(constraints: Sequence[Constraint]) -> Iterator[Constraint]:
    for constraint in constraints:
        square = constraint.function.A
        if square is None:
            yield constraint
            continue
        sizes = np.sqrt(np.abs(np.diag(square)))
        if square[sizes == 0].any():
            continue
        used = np.flatnonzero(sizes)
        values = np.linalg.eigvalsh(square[np.ix_(used, used)] / sizes[used] / sizes[used, None])
        if values[0] >= -rounding_bound(len(used)) and math.isfinite(constraint.upper):
            yield replace(constraint, lower=-math.inf, typed=None)
        elif values[-1] <= rounding_bound(len(used)) and math.isfinite(constraint.lower):
            yield replace(constraint, upper=math.inf, typed=None)


def _within_walls(
    sides: Sequence[Constraint], box: Box, options: Options
) -> tuple[Box, Mask] | None:
    """The ends of convex sides in the last trial box, and the variables that reach its walls.

    The ends are proved only if no variable does. None if no trial box was seen to meet the sides.
    """
    guess = guess_frame(sides, box)[0]
    used = np.any([_mentions(side) for side in sides], axis=0)
    known, reach = np.array(box), np.tile(4 * guess.widths, (2, 1))
    found, growth = None, 10.0
    while reach.max() < LARGEST and not options.expired:
        walls = guess.origin + reach * _OUTWARDS
        inner = (known - walls) * _OUTWARDS > 0
        trial = np.where(inner, walls, known)
        frame, touching = Frame.around((trial[0], trial[1])), inner & used
        try:
            system = pull_system(sides, frame, math.sqrt(frame.dim), typed=True).normalized()
            constants, moves, errors = system.ranges()
            system = system.without(constants > moves + errors)
            inside = feasible_near(system.with_rows(box_rows(frame.dim)), np.zeros((1, frame.dim)))
            ends = tight_box(system, inside, options)
        except EmptyError:
            if not touching.any():
                raise
        else:
            if len(inside):
                touching &= np.array(ends) * _OUTWARDS > 0.9
                lower, upper = np.where(used, frame.hull(ends), known)
                found = (lower, upper), touching.any(axis=0)
            if not touching.any():
                break
        growth *= 10
        # Beside one wall that has moved far off, the set would seem to touch the other.
        reach[:, touching.any(axis=0)] *= growth
    return found


def _trace_bound(system: System, options: Options) -> float:
    """Bound ‖z‖ by one relaxation: ‖z‖² ≤ level + η·‖z‖² needs no box, and closes if η < 1."""
    # The sides' errors were reckoned for ‖z‖ of order one. Here they grow with ‖z‖².
    errors = np.append(system.row_errors, system.gram_errors).max(initial=0.0)
    for level, eta, weight in _trace_multipliers(system, options):
        if (eta := eta + 8 * (system.dim + 1) * errors * weight) < 0.5:
            return math.sqrt(max(level, 0.0) / (1 - eta))
    return math.inf


def _trace_multipliers(system: System, options: Options) -> Iterator[tuple[float, float, float]]:
    """A level, its η, and the multipliers' size: for the curved sides alone, and with products."""
    identity = np.eye(system.dim + 1)
    if system.dim > _LARGEST_BY_AXES and is_within_reach(system.dim, len(system.grams)):
        sides = Sides.curved(system, 1.0)
        # No ball is known yet. With a trace of 1, the bound is the level plus η.
        sides = replace(sides, grams=sides.grams[:-1], trace=1.0)
        with one_thread():
            found = sides.relax(Gram(identity).quotient, identity, options)
        yield found.level, found.bound - found.level, float(np.abs(found.multipliers).sum())
    if system.dim > _LARGEST_RELAXED:
        return
    relaxation = Relaxation(system, 1)
    moments = relaxation.moments
    program = Program(
        moments.T @ identity.ravel(), moments[[0]].toarray()[0], tuple(relaxation.blocks)
    )
    for solution in proposals(program, options):
        weight = sum(float(np.abs(dual).sum()) for dual in solution.duals[1:])
        yield solution.level, excess(program, solution), weight
