"""`amend` keeps every run, and changes a study wholly or not at all."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pmca_sdp as pm
from tests.study.laboratory import ARMS, GRID, PROBLEM, create, exported, measured, states

SMALLER = PROBLEM | {"arms": ARMS | {"lower": [160, 10]}}


def catalysts(levels, order=("temp", "catalyst"), **temp):
    factors = {"temp": {"lower": 0, "upper": 10, **temp}, "catalyst": {"levels": levels}}
    arms = {"factors": {name: factors[name] for name in order}, "features": "affine"}
    return PROBLEM | {"arms": arms, "trust_model": True}


@pytest.fixture
def study(tmp_path):
    made = create(tmp_path)
    made.tell(measured(GRID * 2))
    return made


def test_it_gives_what_a_new_study_of_the_same_runs_does(study, tmp_path):
    wanted = SMALLER | {"epsilon": 1, "budget": 40}
    wanted["arms"] = wanted["arms"] | {"features": ["quadratic", "-temp*time"]}
    opened_earlier, runs = pm.Study.open(tmp_path / "study.db"), study.export()
    report = study.amend(wanted)
    assert set(report.changed) == {"epsilon", "budget", "arms.lower", "arms.features"}
    assert "runs 1-3, 10-12: outside the new region" in report.warnings[0]
    assert study.export() == runs
    fresh = pm.Study.create(tmp_path / "fresh.db", wanted)
    fresh.tell(exported(study))
    assert study.status() == opened_earlier.status()
    region = "temp from 160 to 200; time from 10 to 40"
    assert study.status().to_dict() == fresh.status().to_dict() | {"region": region}
    assert opened_earlier.problem.epsilon == 1
    assert study.ask().points[:, 0].min() >= 160


def test_drop_outside_withdraws_done_and_pending_runs(study):
    study.tell({"temp": 155, "time": 20, "yield": None})
    assert study.amend(SMALLER, drop_outside=True).withdrawn == (1, 2, 3, 10, 11, 12, 19)
    assert states(study).count("withdrawn") == 7
    assert study.status().runs == 12


def test_the_same_problem_changes_nothing(study):
    before = study._store.path.read_bytes()
    assert study.amend(PROBLEM).changed == ()
    assert study._store.path.read_bytes() == before


def test_a_model_chosen_after_results_voids_the_proof(study, tmp_path):
    def voided(warnings):
        return any("voids the promise" in text for text in warnings)

    assert not voided(create(tmp_path, "empty.db").amend(SMALLER).warnings)
    assert not voided(study.amend(PROBLEM | {"epsilon": 2, "stopping": "proved"}).warnings)
    assert not voided(study.status().warnings)
    assert voided(study.amend(SMALLER).warnings)
    assert voided(study.status(stopping="proved").warnings)
    assert not voided(study.status().warnings)
    study.report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8").count("after 18 results") == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"response": "purity"}, "must stay `yield`"),
        ({"block": "day"}, "there is no `day` for runs 1-18"),
        ({"arms": ARMS | {"variables": ["temp", "hours"]}}, "factors must stay among temp, time"),
        ({"arms": ARMS | {"constraints": ["temp <= 0"]}}, "empty"),
        ({"arms": ARMS | {"lower": [175, 10], "upper": [175, 40]}}, "--drop-outside"),
        ({"epsilon": 0}, "positive epsilon"),
        ({"budget": 2}, "too small"),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(study, keys, message):
    before = study._store.path.read_bytes()
    with pytest.raises(pm.InputError, match=message):
        study.amend(PROBLEM | keys)
    assert study._store.path.read_bytes() == before
    assert study.problem.to_dict() == pm.load_problem(PROBLEM).to_dict()


def test_runs_keep_their_levels_and_factors_whatever_the_new_order(tmp_path):
    study = pm.Study.create(tmp_path / "s.db", catalysts(["Pd", "Ni", "Cu"]))
    names = ["Pd", "Ni", "Cu"] * 4
    study.tell({"temp": np.linspace(0, 10, 12), "catalyst": names, "yield": np.sin(range(12))})
    rows, predicted = exported(study), study.predict({"temp": 5, "catalyst": "Ni"})
    study.amend(catalysts(["Ni", "Cu", "Pd"], order=("catalyst", "temp")))
    assert exported(study) == rows
    assert study.predict({"temp": 5, "catalyst": "Ni"})[0] == pytest.approx(predicted[0])

    fewer = catalysts(["Pd", "Ni"])
    with pytest.raises(pm.InputError, match="runs 3, 6, 9, 12: cannot be used"):
        study.amend(fewer)
    assert study.amend(fewer, drop_outside=True).withdrawn == (3, 6, 9, 12)
    assert [row["catalyst"] for row in exported(study)] == names
    assert study.amend(fewer).changed == ()
    assert [row["term"] for row in study.coefficients()] == ["1", "temp", "catalyst[Ni]"]
    assert len(study.tell(exported(study)).repeated) == 12
    with pytest.raises(pm.InputError, match=r"row 3: cannot use a run at .*Cu"):
        study.tell(rows, replace=True)
    assert "Cu" not in {row["catalyst"] for row in study.ask(6).to_rows()}
    assert study.report(tmp_path / "r.html").runs == 8


def test_a_log_scale_cannot_keep_a_run_at_zero(tmp_path):
    study = pm.Study.create(tmp_path / "s.db", catalysts(["Pd", "Ni"]))
    study.tell({"temp": range(8), "catalyst": ["Pd", "Ni"] * 4, "yield": np.sin(range(8))})
    logarithmic = catalysts(["Pd", "Ni"], lower=0.5, scale="log")
    with pytest.raises(pm.InputError, match="must be positive"):
        study.amend(logarithmic)
    assert study.amend(logarithmic, drop_outside=True).withdrawn == (1,)
    assert study.coefficients()[1]["term"] == "log10(temp)"
    assert study.report(tmp_path / "r.html").runs == 7


def test_a_released_study_can_be_amended(tmp_path):
    released = Path(__file__).parents[1] / "study" / "format-1.db"
    study = pm.Study.open(shutil.copyfile(released, tmp_path / "old.db"))
    runs = study.export()
    study.amend(study.problem.to_dict() | {"budget": 500})
    again = pm.Study.open(tmp_path / "old.db")
    assert (again.problem.budget, again.export()) == (500, runs)


def test_a_mixture_typed_short_is_not_taken_for_outside(tmp_path):
    arms = {"kind": "simplex", "variables": ["a", "b", "c"], "features": "linear"}
    study = create(tmp_path, arms=arms)
    study.tell({"a": [0.33, 1], "b": [0.33, 0], "c": [0.33, 0], "yield": [1, 2]})
    cut = PROBLEM | {"arms": arms | {"constraints": ["a <= 0.8"]}}
    assert study.amend(cut, drop_outside=True).withdrawn == (2,)
