"""The boundaries of a problem's limits, on the panels of a design."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pmca_sdp.formats.wording import shorten
from pmca_sdp.plots import scales
from pmca_sdp.plots.scene import Raster, Scene
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Limit, Problem, limit_reward

_COLOURS = ("#882255", "#117733", "#222222", "#999933", "#332288", "#aa4499")


def draw_on_line(axes: Axes, scene: Scene) -> None:
    """Where one variable crosses each limit."""
    if _has_boundaries(scene) and not (factor := scene.problem.arms.factors[0]).names:
        x = scales.steps(factor, scene.targets.min(), scene.targets.max(), 2000)
        for values, look in _ends(scene, x[:, None]):
            for k in np.flatnonzero(np.diff(values > 0)):
                axes.axvline((x[k] + x[k + 1]) / 2, **look)


def draw_in_plane(axes: Axes, scene: Scene, pair: tuple[int, int]) -> None:
    """The curve of each limit. A projection of more than two variables has none."""
    targets, cloud = scene.problem.targets, scene.targets
    if not _has_boundaries(scene):
        return
    if (raster := Raster.of(targets, cloud, pair) or Raster.around(targets, cloud, pair)) is None:
        return
    x, y = (raster.settings[..., k] for k in pair)
    for values, look in _ends(scene, raster.settings.reshape(x.size, -1)):
        shown = np.ma.array(values.reshape(x.shape), mask=~raster.inside)
        if shown.min() < 0 < shown.max():
            axes.contour(x, y, shown, [0], colors=look["color"], linestyles=look["linestyle"])
            axes.plot([], [], **look)


def _has_boundaries(scene: Scene) -> bool:
    problem = scene.problem
    return bool(scene.has_answer and problem.limits and problem.arms.factors.separable)


def _ends(scene: Scene, settings: Array) -> Iterator[tuple[Array, dict[str, Any]]]:
    """For each end of a limit: its response less that end at some settings, and how to draw it."""
    encoded = scene.problem.arms.factors.encode(settings)
    for limit, end, look in looks(scene.problem):
        yield limit_reward(limit)(encoded) - end, look


def looks(problem: Problem) -> Iterator[tuple[Limit, float, dict[str, Any]]]:
    """Each end of each limit, and how to draw it."""
    for k, limit in enumerate(problem.limits.values()):
        for end, sign, line in ((limit.lower, "≥", ":"), (limit.upper, "≤", "-")):
            if np.isfinite(end):
                label = f"limit {shorten(limit.name, 20)} {sign} {end:g}"
                yield limit, end, {"color": colour_of(k), "linestyle": line, "label": label}


def colour_of(place: int) -> str:
    """That of a limit, by its place in the problem."""
    return _COLOURS[place % len(_COLOURS)]
