"""The status against a plain regression on a fine grid, and each of its warnings."""

import itertools

import numpy as np
import pytest
from laboratory import ARMS, GRID, create, measured, trusting, truth
from scipy import stats

import pmca_sdp as pm
from tests.cases import least_delta

FINE = np.array(list(itertools.product(np.linspace(150, 200, 401), np.linspace(10, 40, 401))))
MIXTURE = {"kind": "simplex", "variables": ["a", "b", "c"], "features": "quadratic"}


def coded(points):
    a, b = ((np.atleast_2d(points) - [175, 25]) / [25, 15]).T
    return np.column_stack([a**0, a, b, a * a, a * b, b * b])


def warnings_of(tmp_path, rows, **keys):
    study = create(tmp_path, **keys)
    study.tell(rows)
    return study.status().warnings


@pytest.mark.parametrize("noise_sd", [None, 1.0])
@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_status_agrees_with_a_textbook_regression_in_blocks(tmp_path, goal, noise_sd):
    sign, settings = (1 if goal == "maximize" else -1), GRID * 2 + GRID[:4]
    days = np.arange(len(settings)) // 8
    rows = measured(settings)
    y = np.array([row["yield"] for row in rows]) + 5 * days
    keys = {"noise_sd": noise_sd} if noise_sd else {}
    study = trusting(tmp_path, goal=goal, block="day", **keys)
    study.tell([r | {"day": d, "yield": sign * v} for r, d, v in zip(rows, days, y, strict=True)])
    status = study.status()

    model = np.column_stack([coded(settings), days == 1, days == 2])
    beta, (square_sum,), *_ = np.linalg.lstsq(model, y)
    dof = len(y) - 8
    sigma = noise_sd or np.sqrt(square_sum / dof)
    covariance = sigma**2 * np.linalg.inv(model.T @ model)[:6, :6]
    best = np.linalg.solve([[2 * beta[3], beta[4]], [beta[4], 2 * beta[5]]], -beta[1:3])
    best = best * [25, 15] + [175, 25]
    gaps = coded(best) - coded(FINE)
    radius = np.min((0.5 + gaps @ beta[:6]) / np.sqrt(np.sum(gaps @ covariance * gaps, axis=1)))
    lower, upper = stats.t.sf(radius, dof), stats.f.sf(radius**2 / 5, 5, dof)
    if noise_sd:
        lower, upper = stats.norm.sf(radius), stats.chi2.sf(radius**2, 5)
    assert list(status.best.values()) == pytest.approx(best, rel=1e-7)
    assert status.predicted == pytest.approx(
        sign * (coded(best)[0] @ beta[:6] + beta[6:].sum() / 3)
    )
    assert status.noise_sd == pytest.approx(sigma)
    assert status.error_lower == pytest.approx(lower, rel=5e-3)
    assert status.error_upper == pytest.approx(upper, rel=5e-3)
    threshold = least_delta(status.error_upper, dof)
    assert study.status(delta=1.01 * threshold).stop
    assert not study.status(delta=0.99 * threshold).stop


def test_blocks_get_their_own_levels_when_the_features_have_no_constant(tmp_path):
    arms = {"kind": "ball", "dim": 2, "features": "linear"}
    rng = np.random.default_rng(0)
    x, day = rng.uniform(-0.7, 0.7, (20, 2)), np.arange(20) % 2
    y = x @ [3, 1] + np.where(day, 40, 60) + 0.1 * rng.standard_normal(20)
    study = create(tmp_path, arms=arms, block="day")
    study.tell({"x1": x[:, 0], "x2": x[:, 1], "day": day, "yield": y})
    beta = np.linalg.lstsq(np.column_stack([x, day, 1 - day]), y)[0]
    status, length = study.status(), np.linalg.norm(beta[:2])
    assert list(status.best.values()) == pytest.approx(beta[:2] / length)
    assert status.predicted == pytest.approx(length + beta[2:].mean())
    assert np.ptp(study.ask(4).points, axis=0).max() > 0.5


def test_a_prior_is_conjugate_and_needs_no_runs(tmp_path):
    arms = {"kind": "ball", "dim": 2, "features": "linear"}
    mean, covariance = np.array([1.0, 2.0]), np.array([[2.0, 0.5], [0.5, 1.0]])
    prior = {"mean": mean, "covariance": covariance}
    study = create(tmp_path, arms=arms, prior=prior, noise_sd=0.5, goal="minimize")
    assert study.status().predicted == pytest.approx(-np.linalg.norm(mean))
    assert "prior alone" in study.status().warnings[0]
    study.tell({"x1": 1, "x2": 0, "yield": 3})
    precision = np.linalg.inv(covariance)
    posterior = np.linalg.solve(precision + np.diag([4, 0]), precision @ mean + [12, 0])
    best = list(study.status().best.values())
    assert best == pytest.approx(-posterior / np.linalg.norm(posterior))


def test_a_mixture_typed_short_counts_as_the_blend_that_was_meant(tmp_path):
    blends = np.array([*np.eye(3), *(1 - np.eye(3)) / 2, [1 / 3] * 3] * 2)
    y = 1000 + 4 * blends[:, 0] * blends[:, 1] + 0.1 * np.sin(np.arange(14))
    found = []
    for name, typed in (("exact.db", blends), ("typed.db", blends.round(2))):
        study = create(tmp_path, name, arms=MIXTURE)
        study.tell(dict(zip("abc", typed.T, strict=True)) | {"yield": y})
        found.append(study.status())
    assert found[1].best == pytest.approx(found[0].best, abs=1e-6)
    assert found[1].noise_sd == pytest.approx(found[0].noise_sd)
    assert found[0].warnings == ()
    assert found[1].warnings[0].startswith("runs 7, 14: outside the region")
    with pytest.raises(pm.InputError, match="shares must sum"):
        study.tell({"a": 33, "b": 33, "c": 34, "yield": 1})


