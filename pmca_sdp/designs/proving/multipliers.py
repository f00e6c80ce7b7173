"""Multipliers that leave a form positive definite, found in floating point in a chart.

The form p is written as σ + Σ σₖ·(a product of sides) + Σ qₖ·(an equality), where each σ is a sum
of squares. The least eigenvalue of σ's own matrix is the `room` that will absorb every rounding.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, groupby

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.program import Block, Program
from pmca_sdp.designs.proving.charts import Chart
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.proof.checker import Polynomial, Region, term

# Products of two sides are left out if they add more entries, and those of three at a tenth of it.
_MOST_ENTRIES = 40_000
_REFINEMENTS = 12
#: Solvers do not tell less room than this from none.
UNRESOLVED = 1e-9


@dataclass(frozen=True, eq=False)
class Product:
    """A product of the sides with these indices, or one equality, as `length` times a form."""

    indices: tuple[int, ...]
    degree: int
    form: Array
    length: Decimal

    @staticmethod
    def of(chart: Chart, p: Polynomial, *indices: int) -> "Product":
        """One side or equality. With no index, p is 1, which is a linear form in a chart."""
        degree = max(p.degree, 1)
        return Product(indices, degree, *chart.unit_form(p, degree))

    def times(self, other: "Product", chart: Chart) -> "Product":
        """The product."""
        form = chart.collected(np.outer(self.form, other.form), self.degree, other.degree)
        length = float(np.linalg.norm(form))
        scale = self.length * other.length * Decimal(length)
        return Product(
            self.indices + other.indices, self.degree + other.degree, form / length, scale
        )


@dataclass(frozen=True, eq=False)
class Multipliers:
    """The matrices of the σₖ, the coefficients of the qₖ, and σ's matrix less the room.

    `tangents` are the products of a linear side with a half-space that holds a round side.
    `moments` is the second moment of z at the points where p is least, as far as that is known.
    """

    room: float
    squares: list[tuple[Product, Array]] = field(default_factory=list)
    multiples: list[tuple[Product, Array]] = field(default_factory=list)
    tangents: list[tuple[Product, Array]] = field(default_factory=list)
    main: Array | None = None
    moments: Array | None = None


def by_one_constraint(region: Region, chart: Chart, form: Array) -> Multipliers:
    """The best multiple of one quadratic constraint, by bisection. It is exact on an ellipsoid."""
    best, target = Multipliers(-math.inf), chart.spread(form, 1)
    for equal, listed in ((False, region.sides), (True, region.equalities)):
        for factor in [Product.of(chart, p, k) for k, p in enumerate(listed) if p.degree == 2][:8]:
            gram = chart.spread(factor.form, 1)
            low, high = -40.0 * equal, 40.0
            for _ in range(64):
                middle = (low + high) / 2
                values, vectors = np.linalg.eigh(target - math.sinh(middle) * gram)
                falls = vectors[:, 0] @ gram @ vectors[:, 0] > 0
                low, high = (low, middle) if falls else (middle, high)
            if best.room < values[0] and high < 40:
                pair = [(factor, np.full((1,) if equal else (1, 1), math.sinh(middle)))]
                best = Multipliers(float(values[0]), *(([], pair) if equal else (pair, [])))
    return best


def by_program(
    region: Region, chart: Chart, form: Array, half: int, options: Options, tangents: bool
) -> Multipliers | None:
    """The multipliers of the moment relaxation of order `half`."""
    size, degree = len(form), 2 * half
    one = Product.of(chart, term())
    sides = [Product.of(chart, p, k) for k, p in enumerate(region.sides) if not chart.is_far(p)]
    zeros = [Product.of(chart, p, k) for k, p in enumerate(region.equalities) if p.degree]
    factors = sorted(_products(chart, sides, one, degree), key=lambda factor: factor.degree)
    cones = list(_cones(chart, sides, zeros, one)) if tangents and half == 1 else []

    def rows(factor: Product) -> sp.csr_array:
        """The moments of the factor times each monomial. A last variable caps the room at 1."""
        places = chart.places(degree - factor.degree, factor.degree)
        starts = np.arange(0, places.size + 1, places.shape[1])
        entries = np.tile(factor.form, len(places)), places.ravel(), starts
        return sp.csr_array(entries, shape=(len(places), size + 1))

    groups = [[Product((), 0, np.ones(1), Decimal(1))]]
    groups += [list(same) for _, same in groupby(factors, key=lambda factor: factor.degree)]
    blocks = []
    for group in groups:
        order = half - group[0].degree // 2
        pairs = chart.places(order, order)
        stacked = sp.vstack([rows(factor)[pairs.ravel()] for factor in group])
        blocks.append(Block.of("semidefinite" if order else "nonnegative", stacked, len(pairs)))
    blocks += [Block.of("zero", rows(factor)) for factor in zeros]
    blocks += [Block.of("second-order", axes @ rows(cut), len(axes)) for cut, axes in cones]
    blocks.append(Block.of("nonnegative", np.eye(1, size + 1, size)))
    trace = chart.collected(np.eye(chart.size(half)), half, half)
    program = Program(np.append(-form, -1.0), np.append(trace, 1.0), tuple(blocks))
    solution = next(proposals(program, options), None)
    if solution is None:
        return None

    room, count = -solution.level, len(groups) + len(zeros)
    moments = solution.point[chart.places(half, half)]
    if half > 1:
        lifted = chart.places(1, half - 1)
        moments = moments[lifted[:, None], lifted].sum(axis=2)
    if room < -UNRESOLVED:
        return Multipliers(room, moments=moments)

    # A quarter of the room is kept, and the rest makes up for the solver's error.
    room = max(room, UNRESOLVED / 10) / 4
    target, planes = form - room * trace, []
    for (cut, axes), dual in zip(cones, solution.duals[count:], strict=False):
        if dual[0] > room / 10 / len(cones):
            head = max(dual[0], float(np.linalg.norm(dual[1:]))) + room / 10 / len(cones)
            planes.append((cut, np.append(head, dual[1:]) @ axes))
            target -= (rows(cut).T @ planes[-1][1])[:-1]
    start = [dual.copy() for dual in solution.duals[:count]]
    start[0] += 3 * room * np.eye(chart.size(half)).ravel()
    duals = _refined(target, blocks[:count], start)
    if duals is None:
        return Multipliers(0.0, moments=moments)
    (_, main), *squares = (
        pair
        for group, block, dual in zip(groups, blocks, duals, strict=False)
        for pair in zip(group, dual.reshape(-1, block.order, block.order), strict=True)
    )
    multiples = list(zip(zeros, duals[len(groups) :], strict=True))
    return Multipliers(room, squares, multiples, planes, main, moments)


def _refined(target: Array, blocks: list[Block], duals: list[Array]) -> list[Array] | None:
    """Multipliers that add up to `target` to rounding, where a solver's miss it by its tolerance.

    Each matrix L·Lᵀ becomes L·(I + Δ)·Lᵀ with the least Δ, so that it stays in its cone.
    """
    for _ in range(_REFINEMENTS):
        residual, roots, scaled = target.copy(), [], []
        for block, dual in zip(blocks, duals, strict=True):
            rows, order = block.rows[:, :-1], block.order
            root = np.ones((len(dual), 1, 1))
            if block.cone != "zero":
                values, vectors = np.linalg.eigh(dual.reshape(-1, order, order))
                root = vectors * np.sqrt(np.maximum(values, 1e-16))[:, None]
                dual[:] = (root @ root.mT).ravel()
            residual -= rows.T @ dual
            each = rows.toarray().reshape(-1, order, order, len(target)).transpose(3, 0, 1, 2)
            scaled.append((root.mT @ each @ root).reshape(len(target), -1))
            roots.append(root)
        steps = np.linalg.lstsq(np.hstack(scaled), residual, rcond=1e-15)[0]
        parts = np.split(steps, np.cumsum([len(dual) for dual in duals])[:-1])
        parts = [part.reshape(root.shape) for part, root in zip(parts, roots, strict=True)]
        conic = [part for part, block in zip(parts, blocks, strict=True) if block.cone != "zero"]
        share = 1 / max(1.0, *(-np.linalg.eigvalsh(part).min() / 0.9 for part in conic))
        for dual, root, part in zip(duals, roots, parts, strict=True):
            dual += share * (root @ part @ root.mT).ravel()
        if share == 1:
            return duals
        if share < 0.01:
            break
    return None


def _products(chart: Chart, sides: list[Product], one: Product, degree: int) -> Iterator[Product]:
    """Products of up to three sides, each of even degree, as far as there is room for them."""
    for count in (1, 2, 3):
        usable = [side for side in sides if side.degree + count - 1 <= degree]
        entries = chart.size(max(0, degree - count) // 2) ** 2 * math.comb(len(usable), count)
        if count > 1 and entries > _MOST_ENTRIES / 10 ** (count - 2):
            return
        for product, *others in combinations(usable, count):
            total = product.degree + sum(other.degree for other in others)
            if total <= degree:
                for other in others + [one] * (total % 2):
                    product = product.times(other, chart)
                yield product


def _cones(
    chart: Chart, sides: list[Product], zeros: list[Product], one: Product
) -> Iterator[tuple[Product, Array]]:
    """Each linear side, with the axes in which each ellipsoid is a second-order cone."""
    forms = [side.form for side in sides if side.degree == 2]
    for form in forms + [sign * zero.form for zero in zeros for sign in (1, -1)]:
        values, vectors = np.linalg.eigh(-chart.spread(form, 1))
        if values[0] < -1e-12 and values[1] > 1e-12:
            axes = (vectors * np.sqrt(np.abs(values) / np.abs(values).max())).T
            level = np.linalg.solve(axes.T, one.form)
            if abs(level[0]) > np.linalg.norm(level[1:]):
                yield from ((cut, axes * np.sign(level[0])) for cut in sides if cut.degree == 1)
