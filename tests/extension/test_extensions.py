"""A geometry, a question, a model, a rule or a factor fits in one file."""

import ast
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toy_geometry
from scipy import stats
from statsmodels.api import GLS
from toy_factor import Root
from toy_model import RATIO, RandomBlocks
from toy_question import CONTROL, BeatsTheControl
from toy_rule import Spending

import pmca_sdp as pm
from pmca_sdp.models import kinds as models
from pmca_sdp.oracles.prepare import preparation
from pmca_sdp.problem.factors import Factors
from pmca_sdp.questions import kinds as questions
from pmca_sdp.rules import registry
from tests.cases import box, on

PACKAGE = Path(pm.__file__).parent
LINE = on(box([1], [3], features="affine"), [5, 0.5], 0.1, noise_sd=0.5)


@pytest.fixture
def toys(monkeypatch):
    monkeypatch.setattr(preparation, "KNOWN_KINDS", [toy_geometry.recognise])
    monkeypatch.setitem(registry.STOPPING, "spending", Spending())


@pytest.fixture
def against_the_control(monkeypatch):
    """The problem, its ζ, and y in the user's features."""
    monkeypatch.setattr(questions, "QUESTIONS", [BeatsTheControl, *questions.QUESTIONS])
    theta, zeta = np.array([0.3, 0.1]), np.ones(2)
    problem = on(box([-1, -1], [1, 1]), theta, 0.05, noise_sd=1) | {
        "response": "against the control"
    }
    return problem, zeta, (zeta - CONTROL) / (0.05 + theta @ (zeta - CONTROL))


@pytest.mark.parametrize("method", ["auto", "sdp"])
def test_a_toy_question_is_solved(against_the_control, method):
    problem, zeta, y = against_the_control
    best = pm.solve(problem, method=method)
    assert (best.status, pm.verify(best).verdict) == ("optimal", "confirmed")
    assert best.zeta == pytest.approx(zeta)
    # By Elfving's theorem, it is the square of the box's gauge at y.
    assert best.lower <= np.abs(y).max() ** 2 <= best.upper
    assert pm.solve(problem | {"response": "y"}).tau > 2 * best.tau
    assert pm.verify(replace(best, zeta=-zeta)).reason.endswith("is not a right answer")


@pytest.mark.parametrize("stopping", ["guarded", "sharp", "proved"])
def test_a_learner_answers_a_toy_question(against_the_control, stopping):
    problem, zeta, y = against_the_control
    learner, rng = pm.Learner(problem, stopping=stopping), np.random.default_rng(0)
    while not learner.should_stop():
        x = learner.ask()
        learner.tell(x, x @ problem["theta"] + rng.standard_normal())
    state, error = learner.state, learner.error_probability()
    difference = learner.recommend() - CONTROL
    spread = np.sqrt(difference @ state.covariance @ difference)
    chance = stats.norm.sf((0.05 + state.mean @ difference) / spread)
    assert error.lower == pytest.approx(chance, rel=1e-6)
    assert error.estimate == pytest.approx(chance, rel=0.2)
    assert learner.recommend() == pytest.approx(zeta)
    assert state.runs < 50 * np.abs(y).max() ** 2


def test_pmca_converges_on_a_toy_question(against_the_control):
    problem, _, y = against_the_control
    gamma = pm.simulate(problem, rounds=2000).gamma[-1]
    assert gamma == pytest.approx(np.abs(y).max() ** 2, rel=0.05)
    with pytest.raises(pm.InputError, match="question of the best setting"):
        pm.Learner(problem, stopping="covering")


