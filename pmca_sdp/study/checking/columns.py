"""A study's other columns: which of them hold causes of the response, and which hold measurements.

A group, such as a day or a lot, is a cause, and so is a drift, such as the hours since the start.
The fit may have to allow for those. A second response shares the first one's noise and its causes,
so allowing for that would hide the very effects that are sought. No test on the numbers can tell a
cause from an effect, and nothing declares which a column is. So its name and its cells decide.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pmca_sdp.formats import dates
from pmca_sdp.formats.tables import numerals
from pmca_sdp.models.regression import Regression
from pmca_sdp.numerics.decomposition import column_basis
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.shapes import MOST_TERMS
from pmca_sdp.study.records import LABEL, Run, folded, idle_columns

GROUPS = re.compile(
    r"(?<![a-z])(day|date|week|month|session|shift|block|batch|lot|plate|operator|analyst|machine"
    r"|instrument|oven|line|site|lab|group|rep|replicate)(?![a-z])"
)
_DRIFTS = re.compile(
    r"(hours?|minutes?|time|clock|(run )?order|sequence|position|age)( ?[(\[].*)?"
    r"|.*(elapsed|since|time ?stamp|of day|ambient|room|humidity).*"
)
OUTCOME = re.compile(
    r"pass(ed)?|fail(ed|ure)?|success|ok|not ok|good|fair|poor|bad|accept(ed)?|reject(ed)?"
    r"|(in|out of) spec|defects?|grade|rating|score|count|result"
)
# So few whole numbers are labels, even if the runs go back and forth between them.
_FEW = 3
# A drift changes direction this many times less often than the response.
_SMOOTHER = 3


@dataclass(frozen=True, eq=False)
class Column:
    """`chance` is the p-value of its effect on the residuals."""

    name: str
    chance: float
    #: For a cause, the columns that allow for it and for the blocks. None for a second response.
    nuisance: Array | None = None
    #: Whether it is a cause that acts by a slope, and not by a level for each group.
    drifts: bool = False


def unused_columns(fit: Regression, runs: Sequence[Run]) -> Iterator[Column]:
    """Each other column of a fit's runs, tested as groups or as a slope."""
    for name in idle_columns(runs, fit.surface.problem) if fit.has_residuals else ():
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
            yield _as_groups(fit, name, groups)
        elif numbers is None:
            if (times := dates.seconds(cells)) is not None:
                yield from _as_slope(fit, name, np.array(times), drifts=True)
        else:
            yield from _as_slope(fit, name, numbers, _drifts(name, numbers, fit.responses))


def _as_groups(fit: Regression, name: str, groups: Indices) -> Column:
    members = (groups[:, None] == np.unique(groups)).astype(np.float64)
    pairs = np.column_stack([fit.layout.blocks * fit.model.has_levels, groups])
    crossed = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    return Column(name, residuals.added_p(fit, members), fit.surface.levels_of(crossed))


def _as_slope(fit: Regression, name: str, numbers: Array, drifts: bool) -> Iterator[Column]:
    """The runs with an empty cell get a level of their own."""
    given = ~np.isnan(numbers)
    if len(np.unique(numbers[given])) > 2:
        slope = np.where(given, numbers - numbers[given].mean(), 0.0)
        chance = residuals.added_p(fit, np.column_stack([slope, given]))
        both = np.column_stack(
            [fit.model.nuisance(fit.layout), slope / np.abs(slope).max(), given - given.mean()]
        )
        yield Column(name, chance, column_basis(both) if drifts else None, drifts)


def _drifts(name: str, numbers: Array, responses: Array) -> bool:
    """Whether it is named for time or the surroundings, or is smooth from one run to the next.

    A second response zigzags with its noise about as often as the first does. That holds in a table
    sorted by the first as well, where neither does much.
    """
    given = ~np.isnan(numbers)
    named = GROUPS.search(folded(name)) or _DRIFTS.fullmatch(folded(name).replace("_", " "))
    return bool(named) or _SMOOTHER * _turns(numbers[given]) < _turns(responses[given])


def _turns(series: Array) -> int:
    """How often a series changes from rising to falling, or back."""
    signs = np.sign(np.diff(series))
    return int(np.count_nonzero(np.diff(signs[signs != 0])))


def _marks_groups(name: str, cells: list[str], numbers: Array | None) -> bool:
    labels = set(cells) - {""}
    if GROUPS.search(folded(name)):
        return True
    if OUTCOME.fullmatch(folded(name)) or all(map(OUTCOME.fullmatch, labels)):
        return False
    if numbers is None:
        return True
    stretches = 1 + sum(a != b for a, b in pairwise(cells))
    whole = not np.any(np.nan_to_num(numbers) % 1)
    return whole and (len(labels) <= _FEW or stretches <= len(labels) + 1)
