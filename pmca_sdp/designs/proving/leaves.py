"""Trees of cases that show a polynomial to be nonnegative on a region, in exact numbers."""

import math
from copy import copy
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from pmca_sdp.designs.proving import precise
from pmca_sdp.designs.proving.charts import Chart
from pmca_sdp.designs.proving.multipliers import (
    UNRESOLVED,
    Multipliers,
    Product,
    by_one_constraint,
    by_program,
)
from pmca_sdp.designs.proving.precise import Decimals
from pmca_sdp.designs.proving.statement import Json, ratio
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.proof.checker import (
    MAX_DEPTH,
    Matrix,
    Monomial,
    Polynomial,
    Region,
    combination,
    term,
)

#: The largest matrix of squares that is tried, and the largest where a lower order might do.
LARGEST_ORDER, _OPTIONAL_ORDER = 105, 21
# Bisection does not resolve less room than this.
_ROUNDING = 1e-14
_MOST_LEAVES = 300


def empty_leaf() -> Json:
    """The leaf for a polynomial that needs nothing subtracted."""
    return {"squares": [], "multiples": []}


def square(sides: tuple[int, ...], basis: list[Monomial], matrix: Matrix) -> Json:
    """The term Σ (row·basis)² times those sides, for rows over a denominator."""
    rows, listed = [row for row in matrix.rows if row], list(map(list, basis))
    return {"sides": list(sides), "basis": listed, "rows": rows, "over": matrix.over**2}


def written(p: Polynomial) -> list[Any]:
    """A polynomial of the evidence."""
    return [[ratio(Fraction(c, p.over)), list(monomial)] for monomial, c in p.terms.items()]


