"""What the evidence will be after n runs in all, if the fit is the truth and a plan is followed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pmca_sdp.inference import risks
from pmca_sdp.inference.chance import Chance
from pmca_sdp.inference.draws import Draws
from pmca_sdp.inference.ellipsoids import Ellipsoids
from pmca_sdp.inference.evidence import log_bound_at
from pmca_sdp.inference.stock import in_pool
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.problem.arrays import Array
from pmca_sdp.questions.alternatives import HalfSpaces
from pmca_sdp.questions.events import Event


@dataclass(frozen=True, eq=False)
class Outlook:
    """The posterior's spread under a plan. A new block's level may be one more feature."""

    #: Rows F with FᵀF the information of n runs.
    information: Callable[[int], Array]
    #: About the n that is expected. What is dear to work out is done once, for this.
    near: int
    noise_sd: float
    parameters: int
    estimates_noise: bool

    def dof(self, runs: int) -> float:
        """The degrees of freedom of σ."""
        return runs - self.parameters if self.estimates_noise else math.inf

    def root(self, runs: int) -> Array:
        """Rows B with σ²·BᵀB the covariance."""
        return inverse_root(self.information(runs))[0]


@dataclass(frozen=True, eq=False)
class Prospect(ABC):
    """What a stopping rule may ask about the runs to come. None of it is a bound."""

    plan: Outlook

    @property
    def responses(self) -> int:
        """How many each run measures."""
        return 1

    @abstractmethod
    def log_bound(self, runs: int) -> float:
        """The logarithm of the error's upper bound."""

    @abstractmethod
    def chances(self) -> Callable[[int], float]:
        """The chance of error as a function of the runs."""

    @abstractmethod
    def holds_on_one(self, ellipsoids: Ellipsoids) -> bool:
        """Whether the answer is right throughout one of these."""


@dataclass(frozen=True, eq=False)
class RivalsProspect(Prospect):
    """For alternatives that are half-spaces."""

    surface: Surface
    alternatives: HalfSpaces
    #: y(ξ) for the challengers that may be the worst.
    directions: Array

    def log_bound(self, runs: int) -> float:
        return log_bound_at(self.surface.space, self._radius(runs), self.plan.dof(runs))

    def chances(self) -> Callable[[int], float]:
        """The rays of one n serve for the others, with their radii in proportion to r."""
        plan, near = self.plan, self.plan.near
        radius, epsilon = self._radius(near), self.alternatives.response.epsilon
        rows = plan.noise_sd * plan.root(near)
        rays = Chance.of(self.surface.targets, self.alternatives, rows, plan.dof(near)).rays
        return lambda n: float(rays.terms(epsilon, plan.dof(n), self._radius(n) / radius).mean())

    def holds_on_one(self, ellipsoids: Ellipsoids) -> bool:
        return bool(np.any(ellipsoids.reaches(self.directions) <= 1))

    def _radius(self, runs: int) -> float:
        scores = np.sum((self.directions @ self.plan.root(runs).T) ** 2, axis=1)
        return 1 / (self.plan.noise_sd * math.sqrt(scores.max()))


@dataclass(frozen=True, eq=False)
class EventsProspect(Prospect):
    """For events, whose directions span `rank` dimensions."""

    events: Sequence[Event]
    #: The targets that stand for the set.
    pool: Array
    #: The events there as a certificate sees them, with a share for each response.
    separated: Sequence[Event]
    correlation: Array
    rank: int

    @property
    def responses(self) -> int:
        return len(self.correlation)

    def log_bound(self, runs: int) -> float:
        radii, dof = self._radii(self._rows(runs)), self.plan.dof(runs)
        return risks.log_of_events(self.separated, radii, self.responses, self.rank, dof)[0]

    def chances(self) -> Callable[[int], float]:
        """The chance keeps the ratio that it has at one n to that of the nearest challenger."""

        listed = in_pool(list(self.events), self.pool)

        def log_one(runs: int) -> float:
            rows = self._rows(runs)
            conditions = [e.conditions(rows, e.listed) for e in listed if e.listed is not None]
            return risks.log_of_one(conditions, self.responses, self.plan.dof(runs))

        near = self.plan.near
        draws = Draws(
            self.events, self.pool, self._rows(near), self.correlation, self.plan.dof(near)
        )
        chance, usual = draws.rough[0], log_one(near)
        log_ratio = max(0.0, math.log(chance) - usual) if chance > 0 and usual > -math.inf else 0.0
        return lambda runs: math.exp(min(0.0, log_ratio + log_one(runs)))

    def holds_on_one(self, ellipsoids: Ellipsoids) -> bool:
        added = len(self.events[0].targets.matrix) - ellipsoids.duals.shape[1]
        roots = (np.pad(ellipsoids.root(j), ((0, 0), (0, added))) for j in range(len(ellipsoids)))
        return any(min(each.min() for each in self._radii(root)) >= 1 for root in roots)

    def _rows(self, runs: int) -> Array:
        return self.plan.noise_sd * self.plan.root(runs)

    def _radii(self, rows: Array) -> list[Array]:
        """The distance of each challenger of the `separated` events."""
        scores = (e.under(rows).scores(e.listed) for e in self.separated if e.listed is not None)
        return [1 / np.sqrt(np.maximum(each, 1e-200)) for each in scores]
