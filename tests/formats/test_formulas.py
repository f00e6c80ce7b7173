import math
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmca_sdp as pm
from pmca_sdp.formats.problem import features, formulas
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Factors
from tests.cases import expand

XY = ("x", "y")


def parse_constraints(text, names, key):
    return formulas.parse_constraints(text, Factors(map(Factor, names)), key)


def parse_reward(text, names, preset):
    arms = pm.arm_set({"kind": "ball", "variables": names, "features": preset})
    return features.parse_reward(text, arms)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2 + 2*y**2", 41),
        ("2^3^2 – x/2/3", 511.5),
        ("2^-1*x - -y", 6.5),
        ("(x - y)*(x + y) − 4^0.5", -18),
        ("x^0 + 1e-1*y\n + .5", 2),
    ],
)
def test_arithmetic(text, value):
    theta, reward = parse_reward(text, XY, "quadratic")
    point = np.array([3.0, 5.0])
    assert reward(point) == pytest.approx(value)
    assert theta @ expand("quadratic", point) == pytest.approx(value)


def test_chains_and_constant_comparisons():
    (shell,) = parse_constraints("1 >= x^2 + y^2 >= 0.25", XY, "c")
    assert (shell.lower, shell.upper) == (0.25, 1)
    first, second = parse_constraints("0 <= x <= y + 2", XY, "c")
    assert (first.lower, first.upper, first.function.A) == (0, math.inf, None)
    assert (second.function.b.tolist(), second.upper) == ([1, -1], 2)
    assert parse_constraints("0.1*x + 0.2*x == 0.3*x", XY, "c") == []


def test_far_centres_keep_their_digits():
    (disc,) = parse_constraints("(x - 1e9)^2 + y^2 <= 1e-3", XY, "c")
    assert (disc.function.origin.tolist(), disc.upper) == ([1e9, 0], 1e-3)
    _, tilted = parse_reward("8 - (x - 1e7)^2 - (x - 1e7 + y - 2020.5)^2", XY, "quadratic")
    assert tilted(np.array([1e7 + 0.5, 2020.5])) == pytest.approx(7.5, abs=1e-13)
    _, flat = parse_reward("1 + x + 1e-12*x^2", XY, "quadratic")
    assert not flat.origin.any()


def test_any_name():
    names = ("lambda", "температура", "A.F ratio", "x²", "x2", "गति")
    text = "lambda + 2*температура + 3*`A.F ratio` + 4*x² + 5*x2 + 6*गति"
    assert parse_reward(text, names, "linear")[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_long_sum_is_flat():
    names = tuple(f"x{i}" for i in range(1000))
    text = " + ".join(f"{name}^2 + {name} - {name} + 0" for name in names) + " <= 1"
    (ball,) = parse_constraints(text, names, "c")
    assert np.array_equal(ball.function.A, np.eye(1000))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x < 1", "write `<=`"),
        ("x = 1", "write `==`"),
        ("2x <= 1", "write `*`"),
        ("x*y*x <= 1", "degree is above two"),
        ("xx <= 1", "did you mean `x`"),
        ("x² <= 1", "write `x^2`"),
        ("9^9^9^9 <= x", "exponent is beyond"),
        ("1/x <= 1", "divides by a variable"),
        ("x/0 <= 1", "divides by zero"),
        ("abs(x) <= 1", "no functions"),
        ("__import__('os') <= 1", "not a variable"),
        ("x + y", "needs a comparison"),
        ("2 <= x <= 1", "empty"),
        ("x - x >= 1", "empty"),
        ("(x <= 1", "inside brackets"),
        pytest.param("-" * 50_000 + "x <= 1", "nested", id="signs"),
        pytest.param("1*" * 50_000 + "x <= 1", "nested", id="products"),
    ],
)
def test_messages(text, cause):
    with pytest.raises(InputError, match=f"^key .*{re.escape(cause)}"):
        parse_constraints(text, XY, "key")


@pytest.mark.parametrize(
    ("text", "enough"), [("1 + x", "affine"), ("x*y", "interactions"), ("y^2", "quadratic")]
)
def test_a_reward_outside_the_span_names_the_features_it_needs(text, enough):
    with pytest.raises(InputError, match=f'features = "{enough}"'):
        parse_reward(text, XY, "linear")


ATOMS = st.sampled_from(["x", "y", "0", "2", "0.1", "1e59", "1e-320", "1e999", "999"])
EXPRESSIONS = st.recursive(
    ATOMS, lambda e: st.tuples(e, st.sampled_from("+-*/^"), e).map(lambda t: f"({''.join(t)})")
)
NOISE = st.lists(ATOMS | st.sampled_from([*"+-*/^()`= ", "<="]) | st.text(max_size=2)).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(EXPRESSIONS | NOISE, EXPRESSIONS)
def test_fuzzed_formulas_give_finite_constraints_or_an_input_error(left, right):
    with suppress(InputError):
        for constraint in parse_constraints(f"{left} <= {right}", XY, "c"):
            assert np.isfinite(constraint.function(np.ones(2)))
