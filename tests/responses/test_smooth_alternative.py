"""The smooth alternative: its algebra against dense matrices, and studies and learners on it."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import pmca_sdp as pm
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.smooth.kernels import Kernel, kernels_of
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.options import UNLIMITED
from tests.responses.bench import FINE, GRID, SQUARE, bump, create, dome, finish, quadratics, told


def noisy(function, settings, seed=0, sd=1.0):
    return np.random.default_rng(seed).normal(function(*settings.T), sd)


@pytest.mark.parametrize("blocked", [False, True])
def test_one_member_is_kriging_with_a_vague_prior_on_the_terms(blocked):
    rng = np.random.default_rng(0)
    x = np.tile(rng.uniform(-1, 1, (20, 2)), (2, 1))[:32]
    blocks, scales = np.arange(32) % 3 * blocked, 1.5 + x[:, 1]
    y, new = rng.normal(bump(*x.T) + 2 * blocks, scales), rng.uniform(-1, 1, (5, 2))
    keys = {"epsilon": 1, "noise_scale": "1.5 + b", "block": "day" if blocked else None}
    surface = Surface(pm.load_problem(keys | {"arms": SQUARE}))
    average = Fit(surface, Layout(x, blocks), "response", y, UNLIMITED).average
    kernel, square = Kernel((1.0, 1.0)), 9.0
    process = average._weighed[kernel][0][0]
    variance = square * kernels_of(surface).variance(kernel)

    def matern(first, second):
        r = 5**0.5 * cdist(first, second)
        return variance * (1 + r + r**2 / 3) * np.exp(-r)

    members = (blocks[:, None] == np.unique(blocks)) * 1.0
    terms = np.hstack([quadratics(x), members[:, 1:] - members[:, :1]])
    wanted = np.pad(quadratics(new), ((0, 0), (0, terms.shape[1] - 6)))
    noise = matern(x, x) + np.diag(scales**2)
    system = np.block([[noise, terms], [terms.T, np.zeros((terms.shape[1],) * 2)]])
    sides = np.hstack([matern(new, x), wanted])
    weights = np.linalg.solve(system, sides.T)
    seen = process.at(new)
    assert process.mean(seen, square) == pytest.approx(weights[:32].T @ y, abs=1e-6)
    covariance = matern(new, new) - sides @ weights
    assert process.covariance(seen, seen, square) == pytest.approx(covariance, abs=1e-6)
    assert process.variance(seen, square) == pytest.approx(np.diag(covariance), abs=1e-6)

    def restricted(matrix):
        inverse = np.linalg.inv(matrix)
        information = terms.T @ inverse @ terms
        left = y - terms @ np.linalg.solve(information, terms.T @ inverse @ y)
        return left @ inverse @ left, np.linalg.slogdet(matrix)[1] + np.linalg.slogdet(information)[
            1
        ]

    (squares, logs), (plain, base) = restricted(noise), restricted(np.diag(scales**2))
    left, halves = process.likelihood(np.array([square, 0.0]))
    assert left == pytest.approx([squares, plain])
    assert 2 * (halves[0] - halves[1]) == pytest.approx(logs - base)


def test_right_terms_keep_their_answer_and_their_bounds(tmp_path):
    settings = np.tile(GRID, (3, 1))
    columns = {"y": noisy(dome, settings)}
    weighed = told(tmp_path, settings, columns).status()
    trusted = told(tmp_path, settings, columns, "t.db", trust_model=True).status()
    assert (weighed.model, weighed.stopping, trusted.terms_weight) == ("terms", "sharp", 1)
    assert weighed.terms_weight > 0.5
    for key in ("best", "predicted", "predicted_lower", "error_lower", "error_upper", "noise_sd"):
        assert getattr(weighed, key) == pytest.approx(getattr(trusted, key))
    assert trusted.averaged_risk is None


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_a_wrong_shape_is_no_dead_end(tmp_path, goal):
    rng, sign = np.random.default_rng(1), 1 if goal == "maximize" else -1
    study = create(tmp_path, goal=goal)
    last = finish(study, lambda row: {"y": sign * rng.normal(bump(row["a"], row["b"]))})
    assert (last.verdict, last.stop, last.model) == ("stop", True, "smooth")
    assert bump(**last.best) > 49
    assert (last.error_lower, last.error_upper) == (0, 1)
    assert last.error_estimate == last.averaged_risk <= 0.025
    assert last.predicted_lower < sign * bump(**last.best) < last.predicted_upper
    assert "an estimate under a smooth surface" in str(last)
    assert "narrower than the holes between the runs" in str(last)
    assert "smaller region" not in str(last)
    predicted = study.predict([last.best])
    assert predicted[0]["predicted"] == pytest.approx(last.predicted)
    assert "smooth surface" in predicted.warnings[0]
    assert "stated terms" in study.coefficients().warnings[0]
    study.report(tmp_path / "r.html")
    assert "of the weight against a smooth surface" in (tmp_path / "r.html").read_text("utf-8")


def test_three_levels_cannot_rule_a_cubic_out(tmp_path):
    settings = np.tile(GRID[np.all(GRID % 1 == 0, axis=1)], (4, 1))
    status = told(tmp_path, settings, {"y": noisy(dome, settings, sd=0.4)}, epsilon=0.4).status()
    assert status.error_upper < 1e-3 < 0.01 < status.averaged_risk
    assert status.verdict == "confirm"


def test_a_smooth_stop_waits_for_the_holes_to_be_filled(tmp_path):
    near = np.vstack([GRID[::6], *[0.25 * GRID + [-0.4, 0.3]] * 6, GRID[[4, 20]]])
    study = told(tmp_path, near, {"y": noisy(bump, near, sd=0.3)})
    assert study.status().model == "smooth"
    assert study.status().verdict != "stop"
    assert cdist(study.ask().points, near).min(axis=1).max() > 0.5


def test_the_order_of_the_runs_changes_no_verdict(tmp_path):
    settings = np.vstack([GRID, 0.3 * GRID + [-0.4, 0.3]])
    y = noisy(bump, settings)
    first = told(tmp_path, settings, {"y": y}).status()
    second = told(tmp_path, settings[::-1], {"y": y[::-1]}, "r.db").status()
    assert first.verdict == second.verdict
    assert first.best == pytest.approx(second.best, abs=1e-6)
    assert first.averaged_risk == pytest.approx(second.averaged_risk, abs=1e-3)


def test_thousands_of_distinct_runs_share_sites(tmp_path):
    settings = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    status = told(tmp_path, settings, {"y": noisy(bump, settings)}).status()
    assert (status.verdict, status.model) == ("stop", "smooth")
    assert status.predicted == pytest.approx(bump(**status.best), abs=0.5)
    assert bump(**status.best) > 49.5


def test_blocks_keep_their_level_where_the_terms_have_no_constant(tmp_path):
    settings, days = np.tile(GRID, (2, 1)), np.repeat([0, 1], 25)
    columns = {"y": noisy(bump, settings, sd=0.2) + 6 * days - 3, "day": days}
    study = told(tmp_path, settings, columns, block="day", arms=SQUARE | {"features": "linear"})
    assert study.predict({"a": -0.5, "b": 0.5})[0]["predicted"] == pytest.approx(
        bump(-0.5, 0.5), abs=0.5
    )


def impurity(a, b):
    return np.exp(2 * b - a)


def test_a_limit_that_is_no_quadratic(tmp_path):
    rng = np.random.default_rng(0)

    def measure(row):
        x = row["a"], row["b"]
        return {"y": rng.normal(bump(*x), 0.5), "z": rng.normal(impurity(*x), 0.1)}

    study = create(tmp_path, epsilon=1.5, limits={"z": {"upper": 1}})
    last, kept = finish(study, measure), FINE[impurity(*FINE.T) <= 1]
    assert (last.verdict, last.model) == ("stop", "smooth")
    assert impurity(**last.best) <= 1
    assert bump(**last.best) >= bump(*kept.T).max() - 1.5
    relaxed = bump(*FINE[impurity(*FINE.T) <= 1.2].T).max() - bump(*kept.T).max()
    assert last.limits["z"]["price"] == pytest.approx(relaxed / 0.2, rel=0.3)
    ranges = study.ranges()
    assert impurity(ranges["a"][0], ranges["b"][1]) <= 1
    assert "an estimate" in str(ranges)

    study.amend(study.problem.replace(limits={"z": {"upper": -1}}))
    last = finish(study, measure)
    assert (last.verdict, last.best, last.conflict) == ("infeasible", None, ("z",))
    assert impurity(**last.nearest_miss) < 0.3


def test_the_other_questions(tmp_path):
    rng = np.random.default_rng(0)

    def measure(row):
        return {"y": rng.normal(bump(row["a"], row["b"]))}

    keys = {"response": None, "limits": {"y": {"lower": 44}}}
    assert bump(**finish(create(tmp_path, "f.db", question="feasible", **keys), measure).best) > 44
    cheapest = finish(create(tmp_path, "o.db", objective="a + b", epsilon=0.2, **keys), measure)
    assert bump(**cheapest.best) > 44
    assert cheapest.predicted >= FINE[bump(*FINE.T) >= 44].sum(axis=1).max() - 0.2
    region = create(tmp_path, "r.db", question="region", epsilon=2, **keys)
    assert finish(region, measure).verdict == "stop"
    inside = (
        np.array(
            [row["predicted"] for row in region.predict({"a": FINE[::40, 0], "b": FINE[::40, 1]})]
        )
        >= 44
    )
    truth = bump(*FINE[::40].T)
    assert truth[inside].min() > 42
    assert truth[~inside].max() < 46
    arms = {"kind": "finite", "variables": ["a", "b"], "points": GRID, "features": "quadratic"}
    top = finish(create(tmp_path, "t.db", question="top", top=3, arms=arms), measure).top
    assert min(bump(**each["setting"]) for each in top) >= np.sort(bump(*GRID.T))[-3] - 1


def test_terms_that_can_describe_anything_have_no_alternative(tmp_path):
    arms = {"features": "affine", "factors": {"lot": {"levels": ["A", "B", "C"]}}}
    study = create(tmp_path, arms=arms)
    study.tell({"lot": ["A", "B", "C"] * 4, "y": np.sin(np.arange(12)) + [0, 9, 0] * 4})
    status = study.status()
    assert (status.verdict, status.terms_weight, status.averaged_risk) == ("stop", 1, None)


def test_a_learner_weighs_its_terms_only_if_asked():
    rng, problem = np.random.default_rng(0), {"epsilon": 1, "arms": SQUARE}
    assert pm.Learner(problem).terms_weight == 1
    learner = pm.Learner(problem | {"trust_model": False})
    while not learner.should_stop():
        x = learner.ask()
        learner.tell(x, rng.normal(bump(*x)))
        if learner.state.runs == 15:
            learner = pickle.loads(pickle.dumps(learner))
        assert learner.state.runs < 100
    assert learner.model == "smooth"
    assert bump(*learner.recommend()) > 49
    error = learner.error_probability()
    assert (error.lower, error.upper) == (0, 1)
    assert error.estimate <= 0.025
    assert learner.shortfall() < 1


def test_a_simulation_may_have_any_response():
    problem = {
        "epsilon": 1,
        "reward": "-(a + 0.4)^2 - (b - 0.3)^2",
        "trust_model": False,
        "arms": SQUARE,
    }
    run = pm.simulate(problem, rounds=200, delta=0.05, noise=lambda rng, x, _: rng.normal(bump(*x)))
    assert run.stopped_at is not None
    assert bump(*run.recommendation) > 49
