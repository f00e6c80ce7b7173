"""τ* on whole balls and caps, as one semidefinite program."""

import numpy as np

from pmca_sdp.designs.criteria.instance import Instance
from pmca_sdp.designs.weights.moments import best_moments
from pmca_sdp.designs.weights.restricted import Draft, Weighting, dual_from_prices
from pmca_sdp.numerics.decomposition import decompose, factor
from pmca_sdp.oracles.ball.oracle import sphere_cone
from pmca_sdp.oracles.ball.projective import boosted_chart
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.ball import Ball


def solve_single(instance: Instance, options: Options) -> Draft | None:
    """τ* by one SDP, solved again in the coordinates that its first answer whitens; or None."""
    balls = all(isinstance(side.geometry, Ball) for side in (instance.arms, instance.targets))
    if not balls or instance.information.degree > 1 or instance.information.base is not None:
        return None
    uniform = instance.information.uniform()
    draft = None
    for _ in range(2):
        rows = uniform
        if draft is not None:
            rows = np.vstack([0.1 * uniform, instance.information.of(draft.arms, draft.weights)])
        _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
        draft = _solve_whitened(instance, axes / sizes[:, None], options) or draft
    return draft


def _solve_whitened(instance: Instance, change: Array, options: Options) -> Draft | None:
    arms, targets = instance.arms.geometry, instance.targets.geometry
    assert isinstance(arms, Ball)
    assert isinstance(targets, Ball)
    numerator, ell = instance.score(change).homogeneous
    chart = boosted_chart(ell, targets.normal, targets.level)
    unit = np.linalg.norm(ell @ chart)
    ell, t_y = ell @ chart / unit, numerator @ chart / unit
    t_y /= np.linalg.norm(t_y, 2)
    t_x = change @ instance.arms.matrix
    cut = None if targets.cut is None else targets.cut @ chart / np.linalg.norm(targets.cut @ chart)

    moved = Ball(targets.frame, 0.0, 1.0, None if cut is None else _as_cut(cut))
    cones = sphere_cone(arms), sphere_cone(moved)
    for found in best_moments(t_x, cones[0], t_y, ell, cones[1], options):
        points, weights = decompose(factor(found.arms, 1e-10), arms.cut)
        boosted, masses = decompose(factor(found.challengers, 1e-10), cut)
        z = np.column_stack([np.ones(len(boosted)), boosted])
        nu, z = masses * (z @ ell) ** 2, z @ chart.T
        if not len(points) or not len(z) or not np.all(np.abs(z[:, 0]) > 0):
            continue
        challengers = targets.project(z[:, 1:] / z[:, :1])
        directions = instance.directions(challengers) @ change.T
        if not directions.any():
            continue
        dual = dual_from_prices(found.prices, directions, nu / nu.sum())
        plan = Weighting(weights / weights.sum(), nu / nu.sum(), dual).changed_back(change)
        return Draft(arms.project(points), plan.weights, challengers, plan.nu, plan.dual)
    return None


def _as_cut(side: Array) -> tuple[Array, float]:
    """The normal and the level of side·(1, u) ≥ 0."""
    length = float(np.linalg.norm(side[1:]))
    return side[1:] / length, -float(side[0]) / length
