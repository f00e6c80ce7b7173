"""Coefficients, predictions and the analysis of variance, against statsmodels."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import pmca_sdp as pm
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.analysis.variance import analysis_of_variance

RNG = np.random.default_rng(0)
BOX = {"a": {"lower": 150, "upper": 200}, "b": {"lower": 10, "upper": 40}}
GRID = pd.DataFrame([*itertools.product((150, 170, 200), (10, 20, 30, 40))] * 4, columns=["a", "b"])
GRID = GRID.drop([0, 5, 17]).assign(day=lambda runs: np.where(runs.index < 30, "Mon", "Tue"))
GRID["c"] = RNG.choice(["Pd", "Ni"], len(GRID))
SHARES = pd.DataFrame(np.tile(RNG.dirichlet(np.ones(3), 25), (2, 1)), columns=["a", "b", "c"])
SHARES["z"] = np.tile(RNG.uniform(300, 310, 25), 2)
SQUARES, BLENDS = "a + b + I(a**2) + a:b + I(b**2)", "0 + a + b + c + a:b + a:c + b:c"
SIMPLEX = {"kind": "simplex", "variables": ["a", "b", "c"]}
PARTS = {name: {"lower": 0, "upper": 1} for name in "abc"} | {"z": {"lower": 300, "upper": 310}}

#: The runs, the problem's keys, its arms, the formula, and the terms in the formula's order.
CASES = {
    "quadratic": (GRID, {}, {"factors": BOX}, SQUARES, "1 a b a^2 a*b b^2"),
    "minimised": (GRID, {"goal": "minimize"}, {"factors": BOX}, SQUARES, "1 a b a^2 a*b b^2"),
    "weighted": (GRID, {"noise_scale": "b/10"}, {"factors": BOX}, SQUARES, "1 a b a^2 a*b b^2"),
    "blocks": (
        GRID,
        {"block": "day"},
        {"factors": BOX},
        f"C(day, Sum) + {SQUARES}",
        "1 - a b a^2 a*b b^2",
    ),
    "blocks and no constant": (
        GRID,
        {"block": "day"},
        {"factors": BOX, "features": "linear"},
        "C(day, Sum) + a + b",
        "- - a b",
    ),
    "text and a logarithm": (
        GRID,
        {},
        {
            "factors": BOX | {"b": BOX["b"] | {"scale": "log"}, "c": {"levels": ["Pd", "Ni"]}},
            "features": ["affine", "a*c"],
        },
        "a + np.log10(b) + I(1.0*(c == 'Ni')) + I(a*(c == 'Ni'))",
        "1 a log10(b) c[Ni] a*c[Ni]",
    ),
    "a mixture": (SHARES, {}, SIMPLEX, BLENDS, "a b c a*b a*c b*c"),
    "a cubic mixture": (
        SHARES,
        {},
        SIMPLEX | {"features": "cubic"},
        f"{BLENDS} + a:b:c + I(a*b*(a - b)) + I(a*c*(a - c)) + I(b*c*(b - c))",
        "a b c a*b a*c b*c a*b*c a*b*(a-b) a*c*(a-c) b*c*(b-c)",
    ),
    "a mixture and a process": (
        SHARES,
        {},
        {"factors": PARTS, "mixture": {"components": ["a", "b", "c"]}},
        f"{BLENDS} + a:z + b:z + c:z + I(z**2)",
        "a b c a*b a*c b*c a*z b*z c*z z^2",
    ),
}


@pytest.fixture(params=CASES)
def fitted(request, tmp_path):
    runs, keys, arms, formula, terms = CASES[request.param]
    runs = runs.assign(y=70 + np.sin(runs.a * runs.b) + np.random.default_rng(1).random(len(runs)))
    problem = {"epsilon": 0.5, "response": "y", "arms": {"features": "quadratic"} | arms, **keys}
    study = pm.Study.create(tmp_path / "s.db", problem | {"trust_model": True})
    study.tell(runs, append=True)
    weights = (10 / runs.b) ** 2 if "noise_scale" in keys else 1.0
    return (
        study,
        runs,
        smf.wls(f"y ~ {formula}", runs, weights=weights).fit(method="qr"),
        terms.split(),
    )


def test_the_coefficients(fitted):
    study, _, theirs, terms = fitted
    ours = {row.pop("term").replace(" ", ""): list(row.values()) for row in study.coefficients()}
    table = np.column_stack([theirs.params, theirs.bse, theirs.conf_int(), theirs.pvalues])
    expected = {term: row for term, row in zip(terms, table, strict=True) if term != "-"}
    assert set(ours) == set(expected)
    for term, row in expected.items():
        assert ours[term] == pytest.approx(row, rel=1e-6), term


def test_the_predictions(fitted):
    study, runs, theirs, _ = fitted
    rows = theirs.model.exog[:5].copy()
    # The average block has a zero in the column of blocks.
    rows[:, ["day" in name for name in theirs.params.index]] = 0
    tested = theirs.t_test(rows)
    ours = pd.DataFrame(study.predict(runs[:5]))
    assert list(ours) == ["predicted", "lower", "upper", "single_lower", "single_upper"]
    weights = np.broadcast_to(theirs.model.weights, len(runs))[:5]
    half = np.sqrt(1 + theirs.scale / weights / tested.sd**2) * (
        tested.conf_int()[:, 1] - tested.effect
    )
    expected = [tested.effect, tested.conf_int(), tested.effect - half, tested.effect + half]
    assert ours.to_numpy() == pytest.approx(np.column_stack(expected))
    status = study.status()
    (best,) = study.predict(status.best)
    shown = status.predicted, status.predicted_lower, status.predicted_upper
    assert shown == pytest.approx(tuple(best.values())[:3])


def test_the_analysis_of_variance(fitted):
    study, runs, theirs, _ = fitted
    fit, weights = study._read().joint().fits[0], theirs.model.weights
    ours = {each.name: each for each in analysis_of_variance(fit, Basis.of(fit.surface, True))}
    names = [*study.problem.arms.variables, *filter(None, [study.problem.block])]
    cells = runs.assign(cell=runs.groupby(names).ngroup())
    formulas = ["1", "C(day)" if study.problem.block else "1"]
    mean, blocks, pure = (
        smf.wls(f"y ~ {f}", cells, weights=weights).fit() for f in [*formulas, "C(cell)"]
    )
    for name, smaller, larger in (("Model", blocks, theirs), ("Lack of fit", theirs, pure)):
        row, found = anova_lm(smaller, larger).iloc[1], ours[name]
        expected = row.df_diff, row.ss_diff, row.F, row["Pr(>F)"]
        assert (found.dof, found.squares, found.f, found.p) == pytest.approx(expected)
    for name, model in (("Total", mean), ("Residual", theirs), ("Pure error", pure)):
        assert (ours[name].dof, ours[name].squares) == pytest.approx((model.df_resid, model.ssr))
    whole = [each for each in ours.values() if not each.part and each.name != "Total"]
    assert sum(each.squares for each in whole) == pytest.approx(mean.ssr)
