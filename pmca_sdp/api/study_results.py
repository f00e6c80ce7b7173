"""A study's results that have a figure."""

from typing import TYPE_CHECKING, Any

from pmca_sdp.results.showing import Drawn, Row
from pmca_sdp.study import reports, status
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.narration import Narration, ranges_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Batch(reports.PlainBatch, Drawn):
    __doc__ = reports.PlainBatch.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.study import of_batch

        return of_batch(self, ax)


class StudyStatus(status.PlainStatus, reports.Lines, Drawn):
    __doc__ = status.PlainStatus.__doc__

    def _lines(self) -> list[tuple[str, str]]:
        return Narration(self).lines()

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.study import of_study

        return of_study(self, ax)


class Ranges(reports.Lines, Drawn, dict[str, tuple[Any, Any]]):
    """A dict from each factor to its (lower, upper). A text factor has one level, as both.

    With chance 1 − δ, the mean of every limited response keeps its limit at all settings of the
    region within these ranges. `holds_best` says whether the study's best setting is among them.
    """

    def __init__(self, space: DesignSpace) -> None:
        super().__init__(space.ranges)
        self._space, self.holds_best, self.warnings = space, space.holds_best, space.warnings

    def to_rows(self) -> list[Row]:
        return [{"factor": name, "lower": low, "upper": high} for name, (low, high) in self.items()]

    def _lines(self) -> list[tuple[str, str]]:
        return [*ranges_in_words(self._space), ("Promise", self._space.promise)]

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.study import of_ranges

        return of_ranges(self._space, ax)
