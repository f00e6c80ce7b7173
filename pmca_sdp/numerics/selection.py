"""Choosing among the rows of an array."""

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.problem.arrays import Array, Indices

_LARGEST_GREEDY = 150
# A row that is within this share of the span of others counts as depending on them.
_INDEPENDENT = 1e-9


def pivots(rows: Array) -> Indices:
    """Rows that span all the others, each the furthest from the span of those before it."""
    if min(rows.shape) > _LARGEST_GREEDY:
        # Elimination with partial pivoting chooses nearly as well, at the speed of a product.
        from scipy.linalg import lu

        order = np.argsort(lu(rows, p_indices=True, check_finite=False)[0])
        return order[: min(rows.shape)].astype(np.intp)
    basis, chosen = np.empty((0, rows.shape[1])), []
    distances = np.einsum("ij,ij->i", rows, rows)
    for _ in range(min(rows.shape)):
        index = int(np.argmax(distances))
        rest = rows[index]
        for _ in range(2):
            rest = rest - (basis @ rest) @ basis
        if (length := np.linalg.norm(rest)) <= EPS * np.linalg.norm(rows[index]):
            break
        chosen.append(index)
        basis = np.vstack([basis, rest / length])
        distances -= (rows @ basis[-1]) ** 2
        distances[index] = -np.inf
    return np.array(chosen, dtype=np.intp)


def distinct(points: Array, spacing: float) -> Array:
    """The points without those within about `spacing` of an earlier one."""
    if points.shape[1] == 0:
        return points[:1]
    # Comparing rows as bytes is several times faster. Adding zero makes −0 the same as 0.
    cells = np.ascontiguousarray(np.round(points / spacing + 0.37) + 0.0)
    _, first = np.unique(cells.view(f"V{cells.itemsize * cells.shape[1]}"), return_index=True)
    return points[np.sort(first)]


def spread_out(points: Array, others: Array, count: int) -> tuple[Indices, Array]:
    """`count` rows, each the furthest from `others` and those before it; and those distances."""
    squares, chosen, found = np.full(len(points), np.inf), [], []
    for part in np.array_split(others, 1 + len(others) // 500) if len(others) else ():
        apart = np.sum(part**2, axis=1) - 2 * points @ part.T
        squares = np.minimum(squares, apart.min(axis=1) + np.sum(points**2, axis=1))
    for _ in range(count):
        chosen.append(index := int(np.argmax(squares)))
        found.append(squares[index])
        squares = np.minimum(squares, np.sum((points - points[index]) ** 2, axis=1))
    return np.array(chosen, dtype=np.intp), np.sqrt(np.maximum(found, 0.0))


def reached(points: Array) -> Array:
    """The rows of a projection that reached the set."""
    return points[~np.isnan(points).any(axis=1)]


def independent(rows: Array, count: int | None = None) -> Indices:
    """The rows that pivoting picks, in order: `count`, or as many as are clearly independent."""
    from scipy.linalg import qr

    triangle, order = qr(rows.T, mode="r", pivoting=True)
    sizes = np.abs(np.diagonal(triangle))
    count = count or int(np.count_nonzero(sizes > _INDEPENDENT * sizes[0]))
    return np.sort(order[:count]).astype(np.intp)
