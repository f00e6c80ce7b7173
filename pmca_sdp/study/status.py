"""Where a study stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pmca_sdp.problem.problem import Problem
from pmca_sdp.study.analysis.limits import Price
from pmca_sdp.study.records import Run

CONTINUE, CONFIRM, STOP = "continue", "confirm", "stop"
REJECTED, TOO_SMALL, SPENT = "model rejected", "region too small", "budget spent"
INFEASIBLE, NO_EPSILON = "infeasible", "no epsilon"


@dataclass(frozen=True)
class Wording:
    """What a status needs for its text, beyond its own figures."""

    delta: float
    withdrawn: int
    #: The size on which to round each variable; 0 keeps its digits.
    sizes: tuple[float, ...]
    #: What the runs that were made cost; their number, unless the problem has a `cost`.
    spent: float
    #: Whether predictions are for the average of several blocks.
    averaged: bool
    #: What is known of each response's noise.
    noises: Mapping[str, str]
    #: What the rule waits for.
    rule: str
    met: bool
    #: Whether to say that `sharp` is met.
    sharp: bool
    #: What the runs say against a stop, if anything.
    reason: str | None
    #: What holds the best setting back.
    bindings: tuple[str, ...]
    prices: tuple[Price, ...]
    #: The ends of limits that no setting keeps together.
    conflict: tuple[str, ...]
    #: For a region, the share of the targets that is in it.
    share: float | None
    #: For each response whose terms are weighed, their weight.
    weights: Mapping[str, float]
    #: Under a smooth surface, the width of the largest hole between the runs, factor by factor.
    holes: str


@dataclass(frozen=True, repr=False)
class PlainStatus:
    """Where a study stands. What the runs cannot tell yet is None.

    `verdict` says what to do: "continue", "confirm", "stop", "infeasible", "model rejected",
    "region too small", "budget spent" or "no epsilon". `stop` says that the rule `stopping` is met,
    and that no run speaks against it; check runs may still be due. The other figures trust the
    model.

    error_lower ≤ P(the answer is wrong) ≤ error_upper under the posterior, and `error_estimate`
    estimates it. With chance 1 − δ, `best` is within about `shortfall` of the true best.
    `more_runs` forecasts the results still needed, those of pending runs included, and `more_cost`
    is what they cost, if the problem has a `cost`. In `best`, a text level is its name.

    `predicted_lower` and `predicted_upper` are a 95% interval for the mean response at `best`.
    `on_bounds` names the factors that are at their "lower" or "upper" bound there. `region`
    describes where `best` was sought, if that was amended after there were results.
    `constraints` are the declared ones that bind.

    `limits` has for each limit its `predicted` mean at `best`, with a 95% interval from `lower` to
    `upper`, and the `chance_kept`. If it `binds`, its `price` is the goal gained for each unit by
    which it is relaxed. `optima` are the fit's local optima within the limits, and `top` the answer
    to that question; each is a `setting` with its `predicted` goal. While no setting keeps the
    limits as fitted, `best` is None, `conflict` names those at fault, and `limits` describes the
    `nearest_miss`.

    `terms_weight` is the posterior chance that the stated terms are right, against a smooth
    surface. Below one half, the `model` is "smooth" and not "terms". The answer and its figures are
    then estimates under the average of the two, and the bounds are 0 and 1. `averaged_risk` is the
    chance of error under that average in either case. `block_sd` is the standard deviation of
    random blocks, and `dispersion` the variance of counts over that of their family.
    """

    runs: int
    pending: int
    estimable: bool
    best: dict[str, Any] | None
    predicted: float | None
    noise_sd: float | None
    error_lower: float
    error_upper: float
    stop: bool
    more_runs: int | None
    warnings: tuple[str, ...]
    more_cost: float | None
    verdict: str
    stopping: str
    error_estimate: float | None
    shortfall: float | None
    predicted_lower: float | None
    predicted_upper: float | None
    on_bounds: dict[str, str]
    region: str | None
    constraints: tuple[str, ...]
    limits: dict[str, dict[str, Any]]
    optima: tuple[dict[str, Any], ...]
    top: tuple[dict[str, Any], ...]
    nearest_miss: dict[str, Any] | None
    conflict: tuple[str, ...]
    model: str
    terms_weight: float | None
    averaged_risk: float | None
    block_sd: float | None
    dispersion: float | None
    _wording: Wording = field(compare=False)
    #: The study's problem and runs, for the figure.
    _about: tuple[Problem, tuple[Run, ...]] = field(compare=False)
