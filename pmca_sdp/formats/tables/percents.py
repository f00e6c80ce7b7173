"""Whether 68.4% is 68.4 or 0.684.

A cell means the number that it shows. In order, the option `percent`, the reading that a study
remembers, and a factor's bounds may say otherwise.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from pmca_sdp.formats.tables.reading import FRACTION, POINTS
from pmca_sdp.formats.tables.table import Table
from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import Notice, Option

#: Gives about the least and the greatest value of each variable. It is called only if needed.
Bounds = Callable[[], tuple[Array, Array]]
#: A reading, or None if there is none to take, and the reason.
_Verdict = tuple[str | None, str]

#: Fewer different values than this say nothing by their spread.
_FEW = 3
_SHOWN = {POINTS: "points", FRACTION: "fractions"}
_NOTHING = np.empty(0)


class Percents:
    """The numbers of one table. `taken` and `notes` grow as its columns are read.

    Without `bounds`, as for the points that make up a set, 20% is the fraction that it stands for.
    """

    def __init__(
        self,
        table: Table,
        variables: Sequence[str],
        bounds: Bounds | None,
        remembered: Mapping[str, str] | None = None,
    ) -> None:
        self._table, self._variables, self._bounds = table, variables, bounds
        self._remembered = remembered or {}
        #: The reading of each variable, and of each response, that has percentages here.
        self.taken: dict[str, str] = {}
        self.notes: list[str] = []

    def settings(
        self, held: Array | None = None, withdrawn: Collection[tuple[float, ...]] = ()
    ) -> Array:
        """One point for each row.

        `held` has the settings of a study's results. Those `withdrawn` may be ones that its model
        no longer covers.
        """
        columns = [
            self._read(
                name, name, self._by_bounds.get(name), _NOTHING if held is None else held[:, k]
            )
            for k, name in enumerate(self._variables)
        ]
        settings = np.column_stack(columns)
        rows = np.arange(len(settings))
        if withdrawn:
            rows = rows[[tuple(setting) not in withdrawn for setting in settings.tolist()]]
        if (fault := self._table.factors.fault(settings[rows])) is not None:
            raise InputError(f"{self._table.where(rows[fault[0]])}: {fault[1]}")
        return settings

    def responses(self, column: str, response: str, held: Array) -> Array:
        """A response from one of its columns, for each row, or NaN. `held` has the study's."""
        points = self._split(column)[0]
        verdict: _Verdict | None = (POINTS, "as they are shown") if points.any() else None
        if _like(points, held) == FRACTION:
            verdict = None, "the study's results look like fractions"
        return self._read(column, response, verdict, held)

    @cached_property
    def _by_bounds(self) -> dict[str, _Verdict]:
        """What the bounds say of each variable that has percentages other than 0%."""
        found = {
            k: points
            for k, name in enumerate(self._variables)
            if self._table.percents(name).any() and (points := self._split(name)[0]).any()
        }
        if not found or self._bounds is None:
            usual = (FRACTION, _reason("as a spreadsheet holds them; {option} chooses"))
            return {self._variables[k]: usual for k in found}
        low, high = self._bounds()
        return {self._variables[k]: _fit(points, low[k], high[k]) for k, points in found.items()}

    def _split(self, name: str) -> tuple[Array, Array]:
        """A column's percentages as points, and its plain numbers."""
        numbers, signed = self._table.numbers(name, True, POINTS), self._table.percents(name)
        return numbers[signed], numbers[~signed & ~np.isnan(numbers)]

    def _read(self, name: str, key: str, verdict: _Verdict | None, held: Array) -> Array:
        """The column `name`, whose reading is remembered under `key`."""
        table, blank_ok = self._table, name not in self._variables
        where = f"{table.name}, column `{shorten(table.column(name))}`"
        if verdict is None:
            numbers = table.numbers(name, blank_ok, POINTS)
            given = numbers[np.abs(numbers) > 0]
            if (before := self._remembered.get(key)) and given.any() and held.any():
                usual = _size(given)
                meant = usual * 100 if before == POINTS else usual / 100
                if _among(meant, held) and not _among(usual, held) and table.percent != before:
                    raise InputError(
                        f"{where}: has no percent signs, and its numbers differ about 100-fold "
                        f"from the study's, which are in {_SHOWN[before]}; write them so, or give "
                        f"--percent {before} if they are"
                    )
            return numbers
        reading, reason = self._choose(key, verdict)
        points, plain = self._split(name)
        index = int(np.flatnonzero(table.percents(name))[np.flatnonzero(points)[0]])
        cell = table.texts(name)[index]
        if reading is None:
            first = points[points != 0][0]
            raise InputError(
                f"{table.where(index, name)}: `{cell}` may be {first:g} or {first / 100:g}, and "
                f"{reason}; give --percent points or --percent fraction"
            )
        numbers = table.numbers(name, blank_ok, reading)
        if _like(points, plain) not in (None, reading):
            other = int(np.flatnonzero(~table.percents(name) & (np.abs(numbers) > 0))[0])
            raise InputError(
                f"{table.where(other, name)}: `{table.texts(name)[other]}` has no percent sign, "
                f"but `{cell}` in row {table.rows[index]} has, and is read as {numbers[index]:g}; "
                "write the whole column one way"
            )
        self.taken[key] = reading
        self.notes.append(
            Notice(
                "percentages",
                "{where}: percentages were read as {reading} ({cell} is {number:g}), {reason}",
                where=where,
                reading=_SHOWN[reading],
                cell=cell,
                number=numbers[index],
                reason=reason,
            )
        )
        return numbers

    def _choose(self, name: str, verdict: _Verdict) -> _Verdict:
        if option := self._table.percent:
            # One option must serve a table whose columns differ, such as shares and a yield.
            sure = {
                variable
                for variable, (reading, _) in self._by_bounds.items()
                if self._bounds is not None and reading not in (None, option)
            }
            others = (c for c in self._table.columns if c not in map(self._table.column, sure))
            served = any(self._table.percents(column).any() for column in others)
            if not (name in sure and served):
                return option, _reason("as {option} says")
        if name in self._remembered:
            return self._remembered[name], "as before in this study"
        return verdict


def _reason(text: str) -> Notice:
    return Notice("percent option", text, option=Option("percent"))


def _fit(points: Array, low: float, high: float) -> _Verdict:
    """The reading that gives a variable the size of its bounds."""
    size, usual = max(abs(low), abs(high)), _size(points)
    bounds = f"its range, {low:.4g} to {high:.4g}"
    # Between 0 and 1, a lone 1% is as likely to be 0.01 as to be 1.
    either = size <= 1.5 and low <= usual / 100 <= high and len(set(points)) < _FEW
    if usual <= 2 * size and not either:
        return POINTS, f"to fit {bounds}"
    if 5 * size <= usual <= 200 * size:
        return FRACTION, f"to fit {bounds}"
    return None, f"{bounds}, does not say which"


def _like(points: Array, others: Array) -> str | None:
    """The one reading, if there is one, that gives percentages the size of the `others`."""
    if not (points.any() and others.any()):
        return None
    readings = {POINTS: _size(points), FRACTION: _size(points) / 100}
    near = [name for name, size in readings.items() if _among(size, others)]
    if len(near) == 2:
        near = [name for name, x in readings.items() if 1 / 5 <= x / _size(others) <= 5]
    return near[0] if near else None


def _among(size: float, others: Array) -> bool:
    sizes = np.abs(others[others != 0])
    return bool(sizes.min() / 3 <= size <= 3 * sizes.max())


def _size(numbers: Array) -> float:
    return float(np.median(np.abs(numbers[numbers != 0])))
