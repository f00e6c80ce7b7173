"""Definitive screening designs, the ranking of factors, and amendments that fix or drop one."""

import json

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from pmca_sdp.designs.runs.screening import definitive_screening
from tests.responses.bench import ENDS, GRID, create, dome, finish, told

NAMES = "abcdefgh"


def arms(names=NAMES, **own):
    return {"features": "quadratic", "factors": dict.fromkeys(names, ENDS) | own}


def process(row, rng):
    return {"y": rng.normal(2 * dome(row["c"], row["f"]), 0.5)}


@pytest.fixture
def screened(tmp_path):
    rng, study = np.random.default_rng(0), create(tmp_path, arms=arms(), budget=48)
    batch = study.ask()
    assert len(batch) == 17
    assert "`effects` says which matter" in batch.warnings[0]
    study.tell([row | process(row, rng) for row in batch.to_rows()])
    return study


@pytest.mark.parametrize("factors", range(4, 31))
def test_main_effects_are_clear_of_each_other_and_of_every_second_order_term(factors):
    x = definitive_screening(factors)
    assert len(x) <= 2 * factors + 7
    assert np.array_equal(x.T @ x, (len(x) - 3) * np.eye(factors))
    assert not np.einsum("ni,nj,nk->ijk", x, x, x).any()
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x, x**2])) == 2 * factors + 1


def test_a_screening_design_may_be_asked_for_in_parts(tmp_path):
    own = {"a": {"lower": 1, "upper": 100, "scale": "log"}, "b": {"levels": ["u", "v"]}}
    study = create(tmp_path, arms=arms(**own), budget=30)
    points = np.vstack([study.ask(10).points, study.ask().points])
    assert len(np.unique(points, axis=0)) == 17
    assert (set(points[:, 0]), set(points[:, 1])) == ({1, 10, 100}, {0, 1})
    with pytest.raises(pm.InputError, match="budget: 16 is too small"):
        create(tmp_path, "poor.db", arms=arms(), budget=16)
    with pytest.raises(pm.InputError, match="effects: takes at least 10 results"):
        study.effects()


def test_the_active_factors_come_first(screened, tmp_path, capsys):
    rows = screened.effects()
    assert (
        {row["factor"] for row in rows if row["active"]}
        == {row["factor"] for row in rows[:2]}
        == {"c", "f"}
    )
    found = {row["factor"]: row for row in rows}
    for name, effect, curvature in (("c", 4.8, -6), ("f", -4.8, -4)):
        assert found[name]["lower"] < effect < found[name]["upper"]
        assert found[name]["curvature"] == pytest.approx(curvature, abs=1)
    marks = rows.plot().axes[0].collections[0].get_offsets()[:, 1]
    assert sorted(marks) == pytest.approx(sorted(abs(row["effect"]) for row in rows[:2]))
    assert run(["study", "effects", str(tmp_path / "s.db"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == rows
    screened.report(tmp_path / "r.html")
    assert "half-normal plot" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("fix", [False, True])
def test_inert_factors_go_and_their_runs_stay(screened, tmp_path, fix):
    (tmp_path / "before.csv").write_text(screened.export())
    fixed = {name: {"lower": 0.5, "upper": 0.5} for name in "abdegh" * fix}
    problem = {"epsilon": 1, "response": "y", "arms": arms("cf", **fixed)}
    amendment = screened.amend(problem)
    assert amendment.withdrawn == ()
    assert sum("is not seen to matter" in text for text in amendment.warnings) == 6
    assert (screened.status().runs, screened.status().estimable) == (17, True)
    assert screened.tell(tmp_path / "before.csv").added == ()
    assert screened.amend(problem | {"epsilon": 0.8}, drop_outside=True).withdrawn == ()
    rng = np.random.default_rng(1)
    last = finish(screened, lambda row: process(row, rng))
    assert last.verdict == "stop"
    assert 2 * dome(last.best["c"], last.best["f"]) > -0.8
    assert last.best.get("a", 0.5) == 0.5
    screened.report(tmp_path / "r.html")
    if fix:
        screened.amend(problem | {"arms": arms()})
        assert (
            screened.export().splitlines()[:18]
            == (tmp_path / "before.csv").read_text().splitlines()
        )


def test_an_active_factor_cannot_be_ignored(tmp_path):
    study = told(tmp_path, GRID, {"y": np.random.default_rng(0).normal(2 * dome(*GRID.T))})
    for changed, verb in ((arms("a"), "dropped"), (arms("a", b={"lower": 0, "upper": 0}), "fixed")):
        with pytest.raises(pm.InputError, match=f"`b` cannot be {verb}, since it is active"):
            study.amend(study.problem.replace(arms=changed))
    assert len(study.amend(study.problem.replace(arms=changed), drop_outside=True).withdrawn) == 20
