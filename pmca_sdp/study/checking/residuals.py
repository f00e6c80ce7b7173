"""Tests of a fit's residuals. Each gives the p-value of the model as stated."""

import math

import numpy as np

from pmca_sdp.models.layout import Layout
from pmca_sdp.models.regression import Regression
from pmca_sdp.numerics.decomposition import squared_lengths, without
from pmca_sdp.numerics.tails import beyond_ball
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.tolerances import NO_SCATTER


def replicates(layout: Layout, by_block: bool = True) -> Indices:
    """A label for each run, which those at one setting share; by default, within one block."""
    places = np.column_stack([layout.settings, layout.blocks * by_block])
    return np.unique(places, axis=0, return_inverse=True)[1].ravel()


def pure_error(fit: Regression) -> tuple[float, int]:
    """The sum of squares within replicates, and its degrees of freedom."""
    groups = replicates(fit.layout)
    means = np.bincount(groups, fit.residuals) / np.bincount(groups)
    return float(np.sum((fit.residuals - means[groups]) ** 2)), len(groups) - len(means)


def pure_error_p(fit: Regression) -> float:
    """The classical test of lack of fit, against the scatter of replicates."""
    pure, dof = pure_error(fit)
    # Replicates that agree exactly show a coarse gauge, and say nothing of the noise.
    return 1.0 if pure <= NO_SCATTER * fit.squares else f_test(fit, pure, fit.spare - dof)


def added_p(fit: Regression, terms: Array) -> float:
    """The test of adding these columns to the model."""
    vectors, values, _ = np.linalg.svd(_beyond(fit, terms), full_matrices=False)
    new = vectors[:, values > 1e-7]
    return f_test(fit, float(np.sum(without(new, fit.residuals) ** 2)), new.shape[1], new)


def drops(fit: Regression, terms: Array) -> Array:
    """How much of the residuals' sum of squares each column would explain, if added alone."""
    new = _beyond(fit, terms)
    sizes = squared_lengths(new.T)
    return np.asarray(np.where(sizes > 1e-14, (fit.residuals @ new) ** 2, 0.0) / (sizes + 1e-300))


def best_single_p(fit: Regression, terms: Array) -> float:
    """The test of adding the best of these columns, with Bonferroni's allowance for the choice."""
    explained = drops(fit, terms)
    if not explained.any():
        return 1.0
    best = _beyond(fit, terms[:, [explained.argmax()]])
    chance = f_test(fit, fit.squares - float(explained.max()), 1, best)
    if fit.given_noise is not None and not fit.link.counts:
        statistic = min(math.sqrt(explained.max()) / fit.given_noise, 1e100)
        chance = float(beyond_ball(np.asarray(statistic), 1, float(fit.freedom(best, math.inf)[0])))
    return min(1.0, np.count_nonzero(explained) * chance)


def misses(fit: Regression) -> Array:
    """How far each response is from what the other runs predict; 0 where they say nothing."""
    return np.where(fit.free > 1e-8, fit.deviations / np.maximum(fit.free, 1e-8), 0.0)


def oddest(fit: Regression) -> tuple[int, float]:
    """The run with the largest deleted residual, and its p-value among so many runs."""
    explained = np.where(fit.free > 1e-8, fit.residuals**2 / np.maximum(fit.free, 1e-8), 0.0)
    if fit.link.counts:
        # A rare count has a huge residual, and its deviance says better how rare it is.
        explained = np.minimum(explained, fit.deviances / np.maximum(fit.free, 1e-8))
    worst = int(np.argmax(explained))
    return worst, len(explained) * f_test(fit, fit.squares - float(explained[worst]), 1)


def f_test(fit: Regression, left: float, added: int, directions: Array | None = None) -> float:
    """The chance that `added` useless terms bring the sum of squared residuals down to `left`.

    With random blocks, the `directions` of those terms may have fewer degrees of freedom.
    """
    dof = fit.spare - added
    if added < 1 or dof < 1:
        return 1.0
    if left <= 1e-12 * fit.squares:
        # Rounded responses can leave exactly nothing by chance, as when two replicates agree.
        # Those may differ by half a step, which is at most the finest between the responses.
        steps = np.diff(np.unique(fit.responses)) / fit.noise.max()
        left = float(steps.min()) ** 2 / 8 if len(steps) else 0.0
    explained = max(fit.squares - left, 0.0)
    # A count's dispersion is at least 1.
    variance = max(left / dof, 1.0 if fit.link.counts else 1e-300)
    fewest = dof if directions is None else float(fit.freedom(directions, dof).min())
    return float(beyond_ball(np.asarray(math.sqrt(explained) / math.sqrt(variance)), added, fewest))


def shown_p(chance: float) -> str:
    """A p-value for a message."""
    return "p < 1e-12" if chance < 1e-12 else f"p = {chance:.2g}"


def _beyond(fit: Regression, terms: Array) -> Array:
    """What the model leaves of each column, once that has length 1."""
    terms = fit.weighted(terms)
    return without(fit.basis, terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-300))
