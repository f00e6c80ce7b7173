"""Figures in the package's own style."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmca_sdp.drawing import style
from pmca_sdp.sweeps.figures import COLOURS, THEORY, draw_band

__all__ = ["COLOURS", "THEORY", "draw_band", "panels"]


def panels(title: str, labels: Sequence[tuple[str, str, str]]) -> tuple[Figure, list[Axes]]:
    """A row of panels, each with its x label, y label and title."""
    figure = style.new_figure(max(7.0, 4.6 * len(labels)), 4.0, title)
    row = list(figure.subplots(1, len(labels), squeeze=False)[0])
    for axes, (x, y, heading) in zip(row, labels, strict=True):
        style.dress(axes, x, y, heading)
    return figure, row
