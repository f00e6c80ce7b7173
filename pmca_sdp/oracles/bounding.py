"""Proving that a set is bounded, and finding a tight box around it."""

import math
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from pmca_sdp.model.arrays import Array, Indices
from pmca_sdp.model.rounding import EPS, gamma
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.frame import homogeneous
from pmca_sdp.oracles.monomials import as_gram
from pmca_sdp.oracles.objectives import Goal, best_of
from pmca_sdp.oracles.propagation import contract
from pmca_sdp.oracles.search import local_maxima
from pmca_sdp.oracles.system import EmptyError, System

Box = tuple[Array, Array]

_MOST_CASES = 200


def outer_box(system: System, box: Box, settings: Settings) -> Box:
    """A proved box around the set's part of `box`. Ends that nothing bounds stay infinite."""
    box = contract(system, *box)
    for _ in range(2):
        for step in (_by_ellipsoids, _by_convex_sides, _by_cases, _by_trace):
            if np.isfinite(box).all():
                return box
            lower, upper = step(system, box, settings)
            box = contract(system, np.maximum(box[0], lower), np.minimum(box[1], upper))
    return box


def linear_bound(system: System, direction: Array) -> float:
    """A proved bound on direction·u over the linear sides in the unit box; −∞ if they conflict."""
    from scipy.optimize import linprog

    size = float(np.abs(direction).sum())
    if size == 0 or len(system.rows) == 0:
        return size
    slopes, constants = system.rows[:, 1:], system.rows[:, 0] + system.row_errors
    options: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    answer = linprog(-direction / size, -slopes, constants, bounds=(-1, 1), options=options)
    target = direction / size
    if answer.status == 2:
        # The least loosening of the sides has multipliers that prove the conflict.
        loosened = np.hstack([-slopes, -np.ones((len(slopes), 1))])
        bounds = [(-1.0, 1.0)] * len(direction) + [(0.0, math.inf)]
        cost = np.append(np.zeros_like(direction), 1.0)
        answer, target = linprog(cost, loosened, constants, bounds=bounds), np.zeros_like(direction)
    if answer.status != 0:
        return size
    weights = np.maximum(-answer.ineqlin.marginals, 0.0)
    bound = weights @ constants + np.abs(target + weights @ slopes).sum()
    bound += gamma(int(np.count_nonzero(weights))) * (1 + weights @ np.abs(system.rows).sum(axis=1))
    if not target.any():
        return -math.inf if bound < 0 else size
    return min(size, size * float(bound))


def tight_box(system: System, anchors: Array, settings: Settings, nodes: int = 1) -> Box:
    """A proved box within the unit box. An end that a known point nearly reaches is left alone."""
    ends = np.ones((2, system.dim))
    for side, sign in enumerate((-1.0, 1.0)):
        for axis in range(system.dim):
            if not len(anchors) or (sign * anchors[:, axis]).max() < 0.9:
                direction = sign * np.eye(system.dim)[axis]
                ends[side, axis] = _extent(system, direction, anchors, settings, nodes)
    if np.any(ends.sum(axis=0) < 0):
        raise EmptyError
    return -ends[0], ends[1]


def _extent(
    system: System, direction: Array, anchors: Array, settings: Settings, nodes: int
) -> float:
    if len(system.grams) == 0:
        return linear_bound(system, direction)
    from pmca_sdp.oracles.branching import branch_and_bound

    gram = as_gram(np.append(0.0, direction), system.dim, 1)
    best, width = None, 1.0
    if len(anchors):
        best = best_of(gram, anchors)
        best = best_of(gram, local_maxima(system, gram, best.point[None], settings))
        width = float(np.ptp(anchors @ direction))
    goal = Goal(absolute=max(width / 10, 1e-14), nodes=nodes)
    return min(1.0, branch_and_bound(system, gram, best, goal, settings).bound)


def _everything(dim: int) -> Box:
    return np.full(dim, -np.inf), np.full(dim, np.inf)


def _by_ellipsoids(system: System, box: Box, settings: Settings) -> Box:
    """The boxes of the sides that are ellipsoids in the variables that they mention."""
    lower, upper = _everything(system.dim)
    for gram, error in zip(system.grams, system.gram_errors, strict=True):
        used = np.flatnonzero(gram[1:].any(axis=1))
        matrix, slope = -gram[1:, 1:][np.ix_(used, used)], gram[0, 1:][used]
        values = np.linalg.eigvalsh(matrix)
        if values[0] > 1e4 * (error + gamma(len(used)) * values[-1]):
            inverse = np.linalg.inv(matrix)
            center = inverse @ slope
            square = gram[0, 0] + error + slope @ center
            square += 1e-3 * (
                abs(square) + gamma(len(used)) * values[-1] / values[0] * slope @ center
            )
            if square < 0:
                raise EmptyError
            reach = np.sqrt(square * np.diag(inverse)) + 1e-3 * np.abs(center).max()
            lower[used] = np.maximum(lower[used], center - reach)
            upper[used] = np.minimum(upper[used], center + reach)
    return lower, upper


