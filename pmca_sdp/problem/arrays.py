"""Arrays of floats, and the one gate through which users' numbers become them."""

import math
import reprlib
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pmca_sdp.problem.errors import InputError

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Squares and fourth powers of larger numbers overflow.
LARGEST = 1e60
_MOST_ENTRIES = 10**8


def frozen(array: Array) -> Array:
    """Mark an array that we own as read-only, and return it."""
    array.flags.writeable = False
    return array


def as_array(value: Any, key: str, shape: tuple[int | None, ...]) -> Array:
    """Copy `value` into a finite array of `shape`, where None stands for any length."""
    if hasattr(value, "toarray"):
        value = _dense(value, key, len(shape))
    try:
        raw = np.asarray(value)
        if raw.dtype.kind not in "fiuO":
            raise TypeError
        array = np.array(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{key}: expected {_describe(shape)}, got {reprlib.repr(value)}") from None
    if array.shape != shape and (
        array.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"{key}: expected {_describe(shape)}, got {_describe(array.shape)}")
    if array.size and not np.abs(array).max() <= LARGEST:
        index = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        bad = array[tuple(index)]
        cause = f"is beyond the limit of {LARGEST:g}" if np.isfinite(bad) else "is not finite"
        where = "".join(f"[{i}]" for i in index)
        raise InputError(f"{key}{where}: {'NaN' if np.isnan(bad) else bad} {cause}")
    return array


def _dense(sparse: Any, key: str, ndim: int) -> Any:
    """A sparse array in full. A sparse matrix with one row or one column can stand for a vector."""
    if math.prod(sparse.shape) > _MOST_ENTRIES:
        raise InputError(f"{key}: {_describe(sparse.shape)} is too large to hold in full")
    return sparse.toarray().ravel() if ndim == 1 and 1 in sparse.shape else sparse.toarray()


def as_number(value: Any, key: str) -> float:
    """Read one finite number."""
    if type(value) is float and abs(value) <= LARGEST:
        return value
    return float(as_array(value, key, ()))


def as_count(value: Any, key: str, least: int = 1) -> int:
    """Read a whole number of at least `least`."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise InputError(
            f"{key}: expected a whole number of at least {least}, got {reprlib.repr(value)}"
        )
    return int(value)


def as_choice(value: Any, key: str, choices: tuple[str, ...]) -> str:
    """Read one of a few names."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{key}: expected one of {', '.join(choices)}; got {reprlib.repr(value)}")
    return value


def show_point(point: Array | Sequence[float | str], most: int = 8) -> str:
    """A point as messages print it."""
    shown = [x if isinstance(x, str) else f"{x + 0.0:.6g}" for x in point[:most]]
    return "(" + ", ".join(shown + ["…"] * (len(point) > most)) + ")"


def _describe(shape: tuple[int | None, ...]) -> str:
    if not shape:
        return "a number"
    if len(shape) == 1:
        return "a list of numbers" if shape[0] is None else f"a list of length {shape[0]}"
    return "an array of shape " + " × ".join("n" if size is None else str(size) for size in shape)
