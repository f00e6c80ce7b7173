"""Studies of earlier formats. Each is read through views, until its first change upgrades it.

Format 2 lacks `entries.responses` and `entries.joined`, since a run then had one response. Format 1
also lacks `changes.file`, `entries.label` and the table `percent`.
"""

import json
import sqlite3
from collections.abc import Mapping

from pmca_sdp.study.records import LABEL

# A temporary view hides the table of its name, and is no part of the file.
_VIEWS = {
    1: {
        "entries": "SELECT *, NULL AS label, NULL AS responses, NULL AS joined FROM main.entries",
        "percent": "SELECT NULL AS name, NULL AS reading, NULL AS change WHERE 0",
    },
    2: {"entries": "SELECT *, NULL AS responses, NULL AS joined FROM main.entries"},
}
# From each format to the next. They only add, so old rows stay as they were written.
_UPGRADES = {
    1: (
        "ALTER TABLE changes ADD COLUMN file TEXT",
        "ALTER TABLE entries ADD COLUMN label TEXT",
        "CREATE TABLE percent (name TEXT NOT NULL, reading TEXT NOT NULL,"
        " change INTEGER NOT NULL REFERENCES changes (id))",
        "PRAGMA user_version = 2",
    ),
    2: (
        "ALTER TABLE entries ADD COLUMN responses TEXT",
        "ALTER TABLE entries ADD COLUMN joined INTEGER",
        "PRAGMA user_version = 3",
    ),
}


def read_as_current(connection: sqlite3.Connection) -> None:
    """Let this connection read the file as if it had the current format."""
    connection.execute("PRAGMA temp_store = MEMORY")
    for name, query in _VIEWS.get(_format(connection), {}).items():
        connection.execute(f"CREATE TEMP VIEW {name} AS {query}")


def upgrade(connection: sqlite3.Connection) -> None:
    """Give the file the current format, within the transaction that is open."""
    for name in _VIEWS.get(_format(connection), ()):
        connection.execute(f"DROP VIEW temp.{name}")
    while statements := _UPGRADES.get(_format(connection)):
        for statement in statements:
            connection.execute(statement)


def first_response(problem: str) -> str:
    """The name of the one response of an earlier format, from the study's first problem."""
    return str(json.loads(problem).get("response", "response"))


def origin(
    number: int, cells: Mapping[str, str], told_in: int | None, created_by_table: int | None
) -> tuple[str, int | None]:
    """The `label` and `told_in` of an entry that format 1 wrote.

    That kept a table's number for a run in a cell, unless it became the run's own.
    """
    label = cells.get(LABEL) or (str(number) if created_by_table else "")
    return label, told_in or created_by_table


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
