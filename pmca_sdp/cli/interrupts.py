"""Ctrl-C, for every long command: the first press sets a flag, and the second aborts.

SCS replaces the process's handler while it runs. It reports a press to `conic/backends.py`, which
sets the same flag.
"""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import TypeVar

from pmca_sdp.cli import output
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.problem.monitor import Monitor, monitored

Answer = TypeVar("Answer")


def heard(work: Callable[[], Answer], monitor: Monitor, pressed: Callable[[int], None]) -> Answer:
    """Call `work`, and tell `pressed` the count of each press. Files must be written atomically.

    It runs in a thread of its own, which leaves this one free to hear signals while a solver is
    busy in compiled code.
    """
    from concurrent.futures import Future, wait

    outcome: Future[Answer] = Future()

    def call() -> None:
        try:
            with monitored(monitor):
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    def handle(number: int, frame: FrameType | None) -> None:
        if monitor.interrupted:
            signal.default_int_handler(number, frame)
        monitor.interrupted = True

    in_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as restore:
        if in_main and signal.getsignal(signal.SIGINT) not in (signal.SIG_IGN, None):
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handle))
        threading.Thread(target=call, daemon=True).start()
        try:
            while not monitor.interrupted and wait([outcome], 0.1).not_done:
                pass
            if monitor.interrupted:
                pressed(1)
            while wait([outcome], 0.1).not_done:
                pass
        except KeyboardInterrupt:
            pressed(2)
            output.note("Aborted.")
            # The work's thread may be deep in a solver, and would hold up an orderly exit.
            os._exit(ExitStatus.ABORTED)
    return outcome.result()
