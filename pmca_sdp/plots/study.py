"""The figure of a study: the fitted surface, the runs, and the best setting."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pmca_sdp.drawing import style
from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.wording import counted, listing, shorten
from pmca_sdp.plots import scales
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.maps import draw_maps
from pmca_sdp.plots.profiles import draw_profile
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.reports import PlainBatch
from pmca_sdp.study.status import PlainStatus

_MOST_PROFILES, _MOST_RESIDUALS = 12, 18


def draw(status: PlainStatus, path: PathLike) -> None:
    """Write the figure to a file."""
    style.save(of_study(status), path)


def of_study(status: PlainStatus, ax: Axes | None = None, residuals: bool = True) -> Figure:
    """A map for two numbers or a mixture of three, and otherwise a profile along each factor.

    Three numbers get a map of each pair, and two get one for each choice of text levels. Until the
    model is estimable there are only the runs.
    """
    title = f"{shorten(status._wording.response, 40)} after {counted(status.runs, 'run')}"
    title += ", not yet estimable" * (not status.estimable)
    view = Fitted(status._about, status.best)
    return _surface(view, f"{status.verdict.capitalize()}: {title}", ax, residuals and ax is None)


def of_batch(batch: PlainBatch, ax: Axes | None = None) -> Figure:
    """The runs to make, among those that the study had."""
    return _surface(Fitted(batch._about, None), f"{counted(len(batch), 'run')} to make", ax, False)


def _surface(view: Fitted, title: str, ax: Axes | None, residuals: bool) -> Figure:
    numbers, choices = scales.numbers(view.factors), scales.choices(view.factors)
    dim = len(view.factors)
    maps: list[tuple[tuple[int, int], scales.Choice]] = []
    if view.total is not None or (len(numbers) == 2 and len(choices) <= scales.MOST_CHOICES):
        maps = [((numbers[0], numbers[1]), choice) for choice in choices]
    elif len(numbers) == dim == 3 and not view.tied.any():
        maps = [(pair, {}) for pair in ((0, 1), (2, 1), (0, 2))]
    if ax is not None and view.best is not None:
        maps = [each for each in maps if scales.at(each[1], view.best)]
    count = len(maps) or min(dim, _MOST_PROFILES)
    more = f" (first {count} of {dim} variables)" * (not maps and count < dim)
    if view.mixtures and not maps and view.best is not None:
        more += "\n" + textwrap.fill(f"The central blend is {_central_blend(view)}", 110)
    figure, panels = style.new_panels(count + residuals, title + more, ax)
    if residuals:
        _draw_residuals(panels.pop(), view, np.array(view.numbers), "run")
    if maps:
        draw_maps(figure, view, [(axes, *each) for axes, each in zip(panels, maps, strict=False)])
    for k, axes in enumerate(() if maps else panels):
        if k:
            axes.sharey(panels[0])
        draw_profile(axes, view, k)
    style.legend(figure, ax)
    return figure


def _central_blend(view: Fitted) -> str:
    names = view.factors.columns
    shares = (pair for m in view.mixtures for pair in zip(m.columns, m.centre, strict=True))
    return listing(f"{shorten(names[i], 24)} = {share:.4g}" for i, share in shares)


def of_residuals(status: PlainStatus) -> Figure:
    """The residuals against the fit, the order of the runs, and each factor."""
    view = Fitted(status._about, status.best)
    fit, factors = view.fit, view.factors[:_MOST_RESIDUALS]
    figure, panels = style.new_panels(2 + len(factors), "")
    along = [(fit.responses - fit.residuals * fit.noise, f"fitted {view.problem.response}")]
    along += [(np.array(view.numbers), "run")]
    along += [(view.done[:, k], factor.label) for k, factor in enumerate(factors)]
    for axes, factor in zip(panels[2:], factors, strict=True):
        scales.scale(axes, factor)
    for axes, (x, name) in zip(panels, along, strict=True):
        _draw_residuals(axes, view, x, name)
        axes.set_title("", loc="left")
    return figure


def _draw_residuals(axes: Axes, view: Fitted, x: Array, name: str) -> None:
    """In the order of the runs they show a drift or a slip, and along a factor a wrong shape."""
    fit, response = view.fit, view.problem.response
    spare = view.best is not None and fit.spare > 0
    if spare:
        axes.axhline(0, color=style.GREY, linewidth=1)
    axes.scatter(x, fit.residuals if spare else fit.responses, 16, style.ORANGE)
    if np.issubdtype(x.dtype, np.integer):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    scaled = view.problem._noise_scale is not None
    labels = (
        ("(observed − fitted) / noise scale" if scaled else "observed − fitted", "The residuals")
        if spare
        else (response, "The responses")
    )
    style.dress(axes, name, *labels)
    if not view.numbers:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "No results yet", transform=axes.transAxes, ha="center")
