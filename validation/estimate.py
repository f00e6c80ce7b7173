"""The estimate of the error probability, and the shortfall, against plain Monte Carlo.

The plain method fits the runs in NumPy, draws θ from the posterior, and finds each draw's best
setting exactly: over a cube's faces, by a norm on a sphere, or by a scan of a list.
"""

import itertools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.inference.chance import PRECISION
from pmca_sdp.inference.evidence import log_one_challenger
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem, goal_sign, true_reward
from validation.support import drawing, problems, surfaces
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_most

# Runs go on until the worst challenger wins with less than this chance. Plain draws then still meet
# errors, and the estimate's own luck has no say in which data it is tried on.
_CHANCE, DELTA = 0.02, 0.05


@dataclass(frozen=True)
class Case:
    """A problem with its response, features of its own, and the best response for rows of θ."""

    name: str
    problem: Problem
    response: Callable[[Array], Array]
    features: Callable[[Array], Array]
    best: Callable[[Array], Array]


def cube(dim: int, seed: int) -> Case:
    """One of the study benchmark's surfaces."""
    pairs = list(itertools.combinations_with_replacement(range(dim), 2))

    def features(x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), x, *(x[:, i] * x[:, j] for i, j in pairs)])

    def best(thetas: Array) -> Array:
        squares = np.zeros((len(thetas), dim, dim))
        squares[:, *np.transpose(pairs)] = thetas[:, dim + 1 :] / 2
        return thetas[:, 0] + surfaces.cube_maxima(squares + squares.mT, thetas[:, 1 : dim + 1])

    truth = surfaces.Truth(dim, surfaces.SHAPES[seed % 4], np.random.default_rng([dim, seed]))
    return Case("cubes", surfaces.box(dim).problem, truth, features, best)


def sphere(dim: int, seed: int) -> Case:
    """A linear response on the unit sphere."""
    problem = pm.load_problem({"epsilon": 0.1, "arms": {"kind": "sphere", "dim": dim}})
    best = partial(np.linalg.norm, axis=1)
    return Case("spheres", problem, lambda x: 2 * x[..., 0], np.asarray, best)


def listed(count: int, seed: int) -> Case:
    """A linear response on random arms in five dimensions."""
    points = np.random.default_rng(seed).standard_normal((count, 5))
    problem = pm.load_problem({"epsilon": 0.1, "arms": {"kind": "finite", "points": points}})
    return Case("lists", problem, lambda x: x[..., 0] / 3, np.asarray, partial(_scan, points))


def own(problem: Problem, seed: int) -> Case:
    """A user's problem in units of its σ, with a dense grid for the best."""
    reward, space, noise_sd = true_reward(problem), space_of(problem), problem.noise_sd or 1.0
    geometry, sign = space.targets.geometry, goal_sign(problem)
    grid = space.targets(geometry.grid(space.targets.degree, 2000, np.random.default_rng(0)))
    changes = {"epsilon": problem.epsilon / noise_sd, "prior": "flat", "goal": "maximize"}
    return Case(
        "the problem",
        problems.varied(problem, **changes, recommendation="greedy"),
        lambda x: sign * reward(x) / noise_sd,
        space.of_settings,
        partial(_scan, grid),
    )


def _scan(points: Array, thetas: Array) -> Array:
    return np.concatenate([(part @ points.T).max(axis=1) for part in np.array_split(thetas, 50)])


def compared(draws: int, task: tuple[Callable[[int], Case], int]) -> tuple[str, list[float]]:
    """The estimate, the plain one, their standard error, and the draws beyond the shortfall."""
    case, rng = task[0](task[1]), np.random.default_rng([task[1], 3])
    known, settings, responses = task[1] % 2 == 0, [], []
    learner = pm.Learner(case.problem.replace(noise_sd=1.0 if known else None), policy="greedy")

    def log_error() -> float:
        known = learner.state.whitened
        return log_one_challenger(known.belief, known.found_gamma)

    while not settings or log_error() > math.log(_CHANCE):
        for _ in range(max(len(settings) // 4, space_of(case.problem).rank + 5)):
            settings.append(learner.ask())
            responses.append(float(case.response(settings[-1])) + rng.standard_normal())
            learner.tell(settings[-1], responses[-1])
    model = case.features(np.array(settings))
    fitted, squares = np.linalg.lstsq(model, np.array(responses))[:2]
    spread = (
        np.ones(draws)
        if known
        else np.sqrt(squares[0] / rng.chisquare(np.subtract(*model.shape), draws))
    )
    root = np.linalg.inv(np.linalg.cholesky(model.T @ model))
    thetas = fitted + spread[:, None] * (rng.standard_normal((draws, len(root))) @ root)
    regrets = case.best(thetas) - thetas @ case.features(learner.recommend()[None])[0]
    error, epsilon = learner.error_probability(), case.problem.epsilon
    noise = math.hypot(
        error.standard_error, math.sqrt(error.estimate * (1 - error.estimate) / draws)
    )
    shortfall = learner.shortfall(DELTA)
    # No shortfall is right whenever the recommendation is beaten with a chance below δ.
    beyond = max(float(np.mean(regrets > shortfall + 1e-9)), DELTA * (shortfall == 0))
    return case.name, [error.estimate, float(np.mean(regrets > epsilon)), noise, beyond]


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Several data sets of each kind, half with σ estimated."""
    sizes = {cube: (1, 2, 3, 6), sphere: (3, 10), listed: (20, 500)}
    sizes, checks = bench.size(sizes, {cube: (2,), sphere: (3,), listed: (20,)}), []
    cases = [partial(kind, size) for kind, each in sizes.items() for size in each]
    if problem is not None:
        problem, checks = problems.within_reach(problem, problems.solved(problem).tau, 10.0)
        cases = [partial(own, problem)]
    tasks, draws = itertools.product(cases, range(bench.size(4, 2))), bench.size(20_000, 10_000)
    names, rows = zip(*bench.map(partial(compared, draws), tasks), strict=True)
    ours, plain, noise, beyond = np.transpose(rows)
    misses = np.abs(beyond - DELTA) / math.hypot(PRECISION * DELTA, math.sqrt(DELTA / draws))
    scores = (ours - plain) / np.maximum(noise, 1e-300)
    typical = math.sqrt(np.mean(scores**2))
    figure, (axes,) = drawing.panels("The chance of error", [("plain Monte Carlo", "estimate", "")])
    for name, colour in zip(dict.fromkeys(names), drawing.COLOURS, strict=False):
        kept = np.equal(names, name)
        axes.errorbar(plain[kept], ours[kept], 2 * noise[kept], fmt="o", color=colour, label=name)
    axes.axline((0, 0), slope=1, label="equal", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "estimate")
    return [
        *checks,
        at_most(
            f"difference in standard errors, of {len(ours)}: most", np.abs(scores).max(), 3.5, ".2f"
        ),
        at_most("the same: root mean square", typical, 1 + 2.5 / math.sqrt(len(ours)), ".2f"),
        at_most("chance of exceeding the shortfall, from δ: most", misses.max(), 3.5, ".2f"),
    ]


if __name__ == "__main__":
    sys.exit(main({"estimate": validate}))
