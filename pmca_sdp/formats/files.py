"""Reading and writing whole files, with every failure as an InputError that names the file."""

import json
import math
import os
import reprlib
import secrets
import shutil
import tomllib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pmca_sdp.formats import limits
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.notices import Notice, on_a_screen, worded

PathLike = str | os.PathLike[str]

#: In order of preference. Any other encoding has to be named.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: PathLike) -> bytes:
    """The contents of a file that is within the size limit."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe reports no size, so it is read up to the limit.
            data = b"" if size > limits.FILE_BYTES else file.read(size or limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {_cause(error)}") from None
    limits.check(max(size, len(data)), limits.FILE_BYTES, str(path), "bytes")
    return data


def decode(
    data: bytes, name: str, encoding: str | None = None, remedy: str = "save it as UTF-8"
) -> tuple[str, list[str]]:
    """The text in `data`, and a note if it was taken to be Windows-1252."""
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), []
        except ValueError:
            raise InputError(f"{name}: is not text in the encoding {encoding}") from None
    from charset_normalizer import from_bytes

    # The library's measure of mess would refuse, or misread, valid text that is rich in symbols.
    found = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(found, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    # Text in a wide encoding, read as a narrow one, has nulls from its first line on.
    if match is None or "\0" in str(match).partition("\n")[0]:
        advice = worded(remedy, on_a_screen)
        raise InputError(f"{name}: is not text in UTF-8, UTF-16 or Windows-1252; {advice}")
    text = "{name}: was read as Windows-1252, which garbles Cyrillic or Chinese; if so, {remedy}"
    note = Notice("assumed encoding", text, name=name, remedy=remedy)
    return str(match), [note] * (match.encoding == "cp1252")


def read_document(path: PathLike) -> dict[str, Any]:
    """The table in a TOML or JSON file."""
    return parse_document(decode(read_bytes(path), str(path))[0], str(path))


def parse_document(text: str, name: str) -> dict[str, Any]:
    """The table in `text`, the contents of the file `name`. No TOML starts with a brace."""
    is_json = name.lower().endswith(".json") or text.lstrip().startswith("{")
    try:
        if is_json:
            document = json.loads(text, object_pairs_hook=_without_repeats)
        else:
            document = tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except ValueError as error:
        cause = f"{error}{_invisible(text)}"
        raise InputError(f"{name}: is not valid {'JSON' if is_json else 'TOML'}: {cause}") from None
    except RecursionError:
        raise InputError(f"{name}: its brackets are nested too deeply") from None
    if not isinstance(document, dict):
        raise InputError(f"{name}: expected a JSON object with keys, in braces")
    return document


def check_format(table: Mapping[str, Any], newest: int, what: str) -> None:
    """Refuse a stored table that this release cannot read."""
    if "format" not in table:
        raise InputError(f"format: is missing, so this is not {what}")
    version = table["format"]
    if type(version) is not int or version < 1:
        raise InputError(f"format: expected {newest}, got {reprlib.repr(version)}")
    if version > newest:
        raise InputError(
            f"format: {version} is newer than {newest}, which this release reads; upgrade pmca-sdp"
        )


def write_atomically(path: PathLike, data: str | bytes) -> None:
    """Write a file so that it is either complete or as it was. Text is written as UTF-8.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it.
    """
    try:
        content = data.encode() if isinstance(data, str) else data
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device is written to, never replaced.
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be written: {_cause(error)}") from None


def _replace(target: Path, content: bytes) -> None:
    temporary = target.with_name(f".pmca-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key `{repeated}` is given twice")
    return table


def _invisible(text: str) -> str:
    """A hint about the character that pasted text brings along and no editor shows."""
    before, found, _ = text.partition("\u00a0")
    line = before.count("\n") + 1
    return f"; line {line} holds a no-break space, so retype its spaces" if found else ""


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).lower()
