"""Studies and learners of counts, of a log-normal response, and of split plots.

The terms are right on the link's scale. A wrong stop is one on a setting whose true mean, in the
response's own units, is over ε short. Each study is made by default, and with its terms trusted.
"""

import sys
from functools import cache, partial
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from validation.support import drawing, problems, surfaces
from validation.support.bench import Bench, main
from validation.support.checks import Check, reported
from validation.support.endings import Outcome, judged

FULL_STUDIES = 200
_CAP = 4000

#: Each has the problem's keys; the top of η, and its scale; and the variance of the blocks, or
#: for counts that of an extra noise on η.
CASES: dict[str, tuple[dict[str, Any], float, float, float]] = {
    "binomial, 1 trial": ({"family": "binomial", "epsilon": 0.1}, 1.5, 1.0, 0.0),
    "binomial, 20 trials": ({"family": "binomial", "trials": 20, "epsilon": 0.03}, 2.0, 0.8, 0.0),
    "the same, overdispersed": (
        {"family": "binomial", "trials": 20, "epsilon": 0.05},
        1.0,
        0.6,
        0.2,
    ),
    "counts": ({"family": "poisson", "epsilon": 2.0}, 3.0, 0.5, 0.0),
    "defects, minimised": (
        {"family": "poisson", "epsilon": 0.4, "goal": "minimize"},
        0.0,
        -0.6,
        0.0,
    ),
    "log-normal": ({"transform": "log", "epsilon": 5.0}, 4.0, 0.4, 0.0),
    **{
        f"split plots, ratio {ratio}": ({"epsilon": epsilon, "block_size": 4}, 60.0, 1.0, ratio)
        for ratio, epsilon in ((0, 0.5), (1, 0.75), (16, 2.5))
    },
}
_LOG_NOISE = 0.2


def falls(x: Array) -> Array:
    """How far a quadratic is below its top of zero, at (0.2, −0.3)."""
    a, b = x[:, 0] - 0.2, x[:, 1] + 0.3
    return np.asarray(3 * a**2 + 2 * b**2 - a * b)


def mean_of(name: str, linear: Array) -> Array:
    """The mean in the response's own units, or a log-normal's median."""
    keys = CASES[name][0]
    if keys.get("family") == "binomial":
        return np.asarray(1 / (1 + np.exp(-linear)))
    return linear if "block_size" in keys else np.exp(linear)


@cache
def surface_of(name: str, trusted: bool) -> Surface:
    """The problem as a study knows it."""
    keys, ends = CASES[name][0], {"lower": -1, "upper": 1}
    factors = {"a": ends | {"hard_to_change": "block_size" in keys}, "b": ends}
    arms = {"features": "quadratic", "factors": factors}
    return Surface(pm.load_problem(keys | {"trust_model": trusted, "arms": arms}))


def observed(name: str, rng: np.random.Generator, x: Array) -> Array:
    """A result at each setting, apart from any block's effect."""
    keys, top, scale, variance = CASES[name]
    linear, noise = top - scale * falls(x), rng.standard_normal(len(x))
    if keys.get("family") == "binomial":
        return np.asarray(
            rng.binomial(keys.get("trials", 1), mean_of(name, linear + variance**0.5 * noise)),
            dtype=float,
        )
    if keys.get("family") == "poisson":
        return np.asarray(rng.poisson(np.exp(linear)), dtype=float)
    return np.asarray(
        linear + noise if "block_size" in keys else np.exp(linear + _LOG_NOISE * noise)
    )


def is_wrong(name: str, setting: Array) -> bool:
    """Whether a setting is over ε short."""
    keys, top, scale, _ = CASES[name]
    best, own = mean_of(name, top - scale * np.array([0.0, falls(setting[None])[0]]))
    return bool(abs(best - own) > keys["epsilon"])


def outcome(name: str, trusted: bool, seed: int) -> tuple[Outcome, bool]:
    """One study, and whether it rejected its model."""
    rng, (keys, _, _, variance) = np.random.default_rng([seed, 28]), CASES[name]
    effects = partial(rng.normal, 0.0, variance**0.5) if "block_size" in keys else None
    ending = surfaces.run_study(
        surface_of(name, trusted),
        partial(observed, name, rng),
        "sharp",
        cap=_CAP,
        block_effect=effects,
    )
    stopped = ending.verdict == "stop"
    found = Outcome(
        stopped, stopped and is_wrong(name, ending.best), ending.runs, ending.joint.smooth
    )
    return found, ending.verdict == "model rejected"


def learnt(name: str, seed: int) -> Outcome:
    """The same for a learner with its default rules, which looks after every tenth run."""
    rng, learner = (
        np.random.default_rng([seed, 28]),
        pm.Learner(surface_of(name, True).problem, seed=seed),
    )
    for runs in range(1, 5 * _CAP):
        setting = learner.ask()
        learner.tell(setting, float(observed(name, rng, setting[None])[0]))
        if runs % 10 == 0 and learner.should_stop(surfaces.DELTA):
            return Outcome(True, is_wrong(name, learner.recommend()), runs, False)
    return Outcome(False, False, runs, False)


def simulated(problem: Problem, seed: int) -> Outcome:
    """A simulation of a user's problem, with its own link."""
    run = pm.simulate(problem, rounds=5 * _CAP, seed=seed, delta=surfaces.DELTA, checkpoints=[])
    stopped = run.stopped_at is not None
    return Outcome(stopped, stopped and not run.correct, len(run.rewards), False)


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each case, or a learner on a user's problem."""
    checks, found, count = list[Check](), dict[str, list[Outcome]](), bench.size(FULL_STUDIES, 1)
    if problem is not None:
        if not problem._link.counts:
            problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 3.0)
        found["the problem"] = bench.map(partial(simulated, problem), range(count))
        checks += judged("the problem", found["the problem"])
    small = ("binomial, 20 trials", "log-normal", "split plots, ratio 1")
    for name in bench.size(tuple(CASES), small) if problem is None else ():
        found[name] = [each for each, _ in bench.map(partial(outcome, name, False), range(count))]
        checks += judged(name, found[name])
        trusting, rejected = zip(
            *bench.map(partial(outcome, name, True), range(count // 2 or 1)), strict=True
        )
        checks += judged(f"{name}, trusted", trusting, stopping=bench.size(0.9, 0.0))
        checks.append(reported("  rejected", f"{np.mean(rejected):.0%}"))
        if "block_size" not in CASES[name][0]:
            checks += judged(
                f"{name}, a learner", bench.map(partial(learnt, name), range(count // 4 or 1))
            )
    runs = {name: [each.runs for each in own] for name, own in found.items()}
    drawing.runs_by_case(bench, "Counts, logarithms and split plots", runs, "families")
    return checks


if __name__ == "__main__":
    sys.exit(main({"families": validate}))
