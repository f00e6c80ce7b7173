"""Every result has rows and a display, and a figure if there is anything to draw."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import pmca_sdp as pm
from tests.study.laboratory import GRID, create, measured

LEVELS = {"weight": {"lower": 1, "upper": 2}, "kind": {"levels": ["<b>", "B"]}}


def study(folder):
    made = create(folder)
    made.tell(measured(GRID * 2))
    return made


def learner():
    made = pm.Learner("arc")
    for _ in range(3):
        made.tell(made.ask(), 0.5)
    return made


RESULTS = {
    "solve": lambda _: pm.solve("arc"),
    "solve in 3 variables": lambda _: pm.solve("sphere"),
    "design": lambda _: pm.design({"factors": LEVELS, "features": "affine"}),
    "round": lambda _: pm.solve("arc").round(5),
    "a rounded design": lambda _: pm.design("reactor").round(6),
    "evaluate": lambda _: pm.evaluate("arc", [[1, 0], [0, 1]]),
    "verify": lambda _: pm.verify(pm.solve("arc")),
    "prove": lambda _: pm.prove("arc"),
    "maximize": lambda _: pm.maximize_quadratic("arc", None, [1, 1]),
    "error": lambda _: learner().error_probability(),
    "simulate": lambda _: pm.simulate("arc", rounds=30),
    "compare": lambda _: pm.compare(["arc", "finite"], "mvr", seeds=2, rounds=20),
    "ask": lambda folder: create(folder).ask(),
    "status": lambda folder: study(folder).status(),
    "coefficients": lambda folder: study(folder).coefficients(),
    "predict": lambda folder: study(folder).predict({"temp": [160, 170], "time": [20, 20]}),
}


@pytest.mark.parametrize("name", RESULTS)
def test_rows_a_display_and_a_figure(name, tmp_path):
    result = pickle.loads(pickle.dumps(RESULTS[name](tmp_path)))
    rows, shown = result.to_rows(), result._repr_html_()
    assert len({tuple(row) for row in rows}) == 1
    assert "<td" in shown
    assert "<b>" not in shown
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    ours, other = Figure().subplots(1, 2)
    assert result.plot(ax=ours) is ours
    assert ours.has_data()
    assert not other.has_data()


def test_rows_name_levels_and_keep_a_factor_called_weight():
    plan = pm.design({"factors": LEVELS, "features": "affine"})
    rows = plan.to_rows()
    assert list(rows[0]) == ["weight", "kind", "weight (2)"]
    assert {row["kind"] for row in rows} == {"<b>", "B"}
    assert [row["weight (2)"] for row in rows] == plan.weights.tolist()
    runs = plan.round(7)
    assert sum(row["runs"] for row in runs.to_rows()) == 7


def test_a_simulation_has_a_row_for_each_checkpoint():
    run = pm.simulate("arc", rounds=30, checkpoints=[10])
    last = run.to_rows()[-1]
    assert (last["round"], last["gamma"], last["regret"]) == (30, run.gamma[-1], run.regret[-1])
    assert np.array_equal([last["x1"], last["x2"]], run.recommendations[-1])


def test_a_path_is_not_taken_for_axes():
    with pytest.raises(pm.InputError, match="savefig"):
        pm.solve("arc").plot("arc.png")
