"""What algorithms may ask about maxima over a prepared set. Points are u, in its own frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pmca_sdp.conic.program import Block
from pmca_sdp.oracles.objectives.gram import as_objective
from pmca_sdp.oracles.objectives.objective import Objective, best_of, highest
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import VANISHING
from pmca_sdp.sets.geometry import Geometry, Weighted

#: A smooth function of a point u, with its gradient.
Loss = Callable[[Array], tuple[float, Array]]


class Oracle(ABC):
    """Only `maximize` and `spans` prove; the searches find points.

    A new kind needs `maximize` alone. An oracle keeps nothing but its set, so it is cheap to make.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry

    @abstractmethod
    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        """The certified maximum. `hints` are points of the set that may be near it."""

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        """None if form·m(u) provably vanishes on the set; else the points where it is largest."""
        limit = VANISHING * float(np.linalg.norm(form))
        goal = Goal(below=limit, above=limit, nodes=200)
        both = (as_objective(sign * form, self.geometry.dim, degree) for sign in (1.0, -1.0))
        ends = [self.maximize(objective, goal, options) for objective in both]
        if all(end.bound <= limit and end.value <= limit / 1000 for end in ends):
            return None
        return np.array([end.point for end in ends])

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        """Many high points, found cheaply and without proof, from `starts` and elsewhere."""
        top = self.maximize(objective, Goal(relative=1e-9), Options(), starts).point[None]
        return np.vstack([top, self.climb(objective, starts, options)])

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        """A local maximum above each start, where the set lets a point move."""
        return starts

    def descend(
        self, loss: Loss, start: Array, tol: float, step: float = 1.0, most: int = 100
    ) -> Array:
        """A point near the set with a lower loss. `step` is the size of a good move."""
        return start

    def cone(self, degree: int) -> list[Block] | None:
        """Constraints on the moments m·mᵀ of a curved set's designs, which may allow a few more.

        The first is that matrix itself. None if the set is flat, or the relaxation too large.
        """
        return None

    def atoms(self, moments: Array, options: Options) -> Weighted | None:
        """Weighted points with about these moments zzᵀ from the `cone`, if it has a way to them."""
        return None


#: Gives the oracle of any set. The oracle of a set of pieces needs it for those.
OracleOf = Callable[[Geometry], Oracle]


def starts_in(cloud: Array, objective: Objective, given: Array, count: int) -> Array:
    """Where to start climbs: the best of the `given` points and of a cloud, and a few others.

    The best of the cloud crowd round one peak. The others vary with the objective, by no generator.
    """
    turn = abs(hash(best_of(objective, cloud[:8]).value)) % len(cloud)
    others = np.roll(cloud, turn, axis=0)[:count]
    return np.vstack(
        [highest(objective, given, 4 * count), highest(objective, cloud, count), others]
    )
