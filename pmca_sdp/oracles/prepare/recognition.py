"""Recognising a ball, sphere, shell or cap among constraints, however they were typed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics import secular
from pmca_sdp.numerics.rounding import EPS, norm2, rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.ball import Ball, onto_surface
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.cut_ball import CutBall
from pmca_sdp.sets.region.sampling import exits
from pmca_sdp.sets.system import EmptyError, finite_ends, pull_system

# An ellipsoid that rounding moves by more than this share of its size may be a point, or empty.
_CLEAR_ELLIPSOID = 1e-2
# With more cuts, or no point that meets every side by this margin, a set is fitted as any other.
_MOST_CUTS, _ROOM = 8, 0.1

#: A centre, axes and their inverse, as `Frame.then` takes them.
_Change = tuple[Array, Array, Array]


def as_ball(constraints: Sequence[Constraint], frame: Frame) -> Ball | None:
    """The set as a `Ball`; None if it is not one, or if a cut leaves too little of it to tell.

    `frame` may be a guess, since the other sides are judged only in the ellipsoid's own.
    """
    fitted = _fit_smallest(constraints, frame) if frame.dim >= 2 else None
    if fitted is None:
        return None
    frame, set_error, rest = fitted
    system = pull_system(rest, frame, 1.0)
    constants, moves, errors = system.ranges()
    system = system.without(constants > moves + errors)
    constants, moves, errors = system.ranges()
    if np.any(moves <= 1e6 * errors):
        return None
    system = system.normalized()
    noise = 8 * (frame.resolution + rounding_bound(frame.dim) * frame.condition)
    # By less than this, the rounding of the typed numbers could be what parts two sides.
    clear = 1e-9 + noise * frame.condition

    inner, others = 0.0, []
    for gram, gram_error in zip(system.grams, system.gram_errors, strict=True):
        sign, square, basis_error = _concentric(gram)
        error = basis_error + float(gram_error)
        if basis_error > noise or (sign < 0 and square < 1 - error - set_error):
            others.append(gram)
        elif sign > 0 and square > error:
            if square > 1 + error + set_error + clear:
                raise EmptyError
            closed = square >= 1 - error - set_error
            inner = max(inner, 1.0 if closed else math.sqrt(square))
            set_error = max(set_error, error / math.sqrt(square) + abs(1 - square) * closed)

    lengths = np.linalg.norm(system.rows[:, 1:], axis=1)
    levels, doubts = -system.rows[:, 0] / lengths, system.row_errors / lengths + set_error
    if np.any(levels > 1 + doubts + clear):
        raise EmptyError
    cuts = [(system.rows[k, 1:] / lengths[k], float(levels[k])) for k in np.argsort(-levels)]
    cuts = [(normal, level) for normal, level in cuts if level > -1 + set_error]
    ball = Ball(frame, set_error, inner, cuts[0] if cuts else None)
    if cuts:
        doubt = float(doubts[np.argmax(levels)])
        if ball.level >= 1 - doubt - clear or 0 < inner < 1:
            return None
        ball.set_error = set_error + doubt / math.sqrt((1 - ball.level) * (1 + ball.level))
    for normal, level in cuts[1:]:
        if onto_surface(-normal, ball.normal, ball.level) @ normal < level - set_error:
            return None
    for gram in others:
        if secular.maximize(-gram, inner, ball.normal, ball.level)[2] > 0:
            return None
    return ball


def as_cut_ball(constraints: Sequence[Constraint], frame: Frame) -> CutBall | None:
    """An ellipsoid under a few cuts as a `CutBall`, if that saves dimensions and leaves room."""
    flat = len(finite_ends(constraints)[0]) - 1
    if (
        flat > _MOST_CUTS
        or frame.dim < flat + 4
        or not (fitted := _fit_smallest(constraints, frame))
    ):
        return None
    (frame, set_error, _), dim = fitted, frame.dim
    # The margin keeps the set within the unit ball, and its folded images within the unit box.
    grown = 1 + 1e-6 + 8 * set_error
    frame = frame.then(np.zeros(dim), grown * np.eye(dim), np.eye(dim) / grown)
    system = pull_system(constraints, frame, 1.0)
    constants, moves, errors = system.ranges()
    if len(system.grams) != 1 or set_error > 1e-9 or np.any(moves <= 1e9 * errors):
        return None
    system = system.without(constants > moves + errors).normalized()
    middle = feasible_near(system.tightened(_ROOM), np.zeros((1, dim)))
    if len(system.grams) != 1 or not len(middle):
        return None
    rays = np.random.default_rng(0).standard_normal((min(20 + 4 * dim, 200), dim))
    anchors = np.vstack([middle, exits(system, middle[0], rays)])
    return CutBall(frame, system, anchors, 0.0, constraints)


def _fit_smallest(
    constraints: Sequence[Constraint], frame: Frame
) -> tuple[Frame, float, list[Constraint]] | None:
    """The frame where the smallest ellipsoid is the unit ball, its error, and the other sides."""
    curved = [c for c in constraints if c.function.A is not None]
    best: tuple[float, _Change, float, Quadratic, Constraint] | None = None
    for sign, end, index in zip(*finite_ends(curved), strict=True):
        function = replace(curved[index].function, c=curved[index].function.c - end)
        assert function.A is not None
        if frame.dim == len(function.b) and (sign * np.diag(function.A)).max() >= 0:
            continue
        found = _ellipsoid(sign * frame.pull(function)[0])
        if found is not None and (best is None or found[0] < best[0]):
            best = (*found, sign, function, curved[index])
    if best is None:
        return None
    _, change, sign, function, source = best
    for _ in range(4):
        frame = frame.then(*change)
        gram, error = frame.pull(function)
        _, square, basis_error = _concentric(gram)
        misfit = abs(square - 1) + basis_error
        if misfit <= 8 * (frame.resolution + rounding_bound(frame.dim) * frame.condition):
            error = 2 * error + EPS * abs(function.c) * bool(source.function.c)
            set_error = (
                misfit
                + float(error) / float(np.abs(gram[1:]).max())
                + 2 * EPS
                + rounding_bound(frame.dim)
            )
            ends = (-math.inf, source.upper) if sign > 0 else (source.lower, math.inf)
            other = replace(source, lower=ends[0], upper=ends[1])
            rest = [other if c is source else c for c in constraints]
            return (frame, set_error, rest) if set_error < _CLEAR_ELLIPSOID else None
        if (found := _ellipsoid(sign * gram)) is None:
            break
        change = found[1]
    return None


def _ellipsoid(gram: Array) -> tuple[float, _Change] | None:
    """The logarithm of a side's volume, and the change that makes it the unit ball, if it can."""
    from scipy.linalg import lapack

    with one_thread():
        root, failed = lapack.dpotrf(-gram[1:, 1:], lower=False)
        if failed or np.min(np.diag(root) ** 2 / -np.diag(gram)[1:]) < 100 * rounding_bound(
            len(root)
        ):
            return None
        axes = np.asarray(lapack.dtrtri(root)[0], dtype=np.float64)
    middle = gram[0, 1:] @ axes
    square = gram[0, 0] + middle @ middle
    if square <= 1e-12 * abs(gram[0, 0]):
        return None
    radius = math.sqrt(square)
    volume = len(root) * math.log(radius) - float(np.log(np.diag(root)).sum())
    return volume, (axes @ middle, axes * radius, np.asarray(root) / radius)


def _concentric(gram: Array) -> tuple[float, float, float]:
    """The nearest side of the form sign·(‖u‖² − square) ≥ 0, and the distance from that form."""
    n = len(gram) - 1
    curvature = float(np.trace(gram[1:, 1:])) / n
    if curvature == 0:
        return 0.0, 0.0, math.inf
    rest = gram / curvature - np.eye(n + 1)
    rest[0, 0] = 0.0
    return math.copysign(1.0, curvature), float(-gram[0, 0] / curvature), 2 * norm2(rest)
