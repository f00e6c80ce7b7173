"""Runs off an equality of the arms: a learner, a study and a textbook fit must agree on them."""

import itertools

import numpy as np
import pytest
from scipy import stats

import pmca_sdp as pm
from pmca_sdp.problem.algebra.terms import PRESETS
from tests.cases import expand

LATTICE = np.array([p for p in itertools.product(range(4), repeat=3) if sum(p) == 3]) / 3
SIMPLEX = {"kind": "simplex", "dim": 3, "features": "linear"}
FEW = np.array([[3, 0, 0], [0, 3, 0], [1, 1, 1]]) / 3
CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=2)))


def listed(points):
    return {"kind": "finite", "points": points, "features": "linear"}


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def by_sum(x):
    return x / x.sum(axis=1, keepdims=True)


def by_length(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def blends(rng):
    return np.vstack([LATTICE, LATTICE, rng.dirichlet([2, 2, 2], 10)]).round(2)


def fine_simplex():
    return np.array([(a, b, 400 - a - b) for a in range(401) for b in range(401 - a)]) / 400


RING = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
# The arms, the runs as typed, the settings that those stand for, and a fine grid of the arms.
CASES = {
    **{
        f"mixture-{kind}": (SIMPLEX | {"features": kind}, blends, by_sum, fine_simplex)
        for kind in PRESETS
    },
    "listed-blends": (listed(LATTICE), blends, by_sum, lambda: LATTICE),
    "three-blends": (
        listed(FEW),
        lambda rng: np.tile(FEW, (8, 1)).round(2),
        by_sum,
        lambda: FEW,
    ),
    "circle": (
        {"kind": "sphere", "dim": 2, "features": "quadratic"},
        lambda rng: on_circle(rng.uniform(0, 7, 30)).round(2),
        by_length,
        lambda: on_circle(np.linspace(0, 2 * np.pi, 20_000)),
    ),
    "short-arc": (
        {"kind": "arc", "start": 0.5, "stop": 1.0, "features": "quadratic"},
        lambda rng: on_circle(np.linspace(0.5, 1, 30)).round(2),
        by_length,
        lambda: on_circle(np.linspace(0.5, 1, 20_000)),
    ),
    "circle-in-a-plane": (
        {"kind": "sphere", "dim": 3, "constraints": ["x1 + x2 + x3 == 0"], "features": "quadratic"},
        lambda rng: on_circle(rng.uniform(0, 7, 30)) @ RING * rng.uniform(0.99, 1.01, (30, 1)),
        by_length,
        lambda: on_circle(np.linspace(0, 2 * np.pi, 20_000)) @ RING,
    ),
    "two-levels": (
        {"kind": "finite", "points": CORNERS, "features": "quadratic"},
        lambda rng: np.tile(CORNERS, (6, 1)) + rng.uniform(-0.02, 0.02, (24, 2)),
        np.sign,
        lambda: CORNERS,
    ),
    # Affine features describe the response off a sphere too.
    "circle-affine": (
        {"kind": "sphere", "dim": 2, "features": "affine"},
        lambda rng: on_circle(rng.uniform(0, 7, 30)).round(1),
        lambda x: x,
        lambda: on_circle(np.linspace(0, 2 * np.pi, 20_000)),
    ),
}


def tell_study(study, problem, x, y):
    names = [*pm.load_problem(problem).arms.variables, "response"]
    study.tell([dict(zip(names, row, strict=True)) for row in np.column_stack([x, y]).tolist()])


def told(problem, x, y, folder):
    """A learner and a study's status after the same runs."""
    learner, study = pm.Learner(problem), pm.Study.create(folder / "study.db", problem)
    for setting, response in zip(x, y, strict=True):
        learner.tell(setting, response)
    tell_study(study, problem, x, y)
    return learner, study.status()


@pytest.mark.parametrize(("prior", "noise_sd"), [(False, None), (True, None), (True, 0.06)])
@pytest.mark.parametrize("name", CASES)
def test_both_give_the_textbook_fit(name, prior, noise_sd, tmp_path):
    (arms, typed, meant, grid), rng = CASES[name], np.random.default_rng(0)
    kind, x, grid = arms["features"], typed(rng), grid()
    model, fine = expand(kind, meant(x)), expand(kind, grid)
    theta = 0.1 * rng.standard_normal(model.shape[1])
    theta[: x.shape[1] if kind == "linear" else 1] += 100
    y = model @ theta + 0.04 * rng.standard_normal(len(x))
    problem = {"epsilon": 0.03, "noise_sd": noise_sd, "arms": arms}
    if prior:
        problem["prior"] = {"mean": theta + 0.02, "covariance": 0.01 * np.eye(len(theta))}
    learner, status = told(problem, x, y, tmp_path)

    rank = np.linalg.matrix_rank(model, tol=1e-9)
    dof = len(y) - rank
    residuals = y - model @ np.linalg.lstsq(model, y, rcond=1e-10)[0]
    sigma = noise_sd or np.sqrt(residuals @ residuals / dof)
    rows, values = model / sigma, y / sigma
    if prior:
        rows = np.vstack([rows, 10 * np.eye(len(theta))])
        values = np.append(values, 10 * (theta + 0.02))
    root = np.linalg.pinv(rows, rcond=1e-10)
    mean, best = root @ values, learner.recommend()
    gaps = expand(kind, best) - fine
    spreads = np.linalg.norm(gaps @ np.linalg.qr(root.T)[1].T, axis=1)
    radii = ((0.03 + gaps @ mean) / np.maximum(spreads, 1e-300))[spreads > 1e-12]
    law, k = (stats.norm if noise_sd else stats.t(dof)), rank - 1
    ball = stats.chi2(k) if noise_sd else stats.f(k, dof, scale=k)
    upper = ball.sf(radii.min() ** 2)
    if arms["kind"] == "finite":
        upper = min(upper, law.sf(radii).sum())
    elif arms["kind"] == "simplex" and kind in ("linear", "affine"):
        upper = min(upper, law.sf(radii[(grid[spreads > 1e-12] == 1).any(axis=1)]).sum())

    error = learner.error_probability()
    assert [learner.state.noise_sd, status.noise_sd] == pytest.approx([sigma] * 2, rel=1e-6)
    assert best == pytest.approx(grid[np.argmax(fine @ mean)], abs=3e-3)
    assert list(status.best.values()) == pytest.approx(best, abs=1e-6)
    assert [error.lower, error.upper] == pytest.approx(
        [law.sf(radii.min()), upper], rel=1e-2, abs=0
    )
    assert [status.error_lower, status.error_upper] == pytest.approx(
        [error.lower, error.upper], rel=1e-3, abs=0
    )


@pytest.mark.parametrize(
    ("arms", "x"),
    [
        *((SIMPLEX | {"features": kind}, [33, 33, 34]) for kind in PRESETS),
        (SIMPLEX, [0, 0, 0]),
        (listed(LATTICE), [1, 1, 1]),
        (SIMPLEX | {"dim": 40}, [0.02] * 40),
        ({"kind": "sphere", "dim": 2, "features": "quadratic"}, [0.5, 0.5]),
        ({"kind": "finite", "points": CORNERS, "features": "quadratic"}, [0, 0]),
        ({"kind": "ball", "dim": 2, "features": "linear"}, [1e12, 0]),
    ],
)
def test_both_refuse_a_run_far_off_for_the_same_cause(arms, x, tmp_path):
    problem = {"epsilon": 0.1, "arms": arms}
    with pytest.raises(pm.InputError, match=r"off the plane|too far") as refusal:
        pm.Learner(problem).tell(x, 1.0)
    with pytest.raises(pm.InputError) as other:
        tell_study(pm.Study.create(tmp_path / "study.db", problem), problem, [x], [1.0])
    assert str(refusal.value).removeprefix("x: ") in str(other.value)


def test_independent_arms_take_a_run_between_them_as_it_is(tmp_path):
    x = np.array([[1, 0], [0, 1], [1, 1], [0.5, 0.55], [0, 0]])
    y = x @ [3.0, 2.0] + [0.1, -0.1, 0.2, 0.0, 0.1]
    problem = {"epsilon": 0.1, "arms": listed(np.eye(2))}
    learner, status = told(problem, x, y, tmp_path)
    theta, (square_sum,), *_ = np.linalg.lstsq(x, y)
    assert learner.state.mean == pytest.approx(theta)
    assert (status.predicted, status.noise_sd) == pytest.approx((theta[0], np.sqrt(square_sum / 3)))


def test_a_total_that_is_small_beside_its_terms_allows_for_their_rounding(tmp_path):
    arms = {"kind": "box", "lower": [0] * 3, "upper": [9] * 3, "features": "linear"}
    problem = {"epsilon": 0.1, "arms": arms | {"constraints": ["x1 + x2 - x3 == 0.01"]}}
    x = np.array([[1, 2, 3], [4, 1, 5], [2, 6, 8], [3, 3, 6], [1, 1, 1.99]])
    learner, status = told(problem, x, 100 + x[:, 0], tmp_path)
    assert max(learner.state.noise_sd, status.noise_sd) < 0.01


def test_a_variable_rounded_to_zero_does_not_push_another_far(tmp_path):
    arms = {"kind": "box", "lower": [-1, 0, -1], "upper": [1, 1, 1], "features": "affine"}
    problem = {"epsilon": 0.1, "arms": arms | {"constraints": ["x1 + 0.001*x2 == x3 + 0.0005"]}}
    x = np.array([[0, 0.1, 0], [0, 0.9, 0], [0, 0.6, 0], [1, 0.5, 1], [-1, 0.5, -1]])
    learner, status = told(problem, x, 100 + 10 * x[:, 1], tmp_path)
    assert max(learner.state.noise_sd, status.noise_sd) < 1e-3
