import math
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.plots import allocation
from pmca_sdp.plots.scene import Contest, Raster

LINE = {
    "epsilon": 0.05,
    "theta": [0, 0.6, -1],
    "arms": {
        "kind": "box",
        "variables": [r"$\温度$"],
        "lower": [-1],
        "upper": [1],
        "features": "quadratic",
    },
}
MANY = {"epsilon": 0.1, "theta": [1.0] * 30, "arms": {"kind": "sphere", "dim": 30}}
SINGLE = {"epsilon": 0.1, "theta": [1, 0], "arms": {"kind": "finite", "points": [[1, 2]]}}


def drawn(figure, label):
    found = [c for axes in figure.axes for c in axes.collections if c.get_label() == label]
    return np.asarray(found[0].get_offsets())


@pytest.mark.parametrize("problem", ["arc", "finite", "hole", "targets", "mixture", LINE, MANY])
def test_the_scores_drawn_touch_tau_and_never_pass_it(problem, tmp_path):
    result = pm.solve(problem)
    figure = allocation.of_result(result)
    assert drawn(figure, "challengers")[:, 1].max() <= result.upper * (1 + 1e-9)
    panel = next(axes for axes in figure.axes if axes.get_ylabel() == "score")
    assert panel.lines[0].get_ydata()[0] == result.lower
    hardest = next(c for c in panel.collections if c.get_label() == "hardest challengers")
    assert np.asarray(hardest.get_offsets())[:, 1] == pytest.approx(result.tau, rel=1e-2)
    style.save(figure, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_design_and_zeta_are_drawn_in_the_users_units():
    result = pm.solve("targets")
    figure = allocation.of_result(result)
    assert np.array_equal(
        drawn(figure, "design (area by weight)"), np.unique(result.points, axis=0)
    )
    assert np.array_equal(drawn(figure, "recommended ζ")[0], result.zeta)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("flow", "heat")


def test_a_hole_is_left_out_of_the_picture():
    declared = {"kind": "box", "lower": [-1, -1], "upper": [1, 1]}
    arms = pm.arm_set(declared | {"constraints": ["x1^2 + x2^2 >= 0.25"]})
    raster = Raster.of(arms, np.array([[-1.0, -1.0], [1.0, 1.0]]))
    assert raster.inside.mean() * np.ptp(raster.settings) ** 2 == pytest.approx(
        4 - math.pi / 4, rel=0.02
    )


def test_a_singular_design_shows_infinite_scores(tmp_path):
    problem, points, weights = pm.load_problem("finite"), np.array([[0.0, 1.0]]), np.ones(1)
    score = pm.evaluate(problem, points)
    scene = Contest(problem, score.zeta, points, weights, score.challenger[None])
    assert sorted(scene.scores) == [0, math.inf, math.inf]
    figure = score.plot()
    style.save(figure, tmp_path / "plot.svg")
    assert "∞" in figure.get_suptitle()


def test_an_unproved_design_is_not_called_optimal():
    result = replace(pm.solve("arc"), status="bounded", lower=0.0, upper=math.inf, tau=math.inf)
    assert "not proved optimal" in allocation.of_result(result).get_suptitle()


@pytest.mark.parametrize(("name", "start"), [("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_saving_follows_the_extension_and_leaves_nothing_else(name, start, tmp_path):
    before = matplotlib.rcParams.copy()
    had_pyplot = "matplotlib.pyplot" in sys.modules
    style.save(allocation.of_result(pm.solve(SINGLE)), tmp_path / name)
    assert [file.read_bytes()[: len(start)] for file in tmp_path.iterdir()] == [start]
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot
    assert dict.items(matplotlib.rcParams.copy()) == dict.items(before)


def test_an_svg_is_the_same_on_each_save(tmp_path):
    best = pm.solve("arc")
    for name in "ab":
        style.save(best.plot(), tmp_path / f"{name}.svg")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
