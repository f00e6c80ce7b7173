"""A study's status and batches under limits, against plain least squares on a fine grid."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

import pmca_sdp as pm
from tests.study.formulation import (
    FACTORS,
    FINE,
    GRID,
    LIMITS,
    Plain,
    create,
    features,
    finished,
    means,
    measured,
)

TABLE = measured(np.tile(GRID, (2, 1)))


def fitted_optimum(table, haze=2.0, start=(0, 0), sign=1):
    goal, limit, hard = (Plain(table, name) for name in ("yield", "haze", "hard"))
    sides = {"type": "ineq", "fun": lambda x: [haze - limit(x), hard(x) - 8, 12 - hard(x)]}
    found = minimize(
        lambda x: -sign * goal(x), start, bounds=[(-1, 1)] * 2, constraints=sides, tol=1e-12
    )
    return found.x, -sign * found.fun


def is_right(best):
    truth, there = means(FINE), means(np.array([[best["a"], best["b"]]]))
    kept, own = ((y["haze"] <= 2) & (y["hard"] >= 8) & (y["hard"] <= 12) for y in (truth, there))
    return own[0] and there["yield"][0] >= truth["yield"][kept].max() - 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_each_limit_has_its_prediction_its_chance_and_its_price(tmp_path, sign):
    table = TABLE | {"yield": sign * TABLE["yield"]}
    status = create(tmp_path, table, goal="maximize" if sign > 0 else "minimize").status()
    best, haze = np.array(list(status.best.values())), Plain(table, "haze")
    law = stats.t(haze.dof, haze(best), haze.error(best))
    (where, value), step = fitted_optimum(table, sign=sign), 1e-4
    assert status.limits["haze"] == pytest.approx(
        {
            "predicted": haze(best),
            "lower": law.ppf(0.025),
            "upper": law.ppf(0.975),
            "chance_kept": law.cdf(2),
            "binds": True,
            "price": sign * (fitted_optimum(table, 2 + step, sign=sign)[1] - value) / step,
        },
        rel=1e-3,
    )
    assert (status.limits["hard"]["binds"], status.limits["hard"]["price"]) == (False, 0)
    (optimum,) = status.optima
    assert list(optimum["setting"].values()) == pytest.approx(where, abs=1e-4)
    assert optimum["predicted"] == pytest.approx(value)
    assert 0.1 < sign * (value - status.predicted) < 0.45
    assert str(status).startswith("Verdict")
    assert json.loads(json.dumps(status.to_dict()))["limits"] == status.limits


def test_the_greedy_setting_is_the_fits_optimum_and_is_never_confirmed(tmp_path):
    status = create(tmp_path, TABLE, recommendation="greedy").status(stopping="sharp")
    assert list(status.best.values()) == pytest.approx(fitted_optimum(TABLE)[0], abs=1e-4)
    assert (status.verdict, status.more_runs) == ("continue", None)
    assert "lies on a limit" in status.warnings[0]


def test_a_window_in_two_pieces_has_both_local_optima(tmp_path):
    def process(x):
        a, b = x.T
        return {"yield": 80 + 0.2 * b - a**2 - b**2, "haze": 1 + 0 * a, "hard": 14 - 8 * b**2}

    status = create(tmp_path, table := measured(np.tile(GRID, (4, 1)), 0, process)).status()
    expected = [fitted_optimum(table, start=(0, b)) for b in (0.7, -0.7)]
    assert len(status.optima) == 2
    for found, (where, value) in zip(
        status.optima, sorted(expected, key=lambda x: -x[1]), strict=True
    ):
        assert [*found["setting"].values(), found["predicted"]] == pytest.approx(
            [*where, value], abs=1e-4
        )
    assert "Another peak" in str(status)


@pytest.mark.parametrize("missing", [None, "haze", "yield"])
def test_the_risk_and_its_bound_hold_against_plain_draws(tmp_path, missing):
    table = dict(measured(GRID, 3))
    if missing:
        table[missing] = np.where(np.arange(25) % 2, np.nan, table[missing])
    status = create(tmp_path, table, limits={"haze": LIMITS["haze"]}, epsilon=0.2).status()
    rng, (goal, haze) = np.random.default_rng(0), (Plain(table, n) for n in ("yield", "haze"))
    points = np.vstack(
        [list(status.best.values()), FINE[np.abs(FINE - 0.3).max(axis=1) < 0.4][::7]]
    )

    scales = np.sqrt(min(goal.dof, haze.dof) / rng.chisquare(min(goal.dof, haze.dof), 4000))
    values, hazes = (
        features(points) @ (f.theta[:, None] + f.root @ rng.standard_normal((6, 4000)) * scales)
        for f in (goal, haze)
    )
    wrong = (hazes[0] > 2) | np.any((hazes <= 2) & (values > values[0] + 0.2), axis=0)
    assert wrong.mean() > 0.01
    assert status.error_estimate == pytest.approx(wrong.mean(), rel=0.3)
    assert status.error_upper >= wrong.mean()


def test_the_certificate_uses_each_responses_own_runs(tmp_path):
    """The radius is at most the least, over rivals, of the most standard errors to go."""
    table = measured(np.tile(GRID, (12, 1)))
    table["haze"][np.arange(300) % 7 > 0] = np.nan
    joint = create(tmp_path, table, limits={"haze": LIMITS["haze"]})._read().joint()
    best, (goal, haze) = joint.certified, (Plain(table, name) for name in ("yield", "haze"))
    leads = (0.5 + goal(best) - goal(FINE)) / goal.error(FINE, best)
    radius = np.maximum(leads, (haze(FINE) - 2) / haze.error(FINE)).min()
    radius = min(radius, (2 - haze(best)) / haze.error(best))
    assert 0.85 * radius < joint.known.evidence.radius <= radius * (1 + 1e-9)


@pytest.mark.parametrize(
    ("rule", "keys"), [("guarded", {}), ("sharp", {"block": "day"}), ("proved", {})]
)
def test_a_study_stops_on_a_right_setting(tmp_path, rule, keys):
    status = finished(create(tmp_path, stopping=rule, **keys))
    assert (status.verdict, status.stop, status.more_runs) == ("stop", True, 0)
    assert is_right(status.best)
    assert "keeps every limit, and nothing that does is better by over 0.5" in str(status)


def test_proved_goes_by_the_runs_that_have_every_response(tmp_path):
    table = measured(np.tile(GRID, (40, 1)))
    assert create(tmp_path, table, "whole.db").status(stopping="proved").stop
    table["hard"][10:] = np.nan
    table["hard"][:25:2] = means(GRID[::2])["hard"] + 1e-3 * np.cos(np.arange(13))
    study = create(tmp_path, table)
    assert study.status().stop
    assert not study.status(stopping="proved").stop


def test_infeasible_names_only_the_limits_in_conflict_and_the_nearest_miss(tmp_path):
    def process(x):
        return means(x) | {"hard": 9 + 2 * x[:, 0] + 2 * x[:, 1]}

    limits = LIMITS | {"hard": {"lower": 11.5}, "yield": {"lower": 60}}
    study = create(tmp_path, limits=limits, question="feasible", response=None, epsilon=None)
    status = finished(study, process, stopping="sharp")
    assert (status.verdict, status.best, status.conflict) == ("infeasible", None, ("haze", "hard"))
    there = process(np.array([list(status.nearest_miss.values())]))
    assert 2 < there["haze"][0] < 2.4
    assert 10.2 < there["hard"][0] < 11.5
    assert status.limits["hard"]["predicted"] == pytest.approx(there["hard"][0], abs=0.3)
    with pytest.raises(pm.InputError, match="no setting is yet known"):
        study.ranges()


def test_while_no_setting_is_known_to_keep_the_limits_it_looks_for_one(tmp_path):
    def process(x):
        return means(x) | {"haze": 1.97 + (x[:, 0] - 0.4) ** 2 + (x[:, 1] + 0.5) ** 2}

    table = measured(GRID[::2], 4, process)
    study = create(tmp_path, table, limits={"haze": LIMITS["haze"]})
    assert study.status().verdict == "continue"
    batch = study.ask(10)
    assert "to look for a setting that keeps the limits" in batch._purpose
    assert np.sum(np.linalg.norm(batch.points - [0.4, -0.5], axis=1) < 0.4) >= 3


def test_a_wrong_model_of_a_limit_is_named_and_bars_the_stop_and_the_ranges(tmp_path):
    table = measured(np.tile(GRID, (8, 1)))
    table["haze"] += 0.5 * table["a"] ** 3
    status = (study := create(tmp_path, table, trust_model=True)).status()
    assert status.verdict == "model rejected"
    assert "does not describe `haze`, so try the term `a^3`" in str(status)
    assert "kept with a chance" not in str(status)
    with pytest.raises(pm.InputError, match="reject the model of `haze`"):
        study.ranges()


def test_a_slip_in_a_limit_is_named(tmp_path):
    table = TABLE | {"hard": TABLE["hard"] + 3 * (np.arange(50) == 6)}
    warnings = create(tmp_path, table).status().warnings
    assert any(text.startswith("`hard`: run 7: its response is") for text in warnings)


def test_a_lot_that_moves_a_limit_bars_the_stop(tmp_path):
    points = np.vstack([np.tile(GRID, (3, 1)), np.tile([0.2, 0.2], (40, 1))])
    table, late = measured(points), np.arange(115) >= 80
    table |= {"haze": table["haze"] - 0.6 * late, "lot": np.where(late, "new", "old")}
    status = create(tmp_path, table).status(stopping="sharp")
    assert not status.stop or status.verdict != "stop"
    assert 'block = "lot"' in str(status)


def test_each_given_noise_is_used_while_its_own_runs_bear_it_out(tmp_path):
    limits = {"haze": {"upper": 2, "noise_sd": 0.06}, "hard": {"lower": 8, "noise_sd": 0.1}}
    lines = [
        text
        for label, text in create(tmp_path, TABLE, limits=limits).status()._lines()
        if label == "Noise"
    ]
    assert lines[1] == "haze: standard deviation 0.06, as given"
    assert lines[2].endswith("since the runs scatter more than the given 0.1")


def test_the_other_questions(tmp_path):
    table, bare = measured(np.tile(GRID, (30, 1))), {"response": None, "epsilon": None}
    status = create(tmp_path, table, "1.db", question="feasible", **bare).status()
    assert status.stop
    assert (status.predicted, status.limits["haze"]["price"]) == (None, None)

    status = create(tmp_path, table, "2.db", objective="a + b", epsilon=0.1).status(
        stopping="sharp"
    )
    truth = means(FINE)
    top = FINE[(truth["haze"] <= 2) & (np.abs(truth["hard"] - 10) <= 2)].sum(axis=1).max()
    assert status.stop
    assert top - 0.1 <= status.predicted == pytest.approx(sum(status.best.values()))

    status = create(tmp_path, table, "3.db", question="region", epsilon=0.3).status()
    share = np.mean((truth["haze"] <= 2) & (np.abs(truth["hard"] - 10) <= 2))
    assert (status.verdict, status.best) == ("stop", None)
    assert status._wording.share == pytest.approx(share, abs=0.02)

    arms = {"kind": "finite", "points": GRID, "variables": ["a", "b"], "features": "quadratic"}
    status = create(tmp_path, table, "4.db", question="top", top=2, limits=None, arms=arms).status()
    assert status.verdict == "stop"
    assert [each["setting"] for each in status.top] == [{"a": 1, "b": 1}, {"a": 0.5, "b": 1}]


@pytest.mark.parametrize(
    ("arms", "keys"),
    [
        ({"factors": FACTORS, "constraints": ["a + 2*b <= 0.5"]}, {}),
        ({"factors": FACTORS, "constraints": ["a + 2*b <= 0.5"]}, {"limits": None}),
        (
            {"factors": FACTORS, "constraints": ["a + 2*b <= 0.5"]},
            {"limits": None, "recommendation": "best"},
        ),
        (
            {
                "factors": {x: {"lower": -1, "upper": 1, "step": 0.2} for x in "ab"},
                "constraints": ["a + 2*b <= 0.5"],
            },
            {"limits": None},
        ),
        (
            {
                "kind": "union",
                "pieces": [
                    {"factors": FACTORS, "constraints": ["a + 2*b <= 0.5"]},
                    {"factors": FACTORS, "constraints": ["a <= -0.5"]},
                ],
            },
            {"limits": None},
        ),
    ],
)
def test_a_declared_constraint_that_binds_is_named(tmp_path, arms, keys):
    study = create(tmp_path, TABLE, arms=arms | {"features": "quadratic"}, **keys)
    assert (status := study.status()).constraints == ("a + 2*b <= 0.5",)
    assert "a + 2*b <= 0.5" in str(status)


def test_a_limit_in_blocks_needs_a_constant(tmp_path):
    with pytest.raises(pm.InputError, match="need a constant"):
        create(tmp_path, block="day", arms={"features": "linear", "factors": FACTORS})


def test_the_risk_in_many_factors_counts_each_draws_own_rival(tmp_path):
    """No pool covers six dimensions. Here each plain draw has a search by SciPy."""
    rng, names, (i, j) = np.random.default_rng(0), list("abcdef"), np.triu_indices(6)

    def terms(x):
        return np.concatenate([np.ones((*x.shape[:-1], 1)), x, x[..., i] * x[..., j]], axis=-1)

    x = rng.choice([-1, 0, 0, 1], (150, 6)) * rng.uniform(0.5, 1, (150, 6))
    y = np.column_stack([x.sum(axis=1) - 2 * (x**2).sum(axis=1), 1.8 + x[:, 0] + x[:, 1]])
    y += rng.normal(0, [1.6, 0.3], y.shape)
    arms = {"features": "quadratic", "factors": dict.fromkeys(names, FACTORS["a"])}
    table = dict(zip([*names, "yield", "haze"], [*x.T, *y.T], strict=True))
    status = create(tmp_path, table, arms=arms, limits={"haze": {"upper": 2}}).status()

    theta, squares = np.linalg.lstsq(terms(x), y)[:2]
    root, wrong = np.linalg.cholesky(np.linalg.inv(terms(x).T @ terms(x))), []
    best = np.array(list(status.best.values()))
    for _ in range(600):
        errors = root @ rng.standard_normal(theta.shape) * np.sqrt(squares / rng.chisquare(122))
        goal, haze = (theta + errors).T
        kept = {"type": "ineq", "fun": lambda z, haze=haze: 2 - terms(z) @ haze}
        top = minimize(
            lambda z, g=goal: -terms(z) @ g, best, bounds=[(-1, 1)] * 6, constraints=kept
        )
        wrong.append(terms(best) @ haze > 2 or -top.fun > terms(best) @ goal + 0.5)
    assert 0.05 < np.mean(wrong) < 0.5
    assert status.error_estimate == pytest.approx(np.mean(wrong), rel=0.25)
