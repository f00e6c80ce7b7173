"""Status 1 means "refuted", so no other failure may give it."""

import errno
import os
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest
import typer

from pmca_sdp.cli import paths
from pmca_sdp.cli.app import run

PMCA = [sys.executable, "-m", "pmca_sdp"]


class PanicException(BaseException):
    pass


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        *(ZeroDivisionError("τ"), EOFError("ran out"), ImportError("no scs"), OSError(5, "io")),
        *(PanicException(), typer.Abort(), SystemExit(1), SystemExit(0), SystemExit("text")),
    ],
    ids=repr,
)
def test_an_internal_error_has_its_own_status_and_asks_for_a_report(monkeypatch, capsys, error):
    monkeypatch.setattr("pmca_sdp.load_result", failing(error))
    assert run(["verify", "result.json", "--json"]) == 70
    out, err = capsys.readouterr()
    assert out == ""
    assert f"{type(error).__name__}" in err
    assert "lease report it" in err


@pytest.mark.parametrize(
    ("error", "status"), [(IndexError(), 70), (KeyboardInterrupt(), 130), (MemoryError(), 2)]
)
@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("solve arc", "pmca_sdp.solve"),
        ("simulate arc --seeds 1", "pmca_sdp.sweeps.runs.simulate"),
    ],
)
def test_a_failure_in_a_long_call_keeps_its_kind(monkeypatch, line, place, error, status):
    monkeypatch.setattr(place, failing(error))
    assert run(line.split()) == status


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_a_broken_installation_refutes_nothing(tmp_path, module):
    (tmp_path / f"{module}.py").write_text("raise ImportError('a library is missing')")
    done = subprocess.run([*PMCA, "verify", "r.json"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 70
    assert b"a library is missing" in done.stderr
    assert b"reinstalling" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
@pytest.mark.parametrize(
    ("line", "status"),
    [("verify --help", 141), ("verify --wrong", 141), ("--version", 0), ("examples no", 2)],
)
def test_a_closed_pipe_refutes_nothing(line, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PMCA, *line.split()], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == status


def test_an_output_folder_is_probed_without_tempfile_and_left_clean(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", failing(AssertionError("hangs on Windows")))
    paths.check_outputs({"--out": tmp_path / "result.json"}, [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("platform", "status"), [("win32", 141), ("linux", 70)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(monkeypatch, platform, status):
    monkeypatch.setattr(
        "pmca_sdp.cli.output.sys", SimpleNamespace(**vars(sys) | {"platform": platform})
    )
    monkeypatch.setattr("pmca_sdp.cli.app.app", failing(OSError(errno.EINVAL, "Invalid argument")))
    assert run(["--help"]) == status
