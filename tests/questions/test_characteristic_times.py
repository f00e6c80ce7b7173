"""τ* of each question, against an SDP and a grid that share no code with the solver."""

import json

import cvxpy as cp
import numpy as np
import pytest

import pmca_sdp as pm

YIELD = "80 + 4*x1 + 3*x2 - 3*x1^2 + x1*x2 - 2*x2^2"
IMPURITY = {"reward": "1.5 + x1 + 0.8*x2 + 0.3*x1^2 + 0.2*x1*x2", "upper": 2, "noise_sd": 0.15}
HARDNESS = {"reward": "10 + x1 - 1.5*x2 - x2^2", "lower": 9, "upper": 10.5, "noise_sd": 0.4}
QUESTIONS = {
    "limit": {"epsilon": 0.5, "reward": YIELD, "limits": {"impurity": IMPURITY}},
    "window": {"epsilon": 0.8, "reward": YIELD, "limits": {"i": IMPURITY, "h": HARDNESS}},
    "known": {"epsilon": 0.33, "objective": "3*x1 + 2*x2", "limits": {"impurity": IMPURITY}},
    "feasible": {"question": "feasible", "limits": {"i": IMPURITY, "h": HARDNESS}},
    "region": {"question": "region", "epsilon": 0.1, "limits": {"i": IMPURITY, "h": HARDNESS}},
}
SQUARE = {"kind": "box", "dim": 2, "lower": -1, "upper": 1, "features": "quadratic"}
FREE = {"lower": -1, "upper": 1}
SETS = {
    "square": SQUARE,
    "disc": {"kind": "ball", "dim": 2, "features": "quadratic"},
    "cubic": SQUARE | {"features": "cubic"},
    "union": {
        "kind": "union",
        "features": "quadratic",
        "pieces": [
            {"kind": "ball", "dim": 2, "radius": 0.5, "center": [0.5, 0.3]},
            {"kind": "box", "lower": [-1, -1], "upper": [-0.2, 0]},
        ],
    },
    "steps": {"features": "quadratic", "factors": {"x1": FREE | {"step": 0.25}, "x2": FREE}},
}


def events(problem, answer, points):
    """For each challenger among the points, its pairs of a direction and a gap."""
    phi, sigma = problem.arms.terms(points), problem.noise_sd or 1.0
    ends = [
        (sign * limit.theta, sign * end, (limit.noise_sd or 1.0) / sigma, limit.epsilon)
        for limit in problem.limits.values()
        for sign, end in ((1, limit.upper), (-1, limit.lower))
        if np.isfinite(end)
    ]

    def breaches(features):
        return np.array([(features @ theta - end) / s for theta, end, s, _ in ends])

    if problem.question == "region":
        room = np.array([epsilon / s for *_, s, epsilon in ends])
        for row in phi:
            b = breaches(row)
            yield [(row, (room - b).min() if b.max() <= 0 else np.linalg.norm((b + room).clip(0)))]
        return
    chosen = problem.arms.terms(np.atleast_2d(answer))
    sign = 1 if problem.goal == "maximize" else -1
    if ends:
        yield [(chosen[0], -breaches(chosen[0]).max())]
    for x, row in zip(points, phi, strict=True):
        if problem.question == "feasible" or np.abs(chosen - row).max(axis=1).min() < 1e-12:
            continue
        keep = [(row, np.linalg.norm(breaches(row).clip(0)))] if ends else []
        if problem.objective:
            if problem.epsilon + sign * np.array([3, 2]) @ (answer - x) < 0:
                yield keep
            continue
        for own in chosen:
            yield [(own - row, max(0, problem.epsilon + sign * problem.theta @ (own - row))), *keep]


def by_sdp(points, terms, pools, scales=(1.0,)):
    """1/τ* is the largest t with Σ g²·s ≥ t for each challenger, where V ⪰ s·ddᵀ for each part."""
    phi = terms(points)
    weights, least = cp.Variable(len(phi), nonneg=True), cp.Variable()
    information, constraints = phi.T @ cp.diag(weights) @ phi, [cp.sum(weights) == 1]
    for pool, scale in zip(pools, scales, strict=True):
        for parts in pool:
            shares = cp.Variable(len(parts), nonneg=True)
            constraints += [
                information >> s * np.outer(d, d) for s, (d, _) in zip(shares, parts, strict=True)
            ]
            constraints.append(scale * np.array([gap**2 for _, gap in parts]) @ shares >= least)
    return 1 / cp.Problem(cp.Maximize(least), constraints).solve(solver="CLARABEL")


def gamma(result, points):
    problem = result.problem
    phi = problem.arms.terms(result.points)
    inverse = np.linalg.pinv(phi.T * result.weights @ phi, hermitian=True)
    distances = (
        sum(gap**2 / (d @ inverse @ d) for d, gap in parts)
        for parts in events(problem, result.zeta, points)
    )
    return 1 / min(distances)


