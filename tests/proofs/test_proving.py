"""`prove` on answers that are known from elsewhere, and what it says when it finds no proof."""

import dataclasses
import json
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from pmca_sdp.formats.problem import catalogue
from tests.cases import CASES, GAPS, finite
from validation.support import random_problems

RNG = np.random.default_rng(0)


def assert_tight(proof, value=None, rtol=1e-9):
    assert pm.check(proof).verdict == "proved"
    assert 0 <= proof.upper - proof.lower <= 1e-5 * abs(proof.upper)
    if value is not None:
        assert proof.lower - rtol * abs(value) <= value <= proof.upper + rtol * abs(value)


@pytest.mark.parametrize("name", catalogue.names())
def test_the_catalogue(name):
    problem = pm.load_problem(name)
    if problem.limits or problem.top or problem.scenarios:
        with pytest.raises(pm.ProofError, match="the proof format has no"):
            pm.prove(name)
        return
    best = pm.solve(name)
    assert_tight(pm.prove(best), best.tau, 1e-6)


@pytest.mark.parametrize("name", [name for name in CASES if name != "sphere-100-1e-06"])
def test_the_known_allocations(name):
    assert_tight(pm.prove(CASES[name].problem), CASES[name].tau, CASES[name].rtol)


@pytest.mark.parametrize(
    ("arms", "count"),
    [
        ({"kind": "ball", "dim": 50}, 50),
        ({"kind": "ball", "dim": 12, "constraints": ["x1 >= 0.2"]}, 12),
        ({"kind": "finite", "points": RNG.standard_normal((10_000, 10))}, 10),
        ({"kind": "box", "dim": 4, "lower": -1, "upper": 1, "features": "quadratic"}, 15),
        ({"kind": "sphere", "dim": 3, "features": "quadratic"}, 10),
        ({"kind": "region", "dim": 2, "constraints": ["x2 >= x1^2", "x2 <= 1"]}, 2),
        ({"kind": "box", "dim": 2, "lower": 0, "upper": 1, "constraints": ["x1^2 == x1"]}, 2),
        ({"kind": "sphere", "dim": 3, "constraints": ["x1^2 + 4*x2^2 == 1"]}, 3),
        ({"kind": "region", "dim": 2, "constraints": ["x1^2 + x2^2 == 3"]}, 2),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else value,
)
def test_large_and_unusual_sets(arms, count):
    theta = np.random.default_rng(count).standard_normal(count)
    best = pm.solve({"epsilon": 0.1, "theta": theta, "arms": arms})
    assert_tight(pm.prove(best), best.tau, 1e-6)


@pytest.mark.parametrize("name", GAPS)
def test_the_oracles_whose_plain_relaxation_has_a_gap(name):
    arms, square, linear, top = GAPS[name]
    proof = pm.prove(pm.maximize_quadratic(arms, square, linear))
    assert proof.lower - 1e-6 <= top <= proof.upper + 1e-6
    assert proof.upper - proof.lower <= 1e-5 * max(abs(top), 1)


@pytest.mark.parametrize("seed", [0, 4, 7, 8, 9, 16, 17, 26, 44, 134])
def test_coordinates_change_nothing_that_is_proved(seed):
    # With a constant among the features, no affine change of the variables moves τ*.
    shapes = random_problems.SHAPES
    proofs = [pm.prove(random_problems.problem(seed, shape, "affine")[2]) for shape in shapes]
    for proof in proofs:
        assert_tight(proof, proofs[0].lower, 3e-6)


def test_a_maximum_is_stated_as_it_was_given():
    square, linear = np.array([[1.0, 0.1], [0.2, -1.0]]), np.array([0.3, 0.0])
    for arms in ({"kind": "ball", "dim": 2}, {"kind": "simplex", "dim": 2}):
        top = pm.maximize_quadratic(arms, given := square.copy(), linear, 0.7)
        given[:] = 0
        proof = pm.prove(pickle.loads(pickle.dumps(top)))
        assert "f = x1*x1 + 0.3*x1*x2 - x2*x2 + 0.3*x1 + 0.7." in proof.statement
        assert_tight(proof, top.value)


def test_numbers_are_stated_as_typed():
    arms = {
        "kind": "ball",
        "center": [0.1, 0],
        "radius": 1.1,
        "constraints": ["x1/3 <= 0.3", {"A": [[1, 0.1], [0.2, 1]], "upper": 1.3}],
    }
    proof = pm.prove({"epsilon": 0.1, "reward": "x1/7 + 0.8090169943749475*x2", "arms": arms})
    assert proof.statement.splitlines()[2:7] == [
        "  x1*x1 + x2*x2 - 0.2*x1 + 0.01 <= 1.21",
        "  1/3*x1 <= 0.3",
        "  x1*x1 + 0.3*x1*x2 + x2*x2 <= 1.3",
        "Features: x1, x2",
        "theta = (1/7, 0.8090169943749475), and the goal is to maximize the response",
    ]


def test_the_interval_holds_a_rational_answer_exactly():
    # Two independent arms a gap Δ apart have τ* = 4/Δ².
    proof = pm.prove(finite([[1, 0], [0, 1]], [0.7, 0.4], 0.0), tol=1e-12)
    assert Fraction(proof.lower) <= Fraction(400, 9) <= Fraction(proof.upper) < proof.lower + 1e-8


MIXTURES = [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4], [0.6, 0.1, 0.3], [0.2, 0.7, 0.1], [0.5, 0.4, 0.1]]


