"""The sampling rules converge, and PMCA's parts do what the paper says."""

import math

import numpy as np
import pytest

import pmca_sdp as pm
from benchmarks import policies
from pmca_sdp.formats.problem import catalogue
from validation.support import problems


def arc(a, b, **keys):
    theta = [math.cos(a * math.pi), math.sin(a * math.pi)]
    arms = {"kind": "arc", "start": 0, "stop": b * math.pi}
    return {"epsilon": 0.01, "noise_sd": 0.1, "theta": theta, "arms": arms, **keys}


def ratio(problem, policy, rounds, seeds=3):
    problem = pm.load_problem(problem)
    runs = [
        pm.simulate(problem, policy=policy, rounds=rounds, seed=seed, checkpoints=[])
        for seed in range(seeds)
    ]
    return np.median([run.gamma[-1] for run in runs]) / pm.solve(problem).lower


@pytest.mark.parametrize(("a", "b"), [(0, 0.2), (0, 1.6), (0.2, 0.6), (0.6, 0.8), (1.2, 1.8)])
def test_pmca_is_within_three_percent_on_arcs(a, b):
    assert 1 <= ratio(arc(a, b), "pmca", 10_000) <= 1.03


@pytest.mark.parametrize("b", [0.4, 0.6, 0.8, 1.0])
@pytest.mark.parametrize("prior", ["flat", "standard"])
def test_pmca_is_close_after_100_rounds_on_the_arcs_of_figure_2(b, prior):
    assert 1 <= ratio(arc(0.2, b, prior=prior), "pmca", 100, seeds=11) <= 1.08


@pytest.mark.parametrize(("policy", "limit"), [("pmca", 1.15), ("track", 1.05)])
def test_an_off_centre_sphere_in_ten_dimensions(policy, limit):
    rng = np.random.default_rng(0)
    arms = {"kind": "sphere", "dim": 10, "center": 0.3 * rng.standard_normal(10)}
    theta = rng.standard_normal(10)
    problem = {"epsilon": 0.05, "noise_sd": 0.1, "theta": theta / np.linalg.norm(theta)}
    assert 1 <= ratio({**problem, "arms": arms}, policy, 4000, seeds=1) <= limit


LENS = ["x1^2 + x2^2 <= 1", "(x1 - 1)^2 + x2^2 <= 1"]


@pytest.mark.parametrize("policy", ["pmca", "track"])
@pytest.mark.parametrize(
    ("theta", "arms"),
    [
        ([1, 0.8, 0.7, 0.1], {"kind": "simplex", "dim": 4}),
        ([1, 0.4], {"kind": "region", "dim": 2, "constraints": LENS}),
        ([1] + [0.5] * 9, {"kind": "finite", "points": np.eye(10)}),
    ],
    ids=["simplex", "lens", "basis"],
)
def test_other_sets_are_within_ten_percent(policy, theta, arms):
    problem = {"epsilon": 0.05, "noise_sd": 0.1, "theta": theta, "arms": arms}
    assert 1 <= ratio(problem, policy, 10_000, seeds=1) <= 1.10


def test_the_baselines_rank_as_the_theory_says():
    oracle, greedy, mvr, uniform = (
        ratio(arc(0.2, 0.6), policy, 2000, seeds=1)
        for policy in ("oracle", "greedy", "mvr", "uniform")
    )
    assert oracle == pytest.approx(1, abs=1e-3)
    assert greedy < 1.07 < 1.3 < mvr < 2 < uniform


def test_uniform_reports_the_gamma_of_the_uniform_distribution():
    angles = (np.arange(4000) + 0.5) * 0.6 * math.pi / 4000
    score = pm.evaluate(arc(0.2, 0.6), np.column_stack([np.cos(angles), np.sin(angles)]))
    run = pm.simulate(arc(0.2, 0.6, prior="standard"), policy="uniform", rounds=5)
    assert run.gamma[-1] == pytest.approx(score.upper, rel=1e-5)


def test_the_gamma_of_a_deterministic_rule_is_that_of_its_runs():
    run = pm.simulate("lens", policy="mvr", rounds=50)
    assert run.checkpoints[-1] == 50
    assert run.gamma[-1] == pytest.approx(pm.evaluate("lens", run.points).upper, rel=1e-5)


