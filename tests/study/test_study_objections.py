"""No verdict says `stop` against the study's own evidence."""

import numpy as np
import pytest
from laboratory import GRID, PROBLEM, create, measured, trusting, truth
from scipy import stats

import pmca_sdp as pm
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.options import UNLIMITED
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.study.joint import Joint

TWO = {
    "epsilon": 0.5,
    "response": "y",
    "arms": {"features": "affine", "factors": {"kind": {"levels": ["A", "B"]}}},
}
SCORES = {"A": [84.1, 82.0, 83.9, 82.2], "B": [81.2, 79.0, 80.9, 79.1]}
FIVE_LEVELS = [(temp, time) for temp in np.linspace(150, 200, 5) for time in np.linspace(10, 40, 5)]


def two_levels(folder, scores, name="study.db", **keys):
    study = pm.Study.create(folder / name, TWO | keys)
    study.tell([{"kind": kind, "y": y} for kind in scores for y in scores[kind]])
    return study


@pytest.mark.parametrize("rule", ["guarded", "sharp"])
@pytest.mark.parametrize("noise_sd", [None, 1.0])
def test_a_prior_that_the_runs_contradict_yields_no_stop(tmp_path, rule, noise_sd):
    keys = {"prior": "standard", "stopping": rule, "noise_sd": noise_sd}
    status = two_levels(tmp_path, SCORES, **keys).status()
    assert (status.verdict, status.stop) == ("model rejected", False)
    assert 'prior = "flat"' in str(status)

    learner = pm.Learner(TWO | keys)
    for kind in SCORES:
        for y in SCORES[kind]:
            learner.tell([kind], y)
    assert not learner.should_stop(0.05) or list(learner.recommend()) == ["A"]


@pytest.mark.parametrize("rule", ["guarded", "sharp"])
def test_a_learner_does_not_stop_on_what_only_its_prior_prefers(rule):
    arms = {"kind": "finite", "points": [[1, 0], [0, 1]]}
    prior = {"mean": [0, 5], "covariance": [[0.01, 0], [0, 0.01]]}
    learner = pm.Learner(
        {"epsilon": 0.5, "noise_sd": 1, "arms": arms, "prior": prior, "stopping": rule}
    )
    for y in [3.1, 2.0, 2.9, 2.2]:
        learner.tell([1, 0], y)
        learner.tell([0, 1], y - 2)
    assert list(learner.recommend()) == [0, 1]
    assert not learner.should_stop(0.05)


def test_a_given_sigma_is_not_believed_against_the_runs(tmp_path):
    scores = {"A": [1.0, -1.1, 0.9, -0.8, 1.2, -1.2], "B": [1.5, -0.6, 1.3, -0.2, 1.8, -0.8]}
    given = two_levels(tmp_path, scores, noise_sd=0.8).status()
    half = two_levels(tmp_path, scores, "half.db", noise_sd=0.5).status()
    plain = two_levels(tmp_path, scores, "plain.db").status()
    assert given.noise_sd == pytest.approx(np.sqrt(np.var(list(scores.values()), 1, ddof=1).mean()))
    assert given.error_upper == pytest.approx(plain.error_upper)
    assert (given.verdict, half.verdict) == ("continue", "model rejected")
    assert "scatter more than the given 0.8" in str(given)
    assert "try a larger `noise_sd`" in str(half)


def test_half_the_true_sigma_does_not_raise_the_rate_of_wrong_stops():
    problem = pm.load_problem(TWO | {"noise_sd": 0.5})
    surface, rule, wrong = Surface(problem, lambda: UNLIMITED), stopping_of(None, problem), 0
    for seed in range(200):
        y = np.random.default_rng(seed).normal(0.6 * (np.arange(200) % 2))
        for runs in range(2, 200, 2):
            layout = Layout.of((np.arange(runs) % 2.0)[:, None], 0)
            if rule.should_stop(Joint(surface, layout, y[:runs, None], UNLIMITED).state, 0.05):
                wrong += y[1:runs:2].mean() < y[:runs:2].mean()
                break
    assert wrong <= 10


def test_a_given_sigma_that_the_runs_bear_out_is_used(tmp_path):
    assert two_levels(tmp_path, SCORES, noise_sd=1.1).status().noise_sd == 1.1


def confounded(column, first, second):
    """A is 1.2ε better, but 16 of B's 20 runs fall on a day that adds 4."""
    rng = np.random.default_rng(1)
    cells = [("A", 0)] * 16 + [("B", 0)] * 4 + [("A", 1)] * 4 + [("B", 1)] * 16
    return [
        {"kind": kind, "y": 0.6 * (kind == "A") + 4 * late + rng.normal(0, 0.3)}
        | {column: second if late else first}
        for kind, late in cells
    ]


