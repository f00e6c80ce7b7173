"""The checks on single values of a problem or a result: numbers, arrays and names."""

import re
import reprlib
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from pmca_sdp.formats import dates, labels, limits
from pmca_sdp.formats.wording import shorten, suggest, within
from pmca_sdp.problem.arrays import Array, as_array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Factors

_LISTS = (list, tuple)


def array(value: Any, key: str, shape: tuple[int | None, ...]) -> Array:
    """A read-only copy of `value`. Unlike NumPy, this does not read `true` as 1."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if shape and isinstance(value, _LISTS):
        _check_entries(value, key, len(shape))
    return frozen(as_array(value, key, shape))


def number(value: Any, key: str) -> float:
    """One finite number."""
    if value is None or isinstance(value, (str, *_LISTS)):
        advice = "; write numbers without quotes" * isinstance(value, str)
        raise InputError(f"{key}: expected a number, got {reprlib.repr(value)}{advice}")
    return float(as_array(value, key, ()))


def is_list(value: Any) -> bool:
    """Whether `value` is given as a list, and not as a single item."""
    return isinstance(value, (*_LISTS, range)) or getattr(value, "ndim", 0) > 0


def name(value: Any, key: str) -> str:
    """The name of a variable or a column."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key}: expected a name in quotes, got {reprlib.repr(value)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in set(value)):
        raise InputError(f"{key}: {reprlib.repr(value)} holds a control character")
    return str(value)


def names(value: Any, key: str) -> tuple[str, ...]:
    """Names of variables, of which no two look the same."""
    if not is_list(value) or not len(value):
        raise InputError(f"{key}: expected a list of names, got {reprlib.repr(value)}")
    limits.check(len(value), limits.DIMENSION, key, "variables")
    checked = tuple(name(item, f"{key}[{index}]") for index, item in enumerate(value))
    looks = Counter(" ".join(unicodedata.normalize("NFC", item).split()) for item in checked)
    if len(looks) < len(checked):
        raise InputError(f"{key}: `{looks.most_common(1)[0][0]}` is given twice")
    return checked


def folded_level(text: str) -> str:
    """A level's name, whatever its case and spacing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def level(factor: Factor, text: str) -> int:
    """The index of the level that a text names."""
    known = list(map(folded_level, factor.names))
    if (wanted := folded_level(text)) in known:
        return known.index(wanted)
    same = [k for k, name in enumerate(factor.names) if as_saved(name) & as_saved(text, True)]
    if len(same) == 1:
        return same[0]
    advice = suggest(text.strip(), factor.names, "levels")
    raise InputError(f"`{shorten(text)}` is not a level of {factor.name}; {advice}")


@lru_cache(maxsize=1024)
def as_saved(text: str, dated: bool = False) -> set[object]:
    """What a spreadsheet may make of a name that it takes for a number or a date.

    It saves 01 and +1 as 1, 1.10 as 1.1 and 2E3 as 2.00E+03. It makes 3-4 a day of the present
    year, in either order, and a `dated` text is one that it has done that to.
    """
    name = folded_level(text)
    if re.fullmatch(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?%?", name):
        return {(float(name.removesuffix("%").replace(",", ".")), name.endswith("%"))}
    short = re.fullmatch(r"[0-9]{1,2}([-/])[0-9]{1,2}", name)
    days = dates.meanings(f"{name}{short[1]}2000" if short else text)
    return {day[-5:] if short else day for day in days} | {day[-5:] for day in days if dated}


def settings(value: Any, key: str, factors: Factors, rows: bool = True) -> Array:
    """Users' settings, or just one, that the model can encode. A text level may be named.

    Input with names is matched by them, and may have other entries too.
    """
    if type(value) is not np.ndarray or value.dtype.names:
        ordered = labels.rows_in_order if rows else labels.in_order
        value = ordered(value, [factor.name for factor in factors], key, others=True)
    named = {k: factor for k, factor in enumerate(factors) if factor.names}

    def indexed(row: Any, where: str) -> Any:
        if not is_list(row):
            return row
        with within(where):
            return [
                level(named[k], item) if k in named and isinstance(item, str) else item
                for k, item in enumerate(row)
            ]

    if named and is_list(value) and getattr(getattr(value, "dtype", None), "kind", "O") == "O":
        value = value.tolist() if isinstance(value, np.ndarray) else getattr(value, "values", value)
        value = (
            [indexed(row, f"{key}[{k}]") for k, row in enumerate(value)]
            if rows
            else indexed(value, key)
        )
    found = as_array(value, key, (None,) * rows + (len(factors),))
    if (fault := factors.fault(np.atleast_2d(found))) is not None:
        raise InputError(f"{key}{f'[{fault[0]}]' * rows}: {fault[1]}")
    return found


def symmetric(matrix: Array) -> Array:
    """The symmetric matrix with the same quadratic form."""
    return matrix if np.array_equal(matrix, matrix.T) else frozen((matrix + matrix.T) / 2)


def is_definite(matrix: Array) -> bool:
    """Whether a symmetric matrix is positive definite beyond rounding, whatever its units."""
    try:
        pivots = np.diagonal(np.linalg.cholesky(matrix)) ** 2
    except np.linalg.LinAlgError:
        return False
    return bool(np.all(pivots > 8 * np.finfo(float).eps * np.diagonal(matrix)))


def _check_entries(value: Any, key: str, ndim: int) -> None:
    """Name the first entry of nested lists that is not a number, or the first ragged row."""
    if ndim == 1:
        if not all(map(_is_number, set(map(type, value)))):
            for index, item in enumerate(value):
                if not _is_number(type(item)):
                    number(item, f"{key}[{index}]")
        return
    if not value:
        raise InputError(f"{key}: is empty")
    for index, row in enumerate(() if set(map(type, value)) <= set(_LISTS) else value):
        if not is_list(row):
            got = reprlib.repr(row)
            raise InputError(f"{key}[{index}]: expected a row of numbers in brackets, got {got}")
    if len(set(map(len, value))) > 1:
        index = next(i for i, row in enumerate(value) if len(row) != len(value[0]))
        raise InputError(
            f"{key}[{index}]: has length {len(value[index])}, "
            f"but the first row has length {len(value[0])}"
        )
    if not all(map(_is_number, set(map(type, chain.from_iterable(value))))):
        for index, row in enumerate(value):
            _check_entries(row, f"{key}[{index}]", 1)


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, Number)
