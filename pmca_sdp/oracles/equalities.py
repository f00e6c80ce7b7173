"""Linear equalities, stated or disguised, and the smaller frame that eliminating them gives."""

from dataclasses import replace

import numpy as np

from pmca_sdp.model.arrays import Array, Indices
from pmca_sdp.model.rounding import gamma
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.frame import Frame
from pmca_sdp.oracles.membership import side_errors
from pmca_sdp.oracles.monomials import as_gram
from pmca_sdp.oracles.objectives import Goal
from pmca_sdp.oracles.system import EmptyError, System, opposites
from pmca_sdp.oracles.tangency import touching_sides

_NEGLIGIBLE = 1e-13


def stated_equalities(system: System) -> Array:
    """Rows r with r·z = 0 on the set: opposite sides, and concave sides whose peak is zero."""
    rows = [system.rows[i] for i, _ in opposites(system.rows, system.row_errors)]
    for gram, error in zip(system.grams, system.gram_errors, strict=True):
        if len(squared := _squared_rows(gram, error)) and not _resolved_peak(gram):
            rows.extend(squared)
    return np.array(rows).reshape(-1, system.dim + 1)


def combined_equalities(system: System) -> tuple[Array, float]:
    """The rows that quadratic equalities give once their squares cancel, and those rows' error.

    Two spheres, for one, meet in a plane.
    """
    nothing = np.empty((0, system.dim + 1)), 0.0
    if len(system.equalities) < 2:
        return nothing
    chosen = [i for i, _ in system.equalities]
    grams = system.grams[chosen]
    noise = float(np.linalg.norm(system.gram_errors[chosen])) + gamma(len(grams))
    squares = grams[:, 1:, 1:].reshape(len(grams), -1)
    basis, values, _ = np.linalg.svd(squares, full_matrices=len(grams) > squares.shape[1])
    rank = int(np.sum(values > noise))
    rows = basis[:, rank:].T @ grams[:, 0] * np.append(1.0, np.full(system.dim, 2.0))
    if len(rows) == 0:
        return nothing
    turn, sizes, _ = np.linalg.svd(rows[:, 1:], full_matrices=False)
    clear = sizes > 1e-4
    return (turn.T @ rows)[clear], noise * system.dim / float(sizes[clear].min(initial=1.0))


def squared_equalities(system: System, suspects: Array) -> tuple[Array, float]:
    """Rows near `suspects` whose squares, negated, are a sum of quadratic sides; and their error.

    For instance x² = 1, y² = 1 and xy = 1 add up to (x − y)² = 0. No relaxation can bound such a
    direction to better than the square root of its accuracy.
    """
    from scipy.optimize import nnls

    if len(system.grams) == 0 or len(suspects) == 0:
        return suspects[:0], 0.0
    sides = system.as_grams()
    try:
        weights = nnls(sides.reshape(len(sides), -1).T, -(suspects.T @ suspects).ravel())[0]
    except RuntimeError:
        return suspects[:0], 0.0
    return _from_sum(system, weights)


def branched_equalities(system: System, suspects: Array, settings: Settings) -> tuple[Array, float]:
    """The `suspects` that vanish on every piece of the set, and their error.

    For instance x² = 1 and xy = 2 leave two pieces, with y = 2x on both.
    """
    from pmca_sdp.oracles.branching import branch_and_bound

    goal = Goal(below=_NEGLIGIBLE, above=_NEGLIGIBLE, nodes=12)

    def is_below(row: Array) -> bool:
        gram = as_gram(row, system.dim, 1)
        return branch_and_bound(system, gram, None, goal, settings).bound <= _NEGLIGIBLE

    rows = [row for row in suspects if len(system.grams) and is_below(row) and is_below(-row)]
    return np.array(rows).reshape(-1, system.dim + 1), _NEGLIGIBLE


def tangent_equalities(system: System, settings: Settings) -> tuple[Array, float]:
    """The rows that hold where sides only touch, as two tangent discs do; and those rows' error."""
    found = touching_sides(system, settings)
    return (system.rows[:0], 0.0) if found is None else _from_sum(system, found)


def _from_sum(system: System, weights: Array) -> tuple[Array, float]:
    """The rows that a nonnegative combination of the sides proves."""
    gram = np.tensordot(weights, system.as_grams(), 1)
    error = float(weights @ side_errors(system))
    least = max(1e-4 * float(weights.sum()), 1e6 * error)
    sizes = np.abs(np.linalg.eigvalsh(gram))
    if np.any((sizes > error + gamma(len(gram)) * sizes.max()) & (sizes <= least)):
        return gram[:0], 0.0
    return _squared_rows(gram, error), 4 * error / float(sizes[sizes > least].min(initial=1.0))


def _squared_rows(gram: Array, error: float) -> Array:
    """The rows of R if the side is −‖R·z‖² ≥ 0, to within its error."""
    # A positive diagonal entry rules that out cheaply.
    if np.diag(gram).max() <= error:
        values, vectors = np.linalg.eigh(gram)
        noise = error + gamma(len(gram)) * abs(values[0])
        if values[-1] <= noise:
            return np.asarray(vectors[:, values < -1e6 * noise].T)
    return gram[:0]


def _resolved_peak(gram: Array) -> bool:
    """Whether a concave side's peak is above zero by more than its rounding."""
    center = np.linalg.lstsq(-gram[1:, 1:], gram[0, 1:], rcond=None)[0]
    peak = gram[0, 0] + gram[0, 1:] @ center
    return bool(peak > gamma(len(gram)) * abs(gram[0, 0]))


def eliminate(frame: Frame, rows: Array, error: float = 0.0) -> tuple[Frame, Indices]:
    """The frame of the variables that the equalities leave free, and those variables' indices.

    Keeping variables, where a rotation would do too, keeps a mixture's sides sparse.
    """
    from scipy.linalg import qr, solve_triangular

    sizes = np.abs(rows[:, 1:]).max(axis=1, keepdims=True)
    rows = rows / np.where(sizes > 0, sizes, 1.0)
    rotation, triangle, order = qr(rows[:, 1:], pivoting=True)
    pivots = np.abs(np.diag(triangle))
    rank = int(np.sum(pivots > 1e-13 * len(order)))
    constants = -rotation.T @ rows[:, 0]
    if np.abs(constants[rank:]).max(initial=0.0) > 1e-11 * (1 + np.abs(rows[:, 0]).max()):
        raise EmptyError
    fixed, ranking = order[:rank], np.argsort(order[rank:])
    free = order[rank:][ranking].astype(np.intp)
    solved = solve_triangular(
        triangle[:rank, :rank],
        np.column_stack([constants[:rank], triangle[:rank, rank:][:, ranking]]),
    )
    shift, axes = np.zeros(frame.dim), np.eye(frame.dim)[:, free]
    shift[fixed], axes[fixed] = solved[:, 0], -solved[:, 1:]
    smaller = frame.then(shift, axes, np.eye(frame.dim)[free])
    doubt = np.zeros(frame.dim)
    blur = (gamma(rank) + error) / pivots[:rank].min(initial=1.0)
    doubt[fixed] = blur * (1 + np.abs(solved).sum(axis=1))
    return replace(smaller, drift=smaller.drift + np.abs(frame.axes) @ doubt), free
