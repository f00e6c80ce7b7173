"""A study's results that have a figure."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pmca_sdp.results.showing import Drawn, Row
from pmca_sdp.study import reports, status
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.narration import Narration, effects_in_words, ranges_in_words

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


class Effects(reports.Lines, Drawn, list[Row]):
    """A dict for each `factor`, the likeliest to be `active` first. They are estimates.

    `effect` is the change in the response from its lower end to its upper, with `se`, and a 95%
    interval from `lower` to `upper`. For text it is the largest difference from the first level.
    `curvature` is the mean of the ends less the middle, for active factors. `chance_active` is the
    posterior chance that it has any effect, alone or with others. All are on a link's scale.
    """

    def __init__(self, rows: list[Row], measure: str, warnings: Iterable[str]) -> None:
        super().__init__(rows)
        self._measure, self.warnings = measure, tuple(warnings)

    def to_rows(self) -> list[Row]:
        return [dict(row) for row in self]

    def _lines(self) -> list[tuple[str, str]]:
        return effects_in_words(self)

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.effects import half_normal

        return half_normal(self, self._measure, ax)
