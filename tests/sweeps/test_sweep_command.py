"""`pmca simulate` in one process: its table, its summary, its policies and its bad input."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import pmca_sdp as pm
from pmca_sdp.sweeps.figures import of_problems
from pmca_sdp.sweeps.plan import make_plan
from pmca_sdp.sweeps.results import band
from pmca_sdp.sweeps.sweep import sweep
from pmca_sdp.sweeps.workers import IN_PROCESS

TWO_ARMS = {"epsilon": 0.1, "theta": [1, 0], "arms": {"kind": "finite", "points": [[1, 0], [0, 1]]}}


def table(folder):
    with open(Path(folder, "results.csv"), encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_table_holds_what_simulate_measures(simulate):
    done = simulate("arc --policy pmca --policy mvr --rounds 50 --seeds 3 --out a --json")
    rows, arc = table("a"), pm.load_problem("arc")
    tau, ratios = pm.solve(arc).tau, []
    for seed in range(3):
        run = pm.simulate(arc, policy="mvr", rounds=50, seed=seed)
        ours = [row for row in rows if (row["policy"], row["seed"]) == ("mvr", str(seed))]
        for column, expected in {
            "round": run.checkpoints,
            "gamma": run.gamma,
            "ratio": run.gamma / tau,
            "log_error": run.log_error,
            "regret": 1 - run.recommendations @ arc.theta,
        }.items():
            assert [float(row[column]) for row in ours] == pytest.approx(expected, abs=1e-12)
        ratios.append(run.gamma[-1] / tau)
    assert len(rows) == 6 * len(run.checkpoints)
    assert done.report["summary"][1]["median_ratio"] == pytest.approx(np.median(ratios))
    assert Path(done.report["problems"]["arc"]["plot"]).read_bytes().startswith(b"\x89PNG")


def test_without_a_folder_it_prints_a_summary_and_writes_nothing(simulate, folder):
    done = simulate("arc --rounds 20 --seeds 2")
    assert done.status == 0
    assert [line.split()[0] for line in done.out.splitlines()[2:5]] == ["pmca", "mvr", "uniform"]
    assert "--out" in done.out
    assert [path.name for path in folder.iterdir()] == ["mine.py"]


def test_it_says_when_the_noise_is_assumed(simulate):
    Path("two.json").write_text(json.dumps(TWO_ARMS))
    done = simulate("two.json arc --policy mvr --rounds 5 --seeds 1 --json")
    assert done.err == "two: gives no noise_sd, so noise_sd = 1 is assumed.\n"
    assert [p["noise_sd_assumed"] for p in done.report["problems"].values()] == [True, False]


def test_wrong_answers_are_counted_in_the_goals_sense(simulate):
    problem = TWO_ARMS | {"goal": "minimize", "noise_sd": 5}
    Path("two.json").write_text(json.dumps(problem))
    done = simulate("two.json --policy mvr --rounds 4 --seeds 12 --json")
    runs = [pm.simulate(problem, policy="mvr", rounds=4, seed=seed) for seed in range(12)]
    wrong = sum(run.recommendation[0] > 0.5 for run in runs)
    assert 0 < wrong < 6
    assert done.report["summary"][0]["wrong"] == wrong


@pytest.mark.usefixtures("no_plots")
def test_delta_ends_each_run_where_the_rule_stops(simulate):
    simulate("arc --policy pmca --seeds 3 --delta 1e-4 --stopping posterior --out a")
    runs = [pm.simulate("arc", delta=1e-4, stopping="posterior", seed=seed) for seed in range(3)]
    stops = [int(row["round"]) for row in table("a") if row["stopped"] == "1"]
    assert stops == [run.stopped_at for run in runs]


def test_a_users_classes_and_objects_are_policies(simulate):
    names = "--policy mine:Chatty --policy mine:shared --policy mine:slow"
    done = simulate(f"arc {names} --rounds 30 --seeds 2 --json")
    chatty, shared, slow = done.report["summary"]
    assert "thinking" in done.err
    assert chatty["mean_log_error"] == shared["mean_log_error"]
    runs = [pm.simulate("arc", policy=pm.PMCA(alpha=0.5), rounds=30, seed=seed) for seed in (0, 1)]
    assert slow["mean_log_error"] == pytest.approx(np.mean([run.log_error[-1] for run in runs]))


def test_a_policy_may_be_in_a_package_or_installed(simulate):
    Path("my_rules").mkdir()
    Path("my_rules/base.py").write_text("from pmca_sdp import PMCA\n")
    Path("my_rules/top.py").write_text("from .base import PMCA as Rule\n")
    names = "--policy my_rules.top:Rule --policy pmca_sdp:PMCA --policy pmca"
    done = simulate(f"arc {names} --rounds 20 --seeds 1 --json")
    assert len({row["mean_log_error"] for row in done.report["summary"]}) == 1


def test_files_with_one_name_keep_separate_runs_and_plots(simulate):
    for name, noise_sd in (("x", 1), ("y", 2)):
        Path(name).mkdir()
        Path(name, "two.json").write_text(json.dumps(TWO_ARMS | {"noise_sd": noise_sd}))
    done = simulate("x/two.json y/two.json --policy mvr --rounds 1 --seeds 1 --out a --json")
    assert list(done.report["problems"]) == ["x/two.json", "y/two.json"]
    assert len(list(Path("a/plots").iterdir())) == len(list(Path("a/runs").iterdir())) == 2
    assert done.report["summary"][0]["median_ratio"] is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arcs", "did you mean `arc`"),
        ("arc arc", "problem arc: is given twice"),
        ("blind.json", "blind.json: theta: this needs the true response"),
        ("arc bad.json", "bad.json: epsilon"),
        ("arc --policy pcma", "did you mean `pmca`"),
        ("arc --policy mvr --policy mvr", "policy mvr: is given twice"),
        ("arc --policy mine.py:Angles", "expected module:Name"),
        ("arc --policy absent:Rule", "cannot import `absent`"),
        ("arc --policy typo:Rule", "SyntaxError"),
        ("arc --policy mine:Angle", "did you mean `Angles`"),
        ("arc --policy mine:np", "has no method `start"),
        ("arc --policy mine:Needy", "cannot make one: TypeError"),
        ("arc --policy mine:Broken", "arc, policy mine:Broken, seed 0: ZeroDivisionError"),
        ("arc --rounds 0", "--rounds"),
        ("arc --seeds 0", "--seeds"),
        ("arc --jobs 0", "--jobs"),
        ("arc --delta 1", "delta: must lie between 0 and 1"),
        ("arc --stopping posterior", "stopping: needs delta"),
        ("arc --delta 0.1 --stopping soon", "stopping: expected one of"),
        ("arc --delta 0.1 --stopping anytime", "a `prior` that is not flat"),
        ("arc --jobs 2 --scheduler tcp://127.0.0.1:1", "not both"),
        ("arc --out mine.py", "is a file; name a folder"),
        ("arc --out mine.py/a", "cannot be made"),
    ],
)
def test_bad_input_names_its_cause(simulate, line, message):
    Path("typo.py").write_text("class Rule(:\n")
    Path("blind.json").write_text(json.dumps({"epsilon": 0.1, "arms": TWO_ARMS["arms"]}))
    Path("bad.json").write_text(json.dumps(TWO_ARMS | {"epsilon": -1}))
    done = simulate(line)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_band_is_students_interval():
    samples = np.random.default_rng(0).standard_normal((6, 2))
    samples[0, 1] = math.inf
    found = band(np.array([1.0, 2.0]), samples)
    expected = stats.ttest_1samp(samples[:, 0], 0).confidence_interval()
    assert (found.lower[0], found.upper[0]) == pytest.approx(tuple(expected))
    assert np.isnan([found.mean[1], found.lower[1], found.upper[1]]).all()


def test_the_plot_draws_each_policys_means_and_stops():
    plan = make_plan(["arc"], ["pmca", "uniform"], rounds=40, seeds=4, delta=1e-4)
    results = sweep(plan, IN_PROCESS)
    ratios, errors, stops = of_problems(results, ["arc"]).axes
    tau = results.truths["arc"].tau
    for k, policy in enumerate(plan.entries):
        runs = results.of("arc", policy)
        rounds, means = errors.lines[k].get_data()
        last = len(rounds) - 1
        assert rounds[last] <= min(run.rounds[-1] for run in runs)
        assert means[last] == pytest.approx(np.mean([run.log_error[last] for run in runs]))
        expected = stats.gmean([run.gamma[last] / tau for run in runs])
        assert ratios.lines[k].get_ydata()[last] == pytest.approx(expected)
        assert stops.lines[k].get_ydata()[-1] == 25 * sum(run.stopped for run in runs)
