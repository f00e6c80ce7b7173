"""`reference`: τ* on a fine finite subset, the ground truth for the continuous solvers.

It shares with them the sets' coordinates and the certificate, and none of their oracles: the
greedy ζ comes from SciPy's SLSQP, and everything after that is a scan of the grid.
"""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.problem.loading import arm_set, load_problem
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.oracles.whitening import Embedding, true_space
from pmca_sdp.problem import clock
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.factors import Factor
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, recommends
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.questions.response import Response
from pmca_sdp.results.allocations import PlainResult
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials, slopes

_LEAST_GRID = 200


def on_a_grid(
    loaded: Problem, size: int, rng: np.random.Generator, options: Options
) -> PlainResult:
    """`reference`, on checked arguments."""
    space, table, wanted = true_space(loaded, options), loaded.to_dict(), size
    question = asked_by(loaded)
    response = question.true_response(loaded, space)
    # Under limits, a challenger may lie inside the set even for linear features.
    inner = max(space.targets.degree, 2 * bool(loaded.limits))
    degrees = max(Information.on(space).degree, inner * (space.targets is space.arms)), inner
    for side, degree in zip((space.arms, space.targets), degrees, strict=True):
        if side.geometry.listed is None:
            size = _affordable(side.geometry, degree, size, options.share(0.4))
        if space.targets is space.arms:
            break
    if loaded.targets.points is None:
        targets = space.targets
        key = "arms" if loaded.targets is loaded.arms else "targets"
        points = targets.geometry.grid(degrees[key == "targets"], size - 1, rng)
        if question.names_a_setting:
            zeta = _zeta(loaded, response, points, options)
            if targets.geometry.dim > 1 + (inner == 1) and targets.geometry.listed is None:
                near = targets.geometry.around(zeta, inner, size // 8, rng)
                points = np.vstack([points[: size - 1 - len(near)], near])
            points = np.vstack([zeta, points[np.linalg.norm(points - zeta, axis=1) > 1e-7]])
        table[key] = _finite(loaded.targets, targets, points)
        if question.names_a_setting:
            table["recommendation"] = table[key]["points"][0]
    if loaded.targets is not loaded.arms and loaded.arms.points is None:
        arms = space.arms
        table["arms"] = _finite(
            loaded.arms, arms, arms.geometry.grid(Information.on(space).degree, size, rng)
        )
    found = solve_with(load_problem(table), "auto", options)
    if size == wanted:
        return found
    reason = f"the time allowed a grid of only {size:,} points; raise time_limit"
    return replace(found, status="bounded", reason=reason)


def _affordable(geometry: Geometry, degree: int, size: int, options: Options) -> int:
    """The most points, up to `size`, that can be prepared in time. Small grids set the pace."""
    trial = min(size, _LEAST_GRID)
    while trial < size:
        start = clock.now()
        points = geometry.to_user(geometry.grid(degree, trial, np.random.default_rng(0)))
        prepare(arm_set({"kind": "finite", "points": points}))
        most = trial * options.remaining / max(clock.now() - start, 1e-9)
        if most >= size:
            break
        if most < 20 * trial:
            return max(trial, int(most))
        # Some of that time may be the same for a grid of any size.
        trial *= 5
    return size


def _finite(declared: ArmSet, side: Embedding, points: Array) -> dict[str, Any]:
    geometry = side.geometry
    settings = geometry.to_user(distinct(points, 1e-9) if geometry.dim else points[:1])
    table = {"kind": "finite", "points": declared.factors.decode(settings)}
    if declared._key == "targets":
        return table
    if declared.factors.plain and not any(factor.unit for factor in declared.factors):
        table["variables"] = list(declared.variables)
    else:
        table["factors"] = {factor.name: _keys(factor) for factor in declared.factors}
    return table | {"features": declared.to_dict().get("features", "linear")}


def _keys(factor: Factor) -> dict[str, Any]:
    """What a finite set needs to know of a factor."""
    table = {"levels": factor.names or None, "unit": factor.unit or None}
    table["scale"] = "log" if factor.scale == "log" else None
    return table


def _zeta(problem: Problem, response: Response, points: Array, options: Options) -> Array:
    geometry, given = response.targets.geometry, problem.recommendation
    if recommends(problem, "best") or (isinstance(given, str) and problem.limits):
        given = solve_with(problem, "auto", options.share(0.5))._settings
    if not isinstance(given, str):
        return response.given(problem, given)[0]
    starts = points[np.argsort(-response(points), kind="stable")[:5]]
    if geometry.listed is not None or not response.slope.any():
        return np.asarray(starts[0])
    slope, degree = response.slope / np.linalg.norm(response.slope), response.targets.degree

    def loss(point: Array) -> tuple[float, Array]:
        # With no gradient, the search ends where it is.
        gradient = -slope @ slopes(point, degree) * (not options.expired)
        return float(-slope @ monomials(point, degree)), gradient

    polished = [starts[0]]
    for start in takewhile(lambda _: not options.expired, starts):
        polished.append(oracle_of(geometry).descend(loss, start, 1e-17))
    candidates = np.vstack([starts, reached(geometry.project(np.array(polished)))])
    return np.asarray(candidates[np.argmax(response(candidates))])
