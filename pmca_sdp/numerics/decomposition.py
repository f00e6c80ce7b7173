"""Factors of moment matrices, their inverses, and the way back to points (Sturm and Zhang)."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import CLEAR, UNMEASURED


def factor(moment: Array, threshold: float = 1e-12) -> Array:
    """Rows f with Σ f·fᵀ = moment, less its eigenvalues below `threshold` times the largest."""
    values, vectors = np.linalg.eigh((moment + moment.T) / 2)
    keep = values > max(threshold * values[-1], 0.0)
    rows: Array = (vectors[:, keep] * np.sqrt(values[keep])).T
    return rows


def compress(rows: Array, threshold: float = 1e-14) -> Array:
    """As few rows as have the same Σ f·fᵀ, without the loss of digits that squaring brings."""
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    keep = values > threshold * values.max(initial=0.0)
    fewer: Array = values[keep, None] * vectors[keep]
    return fewer


def decompose(factors: Array, cut: Array | None, radius: float = 1.0) -> tuple[Array, Array]:
    """Points u and weights w with Σ w·(1, u)(1, u)ᵀ = Σ f·fᵀ, one for each row f of `factors`.

    If the moments are those of a distribution on the ball of this radius with cut·(1, u) ≥ 0, the
    points lie there too, all but one on its sphere. Rotating two rows leaves the sum unchanged,
    and we rotate until each row is null for the form radius²·z₀² − ‖u‖².
    """
    if len(factors) == 0:
        return np.empty((0, factors.shape[1] - 1)), np.empty(0)
    metric = np.append(radius**2, -np.ones(factors.shape[1] - 1))
    heights = factors[:, 0] if cut is None else factors @ cut
    rows = factors.copy()
    length = float(np.linalg.norm(heights))
    if length > 0:
        # Reflect all the height into row 0. It then lies in the ball, and the rest on the cut.
        mirror = heights.copy()
        mirror[0] += math.copysign(length, heights[0])
        rows -= np.outer(mirror, (2 / (mirror @ mirror)) * (mirror @ rows))
        rows[0] *= -math.copysign(1.0, heights[0])
    if cut is not None and rows[0] ** 2 @ metric < -length * np.linalg.norm(factors):
        # All the weight lies on the cut, so the heights were only rounding.
        return decompose(factors, None, radius)

    signs = rows[1:] ** 2 @ metric
    inside = (np.flatnonzero(signs > 0) + 1).tolist()
    outside = (np.flatnonzero(signs < 0) + 1).tolist()
    while inside and outside:
        kept = inside.pop()
        _rotate(rows, kept, outside.pop(), metric)
        (inside if rows[kept] ** 2 @ metric > 0 else outside).append(kept)
    for index in outside:
        _rotate(rows, 0, index, metric)

    weights = rows[:, 0] ** 2
    used = weights > EPS**2 * weights.sum()
    return rows[used, 1:] / rows[used, :1], weights[used]


def _rotate(rows: Array, inside: int, outside: int, metric: Array) -> None:
    """Make row `outside` null by turning it towards row `inside`."""
    p, r = rows[inside].copy(), rows[outside].copy()
    pp, pr, rr = max(p @ (metric * p), 0.0), p @ (metric * r), min(r @ (metric * r), 0.0)
    if pr < 0:
        r, pr = -r, -pr
    angle = math.atan2(-rr, pr + math.sqrt(pr**2 - pp * rr))
    rows[outside] = math.cos(angle) * r + math.sin(angle) * p
    rows[inside] = math.cos(angle) * p - math.sin(angle) * r


def inverse_root(information: Array, noise: float = 0.0) -> tuple[Array, Array]:
    """For V = FᵀF: rows B with B·V·Bᵀ ≈ I, and unit rows that span V's null space."""
    rank = information.shape[1]
    if rank > 64:
        from scipy.linalg import lapack

        square = information.T @ information
        with one_thread():
            root, failed = lapack.dpotrf(square, lower=True)
            if not failed and np.ptp(np.log10(np.diag(root))) < 3:
                inverse = lapack.dtrtri(root, lower=True)[0]
                return np.ascontiguousarray(inverse), np.empty((0, rank))
    _, values, vectors = np.linalg.svd(information, full_matrices=len(information) < rank)
    kept = int(np.sum(values > CLEAR * (noise + rounding_bound(rank) * values.max(initial=0.0))))
    return vectors[:kept] / values[:kept, None], vectors[kept:]


def mean_square(rows: Array) -> tuple[float, float]:
    """Bounds on det(rowsᵀ·rows)^(1/p), for p columns."""
    values = np.linalg.svd(rows, compute_uv=False)
    error = rounding_bound(len(values)) * values[0]
    ends = np.log(np.maximum([values - error, values + error], 1e-150))
    least, most = np.exp(2 * ends.mean(axis=1))
    rounding = rounding_bound(len(values)) * (1 + float(np.abs(ends[1]).max()))
    return float(least * (1 - rounding) * (values[-1] > error)), float(most * (1 + rounding))


def squared_lengths(rows: Array) -> Array:
    """The square of each row's length."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def rewhiten(row: Array, weight: int, *tables: Array) -> float:
    """Change tables in place to where I + weight·row·rowᵀ is I. Return its determinant r²."""
    root, row = math.sqrt(max(1 + weight * float(row @ row), 1e-14)), row.copy()
    for table in tables:
        # (I + s·xxᵀ)^−½ = I − s·xxᵀ/(r·(1 + r)).
        table -= np.outer(table @ row, row * (weight / (root * (1 + root))))
    return root**2


def column_basis(matrix: Array) -> Array:
    """Orthonormal columns that span those of `matrix`."""
    vectors, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, values > UNMEASURED * values.max(initial=0.0)]


def without(basis: Array, columns: Array) -> Array:
    """What is left of `columns` outside the span of an orthonormal basis."""
    return columns - basis @ (basis.T @ columns)
