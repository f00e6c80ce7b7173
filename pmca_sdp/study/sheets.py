"""Runs as tables: the run sheet, the export, and the check that a new sheet destroys nothing."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.tables.run_sheets import STATE, check_file, header
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, responses_of, trial_columns
from pmca_sdp.study.records import Run, idle_columns
from pmca_sdp.study.telling.intake import as_table, read_rows
from pmca_sdp.study.telling.matching import Told
from pmca_sdp.study.telling.merging import Merge


def cells(problem: Problem, run: Run) -> tuple[Any, ...]:
    """A run's row of a run sheet."""
    setting = problem.arms.factors.shown(run.setting)
    results = map(run.responses.get, responses_of(problem))
    trials = (run.cells.get(name) or None for name in trial_columns(problem))
    return (run.number, *[run.block] * bool(problem.block), *setting, *trials, *results)


def exported(problem: Problem, runs: Sequence[Run]) -> tuple[list[str], list[list[Any]]]:
    """The header, and a row for every run with its state and every column that it was told with."""
    extras = idle_columns(runs, problem)
    rows = [
        [*cells(problem, run), run.state, *(run.cells.get(name) for name in extras)] for run in runs
    ]
    return [*header(problem), STATE, *extras], rows


def check_sheet(
    path: PathLike, surface: Surface, runs: Sequence[Run], percent: Mapping[str, str]
) -> None:
    """Refuse to write a sheet over a file that holds anything which the study does not."""
    check_file(path, surface.problem, 0, "sheet")
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        rows = read_rows(as_table(path, surface.problem), surface, runs, percent)
        merge = Merge(surface, runs, Told(str(path), rows), change=0)
    except InputError as error:
        raise InputError(
            f"sheet: {path} exists and would be lost; choose another file. It is not a sheet that "
            f"this study has been told: {error}"
        ) from None
    if merge.entries or merge.kept_columns:
        raise InputError(
            f"sheet: {path} holds results or notes that the study does not; tell it first, or "
            "choose another file"
        )
