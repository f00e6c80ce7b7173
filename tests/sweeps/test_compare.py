"""`pm.compare`, which the command is a layer over."""

import csv
import json
import threading

import pytest

import pmca_sdp as pm
from pmca_sdp.cli.app import run

SMALL = {"seeds": 2, "rounds": 20}


def chase(state):
    return state.challenger if state.round % 2 else state.zeta


def every(period):
    return lambda state: state.challenger if state.round % period else state.zeta


def test_it_gives_what_the_command_does_and_shares_its_folder(tmp_path, capsys):
    table = pm.compare("arc", ["pmca", "mvr"], **SMALL, out=tmp_path)
    with open(tmp_path / "results.csv", newline="") as file:
        stored = list(csv.DictReader(file))
    assert [float(row["ratio"]) for row in stored] == [row["ratio"] for row in table.rows]
    assert list(stored[0]) == list(table.rows[0])
    line = f"simulate arc --policy pmca --policy mvr --seeds 2 --rounds 20 --json --out {tmp_path}"
    assert run(line.split()) == 0
    assert json.loads(capsys.readouterr().out) == table.to_dict() | {"reused": 4}


def test_objects_and_functions_run_the_same_on_workers():
    problem = pm.load_problem("arc").to_dict()
    policies = {"mine": every(3), "wary": pm.PMCA(alpha=0.5), "plain": "mvr"}
    here, there = (pm.compare(problem, policies, **SMALL, jobs=jobs) for jobs in (1, 2))
    assert here.rows == there.rows
    assert [(row["problem"], row["policy"]) for row in here.summary] == [
        ("problem 1", name) for name in policies
    ]
    alone = pm.simulate(problem, policy=every(3), rounds=20, seed=1)
    assert [row["gamma"] for row in here.rows if row["policy"] == "mine"][-1] == alone.gamma[-1]


def test_a_folder_knows_when_a_policy_has_changed(tmp_path):
    first = {"mine": every(3), "wary": pm.PMCA(alpha=0.5), "plain": "mvr"}
    pm.compare("arc", first, **SMALL, out=tmp_path)
    again = {"mine": every(3), "wary": pm.PMCA(alpha=0.5), "plain": "mvr"}
    assert pm.compare("arc", again, **SMALL, out=tmp_path).to_dict()["reused"] == 6
    for changed in ({"mine": every(4)}, {"mine": chase}, {"wary": pm.PMCA()}, {"plain": "uniform"}):
        with pytest.raises(pm.InputError, match="has been edited"):
            pm.compare("arc", first | changed, **SMALL, out=tmp_path)


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        ([every(2), every(3)], {}, "a dict that names each"),
        ([3], {}, "has no method `start"),
        ([None], {}, "has no method `start"),
        ([], {}, "at least one"),
        ("mvr", {"jobs": 2, "scheduler": "x"}, "not both"),
        (lambda state, lock=threading.Lock(): state.zeta, {"jobs": 2}, "cannot be sent"),  # noqa: B008
    ],
)
def test_bad_input_names_its_cause(policies, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.compare("arc", policies, **SMALL, **options)


class Mine:
    """Uniform sampling from a list, which notes the problems that it is given."""

    seen = ()

    def start(self, problem, rng):
        self.points, self.rng = problem.arms.points, rng
        self.seen += (problem,)
        return self

    def ask(self, state):
        return self.points[self.rng.integers(len(self.points))]


def test_every_policy_is_scored_on_the_runs_that_it_made():
    policies = {"theirs": "uniform", "mine": Mine()}
    table = pm.compare("finite", policies, seeds=1, rounds=40)
    for name, policy in policies.items():
        runs = pm.simulate("finite", policy=policy, rounds=40, seed=0).points
        last = [row for row in table.rows if row["policy"] == name][-1]
        assert last["gamma"] == pytest.approx(pm.evaluate("finite", runs).upper, rel=1e-5)


@pytest.mark.parametrize("truth", [{"theta": [1, 2]}, {"reward": "x1 + 2*x2"}])
def test_no_policy_is_handed_the_true_theta(truth):
    arms, policy = {"kind": "finite", "points": [[1, 0], [0, 1]]}, Mine()
    pm.simulate({"epsilon": 0.1, "arms": arms} | truth, policy=policy, rounds=3)
    (problem,) = policy.seen
    assert problem.theta is None
    assert not problem.to_dict().keys() & {"theta", "reward"}
