"""Linear equalities, stated or disguised, and the smaller frame that eliminating them gives."""

from dataclasses import replace

import numpy as np

from pmca_sdp.model.arrays import Array, Indices
from pmca_sdp.model.rounding import gamma
from pmca_sdp.oracles.frame import Frame
from pmca_sdp.oracles.system import EmptyError, System, opposites


def stated_equalities(system: System) -> Array:
    """Rows r with r·z = 0 on the set: opposite sides, and concave sides whose peak is zero."""
    rows = [system.rows[i] for i, _ in opposites(system.rows, system.row_errors)]
    for gram, error in zip(system.grams, system.gram_errors, strict=True):
        # A side −‖R·z‖² ≥ 0 says that R·z = 0. A positive diagonal entry rules that out cheaply.
        if np.diag(gram).max() <= error:
            values, vectors = np.linalg.eigh(gram)
            noise = error + gamma(len(gram)) * abs(values[0])
            if values[-1] <= noise and not _resolved_peak(gram):
                rows.extend(vectors[:, values < -1e6 * noise].T)
    return np.array(rows).reshape(-1, system.dim + 1)


def _resolved_peak(gram: Array) -> bool:
    """Whether a concave side's peak is above zero by more than its rounding."""
    center = np.linalg.lstsq(-gram[1:, 1:], gram[0, 1:], rcond=None)[0]
    peak = gram[0, 0] + gram[0, 1:] @ center
    return bool(peak > gamma(len(gram)) * abs(gram[0, 0]))


def eliminate(frame: Frame, rows: Array) -> tuple[Frame, Indices]:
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
    doubt[fixed] = gamma(rank) / pivots[:rank].min(initial=1.0) * (1 + np.abs(solved).sum(axis=1))
    return replace(smaller, drift=smaller.drift + np.abs(frame.axes) @ doubt), free
