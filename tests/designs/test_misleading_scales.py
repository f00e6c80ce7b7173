"""Sets whose description misleads about their scale, and checks that no frame decides a result."""

import math
from dataclasses import replace

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.designs.counterexamples import counterexamples
from pmca_sdp.oracles.prepare import preparation
from pmca_sdp.problem.options import Options
from tests.cases import CASES, box, finite, on, region, shape

RECIPE = "(x1 - 0.6)^2 + (x2 - 0.3)^2 + (x3 - 0.1)^2"
QUARTER, DISC = 8.843881, 6.45604
#: Each τ* is from a fine grid on the plainly typed set.
KNOWN = {
    "a disc in a huge box": (box([0, 0], 1e8, "x1^2 + x2^2 <= 1"), QUARTER),
    "an interval in a huge box": (box([0, 0], [1e8, 1], "(x1 - 3)^2 <= 1"), 6.25),
    "a ball in a huge disc": (shape("ball", 2, "(x1 - 1e8)^2 + x2^2 <= 4e16"), DISC),
    "an arc in a huge box": (shape("sphere", 2, "0 <= x1 <= 1e9", "0 <= x2 <= 1e9"), QUARTER),
    "a hole far away": (shape("ball", 2, "(x1 - 1e8)^2 + (x2 - 1e8)^2 >= 1"), DISC),
}
PROBLEMS = {name: (on(arms, [1, 0.5], 0.1), tau) for name, (arms, tau) in KNOWN.items()} | {
    "a simplex with huge bounds": (
        on(shape("simplex", 3, "x1 <= 1e20", "x2 <= 1e20", "x3 <= 1e20"), [1, 0.5, 0], 0.1),
        12.08134,
    ),
    "near a recipe": (on(shape("simplex", 3, f"{RECIPE} <= 0.01"), [1, 2, 4], 0.02), 167.9428),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_misleading_description_gives_the_true_tau(name):
    problem, tau = PROBLEMS[name]
    best = pm.solve(problem)
    assert (best.status, pm.verify(best).verdict) == ("optimal", "confirmed")
    assert best.tau == pytest.approx(tau, rel=1e-5)


@pytest.mark.parametrize(
    ("arms", "A", "b", "maximum"),
    [
        (shape("simplex", 3, f"{RECIPE} >= 0.01"), -np.eye(3), [1.2, 0.6, 0.2], 0.45),
        (box([0, 0], 1e8, "x1*x2 >= 1"), None, [-1, -1], -2),
    ],
)
def test_a_misleading_description_gives_the_true_maximum(arms, A, b, maximum):
    top = pm.maximize_quadratic(arms, A, b)
    assert top.status == "optimal"
    assert top.value == pytest.approx(maximum, rel=1e-6)
    assert top.bound >= maximum


def test_a_cap_beside_a_lone_point_is_not_refuted():
    sides = "x1^2 + x2^2 <= 1", "(x1 + 1)*(x1 - 0.999999523162841796875) >= 0"
    theta = np.array([-13, -11, -1, 0]) / 1024
    best = pm.solve(on(region(2, *sides, features="interactions"), theta, 1 / 256), time_limit=2)
    assert best.zeta.tolist() == [-1, 0]
    assert pm.verify(best, time_limit=2).verdict != "refuted"


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (finite([[1, 0], [1, 1], [0.9, 0.1], [-1e17, 1e17]], [1, 0], 0.1), "rank .* in doubt"),
        (on(shape("ball", 2), [1e-79, 5e-80], 1e-80), "beyond the range of floating point"),
    ],
)
def test_what_floats_cannot_resolve_is_refused(problem, message):
    with pytest.raises(pm.InputError, match=message):
        pm.solve(problem)


def test_a_small_positive_denominator_is_accepted():
    top = pm.maximize_ratio(shape("ball", 2), (None, None, 1), (None, [1, 0], 1 + 2.0**-25))
    assert top.value == pytest.approx(2.0**25, rel=1e-5)
    assert top.bound >= 2.0**25


SETS = [
    ["x1^2 + x2^2 <= 1", "x1 >= 0.2"],
    ["x1^2 + x2^2 == 1", "x1 >= 0", "x2 >= 0"],
    ["x1^2 + x2^2 <= 1", "(x1 - 1)^2 + x2^2 <= 1"],
    ["0 <= x1 <= 1", "0 <= x2 <= 1", "x1 + x2 <= 1.5"],
    ["0 <= x1 <= 1", "0 <= x2 <= 1", "x1*x2 >= 0.1"],
    ["0.25 <= x1^2 + x2^2 <= 1", "x2 >= 0.1"],
    ["x1 + x2 <= 1", "x1 + x2 >= 1", "x1 >= 0", "x2 >= 0"],
    ["x2 == x1^2", "x2 <= 1"],
]


