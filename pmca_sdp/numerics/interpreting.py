"""One call of a kernel in Python, which leaves no trace if it has to be given up."""

import math
import threading
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

# On more numbers than this, one loop may run long with no look at the time.
_MOST_NUMBERS = 50_000


class Abandoned(Exception):
    """The call must be made again in machine code. Its arguments are as they were."""


class _Deadline(threading.local):
    at = math.inf


_deadline = _Deadline()


def is_large(arguments: tuple[Any, ...]) -> bool:
    """Whether the arguments hold too many numbers for Python's loops."""
    return sum(array.size for array in _arrays(arguments)) > _MOST_NUMBERS


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with a look at the deadline before each call."""

    def call(*arguments: Any) -> Any:
        if perf_counter() > _deadline.at:
            raise Abandoned
        return function(*arguments)

    return call


def run(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    seconds: float,
    charge: Callable[[float], None],
) -> Any:
    """What the machine code would return, within `seconds`. `charge` gets the time taken.

    Python raises where machine code goes on with an infinity or a NaN, so that is given up too.
    """
    if seconds <= 0:
        raise Abandoned
    before = [(array, array.copy()) for array in _arrays(arguments) if array.flags.writeable]
    start = perf_counter()
    _deadline.at = start + seconds
    try:
        with np.errstate(all="ignore"):
            return _plain(function(*arguments))
    except BaseException as error:
        for array, copy in before:
            array[...] = copy
        if isinstance(error, ArithmeticError | ValueError):
            raise Abandoned from error
        raise
    finally:
        _deadline.at = math.inf
        charge(perf_counter() - start)


def _arrays(values: tuple[Any, ...]) -> Iterator[np.ndarray[Any, Any]]:
    for value in values:
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, tuple):
            yield from _arrays(value)


def _plain(value: Any) -> Any:
    """Python's numbers for NumPy's, as Numba returns them."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value