def test_targets_and_recommendation_decide_the_answer(tmp_path):
    def status(name, **keys):
        study = trusting(tmp_path, name, **keys)
        study.tell(measured(GRID * 3, sd=0.5))
        return study.status()

    listed = {"kind": "finite", "points": [[160, 20], [185, 25], [210, 30]]}
    assert status("a.db", targets=listed).best == {"temp": 185, "time": 25}
    given = status("b.db", recommendation=[181, 22])
    assert (given.best, given.stop) == (pytest.approx({"temp": 181, "time": 22}), True)
    poor = status("c.db", recommendation=[160, 22])
    assert (poor.stop, poor.error_upper, poor.more_runs) == (False, 1, None)
    assert poor.error_lower > 0.99
    assert "`recommendation` is not within epsilon" in poor.warnings[0]
    assert status("d.db", recommendation="best").error_upper < status("e.db").error_upper


def test_nothing_is_claimed_before_the_model_is_estimable(tmp_path):
    study = create(tmp_path)
    assert study.status().runs == 0
    study.tell(measured([setting for setting in GRID * 3 if setting[0] != 175]))
    status = study.status()
    assert (status.estimable, status.best, status.predicted) == (False, None, None)
    assert (status.error_lower, status.error_upper, status.stop) == (0, 1, False)
    assert "determine 5 of its 6 coefficients" in status.warnings[0]


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        (measured(GRID * 2, sd=0), "fits the runs exactly"),
        (measured(GRID * 2, sd=0, process=lambda *_: 5.0), "fits the runs exactly"),
        (measured([GRID[k] for k in (0, 1, 2, 3, 4, 6)]), "the noise cannot be estimated yet"),
    ],
)
def test_no_stop_without_an_estimate_of_the_noise(tmp_path, rows, warning):
    study = create(tmp_path)
    study.tell(rows)
    status = study.status()
    assert (status.estimable, status.stop, status.error_upper) == (True, False, 1)
    assert warning in status.warnings[0]
    assert len(study.ask()) > 0


def test_no_stop_on_fewer_than_five_residuals(tmp_path):
    study = trusting(tmp_path)
    study.tell(measured(GRID, sd=1e-3))
    status = study.status()
    assert status.error_upper < 1e-6
    assert (status.stop, status.more_runs) == (False, 2)


def test_a_sound_experiment_has_no_warnings(tmp_path):
    rows = [row | {"operator": "AB"[k % 2]} for k, row in enumerate(measured(GRID * 3))]
    assert warnings_of(tmp_path, rows) == ()


@pytest.mark.parametrize("replicated", [True, False])
def test_a_cubic_response_shows_as_lack_of_fit(tmp_path, replicated):
    def cubic(temp, time):
        return truth(temp, time) + 4e-4 * (temp - 175) ** 2 * (time - 25)

    spread = np.random.default_rng(0).uniform([150, 10], [200, 40], (30, 2)).tolist()
    rows = measured(GRID * 3 if replicated else spread, sd=0.2, process=cubic)
    assert warnings_of(tmp_path, rows, trust_model=True)[0].startswith("lack of fit")


def test_a_noise_sd_that_is_too_small_is_noticed(tmp_path):
    warnings = warnings_of(tmp_path, measured(GRID * 2), noise_sd=0.2, trust_model=True)
    assert "but noise_sd is 0.2" in warnings[0]


@pytest.mark.parametrize("cell", [lambda k: f"lot {k // 9}", lambda k: f"{k // 9 + k / 100:.2f}"])
def test_an_unused_column_that_explains_the_residuals_is_named(tmp_path, cell):
    rows = measured(GRID * 3)
    rows = [r | {"lot": cell(k), "yield": r["yield"] + 4 * (k // 9)} for k, r in enumerate(rows)]
    assert any("unused column `lot`" in text for text in warnings_of(tmp_path, rows))


def test_a_slip_of_the_decimal_point_is_noticed(tmp_path):
    rows = measured(GRID * 2)
    rows[6]["yield"] /= 10
    assert any(text.startswith("run 7: its response is") for text in warnings_of(tmp_path, rows))


def test_a_best_setting_far_from_every_run_is_flagged(tmp_path):
    corner = [(150 + (temp - 150) / 5, time) for temp, time in GRID * 2]
    warnings = warnings_of(tmp_path, measured(corner, sd=0.01), trust_model=True)
    assert "far from every run" in warnings[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": {"kind": "ball", "dim": 2}}, "must state its model"),
        ({"arms": ARMS | {"variables": ["Run", "time"]}}, "uses this column itself"),
        ({"arms": ARMS | {"constraints": ["temp <= 100"]}}, "empty"),
        ({"arms": ARMS | {"upper": [150, 10]}}, "nothing to learn"),
        ({"epsilon": 0}, "positive epsilon"),
        ({"recommendation": [100, 20]}, "outside the set"),
    ],
)
def test_a_problem_that_cannot_be_studied_leaves_no_file(tmp_path, keys, message):
    with pytest.raises(pm.InputError, match=message):
        create(tmp_path, **keys)
    assert not list(tmp_path.iterdir())