@pytest.mark.parametrize(
    "column",
    [("day", 1, 2), ("day", "Mon", "Tue"), ("when", "2026-03-02", "2026-03-03"), ("vat", 7, 9)],
)
def test_a_grouping_column_that_changes_the_answer_becomes_the_block(tmp_path, column):
    study, name = pm.Study.create(tmp_path / "study.db", TWO), column[0]
    study.tell(confounded(*column))
    status = study.status()
    assert (status.verdict, status.stop) == ("model rejected", False)
    assert f'`amend` the problem with `block = "{name}"`' in " ".join(str(status).split())

    study.amend(TWO | {"block": name})
    fresh = pm.Study.create(tmp_path / "fresh.db", TWO | {"block": name})
    fresh.tell(confounded(*column))
    assert (study.status().verdict, study.status().best) == ("stop", {"kind": "A"})
    assert study.status().error_upper == pytest.approx(fresh.status().error_upper)


def drifting(seed, column, cell):
    """A is 1.2ε better, but 16 of B's 20 runs come late, and each hour adds 0.5."""
    rng = np.random.default_rng(seed)
    kinds = [*rng.permutation(list("A" * 16 + "B" * 4)), *rng.permutation(list("A" * 4 + "B" * 16))]
    hours = [*np.linspace(0, 2, 20), *np.linspace(8, 10, 20)]
    return [
        {"kind": str(kind), "y": 0.6 * (kind == "A") + 0.5 * hour + rng.normal(0, 0.3)}
        | {column: cell(hour)}
        for kind, hour in zip(kinds, hours, strict=True)
    ]


def clock(hour):
    return f"{8 + int(hour)}:{int(hour % 1 * 60):02}"


@pytest.mark.parametrize(
    ("column", "cell", "shuffled"),
    [
        ("wear", lambda hour: round(100 - 3 * hour, 2), False),
        ("hours", lambda hour: round(hour, 2), True),
        ("Room_temp", lambda hour: round(18 + hour / 2, 2), True),
        ("started", clock, True),
        ("started", lambda hour: f"13/03/2026 {clock(hour)}", True),
        ("wear", lambda hour: None if 1 < hour < 1.3 else round(hour, 2), False),
    ],
)
def test_no_stop_that_a_drift_would_overturn(tmp_path, column, cell, shuffled):
    for seed in range(3):
        rows, study = drifting(seed, column, cell), pm.Study.create(tmp_path / f"{seed}.db", TWO)
        study.tell(sorted(rows, key=lambda row: row["y"]) if shuffled else rows)
        status = study.status()
        assert (status.verdict, status.stop) == ("continue", False)
        assert f"once `{column}` is allowed for" in " ".join(str(status).split())


def test_a_drift_is_mended_by_its_periods_as_blocks(tmp_path):
    rows, study = drifting(0, "hours", float), pm.Study.create(tmp_path / "study.db", TWO)
    study.tell(rows)
    study.tell([row | {"period": int(row["hours"])} for row in rows], replace=True)
    study.amend(TWO | {"block": "period"})
    assert (study.status().verdict, study.status().best) == ("stop", {"kind": "A"})


def test_a_drift_that_is_balanced_over_the_settings_stops(tmp_path):
    rng, study = np.random.default_rng(0), pm.Study.create(tmp_path / "study.db", TWO)
    study.tell(
        [
            {"kind": "AB"[k % 2], "hours": k / 4, "y": 3 * (k % 2) + k / 20 + rng.normal(0, 0.3)}
            for k in range(40)
        ]
    )
    assert (study.status().verdict, study.status().best) == ("stop", {"kind": "B"})


@pytest.mark.parametrize("order", [None, "y", "kind"])
def test_a_second_response_is_not_allowed_for(tmp_path, order):
    """It shares the noise and has twice the effect, so allowing for it would reverse the answer."""
    rng, study = np.random.default_rng(0), pm.Study.create(tmp_path / "study.db", TWO)
    rows = [{"kind": "AB"[k % 2], "y": 3 * (k % 2) + rng.normal()} for k in range(40)]
    rows = [row | {"z": row["y"] + 3 * (row["kind"] == "B") + rng.normal(0, 0.1)} for row in rows]
    study.tell(sorted(rows, key=lambda row: row.get(order, 0)))
    assert (study.status().verdict, study.status().best) == ("stop", {"kind": "B"})


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("purity", lambda y: round(2 * y, 3)),
        ("viscosity", lambda y: round(y + 50)),
        ("qc", lambda y: "pass" if y > 1.5 else "fail"),
    ],
)
def test_a_second_response_is_no_block(tmp_path, name, cell):
    rng = np.random.default_rng(0)
    rows = [{"kind": "AB"[k % 2], "y": 3 * (k % 2) + rng.normal()} for k in range(40)]
    study = pm.Study.create(tmp_path / "study.db", TWO)
    study.tell([row | {name: cell(row["y"])} for row in rows])
    status = study.status()
    assert (status.verdict, status.best) == ("stop", {"kind": "B"})
    assert "block" not in str(status)


