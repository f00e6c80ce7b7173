"""A local search for the answer ζ with the least τ*. It proves nothing."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress

from pmca_sdp.designs.certify import Proposer
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.selection import reached
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.sets.geometry import Geometry


class _SpentError(Exception):
    """Ends SciPy's iteration, once the time or a descent's budget has run out."""


class AnswerSearch(ABC):
    """Descend on log τ*(ζ). The envelope theorem gives its gradient.

    It begins with the criterion of a first answer, and with about its value.
    """

    def __init__(
        self, checker: Checker, gamma: Gamma, first: Array, value: float, options: Options
    ) -> None:
        self.checker, self.information, self.options = checker, gamma.information, options
        self.exchange = Exchange(gamma)
        #: The best point u so far, and its estimated τ*.
        self.best, self.value = first, value

    @abstractmethod
    def alternatives(self, zeta: Array) -> Alternatives | None:
        """Those of an answer; or None, unless it is right by enough for a search to serve it."""

    @abstractmethod
    def shortfall(self, point: Array) -> tuple[float, Array]:
        """A measure of order one of how far a point is from right, and its gradient."""

    @abstractmethod
    def gradient(self, gamma: Gamma, zeta: Array, draft: Draft) -> Array:
        """That of log τ* in ζ, from about the best draft there."""

    def tried(
        self, zeta: Array, accuracy: float, enough: float = math.inf
    ) -> tuple[Gamma, Draft, float] | None:
        """An answer's criterion, its draft and about its τ*, unless that is above `enough`."""
        if (alternatives := self.alternatives(zeta)) is None:
            return None
        gamma = Gamma(self.information, alternatives)
        proposer = Proposer(gamma)
        if proposer.reduction is None:
            proposer.exchange = self.exchange
            self.exchange.retarget(gamma)
        draft = proposer.lift(proposer.exchange.improve(accuracy, self.options, enough))
        if proposer.exchange.upper < self.value:
            self.best, self.value = zeta, proposer.exchange.upper
        return gamma, draft, proposer.exchange.upper

    def descend(
        self, start: Array, step: float, accuracy: float, over: Geometry | None = None
    ) -> None:
        """Search from a start, with moves of about `step`, to this relative accuracy in τ*.

        The moves may range `over` a larger set in the targets' frame, and are then projected.
        """
        targets, ceiling = self.checker.space.targets, self.value
        # τ* has kinks, where SLSQP's line searches would go on and on.
        budget = iter(range(20 + 3 * targets.geometry.dim))

        def loss(point: Array) -> tuple[float, Array]:
            if self.options.expired or next(budget, None) is None:
                raise _SpentError
            near = reached(targets.geometry.project(point[None]))
            if not len(near) or (found := self.tried(near[0], accuracy)) is None:
                short, gradient = self.shortfall(point)
                return math.log(ceiling) + 10 + short, gradient
            gradient = self.gradient(found[0], near[0], found[1])
            return math.log(found[2]) + float(gradient @ (point - near[0])), gradient

        with suppress(_SpentError):
            oracle_of(over or targets.geometry).descend(loss, start, accuracy / 30, step)
