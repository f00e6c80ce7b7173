"""Bounds on the posterior chance of some events, where several responses may have to move.

From above
    These hold for any correlation between the responses. An event at ξ needs every response to
    close its gap, so its chance is at most that of the one with the furthest to go, zⱼ(ξ) standard
    deviations. On a list those chances are summed. Elsewhere, let r be the least over ξ of that
    largest zⱼ. Nothing happens while each response's θ stays in its own ellipsoid of radius r.
    For any shares λ that sum to 1, r² is at least the least Σ λⱼzⱼ², which the oracle certifies.

From below
    The chance of one challenger, if the responses' noises are independent.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.numerics.tails import log_beyond_ball, log_beyond_plane
from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.events import Conditions, Event

# Every response keeps at least about this share, for the challengers that no search has seen.
_LEAST_SHARE = 0.02
_MOST_ROWS = 300


def separated(event: Event, rows: Array, pool: Array, count: int) -> list[Event]:
    """Events whose least squared distance is at most r², and about that on a pool of targets."""
    if len(responses := event.responses) == 1:
        return [event]
    points = event.among(pool).listed
    assert points is not None
    squares = event.conditions(rows, points).by_response(count)[:, responses]
    units = np.eye(count)[responses]
    if event.listed is not None:
        furthest = np.argmax(squares, axis=1)
        each = (
            replace(event.weighted(unit), points=points[furthest == k])
            for k, unit in enumerate(units)
        )
        return [own for own in each if not own.empty]
    return [event.weighted(_shares(squares) @ units)]


def _shares(squares: Array) -> Array:
    """About the λ that makes the least row of squares·λ greatest."""
    from scipy.optimize import linprog

    count, largest = squares.shape[1], squares.max(axis=1, initial=0.0)
    even = np.full(count, 1 / count)
    if not len(squares) or (least := largest.min()) <= 0:
        return np.full(count, (1 - 1e-12) / count)
    near = np.minimum(squares[np.argsort(largest)[:_MOST_ROWS]] / least, 1e6)
    found = linprog(
        np.append(np.zeros(count), -1.0),
        np.column_stack([-near, np.ones(len(near))]),
        np.zeros(len(near)),
        np.append(np.ones(count), 0.0)[None],
        [1.0],
    )
    shares = even if found.x is None else np.maximum(found.x[:count], 0.0)
    shares = shares + _LEAST_SHARE * even
    return np.asarray(shares / shares.sum() * (1 - 1e-12))


def log_of_any(radii: Array, dof: float) -> float:
    """The logarithm of the union bound, on half-spaces at these distances."""
    return float(logsumexp(log_beyond_plane(radii, dof, 1))) if len(radii) else -math.inf


def log_of_events(
    events: Sequence[Event], radii: Sequence[Array], count: int, rank: int, dof: float
) -> tuple[float, float]:
    """The upper bound if each event's challengers lie at these distances, and the least of those.

    There are `count` responses, and the challengers' directions span `rank` dimensions.
    """
    fixed = np.concatenate([[], *(r for e, r in zip(events, radii, strict=True) if e.is_fixed)])
    others = np.concatenate(
        [[], *(r for e, r in zip(events, radii, strict=True) if not e.is_fixed)]
    )
    log_others = -math.inf
    if len(others):
        log_others = math.log(count) + log_beyond_ball(float(others.min()), rank, dof)
        if events[0].targets.geometry.listed is not None:
            log_others = min(log_others, log_of_any(others, dof))
    least = float(np.append(fixed, others).min(initial=math.inf))
    return min(0.0, float(np.logaddexp(log_of_any(fixed, dof), log_others))), least


def log_of_one(events: Sequence[Conditions], count: int, dof: float) -> float:
    """The logarithm of the chance of the nearest challenger, if the noises are independent."""
    best = -math.inf
    for event in events:
        gaps, total = event.gaps[np.argmin(event.by_response(count).sum(axis=1))], 0.0
        for response in np.unique(event.responses):
            own = np.sort(gaps[event.responses == response])[::-1]
            total += (closed := float(log_beyond_plane(own[:1], dof, -1)[0]))
            if len(own) > 1:
                # A window's response may also overshoot its other end.
                beyond = float(log_beyond_plane(-own[1:], dof, 1)[0])
                total += (
                    math.log1p(-share)
                    if (share := math.exp(min(0.0, beyond - closed))) < 1
                    else -math.inf
                )
        best = max(best, total)
    return best
