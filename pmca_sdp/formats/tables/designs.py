"""Tables of points: a finite set, and a design with its weights."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pmca_sdp.formats import files, labels, limits, values
from pmca_sdp.formats.tables import numerals
from pmca_sdp.formats.tables.percents import Bounds, Percents
from pmca_sdp.formats.tables.reading import AUTOMATIC, FRACTION, ReadOptions
from pmca_sdp.formats.tables.run_sheets import STATE, WITHDRAWN
from pmca_sdp.formats.tables.table import NO_FACTORS, Table, read_table
from pmca_sdp.formats.wording import counted, listing, shorten, within
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import Problem, responses_of

WEIGHT_COLUMNS = ("weight", "weights", "runs", "count")


class Points(NamedTuple):
    """A finite set. Its `variables` are None if nothing names them."""

    variables: tuple[str, ...] | None
    points: Array
    notes: tuple[str, ...]


class Design(NamedTuple):
    """Points, and their weights scaled to sum to 1."""

    points: Array
    weights: Array
    notes: tuple[str, ...]


def read_points(
    path: files.PathLike,
    variables: Sequence[str] | None,
    options: ReadOptions = AUTOMATIC,
    bounds: Bounds | None = None,
    factors: Factors = NO_FACTORS,
) -> Points:
    """Read a finite set. Without `variables`, every named column that holds a number is one."""
    table = _with_rows(read_table(path, variables or (), options, factors))
    names = None if variables is None else tuple(variables)
    if names is None and len(table.unnamed) < len(table.columns):
        named = (column for column in table.columns if column not in table.unnamed)
        names = tuple(column for column in named if table.may_hold_numbers(column))
        if not names:
            raise InputError(f"{table.name}: no named column holds numbers")
        table = table.wanting(names)
    columns = _columns(table, names or table.columns)
    percents = Percents(table, columns, bounds)
    points = percents.settings()
    left_out = _left_out(table, columns, points, chosen=variables is not None)
    return Points(names, points, (*table.notes, *percents.notes, *left_out))


def read_design(
    path: files.PathLike,
    problem: Problem,
    options: ReadOptions = AUTOMATIC,
    bounds: Bounds | None = None,
    whole: bool = False,
) -> Design:
    """Read a design. Without a column of weights or counts, each row is one run.

    If it must be `whole` runs, each setting is repeated for each of its own. A study's export
    gives the runs that are not withdrawn.
    """
    arms, variables = problem.arms, problem.arms.variables
    table = _with_rows(read_table(path, (*variables, *WEIGHT_COLUMNS), options, arms.factors))
    notes = []
    if table.has(STATE) and (kept := _not_withdrawn(table.texts(STATE))) != list(range(len(table))):
        notes = [f"{table.name}: left out {counted(len(table) - len(kept), 'withdrawn run')}"]
        if not len(table := table.only(kept)):
            raise InputError(f"{table.name}: every run is withdrawn")
    percents = Percents(table.on(arms), _columns(table, variables), bounds)
    points = percents.settings()
    taken = {table.column(name) for name in (*variables, *responses_of(problem)) if table.has(name)}
    found = [name for name in WEIGHT_COLUMNS if table.has(name) and table.column(name) not in taken]
    column = None if table.has(STATE) else _one_of(found, table.name)
    weights = np.ones(len(points)) if column is None else _weights(table, column)
    if whole and column is not None:
        points = repeated(points, weights, lambda index: table.where(index, column))
        weights = np.ones(len(points))
    return Design(points, weights / weights.sum(), (*table.notes, *percents.notes, *notes))


def given_design(rows: Any, problem: Problem, key: str) -> tuple[Array, Array | None]:
    """The same for a design in Python: its settings, and their weights if it has such a column."""
    with within(key):
        columns = labels.columns_of(rows)
    if columns is None:
        return values.settings(rows, key, problem.arms.factors), None
    taken = (*problem.arms.variables, *responses_of(problem))
    # `to_rows` calls its column "weight (2)" if a factor is called "weight".
    names = (f"{name} (2)" if name in taken else name for name in WEIGHT_COLUMNS)
    column = _one_of([name for name in names if name in columns], key)
    if STATE in columns:
        if not (kept := _not_withdrawn(map(str, columns[STATE]))):
            raise InputError(f"{key}: every run is withdrawn")
        columns, column = {name: [cells[k] for k in kept] for name, cells in columns.items()}, None
    points = values.settings(columns, key, problem.arms.factors)
    if column is None:
        return points, None
    return points, values.array(columns[column], f"{key}.{column}", (len(points),))


def repeated(points: Array, counts: Array, where: Callable[[int], str]) -> Array:
    """Each setting, once for each of its runs. `where` names a row for a message."""
    if (split := (counts % 1 > 0) | (counts < 0)).any():
        raise InputError(f"{where(int(split.argmax()))}: is not a whole number of runs")
    limits.check(int(counts.sum()), limits.ROWS, where(int(counts.argmax())), "runs")
    return np.repeat(points, counts.astype(np.intp), axis=0)


def _not_withdrawn(states: Iterable[str]) -> list[int]:
    return [k for k, state in enumerate(states) if state.strip().casefold() != WITHDRAWN]


def _one_of(found: list[str], key: str) -> str | None:
    if len(found) > 1:
        raise InputError(f"{key}: `{found[0]}` and `{found[1]}` could each be the weights")
    return found[0] if found else None


def _weights(table: Table, name: str) -> Array:
    table.check_unmerged(name)
    weights, signed = table.numbers(name, percent=FRACTION), table.percents(name)
    if weights.min() < 0:
        raise InputError(f"{table.where(int(weights.argmin()), name)}: must not be negative")
    if not weights.any():
        raise InputError(f"{table.name}, column `{name}`: every weight is zero")
    if signed.any() and (plain := ~signed & (weights > 0)).any() and abs(weights.sum() - 1) > 0.02:
        raise InputError(
            f"{table.where(int(plain.argmax()), name)}: has no percent sign, but other weights "
            "have; write the whole column one way"
        )
    return weights


def _with_rows(table: Table) -> Table:
    if not len(table):
        raise InputError(f"{table.name}: has no rows of numbers")
    return table


def _columns(table: Table, variables: Sequence[str]) -> Sequence[str]:
    """The variables' columns. With no header, those are all the columns in order."""
    if len(table.unnamed) < len(table.columns):
        return variables
    if len(table.columns) != len(variables):
        raise InputError(
            f"{table.name}: has {len(table.columns)} columns and no header; "
            f"add one that names {listing(variables)}"
        )
    return table.columns


def _left_out(table: Table, variables: Sequence[str], points: Array, chosen: bool) -> list[str]:
    """A note on each column that is no variable, if that may not be what the user meant."""
    taken = set(map(table.column, variables))
    others = [column for column in table.columns if column not in taken]
    if not others:
        return []
    _, firsts, groups = np.unique(points + 0.0, axis=0, return_index=True, return_inverse=True)
    twins = [(first, k) for k, first in enumerate(firsts[groups.ravel()].tolist()) if first != k]
    notes = []
    for column in others:
        cells, is_text = table.texts(column), not table.may_hold_numbers(column)
        if all(map(numerals.is_blank, cells)):
            continue
        cause = "holds text" if is_text else "has no name"
        note = f"{table.name}, column `{shorten(column)}`: {cause}, so it is not a variable"
        pair = next(((a, b) for a, b in twins if cells[a] != cells[b]), None)
        if is_text and pair:
            first, second = (f"{table.rows[k]} (`{shorten(cells[k])}`)" for k in pair)
            notes.append(
                f"{note}, and rows {first} and {second} are the same point to the model; if it "
                "is a factor, list its `levels` in `factors`"
            )
        elif not chosen:
            notes.append(f"{note}; state `variables` if that is meant")
    return notes
