"""Coordinates in which a region, or the part of it that matters to a claim, is of order one."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from pmca_sdp.designs.proving import precise
from pmca_sdp.designs.proving.precise import Decimals
from pmca_sdp.problem.algebra.terms import Terms, products
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.proof.checker import Monomial, Polynomial, Region
from pmca_sdp.sets.frame import Frame, homogeneous


@dataclass(frozen=True, eq=False)
class Chart:
    """(1, x) = matrix·z for the variables x that are `free`. Polynomials become forms in z."""

    free: list[int]
    matrix: Decimals
    #: The chart of the whole set, if this one is of a part.
    whole: "Chart | None" = None
    _known: dict[Any, Any] = field(default_factory=dict)

    @staticmethod
    def of(region: Region, frame: Frame) -> "Chart":
        """The chart that a prepared set's frame suggests, in which z = (1, w)."""
        free = [i for i in range(region.dim) if i not in region.solved]
        axes, widths = frame.axes[free], frame.widths[free]
        if frame.dim < len(free):
            axes = np.diag(np.where(widths > 0, widths, np.abs(frame.origin[free]) + 1.0))
        elif frame.dim > len(free):
            vectors, sizes, _ = np.linalg.svd(axes / widths[:, None], full_matrices=False)
            axes = widths[:, None] * vectors * sizes
        return Chart(free, precise.decimals(homogeneous(frame.origin[free], axes)))

    @property
    def dim(self) -> int:
        """The number of free variables."""
        return len(self.free)

    @cached_property
    def inverse(self) -> Decimals:
        """The matrix that takes (1, x) to z."""
        return precise.inverse(self.matrix)

    def locate(self, settings: Decimals) -> Array:
        """z for each row of all the variables."""
        rows = np.hstack([np.ones((len(settings), 1), object), settings[:, self.free]])
        return precise.floats(precise.times(self.inverse, rows.T).T)

    def zoomed(self, rows: Array) -> "Chart":
        """The chart in which these rows z are white."""
        _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
        zoom = (directions.T * sizes / sizes[0]).astype(np.float32)
        return Chart(self.free, precise.times(self.matrix, precise.decimals(zoom)), self)

    def monomials(self, degree: int) -> list[Monomial]:
        """The products of free variables up to a degree, in the order of a form's coefficients."""
        listed = Terms.complete(self.dim, degree).monomials if degree else [()]
        return [tuple(self.free[i] for i in monomial) for monomial in listed]

    def power(self, degree: int, back: bool = False) -> Decimals:
        """The matrix that takes the monomials of z to those of x, or back."""
        if not degree:
            return np.array([[Decimal(1)]])
        if (degree, back) not in self._known:
            matrix: Any = self.inverse if back else self.matrix
            self._known[degree, back] = Terms.complete(self.dim, degree).substitution(matrix)
        power: Decimals = self._known[degree, back]
        return power

    def gram(self, p: Polynomial, half: int) -> Decimals:
        """A symmetric matrix for p, over the monomials of x up to the degree `half`."""
        place = {monomial: k for k, monomial in enumerate(self.monomials(half))}
        gram, over = np.zeros((len(place), len(place)), object), Decimal(2 * p.over)
        for monomial, value in p.terms.items():
            i, j = place[monomial[:half]], place[monomial[half:]]
            gram[i, j] += value / over
            gram[j, i] += value / over
        return gram

    def form(self, p: Polynomial, degree: int) -> Decimals:
        """The coefficients of p as a form in z, of degree 1 or an even one."""
        if (p, degree) not in self._known:
            if degree == 1:
                row = np.array([p.terms.get(m, 0) for m in self.monomials(1)], object)
                found = row @ self.matrix / p.over
            else:
                power = self.power(degree // 2)
                gram = precise.times(power.T, precise.times(self.gram(p, degree // 2), power))
                found = self.collected(gram, degree // 2, degree // 2)
            self._known[p, degree] = found
        form: Decimals = self._known[p, degree]
        return form

    def unit_form(self, p: Polynomial, degree: int) -> tuple[Array, Decimal]:
        """`form` as floats of length one, and the length that it had."""
        form = self.form(p, degree)
        length = Decimal(form @ form).sqrt() or Decimal(1)
        return precise.floats(form / length), length

    def is_far(self, side: Polynomial) -> bool:
        """Whether a side is positive far around the set, so that it would only burden a solver."""
        level, *rest = (self.whole or self).form(side, max(side.degree, 1))
        return bool(level >= 30 * sum(map(abs, rest)))

    def places(self, first: int, second: int) -> Indices:
        """Where the product of each pair of monomials, of two degrees, stands."""
        if first and second:
            return products(self.dim, first, second)
        return np.arange(self.size(first + second)).reshape(self.size(first), self.size(second))

    def size(self, degree: int) -> int:
        """The number of a form's coefficients."""
        return math.comb(self.dim + degree, degree)

    def collected(self, table: Any, first: int, second: int) -> Any:
        """The sum of a table's entries, each times its row's and its column's monomial."""
        form = np.zeros(self.size(first + second), table.dtype)
        np.add.at(form, self.places(first, second), table)
        return form

    def spread(self, form: Any, half: int) -> Any:
        """The least symmetric matrix that `collected` takes to this form."""
        places = self.places(half, half)
        return (form / np.bincount(places.ravel()).astype(form.dtype))[places]