def shrunk(folder, upper):
    study = create(folder)
    study.tell(measured([*FIVE_LEVELS, (180, 22)] * 3, sd=0.2))
    study.amend(PROBLEM | {"arms": PROBLEM["arms"] | {"upper": upper}})
    return study


def test_no_stop_on_a_bound_that_only_an_amendment_made(tmp_path):
    status = shrunk(tmp_path, [168, 40]).status()
    assert truth(**status.best) < 80 - 2.8 * 0.5
    assert (status.verdict, status.stop) == ("region too small", False)
    assert status.region == "temp from 150 to 168; time from 10 to 40"


def test_a_smaller_region_that_holds_the_best_stops_and_is_named(tmp_path):
    status = shrunk(tmp_path, [190, 40]).status()
    assert status.verdict == "stop"
    assert "temp from 150 to 190" in " ".join(str(status).split())
    assert "best possible" not in str(status)


def test_a_bound_that_was_there_from_the_start_stops(tmp_path):
    study = create(tmp_path, arms=PROBLEM["arms"] | {"upper": [168, 40]})
    inside = [(150 + 0.36 * (temp - 150), time) for temp, time in FIVE_LEVELS]
    study.tell(measured(inside * 3, sd=0.2))
    assert study.status().verdict == "stop"


def test_a_check_at_the_best_setting_that_fails_does_not_stop(tmp_path):
    rows = measured(FIVE_LEVELS * 2, sd=0.3)
    model = np.array([[1, a, b, a * a, a * b, b * b] for a, b in [*FIVE_LEVELS * 2, (180, 22)]])
    y = np.array([row["yield"] for row in rows])
    theta, squares = np.linalg.lstsq(model[:-1], y)[:2]
    leverage = np.sum(np.linalg.lstsq(model[:-1].T, model[-1])[0] ** 2)
    error = np.sqrt(squares[0] / 44 * (1 / 3 + leverage))
    verdicts = {}
    for p in (0.5, 0.003):
        level = model[-1] @ theta - stats.t(44).isf(p / 2) * error
        checks = [{"temp": 180, "time": 22, "yield": level + step} for step in (-0.3, 0, 0.3)]
        study = trusting(tmp_path, f"{p}.db")
        study.tell(rows + checks)
        verdicts[p] = study.status().verdict, study.status().stop
    assert verdicts == {0.5: ("stop", True), 0.003: ("confirm", False)}


def test_no_stop_that_rests_on_one_slip(tmp_path):
    rng = np.random.default_rng(0)
    scores = {"A": rng.normal(10.6, 0.3, 100).tolist(), "B": rng.normal(10, 0.3, 4).tolist()}
    scores["B"][0] += 10
    status = two_levels(tmp_path, scores).status()
    assert not status.stop
    assert "run 101" in " ".join(str(status).split())


def test_no_stop_that_rests_on_a_run_far_outside(tmp_path):
    """1500 for 150, as a study from an earlier release may hold it."""
    arms = {"features": "quadratic", "factors": {"temp": {"lower": 150, "upper": 200}}}
    temp, objections = np.repeat([150, 162, 175, 188, 200], [6, 2, 1, 2, 6]), 0
    for seed in range(20):
        y = np.random.default_rng(seed).normal(80 - 0.003 * (temp - 185) ** 2)
        study = pm.Study.create(
            tmp_path / f"{seed}.db", {"epsilon": 0.3, "trust_model": True, "arms": arms}
        )
        study.tell({"temp": [1500, *temp[1:]], "response": y}, allow_outside=True)
        status = study.status()
        assert status.verdict != "stop"
        objections += "rests on run 1, far outside" in str(status)
    assert objections >= 2


def test_runs_that_were_made_are_not_refunded_when_withdrawn(tmp_path):
    study = create(tmp_path, budget=12)
    study.tell(measured(GRID))
    study.withdraw(1, 2)
    assert len(study.ask()) == 3


def test_a_unit_cannot_change_by_way_of_none(tmp_path):
    def problem(**unit):
        factors = {"temp": {"lower": 150, "upper": 200, **unit}, "time": {"lower": 10, "upper": 40}}
        return PROBLEM | {"arms": {"features": "quadratic", "factors": factors}}

    study = pm.Study.create(tmp_path / "study.db", problem(unit="°C"))
    study.tell(measured(GRID))
    study.amend(problem())
    with pytest.raises(pm.InputError, match="°C"):
        study.amend(problem(unit="K"))
    assert study.amend(problem(unit="°C")).changed
