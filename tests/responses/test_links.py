"""Counts and logarithms: fits against statsmodels, designs against grids, and bad results."""

import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import pmca_sdp as pm
from tests.responses.bench import (
    ENDS,
    FINE,
    GRID,
    SQUARE,
    bump,
    create,
    dome,
    finish,
    quadratics,
    told,
)

LINE = {"features": "affine", "factors": {"dose": {"lower": 1.69, "upper": 1.89}}}
# Bliss, "The calculation of the dosage-mortality curve" (1935).
BEETLES = {
    "dose": [1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839],
    "n": [59, 60, 62, 56, 63, 59, 62, 60],
    "y": [6, 13, 18, 28, 52, 53, 61, 60],
}
TWICE = np.tile(GRID, (2, 1))


def figures(rows, *keys):
    return np.array([[row[key] for key in keys] for row in rows])


def test_the_beetles_have_their_published_fit(tmp_path):
    study = create(
        tmp_path, epsilon=0.02, family="binomial", trials="n", arms=LINE, trust_model=True
    )
    study.tell(BEETLES)
    found = figures(study.coefficients(), "estimate", "se")
    assert found == pytest.approx(np.array([[-60.717, 5.18], [34.270, 2.91]]), rel=1e-3)
    study.report(tmp_path / "r.html")
    assert "deviance of 11.23" in (tmp_path / "r.html").read_text("utf-8")
    assert study.tell(study.ask(2).to_rows()).pending == (9, 10)
    (tmp_path / "export.csv").write_text(study.export())
    assert study.export().splitlines()[:2] == ["run,dose,n,y,run_status", "1,1.6907,59,6,done"]
    assert study.tell(tmp_path / "export.csv").added == ()


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_counts_in_blocks_agree_with_statsmodels(tmp_path, family, goal):
    rng, day = np.random.default_rng(3), np.repeat([-1, 1], 25)
    linear, n = 2 + dome(*TWICE.T) / 3 + 0.2 * day, rng.integers(20, 60, 50)
    keys = {"family": family, "goal": goal, "epsilon": 0.05, "block": "day", "trust_model": True}
    x = np.column_stack([quadratics(TWICE), day])
    if family == "binomial":
        y, keys["trials"] = rng.binomial(n, special.expit(linear)), "n"
        theirs = sm.GLM(np.column_stack([y, n - y]), x, sm.families.Binomial()).fit()
    else:
        theirs = sm.GLM(y := rng.poisson(np.exp(linear + 1)), x, sm.families.Poisson()).fit()
    study = told(tmp_path, TWICE, {"y": y, "n": n, "day": day}, **keys)
    found = figures(study.coefficients(), "estimate", "se")
    assert found == pytest.approx(np.column_stack([theirs.params, theirs.bse])[:6], abs=1e-5)
    frame = theirs.get_prediction(np.pad(quadratics(GRID), ((0, 0), (0, 1)))).summary_frame()
    rows = study.predict({"a": GRID[:, 0], "b": GRID[:, 1]})
    wanted = frame[["mean", "mean_ci_lower", "mean_ci_upper"]].to_numpy()
    assert figures(rows, "predicted", "lower", "upper") == pytest.approx(wanted, rel=1e-5)
    assert (study.status().noise_sd, study.status().dispersion) == (None, 1)


def test_overdispersed_counts_widen_their_intervals(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(4 + dome(*TWICE.T) / 4 + rng.normal(0, 0.4, 50)))
    theirs = sm.GLM(y, quadratics(TWICE), sm.families.Poisson()).fit(scale="X2")
    study = told(tmp_path, TWICE, {"y": y}, family="poisson", trust_model=True)
    assert figures(study.coefficients(), "se")[:, 0] == pytest.approx(theirs.bse, rel=1e-4)
    assert study.status().dispersion == pytest.approx(theirs.scale, rel=1e-4)


def test_a_logarithm_is_least_squares_on_logarithms(tmp_path):
    logs = np.random.default_rng(0).normal(4 + dome(*TWICE.T) / 3, 0.2)
    theirs = sm.OLS(logs, quadratics(TWICE)).fit()
    study = told(tmp_path, TWICE, {"y": np.exp(logs)}, transform="log", epsilon=3, trust_model=True)
    assert figures(study.coefficients(), "estimate")[:, 0] == pytest.approx(theirs.params)
    frame = np.exp(theirs.get_prediction(quadratics(GRID)).summary_frame().to_numpy())
    rows = study.predict({"a": GRID[:, 0], "b": GRID[:, 1]})
    found = figures(rows, "predicted", "lower", "upper", "single_lower", "single_upper")
    assert found == pytest.approx(frame[:, [0, 2, 3, 4, 5]])
    assert study.status().predicted == pytest.approx(
        np.exp(quadratics(FINE) @ theirs.params).max(), rel=1e-4
    )


