"""The posterior probability that a recommendation is not ε-optimal, from both sides.

Let r be the least, over challengers ξ, of (ε + μ·(ζ − ξ)) / ‖ζ − ξ‖_C. Any one challenger wins with
probability Φ(−r) at best, and none wins while θ lies in the C-ellipsoid of radius r about μ.
"""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.models.belief import Belief, difference_rank
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.tails import ball_radius, log_beyond_ball, log_beyond_plane
from pmca_sdp.oracles.objectives.objective import scan
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.alternatives import Alternatives, HalfSpaces
from pmca_sdp.results.showing import Drawn, Row, interval_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Estimator(Protocol):
    """The means to estimate a chance of error, by seeded sampling."""

    @property
    def estimate(self) -> tuple[float, float]:
        """The chance, and its standard error."""

    def is_below(self, limit: float) -> bool:
        """Whether the estimate plus two standard errors is."""


@dataclass(frozen=True, repr=False)
class ErrorProbability(Drawn):
    """lower ≤ P(the answer is wrong) ≤ upper under the posterior.

    `log_lower` and `log_upper` are their logarithms, which never underflow.

    With several responses, `upper` holds for any correlation between their noises, and `lower` for
    independent ones.
    """

    log_lower: float
    log_upper: float
    #: The means to estimate the chance, if there is a posterior.
    _chance: Estimator | None = field(default=None, compare=False)

    @property
    def lower(self) -> float:
        """The chance that one particular challenger makes the answer wrong."""
        return math.exp(self.log_lower)

    @property
    def upper(self) -> float:
        """A proved bound on the chance that any does."""
        return math.exp(self.log_upper)

    @property
    def estimate(self) -> float:
        """The chance itself, by seeded sampling on first use. It is 1 without a posterior."""
        return min(max(self._sampled()[0], self.lower), self.upper)

    @property
    def standard_error(self) -> float:
        """The sampling error of `estimate`."""
        return min(self._sampled()[1], self.upper - self.lower)

    def to_rows(self) -> list[Row]:
        """One row, of the bounds and the estimate."""
        return [
            {key: getattr(self, key) for key in ("lower", "upper", "estimate", "standard_error")}
        ]

    def _sampled(self) -> tuple[float, float]:
        if self._chance is None or self.upper <= 1.001 * self.lower:
            return self.upper, 0.0
        return self._chance.estimate

    def _figure(self, ax: "Axes | None") -> "Figure":
        row = ("chance of error", self.lower, self.estimate, self.upper)
        return interval_figure(row, "Certified bounds, and the estimate", ax)

    def __repr__(self) -> str:
        return f"ErrorProbability(lower={self.lower:.3g}, upper={self.upper:.3g})"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a stopping rule judges: the error's bounds, and lower bounds on r and on the margin."""

    belief: Belief
    error: ErrorProbability
    radius: float = 0.0
    margin: float = 0.0
    #: The worst challenger found, as a point u of the targets.
    challenger: Array | None = None


def certified_evidence(
    belief: Belief,
    alternatives: HalfSpaces,
    rank: int,
    options: Options,
    hints: Array | None,
    guess: float,
) -> Evidence:
    """The evidence for an answer whose floor is proved positive, under a decisive belief.

    The alternatives' directions span at most `rank` dimensions. `guess` is Γ* by local search.
    """
    goal = _goal(belief, max(rank, 1), guess, options.tol)
    found = gamma_of(belief, alternatives).upper(belief.information, Request(goal, options, hints))
    if math.isinf(found.lower):
        return Evidence(belief, ErrorProbability(-math.inf, 0.0))
    least, most = (_radius(belief, gamma) for gamma in (found.upper, found.lower))
    log_lower = float(log_beyond_plane(np.array([most]), belief.dof, -1)[0])
    log_upper = log_beyond_ball(least, rank, belief.dof)
    if 0 < found.upper < math.inf:
        log_upper = min(log_upper, _log_union(belief, alternatives, found.upper))
    error = ErrorProbability(log_lower, min(0.0, max(log_upper, log_lower)))
    return Evidence(belief, error, least, alternatives.floor, found.point)


def _goal(belief: Belief, rank: int, guess: float, tol: float) -> Goal:
    """How well Γ* must be known. An upper bound near 1 hardly depends on it."""
    hopeless = (belief.noise_sd * ball_radius(1 - tol, rank, belief.dof)) ** -2
    if not 0 < guess < hopeless:
        return Goal(tol, above=hopeless)
    low, high = (
        log_beyond_ball(_radius(belief, g), rank, belief.dof) for g in (guess, 1.01 * guess)
    )
    return Goal(max(tol, min(0.01, tol / max(100 * (high - low), 1e-300))), above=hopeless)


def gamma_of(belief: Belief, alternatives: Alternatives) -> Gamma:
    """Γ* as a function of the runs' information."""
    # The share tells the certificate how many runs' rounding the information holds.
    return Gamma(replace(Information.on(belief.space), share=max(belief.runs, 1)), alternatives)


def log_bound_at(space: Space, radius: float, dof: float) -> float:
    """About the logarithm of the upper bound when r is `radius`, for a forecast."""
    log_upper = log_beyond_ball(radius, difference_rank(space), dof)
    corners = space.targets.geometry.corners(space.targets.degree)
    if corners is None or len(corners) < 2:
        return log_upper
    return min(log_upper, math.log((len(corners) - 1) / 2) + log_beyond_ball(radius, 1, dof))


def hoped_evidence(belief: Belief, gamma: float, union: bool) -> Evidence:
    """The best evidence possible if Γ* is at least `gamma`. It may only rule a stop out."""
    radius = _radius(belief, gamma)
    log_upper = log_beyond_ball(radius, 1 if union else difference_rank(belief.space), belief.dof)
    log_upper -= math.log(2) * union
    return Evidence(belief, ErrorProbability(log_upper, log_upper), radius, math.inf)


def log_one_challenger(belief: Belief, gamma: float) -> float:
    """The logarithm of the paper's p_t, from a challenger whose score is `gamma`."""
    return float(log_beyond_plane(np.array([_radius(belief, gamma)]), belief.dof, -1)[0])


def _radius(belief: Belief, gamma: float) -> float:
    return 1 / (belief.noise_sd * math.sqrt(gamma)) if gamma > 0 else math.inf


def _log_union(belief: Belief, alternatives: HalfSpaces, ceiling: float) -> float:
    """The union bound over a finite list of challengers; 0 where there is no such list."""
    corners = alternatives.listed
    if corners is None:
        return 0.0
    scores = scan(alternatives.score(inverse_root(belief.information)[0]), corners)
    # The certified bound exceeds the top score by a margin that covers each score's rounding.
    allowance = math.sqrt(ceiling) - math.sqrt(scores.max())
    radii = 1 / (belief.noise_sd * (np.sqrt(scores[scores > 0]) + max(allowance, 0.0)))
    return float(logsumexp(log_beyond_plane(radii, belief.dof, 1)))
