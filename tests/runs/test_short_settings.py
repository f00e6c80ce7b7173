"""Settings under equalities have few decimals, whatever the variables' ranges."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.designs.whole_runs import whole_runs
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.options import Options


def box(lower, upper, *constraints):
    return {"kind": "box", "lower": lower, "upper": upper, "constraints": list(constraints)}


def total(first, last, value):
    return " + ".join(f"x{k}" for k in range(first, last + 1)) + f" == {value}"


BLEND = box([0, 0, 15, 5, 0, 0], [55, 55, 55, 40, 5, 5], total(1, 6, 100), "x1 + x2 >= 15")
SETS = {
    "blend": (BLEND, 2),
    "trace": (box([0] * 4, [100, 100, 5, 0.5], total(1, 4, 100)), 3),
    "odd total": (box([0] * 3, [30, 30, 3], total(1, 3, 33.333)), 3),
    "twelve": (box([0] * 12, [60] * 4 + [5] * 8, total(1, 12, 100), "x5 + x6 + x7 <= 7.5"), 2),
    "two totals": (box([0] * 6, [60, 60, 4, 50, 50, 3], total(1, 3, 70), total(4, 6, 30)), 2),
    "weights": (box([0] * 3, [10, 10, 1], "3*x1 + 7*x2 + 6*x3 == 20"), 3),
    "cost": (box([0] * 4, [80, 80, 80, 5], total(1, 4, 100), "3*x1 + 2*x2 + 13*x4 == 170"), 3),
    "fixed": (box([0, 0, 0, 2.5], [90, 90, 4, 2.5], total(1, 4, 100)), 2),
    "long bounds": (box([100 / 3, 0, 0, 1 / 7], [90, 200 / 3, 4, 3], total(1, 4, 100)), 2),
    "ratio": (box([0] * 4, [90, 90, 40, 3], total(1, 4, 100), "x1 >= 1.7*x2", "x1 <= 1.9*x2"), 2),
    "curved": (box([0] * 3, [90, 90, 3], total(1, 3, 100), "(x1 - 50)^2 + 30*x3^2 <= 200"), 2),
    "wedge": (box([0, 0], [1, 1], "x2 >= 0.31*x1 + 0.1234567", "x2 <= 0.37*x1 + 0.1111111"), 4),
}


def assert_short_and_inside(settings, arms, decimals):
    digits = [Decimal(repr(x)).normalize().as_tuple().exponent for x in settings.ravel().tolist()]
    assert -min(digits) <= decimals
    assert np.all((arms["lower"] <= settings) & (settings <= arms["upper"]))
    for constraint in pm.arm_set(arms).constraints:
        values = constraint.function(settings)
        assert np.all((constraint.lower - 1e-12 <= values) & (values <= constraint.upper + 1e-12))


@pytest.mark.parametrize("name", SETS)
def test_settings_are_short_near_and_inside(name):
    (arms, decimals), rng = SETS[name], np.random.default_rng(0)
    geometry = prepare(declared := pm.arm_set(arms))
    points = np.vstack([geometry.outline(30, rng), geometry.sample(20, rng)])
    settings, exact = (
        clean_settings(geometry, declared.factors, points, 2),
        geometry.to_user(points),
    )
    assert_short_and_inside(settings, arms, decimals)
    assert np.all(np.abs(settings - exact) <= 0.03 * np.subtract(arms["upper"], arms["lower"]))
    if name not in ("weights", "cost"):
        assert np.all(settings[exact == 0] == 0)


def test_a_first_batch_of_blends_sums_to_its_total_as_printed(tmp_path):
    problem = {"epsilon": 0.5, "arms": BLEND | {"features": "quadratic"}}
    points = pm.Study.create(tmp_path / "study.db", problem).ask().points
    assert_short_and_inside(points, BLEND, 3)
    assert {sum(Fraction(repr(x)) for x in row) for row in points.tolist()} == {100}


def test_whole_runs_of_a_solved_blend_are_short():
    arms = box([0] * 3, [100, 100, 5], total(1, 3, 100))
    reward = "-0.01*(x1 - 41)^2 - 0.3*(x3 - 2.2)^2"
    problem = {"epsilon": 0.5, "reward": reward, "arms": arms | {"features": "quadratic"}}
    runs = whole_runs(pm.solve(problem, tol=1e-2), 12, Options(tol=1e-2))
    assert_short_and_inside(runs.points, arms, 3)
