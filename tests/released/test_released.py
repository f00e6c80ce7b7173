"""What users wrote and stored under a release still works. The fixtures here are never changed.

A number is the format's version. Those numbered 1 were written by commit 51f71b9, and
program-2.json by bbaab35. The sweeps' plots were left out for their size.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run

HERE = Path(__file__).parent


def assert_alike(found, expected, where):
    if isinstance(expected, dict):
        # A release may add keys, but only after those that programs know.
        assert list(found)[: len(expected)] == list(expected), where
        for key in expected:
            assert_alike(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_alike(*pair, f"{where}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-6), where
    else:
        assert found == expected, where


# The changelog's step for a study that should judge as it did before 0.3.0.
TRUSTING = """
import pmca_sdp as pm
create = pm.Study.create
keys = {"trust_model": True, "stopping": "guarded"}
pm.Study.create = lambda path, problem: create(path, problem | keys)
amend = pm.Study.amend
pm.Study.amend = lambda self, problem, **options: amend(self, problem | keys, **options)
"""


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize(("name", "verdict"), [("program-1", 4), ("program-2", 1)])
def test_a_program_finds_what_it_found_then(tmp_path, name, verdict, upgraded):
    program = f"import runpy; runpy.run_path({str(HERE / f'{name}.py')!r}, run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", TRUSTING * upgraded + program],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    expected = json.loads((HERE / f"{name}.json").read_text())
    if not upgraded:
        # Their few levels cannot rule out other shapes, so by default check runs are still due.
        expected["status"][verdict] = {True: False, "stop": "confirm"}[expected["status"][verdict]]
    assert_alike(json.loads(done.stdout), expected, "")


@pytest.mark.parametrize(
    "name", ["levels", "mixture", "union", "values", *(f"plan-{x}" for x in "DAIGc")]
)
def test_a_result_of_format_2_opens_whole(name):
    path = HERE / "results-2" / f"{name}.json"
    added = {"format": 3, "route": "not recorded", "reason": None}
    assert pm.load_result(path).to_dict() == json.loads(path.read_text("utf-8")) | added
    assert pm.verify(path).verdict == "confirmed"


def test_a_study_with_levels_opens_whole_and_goes_on(tmp_path):
    study = pm.Study.open(shutil.copy(HERE / "levels-2.db", tmp_path))
    assert study.export() == (HERE / "levels-2.csv").read_text("utf-8")
    assert study.problem.to_dict() == pm.load_problem(HERE / "levels.toml").to_dict()
    assert study.status().best == {"temp": 90, "conc": 0.1, "catalyst": "Ni"}
    assert study.tell(HERE / "levels-2.csv").added == ()
    assert study.tell({"temp": 90, "conc": 1, "catalyst": " ni", "response": 69.4}).added == (18,)


@pytest.mark.parametrize(
    ("name", "problems"), [("sweep-1", ["arc", "plane.toml"]), ("sweep-2", ["levels.toml"])]
)
def test_a_sweep_folder_opens_whole(tmp_path, monkeypatch, capsys, name, problems):
    def table(folder):
        with open(folder / "results.csv", newline="") as file:
            return list(csv.DictReader(file))

    def runs(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.glob("runs/*/*")}

    folder = Path(shutil.copytree(HERE / name, tmp_path / "sweep"))
    (folder / "results.csv").unlink()
    monkeypatch.chdir(HERE)
    line = "--policy pmca --policy uniform --rounds 60 --seeds 2 --delta 0.05"
    assert run(["simulate", *problems, *line.split(), "--json", "--out", str(folder)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["runs"] == report["reused"] == 4 * len(problems)
    assert runs(folder) == runs(HERE / name)
    for row, stored in zip(table(folder), table(HERE / name), strict=True):
        assert row.items() >= stored.items()
    assert sorted(folder.glob("plots/*")) == [
        folder / f"plots/{Path(p).stem}.png" for p in problems
    ]
