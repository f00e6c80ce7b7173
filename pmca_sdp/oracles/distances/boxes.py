"""A bound on a distance from polynomials' coefficients on boxes, many boxes at a time.

Method
    For any weight w ≥ 0, g₊²/P ≥ 2w·g − w²·P, with equality at w = g₊/P. So on the set, for any
    multipliers μ ≥ 0 of its sides s,

        D ≥ F = Σₖⱼ (2wₖⱼ·gₖⱼ − wₖⱼ²·Pₖ) − Σᵢ μᵢ·sᵢ,

    which is one polynomial. On a box, it is at least its least Bernstein coefficient. Each box
    takes w and μ from its worst point, by `saddle.py`. The steep slopes of the goal and of a limit
    then cancel in F, so a box may be far wider than the valley between them.

Guarantee
    The bound holds for any w and μ, with margins for rounding. It is short by the square of the
    box's size, and near a peak `curved.py` makes that the cube. The number of boxes still grows
    exponentially with the dimension.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.oracles.branching import BranchAndBound
from pmca_sdp.oracles.distances.cells import Finder, Piece
from pmca_sdp.oracles.distances.curved import Term, least_when_curved
from pmca_sdp.oracles.distances.distance import Distance, Polynomials
from pmca_sdp.oracles.distances.expansions import (
    BATCH,
    Shifted,
    Shifter,
    add_squares,
    bernstein_rows,
    corner_rows,
    least_on_the_box,
    powers,
)
from pmca_sdp.oracles.distances.saddle import saddles
from pmca_sdp.problem.algebra.terms import products
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.sets.monomials import coefficients, raised
from pmca_sdp.sets.system import System

_SMALLEST = 2.0**-40
# Beyond this many Bernstein coefficients on a box, the monomials' own are used.
_MOST_BERNSTEIN = 20_000
# A box whose bound is this share of what it needs gets the bound of third order too.
_NEARLY = 0.5


class _Bounds(NamedTuple):
    """For each box: a lower bound on D, whether only rounding limits it, and an axis to halve."""

    least: Array
    spent: Mask
    axes: Indices
    #: About its worst point.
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
    def degree(self) -> int:
        """That of G."""
        return max(2 * self.distance.degree, self.sides.degree)

    @property
    def batch(self) -> int:
        """How many boxes to take at once."""
        numbers = max(self.distance.parts[0].rows.size, self.sides.vectors.size)
        return max(2, min(2048, BATCH // numbers))

    @property
    def _hull(self) -> Array | None:
        """A matrix that takes F's coefficients to numbers of which the least bounds F."""
        dim = self.system.dim
        if self.distance.degree == self.sides.degree == 1:
            # F is then concave.
            return corner_rows(dim) if 2**dim <= _MOST_BERNSTEIN else None
        return (
            bernstein_rows(dim, self.degree)
            if (self.degree + 1) ** dim <= _MOST_BERNSTEIN
            else None
        )

    @cached_property
    def _shifters(self) -> tuple[Shifter, list[tuple[Shifter, Shifter]]]:
        dim, degree = self.system.dim, self.distance.degree
        parts = [
            (Shifter.of(part.gaps.vectors, dim, degree), Shifter.of(part.rows, dim, degree))
            for part in self.distance.parts
        ]
        return Shifter.of(self.sides.vectors, dim, self.sides.degree), parts

    def on(self, centres: Array, halves: Array, level: float) -> _Bounds:
        """Bounds on the boxes centre ± half, which need be no higher than `level`."""
        dim, count, (of_sides, shifters) = self.system.dim, len(centres), self._shifters
        sides = Shifted.of(self.sides.errors, of_sides, centres, halves)
        gaps, rows = [], []
        for part, (of_gaps, of_rows) in zip(self.distance.parts, shifters, strict=True):
            gaps.append(Shifted.of(-part.gaps.errors, of_gaps, centres, halves))
            rows.append(of_rows(centres, halves))
        errors = [
            part.error + np.linalg.norm(of_rows.rounding)
            for part, (_, of_rows) in zip(self.distance.parts, shifters, strict=True)
        ]
        longest = [np.linalg.norm(np.abs(each) @ np.ones(each.shape[2]), axis=1) for each in rows]
        crude = sum(
            np.sum(np.maximum(g.centre - g.moves, 0.0) ** 2, axis=1) / (most + error) ** 2
            for g, most, error in zip(gaps, longest, errors, strict=True)
        )
        size = math.comb(dim + self.degree, dim)
        rounding = rounding_bound(size + len(self.sides) + rows[0].shape[1])
        crude = np.where(np.any(sides.centre + sides.moves < 0, axis=1), math.inf, crude)
        crude *= 1 - 4 * rounding

        variances = []
        for g, own, most in zip(gaps, rows, longest, strict=True):
            variance = 2 * np.einsum("nr,nrm->nm", own[:, :, 0], own[:, :, : dim + 1])
            # Near a point where P vanishes, its own weights would be far too large.
            variance[:, 0] = np.maximum(variance[:, 0] / 2, 0.03 * most**2 + 1e-200)
            variances.append(np.repeat(variance[:, None], g.centre.shape[1], axis=1))
        crossing = (sides.centre < sides.moves) & (crude < level)[:, None]
        w, mu, worst = saddles(
            np.concatenate([g.linear(dim) for g in gaps], axis=1),
            np.concatenate(variances, axis=1),
            sides.linear(dim),
            crossing,
            crude < level,
        )

        below, places = np.zeros((count, size)), products(dim, *[self.distance.degree] * 2)
        sizes, terms = sides.add_to(below, -mu), []
        for g, own, most, error in zip(gaps, rows, longest, errors, strict=True):
            mine, w = np.split(w, [g.centre.shape[1]], axis=1)
            variance, squares = np.zeros((count, size)), np.sum(mine**2, axis=1)
            add_squares(variance, own, squares > 0, places)
            variance[:, 0] += error * (2 * most + error) + rounding * most**2
            below -= squares[:, None] * variance
            sizes += g.add_to(below, 2 * mine) + squares * (most + error) ** 2
            terms.append(Term(g.vectors, variance, (most + error) ** 2 * (1 + rounding), mine))
        lost = 4 * rounding * sizes
        below[:, 0] -= lost
        least = np.fmax(least_on_the_box(below, dim, self.degree, level, self._hull), crude)
        if len(near := np.flatnonzero((least < level) & (least > _NEARLY * level))):
            curved = least_when_curved(below[near], [term.of(near) for term in terms], dim)
            least[near] = np.fmax(least[near], curved)

        spent = (np.abs(below[:, 1:]).sum(axis=1) < lost) & (least > 0)
        spent |= halves.max(axis=1) < _SMALLEST
        return _Bounds(
            least, spent, _axes(np.abs(below), halves, self.degree), centres + halves * worst
        )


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
        search.options.trail.took("Bernstein coefficients")
        search.solved += 1 + len(self.centres) // 100
        with np.errstate(all="ignore"):
            enough = search.goal.enough(search.best.value)
            level = (1 + 16 * EPS) / enough if enough > 0 else math.inf
            found = self.expansion.on(self.centres, self.halves, level)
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


def _axes(sizes: Array, halves: Array, degree: int) -> Indices:
    """The axis with the largest share in coefficients of these sizes, above all the higher ones."""
    dim = halves.shape[1]
    blame = sizes[:, dim + 1 :] @ powers(dim, degree)[dim + 1 :] + 0.3 * sizes[:, 1 : dim + 1]
    shares = np.nan_to_num(blame / blame.sum(axis=1, keepdims=True))
    # A little of each axis's width makes every box shrink in the end.
    return np.asarray(np.argmax(shares + 0.03 * np.log2(halves), axis=1))
