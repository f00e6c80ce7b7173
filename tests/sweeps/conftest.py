"""A working folder with a user's policies in it, and `pmca simulate` run there."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from pmca_sdp.cli.app import run

POLICIES = """
import os, pathlib, time
import numpy as np, threadpoolctl
import pmca_sdp as pm

slow = pm.PMCA(alpha=0.5)


class Angles:
    "Random angles on the arc. Each run that reaches its 20th round leaves a line in a log."

    def start(self, problem, rng):
        pools = threadpoolctl.threadpool_info()
        assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {1}
        assert not hasattr(self, "rng"), "this object has served another run"
        self.rng, self.name = rng, repr(rng.random())
        return self

    def ask(self, state):
        here = pathlib.Path(__file__).parent
        if state.round == 20:
            log, gate = here / "log", here / "gate"
            while gate.exists() and log.exists() and len(log.read_text().split()) >= 3:
                (here / f"waiting-{os.getpid()}").touch()
                time.sleep(0.02)
            with log.open("a") as file:
                file.write(self.name + "\\n")
        angle = self.rng.uniform(0, 1.8)
        return [np.cos(angle), np.sin(angle)]


shared = Angles()


class Chatty(Angles):
    def ask(self, state):
        print("thinking")
        return super().ask(state)


class Broken(Angles):
    def ask(self, state):
        return 1 / 0


class Needy(Angles):
    def __init__(self, size):
        pass
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the policies in mine.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(POLICIES)
    return tmp_path


@pytest.fixture
def simulate(folder, capsys):
    """Run the command in this process, and return its status and output."""

    def call(line):
        status = run(["simulate", *line.split()])
        out, err = capsys.readouterr()
        report = json.loads(out) if "--json" in line and status == 0 else None
        return SimpleNamespace(status=status, out=out, err=err, report=report)

    return call


@pytest.fixture
def contents():
    """Every file below a folder, by its relative path."""

    def read(name):
        files = (path for path in Path(name).rglob("*") if path.is_file())
        return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}

    return read


@pytest.fixture
def no_plots(monkeypatch):
    """Skip the drawing, which takes longer than a short sweep does."""
    monkeypatch.setattr("pmca_sdp.sweeps.figures.write_plots", lambda *given: {})
