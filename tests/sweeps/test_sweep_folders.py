"""A folder is reused by its own sweep and its extensions, and by no other."""

import json
from pathlib import Path

import filelock
import pytest

import pmca_sdp as pm
from pmca_sdp.formats.problem import catalogue
from pmca_sdp.sweeps.plan import make_plan
from pmca_sdp.sweeps.store import open_store

pytestmark = pytest.mark.usefixtures("no_plots")

FIRST = "p.toml --policy mine:Angles --rounds 25 --seeds 2 --out a"


@pytest.fixture
def first(simulate, contents, no_plots):
    Path("p.toml").write_text(catalogue.text("arc"))
    assert simulate(FIRST).status == 0
    return contents("a")


def performed():
    return Path("log").read_text().split()


def replace_in(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_a_finished_sweep_runs_nothing_again(simulate, contents, first):
    replace_in("p.toml", "# in radians", "# a comment changes nothing")
    assert "Reusing 2 of 2 runs" in simulate(FIRST).err
    assert len(performed()) == 2
    assert contents("a") == first


def test_a_grown_sweep_reuses_its_runs_and_equals_a_fresh_one(simulate, contents, first):
    grown = "sphere p.toml --policy mvr --rounds 25 --seeds 1 --json"
    assert simulate(f"{grown} --out a").report["reused"] == 0
    assert simulate(f"{grown} --out a --seeds 3").report["reused"] == 2
    simulate(f"{grown} --out b --seeds 3")
    assert contents("a")["results.csv"] == contents("b")["results.csv"]


def test_more_seeds_run_only_the_new_ones(simulate, first):
    assert simulate(f"{FIRST} --seeds 5 --json").report["reused"] == 2
    assert len(performed()) == len(set(performed())) == 5


def test_fewer_seeds_keep_the_other_runs_and_say_so(simulate, contents, first):
    assert "left out of the table" in simulate(f"{FIRST} --seeds 1").err
    simulate(FIRST)
    assert len(performed()) == 2
    assert contents("a") == first


@pytest.mark.parametrize(
    ("line", "edit", "message"),
    [
        (f"{FIRST} --rounds 26", None, "rounds = 25, not 26"),
        (f"{FIRST} --delta 0.1", None, "delta = none, not 0.1"),
        (FIRST.replace("p.toml", "arc"), None, "runs of the problem p, which this one lacks"),
        (FIRST, ("p.toml", "epsilon = 0.01", "epsilon = 0.02"), "p has changed in epsilon"),
        (FIRST, ("mine.py", "1.8", "1.7"), "mine:Angles has been edited"),
        (FIRST, ("a/sweep.json", '"format": 3', '"format": 4'), "format: 4 is newer"),
        (FIRST, ("a/sweep.json", '"policies"', '"other"'), "is damaged"),
    ],
)
def test_another_sweep_is_refused_and_changes_nothing(
    simulate, contents, first, line, edit, message
):
    if edit:
        replace_in(*edit)
    before, done = contents("a"), simulate(line)
    assert done.status == 2
    assert message in done.err
    assert contents("a") == before


def test_a_users_own_table_is_not_written_over(simulate, contents):
    Path("a").mkdir()
    Path("a/results.csv").write_text("precious")
    assert "holds `results.csv` but no sweep.json" in simulate("arc --out a").err
    assert contents("a") == {"results.csv": b"precious"}


@pytest.mark.parametrize("damage", ["{", '{"format": 1}', "the other seed's"])
def test_a_damaged_run_is_named_and_can_be_made_again(simulate, contents, first, damage):
    zero, one = sorted(Path("a/runs").glob("*/*.json"))
    one.write_text(damage if damage.startswith("{") else zero.read_text())
    done = simulate(FIRST)
    assert done.status == 2
    assert str(one) in done.err
    one.unlink()
    assert simulate(FIRST).status == 0
    assert contents("a") == first


def test_a_failing_policy_loses_nothing_and_may_be_mended(simulate):
    line = "arc --policy mvr --policy mine:Broken --rounds 10 --seeds 2 --out a --json"
    assert simulate(line).status == 2
    replace_in("mine.py", "1 / 0", "[1, 0]")
    assert simulate(line).report["reused"] == 1


def test_stored_files_are_strict_json_with_a_format(first):
    def refuse(constant):
        raise AssertionError(constant)

    stored = [json.loads(v, parse_constant=refuse) for k, v in first.items() if k.endswith(".json")]
    assert [table["format"] for table in stored] == [3, 3, 3]


def test_two_sweeps_cannot_share_a_folder(folder):
    pytest.importorskip("fcntl")
    plan = make_plan(["arc"], ["mvr"], rounds=5, seeds=1)
    with (
        open_store(folder / "a", plan),
        pytest.raises(pm.InputError, match="another sweep is running"),
        open_store(folder / "a", plan),
    ):
        pass


@pytest.mark.parametrize("error", [NotImplementedError(), filelock.Timeout("lock")])
def test_a_lock_that_cannot_be_taken_is_named(simulate, monkeypatch, error):
    def acquire(*given, **options):
        raise error

    monkeypatch.setattr(filelock.FileLock, "acquire", acquire)
    answer = simulate("arc --rounds 10 --seeds 1 --out a")
    assert answer.status == 2
    assert str(Path("a", ".lock")) in answer.err
