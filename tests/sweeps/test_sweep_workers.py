"""Real processes and a real cluster: the same bytes from each, and interruptions."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

import pmca_sdp as pm
from pmca_sdp.problem.monitor import Monitor, monitored
from pmca_sdp.sweeps import cluster
from pmca_sdp.sweeps.plan import make_plan
from pmca_sdp.sweeps.sweep import sweep
from pmca_sdp.sweeps.workers import IN_PROCESS, local_workers

# Only a hung process waits this long.
PATIENCE = 300
ANGLES = "arc --policy mine:Angles --rounds 25 --seeds 6"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(out):
    return len(list(Path(out).glob("runs/*/*.json")))


@contextmanager
def started(line):
    """The command in a process group of its own, as a shell would start it."""
    # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-m", "pmca_sdp", "simulate", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        signal.signal(signal.SIGINT, previous)
        try:
            yield process
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def test_every_kind_of_worker_gives_the_same_folder(simulate, contents):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(Path("dask").resolve()),
    ) as local:
        line = "arc lens --policy pmca --policy mine:slow --rounds 25 --seeds 2"
        remote = f"--scheduler {local.scheduler_address}"
        for out, workers in {"one": "", "two": "--jobs 2", "cluster": remote}.items():
            assert simulate(f"{line} {workers} --out {out}").status == 0
        assert len(contents("one")) == 8 + 4
        assert contents("one") == contents("two") == contents("cluster")

        # The same workers see an edited policy afresh, and it checks their BLAS threads.
        before = simulate(f"{ANGLES} {remote} --json").report
        Path("mine.py").write_text(Path("mine.py").read_text().replace("1.8", "0.9"))
        after = simulate(f"{ANGLES} {remote} --json").report
        assert before != after == simulate(f"{ANGLES} --json").report
        assert "ZeroDivisionError" in simulate(f"arc --policy mine:Broken {remote}").err

        # A cluster that goes away in mid-sweep costs none of the finished runs.
        with started(f"arc --policy pmca --seeds 10000 {remote} --out lost") as process:
            wait_for(lambda: process.poll() is not None or stored("lost") >= 3)
            local.close()
            _, err = process.communicate(timeout=PATIENCE)
    assert (process.returncode, err.count("\n")) == (2, 1), err
    assert err.startswith("Error: scheduler tcp:")
    assert stored("lost") >= 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(("jobs", "how"), [(1, "ctrl-c"), (2, "ctrl-c"), (2, "kill")])
def test_an_interrupted_sweep_loses_and_repeats_no_run(simulate, contents, folder, jobs, how):
    def performed():
        return Path("log").read_text().split()

    def settled():
        waiting = len(list(folder.glob("waiting-*")))
        return waiting == jobs and stored("a") == len(performed())

    Path("gate").touch()
    with started(f"{ANGLES} --jobs {jobs} --out a") as process:
        wait_for(lambda: process.poll() is not None or settled())
        if how == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        # The workers hold these pipes too, so this returns only once they have all ended.
        _, err = process.communicate(timeout=PATIENCE)
    if how == "ctrl-c":
        assert process.returncode == 130
        assert err == "Interrupted. The finished runs are in a; the same command resumes.\n"
    finished = len(performed())
    assert 3 <= finished < 6

    Path("gate").unlink()
    assert simulate(f"{ANGLES} --out a --json").report["reused"] == finished
    assert len(performed()) == len(set(performed())) == 6
    simulate(f"{ANGLES} --out b")
    assert contents("a") == contents("b")


def test_ctrl_c_waits_for_an_answer_to_be_kept():
    kept = []

    def keep(answer):
        monitor.interrupted = True
        kept.append(answer)

    with monitored(monitor := Monitor()), pytest.raises(KeyboardInterrupt):
        IN_PROCESS.run(abs, [-1, -2], keep)
    assert kept == [1]


def test_a_worker_that_dies_is_reported():
    with pytest.raises(pm.PmcaError, match="a worker process died"), local_workers(2) as workers:
        workers.run(os._exit, [1], print)


def test_a_worker_with_another_release_is_refused():
    plan = make_plan(["arc"], ["mvr"], rounds=5, seeds=1)
    with pytest.raises(pm.InputError, match="install the same release"):
        sweep(replace(plan, protocol=replace(plan.protocol, version="0.0")), IN_PROCESS)


def test_an_absent_scheduler_gets_a_message(simulate, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    # A port of our own, on which nothing listens.
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = simulate(f"arc --scheduler tcp://127.0.0.1:{unused.getsockname()[1]} --out a")
    assert done.status == 2
    assert "no Dask scheduler answered" in done.err
    assert "Traceback" not in done.err
    assert not Path("a").exists()


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port", "nonsense://127.0.0.1:1"])
def test_a_malformed_address_gets_a_message(simulate, address):
    pytest.importorskip("distributed")
    done = simulate(f"arc --scheduler={address}")
    assert done.status == 2
    assert "expected an address" in done.err


def test_a_missing_dask_says_how_to_install_it(simulate, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = simulate("arc --scheduler tcp://127.0.0.1:1")
    assert done.status == 2
    assert "dask[distributed]" in done.err