def test_data_that_separate_have_firths_finite_estimate(tmp_path):
    x, y = np.linspace(-1, 1, 10), np.repeat([0, 1], 5)
    arms = {"features": "affine", "factors": {"a": ENDS}}
    study = create(tmp_path, epsilon=0.1, family="binomial", arms=arms, trust_model=True)
    study.tell({"a": x, "y": ["fail", "No", "no", "FAIL", "0", "pass", "Yes", "1", "PASS", "yes"]})
    terms = np.column_stack([x**0, x])

    def penalised(theta):
        p = special.expit(terms @ theta)
        return (
            -stats.bernoulli.logpmf(y, p).sum()
            - np.linalg.slogdet((terms.T * p * (1 - p)) @ terms)[1] / 2
        )

    rows = figures(study.coefficients(), "estimate", "lower", "upper")
    assert rows[:, 0] == pytest.approx(optimize.minimize(penalised, [0, 1], tol=1e-10).x, abs=1e-4)
    status = study.status()
    assert 0 < status.predicted_lower < status.predicted < status.predicted_upper < 1
    assert not status.stop


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_counts_that_are_all_zero_still_have_a_status_and_a_batch(tmp_path, family):
    study = told(tmp_path, GRID, {"y": np.zeros(25)}, family=family, epsilon=0.05)
    assert np.isfinite(figures(study.coefficients(), "lower", "upper")).all()
    assert study.status().verdict == "continue"
    assert len(study.ask())


@pytest.mark.parametrize(
    ("keys", "row", "message"),
    [
        ({"family": "poisson"}, {"y": -1}, "row 2, column `y`: -1 is negative"),
        ({"family": "poisson"}, {"y": 2.5}, "row 2, column `y`: 2.5 is not a whole number"),
        ({"family": "poisson"}, {"y": "40%"}, "row 2, column `y`: must not be a percentage"),
        ({"family": "binomial"}, {"y": 2}, "row 2, column `y`: 2 is more than its 1 trial$"),
        (
            {"family": "binomial", "trials": "n"},
            {"y": 6},
            "row 2, column `y`: 6 is more than its 5",
        ),
        ({"family": "binomial", "trials": "n"}, {"n": None}, "row 2, column `n`: is empty"),
        ({"family": "binomial", "trials": "n"}, {"n": 2.5}, "row 2, column `n`: holds `2.5`"),
        ({"family": "binomial", "trials": "n"}, {"n": 0}, "row 2, column `n`: holds `0`"),
        ({"transform": "log"}, {"y": 0}, "row 2, column `y`: 0 has no logarithm"),
    ],
)
def test_an_impossible_result_is_refused_by_its_row(tmp_path, keys, row, message):
    study, good = create(tmp_path, epsilon=0.1, **keys), {"a": 0, "b": 0, "y": 1, "n": 5}
    with pytest.raises(pm.InputError, match=message):
        study.tell([good, good | {"a": 1} | row])
    assert study.status().runs == 0


