"""The figure of a study: the fitted surface, the runs, and the best setting."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from pmca_sdp.drawing import style
from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.wording import counted, listing, shorten
from pmca_sdp.models.regression import Regression
from pmca_sdp.plots import scales
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.maps import draw_maps
from pmca_sdp.plots.overlay import draw_margins, draw_overlays
from pmca_sdp.plots.profiles import draw_profile
from pmca_sdp.problem.arrays import Array
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.reports import PlainBatch
from pmca_sdp.study.status import PlainStatus

_MOST_PROFILES, _MOST_RESIDUALS = 12, 18


def draw(status: PlainStatus, path: PathLike) -> None:
    """Write the figure to a file."""
    style.save(of_study(status), path)


def of_study(status: PlainStatus, ax: Axes | None = None, residuals: bool = True) -> Figure:
    """A map for two numbers or a mixture of three, and otherwise a profile along each factor.

    Three numbers get a map of each pair, and two get one for each choice of text levels. With
    limits it is their overlay. Until the model is estimable there are only the runs.
    """
    view, limited = Fitted.of(status), bool(status._about[0].limits)
    title = "the limits" if limited else shorten(view.fit.name, 40)
    title = f"{status.verdict.capitalize()}: {title} after {counted(status.runs, 'run')}"
    title += ", not yet estimable" * (not status.estimable)
    if limited and status.estimable:
        rule = stopping_of("proved" if status.stopping == "proved" else "guarded", view.problem)
        return _overlay(view, title, ax, Bands(view.joint, rule, status._wording.delta), None)
    return _surface(view, title, ax, residuals and ax is None)


def of_response(status: PlainStatus, response: int) -> Figure:
    """The fit of one response among several, with its limit."""
    view = Fitted.of(status, response)
    return _surface(
        view, f"{shorten(view.fit.name, 40)} after {counted(len(view.done), 'run')}", None, False
    )


def of_ranges(space: DesignSpace, ax: Axes | None = None) -> Figure:
    """The overlay with the ranges. A map passes through the setting that they grew from."""
    view = Fitted((space.bands.surface.problem, space.runs), space.seed, "")
    if space.best is not None:
        view.marked, view.mark = space.best[None], "best setting"
    return _overlay(view, "The limits, the confident region and the ranges", ax, space.bands, space)


def of_batch(batch: PlainBatch, ax: Axes | None = None) -> Figure:
    """The runs to make, among those that the study had."""
    return _surface(Fitted(batch._about, None), f"{counted(len(batch), 'run')} to make", ax, False)


def _maps(view: Fitted, ax: Axes | None) -> list[tuple[tuple[int, int], scales.Choice]]:
    """The pairs of factors to map, each at some text levels; none if profiles serve better."""
    numbers, choices = scales.numbers(view.factors), scales.choices(view.factors)
    maps: list[tuple[tuple[int, int], scales.Choice]] = []
    if view.total is not None or (len(numbers) == 2 and len(choices) <= scales.MOST_CHOICES):
        maps = [((numbers[0], numbers[1]), choice) for choice in choices]
    elif len(numbers) == len(view.factors) == 3 and not view.tied.any():
        maps = [(pair, {}) for pair in ((0, 1), (2, 1), (0, 2))]
    if ax is not None and view.best is not None:
        maps = [each for each in maps if scales.at(each[1], view.best)]
    return maps


def _profiles(view: Fitted) -> tuple[int, str]:
    """How many factors get one, and a remark for the title."""
    count = min(dim := len(view.factors), _MOST_PROFILES)
    return count, f" (first {count} of {dim} variables)" * (count < dim)


def _surface(view: Fitted, title: str, ax: Axes | None, residuals: bool) -> Figure:
    count, more = (len(maps), "") if (maps := _maps(view, ax)) else _profiles(view)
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


def _overlay(
    view: Fitted, title: str, ax: Axes | None, bands: Bands, space: DesignSpace | None
) -> Figure:
    count, more = (len(maps), "") if (maps := _maps(view, ax)) else _profiles(view)
    if not maps and len(view.marked):
        view.best = view.marked[0]
    if not maps and len(view.factors) > 1:
        assert view.best is not None
        through = scales.caption(view.factors, dict(enumerate(view.best[:_MOST_PROFILES])))
        more += "\n" + textwrap.fill(f"Each factor moves from {through}", 100)
    figure, panels = style.new_panels(count, title + more, ax)
    if ax is None:
        # Its legend is long.
        figure.set_figheight(figure.get_figheight() + 1)
    draw_overlays(
        view, [(axes, *each) for axes, each in zip(panels, maps, strict=False)], bands, space
    )
    for k, axes in enumerate(() if maps else panels):
        draw_margins(axes, view, k, bands, space)
    style.legend(figure, ax)
    return figure


def _central_blend(view: Fitted) -> str:
    names = view.factors.columns
    shares = (pair for m in view.mixtures for pair in zip(m.columns, m.centre, strict=True))
    return listing(f"{shorten(names[i], 24)} = {share:.4g}" for i, share in shares)


def of_residuals(status: PlainStatus, response: int = 0) -> Figure:
    """A normal plot, predicted against observed, and the residuals against the fit, the order of
    the runs, and each factor.
    """
    view = Fitted.of(status, response)
    fit, factors = view.fit, view.factors[:_MOST_RESIDUALS]
    figure, (normal, both, *panels) = style.new_panels(4 + len(factors), "")
    fitted = fit.fitted
    _draw_normal_plot(normal, fit.flexed)
    both.axline((fitted[0], fitted[0]), slope=1, color=style.GREY, linewidth=1)
    both.scatter(view.observed, fitted, 16, style.ORANGE)
    style.dress(both, f"observed {fit.name}", f"predicted {fit.name}")
    along = [(fitted, f"fitted {fit.name}"), (np.array(view.numbers), "run")]
    along += [(view.done[:, k], factor.label) for k, factor in enumerate(factors)]
    for axes, factor in zip(panels[2:], factors, strict=True):
        scales.scale(axes, factor)
    for axes, (x, name) in zip(panels, along, strict=True):
        _draw_residuals(axes, view, x, name)
        axes.set_title("", loc="left")
    return figure


def _draw_normal_plot(axes: Axes, fit: Regression) -> None:
    """The studentised residuals in order, against Blom's normal scores."""
    free = fit.free > 1e-8
    spread = np.sqrt(fit.free[free] * fit.squares / max(fit.spare, 1))
    ordered = np.sort(fit.residuals[free] / np.maximum(spread, 1e-300))
    scores = ndtri((np.arange(len(ordered)) + 0.625) / (len(ordered) + 0.25))
    axes.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
    axes.scatter(scores, ordered, 16, style.ORANGE)
    style.dress(axes, "normal score", "studentised residual")


def _draw_residuals(axes: Axes, view: Fitted, x: Array, name: str) -> None:
    """In the order of the runs they show a drift or a slip, and along a factor a wrong shape."""
    fit, response = view.fit, view.fit.label
    spare = view.best is not None and fit.spare > 0
    if spare:
        axes.axhline(0, color=style.GREY, linewidth=1)
    axes.scatter(x, fit.flexed.residuals if spare else view.observed, 16, style.ORANGE)
    if np.issubdtype(x.dtype, np.integer):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    measure = "observed − fitted" + ", in the logarithm" * fit.link.bends
    if view.problem._noise_scale is not None or view.problem.block_effects == "random":
        measure = (
            "(observed − fitted) / noise scale" if fit.model.ratio == 0 else "residual, whitened"
        )
    labels = (
        ("Pearson residual" if fit.link.counts else measure, "The residuals")
        if spare
        else (response, "The responses")
    )
    style.dress(axes, name, *labels)
    if not view.numbers:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "No results yet", transform=axes.transAxes, ha="center")
