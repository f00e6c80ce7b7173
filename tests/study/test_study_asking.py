"""The runs that a study asks for, and the sheet that it writes them to."""

import itertools

import numpy as np
import pytest
from laboratory import ARMS, GRID, create, exported, filled, measured, save, states, trusting, truth

import pmca_sdp as pm
from benchmarks import studies
from pmca_sdp.api import study as study_module
from validation.support.surfaces import Truth

SETS = {
    "box": (ARMS, 6),
    "mixture": ({"kind": "simplex", "dim": 3, "features": "quadratic"}, 6),
    "circle": ({"kind": "sphere", "dim": 2, "features": "quadratic"}, 5),
    "ball": ({"kind": "ball", "dim": 3, "features": "linear"}, 3),
    "list": ({"kind": "finite", "points": [[1, 0], [0, 1], [1, 1]], "features": "affine"}, 3),
}


def answer(study, batch):
    study.tell([row | {"yield": np.sin(row["run"])} for row in batch.to_rows()])


@pytest.mark.parametrize("block", [{}, {"block": "day"}], ids=["plain", "blocked"])
@pytest.mark.parametrize("name", SETS)
def test_the_fewest_runs_that_can_make_the_model_estimable_do(tmp_path, name, block):
    arms, rank = SETS[name]
    least = rank + (name == "ball" and bool(block))
    assert len(create(tmp_path, "default.db", arms=arms, **block).ask()) == least + 5
    short = create(tmp_path, "short.db", arms=arms, **block).ask(least - 1)
    assert "not be estimable" in short.warnings[0]
    assert "at least 1 more" in short.warnings[0]
    study = create(tmp_path, arms=arms, **block)
    answer(study, study.ask(least))
    status = study.status()
    assert status.estimable
    assert not any("outside" in text for text in status.warnings)


def test_runs_add_to_those_that_are_pending(tmp_path):
    study = create(tmp_path)
    first, second = study.ask(3), study.ask(3)
    assert second.runs == (4, 5, 6)
    assert [text[:23] for text in second.warnings] == ["runs 1-3: still pending"]
    answer(study, first)
    answer(study, second)
    assert study.status().estimable


def test_the_fewest_runs_are_as_good_as_the_best_known_design(tmp_path):
    def determinant(points):
        a, b = ((np.array(points) - [175, 25]) / [25, 15]).T
        model = np.column_stack([a**0, a, b, a * a, a * b, b * b])
        return np.linalg.det(model.T @ model)

    # Box and Draper (1971).
    coded = [(-1, -1), (1, -1), (-1, 1), (-0.1315, -0.1315), (1, 0.3944), (0.3944, 1)]
    best = determinant(np.array(coded) * [25, 15] + [175, 25])
    assert (determinant(create(tmp_path).ask(6).points) / best) ** (1 / 6) > 0.99


def test_later_runs_beat_another_copy_of_the_factorial(tmp_path):
    rows = measured(GRID, sd=0.01)
    study = trusting(tmp_path)
    study.tell(rows)
    known = study.problem.to_dict() | {"reward": "80 - 0.01*(temp - 180)^2 - 0.02*(time - 22)^2"}
    aimed, repeated = (
        pm.evaluate(known, np.vstack([GRID, more]), np.full(18, 1 / 18))
        for more in (study.ask(9).points, GRID)
    )
    assert aimed.upper < 0.85 * repeated.lower


def test_the_forecast_is_about_what_stopping_takes(tmp_path):
    study = trusting(tmp_path, noise_sd=3.0)
    study.tell(measured(GRID, sd=0))
    more = study.status().more_runs
    study.tell(filled(study.ask(int(0.85 * more)), sd=0))
    assert not study.status().stop
    study.tell(filled(study.ask(int(0.25 * more)), sd=0))
    assert study.status().stop


@pytest.mark.parametrize("block", [{}, {"block": "day"}], ids=["plain", "blocked"])
def test_a_study_runs_to_a_right_answer(tmp_path, block):
    study = create(tmp_path, **block)
    for day in itertools.takewhile(lambda _: not study.status().stop, range(20)):
        rows = filled(study.ask(), seed=day, sd=1.5)
        study.tell([row | {"yield": row["yield"] + 7 * day * bool(block)} for row in rows])
    status = study.status()
    assert (status.stop, status.more_runs) == (True, 0)
    assert truth(**status.best) > 79.5


def test_each_batch_is_a_new_block_unless_it_is_one_run(tmp_path):
    study = create(tmp_path, block="day")
    study.tell([row | {"day": "B1"} for row in measured(GRID)])
    study.ask(2)
    study.ask(1)
    assert [row["day"] for row in exported(study)[8:]] == ["B1", "B2", "B2", "B2"]


def test_the_same_study_asks_for_the_same_runs(tmp_path):
    first, second = (create(tmp_path, name).ask(7) for name in ("a.db", "b.db"))
    assert first.to_rows() == second.to_rows()


@pytest.mark.parametrize("n", [0, -1, 2.5, True, "3", 10**9])
def test_a_bad_count_is_refused(tmp_path, n):
    with pytest.raises(pm.InputError, match=r"^n: "):
        create(tmp_path).ask(n)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing/runs.csv", "cannot be written"),
        ("study.db", "the study itself"),
        (".", "is a folder"),
        ("runs.xlsx", "written as CSV"),
        ("notes.csv", "would be lost"),
        ("locked.csv", "read-only"),
    ],
)
def test_a_sheet_that_cannot_be_written_leaves_no_pending_runs(tmp_path, name, message):
    study = create(tmp_path)
    (tmp_path / "notes.csv").write_text("call the supplier\n")
    (tmp_path / "locked.csv").touch(0o444)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(pm.InputError, match=message):
        study.ask(6, sheet=tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_sheet_is_reused_only_once_its_results_are_told(tmp_path):
    study, sheet = create(tmp_path), tmp_path / "runs.csv"
    rows = filled(study.ask(6, sheet=sheet))
    assert sheet.read_text().splitlines()[0] == "run,temp,time,yield"
    assert study.tell(sheet).pending == (1, 2, 3, 4, 5, 6)
    results = save(sheet, rows).read_bytes()
    with pytest.raises(pm.InputError, match="tell it first"):
        study.ask(3, sheet=sheet)
    assert sheet.read_bytes() == results
    study.tell(sheet)
    study.ask(3, sheet=sheet)
    assert states(study) == ["done"] * 6 + ["pending"] * 3


def test_an_ask_that_another_overtakes_plans_again(tmp_path, monkeypatch):
    study, plan = create(tmp_path), study_module.next_runs

    def overtaken(*arguments):
        monkeypatch.undo()
        pm.Study.open(tmp_path / "study.db").ask(3)
        return plan(*arguments)

    monkeypatch.setattr(study_module, "next_runs", overtaken)
    assert study.ask(3).runs == (4, 5, 6)


def test_the_benchmark_tells_a_right_stop_from_a_wrong_one():
    truth = Truth(2, "near tie", np.random.default_rng(0))
    side = np.linspace(-1, 1, 2001)
    peaks = sorted(truth(np.column_stack([side * 0 + x, side])).max() for x in (-1, 1))
    assert peaks[1] == pytest.approx(truth.maximum(), abs=1e-5)
    assert 0.5 < peaks[1] - peaks[0] < 0.53
    assert all(studies.trial(method, 2, "sharp", 1)[0] < 200 for method in studies.METHODS)
