"""τ* against values known from elsewhere, and the properties that it must have."""

import math

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.formats.problem import catalogue
from pmca_sdp.numerics.decomposition import compress, decompose
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.problem.options import Options
from tests.cases import ARCS, CASES, SOARE_WEIGHTS, finite, on, plain_gamma, shape


def solved(problem, **options):
    best = pm.solve(problem, **options)
    assert best.status == "optimal"
    assert pm.verify(best).verdict == "confirmed"
    return best


def stretch(rng, dim, condition):
    left, right = np.linalg.qr(rng.normal(size=(2, dim, dim)))[0]
    return left * np.geomspace(1, condition, dim) @ right


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize("name", CASES)
def test_reference_cases(name, method):
    case = CASES[name]
    best = solved(case.problem, method=method)
    assert best.tau == pytest.approx(case.tau, rel=case.rtol)
    assert best.lower <= best.upper == best.tau


def test_published_weights():
    problem = CASES["soare-0.1"].problem
    best = pm.solve(problem)
    weights = [
        best.weights[(best.points == arm).all(axis=1)].sum() for arm in problem["arms"]["points"]
    ]
    assert weights == pytest.approx(SOARE_WEIGHTS, abs=1e-3)


@pytest.mark.parametrize("name", catalogue.names())
def test_the_catalogue_is_solved(name):
    problem = pm.load_problem(name)
    assert 0 < (pm.robust(problem) if problem.scenarios else solved(name)).upper < math.inf


@pytest.mark.parametrize("case", ARCS, ids=lambda case: case.name)
def test_reference_matches_the_arcs(case):
    grid = pm.reference(case.problem, size=20_000)
    assert grid.status == "optimal"
    assert grid.problem.arms.kind == "finite"
    assert grid.tau == pytest.approx(case.tau, rel=1e-4)


@pytest.mark.parametrize(
    "name",
    ["cap-3", "shell-3", "lens", "polygon", "simplex-4", "surface-2", "mixture-3", "basis-3"],
)
def test_reference_on_other_sets(name):
    grid = pm.reference(CASES[name].problem, size=20_000)
    assert pm.verify(grid).verdict == "confirmed"
    assert grid.tau == pytest.approx(CASES[name].tau, rel=3e-3)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(
    "name",
    [
        "arc-0-0.2",
        "arc-0.4-1.8",
        "arc-0.6-0.4",
        "sphere-10-0.01",
        "ellipsoid-off-centre",
        "cap-3-best-on-the-cut",
    ],
)
def test_dinkelbach_over_sdps_matches_the_projective_route(name, solver):
    checker = Checker.of(pm.load_problem(CASES[name].problem), Options())
    instance, geometry = checker.gamma(checker.question.setting()), checker.space.arms.geometry
    points = geometry.to_user(geometry.outline(30, np.random.default_rng(0)))
    fast, slow = (
        checker.upper(instance, points, np.ones(30), Request(Goal(relative=1e-6), settings))
        for settings in (Options(), Options(solver=solver, sdp=True))
    )
    assert fast.lower <= slow.upper <= fast.upper * (1 + 1e-5)
    assert fast.lower * (1 - 1e-6) <= slow.lower <= fast.upper


@pytest.mark.parametrize("seed", range(12))
def test_finite_sets_in_other_coordinates(seed):
    rng = np.random.default_rng(seed)
    dim = 2 + seed % 5
    points, theta, change = rng.normal(size=(30, dim)), rng.normal(size=dim), stretch(rng, dim, 1e6)
    epsilon = [0.0, 0.01, 0.3][seed % 3]
    moved = finite(points @ change.T, np.linalg.solve(change.T, theta), epsilon)
    assert solved(moved).tau == pytest.approx(solved(finite(points, theta, epsilon)).tau, rel=2e-6)


@pytest.mark.parametrize("seed", range(12))
def test_ellipsoids_in_other_coordinates(seed):
    rng = np.random.default_rng(seed)
    dim = 2 + seed % 5
    center, theta, change = rng.normal(size=dim), rng.normal(size=dim), stretch(rng, dim, 1e4)
    inverse = np.linalg.inv(change)
    arms = {"kind": "ellipsoid", "matrix": inverse.T @ inverse, "center": change @ center}
    plain = solved(on(shape("ball", dim, center=center), theta))
    assert solved(on(arms, inverse.T @ theta)).tau == pytest.approx(plain.tau, rel=2e-6)


@pytest.mark.parametrize("seed", range(20))
def test_on_caps_the_routes_agree_and_no_sample_beats_the_bounds(seed):
    rng = np.random.default_rng(seed)
    dim, level = 2 + seed % 3, [0.99, 0.5, 0.0, -0.99][seed % 4]
    normal = np.linalg.qr(rng.normal(size=(dim, 1)))[0][:, 0]
    theta = [normal, -normal, *rng.normal(size=(3, dim))][seed % 5]
    problem = on(shape("sphere", dim, {"b": normal, "lower": level}), theta, 0.02)
    best = solved(problem)
    assert solved(problem, method="sdp").tau == pytest.approx(best.tau, rel=2e-6)
    assert len(best.weights) <= dim + 1

    cloud = rng.normal(size=(20_000, dim)) * rng.random((20_000, 1)) + 0.5 * normal
    cloud /= np.linalg.norm(cloud, axis=1, keepdims=True)
    cloud = cloud[cloud @ normal >= level]
    assert plain_gamma(theta, 0.02, best.zeta, best.points, best.weights, cloud) <= best.upper
    witness = best.witnesses[0]
    differences = best.zeta - witness.challengers
    top = witness.nu @ (np.sum(witness.h * differences, axis=1) / (0.02 + differences @ theta))
    prices = (np.vstack([cloud, best.points]) @ witness.h.T) ** 2 @ witness.nu
    assert best.lower <= top**2 / prices.max() <= best.upper * (1 + 1e-5)


@pytest.mark.parametrize("above", [0, 1e-15, 1e-12, 1e-8, 1e-4])
@pytest.mark.parametrize("seed", range(8))
def test_moments_with_all_but_no_weight_off_a_caps_rim_give_points_of_the_cap(seed, above):
    rng, dim = np.random.default_rng(seed), 3 + seed % 4
    points, weights = rng.normal(size=(30, dim)), np.append(above, np.full(29, 1 / 29))
    points[:, 0] = 0
    points *= math.sqrt(0.75) / np.linalg.norm(points, axis=1, keepdims=True)
    points[:, 0], points[0] = 0.5, np.eye(dim)[0]
    turn = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    rows = np.column_stack([np.ones(30), points @ turn]) * np.sqrt(weights)[:, None]

    found, masses = decompose(compress(rows), np.append(-0.5, turn[0]))
    lifted = np.column_stack([np.ones(len(found)), found])
    assert (lifted.T * masses) @ lifted == pytest.approx(rows.T @ rows, abs=1e-12)
    assert masses @ np.abs(np.linalg.norm(found, axis=1) - 1) < 1e-7
    assert masses @ np.maximum(0.5 - found @ turn[0], 0) < 1e-7


def test_a_grid_that_the_time_limit_cut_short_is_not_called_optimal():
    short = pm.reference("lens", time_limit=0)
    assert (short.status, "a grid of only 200 points" in short.reason) == ("bounded", True)
    assert len(short.problem.arms.points) <= 200
