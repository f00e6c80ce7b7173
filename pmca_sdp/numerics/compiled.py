"""Kernels: small numerical loops, which Python interprets until compiling them would pay.

Numba takes seconds to compile a kernel with all that it calls, and a small problem needs only a
fraction of a second of it. So a kernel is interpreted until the time spent on it, in all runs so
far, is about what compiling it would take. By this ski-rental rule, the total is never much over
twice the least possible. A kernel whose machine code is in the cache is always loaded.

Both forms give the same bits, so no answer depends on the cache. For that, a kernel keeps to
operations that round alike in both: + − × ÷, square roots, and calls of the same library. It writes
`np.square(x)` for x², which Python would take to `pow`, and `np.hypot`; and it multiplies matrices
through `blas`. tests/oracles/test_interpreting.py compares each kernel's two forms.

PMCA_KERNELS=compiled in the environment compiles each kernel on its first call.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

from pmca_sdp.numerics import interpreting
from pmca_sdp.numerics.kernel_cache import CacheFiles
from pmca_sdp.problem import clock

Function = TypeVar("Function", bound=Callable[..., Any])

#: The seconds that compiling takes, roughly, for a kernel and for each one that it calls.
PRICE = 0.3
_at_once = ContextVar("at_once", default=False)


def compiled(function: Function) -> Function:
    """Make a function a `JitKernel`."""
    return cast(Function, JitKernel(function))


def compiled_or(stand_in: Callable[..., Any]) -> Callable[[Function], Function]:
    """`compiled`, with a function that gives the same bits to be interpreted in its place."""

    def decorate(function: Function) -> Function:
        return cast(Function, JitKernel(function, stand_in))

    return decorate


@contextmanager
def compiling_at_once(wanted: bool = True) -> Iterator[None]:
    """Compile each kernel on its first call, in work that is known to be long."""
    token = _at_once.set(wanted)
    try:
        yield
    finally:
        _at_once.reset(token)


def rebound(kernel: Function, **names: Any) -> Function:
    """A kernel's source as a Python function, with other values for some of its global names."""
    source = cast(JitKernel, kernel).source
    return cast(Function, FunctionType(source.__code__, source.__globals__ | names))


class JitKernel:
    """A function that other kernels, and Python, can call. Its time is off the clock until it
    is compiled, so a time limit gives a first run the answer that it gives a later one.
    """

    # As a slot, `__call__` can become the machine code itself, with no Python frame before it.
    __slots__ = ("__call__", "__dict__")

    def __init__(self, source: Any, stand_in: Callable[..., Any] | None = None) -> None:
        update_wrapper(self, source)
        self.source, self._stand_in = source, stand_in
        # The folder is named for the source as it is now, which an upgrade may change later.
        self._files = CacheFiles(source.__module__, source.__name__)
        self.__call__: Callable[..., Any] = self._choose

    def _choose(self, *arguments: Any) -> Any:
        if not self._is_due(arguments):
            seconds = PRICE * len(self._reached) - self._files.seconds_interpreted
            with clock.paused(), suppress(interpreting.Abandoned):
                return interpreting.run(self.interpreted, arguments, seconds, self._files.charge)
        if not self._files.has_code:
            _announce()
        self.__call__ = self.dispatcher
        return self.dispatcher(*arguments)

    def _is_due(self, arguments: tuple[Any, ...]) -> bool:
        asked = _at_once.get() or os.environ.get("PMCA_KERNELS") == "compiled"
        return asked or self._files.has_code or interpreting.is_large(arguments)

    @cached_property
    def _callees(self) -> dict[str, "JitKernel | dict[str, JitKernel]"]:
        """The global names that this calls: kernels, and modules with the kernels in them."""
        names, found = self.source.__code__.co_names, {}
        for name in names:
            value = self.source.__globals__.get(name)
            if isinstance(value, ModuleType):
                value = {n: k for n in names if isinstance(k := vars(value).get(n), JitKernel)}
            if isinstance(value, JitKernel | dict) and value and value is not self:
                found[name] = value
        return found

    @cached_property
    def _reached(self) -> set["JitKernel"]:
        """This kernel and all that it calls, however deep."""
        reached = {self}
        for callee in self._callees.values():
            for kernel in callee.values() if isinstance(callee, dict) else [callee]:
                reached |= kernel._reached
        return reached

    @cached_property
    def interpreted(self) -> Callable[..., Any]:
        """The Python form, which calls the Python forms of the others."""
        if self._stand_in is not None:
            return self._stand_in
        names: dict[str, Any] = {}
        for name, callee in self._callees.items():
            if isinstance(callee, dict):
                inside = {n: kernel.interpreted for n, kernel in callee.items()}
                names[name] = SimpleNamespace(**vars(self.source.__globals__[name]) | inside)
            else:
                names[name] = callee.interpreted
        # Most calls are of kernels that call no other, and those are too short to watch.
        return interpreting.watched(rebound(cast(Any, self), **names)) if names else self.source

    @cached_property
    def dispatcher(self) -> Any:
        """Numba's form, which compiles for each signature or loads from the cache."""
        with clock.paused():
            from pmca_sdp.numerics.machine_code import dispatcher_of

            # A call that is left in place counts references to its arrays, which can cost
            # more than a short loop does.
            is_loop = not self._callees and self._stand_in is None
            return dispatcher_of(self.source, self._files, inline=is_loop)

    @property
    def _numba_type_(self) -> Any:
        """What Numba takes this for, when another kernel calls it."""
        return self.dispatcher._numba_type_


@cache
def _announce() -> None:
    logging.getLogger("pmca_sdp").warning(
        "pmca-sdp is compiling kernels, which may take a minute. Later runs will reuse them."
    )
