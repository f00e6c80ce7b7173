"""The furthest answer (section 4.3 of the paper): the ζ that the runs so far support best."""

import math
from collections.abc import Callable

import numpy as np

from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.optimum import Peak
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.rivals import Rivals


def furthest_answer(pool: Pool, response: Response, mean: Array, rows: Array, best: Peak) -> Array:
    """A point u that makes Γ*(V; ζ, μ) small, for V⁻¹ = rowsᵀ·rows; never larger than greedy does.

    A short list is searched in full. Elsewhere the search descends from the greedy point and from
    the pool's best; Γ* is quasi-convex in ζ's features, though the set may not be convex.
    """
    geometry = pool.embedding.geometry
    if response.epsilon == 0:
        return best.point
    starts = [best.point]
    if not pool.is_ball:
        setting = quick.furthest(pool.side, rows, mean, response.epsilon)[0]
        starts.append(pool.points[np.argmax(np.all(pool.side.settings == setting, axis=1))])
    tried: list[tuple[float, Array]] = []
    loss = _loss(pool, response, rows, best, tried)
    for start in starts:
        value, gradient = loss(start)
        if geometry.listed is None and math.isfinite(value) and gradient.any():
            reach = math.sqrt(response.epsilon / max(float(np.linalg.norm(response.slope)), 1e-300))
            oracle_of(geometry).descend(loss, start, 1e-4, min(0.3, reach / 3), 15)
    return min(tried, key=lambda pair: pair[0])[1] if tried else best.point


def _loss(
    pool: Pool, response: Response, rows: Array, best: Peak, tried: list[tuple[float, Array]]
) -> Callable[[Array], tuple[float, Array]]:
    """log Γ* and its gradient in ζ. Each ε-optimal ζ that it sees is noted in `tried`."""

    def loss(point: Array) -> tuple[float, Array]:
        near = reached(pool.embedding.geometry.project(point[None]))
        rivals = Rivals.found(response, near[0] if len(near) else point, best)
        if not len(near) or not rivals.workable:
            short, gradient = response.shortfall(point, best)
            return max((value for value, _ in tried), default=0.0) + 10 + short, gradient
        worst = pool.top(rivals.score(rows))
        challenger, value = worst.point, worst.value
        if value == 0:
            return -math.inf, np.zeros_like(point)
        tried.append((math.log(value), rivals.answer))
        h = rivals.directions(challenger[None]) @ rows.T @ rows
        gradient = rivals.zeta_gradient(challenger[None], np.ones(1), h)
        return math.log(value) + float(gradient @ (point - rivals.answer)), gradient

    return loss