def test_decimals_keep_the_rank_that_they_were_typed_with():
    problem = finite(MIXTURES, [0, 1, 0.8, 0.5], 0.05)
    plain = pm.solve(finite(MIXTURES, [1, 0.8, 0.5], 0.05))
    problem["arms"]["features"] = "affine"
    assert_tight(pm.prove(problem), plain.tau, 1e-6)
    problem["arms"]["points"] = [*MIXTURES, [1 / 3] * 3]
    with pytest.raises(
        pm.ProofError, match=r"span 3 dimensions to within rounding.* exact decimals"
    ):
        pm.prove(problem)


@pytest.mark.parametrize(
    ("constraints", "tau"),
    [
        (["x1^2 + x2^2 <= 1", "(x1 - 2)^2 + x2^2 <= 1", "-1 <= x3 <= 1"], 4 / 2.1**2),
        (["x1 + x2 >= 2", "x1 <= 1", "x2 <= 1", "-1 <= x3 <= 1"], 4 / 2.1**2),
        (["x1 == 1", "x2 == 2", "x3 == 3"], 0.0),
    ],
)
def test_sets_whose_sides_imply_an_equality(constraints, tau):
    arms = {"kind": "region", "dim": 3, "constraints": constraints}
    assert_tight(pm.prove({"epsilon": 0.1, "theta": [0, 0, 1], "arms": arms}), tau)


@pytest.mark.parametrize(
    ("constraints", "formula", "most"),
    [
        (["x1^2 == 1", "x2^2 == 1", "x3^2 == 1", "x1*x3 == 1"], "x1*x2 - x2*x3 + x3", 1),
        (["x1^2 + x2^2 == 3", "x3^2 == 2", "x1^2 + x2^2 + x3^2 == 5"], "x1 + x3", 3**0.5 + 2**0.5),
    ],
)
def test_equalities_that_others_imply(constraints, formula, most):
    arms = {"kind": "region", "dim": 3, "constraints": constraints}
    assert_tight(pm.prove(pm.maximize(formula, arms)), most)


def test_a_ratio_is_proved_to_hold_its_eigenvalue():
    top, bottom = np.array([[2.0, 1], [1, 0]]), np.diag([1.0, 4.0])
    found = pm.maximize_ratio({"kind": "sphere", "dim": 2}, (top, None, 0), (bottom, None, 0))
    assert_tight(proof := pm.prove(found), 1 + 1.25**0.5)
    assert ") / (x1*x1 + 4*x2*x2)." in proof.statement


def test_targets_that_a_singular_design_serves():
    targets = {"kind": "finite", "points": [[1, 0, 5], [0, 0, 5]]}
    for arms in ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0]]):
        assert_tight(pm.prove(finite(arms, [0.5, 0, 1], 0.0, targets=targets)), 4.0)


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("name", ["arc", "polytope"])
def test_a_false_result_gets_the_true_interval(name, factor):
    best = pm.solve(name)
    false = {key: getattr(best, key) * factor for key in ("lower", "upper", "tau")}
    assert_tight(pm.prove(dataclasses.replace(best, **false)), best.tau, 1e-6)


def test_why_no_proof_was_found():
    best = pm.solve("lens")
    ball = {"kind": "ball", "dim": 120, "constraints": ["x1 >= 0"]}
    for source, options, cause, words in (
        (best, {"time_limit": 0}, "time", "raise time_limit"),
        (dataclasses.replace(best, points=best.points * 1.1), {}, "no exact point", "outside"),
        (pm.maximize_quadratic(ball, None, np.ones(120)), {}, "too large", "121 monomials"),
    ):
        with pytest.raises(pm.ProofError, match=words) as caught:
            pm.prove(source, **options)
        assert pickle.loads(pickle.dumps(caught.value)).cause == cause


def test_bad_input():
    best = pm.solve("arc")
    for source, words in (
        ({"epsilon": 0.1, "arms": {"kind": "ball", "dim": 2}}, "give `theta` or `reward`"),
        (dataclasses.replace(best, weights=-best.weights), "negative"),
        (pm.prove(best).to_dict(), "a proof already"),
        (3, "expected a dict"),
    ):
        with pytest.raises(pm.InputError, match=words):
            pm.prove(source)
    for source in (3, "no such file.json"):
        with pytest.raises(pm.InputError):
            pm.check(source)
    assert pm.check({"claim": {1, 2}}).verdict == "rejected"


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["solve", "cap", "--out", "result.json"]) == 0
    assert run(["prove", "result.json", "--out", "result.json"]) == 2
    assert run(["prove", "result.json", "--out", "proof.json", "--time-limit", "0"]) == 3
    assert "time ran out" in capsys.readouterr().err
    assert not (tmp_path / "proof.json").exists()
    assert run(["prove", "result.json", "--out", "proof.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((tmp_path / "proof.json").read_text())
    assert run(["check", "proof.json"]) == 0
    printed = capsys.readouterr().out
    assert run(["check", "--source"]) == 0
    (tmp_path / "check.py").write_text(capsys.readouterr().out, "utf-8")
    line = [sys.executable, "-I", "-S", "check.py", "proof.json"]
    assert subprocess.run(line, capture_output=True, text=True, check=True).stdout == printed
    assert [run(["check", *words]) for words in (["result.json"], [], ["none.json"])] == [1, 2, 2]
