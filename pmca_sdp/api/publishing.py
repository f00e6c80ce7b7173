"""From a result of the layers below to its public class, which adds methods and no fields."""

from dataclasses import fields
from typing import Any, TypeVar

Public = TypeVar("Public")


def published(kind: type[Public], result: Any) -> Public:
    """The same result as a `kind`."""
    if isinstance(result, kind):
        return result
    return kind(**{field.name: getattr(result, field.name) for field in fields(result)})
