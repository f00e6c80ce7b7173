import csv
import json
import math
import re
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pmca_sdp as pm
from pmca_sdp.cli import display, options
from pmca_sdp.cli.app import run
from pmca_sdp.designs import solve as solving
from pmca_sdp.formats import wording
from pmca_sdp.formats.problem import catalogue
from pmca_sdp.problem import options as defaults


@pytest.fixture
def pmca(capsys, monkeypatch, tmp_path):
    """Run a command line in an empty folder, check its status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        found = run(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        if status == 2:
            assert out == ""
            return err
        assert err == ""
        return json.loads(out, parse_constant=pytest.fail) if "--json" in line else out

    return call


def write_problem(arms, **keys):
    Path("p.json").write_text(json.dumps({"epsilon": 0.1, "theta": [1, 0], "arms": arms} | keys))


def test_defaults_are_the_librarys():
    assert (options.TOL, options.TIME_LIMIT) == (defaults.TOL, defaults.TIME_LIMIT)


def test_examples_lists_and_prints_the_catalogue(pmca):
    assert [line.split()[0] for line in pmca("examples").splitlines()] == catalogue.names()
    assert list(pmca("examples --json")) == catalogue.names()
    assert pmca("examples arc") == catalogue.text("arc")
    assert pm.load_problem(pmca("examples reactor --json")).arms.variables == ("temp", "time")


def test_solve_tells_people_what_is_proved_and_what_is_not(pmca):
    text, best = pmca("solve reactor"), pm.solve("reactor")
    lower, upper = map(float, re.search(r"τ\* +in \[(.+), (.+)\], certified", text).groups())
    assert lower <= best.lower <= best.upper <= upper <= lower * (1 + 2e-6)
    assert "temp = 180, time = 22" in text
    assert re.search(r"Uniform sampling +needs about [\d.]+ times .*\(estimate\)", text)
    assert re.search(r"about [\d,]+ runs, at noise_sd = 1.2 \(estimate\)", text)
    header, *rows = text.split("\n\n")[1].splitlines()
    assert header.split() == ["weight", "temp", "time"]
    assert sum(float(row.split()[0]) for row in rows) == pytest.approx(1, abs=1e-4)


def test_names_are_not_markup_and_an_assumed_noise_is_stated(pmca):
    write_problem({"kind": "sphere", "variables": ["[/red]", ":smile:"]})
    text = pmca("solve p.json")
    assert "assuming noise_sd = 1" in text
    assert text.count("[/red]") == text.count(":smile:") == 2
    assert "\x1b" not in pmca("solve a\x1b[2J.toml", status=2)


def test_a_long_design_is_cut_and_says_so(pmca):
    write_problem({"kind": "sphere", "dim": 40}, theta=[1] * 40)
    text = pmca("solve p.json")
    assert re.search(r"and \d+ more points and 28 more variables; --json", text)
    assert len(text.splitlines()) < 45


def test_a_single_arm_needs_no_runs(pmca):
    write_problem({"kind": "finite", "points": [[1, 2]]})
    assert "No run is needed" in pmca("solve p.json --runs 3")


def test_a_saved_result_is_confirmed_and_an_altered_one_refuted(pmca):
    printed = pmca("solve arc --json --out r.json")
    assert printed == json.loads(Path("r.json").read_text(encoding="utf-8"))
    assert "confirmed" in pmca("verify r.json")
    Path("r.json").write_text(json.dumps(printed | {"weights": [0.5, 0.5]}))
    verdict = pmca("verify r.json --json", status=1)
    assert list(verdict) == ["verdict", "reason", "lower", "upper"]
    assert (verdict["verdict"], verdict["upper"]) == ("refuted", None)


def test_no_time_gives_a_bounded_solve_and_an_inconclusive_check(pmca):
    assert "bounded" in pmca("solve hole --time-limit 0 --runs 8 --plot p.png")
    pmca("solve reactor --out r.json")
    assert "inconclusive" in pmca("verify r.json --time-limit 0", status=3)


def test_the_sheet_holds_the_runs_that_were_certified(pmca):
    printed = pmca("solve reactor --runs 12 --sheet a.csv --out r.json --json")
    runs = printed.pop("runs")
    assert printed == json.loads(Path("r.json").read_text(encoding="utf-8"))
    assert runs.pop("blocks") is None
    assert list(runs) == ["points", "counts", "lower", "upper", "efficiency", "route", "reason"]
    header, *rows = csv.reader(Path("a.csv").read_text().splitlines())
    assert header == ["run", "temp", "time", "response"]
    assert [(row[0], row[3]) for row in rows] == [(str(k), "") for k in range(1, 13)]
    assert all(re.fullmatch(r"\d+(\.\d{1,4})?", cell) for row in rows for cell in row[1:3])
    listed = Counter((float(row[1]), float(row[2])) for row in rows)
    assert listed == dict(zip(map(tuple, runs["points"]), runs["counts"], strict=True))
    score = pmca("evaluate reactor a.csv --json")
    assert (score["status"], score["criterion"]) == ("optimal", None)
    assert score["efficiency"] == pytest.approx(runs["efficiency"], rel=1e-5)


def test_the_seed_sets_the_order_alone(pmca):
    def sheet(seed):
        pmca(f"solve box --runs 20 --sheet s.csv --seed {seed}")
        return [line.partition(",")[2] for line in Path("s.csv").read_text().splitlines()]

    first, again, other = sheet(1), sheet(1), sheet(2)
    assert first == again != other
    assert sorted(first) == sorted(other)


def test_counts_are_shown_without_a_sheet(pmca):
    header, *rows = pmca("solve finite --runs 50").split("\n\n")[-1].splitlines()
    assert header.split()[0] == "runs"
    assert sum(int(row.split()[0]) for row in rows) == 50


def test_a_singular_design_is_scored_as_infinite(pmca):
    Path("d.csv").write_text("x1,x2\n1,0\n")
    assert "infinite" in pmca("evaluate arc d.csv --plot d.svg")
    assert Path("d.svg").stat().st_size > 0
    score = pmca("evaluate arc d.csv --json")
    assert (score["upper"], score["efficiency"]) == (None, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve ark", "did you mean `arc`"),
        ("examples [/b]", "[/b]: not in the catalogue"),
        ("solve arc --out missing/r.json", "folder does not exist"),
        ("solve arc --out .", "is a folder"),
        ("solve arc --plot p.doc", ".png, .svg or .pdf"),
        ("solve p.json --out ./p.json", "also an input"),
        ("solve p.json --runs 4 --sheet arms.csv", "also an input"),
        ("solve arc --out a.png --plot a.png", "also the file of --out"),
        ("solve arc --sheet s.csv", "needs --runs"),
        ("solve arc --runs 4 --sheet s.xlsx", "written as CSV"),
        ("solve p.json --runs 4 --sheet s.csv", "a run sheet uses this column"),
        ("solve arc --runs 9000000 --sheet s.csv", "more than the limit"),
        ("solve arc --runs 0", "--runs"),
        ("solve reactor --runs 5 --json", "least number that can is 6"),
        ("verify p.json", "not a result"),
        ("evaluate arc missing.csv", "cannot be read"),
        ("evaluate arc far.csv", "far.csv: (3, 0) is outside"),
        ("evaluate arc far.csv --plot far.csv", "also an input"),
    ],
)
def test_bad_input_is_refused_before_solving_or_writing(pmca, monkeypatch, line, message):
    monkeypatch.setattr(solving, "certify", lambda *arguments: pytest.fail("solved first"))
    write_problem({"kind": "finite", "file": "arms.csv"})
    Path("arms.csv").write_text("Run,b\n1,0\n0,1\n")
    Path("far.csv").write_text("x1,x2\n3,0\n")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert message in pmca(line, status=2)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize("option", ["tol 2", "tol nan", "time-limit -1", "solver x", "method x"])
def test_a_bad_option_is_named(pmca, option):
    assert option.split()[0].replace("-", "_") in pmca(f"solve arc --{option}", status=2)


@given(st.floats(0, 1e100), st.floats(0, 10))
def test_printed_intervals_contain_the_proved_ones(lower, width):
    upper = lower * (1 + width)
    low, high = map(float, wording.interval(lower, upper).strip("[]").split(", "))
    assert low <= lower <= upper <= high


@given(st.floats(0, 1))
def test_printed_efficiencies_are_rounded_down(share):
    printed = Fraction(display.at_least(share).removeprefix("at least ").removesuffix("%")) / 100
    assert share - 2e-4 <= printed <= share + 1e-320


def test_an_unbounded_interval_prints():
    assert wording.interval(0.0, math.inf) == "[0, ∞]"


def test_reference_gives_the_librarys_value_and_calls_it_an_estimate(pmca):
    grid = pm.reference("arc", size=500)
    assert "this is an estimate" in pmca("reference arc --size 500 --out grid.json")
    assert pm.load_result("grid.json").tau == grid.tau == pytest.approx(pm.solve("arc").tau, 1e-3)
    assert pmca("verify grid.json --json")["verdict"] == "confirmed"
    assert pmca("reference arc --size 500 --json")["upper"] == grid.upper
    assert "its own grid" in pmca("reference finite")


def test_a_legacy_windows_console_cuts_no_number(pmca, monkeypatch):
    plain = pmca("solve arc")
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: True)
    assert pmca("solve arc") == plain


def test_help_shows_dots_once(pmca):
    assert "...}..." not in pmca("study withdraw --help") + pmca("simulate --help")


def test_maximize_and_minimize(pmca):
    Path("p.json").write_text(json.dumps({"kind": "ball", "variables": ["h", "width"]}))
    text = pmca("minimize p.json -h*2 --multipliers --out low.json")
    assert re.search(r"Minimum +in \[-2[.\d]*, -(2|1.9+)\], certified", text)
    assert re.search(r"At +h = 1, width = 0", text)
    assert "confirmed" in pmca("verify low.json").lower()
    assert "<= min f <=" in pmca("prove low.json")
    found = pmca("maximize p.json -width/(2+h) --method sdp --json")
    assert found["value"] == pytest.approx(3**-0.5)
    assert found["reason"] is None
    assert "depth" in pmca("maximize p.json depth", 2)
    assert "FORMULA" in pmca("maximize -h")
