"""The runs that an average needs before its risk is believed. Settings here are encoded.

Away from the runs, the risk rests on the kernels alone, and those smooth a narrow peak away. So
once the terms have lost, the region must be filled, and the hopeful rivals must have been run.
Distances are in coded factors. These conditions are on where the runs are, and not on when they
were made, so their order changes no verdict.
"""

from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from pmca_sdp.inference.averaged.sampled import Sampled, spread_over
from pmca_sdp.models.smooth.kernels import kernels_of
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.problem.arrays import Array

# The region is filled about as well as by this many well spread runs for each factor. The largest
# hole that those leave is the unit of the distances below.
_FILLED, _SLACK = 12, 1.15
_POINTS, _POWER = 700, 4
# A rival within so many standard errors needs a run this near.
_HOPEFUL, _NEAR = 5.0, 0.6
# So do the slopes of another hill, whose top is within this many. That top needs a run that is the
# nearer the more hopeful it is, and several if it is hopeful.
_FAINT, _ON_TOP = 20.0, 4
# In coded factors, a hill is at least this wide. It lies beyond a dip of so many σ.
_HILL, _DIP = 0.4, 2.0
# The answer needs so many runs this near. Without replicates, a short kernel passes for the noise.
_AT_THE_ANSWER, _BESIDE = 3, 0.25
# In coded factors: the length of a star's arm, and how near to its end a run must be.
_ARM, _AT_THE_END = 0.5, 0.35
_MOST_RIVALS = 4


@lru_cache(maxsize=8)
def holes_of(surface: Surface) -> "Holes":
    """The holes for a surface, worked out once."""
    return Holes(surface)


class Holes:
    """The emptiness of a region is the mean fourth power of its arms' distances to the runs."""

    def __init__(self, surface: Surface) -> None:
        self._arms, self._coded = surface.space.arms.geometry, kernels_of(surface).coded
        self._count = _FILLED * len(kernels_of(surface).varying)
        points = np.random.default_rng(0).permutation(spread_over(self._arms))[:_POINTS]
        self._settings = self._arms.to_user(points)
        self._places = self._coded(self._settings)
        self._powers = (cdist(self._places, self._places) ** _POWER).astype(np.float32)

    def width(self, runs: Array) -> float:
        """The diameter of the largest hole."""
        return 2 * float(self._gaps(runs).max())

    def largest(self, runs: Array, count: int, enough: float = 0.0) -> Array:
        """Up to `count` settings, each of which lowers the emptiness most, until it is `enough`."""
        return self._settings[self._filled(self._gaps(runs) ** _POWER, count, enough)[0]]

    def filling(self, runs: Array) -> Array:
        """The settings to add for the region to be filled."""
        return self.largest(runs, self._count, float(np.mean((_SLACK * self._even) ** _POWER)))

    def rivals(self, sampled: Sampled, runs: Array) -> Array:
        """The answer and a few hopeful rivals, as far as they have too few runs near them."""
        hole, geometry = float(self._even.max()), sampled.surface.space.targets.geometry
        (tops, errors), (rivals, apart) = sampled.summits(_HILL, _DIP), sampled.hopefuls(_FAINT)
        tops, errors = tops[errors < _FAINT], errors[errors < _FAINT]
        on_a_hill = np.any(cdist(rivals, tops) < 0.7 * _HILL, axis=1)
        needs = [
            (sampled.answer, _BESIDE, _AT_THE_ANSWER),
            (
                tops,
                np.maximum(errors, 2.0) / _FAINT * _NEAR,
                np.where(errors < _HOPEFUL, _ON_TOP, 1),
            ),
            (rivals[(apart < _HOPEFUL) | on_a_hill], _NEAR, 1),
        ]
        settings = geometry.to_user(np.vstack([points for points, _, _ in needs]))
        shares = np.concatenate([np.full(len(points), share) for points, share, _ in needs])
        wanted = np.concatenate([np.full(len(points), count) for points, _, count in needs])
        if self._arms is not geometry:
            nearest = self._arms.locate(settings)[0]
            found = ~np.isnan(nearest).any(axis=1)
            settings, shares, wanted = (
                self._arms.to_user(nearest[found]),
                shares[found],
                wanted[found],
            )
        places, radii = self._coded(settings), shares * hole + 1e-6
        lacking = wanted - np.sum(cdist(places, self._coded(runs)) <= radii[:, None], axis=1)
        chosen: list[int] = []
        while (lacking > 0).any() and len(chosen) < _MOST_RIVALS:
            chosen.append(k := int(np.argmax(lacking > 0)))
            lacking -= np.linalg.norm(places - places[k], axis=1) <= radii
        return np.asarray(settings[chosen])

    def star(self, sampled: Sampled, runs: Array) -> Array:
        """The settings a quarter of each factor's range from the answer, with no run near them.

        In many factors the region's runs are too far apart to show a weak factor's slope there.
        """
        if len(sampled.answer) != 1 or self._even.max() < _ARM:
            return runs[:0]
        surface = sampled.surface
        centre = surface.space.targets.geometry.to_user(sampled.answer)
        moves = (
            np.diag(surface.ranges * _ARM / 2)
            if surface.problem.arms.factors.separable
            else centre[:0]
        )
        settings = self._arms.to_user(
            distinct(reached(self._arms.locate(centre + np.vstack([moves, -moves]))[0]), 1e-3)
        )
        apart = cdist(self._coded(settings), self._coded(np.vstack([centre, runs]))).min(axis=1)
        return np.asarray(settings[apart > _AT_THE_END])

    @cached_property
    def _even(self) -> Array:
        """The distances in a region that is filled from nothing."""
        return self._filled(self._powers.max(axis=1), self._count, 0.0)[1] ** (1 / _POWER)

    def _gaps(self, runs: Array) -> Array:
        return np.asarray(cdist(self._places, self._coded(distinct(runs, 1e-9))).min(axis=1))

    def _filled(self, powers: Array, count: int, enough: float) -> tuple[list[int], Array]:
        chosen: list[int] = []
        while len(chosen) < count and powers.mean() > enough + 1e-12:
            chosen.append(
                int(np.minimum(self._powers, powers.astype(np.float32)).sum(axis=1).argmin())
            )
            powers = np.minimum(powers, self._powers[chosen[-1]])
        return chosen, powers


def lacking_runs(sampled: Sampled, runs: Array) -> Array:
    """The settings to add to these runs, if the answer comes from the smooth alternative."""
    holes = holes_of(sampled.surface)
    filling = holes.filling(runs)
    found = np.vstack([filling, holes.star(sampled, np.vstack([runs, filling]))])
    return np.vstack([found, holes.rivals(sampled, np.vstack([runs, found]))])
