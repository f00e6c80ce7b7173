"""A study's fit along one factor, with a line for each text level.

Each line is the fit on a straight path. That passes through the best setting; or for a component of
a mixture through the central blend, since the best one often leaves it no room to move.
"""

import numpy as np
from matplotlib.axes import Axes

from pmca_sdp.drawing import style
from pmca_sdp.plots import scales
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.limits import looks
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.study.analysis.mixtures import within_limits

_MOST_STEPS = 400


def draw_profile(axes: Axes, view: Fitted, k: int) -> None:
    """The fit along factor k, with each run moved onto it."""
    fit, problem, factor, title = view.fit, view.problem, view.factors[k], "The runs"
    x, heights = view.done[:, k], view.observed
    scales.scale(axes, factor)
    if view.best is not None:
        heights = np.full(len(x), np.nan)
        colours = (style.INK,) if factor.names else style.LINES
        for choice, colour in zip(_lines(view, k), colours, strict=False):
            through, own = view.best.copy(), scales.at(choice, view.done)
            through[list(choice)] = list(choice.values())
            # Another level could seem better than the best, at settings that it cannot have.
            beyond = bool(scales.at(choice, view.best)) and _has_values_between(view, k)
            label = scales.caption(view.factors, choice) or "fit"
            _draw_line(axes, view, k, through, label, colour, beyond)
            line = along(view, k, through, x[own])
            # A count of zero has no place on its link's scale, and stays where it is.
            left = (fit.link.linear(view.observed) - fit.link.linear(fit.fitted))[own]
            moved = fit.link.mean(fit.predict(view.factors.encode(line)) + left)
            heights[own] = np.where(beyond | on_path(view, k, line), moved, np.nan)
        if len(view.marked):
            style.mark_star(axes, view.mark, view.marked[:, k], view.predict(view.marked))
        for limit, end, look in looks(problem):
            if limit is fit.limit:
                axes.axhline(end, **look)
        title = _title(view, k)
    adjusted = view.best is not None and (problem.arms.dim > 1 or problem.block is not None)
    label = "runs, adjusted for the other terms" if adjusted else "runs"
    axes.scatter(x, heights, 16, style.ORANGE, zorder=4, label=label if len(x) else None)
    if len(waiting := view.pending[:, k]):
        foot = axes.get_xaxis_transform()
        axes.plot(waiting, 0 * waiting + 0.03, "^", c=style.INK, transform=foot, label="pending")
    style.dress(axes, factor.label, fit.label, title)
    if view.best is None and not len(x):
        axes.set_yticks([])


def _title(view: Fitted, k: int) -> str:
    if (mixture := view.mixture_with(k)) is not None:
        return f"{mixture.direction} trace from the central blend"
    if view.tied[k]:
        return "Through the best, on the equalities"
    return "The fit" if view.problem.arms.dim == 1 else f"Through the {view.through}"


def _lines(view: Fitted, k: int) -> list[scales.Choice]:
    """The text levels that get a line each: those of one factor, which is not the axis."""
    for other in range(len(view.factors)) if k in scales.numbers(view.factors) else ():
        if 1 < len(choices := scales.choices(view.factors, [other])) <= scales.MOST_CHOICES:
            return choices
    return [{}]


def _has_values_between(view: Fitted, k: int) -> bool:
    """Whether the model gives a response along this factor where the region has no setting."""
    return view.factors.separable and view.factors[k].is_number


def on_path(view: Fitted, k: int, line: Array) -> Mask:
    """Where a path is in the region. Factors that must move together cannot keep to steps."""
    if view.tied[k]:
        return within_limits(view.surface, view.factors.encode(line))
    return view.exist(line)


def _draw_line(
    axes: Axes, view: Fitted, k: int, through: Array, label: str, colour: str, beyond: bool
) -> None:
    """With `beyond`, it goes on as a dotted line where the region has no setting."""
    steps = view.steps(k)
    line = along(view, k, through, np.union1d(steps[:: -(-len(steps) // _MOST_STEPS)], through[k]))
    x, fitted, exists = line[:, k], view.predict(line), on_path(view, k, line)
    if beyond and not exists.all():
        axes.plot(x, fitted, ":", color=colour, linewidth=1)
        axes.plot([], [], ":", color=style.GREY, linewidth=1, label="no such setting")
    if not exists.any():
        return
    curve = np.where(exists, fitted, np.nan)
    band = view.band(line) if view.fit.belief.decisive else None
    if (view.is_smooth(k) or view.tied[k]) and exists.sum() > 1:
        axes.plot(x, curve, color=colour, label=label)
        if band is not None:
            shade = {"color": (colour, 0.15), "lw": 0, "label": "± 2 standard errors"}
            axes.fill_between(x, *np.where(exists, band, np.nan), **shade)  # type: ignore[arg-type]
    else:
        axes.plot(x, curve, "o", color=colour, markersize=5 if len(x) < 30 else 2.5, label=label)
        if band is not None:
            axes.vlines(
                x, *np.where(exists, band, np.nan), color=(colour, 0.3), label="± 2 standard errors"
            )
    if view.problem.targets is not view.problem.arms:
        aimed, foot = x[view.exist(line, targets_only=True)], axes.get_xaxis_transform()
        marks = {"c": style.GREEN, "markersize": 3, "transform": foot, "label": "targets"}
        axes.plot(aimed, 0 * aimed + 0.98, "s", **marks)  # type: ignore[arg-type]


def along(view: Fitted, k: int, through: Array, values: Array, trace: bool = True) -> Array:
    """A setting with one factor changed, and any that are tied to it.

    With `trace`, a mixture starts from its central blend instead.
    """
    line, factors = np.tile(through, (len(values), 1)), view.factors
    if view.tied[k]:
        start, i = factors.encode(through), factors.places[k].start
        shares = factors[k].encode(values)[:, 0]
        if trace and (mixture := view.mixture_with(k)) is not None:
            points = mixture.trace(start, i, shares)
        else:
            points = start + np.outer(shares - start[i], view.least_move(i))
        line[:, view.tied] = factors.decode(points)[:, view.tied]
    line[:, k] = values
    return line
