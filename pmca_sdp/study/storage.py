"""A study's file: one SQLite database to which rows are only ever added.

Each change is one transaction, so it lands whole or not at all. A run's present state is its
latest entry, and the earlier entries keep whatever a correction replaced.
"""

import json
import math
import os
import secrets
import sqlite3
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pmca_sdp.formats.files import PathLike
from pmca_sdp.problem.errors import InputError
from pmca_sdp.study import migration
from pmca_sdp.study.records import Run

FORMAT = 3
#: SQLite's `application_id`, at bytes 68 to 71 of the file. Its `user_version` is the format.
_APPLICATION = b"PMCA"
_SQLITE = b"SQLite format 3\0"
#: How long to wait for another process to finish its change.
PATIENCE = 60.0

_SCHEMA = """
CREATE TABLE problem (json TEXT NOT NULL);
CREATE TABLE changes (id INTEGER PRIMARY KEY, action TEXT NOT NULL, time TEXT NOT NULL, file TEXT);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    change INTEGER NOT NULL REFERENCES changes (id),
    run INTEGER NOT NULL,
    setting TEXT NOT NULL,
    response REAL,
    block TEXT,
    withdrawn INTEGER NOT NULL,
    cells TEXT NOT NULL,
    told_in INTEGER REFERENCES changes (id),
    label TEXT,
    responses TEXT,
    joined INTEGER
);
CREATE TABLE percent (
    name TEXT NOT NULL,
    reading TEXT NOT NULL,
    change INTEGER NOT NULL REFERENCES changes (id)
);
"""
#: Made by the first amendment.
_AMENDMENTS = (
    "CREATE TABLE IF NOT EXISTS amendments (change INTEGER NOT NULL REFERENCES changes (id),"
    " json TEXT NOT NULL)"
)
_HISTORY = """
SELECT json, time, (
    SELECT count(DISTINCT run) FROM entries
    WHERE (response IS NOT NULL OR responses != '{}') AND change < changes.id
) FROM amendments JOIN changes ON changes.id = change ORDER BY change
"""
_NEXT_CHANGE = "SELECT ifnull(max(id), 0) + 1 FROM changes"
_LATEST = """
SELECT run, setting, response, responses, block, withdrawn, cells, told_in, label, joined,
    changes.id
FROM (SELECT max(id) AS latest, min(change) AS start FROM entries GROUP BY run)
JOIN entries ON entries.id = latest LEFT JOIN changes ON changes.id = start AND action = 'tell'
ORDER BY run
"""

# Closing any handle on a file drops every POSIX lock that the process holds on it. So no thread may
# look at a header while another is inside a transaction.
_one_at_a_time = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A fork waits its turn too. Its child would inherit this lock and SQLite's, with no thread left
    # to release them.
    os.register_at_fork(
        before=_one_at_a_time.acquire,
        after_in_parent=_one_at_a_time.release,
        after_in_child=_one_at_a_time.release,
    )


class Revision(NamedTuple):
    """A problem as JSON, when it was amended to that, and how many results were in by then."""

    problem: str
    time: str = ""
    results: int = 0


