"""Empty, unbounded, flat and disguised sets."""

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.sets.ball import Ball
from pmca_sdp.sets.region.propagation import contract
from pmca_sdp.sets.system import System
from tests.cases import box, region, shape


def refusal(arms):
    with pytest.raises(pm.InputError) as caught:
        prepare(pm.arm_set(arms))
    return str(caught.value)


@pytest.mark.parametrize(
    ("dim", "conflicting", "harmless"),
    [
        (2, ["x1^2 + x2^2 <= -1"], "x1 >= 0"),
        (2, ["x1^2 + x2^2 <= 1", "x1 >= 2"], "x2 <= 7"),
        (2, ["x1^2 + x2^2 <= 1", "(x1 - 3)^2 + x2^2 <= 1"], "x2 <= 7"),
        (2, ["x1^2 + x2^2 == 1", "x1*x2 >= 0.6"], "x1 <= 5"),
        (2, ["x1 + x2 == 1", "x1 + x2 == 2"], "x1 >= 0"),
        (3, ["x1 + x2 >= 1", "x2 + x3 <= 0", "x1 - x3 <= 0.5"], "x3 <= 9"),
        (2, ["-1 <= x1 <= 1", "-1 <= x2 <= 1", "x1^2 + x2^2 >= 2.01"], "x1 + x2 <= 9"),
        (3, ["x1^2 + x2^2 + x3^2 == 1", "x1^2 + x2^2 + x3^2 == 2"], "x1 <= 9"),
    ],
)
def test_an_empty_set_names_the_constraints_that_conflict(dim, conflicting, harmless):
    message = refusal(region(dim, harmless, *conflicting))
    assert message.startswith("arms: the set is empty;")
    assert all(constraint in message for constraint in conflicting)
    assert harmless not in message


@pytest.mark.parametrize(
    ("arms", "names"),
    [
        (region(2), "x1, x2"),
        (region(2, "x1^2 <= 1"), "x2"),
        (region(2, "x1^2 - x2^2 <= 1"), "x1, x2"),
        (region(2, "x1^2 + x2^2 >= 1"), "x1, x2"),
        (region(2, "x2 >= x1^2"), "x1, x2"),
        (region(2, "x1*x2 == 1", "0 <= x1 <= 1"), "x2"),
        (region(2, "x1*x2 <= 1", "x1 >= 0", "x2 >= 0"), "x1, x2"),
        (region(3, "x1 >= 0", "x2 >= 0", "x1 + x2 <= 1", "x3 >= 0"), "x3"),
    ],
)
def test_an_unbounded_set_names_its_variables(arms, names):
    assert refusal(arms).startswith(f"arms: the set is unbounded in {names}, or")


@pytest.mark.parametrize(
    ("arms", "dim"),
    [
        (box([0, 0, 0], 1, "x1 + x2 + x3 <= 1", "x1 + x2 + x3 >= 1"), 2),
        (box([0, 0, 0], 1, "x1 + x2 >= 2"), 1),
        (shape("simplex", 4, "x1 + x2 + x3 >= 1"), 2),
        (region(2, "x1^2 + x2^2 <= 0"), 0),
        (shape("ball", 3, "x1 >= 1"), 0),
        (region(2, "x1^2 + x2^2 <= 25", "(x1 - 6)^2 + (x2 - 8)^2 <= 25"), 0),
        (region(2, "x1^2 + x2^2 >= 100", "(x1 - 3)^2 + (x2 - 4)^2 <= 25"), 0),
        (region(3, "x1^2 + x2^2 <= 25", "3*x1 + 4*x2 >= 25", "0 <= x3 <= 1"), 1),
        (region(2, "x1^2 + x2^2 <= 25", "(x1 - 6)^2 + (x2 - 8)^2 <= 25.000001"), 2),
        (region(2, "x1^2 == 1", "x2^2 == 1", "x1*x2 == 1"), 1),
        (region(3, "x1^2 == 1", "x1*x2 == 0.5", "x2*x3 == 3"), 1),
        (shape("sphere", 3, "(x1 - 0.3)^2 + (x2 - 0.4)^2 + x3^2 == 1"), 2),
        (box([0, 0], 1, "x1*x2 == 0"), 2),
        (region(2, "0.25 <= x1^2 + x2^2 <= 1", "x2 >= 0.1"), 2),
        (shape("simplex", 25), 24),
    ],
)
def test_implied_equalities_are_found_and_samples_are_feasible(arms, dim):
    declared = pm.arm_set(arms)
    geometry = prepare(declared)
    assert geometry.dim == dim
    points = geometry.to_user(geometry.sample(200, np.random.default_rng(0)))
    assert points.shape == (200, declared.dim)
    for constraint in declared.constraints:
        values = constraint.function(points)
        assert constraint.lower - 1e-10 <= values.min() <= values.max() <= constraint.upper + 1e-10


