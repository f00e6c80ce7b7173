"""Proposition 6.3: Γ*(V(π̄ₜ)) converges to τ*, and how fast.

Three schedules are fitted. Theorem 6.2's has a proved rate. Proposition D.3's has a proof of
convergence with no rate. The default's is empirical. The first two explore in a share t^−α of the
rounds, so each is also held against the best design that has that much exploration in it.
"""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.drawing import style
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, near, reported
from validation.support.rates import decay_rate
from validation.support.runs import simulations
from validation.support.schedules import REMARK, affordable

CLUSTERED_LIMIT = 1.1
# Within this of τ*, what is left is noise, and has no rate to fit.
_ARRIVED = 0.01


@dataclass(frozen=True)
class Schedule:
    """A policy that explores in a share t^−alpha of the rounds, and its proved rate if any."""

    name: str
    policy: Any
    alpha: float
    rate: float | None = None


def proved_rate(alpha: float) -> float:
    """The slowest term of Proposition F.9's bound on a curved set, and of the exploration share."""
    return min(0.5 - 4 * alpha, (1 - alpha) / 4 - alpha, alpha)


SCHEDULES = (
    Schedule("pmca", "pmca", 1.0),
    Schedule("pmca-theory", "pmca-theory", 0.1, proved_rate(0.1)),
    # Proposition D.3 needs α < ν, which is (1 − α)/4 on a curved set, so α < 1/5.
    Schedule(
        "Proposition D.3",
        pm.PMCA(alpha=0.19, normalize=1.0, exploration="uniform", whiten=False),
        0.19,
    ),
)


def best_with_exploration(problem: Problem, zeta: Array, share: float) -> float:
    """The least Γ* among the designs that give `share` of their weight to uniform sampling."""
    instance = Checker.of(problem, Options.start()).gamma(zeta)
    explored = math.sqrt(share) * instance.information.uniform()
    exchange = Exchange(
        replace(instance, information=Information(instance.arms, explored, 1 - share))
    )
    exchange.improve(1e-4, Options.start(tol=1e-3))
    return exchange.upper


def validate(
    bench: Bench, problem: Problem | None = None, *, schedules: tuple[Schedule, ...] = SCHEDULES
) -> list[Check]:
    """Fit each schedule. On the paper's instances, also run the first on all of its arcs."""
    subject = problems.or_default(problem)
    best = problems.solved(subject)
    rounds, seeds = bench.size((30_000, 7), (2000, 3))
    subject, checks = problems.within_reach(subject, best.tau, rounds / 400)
    if problem is not None:
        schedules = tuple(replace(each, policy=affordable(each.policy)) for each in schedules)
        checks.append(REMARK)
    for name, other, tolerance in (
        ("the SDP", pm.solve(subject, method="sdp"), 1e-4),
        ("the reference solver", pm.reference(subject, size=bench.size(100_000, 5000)), 1e-2),
    ):
        checks.append(near(f"τ* by {name}", other.tau, best.tau, tolerance, ".7g"))

    figure, panels = drawing.panels(
        "Proposition 6.3: the average design converges to τ*",
        [("round", "Γ*/τ* − 1", f"Median of {seeds} seeds")]
        + [("arc length b, in units of π", "Γ*/τ*", "")] * (problem is None),
    )
    groups = simulations(bench, [(subject, each.policy) for each in schedules], seeds, rounds)
    for schedule, runs, colour in zip(schedules, groups, drawing.COLOURS, strict=False):
        times = runs[0].checkpoints.astype(float)
        excess = np.median([run.gamma for run in runs], axis=0) / best.tau - 1
        shares = np.cumsum(np.arange(1.0, rounds + 1) ** -schedule.alpha)[runs[0].checkpoints - 1]
        marks = np.flatnonzero(times >= 10)[::-8]
        floors = [best_with_exploration(subject, best.zeta, s) for s in (shares / times)[marks]]
        checks += _judge(schedule, times, excess, floors[0] / best.tau)
        shown = (times >= 10) & (excess > 0)
        panels[0].loglog(times[shown], excess[shown], color=colour, label=schedule.name)
        floor = np.array(floors) / best.tau - 1
        panels[0].plot(times[marks], np.where(floor > 1e-4, floor, np.nan), ":", color=colour)
    panels[0].plot([], [], ":", color=style.INK, label="best design with that exploration")
    if problem is None:
        checks += [_all_arcs(bench, schedules[0], panels[1]), _clustered(bench, schedules[0])]
    style.legend(figure)
    bench.save(figure, "convergence")
    return checks


def _judge(schedule: Schedule, times: Array, excess: Array, floor: float) -> list[Check]:
    name, ratio = schedule.name, 1 + excess[-1]
    rate, claim = decay_rate(times, excess, times[-1] / 30), f"{name}: p in Γ*/τ* − 1 ≈ t^−p"
    if schedule.rate is None or excess[-1] <= _ARRIVED:
        fitted = reported(claim, f"{rate:.3f}", "none proved" if schedule.rate is None else "at τ*")
    else:
        fitted = at_least(claim, rate, schedule.rate, ".3f")
    return [
        fitted,
        reported(f"{name}: Γ*/τ* at t = {times[-1]:,.0f}", f"{ratio:.4f}", "tends to 1"),
        at_most(f"{name}: Γ* over the best with its exploration", ratio / floor, 1.15, ".4f"),
    ]


def _all_arcs(bench: Bench, schedule: Schedule, axes: Any) -> Check:
    arcs = bench.size(problems.ARCS, problems.FIGURE_2)
    rounds, limit = bench.size((100_000, 1.005), (2000, 1.03))
    instances = [problems.arc(a, b) for a, b in arcs]
    pairs = [(instance, schedule.policy) for instance in instances]
    groups = simulations(bench, pairs, 1, rounds, checkpoints=[])
    ratios = [
        run.gamma[-1] / pm.solve(instance).tau
        for instance, (run,) in zip(instances, groups, strict=True)
    ]
    title = f"{schedule.name} on {len(arcs)} arcs at t = {rounds:,}"
    axes.set_title(title, loc="left", fontsize="medium")
    axes.plot([b for _, b in arcs], ratios, "o", color=style.BLUE, alpha=0.6)
    axes.axhline(limit, label="limit", **drawing.THEORY)
    worst = int(np.argmax(ratios))
    claim = f"{title}: worst Γ*/τ*, at (a, b) = {arcs[worst]}"
    return at_most(claim, ratios[worst], limit, ".4f")


def _clustered(bench: Bench, schedule: Schedule) -> Check:
    """Uniform exploration would whiten these arms as if the cluster were all there is."""
    rounds, seeds = bench.size((10_000, 5), (3000, 1))
    instance = problems.clustered(bench.size(10_000, 300))
    (runs,) = simulations(bench, [(instance, schedule.policy)], seeds, rounds, checkpoints=[])
    worst = max(run.gamma[-1] for run in runs) / pm.solve(instance).tau
    claim = f"{schedule.name} on clustered arms at t = {rounds:,}: worst Γ*/τ* of {seeds}"
    return at_most(claim, worst, CLUSTERED_LIMIT, ".4f")


if __name__ == "__main__":
    sys.exit(main({"convergence": validate}))
