"""A study drafted from a table of runs."""

import json
import tomllib
from itertools import product

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from pmca_sdp.designs.runs.orthogonal import orthogonal_array

STAR = 2**0.5
CODED = np.array(
    [*product((-1, 1), repeat=2), *STAR * np.eye(2), *-STAR * np.eye(2), *[(0, 0)] * 5]
)
TEMP, TIME = (175 + 10 * CODED[:, 0]).round(2), (30 + 5 * CODED[:, 1]).round(2)
NOISE = np.random.default_rng(0).normal(0, 0.3, 13)
YIELD = (80 - 2 * (CODED[:, 0] - 0.3) ** 2 - (CODED[:, 1] + 0.2) ** 2 + NOISE).round(1)
HAZE = (4 + CODED[:, 0] + NOISE[::-1]).round(2)
RANGES = {"temp": {"lower": 160.86, "upper": 189.14}, "time": {"lower": 22.93, "upper": 37.07}}


@pytest.fixture
def draft(tmp_path):
    paths = (tmp_path / f"{k}.db" for k in range(10_000))
    return lambda table, response="yield", **keys: pm.Study.from_table(
        next(paths), table, response, **keys
    )


def factors_of(study):
    return study.problem.to_dict()["arms"]["factors"]


def test_the_best_setting_is_that_of_least_squares_and_needs_no_epsilon(draft):
    study = draft({"temp": TEMP, "time": TIME, "yield": YIELD})
    terms = np.column_stack([TEMP**0, TEMP, TIME, TEMP**2, TEMP * TIME, TIME**2])
    b = np.linalg.lstsq(terms, YIELD)[0]
    peak = np.linalg.solve([[2 * b[3], b[4]], [b[4], 2 * b[5]]], -b[1:3])
    status = study.status()
    assert factors_of(study) == RANGES
    assert list(status.best.values()) == pytest.approx(peak, abs=0.01)
    assert (status.verdict, status.stop, status.more_runs) == ("no epsilon", False, None)
    assert (status.error_lower, status.error_upper, status.error_estimate) == (0, 1, None)
    assert status.averaged_risk is None
    assert any("extrapolation" in text for text in study.receipt.warnings)
    with pytest.raises(pm.InputError, match="--epsilon"):
        study.ask()
    study.amend(study.problem.replace(epsilon=1.0))
    assert study.status().verdict in ("confirm", "stop")
    with pytest.raises(pm.InputError, match="epsilon: is required"):
        study.amend({"response": "yield", "arms": {"features": "quadratic", "factors": RANGES}})


@pytest.mark.parametrize(
    "extra",
    [
        {"Run": range(1, 14)},
        {"StdOrder": range(13, 0, -1), "PtType": [1] * 4 + [-1] * 4 + [0] * 5, "Blocks": [1] * 13},
        {"Sample ID": [f"S{k}" for k in range(13)], "comment": ["late"] + [""] * 12},
        {"Unnamed: 0": range(13), "date": [f"2026-03-{k + 1:02}" for k in range(13)]},
        {"passed": ["yes"] * 10 + ["no"] * 3},
    ],
)
def test_labels_and_other_responses_are_left_out_and_named(draft, extra):
    study = draft(extra | {"temp": TEMP, "time": TIME, "yield": YIELD, "haze": HAZE})
    assert factors_of(study) == RANGES
    assert all(f"`{name}`" in study.receipt.warnings[0] for name in [*extra, "haze"])
    assert "haze" in study.export()


@pytest.mark.parametrize(
    "extra",
    [
        {"haze": HAZE},
        {"k": range(1, 14)},
        {"x1": CODED[:, 0]},
        {"colour": [1, 1, 3, 3, 3, 2, 1, 2, 2, 2, 2, 1, 3]},
    ],
)
def test_a_column_in_doubt_is_refused_and_leaves_no_file(draft, tmp_path, extra):
    table = {"temp": TEMP, "time": TIME} | extra | {"yield": YIELD}
    with pytest.raises(pm.InputError, match=f"`{next(iter(extra))}` was set.*--factors temp,time "):
        draft(table)
    assert not list(tmp_path.iterdir())
    assert factors_of(draft(table, factors=["temp", "time"])) == RANGES


@pytest.mark.parametrize(
    "extra",
    [
        {"ester": 40.0 + np.arange(12) ** 2 % 37, "acid": 60.0 - np.arange(12) ** 2 % 37},
        {"grade": [*"AABBAABBAABB"]},
        {"NO": [5, 5, 9, 9] * 3},
    ],
)
def test_measured_shares_and_factors_with_the_names_of_other_things_are_in_doubt(draft, extra):
    table = {"temp": np.repeat([1, 2, 3], 4), "time": [1, 2] * 6} | extra | {"yield": YIELD[:12]}
    with pytest.raises(pm.InputError, match="cannot tell whether"):
        draft(table)


def test_a_measured_rating_before_the_response_is_seldom_taken_for_a_factor(draft):
    rng, taken = np.random.default_rng(1), 0
    for _ in range(200):
        rating = np.clip(np.round(3 + CODED @ rng.normal(0, 0.5, 2) + rng.normal(0, 0.7, 13)), 1, 5)
        try:
            taken += "taste" in factors_of(
                draft({"temp": TEMP, "time": TIME, "taste": rating, "yield": YIELD})
            )
        except pm.InputError:
            continue
    assert taken <= 2