def confirmed(result):
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert pm.load_result(saved).to_dict() == saved
    return pm.verify(saved).verdict == "confirmed"


def listed(seed, count=14):
    points = np.random.default_rng(seed).uniform(-1, 1, (count, 2)).round(2)
    return {"kind": "finite", "points": np.vstack([points, [0.1, 0.1]]), "features": "quadratic"}


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize("name", [*QUESTIONS, "top", "lowest"])
def test_a_list_agrees_with_an_sdp(name, method):
    top = {"question": "top", "top": 3, "epsilon": 0.2, "reward": YIELD}
    lowest = QUESTIONS["limit"] | {"goal": "minimize", "noise_sd": 2}
    problem = pm.load_problem(
        (QUESTIONS | {"top": top, "lowest": lowest})[name] | {"arms": listed(1)}
    )
    best, points = pm.solve(problem, method=method), problem.arms.points
    assert best.status == "optimal"
    assert confirmed(best)
    truth = by_sdp(points, problem.arms.terms, [events(problem, best.answer, points)])
    assert best.tau == pytest.approx(truth, rel=2e-5)


def test_the_best_answer_of_a_list_has_the_least_tau():
    problem = pm.load_problem(QUESTIONS["limit"] | {"epsilon": 1.5, "arms": listed(2, 30)})
    taus = []
    for point in problem.arms.points:
        try:
            taus.append(pm.solve(problem.replace(recommendation=point)).tau)
        except pm.InputError as error:
            assert "recommendation" in str(error)  # noqa: PT017
    assert len(taus) > 1
    assert pm.solve(problem).tau == pytest.approx(min(taus), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "arms"),
    [
        *((name, "square") for name in QUESTIONS),
        *((q, s) for q in ("limit", "region") for s in list(SETS)[1:]),
    ],
)
def test_a_continuum_agrees_with_a_grid(name, arms):
    best = pm.solve(QUESTIONS[name] | {"arms": SETS[arms]})
    assert best.status == "optimal"
    assert confirmed(best)
    # The design reaches its claim on a cloud, and the witness's challengers are as hard as it says.
    cloud = np.vstack([best.problem.arms.sample(3000), best.witnesses[0].challengers])
    assert best.lower * (1 - 1e-4) <= gamma(best, cloud) <= best.upper


def test_no_design_on_a_grid_beats_the_lower_bound():
    best = pm.solve(QUESTIONS["limit"] | {"arms": SQUARE})
    axis = np.linspace(-1, 1, 9)
    arms = np.vstack([np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), best.points])
    hard = events(best.problem, best.zeta, best.witnesses[0].challengers)
    assert by_sdp(arms, best.problem.arms.terms, [hard]) == pytest.approx(best.tau, rel=2e-5)


@pytest.mark.parametrize("question", ["best", "region", "feasible"])
def test_a_ball_in_many_dimensions(question):
    theta, harm = np.random.default_rng(3).normal(size=(2, 12)) / 12**0.5
    limits = {"harm": {"theta": theta + harm, "lower": 0.1, "upper": 0.5}}
    table = {"question": question, "epsilon": 0.15, "theta": theta, "limits": limits}
    best = pm.solve(table | {"arms": {"kind": "ball", "dim": 12}}, tol=1e-4)
    assert best.status == "optimal"
    assert confirmed(best)
    cloud = np.vstack([best.problem.arms.sample(500), best.witnesses[0].challengers])
    assert best.lower * (1 - 1e-3) <= gamma(best, cloud) <= best.upper


def test_a_threshold_on_a_line_by_hand():
    # Half the runs at each end give Q(x) = 1 + x², and the edge x = 0 is ε from being wrong.
    arms = {"kind": "box", "dim": 1, "lower": -1, "upper": 1, "features": "affine"}
    limits = {"y": {"theta": [0, 1], "upper": 0, "noise_sd": 3}}
    best = pm.solve({"question": "region", "epsilon": 0.1, "limits": limits, "arms": arms})
    assert best.lower <= 900 <= best.upper
    assert best.zeta is None
    assert [x in best.answer for x in ([-0.5], [0], [0.5], [-2])] == [True, True, False, False]


def test_listed_points_on_a_limit_are_decided_exactly():
    # In floats 0.1 + 0.2 exceeds 0.3. The first point's price ties with the second's plus ε.
    points = [[0.1, 0.2], [0.1, 0], [0.9, 0.4], [0, 0.9]]
    table = {
        "limits": {"y": {"theta": [1, 1], "upper": 0.3}},
        "arms": {"kind": "finite", "points": points},
    }
    region = pm.solve(table | {"question": "region", "epsilon": 0.1})
    assert (region.status, region.answer.tolist()) == ("optimal", points[:2])
    known = pm.solve(table | {"epsilon": 0.4, "objective": "3*x1 + 2*x2"})
    assert (known.status, known.zeta.tolist()) == ("optimal", [0.1, 0])


