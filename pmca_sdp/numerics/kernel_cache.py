"""Numba's cache on disk, in a folder that is named for the source of all the kernels.

A kernel's machine code holds the kernels that it calls and the constants that it reads, but Numba
checks only the kernel's own file. Nor does it sync what it writes, so a crash can leave a file that
is damaged. Each sound file therefore has an empty one beside it, named for its digest.
"""

import hashlib
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
import numpy as np
from platformdirs import user_cache_path

from pmca_sdp.formats.folders import probe

#: A module with one of these lines has kernels. Those read constants from `CONSTANTS` too.
_MARKS = (b"\n@compiled", b"\noverload(")
CONSTANTS = ("rounding.py", "tolerances.py")


def kernel_sources(package: Path) -> dict[Path, bytes]:
    """Each file of a package that goes into its kernels, with its text."""
    texts = {path: path.read_bytes() for path in sorted(package.rglob("*.py"))}
    return {
        path: text
        for path, text in texts.items()
        if path.name in CONSTANTS or any(mark in text for mark in _MARKS)
    }


@cache
def cache_folder(package: Path) -> Path | None:
    """The first folder for a package's kernels that can be written. Those of older source go."""
    source = _digest(b"".join([np.__version__.encode(), *kernel_sources(package).values()]))
    places = [package / "__pycache__", user_cache_path("pmca-sdp", appauthor=False)]
    if numba.config.CACHE_DIR:
        places.insert(0, Path(numba.config.CACHE_DIR))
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

    def __init__(self, folder: Path, module: str, name: str) -> None:
        self._folder, self._pattern = folder, f"{module}.{name}-*.nb[ic]"

    def remove(self, sound_too: bool = False) -> None:
        """Delete the files that are damaged, or all of them."""
        for path in self._folder.glob(self._pattern):
            with suppress(OSError):
                if sound_too or not self._seal_of(path).exists():
                    path.unlink()

    def seal(self) -> None:
        """Mark the files as sound, just after they were written."""
        for path in self._folder.glob(self._pattern):
            with suppress(OSError):
                self._seal_of(path).touch()

    def _seal_of(self, path: Path) -> Path:
        return path.with_name(f"{_digest(path.read_bytes())}.sound")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
