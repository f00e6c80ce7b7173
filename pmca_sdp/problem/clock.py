"""The clock that time limits go by. It stands still while a kernel is not yet machine code."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

#: The seconds left out so far, and the reading at which the clock stands if it is paused.
_state: tuple[float, float | None] = (0.0, None)
#: When the clock was last paused, in real time.
_since = 0.0


def paused_for() -> float:
    """The seconds for which the clock has now stood still."""
    return 0.0 if _state[1] is None else time.monotonic() - _since


def now() -> float:
    """Seconds from an arbitrary start."""
    left_out, standing = _state
    return time.monotonic() - left_out if standing is None else standing


@contextmanager
def paused() -> Iterator[None]:
    """Leave the block's time out, for every thread. Blocks may nest, in one thread at a time."""
    global _state, _since
    if _state[1] is not None:
        yield
        return
    try:
        _since, _state = time.monotonic(), (0.0, now())
        yield
    finally:
        _resume()


def _resume() -> None:
    global _state
    if (standing := _state[1]) is not None:
        _state = (time.monotonic() - standing, None)


if hasattr(os, "register_at_fork"):
    # The thread that paused the clock does not exist in a child.
    os.register_at_fork(after_in_child=_resume)
