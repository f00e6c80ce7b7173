"""Numba, as every kernel uses it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from pmca_sdp.numerics.kernel_cache import KernelCache
from pmca_sdp.problem import clock

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled_sum(function: Kernel) -> Kernel:
    """`compiled`, for a plain sum. Every bound on rounding holds for its terms in any order."""
    return compiled(function, any_order=True)


def compiled(function: Kernel, any_order: bool = False) -> Kernel:
    """Compile on first call, off the clock, and cache on disk wherever a folder can be written."""
    lanes = {"reassoc"} if any_order else False
    kernel = numba.njit(error_model="numpy", fastmath=lanes, no_cfunc_wrapper=True)(function)
    if kernel is function:  # NUMBA_DISABLE_JIT is set.
        return function
    load_or_compile = kernel.compile

    def off_the_clock(signature: Any) -> Any:
        with global_compiler_lock, clock.paused():
            return load_or_compile(signature)

    kernel.compile = off_the_clock
    with suppress(Exception):
        kernel._cache = KernelCache(kernel)
    return cast(Kernel, kernel)
