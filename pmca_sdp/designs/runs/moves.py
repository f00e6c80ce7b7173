"""What adding or moving one run does to a criterion, for every candidate at once."""

from collections.abc import Callable

import numpy as np

from pmca_sdp.numerics.decomposition import rewhiten, squared_lengths
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array, Indices

#: Directions that no run measures get this share of a run, which ranks singular designs too.
RIDGE = 1e-7
#: From the candidates' products with the directions, and the squared lengths of each, to a number
#: in proportion to the value after one more run at each candidate.
Measure = Callable[[Array, Array, Array], Array]


class Swaps:
    """Scores of every challenger after a change of one run, by Sherman–Morrison updates.

    Rows are kept in coordinates where the present V is the identity. `counts` changes in place.
    """

    def __init__(
        self,
        fixed: Array,
        arms: Array,
        directions: Array,
        counts: Indices,
        prices: tuple[Array, float],
        once: bool = False,
    ) -> None:
        """`prices` are what a run costs at each arm, and what has been spent already. With `once`,
        no run goes to an arm that has one.
        """
        self._once = once
        used, (self._prices, self._sunk) = counts > 0, prices
        root = triangle(np.vstack([fixed, arms[used] * np.sqrt(counts[used])[:, None]]))
        inverse = np.linalg.inv(root)
        self.arms, self.directions, self.counts = arms @ inverse, directions @ inverse, counts
        self.cross = self.arms @ self.directions.T
        self.cost = self.cross.size + self.arms.size + self.directions.size

    def add(self, index: int, runs: int = 1) -> None:
        """Add a run at a candidate, or with −1 take one away."""
        row = self.arms[index]
        along, across = self.arms @ row, self.cross[index].copy()
        self.cross -= np.outer(
            along * runs / rewhiten(row, runs, self.arms, self.directions), across
        )
        self.counts[index] += runs

    def best_addition(self, measure: Measure) -> int:
        """The candidate at which one more run helps most."""
        leverages, scores = squared_lengths(self.arms), squared_lengths(self.directions)
        return self._best(measure(self.cross, leverages, scores) * self._spent())

    def _spent(self) -> Array:
        """The whole cost, with one more run at each candidate."""
        return self._sunk + float(self.counts @ self._prices) + self._prices

    def move(self, source: int, measure: Measure, gain: float) -> bool:
        """Move a run from `source` to the best candidate, and say whether that is elsewhere."""
        along, across = self.arms @ self.arms[source], self.cross[source]
        left = max(1 - along[source], RIDGE**2)
        values = measure(
            self.cross + np.outer(along / left, across),
            squared_lengths(self.arms) + along**2 / left,
            squared_lengths(self.directions) + across**2 / left,
        ) * (self._spent() - self._prices[source])
        target = self._best(values)
        if (self._once and self.counts[target]) or not values[target] < values[source] * (1 - gain):
            return False
        self.add(target)
        self.add(source, -1)
        return True

    def _best(self, values: Array) -> int:
        """The first of the least values, so that rounding does not decide between equal ones."""
        if self._once:
            values = np.where(self.counts > 0, np.inf, values)
        return int(np.argmax(values <= values.min() * (1 + 1e-8)))


def power_mean(squarings: int, cross: Array, leverages: Array, scores: Array) -> Array:
    """For a run at each candidate, the norm of order 2^squarings of the challengers' scores."""
    after = np.square(cross)
    after /= -(1 + leverages)[:, None]
    after += scores
    largest = np.maximum(after.max(axis=1), 1e-300)
    after /= largest[:, None]
    # Terms too small to matter would become subnormal numbers, which are slow.
    np.maximum(after, 1e-30 ** (0.5**squarings), out=after)
    for _ in range(squarings):
        np.square(after, out=after)
    return np.asarray(largest * after.sum(axis=1) ** (0.5**squarings))


def summed(cross: Array, leverages: Array, scores: Array) -> Array:
    """For a run at each candidate, the sum of the scores."""
    return np.asarray(np.maximum(scores.sum() - squared_lengths(cross) / (1 + leverages), 1e-300))


def volume(rank: int, cross: Array, leverages: Array, scores: Array) -> Array:
    """For a run at each candidate, the factor by which det(V)^(−1/p) falls."""
    return np.asarray((1 + leverages) ** (-1 / rank))
