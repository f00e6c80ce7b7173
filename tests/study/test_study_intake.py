"""Percentages and dates as a study takes them, and its exports read back."""

import datetime
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmca_sdp as pm
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.run_sheets import sheet_text
from pmca_sdp.models.surface import Surface
from pmca_sdp.study.records import Run
from pmca_sdp.study.sheets import exported
from pmca_sdp.study.telling.intake import as_table, read_rows

YIELDS = ["68.4%", "70.6%", "79.1 %"]
POINTS, FRACTIONS = [68.4, 70.6, 79.1], [0.684, 0.706, 0.791]


def surface_of(epsilon=0.5, upper=40, **keys):
    arms = {"kind": "box", "variables": ["x"], "lower": 0, "upper": upper, "features": "affine"}
    return Surface(pm.load_problem({"epsilon": epsilon, "response": "y", "arms": arms, **keys}))


def read(table, surface, runs=(), option=None, remembered=None):
    given = as_table(table, surface.problem, ReadOptions(percent=option))
    return read_rows(given, surface, runs, remembered)


def responses(cells, epsilon=0.5, held=(), **choices):
    runs = [Run(k + 1, (1.0,), {"y": y}) for k, y in enumerate(held)]
    return read({"x": [1] * len(cells), "y": cells}, surface_of(epsilon), runs, **choices)


@pytest.mark.parametrize(
    ("cells", "given", "expected"),
    [
        (YIELDS, {}, POINTS),
        (YIELDS, {"epsilon": 0.11}, POINTS),
        (YIELDS, {"epsilon": 0.1}, POINTS),
        (YIELDS, {"epsilon": 0.005}, POINTS),
        (["8%", "50%", "91%"], {}, [8, 50, 91]),
        (YIELDS, {"remembered": {"y": "fraction"}}, FRACTIONS),
        (YIELDS, {"option": "fraction"}, FRACTIONS),
        (YIELDS, {"epsilon": 0.005, "option": "points"}, POINTS),
        (YIELDS, {"epsilon": 0.005, "remembered": {"y": "points"}}, POINTS),
        (YIELDS, {"epsilon": 0.005, "held": [66, 71]}, POINTS),
        (["68,4%", "", "70,6%"], {}, [68.4, None, 70.6]),
        (["68.4%"], {}, [68.4]),
        (["68.4%"], {"option": "fraction", "held": [0.66, 0.71]}, [0.684]),
        (["68.4%", 70.6, "79.1%"], {}, POINTS),
        (["68.4%", 0.706, "79.1%"], {"option": "fraction"}, FRACTIONS),
    ],
)
def test_a_response_in_percent(cells, given, expected):
    rows = responses(cells, **given)
    reading = "points" if expected[0] > 1 else "fraction"
    assert ([row.responses.get("y") for row in rows], rows.percent) == (expected, {"y": reading})
    assert [f"read as {reading}" in note for note in rows.notes] == [True]


@pytest.mark.parametrize(
    ("cells", "given", "cause"),
    [
        (YIELDS, {"held": FRACTIONS}, "results look like fractions; give --percent"),
        (FRACTIONS, {"held": POINTS, "remembered": {"y": "points"}}, "about 100-fold"),
        (["68.4%", 0.706], {}, "write the whole column one way"),
        (["68.4%", 0.706], {"option": "points"}, "row 2, column `y`: `0.706` has no percent sign"),
    ],
)
def test_a_response_that_could_be_either_is_refused(cells, given, cause):
    with pytest.raises(pm.InputError, match=re.escape(cause)):
        responses(cells, **given)


def test_plain_numbers_are_never_rescaled():
    known = {"held": POINTS, "remembered": {"y": "points"}}
    assert responses(POINTS, **known).notes == ()
    assert [
        row.responses.get("y") for row in responses(FRACTIONS, option="points", **known)
    ] == FRACTIONS


@pytest.mark.parametrize(
    ("upper", "cells", "expected"),
    [
        (100, ["20%"], [20]),
        (40, ["0%", "45%"], [0, 45]),
        (1, ["20%", "100%"], [0.2, 1]),
        (3, ["50%", "250%"], [0.5, 2.5]),
        (1, ["0.2%", "0.5%", "1%"], [0.2, 0.5, 1]),
        (0.01, ["0.2%", "1%"], [0.002, 0.01]),
        (1, ["0%"], [0]),
    ],
)
def test_a_variable_in_percent_follows_its_bounds(upper, cells, expected):
    rows = read({"x": cells, "y": [1] * len(cells)}, surface_of(upper=upper))
    assert [row.setting[0] for row in rows] == expected


