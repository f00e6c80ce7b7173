"""Each script at its small size, on the paper's instances and on a user's problem."""

import subprocess
import sys
from pathlib import Path

import pytest

import pmca_sdp as pm
import validation
from validation import convergence
from validation.__main__ import SCRIPTS
from validation.support.bench import Bench, main
from validation.support.checks import at_least, at_most, near, reported

FOLDER = Path(validation.__file__).parent
# Unlike the paper's arcs in every way that a script could have taken for granted.
OWN = {
    "epsilon": 0.1,
    "goal": "minimize",
    "reward": "40 + 2*dose - wait",
    "arms": {
        "kind": "ellipsoid",
        "variables": ["dose", "wait"],
        "matrix": [[2, 0.5], [0.5, 1]],
        "center": [3, 5],
        "features": "affine",
    },
}


@pytest.mark.parametrize("table", [None, OWN], ids=["paper", "own"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_script_agrees_and_draws(name, table, tmp_path):
    checks = SCRIPTS[name](Bench(tmp_path, small=True), table and pm.load_problem(table))
    assert [check for check in checks if check.failed] == []
    assert any(check.agrees for check in checks)
    assert any(tmp_path.glob("*.png"))


def test_every_script_is_in_the_suite():
    assert {path.stem for path in FOLDER.glob("[a-z]*.py")} == set(SCRIPTS)


def test_a_script_runs_alone_from_any_folder(tmp_path):
    command = [sys.executable, str(FOLDER / "projection.py"), "sphere", "--small"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Every check agrees" in done.stdout
    assert (tmp_path / "out/validation/projection.png").exists()


def test_one_disagreement_gives_status_1_after_every_script_has_run(tmp_path, capsys):
    scripts = {
        "first": lambda bench, problem: [at_most("a limit", 2, 1)],
        "second": lambda bench, problem: [at_least("a rate", 2, 1), reported("a remark", "3")],
    }
    assert main(scripts, ["--jobs", "1", "--out", str(tmp_path)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1] == "DISAGREES  first: a limit"
    assert any(line.split() == ["a", "rate", "≥", "1", "2", "agrees"] for line in lines)


def test_a_problem_without_a_response_gives_status_2(tmp_path, capsys):
    path = tmp_path / "blind.toml"
    path.write_text('epsilon = 0.1\n[arms]\nkind = "ball"\ndim = 2\n')
    assert main(SCRIPTS, [str(path), "--out", str(tmp_path)]) == 2
    assert "give `theta` or `reward`" in capsys.readouterr().err


def test_nan_never_agrees():
    nan = float("nan")
    assert all(c.failed for c in (at_most("", nan, 1), at_least("", nan, 1), near("", nan, 1, 1)))


def test_the_best_design_with_exploration_runs_from_optimal_to_uniform():
    arc = pm.load_problem("arc")
    best, uniform = pm.solve(arc), pm.simulate(arc, policy="uniform", rounds=5000).gamma[-1]
    ends = [convergence.best_with_exploration(arc, best.zeta, s) for s in (1e-6, 1 - 1e-6)]
    assert ends == pytest.approx([best.tau, uniform], rel=2e-3)
