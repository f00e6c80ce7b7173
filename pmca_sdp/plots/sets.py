"""Panels that show where a design lies: on a line, in a plane, or across many variables."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import shorten
from pmca_sdp.plots import limits, scales
from pmca_sdp.plots.scene import Raster, Scene
from pmca_sdp.problem.arrays import Array

_MOST_VARIABLES = 24
_MOST_LINES = 60
_MOST_MARKS = 25
#: Up to this many points are drawn large, one by one.
FEW_POINTS = 60


def mark_hardest(axes: Axes, x: Array, y: Array) -> None:
    """The crosses of the challengers that decide the value."""
    if len(x):
        axes.scatter(x, y, 40, style.INK, marker="x", zorder=5, label="hardest challengers")


def mark_answer(axes: Axes, scene: Scene, x: Array, y: Array) -> None:
    """The stars of an answer's settings."""
    if len(x):
        style.mark_star(axes, scene.mark, x, y)


def draw_line(axes: Axes, scene: Scene) -> None:
    """One variable: the sets along the axis, and a stem for each weight."""
    problem, x = scene.problem, scene.points[:, 0]
    (factor,), size = problem.arms.factors, 30 if len(scene.arms) <= FEW_POINTS else 14
    scales.scale(axes, factor)
    axes.scatter(
        scene.arms[:, 0], 0 * scene.arms[:, 0], size, style.GREY, label="arms", rasterized=True
    )
    level = 0.0
    if problem.targets is not problem.arms:
        level = -0.06 * scene.weights.max()
        where = scene.targets[:, 0]
        axes.scatter(where, 0 * where + level, 20, style.BLUE, label="targets", rasterized=True)
    axes.vlines(x, 0, scene.weights, color=style.ORANGE)
    _mark_design(axes, x, scene.weights, scene)
    mark_answer(axes, scene, scene.marked[:, 0], np.full(len(scene.marked), level))
    limits.draw_on_line(axes, scene)
    axes.margins(0.08)
    style.dress(axes, factor.label, "weight", "The design")


def draw_plane(axes: Axes, scene: Scene, pair: tuple[int, int], colours: ScalarMappable) -> None:
    """Two of the variables, with the targets coloured by their score."""
    problem, (i, j) = scene.problem, pair
    factors = [problem.arms.factors[k] for k in pair]
    scales.scale(axes, *factors)
    if problem.targets is not problem.arms:
        dots = scene.arms
        if (raster := Raster.of(problem.arms, scene.arms, pair)) is not None:
            _fill(axes, raster, pair, np.array(to_rgba(style.PALE)))
            dots = dots[:0]
        axes.scatter(dots[:, i], dots[:, j], _size(dots), style.PALE, label="arms", rasterized=True)
    if (raster := Raster.of(problem.targets, scene.targets, pair)) is not None:
        _fill(axes, raster, pair, _shades(colours, scene.score(raster.settings[raster.inside])))
    else:
        # Where a projection stacks challengers, the highest score lies on top.
        order = np.argsort(scene.scores)
        dots, few = scene.targets[order], len(order) <= FEW_POINTS
        axes.scatter(
            dots[:, i],
            dots[:, j],
            _size(dots),
            _shades(colours, scene.scores[order]),
            edgecolors=style.GREY if few else "none",
            rasterized=not few,
        )
    _mark_design(axes, scene.points[:, i], scene.points[:, j], scene)
    mark_hardest(axes, scene.hardest[:, i], scene.hardest[:, j])
    mark_answer(axes, scene, scene.marked[:, i], scene.marked[:, j])
    limits.draw_in_plane(axes, scene, pair)
    axes.use_sticky_edges = False
    axes.margins(0.1)
    if problem.arms.kind in ("arc", "ball", "sphere", "union") and problem.arms.factors.plain:
        spans = np.ptp(np.vstack([scene.arms, scene.targets])[:, [i, j]], axis=0)
        if spans.max() < 5 * spans.min():
            axes.set_aspect("equal", adjustable="datalim")
    style.dress(axes, *(factor.label for factor in factors))


