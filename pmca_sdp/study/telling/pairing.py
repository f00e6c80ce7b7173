"""Pairs of a row and a run, and the tests by which they are made."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

from pmca_sdp.study.records import Run, grouped
from pmca_sdp.study.telling import likeness
from pmca_sdp.study.telling.intake import Row
from pmca_sdp.study.telling.likeness import agrees, identical, place, result

Test = Callable[[Row, Run], bool]


def paired(
    rows: Iterable[Row],
    runs: Iterable[Run],
    key: Callable[[Any], Hashable],
    *tests: Test,
) -> dict[Row, Run]:
    """Give each row at most one run with the same `key`, by the first test that finds one."""
    groups = grouped(sorted(runs, key=lambda run: run.withdrawn), key)
    waiting, pairs = [(row, key(row)) for row in rows] if groups else [], {}
    for test in tests or [lambda row, run: True]:
        for row, shared in waiting:
            group = [] if row in pairs else groups.get(shared, [])
            if (k := next((k for k, run in enumerate(group) if test(row, run)), None)) is not None:
                pairs[row] = group.pop(k)
    return pairs


def content(names: Sequence[str], anywhere: bool, item: Row | Run) -> Hashable:
    """Some responses, with the setting unless it may be `anywhere`."""
    return (() if anywhere else place(item)), result(item, names)


def both(first: Test, second: Test, row: Row, run: Run) -> bool:
    """Two tests as one."""
    return first(row, run) and second(row, run)


def overlaps(row: Row, run: Run) -> bool:
    """Whether they have some response in common."""
    return bool(likeness.shared(row, run))


def completes(row: Row, run: Run) -> bool:
    """Whether the run lacks all the row's responses, and nothing tells them apart."""
    return not overlaps(row, run) and agrees(row, run)


def half_repeated(rows: Sequence[Row], table: Sequence[Run], name: str) -> dict[Row, Run]:
    """Rows that repeat one response of most of a table, whose others may have been corrected."""
    runs = [run for run in table if name in run.responses]
    pairs = paired(rows, runs, partial(content, [name], False))
    return pairs if 2 * len(pairs) > len(runs) else {}


def missing(runs: Iterable[Run], pairs: dict[Row, Run]) -> list[Run]:
    """The runs that count in the fit, and that no row stands for."""
    seen = {run.number for run in pairs.values()}
    return [run for run in runs if run.number not in seen and not run.withdrawn]


def same_number(row: Row, run: Run) -> bool:
    """Whether they are identical, down to a number or a name that the row has."""
    return bool(row.label) and identical(row, run) and row.label in (run.label, str(run.number))


def same_name(row: Row, run: Run) -> bool:
    """Whether their names agree, where both have one."""
    return not run.label or row.label in ("", run.label)
