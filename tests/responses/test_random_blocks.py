"""Random blocks and hard-to-change factors: the fit, the batches, and whole runs."""

import csv
import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from tests.responses.bench import ENDS, OVEN, SQUARE, bump, create, dome, finish, quadratics, told

PLOTS = np.array([(a, b) for a in (-1, -1, -0.5, 0, 0, 0.5, 1, 1) for b in (-1, -0.3, 0.4, 1)])
BLOCKS = np.repeat(np.arange(8), 4)


def measured(seed, ratio=2.0, blocks=BLOCKS):
    rng = np.random.default_rng(seed)
    return rng.normal(dome(*PLOTS.T) + ratio**0.5 * rng.standard_normal(8)[blocks])


def test_the_fit_is_restricted_maximum_likelihood(tmp_path):
    kept, y = np.arange(32) % 7 > 0, measured(1)
    theirs = sm.MixedLM(y[kept], quadratics(PLOTS[kept]), BLOCKS[kept]).fit(gtol=1e-9)
    study = told(
        tmp_path, PLOTS[kept], {"y": y[kept], "block": BLOCKS[kept]}, arms=OVEN, trust_model=True
    )
    status, rows = study.status(), study.coefficients()
    assert (status.noise_sd**2, status.block_sd**2) == pytest.approx(
        (theirs.scale, theirs.cov_re[0, 0]), rel=1e-3
    )
    assert [row["estimate"] for row in rows] == pytest.approx(theirs.fe_params, abs=1e-4)
    covariance = status.noise_sd**2 * np.eye(kept.sum()) + status.block_sd**2 * (
        BLOCKS[kept, None] == BLOCKS[kept]
    )
    x = quadratics(PLOTS[kept])
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ np.linalg.solve(covariance, x))))
    assert [row["se"] for row in rows] == pytest.approx(errors)


def test_a_balanced_split_plot_has_the_textbooks_degrees_of_freedom(tmp_path):
    """Eight blocks less three terms in a; and 24 contrasts within them less three terms in b."""
    study = told(tmp_path, PLOTS, {"y": measured(1), "block": BLOCKS}, arms=OVEN, trust_model=True)
    rows = {
        row["term"]: (row["upper"] - row["estimate"]) / row["se"] for row in study.coefficients()
    }
    assert [rows["a^2"], rows["b^2"]] == pytest.approx(stats.t.ppf(0.975, [5, 21]))


def test_an_error_for_each_oven_setting_does_not_reject_right_terms(tmp_path):
    verdicts = [
        told(
            tmp_path,
            PLOTS,
            {"y": measured(seed, 16), "block": BLOCKS},
            f"{seed}.db",
            arms=OVEN,
            trust_model=True,
        )
        .status()
        .verdict
        for seed in range(12)
    ]
    assert "model rejected" not in verdicts


def test_few_blocks_that_happen_to_agree_do_not_stop(tmp_path):
    settings = np.array([(a, b) for a in (-1, 0, 0.2, 1) for b in np.tile([-1, -0.3, 0.4, 1], 6)])
    blocks, noise = np.repeat(np.arange(4), 24), np.random.default_rng(0).normal(size=(4, 24))
    y = dome(*settings.T) + (noise - noise.mean(axis=1, keepdims=True)).ravel()
    status = told(
        tmp_path, settings, {"y": y, "block": blocks}, arms=OVEN, epsilon=0.05, trust_model=True
    ).status()
    assert status.block_sd == 0
    assert status.averaged_risk > 2 * status.error_estimate


@pytest.mark.parametrize("mean", [dome, bump])
def test_each_batch_keeps_its_blocks_together_to_a_right_stop(tmp_path, mean):
    rng, effects = np.random.default_rng(0), {}
    arms = OVEN | {"constraints": ["a + b <= 1.2"]}
    study = create(tmp_path, arms=arms, block="oven", block_size=3)

    def measure(row):
        return {
            "y": rng.normal(
                mean(row["a"], row["b"]) + effects.setdefault(row["oven"], rng.normal())
            )
        }

    last = finish(study, measure)
    assert last.verdict == "stop"
    assert mean(**last.best) > max(mean(0.2, -0.3), mean(-0.4, 0.3)) - 1
    rows = list(csv.DictReader(study.export().splitlines()))
    blocks = [list(own) for _, own in itertools.groupby(rows, lambda row: row["oven"])]
    assert len(blocks) == len(effects)
    assert {(len(own), len({row["a"] for row in own})) for own in blocks} == {(3, 1)}
    assert max(float(row["a"]) + float(row["b"]) for row in rows) <= 1.2 + 1e-9
    assert [row["oven"] for row in study.ask(4).to_rows()].count(str(len(blocks) + 1)) in (1, 3)


