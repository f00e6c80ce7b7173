"""What is done with a plan: rounding, adding to runs, scoring, saving, verifying and refusing."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from textbook import best_on, features, powers, value

import pmca_sdp as pm
from pmca_sdp.cli.app import run

SQUARE = {"kind": "box", "lower": [-1, -1], "upper": [1, 1], "features": "quadratic"}
TERMS, C = powers(2, 2), np.array([1.0, 2, 0, 4, 1, 1])
NINE = np.array(list(itertools.product([-1.0, 0.0, 1.0], repeat=2)))
CORNERS = NINE[[0, 2, 6, 8]]


def plan_for(arms, name, **more):
    return pm.design(arms, name, C if name == "c" else None, **more)


@pytest.mark.parametrize("name", "DAIGc")
@pytest.mark.parametrize("existing", [None, CORNERS[[0, 0, 1]], [[1.5, 0], [0.3, 0.2]]])
@pytest.mark.parametrize("priced", [False, True])
def test_whole_runs_are_the_best_of_all(name, existing, priced):
    problem = {"arms": {"kind": "finite", "points": NINE, "features": "quadratic"}}
    problem |= {"cost": "3 + x1", "noise_scale": "2 + x2"} if priced else {}
    made, count = (
        np.reshape([] if existing is None else existing, (-1, 2)),
        7 if existing is None else 5,
    )
    targets = features(NINE, TERMS)

    def score(points):
        every = np.vstack([made, points])
        rows = np.column_stack([every[:, list(term)].prod(axis=1) for term in TERMS])
        rows = rows / (2 + every[:, 1:]) ** priced
        information = rows.T @ rows / np.sum((3 + every[:, 0]) ** priced)
        return (
            value(name, information, targets, C) if np.linalg.cond(information) < 1e9 else math.inf
        )

    best = min(
        score(NINE[list(k)]) for k in itertools.combinations_with_replacement(range(9), count)
    )
    runs = plan_for(problem, name, existing=existing).round(count)
    assert runs.counts.sum() == count
    assert 0 < runs.efficiency <= 1
    assert runs.upper <= best * (1.02 if name == "G" else 1 + 1e-6)
    if math.isfinite(found := score(runs.points.repeat(runs.counts, axis=0))):
        assert runs.lower <= found <= runs.upper


def test_six_runs_on_the_square_are_box_and_drapers():
    known = [[-1, -1], [1, -1], [-1, 1], [-0.1315, -0.1315], [1, 0.3945], [0.3945, 1]]
    rows, plan = features(known, TERMS), pm.design(SQUARE)
    runs = plan.round(6)
    assert runs.upper == pytest.approx(value("D", rows.T @ rows / 6), rel=3e-5)
    assert runs.efficiency == pytest.approx(plan.lower / runs.upper)
    assert np.array_equal(runs.points, runs.points.round(3))
    assert plan.round(10**6).efficiency > 0.9999


def test_added_runs_go_where_the_existing_ones_are_not():
    runs = pm.design(SQUARE, existing=CORNERS.repeat(2, axis=0)).round(5)
    assert sorted(np.abs(runs.points).sum(axis=1)) == pytest.approx([0, 1, 1, 1, 1], abs=1e-3)
    assert runs.efficiency > 0.999


def test_a_result_of_solve_rounds_too():
    runs = pm.solve("arc").round(3)
    assert runs.counts.tolist() == [2, 1]
    assert runs.efficiency > 0.99


@pytest.mark.parametrize("name", "DAIGc")
def test_any_design_is_scored(name):
    rows, fine = features(NINE, TERMS), np.linspace(-1, 1, 201)
    if name == "I":
        fine = (fine[1:] + fine[:-1]) / 2
    x, y = (each.ravel() for each in np.meshgrid(fine, fine))
    truth = value(name, rows.T @ rows / 9, np.column_stack([x**0, x, y, x * x, x * y, y * y]), C)
    score = pm.evaluate(SQUARE, NINE, criterion=name, c=C if name == "c" else None)
    assert (score.criterion, score.status, score.zeta) == (name, "optimal", None)
    assert score.upper == pytest.approx(truth, rel=2e-4 if name == "I" else 1e-6)
    assert score.efficiency == pytest.approx(plan_for(SQUARE, name).value / score.upper, rel=1e-5)
    blind = pm.evaluate(SQUARE, CORNERS, criterion=name, c=C if name == "c" else None)
    assert (blind.lower, blind.efficiency) == (math.inf, 0)


@pytest.mark.parametrize("name", "DAIGc")
def test_a_false_claim_is_refuted(name, tmp_path):
    plan = plan_for(SQUARE, name, existing=CORNERS)
    plan.save(tmp_path / "plan.json")
    saved = json.loads((tmp_path / "plan.json").read_text("utf-8"))
    assert pm.load_result(tmp_path / "plan.json").to_dict() == saved == plan.to_dict()

    def verdict(**changes):
        return pm.verify(saved | changes).verdict

    assert verdict() == "confirmed"
    for factor in (0.9999, 1.0001):
        assert (
            verdict(**{key: saved[key] * factor for key in ("value", "lower", "upper")})
            == "refuted"
        )
    assert verdict(weights=np.roll(saved["weights"], 1).tolist()) == "refuted"
    assert verdict(points=(1.001 * plan.points).tolist()) == "refuted"
    assert verdict(witness={"challengers": [], "nu": [], "h": []}) == "refuted"
    wider = saved["problem"] | {"arms": SQUARE | {"lower": [-1.01, -1.01], "upper": [1.01, 1.01]}}
    assert verdict(problem=wider) == "refuted"


def test_sampled_moments_are_stored_and_checked():
    saved = pm.design("lens", "I").to_dict()
    assert saved["sampled"]
    assert pm.verify(saved).verdict == "confirmed"
    scaled = {key: saved[key] / 4 for key in ("value", "lower", "upper")}
    forged = saved | scaled | {"moments": (np.array(saved["moments"]) / 2).tolist()}
    assert "moments" in pm.verify(forged).reason


TWO = {
    "features": ["quadratic", "a^2"],
    "factors": {"a": {"levels": [0, 1]}, "b": {"lower": 0, "upper": 1}},
}
LINE = {"kind": "finite", "points": [[0, 0], [1, 1], [2, 2]], "features": "affine"}
BLEND = {"kind": "simplex", "dim": 3, "features": "quadratic"}
BEYOND = {"arms": LINE, "targets": {"kind": "finite", "points": [[0, 1], [1, 2]]}}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pm.design(TWO), r"arms.features: no design can estimate all 6 .* `a\^2` is a"),
        (lambda: pm.design(LINE), "`x2` is a combination"),
        (lambda: pm.design({"kind": "sphere", "dim": 2, "features": "quadratic"}), r"`x2\^2` is"),
        (lambda: pm.design(BLEND, "A"), "a mixture needs terms without the repeats"),
        (lambda: pm.design(BLEND | {"kind": "finite", "points": np.eye(3)}), "no design can"),
        (lambda: pm.design(LINE, "c", [0, 1, 0]), "c: lies outside the span"),
        (lambda: pm.design(BEYOND, "G"), "targets: no design can predict"),
        (lambda: pm.design(SQUARE, "c"), "c: this criterion needs it"),
        (lambda: pm.design(SQUARE, "c", [1, 2]), "c: has length 2, but needs 6"),
        (lambda: pm.design(SQUARE, "c", [0] * 6), "c: is all zeros"),
        (lambda: pm.design(SQUARE, c=C), "c: belongs to the criterion c"),
        (lambda: pm.design({"kind": "ball", "norm": 1, "dim": 12}, "I"), "sampled uniformly"),
        (lambda: pm.design(SQUARE, "E"), "criterion: expected D, A, I, G or c"),
        (lambda: pm.design(SQUARE).round(5), "runs: 5 cannot estimate .* is 6"),
        (lambda: pm.design(SQUARE, existing=CORNERS).round(1), "existing runs; .* is 2"),
        (lambda: pm.design(SQUARE, "c", [0, 1, 0, 0, 0, 0]).round(1), "found that can is 2"),
        (
            lambda: pm.design(BLEND, existing=[[20, 30, 50]]),
            r"existing\[0\]: .* breaks an equality",
        ),
        (lambda: pm.design(TWO, "I", existing=[[0.5, 0]]), "the model says nothing there"),
        (lambda: pm.evaluate(SQUARE, [[2, 0]], criterion="D"), "outside the arms"),
    ],
)
def test_what_cannot_be_done_is_explained(call, message):
    with pytest.raises(pm.InputError, match=message):
        call()


def test_what_the_arms_can_estimate_needs_no_full_rank():
    assert pm.design(LINE, "c", [0, 1, 1]).value == pytest.approx(1, rel=1e-6)
    assert pm.design(TWO, "G").value == pytest.approx(5, rel=1e-6)
    assert pm.design(BEYOND | {"arms": LINE | {"features": ["1", "x1"]}}, "D").status == "optimal"


def test_a_plan_has_no_exact_proof():
    with pytest.raises(pm.ProofError, match="classical criterion"):
        pm.prove(pm.design(SQUARE))


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("square.json").write_text(json.dumps({"arms": SQUARE}))
    Path("made.csv").write_text("x1;x2;runs\n-1;-1;2\n-1;1;2\n1;-1;2\n1;1;2\n")
    line = (
        "design square.json --existing made.csv --runs 5 --sheet new.csv --out p.json --plot p.png"
    )
    assert run(line.split()) == 0
    assert "5 runs at 5 settings, to add to the 8 made" in capsys.readouterr().out
    assert [row.split(",")[0] for row in Path("new.csv").read_text().split()][1:3] == ["9", "10"]
    assert len(pm.load_result("p.json").existing) == 8
    assert run(["verify", "p.json"]) == 0
    assert "D in [2.10706" in capsys.readouterr().out
    line = "evaluate square.json made.csv --criterion c --c 0,1,0,0,0,0 --plot e.png"
    assert run(line.split()) == 0
    assert "at least 99.99%" in capsys.readouterr().out
    assert min(Path(name).stat().st_size for name in ("p.png", "e.png")) > 10_000
    Path("shares.csv").write_text("x1,x2,weight\n0,0,0.5\n")
    for flags, message in [
        ("--existing made.csv", "needs --runs"),
        ("--existing shares.csv --runs 6", "row 2, column `weight`: is not a whole number"),
        ("--existing made.csv --runs 6 --sheet made.csv", "made.csv"),
        ("--criterion c --c one", "--c: expected numbers"),
    ]:
        assert run(["design", "square.json", *flags.split()]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["arc", "catalysts", "mixture", "tablet", "union"])
@pytest.mark.parametrize("criterion", "DG")
def test_every_kind_of_set_is_drawn(name, criterion):
    from pmca_sdp.plots import allocation

    figure = allocation.of_result(pm.design(name, criterion, tol=1e-3))
    (line,) = [each for axes in figure.axes for each in axes.lines]
    heights = line.axes.collections[-1].get_offsets()[:, 1]
    assert heights.max() == pytest.approx(line.get_ydata()[0], rel=2e-3)


def test_enough_runs_estimate_a_c_that_is_barely_off_one_setting():
    runs = pm.design(SQUARE, "c", [1, 0.3, 0.2, 0.09 - 1e-7, 0.06, 0.04 - 1e-7]).round(20)
    assert runs.efficiency > 0.5


def test_a_sampled_value_says_so_wherever_it_is_shown(tmp_path, capsys):
    from pmca_sdp.plots import allocation

    plan = pm.design("lens", "I")
    plan.save(tmp_path / "plan.json")
    assert run(["verify", str(tmp_path / "plan.json")]) == 0
    assert "random sample" in capsys.readouterr().out
    score = pm.evaluate("lens", plan.points, plan.weights, criterion="I")
    scored = score.plot()
    for figure in (allocation.of_result(plan), scored):
        assert "random sample" in figure.get_suptitle()


def test_a_preset_has_no_square_of_a_factor_with_two_levels():
    factors = {
        "d": {"levels": [20, 60]},
        "x": {"lower": 1, "upper": 3},
        "z": {"lower": 10, "upper": 14},
    }
    points = np.array(list(itertools.product([20, 60], [1, 2, 3], [10, 12, 14])), dtype=float)
    terms = [term for term in powers(3, 2) if term != (0, 0)]
    coded = (points - points.mean(axis=0)) / [20, 1, 2]
    change = np.linalg.lstsq(features(coded, terms), features(points, terms))[0]
    value = best_on("D", features(coded, terms)) / abs(np.linalg.det(change)) ** (2 / 9)
    assert pm.design({"features": "quadratic", "factors": factors}).value == pytest.approx(
        value, 1e-5
    )


def test_theta_may_still_have_an_entry_for_that_square():
    arms = {
        "features": "quadratic",
        "factors": {"d": {"levels": [0, 1]}, "x": {"lower": 0, "upper": 1}},
    }
    short, long = (
        pm.solve({"epsilon": 0.1, "theta": theta, "arms": arms})
        for theta in ([0, 3, 1, 0, -1], [0, 1, 1, 2, 0, -1])
    )
    assert short.tau == pytest.approx(long.tau, rel=1e-5)
    assert pm.verify(long).verdict == "confirmed"


def test_a_mixtures_components_need_no_entry():
    mixture = {"components": ["oil", "water", "wax", "resin"]}
    plan = pm.design({"features": "quadratic", "mixture": mixture})
    # Kiefer (1961): equal weights on the pure components and the even blends of two.
    assert sorted(plan.points.max(axis=1)) == pytest.approx([0.5] * 6 + [1] * 4, abs=1e-3)
    assert plan.value == pytest.approx(24.334574, rel=1e-6)


@pytest.mark.parametrize("criterion", "DAGI")
@pytest.mark.parametrize("degree", [3, 4])
def test_powers_far_from_zero(degree, criterion):
    """A shift changes neither D, G nor I. On degree + 1 points, G is their number."""
    features = ["1", *(f"x^{k}" for k in range(1, degree + 1))]
    near, far = (
        pm.design(
            {"kind": "finite", "variables": ["x"], "features": features, "points": points[:, None]},
            criterion,
        )
        for points in (np.linspace(0, 1, 5), np.linspace(10_000, 10_001, 5))
    )
    assert far.status == "optimal"
    assert pm.verify(far).verdict == "confirmed"
    assert criterion == "A" or far.value == pytest.approx(near.value, rel=1e-5)
    assert criterion != "G" or far.value == pytest.approx(degree + 1, rel=1e-5)


def test_many_levels_reach_the_full_factorials_value():
    """Each factor's indicators have the covariance determinant 5⁻⁵, and the factors are apart."""
    factors = {f"f{k}": {"levels": list("abcde")} for k in range(7)}
    plan = pm.design({"features": "affine", "factors": factors})
    assert plan.status == "optimal"
    assert plan.value == pytest.approx(5 ** (5 * 7 / 29), rel=1e-5)
