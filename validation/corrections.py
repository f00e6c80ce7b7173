"""The corrections to the paper. For each, the printed form must fail and the corrected one hold.

The two on the posterior use the given problem. The others are counterexamples on fixed arcs.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri, log_ndtr

from pmca_sdp.oracles.quick import worst_direction
from pmca_sdp.rules.projection import inverse_roots

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.oracles.pools import Pool
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.projection import subgradient
from pmca_sdp.rules.sampler import Plain
from validation.support import problems
from validation.support.bench import Bench, main
from validation.support.checks import Check
from validation.support.printed import ScaledOnce, inverse_square_steps, on_circle, square_steps
from validation.support.runs import simulations


@dataclass(frozen=True)
class Correction:
    """A quantity that must lie between `lowest` and `highest`, measured under both forms."""

    name: str
    quantity: str
    lowest: float
    highest: float
    printed: float
    corrected: float

    def checks(self) -> list[Check]:
        """That the printed form is outside the range, and the corrected one inside."""
        wanted = f"in [{self.lowest:.3g}, {self.highest:.3g}]"
        outside = self.printed < self.lowest or self.printed > self.highest
        inside = self.lowest <= self.corrected <= self.highest
        claim = f"{self.name}: {self.quantity}"
        return [
            Check(claim, wanted, f"{self.corrected:.4g}", bool(inside)),
            Check("  as printed", f"not {wanted}", f"{self.printed:.4g}", bool(outside)),
        ]


def calibration(problem: Problem, believed: Problem, draws: int, factor: float = 1.0) -> float:
    """The mean of ‖θ − μ‖² in the metric of `factor` times the posterior covariance, over its rank.

    θ comes from the problem's prior and the posterior from `believed`. A right posterior gives 1.
    """
    assert problem.prior is not None
    rng, space, total = np.random.default_rng(0), space_of(problem), 0.0
    for seed in range(draws):
        theta = rng.multivariate_normal(problem.prior.mean, problem.prior.covariance)
        learner = pm.Learner(believed, policy="uniform", seed=seed)
        for _ in range(3):
            x = learner.ask()
            mean = problem.arms.terms(x) @ theta
            learner.tell(x, mean + problem.noise_sd * rng.standard_normal())
        miss = (theta - learner.state.mean) @ space.colour
        covariance = factor * space.colour.T @ learner.state.covariance @ space.colour
        total += miss @ np.linalg.solve(covariance, miss)
    return float(total / draws / space.rank)


def covariance(bench: Bench, problem: Problem) -> Correction:
    """Section 3 prints Σₜ⁻¹ for λΣₜ⁻¹. They differ unless λ = 1, so σ is the paper's 0.1 here."""
    problem, draws = problems.varied(problem, prior="standard", noise_sd=0.1), bench.size(2000, 200)
    printed, right = (calibration(problem, problem, draws, f) for f in (1 / 0.1**2, 1.0))
    return Correction("covariance λΣₜ⁻¹", "calibration", 0.75, 1.25, printed, right)


def prior_mean(bench: Bench, problem: Problem) -> Correction:
    """Section 3 moves the arms to make the prior N(0, I). That whitens it, but leaves its mean.

    Under N(0, I) any response is as likely as its negative, wherever the arms are put. Here the
    covariance is I already, and the noise is large enough for the prior to matter.
    """
    size = len(problem.theta)
    prior = {"mean": np.full(size, 5.0), "covariance": np.eye(size)}
    noise_sd = float(np.linalg.norm(space_of(problem).colour))
    problem, draws = problems.varied(problem, prior=prior, noise_sd=noise_sd), bench.size(2000, 200)
    printed = calibration(problem, problems.varied(problem, prior="standard"), draws)
    right = calibration(problem, problem, draws)
    return Correction("prior mean kept", "calibration", 0.75, 1.25, printed, right)


def covering(bench: Bench, problem: Problem) -> Correction:
    """Lemma D.1 prints ε + hB for ε − hB. It claims a bound at every h, so take the least.

    On the circle, ζ = (1, 0) errs when θ₂² ≥ ε² + 2εθ₁, whose chance is an integral over θ₁.
    """
    epsilon, mean, sd, spare = 0.01, np.array([1.0, 0.0]), 0.025, 1e-12
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    edges = np.sqrt(epsilon**2 + 2 * epsilon * (1 + sd * nodes))
    truth = float(np.average(2 * np.exp(log_ndtr(-edges / sd)), weights=weights))
    differences = mean - on_circle(np.linspace(1e-4, math.pi, 5000))
    spreads = sd * np.linalg.norm(differences, axis=1)
    size = 1 + sd * math.sqrt(2 * chdtri(2, spare))

    def least_bound(sign: int) -> float:
        bounds = []
        for h in np.geomspace(1e-5, 1, 60):
            radius = np.min((epsilon + sign * h * size + differences @ mean) / spreads)
            bounds.append(spare + math.ceil(math.pi / h) * math.exp(log_ndtr(-radius)))
        return min(bounds)

    printed, right = least_bound(1), least_bound(-1)
    return Correction("tolerance ε − hB", "bound on the error", truth, 1, printed, right)


