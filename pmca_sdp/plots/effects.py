"""The half-normal plot of a study's main effects (Daniel, 1959)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import shorten
from pmca_sdp.results.showing import Row


def half_normal(rows: Sequence[Row], measure: str, ax: Axes | None = None) -> Figure:
    """Effects that are only noise follow the line, whose slope is their standard error."""
    figure, (axes,) = style.new_panels(1, "", ax)
    rows = sorted(
        (row for row in rows if row["effect"] is not None), key=lambda row: abs(row["effect"])
    )
    scores = ndtri(0.5 + (np.arange(len(rows)) + 0.5) / max(len(rows), 1) / 2)
    sizes, active = (
        np.abs([row["effect"] for row in rows]),
        np.array([row["active"] for row in rows], dtype=bool),
    )
    if rows:
        error = float(np.median([row["se"] for row in rows]))
        axes.plot(
            [0, scores[-1]],
            [0, error * scores[-1]],
            color=style.GREY,
            linewidth=1,
            label="noise alone",
        )
    for own, colour, label in (
        (active, style.ORANGE, "active"),
        (~active, style.BLUE, "not seen to matter"),
    ):
        if own.any():
            axes.scatter(scores[own], sizes[own], 24, colour, zorder=3, label=label)
    for k in np.flatnonzero(active):
        name, place = shorten(rows[k]["factor"], 20), (scores[k], sizes[k])
        axes.annotate(
            name, place, (-6, 0), textcoords="offset points", ha="right", parse_math=False
        )
    axes.set(xlim=0, ylim=0)
    style.dress(axes, "half-normal score", f"size of the effect on {measure}", "Main effects")
    style.legend(figure, ax)
    return figure