def test_an_amendment_checks_the_stored_results(tmp_path):
    study = told(tmp_path, GRID[:3], {"y": [4, 0, 2]})
    with pytest.raises(pm.InputError, match="run 2, column `y`: 0 has no logarithm"):
        study.amend(study.problem.replace(transform="log"))
    assert study.amend(study.problem.replace(family="poisson")).changed == ("family",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trials": 5}, "trials: goes with"),
        ({"family": "poisson", "noise_sd": 1}, "noise_sd: does not go with"),
        ({"family": "poisson", "transform": "log"}, "transform: does not go with"),
        ({"family": "binomial", "epsilon": 2}, "epsilon: for a binomial it is a proportion"),
        ({"family": "binomial", "epsilon": 0.1, "trials": "a"}, "trials: `a` is also the name"),
        ({"limits": {"z": {"family": "binomial", "lower": 90}}}, "its ends are proportions"),
        ({"limits": {"z": {"transform": "log", "upper": 0}}}, "every mean is positive"),
        (
            {"family": "poisson", "question": "feasible", "limits": {"z": {"upper": 1}}},
            "in the table of the limit",
        ),
        ({"family": "poisson", "stopping": "proved"}, 'proof of "proved" does not cover'),
        ({"trust_model": "no"}, "trust_model: expected true or false"),
    ],
)
def test_keys_that_do_not_go_together(tmp_path, keys, message):
    with pytest.raises(pm.InputError, match=message):
        create(tmp_path, **keys)


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize(
    ("draw", "advice"),
    [
        (lambda rng, eta: np.exp(rng.normal(4 + eta / 2, 0.2)), 'transform = "log"'),
        (lambda rng, eta: rng.poisson(np.exp(3 + eta / 1.5)), 'family = "poisson"'),
        (lambda rng, eta: rng.binomial(1, special.expit(2 + eta)), 'family = "binomial"'),
    ],
)
def test_residuals_that_call_for_a_link_say_so(tmp_path, draw, advice, trusted):
    y = draw(np.random.default_rng(0), dome(*TWICE.T))
    text = str(told(tmp_path, TWICE, {"y": y}, epsilon=0.2, trust_model=trusted).status())
    assert advice in text
    assert "^3" not in text


@pytest.mark.parametrize("mean", [bump, lambda a, b: 12 + dome(a, b)])
def test_noise_of_one_size_calls_for_none(tmp_path, mean):
    y = np.random.default_rng(0).normal(mean(*TWICE.T) - 25 * (mean is bump), 0.5)
    assert "call for" not in str(told(tmp_path, TWICE, {"y": y}).status())


@pytest.mark.parametrize(("slope", "level"), [(5, -3), (14, -12)])
def test_a_germination_rate_that_is_no_quadratic(tmp_path, slope, level):
    def rate(a, b):
        return special.expit(slope * (bump(a, b) - 30) / 20 + level)

    rng, study = (
        np.random.default_rng(0),
        create(tmp_path, epsilon=0.03, family="binomial", trials="n"),
    )
    last = finish(study, lambda row: {"n": 50, "y": rng.binomial(50, rate(row["a"], row["b"]))})
    assert last.verdict == "stop"
    assert rate(**last.best) > rate(-0.4, 0.3) - 0.03
    assert 0.7 < last.predicted_lower < last.predicted_upper < 1
    fit = study._read().joint().fits[0]
    assert fit.fitted == pytest.approx(rate(*fit.layout.settings.T), abs=0.2)


def test_limits_have_their_own_links(tmp_path):
    rng = np.random.default_rng(0)
    limits = {
        "z": {"upper": 1, "transform": "log"},
        "ok": {"lower": 0.7, "family": "binomial", "trials": 30},
    }

    def measure(row):
        a, b = row["a"], row["b"]
        counts = {
            "y": rng.poisson(np.exp(3 + b / 2 - a * a)),
            "ok": rng.binomial(30, special.expit(2 - a)),
        }
        return counts | {"z": np.exp(rng.normal(2 * b - a, 0.2))}

    study = create(tmp_path, epsilon=2.5, family="poisson", limits=limits, trust_model=True)
    last = finish(study, measure)
    a, b = last.best.values()
    assert 2 * b - a <= 0
    assert np.exp(3 + b / 2 - a * a) >= np.exp(3 + 1 / 64) - 2.5
    # Raising the limit by dz raises b by dz/2, and so the count by a quarter of itself.
    assert last.limits["z"]["price"] == pytest.approx(np.exp(3) / 4, rel=0.3)
    assert last.limits["ok"]["predicted"] == pytest.approx(special.expit(2 - a), abs=0.05)
    (row,) = study.predict({"a": 0, "b": -0.5})
    assert row["single_chance"] == pytest.approx(stats.binom.sf(20, 30, special.expit(2)), abs=0.03)
    assert (row["single_lower"], row["single_upper"]) == pytest.approx(
        stats.poisson.interval(0.95, np.exp(2.75)), abs=3
    )


