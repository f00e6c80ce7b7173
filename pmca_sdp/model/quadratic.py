"""Quadratic functions and interval constraints, in the user's units."""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The function vᵀAv + bᵀv + c of v = x − origin.

    `A` is symmetric, or None for an affine function. The origin lets a function that is centred
    far from zero, such as (x − 1e6)², keep the digits that expanding it would lose.
    """

    A: Array | None
    b: Array
    c: float
    origin: Array

    def __call__(self, points: Array) -> Array:
        """Evaluate at each row of `points`."""
        shifted = points - self.origin
        values: Array = shifted @ self.b + self.c
        if self.A is not None:
            values = values + np.einsum("...i,...i", shifted @ self.A, shifted)
        return values

    def __neg__(self) -> "Quadratic":
        return Quadratic(None if self.A is None else -self.A, -self.b, -self.c, self.origin)

    def magnitude(self, points: Array) -> Array:
        """The sum of the terms' sizes at each point, to which rounding errors are proportional."""
        sizes = Quadratic(
            None if self.A is None else np.abs(self.A),
            np.abs(self.b),
            abs(self.c),
            np.zeros_like(self.origin),
        )
        return sizes(np.abs(points - self.origin))


@dataclass(frozen=True, eq=False)
class Constraint:
    """lower ≤ function(x) ≤ upper. An absent side is infinite; `label` names it in messages."""

    function: Quadratic
    lower: float
    upper: float
    label: str
