"""pandas and Polars frames go in and out by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pmca_sdp as pm

LIBRARIES = pytest.mark.parametrize(
    ("frame", "out"), [(pd.DataFrame, "to_pandas"), (pl.DataFrame, "to_polars")]
)
TIME, TEMP = np.tile([10.0, 20, 30], 3), np.repeat([150.0, 175, 200], 3)


@LIBRARIES
def test_a_list_of_arms_takes_its_names_and_its_design_goes_back(frame, out):
    arms = {
        "kind": "finite",
        "features": "quadratic",
        "points": frame({"time": TIME, "temp": TEMP}),
    }
    plan = pm.design({"arms": arms | {"constraints": ["temp >= 150"]}})
    design = getattr(plan, out)()
    assert isinstance(design, frame)
    assert list(design.columns) == ["time", "temp", "weight"]
    scored = pm.evaluate(plan.problem, design[["weight", "temp", "time"]], criterion="D")
    assert scored.upper == pytest.approx(plan.upper)
    triangle = {"kind": "polytope", "vertices": frame({"a": [0, 1, 0], "b": [0, 0, 1]})}
    assert pm.arm_set(triangle).variables == ("a", "b")


@LIBRARIES
def test_a_study_goes_round_in_frames(frame, out, tmp_path):
    study = pm.Study.create(tmp_path / "s.db", "catalysts")
    sheet = getattr(study.ask(), out)()
    results = [float(k % 5) for k in range(len(sheet) - 1)] + [None]
    told = {name: list(sheet[name]) for name in ("catalyst", "run", "temp")} | {"response": results}
    assert study.tell(frame(told)).pending == (len(sheet),)
    runs = getattr(study, out)()
    assert list(runs["catalyst"]) == told["catalyst"]
    assert list(runs["response"])[:-1] == results[:-1]
    assert not study.tell(runs).added

    predicted = getattr(study.predict(sheet), out)()
    assert list(predicted.columns)[:3] == ["temp", "catalyst", "predicted"]
    assert list(predicted["predicted"]) == [row["predicted"] for row in study.predict(sheet)]
    status = study.status()
    assert list(getattr(status, out)()["best.catalyst"]) == [status.best["catalyst"]]
    again = pm.Study.from_table(tmp_path / "t.db", runs, "response", factors=["temp", "catalyst"])
    assert len(again.receipt.added) == status.runs


@LIBRARIES
def test_every_kind_of_result_makes_a_frame(frame, out, tmp_path):
    best, study = pm.solve("finite"), pm.Study.create(tmp_path / "s.db", "reactor")
    empty = study.status()
    receipt = study.tell({"temp": TEMP, "time": TIME, "response": np.arange(9.0) ** 2 % 7})
    results = [
        *(best, best.round(5), pm.verify(best), pm.evaluate("finite", best.to_rows())),
        *(pm.maximize("x1", "arc"), pm.simulate("finite", rounds=20), pm.prove(best)),
        *(empty, receipt, study.status(), study.coefficients(), study.effects()),
    ]
    for result in results:
        assert len(getattr(result, out)()) == len(result.to_rows()) > 0


def test_a_named_index_is_a_column_and_a_lazy_frame_is_refused(tmp_path):
    study = pm.Study.create(tmp_path / "s.db", "reactor")
    sheet = study.ask(6).to_pandas().set_index("run")
    assert study.tell(sheet.assign(response=1.0)[["response"]]).added == (1, 2, 3, 4, 5, 6)
    with pytest.raises(pm.InputError, match="collect"):
        study.tell(pl.LazyFrame({"run": [1]}))
