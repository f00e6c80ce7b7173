"""A bound on a distance from its Taylor coefficients on boxes, many boxes at a time.

Method
    For any weight w ≥ 0, g₊²/P ≥ 2w·g − w²·P. So on the set, for multipliers μ ≥ 0 of its sides,

        D ≥ Σₖⱼ (2wₖⱼ·gₖⱼ − wₖⱼ²·Pₖ) − Σᵢ μᵢ·sᵢ,

    which is one polynomial. Each box takes w = g₊/P at its centre, where the bound then has the
    value and the gradient of D, and takes μ from the linear program of the gradients. In the box's
    own coordinates no monomial exceeds 1, which bounds that polynomial by its coefficients.

Guarantee
    The bound holds for any w and μ, with margins for rounding. It is short by the square of the
    box's size, so separate peaks cost a like number of boxes at each halving. That number grows
    exponentially with the dimension.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, dot
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.branching import BranchAndBound
from pmca_sdp.oracles.distances.cells import Finder, Piece
from pmca_sdp.oracles.distances.distance import Distance, Polynomials
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.frame import homogeneous
from pmca_sdp.sets.monomials import coefficients, monomials, raised
from pmca_sdp.sets.nearest import shortest_step
from pmca_sdp.sets.system import System

_SMALLEST = 2.0**-40
# A batch of boxes has about this many numbers in each of its arrays.
_BATCH = 200_000


class _Bounds(NamedTuple):
    """For each box: a lower bound on D, whether only rounding limits it, and an axis to halve."""

    least: Array
    spent: Mask
    axes: Indices
    #: Where the linear program puts the least distance.
    points: Array


@dataclass(frozen=True, eq=False)
class _Expansion:
    """A distance on a system, ready to be expanded on any boxes."""

    distance: Distance
    system: System

    @cached_property
    def sides(self) -> Polynomials:
        """The system's sides, but for those of the unit box, and the distance's own."""
        system, own, dim = self.system, self.distance.sides, self.system.dim
        degree = max(1 + bool(len(system.grams)), own.degree)
        cuts = system.rows[:, 0] < np.abs(system.rows[:, 1:]).sum(axis=1) - 1e-10
        vectors = [raised(each, dim, degree) for each in (system.rows[cuts], own.vectors)]
        vectors += [coefficients(system.grams, degree)] if len(system.grams) else []
        errors = np.concatenate([system.row_errors[cuts], own.errors, system.gram_errors])
        return Polynomials(np.vstack(vectors), errors, degree)

    @property
    def batch(self) -> int:
        """How many boxes to take at once."""
        degree = max(self.distance.degree, self.sides.degree)
        size = math.comb(self.system.dim + degree, degree)
        return max(2, min(2048, _BATCH // (size * max(size, len(self.sides)))))

    def on(self, centres: Array, halves: Array) -> _Bounds:
        """The bounds on the boxes centre ± half."""
        distance, dim = self.distance, self.system.dim
        shifts = _shifts(centres, halves, max(distance.degree, self.sides.degree))
        degree = max(2 * distance.degree, self.sides.degree)
        below, lost, crude = self._minorant(shifts, degree)

        sides, errors = _expanded(self.sides, shifts)
        sides[:, :, 0] += errors
        moves = np.abs(sides[:, :, 1:]).sum(axis=2)
        outside = np.any(sides[:, :, 0] + moves < 0, axis=1)
        linear = np.ascontiguousarray(sides[:, :, : dim + 1])
        crossing = (sides[:, :, 0] < moves) & ~outside[:, None]
        mu, lowest = _multipliers(np.ascontiguousarray(below[:, 1 : dim + 1]), linear, crossing)
        tilted = below.copy()
        tilted[:, : sides.shape[2]] -= np.einsum("ns,nsm->nm", mu, sides)
        sizes = np.sum(mu * (np.abs(sides[:, :, 0]) + moves), axis=1)

        plain, constrained = (_least(each, dim, degree) for each in (below, tilted))
        constrained -= rounding_bound(below.shape[1] + len(errors)) * sizes
        least = np.fmax(np.fmax(plain, constrained) - lost, crude)
        chosen = np.abs(np.where((constrained > plain)[:, None], tilted, below))
        spent = (chosen[:, 1:].sum(axis=1) < lost) & ~crossing.any(axis=1)
        spent |= halves.max(axis=1) < _SMALLEST
        points = centres + halves * lowest
        return _Bounds(
            np.where(outside, math.inf, least), spent, _axes(chosen, halves, degree), points
        )

    def _minorant(self, shifts: Array, degree: int) -> tuple[Array, Array, Array]:
        """Σ (2w·g − w²·P) on each box, its rounding, and the cruder Σ (least g)₊²/(most P)."""
        count, dim = len(shifts), self.system.dim
        below, weighted = np.zeros((count, math.comb(dim + degree, dim))), []
        lost, sizes, crude = np.zeros((3, count))
        for part in self.distance.parts:
            size = part.rows.shape[1]
            gaps, gap_errors = _expanded(part.gaps, shifts)
            rows = part.rows @ shifts[:, :size, :size]
            rounding = 2 * rounding_bound(size) * np.linalg.norm(np.abs(part.rows).sum(axis=1))
            error = part.error + rounding
            longest = np.linalg.norm(np.abs(rows).sum(axis=2), axis=1) + 1e-100
            # Near a point where P vanishes, the centre's own weights would be far too large.
            variance = np.maximum(np.sum(rows[:, :, 0] ** 2, axis=1), 0.03 * longest**2)
            w = np.maximum(gaps[:, :, 0], 0.0) / variance[:, None]
            length, moves = np.linalg.norm(w, axis=1), np.abs(gaps[:, :, 1:]).sum(axis=2)
            below[:, :size] += 2 * np.einsum("nj,njm->nm", w, gaps)
            weighted.append(length[:, None, None] * rows)
            lost += 2 * w @ gap_errors + length**2 * error * (2 * longest + error)
            sizes += 2 * np.sum(w * (np.abs(gaps[:, :, 0]) + moves), 1) + (length * longest) ** 2
            least = np.maximum(gaps[:, :, 0] - moves - gap_errors, 0.0)
            crude += np.sum(least**2, axis=1) / (longest + error) ** 2
        stacked = np.concatenate(weighted, axis=1)
        squares = (stacked.swapaxes(1, 2) @ stacked).reshape(count, -1)
        summed = squares @ _summing(dim, self.distance.degree)
        below[:, : summed.shape[1]] -= summed
        rounding = rounding_bound(below.shape[1] + stacked.shape[1])
        return below, lost + rounding * sizes, crude * (1 - 4 * rounding)


@dataclass(eq=False, kw_only=True)
class Boxes(Piece):
    """A system's part of some boxes within the unit box."""

    expansion: _Expansion
    centres: Array
    halves: Array

    @staticmethod
    def whole(system: System, distance: Distance, find: Finder) -> "Boxes":
        """The unit box."""
        ones, expansion = np.ones((1, system.dim)), _Expansion(distance, system)
        return Boxes(
            distance=distance, find=find, expansion=expansion, centres=0 * ones, halves=ones
        )

    def examine(self, search: BranchAndBound[Piece]) -> float:
        search.options.trail.took("Taylor coefficients")
        search.solved += 1 + len(self.centres) // 100
        with np.errstate(all="ignore"):
            found = self.expansion.on(self.centres, self.halves)
            bounds = np.where(found.least > 0, 1 / found.least, math.inf)
        bounds = np.where(found.least == math.inf, -math.inf, np.minimum(bounds, self.bound))
        order = np.argsort(-bounds)
        order = order[bounds[order] > search.goal.enough(search.best.value)]
        if len(order):
            scores = self.distance(found.points[order])
            if scores.max() > search.best.value:
                search.note(self.find(found.points[order[np.argsort(-scores)[:2]]]))
        order = order[(bounds[order] > search.goal.enough(search.best.value)) & ~found.spent[order]]
        closed = float(np.delete(bounds, order).max(initial=-math.inf))
        step = self.expansion.batch // 2
        batches = (order[first : first + step] for first in range(0, len(order), step))
        self.children = (
            Piece(distance=self.distance, find=self.find, bound=closed),
            *(self._halved(rows, found.axes[rows], float(bounds[rows[0]])) for rows in batches),
        )
        return float(bounds.max())

    def _halved(self, rows: Indices, axes: Indices, bound: float) -> "Boxes":
        move = np.eye(self.centres.shape[1])[axes] * self.halves[rows] / 2
        centres = np.vstack([self.centres[rows] - move, self.centres[rows] + move])
        halves = np.tile(self.halves[rows] - move, (2, 1))
        return replace(self, centres=centres, halves=halves, bound=bound, children=())


