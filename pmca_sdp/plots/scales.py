"""Factors as axes: the values to draw, their scales and ticks, and which settings exist."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from pmca_sdp.formats.wording import shorten
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.factors import Factor, Factors
from pmca_sdp.problem.lookup import Lookup
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.sets.typed.probing import misses

_MOST_TICKS = 7
#: The most panels, or lines, to give to the choices of text levels.
MOST_CHOICES = 9

#: A level's index for some factors, by their places.
Choice = dict[int, float]


def steps(factor: Factor, low: float, high: float, count: int) -> Array:
    """At most `count` values that a factor can take within a range, evenly spread on its axis."""
    if factor.levels is None:
        return (np.geomspace if factor.scale == "log" else np.linspace)(low, high, count)
    levels = factor.levels[(low <= factor.levels) & (factor.levels <= high)]
    return levels[:: -(-len(levels) // count) or 1]


def straightened(factors: Factors, settings: Array) -> Array:
    """Settings as distances along their axes."""
    logs = [factor.scale == "log" for factor in factors]
    return np.where(logs, np.log10(np.where(logs, settings, 1.0)), settings)


def scale(axes: Axes, *factors: Factor) -> None:
    """Fit the x axis, and then the y axis, to a factor. Do this before drawing."""
    for name, factor in zip("xy", factors, strict=False):
        axis = getattr(axes, f"{name}axis")
        if factor.scale == "log":
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        if factor.names:
            labels = [shorten(level, 14) for level in factor.names]
            upright = name == "x" and sum(map(len, labels)) + len(labels) > 36
            axis.set_ticks(range(len(labels)), labels, parse_math=False, rotation=90 * upright)
            axes.set(**{f"{name}lim": (-0.5, len(labels) - 0.5)})
        elif factor.levels is not None and len(factor.levels) <= _MOST_TICKS:
            axis.set_ticks(factor.levels)
            axis.set_minor_formatter(NullFormatter())


def exist(declared: ArmSet, settings: Array, error: Array) -> Mask:
    """Which settings a set holds, if each encoded variable may move by its `error`."""
    if declared.pieces:
        return np.asarray(
            np.any([exist(piece, settings, error) for piece in declared.pieces], axis=0)
        )
    if declared.points is not None:
        return ~Lookup(declared.points).unlisted(settings)
    if not declared.constraints:
        # A hull that is known by its vertices alone.
        geometry = prepare(declared)
        return np.asarray(geometry.locate(settings)[1] <= geometry.tolerance)
    return ~misses(declared, declared.factors.encode(settings), error)


def numbers(factors: Factors) -> list[int]:
    """The places of the factors that are not text."""
    return [k for k, factor in enumerate(factors) if factor.is_number]


def choices(factors: Factors, places: Sequence[int] | None = None) -> list[Choice]:
    """Each way to choose the text levels of these factors, by default of all."""
    named = [k for k in (range(len(factors)) if places is None else places) if factors[k].names]
    every = product(*(np.asarray(factors[k].levels).tolist() for k in named))
    return [dict(zip(named, levels, strict=True)) for levels in islice(every, MOST_CHOICES + 1)]


def at(choice: Choice, settings: Array) -> Mask:
    """Which settings have these levels."""
    return np.asarray(np.all(settings[..., list(choice)] == list(choice.values()), axis=-1))


def caption(factors: Factors, choice: Choice) -> str:
    """Some factors' values in words."""
    parts = []
    for k, value in choice.items():
        shown = factors[k].shown(value)
        text = shorten(shown, 24) if isinstance(shown, str) else f"{shown:.4g}"
        parts.append(f"{shorten(factors[k].name, 24)} = {text} {factors[k].unit}".strip())
    return ", ".join(parts)