class Transaction:
    """A consistent view of a study, and the way to add one change to it."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self._name = connection, name
        #: The number of the change that this transaction would make.
        self.change: int = connection.execute(_NEXT_CHANGE).fetchone()[0]
        migration.read_as_current(connection)

    def problem(self) -> str:
        """The problem that the study began with, as JSON."""
        rows = self._connection.execute("SELECT json FROM problem").fetchall()
        if len(rows) != 1 or not isinstance(rows[0][0], str):
            raise InputError(f"{self._name}: is damaged: its problem is missing")
        return rows[0][0]

    def history(self) -> list[Revision]:
        """Each problem that the study has had. The last is in force."""
        amended = "SELECT 1 FROM sqlite_master WHERE name = 'amendments'"
        rows = (
            self._connection.execute(_HISTORY)
            if self._connection.execute(amended).fetchall()
            else ()
        )
        return [Revision(self.problem()), *(Revision(str(text), *rest) for text, *rest in rows)]

    def runs(self, dim: int) -> list[Run]:
        """Every run as it stands, in order of number."""
        try:
            first = migration.first_response(self.problem())
            return [_run(dim, first, *row) for row in self._connection.execute(_LATEST)]
        except (TypeError, ValueError) as error:
            raise InputError(f"{self._name}: is damaged: a run cannot be read ({error})") from None

    def percent(self) -> dict[str, str]:
        """How each column's percent cells were last read: as "points" or as a "fraction"."""
        query = "SELECT name, reading FROM percent ORDER BY change"
        return dict(self._connection.execute(query))

    def record(
        self,
        action: str,
        runs: Iterable[Run],
        goal: str,
        file: str = "",
        percent: Mapping[str, str] | None = None,
        problem: dict[str, Any] | None = None,
    ) -> None:
        """Add runs, new states of old ones, readings of percent cells, and an amended problem.

        The response `goal` also has a column to itself, for people who query the file. Any change
        upgrades the format. With nothing new, the file stays as it is.
        """
        rows = [
            (
                *(self.change, run.number, json.dumps(run.setting), run.responses.get(goal)),
                *(run.block, run.withdrawn, json.dumps(dict(run.cells)), run.told_in, run.label),
                *(json.dumps(dict(run.responses)), run.joined),
            )
            for run in runs
        ]
        readings = sorted((percent or {}).items() - self.percent().items())
        if not rows and not readings and problem is None:
            return
        migration.upgrade(self._connection)
        self._connection.execute(
            "INSERT INTO changes VALUES (?, ?, strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), ?)",
            (self.change, action, _storable(file)),
        )
        self._connection.executemany(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
        )
        self._connection.executemany(
            "INSERT INTO percent VALUES (?, ?, ?)", [(*pair, self.change) for pair in readings]
        )
        if problem is not None:
            self._connection.execute(_AMENDMENTS)
            amendment = self.change, json.dumps(problem)
            self._connection.execute("INSERT INTO amendments VALUES (?, ?)", amendment)


