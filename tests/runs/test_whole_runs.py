import itertools
import math
from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.evaluate import evaluate_against
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.designs.runs.search import apportion, count_runs
from pmca_sdp.designs.whole_runs import whole_runs
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.options import Options

solved = cache(pm.solve)


def instance_of(problem):
    checker = Checker.of(pm.load_problem(problem), Options())
    return checker.gamma(checker.question.setting())


def random_arms(seed, count=12):
    rng = np.random.default_rng(seed)
    arms = {"kind": "finite", "points": rng.standard_normal((count, 3))}
    return {"epsilon": 0.3, "theta": rng.standard_normal(3), "arms": arms}


def choose_runs(instance, draft, count, options):
    design = draft.arms, draft.weights, draft.challengers
    return np.repeat(*count_runs(instance, design, count, options), axis=0)


def gamma(instance, points):
    information = instance.information.of(points, np.full(len(points), 1 / len(points)))
    return instance.upper(information, Request(Goal(relative=1e-6), Options())).upper


def best_by_enumeration(instance, count):
    points = instance.arms.geometry.points
    choices = itertools.combinations_with_replacement(range(len(points)), count)
    return min(gamma(instance, points[list(choice)]) for choice in choices)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 17, 1000, 10**9])
def test_apportionment_sums_to_the_count_and_keeps_the_support(count):
    weights = np.array([0.6, 0.3, 0.0999, 0.0001])
    counts = apportion(weights, count)
    assert counts.sum() == count
    assert np.count_nonzero(counts) == min(count, 4)
    assert np.abs(counts - count * weights).max() < 3


@pytest.mark.parametrize(("name", "count"), [("sphere", 3), ("lens", 2), ("mixture", 7)])
def test_few_runs_do_clearly_better_than_naive_rounding(name, count):
    best = solved(name)
    shares = count * best.weights
    naive = np.floor(shares)
    naive[np.argsort(naive - shares)[: count - int(naive.sum())]] += 1
    found = whole_runs(best, count, Options())
    assert found.counts.sum() == count
    assert found.efficiency > 0.8
    for counts in (naive, apportion(best.weights, count)):
        rival = evaluate_against(best, best.points, counts / count, Options())
        assert found.efficiency > rival.efficiency + 0.05


def test_a_saturated_mixture_design_is_good_whichever_optimum_it_starts_from():
    # The optimal weights are not unique here, and rounding them gives from 0.09 to 0.84.
    best = solved("mixture")
    found = whole_runs(best, 6, Options())
    rounded = evaluate_against(best, best.points, apportion(best.weights, 6) / 6, Options())
    assert found.counts.sum() == 6
    assert found.efficiency > max(0.87, rounded.efficiency)


@pytest.mark.parametrize("seed", range(4))
def test_runs_on_a_small_set_come_close_to_the_best_of_all_choices(seed):
    instance = instance_of(random_arms(seed, count=9))
    draft = Exchange(instance).improve(1e-6, Options())
    for count in (3, 4):
        points = choose_runs(instance, draft, count, Options())
        assert gamma(instance, points) <= 1.03 * best_by_enumeration(instance, count)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_added_runs_take_account_of_those_in_hand(seed, count):
    instance = instance_of(random_arms(seed))
    done = instance.arms(instance.arms.geometry.points[:4])
    instance = replace(instance, information=Information(instance.arms, done, count))
    draft = Exchange(instance).improve(1e-6, Options())
    points = choose_runs(instance, draft, count, Options())
    assert len(points) == count
    assert gamma(instance, points) <= 1.01 * best_by_enumeration(instance, count)


@pytest.mark.parametrize("count", [1, 4])
def test_fewer_runs_than_the_rank_each_measure_something_new(count):
    instance = instance_of("reactor")
    points = choose_runs(instance, Exchange(instance).improve(1e-3, Options()), count, Options())
    assert np.linalg.matrix_rank(instance.arms(points), tol=1e-3) == len(points) == count


def test_a_singular_start_is_mended_even_with_no_time_left():
    assert math.isfinite(whole_runs(solved("polytope"), 4, Options.start(time_limit=0)).upper)


def test_a_million_runs_lose_next_to_nothing():
    found = whole_runs(solved("reactor"), 10**6, Options())
    assert found.counts.sum() == 10**6
    assert found.efficiency > 0.997


def test_too_few_runs_are_refused_with_the_least_that_do():
    with pytest.raises(pm.InputError, match=r"least number that can is 6$"):
        whole_runs(solved("mixture"), 5, Options())


def test_separate_targets_can_need_fewer_runs_than_the_rank():
    best = pm.solve(
        {
            "epsilon": 0.1,
            "theta": [0, 1, 0, 0],
            "arms": {"kind": "box", "lower": [0] * 3, "upper": [1] * 3, "features": "affine"},
            "targets": {"kind": "finite", "points": [[2, 0, 0], [3, 0, 0]]},
        }
    )
    assert whole_runs(best, 2, Options()).efficiency > 0.999
    with pytest.raises(pm.InputError, match=r"can is 2$"):
        whole_runs(best, 1, Options())


@pytest.mark.parametrize(
    ("arms", "decimals"),
    [
        ("reactor", 2),
        ("mixture", 4),
        ("lens", 5),
        ("arc", 15),
        ({"kind": "simplex", "dim": 12}, 5),
        ({"kind": "box", "lower": [-1 / 3] * 10, "upper": [0.1 + 0.2] * 10}, 5),
        ({"kind": "box", "lower": [0.3, 1e6], "upper": [0.3, 3e6]}, 1),
    ],
)
def test_clean_settings_are_short_near_and_feasible(arms, decimals):
    declared = pm.arm_set(arms)
    geometry = prepare(declared)
    points = geometry.outline(20, np.random.default_rng(0))
    settings = clean_settings(geometry, declared.factors, points)
    assert max(-Decimal(repr(x)).as_tuple().exponent for x in settings.ravel().tolist()) <= decimals
    assert np.abs(geometry.locate(settings)[0] - points).max() < 1e-2
    for constraint in declared.constraints:
        values = constraint.function(settings)
        assert np.all((constraint.lower - 1e-12 <= values) & (values <= constraint.upper + 1e-12))


def test_a_near_zero_on_a_sphere_becomes_zero():
    geometry = prepare(declared := pm.arm_set("sphere"))
    points = geometry.locate(np.array([[math.sqrt(0.5), math.sqrt(0.5), 3e-9]]))[0]
    assert clean_settings(geometry, declared.factors, points)[0, 2] == 0
