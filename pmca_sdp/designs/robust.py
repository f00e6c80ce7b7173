"""One design for an unknown θ: the least worst Γ*/τ* over some scenarios.

Problem
    Minimise over designs the largest Γ*(V; θₖ)/τ*(θₖ), where each scenario has its own answer. The
    inverse of that value is the design's worst efficiency.

Method
    Solve each scenario for lₖ ≤ τ*(θₖ) ≤ uₖ. Then pool all their alternatives, with each one's
    scores divided by lₖ, and minimise Γ* of those.

Guarantee
    The pool's value is at least the true one, and at most the largest uₖ/lₖ times it. So its upper
    bound holds as it is, and its lower bound is divided by that factor.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from pmca_sdp.designs.certify import Certified, is_closed, minimize, trivial
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.classical import design_with
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.evaluate import scored
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.formats.wording import within
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, scenarios_of
from pmca_sdp.problem.tolerances import CLAIM_ROOM
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.results.allocations import PlainResult, encoded
from pmca_sdp.results.plans import Aim, PlainPlan
from pmca_sdp.results.robust import PlainRobustPlan

# Efficiencies, and the designs to compare with, are worked out to this.
_SHOWN = 1e-4


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Solved scenarios, each with its Γ*. `checker` is the first one's, and places any design."""

    results: Sequence[PlainResult]
    gammas: Sequence[Gamma]
    checker: Checker

    @staticmethod
    def of(results: Sequence[PlainResult], options: Options) -> "Scenarios":
        """The criteria at these results' answers."""
        checkers = [Checker.of(result.problem, options) for result in results]
        pairs = zip(checkers, results, strict=True)
        gammas = [checker.gamma(encoded(result)._settings) for checker, result in pairs]
        return Scenarios(results, gammas, checkers[0])

    @property
    def spread(self) -> float:
        """The largest uₖ/lₖ. A scenario that needs no run has no part in it."""
        ratios = (r.upper / r.lower if r.lower else math.inf for r in self.results if r.upper)
        return max(ratios, default=1.0) * (1 + rounding_bound(0))

    @property
    def pooled(self) -> Gamma:
        """The largest Γ*ₖ/lₖ. Every lₖ must be positive, if uₖ is."""
        members = {f"scenario {k}": gamma.alternatives for k, gamma in enumerate(self.gammas, 1)}
        pooled = Pooled.scaled(members, [result.lower or 1.0 for result in self.results])
        return Gamma(Information.on(self.checker.space), pooled)

    def efficiencies(self, points: Array, weights: Array, options: Options) -> Array:
        """A lower bound on τ*/Γ* in each scenario, for a design in the user's settings."""
        found, options = [], options.within(max(options.tol, _SHOWN)).aside()
        for k, (result, gamma) in enumerate(zip(self.results, self.gammas, strict=True)):
            share = options.share(1 / (len(self.results) - k))
            score = scored(result.problem, gamma, points, weights, result.lower, share)
            # The claim keeps a little room, so that `verify` can prove it by another search.
            found.append(score.efficiency / (1 + options.tol * CLAIM_ROOM * bool(result.upper)))
        return frozen(np.array(found))


def robust_with(problem: Problem, method: str, options: Options) -> PlainRobustPlan:
    """`robust`, on checked arguments."""
    options, problems, results = options.share(0.96), scenarios_of(problem), []
    first = options.within(options.tol / 4).share(0.4)
    for k, own in enumerate(problems):
        with within(f"scenarios[{k}]"):
            results.append(solve_with(own, method, first.share(2 / (len(problems) - k + 1))))
    decode = problem.arms.factors.decode
    with one_thread_if_small(problem.arms):
        scenarios = Scenarios.of(results, options)
        found = _minimised(scenarios, method, options.within(options.tol / 2).share(0.6))
        points, lower = frozen(decode(found.points)), found.lower / scenarios.spread
        account = options.account(closed := is_closed(lower, found.upper, options.tol))
        efficiencies = scenarios.efficiencies(points, found.weights, options.share(0.4))
        others = _others(problem, scenarios, options)
    if found.upper:
        efficiencies = frozen(
            np.maximum(efficiencies, min(1.0, 1 / found.upper / (1 + rounding_bound(0))))
        )
    plan = PlainRobustPlan(
        *(problem, "optimal" if closed else "bounded", found.upper, lower, found.upper),
        *(found.points, found.weights, efficiencies, others, tuple(map(encoded, results))),
        found.witness,
        **account,
    )
    return plan._converted(decode)


def _minimised(scenarios: Scenarios, method: str, options: Options) -> Certified:
    checker, none = scenarios.checker, np.empty(0)
    if math.isinf(scenarios.spread):
        return trivial(checker, none)
    if (pooled := scenarios.pooled).alternatives.empty:
        return trivial(checker, none, upper=0.0)
    return minimize(checker, pooled, none, method, options)


def _others(problem: Problem, scenarios: Scenarios, options: Options) -> dict[str, Array]:
    """The efficiencies of the designs that a user would otherwise take, as far as time allows."""
    mean = np.mean([np.asarray(result.problem.theta) for result in scenarios.results], axis=0)
    ways: dict[str, Callable[[Options], PlainPlan | PlainResult]] = {
        "g-optimal": partial(design_with, problem, Aim("G"), None, "auto"),
        "plug-in": partial(solve_with, problem.replace(theta=mean), "auto"),
    }
    found, loose = {}, options.within(max(options.tol, _SHOWN)).aside()
    for name, way in ways.items():
        # Either may not exist: the mean may tie where no scenario does, for one.
        with suppress(InputError):
            if not options.expired and math.isfinite((best := way(loose.share(0.3))).upper):
                found[name] = scenarios.efficiencies(best.points, best.weights, loose.share(0.5))
    return {} if options.expired else found
