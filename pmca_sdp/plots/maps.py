"""A study's fit over two factors, or over the triangle of a mixture of three."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import shorten
from pmca_sdp.plots import scales
from pmca_sdp.plots.fitted import Fitted
from pmca_sdp.plots.limits import looks
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.problem import asks_for_the_best, goal_sign, lacks_epsilon

_DOTS, _MOST_MARKS = 4000, 500
_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, math.sqrt(3) / 2]])

#: Axes, the pair of factors on them, and the text levels that they show.
Panel = tuple[Axes, tuple[int, int], scales.Choice]


@dataclass(frozen=True, eq=False)
class Slice:
    """Settings with their fit. Unless a mesh joins them, they are drawn as dots."""

    settings: Array
    values: Array
    exists: Mask
    mesh: Triangulation | None = None
    #: The values of the factors that are not drawn, if the sheet holds them still.
    held: scales.Choice | None = None


def draw_maps(figure: Figure, view: Fitted, panels: Sequence[Panel]) -> None:
    """Each pair of factors at some text levels, with any other at its best, on one scale."""
    sheets = [slice_of(view, pair, choice) for _, pair, choice in panels if view.best is not None]
    shown = np.concatenate([np.empty(0), *(sheet.values[sheet.exists] for sheet in sheets)])
    shades = colormaps["Blues"](np.linspace(0.1, 0.8, 128))
    shades = shades if view.fit.limit else shades[:: int(goal_sign(view.problem))]
    varies = len(shown) > 0 and np.ptp(shown) > 1e-9 * np.abs(shown).max()
    colours = (
        ScalarMappable(Normalize(shown.min(), shown.max()), ListedColormap(shades))
        if varies
        else None
    )
    for k, (axes, pair, _) in enumerate(panels):
        if view.total is None:
            scales.scale(axes, *(view.factors[i] for i in pair))
        if colours is not None:
            _draw_sheet(axes, view, pair, sheets[k], colours)
        title = "The runs" if view.best is None else "The fitted surface"
        finish_map(view, panels[k], sheets[k].held if sheets else None, title)
    if colours is not None:
        bar = figure.colorbar(
            colours, ax=panels[len(panels) > 1][0], aspect=30, ticks=MaxNLocator(6)
        )
        bar.ax.tick_params(labelsize="small")
        bar.set_label(shorten(f"fitted {view.fit.label}", 40), fontsize="small", parse_math=False)


def finish_map(view: Fitted, panel: Panel, held: scales.Choice | None, title: str) -> None:
    """Mark the runs and the answer, and label the panel."""
    axes, pair, choice = panel
    _mark_settings(axes, view, pair, choice)
    if view.total is not None:
        _dress_triangle(axes, view, title)
        return
    if caption := scales.caption(view.factors, held or choice):
        title = f"{title} at {caption}" if title and not choice else caption
    axes.update_datalim(np.array([view.low, view.high])[:, list(pair)])
    axes.use_sticky_edges = False
    axes.margins(0.05)
    style.dress(axes, view.factors[pair[0]].label, view.factors[pair[1]].label, title)


def draw_limit(axes: Axes, sheet: Slice, excess: Array, look: dict[str, Any]) -> None:
    """The curve on which a response is at an end of its limit, if it crosses the sheet's mesh."""
    if sheet.mesh is not None and excess[sheet.exists].min() < 0 < excess[sheet.exists].max():
        axes.tricontour(sheet.mesh, excess, [0], colors=look["color"], linestyles=look["linestyle"])
        axes.plot([], [], **look)


def slice_of(view: Fitted, pair: tuple[int, int], choice: scales.Choice) -> Slice:
    """The slice through the best setting along a pair of factors, at some text levels."""
    assert view.best is not None
    across, up = map(view.steps, pair)
    if len(across) * len(up) <= 200_000:
        settings = np.tile(view.best, (len(across) * len(up), 1))
        settings[:, list(pair)] = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
        settings[:, list(choice)] = list(choice.values())
        held = {k: float(settings[0, k]) for k in range(len(view.factors)) if k not in pair}
        if view.total is not None:
            settings[:, 2] = view.total - settings[:, :2].sum(axis=1)
        exists, smooth = view.exist(settings), all(map(view.is_dense, pair))
        if not smooth and (exists.sum() > 3 or not held):
            return Slice(
                settings[exists], view.predict(settings[exists]), exists[exists], held=held
            )
        a = np.arange(len(settings)).reshape(len(up), -1)[:-1, :-1].ravel()
        b, c, d = a + 1, a + len(across), a + len(across) + 1
        triangles = np.vstack([np.column_stack([a, b, c]), np.column_stack([b, d, c])])
        if smooth and (kept := exists[triangles].all(axis=1)).any():
            mesh = Triangulation(*placed(view, settings, pair), triangles, ~kept)
            inside = np.isin(np.arange(len(settings)), triangles[kept])
            return Slice(settings, view.predict(settings), inside, mesh, held)
    # A set with no area to slice, such as a sphere, is a cloud with the best on top.
    geometry, rng = view.surface.space.targets.geometry, np.random.default_rng(0)
    points = (
        geometry.sample(_DOTS, rng) if geometry.listed is None else geometry.outline(_DOTS, rng)
    )
    cloud = view.factors.decode(geometry.to_user(points))
    cloud = cloud[scales.at(choice, cloud)]
    values = view.predict(cloud)
    order = np.argsort(goal_sign(view.problem) * values)
    return Slice(cloud[order], values[order], np.ones(len(cloud), dtype=bool))


