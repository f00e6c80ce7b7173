"""Rows that look like other runs: each is taken for the right one, or is refused."""

import pytest
from laboratory import GRID, create, exported, filled, measured, numbered, refused, states

CENTRE = {"temp": 175, "time": 25}


@pytest.fixture
def study(tmp_path):
    return create(tmp_path)


def yields(study):
    return [float(row["yield"]) for row in exported(study) if row["run_status"] == "done"]


def given(*tables):
    return [row["yield"] for rows in tables for row in rows]


@pytest.mark.parametrize("row", range(5))
@pytest.mark.parametrize("design", [GRID[:5], GRID[4:]], ids=["same design", "another"])
def test_a_correction_goes_to_the_sheet_that_it_is_in(study, design, row):
    first, second = numbered(measured(GRID[:2])), numbered(measured(design, seed=1))
    study.tell(first)
    study.tell(second, append=True)
    second[row]["yield"] = 50.5
    refused(study, second, "--replace")
    receipt = study.tell(second, replace=True)
    assert (receipt.replaced, receipt.added, receipt.warnings) == ((row + 3,), (), ())
    assert yields(study) == given(first, second)


def test_a_number_that_two_tables_gave_is_corrected_in_the_export(study):
    study.tell(numbered(measured(GRID[:2])))
    study.tell(numbered(measured(GRID[:2], seed=1)), append=True)
    for row in ({}, {"temp": 150, "time": 10}):
        refused(study, row | {"run": 1, "yield": 50.5}, "run 1, or run 3.*export", replace=True)
    rows = exported(study)
    rows[2] |= {"yield": 50.5}
    assert study.tell(rows, replace=True).replaced == (3,)


@pytest.mark.parametrize("label", [list, numbered], ids=["bare", "numbered"])
def test_a_correction_that_fits_two_tables_is_refused(study, label):
    first = label(measured(GRID[:3]))
    study.tell(first)
    study.tell([*first[:2], first[2] | {"yield": 50.5}], append=True)
    refused(study, [*first[:2], first[2] | {"yield": 60.5}], "export", replace=True)


def test_a_table_that_grows_into_the_numbers_of_another_overwrites_nothing(study):
    log = numbered(measured(GRID))
    study.tell(log[:5])
    other = numbered(measured([(160, 18), (165, 33)]), first=6)
    study.tell(other)
    refused(study, log, "row 6: is numbered 6.*tell only those", replace=True)
    study.tell(log[5:], append=True)
    assert study.tell(log).added == ()
    assert yields(study) == given(log[:5], other, log[5:])


def test_a_log_whose_numbers_restart_may_grow_block_by_block(study):
    log = numbered(measured(GRID)) + numbered(measured(GRID, seed=1))
    for size in (9, 12, 18, 18):
        study.tell(log[:size])
    log[11]["yield"] = 50.5
    assert study.tell(log, replace=True).replaced == (12,)
    assert yields(study) == given(log)


def test_a_sheet_pasted_twice_is_refused(study):
    rows = filled(study.ask(4))
    refused(study, rows + rows, "rows 1 and 5: both are run 1")


def test_a_close_result_is_a_replicate(study):
    for value in (84.27, 84.3, 84):
        assert study.tell(CENTRE | {"yield": value}).warnings == ()
    assert yields(study) == [84.27, 84.3, 84]


def test_ties_on_our_own_sheets_are_no_doubt(study):
    for _ in range(3):
        for row in study.ask(4).to_rows():
            study.tell(row | {"yield": 80})
    assert yields(study) == [80] * 12


def test_an_equal_result_that_a_run_waits_for_is_in_doubt(study):
    row = CENTRE | {"yield": 84.3}
    study.tell(row)
    assert study.tell(row).repeated == (1,)
    study.tell(CENTRE | {"run": 2, "yield": None})
    refused(study, row, "the pending run 2.*--append")
    assert study.tell(row, append=True).added == (2,)


def test_a_growing_log_leaves_pending_replicates_waiting(study):
    study.tell(numbered([row | {"yield": None} for row in measured(GRID[:3] * 2)]))
    log = measured(GRID[:3])
    for size in (1, 2, 3):
        study.tell(log[:size])
    assert sorted(states(study)) == ["done"] * 3 + ["pending"] * 3


def test_results_told_without_numbers_do_not_count_again_under_them(study):
    rows = filled(study.ask(4))
    for row in rows:
        row["time"] += 0.5 if row["time"] < 25 else -0.5
    study.tell([row | {"run": None} for row in rows])
    refused(study, rows, "has the result of runs 5-8.*withdraw")
    study.withdraw(5, 6, 7, 8)
    assert study.tell(rows).added == (1, 2, 3, 4)


def test_a_tie_that_another_column_tells_apart_is_in_doubt(study):
    rows = [CENTRE | {"yield": 84.3, "sample": name} for name in ("a", "b", "c")]
    study.tell(rows[0])
    refused(study, rows[1], "differs in the column `sample`")
    study.tell(rows[1], append=True)
    assert study.tell(rows[::-1]).added == (3,)
    assert [row["sample"] for row in exported(study)] == ["a", "b", "c"]


@pytest.mark.parametrize("options", [{}, {"replace": True}])
def test_a_run_that_has_left_its_table_must_be_withdrawn(study, options):
    rows = measured(GRID)
    study.tell(rows)
    rows[3] |= {"temp": 160, "yield": 50.5}
    refused(study, rows, "may be runs 1-3, 5-9 again", **options)
    study.withdraw(4)
    assert study.tell(rows, **options).added == (10,)


def test_an_unnumbered_row_of_our_sheet_is_not_corrected_by_adding_it(study):
    rows = [*filled(study.ask(3)), CENTRE | {"run": None, "yield": 84.3}]
    study.tell(rows)
    rows[3]["yield"] = 48.3
    refused(study, rows, "row 4: may correct run 4")


def test_a_table_numbered_afresh_or_in_a_renamed_block_is_refused(tmp_path):
    study, rows = create(tmp_path, block="day"), [row | {"day": "Mon"} for row in measured(GRID)]
    study.tell(numbered(rows))
    refused(study, numbered(rows[::-1], first=101), "differs in its run number")
    renamed = [row | {"day": "Monday"} for row in rows]
    refused(study, renamed, "differs in its block")
    assert len(study.tell(renamed, replace=True).replaced) == 9
    assert [row["day"] for row in exported(study)] == ["Monday"] * 9


def test_a_withdrawn_run_that_was_told_anew_does_not_come_back_too(study):
    rows = numbered(measured(GRID))
    study.tell(rows)
    study.withdraw(5)
    rows[4]["yield"] = 50.5
    study.tell(rows[4], append=True)
    study.tell(rows, replace=True)
    assert sorted(yields(study)) == sorted(given(rows))


def test_replace_does_not_add_what_may_be_a_correction(study):
    study.tell(CENTRE | {"yield": 84.3})
    refused(study, CENTRE | {"yield": 48.3}, "may correct run 1", replace=True)


def test_a_run_marked_withdrawn_in_an_export_is_a_change(study):
    study.tell(measured(GRID[:2]))
    rows = exported(study)
    rows[0]["run_status"] = "withdrawn"
    refused(study, rows, "run_status = done in the study but withdrawn here")
    study.tell(rows, replace=True)
    assert states(study) == ["withdrawn", "done"]
