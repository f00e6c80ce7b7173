"""`maximize` and `minimize` on formulas and CVXPY expressions, against answers worked by hand."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import pmca_sdp as pm
from tests.cases import DATA, box, region, shape

BALL, PLANE = shape("ball", 3), region(2)


def assert_optimum(found, expected):
    assert (found.status, found.reason) == ("optimal", None)
    assert found.lower - 1e-9 <= expected <= found.upper + 1e-9
    assert found.value == pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize(
    ("formula", "arms", "least", "most"),
    [
        ("x1*x2 - x3^2", BALL, -1, 0.5),
        ("x1*x2*x3", BALL, -(3**-1.5), 3**-1.5),
        ("x1^4 + x2^4", shape("sphere", 2), 0.5, 1),
        ("x1 / (x1^2 + 1)", box([-3], [3]), -0.5, 0.5),
        ("1 + x1/(x2 - 2)", box([0, 0], [1, 1]), 0, 1),
        ("(x1 - 10000)^4 - (x1 - 10000)^2", box([9999], [10001]), -0.25, 0),
        ("(x1^2 - 1) / (x1^2 + 1)", box([-1], [1]), -1, 0),
        ("x1*x2*(x1^2 + x2^2 - 1)", shape("sphere", 2), 0, 0),
        ("7", BALL, 7, 7),
    ],
)
def test_formulas(formula, arms, least, most, method):
    assert_optimum(pm.minimize(formula, arms, method=method), least)
    assert_optimum(pm.maximize(formula, arms, method=method), most)


@pytest.mark.parametrize(
    ("formula", "arms", "least"),
    [
        ("(x1 - 3)^2 + (x2 + 1e4)^2 + 2", PLANE, 2),
        ("x1^2 + x2^2", region(2, "x1*x2 >= 1"), 2),
        ("x1^2 + x2^2", region(2, "x1 + x2 == 1000"), 500_000),
        ("x2", region(2, "x2 >= x1^2 - 2*x1"), -1),
        ("x1^4 + x2^4 - 4*x1*x2", PLANE, -2),
    ],
)
def test_a_coercive_objective_on_an_unbounded_set(formula, arms, least):
    assert_optimum(pm.minimize(formula, arms), least)


@pytest.mark.parametrize(
    ("objective", "arms", "words"),
    [
        ("x1^2 - x2^2", PLANE, "was not proved to worsen"),
        ("x1^5", BALL, "degree"),
        ("x1 + y", BALL, "y"),
        ("1 / x1", BALL, "denominator: must be positive"),
        ("x1^3 / (x2 + 2)", BALL, "objective"),
        (BALL, "x1", "the objective first"),
        (np.eye(2), BALL, r"three parts \(A, b, c\)"),
    ],
)
def test_bad_input_is_named(objective, arms, words):
    with pytest.raises(pm.InputError, match=words):
        pm.minimize(objective, arms)


def test_cvxpy_variables_get_their_values():
    x, y = cp.Variable(2), cp.Variable(nonneg=True)
    objective = cp.quad_form(x, np.diag([1.0, -1.0])) + y
    top = pm.maximize(objective, [cp.norm(x) <= 2, x[0] >= -1, y <= 3 - x[1]])
    assert_optimum(top, 7.125)
    assert objective.value == pytest.approx(top.value)
    assert x.value[1] == pytest.approx(-0.25, abs=1e-4)


def test_cvxpy_booleans_and_ratios():
    z = cp.Variable(4, boolean=True)
    assert_optimum(pm.maximize(z[0] * z[1] * 5 + z @ [1, 1, 3, 2], [cp.sum(z) <= 2]), 7)
    assert z.value.tolist() == [1, 1, 0, 0]
    t = cp.Variable(bounds=[1, 4])
    assert_optimum(pm.minimize((cp.square(t) + 4) / t, []), 4)
    with pytest.raises(pm.InputError, match="cannot be integer"):
        pm.maximize(cp.Variable(integer=True), [])
    with pytest.raises(pm.InputError, match="objective"):
        pm.maximize(cp.exp(t), [])


def test_sparse_matrices_give_what_dense_ones_do():
    A = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(6, 6))
    side = {"A": sparse.eye_array(6), "upper": 1}
    top = pm.minimize((A.tocsr(), None, 0), region(6, side))
    assert_optimum(top, np.linalg.eigvalsh(A.toarray())[0])


def test_a_start_is_kept_when_there_is_no_time():
    rng = np.random.default_rng(0)
    corner = rng.choice([-1.0, 1.0], 60)
    arms = box([-1] * 60, [1] * 60)
    top = pm.maximize((np.outer(corner, corner), corner, 0), arms, start=corner, time_limit=0)
    assert top.value == pytest.approx(3660)
    assert top.bound >= 3660


def test_multipliers_are_those_of_the_constraints_as_typed():
    """At (0.6, 0.8), the gradient (0, 1) is 0.625·∇‖x‖² − 0.75·∇x1."""
    top = pm.maximize("x2", region(2, "x1^2 + x2^2 <= 1", "0.6 <= x1 <= 5", "x2 <= 9"))
    assert top.multipliers == pytest.approx([0.625, -0.75, 0], abs=1e-4)
    assert top.relaxation == pytest.approx(0.8)
    assert top.relaxation >= 0.8
    assert top.moments == pytest.approx(np.outer([1, 0.6, 0.8], [1, 0.6, 0.8]), abs=1e-4)


def test_no_multipliers_bound_a_convex_objective_on_a_box():
    top = pm.maximize("x1^2 + x2^2", box([-1, -1], [2, 2]))
    assert (top.value, top.relaxation, top.multipliers, top.moments) == (8, np.inf, None, None)


def test_samples_lie_in_their_set():
    arms = pm.arm_set(shape("sphere", 3, "x1 >= 0.5"))
    points = arms.sample(50, seed=1)
    assert np.linalg.norm(points, axis=1) == pytest.approx(1)
    assert points[:, 0].min() >= 0.5
    assert np.array_equal(points, arms.sample(50, seed=1))
    assert points[0] in arms
    assert [0, 1, 0] not in arms


@pytest.mark.parametrize(
    "objective", ["x1*x2*x3", "(x1 + x2^2) / (2 + x3)", (np.diag([1.0, -2, 3]), [1, 0, 0], 2)]
)
@pytest.mark.parametrize("call", [pm.maximize, pm.minimize])
def test_a_saved_result_is_verified_and_proved(call, objective, tmp_path):
    found = call(objective, BALL)
    found.save(path := tmp_path / "top.json")
    loaded = pm.load_result(path)
    assert loaded.to_dict() == found.to_dict()
    assert pm.verify(path).verdict == "confirmed"
    proof = pm.prove(loaded)
    assert proof.lower <= found.value + 1e-12
    assert found.value - 1e-12 <= proof.upper
    assert proof.upper - proof.lower < 1e-5
    assert pm.check(proof).verdict == "proved"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"point": [1, 1, 0]}, "outside the set"),
        ({"value": 0.4}, "the point's value"),
        ({"bound": 0.6}, "wider than"),
        ({"point": [0, 0, 0], "value": 0, "bound": 0}, "beyond the bound"),
    ],
)
def test_a_changed_result_is_refuted(change, words, tmp_path):
    stored = pm.maximize("x1*x2 - x3^2", BALL).to_dict() | change
    Path(path := tmp_path / "top.json").write_text(json.dumps(stored))
    found = pm.verify(path)
    assert found.verdict == "refuted"
    assert words in found.reason


def test_a_stored_minimum_still_opens():
    found = pm.load_result(DATA / "minimum-format-2.json")
    assert (found.goal, found.value) == ("minimize", pytest.approx(-0.5))
    assert pm.verify(found).verdict == "confirmed"


def test_a_coercive_quartic_that_is_short_of_time_is_not_called_unbounded():
    formula = " + ".join(f"x{k}^4 - x{k}^2" for k in range(1, 9))
    with pytest.raises(pm.InputError, match="the time ran out before the objective was proved"):
        pm.minimize(formula, {"kind": "region", "dim": 8}, time_limit=0)
