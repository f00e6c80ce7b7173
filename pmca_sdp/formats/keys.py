"""Tables of keys as Pydantic models, and its errors as messages that name the key and the cause.

Arrays go through NumPy, not through Pydantic's lists. A key set to None counts as absent.
"""

import reprlib
import threading
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from pmca_sdp.formats import values
from pmca_sdp.formats.wording import shorten, suggest
from pmca_sdp.problem.arrays import LARGEST, Array
from pmca_sdp.problem.errors import InputError

_CAUSES = {
    "missing": "is required",
    "float_type": "expected a number, got {got}",
    "int_type": "expected a whole number, got {got}",
    "bool_type": "expected true or false, got {got}",
    "string_type": "expected text in quotes, got {got}",
    "list_type": "expected a list in square brackets, got {got}",
    "model_type": "expected a table of keys, got {got}",
    "dict_type": "expected a table of keys, got {got}",
    "literal_error": "expected one of {expected}; got {got}",
    "finite_number": "{got} is not finite",
    "greater_than": "must be positive, got {got}",
    "greater_than_equal": "must not be negative, got {got}",
    "less_than_equal": "{got} is beyond the limit of {le:g}",
    "too_long": "{actual_length:,} entries are more than the limit of {max_length:,}",
}
# Validators are built on first use, and Pydantic does not guard that against two threads at once.
_BUILDING = threading.Lock()


def checked(function: Callable[..., Any], **options: Any) -> PlainValidator:
    """A validator whose messages start where the key ends; `validate` puts the key in."""
    return PlainValidator(lambda value: function(value, "", **options))


def by_shape(table: str, items: str, other: str) -> Discriminator:
    """Chooses the tag of a union by whether the value is a table, a list or neither."""
    return Discriminator(
        lambda value: (
            table if isinstance(value, Mapping) else items if values.is_list(value) else other
        )
    )


Number = Annotated[float, checked(values.number)]
Length = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0, le=LARGEST)]
Text = Annotated[str, Field(strict=True)]
Name = Annotated[str, checked(values.name)]
Vector = Annotated[Array, checked(values.array, shape=(None,))]
Matrix = Annotated[Array, checked(values.array, shape=(None, None))]


class Keys(BaseModel):
    """A table with a fixed set of keys."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known(cls, table: Any) -> Any:
        """An unknown key is reported before anything else."""
        if not isinstance(table, Mapping):
            return table
        for name in table if cls.model_config.get("extra") != "ignore" else ():
            if name not in cls.model_fields:
                raise InputError(
                    f".{shorten(str(name))}: unknown key; {cls.advice(table, str(name))}"
                )
        return {key: item for key, item in table.items() if item is not None}

    @classmethod
    def advice(cls, table: Mapping[str, Any], name: str) -> str:
        """What to do about an unknown key."""
        return suggest(name, cls.model_fields, "keys")

    def stated(self) -> dict[str, Any]:
        """The keys that were given, with their checked values."""
        given = self.model_fields_set
        return {key: _stated(value) for key, value in self if key in given and value is not None}


def _stated(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value if set(map(type, value)) == {float} else map(_stated, value))
    if isinstance(value, dict):
        return {key: _stated(item) for key, item in value.items()}
    return value.stated() if isinstance(value, Keys) else value


Model = TypeVar("Model", bound=Keys)


def validate(model: type[Model], table: Any, key: str = "") -> Model:
    """Check `table`, which is found at `key`. Tags of unions are written in angle brackets."""
    try:
        with _BUILDING:
            model.model_rebuild()
        return model.model_validate(table)
    except ValidationError as failure:
        error = failure.errors()[0]
    steps = (step for step in error["loc"] if not str(step).startswith("<"))
    path = key + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    context, got = error.get("ctx", {}), reprlib.repr(error["input"])
    cause = context.get("error")
    if cause is None:
        cause = ": " + _CAUSES.get(error["type"], "{text}").format(
            **context, got=got, text=error["msg"]
        )
        cause += "; write numbers without quotes" * (
            error["type"] == "float_type" and isinstance(error["input"], str)
        )
    raise InputError(f"{path}{cause}".lstrip("."))
