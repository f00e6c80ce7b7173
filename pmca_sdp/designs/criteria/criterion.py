"""What the exchange method and the certificate ask of a criterion, which is to be minimised."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.optimum import Goal, Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.alternatives import Scoring


def price_rows(nu: Array, h: Array) -> Array:
    """Rows of W = Σ νⱼhⱼhⱼᵀ. A challenger with several parts has a row of h for each."""
    return np.asarray(h * np.repeat(np.sqrt(nu), len(h) // max(len(nu), 1))[:, None])


@dataclass(frozen=True, eq=False)
class Estimate:
    """One half of a draft's value by local search alone, and the peaks that the search found."""

    value: float
    peaks: Array
    #: Each peak's score, as a share of the highest score in the restricted problem.
    excess: Array

    @staticmethod
    def of(scoring: Scoring, starts: Array, options: Options) -> "Estimate":
        """The highest score that a search from these starts finds."""
        peaks = scoring.peaks(starts, options)
        values, known = scoring.scores(peaks), float(scoring.scores(starts).max())
        return Estimate(
            max(float(values.max(initial=0.0)), known), peaks, values / max(known, 1e-300)
        )


@dataclass(frozen=True, eq=False)
class Criterion(ABC):
    """A convex function of V, as far as a search for its best design needs. It proves nothing."""

    information: Information
    #: Whether it is Γ*, which compares a recommendation with its challengers.
    compares: ClassVar[bool] = False
    #: A direction that V measures by less than this share of the best does not part two points.
    faint: ClassVar[float] = 1e-9

    @property
    def arms(self) -> Embedding:
        """Where runs can be made."""
        return self.information.arms

    @property
    def varies(self) -> bool:
        """Whether a search can tell good designs from bad ones."""
        return True

    def likely_arms(self) -> Array:
        """Points u that the best design may well use."""
        return np.empty((0, self.arms.geometry.dim))

    def settled(self, arms: Array) -> Array:
        """A merged design's points, moved to where it needs them exactly."""
        return arms

    def apart(self, challengers: Array) -> tuple[Array, tuple[str, ...] | None]:
        """The challengers' points u; and the names of their events, if there are several."""
        return challengers, None

    def together(self, points: Array, events: Sequence[str] | None) -> Array:
        """The reverse of `apart`."""
        return points

    @abstractmethod
    def first_challengers(self) -> Array:
        """Points u whose directions span all that the criterion looks at."""

    @abstractmethod
    def directions(self, challengers: Array) -> Array:
        """The direction y that each challenger needs measured."""

    @abstractmethod
    def restricted(
        self, arms: Array, challengers: Array, tol: float, options: Options, earlier: Draft | None
    ) -> Draft:
        """The best design on these arms against these challengers, from near an `earlier` one."""

    @abstractmethod
    def estimate_upper(self, draft: Draft, starts: Array, options: Options) -> Estimate:
        """The value of the draft's design, and the challengers that make it so."""

    @abstractmethod
    def prices(self, draft: Draft) -> tuple[Array, float]:
        """Rows of a price matrix W, and a dual value c, with f(V)·tr(WV) ≥ c for every V ≻ 0."""

    @abstractmethod
    def evidence(self, draft: Draft) -> tuple[Array, Array, Array]:
        """The draft's witness: any challengers, the weights ν, and h, with W = Σ νⱼhⱼhⱼᵀ."""

    def estimate_lower(self, draft: Draft, starts: Array, options: Options) -> Estimate:
        """The draft's lower bound, and the arms whose price holds it down."""
        rows, dual_value = self.prices(draft)
        found = Estimate.of(Scoring.of(self.information.price(rows), self.arms), starts, options)
        earned = max(self.information.earned(rows, found.value), 1e-300)
        return Estimate(dual_value / earned, found.peaks, found.excess)


@dataclass(frozen=True, eq=False)
class Request:
    """How far to prove a bound. The search may end once it has decided whether `claim` holds."""

    goal: Goal
    options: Options
    #: Points u that may be near the oracle's maximum.
    hints: Array | None = None
    claim: float | None = None
    #: For a lower bound: a value that would be enough, though a search goes on if it is not.
    enough: float = math.inf


class Certifiable(Criterion):
    """A criterion whose premises are proved. Points lie within `distance` of their sets."""

    @abstractmethod
    def upper(
        self, rows: Array, request: Request, distance: float = 0.0, support: Array | None = None
    ) -> Interval:
        """Bounds on the value of V = rowsᵀ·rows. `support` has the design's unweighted rows."""

    @abstractmethod
    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        """Bounds on a c with f(V)·tr(WV) ≥ c for every V ≻ 0, where W = Σ νⱼhⱼhⱼᵀ."""

    def lower(
        self, challengers: Array, nu: Array, h: Array, request: Request, distance: float = 0.0
    ) -> Interval:
        """Bounds on what a witness proves of the best value, and the dearest arm found."""
        goal, claim, information = request.goal, request.claim, self.information
        rows = price_rows(nu, h)
        if not self.arms.forms(rows).any():
            return Interval(0.0, 0.0, self.arms.geometry.sample(1, np.random.default_rng(0))[0])
        (least, most), score = (
            self.dual_value(challengers, nu, h, distance),
            information.price(rows),
        )
        # A true arm's ψ is off from the prepared one's, which adds this to the root of its price.
        added = self.arms.error(rows, 0.0) * information.unit
        # A ratio holds the rows multiplied out, which rounds at the size of its largest terms.
        lost = 0.0
        if score.homogeneous is None:
            top, _, floor = score.quotient
            lost = rounding_bound(len(rows)) * float(np.trace(top)) * self.arms.size**2 / floor
        # Forming W rounds too.
        rounding = 1 + 2 * rounding_bound(len(rows)) + 2 * information.effort.effort_error(0.0)
        if 0 < (wanted := claim or request.enough) < math.inf:
            room = least / (wanted * rounding**2) - information.earned(rows, 0.0, 1.0)
            below = max(0.0, math.sqrt(max(0.0, room) / information.share) - added) ** 2 - lost
            goal = replace(goal, below=below)
        if claim:
            root = math.sqrt(most / claim / information.share) * rounding**2 + added
            goal = replace(goal, above=root * root)
        found = self.arms.oracle.maximize(score, goal, request.options, request.hints)
        dearest, reached = math.sqrt(found.bound + lost), math.sqrt(max(0.0, found.value - lost))
        highest = information.earned(rows, (dearest + added) ** 2, 1.0) * rounding
        lowest = information.earned(rows, max(0.0, reached - added) ** 2, -1.0) / rounding
        upper = float(most / lowest) if lowest > 0 else math.inf
        return Interval(float(least / highest), upper, found.point)
