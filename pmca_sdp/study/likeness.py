"""Whether a row says what a stored run says, allowing for a spreadsheet's rounding."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.study.intake import Row
from pmca_sdp.study.records import Run

# Spreadsheets keep 15 digits.
_NOISE = 2e-14
# However few its digits, a setting is not the same as one this share of the range away.
_COARSEST = 0.02
# Within this share of each variable's range, a row is plausibly the run that was asked for.
_NEAR = 0.15
# Responses are coarse when their rounding is this share of their range.
_STEP = 1e-3
#: From this many rows on, what most of them have in common is no accident.
SEVERAL = 3


class Rounding:
    """How coarsely a column may have been rounded, going by its longest numbers.

    A column is formatted as a whole, so 84 below 80.5 stands for 84.0, and not for 84.3.
    """

    def __init__(self, values: Iterable[float], most: float = math.inf) -> None:
        numbers = [Decimal(repr(value)).normalize().as_tuple() for value in set(values) if value]
        self._digits = max((len(number.digits) for number in numbers), default=0)
        self._last = min([0, *(int(number.exponent) for number in numbers)])
        self._most = most

    def slack(self, value: float) -> float:
        """How far the number that was rounded to `value` can be from it."""
        last = self._last
        if self._digits >= 4 and value:
            last = max(last, math.floor(math.log10(abs(value))) + 1 - self._digits)
        return min(0.5 * 10.0**last, self._most) + _NOISE * abs(value)


class Likeness:
    """Comparisons of one table's rows with runs."""

    def __init__(self, rows: Sequence[Row], ranges: Array, correcting: bool) -> None:
        self._ranges: list[float] = ranges.tolist()
        responses = [row.response for row in rows if row.response is not None]
        #: No setting is further than this from one that it repeats.
        self.reach = 1.01 * _COARSEST * ranges
        # A lone 84 beside a stored 84.3 is more likely a correction than a rounding.
        short = all(len(f"{abs(y):g}".replace(".", "").strip("0")) < 3 for y in responses)
        few = len(responses) < SEVERAL
        self._response = Rounding(responses, 0.0 if few and (short or correcting) else math.inf)
        #: Whether the responses have so few digits that separate runs may well give equal ones.
        self.coarse = bool(responses) and self.slack(responses[0]) >= _STEP * np.ptp(responses)
        share = 0.0 if few and correcting else _COARSEST
        self._settings = [
            Rounding((row.setting[k] for row in rows), share * size)
            for k, size in enumerate(self._ranges)
        ]

    def same_setting(self, row: Row, run: Run) -> bool:
        """Whether the row's setting is the run's, or a rounding of it."""
        triples = zip(row.setting, run.setting, self._settings, strict=True)
        return all(abs(new - old) <= rounding.slack(new) for new, old, rounding in triples)

    def same_place(self, row: Row, run: Run) -> bool:
        """Whether the setting is the same, and the block too where both have one."""
        return (row.block == run.block or None in (row.block, run.block)) and self.same_setting(
            row, run
        )

    def same_response(self, row: Row, run: Run) -> bool:
        """Whether both have a response, and the row's is the run's or a rounding of it."""
        if row.response is None or run.response is None:
            return False
        return abs(row.response - run.response) <= self.slack(row.response)

    def same(self, row: Row, run: Run) -> bool:
        """Whether the row repeats the run's setting, block and response."""
        return self.same_response(row, run) and self.same_place(row, run)

    def near(self, row: Row, run: Run, share: float = _NEAR) -> bool:
        """Whether the row's setting could be an attempt at the run's."""
        triples = zip(row.setting, run.setting, self._ranges, strict=True)
        return all(abs(new - old) <= share * size for new, old, size in triples)

    def close(self, row: Row, run: Run) -> bool:
        """Whether the block is the same, and either setting could be a rounding of the other."""
        return row.block == run.block and self.near(row, run, _COARSEST)

    def slack(self, response: float) -> float:
        """How far a stored response can be from one of the table that repeats it."""
        return self._response.slack(response)

    def setting_slack(self, value: float) -> float:
        """The same, for the first variable."""
        return self._settings[0].slack(value)


def pair_up(
    rows: Iterable[Row],
    runs: Iterable[Run],
    key: Callable[[Row | Run], float],
    slack: Callable[[float], float],
    alike: Callable[[Row, Run], bool],
    reach: Array | float = math.inf,
) -> dict[Row, Run]:
    """Give rows each a run of their own that is `alike`; of equal runs, the earliest in `runs`.

    Each run is used once, so a table with three equal rows finds at most the runs that it has.
    Only runs are tried whose key is within `slack` of the row's, and setting within `reach`.
    """
    ordered = sorted(runs, key=key)
    keys, free = [key(run) for run in ordered], np.ones(len(ordered), dtype=bool)
    columns = np.array([run.setting for run in ordered]).T.copy()
    margins, pairs = np.reshape(reach, (-1, 1)), {}
    for row in rows if ordered else ():
        value = key(row)
        low, high = (
            bisect_left(keys, value - slack(value)),
            bisect_right(keys, value + slack(value)),
        )
        close = np.abs(columns[:, low:high] - np.array(row.setting)[:, None]) <= margins
        for k in low + np.flatnonzero(free[low:high] & close.all(axis=0)):
            if alike(row, ordered[k]):
                pairs[row], free[k] = ordered[k], False
                break
    return pairs
