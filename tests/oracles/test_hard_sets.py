"""Sets of several constraints: a ball with cuts, two ellipsoids, and pooling."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize

import pmca_sdp as pm
from benchmarks import instances
from benchmarks.scip import scip_maximum
from pmca_sdp.designs.ball.symmetry import Reduction
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.oracles.region.over_boxes import over_boxes
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.region.cut_ball import CutBall


def cut_ellipsoid(seed, dim, cuts):
    """An off-centre ellipsoid with a dense matrix, under cuts that leave its centre some room."""
    rng, arms = np.random.default_rng(seed), instances.ellipsoid(dim)
    slopes = rng.standard_normal((cuts, dim))
    sides = [{"b": b, "upper": b @ arms["center"] + rng.uniform(0.3, 1)} for b in slopes]
    return arms | {"constraints": sides}, rng


@pytest.mark.parametrize("seed", range(6))
def test_a_folded_maximum_is_that_of_the_unfolded_relaxation(seed):
    table, rng = cut_ellipsoid(seed, 8, 2 + seed % 2)
    arms, (v, b) = pm.arm_set(table), rng.standard_normal((2, 8))
    assert isinstance(prepare(arms), CutBall)
    # The first two fold, since they are a multiple of the ellipsoid's matrix but for one direction.
    squares = [None, (-1) ** seed * table["matrix"] + np.outer(v, v), rng.standard_normal((8, 8))]
    for square in squares:
        folded, plain = (pm.maximize_quadratic(arms, square, b, method=m) for m in ("auto", "sdp"))
        assert folded.status == "optimal"
        assert plain.value <= folded.bound
        assert folded.value <= plain.bound


def test_a_fold_allows_for_the_curvature_that_it_leaves_out():
    arms, b = instances.two_cuts(12)["arms"], np.eye(12)[0]
    square = np.diag(np.append(np.zeros(3), np.linspace(1, 2, 9)))
    square[0, -1] = square[-1, 0] = 5e-11
    top = pm.maximize_quadratic(arms, square, b, tol=1e-12, time_limit=2)
    assert top.bound >= 2.125 + 2 * 5e-11 * 0.25 * np.sqrt(1 - 0.25**2)
    assert top.value == pytest.approx(2.125, abs=1e-7)


@pytest.mark.parametrize("features", ["linear", "affine"])
def test_tau_on_a_cut_ellipsoid_has_an_exact_proof(features):
    arms, rng = cut_ellipsoid(1, 7, 2)
    theta = rng.standard_normal(7 + (features == "affine"))
    best = pm.solve({"epsilon": 0.1, "theta": theta, "arms": arms | {"features": features}})
    assert best.status == "optimal"
    assert pm.verify(best).verdict == "confirmed"
    proof = pm.prove(best, tol=1e-4)
    assert max(proof.lower, best.lower) <= min(proof.upper, best.upper)


def test_a_cut_that_the_best_design_never_meets_changes_nothing():
    problem = instances.two_cuts(60)
    problem["arms"]["constraints"] = ["x1 + x2 <= 0.5"]
    cap = pm.solve(problem)
    problem["arms"]["constraints"].append("x3 <= 0.999")
    both = pm.solve(problem)
    assert both.status == "optimal"
    assert both.tau == pytest.approx(cap.tau, rel=1e-5)


def test_a_lifted_design_keeps_its_moments_however_its_shares_round():
    rng, dim = np.random.default_rng(0), 200
    reduction = Reduction(None, None, np.eye(dim), None)
    for _ in range(100):
        points, masses = rng.uniform(0.1, 1, (7, 4)), rng.dirichlet(np.ones(7))
        lifted, shares, owners = reduction._dealt(points, masses * points[:, -1] ** 2)
        weights = masses[owners] * shares
        small = points.T * masses @ points
        wanted = block_diag(small[:3, :3], small[3, 3] / (dim - 3) * np.eye(dim - 3))
        assert np.allclose(lifted.T * weights @ lifted, wanted, rtol=0, atol=1e-13)


def test_pooling_closes_on_scips_value():
    arms, profit = instances.pooling()
    top = pm.maximize_quadratic(arms, None, profit)
    assert top.status == "optimal"
    assert top.value == pytest.approx(scip_maximum(arms, None, profit)[0], rel=1e-6)
    assert top.bound >= 400


@pytest.mark.parametrize(
    "problem", [instances.two_ellipsoids(5), instances.bowl("ball", 4)], ids=["ellipsoids", "ball"]
)
def test_the_single_program_closes_where_ties_fill_a_surface(problem):
    best = pm.solve(problem, tol=1e-4)
    assert best.status == "optimal"
    # A list of the design's points and its challengers can only be easier, for the same arms.
    arms = {"kind": "finite", "points": best.points, "features": best.problem.arms.features}
    rivals = {"kind": "finite", "points": np.vstack([best.zeta, best.witnesses[0].challengers])}
    listed = pm.solve(problem | {"arms": arms, "targets": rivals})
    assert listed.tau == pytest.approx(best.tau, rel=2e-4)


def ellipsoids(seed, dim, count):
    """A problem on the unit ball within so many ellipsoids, in general position."""
    rng, sides = np.random.default_rng(seed), []
    for root in rng.standard_normal((count, dim, dim)):
        shape = {"A": 2 * root @ root.T / dim, "b": 0.3 * rng.standard_normal(dim)}
        sides.append(shape | {"upper": rng.uniform(0.3, 1)})
    arms = {"kind": "ball", "dim": dim, "constraints": sides}
    return {"epsilon": 0.1, "theta": rng.standard_normal(dim), "arms": arms}


def test_four_curved_sides_close_on_what_plain_climbs_find():
    problem = ellipsoids(2, 6, 3)
    best = pm.solve(problem, tol=1e-4)
    assert best.status == "optimal"
    inverse = np.linalg.inv(best.points.T * best.weights @ best.points)

    def room(x):
        sides = problem["arms"]["constraints"]
        return np.array([1 - x @ x, *(s["upper"] - x @ s["A"] @ x - s["b"] @ x for s in sides)])

    def score(x):
        apart = best.zeta - x
        return apart @ inverse @ apart / (0.1 + problem["theta"] @ apart) ** 2

    ends = [
        minimize(
            lambda x: -score(x) / best.tau, x, constraints={"type": "ineq", "fun": room}, tol=1e-12
        ).x
        for x in 0.3 * np.random.default_rng(0).standard_normal((60, 6))
    ]
    assert best.lower <= max(score(x) for x in ends if room(x).min() > -1e-9) <= best.upper


@pytest.mark.parametrize("nodes", [12, 13, 30, 60])
def test_a_bound_holds_whichever_order_has_the_last_turn(nodes):
    # Five numbers of size 1 to 1.1 cannot cancel, which neither order sees without branching.
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((5, 5)))[0]
    sides = [{"A": np.outer(row, row), "lower": 1, "upper": 1.21} for row in turn]
    region = prepare(pm.arm_set({"kind": "region", "dim": 5, "constraints": sides}))
    total = turn.sum(axis=0) @ np.column_stack([region.frame.origin, region.frame.axes])
    goal = Goal(relative=1e-6, nodes=nodes)
    top = over_boxes(region.system, Gram(-np.outer(total, total)), None, goal, Options())
    assert top.value == pytest.approx(-0.64)
    assert -0.64 <= top.bound < 1e-6


def test_slsqp_never_gets_more_equalities_than_variables(monkeypatch):
    """It would overrun its workspace, and kill the interpreter."""
    counts = []

    def counting(loss, start, constraints, **options):
        counts.extend(len(each["fun"](start)) for each in constraints if each["type"] == "eq")
        return minimize(loss, start, constraints=constraints, **options)

    monkeypatch.setattr("scipy.optimize.minimize", counting)
    pairs = [f"(x{i} + 1)*(x{j} + 1) == 0" for i in range(1, 6) for j in range(1, i)]
    arms = {"kind": "box", "lower": [-1] * 5, "upper": [1] * 5, "constraints": pairs}
    geometry = prepare(pm.arm_set(arms), Options.start())
    start = geometry.locate(np.array([[0.5, -1, -1, -1, -1]]))[0][0]
    oracle_of(geometry).descend(lambda u: (u @ u, 2 * u), start, 1e-9)
    assert 4 <= counts[-1] <= 5
