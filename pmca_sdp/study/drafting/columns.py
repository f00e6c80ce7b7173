"""One column of a table, and what its title and its cells show."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.tables import numerals, signs, units
from pmca_sdp.formats.tables.reading import POINTS
from pmca_sdp.formats.tables.table import Table, without_letter
from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.study.records import folded

# In a design, one factor explains under this share of another's variance, even with a run lost.
_EXPLAINED = 0.08


@dataclass(frozen=True, eq=False)
class TableColumn:
    """One column of a table."""

    table: Table
    title: str

    @cached_property
    def name_and_unit(self) -> tuple[str, str]:
        """From a title such as `A:Temp (°C)`, or from the row of units."""
        name, unit = units.split(without_letter(self.title))
        others = (units.split(without_letter(title))[0] for title in self.table.columns)
        if [folded(other) for other in others].count(folded(name)) > 1:
            name, unit = self.title, ""
        return " ".join(name.split()), unit or self.table.units.get(self.title, "")

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        """Whether its name is one of these."""
        return bool(pattern.fullmatch(folded(self.name_and_unit[0].replace("_", " "))))

    @cached_property
    def cells(self) -> list[str]:
        """Its text, with nothing for a missing value."""
        return ["" if numerals.is_blank(cell) else cell for cell in self.table.texts(self.title)]

    @cached_property
    def is_signed(self) -> bool:
        """Whether it gives a factor's ends as `-` and `+`."""
        return "+" in self.cells and all(map(signs.sign_of, self.cells))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant to hold numbers, though a few cells may have slips."""
        filled = [cell for cell in self.cells if cell]
        return self.is_signed or 2 * sum(map(numerals.is_number, filled)) > len(filled)

    def numbers(self, blank_ok: bool = False) -> Array:
        """Its numbers. Raises at a cell that has none."""
        if self.is_signed:
            return np.array(["-0+".index(str(signs.sign_of(cell))) - 1.0 for cell in self.cells])
        return self.table.numbers(self.title, blank_ok, self.table.percent or POINTS)

    @cached_property
    def readable(self) -> Array | None:
        """Its numbers, if every cell has one."""
        try:
            return self.numbers() if self.is_numeric else None
        except InputError:
            return None

    @cached_property
    def groups(self) -> Indices:
        """The index of each row's value, in order of size if they are numbers."""
        keys = self.readable
        return np.unique(
            list(map(values.folded_level, self.cells)) if keys is None else keys,
            return_inverse=True,
        )[1]

    @property
    def levels(self) -> int:
        """How many values it takes."""
        return int(self.groups.max()) + 1

    @property
    def has_few_levels(self) -> bool:
        """A composite design has five in nine runs, and a large table may have more."""
        runs = len(self.cells)
        most = max(5, 1.3 * runs**0.5) if self.is_numeric else limits.NAMES
        levels = self.levels
        if self.is_numeric and self.readable is None:
            levels = len(set(filter(numerals.is_number, self.cells)))
        return levels <= min(most, runs / 2 + 1)

    @property
    def is_regular(self) -> bool:
        """Whether its levels are used equally, or are symmetric in both their runs and places."""
        counts = np.bincount(self.groups)
        if counts.min() > 1 and np.ptp(counts) <= max(1, counts.max() / 4):
            return True
        if self.readable is None or np.any(
            np.abs(counts - counts[::-1]) > np.maximum(1, counts / 4)
        ):
            return False
        levels = np.unique(self.readable)
        scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
        return any(np.ptp(x + x[::-1]) <= 0.05 * np.ptp(x) for x in scales)

    @property
    def lone_row(self) -> int | None:
        """The one row whose value no other shares, if the rest are replicated."""
        lone = np.flatnonzero(np.bincount(self.groups)[self.groups] == 1)
        return int(lone[0]) if len(lone) == 1 else None

    def check_no_units(self) -> None:
        """Refuse cells such as `150 °C`, which are numbers and no text levels."""
        for index, cell in enumerate(self.cells):
            found = re.fullmatch(r"[-+−]?\d[\d.,]*\s*([^\d\s.,].*)", cell)
            if found and units.is_unit(found[1]) and not numerals.is_number(cell):
                raise InputError(
                    f"{self.table.where(index, self.title)}: `{shorten(cell)}` has its unit in the "
                    f"cell; write the number alone, and call the column `{self.title} ({found[1]})`"
                )

    def is_constant_within(self, other: "TableColumn") -> bool:
        """Whether it has one value at each of the other's levels."""
        return len(set(zip(other.groups, self.groups, strict=True))) == other.levels

    def depends_on(self, other: "TableColumn") -> bool:
        """Whether its mean differs between the other's levels, as a measurement's would."""
        own = self.groups[:, None] if self.is_numeric else np.eye(self.levels)[self.groups]
        members = np.eye(other.levels)[other.groups]
        centred = own - own.mean(axis=0)
        between = np.sum((members.T @ centred) ** 2 / members.sum(axis=0)[:, None])
        return bool(between > _EXPLAINED * np.sum(centred**2))

    @property
    def counts_rows(self) -> bool:
        """Whether it holds whole numbers from 0 or 1 on, each once, with a few gaps at most."""
        numbers = self.readable
        if numbers is None or self.levels < max(len(numbers), 4) or (numbers % 1).any():
            return False
        return bool(numbers.min() >= 0 and np.ptp(numbers) < 1.25 * len(numbers))


def column_of(table: Table, name: str) -> TableColumn:
    """The column with this title, or with this name before its unit."""
    columns = [TableColumn(table, title) for title in table.columns]
    alike = [each for each in columns if folded(each.name_and_unit[0]) == folded(name)]
    if len(alike) == 1 and not table.has(name):
        return alike[0]
    return TableColumn(table, table.wanting([name]).column(name))
