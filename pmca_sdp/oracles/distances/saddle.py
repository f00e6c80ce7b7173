"""The weights and the multipliers of a distance on a box, from a quadratic program.

With everything linearised on the unit box, the worst point v solves

    minimise  Σⱼ tⱼ² − Σⱼ wⱼ²·∇Pⱼ·v   subject to   tⱼ ≥ gⱼ(v)/√Pⱼ,  sᵢ(v) ≥ 0,  −1 ≤ v ≤ 1,

and then wⱼ = tⱼ/√Pⱼ. The second sum needs those weights, so the program is solved twice. A small
multiple of ‖v‖² makes it the search for a shortest step. Nothing here needs to be accurate.
"""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, dot
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.sets.nearest import shortest_step


@compiled
def saddles(
    gaps: Array, variances: Array, sides: Array, crossing: Mask, live: Mask
) -> tuple[Array, Array, Array]:
    """w, μ and v for each `live` box. Each function is a row of its constant and its slopes."""
    count, n = len(gaps), gaps.shape[2] - 1
    w, mu, v = np.zeros(gaps.shape[:2]), np.zeros(crossing.shape), np.zeros((count, n))
    for k in range(count):
        for _ in range(2 if live[k] else 0):
            _solve(gaps[k], variances[k], sides[k], crossing[k], w[k], mu[k], v[k])
    return w, mu, v


@compiled
def _solve(
    gaps: Array, variances: Array, sides: Array, crossing: Mask, w: Array, mu: Array, v: Array
) -> None:
    """Improve w, μ and v in place. The variables are t/unit, and (v − far)·root/unit."""
    m, n = len(gaps), len(v)
    roots, cost = np.empty(m), np.zeros(n)
    unit, steepness = 1e-100, 1e-100
    for j in range(m):
        there = variances[j, 0] + dot(variances[j, 1:], v)
        roots[j] = math.sqrt(max(there, 0.3 * variances[j, 0]))
        add_to(cost, -0.5 * np.square(w[j]), variances[j, 1:])
        slope = math.sqrt(dot(gaps[j, 1:], gaps[j, 1:]))
        reach = (gaps[j, 0] + slope * math.sqrt(n)) / roots[j]
        if reach > 0:
            unit = max(unit, reach)
            steepness = max(steepness, slope / roots[j])
    root = math.sqrt(
        1e-4 * (math.sqrt(dot(cost, cost)) + unit * steepness) + 1e-16 * np.square(unit)
    )

    used = np.flatnonzero(crossing)
    values, normals = np.ones(m + len(used) + 2 * n), np.zeros((m + len(used) + 2 * n, m + n))
    for j in range(m):
        values[j], normals[j, j] = -gaps[j, 0] / roots[j] / unit, 1.0
        add_to(normals[j, m:], -1 / roots[j] / unit, gaps[j, 1:])
    scales = np.empty(len(used))
    for i in range(len(used)):
        side = sides[used[i]]
        scales[i] = 1 / (math.sqrt(dot(side[1:], side[1:])) + 1e-300)
        values[m + i] = scales[i] * side[0]
        add_to(normals[m + i, m:], scales[i], side[1:])
    for i in range(n):
        normals[m + len(used) + i, m + i], normals[m + len(used) + n + i, m + i] = 1.0, -1.0
    for j in range(len(values)):
        values[j] -= dot(normals[j, m:], cost) / np.square(root)
        for i in range(n):
            normals[j, m + i] *= unit / root

    step, multipliers = shortest_step(values, normals, 1e-10)
    for j in range(m):
        w[j] = max(0.0, step[j]) * unit / roots[j]
    for i in range(len(used)):
        mu[used[i]] = max(0.0, 2 * multipliers[m + i] * scales[i] * np.square(unit))
    for i in range(n):
        v[i] = min(1.0, max(-1.0, step[m + i] * unit / root - cost[i] / np.square(root)))
