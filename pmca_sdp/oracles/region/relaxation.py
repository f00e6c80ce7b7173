"""The moment relaxations of a system, as cones.

Order 1 relaxes z·zᵀ to a matrix M ⪰ 0 (Shor), and adds the products of pairs of linear sides and
the second-order cone of each convex side times each linear one. Order 2 relaxes m·mᵀ for the
monomials of degree two, localised on the quadratic sides and the products of linear sides, and
adds the products of two of those. A mixture's bounds are rarely tight without the last. Higher
orders do the same with more monomials.
"""

import math
from functools import cached_property
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.problem.algebra.terms import products
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.sets.monomials import coefficients, hankel
from pmca_sdp.sets.system import System, convex_cone

# Beyond this many entries, products join a relaxation only once they are violated.
_MOST_ENTRIES = 400_000
_MOST_CUTS = 1500
_MOST_LOCALIZED = 30
_MOST_FACTORS = 400
_MOST_ROWS = 200


class Relaxation:
    """The blocks of a relaxation, which `strengthen` adds to. The first block is the moments."""

    def __init__(self, system: System, order: int) -> None:
        self.dim, self.order = system.dim, order
        self.moments = hankel(system.dim, order)
        self.size = math.comb(system.dim + order, order)
        # Loosening each side by its error makes it valid for the exact set.
        self._rows = system.rows.copy()
        self._rows[:, 0] += system.row_errors
        if (spare := len(self._rows) - 2 * self.dim) > _MOST_ROWS:
            # Any of them will do, and fewer cross each box as those shrink. Its own come last.
            some = np.linspace(0, spare - 1, _MOST_ROWS).astype(np.intp)
            self._rows = np.vstack([self._rows[some], self._rows[spare:]])
        grams = system.grams.copy()
        grams[:, 0, 0] += system.gram_errors
        equal = np.array(system.equalities, dtype=np.intp).reshape(-1, 2)
        self._grams = np.delete(grams, equal.ravel(), axis=0)
        self._unused = np.triu(np.ones((len(self._rows),) * 2, dtype=bool), 1)

        self.blocks = [Block.of("semidefinite", self.moments, self.size)]
        if len(equal):
            self._add_equalities(system.grams[equal[:, 0]], system.gram_errors[equal].sum(axis=1))
        if order == 1:
            self._add_first_order(grams)
        else:
            self._add_second_order()

    def moment_matrix(self, point: Array) -> Array:
        """The relaxed m·mᵀ at a solver's point."""
        matrix: Array = (self.moments @ point).reshape(self.size, self.size)
        return matrix

    def strengthen(self, moment: Array, in_box: bool) -> bool:
        """Add valid constraints that `moment` violates, and say whether there were any."""
        before = len(self.blocks)
        if self.order > 1:
            left, right = np.nonzero(self._unused)
            sides = self._products((left, right)).reshape(len(left), len(self._entries))
            local = sides @ moment.ravel()[self._entries]
            lowest = np.linalg.eigvalsh(local.reshape(-1, self._inner, self._inner))[:, 0]
            chosen = _most_violated(lowest.astype(np.float64), _MOST_CUTS // 10)
            self._localize_products((left[chosen], right[chosen]))
            self._add_quartics(moment)
        else:
            left, right = np.nonzero(self._unused)
            chosen = _most_violated((self._rows @ moment @ self._rows.T)[left, right], _MOST_CUTS)
            self._add_products((left[chosen], right[chosen]))
            if in_box:
                self._add_triangles(moment)
        return len(self.blocks) > before

    def _add(self, block: Block) -> None:
        self.blocks.append(block.balanced())

    def _add_equalities(self, grams: Array, errors: Array) -> None:
        if self.order == 1:
            rows = sp.csr_array(grams.reshape(len(grams), -1))
        else:
            places = products(self.dim, self.order - 1, self.order - 1)
            distinct = np.unique(places, return_index=True)[1]
            rows, errors = self._times(grams, distinct), np.repeat(errors, len(distinct))
        self._add(Block.of("zero", rows @ self.moments, error=2 * errors))

    def _essential(self) -> tuple[Indices, Indices]:
        """The pairs of linear sides that face each other: their products bound the moments."""
        slopes = self._rows[:, 1:] / np.linalg.norm(self._rows[:, 1:], axis=1, keepdims=True)
        left, right = np.nonzero(self._unused & (slopes @ slopes.T < -0.999))
        return left, right

    def _add_first_order(self, all_grams: Array) -> None:
        linear = np.zeros((len(self._rows), self.size**2))
        linear[:, : self.size] = self._rows
        sides = np.vstack([self._grams.reshape(-1, self.size**2), linear])
        if len(sides):
            self._add(Block.of("nonnegative", sp.csr_array(sides) @ self.moments))
        entries = np.count_nonzero(self._rows)
        if entries**2 <= _MOST_ENTRIES // 8:
            left, right = np.nonzero(self._unused)
            self._add_products((left, right))
        else:
            self._add_products(self._essential())
        cones = [cone for cone in map(convex_cone, all_grams) if cone is not None]
        if cones and 0 < entries * len(cones) * self.size**2 <= _MOST_ENTRIES * 4:
            rows = sp.vstack([sp.kron(self._rows, sp.csr_array(cone)) for cone in cones])
            self._add(Block.of("second-order", rows @ self.moments, self.size + 1))

    def _add_products(self, chosen: tuple[Indices, Indices]) -> None:
        if len(chosen[0]):
            self._unused[chosen] = False
            rows, ones = sp.csr_array(self._rows), np.ones((1, self.size))
            identity = sp.eye_array(self.size)
            left = rows[chosen[0]] @ sp.csr_array(sp.kron(identity, ones))
            right = rows[chosen[1]] @ sp.csr_array(sp.kron(ones, identity))
            self._add(Block.of("nonnegative", left.multiply(right) @ self.moments))

    def _add_triangles(self, moment: Array) -> None:
        """On [−1, 1]³, 1 ± uᵢuⱼ ± uᵢuₖ ± uⱼuₖ ≥ 0 whenever the signs' product is positive."""
        if self.dim < 3:
            return
        i, j, k = np.array(list(combinations(range(1, self.size), 3))).T
        entries = np.stack([i * self.size + j, i * self.size + k, j * self.size + k], axis=1)
        signs = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
        values = moment[0, 0] + moment.ravel()[entries] @ signs.T
        triple, pattern = np.divmod(_most_violated(values.ravel(), _MOST_CUTS), 4)
        if count := len(triple):
            columns = np.hstack([np.zeros((count, 1), dtype=np.intp), entries[triple]]).ravel()
            data = np.hstack([np.ones((count, 1)), signs[pattern]]).ravel()
            rows = sp.csr_array(
                (data, (np.repeat(np.arange(count), 4), columns)), shape=(count, self.size**2)
            )
            self._add(Block.of("nonnegative", rows @ self.moments))

    def _add_second_order(self) -> None:
        self._localize(self._grams)
        left, right = np.nonzero(self._unused)
        self._localize_products(
            (left, right) if len(left) <= _MOST_LOCALIZED else self._essential()
        )

    def _localize_products(self, chosen: tuple[Indices, Indices]) -> None:
        self._unused[chosen] = False
        self._localize(self._products(chosen))

    def _add_quartics(self, moment: Array) -> None:
        """g(u)·h(u) ≥ 0, where each factor is a quadratic side or a product of linear ones."""
        size = math.comb(self.dim + 2, 2)
        corner = np.arange(self.size**2).reshape(self.size, self.size)[:size, :size].ravel()
        left, right = np.triu_indices(len(self._rows), 1)
        moment = moment[:size, :size]
        factors = coefficients(np.concatenate([self._grams, self._products((left, right))]), 2)
        factors /= np.abs(factors).sum(axis=1, keepdims=True)
        factors = factors[np.argsort(factors @ moment[0], kind="stable")[:_MOST_FACTORS]]
        left, right = np.triu_indices(len(factors), 1)
        values = (factors @ moment @ factors.T)[left, right]
        chosen = _most_violated(10 * values, 4 * math.comb(self.dim + 4, 4))
        if len(chosen):
            rows = factors[left[chosen], :, None] * factors[right[chosen], None, :]
            # No monomial exceeds 1, so this covers the rounding of the products.
            rows[:, 0, 0] += rounding_bound(0)
            self._add(Block.of("nonnegative", rows.reshape(len(rows), -1) @ self.moments[corner]))

    def _products(self, chosen: tuple[Indices, Indices]) -> Array:
        return np.asarray(self._rows[chosen[0], :, None] * self._rows[chosen[1], None, :])

    @property
    def _inner(self) -> int:
        """The number of the monomials n of one degree less."""
        return math.comb(self.dim + self.order - 1, self.dim)

    @cached_property
    def _entries(self) -> Indices:
        """Where each entry of z·zᵀ, times each of n·nᵀ, stands in the flattened moments."""
        places = products(self.dim, 1, self.order - 1)
        entries = places[:, None, :, None] * self.size + places[None, :, None, :]
        return entries.reshape((self.dim + 1) ** 2, -1)

    def _times(self, grams: Array, chosen: Indices) -> sp.csr_array:
        """Rows on the flattened moments, for each side times the chosen entries of n·nᵀ."""
        side, entry = np.nonzero(flat := grams.reshape(len(grams), -1))
        rows = side[:, None] * len(chosen) + np.arange(len(chosen))
        data, columns = np.repeat(flat[side, entry], len(chosen)), self._entries[:, chosen][entry]
        shape = len(grams) * len(chosen), self.size**2
        return sp.csr_array((data, (rows.ravel(), columns.ravel())), shape=shape)

    def _localize(self, grams: Array) -> None:
        """g(u)·n·nᵀ ⪰ 0 for each side g."""
        if len(grams):
            # Both halves of the matrix must round alike.
            rows = self._times((grams + grams.swapaxes(1, 2)) / 2, np.arange(self._inner**2))
            self._add(Block.of("semidefinite", rows @ self.moments, self._inner))


def _most_violated(values: Array, most: int) -> Indices:
    order = np.argsort(values, kind="stable")[:most]
    return order[values[order] < -1e-7]
