"""What every geometry must do."""

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.numerics.rounding import norm2
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials
from tests.cases import box, region, shape
from tests.extension.toy_geometry import Segment

SETS = {
    "list": {"kind": "finite", "points": np.random.default_rng(0).normal(size=(50, 3))},
    "ball": shape("ball", 3, center=[5, 0, -2]),
    "arc": {"kind": "arc", "start": 0.2, "stop": 2},
    "shell": region(2, "0.25 <= x1^2 + x2^2 <= 1"),
    "box": box([0, 10], [1, 500]),
    "simplex": shape("simplex", 4),
    "polytope": box([0] * 3, 1, "x1 + x2 + x3 <= 1.5"),
    "lens": shape("ball", 2, "(x1 - 1)^2 + x2^2 <= 1"),
    "cut ball": shape("ball", 6, "x1 + x2 <= 0.5", "x3 - x1 <= 0.3"),
    "curve": box([-1, 0], 1, "x2 == x1^2"),
    "union": {"kind": "union", "pieces": [shape("ball", 2), box([2, 0], [3, 1])]},
    "either-or": box([0, 0], 1, "x1*x2 == 0"),
    "levels": {
        "factors": {
            "temp": {"lower": 150, "upper": 200, "step": 5},
            "time": {"lower": 10, "upper": 40},
            "catalyst": {"levels": ["Pd", "Ni", "Cu"]},
        },
        "constraints": ["temp + 2*time <= 240"],
    },
    "many-steps": {"factors": {x: {"lower": 0, "upper": 1, "step": 0.01} for x in "abc"}},
    "hull": shape("ball", 12, norm=1),
}


@pytest.fixture(params=[*SETS, "toy"], scope="module")
def geometry(request):
    return Segment(1.0, 3.0) if request.param == "toy" else prepare(pm.arm_set(SETS[request.param]))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def holds(geometry, points):
    distances = geometry.locate(geometry.to_user(points))[1]
    inside = np.linalg.norm(points, axis=1).max() <= geometry.radius * (1 + 1e-9)
    return inside and distances.max() <= geometry.tolerance


def test_every_kind_of_geometry_is_in_this_suite():
    def leaves(kind):
        return (
            {kind}
            if not kind.__subclasses__()
            else set().union(*map(leaves, kind.__subclasses__()))
        )

    ours = {kind for kind in leaves(Geometry) if kind.__module__.startswith("pmca_sdp")}
    assert ours <= {type(prepare(pm.arm_set(arms))) for arms in SETS.values()}


@pytest.mark.parametrize("degree", [1, 2])
def test_every_point_given_is_in_the_set(geometry, rng, degree):
    some = geometry.sample(30, rng)
    moved = some + 0.1 * rng.normal(size=some.shape)
    assert len(some) == 30
    assert len(geometry.grid(degree, 40, rng)) <= 40
    for points in (
        *(some, geometry.outline(30, rng), geometry.spanning(degree)),
        *(geometry.project(moved), geometry.extreme(moved, degree)),
        *(geometry.grid(degree, 40, rng), geometry.around(some[0], degree, 30, rng)),
    ):
        assert holds(geometry, points)


def test_no_point_beats_a_bound_and_a_search_comes_near(geometry, rng):
    score = Score.square(rng.normal(size=(2, geometry.dim + 1)), 1)
    top, cloud = (
        oracle_of(geometry).maximize(score, Goal(relative=1e-6), Options()),
        geometry.sample(500, rng),
    )
    peaks, climbed = (
        oracle_of(geometry).peaks(score, cloud[:5], Options()),
        oracle_of(geometry).climb(score, cloud[:5], Options()),
    )
    assert holds(geometry, np.vstack([top.point, peaks, climbed]))
    assert score(cloud).max() <= top.bound <= top.value * (1 + 1e-6)
    assert score(peaks).max() == pytest.approx(top.value, rel=1e-6)
    assert np.all(score(climbed) >= score(cloud[:5]) * (1 - 1e-12))
    if (corners := geometry.corners(1)) is not None:
        assert score(corners).max() == pytest.approx(top.value)


def test_a_reduced_design_keeps_its_information(geometry, rng):
    points = geometry.extreme(geometry.sample(40, rng), 1)
    rows, weights = monomials(points, 1), rng.dirichlet(np.ones(40))
    fewer, shares = geometry.reduce(points, weights, rows, 1)
    assert holds(geometry, fewer[shares > 0])
    assert np.count_nonzero(shares) <= (geometry.dim + 1) * (geometry.dim + 2) // 2 + 1
    after = monomials(fewer, 1)
    assert (after.T * shares) @ after == pytest.approx((rows.T * weights) @ rows, abs=1e-9)


def test_a_form_that_varies_is_not_taken_to_vanish(geometry):
    points = oracle_of(geometry).spans(np.eye(geometry.dim + 1)[1], 1, Options())
    assert np.abs(points[:, 0]).max() > 0.1


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_terms_of_any_degree_follow_a_change_of_coordinates(degree, rng):
    terms, chart = Terms.complete(3, degree), np.vstack([[1, 0, 0], rng.normal(size=(3, 3))])
    u = rng.normal(size=(5, 2))
    x = monomials(u, 1) @ chart[1:].T
    assert terms(x)[:, -1] == pytest.approx(x[:, -1] ** degree)
    assert terms(x) == pytest.approx(monomials(u, degree) @ terms.substitution(chart).T)


def test_the_norm_in_a_margin_is_a_bound(rng):
    # Power iteration from this vector never sees the large direction.
    blind, large = np.sin(np.arange(1.0, 101) ** 2), rng.normal(size=100)
    large -= blind * (large @ blind) / (blind @ blind)
    for matrix in (
        np.eye(100) + np.outer(large, large),
        rng.normal(size=(90, 300)) * 1e-50,
        np.eye(80),
    ):
        assert 1 <= norm2(matrix) / np.linalg.norm(matrix, 2) <= 4
