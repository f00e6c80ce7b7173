"""A declared set's points, as `ArmSet.sample` and `in` give and test them."""

from typing import Any

import numpy as np

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.problem.sets import in_own_variables
from pmca_sdp.oracles.library.unbounded import geometry_near
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.arrays import Array, as_count
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet


def sample(arms: ArmSet, count: Any, seed: Any) -> Array:
    """So many random settings, one in each row."""
    count, rng = as_count(count, "count", 0), np.random.default_rng(as_count(seed, "seed", 0))
    limits.check(count * arms.dim, limits.CELLS, "count", "numbers")
    arms = in_own_variables(arms)
    geometry, found = prepare(arms), np.empty((0, arms.terms.dim))
    while len(found) < count:
        points, known = geometry.members(geometry.sample(count, rng))
        if not known.any():
            raise InputError("arms: rounding decides whether the set has any point; widen it")
        found = np.vstack([found, points[known]])
    return arms.factors.decode(found[:count])


def contains(arms: ArmSet, setting: Any) -> bool:
    """Whether a setting lies in the set, to rounding."""
    arms = in_own_variables(arms)
    point = arms.factors.encode(values.settings(setting, "point", arms.factors, False))
    geometry = geometry_near(arms, point, Options.start())
    return bool(geometry.locate(point[None])[1][0] <= geometry.tolerance)
