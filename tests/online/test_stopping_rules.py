"""The error probability's bounds, and the rules that stop on them."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import pmca_sdp as pm
from pmca_sdp.numerics import tails
from pmca_sdp.oracles.region.oracle import RegionOracle
from pmca_sdp.rules.forecast import planned_runs
from tests.cases import expand, least_delta


def replayed(name, rounds, **changes):
    """A learner that has seen a simulation's runs, for a variant of its problem."""
    run = pm.simulate(name, rounds=rounds, seed=1)
    learner = pm.Learner(pm.load_problem(name).to_dict() | changes)
    for x, y in zip(run.points, run.rewards, strict=True):
        learner.tell(x, y)
    return learner


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("name", ["arc", "cap", "lens", "simplex", "finite", "targets", "reactor"])
def test_the_bounds_enclose_a_monte_carlo_estimate(name, known):
    problem = pm.load_problem(name)
    rounds = max(12, int(3 * problem.noise_sd**2 * pm.solve(name).tau))
    noise_sd = problem.noise_sd if known else None
    learner = replayed(name, rounds, noise_sd=noise_sd)
    state, rng = learner.state, np.random.default_rng(0)
    values, vectors = np.linalg.eigh(state.covariance)
    draws = rng.standard_normal((20_000, len(values))) * np.sqrt(np.abs(values)) @ vectors.T
    if not known:
        dof = rounds - len(values)
        draws /= np.sqrt(rng.chisquare(dof, (len(draws), 1)) / dof)
    targets = pm.reference(name, size=2000).problem.targets.points
    leads = expand(problem.arms.features, targets) - expand(
        problem.arms.features, learner.recommend()
    )
    sign = 1 if problem.goal == "maximize" else -1
    estimate = np.mean((sign * (state.mean + draws) @ leads.T).max(axis=1) > problem.epsilon)
    error, doubt = learner.error_probability(), 4 * math.sqrt(max(estimate, 1e-4) / len(draws))
    assert 0 < error.lower <= estimate + doubt
    assert estimate - doubt <= error.upper


def test_two_arms_have_the_exact_probability():
    learner = pm.Learner(
        {"epsilon": 0.1, "noise_sd": 1, "arms": {"kind": "finite", "points": np.eye(2)}}
    )
    for _ in range(8):
        learner.tell([1, 0], 1.0)
        learner.tell([0, 1], 0.2)
    error, exact = learner.error_probability(), stats.norm.sf(0.9 / 0.5)
    assert error.lower <= exact <= error.upper
    assert error.upper == pytest.approx(error.lower, rel=1e-9)


def test_the_logarithms_outlast_underflow():
    error = replayed("arc", 5000, noise_sd=0.01).error_probability()
    assert error.upper == 0
    assert -math.inf < error.log_lower <= error.log_upper < -1e4
    assert error.log_upper == pytest.approx(error.log_lower, rel=1e-3)


@pytest.mark.parametrize("dof", [math.inf, 300, 5000])
@pytest.mark.parametrize("dim", [1, 2, 9])
@pytest.mark.parametrize("radius", [3.0, 35.0, 45.0, 400.0])
def test_tails_match_an_integral_of_the_density(radius, dim, dof):
    law = stats.chi2(dim) if math.isinf(dof) else stats.f(dim, dof, scale=dim)
    start = law.logpdf(radius**2)
    rate = (start - law.logpdf(radius**2 + 1)) or 1.0
    rest = integrate.quad(
        lambda s: math.exp(law.logpdf(radius**2 + s / abs(rate)) - start), 0, 200
    )[0]
    exact = start + math.log(rest / abs(rate))
    assert exact - 1e-6 <= tails.log_beyond_ball(radius, dim, dof) <= exact + 0.01
    if dim == 1:
        low, high = (tails.log_beyond_plane(np.array([radius]), dof, side)[0] for side in (-1, 1))
        assert exact - 0.01 <= low + math.log(2) <= exact + 1e-6
        assert exact - 1e-6 <= high + math.log(2) <= exact + 0.01


@pytest.mark.parametrize("stopping", ["guarded", "posterior", "covering", "anytime"])
def test_each_rule_keeps_its_promise_with_theta_from_the_prior(stopping):
    rng, wrong = np.random.default_rng(0), 0
    arms = pm.arm_set({"kind": "sphere", "dim": 2})
    for seed in range(100):
        theta = rng.standard_normal(2)
        problem = {
            "epsilon": 0.1,
            "noise_sd": 0.3,
            "prior": "standard",
            "theta": theta,
            "arms": arms,
        }
        run = pm.simulate(problem, stopping=stopping, delta=0.05, seed=seed, checkpoints=[])
        assert run.stopped_at
        wrong += theta @ run.recommendation < np.linalg.norm(theta) - 0.1
    assert wrong <= 5