def _shifts(centres: Array, halves: Array, degree: int) -> Array:
    """For each box, the matrix T with m(centre + half·v) = T·m(v)."""
    binomials, quotients = _binomials(centres.shape[1], degree)
    powers = monomials(centres, degree)[:, quotients]
    return np.asarray(powers * binomials * monomials(halves, degree)[:, None, :])


def _expanded(polynomials: Polynomials, shifts: Array) -> tuple[Array, Array]:
    """Their coefficients on each box, and their errors there."""
    size = polynomials.vectors.shape[1]
    rounding = 3 * rounding_bound(size) * np.abs(polynomials.vectors).sum(axis=1)
    return polynomials.vectors @ shifts[:, :size, :size], polynomials.errors + rounding


def _least(polynomials: Array, dim: int, degree: int) -> Array:
    """A lower bound on each over the unit box, which is exact for a sum of parabolas."""
    powers = _powers(dim, degree)
    squares = np.diagonal(products(dim, 1, 1))[1:]
    slopes, bends = np.abs(polynomials[:, 1 : dim + 1]), polynomials[:, squares]
    parabolas = np.where(slopes < 2 * bends, -(slopes**2) / (4 * bends), bends - slopes)
    rest = np.where((powers % 2).any(axis=1), -np.abs(polynomials), np.minimum(polynomials, 0.0))
    rest[:, : dim + 1] = rest[:, squares] = 0.0
    return np.asarray(polynomials[:, 0] + parabolas.sum(axis=1) + rest.sum(axis=1))


