"""Tasks on a Dask cluster that is already running."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.errors import InputError, PmcaError
from pmca_sdp.sweeps.policies import describe
from pmca_sdp.sweeps.workers import Workers

CONNECT_SECONDS = 10.0


@contextmanager
def cluster_workers(address: str, note: Callable[[str], None]) -> Iterator[Workers]:
    """The workers of the scheduler at `address`. Leaving the block withdraws unfinished tasks."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError(
            'scheduler: needs Dask, which is not installed; pip install "dask[distributed]"'
        ) from None
    name = f"scheduler {shorten(address)}"
    with _quiet():
        client = _connect(distributed, address, name)
        try:
            if not client.nthreads():
                note(f"The {name} has no workers yet; the sweep waits for them.")
            lost = f"{name}: the connection was lost, or it withdrew the runs"
            yield Workers(client.get_executor(pure=False), lost)
        except PmcaError:
            raise
        except Exception as error:
            raise PmcaError(
                f"{name}: {describe(error)}; check that the cluster is up, and that its "
                "scheduler and workers have pmca-sdp installed"
            ) from error
        finally:
            client.close()


def _connect(distributed: Any, address: str, name: str) -> Any:
    # Given no address, Dask would start a cluster of its own.
    if not address.strip():
        raise InputError("scheduler: expected an address, such as tcp://127.0.0.1:8786")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(
            f"{name}: no Dask scheduler answered within {CONNECT_SECONDS:g} seconds; "
            "start one with `dask scheduler`, or use local processes"
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{name}: expected an address such as tcp://127.0.0.1:8786 ({describe(error)})"
        ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask from logging a traceback for a failure that gets a message of ours."""
    # Tornado runs Dask's event loop, and reports a result that was in transit when the link broke.
    names = ("distributed", "distributed.client", "tornado.application")
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
