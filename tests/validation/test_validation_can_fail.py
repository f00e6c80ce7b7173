"""Each check fails when a deliberately wrong part takes the place of the right one."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.rules.forecast import planned_runs
from pmca_sdp.rules.projection import project
from validation import (
    certificates,
    convergence,
    corrections,
    dinkelbach,
    discretisation,
    experiments,
    exponent,
    projection,
    recommendation,
    stopping,
)
from validation.support import problems
from validation.support.bench import Bench


class Undrawn(Bench):
    def save(self, figure, name):
        pass


@pytest.fixture
def bench(tmp_path):
    return Undrawn(tmp_path, small=True)


def assert_fail(checks, *claims):
    failed = [check.claim for check in checks if check.failed]
    assert [claim for claim in claims if not any(claim in text for text in failed)] == []


def test_uniform_sampling_does_not_converge(bench):
    schedules = tuple(replace(each, policy="uniform") for each in convergence.SCHEDULES)
    assert_fail(
        convergence.validate(bench, schedules=schedules),
        "pmca-theory: p in",
        "arcs at t",
        *(f"{each.name}: Γ* over the best" for each in schedules),
    )


def test_solvers_that_ignore_the_arcs_ends_disagree(bench, monkeypatch):
    arc, solve = problems.arc(0.2, 0.6), pm.solve
    circle = solve(problems.varied(arc, arms={"kind": "sphere", "dim": 2}))
    monkeypatch.setattr(pm, "reference", lambda problem, size: circle)
    monkeypatch.setattr(pm, "solve", lambda problem, method=None: circle if method else solve(arc))
    checks = convergence.validate(bench, arc, schedules=convergence.SCHEDULES[:1])
    assert_fail(checks, "by the SDP", "by the reference solver")


def test_uniform_sampling_has_its_own_exponent_and_not_the_best(bench):
    checks = exponent.validate(bench, policies={"pmca": "uniform"})
    assert ["τ*" in check.claim for check in checks] == [check.failed for check in checks]
    assert_fail(checks, "upper bound", "lower bound")


def test_the_posterior_without_its_lambda_has_the_wrong_exponent(bench):
    checks = exponent.validate(
        bench,
        policies={"pmca": "pmca", "mvr": "mvr"},
        believe=lambda problem: problems.varied(problem, noise_sd=1),
    )
    assert {check.agrees for check in checks} == {False, None}


class Settled:
    """Explores for ten rounds, and then repeats one arm."""

    def start(self, problem, rng):
        return self

    def ask(self, state):
        return [0.0, 1.0] if state.round <= 10 and state.round % 2 else [1.0, 0.0]


def test_a_rule_that_stops_exploring_leaves_the_recommendation_wrong(bench):
    assert_fail(recommendation.validate(bench, policies={"settled": (Settled(), 0.1)}), "ν in")


def test_a_set_that_is_flat_at_its_best_point_has_another_kappa(bench):
    def on_quartic_ball(problem, reward):
        return np.cbrt(reward.b) / np.sum(np.abs(reward.b) ** (4 / 3)) ** 0.25

    checks = recommendation.validate(
        bench, problems.arc(0.0, 0.6), policies={"u": ("uniform", 0.0)}, greedy=on_quartic_ball
    )
    assert_fail(checks, "κ in")


def test_a_projection_whose_steps_shrink_too_slowly_is_slower(bench):
    def slowly(side, change, target, current, atoms, count, first, last, *rule):
        for i in range(first, last):
            k = int(np.sqrt(i))
            count, _ = project(side, change, target, current, atoms, count, k, k + 1, *rule)
        return count, last

    assert_fail(projection.validate(bench, algorithm=slowly), "p in error")


def test_damped_steps_are_not_superlinear(bench):
    def damped(*arguments, **options):
        found = pm.maximize_ratio(*arguments, **options)
        values = found.value - (found.value - found.iterates[0]) * 0.2 ** np.arange(15)
        return SimpleNamespace(iterates=values, bound=found.bound)

    assert_fail(dinkelbach.validate(bench, method=damped), "most steps from", "order")


def test_a_ratio_method_that_ends_early_fails(bench):
    def hasty(*arguments, **options):
        found = pm.maximize_ratio(*arguments, **options)
        return replace(found, iterates=found.iterates[:2])

    assert_fail(dinkelbach.validate(bench, method=hasty), "largest gap")


def test_a_grid_that_is_never_refined_does_not_converge(bench):
    coarse = pm.reference(discretisation.sphere(3), size=100)
    checks = discretisation.validate(
        bench, discretisation.sphere(3), on_grid=lambda problem, size: coarse
    )
    assert_fail(checks, "error at")


def test_uniform_sampling_in_pmcas_place_loses_the_experiments(bench):
    policies = {"PMCA": "uniform", "MVR": "mvr", "uniform": "pmca"}
    checks = experiments.validate(bench, policies=policies)
    assert_fail(checks, "Figure 1", "Figure 2", "Γ* of MVR", "Γ* of uniform")


@pytest.mark.parametrize("correction", corrections.CORRECTIONS)
def test_the_printed_form_cannot_pass_for_the_corrected_one(bench, correction):
    found = correction(bench, problems.arc(0.2, 0.6))
    swapped = replace(found, printed=found.corrected, corrected=found.printed)
    assert [check.failed for check in swapped.checks()] == [True, True]


def test_broken_promises_and_a_wrong_forecast_fail(bench):
    misused = replace(stopping.standard_trials()[-1], name="misused", promised=True)
    never = SimpleNamespace(should_stop=lambda state, delta: False)
    idle = stopping.Trial("idle", problems.arc(0.2, 0.6), never, cap=10)
    checks = stopping.validate(
        bench,
        trials=[misused, idle],
        forecast=lambda problem, tau, delta: planned_runs(problem, 2 * tau, delta),
    )
    assert_fail(checks, "misused: wrong", "idle: stopped", "median stopping time")


@pytest.mark.parametrize(("wrong", "agrees"), [(50, True), (51, False)])
def test_at_full_size_the_limit_is_delta_itself(wrong, agrees):
    trial = stopping.standard_trials()[0]
    assert stopping.judge(trial, np.ones(stopping.FULL_RUNS), wrong)[0].agrees is agrees


def test_a_guard_that_fades_with_the_rank_is_caught(bench):
    def should_stop(state, delta):
        guard = (1 + np.log(state.round / 20)) ** 3
        return state.runs >= 25 and state.error_probability().upper < delta / guard

    greedy = stopping.crowd_trials([20])[2]
    fading = replace(greedy, rule=SimpleNamespace(should_stop=should_stop))
    measured = [(fading, *stopping.measure(bench, fading, 100))]
    assert_fail(stopping.independent(bench, measured), "as in NumPy")


@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_an_interval_that_is_slightly_false_misses_the_exact_one(bench, factor):
    def solve(problem, time_limit):
        best = pm.solve(problem)
        return replace(
            best, **{key: getattr(best, key) * factor for key in ("lower", "upper", "tau")}
        )

    assert_fail(
        certificates.validate(bench, pm.load_problem("lens"), solve=solve), "false intervals"
    )
