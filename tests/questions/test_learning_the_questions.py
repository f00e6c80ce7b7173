"""Learners, stopping rules and sweeps on every question; batches; and kernel features."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import pmca_sdp as pm

RULES = ("guarded", "sharp", "proved")
TWO = {
    "epsilon": 0.5,
    "noise_sd": 1,
    "limits": {"harm": {"upper": 0, "noise_sd": 2}},
    "arms": {"kind": "finite", "points": np.eye(2)},
}


@pytest.mark.parametrize("stopping", RULES)
@pytest.mark.parametrize("name", ["impurity", "cheapest", "in-spec", "threshold", "top-three"])
def test_each_rule_stops_on_a_right_answer(name, stopping):
    problem = pm.load_problem(name)
    if name in ("cheapest", "threshold"):
        problem = problem.replace(epsilon=3 * problem.epsilon)
    run = pm.simulate(problem, delta=0.05, stopping=stopping, checkpoints=[])
    assert run.stopped_at is not None
    assert run.correct
    assert all(len(column) == run.stopped_at for column in run.responses.values())
    assert (run.recommendation is None) == (name in ("threshold", "top-three"))
    assert run.to_rows()[-1]["round"] == run.stopped_at


@pytest.mark.parametrize("name", ["impurity", "threshold", "top-three"])
def test_a_wrong_answer_is_marked_so(name):
    def reversed_(rng, x, mean):
        return {key: -value for key, value in mean.items()} if isinstance(mean, dict) else -mean

    assert not pm.simulate(name, rounds=30, noise=reversed_, checkpoints=[]).correct


def told(table, means, runs, residuals=((1, 1), (1, -1), (-1, 1), (-1, -1))):
    learner = pm.Learner(table)
    for arm, (goal, harm) in zip(np.eye(2), means, strict=True):
        for k in range(runs):
            first, second = residuals[k % len(residuals)]
            learner.tell(arm, {"response": goal + first, "harm": harm + second})
    return learner


def test_the_chance_of_error_by_hand():
    # The first arm is the answer. The second is better by 0.1 less than ε, and breaks the limit.
    error = told(TWO, [(0, -1.5), (0.4 - 0.5, 0.6)], 16).error_probability()
    own, wins, keeps = norm.sf([1.5 / 0.5, 0.6 / math.sqrt(2 / 16), 0.6 / 0.5])
    assert error.lower == pytest.approx(wins * keeps, rel=1e-6)
    assert error.upper == pytest.approx(own + wins, rel=1e-6)
    assert abs(error.estimate - (own + wins * keeps)) < 4 * error.standard_error


def test_the_estimate_follows_the_residuals_correlation():
    means, chances = [(0, -3), (-0.1, 0.6)], []
    for residuals in (((1, -1), (-1, 1)), ((1, 1), (-1, -1))):
        error = told(TWO, means, 16, residuals).error_probability()
        chances.append(error.estimate)
    # If a high goal comes with a low harm, the rival wins and keeps the limit at the same time.
    assert chances[0] > 3 * chances[1]
    assert chances[0] <= error.upper


def test_a_learner_never_stops_while_nothing_keeps_the_limits():
    learner = told(TWO, [(0, 3), (5, 6)], 100)
    assert learner.answer().tolist() == [1, 0]
    assert not learner.should_stop(0.5)


def test_the_region_of_a_learner_is_that_of_its_fit():
    learner = pm.Learner("threshold")
    points = np.array([[0, 0], [1, 0], [0, 1.0]])
    learner.tell(points, 0.3 + points[:, 0])
    assert ([-0.1, 0.5] in learner.answer(), [0.1, 0.5] in learner.answer()) == (True, False)
    with pytest.raises(pm.PmcaError, match="use `answer`"):
        learner.recommend()


@pytest.mark.parametrize("policy", ["track", "greedy", "mvr", "pmca"])
@pytest.mark.parametrize("name", ["reactor", "impurity"])
def test_a_batch_is_spread_out(name, policy):
    learner, rng = pm.Learner(name, policy=policy), np.random.default_rng(0)
    for size in (12, 8):
        batch = learner.ask(size)
        assert batch.shape == (size, 2)
        assert len(np.unique(batch, axis=0)) >= 4
        noise = rng.normal(size=size)
        if name == "impurity":
            learner.tell(batch, {"yield": noise, "impurity": noise[::-1]})
        else:
            # The best design for a fit to noise alone may have only two or three settings.
            temp, time = batch.T
            learner.tell(batch, 80 - 0.01 * (temp - 180) ** 2 - 0.02 * (time - 22) ** 2 + noise)
    assert learner.state.runs == 20


def test_pending_runs_change_what_is_asked_and_nothing_else():
    learner = pm.Learner("arc", policy="mvr")
    learner.tell([[1, 0], [0, 1], [1, 0]], [0.8, 0.6, 0.9])
    before, twin = learner.error_probability(), pickle.loads(pickle.dumps(learner))
    assert np.array_equal([twin.ask() for _ in range(5)], learner.ask(5))
    assert (learner.state.runs, learner.error_probability()) == (3, before)


def test_runs_that_are_never_told_are_forgotten():
    learner = pm.Learner("finite", policy="mvr")
    learner.ask(3)
    for k in range(400):
        learner.tell(learner.ask() if k % 2 else learner.ask(2)[1], 0.1 * k % 1)
    assert len(learner._pending) < 220


def test_responses_go_by_name_in_any_shape():
    points, rows = np.eye(2), [{"harm": -1.0, "response": 2.0}, {"harm": -3.0, "response": 1.0}]
    frame, means = pd.DataFrame(rows), []
    for x, responses in (
        (points, rows),
        (points, frame),
        (points, frame.to_dict("list")),
        (pd.DataFrame(points, columns=["x1", "x2"]), frame[::-1]),
    ):
        (learner := pm.Learner(TWO)).tell(x, responses)
        means.append(learner.state.mean)
    learner.tell(points[0], pd.Series(rows[0]))
    assert np.allclose([*means, learner.state.mean], [2, 1])
    for x, responses, message in (
        (points[0], 2.0, "each run measures response, harm; give them by name"),
        (points[0], {"response": 2.0}, "harm"),
        (points, [[2, -1], [1, -3]], "give them by name"),
        (points, [rows[0], {"harm": math.nan, "response": 1}], "not finite"),
    ):
        with pytest.raises(pm.InputError, match=message):
            learner.tell(x, responses)
    assert learner.state.runs == 3


class AfterTwenty:
    def should_stop(self, state, delta):
        return state.runs >= 20


def loud(rng, x, mean):
    return mean + rng.standard_normal()


def test_a_sweep_runs_every_rule_delta_and_noise(tmp_path):
    options = {
        "stopping": {"mine": AfterTwenty(), "proved": "proved"},
        "delta": [0.05, 0.001],
        "noise": [None, loud],
        "out": tmp_path,
    }
    table = pm.compare("top-three", "pmca", 2, 300, **options)
    rounds = {(r["stopping"], r["delta"], r["noise"]): r["median_rounds"] for r in table.summary}
    assert len(rounds) == 8
    assert rounds["mine", 0.001, "loud"] == 20
    assert rounds["proved", 0.05, "gaussian"] < rounds["proved", 0.001, "gaussian"]
    alone = [
        pm.simulate("top-three", seed=k, delta=0.05, stopping="proved", noise=loud, rounds=300)
        for k in (0, 1)
    ]
    assert rounds["proved", 0.05, "loud"] == np.median([len(run.rewards) for run in alone])
    assert {row["policy"] for row in table.rows} == {"pmca"}
    again = pm.compare("top-three", "pmca", 2, 300, **options)
    assert again.to_dict()["reused"] == 16
    assert again.summary == table.summary
    with pytest.raises(pm.InputError, match="has been edited"):
        pm.compare("top-three", "pmca", 2, 300, **options | {"noise": {"gaussian": loud}})


def test_a_sweep_counts_wrong_answers_under_limits():
    def careless(rng, x, mean):
        return mean | {"impurity": rng.normal(0, 0.01)}

    table = pm.compare("impurity", "uniform", 2, 200, noise=[None, careless])
    assert table.summary[0]["wrong"] < table.summary[1]["wrong"] == 2


def kernels(length):
    centres, points = np.linspace(0, 1, 20), np.linspace(0, 1, 100)[:, None]
    table = np.exp(-((points - centres) ** 2) / (2 * length**2))
    theta = np.random.default_rng(0).normal(size=20)
    arms = {"kind": "finite", "points": points, "features": table}
    return {"epsilon": 0.1, "noise_sd": 0.1, "theta": theta, "arms": arms}


def test_kernel_features_under_a_prior_give_the_plain_posterior():
    table = kernels(0.2)
    learner, features = pm.Learner(table | {"prior": "standard"}), table["arms"]["features"]
    rng, rows, seen = np.random.default_rng(0), [], []
    while not learner.should_stop(0.05):
        x = learner.ask()
        rows.append(features[round(99 * x[0])])
        seen.append(rows[-1] @ table["theta"] + 0.1 * rng.standard_normal())
        learner.tell(x, seen[-1])
    rows, truth = np.array(rows), features @ table["theta"]
    mean = np.linalg.solve(rows.T @ rows + 0.01 * np.eye(20), rows.T @ seen)
    assert features @ learner.state.mean == pytest.approx(features @ mean, abs=1e-6)
    assert truth.max() - truth[round(99 * learner.recommend()[0])] <= 0.1


def test_kernel_features_with_no_prior_need_a_rank():
    table = kernels(0.2)
    with pytest.raises(pm.InputError, match="keep those with rank = 13"):
        pm.solve(table)
    best = pm.solve(table | {"arms": table["arms"] | {"rank": 13}})
    assert (best.status, pm.verify(best.to_dict()).verdict) == ("optimal", "confirmed")
    # A prior so vague that the faint directions could matter does not settle it.
    vague = {"mean": np.zeros(20), "covariance": 1e12 * np.eye(20)}
    with pytest.raises(pm.InputError, match="dependent to rounding"):
        pm.Learner(table | {"prior": vague})
    assert "rank" not in pm.load_problem(kernels(0.05) | {"prior": "standard"}).arms.to_dict()
