"""Settings that are written as `-`, `0` and `+`, for a factor's low end, middle and high end."""

import math
from collections.abc import Mapping

import numpy as np

from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor
from pmca_sdp.problem.sets import ArmSet, declared_range

_SIGNS = {"-": "-", "−": "-", "–": "-", "0": "0", "+": "+"}


def sign_of(cell: str) -> str | None:
    """`-`, `0` or `+`, if the cell is one of those."""
    return _SIGNS.get(cell.strip())


def decoded(columns: Mapping[str, list[str]], arms: ArmSet, table: str) -> dict[str, Array]:
    """The settings in each column that holds nothing but signs.

    A table with no `+` in such a column has none, since a dash alone may be a missing value.
    """
    signed = {
        name: list(map(sign_of, cells))
        for name, cells in columns.items()
        if all(map(sign_of, cells))
    }
    if not any("+" in marks for marks in signed.values()) or not arms.factors.separable:
        return {}
    lows, highs = declared_range(arms)
    settings = {}
    for factor, place in zip(arms.factors, arms.factors.places, strict=True):
        if (marks := signed.get(factor.name)) is None:
            continue
        low, high, where = lows[place.start], highs[place.start], f"{table}, column `{factor.name}`"
        if not math.isfinite(high - low):
            raise InputError(
                f"{where}: has signs for the factor's ends, but the problem gives it no `lower` "
                "and `upper`; write the settings as numbers"
            )
        meanings = _meanings(factor, low, high)
        if set(marks) == {"0"} and meanings["0"] != 0:
            raise InputError(
                f"{where}: has only 0, which may be that number or the middle of the range, "
                f"{meanings['0']:g}; write the settings as numbers in every column"
            )
        settings[factor.name] = np.array([meanings[str(mark)] for mark in marks])
    return settings


def _meanings(factor: Factor, low: float, high: float) -> dict[str, float]:
    """The middle is on the factor's own scale. Of three levels, it is the second."""
    if factor.levels is not None and len(factor.levels) == 3:
        return dict(zip("-0+", factor.levels.tolist(), strict=True))
    settings = factor.decode(np.array([[low], [(low + high) / 2], [high]]))
    return {mark: float(f"{x:.15g}") for mark, x in zip("-0+", settings, strict=True)}
