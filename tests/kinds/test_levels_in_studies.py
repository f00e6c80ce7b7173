"""Levels in run sheets, and what costs and unequal noise do to a study."""

import csv
import itertools

import numpy as np
import pytest
from scipy import stats

import pmca_sdp as pm
from tests.kinds.problems import ARMS
from tests.study.laboratory import exported, refused

PROBLEM = {"epsilon": 0.5, "arms": ARMS}
NAMES = ["Pd/C", "Raney Ni", "Cu"]
TERMS = ["affine", "temp^2", "temp*time", "time^2", "temp*catalyst", "time*catalyst"]
GRID = list(itertools.product((150, 175, 200), (10, 25, 40), range(3)))


def model(points):
    t, m, k = np.array(points, dtype=float).T
    t, m, a, b = (t - 175) / 25, (m - 25) / 15, k == 1, k == 2
    return np.column_stack([t**0, t, m, a, b, t * t, t * m, m * m, t * a, t * b, m * a, m * b])


def told(study, sd=1.0):
    y = model(GRID) @ [80, 1, -1, 2, -1, -5, 0, -4, 0, 1, 0, 0]
    y += sd * np.random.default_rng(0).standard_normal(len(y))
    settings = [{"temp": t, "time": m, "catalyst": NAMES[k]} for t, m, k in GRID]
    study.tell([x | {"response": value} for x, value in zip(settings, y, strict=True)])
    return y


def test_a_sheet_has_names_and_settings_that_can_be_dialled(tmp_path):
    conc = {"lower": 0.002, "upper": 30, "scale": "log"}
    arms = ARMS | {"factors": ARMS["factors"] | {"conc": conc, "gap": {"levels": [0.1, 0.35]}}}
    study = pm.Study.create(tmp_path / "study.db", PROBLEM | {"arms": arms})
    batch = study.ask(sheet=tmp_path / "runs.csv")
    with open(tmp_path / "runs.csv", newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["catalyst"] for row in rows] == [NAMES[int(k)] for k in batch.points[:, 2]]
    assert [row["catalyst"] for row in rows] == [row["catalyst"] for row in batch.to_rows()]
    assert {row["temp"] for row in rows} <= set(map(str, range(150, 201, 5)))
    assert {row["gap"] for row in rows} == {"0.1", "0.35"}
    assert all(len(row["conc"].strip("0.")) <= 4 and len(row["time"]) <= 5 for row in rows)


@pytest.mark.parametrize("typed", ["raney ni", " RANEY  NI ", "RaneyNi", "Raney\xa0Ni"])
def test_a_level_is_matched_whatever_its_case_or_spacing(typed, tmp_path):
    study = pm.Study.create(tmp_path / "study.db", PROBLEM)
    sheet = tmp_path / "runs.csv"
    sheet.write_text(f"Temp (°C),time,catalyst,response\n150,10,{typed},70\n", encoding="utf-8")
    assert study.tell(sheet).warnings == ()
    assert exported(study)[0]["catalyst"] == "Raney Ni"
    assert study.tell(sheet).added == ()


@pytest.mark.parametrize(
    ("level", "message"), [("Rany Ni", "did you mean `Raney Ni`"), (1, "Pd/C"), ("", "catalyst")]
)
def test_an_unknown_level_is_refused_with_the_nearest(level, message, tmp_path):
    study = pm.Study.create(tmp_path / "study.db", PROBLEM)
    refused(study, {"temp": 150, "time": 10, "catalyst": level, "response": 70}, message)


def test_levels_that_a_spreadsheet_would_run_or_read_as_missing_stay_text(tmp_path):
    names = ["=1+1", "-", "NA", "007", "+ salt"]
    arms = {"factors": {"lot": {"levels": names}}, "features": "affine"}
    study = pm.Study.create(tmp_path / "study.db", {"epsilon": 1, "arms": arms})
    study.ask(5, sheet=(sheet := tmp_path / "runs.csv"))
    head, *lines = sheet.read_text(encoding="utf-8-sig").splitlines()
    assert not any(line.split(",")[1].startswith(("=", "+")) for line in lines)
    sheet.write_text("\n".join([head, *(f"{line}{k}" for k, line in enumerate(lines))]))
    assert len(study.tell(sheet).added) == 5
    assert study.status().best["lot"] == lines[-1].split(",")[1].lstrip("'")


def test_a_run_between_steps_counts_with_a_warning(tmp_path):
    study = pm.Study.create(tmp_path / "study.db", PROBLEM)
    receipt = study.tell({"temp": 152, "time": 10, "catalyst": "Cu", "response": 70})
    assert "outside" in receipt.warnings[0]
    assert exported(study)[0]["temp"] == "152"


