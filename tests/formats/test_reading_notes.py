"""What a table leaves open is said: encodings, rows of units, percentages and skipped columns."""

import json
import re

import pytest
from books import read_design, save

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from pmca_sdp.formats.tables.designs import read_points
from pmca_sdp.formats.tables.table import read_table

XY = ("x", "y")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def finite(path, **keys):
    return pm.arm_set({"kind": "finite", "file": path, **keys})


@pytest.mark.parametrize("note", ["é", "ÄÖÜéèàÿ", "±±§§©®", "µ °C ½", "encoding: cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_survives_and_only_windows_1252_is_mentioned(path, note, encoding):
    path.write_bytes(f"x,note\n1,{note}\n".encode(encoding))
    table = read_table(path, ["x"])
    assert table.texts("note") == [note]
    assert ["Windows-1252" in text for text in table.notes] == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(("name", "encoding"), [("выход", "cp1251"), ("温度", "gbk")])
def test_another_encoding_is_named_by_the_user(path, name, encoding):
    path.write_bytes(f"x,{name}\n1,2\n".encode(encoding))
    assert "`arms.encoding`" in finite(path).notes[0]
    with pytest.raises(pm.InputError, match=r"has no column.*Windows-1252.*--encoding"):
        read_points(path, ["x", name])
    arms = finite(path, encoding=encoding)
    assert (arms.variables, arms.notes) == (("x", name), ())
    with pytest.raises(pm.InputError, match="not text in the encoding utf-8"):
        finite(path, encoding="utf-8")


def test_a_problem_file_in_windows_1252_is_mentioned(tmp_path):
    (tmp_path / "p.toml").write_bytes('[arms]\nkind="ball"\nvariables=["é"]'.encode("cp1252"))
    assert "Windows-1252" in pm.arm_set(tmp_path / "p.toml").notes[0]


@pytest.mark.parametrize("variables", [XY, None])
@pytest.mark.parametrize("legend", ["°C,%", "[mL],", "1/min,g/100 g", "(h),(1)\nx1,x2", "-,mg"])
def test_units_under_the_header(path, legend, variables):
    path.write_text(f"x,y\n{legend}\n1,2\n3,4\n", encoding="utf-8")
    found = read_points(path, variables)
    assert (found.variables, found.points.tolist()) == (XY, [[1, 2], [3, 4]])
    assert "row 2: was left out as units" in found.notes[0]


@pytest.mark.parametrize(
    "row", ["a,low,2", "a,1 h,2 g", "a,<1,ca. 2", "a,#REF!,#REF!", "a,NA,NA", "7,lost,lost"]
)
def test_a_faulty_first_row_is_not_taken_for_units(path, row):
    path.write_text(f"id,x,y\n{row}\nb,3,4\n")
    with pytest.raises(pm.InputError, match="row 2, column `x`"):
        read_points(path, XY)


def test_unused_columns_may_share_a_name(path):
    path.write_text("x,fit,y,fit,fit (2)\n1,2,3,4,5\n")
    table = read_table(path, XY)
    assert table.columns == ("x", "fit", "y", "fit (3)", "fit (2)")
    assert [table.texts(name) for name in table.columns] == [[c] for c in "12345"]
    with pytest.raises(pm.InputError, match="2 columns are called `fit`"):
        read_points(path, None)


def test_a_finite_set_says_which_columns_it_left_out(path):
    path.write_text("name,x,y\na,1,2\nb,3,4\n")
    arms = finite(path)
    assert arms.variables == XY
    assert "column `name`: holds text" in arms.notes[0]
    assert "holds text" in repr(arms)
    assert finite(path, variables=XY).notes == ()
    path.write_text("metal,x,y\nPd,1,2\nPd,3,4\nNi,1,2\n")
    for arms in (finite(path), finite(path, variables=XY)):
        assert "rows 2 (`Pd`) and 4 (`Ni`) are the same point" in arms.notes[0]


def test_the_keys_for_reading_a_file_are_not_stored(tmp_path):
    rows = [XY, [(0.2, "0%"), 1], [(0.35, "0%"), 2]]
    book = save(tmp_path / "b.xlsx", [XY, [9, 9]], Shares=rows)
    with pytest.raises(pm.InputError, match=re.escape("with `arms.worksheet`")):
        finite(book)
    usual = finite(book, worksheet="Shares")
    assert usual.points[:, 0].tolist() == [0.2, 0.35]
    assert "read as fractions" in usual.notes[0]
    assert finite(book, worksheet="Shares", percent="points").to_dict() == {
        "kind": "finite",
        "variables": ["x", "y"],
        "points": [[20, 1], [35, 2]],
    }
    with pytest.raises(pm.InputError, match=r"arms\.percent: expected one of"):
        finite(book, percent="yes")
    with pytest.raises(pm.InputError, match=r"arms\.percent: says how to read a `file`"):
        pm.arm_set({"kind": "finite", "points": [[1]], "percent": "points"})


def test_targets_in_percent_follow_the_arms(path):
    path.write_text("x1\n20%\n30%\n")
    arms = {"kind": "box", "lower": [10], "upper": [40]}
    problem = {"epsilon": 1, "arms": arms, "targets": {"kind": "finite", "file": path}}
    assert pm.load_problem(problem).targets.points.tolist() == [[20], [30]]


def test_weights_in_percent(path):
    for weights in ("25%\n2;75 %", "0,25\n2;75,0%"):
        path.write_text(f"x;weight\n1;{weights}\n")
        assert read_design(path, ["x"]).weights.tolist() == [0.25, 0.75]
    path.write_text("x,weight\n1,25\n2,75%\n")
    with pytest.raises(pm.InputError, match="row 2, column `weight`: has no percent sign"):
        read_design(path, ["x"])


def test_commands_take_the_options_and_print_the_notes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arms.csv").write_text("name,x,y\na,40,0\nb,0,40\n")
    (tmp_path / "p.toml").write_text(
        'epsilon=1\ntheta=[1,0]\n[arms]\nkind="finite"\nfile="arms.csv"'
    )
    assert run(["solve", "p.toml"]) == 0
    assert "Warning: arms.file: arms.csv, column `name`" in capsys.readouterr().err
    save("d.xlsx", [XY, [40, 0]], Both=[XY, [(0.4, "0%"), 0], [0, 40]])
    command = ["evaluate", "p.toml", "d.xlsx", "--worksheet", "Both", "--json"]
    assert run(command) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["efficiency"] == pytest.approx(1, abs=1e-5)
    assert "read as points (40% is 40)" in printed.err
    assert run([*command, "--percent", "fraction"]) == 2
