"""Printing. Text is never markup, and no encoding, width or closed pipe makes it fail."""

import errno
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import for_a_screen
from pmca_sdp.problem.plain import as_json
from pmca_sdp.problem.printing import encodable

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_GAP = 2


def say(text: str = "") -> None:
    """Print a line on standard output."""
    with _delivered(sys.stdout):
        print(printable(text, sys.stdout))


def note(text: str) -> None:
    """Print a warning or an error on standard error."""
    if sys.stderr is not None:
        with _delivered(sys.stderr):
            print(printable(text, sys.stderr), file=sys.stderr)


def warn(warnings: Sequence[str]) -> None:
    """Print each warning on standard error."""
    for text in for_a_screen(warnings):
        note(f"Warning: {text}")


def settle() -> None:
    """Drop what others left unwritten, on which Python would exit with a status of its own."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(InputError), _delivered(stream):
            pass


def print_json(value: Any) -> None:
    """Print strict JSON in ASCII. Arrays become lists, and numbers that are not finite null."""
    say(as_json(value))


def print_file(text: str) -> None:
    """Print a file's contents, in UTF-8 whatever the locale if they are redirected."""
    if sys.stdout is None or sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        say(text.removesuffix("\n"))
        return
    with _delivered(sys.stdout):
        sys.stdout.buffer.write(text.encode())


def print_fields(fields: Sequence[tuple[str, str]]) -> None:
    """Print labels with their values aligned beside them, wrapped to fit a terminal."""
    labels = [printable(label, sys.stdout) for label, _ in fields]
    indent = max(map(len, labels)) + _GAP
    room = max(_width() - indent, 20)
    for label, (_, value) in zip(labels, fields, strict=True):
        lines = textwrap.wrap(
            printable(value, sys.stdout), room, break_long_words=False, break_on_hyphens=False
        )
        say(label.ljust(indent) + ("\n" + " " * indent).join(lines))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table of numbers, with no cell cut.

    One too wide for the terminal comes in several parts, each with the first column.
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    lines = [[printable(cell, sys.stdout) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) + _GAP for column in zip(*lines, strict=True)]
    parts = [[0]]
    for column in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[k] for k in (*parts[-1], column)) > _width():
            parts.append([0])
        parts[-1].append(column)
    # Rich would take a column off the width wherever Windows output is redirected.
    console = Console(width=sum(widths), height=len(lines), legacy_windows=False)
    for part in parts:
        table = Table(box=None, padding=(0, 0, 0, _GAP))
        for column in part:
            table.add_column(Text(lines[0][column]), justify="right", no_wrap=True)
        for line in lines[1:]:
            table.add_row(*(Text(line[column]) for column in part))
        with _delivered(sys.stdout):
            with console.capture() as captured:
                console.print(table)
            print("\n" * (part is not parts[0]) + captured.get(), end="")


def printable(text: str, stream: TextIO | None) -> str:
    """`text` without control codes, and with what the stream cannot encode spelled out."""
    return encodable(_CONTROL.sub(lambda code: ascii(code[0])[1:-1], text), stream)


def is_closed_pipe(error: BaseException) -> bool:
    """Whether a write failed because its reader has left, which Windows reports as EINVAL."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (invalid and sys.platform == "win32")


def _width() -> int:
    """The terminal's columns. Redirected output has no limit, so that each fact is one line."""
    on_terminal = sys.stdout is not None and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if on_terminal else sys.maxsize


@contextmanager
def _delivered(stream: TextIO | None) -> Iterator[None]:
    """Flush what the block prints. A reader that has left does not change the exit status."""
    if stream is None:
        yield
        return
    try:
        yield
        stream.flush()
    except OSError as error:
        # The buffer still holds the text, and Python flushes it again at exit.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if stream is sys.stdout and not is_closed_pipe(error):
            raise InputError(f"standard output: cannot be written: {error.strerror}") from None
