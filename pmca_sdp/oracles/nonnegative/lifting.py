"""A polytope, perhaps with levels, as variables s = R·z that each lie in an interval.

Each pair of parallel sides gives one variable. A product of two sides then involves only a few
entries of s·sᵀ, however dense the sides are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.region.linear import linear_bound
from pmca_sdp.sets.system import System

#: With more variables, one step takes too long for a time limit to be heard.
MOST_VARIABLES = 1000
_PARALLEL = 1e-9


class Stepped(NamedTuple):
    """A linear form of z that is within `error` of one of its `levels`, which ascend."""

    form: Array
    levels: Array
    error: float


@dataclass(frozen=True, eq=False)
class Lifted:
    """Each entry of s = rows·z is within its error of its interval, and of any levels that it has.

    The first is a constant. The others are scaled to a width of about two.
    """

    rows: Array
    lower: Array
    upper: Array
    errors: Array
    levels: dict[int, Array]

    @property
    def trace(self) -> float:
        """A bound on ‖z‖²."""
        return 1.001 * int(self.rows.shape[1])

    def at_ends(self, gram: Array) -> "Lifted":
        """For a box: a variable in which a quadratic is convex may be taken at one of its ends."""
        curvatures = np.diag(gram)[1 + np.argmax(np.abs(self.rows[:, 1:]), axis=1)]
        convex = 1 + np.flatnonzero(curvatures[1:] >= 0)
        ends = np.column_stack([self.lower, self.upper])
        return replace(self, levels={i: ends[i] for i in convex.tolist()})

    @staticmethod
    def of(
        system: System, inside: Array, stepped: Sequence[Stepped], options: Options
    ) -> "Lifted | None":
        """The linear sides of a system in the unit box, centred at a point `inside`."""
        forms = np.vstack([*(each.form for each in stepped), system.rows])
        slopes = forms[:, 1:] / np.linalg.norm(forms[:, 1:], axis=1, keepdims=True)
        # Parallel forms have the same key.
        keys = np.abs(slopes @ np.sin(np.arange(1.0, system.dim + 1))).round(11)
        first = np.unique(keys, return_index=True)[1]
        forms = forms[np.union1d(first, np.arange(len(stepped)))]
        if len(forms) > MOST_VARIABLES:
            return None
        lower, upper = -_highest(-forms, system), _highest(forms, system)
        errors = np.zeros(len(forms))
        for k, (_, levels, error) in enumerate(stepped):
            lower[k], upper[k], errors[k] = levels[0], levels[-1], error
        for sign, ends in ((-1.0, lower), (1.0, upper)):
            for k in np.flatnonzero(np.isinf(ends)).tolist():
                slope = sign * forms[k, 1:]
                most = np.abs(slope).sum() if options.expired else linear_bound(system, slope)[0]
                ends[k] = forms[k, 0] + sign * most * (
                    1 + rounding_bound(system.dim) * np.sign(most)
                )

        centre, half = forms @ np.append(1.0, inside), np.maximum((upper - lower) / 2, 1e-9)
        sizes = np.abs(forms).sum(axis=1) + np.abs([lower, upper, centre]).sum(axis=0)
        errors = (errors + 8 * EPS * sizes) / half
        rows = forms / half[:, None]
        rows[:, 0] = (forms[:, 0] - centre) / half
        # With this constant, the means and the covariances in s·sᵀ converge at about one pace.
        constant = len(forms) ** 0.25
        return Lifted(
            np.vstack([constant * np.eye(1, system.dim + 1), rows]),
            np.append(constant, (lower - centre) / half),
            np.append(constant, (upper - centre) / half),
            np.append(0.0, errors),
            {k + 1: (each.levels - centre[k]) / half[k] for k, each in enumerate(stepped)},
        )


def _highest(forms: Array, system: System) -> Array:
    """The bound on each form that a side parallel to it gives, or else ∞."""
    slopes, sides = forms[:, 1:], system.rows
    lengths = np.linalg.norm(slopes, axis=1)[:, None] * np.linalg.norm(sides[:, 1:], axis=1)
    form, side = np.nonzero(slopes @ sides[:, 1:].T < (_PARALLEL - 1) * lengths)
    # form·z ≤ (form + weight·side)·z, which is all but constant.
    weights = lengths[form, side] / np.sum(sides[side, 1:] ** 2, axis=1)
    sums = forms[form] + weights[:, None] * sides[side]
    sizes = np.abs(forms[form]).sum(axis=1) + weights * np.abs(sides[side]).sum(axis=1)
    bounds = sums[:, 0] + np.abs(sums[:, 1:]).sum(axis=1)
    bounds += weights * system.row_errors[side] + rounding_bound(0) * sizes
    highest = np.full(len(forms), math.inf)
    np.minimum.at(highest, form, bounds)
    return highest
