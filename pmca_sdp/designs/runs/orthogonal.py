"""Orthogonal arrays, as starts for the search for whole runs.

In an array of strength two, each pair of factors has each pair of its levels equally often. Main
effects then have the information of the full factorial, so no design is better for them. Exchanging
one run at a time seldom finds such an array, but most of those in use come from one step:

    A difference scheme of r rows and c columns over GF(s), with each element added to each row,
    gives c columns of s levels in r·s runs, and one more column that numbers the r rows.

That last column is then replaced by an array of r runs, and so on down (Bose and Bush, 1952; Wang
and Wu, 1991). This gives the regular fractions, the Plackett–Burman designs, L18, L36 and L50.
"""

from collections import Counter
from functools import lru_cache

import numpy as np

from pmca_sdp.designs.runs.matrices import difference_scheme, field, hadamard
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.factors import Factors
from pmca_sdp.sets.geometry import Geometry

#: The largest array that is built. More runs repeat one.
LARGEST = 256
# Values of a factor that are within this share of its range are one level.
_SAME_LEVEL = 0.02
# Columns are chosen in up to so many tries, and in fewer if those would multiply more numbers.
_TRIES, _PASSES, _WORK = 12, 4, 5e8


def orthogonal_start(
    geometry: Geometry, factors: Factors, support: Array, count: int
) -> tuple[Array, Indices] | None:
    """Points u and the runs at each, at most `count`, on the levels that an optimal design uses.

    None if no array is built for those levels, or if it leaves the set.
    """
    if not factors.separable:
        return None
    settings = factors.decode(geometry.to_user(support))
    levels = []
    for factor, values in zip(factors, np.sort(settings, axis=0).T, strict=True):
        encoded = factor.encode(values).reshape(len(values), -1)
        steps = np.abs(np.diff(encoded, axis=0)).sum(axis=1)
        levels.append(values[np.append(True, steps > _SAME_LEVEL * steps.sum())])
    sizes = tuple(len(each) for each in levels)
    # The array that leaves the fewest runs over, and of those the largest.
    fitting = sorted(range(min(count, LARGEST), 1, -1), key=lambda runs: count % runs)
    arrays = (orthogonal_array(runs, sizes) for runs in fitting)
    if (array := next((found for found in arrays if found is not None), None)) is None:
        return None
    rows, counts = np.unique(array, axis=0, return_counts=True)
    settings = np.column_stack([each[row] for each, row in zip(levels, rows.T, strict=True)])
    if factors.fault(settings) is not None:
        return None
    points, distances = geometry.locate(factors.encode(settings))
    if (distances > _SAME_LEVEL).any() or len(distinct(points, 1e-9)) < len(points):
        return None
    return points, counts * (count // len(array))


def orthogonal_array(runs: int, levels: tuple[int, ...]) -> Indices | None:
    """A row for each run and a column for each factor, with its levels numbered from 0; or None."""
    varying = sorted((size for size in levels if size > 1), reverse=True)
    if not varying or _columns(runs, tuple(varying)) is None:
        return None
    # Spare columns leave a choice, which decides what main effects are aliased with.
    commonest = Counter(varying).most_common(1)[0][0]
    while _columns(runs, more := tuple(sorted([*varying, commonest], reverse=True))) is not None:
        varying = list(more)
    columns = np.vstack([np.zeros(runs, dtype=np.intp), _columns(runs, tuple(varying)) or []])
    return np.asarray(columns[_least_aberration(columns, levels)].T)


@lru_cache(maxsize=4096)
def _columns(runs: int, levels: tuple[int, ...]) -> list[Indices] | None:
    """Orthogonal columns with these numbers of levels, though perhaps in another order."""
    if any(runs % size for size in levels) or sum(levels) - len(levels) >= runs:
        return None
    if len(levels) <= 1:
        return [np.arange(runs) % size for size in levels]
    for size in sorted(set(levels), reverse=True):
        scheme, rest = difference_scheme(runs // size, size), list(levels)
        tables, found = field(size), []
        for offsets in scheme.T:
            if tables is None:
                column = np.tile(np.arange(size), runs // size)
            else:
                column = tables.sums[offsets].ravel()
            found += [part[column] for part in _taken_from(rest, size)]
        if (others := _columns(runs // size, tuple(rest))) is not None:
            return found + [np.repeat(column, size) for column in others]
    if set(levels) == {2} and (signs := hadamard(runs)) is not None:
        return list((signs[:, 1:] != signs[:, :1]).T.astype(np.intp))[: len(levels)]
    return None


def _taken_from(levels: list[int], size: int) -> list[Indices]:
    """Columns of `size` runs for as many of these factors as fit, which leave the list.

    So a column of four levels serves one factor of four, or three of two.
    """
    taken: list[int] = []
    for each in list(levels):
        if _columns(size, (*taken, each)) is not None:
            taken.append(each)
            levels.remove(each)
    return _columns(size, tuple(taken)) or []


def _least_aberration(columns: Indices, levels: tuple[int, ...]) -> list[int]:
    """A column for each factor, by exchanges from a few random choices. The first is constant.

    Let δ be the number of factors on which two runs agree. Making Σδ³ least, and then Σδ⁴, aliases
    main effects least with pairs of factors, and then those with each other (Xu, 2003).
    """
    sizes, rng = columns.max(axis=1) + 1, np.random.default_rng(0)
    # One row for each level of each column, which marks its runs.
    marks = np.vstack([np.eye(size)[column].T for column, size in zip(columns, sizes, strict=True)])
    firsts = np.cumsum(sizes) - sizes

    def agree(k: int) -> Array:
        return np.asarray(columns[k, :, None] == columns[k], dtype=float)

    def gains(weights: Array) -> Array:
        """For each column, the sum of these weights over the pairs of runs that agree on it."""
        return np.add.reduceat(np.sum(marks @ weights * marks, axis=1), firsts)

    def improved() -> tuple[tuple[float, ...], list[int]]:
        free = {size: list(rng.permutation(np.flatnonzero(sizes == size))) for size in set(levels)}
        chosen = [int(free[size].pop()) if size > 1 else 0 for size in levels]
        delta = np.sum([agree(k) for k in chosen], axis=0)
        for _ in range(_PASSES):
            before = list(chosen)
            for k, size in enumerate(levels):
                if size > 1 and free[size]:
                    options, rest = [chosen[k], *free[size]], delta - agree(chosen[k])
                    ranks = [gains((rest + 1) ** t - rest**t)[options] for t in (5, 4, 3)]
                    chosen[k] = int(options.pop(np.lexsort(ranks)[0]))
                    free[size], delta = options, rest + agree(chosen[k])
            if chosen == before:
                break
        return tuple(float(np.sum(delta**t)) for t in (3, 4, 5)), chosen

    tries = int(np.clip(_WORK / (marks.size * columns.shape[1] * len(levels)), 1, _TRIES))
    return min(improved() for _ in range(tries))[1]
