import math
import os

import pytest

from pmca_sdp import load_result
from pmca_sdp.formats.files import write_atomically
from pmca_sdp.problem.errors import InputError

SAVED = {
    "format": 1,
    "problem": {"epsilon": 0.1, "theta": [1.0, 0.0], "arms": {"kind": "ball", "dim": 2}},
    "status": "bounded",
    "tau": 2.0,
    "lower": 1 / 3,
    "upper": None,
    "zeta": [1.0, 0.0],
    "points": [[0.1 + 0.2, 5.0]],
    "weights": [-1.0],
    "witnesses": [{"zeta": [1.0, 0.0], "challengers": [], "nu": [], "h": []}],
}


def test_a_false_claim_round_trips(tmp_path):
    load_result(SAVED).save(tmp_path / "result.json")
    result = load_result(tmp_path / "result.json")
    account = {"tol": 1e-6, "route": "not recorded", "reason": "not recorded"}
    assert result.to_dict() == {**SAVED, "format": 3, **account}
    assert (result.upper, result.witnesses[0].h.shape) == (math.inf, (0, 2))
    assert "τ* in [0.333333333, inf], ζ=(1, 0)" in repr(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "newer"),
        ({"weights": [1, 2]}, "weights"),
        ({"lower": math.nan}, "lower: nan is not finite"),
        (
            {"witnesses": [{**SAVED["witnesses"][0], "h": [[1, 2]]}]},
            "h: expected an array of shape 0 × 2",
        ),
        ({"problem": {"epsilon": 1, "arms": {"kind": "finite", "file": "a"}}}, "self-contained"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        load_result({**SAVED, **change})


def test_a_problem_is_not_a_result():
    with pytest.raises(InputError, match="not a result"):
        load_result(SAVED["problem"])


def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left")

    write_atomically(tmp_path / "a", "old")
    (tmp_path / "b").write_text("old")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "b").stat().st_mode
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="no space left"):
        write_atomically(tmp_path / "a", b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old", "old"]
