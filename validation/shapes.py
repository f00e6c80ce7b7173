"""Default studies of responses that are no quadratics: how often they stop, and stop wrongly.

Each study states quadratic terms, follows its own batches, and estimates σ. Its last setting is
judged on the true response. On true quadratics, the same is done with the terms trusted.
"""

import sys
from functools import cache, partial

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from validation.support import drawing, problems, surfaces
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_most
from validation.support.endings import Outcome, judged
from validation.support.limited import Process, on_a_cube
from validation.support.responses import CASES, QUADRATICS, USUAL, best_of

FULL_STUDIES, WIDER_STUDIES = 200, 60
_CAP = 1000
LIMITED = "a ridge under a limit"


def outcome(name: str, trusted: bool, seed: int) -> Outcome:
    """One study of a response."""
    dim, epsilon, mean = CASES[name]
    observe = surfaces.noisy(mean, np.random.default_rng([seed, 28]))
    surface = surfaces.box(dim, epsilon, trusted=trusted)
    ending = surfaces.run_study(surface, observe, "guarded" if trusted else "sharp", cap=_CAP)
    stopped, short = ending.verdict == "stop", best_of(name) - mean(ending.best[None])[0]
    return Outcome(stopped, bool(stopped and short > epsilon), ending.runs, ending.joint.smooth)


def limited_means(x: Array) -> Array:
    """The ridge, and an impurity that grows exponentially. Its limit of 4 cuts the top off."""
    return np.column_stack([CASES["ridge"].mean(x), 4 * np.exp(0.8 * x[:, 0] + x[:, 1])])


@cache
def limited_case() -> tuple[Surface, float]:
    """Its problem, and its best value within the limit."""
    table = on_a_cube("ab", "a", impurity={"upper": 4.0, "noise_sd": 0.1, "reward": "a"})
    process = Process(pm.load_problem(table | {"epsilon": 1.5, "trust_model": False}))
    means = limited_means(process.sample)
    return process.surface, float(means[means[:, 1] <= 4, 0].max())


def limited_outcome(seed: int) -> Outcome:
    """One study in which neither response is a quadratic."""
    (surface, best), rng = limited_case(), np.random.default_rng([seed, 28])

    def observe(x: Array) -> Array:
        return limited_means(x) + [1.0, 0.1] * rng.standard_normal((len(x), 2))

    ending = surfaces.run_study(surface, observe, "sharp", cap=_CAP)
    stopped, wrong = ending.verdict == "stop", ending.verdict == "infeasible"
    if stopped:
        value, impurity = limited_means(ending.best[None])[0]
        wrong = bool(impurity > 4 or value < best - surface.problem.epsilon)
    return Outcome(stopped, wrong, ending.runs, ending.joint.smooth)


def own_outcome(problem: Problem, seed: int) -> Outcome:
    """One study of a user's problem, whose terms are right."""
    process = Process(problem)
    observe = process.observer(np.random.default_rng([seed, 28]))
    ending = surfaces.run_study(process.surface, observe, "sharp", cap=_CAP)
    stopped = ending.verdict == "stop"
    return Outcome(
        stopped, stopped and not process.is_right(ending.best), ending.runs, ending.joint.smooth
    )


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each response, or a user's problem."""
    checks, found = list[Check](), dict[str, list[Outcome]]()
    if problem is not None:
        problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 3.0)
        work = partial(own_outcome, problem.replace(trust_model=False))
        found["the problem"] = bench.map(work, range(bench.size(FULL_STUDIES, 2)))
    else:
        for name in bench.size(tuple(CASES), ("quadratic", "ridge", "logarithm")):
            count = bench.size(FULL_STUDIES if name in USUAL else WIDER_STUDIES, 2)
            found[name] = bench.map(partial(outcome, name, False), range(count))
        found[LIMITED] = bench.map(limited_outcome, range(bench.size(WIDER_STUDIES, 1)))
    for name, outcomes in found.items():
        checks += judged(name, outcomes)
        if name in ("quadratic", *QUADRATICS) and not bench.small:
            trusting = bench.map(partial(outcome, name, True), range(len(outcomes)))
            runs = (float(np.median([each.runs for each in both])) for both in (outcomes, trusting))
            checks.append(at_most("  those runs, beside trusted terms under `guarded`", *runs))
    made = {name: [each.runs for each in own] for name, own in found.items()}
    drawing.runs_by_case(bench, "Default studies", made, "shapes")
    return checks


if __name__ == "__main__":
    sys.exit(main({"shapes": validate}))
