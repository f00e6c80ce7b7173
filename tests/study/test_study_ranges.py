"""The confident region, the ranges in it, and predictions for single runs."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import stats

import pmca_sdp as pm
from pmca_sdp.cli.app import run
from pmca_sdp.study.analysis import ranges
from tests.study.formulation import FACTORS, FINE, GRID, LIMITS, Plain, create, measured

TABLE = measured(np.tile(GRID, (8, 1)))


def margins(table, points, delta=0.05):
    """The least room to a limit, in half-widths of Scheffé's band."""
    rooms = []
    for name, limit in LIMITS.items():
        fit = Plain(table, name)
        half = np.sqrt(6 * stats.f.isf(delta / 2, 6, fit.dof)) * fit.error(points)
        ends = fit(points) - limit.get("lower", -np.inf), limit["upper"] - fit(points)
        rooms.append(np.minimum(*ends) / half)
    return np.min(rooms, axis=0)


def filling(found, count=41):
    return np.array(list(product(*(np.linspace(*ends, count) for ends in found.values()))))


@pytest.mark.parametrize("delta", [0.05, 1e-6])
def test_the_ranges_lie_in_the_confident_region_and_cannot_be_widened(tmp_path, delta):
    found = (study := create(tmp_path, TABLE)).ranges(delta=delta)
    assert margins(TABLE, filling(found, 201), delta).min() >= 1
    assert (found.holds_best, found.warnings) == (True, ())
    assert all(
        low <= x <= high
        for x, (low, high) in zip(study.status().best.values(), found.values(), strict=True)
    )
    for name, side in product(found, (0, 1)):
        ends = np.add(found[name], np.eye(2)[side] * (0.03 if side else -0.03))
        assert (
            abs(ends[side]) > 1 or margins(TABLE, filling({**found, name: ends}), delta).min() < 1
        )


def test_the_certificate_finds_what_the_test_points_miss(tmp_path, monkeypatch):
    """A window in two pieces holds all four corners of the square."""

    def process(x):
        return {"yield": 80 + x[:, 1], "haze": 1 + 0 * x[:, 0], "hard": 13 - 4 * x[:, 1] ** 2}

    monkeypatch.setattr(ranges, "_TESTS", 2)
    monkeypatch.setattr(ranges, "_STRIDE", 0.6)
    table = measured(np.tile(GRID, (8, 1)), 0, process)
    found = create(tmp_path, table).ranges()
    assert margins(table, filling(found, 101)).min() >= 1
    assert found["b"] == pytest.approx((0.53, 1), abs=0.03)


def test_proved_has_narrower_ranges(tmp_path):
    study = create(tmp_path, TABLE)
    usual, proved = (
        margins(TABLE, filling(study.ranges(stopping=r))).min() for r in ("sharp", "proved")
    )
    assert proved > 1.2 * usual


def test_ranges_beside_the_best_setting_say_so(tmp_path):
    found = create(tmp_path, table := measured(GRID), epsilon=0.1).ranges()
    assert not found.holds_best
    assert "lie beside it" in found.warnings[0]
    assert margins(table, filling(found)).min() >= 1


def test_the_ranges_keep_the_problems_own_constraints_and_levels(tmp_path):
    factors = FACTORS | {"b": {"lower": -1, "upper": 1, "step": 0.25}, "c": {"levels": ["p", "q"]}}
    arms = {"features": "quadratic", "factors": factors, "constraints": ["a - b <= 0.5"]}
    table = TABLE | {"c": ["p", "q"] * 100, "yield": TABLE["yield"] + 3 * (np.arange(200) % 2)}
    found = (study := create(tmp_path, table, arms=arms)).ranges()
    assert found["c"] == ("q", "q")
    assert all(x % 0.25 == 0 for x in found["b"])
    assert found["a"][1] - found["b"][0] <= 0.5 + 1e-12
    corners = [dict(zip(found, x, strict=True)) for x in product(*found.values())]
    assert all(row["in_region"] for row in study.predict(corners))


