"""The values of θ under which an answer is wrong, and how far the nearest of them lies.

Each challenger ξ stands for a half-space of alternatives, the λ with y(ξ)·(θ − λ) ≥ 1. Under the
information V, the squared distance from θ to that half-space is 1/(yᵀV⁻¹y). So the nearest
alternative belongs to the challenger with the highest *score* yᵀV⁻¹y, and that score is Γ*(V).

Challengers are points u of the targets, and directions y are in the whitened features ψ.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal, Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.response import Response


class Unseen(NamedTuple):
    """A challenger that a design cannot measure, and a lower bound on the part of y that it misses.

    That is 0 if rounding could account for the part.
    """

    challenger: Array
    length: float


@dataclass(frozen=True, eq=False)
class Alternatives(ABC):
    """The alternatives to one `answer`, a point u of the targets, under one response.

    `floor` is the least denominator of any y. It is 0 unless the answer is clearly right.
    """

    response: Response
    answer: Array
    floor: float

    @property
    def targets(self) -> Embedding:
        """Where the answer and the challengers lie."""
        return self.response.targets

    @property
    def empty(self) -> bool:
        """Whether the answer is right under every θ, so that no run is needed."""
        return False

    @property
    def listed(self) -> Array | None:
        """Finitely many challengers whose half-spaces hold all the alternatives, if there are."""
        return self.targets.geometry.listed

    # By search

    @abstractmethod
    def directions(self, challengers: Array) -> Array:
        """y(ξ) for each challenger."""

    @abstractmethod
    def score(self, rows: Array) -> Score:
        """The function ξ ↦ ‖rows·y(ξ)‖², whose peaks are the nearest alternatives."""

    def searchable(self) -> Self:
        """The same with a positive floor, so that a search goes on while the answer is in doubt."""
        return replace(self, floor=max(self.floor, 1e-50))

    def spanning(self) -> Array:
        """As few challengers as have directions that span all."""
        points = self.targets.geometry.spanning(self.targets.degree)
        return points[pivots(self.directions(points))]

    # Certified, for the true θ and the true sets

    @abstractmethod
    def bound(self, rows: Array, goal: Goal, options: Options, hints: Array | None) -> Interval:
        """Bounds on the largest ‖rows·y‖², and the worst challenger found."""

    @abstractmethod
    def unseen(self, null: Array, options: Options) -> Unseen | None:
        """A challenger with null·y ≠ 0, or None if provably there is none."""

    @abstractmethod
    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        """Bounds on (Σ νⱼ hⱼ·y(ξⱼ))², for challengers within `distance` of their set.

        By Cauchy–Schwarz, Γ*(V)·tr(WV) is at least that for W = Σ νⱼhⱼhⱼᵀ, if ν ≥ 0 sums to 1.
        """
