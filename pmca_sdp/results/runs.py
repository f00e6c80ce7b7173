"""Whole runs, as `round` returns them."""

from dataclasses import dataclass

from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.results.showing import Row, Tabular, setting_rows
from pmca_sdp.results.stored import Solved


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainRuns(Tabular):
    """Distinct `points`, and the `counts` of runs at each. Their value lies in [lower, upper].

    `efficiency` is a certified lower bound on the best design's value over theirs. With random
    blocks, `blocks` has the index of each point's, and a setting is listed once for each block that
    has it. Their value then allows for the blocks, and the best design's does not.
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
    blocks: Indices | None = None

    def to_rows(self) -> list[Row]:
        """Each setting, with its number of `runs`."""
        problem = self._solved.problem
        blocks = {} if self.blocks is None else {str(problem.block): (self.blocks + 1).tolist()}
        return setting_rows(problem.arms.factors, self.points, **blocks, runs=self.counts.tolist())

    def __repr__(self) -> str:
        return (
            f"Runs({self.counts.sum()} at {len(self.points)} settings, "
            f"efficiency={self.efficiency:.4f})"
        )
