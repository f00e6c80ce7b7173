"""Numba's cache on disk, in a folder that is named for the source of all the kernels.

A kernel's machine code holds the kernels that it calls and the constants that it reads, but Numba
checks only the kernel's own file. Nor does it sync what it writes, so a crash can leave a file that
is damaged. Each sound file therefore has an empty one beside it, named for its digest.

The folder also holds the time for which each kernel has been interpreted.
"""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from pmca_sdp.formats.folders import probe

#: A module with this line has kernels. Those read constants from `CONSTANTS` too.
_MARK = b"\n@compiled"
CONSTANTS = ("rounding.py", "tolerances.py")
# Time is noted as one byte for each of these, so that processes can add to it at once.
_TICK = 0.1


def kernel_sources(package: Path) -> dict[Path, bytes]:
    """Each file of a package that goes into its kernels, with its text."""
    texts = {path: path.read_bytes() for path in sorted(package.rglob("*.py"))}
    return {path: text for path, text in texts.items() if path.name in CONSTANTS or _MARK in text}


@cache
def cache_folder(package: Path) -> Path | None:
    """The first folder for a package's kernels that can be written. Those of older source go."""
    source = _digest(b"".join([np.__version__.encode(), *kernel_sources(package).values()]))
    places = [package / "__pycache__", user_cache_path("pmca-sdp", appauthor=False)]
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        places.insert(0, Path(given))
    for place in places:
        folder = place / f"kernels-{_digest(bytes(package))}" / source
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            probe(folder)
            for older in set(folder.parent.iterdir()) - {folder}:
                shutil.rmtree(older, ignore_errors=True)
            return folder
    return None


class CacheFiles:
    """The files of one kernel. A failure to read or write them costs a compile, and no more."""

    def __init__(self, module: str, name: str) -> None:
        package, *_, stem = module.split(".")
        self.folder = cache_folder(Path(sys.modules[package].__path__[0]))
        self._module, self._name = stem, name
        self._ledger = self.folder and self.folder / f"{module}.{name}.ticks"
        self._noted, self._unnoted = self._read_ledger(), 0.0

    @cached_property
    def has_code(self) -> bool:
        """Whether machine code for this version of Python was on disk at the first look."""
        return bool(self._files(f".py{sys.version_info.major}{sys.version_info.minor}*.nbi"))

    @property
    def seconds_interpreted(self) -> float:
        """In this run and the earlier ones. A run that took under a tick has left no note."""
        return self._noted + self._unnoted

    def charge(self, seconds: float) -> None:
        """Add to `seconds_interpreted`."""
        ticks, self._unnoted = divmod(self._unnoted + seconds, _TICK)
        if ticks and self._ledger:
            with suppress(OSError), self._ledger.open("ab") as ledger:
                ledger.write(b"." * int(ticks))
        if ticks:
            self._noted = max(self._noted + ticks * _TICK, self._read_ledger())

    def remove(self, sound_too: bool = False) -> None:
        """Delete the files of machine code that are damaged, or all of them."""
        for path in self._files(".nb[ic]"):
            with suppress(OSError):
                if sound_too or not self._seal_of(path).exists():
                    path.unlink()

    def seal(self) -> None:
        """Mark the files as sound, just after they were written."""
        for path in self._files(".nb[ic]"):
            with suppress(OSError):
                self._seal_of(path).touch()

    def _read_ledger(self) -> float:
        with suppress(OSError):
            return self._ledger.stat().st_size * _TICK if self._ledger else 0.0
        return 0.0

    def _files(self, ending: str) -> list[Path]:
        """Numba makes a folder of its own for each folder of source."""
        pattern = f"*/{self._module}.{self._name}-*{ending}"
        return list(self.folder.glob(pattern)) if self.folder else []

    def _seal_of(self, path: Path) -> Path:
        return path.with_name(f"{_digest(path.read_bytes())}.sound")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
