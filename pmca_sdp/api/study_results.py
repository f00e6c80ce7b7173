"""A study's results that have a figure."""

from typing import TYPE_CHECKING

from pmca_sdp.results.showing import Drawn
from pmca_sdp.study import reports, status

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Batch(reports.PlainBatch, Drawn):
    __doc__ = reports.PlainBatch.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.study import of_batch

        return of_batch(self, ax)


class StudyStatus(status.PlainStatus, Drawn):
    __doc__ = status.PlainStatus.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.study import of_study

        return of_study(self, ax)
