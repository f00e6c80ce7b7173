"""Input that carries its own names, such as a dict, a pandas Series or a data frame.

Such input is matched by those names, and never by its order.
"""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pmca_sdp.formats.wording import listing, shorten, suggest, within
from pmca_sdp.problem.errors import InputError


def entries_of(vector: Any) -> dict[Any, Any] | None:
    """The entries of one row by their names, or None if it has no names."""
    if hasattr(vector, "toarray"):
        # One kind of sparse matrix is a dict.
        return None
    if isinstance(vector, Mapping):
        return dict(vector)
    names = getattr(vector, "_fields", None)
    if getattr(vector, "ndim", None) == 0:
        names = getattr(vector.dtype, "names", None)
    elif getattr(vector, "ndim", None) == 1:
        names = getattr(vector, "index", None)
    return _named(names, vector) if _are_names(names) else None


def columns_of(table: Any) -> dict[Any, list[Any]] | None:
    """The columns of a data frame, a dict of lists or a list of named rows; else None."""
    if hasattr(type(table), "collect_schema") and hasattr(type(table), "collect"):
        raise InputError("a lazy frame has no rows yet; give its `collect()`")
    names: Any = getattr(getattr(table, "dtype", None), "names", None)
    names = names or getattr(table, "columns", None)
    if _are_names(names) and getattr(table, "ndim", 1) > 0:
        return _named(names, (list(table[name]) for name in names))
    if isinstance(table, Mapping) and any(map(is_sequence, table.values())):
        for name, column in table.items():
            if not is_sequence(column):
                raise InputError(f"column `{name}` is one value, but the others are lists")
        columns = {name: list(column) for name, column in table.items()}
        sizes = {len(column): name for name, column in columns.items()}
        if len(sizes) > 1:
            found = " and ".join(f"`{name}` has {size}" for size, name in sizes.items())
            raise InputError(f"its columns differ in length: {found}")
        return columns
    if (entries := entries_of(table)) is not None:
        return {name: [value] for name, value in entries.items()}
    if not isinstance(table, list | tuple) or not table or entries_of(table[0]) is None:
        return None
    rows = [entries for row in table if (entries := entries_of(row)) is not None]
    if len(rows) < len(table):
        raise InputError("some of its rows have names, and others have none")
    every = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in every}


def with_index(table: Any) -> Any:
    """A pandas frame with each named level of its index as a column. Anything else stays."""
    if not (hasattr(type(table), "reset_index") and hasattr(type(table), "columns")):
        return table
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(named) if named else table


def in_order(vector: Any, names: Sequence[str], key: str, others: bool = False) -> Any:
    """A named vector as a list in the order of `names`; any other as it is.

    With `others`, it may have further entries, as a row of a table does.
    """
    if (entries := entries_of(vector)) is None:
        return vector
    return [entries[label] for label in _matched(list(entries), names, key, others)]


def rows_in_order(table: Any, names: Sequence[str], key: str, others: bool = False) -> Any:
    """`in_order` for each row of a table with named columns."""
    with within(key):
        columns = columns_of(table)
    if columns is None:
        return table
    chosen = [columns[label] for label in _matched(list(columns), names, key, others)]
    return [list(row) for row in zip(*chosen, strict=True)]


def square_in_order(matrix: Any, names: Sequence[str], key: str) -> Any:
    """A matrix with both its rows and its columns in the order of `names`."""
    if (columns := columns_of(matrix)) is None:
        return matrix
    # Rows that have no names of their own go with the columns.
    index = getattr(matrix, "index", None)
    rows = rows_in_order(matrix, names, key)
    if len(rows) != len(names):
        return rows
    return in_order(_named(index if _are_names(index) else columns, rows), names, key)


def is_sequence(value: Any) -> bool:
    """Whether `value` holds several items, and is no text and no dict."""
    scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def _are_names(names: Any) -> bool:
    """The numbers by which pandas counts rows and columns are not names."""
    return is_sequence(names) and any(isinstance(name, str) for name in names)


def _named(names: Any, values: Iterable[Any]) -> dict[Any, Any]:
    names = list(names)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns or entries are called `{shorten(str(twice))}`")
    return dict(zip(names, values, strict=True))


def _matched(labels: list[Any], names: Sequence[str], key: str, others: bool) -> list[Any]:
    """The label for each of `names`."""
    by_name = {str(label): label for label in labels}
    # Variables that were never named can be matched by nothing but their order.
    unnamed = all(re.fullmatch(r"x\d+", name) for name in names)
    if unnamed and len(labels) == len(names) and by_name.keys().isdisjoint(names):
        return labels
    for name in names:
        if name not in by_name:
            advice = suggest(name, by_name, "names given")
            raise InputError(f"{key}: has no entry for `{shorten(name)}`; {advice}")
    if not others and len(labels) > len(names):
        extra = min(by_name.keys() - set(names))
        raise InputError(f"{key}: {reprlib.repr(extra)} is not one of {listing(names)}")
    return [by_name[name] for name in names]
