"""Branch and bound, for cells of any kind and an ordered list of ways to bound them.

Problem
    Maximise an objective over a set that can be split into cells.

Method
    Take the open cell with the highest bound. Try each `Bounder` on it in turn, the cheapest first,
    until one is exact or meets the goal. If none does, split the cell. Bounders find points as they
    go, and each better point makes the goal easier to meet.

Guarantee
    The cells always cover the set, and each one's bound is proved. So the highest of them bounds
    the maximum whenever the search ends. The problem is NP-hard, and the gap need not close.
"""

from __future__ import annotations

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from pmca_sdp.numerics.rounding import EPS
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.trail import TIME

# A bounder must be this many times cheaper than the splitting that it may save.
_PAYS = 3


@dataclass(eq=False, kw_only=True)
class Cell:
    """A part of the set, with the best bound so far on the objective there."""

    bound: float = math.inf
    depth: int = 0

    def split(self) -> list[Self]:
        """Smaller cells that cover this one; none if it cannot be split."""
        return []

    def seconds_to_exhaust(self, objective: Objective) -> float:
        """About what it would take to settle the cell by splitting alone."""
        return math.inf

    def __lt__(self, other: Cell) -> bool:
        """The order of visits: the highest bound first, and then the deepest."""
        return (self.bound, self.depth) > (other.bound, other.depth)


Kind = TypeVar("Kind", bound=Cell)


class Bound(NamedTuple):
    """A proved bound on a cell. If it is `final`, neither splitting nor another bounder helps."""

    value: float
    final: bool = False


class Bounder(ABC, Generic[Kind]):
    """One way to bound an objective on a cell."""

    #: Its name in a result's `route`. One that only calls on others has none.
    route: ClassVar[str] = ""

    def applies(self, cell: Kind, search: BranchAndBound[Kind]) -> bool:
        """Whether it is valid for this cell and objective, and the options allow it."""
        return True

    def cost(self, cell: Kind, search: BranchAndBound[Kind]) -> float:
        """About the seconds that it takes, where those can count. It runs only if it pays."""
        return 0.0

    @abstractmethod
    def bound(self, cell: Kind, search: BranchAndBound[Kind]) -> Bound:
        """The bound, which is infinite if the method fails. Points found go to `search.note`."""


class BranchAndBound(Generic[Kind]):
    """The open cells and the best point. If there is none, its value is −∞."""

    #: How many relaxations count as one of the goal's `nodes`.
    relaxations_per_node = 1

    def __init__(
        self,
        bounders: Sequence[Bounder[Kind]],
        root: Kind,
        objective: Objective,
        best: Peak,
        goal: Goal,
        options: Options,
    ) -> None:
        self.bounders, self.heap, self.objective = bounders, [root], objective
        self.best, self.goal, self.options = best, goal, options
        #: The relaxations solved, and the bound on the cells that are closed.
        self.solved, self.closed = 0, -math.inf

    def run(self) -> Optimum:
        """Search until the goal is met, or the work allowed is done."""
        while self.heap and not self.enough(self.open) and not self.spent:
            self.step()
            if math.isfinite(gap := self.bound - self.best.value):
                size = max(abs(self.bound), abs(self.best.value), EPS)
                self.options.report("bounding", max(0.0, gap) / size)
        if self.options.expired:
            self.options.trail.obstacle = TIME
        return self.best.bounded_by(self.bound)

    def step(self) -> None:
        """Close or split the cell with the highest bound."""
        cell = heapq.heappop(self.heap)
        children = [] if self._settles(cell) else cell.split()
        if children:
            self.options.trail.took("branching")
        else:
            self.closed = max(self.closed, cell.bound)
        for child in children:
            heapq.heappush(self.heap, child)

    def _settles(self, cell: Kind) -> bool:
        worth = cell.seconds_to_exhaust(self.objective)
        for bounder in self.bounders:
            if bounder.applies(cell, self) and _PAYS * bounder.cost(cell, self) < worth:
                found = bounder.bound(cell, self)
                cell.bound = min(cell.bound, found.value)
                if bounder.route and found.value < math.inf:
                    self.options.trail.took(bounder.route)
                if found.final or (found.value < math.inf and self.enough(cell.bound)):
                    return True
        return False

    def note(self, found: Peak) -> None:
        """Keep a point if it is the best so far."""
        if found.value > self.best.value or self.best.value == -math.inf:
            self.best = found

    def exactly(self, found: Optimum) -> Bound:
        """Take an exact method's answer on a cell."""
        self.note(found)
        return Bound(found.bound, final=True)

    @property
    def open(self) -> float:
        """The bound on the cells that are open."""
        return self.heap[0].bound if self.heap else -math.inf

    @property
    def bound(self) -> float:
        """The bound on the whole set. It is −∞ if that is provably empty."""
        return max(self.closed, self.open)

    def enough(self, bound: float) -> bool:
        """Whether a cell with this bound needs no more work."""
        return self.goal.met(self.best.value, bound)

    @cached_property
    def rng(self) -> np.random.Generator:
        """The bounders' random starts, which are the same in every search."""
        return np.random.default_rng(0)

    @property
    def spent(self) -> bool:
        """Whether the time, or the relaxations that the goal allows, have run out."""
        return self.options.expired or self.solved >= self.relaxations_per_node * self.goal.nodes