def test_unequal_noise_gives_weighted_least_squares(tmp_path):
    problem = PROBLEM | {"noise_scale": "0.2 + (time - 10)/20 + catalyst[Cu]"}
    study, learner = pm.Study.create(tmp_path / "study.db", problem), pm.Learner(problem)
    scales = np.array([0.2 + (m - 10) / 20 + (k == 2) for _, m, k in GRID])
    y = told(study, scales)
    for setting, response in zip(GRID, y, strict=True):
        learner.tell(setting, response)

    rows = model(GRID) / scales[:, None]
    theta, (squares,), *_ = np.linalg.lstsq(rows, y / scales)
    sigma = np.sqrt(squares / (27 - 12))
    fine = list(itertools.product(range(150, 201, 5), np.linspace(10, 40, 3001), range(3)))
    status = study.status()
    temp, time, level = fine[np.argmax(model(fine) @ theta)]
    assert status.best == {
        "temp": temp,
        "time": pytest.approx(time, abs=0.01),
        "catalyst": NAMES[level],
    }
    gaps = model([(temp, status.best["time"], level)]) - model(fine)
    spreads = sigma * np.linalg.norm(gaps @ np.linalg.pinv(rows), axis=1)
    error = stats.t(15).sf(np.min((0.5 + gaps @ theta) / spreads.clip(1e-12)))
    assert [status.noise_sd, learner.state.noise_sd] == pytest.approx([sigma] * 2)
    assert [status.error_lower, learner.error_probability().lower] == pytest.approx(
        [error] * 2, 1e-3
    )


def test_a_cost_moves_a_batch_to_cheap_runs_and_is_forecast(tmp_path):
    found, cost = [], {"cost": "1 + 30*catalyst[Cu]"}
    for keys in ({}, cost):
        study = pm.Study.create(tmp_path / f"{len(keys)}.db", PROBLEM | keys | {"noise_sd": 2})
        y = told(study)
        found.append((study.status().to_dict(), np.vstack([GRID, study.ask(600).points])))
    (plain, blind), (costly, thrifty) = found
    terms = PROBLEM["arms"] | {"features": TERMS}
    rows = [[1, t, m, k == 1, k == 2, t * t, t * m, m * m] for t, m, k in GRID]
    rows = [[*row, *np.outer(row[1:3], row[3:5]).ravel()] for row in rows]
    fit = PROBLEM | cost | {"arms": terms, "theta": np.linalg.lstsq(np.array(rows), y)[0]}
    assert pm.evaluate(fit, blind).efficiency < pm.evaluate(fit, thrifty).efficiency > 0.95
    assert plain["more_cost"] is None
    assert costly["more_runs"] < costly["more_cost"] < 31 * costly["more_runs"]
    assert costly["error_upper"] == pytest.approx(plain["error_upper"])


def test_steps_and_two_choices_give_the_bounds_of_the_same_settings_listed(tmp_path):
    factors = {
        "temp": {"lower": 150, "upper": 200, "step": 10},
        "time": {"lower": 10, "upper": 40, "step": 5},
        "pH": {"lower": 6, "upper": 8, "step": 0.5},
        "catalyst": {"levels": ["Pd", "Ni", "Cu"]},
        "solvent": {"levels": ["water", "ethanol"]},
    }
    levels = range(150, 201, 10), range(10, 41, 5), np.arange(6, 8.1, 0.5), range(3), range(2)
    arms = {"factors": factors, "features": "quadratic"}
    listed = arms | {"kind": "finite", "points": list(itertools.product(*levels))}
    first, second = (
        pm.Study.create(tmp_path / f"{k}.db", {"epsilon": 0.5, "arms": each})
        for k, each in enumerate([arms, listed])
    )
    rng = np.random.default_rng(0)
    while not (status := first.status()).stop:
        rows = first.ask().to_rows()
        for row in rows:
            loss = (
                (row["temp"] - 180) ** 2 / 100
                + (row["time"] - 25) ** 2 / 40
                + (row["pH"] - 7) ** 2 * 4
            )
            gain = 3 * (row["catalyst"] == "Ni") + 2 * (row["solvent"] == "water")
            row["response"] = 80 - loss + gain + rng.normal()
        first.tell(rows)
        second.tell(rows)
        assert len(exported(first)) < 600
    other = second.status()
    assert list(status.best.values()) == [180, 25, 7, "Ni", "water"]
    assert other.best == status.best
    assert [other.error_lower, other.error_upper] == pytest.approx(
        [status.error_lower, status.error_upper], rel=1e-6
    )


def of_levels(names):
    return {"epsilon": 1, "arms": {"features": "affine", "factors": {"lot": {"levels": names}}}}


@pytest.mark.parametrize("names", [["1.1", "1.10"], ["1", "+1"], ["2000", "2E3"], ["3-4", "3/4"]])
def test_levels_that_a_spreadsheet_would_merge_are_refused(tmp_path, names):
    with pytest.raises(pm.InputError, match="may save the levels"):
        pm.Study.create(tmp_path / "study.db", of_levels(names))


@pytest.mark.parametrize(
    ("saved", "level"),
    [("1.1", "1.10"), ("1", "+1"), ("2.00E+03", "2E3"), ("04-Mar", "3-4"), ("2026-03-04", "3-4")],
)
def test_a_level_is_found_as_a_spreadsheet_saves_it(tmp_path, saved, level):
    study = pm.Study.create(tmp_path / "study.db", of_levels(["1.10", "+1", "3-4", "2E3"]))
    study.tell([{"lot": saved, "response": 1}])
    assert exported(study)[0]["lot"].lstrip("'") == level
