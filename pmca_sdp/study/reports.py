"""What `ask`, `tell` and `amend` return. Each prints as the matching command does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pmca_sdp.formats.wording import counted
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import columns, prints_anywhere
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results.showing import Row, Tabular, as_html
from pmca_sdp.study.records import Run, name_runs

_MOST_ROWS = 40


@prints_anywhere
class Lines(Tabular):
    """A result that prints as labels and values, with its warnings."""

    warnings: tuple[str, ...]
    #: Gives labels and values for people.
    _lines: Callable[..., list[tuple[str, str]]]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(plain(self))

    def to_rows(self) -> list[Row]:
        return [self.to_dict()]

    def _all_lines(self) -> list[tuple[str, str]]:
        return self._lines() + [("Warning", text) for text in self.warnings]

    def _repr_html_(self) -> str:
        return as_html([], [], self._all_lines())

    def __repr__(self) -> str:
        lines = self._all_lines()
        width = max((len(label) for label, _ in lines), default=0)
        return "\n".join(f"{label:{width}}  {text}".strip() for label, text in lines)


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainBatch(Tabular):
    """Runs to make, in the order to make them: their numbers as `runs`, and their `points`."""

    runs: tuple[int, ...]
    points: Array
    warnings: tuple[str, ...]
    _header: tuple[str, ...]
    _cells: tuple[tuple[Any, ...], ...]
    #: What the runs were chosen for.
    _purpose: str
    #: The study's problem and runs, for the figure.
    _about: tuple[Problem, tuple[Run, ...]]

    @property
    def _factors(self) -> Factors:
        return self._about[0].arms.factors

    def __len__(self) -> int:
        return len(self.runs)

    def to_dict(self) -> dict[str, Any]:
        """What `pmca study ask --json` prints. A text level is its name there."""
        return dict(plain(self)) | {"points": list(map(self._factors.shown, self.points))}

    def to_rows(self) -> list[dict[str, Any]]:
        """The run sheet as a new list of dicts. Fill in each response, and give it to `tell`."""
        return [dict(zip(self._header, cells, strict=True)) for cells in self._cells]

    @property
    def _labels(self) -> list[str]:
        """The header with each factor's unit, for a screen."""
        labels = {factor.name: factor.label for factor in self._factors}
        return [labels.get(name, name) for name in self._header]

    def _heading(self) -> list[str]:
        return [f"{counted(len(self), 'run')}, {self._purpose}", *self.warnings]

    def __repr__(self) -> str:
        shown = [self._labels, *self._cells[:_MOST_ROWS]]
        lines = columns([[shown_cell(cell) for cell in row] for row in shown])
        lines += [f"… and {len(self) - _MOST_ROWS:,} more"] * (len(self) > _MOST_ROWS)
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])


@dataclass(frozen=True, repr=False)
class Receipt(Lines):
    """The numbers of the runs that `tell` `added`, `replaced`, found `repeated` or left `pending`.

    `warnings` say what it assumed.
    """

    added: tuple[int, ...]
    replaced: tuple[int, ...]
    repeated: tuple[int, ...]
    pending: tuple[int, ...]
    warnings: tuple[str, ...]

    def _lines(self) -> list[tuple[str, str]]:
        def some(numbers: tuple[int, ...], noun: str) -> str:
            return f"{counted(len(numbers), noun)} ({name_runs(numbers)})"

        lines = [("Added", some(self.added, "result") if self.added else "no new results")]
        if self.replaced:
            lines.append(("Replaced", some(self.replaced, "result")))
        if self.repeated:
            lines.append(("Already told", f"{some(self.repeated, 'row')}, not added again"))
        if self.pending:
            lines.append(("Pending", f"{some(self.pending, 'row')}, with no response yet"))
        return lines


@dataclass(frozen=True, repr=False)
class Amendment(Lines):
    """The problem's keys that `amend` `changed`, the runs `withdrawn`, and any `warnings`."""

    changed: tuple[str, ...]
    withdrawn: tuple[int, ...]
    warnings: tuple[str, ...]

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("Changed", ", ".join(self.changed) or "nothing; the problem is the same")]
        return lines + [("Withdrawn", name_runs(self.withdrawn))] * bool(self.withdrawn)


def shown_cell(value: Any) -> str:
    """A cell of a run sheet, for people."""
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
