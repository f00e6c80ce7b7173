import json
import math
import pickle
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pmca_sdp.formats.problem import catalogue, schema
from pmca_sdp.formats.problem.loading import arm_set, load_problem
from pmca_sdp.problem.errors import InputError

BALL = {"kind": "ball", "dim": 2}


def numbers(problem):
    parts = [problem.epsilon, problem.theta]
    for each in (problem.arms, problem.targets):
        parts += [each.points, each.variables, each.features]
        parts += [[c.lower, c.upper, *vars(c.function).values()] for c in each.constraints]
    return parts


@pytest.mark.parametrize("name", catalogue.names())
def test_the_catalogue_round_trips(name):
    problem = load_problem(name)
    assert catalogue.summary(name).endswith(".")
    responses = [*problem.limits.values(), *[problem] * (problem.theta is not None)]
    assert responses or problem.scenarios
    assert all(each.noise_sd > 0 and not each.theta.flags.writeable for each in responses)
    again = load_problem(json.loads(json.dumps(problem.to_dict(), allow_nan=False)))
    np.testing.assert_equal(numbers(again), numbers(problem))
    np.testing.assert_equal(numbers(pickle.loads(pickle.dumps(problem))), numbers(problem))


@pytest.mark.parametrize(
    ("table", "inside", "outside"),
    [
        ({"kind": "sphere", "center": (1, 1), "radius": 2}, [3, 1], [1, 1]),
        ({"kind": "ball", "dim": 2, "radius": 0}, [0, 0], [0.1, 0]),
        ({"kind": "ellipsoid", "matrix": [[4, 1], [-1, 1]]}, [0, 1], [1, 0]),
        ({"kind": "box", "lower": [0, 1], "upper": 1}, [0.5, 1], [0.5, 0.9]),
        ({"kind": "simplex", "dim": 2}, [0.25, 0.75], [-1, 2]),
        ({"kind": "arc", "start": 0, "stop": 1.5 * math.pi}, [0, -1], [0.6, -0.8]),
        ({**BALL, "constraints": [{"b": [1, 0], "lower": 0, "upper": math.inf}]}, [1, 0], [-1, 0]),
    ],
)
def test_kinds(table, inside, outside):
    def holds(point):
        values = [(c, c.function(np.array(point, float))) for c in arm_set(table).constraints]
        return all(c.lower - 1e-12 <= value <= c.upper + 1e-12 for c, value in values)

    assert holds(inside)
    assert not holds(outside)


def test_points_are_copied_and_filtered_to_rounding():
    points = np.array([[0.1, 0.2], [1, 1], [0.1, 0.2], [0, 0]])
    arms = arm_set({"kind": "finite", "points": points, "constraints": ["x1 + x2 <= 0.3"]})
    points[:] = 7
    assert arms.points.tolist() == [[0.1, 0.2], [0.1, 0.2], [0, 0]]
    assert arms.constraints == ()
    assert "features" not in arms.to_dict()


def test_targets_share_the_variables_and_features():
    arms = arm_set({"kind": "ball", "variables": ["a", "b"], "features": "affine"})
    targets = {"kind": "sphere", "constraints": ["a >= 0"]}
    problem = load_problem({"epsilon": 0, "arms": arms, "targets": targets, "prior": "standard"})
    assert (problem.targets.variables, problem.targets.features) == (("a", "b"), "affine")
    assert problem.targets.constraints[1].label == "targets.constraints[0] (a >= 0)"
    assert np.array_equal(problem.prior.covariance, np.eye(3))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_beside_the_problem_is_inlined(tmp_path, encoding):
    (tmp_path / "é.csv").write_text("name;débit;b\nfirst;1,5;2\n", encoding=encoding)
    (tmp_path / "p.toml").write_text('[arms]\r\nkind="finite"\r\nfile="é.csv"', encoding=encoding)
    expected = {"kind": "finite", "variables": ["débit", "b"], "points": [[1.5, 2]]}
    assert arm_set(tmp_path / "p.toml").to_dict() == expected