def test_the_ranges_of_a_mixture_hold_for_every_blend_within_them(tmp_path):
    shares = np.array([x for x in product(range(5), repeat=4) if sum(x) == 4] * 4) / 4
    rng, names = np.random.default_rng(0), list("wxyz")
    table = dict(zip(names, shares.T, strict=True))
    table["yield"] = (
        shares @ [70, 60, 75, 65] + 20 * shares[:, 0] * shares[:, 1] + rng.normal(0, 0.2, 140)
    )
    table["hard"] = shares @ [14, 9, 4, 10] + rng.normal(0, 0.2, 140)
    arms = {"kind": "simplex", "variables": names, "features": "quadratic"}
    study = create(tmp_path, table, arms=arms, limits={"hard": LIMITS["hard"]})
    low, high = np.transpose(list((found := study.ranges()).values()))
    blends = rng.uniform(low - 0.3 * (high - low), high + 0.3 * (high - low), (20_000, 4)).clip(
        low, high
    )
    blends[np.arange(20_000), rng.integers(4, size=20_000)] += 1 - blends.sum(axis=1)
    blends = blends[np.all((low <= blends) & (blends <= high), axis=1)]
    assert np.ptp(blends, axis=0) == pytest.approx(high - low, abs=0.01)
    assert (high - low).min() > 0.01
    assert all(row["in_region"] for row in study.predict(dict(zip(found, blends.T, strict=True))))


def test_the_ranges_of_a_list_hold_at_its_settings(tmp_path):
    arms = {"kind": "finite", "points": GRID, "variables": ["a", "b"], "features": "quadratic"}
    low, high = np.transpose(list(create(tmp_path, TABLE, arms=arms).ranges().values()))
    inside = GRID[np.all((low <= GRID) & (high >= GRID), axis=1)]
    assert len(inside) > 3
    assert margins(TABLE, inside).min() >= 1


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (TABLE, {"limits": None}, "the problem has none"),
        (None, {}, "do not yet determine"),
        (TABLE, {"limits": {"haze": {"upper": 0}}}, "no setting is yet known"),
    ],
)
def test_where_there_are_no_ranges_the_cause_is_named(tmp_path, table, keys, message):
    with pytest.raises(pm.InputError, match=message):
        create(tmp_path, table, **keys).ranges()


def test_predictions_for_a_single_run(tmp_path):
    table = dict(TABLE)
    table["hard"] = table["hard"] - 8 * (
        table["haze"] - Plain(table, "haze")(np.tile(GRID, (8, 1)))
    )
    points = np.vstack([FINE[::997], [0.53, -0.14]])
    rows = create(tmp_path, table).predict({"a": points[:, 0], "b": points[:, 1]})
    assert [row["in_region"] for row in rows] == list(margins(table, points) >= 1)

    fits, x, last = [Plain(table, name) for name in LIMITS], points[-1], rows[-1]
    spreads = np.array([np.hypot(fit.error(x), fit.sd) for fit in fits])
    figures = [last["limits"]["hard"][f"single_{end}"] for end in ("lower", "upper")]
    assert figures == pytest.approx(stats.t.interval(0.95, fits[1].dof, fits[1](x), spreads[1]))
    left = [
        table[name] - fit(np.tile(GRID, (8, 1))) for name, fit in zip(LIMITS, fits, strict=True)
    ]
    law = stats.multivariate_normal(
        [fit(x) for fit in fits], np.corrcoef(left) * np.outer(spreads, spreads)
    )
    alone = stats.norm.cdf((2 - fits[0](x)) / spreads[0]) * stats.norm.sf(
        (8 - fits[1](x)) / spreads[1]
    )
    assert last["single_chance"] == pytest.approx(law.cdf([2, 12], lower_limit=[-9, 8]), abs=0.01)
    assert last["single_chance"] > alone + 0.05


def test_the_commands(tmp_path, capsys):
    study, path = create(tmp_path, TABLE), str(tmp_path / "study.db")
    assert run(["study", "ranges", path, "--json", "--plot", str(tmp_path / "ranges.png")]) == 0
    assert json.loads(capsys.readouterr().out) == {k: list(v) for k, v in study.ranges().items()}
    assert (tmp_path / "ranges.png").stat().st_size > 10_000
    assert run(["study", "predict", path, "a=0", "b=0"]) == 0
    row = dict(
        zip(*(line.split(",") for line in capsys.readouterr().out.splitlines()), strict=True)
    )
    assert (row["in_region"], float(row["haze_predicted"])) == ("yes", pytest.approx(1.5, abs=0.02))
