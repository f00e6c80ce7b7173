"""The other questions: PMCA's design and the rate of its evidence, and the rules on near ties.

In a near tie some wrong answer is only just wrong. The responses' noises are correlated, and the
learner estimates their sizes. Whether an answer is right is judged here, in plain NumPy.
"""

import math
import sys
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import binom

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.problem.problem import Problem, responses_of, true_rewards
from pmca_sdp.rules.registry import stopping_of
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, near

DELTA, FULL_RUNS, CAP = 0.05, 1000, 5000
RULES = ("guarded", "sharp", "proved")
EXAMPLES = ("impurity", "cheapest", "in-spec", "threshold", "top-three")
CORRELATIONS = (0.0, 0.9, -0.9)
_BATCH = 20


def _arms(count: int) -> dict[str, Any]:
    return {"kind": "finite", "points": np.eye(count)}


#: Every noise is 1.
TIES: dict[str, dict[str, Any]] = {
    # The first arm is 1.01ε short of the second, and the last only just breaks the limit.
    "best": {
        "epsilon": 1,
        "theta": [0, 1.01, 0.95, 1.1],
        "limits": {"harm": {"upper": 0, "theta": [-2, -0.02, -1, 0.02]}},
        "arms": _arms(4),
    },
    "feasible": {
        "question": "feasible",
        "limits": {
            "harm": {"upper": 0, "theta": [0.02, -2, -0.6]},
            "size": {"lower": 0, "theta": [2, -0.02, 0.6]},
        },
        "arms": _arms(3),
    },
    "region": {
        "question": "region",
        "epsilon": 0.7,
        "limits": {
            "harm": {"upper": 0, "theta": [0.707, -0.707, -2]},
            "size": {"lower": 0, "theta": [2, 0.707, -0.707]},
        },
        "arms": _arms(3),
    },
    "top": {
        "question": "top",
        "top": 2,
        "epsilon": 0.7,
        "theta": [2, 0.707, 0, 0],
        "arms": _arms(4),
    },
    # The left end is 1.01ε short of the setting on the limit, beyond which the goal goes on rising.
    "best on a line": {
        "epsilon": 2,
        "reward": "4*x1^2 + 4.96*x1",
        "limits": {"harm": {"upper": 0, "reward": "6*x1 - 1.1156"}},
        "arms": {"kind": "box", "lower": [-1], "upper": [1], "features": "quadratic"},
    },
}


def is_right(problem: Problem, answer: Any) -> bool:
    """By the question's definition: on a list, or else on a fine grid of a line."""
    points = problem.arms.points
    if points is None:
        points = np.vstack([np.linspace(-1, 1, 20_001)[:, None], answer])
    means = dict(
        zip(responses_of(problem), (f(points) for f in true_rewards(problem)), strict=True)
    )
    chosen = (points[:, None] == np.atleast_2d(answer)).all(axis=2).any(axis=1)
    breach = np.full(len(points), -math.inf)
    for name, limit in problem.limits.items():
        breach = np.max([breach, limit.lower - means[name], means[name] - limit.upper], axis=0)
    if problem.question == "region":
        return bool(np.all(np.where(chosen, breach, -breach) <= problem.epsilon))
    if np.any(breach[chosen] > 0) or problem.question == "feasible":
        return bool(np.all(breach[chosen] <= 0))
    goal = means[problem.response]
    return bool(goal[chosen].min() >= goal[~chosen & (breach <= 0)].max() - problem.epsilon)


def experiments(
    table: dict[str, Any], correlation: float, seeds: range
) -> list[list[tuple[float, bool]]]:
    """For each seed and rule: the stopping time, infinite at the cap, and whether it was wrong."""
    problem, outcomes = pm.load_problem(table), []
    names, rewards = responses_of(problem), true_rewards(problem)
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(len(names)))
    rules = {name: stopping_of(name, problem) for name in RULES}
    for seed in seeds:
        rng, ended = np.random.default_rng([seed, 1]), {}
        learner = pm.Learner(problem, seed=seed)
        while len(ended) < len(rules) and learner.state.runs < CAP:
            x = learner.ask()
            seen = [float(f(x)) for f in rewards] + root @ rng.standard_normal(len(names))
            learner.tell(x, dict(zip(names, seen, strict=True)))
            for name, rule in rules.items():
                if name not in ended and rule.should_stop(learner.state, DELTA):
                    ended[name] = learner.state.runs, not is_right(problem, learner.answer())
        outcomes.append([ended.get(name, (math.inf, False)) for name in RULES])
    return outcomes


