"""The report, `predict` as a command, and what a status says of limits."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from tests.study.laboratory import ARMS, GRID, create, measured, truth

FIVE = [(temp, time) for temp in (150, 160, 175, 190, 200) for time in (10, 18, 25, 32, 40)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.rows, self.text = [], [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, data):
        if self.tags and self.tags[-1] in ("td", "th") and data.strip():
            self.rows[-1].append(data)
        self.text += data * ("body" in self.tags)


def reported(study, tmp_path):
    return study.report(tmp_path / "report.html"), Page(tmp_path / "report.html")


def test_the_page_leads_with_the_verdict_and_needs_nothing_else(tmp_path):
    study = create(tmp_path)
    study.tell(measured([*FIVE, (180, 22), (180, 22)], sd=0.3))
    status, page = reported(study, tmp_path)
    assert status == study.status()
    assert page.text.strip().startswith("Stop")
    parts = ["The best setting", "Best run observed", "Warnings", "Effects", "Analysis of variance"]
    places = [page.text.index(part) for part in [*parts, "Lack of fit", "Residuals", "The runs\n"]]
    assert places == sorted(places)
    assert page.tags.count("img") == 3
    assert all(link.startswith("data:") for link in page.links)
    low, high = map(float, page.rows[1][2].split(" to "))
    assert low < 180 < high < low + 3
    square = [row for row in page.rows if row[0] == "temp^2"]
    estimate = study.coefficients()[3]["estimate"]
    assert [float(row[1]) for row in square] == pytest.approx([625 * estimate, estimate], rel=1e-3)


def test_the_range_of_the_best_is_that_of_plain_draws(tmp_path):
    arms = {"factors": {"x": {"lower": -1, "upper": 1}}, "features": "quadratic"}
    study, x = create(tmp_path, arms=arms, noise_sd=1), np.linspace(-1, 1, 21)
    study.tell({"x": x, "yield": -4 * (x - 0.3) ** 2})
    model = np.vander(x, 3)
    draws = np.random.default_rng(0).multivariate_normal(
        [-4, 2.4, 0], np.linalg.inv(model.T @ model), 20_000
    )
    ends = map(float, reported(study, tmp_path)[1].rows[1][2].split(" to "))
    assert list(ends) == pytest.approx(
        np.quantile(-draws[:, 1] / draws[:, 0] / 2, [0.025, 0.975]), abs=0.02
    )


def test_users_text_stays_text(tmp_path):
    nasty = '<script>alert("x")</script> {{ 1/0 }} $\\frac{$ &amp;'
    factors = {"temp": {"lower": 0, "upper": 1, "unit": "<i>"}, "kind": {"levels": ["<b>", nasty]}}
    arms = {"factors": factors, "features": "affine"}
    study = create(tmp_path, "<u>.db", arms=arms, response="<em>y", block="<s>")
    rows = study.ask().to_rows()
    study.tell([row | {"<em>y": np.sin(row["run"]), "<img src=x>": nasty} for row in rows])
    page = reported(study, tmp_path)[1]
    assert not {"script", "i", "b", "u", "em", "s"} & set(page.tags)
    assert all(link.startswith("data:") for link in page.links)
    assert page.rows[-1][-1] == nasty
    for result in (study.status(), study.coefficients(), study.ask(3)):
        assert "<script" not in result._repr_html_()


@pytest.mark.parametrize("runs", [0, 3, 6, 9], ids=["empty", "too few", "saturated", "exact"])
def test_a_study_that_cannot_say_much_still_has_a_report(tmp_path, runs):
    study = create(tmp_path)
    if runs:
        study.tell(measured([GRID[k] for k in (0, 2, 4, 6, 7, 3, 1, 5, 8)[:runs]], sd=0))
        study.ask(2)
    status, page = reported(study, tmp_path)
    assert page.text.strip().startswith("Continue")
    assert ("Effects" in page.text) == status.estimable == (runs > 3)
    assert "nan" not in page.text.split()
    if status.estimable:
        assert study.coefficients()[3] == {
            "term": "temp^2",
            "estimate": pytest.approx(-0.01),
        } | dict.fromkeys(["se", "lower", "upper", "p"])
    else:
        with pytest.raises(pm.InputError, match="do not determine the model"):
            study.coefficients()


def test_a_report_never_replaces_the_study_or_a_sheet(tmp_path):
    study = create(tmp_path)
    for name, message in (("study.db", "the study itself"), ("runs.csv", "must end in .html")):
        with pytest.raises(pm.InputError, match=message):
            study.report(tmp_path / name)


@pytest.mark.parametrize(
    ("keys", "arms", "bounds", "said"),
    [
        ({}, {}, {}, None),
        ({}, {"upper": [170, 40]}, {"temp": "upper"}, "still rises towards a higher temp"),
        ({}, {"lower": [150, 30]}, {"time": "lower"}, "still rises towards a lower time"),
        (
            {"goal": "minimize"},
            {},
            {"temp": "lower", "time": "upper"},
            "falls towards a lower temp",
        ),
        ({}, {"constraints": ["temp + time <= 190"]}, {}, "edge set by temp + time <= 190, and"),
    ],
)
def test_the_status_says_what_holds_the_best_setting_back(tmp_path, keys, arms, bounds, said):
    study = create(tmp_path, arms=ARMS | arms, **keys)
    study.tell(measured(FIVE, sd=0.1), allow_outside=True)
    status = study.status()
    assert status.on_bounds == bounds
    assert said in str(status) if said else "At a limit" not in str(status)


def test_predict_takes_a_table_or_values_and_warns_outside_the_region(tmp_path, capsys):
    create(tmp_path).tell(measured(FIVE, sd=0.01))
    (table := tmp_path / "where.csv").write_text("Time;temp;note\n22,5;180;x\n22;260;y\n")

    def predict(*words, status=0):
        assert run(["study", "predict", str(tmp_path / "study.db"), *words]) == status
        return capsys.readouterr()

    printed = predict(str(table))
    header, first, _ = printed.out.splitlines()
    assert header == "temp,time,predicted,lower,upper,single_lower,single_upper"
    assert float(first.split(",")[2]) == pytest.approx(truth(180, 22.5), abs=0.02)
    assert "row 3: outside the region" in printed.err
    (row,) = json.loads(predict("temp=180", "time=22.5", "--json").out)
    assert list(row.values()) == pytest.approx(list(map(float, first.split(",")[2:])))
    for words, message in (
        (["temp=180"], "time"),
        (["temp=180", "tim=2"], "did you mean `time`"),
        (["temp=180", "time=long"], "long"),
        (["temp=180", "temp=170"], "twice"),
    ):
        assert message in predict(*words, status=2).err
