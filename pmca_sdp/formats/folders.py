"""Finding out whether a file can be written, before time is spent on its contents."""

import os
from collections.abc import Iterable
from pathlib import Path

from pmca_sdp.formats.files import PathLike
from pmca_sdp.problem.errors import InputError


def probe(folder: Path) -> None:
    """Raise the `OSError` that making a file in `folder` would.

    On Windows, `os.access` ignores access lists, and before Python 3.13 `tempfile` answers a
    denial by trying two billion other names.
    """
    trial = folder / f".pmca-{os.urandom(8).hex()}.tmp"
    trial.touch(exist_ok=False)
    trial.unlink()


def check_output(path: PathLike, taken: Iterable[tuple[Path, str]]) -> None:
    """Refuse a file that cannot be written, or that is one of those `taken` for another role."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the name of a file, got {type(path).__name__}")
    real = Path(os.path.realpath(path))
    try:
        for other, role in taken:
            if (
                real.is_file() and real.samefile(other)
                if real.exists() and other.exists()
                else real == other.resolve()
            ):
                raise InputError(f"{path} is {role}; choose another file")
        if real.is_dir():
            raise InputError(f"{path}: is a folder; name a file")
        if real.exists() and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK)):
            raise InputError(f"{path}: cannot be written: it is read-only")
        if real.is_file() or not os.path.exists(path):
            # An atomic write needs room for a second file beside the first.
            probe(real.parent)
    except FileNotFoundError:
        raise InputError(f"{path}: cannot be written: its folder does not exist") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {str(error.strerror).lower()}") from None
