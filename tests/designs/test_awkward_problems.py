"""Degenerate, badly scaled and curved problems, each beside a plain one with the same τ*."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize

import pmca_sdp as pm
from pmca_sdp.problem.algebra.terms import preset_size
from tests.cases import CASES, box, expand, finite, on, plain_gamma, region, shape, sphere

AFFINE, QUADRATIC = {"features": "affine"}, {"features": "quadratic"}
CIRCLE, PARABOLA = CASES["sphere-2-0.01"].tau, CASES["surface-1"].tau
TRIANGLE = finite(np.eye(3), [1, 0.8, 0.1], 0.05)
#: Two independent arms, 1 apart, at ε = 0.05.
PAIR = 4 / 1.05**2


def solved(problem, **options):
    best = pm.solve(problem, **options)
    assert best.status == "optimal"
    assert pm.verify(best).verdict == "confirmed"
    return best


def listed(points, response, features):
    return on({"kind": "finite", "points": points, "features": features}, response)


SAME = {
    "subspace": (finite([[1, 0, 1], [0, 1, 1]], [2, 1, -1], 0.05), PAIR),
    "repeated arms": (finite([[1, 0], [1, 0], [0, 1], [0, 1]], [1, 0], 0), 4),
    "θ = 0, two arms": (finite(np.eye(2), [0, 0], 0.1), 400),
    "θ = 0, a sphere": (on(shape("sphere", 3), [0, 0, 0], 0.1), (1 + math.sqrt(3)) ** 2 * 100),
    "minimise": (sphere(2, 0.01) | {"goal": "minimize"}, CIRCLE),
    "minimise a surface": (
        on(box([-1], [1], **QUADRATIC), [0, -0.6, 1], goal="minimize"),
        PARABOLA,
    ),
    "a ball in one dimension": (on(shape("ball", 1), [1]), 4 / 2.05**2),
    "a sphere in one dimension": (on(shape("sphere", 1), [1]), 4 / 2.05**2),
    "a circle cut by a line": (on(shape("sphere", 2, "x1 + x2 == 1"), [1, 0]), PAIR),
    "a sphere cut by a plane": (
        on(shape("sphere", 3, "x1 + x2 + x3 == 0"), [0.5**0.5, -(0.5**0.5), 0], 0.01),
        CIRCLE,
    ),
    "two inequalities": (
        on(box([0] * 3, 1, "x1 + x2 + x3 <= 1", "x1 + x2 + x3 >= 1"), [1, 0.8, 0.1]),
        TRIANGLE,
    ),
    "a face of a box": (on(box([0] * 3, 1, "x1 + x2 >= 2"), [5, 5, 1]), PAIR),
    "tight everywhere": (on(shape("simplex", 4, "x1 + x2 + x3 >= 1"), [1, 0.8, 0.1, 9]), TRIANGLE),
    "a mixture with an intercept": (on(shape("simplex", 3, **AFFINE), [7, 1, 0.8, 0.1]), TRIANGLE),
    "a fixed product": (on(region(2, "x1^2 == 1", "x1*x2 == 0.5"), [0.5, 1]), 4 / 2.05**2),
    "two segments": (
        on(region(3, "x1^2 == 1", "x1*x2 == -2", "-1 <= x3 <= 1", **QUADRATIC), "x1 + x3 - x3^2"),
        on(region(2, "x1^2 == 1", "-1 <= x2 <= 1", **QUADRATIC), "x1 + x2 - x2^2"),
    ),
    "binary variables": (
        on(region(3, "x1^2 == x1", "x2^2 == x2", "x3^2 == x3", **QUADRATIC), "x1 + x2*x3/2 - x3/4"),
        listed(list(itertools.product([0, 1], repeat=3)), "x1 + x2*x3/2 - x3/4", "interactions"),
    ),
    "tangent cylinders": (
        on(region(3, "x1^2 + x2^2 <= 25", "(x1 - 6)^2 + (x2 - 8)^2 <= 25", "0 <= x3 <= 1"), "x3"),
        PAIR,
    ),
    "a crescent": (
        on(shape("ball", 2, "(x1 - 0.5)^2 + x2^2 >= 0.25"), [0.6, 0.8], 0.01),
        CIRCLE,
    ),
    "a crescent's cusp": (
        on(shape("ball", 2, "(x1 - 0.5)^2 + x2^2 >= 0.25"), [1, 0], 0.01),
        CIRCLE,
    ),
    "two edges": (
        on(box([0, 0], 1, "x1*x2 == 0", **AFFINE), [0, 1, 0.5]),
        listed([[0, 0], [1, 0], [0, 1]], [0, 1, 0.5], "affine"),
    ),
    "a parabola": (on(box([-1, 0], 1, "x2 == x1^2", **AFFINE), [0, 0.6, -1]), PARABOLA),
    "narrow beside wide": (
        on(
            box([0.001, 100], [0.005, 150], **QUADRATIC),
            "-((x1 - 0.0035)/0.002)^2 - ((x2 - 120)/25)^2",
        ),
        on(box([-1, -1], 1, **QUADRATIC), "-(x1 - 0.25)^2 - (x2 + 0.2)^2"),
    ),
    "a mixture beside a wide factor": (
        on(
            box([0, 0, 1000], [1, 1, 2000], "x1 + x2 == 1", **QUADRATIC),
            "4*x1*x2 - ((x3 - 1400)/500)^2",
        ),
        on(box([-1, -1], 1, **QUADRATIC), "-x1^2 - (x2 + 0.2)^2"),
    ),
    "raw units": (on(box([1999], [2001], **QUADRATIC), "-(x1 - 2000.3)^2"), PARABOLA),
    "a far centre": (
        on(shape("sphere", 2, center=[1e6, -1e6], **AFFINE), [0, 1, 0], 0.01),
        on(shape("sphere", 2, **AFFINE), [0, 1, 0], 0.01),
    ),
    "tiny units": (on(shape("sphere", 2, radius=1e-20), [1e20, 0], 0.01), CIRCLE),
    "huge units": (on(box([-1e20], [1e20], **QUADRATIC), [0, 0.6e-20, -1e-40]), PARABOLA),
    "a huge ε": (finite(np.eye(2), [1, 0], 1e30), 4e-60),
    "a tiny ε on a finite set": (finite(np.eye(2), [1, 0], 1e-14), 4),
    "a tiny ε on a box": (on(box([0, 0], 1), [1, 0.5], 1e-12), on(box([0, 0], 1), [1, 0.5], 0)),
    "a thin strip": (on(box([0, 0], 1, "0 <= x1 - x2 <= 1e-8", **AFFINE), [0, 1, 0.5]), 1600),
    "a large simplex": (on(shape("simplex", 26), np.eye(26)[0]), 36 / 1.05**2),
}


@pytest.mark.parametrize("name", SAME)
def test_same_value_as_the_plain_problem(name):
    problem, plain = SAME[name]
    expected = pm.solve(plain).tau if isinstance(plain, dict) else plain
    assert solved(problem).tau == pytest.approx(expected, rel=2e-6, abs=0)


@pytest.mark.parametrize(
    "problem",
    [
        finite([[1, 2]], [1, 0], 0.1),
        finite([[0, 0]], [1, 0], 0.1),
        finite([[0, 0], [0, 0]], [0, 0], 0),
        on(box([1, 2], [1, 2], **QUADRATIC), "x1^2"),
        on({"kind": "arc", "start": 1, "stop": 1}, [1, 0]),
        on(region(2, "x1^2 + x2^2 >= 1", "(x1 - 0.5)^2 + x2^2 <= 0.25"), [1, 1]),
    ],
)
def test_a_single_arm_needs_no_runs(problem):
    best = solved(problem)
    assert best.tau == 0
    assert best.points.tolist() == [best.zeta.tolist()]


@pytest.mark.parametrize("features", ["interactions", "quadratic"])
@pytest.mark.parametrize(
    "arms",
    [
        shape("sphere", 2),
        shape("ball", 2),
        {"kind": "arc", "start": 0, "stop": 2},
        region(2, "0.25 <= x1^2 + x2^2 <= 1"),
        shape("simplex", 3, "x1 >= 0.1", "x2 <= 0.6", "x3 >= 0.05"),
        shape("simplex", 4),
        box([-1] * 3, 1, "x1^2 + x2^2 <= 1"),
    ],
    ids=["circle", "disc", "arc", "ring", "bounded mixture", "mixture of four", "cylinder"],
)
def test_curved_features_agree_with_a_grid(arms, features):
    arms = arms | {"features": features}
    theta = np.random.default_rng(3).normal(size=preset_size(features, pm.arm_set(arms).dim))
    best = solved(on(arms, theta, 0.2))
    grid = pm.reference(on(arms, theta, 0.2), size=10_000)
    assert best.tau == pytest.approx(grid.tau, rel=1e-2)


def test_a_box_of_five_factors():
    reward = "0.4*x1*x2 - (x1 - 0.2)^2 - (x2 + 0.3)^2 - 2*x3^2 - (x4 - 0.5)^2 - 1.5*(x5 + 0.1)^2"
    best = solved(on(box([-1] * 5, 1, **QUADRATIC), reward, 0.1), tol=1e-4)
    zeta, arms = expand("quadratic", best.zeta), expand("quadratic", best.points)

    def loss(x):
        rival = expand("quadratic", x[None])
        return -plain_gamma(best.problem.theta, 0.1, zeta, arms, best.weights, rival)

    starts = np.random.default_rng(0).uniform(-1, 1, (10, 5))
    seen = max(-minimize(loss, start, bounds=[(-1, 1)] * 5).fun for start in starts)
    assert best.lower <= seen <= best.upper


def test_a_box_in_sixteen_dimensions():
    theta = np.random.default_rng(0).normal(size=17)
    best = solved(on(box([0] * 16, 1, **AFFINE), theta, 0.1))
    corners = (np.arange(2**16)[:, None] >> np.arange(16)) & 1
    zeta, arms, rivals = (expand("affine", x) for x in (best.zeta, best.points, corners))
    seen = plain_gamma(theta, 0.1, zeta, arms, best.weights, rivals)
    assert best.lower <= seen <= best.upper


@pytest.mark.parametrize(
    "arms",
    [
        box([0, 0], 1, "0 <= x1 - x2 <= 1e-12", **AFFINE),
        box([0, 0], 1, "0 <= x1 - x2 <= 1e-7", **QUADRATIC),
        region(2, "1 <= x1^2 + x2^2 <= 1.00000000001", **QUADRATIC),
        {"kind": "finite", "points": [[0, 0], [1, 1], [1, 1 - 1e-12]]},
    ],
)
def test_a_direction_near_rounding_is_refused_and_not_dropped(arms):
    with pytest.raises(pm.InputError, match="arms: the rank of the features is in doubt"):
        pm.solve(on(arms, "x1"))


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (on(shape("ball", 2, "x1 >= 2"), [1, 0]), "arms: the set is empty"),
        (on(region(2, "x1^2 <= 1"), [1, 0]), "arms: the set is unbounded in x2"),
        (
            on(shape("ball", 2), [1, 0], targets=region(2, "x1 >= 0")),
            "targets: the set is unbounded",
        ),
        (on(shape("ball", 2), [1, 0, 0]), "theta: .*2"),
        (on(shape("ball", 2), [1, math.nan]), "theta.*NaN"),
        ({"epsilon": 0.1, "arms": shape("ball", 2)}, "theta: this needs the true response"),
        (sphere(2, -0.1), "epsilon: .*negative"),
        (sphere(2, 0.0), "epsilon: at 0, τ\\* is infinite"),
        (sphere(2, 1e-15), "epsilon: 1e-15 is lost in the rounding"),
        (finite([[1, 0], [1, 1], [0, 0]], [1, 0], 0), "epsilon: at 0.* tie with"),
        (on(box([0, 0], 1), [1, 0], 0), "epsilon: at 0.* tie with"),
        (sphere(2, 0.1) | {"recommendation": [0.5, 0]}, "recommendation: .* outside the set"),
        (sphere(2, 0.1) | {"recommendation": [0, 1]}, "recommendation: .* not ε-optimal"),
        (finite(np.eye(2), [1, 0], 0, recommendation=[0, 1]), "recommendation: .* not ε-optimal"),
        (finite(np.eye(2), [1, 0], 1, recommendation=[0, 1]), "recommendation: .* not ε-optimal"),
        (
            finite([[1, 0]], [1, 0], 0.1, targets={"kind": "finite", "points": np.eye(2)}),
            "targets: they differ in a direction that no run",
        ),
    ],
)
def test_bad_problems_name_the_key_and_the_cause(problem, message):
    with pytest.raises(pm.InputError, match=message):
        pm.solve(problem)


def test_a_box_with_too_many_corners_to_list():
    theta = np.append(0.0, np.linspace(0.5, 2, 19))
    best = pm.solve(on(box([0] * 19, 1, **AFFINE), theta, 0.1), tol=1e-3)
    assert best.status == "optimal"
    corners = (np.arange(2**19)[:, None] >> np.arange(19)) & 1
    zeta, arms, rivals = (expand("affine", x) for x in (best.zeta, best.points, corners))
    assert best.lower <= plain_gamma(theta, 0.1, zeta, arms, best.weights, rivals) <= best.upper


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_interactions_on_a_box_need_only_its_corners(epsilon):
    rng = np.random.default_rng(0)
    lower, upper = rng.uniform(-2, 0, 5), rng.uniform(1, 3, 5)
    corners = np.where((np.arange(32)[:, None] >> np.arange(5)) & 1, upper, lower)
    points = np.vstack([corners, rng.uniform(lower, upper, (2000, 5))])
    problem = {"epsilon": epsilon, "theta": rng.standard_normal(16)}
    box, cloud = (
        pm.solve({**problem, "arms": {**arms, "features": "interactions"}})
        for arms in (
            {"kind": "box", "lower": lower, "upper": upper},
            {"kind": "finite", "points": points},
        )
    )
    assert (box.status, pm.verify(box).verdict) == ("optimal", "confirmed")
    assert box.tau == pytest.approx(cloud.tau, rel=2e-6)


def test_a_sphere_in_one_dimension_is_its_two_points():
    arms = {"kind": "sphere", "dim": 1, "center": [1], "radius": 2}
    best = pm.solve({"epsilon": 0, "theta": [2.0], "arms": arms})
    assert (best.status, pm.verify(best).verdict) == ("optimal", "confirmed")
    assert best.points == pytest.approx(np.array([[3.0]]))
    assert best.tau == pytest.approx(1 / 36)