def draw_parallel(axes: Axes, scene: Scene) -> None:
    """Many variables: a line across them for each of the heaviest points of the design."""
    names, factors = scene.problem.arms.variables, scene.problem.arms.factors
    shown = min(len(names), _MOST_VARIABLES)
    every = np.vstack([scene.arms, scene.targets, scene.points, scene.marked])
    every = scales.straightened(factors, every)[:, :shown]
    low, high, places = every.min(axis=0), every.max(axis=0), np.arange(shown, dtype=float)

    def scaled(settings: Array) -> Array:
        along = scales.straightened(factors, settings)[..., :shown]
        return np.asarray((along - low) / np.where(high > low, high - low, 1.0))

    for k, factor in enumerate(factors[:shown]):
        if factor.levels is None or len(factor.levels) > _MOST_MARKS:
            axes.vlines(k, 0, 1, color=style.PALE, linewidth=5, zorder=0)
            continue
        marks = np.tile(scene.points[0], (len(factor.levels), 1))
        marks[:, k] = factor.levels
        heights = scaled(marks)[:, k]
        axes.scatter(0 * heights + k, heights, 40, style.PALE, marker="s", zorder=0)
        for name, height in zip(factor.names, heights, strict=False):
            text: dict[str, Any] = {
                "xytext": (7, 5),
                "textcoords": "offset points",
                "fontsize": "small",
            }
            axes.annotate(shorten(name, 10), (k, height), parse_math=False, zorder=8, **text)
    heaviest = np.argsort(-scene.weights)[:_MOST_LINES]
    lines = LineCollection(
        [np.column_stack([places, row]) for row in scaled(scene.points[heaviest])],
        linewidths=0.3 + min(5, 40 / len(heaviest)) * scene.weights[heaviest] / scene.weights.max(),
        colors=style.ORANGE,
        alpha=0.55,
        label="design (width by weight)",
    )
    axes.add_collection(lines)
    heights = scaled(scene.marked[:_MOST_LINES])
    for row in heights:
        axes.plot(places, row, color=style.INK, linewidth=1, linestyle=":")
    mark_answer(axes, scene, np.tile(places, len(heights)), heights.ravel())
    title = "The design"
    if len(heaviest) < len(scene.weights):
        title += f": heaviest {len(heaviest)} of {len(scene.weights):,} points"
    if shown < len(names):
        title += f", first {shown} of {len(names):,} variables"
    style.dress(axes, "", "setting, within the range drawn", title)
    labels = [shorten(name, 14) for name in names[:shown]]
    upright = sum(map(len, labels)) + shown > 55
    axes.set_xticks(places, labels, rotation=90 * upright, parse_math=False)
    axes.set_yticks([0, 1], ["low", "high"])


def _mark_design(axes: Axes, x: Array, y: Array, scene: Scene) -> None:
    weights = scene.weights
    largest = 520 if len(weights) <= 20 else max(20, 10_000 / len(weights))
    axes.scatter(
        x,
        y,
        np.maximum(largest * weights / scene.heaviest, 6),
        facecolors=(style.ORANGE, 0.25),
        edgecolors=style.ORANGE,
        linewidths=1.6,
        zorder=7,
        label="design (area by weight)",
    )


def _size(points: Array) -> float:
    return 70 if len(points) <= FEW_POINTS else 30


def _shades(colours: ScalarMappable, scores: Array) -> Array:
    """A colour for each score, and grey for one that is infinite or unknown."""
    known = np.isfinite(scores)
    shades = colours.to_rgba(np.where(known, scores, 0.0))
    return np.where(known[:, None], shades, to_rgba(style.GREY, 0.6))


def _fill(axes: Axes, raster: Raster, pair: tuple[int, int], shades: Array) -> None:
    pixels = np.ones((*raster.inside.shape, 4)) * (1, 1, 1, 0)
    pixels[raster.inside] = shades
    x, y = (raster.settings[..., k] for k in pair)
    axes.pcolormesh(x, y, pixels, shading="nearest", rasterized=True, zorder=0.5)
