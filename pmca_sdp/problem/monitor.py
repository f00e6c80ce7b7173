"""Whoever follows a long call: they hear of its progress, and may interrupt it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Monitor:
    """Hears of a long solve's relative gap, and may end it as the time limit would."""

    report: Callable[[str, float], None] = field(default=lambda stage, gap: None)
    interrupted: bool = False


current: ContextVar[Monitor | None] = ContextVar("monitor", default=None)


@contextmanager
def monitored(monitor: Monitor) -> Iterator[None]:
    """Let `monitor` follow every solve that starts within the block."""
    token = current.set(monitor)
    try:
        yield
    finally:
        current.reset(token)


def interrupt() -> None:
    """Act on a Ctrl-C that a solver kept from Python. A monitored call settles; any other ends."""
    if (monitor := current.get()) is None:
        raise KeyboardInterrupt
    monitor.interrupted = True
