"""Quadratic functions and interval constraints, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pmca_sdp.problem.arrays import Array

#: The sorted indices of a term's variables: () for the constant, (0, 0) for x1².
Monomial = tuple[int, ...]
#: No coefficient is zero, so the zero polynomial is empty.
Polynomial = dict[Monomial, Fraction]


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

    def change(self, points: Array, moves: Array) -> Array:
        """How far the value at each point can change if each variable moves by its entry."""
        if self.A is None:
            return np.full(points.shape[:-1], np.abs(self.b) @ moves)
        slopes = np.abs(self.b + 2 * (points - self.origin) @ self.A)
        return np.asarray(slopes @ moves + moves @ np.abs(self.A) @ moves)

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
    """lower ≤ function(x) ≤ upper. An absent side is infinite; `label` names it in messages.

    Where working the numbers out has rounded them, `typed` keeps the constraint as it was given.
    """

    function: Quadratic
    lower: float
    upper: float
    label: str
    typed: "Typed | None" = None

    @property
    def is_equality(self) -> bool:
        """Whether the two ends are the same, before any rounding."""
        ends = self.typed or self
        return ends.lower == ends.upper


@dataclass(frozen=True, eq=False)
class Typed:
    """lower ≤ function ≤ upper, exactly. Without a `function`, that of the constraint is exact.

    If its `matrix` was not symmetric as given, that takes the place of the constraint's.
    """

    function: Polynomial | None
    lower: Fraction | None
    upper: Fraction | None
    matrix: Array | None = None

    @staticmethod
    def between(lower: float, upper: float, matrix: Array | None = None) -> "Typed":
        """The ends that these floats stand for."""
        low, high = (as_typed(end) if np.isfinite(end) else None for end in (lower, upper))
        return Typed(None, low, high, matrix)


def as_typed(number: float) -> Fraction:
    """The shortest decimal that a float stands for, as Python prints it."""
    return Fraction(repr(float(number)))


def declared_bounds(constraints: Sequence[Constraint], dim: int) -> tuple[Array, Array]:
    """The tightest range that constraints on one variable alone give it."""
    lower, upper = np.full(dim, -np.inf), np.full(dim, np.inf)
    for constraint in constraints:
        function = constraint.function
        if function.A is None and np.count_nonzero(function.b) == 1:
            i = int(np.flatnonzero(function.b)[0])
            ends = (np.array([constraint.lower, constraint.upper]) - function.c) / function.b[i]
            ends += function.origin[i]
            lower[i], upper[i] = max(lower[i], ends.min()), min(upper[i], ends.max())
    return lower, upper
