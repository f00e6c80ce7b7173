"""The figure of a study: the fitted surface, the runs, and the best setting."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pmca_sdp.formats.files import PathLike
from pmca_sdp.formats.wording import counted, shorten
from pmca_sdp.plots import scales, style
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.maps import draw_maps
from pmca_sdp.plots.profiles import draw_profile
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import Run
from pmca_sdp.study.status import StudyStatus

_MOST_PROFILES = 12


def draw(fit: Fit, runs: Sequence[Run], status: StudyStatus, path: PathLike) -> None:
    """Write the figure to a file."""
    style.save(of_study(fit, runs, status), path)


def of_study(fit: Fit, runs: Sequence[Run], status: StudyStatus) -> Figure:
    """A map for two numbers or a mixture of three, and otherwise a profile along each factor.

    Three numbers get a map of each pair, and two get one for each choice of text levels. Until the
    model is estimable there are only the runs.
    """
    view = Fitted(fit, runs, status)
    title = f"{shorten(view.problem.response, 40)} after {counted(status.runs, 'run')}"
    title = (
        f"{status.verdict.capitalize()}: {title}{', not yet estimable' * (not status.estimable)}"
    )
    numbers, choices, dim = (
        scales.numbers(view.factors),
        scales.choices(view.factors),
        len(view.factors),
    )
    maps: list[tuple[tuple[int, int], scales.Choice]] = []
    if view.total is not None or (len(numbers) == 2 and len(choices) <= scales.MOST_CHOICES):
        maps = [((numbers[0], numbers[1]), choice) for choice in choices]
    elif len(numbers) == dim == 3 and not view.tied.any():
        maps = [(pair, {}) for pair in ((0, 1), (2, 1), (0, 2))]
    count = len(maps) or min(dim, _MOST_PROFILES)
    more = f" (first {count} of {dim} variables)" * (not maps and count < dim)
    figure, (*panels, last) = style.new_panels(count + 1, title + more)
    if maps:
        draw_maps(figure, view, [(axes, *each) for axes, each in zip(panels, maps, strict=True)])
    for k, axes in enumerate(() if maps else panels):
        if k:
            axes.sharey(panels[0])
        draw_profile(axes, view, k)
    _draw_residuals(last, view)
    if any(axes.get_legend_handles_labels()[0] for axes in figure.axes):
        style.legend(figure)
    return figure


def _draw_residuals(axes: Axes, view: Fitted) -> None:
    """Residuals in the order of the runs, where a drift or a slip shows."""
    fit, response = view.fit, view.problem.response
    spare = view.best is not None and len(fit.responses) > fit.basis.shape[1]
    if spare:
        axes.axhline(0, color=style.GREY, linewidth=1)
    axes.scatter(view.numbers, fit.residuals if spare else fit.responses, 16, style.ORANGE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    scaled = view.problem._noise_scale is not None
    labels = (
        ("(observed − fitted) / noise scale" if scaled else "observed − fitted", "The residuals")
        if spare
        else (response, "The responses")
    )
    style.dress(axes, "run", *labels)
    if not view.numbers:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "No results yet", transform=axes.transAxes, ha="center")
