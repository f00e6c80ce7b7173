"""Text that prints in any encoding, such as the Windows-1252 of redirected output on Windows."""

import sys
from collections.abc import Sequence
from typing import Any, TextIO, TypeVar

Class = TypeVar("Class", bound=type[Any])

_SPELLED = {
    **{"τ": "tau", "ζ": "zeta", "Γ": "Gamma", "ε": "epsilon", "θ": "theta", "σ": "sigma"},
    **{"δ": "delta", "ν": "nu", "ξ": "xi", "π": "pi", "φ": "phi", "∞": "inf", "…": "...", "×": "x"},
    **{"≤": "<=", "≥": ">=", "≈": "~", "−": "-", "·": "*", "±": "+/-"},
}


def spelled(text: str) -> str:
    """`text` with the symbols of the mathematics in ASCII."""
    return text.translate(str.maketrans(_SPELLED))


def encodable(text: str, stream: TextIO | None) -> str:
    """`text`, with what the stream cannot encode spelled out or escaped."""
    if text.isascii():
        return text
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return "".join(
        c if c.encode(encoding, "ignore") else _SPELLED.get(c, ascii(c)[1:-1]) for c in text
    )


def columns(table: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines, with each column flush right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in table]


def prints_anywhere(cls: Class) -> Class:
    """Fit a class's `repr` to standard output, where a prompt or a notebook shows it.

    Its `str` may go to any file, so that always spells the symbols out.
    """
    text: Any = cls.__repr__
    setattr(cls, "__repr__", lambda self: encodable(text(self), sys.stdout))  # noqa: B010
    setattr(cls, "__str__", lambda self: spelled(repr(self)))  # noqa: B010
    return cls
