"""The one way from results and problems to JSON's types, and to its text."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

from pmca_sdp.problem.notices import Notice, on_a_screen, worded


def plain(value: Any) -> Any:
    """A deep copy in JSON's types. A number that is not finite is None.

    A dataclass gives its public fields, and a notice what the commands print.
    """
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Notice):
        return worded(value, on_a_screen)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if set(map(type, value)) == {float} and math.isfinite(sum(value)):
            return list(value)
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if hasattr(value, "tolist"):
        return value.tolist() if (abs(value) < math.inf).all() else plain(value.tolist())
    return value


def as_json(value: Any, *, for_file: bool = False) -> str:
    """Strict JSON in ASCII, on one line; or for a file, with each key of a table on its own."""
    if not for_file:
        return json.dumps(plain(value), allow_nan=False)
    lines = (f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in plain(value).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
