"""From a setting in floats to a cell that provably holds a point of a region."""

from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from pmca_sdp.designs.proving import precise
from pmca_sdp.designs.proving.charts import Chart
from pmca_sdp.designs.proving.facts import as_fractions
from pmca_sdp.designs.proving.precise import Decimals
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.problem.algebra.quadratic import as_typed
from pmca_sdp.problem.arrays import Array
from pmca_sdp.proof.checker import Matrix, Monomial, Polynomial, Region, RejectedError
from pmca_sdp.sets.nearest import shortest_step
from pmca_sdp.sets.typed.rational import Span

# No setting is moved further than this in the chart, so a proof is about the design that was given.
_FURTHEST = 1e-4


class Placer:
    """Places settings in one region. `degree` is that of the functions that will be evaluated."""

    def __init__(self, region: Region, chart: Chart, degree: int) -> None:
        self.region, self.chart = region, chart
        curved = [[p for p in each if p.degree] for each in (region.sides, region.equalities)]
        # An equality that earlier ones add up to holds wherever they do.
        span = Span()
        curved[1] = [p for p in curved[1] if span.add(as_fractions(p))]
        self.count, self.functions = len(curved[0]), curved[0] + curved[1]
        back = np.abs(chart.inverse)
        # The checker bounds each monomial on a cell by itself, so it loses what would cancel.
        cancels = (back @ np.abs(chart.matrix).sum(axis=1)).max() ** max(degree, 2)
        self.inside = max(1e-15 / float(cancels), 1e-100)
        self.grain = Decimal(self.inside) / 10**6 / (back[:, 1:].sum(axis=1).max() or 1)

    def cell(self, setting: Array) -> Json | None:
        """The setting itself, or a cell just inside the region, or a simple point at a cusp."""
        free = setting[self.chart.free]
        exact = list(map(as_typed, free.tolist()))
        found = self._accepted(exact) or self._nudged(precise.decimals(free))
        for most in (10, 10**3, 10**6):
            simple = [x.limit_denominator(most) for x in exact]
            move = precise.decimals([float(a - b) for a, b in zip(simple, exact, strict=True)])
            if not found and np.abs(self.chart.inverse[:, 1:] @ move).max() < _FURTHEST:
                found = self._accepted(simple)
            if found:
                break
        return found

    @cached_property
    def _forms(self) -> tuple[Array, list[Decimal]]:
        """Each function's matrix in the chart, of length one, and the length that it had."""
        forms = [self.chart.unit_form(p, 2) for p in self.functions]
        return np.array([self.chart.spread(form, 1) for form, _ in forms]), [n for _, n in forms]

    def _nudged(self, x: Decimals) -> Json | None:
        """Newton's method, with values in decimals and slopes in floats."""
        if not self.chart.dim:
            return None
        (grams, lengths), axes = self._forms, self.chart.matrix[1:, 1:]
        z, count = precise.floats(self.chart.inverse @ np.append(1, x)), self.count
        for _ in range(12):
            (whole,), over = precise.rounded(x[None], self.grain)
            at = dict(zip(self.chart.free, whole + [0] * len(x), strict=False))
            exact = [_value(p, at, over) / n for p, n in zip(self.functions, lengths, strict=True)]
            slopes = 2 * (grams @ z)[:, 1:]
            sizes = np.maximum(np.linalg.norm(slopes, axis=1), 1e-150)
            values, slopes = precise.floats(np.array(exact)) / sizes, slopes / sizes[:, None]
            across = np.linalg.pinv(slopes[count:]).T * self.inside / 100
            room = self.inside + 3 * np.abs(slopes[:count] @ across.T).sum(axis=1)
            misses = np.concatenate([values[:count] - 2 * room, values[count:], -values[count:]])
            worst = -float(misses.min())
            if np.all(values[:count] > room) and np.all(np.abs(values[count:]) < self.inside / 1e3):
                span = precise.rounded(
                    precise.times(axes, precise.decimals(across.T)).T, self.grain
                )
                moves = [[Fraction(a, span.over) for a in row + [0] * len(x)] for row in span.rows]
                return self._accepted([Fraction(a, over) for a in at.values()], *moves)
            normals = np.vstack([slopes, -slopes[count:]])
            step = worst * shortest_step(np.minimum(misses / worst, 1e100), normals, 1e-9)[0]
            if not np.abs(step).max() < _FURTHEST:
                break
            x, z = (
                x + precise.times(axes, precise.decimals(step[:, None]))[:, 0],
                z + np.append(0, step),
            )
        return None

    def _accepted(self, *rows: list[Fraction]) -> Json | None:
        """The cell with this centre and span in the free variables, if the checker takes it."""
        whole = []
        for k, row in enumerate(rows):
            x: dict[Monomial, Fraction] = {(): Fraction(k == 0)}
            x |= {(i,): a for i, a in zip(self.chart.free, row, strict=False)}
            for i, value in self.region.solved.items():
                x[i,] = Fraction(sum(c * x[m] for m, c in value.terms.items())) / value.over
            whole.append([x[i,] for i in range(self.region.dim)])
        entry = Matrix.of(*whole)._asdict()
        with suppress(RejectedError):
            self.region.point(entry)
            return entry
        return None


def _value(p: Polynomial, x: dict[int, int], over: int) -> Decimal:
    """A quadratic at x/over."""
    z = x | {-1: over}
    padded = (((*monomial, -1, -1), c) for monomial, c in p.terms.items())
    return sum(c * z[m[0]] * z[m[1]] for m, c in padded) / Decimal(p.over * over**2)
