import datetime
import re
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from books import read_design
from hypothesis import given, settings
from hypothesis import strategies as st

from pmca_sdp.formats.tables.designs import read_points
from pmca_sdp.formats.tables.table import format_csv, read_table, write_csv
from pmca_sdp.problem.errors import InputError

NAMES = ("temp", "débit")
POINTS = [[1234.5, -2], [0.25, 1.125]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "temp,débit\n1234.5,-2\n0.25,1.125",
        "temp;débit\r\n1.234,5;-2\r\n0,25;1,125\r\n;\r\n",
        "sep=;\ntemp;débit\n1234,5;-2\n0,25;1,125",
        "Trial 3, May\r\rnote\t DÉBIT \tTemp\ra, b\t-2\t1234.5\r\r\t1.125\t.25\r",
        'temp,débit,\n"1,234.5",-2,\n2.5e-1, 1.125\n',
        "1234.5,-2\n0.25,1.125\n",
    ],
)
def test_every_spelling_reads_the_same(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert read_points(path, NAMES)[1].tolist() == POINTS


def test_workbooks(path):
    workbook(path, [["notes"]], [["Title"], [], [None, *NAMES], *([None, *p] for p in POINTS)])
    assert read_points(path, NAMES)[1].tolist() == POINTS
    for cell, cause in [("=1+1", "no saved value"), (datetime.date(2024, 1, 2), "a date")]:
        workbook(path, [NAMES, [1, cell]])
        with pytest.raises(InputError, match=f"row 2, column `débit`.*{cause}"):
            read_points(path, NAMES)
    workbook(path, [NAMES, [1, 2]], [NAMES, [3, 4]])
    with pytest.raises(InputError, match="could each be the table"):
        read_points(path, NAMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n1,"1,234"', "row 2, column `y`: `1,234` is ambiguous"),
        ("x;y\n1,5;1.234", "row 2, column `y`: `1.234` is ambiguous"),
        ("x;y\n1,5;1\n2.5;1", "row 3, column `x`: `2.5` and `1,5`"),
        ("x,y,x\n1,2,3", "2 columns are called `x`"),
        ("x,y,X\n1,2,3", "could each be column `x`"),
        ("x,y\n1,2\n\n1,5,2", "row 4, column 3"),
        ("x,y\n1", "row 2, column 2"),
        ("x,y\n1,", "row 2, column `y`: is empty"),
        ("x,y\n1,1_0", "not a number"),
        ("x,y\n1,inf", "not a number"),
        ('x,y,note\n1,2,"a\n3,4,b', "row 2: a quotation mark"),
        ("id,x,y\na,1,2\nTotal,1,2", "row 3: `Total`"),
        ("x,yy\n1,2", "did you mean `yy`"),
        ("x,y,weight\n1,2,-1", "must not be negative"),
        ("x,y,weight,runs\n1,2,1,1", "could each be the weights"),
    ],
)
def test_messages(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        read_design(path, ("x", "y"))


def test_designs(path):
    path.write_text("T,t,weight,Runs\n1,2,70,3\n3,4,80,1\n")
    points, weights, _ = read_design(path, ("t", "T", "weight"))
    assert (points.tolist(), weights.tolist()) == ([[2, 1, 70], [4, 3, 80]], [0.75, 0.25])
    path.write_text("run,x,response\n1,5,\n2,6,NA\n")
    assert read_design(path, ("x",))[1].tolist() == [0.5, 0.5]


def test_written_tables_read_back_and_hold_no_formula(path):
    texts = ["=1+1", "@a", "-x", "'=b", "'c", 'é,"\n;']
    floats = [0.1 + 0.2, -1e-300, 1.234, np.float64(1 / 3), -5, np.nan]
    write_csv(path, ["=note", "x"], zip(texts, floats, strict=True))
    table = read_table(path, ["x"])
    assert table.texts("=note") == texts
    np.testing.assert_array_equal(table.numbers("X", blank_ok=True), floats)
    assert [table.may_hold_numbers(name) for name in table.columns] == [False, True]
    assert format_csv(["+a", "b"], [[" =1", -2]]) == "'+a,b\n'=1,-2\n"


PIECES = st.sampled_from([*'xy12.,,;\t"\r\n\n -', "1,234", "NA", "sep=", "x,y\n", "weight"])


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(
    st.lists(PIECES, max_size=30).map(lambda p: "".join(p).encode())
    | st.tuples(st.sampled_from([b"", b"PK\x03\x04", b"\xff\xfe"]), st.binary()).map(b"".join),
    st.sampled_from([None, ("x",), ("x", "y")]),
)
def test_fuzzed_tables_give_finite_points_or_an_input_error(path, data, variables):
    path.write_bytes(data)
    with suppress(InputError):
        assert np.isfinite(read_points(path, variables)[1]).all()
