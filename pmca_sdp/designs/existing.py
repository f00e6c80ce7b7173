"""The information in runs that were made before, inside the arms or outside them."""

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.numerics.rounding import rounding_bound, triangle
from pmca_sdp.oracles.forms import only_sums_tie
from pmca_sdp.oracles.local_effort import LocalEffort
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.algebra.functions import PerPoint
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, costs, noise_scales
from pmca_sdp.problem.tolerances import TYPED_DESIGN
from pmca_sdp.sets.monomials import monomials


def in_hand(problem: Problem, space: Space, settings: Array) -> tuple[Information, float]:
    """V with these runs as its base, and what they cost. Raises if one cannot count."""
    arms, geometry, points = space.arms, space.arms.geometry, problem.arms.factors.encode(settings)

    def refuse(bad: Mask, why: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"existing[{row}]: {problem.arms.factors.text(settings[row])} {why}")

    located, off_plane, error = geometry.frame.from_user(points)
    outside = ~(geometry.locate(points)[1] <= TYPED_DESIGN + geometry.tolerance)
    apart = (
        np.abs(off_plane) > TYPED_DESIGN * geometry.frame.widths + 4 * geometry.frame.plane_error
    )
    refuse(outside & apart.any(axis=1), "breaks an equality of the arms")
    listed = any(isinstance(f, PerPoint) for f in (problem._cost, problem._noise_scale))
    if outside.any() and (listed or not only_sums_tie(space)):
        refuse(outside, "is outside the arms, and the model says nothing there")
    noise, spent = noise_scales(problem, points), costs(problem, points)
    refuse(~((noise > 0) & (spent > 0)), "has a cost or a noise_scale that is not positive")
    if isinstance(space.effort, LocalEffort):
        noise = noise / np.sqrt(space.effort.precisions(located))
    rows = arms(located) / noise[:, None]
    # Errors grow with a point's monomials, which may pass those of every arm.
    beyond = np.maximum(np.linalg.norm(monomials(located, arms.degree), axis=1) / arms.size, 1.0)
    base_error = arms.unit_error(error) * float(np.linalg.norm(beyond / noise))
    information = Information.on(space)
    slip = rounding_bound(space.rank) + information.effort.effort_error(error) * float(
        beyond.max()
    ) * max(1.0, 1 / information.per_run.unit / noise.min())
    base_error += slip * float(np.linalg.norm(rows))
    return Information(arms, triangle(rows), effort=space.effort, base_error=base_error), float(
        spent.sum()
    )
