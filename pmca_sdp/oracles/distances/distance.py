"""The squared distance to an alternative that several responses must reach together.

    D(u) = Σₖ Σⱼ gₖⱼ(u)₊² / ‖Rₖ·m(u)‖²

Each *gap* gₖⱼ is a polynomial: how far a response must move, in units of its noise. The gaps of one
*part* k share a direction, whose variance is the denominator. The *score* is 1/D, and is to be
maximised over the points of a set at which some more polynomials, the *sides*, are nonnegative.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.pieces.part import change_into
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials, raised, reach
from pmca_sdp.sets.pieces.part import Inset

#: A computed score is at most this, which stands for an alternative at no distance.
HUGE = 1e150


@dataclass(frozen=True, eq=False)
class Polynomials:
    """A row of `vectors` for each, on m(u). On the set, each is within its error of the truth."""

    vectors: Array
    errors: Array
    degree: int

    @staticmethod
    def none(dim: int) -> Polynomials:
        """No polynomial at all."""
        return Polynomials(np.empty((0, dim + 1)), np.empty(0), 1)

    @staticmethod
    def constant(value: float, dim: int, error: float = 0.0) -> Polynomials:
        """One that has the same value everywhere."""
        return Polynomials(value * np.eye(1, dim + 1), np.array([error]), 1)

    def __len__(self) -> int:
        return len(self.vectors)

    def __call__(self, points: Array) -> Array:
        """A row of values for each point."""
        return monomials(points, self.degree) @ self.vectors.T

    def __neg__(self) -> Polynomials:
        return replace(self, vectors=-self.vectors)

    def only(self, index: int) -> Polynomials:
        """One of them."""
        return replace(self, vectors=self.vectors[[index]], errors=self.errors[[index]])

    def plus(self, constants: Array | float, errors: Array | float = 0.0) -> Polynomials:
        """Each with a constant added, which is off by its error."""
        vectors = self.vectors.copy()
        vectors[:, 0] += constants
        rounding = rounding_bound(0) * (np.abs(vectors[:, 0]) + np.abs(constants))
        return replace(self, vectors=vectors, errors=self.errors + errors + rounding)

    def of_degree(self, degree: int, dim: int) -> Polynomials:
        """The same on the monomials of a degree that is no lower."""
        return Polynomials(raised(self.vectors, dim, degree), self.errors, degree)

    def blurred(self, geometry: Geometry, distance: float) -> Polynomials:
        """With errors that also hold for a point this far from the one that it stands for."""
        lipschitz = reach(geometry.dim, self.degree, geometry.radius)[1]
        slopes = np.linalg.norm(self.vectors[:, 1:], axis=1)
        return replace(self, errors=self.errors + slopes * lipschitz * distance)

    def within(self, inset: Inset) -> Polynomials:
        """The same in an inset's coordinates."""
        change, miss, _ = change_into(inset, self.degree)
        errors = self.errors + miss * np.linalg.norm(self.vectors, axis=1)
        return Polynomials(self.vectors @ change, errors, self.degree)


@dataclass(frozen=True, eq=False)
class Ratios:
    """One part of a distance. ‖rows·m‖ is within `error` of the truth."""

    rows: Array
    error: float
    gaps: Polynomials


@dataclass(frozen=True, eq=False)
class Distance:
    """The rows and the gaps of all `parts` are of one degree. The sides have their own."""

    parts: tuple[Ratios, ...]
    sides: Polynomials
    #: Whether the sides leave only a thin slab, which boxes cover badly.
    thin: bool = False

    @property
    def degree(self) -> int:
        """That of the parts."""
        return self.parts[0].gaps.degree

    def __call__(self, points: Array, doubt: float = 0.0) -> Array:
        """The score at each point, whatever the sides say. `doubt` ±1 gives its two ends."""
        m, total = monomials(points, self.degree), np.zeros(len(points))
        for part in self.parts:
            gaps = np.maximum(m @ part.gaps.vectors.T - doubt * part.gaps.errors, 0.0)
            lengths = np.sqrt(squared_lengths(m @ part.rows.T)) + doubt * part.error
            with np.errstate(over="ignore"):
                total += (np.sqrt(squared_lengths(gaps)) / np.maximum(lengths, 1e-300)) ** 2
        rounding = 1 + doubt * 4 * rounding_bound(len(self.parts[0].rows))
        scores = rounding / np.maximum(total, 1 / HUGE)
        return np.where((doubt > 0) & (total <= 1 / HUGE), math.inf, scores)

    def admits(self, points: Array, doubt: float) -> Mask:
        """Which points meet the sides: surely if `doubt` is −1, and possibly if it is 1."""
        return np.asarray(np.all(self.sides(points) + doubt * self.sides.errors >= 0, axis=1))

    def within(self, inset: Inset) -> Distance:
        """The same in an inset's coordinates."""
        change, miss, _ = change_into(inset, self.degree)
        parts = (
            Ratios(
                part.rows @ change,
                part.error + miss * float(np.linalg.norm(part.rows)),
                part.gaps.within(inset),
            )
            for part in self.parts
        )
        return Distance(tuple(parts), self.sides.within(inset), self.thin)

    @property
    def variance(self) -> Score:
        """The first part's denominator, as the oracles take it."""
        return Score.square(self.parts[0].rows, self.degree)
