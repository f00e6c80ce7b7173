"""Ratios of polynomials, each written as a quadratic form in the monomials."""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.objective import Moved, Objective, Quotient, Squares
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import monomials


@dataclass(frozen=True, eq=False)
class Ratio(Objective):
    """mᵀ·top·m / mᵀ·bottom·m for the monomials m(u) of `degree`. The bottom is at least `floor`."""

    top: Array
    bottom: Array
    floor: float
    degree: int

    @staticmethod
    def whole(top: Array, degree: int) -> "Ratio":
        """The polynomial mᵀ·top·m."""
        return Ratio(top, np.diag(np.eye(1, len(top))[0]), 1.0, degree)

    def __call__(self, points: Array) -> Array:
        m = monomials(points, self.degree)
        top, bottom = (np.einsum("ij,ij->i", m @ gram, m) for gram in (self.top, self.bottom))
        return np.asarray(top / np.maximum(bottom, self.floor))

    def gradients(self, points: Array) -> Array:
        z = monomials(points, 1)
        top, bottom = z @ self.top, z @ self.bottom
        below = np.maximum(np.sum(bottom * z, axis=1, keepdims=True), self.floor)
        return np.asarray(2 * (top - self(points)[:, None] * bottom)[:, 1:] / below)

    @property
    def quotient(self) -> Quotient:
        return Quotient(self.top, self.bottom, self.floor)

    @property
    def squares(self) -> tuple[Squares, Squares]:
        return Squares.of(self.top), Squares.of(self.bottom)

    def of_degree_two(self, dim: int) -> "Ratio":
        more = (0, dim * (dim + 1) // 2)
        return Ratio(np.pad(self.top, more), np.pad(self.bottom, more), self.floor, 2)

    def rounded_up(self, value: float, radius: float) -> float:
        terms = float(np.linalg.norm(self.top) + abs(value) * np.linalg.norm(self.bottom))
        terms *= (1 + radius**2) ** self.degree / self.floor
        return value + 2 * rounding_bound(len(self.top)) * terms

    def in_box(self, change: Array) -> Moved:
        """The value at the box's centre is taken out as the constant."""
        top, bottom = change.T @ self.top @ change, change.T @ self.bottom @ change
        top_error, bottom_error = (2 * rounding_bound(len(top)) * each for each in self.term_sizes)
        floor = float(max(self.floor, 2 * bottom[0, 0] - np.abs(bottom).sum()) - 2 * bottom_error)
        if floor <= 0:
            return Moved.lost(Ratio(top, bottom, self.floor, self.degree))
        constant = float(top[0, 0] / max(bottom[0, 0], self.floor))
        added = 2 * (top_error + abs(constant) * bottom_error) / floor
        varying = Ratio(top - constant * bottom, bottom, floor, self.degree)
        return Moved(varying, added, bottom_error / floor, constant)

    def substituted(self, change: Array, miss: float, size: float) -> Moved:
        spread, forms = miss * (2 * size + miss), (self.top, self.bottom)
        top_error, bottom_error = (spread * float(np.linalg.norm(each)) for each in forms)
        top, bottom = (change.T @ each @ change for each in forms)
        floor = self.floor - 2 * bottom_error
        ratio = Ratio(top, bottom, max(floor, self.floor / 2), self.degree)
        if 4 * bottom_error >= floor:
            return Moved.lost(ratio)
        return Moved(ratio, top_error / floor, bottom_error / floor)
