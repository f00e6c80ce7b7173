"""The figures and the report of a study with limits."""

import re

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import stats

from pmca_sdp.plots.study import of_residuals
from tests.study.formulation import FACTORS, GRID, LIMITS, Plain, create, features, measured
from tests.study.test_study_ranges import TABLE, margins


def curves(axes, filled=False):
    sets = [each for each in axes.collections if isinstance(each, ContourSet)]
    return [each for each in sets if each.filled == filled]


def test_the_overlay_draws_the_limits_the_confident_region_and_the_ranges(tmp_path):
    found = create(tmp_path, TABLE).ranges()
    (axes,) = found.plot().axes
    haze, hard, *_ = (each.get_paths()[0].vertices for each in curves(axes))
    assert Plain(TABLE, "haze")(haze) == pytest.approx(2, abs=1e-3)
    assert Plain(TABLE, "hard")(hard) == pytest.approx(8, abs=1e-3)
    edge = curves(axes, filled=True)[-1].get_paths()[0].vertices
    # The mesh cuts the corner where two bands meet.
    misses = np.sort(np.abs(margins(TABLE, edge[np.abs(edge).max(axis=1) < 0.99]) - 1))
    assert misses[-6] < 0.02
    (box,) = (patch.get_xy() for patch in axes.patches if patch.get_label() == "ranges")
    assert np.transpose([box.min(axis=0), box.max(axis=0)]).tolist() == list(
        map(list, found.values())
    )


def test_in_many_factors_each_has_a_profile_of_the_room_to_each_limit(tmp_path):
    rng, factors = np.random.default_rng(0), dict.fromkeys("abcd", FACTORS["a"])
    table = TABLE | {name: rng.uniform(-1, 1, 200) for name in "cd"}
    study = create(tmp_path, table, arms={"features": "quadratic", "factors": factors})
    status = study.status()
    panels = status.plot().axes
    assert len(panels) == 4
    lines = {line.get_label(): line for line in panels[0].lines}
    least = np.minimum(*(lines[name].get_ydata() for name in LIMITS))
    rows = study.predict([status.best | {"a": a} for a in lines["haze"].get_xdata()])
    assert [row["in_region"] for row in rows] == list(least >= 1)
    assert status.plot(Figure().add_subplot()).get_xlabel() == "a"


@pytest.mark.parametrize(("step", "mapped"), [(0.1, True), (0.5, False)])
def test_a_factor_with_many_steps_is_drawn_as_a_map(tmp_path, step, mapped):
    factors = FACTORS | {"b": FACTORS["b"] | {"step": step}}
    study = create(tmp_path, TABLE, limits=None, arms={"features": "quadratic", "factors": factors})
    assert bool(curves(study.status().plot().axes[0], filled=True)) == mapped


def test_the_normal_plot_and_predicted_against_observed(tmp_path):
    table, rows = measured(GRID), features(GRID)
    normal, both, *_ = of_residuals(create(tmp_path, table).status(), 2).axes
    drawn = [
        next(c for c in a.collections if isinstance(c, PathCollection)) for a in (normal, both)
    ]
    fit, leverage = Plain(table, "hard"), np.diag(rows @ np.linalg.pinv(rows))
    studentised = np.sort((table["hard"] - fit(GRID)) / fit.sd / np.sqrt(1 - leverage))
    scores = stats.norm.ppf((np.arange(1, 26) - 3 / 8) / 25.25)
    expected = np.column_stack([scores, studentised]), np.column_stack([table["hard"], fit(GRID)])
    for dots, values in zip(drawn, expected, strict=True):
        assert np.array(dots.get_offsets()) == pytest.approx(values)


def test_the_report_has_a_section_for_each_response_and_keeps_names_as_text(tmp_path):
    table, name = measured(GRID), "<b>$x^</b>"
    table[name] = table.pop("hard")
    study = create(tmp_path, table, limits={"haze": LIMITS["haze"], name: LIMITS["hard"]})
    study.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall("<h2>The model of (.*)</h2>", page) == [
        "yield",
        "haze (%)",
        "&lt;b&gt;$x^&lt;/b&gt;",
    ]
    assert name not in page
    assert "{:g} to {:g}".format(*study.ranges()["a"]) in page

    left_out = [
        table["haze"][k]
        - Plain(table | {"haze": np.where(np.arange(25) == k, np.nan, table["haze"])}, "haze")(
            GRID[k]
        )
        for k in range(25)
    ]
    predicted = 1 - np.mean(np.square(left_out)) / table["haze"].var()
    assert re.findall(r"left out in turn, is (\S+)\.", page)[1] == f"{predicted:.4f}"


@pytest.mark.parametrize(
    ("table", "keys", "words"),
    [
        (None, {}, "None yet"),
        (measured(GRID[:3]), {}, "Where the runs are"),
        (
            measured(GRID[[0, 2, 4, 12, 20, 24]]),
            {"limits": {"haze": {"upper": 2}}},
            "There are no ranges",
        ),
        (TABLE, {"limits": {"haze": {"upper": -1}}, "objective": "a"}, "The nearest miss"),
        (TABLE, {"limits": {"haze": {"upper": 2}}, "question": "region"}, "of the settings keep"),
    ],
)
def test_a_report_at_any_stage(tmp_path, table, keys, words):
    create(tmp_path, table, **keys).report(tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")
