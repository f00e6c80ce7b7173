"""The points of a finite set, from its table or its file."""

import re
from pathlib import Path

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.formats.problem import schema
from pmca_sdp.formats.tables import designs
from pmca_sdp.formats.tables.percents import Bounds
from pmca_sdp.formats.tables.reading import ReadOptions
from pmca_sdp.formats.tables.table import NO_FACTORS
from pmca_sdp.problem.algebra.quadratic import declared_bounds
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.notices import on_a_screen, worded
from pmca_sdp.problem.sets import ArmSet

#: The keys that say how to read a `file`.
_READING = ("worksheet", "encoding", "percent")


def inline(
    table: schema.FiniteTable,
    folder: Path | None,
    key: str,
    arms: ArmSet | None,
    factors: Factors | None,
) -> tuple[schema.FiniteTable, tuple[str, ...]]:
    """The same table with `points` in place of a `file`, and the notes from reading that."""
    if (table.points is None) == (table.file is None):
        raise InputError(f"{key}.points: a finite set needs exactly one of `points` and `file`")
    if table.file is None:
        points = _listed(table.points, f"{key}.points", factors)
        if not len(points):
            raise InputError(f"{key}.points: has no rows, so the set is empty")
        for name in _READING:
            if getattr(table, name) is not None:
                raise InputError(f"{key}.{name}: says how to read a `file`, but there is none")
        return table.model_copy(update={"points": points}), ()
    try:
        options = ReadOptions(table.worksheet, table.encoding, table.percent)
    except InputError as error:
        raise InputError(f"{key}.{error}") from None
    try:
        if folder is None:
            raise InputError("this problem must be self-contained; list the `points` instead")
        names = table.variables if factors is None else tuple(factor.name for factor in factors)
        found = designs.read_points(
            folder / table.file, names, options, _bounds(arms), factors or NO_FACTORS
        )
        variables = found.variables and values.names(found.variables, "its header")
    except InputError as error:
        raise InputError(_with_keys(str(error), key)) from None
    update = {"file": None, "points": frozen(found.points), "variables": variables}
    inlined = table.model_copy(update=update | dict.fromkeys(_READING))
    return inlined, tuple(_with_keys(worded(note, on_a_screen), key) for note in found.notes)


def _listed(given: object, key: str, factors: Factors | None) -> Array:
    if factors is None or factors.plain:
        return values.array(given, key, (None, None))
    return frozen(values.settings(given, key, factors))


def _with_keys(message: str, key: str) -> str:
    """A message about a set's file, with its keys in place of the commands' options."""
    flag = re.compile(rf"--({'|'.join(_READING)})(?: (points|fraction))?")
    return f"{key}.file: " + flag.sub(
        lambda found: f"`{key}.{found[1]}" + (f' = "{found[2]}"`' if found[2] else "`"), message
    )


def _bounds(arms: ArmSet | None) -> Bounds | None:
    """The range of each variable, where the arms state one."""
    if arms is not None and arms.kind == "factors":
        ends = arms.factors.decode(np.array(declared_bounds(arms.constraints, arms.terms.dim)))
        return lambda: (ends[0], ends[1])
    if arms is None or arms.kind not in ("finite", "box"):
        return None
    if (points := arms.points) is not None:
        return lambda: (points.min(axis=0), points.max(axis=0))
    zero = np.zeros(arms.dim)
    return lambda: (zero + arms._table["lower"], zero + arms._table["upper"])