def test_a_logistic_line_has_its_classical_design():
    arms = {"kind": "box", "dim": 1, "lower": -4, "upper": 4, "features": "affine"}
    plan = pm.design({"family": "binomial", "trials": 5, "theta": [0.5, 1.5], "arms": arms})
    assert (plan.status, pm.verify(plan).verdict) == ("optimal", "confirmed")
    assert np.sort(0.5 + 1.5 * plan.points[:, 0]) == pytest.approx([-1.5434, 1.5434], abs=2e-3)
    exact = (
        1.5 / optimize.minimize_scalar(lambda eta: -5 * eta * stats.logistic.pdf(eta), (1, 2)).fun
    )
    assert plan.lower <= -exact <= plan.upper


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(
    "arms",
    [
        SQUARE | {"features": "affine"},
        SQUARE | {"constraints": ["a + b <= 1"]},
        {"kind": "ball", "dim": 3, "features": "affine"},
    ],
)
def test_no_arm_refutes_a_local_design(family, arms):
    """The equivalence theorem, on a sample: the largest price bounds the design's loss."""
    declared = pm.arm_set(arms)
    theta = np.random.default_rng(0).normal(size=len(declared.terms))
    plan = pm.design({"family": family, "theta": theta, "arms": arms}, tol=1e-4)

    def rows(x):
        eta = declared.terms(x) @ theta
        return (
            declared.terms(x)
            * np.sqrt(np.exp(eta) if family == "poisson" else stats.logistic.pdf(eta))[:, None]
        )

    information = (rows(plan.points).T * plan.weights) @ rows(plan.points)
    value, sample = np.linalg.det(information) ** (-1 / len(theta)), rows(declared.sample(50_000))
    prices = np.sum(sample @ np.linalg.inv(information) * sample, axis=1)
    assert plan.status == "optimal"
    assert plan.lower <= value <= plan.upper
    assert prices.max() <= len(theta) * 1.01


@pytest.mark.parametrize(
    "keys", [{"family": "binomial", "trials": 3}, {"family": "poisson"}, {"transform": "log"}]
)
def test_tau_is_that_of_weighted_arms_at_the_links_epsilon(keys):
    points = np.linspace(-1, 1, 21)
    terms = np.column_stack([points**0, points, points**2])
    eta = terms @ (theta := [0.5, 0.8, -2.0])
    arms = {"kind": "finite", "points": points[:, None], "features": "quadratic"}
    found = pm.solve(keys | {"epsilon": 0.05, "theta": theta, "arms": arms})
    top, weights = eta.max(), np.exp(eta) if "family" in keys else eta**0
    room = np.log(np.exp(top) + 0.05) - top
    if "trials" in keys:
        room, weights = special.logit(special.expit(top) + 0.05) - top, 3 * stats.logistic.pdf(eta)
    shares = cp.Variable(21, nonneg=True)
    information = terms.T @ cp.diag(cp.multiply(weights, shares)) @ terms
    rivals = (terms[eta.argmax()] - terms) / (room + top - eta)[:, None]
    worst = cp.max(cp.hstack([cp.matrix_frac(y, information) for y in rivals]))
    assert found.tau == pytest.approx(
        cp.Problem(cp.Minimize(worst), [cp.sum(shares) == 1]).solve("CLARABEL"), rel=1e-4
    )
    assert pm.verify(found).verdict == "confirmed"
    with pytest.raises(pm.ProofError, match="the proof format has no"):
        pm.prove(found)


def test_a_design_for_counts_needs_a_guess():
    with pytest.raises(pm.InputError, match=r"theta: under .* the best design depends on it"):
        pm.design({"family": "poisson", "arms": SQUARE})


def test_a_learner_on_counts_tends_to_the_local_design():
    arms = {"features": "quadratic", "factors": {"a": ENDS}}
    problem = {"family": "binomial", "epsilon": 0.02, "reward": "1 + 2*a - 3*a^2", "arms": arms}
    run = pm.simulate(problem, rounds=4000)
    assert set(run.rewards) == {0, 1}
    assert run.correct
    assert run.gamma[-1] < 1.15 * pm.solve(problem, tol=1e-3).tau
    learner = pm.Learner(problem)
    with pytest.raises(pm.InputError, match="response: 2 is more than its 1 trial"):
        learner.tell([0.0], 2)
    assert learner.state.runs == 0


def test_a_status_of_counts_claims_no_certain_bound(tmp_path):
    arms = {"features": "quadratic", "factors": {"x": {"lower": -1, "upper": 1}}}
    problem = {"family": "poisson", "epsilon": 5, "trust_model": True, "arms": arms}
    study, x = pm.Study.create(tmp_path / "s.db", problem), np.linspace(-1, 1, 15)
    study.tell({"x": x, "response": np.round(40 * np.exp(-(x**2)))})
    status = study.status()
    assert status.error_upper < 0.5
    assert "(estimate)" in str(status)
    assert "certainly" not in str(status)
