"""The routes for many dimensions, against enumeration, SCIP, and the Shor relaxation in CVXPY."""

import itertools

import cvxpy as cp
import numpy as np
import pytest

import pmca_sdp as pm
from benchmarks import alternatives, instances
from benchmarks.scip import scip_maximum
from tests.cases import box, region
from validation.support import random_programs


def heights(points, A, b):
    return np.sum(points @ A * points, axis=-1) + points @ b


@pytest.mark.parametrize(("dim", "count"), [(10, 3), (20, 5), (20, 10)])
def test_with_no_time_the_bound_on_ellipsoids_is_already_shors(dim, count):
    arms, A, b = instances.ellipsoids(dim, count)
    shor = alternatives.shor_by_cvxpy(arms, A, b)
    top = pm.maximize_quadratic(arms, A, b, time_limit=0)
    assert 0 < top.value <= top.bound <= shor * (1 + 1e-6)
    assert top.relaxation == pytest.approx(shor, rel=1e-6)
    assert all(heights(top.point, s["A"], s["b"]) <= 1 + 1e-12 for s in arms["constraints"])


def test_branching_closes_shors_gap_on_five_ellipsoids():
    top = pm.maximize_quadratic(*instances.ellipsoids(20, 5))
    assert (top.status, top.route, top.reason) == (
        "optimal",
        "Lagrange relaxation, branching",
        None,
    )
    assert top.relaxation > 1.01 * top.bound


def test_bilinear_sides_in_a_box_close_by_splitting_the_box():
    rng, sides = np.random.default_rng(14), []
    for _ in range(5):
        square = np.zeros((14, 14))
        for _ in range(3):
            square[tuple(rng.choice(14, 2, replace=False))] = rng.normal()
        sides.append({"A": square + square.T, "b": 0.3 * rng.normal(size=14), "upper": 0.3})
    arms = {"kind": "box", "lower": [-1] * 14, "upper": [1] * 14, "constraints": sides}
    top = pm.maximize_quadratic(arms, None, slope := rng.normal(size=14))
    assert top.status == "optimal"
    assert top.value == pytest.approx(scip_maximum(arms, np.zeros((14, 14)), slope, 60)[0], 1e-5)


@pytest.mark.parametrize("seed", range(8, 32))
def test_no_other_search_beats_a_bound(seed):
    program = random_programs.program(seed)
    best = program.searched()
    for tol in (0.03, 1e-6):
        top = pm.maximize(*program.posed(), tol=tol)
        x = (top.point - program.shift) / program.scale
        assert top.status == "optimal"
        assert top.bound >= best - 1e-7 * abs(best)
        assert program.violation(x) < 1e-9
        assert program.value(x) == pytest.approx(top.value, rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_polytope_agrees_with_scip(seed):
    rng = np.random.default_rng(seed)
    sides = [{"b": rng.normal(size=12), "upper": 0.5} for _ in range(4)]
    sides.append({"b": np.ones(12), "lower": 4, "upper": 4})
    arms, (A, b) = box([0] * 12, [1] * 12, *sides), rng.normal(size=(2, 12, 12))
    top = pm.maximize_quadratic(arms, A, b[0])
    assert top.status == "optimal"
    assert top.route.startswith("doubly nonnegative relaxation")
    assert top.value == pytest.approx(scip_maximum(arms, A, b[0])[0], rel=1e-5)


def test_a_simplex_gives_the_clique_number():
    """Motzkin and Straus: the maximum is 1 − 1/ω. The complement of a cycle of 21 has ω = 10."""
    apart = np.abs(np.subtract.outer(np.arange(21), np.arange(21)))
    top = pm.maximize_quadratic({"kind": "simplex", "dim": 21}, 1.0 * ((apart > 1) & (apart < 20)))
    assert top.value == pytest.approx(0.9)
    assert top.bound >= 0.9


def test_max_cut_is_that_of_enumeration():
    arms, A, b = instances.max_cut(18)
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=18)))
    top = pm.maximize_quadratic(arms, A, b)
    assert top.status == "optimal"
    assert set(top.point) == {-1, 1}
    assert top.value == heights(signs, A, b).max() <= top.bound


def test_the_cvxpy_route_stays_the_reference():
    for program in (
        instances.ellipsoids(6, 3),
        (box([0] * 14, [1] * 14), *instances.objective(14)),
    ):
        quick, reference = (pm.maximize_quadratic(*program, method=m) for m in ("auto", "sdp"))
        assert quick.route != reference.route
        assert "moment" in reference.route
        assert quick.value == pytest.approx(reference.value, rel=1e-6)


def test_an_open_interval_says_why():
    top = pm.maximize_quadratic(*instances.max_cut(50), time_limit=0)
    assert top.status == "bounded"
    assert "time_limit" in top.reason
    assert top.value <= 365 <= top.bound


def test_tau_on_ellipsoids_in_twenty_dimensions():
    best = pm.solve(instances.on_ellipsoids(20, 2), tol=0.02)
    assert (best.status, best.reason) == ("optimal", None)
    assert "Lagrange" in best.route
    assert pm.verify(best).verdict == "confirmed"


def test_a_set_that_only_a_sum_of_its_sides_bounds():
    arms = region(2, "2*x1^2 - x2^2 <= 1", "2*x2^2 - x1^2 <= 1")
    assert pm.maximize("x1 + x2", arms).value == pytest.approx(2)


@pytest.mark.parametrize(("dim", "sums_to_one"), [(30, False), (90, True)])
def test_least_squares_on_the_orthant_and_on_a_simplex(dim, sums_to_one):
    rng, x = np.random.default_rng(dim), cp.Variable(dim)
    loss = cp.sum_squares(rng.normal(size=(200, dim)) @ x - rng.normal(size=200))
    constraints = [x >= 0, *[cp.sum(x) == 1] * sums_to_one]
    least = cp.Problem(cp.Minimize(loss), constraints).solve("CLARABEL")
    found = pm.minimize(loss, constraints)
    assert (found.status, found.route) == ("optimal", "Lagrange relaxation")
    assert found.value == pytest.approx(least, rel=1e-6)


def test_a_large_polyhedron_is_told_to_be_unbounded_only_if_it_is():
    orthant = [f"x{k} >= 0" for k in range(1, 13)]
    with pytest.raises(pm.InputError, match="unbounded"):
        pm.maximize("x1", region(12, *orthant))
    # No single side bounds a variable here, but their sum does.
    cycle = [f"x{k} <= 1 + 0.999*x{k % 12 + 1}" for k in range(1, 13)]
    assert pm.maximize("x1", region(12, *orthant, *cycle)).value == pytest.approx(1000)
