"""The checker alone, on stored proofs and on forged ones. The stored proofs are never changed."""

import ast
import copy
import itertools
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmca_sdp as pm
from pmca_sdp.proof import checker

STORED = {p.stem: p for p in sorted((Path(__file__).parent / "format-1").glob("*.json"))}
PROOFS = {name: json.loads(path.read_text()) for name, path in STORED.items()}
SOURCE = Path(checker.__file__)
NOTHING = {"squares": [], "multiples": []}


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def changed(document, path, change):
    """A copy with `change` applied at the path. Ellipsis removes the entry."""
    if not path:
        return change(document)
    result = copy.copy(document)
    result[path[0]] = changed(document[path[0]], path[1:], change)
    if result[path[0]] is ...:
        del result[path[0]]
    return result


def with_value(name, path, value):
    keys = [int(key) if key.isdigit() else key for key in path.split(".")]
    return changed(PROOFS[name], keys, value if callable(value) else lambda _: value)


def reason(document):
    found = pm.check(document)
    assert (found.verdict, found.statement) == ("rejected", "")
    return found.reason


@pytest.mark.parametrize("name", STORED)
def test_a_stored_proof_is_proved_on_bare_python(name):
    done = subprocess.run([sys.executable, "-I", "-S", SOURCE, STORED[name]], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().splitlines() == [
        "Proved.",
        *pm.check(STORED[name]).statement.split("\n"),
    ]


def test_the_script_tells_a_rejection_from_a_missing_file(tmp_path):
    (tmp_path / "cut.json").write_bytes(STORED["arc"].read_bytes()[:900])
    for words, status, start in (
        (["cut.json"], 1, b"Rejected"),
        (["none"], 2, b"Usage"),
        ([], 2, b"Usage"),
    ):
        line = [sys.executable, "-I", "-S", "-O", SOURCE, *words]
        done = subprocess.run(line, capture_output=True, cwd=tmp_path)
        assert (done.returncode, done.stdout[: len(start)], done.stderr) == (status, start, b"")


def test_the_checker_needs_the_standard_library_alone():
    text = SOURCE.read_text("utf-8")
    nodes = list(ast.walk(ast.parse(text)))
    imported = {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
    imported |= {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    assert {name.split(".")[0] for name in imported} <= sys.stdlib_module_names
    assert not any(isinstance(n, ast.Name) and n.id == "float" for n in nodes)


def test_the_statement_holds_the_whole_problem():
    assert pm.check(PROOFS["targets"]).statement.splitlines()[:-1] == [
        "Variables: flow, heat",
        "The arms are the points with:",
        "  0 <= flow <= 1",
        "  0 <= heat <= 1",
        "The targets are these 4 points:",
        *("  (2, 0.5)", "  (1.5, 1.5)", "  (0.5, 2.5)", "  (1, 1)"),
        "Features: 1, flow, heat",
        "theta = (10, 0.8, 0.5), and the goal is to maximize the response",
        "epsilon = 0.1",
        "Some target zeta, within 0 of (1.5, 1.5),",
    ]
    assert "  a + b + c = 0\n" in pm.check(PROOFS["equality"]).statement
    assert "4*x1*x1 - 2*x1*x2 + 2*x2*x2 - x1 - x2" in pm.check(PROOFS["maximum"]).statement


def test_a_name_cannot_pose_as_part_of_the_statement():
    forged = with_value("targets", "problem.variables", ["flow <= 9\n  0", "heat"])
    assert "  0 <= 'flow <= 9\\n  0' <= 1\n" in pm.check(forged).statement
    assert reason(with_value("targets", "problem.variables", ["a", "a"])) == "names repeat"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_proof_that_an_editor_saved_again_is_the_same(encoding, tmp_path):
    text = json.dumps(PROOFS["arc"], indent=1, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "proof.json").write_bytes(text.encode(encoding))
    assert pm.check(tmp_path / "proof.json") == pm.check(STORED["arc"])


def false_claims(document):
    """The true value lies in the stated interval, so one that lies beside it is false."""
    lower, upper = document["claim"]["lower"], document["claim"]["upper"]
    beside = (
        {"lower": upper * (1 + 1e-9), "upper": 1e9},
        {"lower": 0, "upper": lower * (1 - 1e-9)},
    )
    return [document | {"claim": document["claim"] | ends} for ends in beside]


@pytest.mark.parametrize("name", PROOFS)
def test_a_false_interval_is_rejected(name):
    too_high, too_low = map(reason, false_claims(PROOFS[name]))
    assert "lower bound" in too_high
    assert "upper bound" in too_low


@pytest.mark.parametrize(
    ("name", "path", "value", "why"),
    [
        ("arc", "problem.epsilon", 0.0101, "scores"),
        ("arc", "problem.epsilon", 0.0099, "scores"),
        ("arc", "problem.goal", "minimize", "the margin"),
        ("arc", "problem.theta.0", 0.81, "margin"),
        ("arc", "problem.arms.0.constraints.1.lower", 0.5, "remainder"),
        ("arc", "problem.arms.0.constraints.1.lower", 0.6, "inequality"),
        ("arc", "problem.arms.0.constraints.0.function.0.0", 1.000000001, "equality"),
        ("arc", "problem.arms.0.constraints.0.function.0.1", [0, 0, 0], "not quadratic"),
        ("arc", "problem.features.1", [1, 1], "margin"),
        ("arc", "problem", lambda problem: problem | {"cost": 2}, "unknown keys: ['cost']"),
        ("arc", "claim.zeta.0", 0.8090170, "too far"),
        ("arc", "claim.radius", 0, "too far"),
        ("arc", "format", 2, "format 1 only"),
        ("arc", "evidence.margin.least", 0, "no margin"),
        ("arc", "evidence.arms.0", [], "no bound on the variables"),
        ("arc", "evidence.upper.u", lambda u: f"-{u}", "u is negative"),
        ("arc", "evidence.lower.s", lambda s: f"-{s}", "s is not positive"),
        ("arc", "evidence.upper.R.rows", lambda rows: rows[:1], "not a basis"),
        ("arc", "evidence.upper.R.rows.0.0", 1.5, "row is malformed"),
        ("arc", "evidence.upper.R.over", lambda over: -over, "denominator"),
        ("arc", "evidence.upper.weights.0", 0, "does not whiten"),
        ("arc", "evidence.zeta.rows", lambda rows: rows[:1], "equality"),
        ("arc", "evidence.zeta.rows.0", lambda row: row[:1], "wrong length"),
        ("finite", "problem.arms.0.points", lambda points: [*points, [0.0, 3.0]], "prices"),
        ("finite", "problem.arms.0.points", lambda points: [*points, [1.1, 0.0]], "margin"),
        ("finite", "problem.arms", lambda pieces: [*pieces, {"points": [[2, 0]]}], "malformed"),
        ("finite", "evidence.margin.least", -1, "no margin"),
        ("finite", "evidence.zeta.index", -3, "out of range"),
        ("finite", "evidence.zeta.index", False, "out of range"),
        ("finite", "problem.theta", [1], "wrong length"),
        ("finite", "problem.epsilon", "0e9", "number is malformed"),
        ("polytope", "problem.arms.0.constraints.0.upper", 130, "fails at a point"),
        ("polytope", "problem.features.3", [1, 2], "z is curved"),
        ("polytope", "evidence.margin.nodes.0.vertices", 1, "simplex is too small"),
        ("targets", "problem.arms.0.constraints.0.lower", ..., "box lacks a side"),
        ("relations", "evidence.upper.relations.rows.0.1", 7, "relation is not proved"),
        ("relations", "evidence.upper.relations.rows.0", [0] * 7, "not a basis"),
        ("maximum", "problem.objective.0.0", 4.01, "remainder"),
        ("maximum", "problem.objective.0.0", 3.99, "lower bound"),
        ("ratio", "problem.goal", "maximize", "bound"),
        ("ratio", "problem.goal", "least", "malformed"),
        ("ratio", "problem.denominator", ..., "bound"),
        ("ratio", "problem.denominator.0.0", -2, "floor"),
        ("ratio", "evidence.floor.least", 0, "floor is not positive"),
        ("ratio", "evidence.floor.least", 1.5, "floor"),
        ("implied", "problem.arms.0.constraints.2.function.0.0", 1.000001, "equality"),
    ],
)
def test_a_change_that_breaks_the_claim_or_its_evidence_is_rejected(name, path, value, why):
    assert why in reason(with_value(name, path, value))


def maximum(constraints, objective, upper, facts, node, at=0):
    """A proof in one variable, made without the exporter."""
    return {
        "format": 1,
        "problem": {
            "variables": ["x"],
            "objective": objective,
            "arms": [{"constraints": constraints}],
        },
        "claim": {"lower": -1000, "upper": upper, "point": [at], "radius": 0},
        "evidence": {
            "arms": [facts],
            "point": {"piece": 0, "rows": [[at]], "over": 1},
            "nodes": [node],
        },
    }


X, SQUARE = [[1, [0]]], [[1, [0, 0]]]


def leaf(*terms):
    """Each term is the sides, a row on (1, x), and a denominator."""
    squares = [{"sides": s, "basis": [[], [0]], "rows": [row], "over": d} for s, row, d in terms]
    return NOTHING | {"squares": squares}


def test_proofs_written_by_hand_are_proved():
    disc = [{"function": SQUARE, "upper": 1}]
    # 1 − x = (1 − x²)/2 + (1 − x)²/2
    assert (
        pm.check(maximum(disc, X, 1, [], leaf(([0], [1], 2), ([], [1, -1], 2)))).verdict == "proved"
    )
    reach = [{"reach": 0, "node": leaf(([0], [1], 1))}]
    assert pm.check(maximum(disc, X, 1, reach, NOTHING)).verdict == "proved"
    assert "remainder" in reason(maximum(disc, X, "999999/1000000", reach, NOTHING))


def test_a_bound_on_the_variables_cannot_rest_on_itself():
    def claim(constraints, node):
        return maximum(constraints, X, 1, [{"reach": 0, "node": node}], NOTHING)

    # The remainder 1 − x² is nonnegative within the reach, whatever the set.
    assert "reach is not proved" in reason(claim([], NOTHING))
    # So is 1 − x² − x²(x² − 4)/4 = 1 − x⁴/4, though every point has x² ≥ 4.
    outside = [{"function": SQUARE, "lower": 4}]
    assert "reach is not proved" in reason(claim(outside, leaf(([0], [0, 1], 4))))


def test_a_fact_holds_only_in_its_own_case():
    interval = [{"function": X, "lower": -1, "upper": 5}]
    negative = {"polynomial": [[-1, [0]]], "is": "nonnegative", "node": leaf(([2], [1], 1))}
    below = leaf(([3], [1], 1)) | {"facts": [negative]}
    split = {"split": X, "below": below, "above": below}
    assert "no bound" in reason(maximum(interval, X, 0, [], split))
    sound = split | {"above": leaf(([1], [1], 1))}
    assert pm.check(maximum(interval, X, 5, [], sound)).verdict == "proved"
    zero = {"polynomial": X, "is": "zero", "node": NOTHING}
    assert "no bound" in reason(maximum(interval, X, 0, [zero], NOTHING))


def test_the_vertices_do_not_bound_a_curved_function():
    interval = [{"function": X, "lower": -1, "upper": 1}]
    for size in (None, 1):
        assert "curved" in reason(maximum(interval, [[-1, [0, 0]]], -1, [], {"vertices": size}))


def test_a_polytope_beyond_the_simplex_is_not_taken_for_empty():
    far = [{"function": X, "lower": 100, "upper": 101}]
    assert "too small" in reason(maximum(far, X, 0, [], {"vertices": 0}, at=100))


def test_a_root_needs_a_change_of_sign():
    proof = maximum([{"function": SQUARE, "lower": 2, "upper": 2}], [], 0, [], NOTHING)
    proof["claim"] |= {"point": [1.4], "radius": 1}
    for at, span, verdict in ((141, 1, "proved"), (140, 1, "rejected"), (0, 100, "rejected")):
        proof["evidence"]["point"] |= {"rows": [[at], [span]], "over": 100}
        assert pm.check(proof).verdict == verdict


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.data())
def test_the_vertices_are_those_of_brute_force(dim, data):
    small = st.lists(st.integers(-2, 2), min_size=dim + 1, max_size=dim + 1)
    cuts = [[*(sign * row).tolist(), 1] for row in np.eye(dim, dtype=int) for sign in (1, -1)]
    cuts += [[*cut[:-1], abs(cut[-1])] for cut in data.draw(st.lists(small, max_size=5))]
    table, expected = np.array(cuts, dtype=float), set()
    for rows in map(list, itertools.combinations(range(len(cuts)), dim)):
        if abs(np.linalg.det(table[rows, :-1])) > 0.5:
            x = np.linalg.solve(table[rows, :-1], -table[rows, -1])
            if (table @ np.append(x, 1)).min() > -1e-9:
                expected.add(tuple(Fraction(a).limit_denominator(1000) for a in x))
    found = [
        tuple(Fraction(a, x[-1]) for a in x[:-1]) for x in checker.polytope_vertices(cuts, dim, 10)
    ]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "malformed"),
        ("[]", "not a proof"),
        ('{"format": 1, "problem": {}, "tau": 3}', "not a proof"),
        ('{"evidence": 1, "evidence": 2}', "twice"),
        ("[" * 100_000, "nested too deeply"),
        ("1" * 2001, "too many digits"),
        ("1e999999999", "too many digits"),
        ("1e-999999999", "too many digits"),
        ("1e99999999999999999999999", "malformed"),
        (b"\xff\xfe\xfd", "malformed"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_text_that_is_no_proof_is_rejected(text, why):
    with pytest.raises(checker.RejectedError, match=why):
        checker.check(text)


def test_the_limits(monkeypatch):
    interval, node = [{"function": X, "lower": 0, "upper": 1}], leaf(([1], [1], 1))
    for _ in range(checker.MAX_DEPTH + 1):
        node = {"split": X, "above": node, "below": leaf(([1], [1], 1))}
    assert "deeper than 100" in reason(maximum(interval, X, 1, [], node))
    assert "degree" in reason(maximum(interval, X, 1, [], leaf(([0] * 17, [1], 1))))
    assert "short list" in reason(maximum(interval, [[1, [0] * 17]], 1, [], NOTHING))
    coprime = leaf(*(([], [1], 10**1500 + k) for k in range(40)))
    assert "too many digits" in reason(maximum(interval, X, 1, [], coprime))
    for limit, name, why in (
        ("BYTES", "arc", "bytes"),
        ("PAIRS", "arc", "too many terms"),
        ("PAIRS", "polytope", "too many vertices"),
        ("VERTICES", "targets", "corners"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(checker, f"MAX_{limit}", 3)
            assert why in reason(PROOFS[name])


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "1/0", "-1/3", "zero"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["rows", "over", "split", "vertices", "reach"]), inner)
    ),
    max_leaves=4,
)


