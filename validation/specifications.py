"""Studies with limits: how often the answer is wrong, and how often the ranges break a limit.

Each study follows its own batches to a verdict, and estimates every noise. Both are judged on the
true responses, at 200,000 settings and on a grid of the ranges' own.
"""

import sys
from collections import Counter
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.stats import binom

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.problem.problem import Problem
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.study.design_space import certified_ranges
from pmca_sdp.study.joint import Joint
from validation.support import drawing, problems, surfaces
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, reported
from validation.support.limited import IMPURITY, YIELD, Process, active_limit, on_a_cube

FULL_STUDIES, RULES = 100, ("guarded", "sharp")
_CAP = 3000
_WINDOW = {"lower": 62, "upper": 68, "noise_sd": 1.5, "reward": "72 - 14*b^2 + a"}

#: Each is a problem, the correlation of its noises, and the chance that a limit goes unmeasured.
CASES = {
    "an active limit": (active_limit(2, 0.15), 0.9, 0.0),
    # The window has a piece on either side of b = 0. The lower one's best is 1.03ε short.
    "a window in two pieces": (
        on_a_cube("ab", "80 + a - 2*a^2 + 0.468*b - b^2", viscosity=_WINDOW),
        -0.9,
        0.0,
    ),
    "two limits, a third unmeasured": (
        on_a_cube(
            "ab",
            YIELD,
            impurity={"upper": 2, "noise_sd": 0.1, "reward": IMPURITY},
            hardness={"lower": 8, "upper": 12, "noise_sd": 0.4, "reward": "9 - 3*a + 1.5*b - a^2"},
        ),
        0.5,
        1 / 3,
    ),
    # Only a spot that the first runs miss keeps the limit, so `infeasible` would be wrong.
    "a small spot": (
        on_a_cube(
            "ab",
            "80 + a",
            haze={"upper": 0.15, "noise_sd": 0.2, "reward": "(a - 0.4)^2 + (b + 0.5)^2"},
        ),
        0.0,
        0.0,
    ),
    "limits in conflict": (
        on_a_cube(
            "ab",
            YIELD,
            impurity={"upper": 2, "noise_sd": 0.15, "reward": IMPURITY},
            hardness={"lower": 11.5, "noise_sd": 0.4, "reward": "9 + 2*a + 2*b"},
        ),
        -0.9,
        0.0,
    ),
}


@cache
def process_of(case: str | Problem) -> Process:
    if isinstance(case, Problem):
        return Process(case)
    table, *rest = CASES[case]
    return Process(pm.load_problem(table), *rest)


def ranges_hold(process: Process, joint: Joint, rule: str) -> bool | None:
    """Whether every setting in a study's ranges keeps the limits; None if it gives none."""
    problem = joint.surface.problem
    try:
        box = certified_ranges(joint, (), stopping_of(rule, problem), surfaces.DELTA)
    except pm.InputError:
        return None
    low, high = map(problem.arms.factors.encode, (box.lower, box.upper))
    settings = process.sample[np.all((low <= process.sample) & (process.sample <= high), axis=1)]
    if problem.targets.kind == "box" and len(low) <= 3:
        shares = np.array(list(product(np.linspace(0, 1, 21), repeat=len(low))))
        settings = np.vstack([settings, low + shares * (high - low)])
    return bool(process.keeps(settings).all())


def outcome(case: str | Problem, rule: str, seed: int) -> tuple[str, int, bool | None]:
    """How one study ended, its runs, and whether its ranges hold."""
    process = process_of(case)
    observe = process.observer(np.random.default_rng([seed, 27]))
    ending = surfaces.run_study(process.surface, observe, rule, cap=_CAP)
    kind = ending.verdict if ending.verdict == "model rejected" else "undecided"
    if ending.verdict in ("stop", "infeasible"):
        kind = "right" if process.is_right(ending.joint.certified) else "wrong"
    return kind, ending.runs, ranges_hold(process, ending.joint, rule)


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each case under each rule, or a user's problem."""
    cases: dict[str, str | Problem] = {name: name for name in CASES}
    checks, count, runs = [], bench.size(FULL_STUDIES, 1), {}
    if problem is not None:
        problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 3.0)
        cases = {"the problem": problem}
    for rule in bench.size(RULES, ("sharp",)):
        ends, holds = Counter[str](), Counter[bool | None]()
        for name, case in cases.items():
            kinds, made, held = zip(
                *bench.map(partial(outcome, case, rule), range(count)), strict=True
            )
            ends, holds, runs[f"{name}, {rule}"] = (
                ends + Counter(kinds),
                holds + Counter(held),
                made,
            )
            tally = ", ".join(f"{kind} {n}" for kind, n in sorted(Counter(kinds).items()))
            ranges = f"{held.count(False)} of {count - held.count(None)} ranges broken"
            checks.append(
                reported(f"{name}, {rule}: {tally}; {ranges}", f"median {np.median(made):g} runs")
            )
        total, given = ends.total(), max(holds[True] + holds[False], 1)
        # A small sample exceeds δ by chance, up to this quantile.
        limit = bench.size(surfaces.DELTA, binom.ppf(0.999, total, surfaces.DELTA) / total)
        checks += [
            at_most(f"{rule}: wrong answers, of {total}", ends["wrong"] / total, limit, ".1%"),
            at_most(
                f"{rule}: ranges that break a limit, of {given}", holds[False] / given, limit, ".1%"
            ),
            at_least(f"{rule}: right answers", ends["right"] / total, bench.size(0.9, 0.6), ".1%"),
        ]
    drawing.runs_by_case(bench, "Studies with limits", runs, "specifications")
    return checks


if __name__ == "__main__":
    sys.exit(main({"specifications": validate}))
