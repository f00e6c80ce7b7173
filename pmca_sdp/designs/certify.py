"""A criterion's best value: propose a draft, certify it, and go on until the interval closes.

Problem
    Minimise a convex criterion f(V) over the designs on a set of arms.

Method
    A draft is a design with a price matrix W. It comes from the exchange method or from one SDP.
    Its two halves give the two ends of an interval.

    - Any design's value is an upper bound. For Γ* that takes one oracle call over the challengers.
    - W has a dual value c, with f(V)·tr(WV) ≥ c for every V. A design's tr(WV) is its mean price
      φᵀWφ. So c over the highest price is a lower bound, by one oracle call over the arms.

    If the interval is too wide, the points that those two calls found join the next draft.

Guarantee
    Each end rests on its own oracle call, and on nothing that a solver says of a draft. At an
    optimal pair the ends meet, by convex duality.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.designs.ball.exact import BallProgram
from pmca_sdp.designs.ball.symmetry import reduction
from pmca_sdp.designs.checking import Checker, Examiner, OutsideError, UnplacedError
from pmca_sdp.designs.criteria.criterion import Certifiable, Criterion, Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.single import SingleProgram
from pmca_sdp.designs.tidying import tidy
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.problem import clock
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLAIM_ROOM
from pmca_sdp.problem.trail import TIME
from pmca_sdp.questions.alternatives import HalfSpaces
from pmca_sdp.results.records import Witness

_GRACE = 4.0
# So many certificates may be cut short, at a peak that their draft had missed.
_MOST_SURPRISES = 6
# From this dimension on, exchange on a curved set is slower than the single SDP.
_LEAST_TIED = 4
# A draft and its certificate cost about this many products of matrices of the features' rank, in
# steps that cannot be cut short. That matters only above the second figure.
_PRODUCTS, _TIMED_RANK = 80, 300


@dataclass(frozen=True, eq=False)
class Certified:
    """A design that reaches `upper`, and a witness that proves `lower`."""

    lower: float
    upper: float
    points: Array
    weights: Array
    witness: Witness

    def closed(self, tol: float) -> bool:
        """Whether the interval is within the relative tolerance."""
        return is_closed(self.lower, self.upper, tol)

    def enough(self, tol: float) -> float:
        """A lower bound that would close the interval, with a little to spare."""
        return self.upper / (1 + 0.95 * tol)


def is_closed(lower: float, upper: float, tol: float) -> bool:
    """Whether an interval is within a relative tolerance."""
    return upper == lower or upper - lower <= tol * lower


class Proposer:
    """Drafts for a criterion, worked out in the reduced space where symmetry gives one."""

    def __init__(self, criterion: Criterion) -> None:
        gamma = criterion if isinstance(criterion, Gamma) and criterion.compares else None
        self.reduction = None if gamma is None else reduction(gamma)
        if self.reduction is not None:
            criterion = gamma = self.reduction.small
        #: Γ* of half-spaces, for which there is a single SDP.
        self._gamma = gamma if gamma and isinstance(gamma.alternatives, HalfSpaces) else None
        self.criterion = criterion
        #: A draft need get no better once its lower bound is estimated at this.
        self.enough = math.inf
        #: That estimate for the last draft of the exchange method.
        self.estimate = 0.0

    @cached_property
    def exchange(self) -> Exchange:
        """The exchange method on the working criterion."""
        return Exchange(self.criterion, mirrored=self.reduction is not None)

    def too_slow_for(self, options: Options) -> bool:
        """Whether even one draft and its certificate would overrun the time limit by far."""
        rank = self.criterion.information.rank
        if rank <= _TIMED_RANK:
            return False
        square, start = np.ones((_TIMED_RANK, _TIMED_RANK)), clock.now()
        square @ square
        return _PRODUCTS * (clock.now() - start) * (rank / _TIMED_RANK) ** 3 > options.remaining

    def lift(self, draft: Draft) -> Draft:
        """A draft of the working criterion, as one of the original."""
        return draft if self.reduction is None else self.reduction.lift(draft)

    def by_exchange(self, tol: float, options: Options) -> Draft:
        """A small design within about `tol` of the best, by the cheap oracles alone."""
        options.trail.drafted_by("exchange")
        with nullcontext() if self.reduction is None else one_thread():
            draft = self.exchange.improve(tol / 2, options, self.enough)
            self.estimate = self.exchange.lower if self.reduction is None else 0.0
            ceiling = max(self.exchange.upper * (1 + tol / 4), self.exchange.lower * (1 + tol))
            draft = tidy(self.criterion, draft, ceiling, options)
        return self.lift(draft)

    def by_single_program(self, options: Options, higher: bool = False) -> Draft | None:
        """The single SDP's draft, where there is one. Its points join the pools."""
        if (gamma := self._gamma) is None:
            return None
        exact = BallProgram.of(gamma, options)
        draft = (exact and exact.solve()) or SingleProgram(gamma, options, higher).solve()
        if draft is None:
            return None
        options.trail.drafted_by("single SDP")
        self.exchange.add(draft.arms, draft.challengers)
        return self.lift(draft)

    def drafts(self, method: str, options: Options) -> Iterator[Draft]:
        """Better and better drafts, each leaving time for its certificate."""
        geometry = self.criterion.arms.geometry
        ties = geometry.dim >= _LEAST_TIED and geometry.sphere(self.criterion.arms.degree) is None
        first = method == "sdp" or (method == "auto" and ties)
        if first and (draft := self.by_single_program(options.share(0.5))):
            yield draft
            if ties and (draft := self.by_single_program(options.share(0.55), higher=True)):
                yield draft
        # On lists the certificate is two scans, which leaves the search nearly all the time.
        sides = [
            geometry,
            *(
                [each.targets.geometry]
                if isinstance(each := self.criterion, Gamma) and each.compares
                else []
            ),
        ]
        share = 0.5 if any(side.listed is None for side in sides) else 0.9
        for attempt in range(50):
            yield self.by_exchange(options.tol / 4 / min(1 + attempt, 4), options.share(share))
            if attempt == 1 and method == "auto" and not first:
                self.by_single_program(options.share(0.3))