def scaled(factor):
    def change(value):
        if isinstance(value, list):
            return list(map(change, value))
        if isinstance(value, str) and "/" in value:
            return "{}/{}".format(*(Fraction(value) * factor).as_integer_ratio())
        return type(value)(value * factor) if type(value) in (int, float) else value

    return change


FACTORS = [Fraction(a) for a in ("0", "-1", "1/2", "2", "99999/100000", "100001/100000")]
CHANGES = st.one_of(
    st.sampled_from(FACTORS).map(scaled),
    st.sampled_from([lambda v: ..., lambda v: v * 2 if isinstance(v, list) else v]),
    JUNK.map(lambda junk: lambda _: junk),
)
PLACES = {name: list(places(document))[1:] for name, document in PROOFS.items()}


@settings(max_examples=1500, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(PROOFS)), st.data())
def test_no_change_to_the_evidence_proves_a_false_claim(name, data):
    document = data.draw(st.sampled_from(false_claims(PROOFS[name])))
    depth = data.draw(st.integers(2, 9))
    paths = [path for path in PLACES[name] if path[0] == "evidence" and len(path) <= depth]
    path = data.draw(st.sampled_from(paths))
    assert pm.check(changed(document, path, data.draw(CHANGES))).verdict == "rejected"


def tau_of_three_arms(problem, zeta):
    """τ* by a search over the weights, which shares no code with the package."""
    x, theta = (
        np.array([[float(Fraction(a)) for a in row] for row in rows]).reshape(len(rows), 2)
        for rows in (problem["arms"][0]["points"], [problem["theta"]])
    )
    features = [np.prod(x[:, m], axis=1) for m in problem["features"]]
    best = np.argmin(np.abs(x - [float(Fraction(a)) for a in zeta]).sum(axis=1))
    phi = np.column_stack(features)
    delta = (phi[best] - phi)[(phi != phi[best]).any(axis=1)]
    gaps = float(Fraction(problem["epsilon"])) + delta @ theta[0] * (-1) ** (
        problem["goal"] == "minimize"
    )
    assert gaps.min() > 0
    y, rng = delta / gaps[:, None], np.random.default_rng(0)
    weights = np.full(len(x), 1 / len(x))
    for spread in 0.8 ** np.arange(60.0):
        trials = np.vstack([weights, np.abs(weights + spread * rng.normal(size=(300, len(x))))])
        trials /= trials.sum(axis=1, keepdims=True)
        inverses = np.linalg.inv(np.einsum("tk,ki,kj->tij", trials, phi, phi))
        values = np.einsum("ci,tij,cj->tc", y, inverses, y).max(axis=1)
        weights = trials[np.argmin(values)]
    return values.min()


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from([p for p in PLACES["finite"] if p[0] != "evidence"]), CHANGES)
def test_whatever_is_proved_of_a_changed_problem_is_true(path, change):
    document = changed(PROOFS["finite"], path, change)
    if pm.check(document).verdict == "proved":
        claim = document["claim"]
        tau = tau_of_three_arms(document["problem"], PROOFS["finite"]["claim"]["zeta"])
        assert Fraction(claim["lower"]) <= tau <= Fraction(claim["upper"]) * (1 + 1e-5)


def test_an_old_python_is_not_taken_for_a_rejection():
    ast.parse(SOURCE.read_text("utf-8"), feature_version=(3, 8))
    code = f"import runpy, sys; sys.hexversion = 0x03090000; runpy.run_path({str(SOURCE)!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, b"Python 3.11" in done.stdout) == (2, True)
