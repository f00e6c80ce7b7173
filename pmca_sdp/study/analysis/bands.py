"""The confident region: the settings at which every limit holds, all at once.

With chance 1 − δ, each of the m limited responses lies within f̂(x) ± ‖B·ψ(x)‖ at every x. Here B
is σ̂ times a root of V⁻¹ times Scheffé's radius at δ/m. Under the rule `proved` it is that of one of
the rule's ellipsoids, which hold however the runs were chosen and stopped. The region is where each
band keeps its limit. It is smaller than a map of pointwise chances would suggest.

A response that rests on a smooth surface has no such ellipsoid. Its band is an estimate, with
Bonferroni's radius for some hundreds of settings.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.fit import Fit
from pmca_sdp.numerics.tails import ball_radius
from pmca_sdp.oracles.distances.distance import Polynomials
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.questions.events import Event
from pmca_sdp.questions.specification import Specification
from pmca_sdp.rules.proved import ProvedRule
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.joint import Joint

_SETTINGS = 300


class Crossing(NamedTuple):
    """The event that a band crosses one end of its limit. Its score under `rows` is then over 1."""

    event: Event
    rows: Array


class Bands:
    """They are endless while a response has no σ, or `proved` no ellipsoid."""

    def __init__(self, joint: Joint, rule: Stopping, delta: float) -> None:
        self.surface, self.delta = joint.surface, delta
        self._fits = {fit.name: fit for fit in joint.fits if fit.limit is not None}
        share, plain = (
            delta / len(self._fits),
            {n: f for n, f in self._fits.items() if not f.smooth},
        )
        if isinstance(rule, ProvedRule):
            rows = [_proved(fit, rule, delta / len(joint.fits)) for fit in plain.values()]
        else:
            rows = [_scheffe(fit, share) for fit in plain.values()]
        self._rows = {n: each for n, each in zip(plain, rows, strict=True) if each is not None}
        #: The radius of each band that is an estimate.
        self.estimated = {
            name: ball_radius(share / _SETTINGS, 1, fit.smooth.dof)
            for name, fit in self._fits.items()
            if fit.smooth is not None
        }

    @property
    def finite(self) -> bool:
        """Whether every response has a band."""
        return len(self._rows) + len(self.estimated) == len(self._fits)

    def margins(self, settings: Array, features: Array | None = None) -> Array:
        """How far each encoded setting is inside its nearest limit, in half-widths of the band.

        That is at least 1 in the confident region.
        """
        if not self.finite:
            return np.zeros(len(settings))
        return np.asarray(np.min(list(self.each_margin(settings, features).values()), axis=0))

    def each_margin(self, settings: Array, features: Array | None = None) -> dict[str, Array]:
        """The same for each limit that has a band."""
        features = self.surface.space.of_settings(settings) if features is None else features
        found = {}
        for name, fit in self._fits.items():
            if name in self.estimated:
                halves = self.estimated[name] * fit.errors(settings)
            elif name in self._rows:
                halves = np.linalg.norm(features @ self._rows[name].T, axis=1)
            else:
                continue
            (lower, upper), means = (
                self.surface.problem.limits[name]._ends,
                fit.predict(settings, features),
            )
            found[name] = np.minimum(means - lower, upper - means) / np.maximum(halves, 1e-100)
        return found

    def crossings(self, sides: Polynomials) -> Iterator[Crossing]:
        """One for each end that the terms describe, among the targets within some sides."""
        problem, targets = self.surface.problem, self.surface.space.targets
        means = goal_sign(problem) * np.array([fit.posterior.mean for fit in self._fits.values()])
        limits = Specification.estimated(problem, targets, means, np.ones(len(means)))
        for k, end in enumerate(limits.ends):
            if end.limit.name in self.estimated:
                continue
            event = Event(targets, (limits.to_break(k, 0.0),), sides)
            if (listed := targets.geometry.listed) is not None:
                inside = np.all(sides(listed) + sides.errors >= 0, axis=1)
                event = replace(event, sides=None, points=listed[inside])
            yield Crossing(event, self._rows[end.limit.name])


def _scheffe(fit: Fit, delta: float) -> Array | None:
    if not (belief := fit.belief).decisive:
        return None
    dof = float(fit.dof(fit.surface.cloud[:: 1 + len(fit.surface.cloud) // _SETTINGS]).min())
    return ball_radius(delta, belief.space.rank, dof) * belief.noise_sd * fit.posterior.root


def _proved(fit: Fit, rule: ProvedRule, delta: float) -> Array | None:
    """The ellipsoid of least volume."""
    if not (belief := fit.belief).decisive or rule.sequence is None:
        return None
    found = rule.sequence.at(fit.posterior.root, belief.noise_sd, belief.dof, delta)
    if not len(found):
        return None
    return found.root(int(np.log(found.sizes[:, None] / found.precisions).sum(axis=1).argmin()))