def test_the_origin_needs_no_run_under_linear_features():
    limits = {"harm": {"theta": [1, 2, 3], "upper": 0.3}}
    best = pm.solve({"question": "feasible", "limits": limits, "arms": {"kind": "ball", "dim": 3}})
    assert (best.tau, best.zeta.tolist(), confirmed(best)) == (0, [0, 0, 0], True)


@pytest.mark.parametrize("name", ["limit", "known", "region"])
def test_designs_are_scored_rounded_and_checked_on_a_grid(name):
    problem = pm.load_problem(QUESTIONS[name] | {"arms": SQUARE})
    best = pm.solve(problem)
    problem = problem.replace(recommendation=best.zeta)
    assert pm.evaluate(problem, best.points, best.weights).efficiency > 0.9999
    assert 0.8 < best.round(40).efficiency <= 1
    blind = pm.evaluate(problem, [[0, 0], [1, 1]])
    assert (blind.lower, blind.efficiency, bool(blind.event)) == (np.inf, 0, True)
    assert pm.reference(problem, size=10_000).tau == pytest.approx(best.tau, rel=0.05)


def test_scenarios_agree_with_an_sdp():
    thetas = np.random.default_rng(4).normal(size=(4, 6))
    problem = pm.load_problem({"epsilon": 0.3, "scenarios": thetas, "arms": listed(5, 9)})
    plan, points, terms = pm.robust(problem), problem.arms.points, problem.arms.terms
    pools = [list(events(each.problem, each.zeta, points)) for each in plan.scenarios]
    taus = [by_sdp(points, terms, [pool]) for pool in pools]
    assert plan.status == "optimal"
    assert plan.value == pytest.approx(by_sdp(points, terms, pools, taus), rel=2e-5)
    assert confirmed(plan)
    scores = [pm.evaluate(each.problem, plan.points, plan.weights) for each in plan.scenarios]
    assert plan.efficiencies == pytest.approx([each.efficiency for each in scores], rel=2e-4)
    assert set(plan.others) == {"g-optimal", "plug-in"}
    assert all(each.min() < plan.efficiencies.min() for each in plan.others.values())
    assert 0.8 < plan.round(30).efficiency <= 1


def test_scenarios_may_be_formulas_under_a_limit():
    table = QUESTIONS["limit"] | {"reward": None, "scenarios": [YIELD, "80 + 2*x2 - x1^2"]}
    plan = pm.robust(table | {"arms": SQUARE}, tol=1e-4)
    assert (plan.status, confirmed(plan)) == ("optimal", True)
    assert plan.lower > 1


@pytest.mark.parametrize(
    "problem",
    [
        pm.load_problem("arc"),
        pm.load_problem({"epsilon": 0.5, "reward": YIELD, "arms": SQUARE}),
        pm.load_problem({"epsilon": 0.2, "reward": YIELD, "goal": "minimize", "arms": listed(6)}),
        pm.load_problem(QUESTIONS["limit"] | {"recommendation": [0.2, 0.2], "arms": SQUARE}),
        pm.load_problem(
            QUESTIONS["known"] | {"recommendation": [0.55, -0.2], "epsilon": 1, "arms": SQUARE}
        ),
        pm.load_problem("threshold"),
        pm.load_problem("top-three"),
    ],
    ids=["arc", "moving", "list", "limit", "known", "region", "top"],
)
def test_the_gradient_agrees_with_finite_differences(problem):
    found, step = pm.solve(problem, tol=1e-8).gradient, 2e-3 * problem.epsilon

    def slope(key, move):
        ends = (problem.replace(**{key: getattr(problem, key) + sign * move}) for sign in (-1, 1))
        return np.diff([pm.solve(each, tol=1e-8).tau for each in ends])[0] / (2 * step)

    assert found["epsilon"] == pytest.approx(slope("epsilon", step), rel=2e-3)
    if problem.theta is None:
        assert found["theta"] is None
        return
    slopes = [slope("theta", move) for move in step * np.eye(len(problem.theta))]
    assert found["theta"] == pytest.approx(slopes, abs=3e-3 * np.abs(slopes).max())


@pytest.mark.parametrize("question", ["best", "region"])
def test_wedges_and_boxes_bound_quadratic_features_alike(monkeypatch, question):
    problem = pm.load_problem("impurity").replace(question=question, epsilon=0.3)
    points = problem.arms.sample(30)
    if question == "best":
        problem = problem.replace(recommendation=[0.22, 0.25])
    by_boxes = pm.evaluate(problem, points, tol=1e-4)
    monkeypatch.setattr("pmca_sdp.oracles.distances.oracle._LARGEST_QUADRATIC", 1)
    by_wedges = pm.evaluate(problem, points, tol=1e-2)
    assert by_wedges.status == "optimal"
    assert by_wedges.lower <= by_boxes.upper
    assert by_boxes.lower <= by_wedges.upper
