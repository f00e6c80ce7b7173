"""No altered result is confirmed, and no failing solver or short clock yields a wrong interval."""

import json
import math
from dataclasses import replace
from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.conic import backends
from pmca_sdp.designs.weights import minimax
from pmca_sdp.problem.monitor import Monitor, monitored
from pmca_sdp.problem.options import Options
from tests.cases import CASES, DATA, GAPS

NAMES = ["arc-0.2-0.6", "sphere-3-1e-06", "basis-3", "box-3", "lens", "surface-2"]


@cache
def result(name):
    return pm.solve(CASES[name].problem)


def scaled(best, lower, upper):
    return replace(best, lower=best.lower * lower, upper=best.upper * upper, tau=best.upper * upper)


def with_witness(best, **changes):
    return replace(best, witnesses=(replace(best.witnesses[0], **changes),))


def pushed_out(points):
    """The points, spread from their centre by one part in a billion."""
    return points + 1e-9 * (points - points.mean(axis=0) + 0.1)


def negative(weights):
    return weights + np.append([1.0, -1.0], np.zeros(len(weights) - 2))


def tilted(weights):
    return 0.9 * weights + 0.1 * np.eye(len(weights))[np.argmin(weights)]


def moved_zeta(best):
    zeta = best.points[np.argmax(np.linalg.norm(best.points - best.zeta, axis=1))]
    return replace(with_witness(best, zeta=zeta), zeta=zeta)


def with_idle_challengers(best):
    witness, more = best.witnesses[0], pushed_out(best.points)
    return with_witness(
        best,
        challengers=np.vstack([witness.challengers, more]),
        nu=np.pad(witness.nu, (0, len(more))),
        h=np.pad(witness.h, ((0, len(more)), (0, 0))),
    )


def other_epsilon(best, factor):
    table = best.problem.to_dict()
    epsilon = table["epsilon"] * factor or 0.1
    return replace(best, problem=pm.load_problem(table | {"epsilon": epsilon}))


ALTERATIONS = {
    "negative weights": lambda r: replace(r, weights=negative(r.weights)),
    "weights that sum to more": lambda r: replace(r, weights=r.weights * (1 + 1e-9)),
    "other weights": lambda r: replace(r, weights=tilted(r.weights)),
    "points just outside": lambda r: replace(r, points=pushed_out(r.points)),
    "a singular design": lambda r: replace(r, points=r.points[:1], weights=np.ones(1)),
    "a weight of zero": lambda r: replace(r, weights=np.eye(len(r.weights))[0]),
    "ζ outside": lambda r: replace(r, zeta=r.zeta + 10),
    "ζ not ε-optimal": moved_zeta,
    "both bounds lower": lambda r: scaled(r, 1 - 1e-5, 1 - 1e-5),
    "both bounds higher": lambda r: scaled(r, 1 + 1e-5, 1 + 1e-5),
    "both bounds zero": lambda r: scaled(r, 0, 0),
    "optimal, but wide": lambda r: scaled(r, 0.9, 1),
    "bounds crossed": lambda r: scaled(r, 1.1, 1),
    "tau alone": lambda r: replace(r, tau=r.tau * 0.99),
    "no witness": lambda r: replace(r, witnesses=()),
    "negative ν": lambda r: with_witness(r, nu=negative(r.witnesses[0].nu)),
    "ν that sums to more": lambda r: with_witness(r, nu=r.witnesses[0].nu * 1.01),
    "challengers just outside": with_idle_challengers,
    "other h": lambda r: with_witness(r, h=np.roll(r.witnesses[0].h, 1, axis=1)),
    "h of zero": lambda r: with_witness(r, h=0 * r.witnesses[0].h),
    "a larger ε": lambda r: other_epsilon(r, 1.5),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
@pytest.mark.parametrize("name", NAMES)
def test_an_altered_result_is_refuted(name, alteration):
    altered = ALTERATIONS[alteration](result(name))
    assert pm.verify(altered).verdict == "refuted"
    assert pm.verify(json.loads(json.dumps(altered.to_dict()))).verdict == "refuted"


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_result_is_confirmed_until_its_file_is_edited(name, tmp_path):
    path = tmp_path / "result.json"
    result(name).save(path)
    check = pm.verify(path)
    assert check.verdict == "confirmed"
    assert result(name).lower <= check.lower <= check.upper <= result(name).upper
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {key: saved[key] / 2 for key in ("lower", "upper", "tau")}))
    assert "does not reach" in pm.verify(path).reason


