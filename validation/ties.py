"""`guarded`, `sharp` and `proved` on near ties, and the coverage of the ellipsoids of `proved`.

In a near tie, a rival just fails to be ε-optimal, so a wrong stop is as easy as it can be. One
learner serves all three rules, and each of them looks after every run.
"""

import math
import sys
from functools import partial

import numpy as np
from scipy.stats import binom, binomtest

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.inference.ellipsoids import ConfidenceSequence
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from pmca_sdp.rules.registry import stopping_of
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most

DELTA, FULL_RUNS, CAP = 0.05, 1000, 20_000
RULES = ("guarded", "sharp", "proved")
_BATCH = 20


def two_peaks(dim: int) -> Problem:
    """A quadratic on a cube with a peak on each of two faces, 1.01ε apart, and σ = 2ε."""
    names = [f"x{i}" for i in range(dim)]
    arms = {"kind": "box", "variables": names, "lower": [-1] * dim, "upper": [1] * dim}
    reward = "80 + 3*x0^2 + 0.2525*x0" + "".join(f" - 3*({x} - 0.3)^2" for x in names[1:])
    table = {"epsilon": 0.5, "noise_sd": 1, "reward": reward}
    return pm.load_problem(table | {"arms": arms | {"features": "quadratic"}})


def near_ties(bench: Bench) -> dict[str, Problem]:
    """Each problem by its name."""
    ties = {f"{n} arms": problems.close_arms(n, 2) for n in bench.size((2, 20, 100), (2,))}
    ties["5 arms, all close"] = problems.close_arms(5, 1, close=5)
    return ties | {f"{d}-factor box": two_peaks(d) for d in bench.size((1, 2, 3), (1,))}


def experiments(
    problem: Problem, knows_noise: bool, seeds: range
) -> list[list[tuple[float, bool]]]:
    """For each seed and rule: the stopping time, infinite at the cap, and whether it was wrong."""
    told = problem if knows_noise else problem.replace(noise_sd=None)
    reward, sign, outcomes = true_reward(problem), goal_sign(problem), []
    best = sign * float(reward(problems.best_setting(problem, reward)))
    rules = {name: stopping_of(name, told) for name in RULES}
    for seed in seeds:
        rng, ended = np.random.default_rng([seed, 1]), {}
        learner = pm.Learner(told, policy="greedy", seed=seed)
        while len(ended) < len(rules) and learner.state.runs < CAP:
            x = learner.ask()
            learner.tell(x, float(reward(x)) + problem.noise_sd * rng.standard_normal())
            for name, rule in rules.items():
                if name not in ended and rule.should_stop(learner.state, DELTA):
                    regret = best - sign * float(reward(learner.recommend()))
                    ended[name] = learner.state.runs, regret > problem.epsilon
        outcomes.append([ended.get(name, (math.inf, False)) for name in RULES])
    return outcomes


def missed(knows_noise: bool, rounds: int, seed: int) -> bool:
    """Whether any ellipsoid ever misses θ, for a parabola on five levels, fitted in plain NumPy.

    The design knows θ. Odd seeds run where the fitted differences are most wrong, and even seeds
    where they are least wrong, which leaves a lucky error in place.
    """
    arms = {"kind": "finite", "points": np.linspace(-1, 1, 5)[:, None], "features": "quadratic"}
    space = space_of(pm.load_problem({"epsilon": 1, "arms": arms}))
    rows, sequence = space.of_settings(arms["points"]), ConfidenceSequence(space, whole=False)
    rng = np.random.default_rng([seed, 2])
    theta, chosen, noise = 10 * rng.standard_normal(3), [0, 2, 4, 1], rng.standard_normal(rounds)
    for n in range(len(chosen), rounds):
        model = rows[chosen]
        fitted, squares = np.linalg.lstsq(model, model @ theta + noise[:n])[:2]
        root = np.linalg.inv(np.linalg.cholesky(model.T @ model))
        noise_sd, dof = (1.0, math.inf) if knows_noise else (math.sqrt(squares[0] / (n - 3)), n - 3)
        sets = sequence.at(root, noise_sd, dof, DELTA)
        if np.any(sets.precisions @ (sets.axes @ (fitted - theta)) ** 2 >= sets.sizes):
            return True
        errors = np.abs((rows - rows.mean(axis=0)) @ (fitted - theta))
        chosen.append(int(np.argmax(errors) if seed % 2 else np.argmin(errors)))
    return False


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each rule on each near tie, or on a user's problem, with σ known and estimated."""
    runs, checks, rates = bench.size(FULL_RUNS, 6), [], {}
    # At full size the limit is δ itself. A small sample exceeds δ by chance, up to this quantile.
    limit = bench.size(DELTA, binom.ppf(0.999, runs, DELTA) / runs)
    subjects = near_ties(bench)
    if problem is not None:
        problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 10.0)
        subjects = {"the problem": problems.varied(problem, prior="flat")}
    batches = [range(k, min(k + _BATCH, runs)) for k in range(0, runs, _BATCH)]
    for known in (True, False):
        noise, rounds = f"σ {'known' if known else 'estimated'}", bench.size(300, 50)
        for name, subject in subjects.items():
            outcomes = np.concatenate(bench.map(partial(experiments, subject, known), batches))
            times, wrong = outcomes[..., 0], outcomes[..., 1].sum(axis=0)
            rates[f"{name}, {noise}"] = wrong
            for rule, median, count in zip(RULES, np.median(times, axis=0), wrong, strict=True):
                claim = f"{name}, {noise}, {rule} (median {median:g} runs): wrong of {runs:,}"
                checks.append(at_most(claim, count / runs, limit, ".1%"))
            checks.append(
                at_least(f"{name}, {noise}: stopped", np.isfinite(times).mean(), 0.99, ".1%")
            )
        share = 1 - np.mean(bench.map(partial(missed, known, rounds), range(runs)))
        claim = f"ellipsoids, {noise}: hold θ through {rounds} rounds, of {runs:,}"
        checks.append(at_least(claim, share, 1 - limit, ".1%"))
    _draw(bench, rates, runs)
    return checks


def _draw(bench: Bench, rates: dict[str, np.ndarray], runs: int) -> None:
    figure, (axes,) = drawing.panels("Near ties", [("wrong stops, %", "", "With 95% intervals")])
    figure.set_size_inches(8, 1.5 + 0.35 * len(rates))
    for k, (rule, colour) in enumerate(zip(RULES, drawing.COLOURS, strict=False)):
        for row, wrong in enumerate(rates.values()):
            place = row + (k - 1) / 4
            interval = 100 * np.array(binomtest(int(wrong[k]), runs).proportion_ci())
            axes.plot(interval, [place, place], color=colour)
            axes.plot(100 * wrong[k] / runs, place, "o", color=colour, label=rule, markersize=4)
    axes.axvline(100 * DELTA, label="δ", **drawing.THEORY)
    axes.set_yticks(range(len(rates)), list(rates))
    axes.invert_yaxis()
    style.legend(figure)
    bench.save(figure, "ties")


if __name__ == "__main__":
    sys.exit(main({"ties": validate}))