def test_the_option_settles_what_bounds_do_not_and_spares_what_they_do():
    surface = surface_of(upper=1)
    with pytest.raises(pm.InputError, match=r"`1%` may be 1 or 0\.01.*--percent"):
        read({"x": "1%", "y": 1}, surface)
    assert read({"x": "1%", "y": 1}, surface, option="fraction")[0].setting == (0.01,)
    rows = read({"x": "20%", "y": "70%"}, surface, option="points")
    assert rows.percent == {"x": "fraction", "y": "points"}


def days(stored, told):
    """The blocks that these names stand for in a study that has those."""
    runs = [Run(k + 1, (1.0,), {"y": 70.0}, name) for k, name in enumerate(stored)]
    table = {"x": [1] * len(told), "y": [50] * len(told), "day": told}
    return [row.block for row in read(table, surface_of(block="day"), runs)]


ISO = ["2026-03-01", "2026-03-02"]
SPELLINGS = [
    ISO,
    ["2026-03-01 00:00:00", "2026-03-02 00:00:00"],
    ["01.03.2026", "2.3.26"],
    ["1-Mar-26", "Monday, March 2, 2026"],
    ["2026/3/1", "2026-03-02T00:00:00"],
]


@pytest.mark.parametrize("stored", SPELLINGS[:3])
@pytest.mark.parametrize("told", [*SPELLINGS, [datetime.datetime(2026, 3, d) for d in (1, 2)]])
def test_one_date_is_one_block(stored, told):
    assert days(stored, told) == stored


@pytest.mark.parametrize("unclear", ["01/03/2026", "3/1/26", "1-Mar", "2026-03-01 08:00"])
def test_an_ambiguous_date_is_neither_merged_nor_split_on_a_guess(unclear):
    for stored, told in ((ISO, [unclear]), ([unclear], ISO)):
        with pytest.raises(pm.InputError, match="may or may not be the block"):
            days(stored, told)


def test_a_column_of_dates_settles_its_own_order():
    assert days(ISO, ["01/03/2026", "13/03/2026"]) == [ISO[0], "13/03/2026"]
    assert days(ISO, ["01/03/2026", "01/13/2026"]) == ["01/03/2026", "01/13/2026"]
    assert days(["01/02/2026"], ["02/01/2026", "1/2/26"]) == ["02/01/2026", "01/02/2026"]


def test_other_days_and_times_stay_apart():
    for told in (["2026-03-03", "2026-03-04"], ["A", "B"]):
        assert days(ISO, told) == told
    shifts = ["2026-03-01 08:00:00", "2026-03-01 20:00:00"]
    assert days(shifts, ["1.3.2026 8:00 PM", "1.3.2026 8:00"]) == shifts[::-1]


def test_a_percentage_is_the_label_that_was_stored_as_its_fraction():
    assert days(["0.2", "0.25"], ["20%", "25.0%"]) == ["0.2", "0.25"]


BLOCKED = surface_of(block="day")
PIECES = [*"ax1 ,;\t|\"'\n=-%é温\0\x1a", "Total", "sep=", "1,234", "#REF!", "°C", "run", "y"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join).map(str.strip)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9) | st.none(), TEXTS), min_size=1, max_size=4), TEXTS)
def test_an_export_reads_back(tmp_path_factory, rows, name):
    path, name = tmp_path_factory.getbasetemp() / "export.csv", name.replace("\0", "").strip() + "_"
    runs = [
        Run(k + 1, (1.234,), {} if y is None else {"y": y}, "a", cells={name: text})
        for k, (y, text) in enumerate(rows)
    ]
    path.write_bytes(sheet_text(*exported(BLOCKED.problem, runs)).encode())
    found = read(path, BLOCKED, runs)
    assert [(row.setting, row.responses, row.cells) for row in found] == [
        (run.setting, run.responses, run.cells) for run in runs
    ]
    assert found.notes == ()


def test_an_export_with_a_very_long_note_and_an_odd_block_reads_back(tmp_path):
    runs = [Run(1, (1.0,), {"y": 2.0}, "#REF!", cells={"spectrum": "0.5," * 50_000})]
    (tmp_path / "export.csv").write_text(sheet_text(*exported(BLOCKED.problem, runs)))
    assert read(tmp_path / "export.csv", BLOCKED, runs)[0].cells == runs[0].cells
