"""Quadratics, and the simplest objective that holds a polynomial."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.objective import Moved, Objective, Quotient, Squares
from pmca_sdp.oracles.objectives.ratio import Ratio
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.monomials import as_gram, monomials


@dataclass(frozen=True, eq=False)
class Gram(Objective):
    """The quadratic zᵀ·matrix·z in z = (1, u). The matrix is symmetric."""

    matrix: Array
    degree = 1

    @staticmethod
    def along(direction: Array) -> "Gram":
        """The linear function direction·u."""
        return Gram(as_gram(np.append(0.0, direction), len(direction), 1))

    def __call__(self, points: Array) -> Array:
        z = monomials(points, 1)
        values: Array = np.einsum("ij,ij->i", z @ self.matrix, z)
        return values

    def gradients(self, points: Array) -> Array:
        return 2 * monomials(points, 1) @ self.matrix[:, 1:]

    @property
    def gram(self) -> Array:
        return self.matrix

    @cached_property
    def quotient(self) -> Quotient:
        return Ratio.whole(self.matrix, 1).quotient

    @property
    def squares(self) -> tuple[Squares, Squares]:
        varying = self.matrix.copy()
        varying[0, 0] = 0.0
        return Squares.of(varying), Squares(np.eye(1, len(varying)), np.ones(1))

    def of_degree_two(self, dim: int) -> Ratio:
        return Ratio.whole(self.matrix, 1).of_degree_two(dim)

    @property
    def is_linear(self) -> bool:
        return not self.matrix[1:, 1:].any()

    @cached_property
    def is_convex(self) -> bool:
        square = self.matrix[1:, 1:]
        rounding = rounding_bound(len(square)) * np.linalg.norm(square)
        return self.is_linear or bool(np.linalg.eigvalsh(square)[0] > rounding)

    def rounded_up(self, value: float, radius: float) -> float:
        terms = float(np.linalg.norm(self.matrix)) * (1 + radius**2)
        return value + rounding_bound(len(self.matrix)) * terms

    def in_box(self, change: Array) -> Moved:
        """The value at the box's centre is taken out as the constant."""
        varying = change.T @ self.matrix @ change
        constant, varying[0, 0] = float(varying[0, 0]), 0.0
        error = rounding_bound(len(self.matrix)) * float(np.abs(self.matrix).sum())
        return Moved(Gram(varying), error, constant=constant)

    def substituted(self, change: Array, miss: float, size: float) -> Moved:
        matrix = change.T @ self.matrix @ change
        error = miss * (2 * size + miss) * float(np.linalg.norm(self.matrix))
        return Moved(Gram((matrix + matrix.T) / 2), error)


def as_objective(vector: Array, dim: int, degree: int) -> Objective:
    """The polynomial vector·m(u), in the simplest form that holds it."""
    if not vector[(size := math.comb(dim + 2, dim)) :].any():
        return Gram(as_gram(vector[:size], dim, min(degree, 2)))
    return Ratio.whole(as_gram(vector, dim, degree), (degree + 1) // 2)