def test_a_file_wins_over_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arc").write_text('{"epsilon": 1, "epsilon": 2}')
    with pytest.raises(InputError, match="`epsilon` is given twice"):
        load_problem("arc")
    with pytest.raises(InputError, match="did you mean `reactor`"):
        load_problem("reacter")


def test_an_invisible_space_is_named(tmp_path):
    (tmp_path / "p.toml").write_text("\nepsilon =\u00a01", encoding="utf-8")
    with pytest.raises(InputError, match="line 2 holds a no-break space"):
        load_problem(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilon": -1}, "epsilon: must not be negative"),
        ({"epsilon": True}, "epsilon: expected a number"),
        ({"epsilon": None}, "epsilon: is required"),
        ({"noise": 1}, "noise: unknown key; did you mean `noise_sd`"),
        ({"theta": [1, math.nan]}, "theta[1]: NaN"),
        ({"theta": [1.0, True]}, "theta[1]: expected a number"),
        ({"theta": [1]}, "theta: has length 1, but needs 2"),
        ({"theta": [1, 1], "reward": "x1"}, "not both"),
        ({"prior": {"mean": [0, 0], "covariance": [[1, 2], [2, 1]]}}, "not positive definite"),
        ({"prior": {"mean": [0, 0], "covariance": [[1, 0], [0.5, 1]]}}, "not symmetric"),
        ({"arms": {**BALL, "center": [0]}}, "arms.center: has length 1"),
        ({"arms": {**BALL, "epsilon": 1}}, "belongs at the top"),
        ({"arms": {**BALL, "variables": ["a", "a"]}}, "arms.variables: `a` is given twice"),
        ({"arms": {**BALL, "constraints": [{"b": [1, 1]}]}}, "arms.constraints[0]: a constraint"),
        ({"arms": {**BALL, "constraints": [{"uper": 1}]}}, "arms.constraints[0].uper: unknown"),
        ({"arms": {"kind": "box", "lower": [1], "upper": [0]}}, "arms.lower/upper of x1"),
        ({"arms": {"kind": "ellipsoid", "matrix": [[1, 1], [1, 1]]}}, "arms.matrix: is not pos"),
        ({"arms": {"kind": "finite", "points": [[1, 1], [1]]}}, "arms.points[1]: has length 1"),
        ({"arms": {"kind": "finite", "points": [[1]], "constraints": ["x1 <= 0"]}}, "empty"),
        ({"arms": {"kind": "arc", "start": 1, "stop": 0}}, "arms.stop"),
        ({"targets": {"kind": "ball", "dim": 3}}, "targets.dim"),
    ],
)
def test_messages(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_problem({"epsilon": 0.1, "arms": BALL, **change})


MODELS = (schema.ProblemTable, schema.ConstraintTable, schema.PriorTable, *schema.KINDS.values())
KEYS = st.sampled_from(sorted({key for model in MODELS for key in model.model_fields} - {"file"}))
JUNK = st.recursive(
    st.sampled_from([None, True, 0, 2, -1.5, 10**400, 1j, math.inf, "", "x1", "ball", b"1"])
    | st.sampled_from([np.array(1.0), np.ones(2), np.eye(2), np.zeros((0, 2)), np.array(["a"])]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.sampled_from(catalogue.names()), st.booleans(), st.data(), JUNK)
def test_fuzzed_problems_round_trip_or_give_an_input_error(name, inner, data, value):
    table = load_problem(name).to_dict()
    part = table["arms"] if inner else table
    part[data.draw(st.sampled_from(sorted(part)) | KEYS)] = value
    saved = None
    with suppress(InputError):
        saved = load_problem(table).to_dict()
    if saved is not None:
        assert load_problem(json.loads(json.dumps(saved, allow_nan=False))).to_dict() == saved
