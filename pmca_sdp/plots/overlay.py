"""All of a study's limits in one figure, with the confident region and the ranges."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
from matplotlib.axes import Axes

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import percent, shorten
from pmca_sdp.plots import scales
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.limits import colour_of, looks
from pmca_sdp.plots.maps import Panel, Slice, draw_limit, finish_map, placed, slice_of
from pmca_sdp.plots.profiles import along, on_path
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.limits import goal_at
from pmca_sdp.study.analysis.ranges import DesignSpace

_BROKEN, _KEPT, _CONFIDENT = "#e4e4e4", "#fbf3c4", "#a6dcc8"
# A profile shows so many half-widths of the band on either side of a limit.
_SHOWN = 4.0


def draw_overlays(
    view: Fitted, panels: Sequence[Panel], bands: Bands, space: DesignSpace | None
) -> None:
    """A map of where the limits hold, for each pair of factors."""
    for axes, pair, choice in panels:
        if view.total is None:
            scales.scale(axes, *(view.factors[i] for i in pair))
        sheet = slice_of(view, pair, choice)
        _draw_zones(axes, view, pair, sheet, bands)
        if space is not None and scales.at(choice, space.lower):
            outline = placed(view, _outline(view, pair, space), pair)
            axes.fill(*outline, fill=False, edgecolor=style.BLUE, lw=2, zorder=5, label="ranges")
        finish_map(view, (axes, pair, choice), sheet.held, "")


def _draw_zones(
    axes: Axes, view: Fitted, pair: tuple[int, int], sheet: Slice, bands: Bands
) -> None:
    if not sheet.exists.any():
        return
    points = view.factors.encode(sheet.settings)
    means = {fit.name: fit.link.mean(fit.predict(points)) for fit in view.joint.fits}
    # Without bands, the sign alone says whether the limits hold.
    rooms = [
        np.sign(end - means[limit.name]) * (1 if end == limit.upper else -1)
        for limit, end, _ in looks(view.problem)
    ]
    margins = bands.margins(points).clip(-3, 3) if bands.finite else np.min(rooms, axis=0) / 2
    zones = (
        (-4, 0, _BROKEN, "breaks a limit, as fitted"),
        (0, 1, _KEPT, "keeps them, as fitted"),
        (1, 4, _CONFIDENT, _confident(bands)),
    )
    x, y = placed(view, sheet.settings, pair)
    for low, high, colour, label in zones:
        if not (own := sheet.exists & (low <= margins) & (margins < high)).any():
            continue
        if sheet.mesh is None:
            size = float(np.clip(20_000 / max(len(np.unique(x)), len(np.unique(y))) ** 2, 36, 170))
            axes.scatter(x[own], y[own], size, colour, marker="s", lw=0, rasterized=len(x) > 500)
        else:
            axes.tricontourf(sheet.mesh, margins, [low, high], colors=[colour])
        axes.fill([], [], color=colour, label=label)
    for limit, end, look in looks(view.problem):
        draw_limit(axes, sheet, means[limit.name] - end, look)
    goal = goal_at(view.joint, points)
    if sheet.mesh is not None and goal is not None and np.ptp(goal[sheet.exists]) > 0:
        lines = axes.tricontour(
            sheet.mesh, goal, 6, colors=style.GREY, linewidths=0.6, linestyles="-"
        )
        axes.clabel(lines, fontsize="x-small")
        name = "the objective" if view.problem.objective else f"fitted {shorten(view.fit.name, 20)}"
        axes.plot([], [], color=style.GREY, linewidth=0.6, label=name)


def _confident(bands: Bands) -> str:
    return f"confident region, {percent(1 - bands.delta, most=12)}"


def _outline(view: Fitted, pair: tuple[int, int], space: DesignSpace) -> Array:
    """The settings at the corners of the ranges, in order around them."""
    ends = np.array([space.lower, space.upper])
    if view.total is None:
        corners = np.tile(space.lower, (4, 1))
        corners[:, pair[0]], corners[:, pair[1]] = (
            ends[[0, 1, 1, 0], pair[0]],
            ends[[0, 0, 1, 1], pair[1]],
        )
        return corners
    corners = np.zeros((24, 3))
    for row, ((i, j, k), a, b) in zip(
        corners, product(permutations(range(3)), (0, 1), (0, 1)), strict=True
    ):
        row[[i, j, k]] = ends[a, i], ends[b, j], view.total - ends[a, i] - ends[b, j]
    room = 1e-9 * view.total
    corners = corners[np.all((ends[0] - room <= corners) & (corners <= ends[1] + room), axis=1)]
    x, y = placed(view, corners, pair)
    return np.asarray(corners[np.argsort(np.arctan2(y - y.mean(), x - x.mean()))])


def draw_margins(axes: Axes, view: Fitted, k: int, bands: Bands, space: DesignSpace | None) -> None:
    """How far each response is inside its limit along factor k, in half-widths of its band."""
    assert view.best is not None
    scales.scale(axes, factor := view.factors[k])
    line = along(view, k, view.best, np.union1d(view.steps(k), view.best[k]), trace=False)
    exists, x = on_path(view, k, line), line[:, k]
    joined = (view.is_dense(k) or view.tied[k]) and exists.sum() > 1
    axes.axhspan(-_SHOWN, 0, color=_BROKEN, lw=0, label="breaks the limit, as fitted")
    axes.axhspan(0, 1, color=_KEPT, lw=0, label="keeps it, as fitted")
    axes.axhspan(1, _SHOWN, color=_CONFIDENT, alpha=0.5, lw=0, label=_confident(bands))
    each = bands.each_margin(view.factors.encode(line))
    for place, (name, margins) in enumerate(each.items()):
        # A limit with room to spare runs along the top.
        shown = np.where(exists, np.minimum(margins, _SHOWN * (0.97 - 0.02 * place)), np.nan)
        axes.plot(x, shown, "-" if joined else "o", color=colour_of(place), label=shorten(name, 24))
    if space is not None:
        ends = [space.lower[k], space.upper[k]]
        axes.plot(ends, [-0.9 * _SHOWN] * 2, "|-", color=style.BLUE, lw=3, ms=10, label="ranges")
    if len(view.marked):
        least = bands.margins(view.factors.encode(view.marked)).clip(-0.8 * _SHOWN, 0.9 * _SHOWN)
        style.mark_star(axes, view.mark, view.marked[:, k], least)
    axes.set_ylim(-_SHOWN, _SHOWN)
    style.dress(axes, factor.label, "room to the limit, in half-widths")
