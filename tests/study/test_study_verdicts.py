"""The verdict: check runs before a stop, a model that is rejected, and the budget."""

import numpy as np
import pytest
from laboratory import GRID, create, measured, trusting, truth

import pmca_sdp as pm


def finish(study, process=truth, sd=1.0, seed=0, **options):
    """Follow the study's batches to its last verdict, and give each status on the way."""
    rng, seen = np.random.default_rng(seed), [study.status(**options)]
    while seen[-1].verdict in ("continue", "confirm"):
        batch = study.ask(**options)
        responses = process(*batch.points.T) + sd * rng.standard_normal(len(batch))
        study.tell({"run": batch.runs, "yield": responses})
        seen.append(study.status(**options))
    return seen


def cubic(temp, time):
    """It equals `truth` on three levels."""
    a = (temp - 175) / 25
    return truth(temp, time) + 12 * (a**3 - a)


@pytest.mark.parametrize("rule", ["guarded", "sharp", "proved"])
def test_a_right_model_ends_in_a_stop_near_the_best(tmp_path, rule):
    last = finish(create(tmp_path, stopping=rule))[-1]
    assert (last.verdict, last.stop, last.stopping, last.more_runs) == ("stop", True, rule, 0)
    assert truth(**last.best) > 79.5
    assert last.error_lower <= last.error_estimate <= last.error_upper
    assert last.shortfall < 0.5
    assert str(last).startswith("Verdict       stop")


@pytest.mark.parametrize("scale", [1, 1e-3, 1e4])
def test_two_rounded_replicates_that_agree_do_not_reject_a_right_model(tmp_path, scale):
    # A cubic fits ten settings exactly, which leaves the noise to one pair of runs.
    temp = [150, 150, 150, 160, 160, 160, 175, 188, 190, 195, 200]
    time = [10, 25, 40, 16, 32, 32, 10, 17, 16, 32, 10]
    responses = np.array([68.6, 70.7, 65.5, 75.9, 74.2, 74.2, 76.4, 77.1, 76.9, 75.4, 73.4])
    study = create(tmp_path, epsilon=0.5 * scale)
    study.tell({"temp": temp, "time": time, "yield": scale * responses})
    assert study.status().verdict == "continue"


def test_a_wrong_model_is_rejected_without_any_noise(tmp_path):
    assert finish(trusting(tmp_path), cubic, sd=0.0)[-1].verdict == "model rejected"


def test_the_first_batch_has_more_than_three_levels(tmp_path):
    coded = (create(tmp_path).ask().points - [175, 25]) / [25, 15]
    a, b = coded.T
    model = np.column_stack([a**0, a, b, a * a, a * b, b * b])
    assert np.linalg.lstsq(model, coded**3)[1].min() > 0.1


@pytest.mark.parametrize(("process", "verdict"), [(truth, "stop"), (cubic, "model rejected")])
def test_three_levels_never_stop_without_check_runs(tmp_path, process, verdict):
    study = trusting(tmp_path)
    study.tell(measured(GRID * 3, sd=0.2, process=process))
    before = study.status()
    assert (before.verdict, before.stop) == ("confirm", True)
    checks = study.ask()
    assert np.abs(checks.points - list(before.best.values())).max(axis=1).min() < 0.5
    study.withdraw(*checks.runs)
    last = finish(study, process, 0.2)[-1]
    assert last.verdict == verdict
    assert ("`temp^3`" in str(last)) == (process is cubic)
    assert not any("withdraw" in text for text in last.warnings)


def test_a_response_in_the_logarithm_is_told_to_use_a_log_scale(tmp_path):
    arms = {"factors": {"conc": {"lower": 0.01, "upper": 10}}, "features": "quadratic"}
    study = trusting(tmp_path, epsilon=1, arms=arms)
    last = finish(study, lambda conc: 80 - 8 * (np.log10(conc) + 0.5) ** 2, sd=0.3)[-1]
    assert last.verdict == "model rejected"
    assert 'scale = "log"' in str(last)


def test_guarded_says_when_sharp_is_met(tmp_path):
    study, said = trusting(tmp_path), []
    for seed in range(12):
        study.tell(measured(GRID, seed, sd=2), append=True)
        guarded, sharp = study.status(), study.status(stopping="sharp")
        assert ("`sharp` is already met" in str(guarded)) == (sharp.stop and not guarded.stop)
        assert guarded.error_estimate == sharp.error_estimate
        said.append(sharp.stop and not guarded.stop)
    assert any(said)


def test_the_order_of_the_runs_does_not_change_the_figures(tmp_path):
    rows, figures = measured(GRID * 2, sd=1.5), []
    for name, table in (("a.db", rows), ("b.db", rows[::-1])):
        study = create(tmp_path, name)
        study.tell(table)
        figures.append((study.status().error_estimate, study.status().shortfall))
    assert figures[0] == pytest.approx(figures[1], rel=1e-4)


@pytest.mark.parametrize(
    ("keys", "runs"), [({"budget": 14}, 14), ({"budget": 29, "cost": "2"}, 14)]
)
def test_a_spent_budget_gives_the_best_setting_and_its_shortfall(tmp_path, keys, runs):
    study = create(tmp_path, **keys)
    last = finish(study, sd=4.0)[-1]
    assert (last.verdict, last.runs, last.stop) == ("budget spent", runs, False)
    assert 0.5 < last.shortfall < np.inf
    assert "Shortfall" in str(last)
    with pytest.raises(pm.InputError, match="budget"):
        study.ask(1)


def test_pending_runs_count_against_the_budget_until_withdrawn(tmp_path):
    study = create(tmp_path, budget=8)
    batch = study.ask(20)
    assert len(batch) == 8
    assert any("budget" in text for text in batch.warnings)
    study.withdraw(1, 2)
    assert len(study.ask()) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": 5}, "too small"),
        ({"budget": -1}, "budget"),
        ({"stopping": "sharpe"}, "stopping"),
    ],
)
def test_a_bad_budget_or_rule_is_refused(tmp_path, keys, message):
    with pytest.raises(pm.InputError, match=message):
        create(tmp_path, **keys)
