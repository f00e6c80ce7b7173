"""Scores: the squared length of a vector of polynomials, over the square of one more."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.objective import Moved, Objective, Quotient, Squares
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials


@dataclass(frozen=True, eq=False)
class Score(Objective):
    """‖rows·δ‖² / (offset + slope·δ)² of δ = anchor − m(u): both Γ and the price take this form.

    `floor` is a proved positive lower bound on the denominator's root. With an offset of zero,
    the anchor's own point is left out.
    """

    rows: Array
    slope: Array
    offset: float
    anchor: Array
    floor: float
    degree: int
    #: On a list, or for a `SlabOracle`: a positive number for each point u, to divide its score by.
    divisor: Callable[[Array], Array] | None = None

    @staticmethod
    def square(rows: Array, degree: int) -> "Score":
        """The score ‖rows·m(u)‖²."""
        zero = np.zeros(rows.shape[1])
        return Score(rows, zero, 1.0, zero, 1.0, degree)

    @staticmethod
    def of_fraction(rows: Array, ell: Array, floor: float, degree: int) -> "Score":
        """The score ‖rows·m(u)‖²/(ell·m(u))²."""
        return Score(-rows, -ell, 0.0, np.zeros(len(ell)), floor, degree)

    def __call__(self, points: Array) -> Array:
        # With one column for each point, every operation runs along the long axis.
        differences = np.empty((len(self.anchor), len(points)))
        if self.degree == 1:
            differences[0], differences[1:] = 1.0, points.T
        else:
            differences[:] = monomials(points, self.degree).T
        np.subtract(self.anchor[:, None], differences, out=differences)
        images = self.rows @ differences
        roots = np.maximum(self.offset + self.slope @ differences, self.floor)
        scores: Array = np.einsum("ij,ij->j", images, images) / roots**2
        return scores if self.divisor is None else scores / self.divisor(points)

    def gradients(self, points: Array) -> Array:
        z, (rows, ell) = monomials(points, 1), self.homogeneous
        roots = np.maximum(z @ ell, self.floor)[:, None]
        images = z @ rows.T / roots
        slopes: Array = images @ rows[:, 1:] - np.sum(images**2, axis=1, keepdims=True) * ell[1:]
        return 2 * slopes / roots

    @cached_property
    def homogeneous(self) -> tuple[Array, Array]:
        rows, ell = np.ascontiguousarray(-self.rows), -self.slope
        rows[:, 0] += self.rows @ self.anchor
        ell[0] += self.offset + self.slope @ self.anchor
        return rows, ell

    @cached_property
    def quotient(self) -> Quotient:
        rows, ell = self.homogeneous
        return Quotient(rows.T @ rows, np.outer(ell, ell), self.floor**2)

    @property
    def squares(self) -> tuple[Squares, Squares]:
        rows, ell = self.homogeneous
        return Squares(rows, np.ones(len(rows))), Squares(ell[None], np.ones(1))

    def of_degree_two(self, dim: int) -> "Score":
        (rows, ell), more = self.homogeneous, (0, dim * (dim + 1) // 2)
        return Score.of_fraction(np.pad(rows, ((0, 0), more)), np.pad(ell, more), self.floor, 2)

    @property
    def is_convex(self) -> bool:
        return self.degree == 1

    def corners_of(self, geometry: Geometry) -> Array | None:
        return geometry.corners(self.degree)

    def rounded_up(self, value: float, radius: float) -> float:
        # The certificate allows for the rounding of each difference δ, and of what depends on it.
        return value * (1 + 4 * rounding_bound(len(self.rows)))

    def in_box(self, change: Array) -> Moved:
        rows, ell = self.homogeneous
        rounding, moved = rounding_bound(len(ell)), ell @ change
        rows_error = rounding * float(np.linalg.norm(np.abs(rows).sum(axis=1)))
        ell_error = rounding * float(np.abs(ell).sum())
        floor = float(max(self.floor, moved[0] - np.abs(moved[1:]).sum()) - 2 * ell_error)
        if floor <= 0:
            return Moved.lost(Score.of_fraction(rows @ change, moved, self.floor, self.degree))
        score = Score.of_fraction(rows @ change, moved, floor, self.degree)
        return Moved(score, rows_error / floor, ell_error / floor, of_roots=True)

    def substituted(self, change: Array, miss: float, size: float) -> Moved:
        rows, ell = self.homogeneous
        rows_error, ell_error = (miss * float(np.linalg.norm(each)) for each in (rows, ell))
        floor = self.floor - 2 * ell_error
        score = Score.of_fraction(
            rows @ change, ell @ change, max(floor, self.floor / 2), self.degree
        )
        if 4 * ell_error >= floor:
            return Moved.lost(score)
        return Moved(score, rows_error / floor, ell_error / floor, of_roots=True)

    @property
    def term_sizes(self) -> tuple[float, float]:
        top, bottom = (float(np.sum(np.abs(each).sum(axis=-1) ** 2)) for each in self.homogeneous)
        return top, bottom

    def by_coefficients(self) -> float:
        reach = float(np.linalg.norm(np.abs(self.homogeneous[0]).sum(axis=1)))
        return (reach / self.floor) ** 2