def _axes(sizes: Array, halves: Array, degree: int) -> Indices:
    """The axis with the largest share in coefficients of these sizes, above all the higher ones."""
    dim = halves.shape[1]
    blame = sizes[:, dim + 1 :] @ _powers(dim, degree)[dim + 1 :] + 0.3 * sizes[:, 1 : dim + 1]
    shares = np.nan_to_num(blame / blame.sum(axis=1, keepdims=True))
    # A little of each axis's width makes every box shrink in the end.
    return np.asarray(np.argmax(shares + 0.03 * np.log2(halves), axis=1))


@lru_cache(maxsize=16)
def _powers(dim: int, degree: int) -> Array:
    indices = Terms.complete(dim, degree).indices
    return np.asarray((indices[:, :, None] == np.arange(1, dim + 1)).sum(axis=1), dtype=np.float64)


@lru_cache(maxsize=16)
def _binomials(dim: int, degree: int) -> tuple[Array, Indices]:
    """The coefficient of each monomial of v in each of (1 + v), and the quotient of the two."""
    binomials = Terms.complete(dim, degree).substitution(homogeneous(np.ones(dim), np.eye(dim)))
    table, quotients = products(dim, degree, degree), np.zeros(binomials.shape, dtype=np.intp)
    divisors, others = np.nonzero(table < len(table))
    quotients[table[divisors, others], divisors] = others
    return binomials, quotients


@lru_cache(maxsize=16)
def _summing(dim: int, degree: int) -> sp.csr_array:
    """The map from a flattened matrix G to the coefficients of mᵀGm."""
    places = products(dim, degree, degree).ravel()
    return sp.csr_array((np.ones(len(places)), (np.arange(len(places)), places)))


@compiled
def _multipliers(slopes: Array, sides: Array, crossing: Mask) -> tuple[Array, Array]:
    """For each box, minimise slope·v over the unit box and the `crossing` sides, all linearised.

    It gives the sides' multipliers, and v. The program is solved as a projection from far away.
    """
    count, n = slopes.shape
    multipliers, points = np.zeros(crossing.shape), np.zeros((count, n))
    for k in range(count):
        size = 1e-3 * math.sqrt(dot(slopes[k], slopes[k])) + 1e-300
        for i in range(n):
            points[k, i] = -1.0 if slopes[k, i] > 0 else 1.0
        used = np.flatnonzero(crossing[k])
        if len(used) == 0:
            continue
        values, normals = np.ones(len(used) + 2 * n), np.zeros((len(used) + 2 * n, n))
        scales = np.ones(len(used))
        for j in range(len(used)):
            side = sides[k, used[j]]
            scales[j] = 1 / (math.sqrt(dot(side[1:], side[1:])) + 1e-300)
            values[j] = scales[j] * side[0]
            add_to(normals[j], scales[j], side[1:])
        for i in range(n):
            normals[len(used) + i, i], normals[len(used) + n + i, i] = 1.0, -1.0
        for j in range(len(values)):
            values[j] -= dot(normals[j], slopes[k]) / size
        step, found = shortest_step(values, normals, 1e-9)
        for j in range(len(used)):
            multipliers[k, used[j]] = max(0.0, size * scales[j] * found[j])
        for i in range(n):
            points[k, i] = min(1.0, max(-1.0, step[i] - slopes[k, i] / size))
    return multipliers, points
