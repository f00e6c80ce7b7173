"""A sweep's curves: Γ*/τ* and the log error probability by round, with 95% bands."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.special import log_ndtr

from pmca_sdp.formats.wording import shorten
from pmca_sdp.model.arrays import Array
from pmca_sdp.plots import style
from pmca_sdp.sweeps.results import Band, Results

# The rest of Okabe and Ito's palette, with dashes to tell apart any more policies than that.
COLOURS = (style.BLUE, style.ORANGE, style.GREEN, "#cc79a7", "#e69f00", "#56b4e9", style.GREY)
_DASHES = ("-", "-.", ":")
#: For a line that the theory gives.
THEORY: dict[str, Any] = {"color": style.INK, "linestyle": "--", "linewidth": 1.0}


def of_problem(results: Results, label: str) -> Figure:
    """Every policy on one problem. With a stopping rule, a third panel shows when runs ended."""
    plan, tau = results.plan, results.truths[label].tau
    stops = plan.protocol.delta is not None
    spread = f"means of {plan.seeds} seeds, with 95% bands" if plan.seeds > 1 else "one seed"
    figure = style.new_figure(13 if stops else 10, 4.2, f"{shorten(label)}: {spread}")
    panels = figure.subplots(1, 2 + stops)
    style.dress(panels[0], "round", "Γ*/τ*", "Distance from the best design")
    style.dress(panels[1], "round", "log error probability", "Evidence for the recommendation")
    ratios, last = [], 1.0
    for index, name in enumerate(plan.policies):
        look = {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
        }
        logs, errors = results.bands(label, name)
        ratios.append(exponential(logs))
        draw_band(panels[0], ratios[-1], **look)
        draw_band(panels[1], errors, label=shorten(name, 30).lstrip("_"), **look)
        last = max(last, errors.rounds.max(initial=1.0))
        if stops:
            ends = [(run.rounds[-1], run.stopped) for run in results.of(label, name)]
            times, stopped = np.array([(0, False), *sorted(ends)]).T
            panels[2].step(times, 100 * np.cumsum(stopped) / plan.seeds, where="post", **look)
    panels[0].axhline(1.0, **THEORY)
    _scale_ratios(panels[0], ratios)
    if 0 < tau < math.inf:
        rounds = np.linspace(0, last, 200)
        best = best_log_error(rounds, plan.problems[label].noise_sd or 1.0, tau)
        panels[1].plot(rounds, best, label="τ*", **THEORY)
    if stops:
        rule = plan.protocol.stopping or plan.problems[label].stopping
        title = f"The rule {rule} at δ = {plan.protocol.delta:g}"
        style.dress(panels[2], "round", "runs stopped, %", title)
        panels[2].set_ylim(-2, 102)
    style.legend(figure)
    return figure


def best_log_error(rounds: Array, noise_sd: float, tau: float) -> Array:
    """log pₜ for the optimal design at the true θ. Its slope tends to −1/(2σ²τ*)."""
    return np.asarray(log_ndtr(-np.sqrt(rounds / tau) / noise_sd))


def exponential(logs: Band) -> Band:
    """The band of a geometric mean, from that of the logarithms."""
    mean, lower, upper = np.exp(np.clip([logs.mean, logs.lower, logs.upper], -200, 200))
    return Band(logs.rounds, mean, lower, upper)


def draw_band(axes: Axes, band: Band, *, color: str, **look: Any) -> None:
    """A mean as a line, over its shaded interval."""
    axes.fill_between(band.rounds, band.lower, band.upper, color=color, alpha=0.2, linewidth=0)
    marker = "o" if np.isfinite(band.mean).sum() == 1 else ""
    axes.plot(band.rounds, band.mean, color=color, marker=marker, **look)


def _scale_ratios(axes: Axes, bands: list[Band]) -> None:
    """Fit the later rounds. The first few can be thousands of times worse, and would hide them."""
    late = [band.mean[band.rounds >= band.rounds.max(initial=0.0) ** 0.4] for band in bands]
    values = np.concatenate([[1.1], *late])
    top = float(np.nanmax(values)) ** 1.15
    axes.set_xlim(1, max(2.0, *(band.rounds.max(initial=0.0) for band in bands)))
    axes.set_ylim(top**-0.04, top)
    axes.set_xscale("log")
    if top > 4:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if top < 1000 else (1,)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