def _draw_sheet(
    axes: Axes, view: Fitted, pair: tuple[int, int], sheet: Slice, colours: ScalarMappable
) -> None:
    assert view.best is not None
    problem, values, mesh = view.problem, sheet.values, sheet.mesh
    level = float(view.predict(view.best[None])[0]) - goal_sign(problem) * problem.epsilon
    x, y = placed(view, sheet.settings, pair)
    # Under limits the surface's top may be out of bounds, so the overlay shows what is good.
    plain = asks_for_the_best(problem) and not lacks_epsilon(problem)
    aimed = (
        view.exist(sheet.settings, targets_only=True)
        if problem.targets is not problem.arms
        else None
    )
    if mesh is None:
        size = float(np.clip(20_000 / max(len(np.unique(x)), len(np.unique(y)), 1) ** 2, 36, 170))
        axes.scatter(
            x, y, size, colours.to_rgba(values), marker="s", linewidths=0, rasterized=len(x) > 500
        )
        near = goal_sign(problem) * (values - level) >= 0
        if plain and (near := near if aimed is None else near & aimed).any():
            axes.scatter(
                x[near],
                y[near],
                size / 4,
                style.GREEN,
                linewidths=0,
                label=f"within {problem.epsilon:g} of the best, as fitted",
            )
        if aimed is not None and problem.targets.points is None:
            axes.scatter(
                x[aimed], y[aimed], 6, style.INK, marker=".", linewidths=0, label="targets"
            )
        return
    levels = np.linspace(*colours.get_clim(), 15)
    axes.tricontourf(mesh, values, levels, cmap=colours.cmap, norm=colours.norm)
    for limit, end, look in looks(problem):
        if limit is view.fit.limit:
            draw_limit(axes, sheet, values - end, look)
    if plain and values[sheet.exists].min() < level < values[sheet.exists].max():
        axes.tricontour(mesh, values, [level], colors="white", linewidths=3.2)
        axes.tricontour(mesh, values, [level], colors=style.GREEN, linewidths=1.6)
        axes.plot(
            [], [], color=style.GREEN, label=f"{problem.epsilon:g} short of the best, as fitted"
        )
    if aimed is not None and problem.targets.points is None and 0 < aimed[sheet.exists].mean() < 1:
        axes.tricontour(mesh, 1.0 * aimed, [0.5], colors=style.INK, linewidths=1, linestyles="--")
        axes.plot([], [], "--", color=style.INK, linewidth=1, label="edge of the targets")


def placed(view: Fitted, settings: Array, pair: tuple[int, int]) -> tuple[Array, Array]:
    """Where settings are drawn."""
    flat = settings[:, list(pair)] if view.total is None else settings @ _CORNERS / view.total
    return flat[:, 0], flat[:, 1]


def _mark_settings(axes: Axes, view: Fitted, pair: tuple[int, int], choice: scales.Choice) -> None:
    def here(settings: Array) -> tuple[Array, Array]:
        return placed(view, settings[scales.at(choice, settings)], pair)

    problem = view.problem
    if (listed := problem.targets.points) is not None:
        label = "listed settings" if problem.targets is problem.arms else "targets"
        axes.scatter(*here(listed[:5000]), 14, style.INK, marker="+", linewidths=0.8, label=label)
    for settings, label, marker, face, edge in (
        (view.done, "runs (area by count)", "o", style.ORANGE, "white"),
        (view.pending, "pending", "^", "none", style.INK),
    ):
        if len(flat := np.column_stack(here(settings))):
            places, counts = np.unique(flat, axis=0, return_counts=True)
            most = np.unique(
                np.column_stack(placed(view, settings, pair)), axis=0, return_counts=True
            )[1].max()
            if len(places) > _MOST_MARKS:
                # More would hide the surface, and take seconds to draw.
                shown = np.random.default_rng(0).choice(len(places), _MOST_MARKS, replace=False)
                places, counts = places[shown], counts[shown]
                label = f"{label}, at {_MOST_MARKS:,} of their places"
            sizes, (x, y) = counts * min(40, 400 / most), places.T
            axes.scatter(x, y, sizes, face, marker=marker, edgecolors=edge, zorder=4, label=label)
    if len(view.marked):
        style.mark_star(axes, view.mark, *here(view.marked))


def _dress_triangle(axes: Axes, view: Fitted, title: str) -> None:
    outline = _CORNERS[[0, 1, 2, 0]]
    axes.plot(outline[:, 0], outline[:, 1], color=style.GREY, linewidth=1)
    for name, (x, y) in zip(view.problem.arms.variables, _CORNERS, strict=True):
        text, height = f"{shorten(name, 20)} = {view.total:.6g}", y + (0.06 if y else -0.07)
        axes.text(x, height, text, ha="center", va="center", parse_math=False)
    axes.set(xlim=(-0.17, 1.17), ylim=(-0.12, 0.98), aspect="equal")
    style.dress(axes, "", "", title)
    axes.set_axis_off()