@dataclass
class Search:
    """The search for one polynomial's tree."""

    p: Polynomial
    chart: Chart
    options: Options
    leaves: int = 0

    def tree(self, region: Region, depth: int = 0) -> Json | None:
        """A leaf of the lowest order that has one, or else two cases."""
        self.leaves += 1
        if not self.p.degree and self.p.terms.get((), 0) >= 0:
            return empty_leaf()
        if not self.chart.dim or self.leaves > 2 * _MOST_LEAVES or depth >= MAX_DEPTH - 1:
            return None
        least = max(1, math.ceil(self.p.degree / 2))
        leaf, found = self.leaf(region, least)
        if leaf is not None or found is None or found.moments is None or _refutes(found):
            return leaf
        # On a polytope, two cases cost less than the third order does.
        curved = any(p.degree > 1 for p in region.sides + region.equalities)
        if self.chart.size(least + 1) <= _OPTIONAL_ORDER and (curved or least == 1):
            leaf, higher = self.leaf(region, least + 1)
            if leaf is not None or (higher is not None and _refutes(higher)):
                return leaf
        if found.room > -UNRESOLVED:
            return None
        split = self._polynomial(self._divider(found.moments), 1, Decimal("1e-6"))
        cases: Json = {"split": written(split)}
        for sign, key in ((1, "above"), (-1, "below")):
            cases[key] = self.tree(copy(region).assume(combination([(sign, split)])), depth + 1)
            if cases[key] is None:
                return None
        return cases

    def leaf(
        self, region: Region, half: int, tangents: bool = True
    ) -> tuple[Json | None, Multipliers | None]:
        """A leaf of one order, if there is one, and the last multipliers that were tried."""
        form = self.chart.unit_form(self.p, 2 * half)[0]
        if half == 1:
            found = by_one_constraint(region, self.chart, form)
            if found.room > _ROUNDING and (leaf := self._exact(region, half, found)):
                return leaf, found
            if len(region.sides) + len(region.equalities) == 1:
                return None, None
        best = by_program(region, self.chart, form, half, self.options, tangents)
        return (self._exact(region, half, best) if best and best.room > 0 else None), best

    def _divider(self, moments: Array) -> Array:
        """A plane through the mean of the points that a relaxation mixes, across their spread."""
        one = self.chart.unit_form(term(), 1)[0]
        mean = moments @ one / (one @ moments @ one)
        normal = np.linalg.eigh(moments - np.outer(mean, moments @ one))[1][:, -1]
        return np.asarray(normal - (normal @ mean) * one)

    def _exact(self, region: Region, half: int, found: Multipliers) -> Json | None:
        """Round the multipliers, and factor exactly what they leave."""
        chart, leaf, facts = self.chart, empty_leaf(), []
        scale = chart.unit_form(self.p, 2 * half)[1]
        fine = Decimal(found.room) / 50 / (len(found.squares) + len(found.multiples) + 1)
        squares = list(found.squares)
        for cut, normal in found.tangents:
            plane = self._polynomial(normal, 1, fine / 1000)
            node = replace(self, p=plane).leaf(region, 1, tangents=False)[0]
            if node is None:
                return None
            facts.append({"polynomial": written(plane), "is": "nonnegative", "node": node})
            both = (*cut.indices, len(region.sides))
            squares.append((Product(both, 2, normal, cut.length), np.ones((1, 1))))
            region = copy(region).assume(plane)
        for factor, gram in squares:
            order, (values, vectors) = half - factor.degree // 2, np.linalg.eigh(gram)
            if (kept := values > float(fine)).any():
                rows = (vectors[:, kept] * np.sqrt(values[kept])).T
                weight, grain = (
                    (scale / factor.length).sqrt(),
                    fine / Decimal(rows.size + values[-1]),
                )
                matrix = self._rounded(rows, order, grain, weight)
                leaf["squares"].append(square(factor.indices, chart.monomials(order), matrix))
        for factor, form in found.multiples:
            multiple = self._polynomial(form, 2 * half - 2, fine, scale / factor.length)
            leaf["multiples"].append([factor.indices[0], written(multiple)])

        # A constant is kept back to cover the last rounding.
        level = Decimal(chart.matrix[0] @ chart.matrix[0]) ** half * math.factorial(half)
        spare = scale * Decimal(found.room) / 4 / level
        rest = combination([(1, region.remainder(self.p, leaf)), (-precise.short(spare), term())])
        factor_rows = precise.root(self._gram(rest, half, found, scale))
        if factor_rows is None:
            return None
        basis = chart.monomials(half)
        reach = np.array([Decimal(region.reach) ** len(monomial) for monomial in basis])
        grain = spare / 8 / ((np.abs(factor_rows) @ reach).sum() * reach.sum())
        leaf["squares"].append(square((), basis, precise.rounded(factor_rows, grain)))
        return leaf | ({"facts": facts} if facts else {})

    def _gram(self, rest: Polynomial, half: int, found: Multipliers, scale: Decimal) -> Decimals:
        """The matrix of a polynomial that is nearest, in the chart, to the one that was found."""
        chart = self.chart
        if half == 1 or found.main is None:
            return chart.gram(rest, half)
        main = (found.main + found.main.T) / 2 + found.room * np.eye(len(found.main))
        gram = precise.decimals(main) * scale
        gram += chart.spread(chart.form(rest, 2 * half) - chart.collected(gram, half, half), half)
        back = chart.power(half, back=True)
        return precise.times(back.T, precise.times(gram, back))

    def _rounded(self, forms: Array, degree: int, fine: Decimal, weight: Decimal) -> Matrix:
        """Forms times a weight, over the monomials of x, to within `fine` in the chart."""
        rows = precise.times(precise.decimals(forms), self.chart.power(degree, back=True))
        return precise.rounded(
            rows * weight, fine * weight / np.abs(self.chart.power(degree)).sum()
        )

    def _polynomial(
        self, form: Array, degree: int, fine: Decimal, weight: Decimal = Decimal(1)
    ) -> Polynomial:
        (row,), over = self._rounded(form[None], degree, fine, weight)
        return Polynomial(zip(self.chart.monomials(degree), row, strict=False), over)


def _refutes(found: Multipliers) -> bool:
    """Whether the relaxation has found a single point at which the polynomial is negative."""
    if found.moments is None or found.room > -UNRESOLVED:
        return False
    values = np.linalg.eigvalsh(found.moments)
    return bool(values[-2] < 1e-7 * values[-1])
