"""A set from CVXPY constraints holds the points at which CVXPY finds them met."""

import cvxpy as cp
import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.problem.sets import satisfied

M = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, 0.2], [0.0, 0.2, 3.0]])
WIDE = np.array([[1.0, -2.0, 0.5], [0.3, 0.0, 1.0]])
TAKEN = {
    "matrix": lambda x: WIDE @ x <= [0.5, 0.2],
    "sum": lambda x: cp.sum(x[1:]) / 2 >= x[0] - 0.1,
    "squares": lambda x: cp.sum_squares(WIDE @ x - 0.2) <= 1,
    "hole": lambda x: cp.sum_squares(x) >= 0.7,
    "form": lambda x: cp.quad_form(x - 0.1, M) + x[0] <= 1.5,
    "indefinite": lambda x: x @ np.diag([1, -1, 0.5]) @ x <= 0.1,
    "product": lambda x: x[0] * x[1] >= -0.1,
    "each": lambda x: cp.square(x - [0, 0.3, 0]) + cp.multiply(x, x[::-1]) <= [0.3, 0.5, 0.9],
    "norm": lambda x: 2 * cp.norm(x - 0.2) <= 1.8,
    "outside": lambda x: cp.norm(x) >= 0.9,
    "cone": lambda x: cp.norm(x[:2]) <= x[2] + 0.5,
    "soc": lambda x: cp.SOC(x[2] + 0.5, x[:2]),
    "norm1": lambda x: cp.norm1(WIDE @ x) + x[0] <= 1,
    "norm_inf": lambda x: cp.norm_inf(M @ x) <= 1.5,
    "abs": lambda x: cp.abs(x - 0.1) <= [0.5, 0.9, 0.7],
    "max": lambda x: cp.max(cp.abs(x)) <= 0.7,
    "min": lambda x: cp.min(x) + cp.minimum(x[0], 0.2) >= -0.8,
    "pos": lambda x: cp.sum(cp.pos(x)) <= 0.6,
    "three axes": lambda x: (
        cp.sum(cp.reshape(cp.hstack([x, 2 * x, -x, x]), (2, 3, 2), "F"), 0)[1, 0] <= 0.3
    ),
    "stacked": lambda x: cp.vstack([x, 2 * x[::-1]]) <= np.array([[1, 0.5, 1], [0.2, 1, 2]]),
    "infinite": lambda x: x <= [0.1, np.inf, 0.5],
}


@pytest.mark.parametrize("name", TAKEN)
def test_the_same_points_are_inside(name):
    x, points = cp.Variable(3), np.random.default_rng(0).uniform(-1, 1, (150, 3))
    constraint, met = TAKEN[name](x), []
    arms = pm.arm_set(x, [x >= -1, x <= 1, constraint])
    assert x.value is None
    for point in points:
        x.value = point
        met.append(bool(np.max(constraint.violation()) <= 1e-12))
    assert 5 < sum(met) < 145
    assert np.all([satisfied(each, points) for each in arms.constraints], axis=0).tolist() == met


def test_it_solves_and_is_stored_like_any_set():
    x = cp.Variable(3)
    arms = pm.arm_set(x, [cp.sum_squares(x) == 1], variables=["a", "flow rate", "c"])
    best = pm.solve({"epsilon": 0.01, "theta": [1, 0, 0], "arms": arms})
    assert best.lower <= 109.9353283 <= best.upper
    assert pm.load_result(best.to_dict()).problem.arms.variables == ("a", "flow rate", "c")
    assert pm.prove(best).upper == pytest.approx(109.9353283, rel=1e-5)


def test_the_sign_and_the_bounds_of_the_variable_count():
    x = cp.Variable(2, nonneg=True)
    assert pm.maximize_quadratic(
        pm.arm_set(x, [cp.sum(x) <= 1]), None, [-1, 2]
    ).value == pytest.approx(2)
    x = cp.Variable(2, bounds=[-1, 3])
    assert pm.maximize_quadratic(pm.arm_set(x, []), None, [-1, 2]).value == pytest.approx(7)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: cp.exp(x[0]) <= 2, "exp"),
        (lambda x: x[0] ** 3 <= 1, "because of"),
        (lambda x: cp.square(cp.square(x[0])) <= 1, "not affine"),
        (lambda x: cp.norm(x, 3) <= 1, "because of"),
        (lambda x: 1 / x[0] <= 2, "because of"),
        (lambda x: cp.norm1(x) >= 1, "union"),
        (lambda x: cp.norm(x) + cp.norm(x - 1) <= 3, "stand alone"),
        (lambda x: x[0] <= cp.Variable(name="t"), "another variable, t"),
        (lambda x: x[0] <= cp.Parameter(name="p", value=2.0), "parameter p; give its `.value`"),
        (lambda x: cp.quad_over_lin(x, 0) <= 1, "divides by 0"),
        (lambda x: cp.diag(x) >> 0, "only CVXPY's"),
    ],
)
def test_a_constraint_that_cannot_be_taken_is_named(build, cause):
    x = cp.Variable(2, name="x")
    with pytest.raises(
        pm.InputError, match=rf"(?s)^constraints\[1\] \(.*x.*cannot be taken.*{cause}"
    ):
        pm.arm_set(x, [cp.abs(x) <= 1, build(x)])


def test_whole_numbers_are_sent_to_factors():
    with pytest.raises(pm.InputError, match="cannot be integer; for levels, declare `factors`"):
        pm.arm_set(cp.Variable(2, integer=True), [])


def recurrence(x):
    state = x
    for _ in range(150):
        state = 0.9 * state + 0.1 * x[::-1]
    return state[0] <= 0.5


@pytest.mark.parametrize(
    "build",
    [
        lambda x: cp.upper_tri(cp.vstack([x, 2 * x])) <= 0.5,
        lambda x: cp.real(x[1]) <= 0.5,
        recurrence,
    ],
)
def test_whatever_cvxpy_makes_of_a_constraint_it_is_taken_rightly_or_named(build):
    x = cp.Variable(2)
    constraint, point = build(x), np.array([0.3, 0.9])
    try:
        arms = pm.arm_set(x, [constraint])
    except pm.InputError as error:
        cause = str(error)
    else:
        x.value, cause = point, "constraints[0]"
        assert satisfied(arms.constraints[0], point[None])[0] == constraint.value()
    assert cause.startswith("constraints[0]")


def test_a_name_with_a_raised_dot_is_no_product():
    x = cp.Variable(3)
    arms = pm.arm_set(x, [x >= 0, x <= [1, 2, 3]], variables=["a", "b", "a·b"])
    assert pm.maximize_quadratic(arms, None, [0, 0, 1]).value == pytest.approx(3)
