"""The D-optimal design: what learners explore by, and what `proved` is scaled by.

It depends on the problem alone. No time limit applies, so a slower machine finds the same one.
"""

from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Weighted

#: The exploration design's largest variance may exceed the least possible by this share.
_ROUGH = 0.1
# Above this rank the search would take minutes.
_LARGEST_SEARCH = 150

_found: WeakKeyDictionary[object, Weighted | None] = WeakKeyDictionary()


def d_optimal_design(space: Space, tol: float) -> Weighted:
    """Points u and shares of the runs that are D-optimal, and so G-optimal, to within `tol`."""
    information = Information.on(space)
    if space.rank > _LARGEST_SEARCH:
        return space.arms.basis(), np.full(space.rank, 1 / space.rank)
    draft = Exchange(Determinant(information)).improve(tol, Options(tol=10 * tol))
    weights = np.where(draft.weights > tol / 100 * draft.weights.mean(), draft.weights, 0.0)
    if space.rank <= 16:
        weights = reduce_support(information.added(draft.arms), weights)
    points, weights = draft.arms[weights > 0], weights[weights > 0]
    return points, information.effort.running(points, weights / weights.sum())


def exploration_design(space: Space) -> Weighted | None:
    """A rough `d_optimal_design`, or None where the uniform distribution serves as well."""
    key = space.effort if space.effort.varies else space.arms
    if key not in _found:
        _found[key] = None if _uniform_serves(space) else d_optimal_design(space, _ROUGH / 2)
    return _found[key]


def _uniform_serves(space: Space) -> bool:
    information, geometry = Information.on(space), space.arms.geometry
    if geometry.sphere(information.degree) is None:
        return False
    if space.rank > _LARGEST_SEARCH:
        return True
    root, null = inverse_root(information.uniform())
    variance = information.price(root)
    peaks = space.arms.oracle.peaks(variance, np.empty((0, geometry.dim)), Options())
    return not len(null) and variance(peaks).max() <= (1 + _ROUGH) * space.rank
