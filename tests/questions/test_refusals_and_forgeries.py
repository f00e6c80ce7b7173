"""Questions that make no sense get their cause, and false results are refuted."""

import copy
from functools import cache

import numpy as np
import pytest

import pmca_sdp as pm

LINE = {"kind": "box", "dim": 1, "lower": -1, "upper": 1, "features": "quadratic"}
LIST = {"kind": "finite", "points": np.eye(3)}
BEST = {"epsilon": 0.1, "reward": "x1", "arms": LINE}


def limit(**keys):
    return {"limits": {"harm": {"reward": "x1"} | keys}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (BEST | limit(upper=-2), r"no setting keeps the limit; .* breaks harm ≤ -2 \(-1 there\)"),
        (
            BEST
            | {"limits": {"a": {"reward": "x1", "lower": 0.5}, "b": {"reward": "x1", "upper": 0}}},
            "no setting keeps them all; .* a ≥ 0.5 .*, b ≤ 0",
        ),
        (BEST | limit(upper=-1), "the only settings found that keep them lie on one"),
        (BEST | limit(upper=0.5) | {"recommendation": [0.5]}, "lies on the limit harm ≤ 0.5"),
        (BEST | limit(upper=0.5) | {"recommendation": "greedy"}, "lies on the limit harm ≤ 0.5"),
        (BEST | limit(upper=0.5) | {"recommendation": [0.6]}, r"breaks the limit .* \(0.6 there\)"),
        (BEST | limit(upper=0.5) | {"recommendation": [0.2]}, "not ε-optimal: .* better by 0.3"),
        (BEST | limit(reward="x1 - x2", upper=1) | {"arms": LIST}, "no other right answer"),
        (BEST | limit(upper=0.5) | {"epsilon": 0}, "epsilon: at 0"),
        (
            BEST | limit(lower=0, upper=0.15) | {"question": "region"},
            "too narrow for epsilon = 0.1",
        ),
        (
            BEST | limit(upper=0) | {"question": "region", "epsilon": 0},
            "lies on the limit harm ≤ 0",
        ),
        (BEST | limit(upper=0) | {"question": "region", "epsilon": None}, "harm.epsilon: a region"),
        (BEST | limit(upper=0, epsilon=0.1), 'harm.epsilon: belongs to question = "region"'),
        (BEST | limit(), "needs `lower`, `upper` or both"),
        (BEST | limit(lower=1, upper=0), "must be below"),
        (BEST | limit(lower=1, upper=1), "give a window"),
        (BEST | limit(uper=1), "limits.harm.uper: unknown key"),
        (BEST | {"limits": {"harm": 2}}, "limits.harm: expected a table"),
        (BEST | {"limits": {"x1": {"upper": 1}}}, "also the name of a variable"),
        (BEST | {"limits": {"harm": {"upper": 1}}}, "limits.harm.theta: this needs the true"),
        (BEST | limit(upper=0, reward="x1^3"), "limits.harm.reward .* not among the quadratic"),
        (BEST | {"question": "feasible"}, 'the question "feasible" needs one'),
        (BEST | {"question": "top", "top": 2}, '"top" needs a short list'),
        (BEST | {"question": "top"}, "top: is required"),
        (BEST | {"top": 2}, 'top: goes with question = "top"'),
        (BEST | {"question": "top", "top": 4, "arms": LIST}, "more than the 3 distinct targets"),
        (BEST | {"question": "top", "top": 2, "epsilon": 0, "arms": LIST}, "tie for place 2"),
        (BEST | {"objective": "x1"}, "give `reward` or `objective`, not both"),
        (BEST | {"objective": "x1", "reward": None}, "nothing to learn"),
        (BEST | {"scenarios": ["x1"], "reward": None}, "`robust` finds a design"),
        (BEST | {"scenarios": [[1, 2]], "reward": None}, r"scenarios\[0\]: has length 2"),
        (BEST | {"scenarios": [], "reward": None}, "scenarios: expected a list"),
    ],
)
def test_the_cause_is_named(table, message):
    with pytest.raises(pm.InputError, match=message):
        pm.solve(table)


