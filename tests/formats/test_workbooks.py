import datetime
import re

import pytest
from books import calculate, read_design, rewrite, save
from openpyxl.worksheet.formula import ArrayFormula

from pmca_sdp.formats.tables.designs import read_points
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.table import read_table
from pmca_sdp.problem.errors import InputError

XY = ("x", "y")
STALE = ['fullCalcOnLoad="1"', 'calcMode="manual" calcOnSave="0"', 'calcCompleted="false"']


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("flags", STALE)
@pytest.mark.parametrize("variables", [XY, None])
def test_a_formula_that_was_never_calculated_is_not_zero(path, flags, variables):
    save(path, [XY, [1, 5], [2, "=A3*2"]])
    calculate(path, [0], flags)
    with pytest.raises(InputError, match=r"row 3, column `y`.*never calculated"):
        read_points(path, variables)


def test_zeros_that_libreoffice_saved_again_are_still_uncalculated(path):
    for values in ([0, 0, 0], [0, 0, 1]):
        save(path, [XY, *([k, "=A2"] for k in range(3))])
        calculate(path, values)
        rewrite(path, "<workbookPr", '<fileVersion appName="Calc"/><workbookPr')
        if any(values):
            assert read_points(path, XY).points[:, 1].tolist() == values
        else:
            with pytest.raises(InputError, match="never calculated"):
                read_points(path, XY)


def test_an_uncalculated_date_is_not_midnight(path):
    save(path, [["day"], [("=TODAY()", "yyyy-mm-dd")]])
    calculate(path, [0], STALE[0])
    with pytest.raises(InputError, match="never calculated"):
        read_table(path, ["day"]).texts("day")


def test_calculated_formulas_are_read_even_when_zero(path):
    save(path, [XY, [1, "=A2-1"], [2, "=A3-1"]])
    calculate(path, [0, 1])
    found = read_points(path, XY)
    assert (found.points.tolist(), found.notes) == ([[1, 0], [2, 1]], ())


@pytest.mark.parametrize(
    ("values", "flags", "note"), [([3, 4], STALE[0], "saved values"), ([0, 0], "", "saved as 0")]
)
def test_saved_values_in_doubt_are_mentioned(path, values, flags, note):
    save(path, [XY, [1, "=A2"], [2, "=A3"]])
    calculate(path, values, flags)
    found = read_points(path, XY)
    assert found.points[:, 1].tolist() == values
    assert note in found.notes[0]


def test_uncalculated_formulas_in_an_unused_column_are_empty(path):
    array = ArrayFormula("D2:D3", "=A2:A3")
    save(path, [[*XY, "a", "b"], [1, 2, "=A2", array], [3, 4, 7, 0], [None, None, "=A4"]])
    calculate(path, [0, 0, 0], STALE[0])
    table = read_table(path, XY)
    assert (table.texts("a"), table.texts("b")) == (["", "7"], ["", ""])
    assert ["never calculated" in note for note in table.notes] == [True, True]


def test_an_error_is_named_where_it_matters(path):
    save(path, [["x", "day", "note"], ["#DIV/0!", "#REF!", "#VALUE!"]])
    table = read_table(path, ["x", "day"])
    assert table.texts("note") == ["#VALUE!"]
    for read, name in ((table.numbers, "x"), (table.texts, "day")):
        with pytest.raises(InputError, match=f"row 2, column `{name}`: holds the spreadsheet err"):
            read(name)


def test_cells_are_the_text_that_they_show(path):
    moment = datetime.datetime(2026, 3, 1, 8, 30)
    shown = {
        (0.6579999999999999, "0.0%"): "65.8%",
        (-0.07, "0%;[Red]-0%"): "-7%",
        (65.8, '0.0"%"'): "65.8",
        (65.8, r"0.0\%"): "65.8",
        (moment, "dd/mm/yyyy"): "2026-03-01",
        (moment, "m/d/yy h:mm"): "2026-03-01 08:30:00",
    }
    save(path, [["x"], *([cell] for cell in shown)])
    assert read_table(path, ["x"]).texts("x") == list(shown.values())