def certify(checker: Checker, answer: Array, method: str, options: Options) -> Certified:
    """The tightest interval for τ* at an answer, given as settings, that the time allows."""
    criterion, zeta = checker.gamma(answer), answer if answer.ndim == 1 else np.empty(0)
    if criterion.alternatives.empty:
        return trivial(checker, zeta, upper=0.0)
    return minimize(checker, criterion, zeta, method, options)


def minimize(
    checker: Examiner, criterion: Certifiable, zeta: Array, method: str, options: Options
) -> Certified:
    """The tightest interval for a criterion's best value. The witness notes the setting ζ."""
    best = trivial(checker, zeta)
    if not criterion.varies:
        return best
    proposer, stale = Proposer(criterion), 0
    if proposer.too_slow_for(options):
        options.trail.obstacle = TIME
        return best
    early, surprises = options.share(0.5), 0
    for draft in proposer.drafts(method, options):
        before = best.upper - best.lower
        hope = proposer.estimate if surprises < _MOST_SURPRISES and not early.expired else 0.0
        best, arm, challenger = _checked(checker, criterion, best, draft, options, hope)
        if options.interrupted and not best.closed(options.tol):
            # Without a relaxation or two, the interval would be valid but useless.
            best = _checked(checker, criterion, best, draft, options.with_grace(_GRACE))[0]
        options.report("certifying", 1 - best.lower / best.upper)
        surprises += (surprised := hope >= best.enough(options.tol))
        stale = 0 if best.upper - best.lower < 0.9 * before or surprised else stale + 1
        if best.closed(options.tol) or options.expired or stale >= 3:
            break
        if proposer.reduction is None:
            proposer.exchange.add(arm, challenger)
            proposer.enough = best.enough(options.tol / 2) if stale == 0 else math.inf
    return best


def _checked(
    checker: Examiner,
    criterion: Certifiable,
    best: Certified,
    draft: Draft,
    options: Options,
    hope: float = 0.0,
) -> tuple[Certified, Array, Array]:
    """`best` with each half that the draft improves, its dearest arm and its worst challenger.

    `hope` is the draft's estimated lower bound. If that would close the interval, but an arm shows
    it to be wrong, a new draft is worth more than a close bound on this one.
    """
    # The SDP route only proposes. The proof always takes the fastest exact oracles.
    options = replace(options, sdp=False)
    # The claims keep a little room, so that `verify` can prove them by another search.
    goal, room = Goal(relative=options.tol / 4), 1 + options.tol * CLAIM_ROOM
    arm, challenger = draft.arms[:1], draft.challengers[:1]

    def design(options: Options) -> None:
        nonlocal best, challenger
        points, weights = checker.design(draft)
        above = checker.upper(criterion, points, weights, Request(goal, options, draft.challengers))
        if above.upper * room < best.upper or math.isinf(best.upper):
            best = replace(best, upper=above.upper * room, points=points, weights=weights)
        challenger = above.point[None] if len(challenger) else challenger

    def witness(options: Options) -> None:
        nonlocal best, arm
        given = checker.witness(criterion, best.witness.zeta, draft)
        enough = best.enough(options.tol) * room
        claim = enough if hope * room >= enough else None
        request = Request(goal, options, draft.arms, claim, enough)
        below = checker.lower(criterion, given, request)
        if below.lower / room > best.lower:
            best = replace(best, lower=below.lower / room, witness=given)
        arm = below.point[None]

    # Once there is a design, a better witness alone may close the interval.
    first, second = (design, witness) if math.isinf(best.upper) else (witness, design)
    for half, share in (first, 0.75 if first is design else 0.5), (second, 1.0):
        # A half with a point that cannot be placed in the set proves nothing, and is passed over.
        with suppress(OutsideError, UnplacedError):
            half(options.share(share))
        if best.closed(options.tol):
            break
    return best, arm, challenger


def trivial(checker: Examiner, zeta: Array, upper: float = math.inf) -> Certified:
    """Any one arm, with the interval [0, upper]."""
    geometry = checker.space.arms.geometry
    points, known = geometry.members(geometry.outline(1, np.random.default_rng(0))[:8])
    points = frozen(points[[np.argmax(known)]])
    nothing = np.empty((0, checker.space.whiten.shape[1]))
    witness = Witness(zeta, np.empty((0, points.shape[1])), np.empty(0), nothing)
    return Certified(0.0, upper, points, frozen(np.ones(1)), witness)