@pytest.mark.parametrize(
    "arms",
    [
        region(3, "2*x1^2 + x1*x2 + x2^2 + 4*x3^2 - x1 == 3"),
        region(2, "x1^2 + x2^2 <= 1", "x1^2 + x2^2 >= 1", "x1 >= 0.2", "x1 >= -0.5"),
        box([-2, -2], 2, "x1^2 + x2^2 <= 1"),
        shape("sphere", 4, "x1 + x2 + x3 + x4 == 1"),
        shape("sphere", 3, "(x1 - 1)^2 + x2^2 + x3^2 == 1"),
    ],
)
def test_a_ball_is_recognised_in_disguise(arms):
    assert isinstance(prepare(pm.arm_set(arms)), Ball)


def test_propagation_loses_no_feasible_point():
    rng = np.random.default_rng(0)
    for trial in range(300):
        dim = 1 + trial % 4
        z = np.column_stack([np.ones(2000), rng.uniform(-1, 1, (2000, dim))])
        grams = rng.normal(size=(2, dim + 1, dim + 1)) * (rng.random((2, dim + 1, dim + 1)) < 0.5)
        grams, rows = grams + grams.swapaxes(1, 2), rng.normal(size=(1, dim + 1))
        grams[:, 0, 0] -= grams @ z[0] @ z[0] - 1e-12
        rows[:, 0] -= rows @ z[0] - 1e-12
        inside = (np.einsum("ki,gij,kj->kg", z, grams, z).min(axis=1) >= 0) & (z @ rows[0] >= 0)
        ends = np.where(rng.random((2, dim)) < 0.2, np.inf, 1.0)
        lower, upper = contract(System(rows, grams, np.zeros(1), np.zeros(2)), -ends[0], ends[1])
        assert np.all((lower <= z[inside, 1:]) & (z[inside, 1:] <= upper))


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_near_duplicates_reduce_without_losing_the_moments(rank):
    rng = np.random.default_rng(rank)
    features = np.repeat(rng.standard_normal((60, rank)), 2, axis=0)
    features += 1e-9 * rng.standard_normal(features.shape)
    weights = rng.dirichlet(np.full(120, 0.3))
    fewer = reduce_support(features, weights)
    assert fewer.min() >= 0
    assert np.count_nonzero(fewer) <= rank * (rank + 1) // 2 + 1
    assert fewer.sum() == pytest.approx(1, abs=1e-9)
    assert (features.T * fewer) @ features == pytest.approx(
        (features.T * weights) @ features, abs=1e-8
    )


def test_a_reduced_support_keeps_the_moments():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(700, 4)), rng.dirichlet(np.ones(700))
    fewer = reduce_support(features, weights)
    assert fewer.min() >= 0
    assert np.count_nonzero(fewer) <= 11
    assert fewer.sum() == pytest.approx(1)
    assert (features.T * fewer) @ features == pytest.approx((features.T * weights) @ features)
