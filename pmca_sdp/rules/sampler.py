"""What a sampling rule is, and the stream of draws that several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.inference.state import State
from pmca_sdp.oracles.whitening import Space, space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem


class Asker(Protocol):
    """A user's sampling rule at work on one problem."""

    def ask(self, state: State, /) -> ArrayLike:
        """The setting to run next."""


class Policy(Protocol):
    """The shape of a user's own sampling rule."""

    def start(self, problem: Problem, rng: np.random.Generator) -> Asker:
        """A sampler that draws any randomness from `rng`."""


class SamplingRule(ABC):
    """A sampling rule at work, whose settings need no check."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.factors, self.space, self.rng = problem.arms.factors, space_of(problem), rng

    @abstractmethod
    def propose(self, state: State) -> Array:
        """The setting to run next, encoded."""

    def ask(self, state: State) -> Array:
        """The setting to run next."""
        return self.factors.decode(self.propose(state))

    def moment(self) -> Array | None:
        """V(πₜ) in ψ, per unit of cost, if the latest setting was drawn from a distribution πₜ."""
        return None


@dataclass(frozen=True)
class Plain:
    """A policy with nothing to configure."""

    start: Callable[[Problem, np.random.Generator], SamplingRule]


class Stream:
    """Settings drawn independently from the uniform distribution, or from a given design."""

    def __init__(
        self, space: Space, rng: np.random.Generator, design: tuple[Array, Array] | None = None
    ) -> None:
        """A `design` is points u and weights."""
        self._arms, self._rng, self._design = space.arms, rng, design
        self._batch, self._used = np.empty((0, 0)), 0
        information = Information.on(space)
        if design is None and space.effort.varies:
            design = information.spread()
        #: Rows F with FᵀF = V, per unit of cost.
        self.factor = information.uniform() if design is None else information.of_runs(*design)
        #: What a draw costs on average.
        self.cost = (
            1.0 if design is None else float(design[1] @ information.effort.costs(design[0]))
        )

    def draw(self) -> Array:
        """The next setting."""
        if self._used == len(self._batch):
            geometry, design = self._arms.geometry, self._design
            if design is None:
                points = geometry.sample(256, self._rng)
            else:
                points = self._rng.choice(design[0], 256, p=design[1])
            self._batch, self._used = geometry.to_user(points), 0
        self._used += 1
        return np.array(self._batch[self._used - 1])
