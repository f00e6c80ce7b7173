"""Input that has names is matched by them, and every `to_rows()` is accepted back."""

import collections
import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from tests.study.laboratory import GRID, PROBLEM, create, measured

BOX = {"kind": "box", "variables": ["a", "b"], "lower": [0, 0], "upper": [1, 1]}
PLANE = {"epsilon": 0.1, "theta": [1, 2], "arms": BOX}
LEVELS = {"weight": {"lower": 1, "upper": 2}, "kind": {"levels": ["A", "B"]}}


@pytest.mark.parametrize(
    "x",
    [
        pd.Series({"b": 1, "a": 0}),
        {"b": 1, "a": 0},
        collections.namedtuple("Setting", "b a")(1, 0),
        np.array([(1.0, 0.0)], dtype=[("b", float), ("a", float)])[0],
        pd.Series([0, 1]),
    ],
)
def test_a_learner_matches_a_setting_by_name(x):
    learner, plain = pm.Learner(PLANE), pm.Learner(PLANE)
    for each, setting in ((learner, x), (plain, [0, 1])):
        each.tell(setting, 3.0)
        each.tell([1, 0], 1.0)
    assert learner.state.mean.tolist() == plain.state.mean.tolist()


@pytest.mark.parametrize("x", [{"a": 0, "c": 1}, pd.Series({"B": 1, "A": 0}), {"a": 0}])
def test_other_names_are_refused(x):
    with pytest.raises(pm.InputError, match="has no entry for"):
        pm.Learner(PLANE).tell(x, 1.0)


def test_a_problems_vectors_are_matched_by_name():
    arms = BOX | {"upper": pd.Series({"b": 3, "a": 1})}
    problem = pm.load_problem(PLANE | {"theta": pd.Series({"b": 2, "a": 1}), "arms": arms})
    assert problem.theta.tolist() == [1, 2]
    assert problem.to_dict()["arms"]["upper"] == [1, 3]


def test_an_objective_is_matched_by_name():
    square = pd.DataFrame([[0, 0], [0, -1]], index=["b", "a"], columns=["b", "a"])
    top = pm.maximize_quadratic(BOX, square, pd.Series({"b": -1, "a": 1}))
    assert top.point == pytest.approx([0.5, 0], abs=1e-6)


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame({"b": [0, 1, 1], "weight": [5, 1, 1], "a": [1, 0, 1]})
    plain = pm.evaluate(PLANE, [[1, 0], [0, 1], [1, 1]], [5, 1, 1])
    assert pm.evaluate(PLANE, frame).upper == plain.upper


@pytest.mark.parametrize("shape", [list, pd.DataFrame])
@pytest.mark.parametrize("runs", [None, 7])
@pytest.mark.parametrize("arms", [BOX, {"factors": LEVELS, "features": "affine"}])
def test_the_rows_of_a_design_are_accepted_back(arms, runs, shape):
    plan = pm.design(arms, "A")
    plan = plan if runs is None else plan.round(runs)
    score = pm.evaluate(arms, shape(plan.to_rows()), criterion="A")
    assert score.upper == pytest.approx(plan.upper, rel=1e-5)
    if runs:
        before = pm.design(arms, existing=shape(plan.to_rows())).existing
        assert before.tolist() == np.repeat(plan.points, plan.counts, axis=0).tolist()


def test_the_rows_of_a_study_are_accepted_back(tmp_path):
    study = create(tmp_path)
    batch = study.ask()
    assert pm.evaluate(PROBLEM, batch.to_rows(), criterion="D").efficiency > 0.5
    study.tell(batch.to_rows())
    assert (study.status().runs, study.status().pending) == (0, len(batch))
    study.tell(measured(batch.points.tolist()))
    status = study.status()
    assert study.predict([status.best])[0]["predicted"] == pytest.approx(status.predicted)
    assert len(study.predict(batch.to_rows())) == len(batch)


def test_an_exports_withdrawn_runs_are_no_part_of_its_design(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study = create(tmp_path)
    study.tell(measured(GRID))
    study.withdraw(7, 8, 9)
    (tmp_path / "runs.csv").write_text(study.export())
    (tmp_path / "p.json").write_text(json.dumps(PROBLEM))
    # The six runs left have two temperatures, which cannot fit a square.
    assert pm.evaluate(PROBLEM, pd.read_csv("runs.csv"), criterion="D").efficiency == 0
    assert run(["evaluate", "p.json", "runs.csv", "--criterion", "D", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["efficiency"] == 0
    line = "design p.json --existing runs.csv --runs 3 --sheet more.csv"
    assert run(line.split()) == 0
    assert pd.read_csv("more.csv")["temp"].max() == 200
    assert pm.design(PROBLEM, existing=pd.read_csv("runs.csv")).existing.tolist() == [
        list(setting) for setting in GRID[:6]
    ]
    assert "left out 3 withdrawn runs" in capsys.readouterr().err


def test_a_problem_is_changed_by_replace_alone():
    problem = pm.load_problem({"epsilon": 0.1, "reward": "a + 2*b", "arms": BOX})
    with pytest.raises(pm.InputError, match=r"problem\.replace"):
        dataclasses.replace(problem, theta=np.array([1.0, -1.0]))
    changed = problem.replace(theta=[1, -1], epsilon=0.2)
    fresh = pm.load_problem({"epsilon": 0.2, "theta": [1, -1], "arms": BOX})
    assert changed.to_dict() == fresh.to_dict()
    assert pm.solve(changed).zeta.tolist() == [1, 0]
    assert problem.theta.tolist() == [1, 2]
    with pytest.raises(pm.InputError, match="epsilon"):
        problem.replace(epsilon=-1)
