"""Long calls: a progress bar while they run, and Ctrl-C to settle for what they have proved."""

import io
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TypeVar

from pmca_sdp.cli import output
from pmca_sdp.cli.status import ExitStatus

if TYPE_CHECKING:
    from rich.progress import Progress

    from pmca_sdp.model.settings import Monitor

Answer = TypeVar("Answer")

_TICK = 0.02
_FRAME = 0.1


class Bar:
    """A progress bar on standard error. It shows only on a terminal, and only after `delay`."""

    def __init__(self, delay: float = 1.0) -> None:
        self._start = time.monotonic()
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._due = self._start + delay if on_terminal else math.inf
        self._progress: Progress | None = None

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def update(self, label: str, done: float | None, detail: str = "") -> None:
        """Show the share that is `done`, or a pulse for None. Frequent calls cost little."""
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + _FRAME
        progress = self._progress = self._progress or self._open()
        task = progress.tasks[0]
        task.description, task.completed = label, done or 0.0
        task.total = None if done is None else 1.0
        task.fields["detail"] = f"{detail}  {now - self._start:.0f} s".strip()
        progress.start()
        progress.refresh()

    def clear(self) -> None:
        """Take the bar off the screen until the next update."""
        if self._progress is not None:
            self._progress.stop()
            self._progress = None

    @staticmethod
    def _open() -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        progress.add_task("")
        return progress


def watched(work: Callable[[], Answer], tol: float) -> Answer:
    """Call `work`, showing the gap of its solves as it closes on `tol`.

    Ctrl-C ends those solves as their time limit would, and a second one ends the process, so
    `work` should write no file. It runs in a thread of its own, which leaves this one free to
    draw and to hear signals while a solver is busy in compiled code.
    """
    from pmca_sdp.model.settings import Monitor, monitored

    stage, gap = "preparing", math.nan
    answers: list[Answer] = []
    errors: list[BaseException] = []

    def report(name: str, value: float) -> None:
        nonlocal stage, gap
        stage, gap = name, value

    def call() -> None:
        try:
            with monitored(monitor):
                answers.append(work())
        except BaseException as error:
            errors.append(error)

    monitor = Monitor(report)
    worker = threading.Thread(target=call, daemon=True)
    listener = _Listener(worker, monitor)
    # SCS announces its own interruption on standard output.
    with redirect_stdout(io.StringIO()), Bar() as bar, listener.running():
        warned = False
        while worker.is_alive():
            listener.wait()
            if listener.presses > 1:
                bar.clear()
                output.note("Aborted.")
                os._exit(ExitStatus.ABORTED)
            if listener.presses and not warned:
                bar.clear()
                output.note("Interrupted: finishing with what is proved. Ctrl-C again aborts.")
                warned = True
            bar.update(stage, _closed(gap, tol), "" if math.isnan(gap) else f"gap {gap:.1e}")
    if errors:
        raise errors[0]
    return answers[0]


def _closed(gap: float, tol: float) -> float | None:
    """The share of the digits asked for that are in hand."""
    if math.isnan(gap) or not 0 < tol < 1:
        return None
    return max(0.0, math.log(max(gap, tol)) / math.log(tol))


class _Listener:
    """Counts Ctrl-C while a thread works.

    SCS replaces the process's handler while it runs, and keeps the signal to itself. A thread that
    waits for the signal takes it before any handler can, so this one does where the system allows,
    and passes it on to stop SCS as well.
    """

    def __init__(self, worker: threading.Thread, monitor: "Monitor") -> None:
        self.worker, self.monitor, self.presses = worker, monitor, 0
        self._waits = self._passed_on = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start the worker, and listen within the block unless the signal is not ours to take."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) in (signal.SIG_IGN, None):
            self.worker.start()
            yield
            return
        previous = signal.signal(signal.SIGINT, self._handle)
        # The worker starts first, so that it does not inherit the mask.
        self.worker.start()
        self._waits = hasattr(signal, "sigtimedwait")
        if self._waits:
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            if self._waits:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
            signal.signal(signal.SIGINT, previous)

    def wait(self) -> None:
        """Let a moment pass."""
        if not self._waits:
            self.worker.join(_TICK)
        elif signal.sigtimedwait({signal.SIGINT}, _TICK) is not None:
            self._press()
            if self.presses == 1 and self.worker.is_alive() and self.worker.ident is not None:
                self._passed_on = True
                signal.pthread_kill(self.worker.ident, signal.SIGINT)

    def _handle(self, number: int, frame: object) -> None:
        if self._passed_on:
            self._passed_on = False
        else:
            self._press()

    def _press(self) -> None:
        self.presses += 1
        self.monitor.interrupted = True