def test_units_levels_scales_and_blocks_come_from_the_table(draft, tmp_path):
    rows = [
        f"{day};{conc};{temp};{catalyst};{70 + k % 7},5"
        for k, (day, conc, temp, catalyst) in enumerate(
            product(("Mon", "Tue"), ("0,01", "0,1", "1"), (60, 80), ("Pd", "Ni"))
        )
    ]
    rows[-1] = rows[-1].replace("Ni", "ni ")
    sheet = tmp_path / "old.csv"
    sheet.write_text(
        "\n".join(["Coupling", "", "Day;A:Conc [mM];Temp (°C);Catalyst;Yield (%)", *rows]), "utf-8"
    )
    assert draft(sheet, "yield").problem.to_dict() == {
        "response": "Yield (%)",
        "goal": "maximize",
        "block": "Day",
        "arms": {
            "features": ["quadratic", "-Temp^2"],
            "factors": {
                "Conc": {"lower": 0.01, "upper": 1, "scale": "log", "unit": "mM"},
                "Temp": {"lower": 60, "upper": 80, "unit": "°C"},
                "Catalyst": {"levels": ["Pd", "Ni"]},
            },
        },
    }


def test_a_row_of_units_and_signs_are_read(draft, tmp_path):
    rows = [f"{a},{b},{c},{k * k % 11}" for k, (a, b, c) in enumerate(product("-+", "-+", (5, 9)))]
    (sheet := tmp_path / "signs.csv").write_text("\n".join(["a,b,time,y", ",,min,%", *rows]))
    study = draft(sheet, "y")
    ends = {"lower": -1, "upper": 1}
    assert factors_of(study) == {
        "a": ends,
        "b": ends,
        "time": {"lower": 5, "upper": 9, "unit": "min"},
    }
    assert (study.problem.arms.features, study.status().runs) == ("interactions", 8)


def test_an_array_on_three_levels_gets_its_squares(draft):
    array = orthogonal_array(18, (2,) + (3,) * 5)
    study = draft(dict(zip("abcdef", array.T, strict=True)) | {"yield": np.resize(YIELD, 18)})
    assert study.problem.to_dict()["arms"]["features"] == ["affine", *(f"{x}^2" for x in "bcdef")]


def test_a_mixture_a_split_plot_and_counts_are_recognised(draft):
    blends = np.array([*np.eye(3), *(1 - np.eye(3)) / 2, [0.33] * 3] * 2)
    mixed = draft(dict(zip("abc", blends.T, strict=True)) | {"yield": np.resize(YIELD, 14)})
    assert mixed.problem.to_dict()["arms"]["mixture"] == {"components": [*"abc"], "total": 1}
    temp, dose = np.repeat([150, 175, 200] * 2, 3), np.tile([1, 2, 3], 6)
    plots = {"batch": np.repeat(range(6), 3), "temp": temp, "dose": dose}
    split = draft(plots | {"yield": np.resize(YIELD, 18)})
    assert [factor.hard_to_change for factor in split.problem.arms.factors] == [True, False]
    assert split.problem.block_effects == "random"
    counts = {"dose": dose, "trials": 20 + np.arange(18) % 5, "yield": 4 * dose + np.arange(18) % 4}
    assert draft(counts).problem.to_dict()["trials"] == "trials"
    counts["mice"] = counts.pop("trials")
    assert any("--trials mice" in text for text in draft(counts, factors=["dose"]).receipt.warnings)
    assert draft({"dose": dose, "yield": ["pass", "fail"] * 9}).problem.family == "binomial"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"temp": ["17O", *TEMP[1:]]}, "row 1, column `temp`"),
        ({"temp": [None, *TEMP[1:]]}, "row 1, column `temp`: is empty"),
        ({"temp": [f"{x} °C" for x in TEMP]}, "has its unit in the cell"),
        ({"line": ["A.", *"ABBAABBAABBA"]}, "Only row 1 has `A.` for `line`"),
        ({"yield": [None] * 13}, "has no results"),
        ({"yield": ["high", *YIELD[1:]]}, "row 1, column `yield`"),
        ({"temp": [1] * 13, "time": [2] * 13}, "no column looks like a factor"),
    ],
)
def test_bad_tables_are_refused_by_their_cause(draft, tmp_path, change, cause):
    with pytest.raises(pm.InputError, match=cause):
        draft({"temp": TEMP, "time": TIME} | change | {"yield": change.get("yield", YIELD)})
    assert not list(tmp_path.iterdir())


def test_the_command_prints_a_problem_that_amend_takes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt(
        "t.csv",
        np.column_stack([TEMP, TIME, YIELD]),
        "%g",
        ",",
        header="temp,time,yield",
        comments="",
    )
    assert run(["study", "new", "s.db", "--from", "t.csv", "--response", "yield"]) == 0
    printed = capsys.readouterr().out.partition("\n# ")[2].partition("\n")[2]
    assert tomllib.loads(printed)["arms"]["factors"] == RANGES
    (tmp_path / "p.toml").write_text(printed.replace("maximize", "minimize"))
    for line in ("amend s.db p.toml", "report s.db --out r.html", "amend s.db --epsilon 0.5"):
        assert run(["study", *line.split()]) == 0
    problem = pm.Study.open("s.db").problem
    assert (problem.goal, problem.epsilon) == ("minimize", 0.5)
    capsys.readouterr()
    assert (
        run(
            [
                "study",
                "new",
                "j.db",
                "--from",
                "t.csv",
                "--response",
                "yield",
                "--epsilon",
                "1",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["added"] == list(range(1, 14))
    for line, cause in [
        ("new s.db --from t.csv --response yield", "already exists"),
        ("new n.db --from t.csv", "needs --response"),
        ("new n.db --from t.csv --response yeild", "did you mean `yield`"),
        ("new n.db reactor --epsilon 1", "goes with --from"),
        ("new n.db", "needs a PROBLEM"),
        ("amend s.db", "needs a PROBLEM"),
    ]:
        assert run(["study", *line.split()]) == 2
        assert cause in capsys.readouterr().err
    assert pm.Study.open("s.db").status().runs == 13
