"""The package's docstrings as Markdown, for the site's API pages."""

import re
from typing import Any

import griffe


class Docstrings(griffe.Extension):
    """They are plain text, in which a star is part of a symbol and `>>>` starts an example."""

    def on_package(self, *, pkg: griffe.Module, **others: Any) -> None:
        _convert(pkg)


def _convert(item: Any) -> None:
    if item.is_class and "__doc__" in item.members:
        # A public result takes the text of the plain one that it extends.
        item.docstring = griffe.Docstring(item.resolved_bases[0].docstring.value, parent=item)
    if item.docstring:
        prose, mark, example = item.docstring.value.partition(">>>")
        prose = re.sub(r"(?<=[τΓ])\*", r"\\*", prose)
        item.docstring.value = f"{prose}```pycon\n{mark}{example}\n```" if mark else prose
    for member in item.members.values():
        if not member.is_alias:
            _convert(member)