@pytest.mark.parametrize("name", NAMES)
def test_a_weaker_claim_is_still_true(name):
    for lower, upper in ((0.5, 2), (0, math.inf)):
        weaker = replace(scaled(result(name), lower, upper), status="bounded")
        assert pm.verify(weaker).verdict == "confirmed"


def test_the_first_file_format_is_confirmed():
    assert pm.verify(DATA / "result-format-1.json").verdict == "confirmed"


def test_without_time_the_verdict_is_inconclusive():
    assert pm.verify(result("surface-2"), time_limit=0).verdict == "inconclusive"


def assert_valid(best, case):
    assert best.lower <= case.tau * (1 + case.rtol)
    assert best.upper >= case.tau * (1 - case.rtol)
    assert (best.status == "optimal") == (best.upper <= best.lower * (1 + 1e-6))


@pytest.mark.parametrize("method", ["auto", "sdp"])
@pytest.mark.parametrize("time_limit", [0, 0.01])
@pytest.mark.parametrize("name", [*NAMES, "mixture-3", "targets-apart-from-arms"])
def test_a_short_time_limit_gives_a_valid_interval(name, time_limit, method):
    best = pm.solve(CASES[name].problem, time_limit=time_limit, method=method)
    assert_valid(best, CASES[name])
    assert pm.verify(pm.load_result(best.to_dict())).verdict == "confirmed"


@pytest.mark.parametrize("name", ["basis-3", "polygon", "surface-1"])
def test_the_best_recommendation_without_time(name):
    best = pm.solve(CASES[name].problem | {"recommendation": "best"}, time_limit=0)
    assert_valid(best, CASES[name])
    assert pm.verify(best).verdict == "confirmed"


def test_an_interrupt_ends_the_solve_with_a_valid_interval():
    monitor = Monitor(lambda stage, gap: setattr(monitor, "interrupted", True))
    with monitored(monitor):
        best = pm.solve(CASES["surface-2"].problem)
    assert best.status == "bounded"
    assert_valid(best, CASES["surface-2"])


class PanicException(BaseException):
    """Clarabel's Rust panics arrive under this name."""


def raising(error):
    def solve(problem, **options):
        raise error

    return solve


@pytest.fixture(params=["fails", "panics", "is silent", "understates", "talks nonsense"])
def _bad_solver(request, monkeypatch):
    """Break the conic solvers, and run the clock by their calls, so that every search ends."""
    real, calls, rng = backends._solve, [], np.random.default_rng(0)
    broken = {
        "fails": raising(cp.SolverError),
        "panics": raising(PanicException),
        "is silent": lambda problem, **options: 0.0,
    }
    if request.param in broken:
        monkeypatch.setattr(cp.Problem, "solve", broken[request.param])

    def solve(*arguments, **options):
        calls.append(None)
        solution = real(*arguments, **options)
        if solution is None:
            return None
        if request.param == "understates":
            return replace(solution, level=solution.level - 0.1 * abs(solution.level) - 0.01)
        duals = tuple(rng.normal(size=len(dual)) for dual in solution.duals)
        return replace(solution, point=rng.normal(size=len(solution.point)), level=0.0, duals=duals)

    monkeypatch.setattr(backends, "_solve", solve)
    monkeypatch.setattr(Options, "remaining", property(lambda self: 60.0 * (len(calls) < 25)))


@pytest.mark.usefixtures("_bad_solver")
@pytest.mark.parametrize("name", ["arc-0.2-0.6", "basis-3", "surface-1"])
def test_a_bad_solver_never_yields_a_wrong_tau(name):
    assert_valid(pm.solve(CASES[name].problem, method="sdp"), CASES[name])


@pytest.mark.usefixtures("_bad_solver")
@pytest.mark.parametrize("name", ["cube", "two-ellipses", "sphere"])
def test_a_bad_solver_never_yields_a_wrong_maximum(name):
    arms, A, b, maximum = GAPS.get(name, ({"kind": "sphere", "dim": 2}, [[1, 2], [2, 1]], None, 3))
    top = pm.maximize_quadratic(arms, A, b, method="sdp")
    assert top.value - 1e-12 <= maximum <= top.bound
    assert top.status == "bounded" or top.bound <= maximum + 1e-5


def test_a_wrong_design_that_claims_no_gap_is_not_optimal(monkeypatch):
    real = minimax.solve_newton

    def solve_newton(*arguments):
        plan, _ = real(*arguments)
        return replace(plan, weights=tilted(plan.weights)), 0.0

    monkeypatch.setattr(minimax, "solve_newton", solve_newton)
    best = pm.solve(CASES["basis-10"].problem)
    assert best.status == "bounded"
    assert_valid(best, CASES["basis-10"])
