"""Local search for the points at which a distance is least. It proves nothing."""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics import dense
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, apply, dot, scaled
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles.distances.distance import Distance, Polynomials
from pmca_sdp.oracles.local.ascent import derivatives, monomials_at, newton_step
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import as_gram
from pmca_sdp.sets.nearest import batches, feasible_near, restore
from pmca_sdp.sets.pieces.lattice import Lattice
from pmca_sdp.sets.pieces.union import Union
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import System

# A side above degree two is replaced by its Taylor quadratic, so many times over.
_EXPANSIONS = 5
# A descent ends once a step gains less than this share.
_FINE = 1e-12


def descended(
    geometry: Geometry, distance: Distance, starts: Array, options: Options, stay: bool = False
) -> Array:
    """A local minimum near each point of the set, or with `stay`, just a point within the sides.

    Each meets the sides with room for rounding. A start that leads to no such point is left out.
    """
    sides = distance.sides.blurred(geometry, geometry.tolerance)
    tight = replace(distance, sides=sides.plus(-CLEAR * sides.errors))
    points = _in_pieces(geometry, tight, starts, options, stay)
    return points[replace(distance, sides=sides).admits(points, -2.0)]


def _in_pieces(
    geometry: Geometry, distance: Distance, starts: Array, options: Options, stay: bool
) -> Array:
    if not len(starts) or not geometry.dim or (stay and not len(distance.sides)):
        return starts
    if isinstance(geometry, Smooth):
        return on_system(geometry.system, distance, starts, options, stay)
    if isinstance(geometry, Union):
        shares = [(geometry.parts[k], w) for k, _, w in geometry.shared_out(starts)]
    elif isinstance(geometry, Lattice) and geometry.levels.free.any():
        # Each start takes a slice of its own, which is too slow for a whole cloud.
        some, others = np.split(starts, [100])
        shares = [(part, w) for part, _, w in geometry.slices_of(geometry.to_user(some))]
        starts = others
    else:
        return starts
    found = (
        part.inset(_in_pieces(part.geometry, distance.within(part.inset), w, options, stay))
        for part, w in shares
    )
    return np.vstack([*found, starts[: len(starts) * isinstance(geometry, Lattice)]])


def on_system(
    system: System, distance: Distance, starts: Array, options: Options, stay: bool = False
) -> Array:
    """The same on one system, from any starts, and with the sides as they are."""
    if distance.sides.degree <= 2:
        return _descents(with_sides(system, distance.sides), distance, starts, options, stay)
    found = [starts[:0]]
    for start in starts[: 1 if options.expired else 100]:
        point = start[None]
        for _ in range(_EXPANSIONS):
            if len(point):
                nearby = with_sides(system, _taylor(distance.sides, point[0]))
                point = _descents(nearby, distance, point, options, stay)
        found.append(point)
    return np.vstack([*found, starts[100:]] if stay else found)


def with_sides(system: System, sides: Polynomials) -> System:
    """A system with more sides, of degree one or two."""
    sizes = np.maximum(np.abs(sides.vectors).max(axis=1), 1e-300)
    vectors, dim = sides.vectors / sizes[:, None], system.dim
    errors, flat = sides.errors / sizes + 2 * EPS * vectors.shape[1], ~vectors[:, dim + 1 :].any(1)
    grams = np.array([as_gram(vector, dim, 2) for vector in vectors[~flat]])
    return System(
        np.vstack([system.rows, vectors[flat, : dim + 1]]),
        np.concatenate([system.grams, grams.reshape(-1, dim + 1, dim + 1)]),
        np.append(system.row_errors, errors[flat]),
        np.append(system.gram_errors, errors[~flat]),
    )


def _taylor(sides: Polynomials, point: Array) -> Polynomials:
    dim = len(point)
    there = Terms.complete(dim, sides.degree).substitution(homogeneous(point, np.eye(dim)))
    back = Terms.complete(dim, 2).substitution(homogeneous(-point, np.eye(dim)))
    return Polynomials(sides.vectors @ there[:, : len(back)] @ back, sides.errors, 2)


def _descents(
    system: System, distance: Distance, starts: Array, options: Options, stay: bool
) -> Array:
    points = np.array(feasible_near(system, starts, options), order="C")
    if stay:
        return points
    indices = Terms.complete(system.dim, distance.degree).indices
    rows = np.array([part.rows for part in distance.parts])
    gaps = np.zeros((len(rows), max(len(part.gaps) for part in distance.parts), len(indices)))
    for k, part in enumerate(distance.parts):
        gaps[k, : len(part.gaps)] = part.gaps.vectors
    for chunk in batches(system, len(points)):
        if chunk.start and options.expired:
            break
        _descend_all(rows, gaps, indices, system.rows, system.grams, points[chunk], options.rough)
    return reached(points)


@compiled
def _descend_all(
    parts: Array,
    gaps: Array,
    indices: Indices,
    rows: Array,
    grams: Array,
    points: Array,
    rough: float,
) -> None:
    """Move each feasible point to a local minimum, in place, by Newton's steps along the sides."""
    for k in range(len(points)):
        point, multipliers = scaled(1.0, points[k]), np.zeros(len(rows) + len(grams))
        for _ in range(80):
            value = _squared(parts, gaps, indices, point)
            gradient, hessian = _downhill(parts, gaps, indices, point)
            step, multipliers = newton_step(gradient, hessian, rows, grams, point, multipliers, 0.0)
            length, gain = 1.0, -math.inf
            while len(step) and length > 1e-7:
                trial = scaled(1.0, point)
                add_to(trial, length, step)
                trial, feasible = restore(rows, grams, trial)
                gain = value - _squared(parts, gaps, indices, trial) if feasible else -math.inf
                if gain >= -8 * EPS * value:
                    point = trial
                    break
                length /= 3
            if not gain > (max(rough, _FINE) if length == 1 else _FINE) * value:
                break
        for i in range(len(point)):
            points[k, i] = point[i]


@compiled
def _squared(parts: Array, gaps: Array, indices: Indices, point: Array) -> float:
    m, total = monomials_at(dense.with_one(point), indices), 0.0
    for k in range(len(parts)):
        image = apply(parts[k], m)
        for gap in apply(gaps[k], m):
            if gap > 0:
                total += gap * gap / dot(image, image)
    return total


@compiled
def _downhill(parts: Array, gaps: Array, indices: Indices, point: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian of −D."""
    m, n = monomials_at(dense.with_one(point), indices), len(point)
    gradient, hessian = np.zeros(n), np.zeros((n, n))
    for k in range(len(parts)):
        signs = apply(gaps[k], m)
        for j in range(len(signs)):
            signs[j] = -1.0 if signs[j] > 0 else 0.0
        if dot(signs, signs) > 0:
            ratio = gaps[k], signs, parts[k], np.ones(len(parts[k])), indices
            slope, bend = derivatives(ratio, point)
            add_to(gradient, 1.0, slope)
            add_to(hessian.ravel(), 1.0, bend.ravel())
    return gradient, hessian
