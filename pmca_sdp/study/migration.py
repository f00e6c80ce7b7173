"""Studies of format 1, which lacks `changes.file`, `entries.label` and the table `percent`.

Such a file is read through views, and stays as it is until its first change upgrades it.
"""

import sqlite3
from collections.abc import Mapping

from pmca_sdp.study.records import LABEL

# A temporary view hides the table of its name, and is no part of the file.
_VIEWS = {
    "entries": "SELECT *, NULL AS label FROM main.entries",
    "percent": "SELECT NULL AS name, NULL AS reading, NULL AS change WHERE 0",
}
# It only adds, so the rows of format 1 stay as they were written.
_UPGRADE = (
    "ALTER TABLE changes ADD COLUMN file TEXT",
    "ALTER TABLE entries ADD COLUMN label TEXT",
    "CREATE TABLE percent (name TEXT NOT NULL, reading TEXT NOT NULL,"
    " change INTEGER NOT NULL REFERENCES changes (id))",
    "PRAGMA user_version = 2",
)


def read_as_current(connection: sqlite3.Connection) -> None:
    """Let this connection read the file as if it had the current format."""
    if _is_format_1(connection):
        connection.execute("PRAGMA temp_store = MEMORY")
        for name, query in _VIEWS.items():
            connection.execute(f"CREATE TEMP VIEW {name} AS {query}")


def upgrade(connection: sqlite3.Connection) -> None:
    """Give the file the current format, within the transaction that is open."""
    if _is_format_1(connection):
        for name in _VIEWS:
            connection.execute(f"DROP VIEW temp.{name}")
        for statement in _UPGRADE:
            connection.execute(statement)


def origin(
    number: int, cells: Mapping[str, str], told_in: int | None, created_by_table: int | None
) -> tuple[str, int | None]:
    """The `label` and `told_in` of an entry that format 1 wrote.

    That kept a table's number for a run in a cell, unless it became the run's own.
    """
    label = cells.get(LABEL) or (str(number) if created_by_table else "")
    return label, told_in or created_by_table


def _is_format_1(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] == 1)
