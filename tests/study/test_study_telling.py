"""What `tell` counts, what it takes for a repeat, and what it refuses."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from laboratory import GRID, create, exported, filled, measured, numbered, refused, save, states

import pmca_sdp as pm


@pytest.fixture
def study(tmp_path):
    return create(tmp_path)


def rounded(rows, digits):
    return [{name: round(value, digits) for name, value in row.items()} for row in rows]


def test_a_sheet_is_filled_in_over_several_days(study):
    batch = study.ask(8)
    rows = filled(batch)
    first = study.tell(rows[:3] + batch.to_rows()[3:])
    assert (first.added, first.pending) == ((1, 2, 3), (4, 5, 6, 7, 8))
    second = study.tell(rows)
    assert (second.added, second.repeated) == ((4, 5, 6, 7, 8), (1, 2, 3))
    assert "not added again" in repr(second)
    assert study.tell(batch.to_rows()).added == ()
    assert [float(row["yield"]) for row in exported(study)] == [row["yield"] for row in rows]


def test_the_settings_really_used_count(study):
    rows = filled(study.ask(6))
    rows[1]["time"] = rows[1]["time"] * 0.99 + 0.25
    assert study.tell(rows[1:]).warnings == ()
    rows[0]["temp"] = 150.0 if rows[0]["temp"] > 175 else 200.0
    refused(study, rows, "row 1: is numbered 1, but is far .*--replace.*--append")
    assert study.tell(rows, replace=True).added == (1,)
    for name in ("temp", "time"):
        assert [float(row[name]) for row in exported(study)] == [row[name] for row in rows]


@pytest.mark.parametrize("label", [list, numbered], ids=["bare", "numbered"])
@pytest.mark.parametrize("digits", [0, 1, 2, 9])
def test_a_table_saved_with_other_digits_is_not_counted_twice(study, tmp_path, label, digits):
    settings = [(temp - 1 / 3, time + 1 / 7) for temp, time in GRID * 2]
    rows = label(measured(settings))
    study.tell(rows[:12])
    again = sorted(rounded(rows, digits), key=lambda row: row["yield"])
    refused(study, save(tmp_path / "again.csv", again), "--replace")
    receipt = study.tell(again, replace=True)
    assert (len(receipt.added), len(receipt.replaced)) == (6, 12)
    refused(study, rows, "--replace")
    study.tell(rows, replace=True)
    assert sorted(float(row["yield"]) for row in exported(study)) == sorted(
        r["yield"] for r in rows
    )


def test_identical_replicates_all_count_once(study):
    rows = [{"temp": 175, "time": 25, "yield": 79.5}] * 3
    assert study.tell(rows).added == (1, 2, 3)
    assert study.tell(rows).added == ()
    assert study.tell(rows + rows[:1]).added == (4,)
    assert study.tell(rows, append=True).added == (5, 6, 7)


def test_a_new_table_that_ties_with_an_old_one_needs_append(study):
    monday, tuesday = (rounded(measured(GRID * 2, seed), 0) for seed in (0, 1))
    study.tell(monday)
    refused(study, tuesday, "may be runs .* again, but the table lacks .*--append")
    assert len(study.tell(tuesday, append=True).added) == 18
    assert study.tell(tuesday).repeated == tuple(range(19, 37))
    assert study.tell(monday + tuesday).added == ()
    refused(study, monday[2:4], "--append")
    assert len(exported(study)) == 36


@pytest.mark.parametrize("label", [list, numbered], ids=["bare", "numbered"])
@pytest.mark.parametrize(("column", "value"), [("yield", 71.25), ("temp", 160.0)])
def test_a_changed_row_needs_replace(study, label, column, value):
    rows = label(measured(GRID + GRID[:2]))
    study.tell(rows[:9])
    rows[2][column] = value
    refused(study, rows, "run 3.*--replace")
    receipt = study.tell(rows, replace=True)
    assert (receipt.replaced, receipt.added) == ((3,), (10, 11))
    assert float(exported(study)[2][column]) == value


def test_a_row_added_alone_to_a_table_can_be_corrected(study):
    rows = measured(GRID + GRID[:1])
    study.tell(rows[:9])
    study.tell(rows)
    rows[9]["yield"] += 1
    refused(study, rows, "lacks run 10")
    assert study.tell(rows, replace=True).replaced == (10,)


def test_a_table_of_runs_and_responses(study):
    study.ask(3)
    assert study.tell({"run": [3, 1], "yield": [70.5, 84.3]}).added == (1, 3)
    assert study.tell({"run": [3, 1, 2], "yield": [70.5, 84.3, 84.3]}).added == (2,)
    refused(study, {"run": 1, "yield": 84}, "84.3 in the study but 84.0 here")
    assert study.tell({"run": 1, "yield": 84}, replace=True).replaced == (1,)
    refused(study, {"run": 4, "yield": 84}, "no run `4`")
    refused(study, {"run": [1, 1], "yield": [84, 85]}, "both are run 1")


def test_a_foreign_run_column_closes_no_pending_run(study):
    study.ask(9)
    settings = [(160 + k, 17 + k / 4) for k in range(12)]
    foreign = numbered(measured(settings))
    refused(study, foreign[:10], "far from that run's setting")
    receipt = study.tell(foreign[:10], append=True)
    assert receipt.added == tuple(range(10, 20))
    assert "run_as_told" in receipt.warnings[0]
    assert states(study) == ["pending"] * 9 + ["done"] * 10
    assert study.tell(foreign).added == (20, 21)
    foreign[0]["yield"] = 1.5
    refused(study, foreign, "--replace")
    assert study.tell(foreign, replace=True).replaced == (10,)
    assert [row["run_as_told"] for row in exported(study)[9:]] == [str(k) for k in range(1, 13)]


def test_replace_never_overwrites_results_with_a_foreign_table(study):
    study.tell(numbered(measured(GRID)))
    foreign = numbered(measured([(162, 17)] * 9, seed=1))
    refused(study, foreign, "far from that run's setting.*export", replace=True)


def test_a_second_table_with_the_same_numbers_and_design_needs_append(study):
    study.tell(numbered(measured(GRID)))
    second = numbered(measured(GRID, seed=1))
    refused(study, second, "runs 2-9 changed too.*--append")
    assert len(study.tell(second, append=True).added) == 9
    assert study.tell(second).repeated == tuple(range(10, 19))


def test_numbers_that_restart_in_each_block_are_the_tables_own(study):
    rows = numbered(measured(GRID)) + numbered(measured(GRID, seed=1))
    assert len(study.tell(rows).added) == 18
    assert len(study.tell(rows).repeated) == 18


def test_a_number_twice_in_our_sheet_is_refused(study):
    rows = filled(study.ask(4))
    refused(study, [*rows, rows[1]], "rows 2 and 5: both are run 2")


def test_rows_without_numbers_close_the_pending_runs_at_their_settings(study):
    batch = study.ask(11)
    study.tell(measured(batch.points[::-1].tolist()))
    assert states(study) == ["done"] * 11


def test_unnumbered_rows_without_a_response_wait_for_one(study):
    rows = measured(GRID)
    plan = [row | {"yield": None} for row in rows]
    assert len(study.tell(plan).pending) == 9
    study.tell(plan)
    study.tell(rows)
    study.tell(plan)
    assert states(study) == ["done"] * 9


def test_withdrawn_runs_stay_out_until_corrected(study):
    batch = study.ask(8)
    rows = filled(batch)
    study.tell(rows[:6])
    assert study.withdraw(2, 8) == (2, 8)
    assert study.withdraw(2) == ()
    assert "runs 2, 8: withdrawn" in study.tell(rows).warnings[0]
    study.tell([{key: row[key] for key in ("temp", "time", "yield")} for row in rows])
    study.tell(rows, replace=True)
    assert study.status().runs == 6
    rows[1]["yield"] += 1
    assert study.tell(rows, replace=True).replaced == (2,)
    assert study.tell(rows[7] | {"run_status": "done"}, replace=True).replaced == (8,)
    assert states(study) == ["done"] * 8
    with pytest.raises(pm.InputError, match="run 9: not in the study"):
        study.withdraw(1, 9)
    assert states(study) == ["done"] * 8


def test_an_export_changes_nothing_in_its_study_and_rebuilds_it_elsewhere(tmp_path):
    study = create(tmp_path, block="day")
    rows = filled(study.ask(11))
    study.tell([row | {"note": "=1+1, «hot»", "lot": "007"} for row in rows[:9]])
    study.tell([row | {"run": "A", "day": "Tue"} for row in measured(GRID[:1])])
    study.withdraw(3, 11)
    export = tmp_path / "export.csv"
    export.write_text(study.export(), encoding="utf-8")
    assert "'=1+1" in study.export()
    before = (tmp_path / "study.db").read_bytes()
    assert study.tell(export).warnings == ()
    assert (tmp_path / "study.db").read_bytes() == before
    copy = create(tmp_path, "copy.db", block="day")
    copy.tell(export)
    assert copy.export() == study.export()


def test_notes_are_added_later_but_changed_only_by_replace(study):
    rows = measured(GRID)
    study.tell(rows)
    study.tell([row | {"Note": "fine", "run_status": "ok"} for row in rows])
    edited = [row | {"note": "cloudy"} for row in rows]
    refused(study, edited, "differs in the column `Note`.*--replace")
    assert "--replace" in study.tell(numbered(edited)).warnings[0]
    assert (exported(study)[0]["Note"], exported(study)[0]["run_status_as_told"]) == ("fine", "ok")
    study.tell(edited, replace=True)
    assert exported(study)[0]["Note"] == "cloudy"


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("yield", "failed", "row 9, column `yield`: `failed` is not a number"),
        ("yield", math.inf, "row 9, column `yield`: `inf` is not a number"),
        ("yield", True, "`True` is not a number"),
        ("yield", 1e200, "beyond the limit"),
        ("temp", math.nan, "row 9, column `temp`: is empty"),
        ("temp", 1e30, "row 9: cannot use a run .* check its units"),
        ("day", " ", "row 9, column `day`: is empty"),
    ],
)
def test_one_bad_cell_stores_nothing(tmp_path, column, value, message):
    rows = [row | {"day": 1} for row in measured(GRID)]
    rows[8][column] = value
    refused(create(tmp_path, block="day"), rows, message)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "has no rows"),
        (7, "expected a path"),
        ([[150, 10, 70]], "expected a path"),
        ({"temp": [150, 160], "time": [10], "yield": [1]}, "differ in length"),
        ({"temp": [150], "time": 10, "yield": [1]}, "`time` is one value"),
        ({"temp": 150, "time": 10, "yeild": 1}, "no column `yield`; did you mean `yeild`"),
        ("no-such-file.csv", "cannot be read"),
    ],
)
def test_what_is_not_a_table_is_refused(study, table, message):
    refused(study, table, message)


def test_replace_and_append_exclude_each_other(study):
    refused(study, measured(GRID), "choose one", replace=True, append=True)


def test_every_form_of_table_gives_the_same_study(tmp_path):
    rows = measured(GRID)
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}

    class Frame:
        columns = tuple(rows[0])

        def __getitem__(self, name):
            return iter(columns[name])

    german = tmp_path / "german.csv"
    lines = [";".join(str(value).replace(".", ",") for value in row.values()) for row in rows]
    german.write_text("\r\n".join(["Trial 4", "TEMP; Time ;Yield", *lines]), encoding="utf-16")
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    exports = set()
    for k, table in enumerate((rows, iter(rows), columns, Frame(), records, german)):
        study = create(tmp_path, f"{k}.db")
        study.tell(table)
        exports.add(study.export())
    assert len(exports) == 1


def test_spellings_of_one_block_are_one_block(tmp_path):
    study = create(tmp_path, block="day")
    days = [1, "1.0", "01", "Mon", " mon", "MON", 2.0, 2, "2"]
    study.tell([row | {"day": day} for row, day in zip(measured(GRID), days, strict=True)])
    assert [row["day"] for row in exported(study)] == ["1"] * 3 + ["Mon"] * 3 + ["2"] * 3


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    results=st.lists(
        st.tuples(st.sampled_from(GRID[:3]), st.integers(70, 73)), min_size=1, max_size=12
    ),
    data=st.data(),
)
def test_a_growing_log_counts_each_row_once_whatever_its_ties(tmp_path_factory, results, data):
    study = create(tmp_path_factory.mktemp("log"))
    log = [{"temp": temp, "time": time, "yield": y} for (temp, time), y in results]
    for size in [*sorted(data.draw(st.lists(st.integers(1, len(log)), max_size=3))), len(log)]:
        study.tell(data.draw(st.permutations(log[:size])))
    stored = [((int(r["temp"]), int(r["time"])), int(r["yield"])) for r in exported(study)]
    assert sorted(stored) == sorted(results)
