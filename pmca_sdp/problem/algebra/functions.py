"""Functions of a setting beyond quadratics: higher polynomials, and tables by points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.quadratic import Polynomial, Quadratic
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.lookup import Lookup


@dataclass(frozen=True, eq=False)
class Quartic:
    """A polynomial of degree three or four, in floats about `origin`."""

    exact: Polynomial
    origin: Array

    @cached_property
    def expansion(self) -> tuple[Terms, Array]:
        """Its terms in x − origin, and their coefficients."""
        moved = polynomials.shifted(self.exact, self.origin)
        values = np.array([float(value) for value in moved.values()])
        return Terms.of(list(moved), len(self.origin)), values

    def __call__(self, points: Array) -> Array:
        """Evaluate at each row of `points`."""
        terms, values = self.expansion
        return terms(points - self.origin) @ values

    def magnitude(self, points: Array) -> Array:
        """The sum of the terms' sizes at each point, to which rounding errors are proportional."""
        terms, values = self.expansion
        return len(values) * (terms(np.abs(points - self.origin)) @ np.abs(values))

    def change(self, points: Array, moves: Array) -> Array:
        """How far the value at each point can change if each variable moves by its entry."""
        (terms, values), sizes = self.expansion, np.abs(points - self.origin)
        return (terms(sizes + moves) - terms(sizes)) @ np.abs(values)


#: A polynomial in the encoded setting x.
Formula = Quadratic | Quartic


def formula_of(polynomial: Polynomial, middle: Array) -> Formula:
    """A polynomial in floats, expanded where it keeps its digits. `middle` is near the set."""
    if polynomials.degree(polynomial) > 2:
        return Quartic(polynomial, middle)
    return polynomials.to_quadratic(*polynomials.centre(polynomial, len(middle)))


@dataclass(frozen=True, eq=False)
class PerPoint:
    """One value for each encoded point of a list."""

    points: Lookup
    values: Array

    def __call__(self, points: Array) -> Array:
        """The value at the listed point nearest to each row."""
        return self.values[self.points.nearest(points)]
