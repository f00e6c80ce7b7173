"""Numba, as every kernel uses it. Importing it takes longer than a small solve does."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from pmca_sdp.numerics.kernel_cache import CacheFiles
from pmca_sdp.problem import clock


def dispatcher_of(function: Callable[..., Any], files: CacheFiles, inline: bool) -> Any:
    """Compile on first call, off the clock, and cache on disk wherever a folder can be written."""
    kernel = numba.njit(error_model="numpy", no_cfunc_wrapper=True, forceinline=inline)(function)
    if kernel is function:  # NUMBA_DISABLE_JIT is set.
        return function
    load_or_compile, is_cached = kernel.compile, _enable_cache(kernel, files)

    def off_the_clock(signature: Any) -> Any:
        with global_compiler_lock, clock.paused():
            if not is_cached or signature in kernel.signatures:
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
    return kernel


def _enable_cache(kernel: Any, files: CacheFiles) -> bool:
    """Turn on a kernel's cache, if there is a folder for it. Numba reads its setting just then."""
    if files.folder is None:
        return False
    given, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(files.folder)
    try:
        kernel.enable_caching()
    except RuntimeError:  # The module has no source file.
        return False
    finally:
        numba.config.CACHE_DIR = given
    return True
