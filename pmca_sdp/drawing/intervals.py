"""Figures of results that are estimates with intervals, or one interval."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import shorten

_MOST = 80


def of_intervals(
    rows: Sequence[tuple[str, float | None, float | None, float | None]],
    title: str,
    measure: str,
    ax: Axes | None = None,
    around: float | None = None,
) -> Figure:
    """A line for each label, lower end, point and upper end. One that holds `around` is grey."""
    figure, (axes,) = style.new_panels(1, "", ax)
    title += f": the first {_MOST} of {len(rows):,}" * (len(rows) > _MOST)
    rows = rows[:_MOST]
    if ax is None:
        figure.set_size_inches(8.0, 1.3 + 0.2 * len(rows))
    if around is not None:
        axes.axvline(around, color=style.GREY, linewidth=1)
    for place, (_, lower, point, upper) in enumerate(rows):
        colour = style.BLUE
        if lower is not None and upper is not None:
            colour = style.GREY if around is not None and lower <= around <= upper else colour
            axes.plot([lower, upper], [place, place], "|-", color=colour)
        if point is not None:
            axes.plot(point, place, "o", color=colour, markersize=4)
    axes.set_yticks(range(len(rows)), [shorten(row[0], 40) for row in rows], parse_math=False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    style.dress(axes, measure, "", title)
    return figure
