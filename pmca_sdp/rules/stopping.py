"""What a stopping rule is, and those that judge the posterior's evidence."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pmca_sdp.formats.wording import percent
from pmca_sdp.inference.chance import PRECISION
from pmca_sdp.inference.evidence import Evidence
from pmca_sdp.inference.prospect import Prospect
from pmca_sdp.inference.state import State
from pmca_sdp.models.belief import Belief, prior_rows
from pmca_sdp.numerics.rounding import norm2
from pmca_sdp.numerics.tails import ball_radius, log_beyond_plane
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import as_number
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import SPARE_RUNS
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.sets.monomials import reach

# The δ at which the guard was fitted, and the p-value below which it gives a prior no credit.
_USUAL_DELTA, _DOUBTFUL_PRIOR = 0.05, 0.1
# The share of the prior that the default radius of `anytime` leaves out.
_BEYOND_THE_RADIUS = 0.01


def as_delta(delta: float) -> float:
    """Check an error probability."""
    delta = as_number(delta, "delta")
    if not 0 < delta < 1:
        raise InputError(f"delta: must lie between 0 and 1, got {delta:g}")
    return delta


class StoppingRule(Protocol):
    """The shape of a user's own rule."""

    def should_stop(self, state: State, delta: float) -> bool:
        """Whether to stop now, at the error level `delta`."""


class Stopping:
    """A rule that more evidence never turns from stopping, so a cheap estimate can screen it.

    A new rule gives `log_limit`, or else `passes`.
    """

    _judges = "certain to be"

    def bound_to(self, problem: Problem) -> Stopping:
        """The rule for this problem, which must meet its assumptions."""
        return self

    def log_limit(self, delta: float, runs: float, parameters: int) -> float | None:
        """What the logarithm of the error's upper bound must fall below, if that is the rule."""
        return None

    def passes(self, evidence: Evidence, delta: float) -> bool:
        """Whether this evidence is enough."""
        limit = self.log_limit(delta, evidence.belief.runs, evidence.belief.parameters)
        # The radius is infinite only where ζ has no challenger at all.
        return limit is not None and (
            evidence.error.log_upper < limit or evidence.radius == math.inf
        )

    def promising(self, state: State, delta: float) -> bool:
        """Whether the rule may be met, as far as searches without a certificate can tell."""
        return state.whitened.could_stop(lambda evidence: self.passes(evidence, delta))

    def should_stop(self, state: State, delta: float) -> bool:
        """Whether certified evidence is enough. The certificate is sought only when it might be."""
        known = state.whitened
        possible = known.decisive and (known.is_certified or self.promising(state, delta))
        return possible and self.passes(known.evidence, delta)

    @property
    def forecasts(self) -> bool:
        """Whether `foresee` knows the rule."""
        return self.log_limit(0.5, 1, 0) is not None

    def foresee(self, prospect: Prospect, delta: float) -> Callable[[int], bool]:
        """Whether a plan meets the rule after n runs in all."""

        def stops(runs: int) -> bool:
            limit = self.log_limit(delta, runs, prospect.plan.parameters)
            return limit is not None and prospect.log_bound(runs) < limit

        return stops

    def in_words(self, belief: Belief, delta: float) -> str:
        """What the rule waits for."""
        limit = self.log_limit(delta, belief.runs, belief.parameters)
        if limit is None:
            return f"evidence enough to allow a wrong answer in {percent(delta)} of studies"
        if math.isinf(limit):
            return f"{SPARE_RUNS} more runs than the model has coefficients"
        return f"a risk that is {self._judges} below {percent(math.exp(limit))}"


class Guarded(Stopping):
    """The posterior bound, tightened as looks add up. Its error rate is measured, not proved."""

    def log_limit(self, delta: float, runs: float, parameters: int) -> float:
        """The logarithm of 2δ / (1 + log(n − p))³, or −∞ until n − p ≥ 5.

        Each run beyond the rank p is a look, and all of them may fall on two close arms, however
        many others there are. An estimate of σ needs five residuals. A known σ needs the wait too:
        the first looks have almost no guard, and they alone err more often than δ.

        A smaller δ has more chances to be crossed, in step with √log(1/δ). So below 5% the limit
        is divided by √(log δ / log 0.05).
        """
        if (looks := runs - parameters) < SPARE_RUNS:
            return -math.inf
        rarer = max(1.0, math.log(delta) / math.log(_USUAL_DELTA))
        return math.log(2 * delta) - 3 * math.log1p(math.log(looks)) - math.log(rarer) / 2

    def should_stop(self, state: State, delta: float) -> bool:
        """The error rate is for a fixed θ, so a prior counts only while the runs bear it out.

        If they cast doubt on it, they must meet the rule by themselves. In any case the
        recommendation must be ε-optimal under their own fit.
        """
        known = state.whitened
        if known.surface.prior is not None and known.decisive and known.surface.space.rank:
            if not (known.is_certified or self.promising(state, delta)):
                return False
            alone = state.without_prior()
            if known.posterior.prior_p < _DOUBTFUL_PRIOR:
                if not super().should_stop(alone, delta):
                    return False
            elif known.posterior.least_squares.estimable and alone.whitened.found_gamma == math.inf:
                return False
        return super().should_stop(state, delta)


