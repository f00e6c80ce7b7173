"""From the tables of `factors` and `mixture` to factors, and the constraints that they imply."""

import difflib
import math
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.problem import kinds
from pmca_sdp.formats.problem.schema import FactorTable, MixtureTable
from pmca_sdp.formats.wording import shorten, suggest, within
from pmca_sdp.problem.algebra.quadratic import Constraint, as_typed
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Categorical, Factor, Factors, Inert, Logarithmic


def build_factors(tables: Mapping[str, FactorTable], key: str, like: Factors | None) -> Factors:
    """The factors of a set. With `like`, they take the order and the encoding of those."""
    if not tables:
        raise InputError(f"{key}: is empty; a set needs at least one factor")
    names = values.names(list(tables), key)
    if like is None:
        made = Factors(_marked(name, tables[name], f"{key}.{name}") for name in names)
        limits.check(len(made.columns), limits.DIMENSION, key, "variables and indicators")
        return made
    if set(names) != (wanted := {factor.name for factor in like}):
        raise InputError(
            f"{key}: must name the same factors, but differs in `{min(set(names) ^ wanted)}`"
        )
    return Factors(_alike(f, tables[f.name], f"{key}.{f.name}") for f in like)


def ranges(factors: Factors, tables: Mapping[str, FactorTable], key: str) -> list[Constraint]:
    """Each variable's range. The indicators of one factor lie in a simplex."""
    dim, sides = len(factors.columns), []
    axes = kinds.axes(dim)
    for factor, place in zip(factors, factors.places, strict=True):
        label = f"{key}.{factor.name}"
        ends = _ends(tables[factor.name], label) if factor.levels is None else factor.levels
        encoded = factor.encode(ends)
        lower, upper = encoded.min(axis=0).tolist(), encoded.max(axis=0).tolist()
        sides += [Constraint(*each, label) for each in zip(axes[place], lower, upper, strict=True)]
        if encoded.shape[1] > 1:
            total = kinds.linear(np.sum([axis.b for axis in axes[place]], axis=0))
            sides.append(Constraint(total, 1.0 if ends[0] else -math.inf, 1.0, label))
    return sides


def mixed(mixture: MixtureTable, factors: Factors, key: str) -> list[Constraint]:
    """The components are not negative, and sum to their total."""
    names, axes = [factor.name for factor in factors], kinds.axes(len(factors.columns))
    if len(mixture.components) < 2:
        raise InputError(f"{key}.components: a mixture needs at least two")
    for name in mixture.components:
        if name not in names:
            advice = suggest(name, names, "factors")
            raise InputError(f"{key}.components: `{shorten(name)}` is not a factor; {advice}")
        if type(factors[names.index(name)]) is not Factor:
            raise InputError(
                f"{key}.components: `{name}` is text or has a log scale, so it cannot be summed"
            )
    parts = {name: axes[factors.places[names.index(name)].start] for name in mixture.components}
    total = kinds.linear(np.sum([axis.b for axis in parts.values()], axis=0))
    return [
        *(Constraint(axis, 0.0, math.inf, f"{key} ({name} >= 0)") for name, axis in parts.items()),
        Constraint(total, mixture.total, mixture.total, f"{key} (the sum is {mixture.total:g})"),
    ]


def with_components(
    tables: Mapping[str, FactorTable], mixture: MixtureTable | None, key: str
) -> dict[str, FactorTable]:
    """The tables, in which a component runs from 0 to the total unless it says otherwise.

    If a component has no table, the components come first, in the mixture's order.
    """
    if mixture is None:
        return dict(tables)
    filled, others = dict(tables), tables.keys() - mixture.components
    if unlisted := [name for name in mixture.components if name not in tables]:
        filled = dict.fromkeys(mixture.components, FactorTable()) | filled
    for name in unlisted:
        if near := difflib.get_close_matches(name, others, n=1, cutoff=0.8):
            raise InputError(
                f"{key}.components: `{shorten(name)}` is not a factor; did you mean `{near[0]}`? "
                "If not, list both under `factors`"
            )
    for name in mixture.components:
        if filled[name].levels is None:
            ends = {"lower": 0.0, "upper": mixture.total} | filled[name].stated()
            filled[name] = filled[name].model_copy(update=ends)
    return filled


def _ends(table: FactorTable, key: str) -> Array:
    lower, upper = table.lower, table.upper
    if lower is None or upper is None:
        raise InputError(f"{key}: needs `lower` and `upper`, or else `levels`")
    if lower > upper:
        raise InputError(f"{key}: lower, {lower!r}, is above upper, {upper!r}, so the set is empty")
    return np.array([lower, upper])


