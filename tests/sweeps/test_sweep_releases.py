"""Another release's folder opens whole, and its runs are never mixed with new ones in silence."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from pmca_sdp.problem.release import VERSION

pytestmark = pytest.mark.usefixtures("no_plots")

RELEASED = Path(__file__).parent.parent / "released"
STOPPED = "arc plane.toml --policy pmca --policy uniform --rounds 60 --delta 0.05 --out a --json"
PLAIN = "arc --policy uniform --rounds 10 --out a --json"


@pytest.fixture
def released(folder, contents):
    shutil.copytree(RELEASED / "sweep-1", "a")
    shutil.copy(RELEASED / "plane.toml", ".")
    return contents("a")


@pytest.fixture
def plain(simulate, contents, no_plots):
    """Two runs with no stopping rule, as if a later release had made them and signed neither."""
    simulate(f"{PLAIN} --seeds 2")
    for path in Path("a").glob("runs/*/*"):
        run = json.loads(path.read_text())
        del run["version"]
        path.write_text(json.dumps(run))
    manifest = Path("a/sweep.json")
    manifest.write_text(manifest.read_text().replace(f'"{VERSION}"', '"9.0.0"'))
    return contents("a")


def test_opening_names_the_release_and_changes_no_byte(simulate, contents, released):
    done = simulate(f"{STOPPED} --seeds 2")
    assert (done.report["reused"], done.report["version"]) == (8, "0.1.0")
    assert "made by pmca-sdp 0.1.0, and stopped by its `guarded` rule" in done.err
    assert contents("a") == released


def test_a_part_of_it_opens_too(simulate, released):
    assert simulate(f"{STOPPED} --seeds 1").report["reused"] == 4


@pytest.mark.parametrize("more", ["--seeds 3", "--seeds 2 --policy mvr", "--seeds 2 sphere"])
def test_runs_that_were_scored_another_way_get_no_new_ones(simulate, contents, released, more):
    done = simulate(f"{STOPPED} {more}")
    assert done.status == 2
    assert "scored by pmca-sdp 0.1.0" in done.err
    assert "the 4 missing cannot be added" in done.err
    assert contents("a") == released


def test_a_folder_with_no_runs_belongs_to_no_release(simulate, released):
    shutil.rmtree("a/runs")
    done = simulate(f"{STOPPED.replace('--policy pmca', '')} --seeds 1")
    assert done.report["version"] == VERSION
    assert json.loads(Path("a/sweep.json").read_text())["version"] == VERSION


def test_other_runs_are_extended_and_each_keeps_its_release(simulate, contents, plain):
    for reused in (2, 3):
        done = simulate(f"{PLAIN} --seeds 3")
        assert (done.report["reused"], done.report["version"]) == (reused, f"{VERSION}, 9.0.0")
        assert f"1 by {VERSION}, 2 by 9.0.0" in done.err
        with open("a/results.csv", newline="") as file:
            made = {(row["seed"], row["version"]) for row in csv.DictReader(file)}
        assert made == {("0", "9.0.0"), ("1", "9.0.0"), ("2", VERSION)}
    assert simulate(f"{PLAIN} --seeds 2").report["version"] == "9.0.0"
    assert contents("a").items() > plain.items()


def test_runs_that_another_release_stopped_get_no_new_ones(simulate, folder):
    simulate(f"{PLAIN} --delta 0.05 --seeds 1")
    manifest = Path("a/sweep.json")
    manifest.write_text(manifest.read_text().replace(f'"{VERSION}"', '"9.0.0"'))
    assert "stopped by pmca-sdp 9.0.0" in simulate(f"{PLAIN} --delta 0.05 --seeds 2").err
