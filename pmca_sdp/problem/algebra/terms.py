"""The features φ as a list of products of variables, which fixes the order of θ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, combinations_with_replacement, compress, groupby

import numpy as np

from pmca_sdp.problem.algebra.quadratic import Monomial, Quadratic
from pmca_sdp.problem.arrays import Array, Indices, Mask

#: Each preset's degree.
PRESETS = {"linear": 1, "affine": 1, "interactions": 2, "quadratic": 2, "cubic": 3}


@dataclass(frozen=True, eq=False)
class Terms:
    """Term k is the product of z[indices[k]] for z = (1, x). Each row of `indices` ascends."""

    dim: int
    indices: Indices

    @staticmethod
    @lru_cache(maxsize=64)
    def complete(dim: int, degree: int) -> "Terms":
        """Every term up to a degree: the constant, each variable, their products, and so on."""
        rows = chain.from_iterable(combinations_with_replacement(range(dim + 1), degree))
        return Terms(dim, np.fromiter(rows, np.intp).reshape(-1, degree))

    @staticmethod
    def of(monomials: Sequence[Monomial], dim: int) -> "Terms":
        """These terms, in this order."""
        degree = max([1, *map(len, monomials)])
        rows = [
            [0] * (degree - len(monomial)) + [i + 1 for i in monomial] for monomial in monomials
        ]
        return Terms(dim, np.array(rows, dtype=np.intp).reshape(-1, degree))

    @staticmethod
    def preset(name: str, dim: int, choices: Mapping[int, int] | None = None) -> "Terms":
        """The terms of one of the `PRESETS`. No term has two indicators of one of the `choices`."""
        rows = Terms.complete(dim, PRESETS[name]).indices
        if name == "interactions":
            rows = rows[(rows[:, 0] == 0) | (rows[:, 0] != rows[:, 1])]
        terms = Terms(dim, rows[1:] if name == "linear" else rows)
        if not choices:
            return terms
        owners = ([choices[i] for i in monomial if i in choices] for monomial in terms.monomials)
        return Terms.of(
            list(compress(terms.monomials, (len(set(o)) == len(o) for o in owners))), dim
        )

    def __len__(self) -> int:
        return len(self.indices)

    def __call__(self, points: Array) -> Array:
        """φ(x) for a point, or for each row of an array of points."""
        z = np.concatenate([np.ones((*points.shape[:-1], 1)), points], axis=-1)
        if self.are_variables and self.has_constant:
            return z
        values = np.take(z, self.indices[:, 0], axis=-1)
        for column in self.indices.T[1:]:
            values *= np.take(z, column, axis=-1)
        return values

    @property
    def degree(self) -> int:
        """The most variables in one product."""
        return int(self.indices.shape[1])

    @cached_property
    def monomials(self) -> list[Monomial]:
        """Each term as the indices of its variables in x."""
        return [tuple(i - 1 for i in row if i) for row in self.indices.tolist()]

    @cached_property
    def has_constant(self) -> bool:
        """Whether one term is 1."""
        return not self.indices[:, -1].all()

    @cached_property
    def are_variables(self) -> bool:
        """Whether the terms are just the variables in order, perhaps after the constant."""
        wanted = np.arange(int(not self.has_constant), self.dim + 1)[:, None]
        return np.array_equal(self.indices, wanted)

    @cached_property
    def shiftable(self) -> Mask:
        """The variables whose origin can move and keep the span: a term less one is a term too."""
        known, free = set(self.monomials), np.ones(self.dim, dtype=bool)
        for monomial in known:
            for k, i in enumerate(monomial):
                free[i] &= monomial[:k] + monomial[k + 1 :] in known
        return free

    @property
    def multilinear(self) -> bool:
        """Whether no term holds a variable twice."""
        return all(len(set(monomial)) == len(monomial) for monomial in self.monomials)

    @property
    def pairs(self) -> tuple[Indices, Indices]:
        """Indices (i, j) such that term k is z[i[k]]·z[j[k]]. A higher degree has none."""
        left, right = np.pad(self.indices, ((0, 0), (int(self.degree == 1), 0))).T.copy()
        return left, right

    @cached_property
    def positions(self) -> Indices:
        """Where each term stands among the `complete` ones of this degree."""
        return _positions(self.indices, self.dim)

    def names(self, variables: tuple[str, ...]) -> list[str]:
        """Each term as a formula."""

        def power(index: int, times: int) -> str:
            return variables[index] + f"^{times}" * (times > 1)

        return [
            "*".join(power(i, len(list(same))) for i, same in groupby(monomial)) or "1"
            for monomial in self.monomials
        ]

    def substitution(self, chart: Array) -> Array:
        """The matrix F with φ(x) = F·m(u), for (1, x) = chart·(1, u) and the complete terms m."""
        dim, result = chart.shape[1] - 1, chart[self.indices[:, 0]]
        for degree, column in enumerate(self.indices.T[1:], 1):
            before, result = (
                result,
                np.zeros((len(self), math.comb(dim + degree + 1, dim)), chart.dtype),
            )
            for places, factor in zip(products(dim, 1, degree), chart[column].T, strict=True):
                result[:, places] += before * factor[:, None]
        return result

    def slopes(self, point: Array) -> Array:
        """The gradient of each term at a point, as a row."""
        factors, slopes = np.append(1.0, point)[self.indices], np.zeros((len(self), self.dim + 1))
        for k, column in enumerate(self.indices.T):
            slopes[np.arange(len(self)), column] += np.delete(factors, k, axis=1).prod(axis=1)
        return slopes[:, 1:]

    def gradients(self, thetas: Array, points: Array) -> Array:
        """The gradient of each row's own θ·φ at its point."""
        z = np.column_stack([np.ones(len(points)), points])
        total, offsets = np.zeros(z.size), z.shape[1] * np.arange(len(z))[:, None]
        for k, column in enumerate(self.indices.T):
            rest = thetas
            for other in np.delete(self.indices, k, axis=1).T:
                rest = rest * z[:, other]
            total += np.bincount((offsets + column).ravel(), rest.ravel(), z.size)
        return total.reshape(z.shape)[:, 1:]

    def as_quadratic(self, theta: Array) -> Quadratic:
        """The function x ↦ θ·φ(x), without rounding, for a degree of one or two."""
        (left, right), line = self.pairs, np.zeros(self.dim + 1)
        line[right[left == 0]], square = theta[left == 0], None
        if self.degree > 1:
            gram = np.zeros((self.dim + 1, self.dim + 1))
            gram[left, right] = theta / 2
            square = (gram + gram.T)[1:, 1:]
        return Quadratic(square, line[1:], float(line[0]), np.zeros(self.dim))


def preset_size(name: str, dim: int) -> int:
    """The length of a preset, which may be too long to list."""
    if name == "interactions":
        return 1 + dim * (dim + 1) // 2
    return math.comb(dim + PRESETS[name], dim) - (name == "linear")


@lru_cache(maxsize=64)
def products(dim: int, first: int, second: int) -> Indices:
    """Where the product of each pair of complete terms, of two degrees, stands among such terms."""
    left, right = Terms.complete(dim, first).indices, Terms.complete(dim, second).indices
    both = np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))])
    return _positions(np.sort(both, axis=1), dim).reshape(len(left), len(right))


def _positions(rows: Indices, dim: int) -> Indices:
    degree = rows.shape[1]
    digits = (dim + 1) ** np.arange(degree)[::-1]
    return np.searchsorted(Terms.complete(dim, degree).indices @ digits, rows @ digits)