def _curves(problem: Problem, rounds: int, policy: str, seed: int) -> np.ndarray:
    run = pm.simulate(problem, policy=policy, rounds=rounds, seed=seed)
    return np.array([run.checkpoints, run.gamma, run.log_error])


def converges(bench: Bench, subjects: dict[str, Problem], policy: str = "pmca") -> list[Check]:
    """Γ* tends to τ*, and the logarithm of the error falls by 1/(2σ²τ*) a round.

    Where two events tie, the fit's own error moves Γ* in proportion to √(σ²τ*/t). So σ is lowered
    if need be, until the full run is 10,000 times σ²τ*.
    """
    checks, rounds, seeds = [], bench.size(30_000, 500), range(bench.size(4, 1))
    figure, panels = drawing.panels(
        "PMCA on the other questions",
        [("round", "Γ*/τ*", "The design"), ("round", "rate over 1/(2σ²τ*)", "The evidence")],
    )
    for (name, problem), colour in zip(subjects.items(), drawing.COLOURS, strict=False):
        tau = problems.solved(problem).tau
        problem, remarks = problems.within_reach(problem, tau, 3.0)
        checks += remarks
        times, gamma, log_error = np.mean(
            bench.map(partial(_curves, problem, rounds, policy), seeds), axis=0
        )
        rates = -log_error / times * 2 * (problem.noise_sd or 1.0) ** 2 * tau
        for axes, values in zip(panels, (gamma / tau, rates), strict=True):
            axes.plot(times[times >= 100], values[times >= 100], color=colour, label=name)
        checks.append(
            at_most(f"{name}: Γ*/τ* at t = {rounds:,}", gamma[-1] / tau, bench.size(1.05, 1.5))
        )
        checks.append(
            near(f"{name}: the error's rate over the best", rates[-1], 1.0, bench.size(0.1, 0.7))
        )
    for axes in panels:
        axes.axhline(1.0, **drawing.THEORY)
        axes.set_xscale("log")
    style.legend(figure)
    bench.save(figure, "questions")
    return checks


def stops_rightly(bench: Bench) -> list[Check]:
    """Each rule on each near tie, under each correlation."""
    runs, checks = bench.size(FULL_RUNS, 2), []
    # At full size the limit is δ itself. A small sample exceeds δ by chance, up to this quantile.
    limit = bench.size(DELTA, binom.ppf(0.999, runs, DELTA) / runs)
    batches = [range(k, min(k + _BATCH, runs)) for k in range(0, runs, _BATCH)]
    for name, table in TIES.items():
        for correlation in bench.size(CORRELATIONS, (0.9,)) if "limits" in table else (0.0,):
            case = f"{name}, correlation {correlation:g}"
            outcomes = np.concatenate(bench.map(partial(experiments, table, correlation), batches))
            times, wrong = outcomes[..., 0], outcomes[..., 1].sum(axis=0)
            for rule, median, count in zip(RULES, np.median(times, axis=0), wrong, strict=True):
                claim = f"{case}, {rule} (median {median:g} runs): wrong of {runs:,}"
                checks.append(at_most(claim, count / runs, limit, ".1%"))
            checks.append(at_least(f"{case}: stopped", np.isfinite(times).mean(), 0.99, ".1%"))
    return checks


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """The catalogue's examples and the near ties; or PMCA on a user's problem, of any question."""
    if problem is not None:
        return converges(bench, {"the problem": problem})
    subjects = {name: pm.load_problem(name) for name in EXAMPLES}
    return converges(bench, subjects) + stops_rightly(bench)


if __name__ == "__main__":
    sys.exit(main({"questions": validate}))
