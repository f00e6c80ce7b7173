"""A sweep's curves: Γ*/τ* and the log error probability by round, with 95% bands."""

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.special import log_ndtr

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.arrays import Array
from pmca_sdp.sweeps.policies import digest
from pmca_sdp.sweeps.results import Band, Results
from pmca_sdp.sweeps.store import make_folder, slug

# The rest of Okabe and Ito's palette, with dashes to tell apart any more policies than that.
COLOURS = (style.BLUE, style.ORANGE, style.GREEN, "#cc79a7", "#e69f00", "#56b4e9", style.GREY)
_DASHES = ("-", "-.", ":")
#: For a line that the theory gives.
THEORY: dict[str, Any] = {"color": style.INK, "linestyle": "--", "linewidth": 1.0}


def of_comparison(results: Results, ax: Axes | None = None) -> Figure:
    """A row of panels for each problem. Given axes get the first problem's Γ*/τ*."""
    if ax is None:
        return of_problems(results, list(results.plan.problems))
    figure, (label, *_) = style.new_panels(1, "", ax)[0], results.plan.problems
    _draw_problem([ax], results, label)
    ax.set_title(shorten(label), loc="left", fontsize="medium", parse_math=False)
    style.legend(figure, ax)
    return figure


def of_problems(results: Results, labels: list[str]) -> Figure:
    """Every policy on some problems. With a stopping rule, a third panel shows when runs ended."""
    plan = results.plan
    stops, several = plan.stops, len(labels) > 1
    spread = f"means of {plan.seeds} seeds, with 95% bands" if plan.seeds > 1 else "one seed"
    title = spread.capitalize() if several else f"{shorten(labels[0])}: {spread}"
    figure = style.new_figure(13 if stops else 10, 1.0 + 3.2 * len(labels), title)
    rows = figure.subplots(len(labels), 2 + stops, squeeze=False)
    for label, panels in zip(labels, rows, strict=True):
        _draw_problem(list(panels), results, label)
        if several:
            title = f"{shorten(label, 24)}: distance from the best design"
            panels[0].set_title(title, loc="left", fontsize="medium", parse_math=False)
    style.legend(figure)
    return figure


def _draw_problem(panels: list[Axes], results: Results, label: str) -> None:
    plan, tau = results.plan, results.truths[label].tau
    rule = plan.protocol.stopping or plan.problems[label].stopping
    entry = next(iter(plan.entries.values()))
    stopped = "Each rule" if entry.stopping.listed else f"The rule {rule}"
    stopped += "" if entry.delta.listed else f" at δ = {plan.protocol.delta or 0:g}"
    labels = [
        ("Γ*/τ*", "Distance from the best design"),
        ("log error probability", "Evidence for the answer"),
        ("runs stopped, %", stopped),
    ]
    for axes, texts in zip(panels, labels, strict=False):
        style.dress(axes, "round", *texts)
    ratios, last = [], 1.0
    for index, name in enumerate(plan.entries):
        look: dict[str, Any] = {
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
        }
        logs, errors = results.bands(label, name)
        ratios.append(exponential(logs))
        draw_band(
            panels[0],
            ratios[-1],
            label=shorten(name, 30 + 20 * bool(entry.listed)).lstrip("_"),
            **look,
        )
        last = max(last, errors.rounds.max(initial=1.0))
        if len(panels) > 1:
            draw_band(panels[1], errors, **look)
        if len(panels) > 2:
            ends = [(run.rounds[-1], run.stopped) for run in results.of(label, name)]
            times, ended = np.array([(0, False), *sorted(ends)]).T
            panels[2].step(times, 100 * np.cumsum(ended) / plan.seeds, where="post", **look)
            panels[2].set_ylim(-2, 102)
    panels[0].axhline(1.0, **THEORY)
    _scale_ratios(panels[0], ratios)
    if 0 < tau < math.inf and len(panels) > 1:
        rounds = np.linspace(0, last, 200)
        best = best_log_error(rounds, plan.problems[label].noise_sd or 1.0, tau)
        panels[1].plot(rounds, best, label="τ*", **THEORY)


def write_plots(results: Results, folder: Path, progress: Callable[[int], None]) -> dict[str, str]:
    """Draw each problem into a folder, and return its file."""
    make_folder(folder)
    written: dict[str, str] = {}
    uses = Counter(slug(label).lower() for label in results.plan.problems)
    for label in results.plan.problems:
        progress(len(written))
        name = slug(label)
        if uses[name.lower()] > 1:
            name += "-" + digest(ascii(label).encode())[:8]
        written[label] = str(folder / f"{name}.png")
        style.save(of_problems(results, [label]), written[label])
    return written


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
