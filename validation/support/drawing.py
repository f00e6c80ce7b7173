"""Figures in the package's own style."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pmca_sdp.drawing import style
from pmca_sdp.sweeps.figures import COLOURS, THEORY, draw_band
from validation.support.bench import Bench

__all__ = ["COLOURS", "THEORY", "draw_band", "panels"]


def panels(title: str, labels: Sequence[tuple[str, str, str]]) -> tuple[Figure, list[Axes]]:
    """A row of panels, each with its x label, y label and title."""
    figure = style.new_figure(max(7.0, 4.6 * len(labels)), 4.0, title)
    row = list(figure.subplots(1, len(labels), squeeze=False)[0])
    for axes, (x, y, heading) in zip(row, labels, strict=True):
        style.dress(axes, x, y, heading)
    return figure, row


def runs_by_case(bench: Bench, title: str, runs: Mapping[str, Sequence[int]], name: str) -> None:
    """Save a figure with a row for each case, and a mark at the runs of each of its studies."""
    figure, (axes,) = panels(title, [("runs to the verdict", "", "")])
    for row, made in enumerate(runs.values()):
        axes.plot(made, np.full(len(made), row), "|", color=style.BLUE, alpha=0.5)
    axes.set(xscale="log", yticks=range(len(runs)), yticklabels=list(runs))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.invert_yaxis()
    bench.save(figure, name)
