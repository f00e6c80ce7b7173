"""A warning as a code and its values, which the library, a screen and a file each word their way.

Only the options in it differ: `replace=True` in Python is `--replace` on the command line, and a
key in a problem file.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """An option by its keyword. With no `value`, it is only named."""

    keyword: str
    value: str | bool | None = None


#: Words an option for some reader.
Voice = Callable[[Option], str]


def in_python(option: Option) -> str:
    """An option as the library takes it, with the flag that errors and the manual name it by."""
    value = f'"{option.value}"' if isinstance(option.value, str) else option.value
    keyword = option.keyword if value is None else f"{option.keyword}={value}"
    return f"{on_a_screen(option)} (`{keyword}`)"


def on_a_screen(option: Option) -> str:
    """An option as the commands take it."""
    flag = "--" + option.keyword.replace("_", "-")
    return f"{flag} {option.value}" if isinstance(option.value, str) else flag


class Notice(str):
    """As a string, it is the library's wording. Users' text goes in `values` alone."""

    code: str
    template: str
    values: dict[str, Any]

    def __new__(cls, code: str, template: str, **values: Any) -> Self:
        notice = super().__new__(cls, _filled(template, values, in_python))
        notice.code, notice.template, notice.values = code, template, values
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Notice, self.code, self.template, **self.values), ()


def worded(text: str, voice: Voice) -> str:
    """A notice in some voice. Plain text stays as it is."""
    return _filled(text.template, text.values, voice) if isinstance(text, Notice) else text


def for_a_screen(notices: Iterable[str]) -> list[str]:
    """Each notice as the commands print it."""
    return [worded(notice, on_a_screen) for notice in notices]


def _filled(template: str, values: dict[str, Any], voice: Voice) -> str:
    def word(value: Any) -> Any:
        return voice(value) if isinstance(value, Option) else worded(value, voice)

    return template.format_map({name: word(value) for name, value in values.items()})
