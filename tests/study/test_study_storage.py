"""Nothing is lost: kills, rivals, foreign files, and stored studies that must always open."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from laboratory import GRID, PROBLEM, create, exported, measured, save, states, truth

import pmca_sdp as pm
from pmca_sdp.study import storage

HERE = Path(__file__).parent

#: Forks one process for each SQL statement of an action, which is killed just before it. The cache
#: is so small that uncommitted pages reach the file, as they do in a large change.
KILLER = """
import os, shutil, signal, sqlite3, sys
import pmca_sdp as pm
from laboratory import PROBLEM

folder, connect = sys.argv[1], sqlite3.connect
smaller = pm.load_problem(PROBLEM | {"arms": PROBLEM["arms"] | {"lower": [160, 10]}})
actions = {
    "tell": lambda path: pm.Study.open(path).tell(f"{folder}/table.csv"),
    "withdraw": lambda path: pm.Study.open(path).withdraw(1, 2),
    "upgrade1": lambda path: pm.Study.open(path).withdraw(1),
    "upgrade2": lambda path: pm.Study.open(path).withdraw(1),
    "amend": lambda path: pm.Study.open(path).amend(smaller, drop_outside=True),
    "create": lambda path: pm.Study.create(path, PROBLEM),
}
actions["create"](f"{folder}/warm.db")
actions["amend"](shutil.copy(f"{folder}/study.db", f"{folder}/warmer.db"))