class Database:
    """The file of a study. No connection outlives a transaction."""

    def __init__(self, path: PathLike) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"path: expected the name of a file, got {type(path).__name__}")
        self.name = os.fsdecode(path)
        with self._explained("opened"):
            self.path = Path(self.name).absolute()

    def create(self, problem: dict[str, Any]) -> None:
        """Make the file, which appears complete or not at all, and never over another."""
        taken = InputError(f"{self.name}: already exists, and a study never overwrites a file")
        if os.path.lexists(self.path):
            raise taken
        self._refuse_leftovers("-journal", "-wal", "-shm")
        draft = self.path.with_name(f".pmca-{secrets.token_hex(8)}.tmp")
        with _one_at_a_time, self._explained("created"):
            try:
                draft.touch(exist_ok=False)
                with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                    connection.executescript(
                        f"BEGIN; PRAGMA application_id = {int.from_bytes(_APPLICATION)};"
                        f"PRAGMA user_version = {FORMAT}; {_SCHEMA}"
                    )
                    connection.execute("INSERT INTO problem VALUES (?)", (json.dumps(problem),))
                    connection.execute("COMMIT")
                _publish(draft, self.path)
            except FileExistsError:
                raise taken from None
            finally:
                with suppress(OSError):
                    draft.unlink()

    @contextmanager
    def transaction(
        self, problem: str | None = None, *, write: bool = False
    ) -> Iterator[Transaction]:
        """A transaction, which commits unless the block raises. Writers wait their turn.

        `problem` is the one that the caller knows the study began with, and tells it from others.
        """
        with _one_at_a_time, self._explained("changed" if write else "read"):
            self._check(write)
            # Even a reader needs write access, to roll back the change of a killed process.
            address = f"{_uri(self.path)}?mode=rw"
            with closing(
                sqlite3.connect(address, uri=True, timeout=PATIENCE, isolation_level=None)
            ) as connection:
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                transaction = Transaction(connection, self.name)
                if problem not in (None, transaction.problem()):
                    raise InputError(f"{self.name}: is now another study; open it again")
                yield transaction
                connection.execute("COMMIT")

    def _check(self, write: bool) -> None:
        """Judge the file by its header, since SQLite may alter any database that it opens."""
        if not self.path.exists():
            raise InputError(f"{self.name}: no such study; `pmca study new` creates one")
        mode, header = self.path.stat().st_mode, b""
        if stat.S_ISREG(mode):
            with open(self.path, "rb") as file:
                header = file.read(100)
        version = int.from_bytes(header[60:64])
        if not header.startswith(_SQLITE) or header[68:72] != _APPLICATION or version < 1:
            raise InputError(f"{self.name}: is not a study; `pmca study new` creates one")
        if version > FORMAT:
            raise InputError(
                f"{self.name}: is a study of format {version}, from a newer version of pmca-sdp; "
                f"this one reads format {FORMAT}, so upgrade it"
            )
        # SQLite reads any log that it finds, even beside a file whose header says it keeps none.
        if header[18:20] == b"\1\1":
            self._refuse_leftovers("-wal")
        if write and not (mode & 0o222 and os.access(self.path, os.W_OK)):
            raise InputError(f"{self.name}: cannot be changed: it is read-only")

    def _refuse_leftovers(self, *endings: str) -> None:
        for ending in endings:
            if os.path.lexists(leftover := os.path.realpath(self.path) + ending):
                raise InputError(
                    f"{leftover}: belongs to an earlier study of this name, and would damage this "
                    "one; keep it with that study, or give this one another name"
                )

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except sqlite3.Error as error:
            code, cause = getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error)
            if code == sqlite3.SQLITE_BUSY:
                cause = f"another program has held it for {PATIENCE:g} seconds; try again"
            elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                cause = f"it or its folder is read-only ({error})"
            elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                cause = f"it is damaged ({error})"
            raise InputError(f"{self.name}: cannot be {verb}: {cause}") from None
        except OSError as error:
            cause = str(error.strerror or error).lower()
            raise InputError(f"{self.name}: cannot be {verb}: {cause}") from None


def _uri(path: PurePath) -> str:
    """SQLite takes no host, so a Windows share goes into the path: file:////host/share."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("//", "////", 1)


def _storable(name: str) -> str:
    """A file's name may hold bytes that are not text."""
    return name.encode(errors="replace").decode()


def _publish(draft: Path, path: Path) -> None:
    """Give a finished file its name, or raise FileExistsError."""
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:
        # Memory sticks and some shared drives have no hard links, so claim the name first.
        path.touch(exist_ok=False)
        os.replace(draft, path)


def _run(
    dim: int,
    first: str,
    number: int,
    setting: str,
    response: float | None,
    responses: str | None,
    block: str | None,
    withdrawn: int,
    cells: str,
    told_in: int | None,
    label: str | None,
    joined: int | None,
    created_by_table: int | None,
) -> Run:
    values = tuple(map(float, json.loads(setting)))
    told = {} if response is None else {first: response}
    if responses is not None:
        told = dict(json.loads(responses))
    if len(values) != dim or not all(map(math.isfinite, (*values, response or 0, *told.values()))):
        raise ValueError(f"run {number} needs {dim} finite settings and finite responses")
    texts = {name: str(text) for name, text in dict(json.loads(cells)).items()}
    if label is None:
        label, told_in = migration.origin(number, texts, told_in, created_by_table)
    origin = told_in, label, created_by_table is None, bool(joined)
    return Run(int(number), values, told, block, bool(withdrawn), texts, *origin)
