"""The figure of one simulation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import counted
from pmca_sdp.problem.arrays import Array, Indices


def of_simulation(
    rounds: Indices, gamma: Array, log_error: Array, regret: Array, ax: Axes | None
) -> Figure:
    """One run's design, evidence and regret, by round."""
    figure, panels = style.new_panels(
        2 if np.isnan(regret).all() else 3,
        f"One simulation of {counted(int(rounds[-1]), 'round')}",
        ax,
    )
    series = [
        (gamma, "Γ*", "The design; it cannot go below τ*"),
        (log_error, "log error probability", "Evidence for the answer"),
        (regret, "shortfall from the best", "The recommendation's regret"),
    ]
    for axes, (values, *texts) in zip(panels, series, strict=False):
        axes.plot(rounds, values, ".-", color=style.BLUE)
        axes.set_xscale("linear" if values is log_error else "log")
        style.dress(axes, "round", *texts)
    if len(finite := gamma[np.isfinite(gamma) & (gamma > 0)]):
        panels[0].set_ylim(0.95 * finite.min(), 1.05 * min(finite.max(), 4 * finite[-1]))
    return figure
