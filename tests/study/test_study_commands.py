"""`pmca study`, as its user sees it, and the figures that it draws."""

import json

import numpy as np
import pytest
from laboratory import ARMS, GRID, PROBLEM, create, measured, save

import pmca_sdp as pm
from pmca_sdp.cli.app import run


@pytest.fixture
def pmca(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.json").write_text(json.dumps(PROBLEM))

    def call(line, status=0):
        assert run(["study", *line.split()]) == status
        return capsys.readouterr()

    assert "maximize `yield` to within 0.5" in call("new s.db problem.json").out
    return call


def test_a_whole_experiment(pmca, tmp_path):
    assert "11 runs (runs 1-11)" in pmca("ask s.db --sheet runs.csv").out
    lines = [line.split(",") for line in (tmp_path / "runs.csv").read_text().splitlines()[1:]]
    rows = measured([(float(temp), float(time)) for _, temp, time, _ in lines], sd=0.1)
    save(tmp_path / "runs.csv", [{"run": k} | row for k, row in enumerate(rows, 1)])
    assert "11 results" in pmca("tell s.db runs.csv").out
    assert "no new results" in pmca("tell s.db runs.csv").out
    assert pmca("status s.db --plot fit.svg").out.split()[:2] == ["Verdict", "confirm:"]
    assert "best setting" in (tmp_path / "fit.svg").read_text()
    assert "runs 2, 3" in pmca("withdraw s.db 2 3").out
    assert pmca("ask s.db -n 2").out.splitlines()[1].startswith("12,")
    assert pmca("export s.db").out == pm.Study.open("s.db").export()


def test_json_has_the_documented_keys_and_warnings_go_to_standard_error(pmca, tmp_path):
    printed = pmca("status s.db --json")
    status = json.loads(printed.out)
    assert status == {
        **{"runs": 0, "pending": 0, "estimable": False, "best": None, "predicted": None},
        **{"noise_sd": None, "error_lower": 0, "error_upper": 1, "stop": False, "more_runs": None},
        **{"verdict": "continue", "stopping": "sharp", "error_estimate": None, "shortfall": None},
        **{
            "predicted_lower": None,
            "predicted_upper": None,
            "on_bounds": {},
            "more_cost": None,
            "region": None,
            "constraints": [],
            "limits": {},
            "model": "terms",
            **dict.fromkeys(("terms_weight", "averaged_risk", "block_sd", "dispersion")),
            "optima": [],
            "top": [],
            "nearest_miss": None,
            "conflict": [],
        },
        "warnings": [printed.err.removeprefix("Warning: ").strip()],
    }
    assert list(json.loads(pmca("ask s.db --json").out)) == ["runs", "points", "warnings"]
    save(tmp_path / "old.csv", measured(GRID))
    receipt = json.loads(pmca("tell s.db old.csv --json").out)
    assert list(receipt) == ["added", "replaced", "repeated", "pending", "warnings"]
    assert json.loads(pmca("withdraw s.db 1 --json").out) == {"withdrawn": [1]}
    assert json.loads(pmca("status s.db --json").out) == pm.Study.open("s.db").status().to_dict()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("new s.db problem.json", "already exists"),
        ("status problem.json", "is not a study"),
        ("status s.db --delta 2", "between 0 and 1"),
        ("status s.db --plot fit.bmp", ".png, .svg or .pdf"),
        ("ask s.db --sheet s.db", "choose another file"),
        ("ask s.db --sheet problem.json", "would be lost"),
        ("tell s.db s.db", "is not text"),
        ("withdraw s.db 4", "run 4: not in the study"),
    ],
)
def test_bad_input_is_status_2_and_changes_nothing(pmca, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in pmca(line, status=2).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arms", "panels"),
    [
        ({"kind": "box", "lower": [0], "upper": [1]}, 2),
        (ARMS | {"constraints": ["temp + 2*time <= 260"]}, 3),
        ({"kind": "arc", "start": 0, "stop": 2}, 3),
        ({"kind": "simplex", "dim": 3}, 3),
        ({"kind": "box", "lower": [0] * 3, "upper": 1}, 5),
        ({"kind": "simplex", "dim": 4}, 5),
    ],
    ids=["line", "plane", "arc", "triangle", "cube", "blend-of-four"],
)
def test_every_shape_of_region_is_drawn_before_and_after_its_results(tmp_path, arms, panels):
    study = create(tmp_path, arms=arms | {"features": "quadratic"}, noise_sd=0.001)

    def labels():
        figure = study.status().plot()
        return len(figure.axes), {text.get_text() for text in figure.legends[0].get_texts()}

    batch = study.ask()
    assert labels()[1] == {"pending"}
    responses = -np.sum((batch.points - batch.points.mean(axis=0) - 0.05) ** 2, axis=1)
    study.tell({"run": batch.runs, "yield": responses})
    drawn, legend = labels()
    assert drawn == panels
    assert "best setting" in legend
    assert "pending" not in legend
