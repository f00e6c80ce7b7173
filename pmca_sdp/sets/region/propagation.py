"""Compiled interval propagation: shrink a box, without losing a point that meets the sides."""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sets.frame import Box
from pmca_sdp.sets.system import EmptyError, System

# A quadratic side costs the cube of the dimension for each sweep.
_LARGEST_QUADRATIC = 100


def contract(system: System, lower: Array, upper: Array) -> tuple[Array, Array]:
    """A box that holds the set's part of [lower, upper], whose ends may be infinite."""
    lower, upper = lower.copy(), upper.copy()
    grams = system.grams[: None if system.dim <= _LARGEST_QUADRATIC else 0]
    for _ in range(12):
        before = lower.copy(), upper.copy()
        if not _sweep(system.rows, system.row_errors, grams, system.gram_errors, lower, upper):
            raise EmptyError
        if not has_shrunk(before, (lower, upper)):
            break
    return lower, upper


def has_shrunk(before: Box, after: Box) -> bool:
    """Whether a box has gained an end, or lost a fair share of some width."""
    gained = not np.array_equal(np.isinf(before), np.isinf(after))
    return gained or bool(np.any(after[1] - after[0] < 0.95 * (before[1] - before[0])))


@compiled
def _sweep(
    rows: Array, row_errors: Array, grams: Array, gram_errors: Array, lower: Array, upper: Array
) -> bool:
    """Tighten each variable by each side, in place. False if a side cannot be met."""
    n = len(lower)
    rounding = (n + 16) * EPS
    after, after_size = np.zeros(n + 1), np.zeros(n + 1)
    for k in range(len(rows)):
        # Sums before and after a variable leave its own term out, with no cancellation.
        for i in range(n - 1, -1, -1):
            term = _highest(0.0, rows[k, i + 1], lower[i], upper[i])
            after[i], after_size[i] = after[i + 1] + term, after_size[i + 1] + abs(term)
        before, size, terms = rows[k, 0] + row_errors[k], abs(rows[k, 0]), 0
        for i in range(n):
            terms += rows[k, i + 1] != 0
        for i in range(n):
            slope = rows[k, i + 1]
            if slope != 0:
                rest = before + after[i + 1] + (terms + 4) * EPS * (size + after_size[i + 1])
                if not _tighten(0.0, slope, slope, rest, lower, upper, i):
                    return False
                term = _highest(0.0, slope, lower[i], upper[i])
                before, size = before + term, size + abs(term)
    for k in range(len(grams)):
        gram = grams[k]
        for i in range(n):
            # The side is at most gram[i, i]·u² + slope·u + rest, with the slope in [low, high].
            low = high = 2 * gram[0, i + 1]
            rest, size, spread = gram[0, 0] + gram_errors[k], abs(gram[0, 0]), abs(low)
            for j in range(n):
                if j == i:
                    continue
                up = _highest(0.0, 2 * gram[i + 1, j + 1], lower[j], upper[j])
                down = _highest(0.0, -2 * gram[i + 1, j + 1], lower[j], upper[j])
                low, high = low - down, high + up
                spread += (abs(up) if up < math.inf else 0) + (abs(down) if down < math.inf else 0)
                term = _highest(gram[j + 1, j + 1], 2 * gram[0, j + 1], lower[j], upper[j])
                rest, size = rest + term, size + abs(term)
                for m in range(j):
                    if m != i and gram[j + 1, m + 1] != 0:
                        first = _times(2 * gram[j + 1, m + 1], lower[m])
                        second = _times(2 * gram[j + 1, m + 1], upper[m])
                        term = max(
                            _highest(0.0, first, lower[j], upper[j]),
                            _highest(0.0, second, lower[j], upper[j]),
                        )
                        rest, size = rest + term, size + abs(term)
            low, high = low - rounding * spread, high + rounding * spread
            rest += n * rounding * size
            if not _tighten(gram[i + 1, i + 1], low, high, rest, lower, upper, i):
                return False
    return True


@compiled
def _times(first: float, second: float) -> float:
    return 0.0 if first == 0 or second == 0 else first * second


@compiled
def _highest(a: float, b: float, lower: float, upper: float) -> float:
    """An upper bound on a·u² + b·u over the interval."""
    if a == 0:
        return max(_times(b, lower), _times(b, upper))
    a += 4 * EPS * abs(a)
    if a < 0:
        lower = upper = min(max(-b / (2 * a), lower), upper)
    return max(_times(lower, a * lower + b), _times(upper, a * upper + b))


@compiled
def _tighten(
    a: float, low: float, high: float, c: float, lower: Array, upper: Array, i: int
) -> bool:
    """Shrink interval i to where a·u² + b·u + c ≥ 0 for some b in [low, high]."""
    start, stop = _positive_part(a, high, c, max(lower[i], 0.0), upper[i])
    far_start, far_stop = _positive_part(a, -low, c, max(-upper[i], 0.0), -lower[i])
    if start > stop and far_start > far_stop:
        return False
    lower[i] = -far_stop if far_start <= far_stop else start
    upper[i] = stop if start <= stop else -far_start
    return True


@compiled
def _positive_part(a: float, b: float, c: float, start: float, stop: float) -> tuple[float, float]:
    """The hull of the u in [start, stop], with start ≥ 0, where a·u² + b·u + c ≥ 0."""
    if start > stop or not (b < math.inf and c < math.inf):
        return start, stop
    # Raising each coefficient covers the rounding of the roots below.
    a, b, c = a + 8 * EPS * abs(a), b + 8 * EPS * abs(b), c + 8 * EPS * abs(c)
    if a == 0:
        if b == 0:
            return (start, stop) if c >= 0 else (1.0, 0.0)
        return (max(start, -c / b), stop) if b > 0 else (start, min(stop, -c / b))
    discriminant = b * b - 4 * a * c
    if discriminant < 0:
        return (start, stop) if a > 0 else (1.0, 0.0)
    q = -(b + math.copysign(math.sqrt(discriminant), b)) / 2
    first, second = q / a, c / q if q != 0 else 0.0
    first, second = min(first, second), max(first, second)
    if a < 0:
        return max(start, first), min(stop, second)
    return (max(start, second) if start > first else start), (
        min(stop, first) if stop < second else stop
    )
