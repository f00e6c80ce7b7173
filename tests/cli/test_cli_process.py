"""What only a real process shows: start-up, encodings, pipes, terminals and signals."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import pytest

import pmca_sdp as pm

pty = pytest.importorskip("pty")

PMCA = [sys.executable, "-m", "pmca_sdp"]
# Only a hung process waits this long.
PATIENCE = 120

BUSY_IN_SCS = """
import numpy as np, scipy.sparse, scs
from pmca_sdp.cli.progress import watched
from pmca_sdp.problem.monitor import interrupt
from pmca_sdp.problem.options import Options

def work():
    rng, settings = np.random.default_rng(0), Options.start(time_limit=None)
    A = rng.standard_normal((300, 100))
    data = {"A": scipy.sparse.csc_matrix(A), "b": rng.random(300), "c": -A.T @ rng.random(300)}
    solver = scs.SCS(data, {"l": 300}, eps_abs=0, eps_rel=0, max_iters=10**9, verbose=False)
    settings.report("solving", 0.5)
    while not settings.expired:
        if solver.solve(warm_start=False)["info"]["status_val"] == scs.SIGINT:
            interrupt()
    return "ended"

print(watched(work, 1e-6))
"""
DEAF = """
import threading
from pmca_sdp.cli.progress import watched
watched(threading.Event().wait, 1e-6)
"""
PRESSED_AT_ONCE = """
import os, signal, threading, time
from pmca_sdp.cli.interrupts import heard
from pmca_sdp.problem.monitor import Monitor

def pressed(count):
    # The system may give a signal to any thread.
    if count == 1:
        signal.pthread_kill(worker, signal.SIGINT)

def work():
    global worker
    worker = threading.get_ident()
    time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()

heard(work, Monitor(), pressed)
"""


def finished(command, **environment):
    return subprocess.run(
        command, capture_output=True, env=os.environ | environment, timeout=PATIENCE
    )


@contextmanager
def on_terminal(command, stream, **environment):
    """A process with one stream on a terminal, and a function that reads that up to some text."""
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: theirs}

    def read_until(text):
        # A progress bar never falls silent, so the patience is for the whole wait.
        seen, deadline = b"", time.monotonic() + PATIENCE
        while text not in seen:
            assert time.monotonic() < deadline, seen[-500:]
            assert select.select([ours], [], [], PATIENCE)[0], seen
            seen += (more := os.read(ours, 1 << 16))
            assert more, seen
        return seen.decode()

    # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"} | environment
    with subprocess.Popen(command, env=environment, **streams) as process:
        signal.signal(signal.SIGINT, previous)
        os.close(theirs)
        try:
            yield process, read_until
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            os.close(ours)


def test_help_and_version_import_nothing_heavy():
    done = finished([sys.executable, "-X", "importtime", "-m", "pmca_sdp", "--help"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert b"solve" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "numba", "matplotlib", "rich", "scipy", "cvxpy"}
    script = Path(sys.executable).with_name("pmca")
    assert finished([script, "--version"]).stdout.decode() == f"pmca {version('pmca-sdp')}\n"


def test_an_ascii_locale_gets_words_for_letters_and_whole_files():
    solved = finished([*PMCA, "solve", "arc"], PYTHONIOENCODING="ascii")
    assert (solved.returncode, solved.stderr) == (0, b"")
    assert re.search(r"tau\* +in \[71\.97\d+, 71\.97\d+\]", solved.stdout.decode("ascii"))
    assert "π" in finished([*PMCA, "examples", "arc"], PYTHONIOENCODING="ascii").stdout.decode()
    refused = finished([*PMCA, "examples", "温度"], PYTHONIOENCODING="ascii")
    assert (refused.returncode, refused.stdout) == (2, b"")
    assert refused.stderr.startswith(b"Error: \\u6e29")


def test_a_closed_pipe_loses_no_file_and_no_status(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PMCA, "solve", "arc", "--out", tmp_path / "r.json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert pm.load_result(tmp_path / "r.json").status == "optimal"


def test_a_narrow_terminal_cuts_no_number():
    command = [*PMCA, "solve", "sphere", "--runs", "3", "--sheet", os.devnull]
    with on_terminal(command, "stdout", COLUMNS="24") as (process, read_until):
        text = read_until(os.devnull.encode())
        assert process.wait(PATIENCE) == 0
    assert "…" not in text
    assert text.count("weight") == 3


def test_ctrl_c_returns_a_valid_interval(tmp_path):
    arms = {"kind": "box", "lower": [-1] * 7, "upper": [1] * 7, "features": "quadratic"}
    reward = "".join(f"-(x{k} - 0.{k})^2" for k in range(1, 8))
    (tmp_path / "p.json").write_text(json.dumps({"epsilon": 0.1, "reward": reward, "arms": arms}))
    command = [*PMCA, "solve", tmp_path / "p.json", "--json", "--tol=1e-14", "--time-limit=inf"]
    with on_terminal(command, "stderr") as (process, read_until):
        read_until(b"gap ")
        process.send_signal(signal.SIGINT)
        read_until(b"Interrupted")
        printed = process.communicate(timeout=PATIENCE)[0]
    result = pm.load_result(json.loads(printed))
    assert (process.returncode, result.status) == (0, "bounded")
    assert pm.verify(result, time_limit=2).verdict != "refuted"


def test_ctrl_c_is_heard_while_scs_holds_the_handler():
    with on_terminal([sys.executable, "-c", BUSY_IN_SCS], "stderr") as (process, read_until):
        read_until(b"gap ")
        read_until(b"gap ")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0] == b"ended\n"


def test_a_second_ctrl_c_aborts():
    with on_terminal([sys.executable, "-c", DEAF], "stderr") as (process, read_until):
        read_until(b"preparing")
        process.send_signal(signal.SIGINT)
        read_until(b"Interrupted")
        process.send_signal(signal.SIGINT)
        read_until(b"Aborted")
        assert process.wait(PATIENCE) == 130


def test_a_second_ctrl_c_is_heard_while_the_first_is_announced():
    with on_terminal([sys.executable, "-c", PRESSED_AT_ONCE], "stderr") as (process, read_until):
        read_until(b"Aborted")
        assert process.wait(PATIENCE) == 130