def test_pmca_draws_from_the_distributions_that_it_reports():
    run = pm.simulate(arc(0.2, 0.4), rounds=20_000)
    assert pm.evaluate(arc(0.2, 0.4), run.points).upper == pytest.approx(run.gamma[-1], rel=0.03)


def test_the_theory_schedule_improves_as_exploration_fades():
    run = pm.simulate(arc(0.2, 0.6), policy="pmca-theory", checkpoints=[100, 1000])
    assert np.all(np.diff(run.gamma) < 0)
    assert run.gamma[-1] < 1.45 * pm.solve(arc(0.2, 0.6)).tau


def test_pmca_runs_over_dinkelbach_and_the_sdps(monkeypatch):
    from pmca_sdp.conic import backends

    solves, solve = [], backends._solve
    monkeypatch.setattr(backends, "_solve", lambda *a, **k: solves.append(1) or solve(*a, **k))
    run = pm.simulate(arc(0.2, 0.6), rounds=100)
    fast, slow = (pm.Learner(arc(0.2, 0.6), policy=pm.PMCA(method=m)) for m in ("auto", "sdp"))
    for x, y in zip(run.points, run.rewards, strict=True):
        for learner in (fast, slow):
            assert np.linalg.norm(learner.ask()) == pytest.approx(1)
            learner.tell(x, y)
        assert slow._sampler.moment() == pytest.approx(fast._sampler.moment(), abs=1e-4)
    assert len(solves) > 300


def test_the_regulariser_pulls_towards_a_small_v():
    problem = arc(0.2, 0.4)
    # This optimum lies on a flat face, which the default projection approaches only roughly.
    options = {"whiten": False, "projection_tol": lambda t: 0.1 / t}
    plain, pulled = (
        pm.simulate(problem, policy=pm.PMCA(regularization=weight, **options), rounds=3000)
        for weight in (0.0, 1e4)
    )
    assert pulled.gamma[-1] > plain.gamma[-1]
    # Of all designs on an arc, equal weights on its ends have the least ‖V‖.
    ends = [[1, 0], [math.cos(0.4 * math.pi), math.sin(0.4 * math.pi)]]
    assert pulled.gamma[-1] == pytest.approx(pm.evaluate(problem, ends).upper, rel=0.02)


def test_with_no_step_pmca_only_explores_by_the_given_design():
    points = [[1, 0], [0, 1]]
    policy = pm.PMCA(step=0, exploration=(points, [3, 1]))
    run = pm.simulate(arc(0.2, 0.6, prior="standard"), policy=policy, rounds=2000)
    assert np.mean(run.points[:, 0]) == pytest.approx(0.75, abs=0.03)
    assert run.gamma[-1] == pytest.approx(pm.evaluate(arc(0.2, 0.6), points, [3, 1]).upper)