def die_at(step):
    def trace(statement):
        nonlocal step
        if (step := step - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced

for name, action in actions.items():
    for step in range(200):
        path = f"{folder}/{name}-{step:03}.db"
        if name != "create":
            old = f"format-{name[-1]}.db"
            shutil.copy(old if "upgrade" in name else f"{folder}/study.db", path)
        if (child := os.fork()) == 0:
            die_at(step)
            action(path)
            os._exit(0)
        if (status := os.waitpid(child, 0)[1]) == 0:
            break
        assert os.WTERMSIG(status) == signal.SIGKILL
"""

#: Tells batches of five rows, once it is given the word, and reports each that it has stored.
WRITER = """
import sys
import pmca_sdp as pm

study, time, batches = pm.Study.open(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
print("ready", flush=True)
sys.stdin.readline()
for batch in range(batches):
    study.tell([{"temp": 150, "time": time, "yield": 5 * batch + k + 0.001} for k in range(5)])
    print(batch, flush=True)
"""


#: Forks while a thread is inside a transaction. Then child and parent each tell a run.
FORKER = """
import os, signal, sys, threading
import pmca_sdp as pm

study, inside, forking = pm.Study.open(sys.argv[1]), threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)

def read():
    with study._store.transaction():
        inside.set()
        forking.wait()

threading.Thread(target=read).start()
inside.wait()
child = os.fork()
signal.alarm(60)
study.tell({"temp": 150, "time": 10, "yield": 2.5 if child else 1.5})
sys.exit(child and os.waitpid(child, 0)[1] != 0)
"""


def writer(path, time, batches):
    command = [sys.executable, "-c", WRITER, str(path), str(time), str(batches)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_before_any_statement_leaves_all_or_nothing(tmp_path):
    study = create(tmp_path)
    study.tell(measured(GRID))
    save(tmp_path / "table.csv", [row | {"note": "x" * 20_000} for row in measured(GRID, seed=1)])
    subprocess.run([sys.executable, "-c", KILLER, str(tmp_path)], cwd=HERE, check=True)
    original = (tmp_path / "study.db").read_bytes()
    assert any(path.read_bytes() != original for path in sorted(tmp_path.glob("tell-*.db"))[:-1])
    assert list(tmp_path.glob("tell-*.db-journal"))
    for action, out, done in (("tell", 0, 18), ("withdraw", 2, 7), ("amend", 3, 6)):
        *killed, finished = sorted(tmp_path.glob(f"{action}-*.db"))
        assert len(killed) > 10
        assert all(pm.Study.open(path).export() == study.export() for path in killed)
        assert pm.Study.open(killed[-1]).problem.to_dict() == study.problem.to_dict()
        assert states(pm.Study.open(finished)) == ["withdrawn"] * out + ["done"] * done
        assert len(pm.Study.open(killed[-1]).tell(tmp_path / "table.csv").added) == 9
    for old in (1, 2):
        *killed, upgraded = sorted(tmp_path.glob(f"upgrade{old}-*.db"))
        for path in killed:
            pm.Study.open(path)
            assert path.read_bytes() == (HERE / f"format-{old}.db").read_bytes()
        assert len(killed) > 15
        assert execute(upgraded, "PRAGMA user_version") == [(3,)]
        before, after = (exported(pm.Study.open(path)) for path in (killed[0], upgraded))
        assert after == [before[0] | {"run_status": "withdrawn"}, *before[1:]]
    created = sorted(tmp_path.glob("create-*.db"))
    assert created[0].name != "create-000.db"
    assert all(exported(pm.Study.open(path)) == [] for path in created)


def test_two_at_once_both_land_and_a_kill_loses_nothing_that_was_confirmed(tmp_path):
    study = create(tmp_path)
    path = tmp_path / "study.db"
    with writer(path, 10, 25) as first, writer(path, 40, 10**6) as second:
        try:
            assert first.stdout.readline().strip() == second.stdout.readline().strip() == b"ready"
            first.stdin.write(b"\n")
            second.stdin.write(b"\n")
            confirmed = len([second.stdout.readline() for _ in range(25)])
        finally:
            second.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        confirmed += len(second.stdout.read().split())
        assert first.wait() == 0
    times = [row["time"] for row in exported(study)]
    assert times.count("10") == 125
    assert times.count("40") in (5 * confirmed, 5 * confirmed + 5)


def test_threads_that_tell_one_table_add_it_once(tmp_path):
    study = create(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(study.tell, [measured(GRID)] * 4))
    assert sorted(len(receipt.added) for receipt in receipts) == [0, 0, 0, 9]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_a_thread_reads_can_use_the_study(tmp_path):
    study = create(tmp_path)
    subprocess.run([sys.executable, "-c", FORKER, str(tmp_path / "study.db")], check=True)
    assert sorted(row["yield"] for row in exported(study)) == ["1.5", "2.5"]


def newer(path):
    pm.Study.create(path, PROBLEM)
    execute(path, "PRAGMA user_version = 4")


def other_database(path):
    execute(path, "PRAGMA journal_mode = WAL")
    execute(path, "CREATE TABLE entries (x)")


def truncated(path):
    pm.Study.create(path, PROBLEM)
    os.truncate(path, 5000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Path.touch, "is not a study"),
        (lambda path: path.write_text("temp,time,yield\n150,10,70\n"), "is not a study"),
        (other_database, "is not a study"),
        (newer, "format 4, from a newer version"),
        (truncated, "damaged"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, make, message):
    make(path := tmp_path / "file.db")
    before = contents(tmp_path)
    with pytest.raises(pm.InputError, match=message):
        pm.Study.open(path)
    with pytest.raises(pm.InputError, match="already exists"):
        pm.Study.create(path, PROBLEM)
    assert contents(tmp_path) == before


def test_missing_places_are_named_and_nothing_is_created(tmp_path):
    with pytest.raises(pm.InputError, match="no such study"):
        pm.Study.open(tmp_path / "none.db")
    with pytest.raises(pm.InputError, match="is not a study"):
        pm.Study.open(tmp_path)
    with pytest.raises(pm.InputError, match="cannot be created: no such file"):
        create(tmp_path / "missing")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("ending", ["journal", "wal", "shm"])
def test_a_new_study_is_not_put_beside_an_old_journal(tmp_path, ending):
    (tmp_path / f"study.db-{ending}").write_bytes(b"pages of another study")
    with pytest.raises(pm.InputError, match=f"-{ending}: belongs to an earlier study"):
        create(tmp_path)
    assert list(contents(tmp_path)) == [f"study.db-{ending}"]


def test_a_log_feeds_only_the_study_that_keeps_one(tmp_path):
    logged, other = create(tmp_path), create(tmp_path, "other.db")
    with closing(sqlite3.connect(tmp_path / "study.db", isolation_level=None)) as browser:
        browser.execute("PRAGMA journal_mode = WAL")
        browser.execute("SELECT * FROM entries").fetchall()
        logged.tell(measured(GRID))
        shutil.copy(tmp_path / "study.db-wal", tmp_path / "other.db-wal")
        assert states(logged) == ["done"] * 9
    with pytest.raises(pm.InputError, match="-wal: belongs to an earlier study"):
        other.export()


@pytest.mark.filterwarnings("ignore:.*as_uri:DeprecationWarning")
def test_a_windows_share_gets_an_address_without_a_host():
    assert storage._uri(PureWindowsPath(r"\\lab\data\run 1.db")) == "file:////lab/data/run%201.db"
    assert storage._uri(PureWindowsPath(r"C:\data\s.db")) == "file:///C:/data/s.db"


def test_a_drive_without_hard_links_still_takes_a_study(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert create(tmp_path, "run #1?%20é.db").status().runs == 0
    assert list(contents(tmp_path)) == ["run #1?%20é.db"]


def test_a_read_only_study_can_be_read_but_not_changed(tmp_path):
    study = create(tmp_path)
    study.tell(measured(GRID))
    (tmp_path / "study.db").chmod(0o444)
    before = contents(tmp_path)
    assert study.status().runs == len(exported(study)) == 9
    for change in (
        lambda: study.tell(measured(GRID, seed=1)),
        lambda: study.ask(sheet=tmp_path / "runs.csv"),
        lambda: study.withdraw(1),
    ):
        with pytest.raises(pm.InputError, match="read-only"):
            change()
    assert contents(tmp_path) == before


def test_a_study_that_another_program_holds_says_so(tmp_path, monkeypatch):
    study = create(tmp_path)
    monkeypatch.setattr(storage, "PATIENCE", 0.01)
    with closing(sqlite3.connect(tmp_path / "study.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(pm.InputError, match="another program has held it"):
            study.tell(measured(GRID))


def test_an_open_study_notices_that_its_file_is_now_another(tmp_path):
    study = create(tmp_path)
    (tmp_path / "study.db").unlink()
    create(tmp_path, epsilon=2.0)
    with pytest.raises(pm.InputError, match="now another study"):
        study.tell(measured(GRID))


def test_a_damaged_run_is_reported(tmp_path):
    study = create(tmp_path)
    study.tell(measured(GRID))
    execute(tmp_path / "study.db", "UPDATE entries SET setting = '[1]' WHERE run = 4")
    with pytest.raises(pm.InputError, match=r"is damaged.*run 4"):
        study.status()


def test_a_correction_keeps_what_it_replaced(tmp_path):
    study = create(tmp_path)
    study.tell({"run": 1, "temp": 150, "time": 10, "yield": 7.5})
    study.tell({"run": 1, "yield": 75}, replace=True)
    assert execute(tmp_path / "study.db", "SELECT response FROM entries") == [(7.5,), (75.0,)]


def test_a_study_of_format_1_is_read_as_it_is_and_upgraded_by_its_first_change(tmp_path):
    path = Path(shutil.copy(HERE / "format-1.db", tmp_path))
    study, before = pm.Study.open(path), contents(tmp_path)
    entries = execute(path, "SELECT * FROM entries")
    path.chmod(0o444)
    assert (study.status().runs, len(exported(study))) == (17, 21)
    path.chmod(0o644)
    assert study.tell(HERE / "format-1.csv").added == ()
    with pytest.raises(pm.InputError, match="--replace"):
        study.tell({"run": 1, "yield": 50.5})
    assert contents(tmp_path) == before
    study.withdraw(21)
    assert execute(path, "PRAGMA user_version") == [(3,)]
    assert [row[:-3] for row in execute(path, "SELECT * FROM entries")[:-1]] == entries


@pytest.mark.parametrize("name", ["format-1", "format-2"])
@pytest.mark.parametrize("numbers", [True, False])
def test_a_stored_study_knows_the_tables_that_it_was_told(tmp_path, name, numbers):
    study = pm.Study.open(shutil.copy(HERE / f"{name}.db", tmp_path))
    assert study.export() == (HERE / f"{name}.csv").read_text(encoding="utf-8")
    study.withdraw(21)
    before, keys = study.export(), ("day", "temp", "time", "yield")
    rows = [
        {key: row[key] for key in keys} | {"run": (row["run_as_told"] or row["run"]) * numbers}
        for row in exported(study)
    ]
    sheet, pilot = rows[:12], rows[12:18]
    assert study.tell(sheet[::-1]).repeated == tuple(range(1, 13))
    assert study.tell(pilot[::-1]).repeated == tuple(range(13, 19))
    assert study.export() == before
    pilot[4]["yield"] = 70.5
    assert study.tell(pilot, replace=True).replaced == (17,)


def test_a_study_of_format_2_remembers_its_percentages(tmp_path):
    study = pm.Study.open(shutil.copy(HERE / "format-2.db", tmp_path))
    assert "as before in this study" in study.tell({"run": 19, "yield": "79.1%"}).warnings[0]
    assert exported(study)[18]["yield"] == "79.1"


def test_a_study_of_format_1_still_opens_and_goes_on(tmp_path):
    study = pm.Study.open(shutil.copy(HERE / "format-1.db", tmp_path))
    assert study.export() == (HERE / "format-1.csv").read_text(encoding="utf-8")
    status = study.status()
    assert (status.runs, status.pending, study.problem.block) == (17, 3, "day")
    assert truth(**status.best) > 79.5
    assert study.tell({"run": 19, "yield": 79.1}).added == (19,)
    assert study.ask(2).runs == (22, 23)


def test_an_upgraded_study_has_the_tables_of_a_new_one(tmp_path):
    def tables(study):
        with closing(sqlite3.connect(study._store.path)) as file:
            names = [name for (name,) in file.execute("SELECT name FROM sqlite_master")]
            columns = {
                name: file.execute(f"PRAGMA table_info({name})").fetchall() for name in names
            }
            return columns, file.execute("PRAGMA user_version").fetchall()

    old = pm.Study.open(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))
    new = pm.Study.create(tmp_path / "new.db", old.problem)
    assert tables(old) != tables(new)
    old.ask(1)
    assert tables(old) == tables(new)