@pytest.mark.parametrize("variables", [XY, None])
@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([["Trial 3"], XY, [1, 1], [None, 2]], ["A1:B1", "A3:A4"]),
        ([["x", "Group"], [None, "y"], [1, 1], [1, 2]], ["A1:A2"]),
        ([XY, [], [1, None], [1, 2]], ["A1:A2", "B1:B2", "A3:B3"]),
        ([["x", None, "y"], [1, None, 1], [1, None, 2]], ["A1:B1", "A2:B2", "A3:B3"]),
        ([XY, [1, 1], [], [1, 2], []], ["A2:A3", "B2:B3", "A4:A5", "B4:B5"]),
    ],
)
def test_merged_cells(path, rows, merged, variables):
    found = read_points(save(path, rows, merged=merged), variables)
    assert (found.variables, found.points.tolist()) == (XY, [[1, 1], [1, 2]])


def test_merged_cells_that_would_drop_or_double_values_are_refused(path):
    save(path, [XY, [1, 2, 3]], merged=["B1:C1"])
    with pytest.raises(InputError, match="2 columns are called `y`"):
        read_points(path, XY)
    save(path, [["x", "runs"], [1, 4], [2]], merged=["B2:B3"])
    with pytest.raises(InputError, match="row 3, column `runs`: is merged"):
        read_design(path, ["x"])


def test_hidden_rows_are_read_and_mentioned(path):
    found = read_points(save(path, [["Title"], XY, [1, 2], [3, 4]], hidden=[1, 4]), XY)
    assert len(found.points) == 2
    assert found.notes == (f"{path}: hidden rows were read like the others: 4",)


def test_a_strict_workbook_is_named(path):
    save(path, [XY, [1, 2]])
    usual = "schemas.openxmlformats.org/spreadsheetml/2006/main"
    rewrite(path, usual, "purl.oclc.org/ooxml/spreadsheetml/main")
    with pytest.raises(InputError, match="Strict Open XML"):
        read_points(path, XY)


def test_choosing_a_sheet(path):
    save(path, [XY, [1, 2]], Later=[XY, [3, 4]])
    with pytest.raises(InputError, match=r"`Sheet` and `Later`.*--worksheet"):
        read_points(path, XY)
    assert read_points(path, XY, ReadOptions("later")).points.tolist() == [[3, 4]]
    with pytest.raises(InputError, match="did you mean `Later`"):
        read_points(path, XY, ReadOptions("Latter"))
    save(path, [XY, [1, 2]], Later=[[*XY, "runs"], [3, 4, 1]])
    assert "`Later` was read, and not `Sheet`" in read_design(path, XY).notes[0]
    path.write_text("x,y\n1,2")
    with pytest.raises(InputError, match="not a workbook"):
        read_points(path, XY, ReadOptions("Later"))


@pytest.mark.parametrize(
    "given", [{"worksheet": 1}, {"encoding": "utf-9"}, {"encoding": "hex"}, {"percent": "point"}]
)
def test_bad_options(given):
    with pytest.raises(InputError, match=re.escape(f"{next(iter(given))}: ")):
        ReadOptions(**given)


@pytest.mark.parametrize(
    ("number", "value", "text"),
    [*((k, 46085, "2026-03-04") for k in (27, 31, 36, 50, 58, 71, 81)), (68, 0.684, "68.4%")],
)
def test_the_built_in_formats_of_asian_excel(path, number, value, text):
    save(path, [["x"], [(value, "0.00E+00")]])
    rewrite(path, 'numFmtId="11"', f'numFmtId="{number}"')
    assert read_table(path, ["x"]).texts("x") == [text]


def test_a_format_whose_sections_disagree_is_refused(path):
    save(path, [XY, [1, (68.4, "[<1]0.0%;0.0")]])
    with pytest.raises(InputError, match=r"row 2, column `y`.*format"):
        read_design(path, XY)
    save(path, [["y"], [(0.684, "0.0%;[Red]-0.0%;0;@")]])
    assert read_table(path, ["y"]).texts("y") == ["68.4%"]
