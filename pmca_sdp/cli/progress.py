"""A progress bar for long calls, which Ctrl-C ends with what they have proved."""

import io
import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from pmca_sdp.cli import output
from pmca_sdp.cli.interrupts import Answer, heard
from pmca_sdp.problem import clock
from pmca_sdp.problem.monitor import Monitor


class Bar:
    """A progress bar on standard error. It shows only on a terminal, and only after `delay`."""

    def __init__(self, label: str, delay: float = 1.0) -> None:
        self._start, self._screen = time.monotonic(), threading.Lock()
        self._live: Any = None
        self._timer = threading.Timer(delay, self._open)
        self._timer.daemon = True
        self.update(label, None)

    def __enter__(self) -> "Bar":
        if sys.stderr is not None and sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        if self._timer.ident is not None:
            self._timer.join()
        if self._live is not None:
            self._live.stop()

    def update(self, label: str, done: float | None, detail: str = "") -> None:
        """Show the share that is `done`, or a pulse for None."""
        self._shown = label, done, detail

    def note(self, text: str) -> None:
        """Print a line above the bar."""
        with self._screen:
            if self._live is None:
                output.note(text)
            else:
                self._live.console.out(output.printable(text, sys.stderr), highlight=False)

    def _open(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def draw() -> Table:
            (label, done, detail), line = self._shown, Table.grid(padding=(0, 1))
            # Loading a compiled kernel takes far less than this.
            if clock.paused_for() > 0.3:
                label, done, detail = "warming up, so later runs will be faster", None, ""
            bar = ProgressBar(None if done is None else 1.0, done or 0.0, width=40)
            line.add_row(
                Text(label), bar, Text(f"{detail}  {time.monotonic() - self._start:.0f} s".strip())
            )
            return line

        with self._screen:
            console = Console(stderr=True)
            self._live = Live(
                console=console,
                get_renderable=draw,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)


def watched(work: Callable[[], Answer], tol: float) -> Answer:
    """Call `work`, showing the gap of its solves as it closes on `tol`.

    Ctrl-C ends those solves as their time limit would, and a second one ends the process.
    """

    def report(stage: str, gap: float) -> None:
        # The bar shows the share of the digits asked for that are in hand.
        known = not math.isnan(gap) and 0 < tol < 1
        done = max(0.0, math.log(max(gap, tol)) / math.log(tol)) if known else None
        bar.update(stage, done, f"gap {gap:.1e}" * known)

    def pressed(count: int) -> None:
        if count > 1:
            bar.__exit__()
        else:
            bar.note("Interrupted: finishing with what is proved. Ctrl-C again aborts.")

    # SCS announces its own interruption on standard output.
    with redirect_stdout(io.StringIO()), Bar("preparing") as bar:
        return heard(work, Monitor(report), pressed)
