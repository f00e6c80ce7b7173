"""Quadratic inequalities that hold on a box of the variables s, each on a few entries of s·sᵀ.

Scale each variable to tᵢ in [−1, 1], and let t₀ = 1. The cuts are

- secants, 1 − tᵢ² ≥ 0;
- gaps, (sᵢ − a)(sᵢ − b) ≥ 0 for neighbouring levels a and b;
- triangles, 1 ± tᵢtⱼ ± tᵢtₖ ± tⱼtₖ ≥ 0 where the signs' product is positive. With i = 0, that is
  the product (1 ± tⱼ)(1 ± tₖ) of two sides, which makes the relaxation doubly nonnegative.

A triangle is named by a key, so that it can be stated anew on a smaller box.
"""

from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.nonnegative.lifting import Lifted
from pmca_sdp.problem.arrays import Array, Indices

_SIGNS = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
_VIOLATED = 1e-7


class Cuts(NamedTuple):
    """Σₑ coefficients[k, e]·Y.flat[entries[k, e]] + constants[k] ≥ 0, on Y's upper triangle."""

    entries: Indices
    coefficients: Array
    constants: Array

    def summed(self, weights: Array, size: int, constant: float) -> tuple[Array, Array]:
        """The symmetric M with sᵀMs = Σ weightₖ·cutₖ at s₀ = `constant`, and its terms' sizes."""
        terms, ends = weights[:, None] * self.coefficients, weights * self.constants / constant**2
        both = []
        for parts, corner in (terms, ends), (np.abs(terms), np.abs(ends)):
            upper = np.bincount(self.entries.ravel(), parts.ravel(), size**2).reshape(size, size)
            upper[0, 0] += corner.sum()
            both.append((upper + upper.T) / 2)
        return both[0], both[1]


