"""Blocks and notes as the study already spells them.

A workbook and its CSV write one day in two ways, and text in the wrong encoding is garbled. Taken
for two blocks, such spellings would part runs that belong together.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from pmca_sdp.formats import dates
from pmca_sdp.formats.tables import numerals
from pmca_sdp.problem.errors import InputError
from pmca_sdp.study.records import Run, folded


def block_names(cells: Sequence[str], stored: Sequence[str]) -> list[str]:
    """Each cell as the block that it names: one of those `stored`, or of the cells before it."""
    spelled = {folded(name): name for name in stored}
    cells = [spelled.setdefault(folded(cell), cell) for cell in cells]
    names = [name for name in dict.fromkeys(cells) if name]
    pairs = list(product(dates.orders(stored), dates.orders(names)))
    # Two tables of one study have the day or the month first alike, unless their dates say no.
    pairs = [(ours, theirs) for ours, theirs in pairs if ours == theirs] or pairs
    ways = [_spelled_as(stored, ours, names, theirs) for ours, theirs in pairs]
    for name in (name for name in names if name not in stored):
        meant = {way[name] for way in ways}
        if meant == {name}:
            meant |= {old for old in stored if _is_part(name, old) or _is_part(old, name)}
        if len(meant) > 1:
            old = min(meant - {name})
            raise InputError(
                f"`{name}` may or may not be the block `{old}`; write `{old}` if it is, and "
                f"otherwise its whole date as year-month-day, or a name such as `day {name}`"
            )
    return [cell if cell in stored or not cell else ways[0][cell] for cell in cells]


def ungarbled(runs: Sequence[Run], texts: Iterable[str], encoding: str) -> list[Run]:
    """The runs, with each of a file's `texts` in place of what Windows-1252 made of it."""
    right = {
        text.encode(encoding, "replace").decode("cp1252", "replace").strip(): text
        for text in set(texts)
        if not text.isascii()
    }

    def mended(text: str) -> str:
        return right.get(text, text)

    return [
        replace(
            run,
            block=run.block and mended(run.block),
            label=mended(run.label),
            cells={mended(name): mended(text) for name, text in run.cells.items()},
        )
        for run in runs
    ]


def _spelled_as(stored: Sequence[str], ours: str, names: list[str], theirs: str) -> dict[str, str]:
    """The first spelling of each name, if the study's dates and the table's are in these orders."""
    first = {_meaning(name, ours): name for name in reversed(stored)}
    return {name: first.setdefault(_meaning(name, theirs), name) for name in names}


def _meaning(name: str, order: str) -> str:
    if numerals.is_percent(name):
        return f"{numerals.read_numbers([name], None, set)[0]:.12g}"
    return dates.meaning(name, order) or name


def _is_part(name: str, other: str) -> bool:
    """Whether a date is another that has lost its year or its time."""
    return any(a != b and a in b for a, b in product(dates.meanings(name), dates.meanings(other)))
