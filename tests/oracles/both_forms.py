"""Run the kernels that Python calls in both forms, and compare every bit."""

import copy
import importlib
import math
import pkgutil
from collections import Counter
from contextlib import contextmanager
from functools import partial

import numpy as np

import pmca_sdp
from pmca_sdp.numerics import interpreting
from pmca_sdp.numerics.compiled import JitKernel
from pmca_sdp.problem import clock


def kernels():
    modules = pkgutil.walk_packages(pmca_sdp.__path__, "pmca_sdp.")
    names = [found.name for found in modules if b"@compiled" in source_of(found)]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return {value for value in values if isinstance(value, JitKernel)}


def source_of(found):
    spec = found.module_finder.find_spec(found.name)
    return spec.loader.get_data(spec.origin)


def bits(value):
    """Each number's bits, with each array's shape and order in memory."""
    if isinstance(value, tuple):
        return [bits(part) for part in value]
    if isinstance(value, np.ndarray):
        return value.shape, value.flags.c_contiguous, value.dtype, repr(value.tolist())
    return repr(value)


@contextmanager
def compared(is_sampled):
    """Yield the number of calls that were compared for each kernel, and the faults."""
    calls, counts, faults = Counter(), Counter(), []

    def both(kernel, *arguments):
        calls[kernel] += 1
        if not is_sampled(calls[kernel]) or interpreting.is_large(arguments):
            return kernel.dispatcher(*arguments)
        copies = copy.deepcopy(arguments)
        answer = kernel.dispatcher(*arguments)
        try:
            with clock.paused():
                other = interpreting.run(kernel.interpreted, copies, math.inf, float)
        except interpreting.Abandoned as error:
            faults.append((kernel.__name__, repr(error.__cause__)))
        else:
            counts[kernel] += 1
            if bits((answer, arguments)) != bits((other, copies)):
                faults.append((kernel.__name__, "differs"))
        return answer

    before = {kernel: kernel.__call__ for kernel in kernels()}
    try:
        for kernel in before:
            kernel.__call__ = partial(both, kernel)
        yield counts, faults
    finally:
        for kernel, call in before.items():
            kernel.__call__ = call
