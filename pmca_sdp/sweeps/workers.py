"""Where tasks run: in this process, or in others on this machine. Each uses one BLAS thread."""

import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.arrays import as_count
from pmca_sdp.problem.errors import PmcaError
from pmca_sdp.problem.monitor import Monitor, current

Given = TypeVar("Given")
Answer = TypeVar("Answer")
_TICK = 0.1


@dataclass(frozen=True)
class Workers:
    """Tasks on an executor. `lost` is the message for when its workers vanish."""

    executor: Executor
    lost: str
    #: Tasks handed out ahead of their results: enough for a large cluster, and bounded in memory.
    window: int = 1024

    def run(
        self,
        work: Callable[[Given], Answer],
        tasks: Iterable[Given],
        keep: Callable[[Answer], None],
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Pass each task's answer to `keep`, in any order, and call `tick` now and then.

        A failure or Ctrl-C ends it, once the answers that had arrived are kept.
        """
        waiting, monitor = iter(tasks), current.get() or Monitor()
        pending: set[Future[Answer]] = set()
        arrived: queue.SimpleQueue[Future[Answer]] = queue.SimpleQueue()
        try:
            while not monitor.interrupted:
                for task in islice(waiting, self.window - len(pending)):
                    with _deaf_children():
                        future = self.executor.submit(_on_one_thread, work, task, os.getpid())
                    pending.add(future)
                    future.add_done_callback(arrived.put)
                if not pending:
                    return
                with suppress(queue.Empty):
                    future = arrived.get(timeout=_TICK)
                    pending.remove(future)
                    keep(future.result())
                tick()
            raise KeyboardInterrupt
        except (BrokenExecutor, CancelledError) as error:
            raise PmcaError(self.lost) from error
        finally:
            for future in pending:
                if future.done() and not future.cancelled() and future.exception() is None:
                    keep(future.result())


def _on_one_thread(work: Callable[[Given], Answer], task: Given, caller: int) -> Answer:
    """The limit is a whole process's. A worker keeps it, since another task may be running."""
    limit = one_thread()
    with limit if os.getpid() == caller else nullcontext():
        return work(task)


class _Aside(Executor):
    """A thread for each task, which Ctrl-C can leave behind."""

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        future: Future[Answer] = Future()

        def call() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        return future


#: One task after another, here.
IN_PROCESS = Workers(_Aside(), "", window=1)


@contextmanager
def local_workers(jobs: int) -> Iterator[Workers]:
    """This process for one job, and else that many others. They end when this one does."""
    if as_count(jobs, "jobs") == 1:
        yield IN_PROCESS
        return
    from loky import ProcessPoolExecutor

    earlier = set(threading.enumerate())
    theirs, ours = multiprocessing.Pipe(duplex=False)
    executor = ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(theirs,))
    with ours, theirs:
        try:
            yield Workers(executor, "a worker process died; it may have run out of memory")
        finally:
            executor.shutdown(kill_workers=True)
            # loky does not wait for this thread, which frees its semaphores. An exit in the middle
            # of that would print a warning of a leak.
            for thread in set(threading.enumerate()) - earlier:
                if thread.name == "QueueFeederThread":
                    thread.join(timeout=1.0)


def _start_worker(lifeline: Any) -> None:
    """Leave Ctrl-C and standard output to the parent, and exit when its end of a pipe closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    sys.stdout = sys.stderr
    # Or else each worker would announce that it compiles.
    logging.getLogger("pmca_sdp").addHandler(logging.NullHandler())


@contextmanager
def _deaf_children() -> Iterator[None]:
    """A process started in this block does not hear Ctrl-C, even while it is still importing."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
