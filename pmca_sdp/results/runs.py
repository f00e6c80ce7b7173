"""Whole runs, as `round` returns them."""

from dataclasses import dataclass

from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.results.showing import Row, Tabular, setting_rows
from pmca_sdp.results.stored import Solved


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainRuns(Tabular):
    """Distinct settings, and the number of runs at each. Their value lies in [lower, upper].

    `efficiency` is a certified lower bound on the best design's value over theirs.
    """

    points: Array
    counts: Indices
    lower: float
    upper: float
    efficiency: float
    route: str
    reason: str | None
    #: The design that they were rounded from.
    _solved: Solved

    def to_rows(self) -> list[Row]:
        """Each setting, with its number of `runs`."""
        return setting_rows(
            self._solved.problem.arms.factors, self.points, runs=self.counts.tolist()
        )

    def __repr__(self) -> str:
        return (
            f"Runs({self.counts.sum()} at {len(self.points)} settings, "
            f"efficiency={self.efficiency:.4f})"
        )
