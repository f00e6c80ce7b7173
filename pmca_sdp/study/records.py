"""A run as a study remembers it, and the names of the columns that a study keeps for itself."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE, PENDING, WITHDRAWN
from pmca_sdp.models.layout import Layout
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import Problem, trial_columns

#: The column that keeps a table's own run names, where they are not the study's numbers.
LABEL = "run_as_told"

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Run:
    """One run. Its setting is the one asked for until a table gives the one really used."""

    number: int
    setting: tuple[float, ...]
    #: Each response that has been told, by its name.
    responses: Mapping[str, float] = field(default_factory=dict)
    block: str | None = None
    withdrawn: bool = False
    #: The other columns of its row, as text.
    cells: Mapping[str, str] = field(default_factory=dict)
    #: The table that it came from, known by the change in which that was first told.
    told_in: int | None = None
    #: Its number or name in that table; "" if it had none, or had the one that `ask` gave it.
    label: str = ""
    #: Whether `ask` made it, and not a table.
    asked: bool = False
    #: Whether some of its responses were put together with it by their setting alone.
    joined: bool = False

    @property
    def state(self) -> str:
        """Done, pending or withdrawn. A run that is done may still lack some responses."""
        return WITHDRAWN if self.withdrawn else DONE if self.responses else PENDING


def folded(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(name.casefold().split())


def grouped(items: Iterable[_Item], key: str | Callable[[_Item], Any]) -> dict[Any, list[_Item]]:
    """The items that have each value of an attribute, or of a function."""
    value = attrgetter(key) if isinstance(key, str) else key
    groups: dict[Any, list[_Item]] = {}
    for item in items:
        groups.setdefault(value(item), []).append(item)
    return groups


def settings_of(runs: Sequence[Run], dim: int) -> Array:
    """One row for each run, in the user's units."""
    return np.array([run.setting for run in runs], dtype=np.float64).reshape(len(runs), dim)


def results_of(runs: Sequence[Run], names: Sequence[str]) -> Array:
    """One row for each run, of these responses. NaN stands for one that the run lacks."""
    rows = [[run.responses.get(name, np.nan) for name in names] for run in runs]
    return np.array(rows, dtype=np.float64).reshape(len(runs), len(names))


def trials_of(runs: Sequence[Run], problem: Problem) -> dict[str, Array]:
    """Each run's number in each column of trials. `tell` has checked those that are needed."""
    return {
        name: np.array([_whole(run.cells.get(name, "")) for run in runs])
        for name in trial_columns(problem)
    }


def _whole(cell: str) -> float:
    found = re.fullmatch(r"([0-9]{1,15})([.,]0{0,2})?", cell)
    return float(found[1]) if found else np.nan


def idle_columns(runs: Iterable[Run], problem: Problem) -> list[str]:
    """The names of the runs' other columns that the problem does not use."""
    return [name for name in extra_columns(runs) if name not in trial_columns(problem)]


def block_names(runs: Iterable[Run]) -> list[str]:
    """The blocks in order of their first run."""
    return list(dict.fromkeys(run.block for run in runs if run.block is not None))


def layout_of(runs: Sequence[Run], factors: Factors, blocks: Sequence[str]) -> Layout:
    """Where the runs are made. Those with no block yet share one that is not among `blocks`."""
    index: dict[str | None, int] = {name: k for k, name in enumerate(blocks)}
    members = [index.get(run.block, len(blocks)) for run in runs]
    return Layout(factors.encode(settings_of(runs, len(factors))), np.array(members, dtype=np.intp))


def extra_columns(runs: Iterable[Run]) -> list[str]:
    """The names of the runs' other columns, in order of appearance."""
    return list(dict.fromkeys(name for run in runs for name in run.cells))


def name_runs(numbers: Iterable[int], noun: str = "run", most: int = 8) -> str:
    """Numbers as messages give them, such as "runs 1-4, 7"."""
    ordered = sorted(set(numbers))
    spans: list[list[int]] = []
    for number in ordered:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    shown = [str(a) if a == b else f"{a}{', ' if b == a + 1 else '-'}{b}" for a, b in spans[:most]]
    return f"{noun}{'s' * (len(ordered) != 1)} " + ", ".join(shown + ["…"] * (len(spans) > most))
