"""Telling, storing and amending a study with several responses."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import pmca_sdp as pm
from tests.study.formulation import GRID, LIMITS, PROBLEM, Plain, create, measured
from tests.study.laboratory import exported, refused, save

NAMES = ["yield", "haze", "hard"]
TABLE = {key: np.round(values, 3) for key, values in measured(GRID).items()}


def only(*names, rows=slice(None), table=TABLE):
    return {key: table[key][rows] for key in names}


def held(study, name):
    """Each result of one response, with its setting."""
    rows = (row for row in exported(study) if row[name] and row["run_status"] == "done")
    return Counter(tuple(float(row[key]) for key in ("a", "b", name)) for row in rows)


def test_a_sheet_has_a_column_for_each_response_and_may_fill_up_one_by_one(tmp_path):
    study = create(tmp_path)
    rows = (batch := study.ask(sheet=tmp_path / "runs.csv")).to_rows()
    assert list(rows[0]) == ["run", "a", "b", *NAMES]
    results = measured(batch.points)
    for count, name in enumerate(NAMES[::-1], 1):
        rows = [row | {name: y} for row, y in zip(rows, results[name].tolist(), strict=True)]
        receipt = study.tell(save(tmp_path / "runs.csv", rows))
        assert (receipt.added, len(receipt.warnings)) == (batch.runs, 3 - count)
        assert (study.status().runs, study.status().estimable) == (len(batch), count == 3)
    assert study.tell(tmp_path / "runs.csv").repeated == batch.runs


@pytest.mark.parametrize("keys", [("run",), ("a", "b"), ("a", "b", "yield")])
def test_a_response_that_comes_later_joins_its_run_once(tmp_path, keys):
    table = TABLE | {"run": np.arange(1, 26)}
    study = create(tmp_path, only("a", "b", "yield"))
    assert study.tell(only(*keys, "hard", table=table)).added == tuple(range(1, 26))
    assert study.tell(only(*keys, "hard", table=table)).added == ()
    assert study.tell(only(*keys, "haze", table=table)).added == tuple(range(1, 26))
    assert study.tell(TABLE).added == ()
    assert study.export() == create(tmp_path, TABLE, "whole.db").export()


def test_a_samples_own_name_joins_its_responses_in_any_order(tmp_path):
    table = {key: np.tile(values, 2) for key, values in TABLE.items()}
    table |= {"run": np.array([f"S{k}" for k in range(50)]), "haze": np.linspace(1, 2, 50)}
    study = create(tmp_path, only("run", "a", "b", "yield", "hard", table=table))
    for rows in (slice(49, 20, -1), slice(30)):
        study.tell(only("run", "a", "b", "haze", rows=rows, table=table))
    assert study.export() == create(tmp_path, table, "whole.db").export()


def test_each_response_is_fitted_to_the_runs_that_have_it(tmp_path):
    table = TABLE | {"haze": np.where(np.arange(25) % 3, TABLE["haze"], np.nan)}
    table["yield"] = np.where(np.arange(25) % 7, TABLE["yield"], np.nan)
    study = create(tmp_path, table)
    for name in NAMES:
        estimates = [row["estimate"] for row in study.coefficients(name)]
        assert estimates == pytest.approx(Plain(table, name).theta)
    assert "runs 1, 8, 15, 22: no `yield` yet" in str(study.status())
    with pytest.raises(pm.InputError, match="response"):
        study.coefficients("hardness")


def test_a_response_that_too_few_runs_have_is_named_and_planned_for(tmp_path):
    study = create(tmp_path, TABLE | {"haze": np.where(np.arange(25) < 3, TABLE["haze"], np.nan)})
    status = study.status()
    assert (status.estimable, status.best) == (False, None)
    assert status.warnings[0].startswith("`haze`: the model is not yet estimable")
    with pytest.raises(pm.InputError, match="model of `haze`"):
        study.predict({"a": 0, "b": 0})
    batch = study.ask()
    study.tell({"run": batch.runs} | measured(batch.points))
    assert study.status().estimable


def test_one_response_is_corrected_or_emptied_without_the_others(tmp_path):
    study = create(tmp_path, TABLE)
    refused(study, {"run": 3, "haze": 9.0}, "run 3 has haze = .* but 9.0 here")
    assert study.tell({"run": 3, "haze": 9.0}, replace=True).replaced == (3,)
    rows = exported(study)
    assert [float(rows[2][name]) for name in NAMES] == [TABLE["yield"][2], 9, TABLE["hard"][2]]
    rows[2]["haze"] = ""
    assert study.tell(rows).replaced == ()
    assert study.tell(rows, replace=True).replaced == (3,)
    assert exported(study) == rows
    assert exported(create(tmp_path, rows, "copy.db")) == rows


@pytest.mark.parametrize("change", [lambda y: np.round(y, 1), lambda y: 10 * y])
def test_a_table_with_one_column_changed_is_not_counted_twice(tmp_path, change):
    study = create(tmp_path, TABLE)
    again = TABLE | {"haze": change(TABLE["haze"])}
    refused(study, again, "may be runs 1-25 again")
    study.tell(again, replace=True)
    assert study.export() == create(tmp_path, again, "other.db").export()


def test_a_replicate_that_happens_to_share_one_result_is_a_new_run(tmp_path):
    study = create(tmp_path, TABLE)
    other = measured(GRID, seed=1)
    other["haze"][:3] = TABLE["haze"][:3]
    assert len(study.tell(other).added) == 25


def test_a_limit_has_its_unit_and_its_own_percentages(tmp_path):
    study = create(tmp_path)
    plain = only("a", "b", "yield", "hard")
    refused(study, plain | {"haze (ppm)": TABLE["haze"]}, r"no column `haze`; if `haze \(ppm\)`")
    refused(study, only("a", "b"), "has no column `yield`")
    (path := tmp_path / "units.csv").write_text("a,b,yield,haze\n-,-,g,ppm\n0,0,80,1.5\n")
    refused(study, path, "column `haze`: is in ppm")
    study.tell(plain | {"Haze (%)": [f"{y}%" for y in TABLE["haze"]]})
    assert study.export() == create(tmp_path, TABLE, "plain.db").export()


def test_replicates_side_by_side_are_of_the_first_response(tmp_path):
    table = only("a", "b", "haze") | {"y1": TABLE["yield"], "y2": TABLE["yield"] + 0.1}
    (study := create(tmp_path)).tell(table, replicates=["y1", "y2"])
    assert (held(study, "yield").total(), held(study, "haze").total()) == (50, 25)


def test_amend_makes_a_limit_of_a_column_that_was_told_and_takes_it_back(tmp_path):
    (path := tmp_path / "commas.csv").write_text(
        "a;b;yield;HAZE (%);hard\n"
        + "".join(
            ";".join(str(TABLE[key][k]).replace(".", ",") for key in TABLE) + "\n"
            for k in range(12)
        )
    )
    study = create(tmp_path, path, limits=None)
    study.tell(only(*TABLE, rows=slice(12, None)))
    amendment = study.amend(PROBLEM)
    assert amendment.changed == ("limits",)
    assert "voids the promise" in amendment.warnings[0]
    whole = create(tmp_path, TABLE, "whole.db")
    assert study.export() == whole.export()
    assert study.status().limits == whole.status().limits

    wider = study.amend(PROBLEM | {"limits": LIMITS | {"haze": {"upper": 3}}})
    assert (wider.changed, wider.warnings) == (("limits.haze.upper", "limits.haze.unit"), ())
    with pytest.raises(pm.InputError, match="have `haze` in %, not ppm"):
        study.amend(PROBLEM | {"limits": LIMITS | {"haze": {"upper": 3, "unit": "ppm"}}})
    study.amend(PROBLEM | {"limits": {"hard": LIMITS["hard"]}})
    assert held(study, "haze") == held(whole, "haze")
    study.amend(PROBLEM)
    assert study.export() == whole.export()


def test_amend_may_swap_the_goal_with_a_limit(tmp_path):
    swapped = {"response": "haze", "goal": "minimize", "limits": {"yield": {"lower": 79}}}
    (study := create(tmp_path, TABLE)).amend(PROBLEM | swapped)
    assert study.status().best == pytest.approx(
        create(tmp_path, TABLE, "b.db", **swapped).status().best
    )
    with pytest.raises(pm.InputError, match="response: must stay `haze`"):
        study.amend(PROBLEM | swapped | {"response": "gloss"})


@pytest.mark.parametrize(
    ("cell", "upper", "message"),
    [("<LOQ", 2, "row 1, column `haze`.*<LOQ"), ("3.480", 3400, "may be 3.48 or 3480")],
)
def test_a_cell_in_doubt_refuses_the_amendment(tmp_path, cell, upper, message):
    study = create(tmp_path, {"a": 0, "b": 0, "yield": 80, "haze": cell}, limits=None)
    before = study._store.path.read_bytes()
    with pytest.raises(pm.InputError, match=message):
        study.amend(PROBLEM | {"limits": {"haze": {"upper": upper}}})
    assert study._store.path.read_bytes() == before


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_study_of_an_earlier_format_takes_a_limit(tmp_path, name):
    study = pm.Study.open(shutil.copy(Path(__file__).with_name(f"{name}.db"), tmp_path))
    before, goal = exported(study), study.problem.response
    study.amend(study.problem.replace(limits={"gloss": {"upper": 2}}))
    done = [int(row["run"]) for row in before if row["run_status"] == "done"]
    rows = [row | {"gloss": k if int(row["run"]) in done else ""} for k, row in enumerate(before)]
    assert study.tell(rows).added == tuple(done)
    after = exported(study)
    assert [{key: row[key] for key in before[0]} for row in after] == before
    assert sum(bool(row["gloss"] and row[goal]) for row in after) == len(done)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_leave_each_result_once_or_are_refused(tmp_path, seed):
    """Sheets fill up in any order, with or without their numbers, and are told again and again."""
    rng, study = np.random.default_rng(seed), create(tmp_path)
    sheets, told, accepted = [], set(), 0
    for _ in range(25):
        if not sheets or rng.random() < 0.2:
            points = rng.choice([-1.0, 0.0, 1.0], (rng.integers(2, 7), 2))
            first, numbered = 1 + sum(len(s[1]) for s in sheets), rng.random() < 0.5
            rows = [{"run": k, "a": a, "b": b} for k, (a, b) in enumerate(points.tolist(), first)]
            sheets.append((numbered, rows))
        numbered, rows = sheets[rng.integers(len(sheets))]
        for row in rows:
            for name in (name for name in NAMES if name not in row and rng.random() < 0.4):
                row[name] = round(float(rng.normal(10, 2)), 4)
        names = [name for name in NAMES if rng.random() < 0.7] or NAMES
        keys = ["a", "b", *names]
        labels = [{"run": f"S{row['run']}"} if numbered else {} for row in rows]
        table = [x | {k: row.get(k) for k in keys} for x, row in zip(labels, rows, strict=True)]
        try:
            study.tell(table)
        except pm.InputError:
            pass
        else:
            accepted += 1
            told |= {(n, r["a"], r["b"], r[n], r["run"]) for r in rows for n in names if n in r}
        for name in NAMES:
            assert held(study, name) == Counter(each[1:4] for each in told if each[0] == name)
    assert accepted >= 15