def test_the_rules_stop_in_order_of_their_caution():
    problem = pm.load_problem("arc").to_dict() | {"prior": "standard", "noise_sd": 0.3}
    rules = ["posterior", "guarded", "covering", pm.Anytime(radius=10)]
    times = [pm.simulate(problem, stopping=rule, delta=0.05).stopped_at for rule in rules]
    assert times == sorted(set(times))


@pytest.mark.parametrize("name", ["arc", "lens", "simplex"])
def test_the_screen_never_hides_a_stop_that_the_bound_allows(name):
    run, learner = pm.simulate(name, rounds=25, seed=2), pm.Learner(name, stopping="posterior")
    for t, (x, y) in enumerate(zip(run.points, run.rewards, strict=True)):
        learner.tell(x, y)
        if t % 4 == 0 and 0 < (upper := learner.error_probability().upper) < 0.9:
            assert learner.should_stop(upper * 1.001)
            assert not learner.should_stop(upper * 0.999)


@pytest.mark.parametrize("noise_sd", [None, 1e-3])
def test_the_default_rule_waits_for_five_runs_to_spare(noise_sd):
    problem = {
        "epsilon": 0.1,
        "noise_sd": noise_sd,
        "arms": {"kind": "finite", "points": np.eye(2)},
    }
    learner, rng = pm.Learner(problem), np.random.default_rng(0)
    while not learner.should_stop():
        x = learner.ask()
        learner.tell(x, 100 * x[0] + 1e-3 * rng.standard_normal())
    assert learner.state.runs == 7


def test_no_rule_stops_without_a_certificate(monkeypatch):
    run, learner = pm.simulate("lens", delta=0.05), pm.Learner("lens")
    proves = RegionOracle.maximize
    monkeypatch.setattr(RegionOracle, "maximize", lambda *given: proves(*given).bounded_by(np.inf))
    for x, y in zip(run.points, run.rewards, strict=True):
        learner.tell(x, y)
    assert learner.error_probability().upper == 1
    assert not learner.should_stop(0.05)


def test_the_plan_forecasts_the_stopping_time():
    problem = pm.load_problem(pm.load_problem("arc").to_dict() | {"noise_sd": 0.5})
    times = [pm.simulate(problem, delta=0.05, seed=seed).stopped_at for seed in range(9)]
    assert np.median(times) == pytest.approx(planned_runs(problem, pm.solve(problem).tau), rel=0.15)


def separate_arms(count):
    arms = {"kind": "finite", "points": np.eye(count), "features": "linear"}
    return {"epsilon": 1, "noise_sd": 2, "arms": arms}


@pytest.mark.parametrize("count", [2, 20, 100])
@pytest.mark.parametrize("spare", [5, 40])
def test_the_guard_counts_the_runs_beyond_the_rank(count, spare, tmp_path):
    problem = separate_arms(count)
    arms = [*range(count), *(k % 2 for k in range(spare))]
    points, responses = np.eye(count)[arms], np.array([2.0, 0] + [-1000] * (count - 2))[arms]
    learner, study = pm.Learner(problem), pm.Study.create(tmp_path / "arms.db", problem)
    for x, y in zip(points, responses, strict=True):
        learner.tell(x, y)
    names = [*pm.load_problem(problem).arms.variables, "response"]
    study.tell([dict(zip(names, row, strict=True)) for row in np.c_[points, responses].tolist()])
    chance = stats.norm.sf(3 / (2 * math.sqrt(1 / arms.count(0) + 1 / arms.count(1))))
    delta = least_delta(chance, spare)
    for stops in (learner.should_stop, lambda delta: study.status(delta=delta).stop):
        assert stops(1.001 * delta)
        assert not stops(0.999 * delta)


@pytest.mark.parametrize("policy", ["track", "greedy"])
def test_hopeless_arms_do_not_hasten_a_simulated_stop(policy):
    problem = separate_arms(20) | {"theta": [1.01, 0] + [-1000] * 18}
    for seed in range(5):
        run = pm.simulate(problem, policy=policy, delta=0.05, seed=seed, checkpoints=[])
        close = run.points[:, :2]
        counts, leads = np.cumsum(close, axis=0), np.cumsum(close.T * run.rewards, axis=1).T
        means, spare = leads[24:] / counts[24:], np.arange(5, run.stopped_at - 19)
        radii = (1 + np.ptp(means, axis=1)) / (2 * np.sqrt((1 / counts[24:]).sum(axis=1)))
        passes = stats.norm.sf(radii) < 0.1 / (1 + np.log(spare)) ** 3
        assert passes.tolist() == [False] * (len(passes) - 1) + [True]


@pytest.mark.parametrize("count", [2, 100])
def test_the_plan_gives_the_first_run_that_passes(count):
    problem, runs = pm.load_problem(separate_arms(count)), np.arange(count + 5, 5000)
    for tau in np.geomspace(0.1, 30, 200):
        chances = (count - 1) * stats.norm.sf(np.sqrt(runs / (4 * tau)))
        passes = chances < 0.1 / (1 + np.log(runs - count)) ** 3
        assert planned_runs(problem, tau) == runs[passes][0]
