"""Whole runs at distinct settings, against every subset."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import pmca_sdp as pm
from pmca_sdp.cli.app import run

COMPOUNDS = np.array(
    [
        [3.35, 72.32],
        [3.33, 40.45],
        [3.91, 66.7],
        [2.46, 68.72],
        [3.36, 64.41],
        [3.03, 68.2],
        [2.26, 57.56],
        [2.52, 68.98],
        [3.04, 55.61],
        [2.22, 56.14],
        [3.01, 55.87],
        [4.29, 75.1],
        [0.29, 31.66],
        [2.83, 53.67],
        [3.21, 63.26],
        [5.12, 43.32],
        [2.62, 90.64],
        [3.65, 69.95],
    ]
)
ARMS = {"kind": "finite", "features": "quadratic", "points": COMPOUNDS}


def quadratic(points):
    a, b = points.T
    return np.column_stack([a**0, a, b, a * a, a * b, b * b])


def log_determinants(points, subsets):
    rows = quadratic(points)[np.array(list(subsets))]
    return np.linalg.slogdet(rows.mT @ rows)[1]


def log_determinant(points):
    return log_determinants(points, [range(len(points))])[0]


@pytest.mark.parametrize("count", [6, 10, 15, 18])
def test_the_best_subset_of_a_list_is_found(count):
    whole = pm.design({"arms": ARMS}).round(count, repeats=False)
    assert whole.counts.tolist() == [1] * count
    best = log_determinants(COMPOUNDS, combinations(range(18), count)).max()
    assert log_determinant(whole.points) == pytest.approx(best, abs=1e-6)


def test_existing_runs_are_not_repeated():
    made = COMPOUNDS[[1, 11, 12, 15, 16]]
    whole = pm.design({"arms": ARMS}, existing=made).round(5, repeats=False)
    left = sorted(set(range(18)) - {1, 11, 12, 15, 16})
    subsets = ([1, 11, 12, 15, 16, *more] for more in combinations(left, 5))
    both = np.vstack([made, whole.points])
    assert len(np.unique(both, axis=0)) == 10
    assert log_determinant(both) == pytest.approx(log_determinants(COMPOUNDS, subsets).max())
    with pytest.raises(pm.InputError, match="13 distinct settings besides those of the existing"):
        pm.design({"arms": ARMS}, existing=made).round(14, repeats=False)


def test_levels_inside_the_range_are_used_once_the_corners_are():
    factors = {name: {"levels": [0, 1, 2, 3]} for name in "ab"}
    whole = pm.design({"arms": {"features": "affine", "factors": factors}}).round(12, repeats=False)
    edge = {point for point in product(range(4), repeat=2) if {0, 3} & set(point)}
    assert set(map(tuple, whole.points)) == edge


@pytest.mark.parametrize("name", ["arc", "reactor", "catalysts", "mixture"])
def test_runs_for_the_best_setting_are_distinct_on_any_set(name):
    best = pm.solve(name, tol=1e-3)
    whole = best.round(16, repeats=False)
    assert whole.counts.tolist() == [1] * 16
    assert pdist(whole.points / np.ptp(whole.points, axis=0)).min() > 0.005
    assert all(point in best.problem.arms for point in whole.points)
    assert whole.efficiency > 0.6


def test_too_few_settings_and_a_flag_without_runs_are_refused(capsys):
    assert run(["design", "finite", "--runs", "4", "--no-repeats"]) == 2
    assert "the arms have 3 distinct settings" in capsys.readouterr().err
    assert run(["solve", "finite", "--no-repeats"]) == 2
    assert "needs --runs" in capsys.readouterr().err
    assert run(["solve", "finite", "--runs", "3", "--no-repeats"]) == 0
    assert "3 runs at 3 settings" in capsys.readouterr().out