def redundant(rng):
    """A constraint that holds wherever |x1| and |x2| are at most 1."""
    far, (a, b) = 10 ** rng.uniform(0.7, 20), rng.uniform(-1, 1, 2).round(3)
    return rng.choice(
        [
            f"{-far} <= x{rng.integers(1, 3)} <= {far}",
            f"{a}*x1 + {b}*x2 <= {far}",
            f"x1^2 + x2^2 <= {far}",
            f"(x1 - {far})^2 + x2^2 <= {4 * far**2}",
            f"(x1 - {far})^2 + (x2 + {far})^2 >= 1",
            f"x1*x2 >= {-far}",
            f"{far}*x1^2 + {a * far}*x2 <= {3 * far}",
            f"{a / far}*x1 + x2^2/{far} <= {3 / far}",
        ]
    )


@pytest.mark.parametrize("seed", range(32))
def test_neither_redundant_constraints_nor_their_order_change_an_answer(seed):
    rng = np.random.default_rng(seed)
    plain, theta, A = SETS[seed % len(SETS)], rng.normal(size=2), rng.normal(size=(2, 2))
    more = [*plain, *(redundant(rng) for _ in range(rng.integers(1, 4)))]
    first, second = (region(2, *sides) for sides in (plain, rng.permutation(more).tolist()))
    results = [pm.solve(on(arms, theta, 0.1), tol=1e-5) for arms in (first, second)]
    maxima = [pm.maximize_quadratic(arms, A, theta) for arms in (first, second)]
    assert {each.status for each in (*results, *maxima)} == {"optimal"}
    assert results[1].tau == pytest.approx(results[0].tau, rel=1e-4)
    assert maxima[1].value == pytest.approx(maxima[0].value, abs=1e-5)


@pytest.mark.parametrize("width", [1e-3, 1e-7, 1e-11, 1e-14])
def test_a_thin_lens_is_never_taken_for_a_point(width):
    arms = region(2, "x1^2 + x2^2 <= 1", f"(x1 - 2 + {width})^2 + x2^2 <= 1")
    top = pm.maximize_quadratic(arms, None, [0, 1], time_limit=2)
    assert top.value * (1 - 1e-4) <= math.sqrt(width * (1 - width / 4)) <= top.bound


@pytest.mark.parametrize("width", [1e-15, 1e-40])
def test_a_lens_thinner_than_rounding_is_refused(width):
    arms = region(2, "x1^2 + x2^2 <= 1", f"(x1 - 2 + {width})^2 + x2^2 <= 1")
    with pytest.raises(pm.InputError, match="arms: rounding decides"):
        pm.maximize_quadratic(arms, None, [0, 1], time_limit=2)


WRONG = {
    "ζ is not ε-optimal": (shape("ball", 2), shape("ball", 2, radius=0.5), [1, 0]),
    "does not reach": (box([0, 0], 1), box([0, 0.9], 1), [1, 0.1]),
    "breaks a constraint": (shape("ball", 2), shape("ball", 2, radius=1.001), [1, 0]),
}


@pytest.mark.parametrize("reason", WRONG)
def test_verify_refutes_a_result_that_a_wrongly_prepared_set_would_confirm(reason, monkeypatch):
    typed, prepared, theta = WRONG[reason]
    wrong = preparation.prepare(pm.arm_set(prepared))
    monkeypatch.setattr(preparation, "_explained", lambda *arguments: wrong)
    best = pm.solve(on(typed, theta, 0.1))
    check = pm.verify(best)
    assert (best.status, check.verdict) == ("optimal", "refuted")
    assert reason in check.reason


def test_an_arm_left_out_of_the_price_is_a_counterexample():
    targets = {"kind": "finite", "points": np.eye(2)}
    best = pm.solve(on(shape("ball", 2), [1, 0], targets=targets))
    wider = pm.load_problem(on(shape("ball", 2, radius=1.1), [1, 0], targets=targets))
    assert "the witness proves at most" in next(
        counterexamples(replace(best, problem=wider), Options())
    )


@pytest.mark.parametrize("name", ["lens", "surface-1", "mixture-3"])
def test_a_true_result_has_no_counterexample(name):
    assert list(counterexamples(pm.solve(CASES[name].problem), Options())) == []


@pytest.mark.parametrize("cut", [[], [{"b": np.ones(150), "upper": 50}]])
def test_a_large_box_gets_a_valid_interval_without_time(cut):
    best = pm.solve(on(box([0] * 150, 1, *cut), -np.ones(150), 0.5), time_limit=0.5)
    # With ζ = 0, the 150 axes are challengers, and no arm is longer than √150.
    assert best.upper >= 1 / 1.5**2
    assert best.lower <= 150**2 / 1.5**2
    assert pm.verify(best, time_limit=1).verdict != "refuted"


def test_a_polygon_of_many_sides_is_nearly_a_disc():
    angles = np.linspace(0, math.tau, 2000, endpoint=False)
    sides = [{"b": [math.cos(t), math.sin(t)], "upper": 1} for t in angles]
    assert pm.solve(on(region(2, *sides), [1, 0.5], 0.1)).tau == pytest.approx(DISC, rel=1e-3)
