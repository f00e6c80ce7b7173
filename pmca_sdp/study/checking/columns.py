"""A study's other columns: which of them mark groups of runs, and which hold measurements.

A group, such as a day or a lot, is a cause of the response, and the fit may have to allow for it. A
second response shares the first one's noise and its causes, so allowing for that would hide the
very effects that are sought. Nothing declares which a column is, so its name and its cells decide.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pmca_sdp.formats.tables import numerals
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.shapes import MOST_TERMS
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import LABEL, Run, extra_columns, folded

_GROUPS = re.compile(
    r"(?<![a-z])(day|date|week|month|session|shift|block|batch|lot|plate|operator|analyst|machine"
    r"|instrument|oven|line|site|lab|group|rep|replicate)(?![a-z])"
)
_OUTCOME = re.compile(
    r"pass(ed)?|fail(ed|ure)?|success|ok|not ok|good|fair|poor|bad|accept(ed)?|reject(ed)?"
    r"|(in|out of) spec|defects?|grade|rating|score|count|result"
)
# So few whole numbers are labels, even if the runs go back and forth between them.
_FEW = 3


@dataclass(frozen=True, eq=False)
class Column:
    """`chance` is the p-value of its effect on the residuals. A measurement has no `groups`."""

    name: str
    chance: float
    groups: Indices | None


def unused_columns(fit: Fit, runs: Sequence[Run]) -> Iterator[Column]:
    """Each other column of a fit's runs, tested as groups or as a slope."""
    for name in extra_columns(runs) if fit.has_residuals else ():
        if name == LABEL:
            continue
        cells = [folded(run.cells.get(name, "")) for run in runs]
        try:
            numbers = numerals.read_numbers(cells, None, set)
        except numerals.CellError:
            numbers = None
        labels, groups = np.unique(cells, return_inverse=True)
        if 2 <= len(labels) <= min(len(runs) // 2, MOST_TERMS) and _marks_groups(
            name, cells, numbers
        ):
            members = (groups[:, None] == np.arange(len(labels))).astype(np.float64)
            yield Column(name, residuals.added_p(fit, members), groups)
        elif numbers is not None and len(np.unique(numbers[given := ~np.isnan(numbers)])) > 2:
            slope = np.where(given, numbers - numbers[given].mean(), 0.0)
            yield Column(name, residuals.added_p(fit, np.column_stack([slope, given])), None)


def _marks_groups(name: str, cells: list[str], numbers: Array | None) -> bool:
    labels = set(cells) - {""}
    if _GROUPS.search(folded(name)):
        return True
    if _OUTCOME.fullmatch(folded(name)) or all(map(_OUTCOME.fullmatch, labels)):
        return False
    if numbers is None:
        return True
    stretches = 1 + sum(a != b for a, b in pairwise(cells))
    whole = not np.any(np.nan_to_num(numbers) % 1)
    return whole and (len(labels) <= _FEW or stretches <= len(labels) + 1)
