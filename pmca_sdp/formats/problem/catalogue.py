"""The commented problem files of `arms/`, which a wheel carries inside the package."""

from pathlib import Path

from pmca_sdp.formats.wording import shorten, suggest
from pmca_sdp.problem.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[2]
_IN_A_WHEEL, _IN_A_CLONE = _PACKAGE / "catalogue", _PACKAGE.parent / "arms"
_FOLDER = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _IN_A_CLONE


def names() -> list[str]:
    """The names of the problems, in alphabetical order."""
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


def text(name: str) -> str:
    """The problem file called `name`, with its comments."""
    if name not in names():
        raise InputError(
            f"{shorten(name)}: not in the catalogue; {suggest(name, names(), 'names')}"
        )
    return (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")


def summary(name: str) -> str:
    """The file's first line, which is a comment that describes it."""
    return text(name).partition("\n")[0].removeprefix("#").strip()
