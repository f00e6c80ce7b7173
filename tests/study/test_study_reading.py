"""The options of `tell`, what a study remembers of them, and that it reads back what it exports."""

import json
import re

import openpyxl
import pytest
from laboratory import ARMS, GRID, create, exported, filled, measured, numbered, refused, save

import pmca_sdp as pm
from pmca_sdp.cli.app import run

ROWS = [row | {"yield": round(row["yield"], 1)} for row in measured(GRID)]
SIGNED = [row | {"yield": f"{row['yield']}%"} for row in ROWS]
ODD = [
    *("total", "Mean:", "01", "1.0", "1,5", "1.234", "1e5", "NA", "12%", "2026-03-01", "1/2/26"),
    *("=1+1", "'=1", "-", "+x", "@a", "'", '"', 'a "b", c', "a;b;c;d;e;f;g;h;i", "a\tb", "a|b"),
    *("one\ntwo", "one\r\ntwo", "sep=;", "é 中 д", "column 7", "yield", "run", "run_status"),
]


@pytest.fixture(params=["python", "command"])
def tell(request, capsys):
    """Tell a file, and return the receipt as JSON."""

    def command(study, path, **options):
        flags = [text for name, value in options.items() for text in (f"--{name}", value)]
        assert run(["study", "tell", study._store.name, str(path), "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    if request.param == "command":
        return command
    return lambda study, path, **options: study.tell(path, **options).to_dict()


def yields(study):
    return [float(row["yield"]) for row in exported(study)]


def test_a_worksheet_is_chosen_by_name(tmp_path, tell):
    study, book = create(tmp_path), openpyxl.Workbook()
    for title, rows in (("Pilot", ROWS[:3]), ("Main", ROWS[3:])):
        sheet = book.create_sheet(title)
        for cells in [rows[0], *(row.values() for row in rows)]:
            sheet.append(list(cells))
    book.save(path := tmp_path / "book.xlsx")
    refused(study, path, "--worksheet")
    tell(study, path, worksheet="Main")
    tell(study, path, worksheet="Pilot")
    assert yields(study) == [row["yield"] for row in ROWS[3:] + ROWS[:3]]


def test_an_encoding_is_named_or_the_guess_is_told(tmp_path, tell):
    named, guessed = create(tmp_path), create(tmp_path, "guessed.db")
    (path := tmp_path / "runs.csv").write_text("temp,time,yield,note\n150,10,70,сухо", "cp1251")
    assert tell(named, path, encoding="cp1251")["warnings"] == []
    assert exported(named)[0]["note"] == "сухо"
    assert "Windows-1252" in tell(guessed, path)["warnings"][0]


@pytest.mark.parametrize(("percent", "scale"), [("points", 1), ("fraction", 0.01)])
def test_the_reading_of_percentages_is_remembered(tmp_path, tell, percent, scale):
    path = tmp_path / "runs.csv"
    tell(create(tmp_path), save(path, SIGNED[:4]), percent=percent)
    study = pm.Study.open(tmp_path / "study.db")
    assert "as before in this study" in tell(study, save(path, SIGNED))["warnings"][0]
    assert yields(study) == pytest.approx([scale * row["yield"] for row in ROWS], rel=1e-14)
    assert study.ask(2, sheet=path).runs == (10, 11)


def test_a_table_read_on_the_other_scale_is_a_correction(tmp_path):
    study = create(tmp_path)
    study.tell(SIGNED, percent="fraction")
    refused(study, SIGNED, "has read `yield` as fraction.*--replace", percent="points")
    assert len(study.tell(SIGNED, percent="points", replace=True).replaced) == 9
    assert study.tell(SIGNED).added == ()
    assert yields(study) == [row["yield"] for row in ROWS]


@pytest.mark.parametrize("keys", [{}, {"block": "day"}], ids=["a note", "a block"])
@pytest.mark.parametrize("label", [list, numbered], ids=["bare", "numbered"])
def test_a_garbled_table_told_again_in_its_encoding_is_mended(tmp_path, label, keys):
    study, path = create(tmp_path, **keys), tmp_path / "runs.csv"
    rows = label([row | {"day": "среда", "заметка": f"проба {k}"} for k, row in enumerate(ROWS)])
    path.write_bytes(save(path, rows).read_text("utf-8").encode("cp1251"))
    assert "--encoding" in study.tell(path).warnings[0]
    receipt = study.tell(path, encoding="cp1251")
    assert (receipt.added, len(receipt.repeated), receipt.warnings) == ((), 9, ())
    clean = create(tmp_path, "clean.db", **keys)
    clean.tell(rows)
    assert study.export() == clean.export()


def test_a_percentage_is_the_number_that_it_shows_whatever_epsilon_is(tmp_path):
    study = create(tmp_path, epsilon=0.1)
    study.tell(SIGNED)
    assert yields(study) == [row["yield"] for row in ROWS]


@pytest.mark.parametrize(("temp", "taken"), [(1500, 0), (225.1, 0), (124, 0), (225, 1), (125, 1)])
def test_a_run_over_half_a_range_outside_needs_a_flag(tmp_path, temp, taken):
    study, row = create(tmp_path), {"temp": temp, "time": 20, "yield": 70}
    if not taken:
        refused(
            study, [*ROWS, row], f"row 10: .*temp = {temp} is over half a range.*--allow-outside"
        )
    assert len(study.tell([*ROWS, row], allow_outside=not taken).added) == 10
    assert study.tell(exported(study)).added == ()


def test_a_slip_in_our_own_sheet_is_named_as_one(tmp_path):
    study = create(tmp_path)
    rows = filled(study.ask(3))
    rows[0]["temp"] = 1500
    refused(study, rows, "--allow-outside")
    assert study.tell(rows, allow_outside=True).added == (1, 2, 3)


def test_a_log_scale_has_its_own_half_range(tmp_path):
    factors = {"dose": {"lower": 0.001, "upper": 1, "scale": "log"}}
    study = create(tmp_path, arms={"features": "affine", "factors": factors})
    for dose in (1e-5, 10):
        refused(study, {"dose": dose, "yield": 1}, "--allow-outside")
    assert study.tell({"dose": 1e-4, "yield": 1}).added == (1,)


WITH_UNITS = {
    "features": "quadratic",
    "factors": {
        "temp": {"lower": 150, "upper": 200, "unit": "°C"},
        "time": {"lower": 10, "upper": 40, "unit": "min"},
    },
}


def told(folder, text, arms=WITH_UNITS, **options):
    """The settings and responses that a file with this text gives."""
    (folder / "study.db").unlink(missing_ok=True)
    (path := folder / "runs.csv").write_text(text, "utf-8")
    (study := create(folder, arms=arms)).tell(path, **options)
    return [[row[name] for name in ("temp", "time", "yield")] for row in exported(study)]


@pytest.mark.parametrize("units", ["°F,min,%", "deg F,,", "(K),(min),", "°C,h,%", "F,min,%"])
def test_a_row_of_other_units_is_refused(tmp_path, units):
    with pytest.raises(pm.InputError, match=r"row 2, column `t.*but the problem has it in"):
        told(tmp_path, f"temp,time,yield\n{units}\n160,20,70")


@pytest.mark.parametrize(
    "head",
    [
        "temp,time,yield\ndeg C,minutes,%",
        "temp,time,yield\n[℃],[min],-",
        "temp,time,yield\nx1,x2,y",
        "temp,time,yield\nT,t,Y",
        "Factor 1,Factor 2,Response 1\nA:Temp,B: Time,R1:Yield\ndeg C,min,%",
        "A:temp (deg C),time / min,yield",
    ],
)
def test_headers_and_units_as_programs_write_them(tmp_path, head):
    assert told(tmp_path, f"{head}\n160,20,70") == [["160", "20", "70"]]


def test_a_word_for_a_run_not_yet_made(tmp_path):
    found = told(tmp_path, "temp,time,yield\n160,20,PENDING\n170,20,70\n180,20,tbd")
    assert [row[2] for row in found] == ["", "70", ""]


def test_signs_stand_for_a_factors_ends_and_middle(tmp_path):
    found = told(tmp_path, "temp,time,yield\n-,-,\n+,0,71\n0,+,72")
    assert found == [["150", "10", ""], ["200", "25", "71"], ["175", "40", "72"]]
    with pytest.raises(pm.InputError, match="`-` is not a number"):
        told(tmp_path, "temp,time,yield\n-,20,70\n160,20,71")
    with pytest.raises(pm.InputError, match="has only 0"):
        told(tmp_path, "temp,time,yield\n-,0,70\n+,0,71")


@pytest.mark.parametrize(
    ("titles", "names"),
    [("yield1,yield2", "yield1,yield2"), ("yield,yield", "yield,yield (2)"), ("Rep 1,Rep 2",) * 2],
)
def test_replicates_side_by_side(tmp_path, titles, names):
    text = f"temp,time,{titles},mean\n160,20,70,71,70.5\n170,30,72,,72\n180,30,,,"
    with pytest.raises(pm.InputError, match=re.escape(f'--replicates "{names}"')):
        told(tmp_path, text)
    found = told(tmp_path, text, replicates=names.split(","))
    assert found == [
        ["160", "20", "70"],
        ["160", "20", "71"],
        ["170", "30", "72"],
        ["180", "30", ""],
    ]


def test_our_sheet_with_replicates_side_by_side_may_fill_up(tmp_path, tell):
    study, path = create(tmp_path), tmp_path / "runs.csv"
    rows = [row | {"a": 70 + k, "b": None} for k, row in enumerate(study.ask(3).to_rows())]
    for k in range(3):
        rows[k]["b"] = 70
        flag = "a, b" if tell.__name__ == "command" else ["a", "b"]
        tell(study, save(path, rows), replicates=flag)
    assert yields(study) == [70, 71, 72, 70, 70, 70]


def reads_back(folder, rows, **keys):
    study, copy = create(folder, **keys), create(folder, "copy.db", **keys)
    study.tell(rows)
    (path := folder / "export.csv").write_text(text := study.export(), encoding="utf-8")
    before = study._store.path.read_bytes()
    assert study.tell(path).warnings == ()
    assert study._store.path.read_bytes() == before
    copy.tell(path)
    assert copy.export() == text


@pytest.mark.parametrize("text", ODD)
def test_an_export_reads_back_whatever_its_cells_and_columns_are_called(tmp_path, text):
    block = "A" if text == "NA" else text
    rows = [row | {"day": block, "note": text, "run": text} for row in ROWS[:3]]
    reads_back(tmp_path, [{text: text} | row for row in rows], block="day")


@pytest.mark.parametrize("name", ["total", "1", "=x", "a;b", "a,b", "yield (%)", "Temp", "é 中"])
def test_an_export_reads_back_whatever_the_problem_calls_its_columns(tmp_path, name):
    rows = [{"temp": 150 + k, name: 10 + k, "1.5": 1.234 * k or None} for k in range(3)]
    reads_back(tmp_path, rows, response="1.5", arms=ARMS | {"variables": ["temp", name]})