def gradient(bench: Bench, problem: Problem) -> Correction:
    """Equation 6 prints Ṽₜ for Vₜ in the regulariser's term. Finite differences decide."""
    arc, share, weight = problems.arc(0.2, 0.6), 0.5, 100.0
    space, zeta = space_of(arc), arc.theta
    current, explored = np.array([[0.8, 0.1], [0.1, 0.2]]), np.array([[0.4, 0.2], [0.2, 0.6]])
    differences = zeta - on_circle(np.linspace(0, 0.6 * math.pi, 200_001))
    directions = differences / (arc.epsilon + differences @ arc.theta)[:, None]

    def objective(matrix: Array) -> float:
        mixed = share * matrix + (1 - share) * explored
        scores = np.sum(directions @ np.linalg.inv(mixed) * directions, axis=1)
        return float(scores.max() + weight * np.sum(mixed**2))

    steps = 1e-6 * np.eye(4).reshape(4, 2, 2)
    slopes = [(objective(current + step) - objective(current - step)) / 2e-6 for step in steps]
    truth = np.reshape(slopes, (2, 2))
    mixed = share * current + (1 - share) * explored
    belief = (space.whiten @ zeta, arc.theta @ space.colour, arc.epsilon)
    change = np.array(space.colour, order="C")
    root, rows = inverse_roots(mixed, change)
    direction = worst_direction(Pool(space.arms).side, rows, *belief)
    ours = share * subgradient(mixed, root, rows, direction, weight)
    theirs = ours + 2 * weight * share * (current - mixed)
    printed, right = (
        float(np.linalg.norm(g - truth) / np.linalg.norm(truth)) for g in (theirs, ours)
    )
    return Correction("equation 6 with Vₜ", "gradient's relative error", 0, 1e-3, printed, right)


def _worst_ratio(bench: Bench, arcs: list[tuple[float, float]], policy: Any, rounds: int) -> float:
    instances = [problems.arc(*pair) for pair in arcs]
    groups = simulations(bench, [(each, policy) for each in instances], 3, rounds, checkpoints=[])
    return max(
        float(np.median([run.gamma[-1] for run in runs])) / pm.solve(each).tau
        for each, runs in zip(instances, groups, strict=True)
    )


def projection_steps(bench: Bench, problem: Problem) -> Correction:
    """Appendix G.1 prints nₜ = 1/t² for t². After round 1 that allows no step at all."""
    printed, right = (
        _worst_ratio(bench, [(0.2, 0.6)], pm.PMCA(projection_steps=steps), 500)
        for steps in (inverse_square_steps, square_steps)
    )
    return Correction("nₜ = t²", "Γ*/τ* at t = 500", 1, 1.1, printed, right)


def step_size(bench: Bench, problem: Problem) -> Correction:
    """Appendix G.1 scales the step by g₁, which is zero. Scaling it once by g₂ can stall."""
    arcs, rounds = bench.size((problems.ARCS[::4], 5000), (problems.FIGURE_2, 500))
    printed, right = (_worst_ratio(bench, arcs, p, rounds) for p in (Plain(ScaledOnce), "pmca"))
    quantity = f"worst Γ*/τ* of {len(arcs)} arcs at t = {rounds:,}"
    return Correction("normalised steps", quantity, 1, 1.1, printed, right)


def singular_design(bench: Bench, problem: Problem) -> Correction:
    """Appendix B's pseudo-inverse ignores what a design cannot see, and so scores it below τ*."""
    arc = problems.arc(0.2, 0.6)
    best = pm.solve(arc)
    differences = best.zeta - on_circle(np.linspace(0, 0.6 * math.pi, 5000))
    directions = differences / (arc.epsilon + differences @ arc.theta)[:, None]
    inverse = np.linalg.pinv(np.outer(best.zeta, best.zeta))
    printed = float(np.sum(directions @ inverse * directions, axis=1).max())
    right = pm.evaluate(arc, [best.zeta]).lower
    return Correction("no pseudo-inverse", "Γ* of one arm", best.lower, math.inf, printed, right)


CORRECTIONS = (
    *(covariance, prior_mean, covering, gradient),
    *(projection_steps, step_size, singular_design),
)


def validate(
    bench: Bench,
    problem: Problem | None = None,
    *,
    corrections: tuple[Callable[[Bench, Problem], Correction], ...] = CORRECTIONS,
) -> list[Check]:
    """Measure each correction."""
    found = [correction(bench, problems.or_default(problem)) for correction in corrections]
    figure = style.new_figure(8.5, 1 + 0.85 * len(found), "Corrections to the paper")
    for axes, each in zip(figure.subplots(len(found), squeeze=False)[:, 0], found, strict=True):
        _draw(axes, each)
    style.legend(figure)
    bench.save(figure, "corrections")
    return [check for each in found for check in each.checks()]


def _draw(axes: Any, correction: Correction) -> None:
    """The two values on a logarithmic line. Zero and infinity are drawn at its ends."""
    values = np.array(
        [correction.lowest, correction.highest, correction.printed, correction.corrected]
    )
    finite = values[(values > 0) & np.isfinite(values)]
    room = (finite.max() / finite.min()) ** 0.15
    lowest, highest, printed, right = values.clip(finite.min() / room, finite.max() * room)
    style.dress(axes, "", "", f"{correction.name}: {correction.quantity}")
    axes.axvspan(lowest, highest, color=style.PALE, label="where it must lie")
    axes.plot(printed, 0, "X", color=style.ORANGE, markersize=9, label="as printed", clip_on=False)
    axes.plot(right, 0, "o", color=style.BLUE, markersize=8, label="corrected", clip_on=False)
    axes.set(yticks=[], xlim=(finite.min() / room, finite.max() * room))
    axes.set_xscale("log" if room > 1.4 else "linear")
    axes.spines["left"].set_visible(False)


if __name__ == "__main__":
    sys.exit(main({"corrections": validate}))
