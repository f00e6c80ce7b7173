"""Numba, as every kernel uses it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from pmca_sdp.numerics.kernel_cache import CacheFiles, cache_folder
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
    load_or_compile, files = kernel.compile, _cached(kernel)

    def off_the_clock(signature: Any) -> Any:
        with global_compiler_lock, clock.paused():
            if files is None or signature in kernel.signatures:
                return load_or_compile(signature)
            files.remove()
            with suppress(OSError):
                load_or_compile(signature)
            if signature not in kernel.signatures:
                # Two processes that compile different signatures at once may swap their files.
                files.remove(sound_too=True)
                with suppress(OSError):
                    load_or_compile(signature)
            if kernel.stats.cache_misses:
                files.seal()
            return load_or_compile(signature)

    kernel.compile = off_the_clock
    return cast(Kernel, kernel)


def _cached(kernel: Any) -> CacheFiles | None:
    """Turn on a kernel's cache, if there is a folder for it. Numba reads its setting just then."""
    package, *_, module = kernel.__module__.split(".")
    if (folder := cache_folder(Path(sys.modules[package].__path__[0]))) is None:
        return None
    given, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        kernel.enable_caching()
    except RuntimeError:  # The module has no source file.
        return None
    finally:
        numba.config.CACHE_DIR = given
    return CacheFiles(Path(kernel.stats.cache_path), module, kernel.__name__)
