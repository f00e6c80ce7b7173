"""The first batch of a study whose budget cannot bear its terms."""

from functools import lru_cache

import numpy as np

from pmca_sdp.designs.runs.screening import definitive_screening
from pmca_sdp.models.smooth.kernels import kernels_of
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.tolerances import SPARE_RUNS
from pmca_sdp.study.planning.budget import Budget


@lru_cache(maxsize=8)
def screening_runs(surface: Surface) -> Array | None:
    """The encoded settings of a definitive screening design, if the study needs one and can pay.

    Runs that the region lacks give way to the nearest that it has. A text factor takes its first
    and last levels for the ends, and the others in turn for the middle.
    """
    problem, geometry, factors = (
        surface.problem,
        surface.space.arms.geometry,
        surface.problem.arms.factors,
    )
    if (
        problem.budget is None
        or surface.prior is not None
        or not factors.separable
        or factors.hard.any()
    ):
        return None
    purse, varying = Budget(surface, surface.cloud[:0]), kernels_of(surface).varying
    if purse.left >= (surface.space.rank + SPARE_RUNS) * purse.cheapest[1]:
        return None
    design, (low, high) = definitive_screening(len(varying)), surface.extent
    settings = np.tile((low + high) / 2, (len(design), 1))
    for k, levels in zip(varying, design.T, strict=True):
        place, last = factors.places[k], len(factors[k].names) - 1
        if factors[k].is_number:
            settings[:, place] += levels[:, None] * (high - low)[place] / 2
            continue
        chosen, middle = np.where(levels > 0, last, 0), np.flatnonzero(levels == 0)
        inner = np.arange(1, last) if last > 1 else np.arange(2)
        middle = np.arange(len(levels)) if last > 2 else middle
        chosen[middle] = np.resize(np.arange(last + 1) if last > 2 else inner, len(middle))
        settings[:, place] = factors[k].encode(chosen.astype(np.float64))
    points = geometry.locate(settings)[0]
    if len(design) >= surface.space.rank or np.isnan(points).any() or geometry.dim < len(varying):
        return None
    settings = geometry.to_user(points)
    return settings if purse.affordable(settings) == len(settings) else None