def _by_convex_sides(system: System, box: Box, settings: Settings) -> Box:
    """Bound the convex sides inside a growing trial box.

    A convex set that meets a box, but not its walls, lies within it. Variables that reach a wall
    at every size are dropped with the sides that mention them, and the rest are tried again.
    """
    convex = [np.linalg.eigvalsh(gram[1:, 1:])[-1] <= gamma(len(gram)) for gram in system.grams]
    part = system.select(np.ones(len(system.rows), dtype=bool), np.array(convex, dtype=bool))
    lower, upper = _everything(system.dim)
    while len(part.rows) + len(part.grams):
        used = np.flatnonzero(part.rows[:, 1:].any(axis=0) | part.grams[:, 1:].any(axis=(0, 2)))
        try:
            found = _within_walls(part, used, box, settings)
        except _UndecidedError:
            break
        open_ended = used[~np.isfinite(found).all(axis=0)]
        if len(open_ended) == 0:
            lower[used], upper[used] = found
            break
        part = part.select(
            np.count_nonzero(part.rows[:, open_ended + 1], axis=1) == 0,
            np.count_nonzero(part.grams[:, open_ended + 1], axis=(1, 2)) == 0,
        )
    return lower, upper


class _UndecidedError(Exception):
    """No trial box was seen to meet the set."""


def _within_walls(system: System, used: Indices, box: Box, settings: Settings) -> Array:
    """The ends for the variables `used`; those that reach the largest wall are infinite."""
    from pmca_sdp.oracles.search import feasible_near

    lower, upper = box[0][used], box[1][used]
    axes = np.eye(system.dim)[:, used]
    near = feasible_near(system, np.clip(0.0, *box)[None])
    center = np.clip(near[0, used] if len(near) else 0.0, lower, upper)
    walls = np.stack([np.isinf(lower), np.isinf(upper)])
    reach, touching, ends = np.full(walls.shape, 4.0), walls, np.zeros(walls.shape)
    conflicts = 0
    for _ in range(7):
        trial = np.where(walls, center + reach * [[-1.0], [1.0]], [lower, upper])
        middle, half = trial.mean(axis=0), (trial[1] - trial[0]) / 2 * (1 + 4 * EPS)
        try:
            local = system.within(homogeneous(axes @ middle, axes * half))
            inside = feasible_near(local, np.zeros((1, len(used))))
            found = np.array(tight_box(local, np.empty((0, len(used))), settings))
        except EmptyError:
            conflicts += 1
            reach *= 100
            continue
        touching, ends = walls & (found * [[-1.0], [1.0]] > 0.9), middle + half * found
        if not touching.any() and np.any(np.abs(inside).max(axis=1, initial=0.0) <= 1):
            return np.asarray(ends + 4 * EPS * (np.abs(middle) + half) * [[-1.0], [1.0]])
        reach[touching if touching.any() else walls] *= 100
    if conflicts and not len(near):
        raise EmptyError
    if not touching.any():
        raise _UndecidedError
    return np.where(touching, np.inf, ends)


def _by_cases(system: System, box: Box, settings: Settings) -> Box:
    """Propagate on each side of a split. So x² = 1 and xy = c bound y, though x = 0 would not."""
    couples = np.asarray(system.grams[:, 1:, 1:].any(axis=0)) & ~np.eye(system.dim, dtype=bool)
    pending, done = deque([box]), []
    for _ in range(_MOST_CASES):
        if not pending:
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
        axis = int(np.argmax(np.where(useful, upper - lower, 0.0)))
        at = np.arange(system.dim) == axis
        for part in ((lower, np.where(at, middle, upper)), (np.where(at, middle, lower), upper)):
            with suppress(EmptyError):
                pending.append(contract(system, *part))
    parts = np.array([*pending, *done])
    if len(parts) == 0:
        raise EmptyError
    return parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)


def _by_trace(system: System, box: Box, settings: Settings) -> Box:
    """Bound ‖z‖² by one relaxation: ‖z‖² ≤ level + η·‖z‖² needs no box, and closes if η < 1."""
    from pmca_sdp.conic.bounds import excess
    from pmca_sdp.conic.program import Program
    from pmca_sdp.conic.solvers import proposals
    from pmca_sdp.oracles.relaxation import Relaxation

    n = system.dim
    known = np.block([[-box[0][:, None], np.eye(n)], [box[1][:, None], -np.eye(n)]])
    relaxation = Relaxation(system.with_rows(known[np.isfinite(known[:, 0])]), 1)
    moments = relaxation.moments
    program = Program(
        moments.T @ np.eye(n + 1).ravel(), moments[[0]].toarray()[0], tuple(relaxation.blocks)
    )
    for solution in proposals(program, settings):
        # The sides' errors were reckoned for ‖z‖ of order one. Here they grow with ‖z‖².
        errors = np.append(system.row_errors, system.gram_errors).max(initial=0.0)
        weight = sum(float(np.abs(dual).sum()) for dual in solution.duals[1:])
        eta = excess(program, solution) + 8 * (n + 1) * errors * weight
        if eta < 0.5:
            reach = np.full(n, math.sqrt(max(solution.level, 0.0) / (1 - eta)))
            return -reach, reach
    return _everything(n)
