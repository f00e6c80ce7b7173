"""Checks on the files that a command will write, made before it spends time on their contents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pmca_sdp.formats.wording import within


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs, given by flag, that cannot be written or would replace another file in use.

    The file of `--plot` must also be in a format that can be drawn.
    """
    from pmca_sdp.formats.folders import check_output

    wanted = {flag: path for flag, path in outputs.items() if path is not None}
    if not wanted:
        return
    taken = [(path, "also an input") for path in inputs]
    for flag, path in wanted.items():
        with within(flag):
            check_output(path, taken)
            if flag == "--plot":
                from pmca_sdp.drawing.style import format_of

                format_of(path)
        taken.append((path, f"also the file of {flag}"))


def problem_files(problem: str) -> Iterator[Path]:
    """The files that a problem which has loaded was read from: its own, and its tables."""
    from pmca_sdp.formats.files import read_document

    if os.path.isfile(problem):
        yield Path(problem)
        document = read_document(problem)
        for key in ("arms", "targets"):
            if table := (document.get(key) or {}).get("file"):
                yield Path(problem).parent / table