def test_a_hard_factor_that_varies_within_a_block_is_refused(tmp_path):
    study = told(tmp_path, PLOTS[:4], {"y": [1, 2, 3, 4], "block": ["A"] * 4}, arms=OVEN)
    with pytest.raises(
        pm.InputError, match=r"row 2, column `a`: is 0.5, but -1 in run 1 of the same block, `A`"
    ):
        study.tell({"a": [0, 0.5], "b": [0, 0], "y": [5, 6], "block": ["B", "A"]})
    with pytest.raises(pm.InputError, match=r"run .*, column `b`: .* hard to change"):
        study.amend(
            study.problem.replace(
                arms=SQUARE | {"factors": {"a": ENDS, "b": ENDS | {"hard_to_change": True}}}
            )
        )
    assert study.status().runs == 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": OVEN, "block_effects": "fixed"}, "fixed blocks would absorb `a`"),
        ({"block_effects": "random"}, "needs `block`"),
        ({"block": "day", "block_size": 3}, "block_size: goes with"),
        ({"arms": OVEN | {"constraints": ["a + b == 0"]}}, "ties a factor that is hard to change"),
        ({"arms": OVEN, "stopping": "proved"}, "does not cover random blocks"),
    ],
)
def test_keys_that_do_not_go_together(tmp_path, keys, message):
    with pytest.raises(pm.InputError, match=message):
        create(tmp_path, **keys)


def test_whole_runs_are_the_best_of_all_split_plots():
    levels = {"levels": [-1, 0, 1]}
    arms = {
        "features": "quadratic",
        "factors": {"a": levels | {"hard_to_change": True}, "b": levels},
    }
    inverse = np.linalg.inv(np.eye(3) + 2.0)
    plots = [
        quadratics([(a, b) for b in own])
        for a in (-1, 0, 1)
        for own in itertools.combinations_with_replacement((-1, 0, 1), 3)
    ]
    parts = np.array([x.T @ inverse @ x for x in plots]) / 12
    best = np.linalg.det(
        parts[list(itertools.combinations_with_replacement(range(30), 4))].sum(axis=1)
    ).max()
    plan = pm.design({"block_size": 3, "block_ratio": 2, "arms": arms})
    runs = plan.round(12)
    assert runs.lower <= best ** (-1 / 6) <= runs.upper <= runs.lower * (1 + 1e-9)
    assert np.bincount(runs.blocks, runs.counts).tolist() == [3] * 4
    assert all(len(set(runs.points[runs.blocks == k, 0])) == 1 for k in range(4))
    with pytest.raises(pm.InputError, match=r"6 make 2 blocks of 3, but .* take 3"):
        plan.round(6)


@pytest.mark.parametrize("command", ["design", "solve"])
def test_a_sheet_keeps_a_blocks_runs_together_and_can_be_told(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text(
        'epsilon = 0.5\nreward = "a - a^2 - b^2"\nblock_size = 4\n[arms]\nfeatures = "quadratic"\n'
        "factors.a = { lower = -1, upper = 1, hard_to_change = true }\n"
        "factors.b = { lower = -1, upper = 1 }\n"
    )
    assert run([command, "p.toml", "--runs", "18", "--sheet", "runs.csv"]) == 0
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines()))
    blocks = [list(own) for _, own in itertools.groupby(rows, lambda row: (row["block"], row["a"]))]
    assert sorted(map(len, blocks)) == [2, 4, 4, 4, 4]
    study = pm.Study.create("s.db", "p.toml")
    study.tell([row | {"response": k % 5} for k, row in enumerate(rows)])
    assert study.status().estimable


def test_a_learner_refuses_random_blocks():
    with pytest.raises(pm.InputError, match="random ones need a study"):
        pm.Learner({"epsilon": 1, "arms": OVEN})


def test_random_blocks_take_features_that_a_function_gives():
    arms = {
        "kind": "finite",
        "points": [[k / 2, k % 2] for k in range(12)],
        "features": lambda x: [1, np.sin(x[0]), np.cos(x[0]), np.sin(2 * x[0])],
    }
    blocks = {"block": "day", "block_effects": "random", "block_size": 3}
    runs = pm.design({"arms": arms} | blocks).round(12)
    assert np.bincount(runs.blocks, runs.counts).tolist() == [3, 3, 3, 3]
