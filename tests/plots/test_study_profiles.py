"""What a profile draws is what `predict` gives, on the path that its title names."""

import itertools

import numpy as np
import pytest

import pmca_sdp as pm
from tests.analysis.test_report import reported

NAMES = ["drug", "binder", "filler", "glidant"]


def blend(drug, binder, filler, glidant):
    return 50 + 2 * binder + 0.1 * drug - 0.01 * (drug - 20) ** 2


def mixture(folder, lower):
    upper = [30, lower[1] + 10, 100, 5]
    factors = {n: {"lower": a, "upper": b} for n, a, b in zip(NAMES, lower, upper, strict=True)}
    arms = {"features": "quadratic", "mixture": {"components": NAMES, "total": 100}}
    study = pm.Study.create(
        folder / "study.db", {"epsilon": 1, "arms": arms | {"factors": factors}}
    )
    batch, rng = study.ask(24), np.random.default_rng(0)
    study.tell({"run": batch.runs, "response": blend(*batch.points.T) + rng.normal(0, 0.05, 24)})
    return study


def lines(figure, name, label=None):
    (axes,) = (each for each in figure.axes if each.get_xlabel() == name)
    return axes, [line for line in axes.lines if line.get_label() == (label or "fit")]


@pytest.mark.parametrize(("lower", "direction"), [([0] * 4, "Cox"), ([10, 2, 50, 1], "Piepel")])
def test_a_mixtures_traces_are_in_the_direction_that_they_name(tmp_path, lower, direction):
    study, lower = mixture(tmp_path, lower), np.array(lower, dtype=float)
    low, high = lower.copy(), np.array([30, lower[1] + 10, 0, 5])
    low[2], high[2] = max(lower[2], 100 - high.sum()), 100 - np.delete(lower, 2).sum()
    centre = low + (high - low) * (100 - low.sum()) / (high - low).sum()
    figure = study.status().plot()
    for k, name in enumerate(NAMES):
        axes, (line,) = lines(figure, name)
        x, y = line.get_xydata()[np.isfinite(line.get_ydata())].T
        excess = np.delete(centre - lower, k)
        others = np.delete(lower, k) + np.outer(
            100 - x - lower.sum() + lower[k], excess / excess.sum()
        )
        path = dict(zip(NAMES, np.insert(others, k, x, axis=1).T, strict=True))
        assert direction in axes.get_title(loc="left") + axes.get_title()
        assert len(x) > 20
        assert y == pytest.approx([row["predicted"] for row in study.predict(path)], abs=1e-6)


def test_a_components_effect_is_that_across_its_range(tmp_path):
    _, page = reported(mixture(tmp_path, [10, 2, 50, 1]), tmp_path)
    (effect,) = (row for row in page.rows if row[:3] == ["binder", "2", "12"])
    # The binder adds 20, and the drug that it displaces takes a little of that back.
    assert float(effect[3]) == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("limits", [[], ["temp + 50*catalyst[Ni] <= 210"]])
def test_at_the_best_setting_the_best_level_is_drawn_highest(tmp_path, limits):
    factors = {name: {"lower": 150, "upper": 200} for name in ("temp", "rate", "load")}
    factors["catalyst"] = {"levels": ["Pd", "Ni", "Cu"]}
    arms = {"features": "quadratic", "factors": factors, "constraints": limits}
    study, rng = (
        pm.Study.create(tmp_path / "s.db", {"epsilon": 1, "arms": arms}),
        np.random.default_rng(0),
    )
    rows = study.ask(40).to_rows()
    for row in rows:
        gain = {"Pd": 0, "Ni": 3, "Cu": -2}[row["catalyst"]]
        row["response"] = (
            gain + 0.2 * row["temp"] - 0.01 * (row["rate"] - 170) ** 2 + rng.normal(0, 0.1)
        )
    study.tell(rows)
    status = study.status()
    figure = status.plot()
    for name, level in itertools.product(["temp", "rate", "load"], ["Pd", "Ni", "Cu"]):
        for line in lines(figure, name, f"catalyst = {level}")[1]:
            x, y = line.get_xydata()[np.isfinite(line.get_ydata())].T
            path = [status.best | {name: each, "catalyst": level} for each in x]
            assert y == pytest.approx([row["predicted"] for row in study.predict(path)], abs=1e-6)
            assert y.max() <= status.predicted + 1e-6
        (best,) = lines(figure, name, f"catalyst = {status.best['catalyst']}")[1]
        assert np.nanmax(best.get_ydata()) == pytest.approx(status.predicted)