class Sharp(Guarded):
    """The same limit on the estimate plus two standard errors, in place of the upper bound."""

    _judges = "estimated to be"

    def passes(self, evidence: Evidence, delta: float) -> bool:
        error, belief = evidence.error, evidence.belief
        limit = self.log_limit(delta, belief.runs, belief.parameters)
        return super().passes(evidence, delta) or (
            evidence.radius > 0
            and error.log_lower < limit
            and error.estimate + 2 * error.standard_error < math.exp(limit)
        )

    def promising(self, state: State, delta: float) -> bool:
        known, guard = state.whitened, Guarded()
        if not known.could_stop(lambda evidence: guard.passes(evidence, delta), singly=True):
            return False
        if guard.promising(state, delta):
            return True
        limit = math.exp(self.log_limit(delta, known.belief.runs, known.belief.parameters))
        return known.found_chance.is_below(limit)

    def foresee(self, prospect: Prospect, delta: float) -> Callable[[int], bool]:
        chance = prospect.chances()

        def stops(runs: int) -> bool:
            limit = self.log_limit(delta, runs, prospect.plan.parameters)
            return (1 + 2 * PRECISION) * chance(runs) < math.exp(limit)

        return stops


class PosteriorRule(Stopping):
    """Stop once the upper bound is δ. That errs with chance δ on average over the prior."""

    def log_limit(self, delta: float, runs: float, parameters: int) -> float:
        return math.log(delta)


class Covering(Stopping):
    """The paper's Lemma D.1, with ε − hB for its ε + hB. It makes `PosteriorRule`'s promise.

    With chance 1 − δ/2, ‖θ‖ ≤ B. Then a challenger that wins has a neighbour in an h-cover that
    wins by ε − hB, and the union bound runs over that cover. A finite set is its own cover,
    with h = 0.
    """

    def bound_to(self, problem: Problem) -> Stopping:
        if asked_by(problem) is not Best:
            raise InputError('stopping: "covering" is for the question of the best setting')
        return self

    def passes(self, evidence: Evidence, delta: float) -> bool:
        belief, radius = evidence.belief, evidence.radius
        targets = belief.space.targets
        geometry, n = targets.geometry, targets.geometry.dim
        if math.isinf(radius) or radius == 0:
            return radius > 0

        def log_tail(radius: float) -> float:
            return float(log_beyond_plane(np.array([radius]), belief.dof, 1)[0])

        if geometry.listed is not None:
            return math.log(len(geometry.listed)) + log_tail(radius) <= math.log(delta)
        # Giving up this share of the margin balances the cover's size against the tail.
        share = min(0.5, n / radius**2)
        if log_tail(radius * (1 - share)) > math.log(delta / 2):
            return False
        spread = belief.noise_sd * np.linalg.norm(np.linalg.pinv(belief.information, rcond=0.0))
        size = np.linalg.norm(belief.mean) + spread * ball_radius(
            delta / 2, len(belief.mean), belief.dof
        )
        lipschitz = norm2(targets.matrix[:, 1:]) * reach(n, targets.degree, geometry.radius)[1]
        spacing = share * min(evidence.margin, belief.epsilon) / (size * lipschitz)
        if not spacing > 0:
            return False
        # One point from each cube of diameter h that meets the set.
        log_cover = n * math.log1p(2 * geometry.radius * math.sqrt(n) / spacing)
        return log_cover + log_tail(radius * (1 - share)) <= math.log(delta / 2)


@dataclass(frozen=True, kw_only=True)
class Anytime(Stopping):
    """Stop once r² ≥ 2·log(1/δ) + log(det C₀ / det C) + radius².

    This errs with chance at most δ for every θ within Mahalanobis distance `radius` of the prior
    mean, however often it looks. It needs `noise_sd` and a proper prior. By default the radius
    holds 99% of the prior.
    """

    radius: float | None = None

    def __post_init__(self) -> None:
        if self.radius is not None and as_number(self.radius, "radius") < 0:
            raise InputError(f"radius: must not be negative, got {self.radius:g}")

    def bound_to(self, problem: Problem) -> Stopping:
        space = space_of(problem)
        rows = prior_rows(problem, space)
        if rows is None or problem.noise_sd is None:
            raise InputError('stopping: "anytime" needs `noise_sd`, and a `prior` that is not flat')
        radius = (
            ball_radius(_BEYOND_THE_RADIUS, space.rank, math.inf)
            if self.radius is None
            else self.radius
        )
        return _BoundAnytime(radius**2 - 2 * float(np.linalg.slogdet(rows[:, :-1])[1]))


@dataclass(frozen=True)
class _BoundAnytime(Stopping):
    #: radius² + log det C₀.
    offset: float

    def passes(self, evidence: Evidence, delta: float) -> bool:
        belief = evidence.belief
        if belief.parameters > belief.space.rank:
            raise InputError(
                'stopping: "anytime" needs a prior on everything, and blocks have none'
            )
        log_precision = 2 * float(np.linalg.slogdet(belief.information / belief.noise_sd)[1])
        return evidence.radius**2 >= self.offset + log_precision - 2 * math.log(delta)