class Box:
    """An interval for each variable, widened by its error. A variable whose ends agree is fixed."""

    def __init__(self, lifted: Lifted, lower: Array, upper: Array) -> None:
        self.lifted, self.size, self.free = lifted, len(lower), lower < upper
        self.middle = (lower + upper) / 2
        self.half = (upper - lower) / 2 + lifted.errors + 4 * EPS * (np.abs(lower) + np.abs(upper))
        # t = slope·s + offset, for the free variables and for t₀.
        self.slope = self.free / self.half
        self.offset = np.append(1.0, -(self.slope * self.middle)[1:])

    def cuts(self, keys: Indices) -> Cuts:
        """Every secant and gap, and then these triangles. Each has a gradient of length one."""
        n, constant = self.size, self.lifted.rows[0, 0]
        own, first, second, signs = self._products()
        entries, coefficients = np.zeros((len(own), 6), dtype=np.intp), np.zeros((len(own), 6))
        entries[:, 0], entries[:, 3] = own * (n + 1), own
        coefficients[:, 0], coefficients[:, 3] = signs, -signs * (first + second)
        constants, sizes = signs * first * second, (2 + np.abs(first)) * (2 + np.abs(second))

        triple = np.column_stack(np.unravel_index(keys // 4, (n, n, n)))
        left, right, sign = triple[:, [0, 0, 1]], triple[:, [1, 2, 2]], _SIGNS[keys % 4]
        p, q = self.slope, self.offset
        # Each pair gives a term to the slope of either of its two variables.
        to_left, to_right = sign * p[left] * q[right], sign * q[left] * p[right]
        linear = to_left @ [[1, 0, 0], [1, 0, 0], [0, 1, 0]] + to_right @ [
            [0, 1, 0],
            [0, 0, 1],
            [0, 0, 1],
        ]
        entries = np.vstack([entries, np.hstack([left * n + right, triple])])
        coefficients = np.vstack([coefficients, np.hstack([sign * p[left] * p[right], linear])])
        constants = np.append(constants, 1 + np.sum(sign * q[left] * q[right], axis=1))
        reach = p * (np.abs(self.middle) + self.half) + np.abs(q)
        sizes = np.append(sizes, 1 + np.sum(reach[left] * reach[right], axis=1))

        coefficients[:, 3:] /= constant
        lengths = np.sqrt(np.sum(coefficients**2 * np.where(entries % (n + 1), 0.5, 1.0), axis=1))
        return Cuts(
            entries, coefficients / lengths[:, None], (constants + 16 * EPS * sizes) / lengths
        )

    def _products(self) -> tuple[Indices, Array, Array, Array]:
        """For each secant and gap, sign·(sᵢ − a)(sᵢ − b) ≥ 0: its i, a, b and sign."""
        own, errors = [np.arange(1, self.size)], self.lifted.errors
        first, second = [(self.middle - self.half)[1:]], [(self.middle + self.half)[1:]]
        for i, levels in self.lifted.levels.items():
            middles = (levels[:-1] + levels[1:]) / 2
            own.append(np.full(len(middles), i))
            first.append(np.minimum(levels[:-1] + errors[i], middles))
            second.append(np.maximum(levels[1:] - errors[i], middles))
        signs = np.where(np.arange(sum(map(len, own))) < self.size - 1, -1.0, 1.0)
        return np.concatenate(own), np.concatenate(first), np.concatenate(second), signs

    def still_free(self, keys: Indices) -> Indices:
        """The places of the triangles that have no fixed variable."""
        triple = np.unravel_index(keys // 4, (self.size,) * 3)
        usable = np.append(True, self.free[1:])
        return np.flatnonzero(np.all(usable[np.array(triple)], axis=0))

    def violated(self, moments: Array, known: Indices, most: int) -> Indices:
        """The keys of the triangles that `moments` violates most, besides the `known` ones."""
        mean, p, q = moments[0] / self.lifted.rows[0, 0], self.slope, self.offset
        cross = np.outer(p * mean, q)
        scaled = moments * np.outer(p, p) + cross + cross.T + np.outer(q, q)
        keys, values = _lowest_triangles(scaled, np.append(0, np.flatnonzero(self.free)))
        chosen = np.flatnonzero(values < -_VIOLATED)
        chosen = chosen[~np.isin(keys[chosen], known)]
        return np.asarray(keys[chosen[np.argsort(values[chosen])[:most]]])


@compiled
def _lowest_triangles(moments: Array, used: Indices) -> tuple[Indices, Array]:
    """For each pair j < k, the lowest product of their sides, and the lowest other triangle."""
    n = len(moments)
    pairs = len(used) * len(used)
    keys, values = np.zeros(pairs, dtype=np.intp), np.zeros(pairs)
    for b in range(1, len(used)):
        for c in range(b + 1, len(used)):
            j, k = used[b], used[c]
            for a in range(b):
                i, slot = used[a], b * len(used) + c if a else c * len(used) + b
                same, other = moments[j, i] + moments[k, i], moments[j, i] - moments[k, i]
                plus, minus = 1 + moments[j, k] - abs(same), 1 - moments[j, k] - abs(other)
                if min(plus, minus) < values[slot]:
                    pattern = (0 if same < 0 else 3) if plus < minus else (1 if other < 0 else 2)
                    keys[slot], values[slot] = 4 * ((i * n + j) * n + k) + pattern, min(plus, minus)
    return keys, values


@compiled
def sweep(
    matrix: Array, entries: Indices, coefficients: Array, constants: Array, weights: Array
) -> None:
    """Move a symmetric matrix towards its projection onto the cuts, in place (Hildreth, 1957).

    The projection is the matrix plus Σ weightₖ·(the gradient of cut k), for some weights ≥ 0. This
    starts from the `weights` of the last call, and corrects each once.
    """
    n, flat = len(matrix), matrix.ravel()
    # Off the diagonal, an entry stands twice in the matrix, and so moves half as far.
    for i in range(n):
        matrix[i, i] /= 2
    for correct in range(2):
        for k in range(len(weights)):
            change = weights[k]
            if correct:
                value = constants[k] + coefficients[k, 0] * flat[entries[k, 0]] * (
                    entries[k, 0] % (n + 1) == 0
                )
                for e in range(6):
                    value += coefficients[k, e] * flat[entries[k, e]]
                change = max(-weights[k], -value)
                weights[k] += change
            for e in range(6):
                flat[entries[k, e]] += change / 2 * coefficients[k, e]
    for i in range(n):
        matrix[i, i] *= 2
        for j in range(i):
            matrix[i, j] = matrix[j, i]