def _marked(name: str, table: FactorTable, key: str) -> Factor:
    """A factor with its flags."""
    if not table.inert:
        return replace(_factor(name, table, key), hard_to_change=table.hard_to_change)
    if table.lower is None or table.lower != table.upper or table.step or table.levels is not None:
        raise InputError(
            f"{key}.inert: is for a number that is fixed, with `lower` equal to `upper`"
        )
    return Inert(name, table.unit or "", value=table.lower)


def _factor(name: str, table: FactorTable, key: str, fewest: int = 2) -> Factor:
    levels, unit = None, table.unit or ""
    if table.levels is not None:
        for other in ("lower", "upper", "step"):
            if getattr(table, other) is not None:
                raise InputError(
                    f"{key}.{other}: `levels` lists every value; give one or the other"
                )
        if not values.is_list(table.levels) or not len(table.levels):
            got = reprlib.repr(table.levels)
            raise InputError(f"{key}.levels: expected a list of numbers or of names, got {got}")
        if any(isinstance(level, str) for level in table.levels):
            if table.scale == "log":
                raise InputError(f"{key}.scale: text levels have no log scale")
            names = _names(table.levels, f"{key}.levels", fewest)
            return Categorical(name, unit, frozen(np.arange(float(len(names)))), names)
        levels = _listed(table.levels, f"{key}.levels", fewest)
    elif table.step is not None:
        levels = _stepped(_ends(table, key), table.step, f"{key}.step")
    if table.scale == "linear":
        return Factor(name, unit, levels)
    for part, least in (("levels", levels), ("lower", table.lower), ("upper", table.upper)):
        if least is not None and np.min(least) <= 0 and getattr(table, part) is not None:
            raise InputError(
                f"{key}.{part}: a log scale cannot reach zero, but this goes down to "
                f"{np.min(least):g}; start at the least value that matters"
            )
    return Logarithmic(name, unit, levels)


def _alike(like: Factor, table: FactorTable, key: str) -> Factor:
    """A factor with its own range or levels, and the encoding of another."""
    if isinstance(like, Inert):
        return like
    if like.scale == "log" and "scale" not in table.model_fields_set:
        table = table.model_copy(update={"scale": "log"})
    own = _factor(like.name, table, key, fewest=1)
    if type(own) is not type(like):
        raise InputError(f"{key}: must have the same scale, and text levels or none, in every set")
    if like.is_number or own.is_number:
        return replace(own, unit=like.unit, hard_to_change=like.hard_to_change)
    with within(f"{key}.levels"):
        chosen = sorted(values.level(like, name) for name in own.names)
    return replace(like, levels=frozen(np.array(chosen, dtype=np.float64)))


def _names(levels: Any, key: str, fewest: int) -> tuple[str, ...]:
    limits.check(len(levels), limits.NAMES, key, "levels")
    names = tuple(values.name(level, f"{key}[{k}]") for k, level in enumerate(levels))
    look, count = Counter(map(values.folded_level, names)).most_common(1)[0]
    if count > 1:
        first, second = [name for name in names if values.folded_level(name) == look][:2]
        raise InputError(
            f"{key}: `{first}` and `{second}` are one level, since case and spacing are ignored"
        )
    if len(names) < fewest:
        raise InputError(f"{key}: has one level, so nothing varies; leave the factor out")
    return names


def _listed(given: Any, key: str, fewest: int) -> Array:
    limits.check(len(given), limits.LEVELS, key, "levels")
    levels, counts = np.unique(values.array(given, key, (None,)), return_counts=True)
    if counts.max() > 1:
        raise InputError(f"{key}: {levels[counts.argmax()]:g} is given twice")
    if len(levels) < fewest:
        raise InputError(f"{key}: has one level, so nothing varies; leave the factor out")
    return frozen(levels)


def _stepped(ends: Array, step: float, key: str) -> Array:
    """lower + k·step, each as the decimal that it is: three steps of 0.1 are 0.3."""
    lower, upper = ends.tolist()
    start, stride = as_typed(lower), as_typed(step)
    # A step such as 1/3 can only be typed rounded, and should still reach `upper`.
    steps = (as_typed(upper) - start) / stride
    count = math.floor(steps + min(steps, Fraction(1000)) / 10**12) + 1
    if count < 2:
        raise InputError(
            f"{key}: {step:g} leaves one level, since steps count from lower, {lower:g}, and "
            f"upper is {upper:g}"
        )
    if count > limits.LEVELS:
        raise InputError(f"{key}: gives over {limits.LEVELS:,} levels; leave it out")
    unit = math.lcm(start.denominator, stride.denominator)
    first, each = int(start * unit), int(stride * unit)
    levels = np.minimum([(first + k * each) / unit for k in range(count)], upper)
    if not np.all(np.diff(levels) > 0):
        raise InputError(f"{key}: {step:g} is lost in the rounding of {upper:g}")
    return frozen(levels)
