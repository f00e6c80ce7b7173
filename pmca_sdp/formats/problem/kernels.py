"""Tables of features that are dependent to rounding, as overlapping kernels are.

Their singular values trail off with no gap, so rounding decides the last directions, and with them
τ*. The key `rank` keeps the leading directions. A proper prior bounds θ, which shows when the
others are too faint to matter, and then they are left out unasked.
"""

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Prior
from pmca_sdp.problem.tolerances import CLEAR_DIRECTION, DOUBTFUL_RANK, LOST_DIRECTION, NO_EFFECT


def _directions(table: Array) -> tuple[Array, Array, Array]:
    """The columns' sizes; and the spreads and the axes of the table in those units."""
    sizes = np.abs(table).max(axis=0)
    sizes = np.where(sizes > 0, sizes, 1.0)
    _, spreads, axes = np.linalg.svd(table / sizes / np.sqrt(len(table)), full_matrices=False)
    return sizes, spreads, axes


def clear_rank(table: Array) -> int:
    """How many directions of a table are well clear of rounding."""
    spreads = _directions(table)[1]
    return int(np.sum(spreads > CLEAR_DIRECTION * spreads[0]))


def projected(tables: list[Array], rank: int) -> list[Array]:
    """Each table, with only the leading directions of the first. Equal rows stay equal."""
    sizes, _, axes = _directions(tables[0])
    if rank > len(axes):
        raise InputError(
            f"arms.rank: {rank} is more than the {len(axes)} that the features can have"
        )
    rows, places = np.unique(np.vstack(tables), axis=0, return_inverse=True)
    kept = (rows / sizes) @ axes[:rank].T @ axes[:rank] * sizes
    return np.split(kept[places.ravel()], np.cumsum([len(each) for each in tables])[:-1])


def rank_under(prior: Prior, tables: list[Array], scale: float) -> int | None:
    """The rank to keep, if the first table trails off and the prior shows that the rest is idle.

    That is so if it moves no response by a noticeable share of `scale`.
    """
    spreads = _directions(tables[0])[1]
    doubtful = (spreads > LOST_DIRECTION) & (spreads < DOUBTFUL_RANK / 2 * spreads[0])
    if spreads[-1] > LOST_DIRECTION or not doubtful.any():
        return None
    rank = clear_rank(tables[0])
    rest = np.vstack(tables) - np.vstack(projected(tables, rank))
    moves = np.abs(rest @ prior.mean) + np.sqrt(np.sum(rest @ prior.covariance * rest, axis=1))
    return rank if moves.max() <= NO_EFFECT * scale else None
