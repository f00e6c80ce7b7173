"""Run sheets: the runs to make, numbered, with an empty column for each response."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.tables.table import format_csv, write_csv
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, measures_the_goal, responses_of, trial_columns

#: The column of run numbers.
RUN = "run"
#: The column in which a study's export gives each run's state, and the states.
STATE = "run_status"
DONE, PENDING, WITHDRAWN = "done", "pending", "withdrawn"


def header(problem: Problem, blocks: bool = True) -> list[str]:
    """The columns of a run sheet."""
    block = filter(None, [problem.block] * blocks)
    return [RUN, *block, *problem.arms.variables, *trial_columns(problem), *responses_of(problem)]


def check_names(problem: Problem, reserved: Sequence[str] = (RUN,)) -> None:
    """Refuse a problem whose sheets could not be read back."""
    if measures_the_goal(problem) and problem.response in problem.arms.variables:
        raise InputError(f"response: `{problem.response}` is a variable, so give it another name")
    for name in header(problem)[1:]:
        if name.strip().casefold() in reserved:
            raise InputError(
                f"`{name}`: a run sheet uses this column itself, so choose another name"
            )
    for factor in problem.arms.factors:
        for first, second in combinations(factor.names, 2):
            if values.as_saved(first) & values.as_saved(second):
                raise InputError(
                    f"{factor.name}: a spreadsheet may save the levels `{first}` and `{second}` "
                    "alike, as a number or a date; put a letter in each name"
                )


def check_file(path: PathLike, problem: Problem, runs: int, key: str) -> None:
    """Refuse a sheet that is not CSV, or is too large to read back."""
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{key}: {path}: a run sheet is written as CSV, so end its name in .csv")
    limits.check(runs, limits.ROWS, key, "rows")
    limits.check(runs * len(header(problem)), limits.CELLS, key, "cells")


def in_random_order(blocks: Indices, rng: np.random.Generator) -> Indices:
    """An order for some runs that keeps each block's together. Blocks are in random order too."""
    order = rng.permutation(len(blocks))
    if not blocks.any():
        return order
    return np.asarray(
        order[np.argsort(rng.permutation(blocks.max() + 1)[blocks[order]], kind="stable")]
    )


def shuffled(
    points: Array,
    counts: Indices,
    blocks: Indices | None,
    problem: Problem,
    seed: int,
    made: int = 0,
) -> Iterator[tuple[object, ...]]:
    """The rows of a sheet for whole runs, in random order, numbered after those `made`."""
    settings = list(map(problem.arms.factors.shown, points))
    each, names = np.repeat(np.arange(len(counts)), counts), dict[int, int]()
    groups = 0 * each if blocks is None else blocks[each]
    blanks = [None] * len([*trial_columns(problem), *responses_of(problem)])
    for run, k in enumerate(
        in_random_order(groups, np.random.default_rng(seed)).tolist(), made + 1
    ):
        block = [] if blocks is None else [names.setdefault(groups[k], len(names) + 1)]
        yield (run, *block, *settings[each[k]], *blanks)


def sheet_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A sheet as CSV."""
    return format_csv(columns, map(_plainly, rows))


def write_sheet(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a sheet atomically."""
    write_csv(path, columns, map(_plainly, rows))


def _plainly(row: Sequence[Any]) -> list[Any]:
    """Whole numbers without a decimal point. Every number keeps all its digits."""
    return [
        np.format_float_positional(x + 0.0, trim="-")
        if isinstance(x, float) and (x == 0 or 1e-9 < abs(x) < 1e15)
        else x
        for x in row
    ]
