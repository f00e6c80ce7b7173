"""Bernstein bounds on polytopes, against a dense sample and against the relaxations."""

import math

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import pmca_sdp as pm
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.objective import best_of
from pmca_sdp.oracles.objectives.ratio import Ratio
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.oracles.region.subdivision import positive_in_simplices, subdivided
from pmca_sdp.oracles.region.tensors import positive_in_boxes
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import monomials


def polytope(dim, rng):
    vertices = rng.integers(-3, 4, (4 * dim, dim)).astype(float)
    return prepare(pm.arm_set({"kind": "polytope", "vertices": vertices}))


def in_simplices(region, most):
    return lambda p: positive_in_simplices(p, region.mesh.corners, 4, most, Options())


def in_boxes(region):
    return lambda p: positive_in_boxes(p, region.system, 4, Options())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("cells", ["simplices", "boxes"])
def test_a_poor_start_ends_at_the_true_maximum(seed, cells):
    rng, dim = np.random.default_rng(seed), 2 + seed % 3
    region, size = polytope(dim, rng), math.comb(dim + 2, 2)
    mesh, cloud = region.mesh, np.vstack([region.sample(20_000, rng), region.vertices])
    volume = np.abs(np.linalg.det(mesh.corners[:, 1:] - mesh.corners[:, :1])).sum()
    assert volume / math.factorial(dim) == pytest.approx(ConvexHull(region.vertices).volume)
    square, slope = rng.normal(size=(size, size)), rng.uniform(-1, 1, size) / size
    objective = Ratio(square + square.T - 3 * np.eye(size), np.eye(size), 1.0, 2)
    if seed % 2:
        objective = Score(square, slope, 2.1, monomials(cloud[0], 2), 0.1, 2)
    start, goal = best_of(objective, cloud[1:2]), Goal(absolute=1e-6)
    positive = in_simplices(region, 1e9) if cells == "simplices" else in_boxes(region)
    if cells == "boxes":
        goal = Goal(absolute=1e-3)
    best, bound = subdivided(oracle_of(region), positive, 1e-15, objective, start, goal, Options())
    assert objective(cloud).max() <= bound <= best.value + goal.absolute
    other = oracle_of(region).maximize(objective, Goal(absolute=1e-3), Options(sdp=True))
    assert other.value <= bound
    assert best.value <= other.bound


def test_with_no_work_allowed_there_is_no_bound():
    region = polytope(2, np.random.default_rng(0))
    objective = Score.square(np.eye(6), 2)
    best = best_of(objective, region.vertices)
    found = subdivided(
        oracle_of(region), in_simplices(region, 0), 0, objective, best, Goal(1e-6), Options()
    )
    assert found[1] == math.inf
