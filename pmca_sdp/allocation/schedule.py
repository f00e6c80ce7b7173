"""Whole runs for a solved problem: settings that people can dial, with a certified efficiency."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.allocation.certificate import inverse_root
from pmca_sdp.allocation.checking import Checker
from pmca_sdp.allocation.evaluation import evaluate_against
from pmca_sdp.allocation.instance import Instance
from pmca_sdp.allocation.runs import count_runs
from pmca_sdp.formats.results import Result
from pmca_sdp.model.arrays import Array, Indices, frozen
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.problem import Problem
from pmca_sdp.model.results import Evaluation
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.finite import Finite
from pmca_sdp.oracles.geometry import Geometry
from pmca_sdp.oracles.space import space_of
from pmca_sdp.oracles.threads import one_thread_if_small

# Shortening the settings' digits may raise Γ* by this share.
_SHORTENING_LOSS = 1e-3
_MOST_DIGITS = 15
# Up to this many variables, every way to round a setting up or down is tried.
_FEW_VARIABLES = 8


@dataclass(frozen=True, eq=False)
class Schedule:
    """Distinct settings, the number of runs at each, and the certified Γ* of those runs."""

    points: Array
    counts: Indices
    score: Evaluation


def check_enough(problem: Problem, count: int) -> None:
    """Refuse a number of runs that is too small for a finite Γ*, where that needs no solve.

    If the arms are the targets, runs that span the arms' differences span the arms themselves, so
    it takes as many as the features' rank.
    """
    if problem.targets is problem.arms and count < (rank := space_of(problem).rank):
        raise InputError(
            f"runs: {count} cannot tell ζ from every challenger, so Γ* is infinite; "
            f"the least number that can is {rank}"
        )


def schedule(result: Result, count: int, settings: Settings) -> Schedule:
    """Round a result's design to `count` runs. Raises if they are too few for a finite Γ*."""
    problem = result.problem
    check_enough(problem, count)
    with one_thread_if_small(problem.arms):
        instance = Checker.of(problem, settings).instance(result.zeta)
        hard = instance.targets.geometry.locate(result.witnesses[0].challengers)[0]
        design = instance.arms.geometry.locate(result.points)[0], result.weights, hard

        def attempt(runs: int) -> Schedule:
            points, counts = count_runs(instance, design, runs, settings.share(0.5))
            shown, counts = _merged(_shortened(instance, points, counts, hard, settings), counts)
            score = evaluate_against(result, shown, counts / runs, settings)
            return Schedule(frozen(shown), counts, score)

        found, rank = attempt(count), len(instance.arms.matrix)
        if count >= rank or instance.floor <= 0 or math.isfinite(found.score.upper):
            return found
        # Separate targets may need fewer runs than the rank, but how few is a hard question.
        fails, works = count, rank
        while works - fails > 1 and not settings.expired:
            middle = (fails + works) // 2
            finite = math.isfinite(attempt(middle).score.upper)
            fails, works = (fails, middle) if finite else (middle, works)
    raise InputError(
        f"runs: found no way for {count} to tell ζ from every challenger, so Γ* is infinite; "
        f"the least number found that can is {works}"
    )


def clean_settings(geometry: Geometry, points: Array, digits: int = 3) -> Array:
    """A setting in the set near each point u, with few decimals.

    Each variable is rounded to `digits` digits of its half-range, or to as many more as keep the
    setting in the set. On a curved surface that is nearly all of them. Listed points stay as given.
    """
    settings = geometry.to_user(points)
    if isinstance(geometry, Finite):
        return settings
    frame = geometry.frame
    fixed = frame.widths <= 4 * frame.drift
    sizes = np.where(fixed, 1e-9 * np.abs(frame.origin) + 1e3 * frame.drift, frame.widths)
    leading = np.floor(np.log10(np.where(sizes > 0, sizes, 1.0)) + 1e-9).astype(int)
    # A solver's near-zeros go first, since on a curved surface the rounding would keep them.
    zeroed = np.where(np.abs(settings) < 10.0 ** (leading - digits) / 2, 0.0, settings)
    located, distances = geometry.locate(zeroed)
    near = distances < 10.0 ** (1 - digits)
    settings[near] = geometry.to_user(located[near])
    inward, pending = settings.mean(axis=0), np.arange(len(settings))
    for kept in range(digits, _MOST_DIGITS + 1):
        options = _roundings(settings[pending], inward, kept - leading)
        distances = geometry.locate(options.reshape(-1, len(sizes)))[1].reshape(len(pending), -1)
        moves = np.linalg.norm((options - settings[pending, None]) / 10.0**leading, axis=2)
        moves[distances > geometry.tolerance / 2] = np.inf
        done = np.isfinite(moves.min(axis=1))
        settings[pending[done]] = options[done, moves[done].argmin(axis=1)]
        if not len(pending := pending[~done]):
            break
    return settings + 0.0


def _roundings(settings: Array, inward: Array, decimals: Indices) -> Array:
    """Ways to round each setting, as an array indexed by setting, way and variable."""
    scale = 10.0 ** np.abs(decimals)
    scaled = np.where(decimals >= 0, settings * scale, settings / scale)[:, None]
    down, up = np.floor(scaled + 1e-6), np.ceil(scaled - 1e-6)
    if len(decimals) <= _FEW_VARIABLES:
        ways = np.where(list(itertools.product((False, True), repeat=len(decimals))), up, down)
    else:
        # Rounding the running total keeps the sum, which a mixture needs.
        summing = np.diff(np.round(np.cumsum(scaled, axis=2)), axis=2, prepend=0.0)
        towards = np.where((settings < inward)[:, None], up, down)
        ways = np.concatenate([np.round(scaled), towards, summing], axis=1)
    # Dividing a whole number by a power of ten gives the float that prints as that decimal.
    return np.where(decimals >= 0, ways / scale, ways * scale)


def _shortened(
    instance: Instance, points: Array, counts: Indices, challengers: Array, settings: Settings
) -> Array:
    """The runs' settings, with the fewest digits that cost next to nothing."""
    geometry, targets = instance.arms.geometry, instance.targets
    if isinstance(geometry, Finite) or instance.floor <= 0 or targets.geometry.dim == 0:
        return clean_settings(geometry, points)

    def worst(runs: Array) -> float:
        rows, null = inverse_root(instance.information(runs, counts / counts.sum()))
        score = instance.score(np.vstack([rows, 1e7 * null]))
        starts = np.vstack([challengers, instance.zeta])
        return float(score(targets.geometry.peaks(score, starts, settings)).max())

    ceiling = worst(points) * (1 + _SHORTENING_LOSS)
    for digits in (2, 3, 5, 8):
        shown = clean_settings(geometry, points, digits)
        if worst(geometry.locate(shown)[0]) <= ceiling:
            return shown
    return clean_settings(geometry, points, 12)


def _merged(settings: Array, counts: Indices) -> tuple[Array, Indices]:
    """Equal settings as one, with the most runs first."""
    unique, labels = np.unique(settings, axis=0, return_inverse=True)
    totals = np.bincount(labels.ravel(), counts).astype(np.intp)
    order = np.argsort(-totals, kind="stable")
    return unique[order], totals[order]
