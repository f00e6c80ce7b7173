"""Recognising a ball, sphere, shell or cap among constraints, however they were typed."""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import gamma, norm2
from pmca_sdp.oracles import secular
from pmca_sdp.oracles.ball import Ball
from pmca_sdp.oracles.finite import Finite
from pmca_sdp.oracles.frame import Frame
from pmca_sdp.oracles.geometry import Geometry
from pmca_sdp.oracles.system import EmptyError, System, pull_system


def as_ball(constraints: Sequence[Constraint], frame: Frame, system: System) -> Geometry | None:
    """The set as a `Ball`, or the single point that one shrinks to; None if it is neither."""
    if frame.dim < 2:
        return None
    for _ in range(4):
        change = _smallest_ellipsoid(system)
        if change is None:
            return None
        frame = frame.then(*change)
        system = pull_system(constraints, frame, 1.0)
        shapes = [_concentric(gram) for gram in system.grams]
        noise = 8 * (frame.resolution + gamma(frame.dim) * frame.condition)
        outer = [k for k, (sign, square, _) in enumerate(shapes) if sign < 0 and square > 0]
        if not outer:
            return None
        first = min(outer, key=lambda k: abs(shapes[k][1] - 1) + shapes[k][2])
        if (misfit := abs(shapes[first][1] - 1) + shapes[first][2]) <= noise:
            break
    else:
        return None

    slack, inner = misfit + float(system.gram_errors[first]) + gamma(frame.dim), 0.0
    others = []
    for k, (sign, square, skew) in enumerate(shapes):
        error = skew + float(system.gram_errors[k])
        if k == first:
            continue
        if skew > noise:
            others.append(system.grams[k])
        elif sign > 0 and square > error:
            if square > 1 + error + slack:
                raise EmptyError
            closed = square >= 1 - error - slack
            inner = max(inner, 1.0 if closed else math.sqrt(square))
            slack = max(slack, error / math.sqrt(square) + (1 - square) * closed)

    lengths = np.linalg.norm(system.rows[:, 1:], axis=1)
    levels, doubts = -system.rows[:, 0] / lengths, system.row_errors / lengths + slack
    if np.any(levels > 1 + doubts):
        raise EmptyError
    cuts = [(system.rows[k, 1:] / lengths[k], float(levels[k])) for k in np.argsort(-levels)]
    cuts = [(normal, level) for normal, level in cuts if level > -1 + slack]
    ball = Ball(frame, slack, inner, cuts[0] if cuts else None)
    if cuts:
        doubt = float(doubts[np.argmax(levels)])
        if ball.level >= 1 - doubt:
            return _touching(frame, system, ball.normal, doubt)
        if 0 < inner < 1:
            return None
        ball.slack = slack + doubt / math.sqrt((1 - ball.level) * (1 + ball.level))
    for normal, level in cuts[1:]:
        if secular.onto_surface(-normal, ball.normal, ball.level) @ normal < level - slack:
            return None
    for gram in others:
        if secular.maximize(-gram, inner, ball.normal, ball.level)[2] > 0:
            return None
    return ball


def _smallest_ellipsoid(system: System) -> tuple[Array, Array, Array] | None:
    """The centre, axes and inverse axes of the smallest ellipsoid that is a side, if any is."""
    from scipy.linalg import lapack

    best, smallest = None, math.inf
    for gram, error in zip(system.grams, system.gram_errors, strict=True):
        diagonal = -np.diag(gram)[1:]
        root, failed = lapack.dpotrf(-gram[1:, 1:], lower=False)
        if failed or np.min(np.diag(root) ** 2 / diagonal) < 100 * gamma(system.dim):
            continue
        axes = np.asarray(lapack.dtrtri(root)[0], dtype=np.float64)
        middle = gram[0, 1:] @ axes
        square = gram[0, 0] + middle @ middle
        if square <= 0:
            doubt = error * (1 + middle @ middle) + 1e-6 * abs(gram[0, 0])
            if square < -doubt:
                raise EmptyError
            continue
        radius = math.sqrt(square)
        volume = system.dim * math.log(radius) - float(np.log(np.diag(root)).sum())
        if volume < smallest:
            best, smallest = (axes @ middle, axes * radius, np.asarray(root) / radius), volume
    return best


def _concentric(gram: Array) -> tuple[float, float, float]:
    """The nearest side of the form sign·(‖u‖² − square) ≥ 0, and the distance from that form."""
    n = len(gram) - 1
    curvature = float(np.trace(gram[1:, 1:])) / n
    if curvature == 0:
        return 0.0, 0.0, math.inf
    rest = gram / curvature - np.eye(n + 1)
    rest[0, 0] = 0.0
    return math.copysign(1.0, curvature), float(-gram[0, 0] / curvature), 2 * norm2(rest)


def _touching(frame: Frame, system: System, point: Array, doubt: float) -> Finite:
    """The one point where a cut touches the ball."""
    z = np.append(1.0, point)
    if min((system.rows @ z).min(), (system.grams @ z @ z).min()) < -4 * math.sqrt(doubt):
        raise EmptyError
    return Finite(frame.to_user(point)[None])