def test_parts_that_would_ignore_a_question_refuse_it():
    with pytest.raises(pm.InputError, match='the policy "lingape" finds only "best"'):
        pm.Learner("top-three", policy="lingape")
    with pytest.raises(pm.InputError, match="prior: with `limits`"):
        pm.Learner(pm.load_problem("impurity").replace(prior="standard"))
    with pytest.raises(pm.InputError, match="scenarios: this needs them"):
        pm.robust("arc")
    with pytest.raises(pm.ProofError, match='no question "feasible"'):
        pm.prove(pm.solve("in-spec"))


@cache
def saved(name):
    return (pm.robust if name == "scenarios" else pm.solve)(name).to_dict()


def scaled(table, factor):
    keys = {"lower", "upper", "tau", "value"} & table.keys()
    table.update({key: table[key] * factor for key in keys})


def witness(table):
    return table["witness"] if "witness" in table else table["witnesses"][0]


@pytest.mark.parametrize("factor", [0.999, 1.001])
@pytest.mark.parametrize(
    "name", ["impurity", "cheapest", "in-spec", "threshold", "top-three", "scenarios"]
)
def test_a_moved_interval_is_refuted(name, factor):
    scaled(table := copy.deepcopy(saved(name)), factor)
    assert pm.verify(table).verdict == "refuted"


@pytest.mark.parametrize(
    ("name", "forge", "reason"),
    [
        ("impurity", lambda t: t.update(zeta=[0.5, 0.5]), "breaks the limit"),
        ("impurity", lambda t: t.update(zeta=[-0.5, -0.5]), "not ε-optimal"),
        ("impurity", lambda t: witness(t)["events"].__setitem__(0, "none"), "cannot happen"),
        ("impurity", lambda t: witness(t).update(h=witness(t)["h"][::2]), "one for each part"),
        ("top-three", lambda t: t["answer"].__setitem__(2, [0.0, 1.0]), "not a right answer"),
        ("top-three", lambda t: t["answer"].__setitem__(2, t["answer"][0]), "not a right answer"),
        ("scenarios", lambda t: scaled(t["scenarios"][1], 1.01), "in scenario 2"),
        ("scenarios", lambda t: t["efficiencies"].__setitem__(2, 0.9), "an efficiency of 0.9"),
        (
            # A point outside the region is no challenger of an event inside it.
            "threshold",
            lambda t: witness(t).update(
                challengers=[[0.7, -0.7]] * len(witness(t)["nu"]),
                events=["inside, but harm too high"] * len(witness(t)["nu"]),
            ),
            "proves at most 0,",
        ),
    ],
)
def test_a_forgery_is_refuted(name, forge, reason):
    forge(table := copy.deepcopy(saved(name)))
    found = pm.verify(table)
    assert found.verdict == "refuted"
    assert reason in found.reason


@pytest.mark.parametrize("name", ["impurity", "threshold"])
def test_no_time_still_gives_a_valid_interval(name):
    best, table = pm.solve(name, time_limit=0), saved(name)
    assert pm.verify(best).verdict == "confirmed"
    assert best.lower <= pm.solve(best.problem.replace(recommendation=best.zeta)).upper
    assert best.upper >= 0.99 * table["lower"]


def test_the_limits_are_drawn_where_they_lie():
    figure = pm.solve("impurity").plot()
    (curve,) = (c for c in figure.axes[0].collections if type(c).__name__ == "QuadContourSet")
    a, b = curve.get_paths()[0].vertices.T
    impurity = 1.5 + a + 0.8 * b + 0.3 * a**2 + 0.2 * a * b + 0.1 * b**2
    assert len(a) > 100
    assert impurity == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("name", ["cheapest", "in-spec", "threshold", "top-three", "scenarios"])
def test_each_result_and_its_runs_are_drawn(name):
    result = pm.load_result(saved(name))
    assert result.plot().axes[0].collections
    assert result.round(12).plot().axes[0].collections
