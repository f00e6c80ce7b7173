"""Ctrl-C, for every long command: the first press tells the work's monitor, the second aborts.

SCS replaces the process's handler while it runs. It reports a signal that comes as it iterates, but
forgets one that comes as it factorises. A main thread that waits for the signal takes it before any
handler can, so ours does where the system allows, and passes it on to stop SCS as well. It must
wait without a break: it draws nothing, and is woken by SIGURG, which is otherwise ignored. After
the first press it does have to speak, and a press that another thread takes meanwhile would not
wake it, so from then on its waits are short.
"""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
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
    main = threading.current_thread()
    ours = main is threading.main_thread() and signal.getsignal(signal.SIGINT) not in (
        signal.SIG_IGN,
        None,
    )
    waits, presses, passed_on = ours and hasattr(signal, "sigwaitinfo"), 0, False

    def call() -> None:
        try:
            with monitored(monitor):
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        wake()

    def wake() -> None:
        if waits:
            signal.pthread_kill(main.ident or 0, signal.SIGURG)

    def handle(*signalled: object) -> None:
        nonlocal presses, passed_on
        presses, passed_on, monitor.interrupted = presses + (not passed_on), False, True
        wake()

    worker, told = threading.Thread(target=call, daemon=True), 0
    with ExitStack() as restore:
        if ours:
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handle))
        # The worker starts first, so that it does not inherit the mask.
        worker.start()
        if waits:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGURG})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        while not outcome.done() or presses > told:
            if not waits:
                wait([outcome], 0.1)
                presses = max(presses, monitor.interrupted)
            elif _takes_a_press(patiently=not presses):
                presses, monitor.interrupted = presses + 1, True
                if presses == 1 and not outcome.done():
                    passed_on = True
                    signal.pthread_kill(worker.ident or 0, signal.SIGINT)
                    # Let it arrive before inviting a second press, or Python merges the two.
                    continue
            if presses > told:
                pressed(told := presses)
                if told > 1:
                    output.note("Aborted.")
                    os._exit(ExitStatus.ABORTED)
    return outcome.result()


def _takes_a_press(patiently: bool) -> bool:
    """Wait for a signal, and say whether it was Ctrl-C."""
    signals = {signal.SIGINT, signal.SIGURG}
    taken = signal.sigwaitinfo(signals) if patiently else signal.sigtimedwait(signals, 0.1)
    return taken is not None and taken.si_signo == signal.SIGINT
