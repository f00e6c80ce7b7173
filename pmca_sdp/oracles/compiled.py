"""Numba, as every kernel uses it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile on first call, and cache on disk wherever some folder can be written."""
    try:
        return cast(Kernel, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:
        return cast(Kernel, numba.njit(error_model="numpy")(function))
