"""Classical designs against known answers, against CVXPY on lists, and against fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from textbook import best_on, exactly, features, powers, value

import pmca_sdp as pm


def cube(dim, terms="quadratic", **more):
    return {"kind": "box", "lower": [-1] * dim, "upper": [1] * dim, "features": terms, **more}


BLEND = {
    "features": "quadratic",
    "mixture": {"components": list("abcde")},
    "factors": {
        "a": {"lower": 0.1, "upper": 0.5},
        "b": {"lower": 0.05, "upper": 0.4},
        "c": {"upper": 0.3},
        "d": {"lower": 0.1, "upper": 0.6},
        "e": {"upper": 0.2},
    },
    "constraints": ["a + b <= 0.7"],
}


def sound(plan, expected=None, rtol=2e-6):
    assert plan.status == "optimal"
    assert pm.verify(plan.to_dict()).verdict == "confirmed"
    if expected is not None:
        assert plan.value == pytest.approx(expected, rel=rtol)


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize(
    ("arms", "name", "c", "expected"),
    [
        (cube(1), "D", None, (27 / 4) ** (1 / 3)),
        (cube(1), "A", None, 8),
        (cube(1), "I", None, 32 / 15),
        (cube(1, "cubic"), "G", None, 4),
        # Hoel and Levine: the square of Chebyshev's polynomial.
        (cube(1, "cubic"), "c", [1, 2, 4, 8], 26**2),
        (cube(3, "interactions"), "I", None, 1 + 3 / 3 + 3 / 9),
        ({"kind": "ball", "dim": 2, "features": "quadratic"}, "G", None, 6),
        ({"kind": "ball", "dim": 5, "radius": 2}, "A", None, 25 / 4),
        ({"kind": "simplex", "dim": 3, "features": ["interactions", "-1"]}, "D", None, 24),
    ],
)
def test_known_values(arms, name, c, expected, method):
    plan = pm.design(arms, name, c, method=method)
    sound(plan, expected)
    assert plan.lower <= expected <= plan.upper
    assert not plan.sampled


def test_the_square_has_its_known_support():
    plan = pm.design(cube(2))
    assert np.abs(plan.points - plan.points.round()).max() < 1e-9
    expected = np.array([0.0962, 0.0802, 0.1458])[
        np.abs(plan.points).sum(axis=1).round().astype(int)
    ]
    assert len(plan.points) == 9
    assert plan.weights == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("arms", "c", "support"),
    [
        (cube(1), [0, 1, 0], [[-1], [1]]),
        (cube(1), [1, 1 / 3, 1 / 9], [[1 / 3]]),
        (cube(2), features([[1, math.pi / 9]], powers(2, 2))[0], [[1, math.pi / 9]]),
        (cube(2), features([[-0.3, math.e / 9]], powers(2, 2))[0], [[-0.3, math.e / 9]]),
        ({"kind": "sphere", "dim": 3, "features": "affine"}, [1, 0.6, 0, 0.8], [[0.6, 0, 0.8]]),
    ],
)
def test_a_singular_design_for_c_has_only_the_points_that_it_needs(arms, c, support):
    plan = pm.design(arms, "c", c)
    sound(plan, 1)
    assert np.array(sorted(plan.points.tolist())) == pytest.approx(np.array(support), abs=1e-9)
    assert plan.round(len(support)).efficiency > 0.9999


@pytest.mark.parametrize("name", "DAIGc")
@pytest.mark.parametrize("extra", ["", "targets", "effort"])
def test_a_list_agrees_with_cvxpy(name, extra):
    rng, terms = np.random.default_rng(len(extra)), powers(2, 2)
    points, c = rng.uniform(-1, 1, (25, 2)), rng.normal(size=6)
    problem = {"arms": {"kind": "finite", "points": points, "features": "quadratic"}}
    rows = targets = features(points, terms)
    if extra == "targets":
        problem["targets"] = {"kind": "finite", "points": rng.uniform(0, 2, (4, 2))}
        targets = features(problem["targets"]["points"], terms)
    if extra == "effort":
        problem |= {"cost": "3 + 2*x1", "noise_scale": "1 + x2^2"}
        rows = rows / (np.sqrt(3 + 2 * points[:, :1]) * (1 + points[:, 1:] ** 2))
    plan = pm.design(problem, name, c if name == "c" else None)
    sound(plan, best_on(name, rows, targets, c), 2e-5)
    assert np.array_equal(points[plan.indices], plan.points)


GRID = np.array(list(itertools.product(np.linspace(-1, 1, 21), repeat=2)))
X, Y = GRID.T
DISC = {"kind": "ball", "center": [0.5, 0.5], "radius": 0.5}
SETS = {
    "cut": (cube(2, constraints=["x1 + x2 <= 1"]), X + Y <= 1 + 1e-9),
    "ring": (cube(2, constraints=["x1^2 + x2^2 >= 0.25"]), X**2 + Y**2 >= 0.25),
    "union": (
        {
            "kind": "union",
            "features": "quadratic",
            "pieces": [DISC, {"kind": "box", "lower": -1, "upper": [0, 0]}],
        },
        ((X - 0.5) ** 2 + (Y - 0.5) ** 2 <= 0.25 + 1e-9) | ((X <= 0) & (Y <= 0)),
    ),
    "steps": (
        {
            "features": "quadratic",
            "factors": {
                "x1": {"lower": -1, "upper": 1, "step": 0.4},
                "x2": {"lower": -1, "upper": 1},
            },
        },
        np.round(10 * X + 10) % 4 == 0,
    ),
}


@pytest.mark.parametrize("name", "DAGc")
@pytest.mark.parametrize("kind", SETS)
def test_a_region_with_costs_is_a_little_better_than_its_grid(kind, name):
    (arms, inside), terms, c = SETS[kind], powers(2, 2), np.arange(6.0)
    plan = pm.design({"arms": arms, "cost": "2 + x1"}, name, c if name == "c" else None, tol=1e-4)
    sound(plan)
    targets = features(GRID[inside], terms)
    grid = best_on(name, targets / np.sqrt(2 + GRID[inside, :1]), targets, c)
    # A grid also has fewer targets, which lowers G.
    assert 0.9 * grid <= plan.lower <= grid * (1.05 if name == "G" else 1 + 1e-6)
    rows, cost = features(plan.points, terms), plan.weights @ (2 + plan.points[:, 0])
    if name == "c":
        # V may be singular, so cᵀV⁻c is taken from its root, as the least |u|² with Rᵀu = c.
        root = rows * np.sqrt(plan.weights / cost)[:, None]
        mix = np.linalg.lstsq(root.T, c)[0]
        assert root.T @ mix == pytest.approx(c, abs=1e-9)
        attained = mix @ mix
    else:
        attained = value(name, (rows.T * plan.weights) @ rows / cost, targets)
    assert attained <= plan.upper * (1 + 1e-9)


@pytest.mark.parametrize("name", "DAc")
@pytest.mark.parametrize(
    ("lower", "upper"), [([150, 1e-6], [200, 3e-6]), ([1000, -5e6], [1001, 1e6])]
)
def test_the_value_is_that_in_the_users_units(name, lower, upper):
    terms, c = powers(2, 2), [1, 2, 3, 4, 5, 6]
    arms = {"kind": "box", "lower": lower, "upper": upper, "features": "quadratic"}
    plan = pm.design(arms, name, c if name == "c" else None)
    sound(plan)
    determinant, inverse = exactly(plan.points, plan.weights, terms)
    truth = {
        "D": float(determinant) ** (-1 / 6),
        "A": np.trace(inverse),
        "c": np.array(c) @ inverse @ c,
    }
    assert plan.lower <= truth[name] <= plan.upper


def test_a_mixture_with_repeated_terms_has_scheffes_design():
    plan = pm.design({"kind": "simplex", "dim": 3, "features": "quadratic"})
    assert plan.weights == pytest.approx(np.full(6, 1 / 6), abs=1e-5)
    rows = features(plan.points, powers(3, 2))
    sound(plan, np.prod(np.linalg.eigvalsh(rows.T @ rows / 6)[-6:]) ** (-1 / 6))


@pytest.mark.parametrize(("arms", "name"), [(BLEND, "D"), (BLEND, "I"), (cube(6), "D")])
def test_large_models_are_optimal(arms, name):
    sound(pm.design(arms, name, tol=1e-4))


def draws(inside, lower, upper, count=400_000):
    from scipy.stats import qmc

    points = qmc.scale(qmc.Sobol(len(lower), seed=0).random_base2(19), lower, upper)
    return points[inside(*points.T)][:count]


LEVELS = {
    "x1": {"levels": [-1, 0.2, 1]},
    "x2": {"lower": 0, "upper": 1},
    "x3": {"lower": 0, "upper": 2},
}


@pytest.mark.parametrize(
    ("targets", "points", "sampled"),
    [
        (
            {"kind": "ball", "dim": 3, "center": 0.2},
            lambda: 0.2 + draws(lambda x, y, z: x * x + y * y + z * z <= 1, [-1] * 3, [1] * 3),
            False,
        ),
        (
            {"kind": "region", "dim": 3, "constraints": ["0.25 <= x1^2 + x2^2 + x3^2 <= 1"]},
            lambda: draws(
                lambda x, y, z: abs(x * x + y * y + z * z - 0.625) <= 0.375, [-1] * 3, [1] * 3
            ),
            False,
        ),
        (
            {"kind": "sphere", "dim": 3},
            lambda: (
                (p := draws(lambda x, y, z: x * x + y * y + z * z <= 1, [-1] * 3, [1] * 3))
                / np.linalg.norm(p, axis=1, keepdims=True)
            ),
            False,
        ),
        (
            {"kind": "ball", "dim": 3, "norm": 1},
            lambda: draws(lambda x, y, z: abs(x) + abs(y) + abs(z) <= 1, [-1] * 3, [1] * 3),
            False,
        ),
        (
            {"kind": "box", "lower": 0, "upper": [1, 1, 2], "constraints": ["x1 + x2 + x3 <= 2"]},
            lambda: draws(lambda x, y, z: x + y + z <= 2, [0] * 3, [1, 1, 2]),
            False,
        ),
        (
            {"kind": "simplex", "dim": 3},
            lambda: np.column_stack(
                [p := draws(lambda x, y: x + y <= 1, [0, 0], [1, 1]), 1 - p.sum(1)]
            ),
            False,
        ),
        (
            {"factors": LEVELS, "constraints": ["x2 <= x3"]},
            lambda: np.column_stack(
                [
                    np.array([-1, 0.2, 1])[
                        (p := draws(lambda x, y, z: y <= z, [0] * 3, [3, 1, 2]))[:, 0].astype(int)
                    ],
                    p[:, 1:],
                ]
            ),
            False,
        ),
        (
            {"kind": "ball", "dim": 3, "constraints": ["x1 >= 0"]},
            lambda: draws(lambda x, y, z: x * x + y * y + z * z <= 1, [0, -1, -1], [1] * 3),
            True,
        ),
    ],
)
def test_i_averages_over_the_targets(targets, points, sampled):
    arms = {"features": "quadratic", "factors": {f"x{k}": {"lower": -1, "upper": 2} for k in "123"}}
    plan, terms = pm.design({"arms": arms, "targets": targets}, "I", tol=1e-5), powers(3, 2)
    assert plan.sampled == sampled
    rows, every = features(plan.points, terms), points()
    every = np.column_stack([every[:, list(term)].prod(axis=1) for term in terms])
    truth = value("I", (rows.T * plan.weights) @ rows + 1e-12 * np.eye(10), every)
    sound(plan, truth, 2e-2 if sampled else 1e-3)


def test_a_stepped_factor_averages_over_its_levels():
    factors = {"x1": {"lower": -1, "upper": 1, "step": 1}, "x2": {"lower": -1, "upper": 1}}
    plan = pm.design({"features": "affine", "factors": factors}, "I")
    assert plan.lower <= 1 + Fraction(2, 3) + Fraction(1, 3) <= plan.upper <= 2.00001


@pytest.mark.parametrize("name", "DAIG")
def test_with_no_time_the_interval_is_valid(name):
    plan, best = pm.design(cube(3), name, time_limit=0), pm.design(cube(3), name)
    assert plan.lower <= best.upper
    assert best.lower <= plan.upper
    assert pm.verify(plan).verdict == "confirmed"


def test_c_keeps_its_digits_far_from_the_origin():
    arms = {"kind": "box", "lower": [1e5], "upper": [1e5 + 2], "features": "quadratic"}
    sound(pm.design(arms, "c", [1, 1e5 + 3, (1e5 + 3) ** 2]), 49)


def test_sampled_moments_of_dependent_terms_are_confirmed():
    constraints = ["x1^2 + x2^2 == 1", "x1 + 2*x2 == 0.5"]
    plan = pm.design(
        {"kind": "region", "dim": 2, "constraints": constraints, "features": "affine"}, "I"
    )
    sound(plan, 2, 1e-2)
