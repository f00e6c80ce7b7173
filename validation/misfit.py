"""Studies of responses that their quadratic model cannot describe, and of ones that it can.

A study follows its own batches and verdicts, with σ = 1 unknown to it. It should seldom end with
`stop` on a wrong setting when the model is wrong, and seldom reject a model that is right.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import binom

if not __package__:
    import _alone  # noqa: F401

from pmca_sdp.drawing import style
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, true_reward
from validation.support import drawing, problems, surfaces
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_most, reported

FULL_STUDIES = 200
RULES = ("guarded", "sharp", "proved")
_OUTCOMES = ("stop, right", "model rejected", "undecided", "stop, wrong")
_CAP = 600

Response = Callable[[Array], Array]


def bump(rng: np.random.Generator) -> tuple[Surface, Response]:
    """A Gaussian bump of height 45, with ε = 1."""
    centre, width = rng.uniform(-0.7, 0.7, 2), rng.uniform(0.4, 1.0)
    return surfaces.box(
        2, 1.0
    ), lambda x: 40 + 45 * np.exp(-np.sum((x - centre) ** 2, -1) / (2 * width**2))


def logarithmic(rng: np.random.Generator) -> tuple[Surface, Response]:
    """Quadratic in the logarithm of a factor that runs from 0.01 to 10, with ε = 1."""
    peak, other, curvature = rng.uniform(-1.5, 0.5), rng.uniform(2, 8), rng.uniform(3, 12)

    def response(x: Array) -> Array:
        first = curvature * (np.log10(x[..., 0]) - peak) ** 2
        return np.asarray(80 - first - 0.15 * (x[..., 1] - other) ** 2)

    return surfaces.box(2, 1.0, 0.01, 10.0), response


def cubic(rng: np.random.Generator) -> tuple[Surface, Response]:
    """A quadratic plus 4(a³ − a), which vanishes on three levels, with ε = 0.5."""
    truth = surfaces.Truth(2, "peak", rng)
    return surfaces.box(2), lambda x: truth(x) + 4 * (x[..., 0] ** 3 - x[..., 0])


def right(rng: np.random.Generator) -> tuple[Surface, Response]:
    """A quadratic of one of the study benchmark's shapes."""
    return surfaces.box(2), surfaces.Truth(2, str(rng.choice(surfaces.SHAPES)), rng)


@dataclass(frozen=True)
class Own:
    """A user's problem, whose model is right. The response is in units of its σ."""

    problem: Problem

    def __call__(self, rng: np.random.Generator) -> tuple[Surface, Response]:
        reward, noise_sd = true_reward(self.problem), self.problem.noise_sd or 1.0
        changes = {"noise_sd": None, "epsilon": self.problem.epsilon / noise_sd, "prior": "flat"}
        changes["trust_model"] = True
        return Surface(problems.varied(self.problem, **changes)), lambda x: reward(x) / noise_sd


Draw = Callable[[np.random.Generator], tuple[Surface, Response]]
#: Each case, the outcome that should be rare, and how rare.
CASES: dict[str, tuple[Draw, str, float]] = {
    "a bump": (bump, "stop, wrong", 0.05),
    "a logarithm": (logarithmic, "stop, wrong", 0.05),
    "a hidden cubic": (cubic, "stop, wrong", 0.25),
    "a right model": (right, "model rejected", 0.03),
}


def outcome(draw: Draw, rule: str, seed: int) -> tuple[str, int]:
    """How one study ended, and its runs. Its best setting is judged against a fine grid."""
    shapes, noise = np.random.default_rng([seed, 16]).spawn(2)
    surface, response = draw(shapes)
    ending = surfaces.run_study(surface, surfaces.noisy(response, noise), rule, cap=_CAP)
    if ending.verdict != "stop":
        return ending.verdict if ending.verdict in _OUTCOMES else "undecided", ending.runs
    if isinstance(draw, Own):
        rivals = problems.best_setting(draw.problem, true_reward(draw.problem))[None]
    else:
        (low, _), (high, _) = surface.extent
        side = np.linspace(low, high, 601)
        rivals = np.stack(np.meshgrid(side, side), axis=-1)
    regret = np.abs(response(rivals).max() - response(ending.best[None])[0])
    return "stop, wrong" if regret > surface.problem.epsilon else "stop, right", ending.runs


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each case under each rule. A user's problem is tried as a right model."""
    cases, checks, bars = CASES, [], {}
    if problem is not None:
        problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 3.0)
        cases = {"the problem's model": (Own(problem), "model rejected", 0.03)}
    count = bench.size(FULL_STUDIES, 4)
    for name, (draw, rare, limit) in cases.items():
        for rule in bench.size(RULES, ("sharp",)):
            endings = bench.map(partial(outcome, draw, rule), range(count))
            bars[f"{name}, {rule}"] = tally = Counter(kind for kind, _ in endings)
            # A small sample exceeds the limit by chance, up to this quantile.
            allowed = bench.size(limit, binom.ppf(0.99, count, limit) / count)
            checks.append(
                at_most(f"{name}, {rule}: {rare}, of {count}", tally[rare] / count, allowed, ".1%")
            )
            rest = "; ".join(f"{kind} {tally[kind]}" for kind in _OUTCOMES if kind != rare)
            checks.append(
                reported(f"  {rest}", f"median {np.median([n for _, n in endings]):g} runs")
            )
    _draw(bench, bars)
    return checks


def _draw(bench: Bench, bars: dict[str, Counter[str]]) -> None:
    figure, (axes,) = drawing.panels("How studies end", [("studies, %", "", "")])
    start = np.zeros(len(bars))
    for kind, colour in zip(_OUTCOMES, (style.GREEN, style.BLUE, "0.7", style.ORANGE), strict=True):
        shares = np.array([100 * tally[kind] / tally.total() for tally in bars.values()])
        axes.barh(list(bars), shares, left=start, color=colour, label=kind)
        start += shares
    axes.invert_yaxis()
    style.legend(figure)
    bench.save(figure, "misfit")


if __name__ == "__main__":
    sys.exit(main({"misfit": validate}))
