"""Random points of a system inside the unit box."""

from collections.abc import Iterable, Iterator

import numpy as np

from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.system import System


def sample_system(system: System, anchors: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` feasible points, by the most uniform method that works on this set.

    Rejection is exact. A set that fills too little of its box gets a hit-and-run walk, and one
    with no interior gets the projections of uniform points.
    """
    if not system.equalities:
        points = _by_rejection(system, count, rng)
        if points is not None:
            return points
        if _inside(system, anchors.mean(axis=0)[None], margin=1e-9)[0]:
            return _by_walking(system, anchors.mean(axis=0), count, rng)
    found = np.empty((0, system.dim))
    for _ in range(20):
        starts = rng.uniform(-1, 1, (count, system.dim))
        found = np.vstack([found, feasible_near(system, starts)])
        if len(found) >= count:
            return found[:count]
    found = np.vstack([found, anchors])
    return found[rng.integers(len(found), size=count)]


def _inside(system: System, points: Array, margin: float = 0.0) -> Mask:
    z = monomials(points, 1)
    lowest = (z @ system.rows.T).min(axis=1, initial=np.inf)
    for gram in system.grams:
        lowest = np.minimum(lowest, np.einsum("ij,ij->i", z @ gram, z))
    return np.asarray(lowest >= margin)


def exits(system: System, center: Array, directions: Array) -> Array:
    """Where rays from a point inside first leave the set."""
    z = np.append(1.0, center)
    rates = (-directions @ system.rows[:, 1:].T / (system.rows @ z)).max(axis=1, initial=1e-3)
    for rate in _rates(system.grams, center[None], directions):
        rates = np.maximum(rates, -rate)
    return np.asarray(center + directions * ((1 - 1e-9) / rates[:, None]))


def _rates(grams: Iterable[Array], points: Array, directions: Array) -> Iterator[Array]:
    """−1/t for each root t of each side along each line, and 0 where it has none."""
    z = monomials(points, 1)
    for gram in grams:
        # Over its value at the point, the side is 1 + 2bt + at².
        pulls = z @ gram
        values = np.maximum(np.sum(pulls * z, axis=1), 1e-100)
        a = np.sum(directions @ gram[1:, 1:] * directions, axis=1) / values
        b = np.sum(directions * pulls[:, 1:], axis=1) / values
        root = np.sqrt(np.abs(b * b - a))
        yield from (np.where(b * b >= a, b + sign * root, 0.0) for sign in (1, -1))


def _by_rejection(system: System, count: int, rng: np.random.Generator) -> Array | None:
    batch = int(np.clip(4 * count, 2000, 2_000_000 // (system.dim + len(system.rows))))
    kept, total, tried = [], 0, 0
    while total < count:
        points = rng.uniform(-1, 1, (batch, system.dim))
        kept.append(points[_inside(system, points)])
        total, tried = total + len(kept[-1]), tried + batch
        if total < tried / 500:
            return None
    return np.vstack(kept)[:count]


def _by_walking(system: System, start: Array, count: int, rng: np.random.Generator) -> Array:
    """Parallel hit-and-run chains, each shrinking its chord until it lands in the set."""
    n = system.dim
    points = np.tile(start, (min(count, 500), 1))
    convex = [gram for gram in system.grams if np.linalg.eigvalsh(gram[1:, 1:])[-1] <= 0]
    draws, warm_up, thinning = [], min(20 * n, 600), min(2 * n, 30)
    for step in range(warm_up + thinning * -(-count // len(points))):
        directions = rng.standard_normal(points.shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        room = np.maximum(monomials(points, 1) @ system.rows.T, 1e-300)
        rates = directions @ system.rows[:, 1:].T / room
        limit = 0.5 / np.sqrt(n)
        rates = np.column_stack([rates, *_rates(convex, points, directions)])
        low, high = -1 / rates.max(axis=1, initial=limit), 1 / (-rates).max(axis=1, initial=limit)
        pending = np.arange(len(points))
        for _ in range(30):
            moves = rng.uniform(low[pending], high[pending])
            trials = points[pending] + moves[:, None] * directions[pending]
            landed = _inside(system, trials)
            points[pending[landed]] = trials[landed]
            pending, moves = pending[~landed], moves[~landed]
            if len(pending) == 0:
                break
            low[pending[moves < 0]], high[pending[moves >= 0]] = moves[moves < 0], moves[moves >= 0]
        if step >= warm_up and (step - warm_up) % thinning == 0:
            draws.append(points.copy())
    return np.vstack(draws)[:count]
