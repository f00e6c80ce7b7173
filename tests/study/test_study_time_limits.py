"""What a study does once its time is up. No test here measures time."""

import numpy as np
import pytest
from laboratory import GRID, measured, trusting

import pmca_sdp as pm

NAMES = [f"x{k}" for k in range(1, 11)]
WIDE = {"kind": "box", "lower": [-1] * 10, "upper": [1] * 10, "features": "quadratic"}


@pytest.fixture
def wide(tmp_path):
    study = pm.Study.create(tmp_path / "wide.db", {"epsilon": 0.5, "arms": WIDE})
    rng = np.random.default_rng(0)
    x = np.vstack([rng.uniform(-1, 1, (300, 10)), np.zeros((3, 10))])
    y = -np.sum(x * x, axis=1) + rng.normal(0, 0.05, len(x))
    study.tell(dict(zip(NAMES, x.T, strict=True)) | {"response": y})
    return study


def test_a_model_that_had_no_time_for_its_tests_does_not_stop(wide):
    hurried, full = wide.status(time_limit=0), wide.status()
    assert full.verdict == "stop"
    assert hurried.verdict in ("continue", "confirm")
    assert hurried.error_upper >= full.error_lower
    assert hurried.error_lower <= full.error_upper


def test_a_batch_without_time_is_whole_and_says_so(wide):
    batch = wide.ask(20, time_limit=0)
    assert batch.points.shape == (20, 10)
    assert np.abs(batch.points).max() <= 1
    assert "time" in " ".join(batch.warnings)


def test_a_report_without_time_says_what_it_left_out(wide, tmp_path):
    wide.report(tmp_path / "report.html", time_limit=0)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "time ran out" in page
    assert "<img" not in page


def test_a_small_model_is_still_tested(tmp_path):
    study = trusting(tmp_path)
    study.tell(measured(GRID * 3, process=lambda temp, time: (temp - 175) ** 2 * time / 100))
    assert study.status(time_limit=0).verdict == "model rejected"
