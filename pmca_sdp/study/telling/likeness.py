"""Whether a row says what a stored run says."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from pmca_sdp.formats import dates
from pmca_sdp.formats.tables import numerals
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import ABOUT_A_SETTING, SAME_SETTING
from pmca_sdp.study.records import LABEL, Run, folded
from pmca_sdp.study.telling.intake import Row


def place(item: Row | Run) -> tuple[str, ...]:
    """The setting, to the 15 digits that a spreadsheet keeps."""
    return tuple(map(_digits, item.setting))


def result(item: Row | Run, names: Iterable[str]) -> tuple[str, ...]:
    """Some responses likewise, with "" for each that it lacks."""
    return tuple(_digits(item.responses[n]) if n in item.responses else "" for n in names)


def shared(row: Row, run: Row | Run) -> list[str]:
    """The responses that both have."""
    return [name for name in row.responses if name in run.responses]


def differing(row: Row, run: Row | Run) -> list[str]:
    """Those of them in which they differ."""
    return [n for n in shared(row, run) if result(row, [n]) != result(run, [n])]


def same_result(row: Row, run: Row | Run) -> bool:
    """Whether they share a response, and agree in all that they share."""
    return bool(shared(row, run)) and not differing(row, run)


def equal(row: Row, run: Row | Run) -> bool:
    """Whether the setting, the block and the result are the same, or neither has a result."""
    alike = same_result(row, run) or not (row.responses or run.responses)
    return alike and place(row) == place(run) and same_block(row, run)


def identical(row: Row, run: Run) -> bool:
    """Whether they are equal, and no number or other column tells them apart."""
    return equal(row, run) and agrees(row, run)


def agrees(row: Row, run: Run) -> bool:
    """Whether the block, the number and the other columns agree, where both have them."""
    renamed = (run.label or run.asked) and row.label not in ("", run.label, str(run.number))
    return same_block(row, run) and not renamed and not other_cells(row, run)


def other_cells(row: Row, run: Run) -> list[str]:
    """The other columns in which a row contradicts a run."""
    cells = ((name, text) for name, text in row.cells.items() if name != LABEL)
    return [name for name, text in cells if not _same_text(text, run.cells.get(name, ""))]


def same_block(row: Row, run: Row | Run) -> bool:
    """Whether the block is the same, where both have one."""
    return row.block == run.block or None in (row.block, run.block)


def about(row: Row, run: Run, ranges: Array) -> bool:
    """Whether the row's setting could be an attempt at the run's."""
    return bool(np.all(np.abs(np.subtract(row.setting, run.setting)) <= ABOUT_A_SETTING * ranges))


def reformatted(
    rows: Sequence[Row],
    tables: Iterable[Sequence[Run]],
    name: str,
    ranges: Array,
    scales: Sequence[float],
) -> dict[Row, Run]:
    """Rows that may repeat an earlier table's response `name`, with other digits or scale.

    That is a cause for doubt, and never a match. A format changes a whole column, so one number
    that happens to round to another is no such cause.
    """
    found: dict[Row, Run] = {}
    rows = [row for row in rows if name in row.responses]
    tables = [own for runs in tables if (own := [r for r in runs if name in r.responses])]
    for scale in scales if rows else ():
        new = _numbers(rows, name) * np.append(scale, np.ones(len(ranges)))
        order, steps = np.argsort(new[:, 0]), _steps(new)
        responses = new[order, 0]
        for runs in (runs for runs in tables if len(runs) > 1 or scale != 1):
            old = _numbers(runs, name)
            theirs = _steps(old)
            slack = np.where(steps == theirs, 0.0, 0.5001 * np.maximum(steps, theirs))
            slack[1:] = np.minimum(slack[1:], SAME_SETTING * ranges)
            if scale == 1 and not slack.any():
                continue
            pairs: dict[Row, Run] = {}
            for run, numbers in zip(runs, old, strict=True):
                room = slack + 1e-14 * np.abs(numbers)
                first, last = np.searchsorted(responses, numbers[0] + room[0] * np.array([-1, 1]))
                near = order[first : last + 1]
                near = near[np.all(np.abs(new[near] - numbers) <= room, axis=1)]
                free = (rows[k] for k in near if rows[k] not in pairs)
                row = next((row for row in free if _round_alike(row, run, name, scales)), None)
                if row is not None and (numbers[0] or scale == 1):
                    pairs[row] = run
            if len(pairs) > 1 or scale != 1:
                found = pairs | found
    return found


def _round_alike(row: Row, run: Run, but: str, scales: Sequence[float]) -> bool:
    """Whether each other response that they share could be one number, with other digits."""

    def alike(new: float, old: float) -> bool:
        return bool(abs(new - old) <= 0.5001 * _steps(np.array([[new, old]])).max())

    return all(
        any(alike(row.responses[name] * scale, run.responses[name]) for scale in scales)
        for name in shared(row, run)
        if name != but
    )


def _digits(value: float) -> str:
    return f"{value + 0.0:.15g}"


def _numbers(items: Sequence[Row] | Sequence[Run], name: str) -> Array:
    return np.array([(item.responses[name], *item.setting) for item in items], dtype=np.float64)


def _steps(table: Array) -> Array:
    """For each column, the place of the last digit that any of its numbers has."""
    places = [
        min(int(Decimal(_digits(x)).normalize().as_tuple().exponent) for x in set(column))
        for column in table.T.tolist()
    ]
    return np.asarray(10.0 ** np.minimum(places, 0))


def _same_text(text: str, old: str) -> bool:
    """Whether two cells are one text, one number or one date, or either says nothing."""
    if folded(text) == folded(old) or numerals.is_blank(text) or numerals.is_blank(old):
        return True
    try:
        new, before = (numerals.read_numbers([cell], None, set)[0] for cell in (text, old))
    except numerals.CellError:
        return bool(dates.meanings(text) & dates.meanings(old))
    return _digits(new) == _digits(before)
