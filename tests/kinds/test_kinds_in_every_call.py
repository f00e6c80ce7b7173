"""Every command and call takes each kind of problem, and gives only settings that exist."""

import csv
import json

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from tests.kinds.problems import KINDS


@pytest.fixture(params=KINDS, scope="module")
def case(request):
    keys, exists = KINDS[request.param]
    problem = pm.load_problem(keys)
    return problem, pm.solve(problem), lambda points: all(exists(*x) for x in points.tolist())


def test_a_result_is_saved_confirmed_and_proved(case, tmp_path):
    problem, best, exist = case
    assert best.status == "optimal"
    assert exist(best.points)
    best.save(tmp_path / "result.json")
    assert pm.load_result(tmp_path / "result.json").to_dict() == best.to_dict()
    assert best.to_dict()["format"] == 3
    assert pm.verify(tmp_path / "result.json").verdict == "confirmed"
    for key, factor in (("upper", 0.99), ("lower", 1.01)):
        false = best.to_dict() | {"status": "bounded", "lower": 0.0, "upper": None}
        false |= {key: factor * best.tau, "tau": factor * best.tau}
        assert pm.verify(pm.load_result(false)).verdict == "refuted"
    if problem.cost is not None:
        with pytest.raises(pm.ProofError, match="has no `cost` or `noise_scale`"):
            pm.prove(best)
    elif problem.arms.dim == 12:
        with pytest.raises(pm.ProofError, match="over 2,000 facets"):
            pm.prove(best)
    else:
        proof = pm.prove(best)
        assert [proof.lower, proof.upper] == pytest.approx([best.tau] * 2, rel=1e-5)


def test_evaluate_and_reference_agree_with_solve(case):
    problem, best, exist = case
    score = pm.evaluate(problem, best.points, best.weights)
    assert [score.lower, score.upper] == pytest.approx([best.tau] * 2, rel=1e-5)
    grid = pm.reference(problem, size=4000)
    assert exist(grid.points)
    assert grid.tau == pytest.approx(best.tau, rel=0.02)


@pytest.mark.parametrize("policy", ["pmca", "uniform", "oracle"])
def test_a_simulation_stops_at_a_good_setting(case, policy):
    problem, best, exist = case
    done = pm.simulate(problem, policy=policy, rounds=6000, delta=0.1, checkpoints=[])
    assert done.stopped_at
    assert exist(done.points)
    gap = problem._reward(problem.arms.factors.encode(np.array([best.zeta, done.recommendation])))
    assert np.ptp(gap) <= problem.epsilon
    assert done.gamma[-1] >= best.lower * (1 - 1e-6)


def test_the_commands_write_sheets_and_plots(case, tmp_path, monkeypatch, capsys):
    problem, best, _ = case
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.json").write_text(json.dumps(problem.to_dict()))
    assert run(["solve", "p.json", "--runs", "40", "--sheet", "runs.csv", "--plot", "a.png"]) == 0
    capsys.readouterr()
    assert run(["evaluate", "p.json", "runs.csv", "--json", "--plot", "b.png"]) == 0
    assert best.lower <= json.loads(capsys.readouterr().out)["upper"] <= 1.5 * best.upper
    line = "p.json --policy pmca --rounds 30 --seeds 1 --out sweep"
    assert run(["simulate", *line.split()]) == 0


def test_a_study_runs_from_its_file_to_a_stop(case, tmp_path):
    problem, best, exist = case
    study, rng = pm.Study.create(tmp_path / "study.db", problem), np.random.default_rng(0)
    sheet, encode = tmp_path / "runs.csv", problem.arms.factors.encode
    for _ in range(25):
        batch = study.ask(sheet=sheet)
        assert exist(batch.points)
        scale = 1 if problem.noise_scale is None else problem._noise_scale(encode(batch.points))
        results = problem._reward(encode(batch.points)) + scale * rng.normal(
            0, 0.5, len(batch.runs)
        )
        with open(sheet, newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        told = study.tell([r | {"response": y} for r, y in zip(rows, results, strict=True)])
        assert (told.added, told.warnings) == (batch.runs, ())
        sheet.unlink()
        if (status := study.status()).stop:
            break
    assert status.stop
    assert status.predicted == pytest.approx(problem._reward(encode(best.zeta[None]))[0], abs=1.5)
    again = pm.Study.open(tmp_path / "study.db").status(plot=tmp_path / "fit.png")
    assert again.to_dict() == status.to_dict()
    names = problem.arms.terms.names(problem.arms.factors.columns)
    theta = {row["term"]: row["estimate"] for row in study.coefficients()}
    fitted = problem.arms.terms(encode(batch.points)) @ [theta.get(name, 0.0) for name in names]
    assert [row["predicted"] for row in study.predict(batch.to_rows())] == pytest.approx(fitted)
