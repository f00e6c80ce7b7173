"""How many runs a stopping rule will take. These are forecasts, not bounds."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from pmca_sdp.designs.checking import Checker
from pmca_sdp.inference.evidence import log_bound_at
from pmca_sdp.inference.prospect import Outlook, Prospect, RivalsProspect
from pmca_sdp.models.surface import Surface
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.options import UNLIMITED, Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import SPARE_RUNS
from pmca_sdp.results.allocations import PlainResult
from pmca_sdp.rules.stopping import Guarded, Stopping, as_delta

_MOST_RUNS = 1e18


def planned_runs(problem: Problem, tau: float, delta: float = 0.05) -> float:
    """The runs at which r² = n/(σ²τ) meets `guarded`. An unknown σ is taken to be 1."""
    space, rate, delta = space_of(problem), (problem.noise_sd or 1.0) ** 2 * tau, as_delta(delta)
    if space.targets.is_constant:
        return float(max(space.rank, 1))

    def stops(runs: int) -> bool:
        radius = math.sqrt(runs / rate) if rate else math.inf
        dof = runs - space.rank if problem.noise_sd is None else math.inf
        return log_bound_at(space, radius, dof) < Guarded().log_limit(delta, runs, space.rank)

    return _first(stops, space.rank + SPARE_RUNS)


def runs_by_design(rule: Stopping, result: PlainResult, delta: float, near: int) -> float:
    """The runs of a result's design that meet a rule, at the true θ. An unknown σ is taken as 1."""
    problem = result.problem
    surface, encode = Surface(problem), problem.arms.factors.encode
    gamma = Checker.of(problem, Options.start()).gamma(encode(result._settings))
    points = surface.space.arms.geometry.locate(encode(result.points))[0]
    # A design may leave out what no comparison needs, but a learner must estimate the model.
    information = gamma.information.per_run
    rows, spanning = (
        information.of(points, result.weights),
        information.added(gamma.arms.basis()),
    )
    challengers = surface.targets.polished(gamma.half_spaces.score(gamma.root_of(rows)), 16)
    plan = Outlook(
        lambda runs: np.vstack([math.sqrt(runs - len(spanning)) * rows, spanning]),
        max(near, surface.space.rank + SPARE_RUNS),
        problem.noise_sd or 1.0,
        surface.space.rank,
        problem.noise_sd is None,
    )
    prospect = RivalsProspect(plan, surface, gamma.half_spaces, gamma.directions(challengers))
    return runs_to_stop(rule, prospect, delta, 0)


def runs_to_stop(
    rule: Stopping,
    prospect: Prospect,
    delta: float,
    least: int,
    options: Options = UNLIMITED,
) -> float:
    """The fewest runs in all, at least `least`, that meet a rule that `forecasts`.

    It is infinite if there is no such number, or if time runs out.
    """
    rank = prospect.plan.parameters
    least = max(least, rank + SPARE_RUNS)
    stops = rule.foresee(prospect, delta)
    found = _first(lambda runs: options.out_of_time_for(rank) or stops(runs), least)
    return math.inf if options.out_of_time_for(rank) else found


def _first(stops: Callable[[int], bool], least: int) -> float:
    # The limit falls fastest at the first looks, so the very first may pass where the next fail.
    low = high = least
    while not stops(high):
        low, high = high + 1, 2 * high
        if high > _MOST_RUNS:
            return math.inf
    return float(bisect_left(range(high), True, low, key=stops))