def test_a_study_runs_on_a_toy_model(monkeypatch, tmp_path):
    monkeypatch.setattr(models, "MODELS", [RandomBlocks, *models.MODELS])
    problem = {"epsilon": 0.3, "block": "plot", "arms": box([-1], [1], features="quadratic")}
    study, rng, rows = pm.Study.create(tmp_path / "toy.db", problem), np.random.default_rng(0), []
    while study.status().verdict != "stop":
        batch, effect = study.ask(4).to_rows(), np.sqrt(RATIO) * rng.standard_normal()
        for row in batch:
            row["response"] = 2 * row["x1"] - 3 * row["x1"] ** 2 + effect + rng.standard_normal()
        study.tell(batch)
        rows += batch
        assert len(rows) < 400
    x, y, plots = (np.array([row[key] for row in rows]) for key in ("x1", "response", "plot"))
    covariance = np.eye(len(x)) + RATIO * (plots[:, None] == plots)
    expected = GLS(y, x[:, None] ** np.arange(3), covariance).fit()
    found = study.coefficients()
    assert [row["estimate"] for row in found] == pytest.approx(expected.params)
    assert [row["se"] for row in found] == pytest.approx(expected.bse)
    assert study.status().best["x1"] == pytest.approx(1 / 3, abs=0.31)


@pytest.mark.usefixtures("toys")
def test_a_toy_geometry_is_solved():
    best = pm.solve(LINE)
    assert isinstance(preparation.prepare(best.problem.arms), toy_geometry.Segment)
    assert (best.status, pm.verify(best).verdict) == ("optimal", "confirmed")
    assert best.tau == pytest.approx(4 / 1.1**2, rel=2e-6)


@pytest.mark.usefixtures("toys")
def test_a_learner_and_a_study_agree_on_toys(tmp_path):
    learner, rng = pm.Learner(LINE, stopping="spending"), np.random.default_rng(0)
    study = pm.Study.create(tmp_path / "toy.db", LINE)
    for _ in range(20):
        rows = study.ask(3).to_rows()
        for row in rows:
            row["response"] = 5 + 0.5 * row["x1"] + 0.5 * rng.standard_normal()
            learner.tell([row["x1"]], row["response"])
        study.tell(rows)
        status = study.status(stopping="spending")
        assert 1 <= learner.ask()[0] <= 3
        assert status.error_upper == pytest.approx(learner.error_probability().upper)
        assert status.stop == learner.should_stop() == (status.error_upper < 0.05 / status.runs**2)
        if status.stop:
            break
        assert status.more_runs > 0
    assert status.stop
    assert status.best == {"x1": 3}


def test_a_study_takes_a_users_own_rule(tmp_path):
    class AfterThree:
        def should_stop(self, state, delta):
            return state.runs >= 3

    study = pm.Study.create(tmp_path / "own.db", LINE | {"trust_model": True})
    for runs, stop in (([1, 3], False), ([2], True)):
        study.tell({"x1": runs, "response": runs})
        assert study.status(stopping=AfterThree()).stop is stop


def test_a_toy_factor_shows_its_own_units():
    plain = pm.load_problem(LINE)
    arms = replace(plain.arms, factors=Factors([Root("x1")]))
    problem = plain.replace(arms=arms)
    best = pm.solve(problem)
    assert (best.zeta.tolist(), sorted(best.points.ravel())) == ([9], [1, 9])
    assert pm.verify(best).verdict == "confirmed"
    assert pm.evaluate(problem, [[1], [9]]).efficiency == pytest.approx(1, abs=1e-5)
    run, same = (pm.simulate(each, rounds=30) for each in (problem, plain))
    assert run.points == pytest.approx(same.points**2)
    assert run.rewards == pytest.approx(same.rewards)


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in PACKAGE.rglob("[!_]*.py"))
    assert max(sizes.values()) <= 16


def test_each_class_name_has_one_meaning():
    # The checker is read on its own, with its own names.
    paths = (path for path in PACKAGE.rglob("*.py") if path.name != "checker.py")
    trees = (ast.parse(path.read_text("utf-8")) for path in paths)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_built_in_rules_use_nothing_private_of_the_state():
    texts = (path.read_text("utf-8") for path in (PACKAGE / "rules").glob("*.py"))
    assert re.findall(r"\b(?:state|known|whitened)\._\w+", "".join(texts)) == []


def test_mypy_knows_the_public_names(tmp_path):
    program = "import pmca_sdp as pm\nbest: pm.Result = pm.solve('arc')\npm.slove\npm.solve(3)\n"
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", tmp_path / "program.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PACKAGE.parent)
    assert re.findall(r"program.py:(\d): error", done.stdout) == ["3", "4"]
