"""The values of θ under which an answer is wrong, and how far the nearest of them lies.

Each challenger ξ stands for a half-space of alternatives, the λ with y(ξ)·(θ − λ) ≥ 1. Under the
information V, the squared distance from θ to that half-space is 1/(yᵀV⁻¹y). So the nearest
alternative belongs to the challenger with the highest *score* yᵀV⁻¹y, and that score is Γ*(V).

With limits, several responses may have to move together. A challenger then has a direction for each
*part*, the squared distances add, and its score is 1/Σₖ (yₖᵀV⁻¹yₖ)⁻¹.

Challengers are points u of the targets, and directions y are in the whitened features ψ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.response import Response


class Scoring(NamedTuple):
    """Under one V: the score of each challenger, and a search for high ones from some starts."""

    scores: Callable[[Array], Array]
    peaks: Callable[[Array, Options], Array]

    @staticmethod
    def of(objective: Objective, side: Embedding) -> "Scoring":
        """An objective on a set, with the search of that set's oracle."""
        return Scoring(objective, partial(side.oracle.peaks, objective))


class Unseen(NamedTuple):
    """A challenger that a design cannot measure, and a lower bound on the part of y that it misses.

    That is 0 if rounding could account for the part.
    """

    challenger: Array
    length: float


class Alternatives(ABC):
    """The alternatives to one answer. Where a method takes `rows`, V⁻¹ is rowsᵀ·rows."""

    #: It is 0 unless the answer is clearly right.
    floor: float

    @property
    @abstractmethod
    def targets(self) -> Embedding:
        """Where the challengers lie."""

    @property
    def parts(self) -> int:
        """How many directions each challenger has."""
        return 1

    @property
    def empty(self) -> bool:
        """Whether the answer is right under every θ, so that no run is needed."""
        return False

    @property
    def anchors(self) -> Array:
        """Points u whose own response must be measured, as a design may do by running them."""
        return np.empty((0, self.targets.geometry.dim))

    @property
    def nowhere(self) -> Array:
        """What stands for the worst challenger, where there is none."""
        return np.zeros(self.targets.geometry.dim)

    @abstractmethod
    def on(self, targets: Embedding) -> Self:
        """The same, where the targets' features have more entries, such as a block's level."""

    def apart(self, challengers: Array) -> tuple[Array, tuple[str, ...] | None]:
        """The challengers' points u; and the names of their events, if there are several."""
        return challengers, None

    def together(self, points: Array, events: Sequence[str] | None) -> Array:
        """The reverse of `apart`."""
        return points

    # By search

    @abstractmethod
    def directions(self, challengers: Array) -> Array:
        """y(ξ) for each challenger, with its parts side by side. One that need not move is zero."""

    @abstractmethod
    def under(self, rows: Array) -> Scoring:
        """The scores, whose peaks are the nearest alternatives."""

    def at(self, rows: Array, points: Array) -> Array:
        """The highest score of a challenger at each point u, or 0 if there is none."""
        return self.under(rows).scores(points)

    def followed(self, rows: Array, challengers: Array, options: Options) -> Array:
        """Where the peaks of slightly different alternatives go, if they cannot stay put."""
        return challengers

    def spread(self) -> Array:
        """Challengers from all over the targets."""
        return self.targets.geometry.spanning(self.targets.degree)

    def spanning(self) -> Array:
        """As few challengers as have directions that span all."""
        points = self.spread()
        return points[pivots(self.directions(points))] if len(points) else points

    # Certified, for the true θ and the true sets

    @abstractmethod
    def bound(self, rows: Array, goal: Goal, options: Options, hints: Array | None) -> Interval:
        """Bounds on the highest score, and the worst challenger found."""

    @abstractmethod
    def unseen(self, null: Array, options: Options) -> Unseen | None:
        """A challenger with null·y ≠ 0, or None if provably there is none."""

    @abstractmethod
    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        """Bounds on (Σ νⱼ hⱼ·y(ξⱼ))², for challengers within `distance` of their set.

        By Cauchy–Schwarz, Γ*(V)·tr(WV) is at least that for W = Σ νⱼhⱼhⱼᵀ, if ν ≥ 0 sums to 1.
        With several parts, each has a row of h, and the least of their products counts.
        """


@dataclass(frozen=True, eq=False)
class HalfSpaces(Alternatives):
    """The alternatives to an `answer` that is a point u, where each target has one half-space.

    `floor` is the least denominator of any y.
    """

    response: Response
    answer: Array
    floor: float

    @property
    def targets(self) -> Embedding:
        return self.response.targets

    @property
    def listed(self) -> Array | None:
        """Finitely many challengers whose half-spaces hold all the alternatives, if there are."""
        return self.targets.geometry.listed

    @property
    def nowhere(self) -> Array:
        return self.answer

    def on(self, targets: Embedding) -> Self:
        return replace(self, response=replace(self.response, targets=targets))

    @abstractmethod
    def score(self, rows: Array) -> Score:
        """The function ξ ↦ ‖rows·y(ξ)‖², as the oracles take it."""

    def under(self, rows: Array) -> Scoring:
        return Scoring.of(self.score(rows), self.targets)

    def searchable(self) -> Self:
        """The same with a positive floor, so that a search goes on while the answer is in doubt."""
        return replace(self, floor=max(self.floor, 1e-50))