def test_schedules_are_called_with_each_round():
    seen = []
    policy = pm.PMCA(step=lambda t: seen.append(t) or 1 / t, projection_steps=lambda t: 1 + t % 3)
    pm.simulate(arc(0.2, 0.6, prior="standard"), policy=policy, rounds=5)
    assert seen == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"step": -1}, "step"),
        ({"step": lambda t: math.nan}, "step"),
        ({"regularization": "big"}, "regularization"),
        ({"method": "fast"}, "method"),
        ({"exploration": ([[1, 0]], [1])}, "singular"),
        ({"exploration": ([[1, 0], [0, -1]], [1, 1])}, "outside the arms"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.simulate(arc(0.2, 0.6), policy=pm.PMCA(**options), rounds=5)


def test_a_large_sphere_keeps_a_small_support():
    problem = {
        "epsilon": 0.1,
        "noise_sd": 0.1,
        "theta": np.eye(20)[0],
        "arms": {"kind": "sphere", "dim": 20},
    }
    learner = pm.Learner(problem)
    for _ in range(80):
        x = learner.ask()
        assert x @ x == pytest.approx(1)
        learner.tell(x, x[0])
    assert len(learner._sampler._atoms.weights) == 64


@pytest.mark.parametrize("name", catalogue.names())
def test_every_policy_samples_within_every_catalogue_set(name):
    problem = pm.load_problem(name)
    if problem.scenarios:
        problem = problem.replace(theta=problem.scenarios[0])
    # Under limits, a learner's own answer may do a little better than the one that `solve` finds.
    tau = pm.solve(problem).lower * (0.99 if problem.limits else 1)
    for policy in ("pmca", "pmca-theory", "uniform", "mvr", "greedy", "track"):
        run = pm.simulate(problem, policy=policy, rounds=40, checkpoints=[])
        assert tau * (1 - 1e-4) <= run.gamma[-1] < math.inf
        for constraint in problem.arms.constraints:
            values = constraint.function(problem.arms.factors.encode(run.points))
            assert np.all((constraint.lower - 1e-9 <= values) & (values <= constraint.upper + 1e-9))


def test_rounds_on_a_region_need_no_branch_and_bound(monkeypatch):
    arms = {"kind": "region", "dim": 2, "constraints": LENS}
    learner = pm.Learner({"epsilon": 0.01, "noise_sd": 1, "arms": arms})
    rng = np.random.default_rng(0)
    monkeypatch.setattr("pmca_sdp.oracles.region.bounders.over_boxes", None)
    for _ in range(200):
        x = learner.ask()
        learner.tell(x, x[0] + rng.standard_normal())
        assert not learner.should_stop(0.05)


def test_pmca_is_not_misled_by_a_cluster_of_arms():
    problem = problems.clustered(3000)
    assert ratio(problem, "pmca", 5000, seeds=1) < 1.1
    assert ratio(problem, pm.PMCA(exploration="uniform"), 5000, seeds=1) > 1.1


def test_pmca_does_not_stall_on_a_face():
    assert ratio(arc(0.4, 0.8), "pmca", 20_000, seeds=1) < 1.008


@pytest.mark.parametrize("policy", ["lingape", "rage"])
def test_the_adaptive_baselines_find_the_informative_arm_of_soare(policy):
    run = pm.simulate(policies.soare(), policy=policy, rounds=3000, checkpoints=[])
    assert np.mean(run.points[:, 1] == 1) > 0.5
    assert run.regret[-1] == 0


def test_top_two_gives_half_its_runs_to_the_best_arm():
    problem = {"epsilon": 0, "theta": [1, 0.5, 0], "arms": {"kind": "finite", "points": np.eye(3)}}
    shares = pm.simulate(problem, policy="top-two", rounds=3000).points.mean(axis=0)
    assert shares[0] == pytest.approx(0.5, abs=0.05)
    assert shares[1] > 3 * shares[2] > 0


def test_g_optimal_levels_the_variance_at_the_rank():
    points = pm.simulate("reactor", policy="g-optimal", rounds=2000, checkpoints=[]).points
    assert pm.evaluate("reactor", points, criterion="G").upper == pytest.approx(6, rel=0.02)


def test_rage_needs_a_finite_set():
    with pytest.raises(pm.InputError, match="finite sets"):
        pm.simulate("arc", policy="rage")


def test_a_function_is_a_policy_and_another_gives_the_noise():
    seen = []

    def noise(rng, x, mean):
        seen.append(mean - x @ pm.load_problem(arc(0.2, 0.6)).theta)
        return mean + rng.choice([-0.1, 0.1])

    run = pm.simulate(arc(0.2, 0.6), policy=lambda state: state.challenger, noise=noise, rounds=50)
    theta = pm.load_problem(arc(0.2, 0.6)).theta
    assert seen == pytest.approx(np.zeros(50), abs=1e-12)
    assert np.abs(run.rewards - run.points @ theta) == pytest.approx(0.1)
    assert run.regret == pytest.approx(1 - run.recommendations @ theta, abs=1e-9)


def test_gamma_played_is_that_of_the_runs():
    run = pm.simulate("arc", rounds=60)
    assert run.gamma_played[-1] == pytest.approx(pm.evaluate("arc", run.points).upper, rel=1e-5)
    assert run.gamma_played[-1] != pytest.approx(run.gamma[-1], rel=1e-5)
