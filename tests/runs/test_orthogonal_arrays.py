"""Whole runs are an orthogonal array where one of the usual kinds exists."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.designs.runs.matrices import conference, field, hadamard
from pmca_sdp.designs.runs.orthogonal import orthogonal_array


def is_orthogonal(rows):
    for first, second in combinations(np.asarray(rows).T, 2):
        pairs = Counter(zip(first, second, strict=True))
        if len(pairs) != len(set(first)) * len(set(second)) or len(set(pairs.values())) > 1:
            return False
    return True


def factorial(levels, features="affine"):
    factors = {
        f"f{k}": {"levels": [-1, 1] if size == 2 else list("abcdefg"[:size])}
        for k, size in enumerate(levels)
    }
    return {"arms": {"features": features, "factors": factors}}


@pytest.mark.parametrize("order", [2, 3, 4, 8, 9, 25, 27])
def test_a_field_distributes_and_has_inverses(order):
    sums, products = field(order)
    x, y, z = np.indices([order] * 3)
    assert (products[x, sums[y, z]] == sums[products[x, y], products[x, z]]).all()
    assert (np.sort(products[1:], axis=1) == np.arange(order)).all()


@pytest.mark.parametrize("order", [4, 12, 20, 28, 36, 40, 52, 100])
def test_hadamard_and_conference_matrices_are_orthogonal(order):
    signs = hadamard(order)
    assert (np.abs(signs) == 1).all()
    assert (signs.T @ signs == order * np.eye(order)).all()
    if (matrix := conference(order)) is not None:
        assert (matrix.T @ matrix == (order - 1) * np.eye(order)).all()


@pytest.mark.parametrize(
    ("runs", "levels"),
    [
        *((runs, {2: runs - 1}) for runs in range(4, 92, 4)),
        (9, {3: 4}),
        (16, {4: 2, 2: 9}),
        (18, {6: 1, 3: 6}),
        (24, {3: 1, 4: 1, 2: 3}),
        (25, {5: 6}),
        (32, {2: 1, 4: 9}),
        (36, {2: 11, 3: 12}),
        (50, {2: 1, 5: 11}),
        (54, {2: 1, 3: 25}),
        (6, {1: 1, 2: 1, 3: 1}),
    ],
)
def test_the_tabulated_arrays_are_built(runs, levels):
    levels = tuple(Counter(levels).elements())
    array = orthogonal_array(runs, levels)
    assert array.shape == (runs, len(levels))
    assert tuple(array.max(axis=0) + 1) == levels
    assert is_orthogonal(array)


@pytest.mark.parametrize(("runs", "levels"), [(10, (2, 2)), (8, (2,) * 8), (36, (6,) * 4)])
def test_there_is_no_array_where_none_exists(runs, levels):
    assert orthogonal_array(runs, levels) is None


@pytest.mark.parametrize(
    ("runs", "factors", "resolution"), [(8, 4, 4), (16, 5, 5), (16, 8, 4), (24, 12, 4), (64, 8, 5)]
)
def test_spare_columns_buy_the_highest_resolution(runs, factors, resolution):
    signs = 2 * orthogonal_array(runs, (2,) * factors) - 1
    for size in range(1, resolution):
        assert not any(
            signs[:, word].prod(axis=1).sum() for word in combinations(range(factors), size)
        )


@pytest.mark.parametrize(
    ("levels", "runs"),
    [([2] * 15, 16), ([2] * 17, 20), ([2] * 19, 20), ([2] + [3] * 7, 18), ([2] * 11, 36)],
)
def test_whole_runs_lose_nothing_where_an_array_exists(levels, runs):
    whole = pm.design(factorial(levels)).round(runs)
    rows = np.repeat(whole.points, whole.counts, axis=0)
    assert len(rows) == runs
    assert is_orthogonal(rows)
    assert whole.efficiency > 1 - 1e-5


def test_the_array_serves_the_worst_prediction_too():
    assert pm.design(factorial([2] + [3] * 7), "G").round(18).efficiency > 1 - 1e-5


def test_a_continuous_box_gets_its_array_in_its_own_units():
    arms = {"kind": "box", "features": "affine", "lower": [10] * 11, "upper": [25] * 11}
    whole = pm.design({"arms": arms}).round(12)
    assert set(whole.points.ravel()) == {10, 25}
    assert is_orthogonal(whole.points)


def test_one_run_over_an_array_has_the_best_known_determinant():
    # Ehlich's bound for n ≡ 1 mod 4 and p columns is (n − 1)^(p − 1)·(n − 1 + p).
    whole = pm.design(factorial([2] * 15)).round(17)
    rows = np.column_stack([np.ones(17), np.repeat(whole.points, whole.counts, axis=0)])
    assert np.linalg.det(rows.T @ rows) == pytest.approx(16.0**15 * 32)
