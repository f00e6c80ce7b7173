"""The default stop on two close arms, in plain NumPy. It shares no code with the package."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtri, stdtrit

TRUTH, FAVOUR = np.array([1.01, 0.0]), np.array([-1.0, 1.0])


def alternate(
    noise_sd: float, delta: float, runs: int, *, knows_noise: bool = True, tilted: bool = False
) -> tuple[NDArray[np.int64], float]:
    """So many experiments' runs beyond the rank at the stop, and the chance of a wrong stop.

    Two arms 1.01 apart are run in turn, with ε = 1. A hopeless arm takes one run and one
    coefficient, so any number of them would change nothing here.

    `tilted` measures rare errors by importance sampling. Each experiment then follows one of the
    `_tilts`, and a wrong stop weighs its likelihood ratio against their mixture.
    """
    rng = np.random.default_rng(0)
    tilts = _tilts(noise_sd, knows_noise) if tilted else np.array([[0.0, 0.0, 1.0]])
    drifts, spreads, scales = np.resize(tilts, (runs, 3)).T
    centres, sizes = TRUTH + np.outer(drifts, FAVOUR), noise_sd * scales
    if spreads.any():
        centres += noise_sd * spreads[:, None] * rng.standard_normal((runs, 2))
    means = centres + sizes[:, None] * rng.standard_normal((runs, 2))
    counts, squares = np.ones(2), np.zeros(runs)
    times: list[int] = []
    looks, wrong, rarer = 0, 0.0, np.sqrt(max(1.0, np.log(delta) / np.log(0.05)))
    while len(means):
        arm, looks = looks % 2, looks + 1
        surprise = centres[:, arm] + sizes * rng.standard_normal(len(means)) - means[:, arm]
        counts[arm] += 1
        means[:, arm] += surprise / counts[arm]
        squares += surprise**2 * (1 - 1 / counts[arm])
        if looks < 5:
            continue
        limit = 2 * delta / (1 + np.log(looks)) ** 3 / rarer
        lead = (1 + np.abs(means[:, 0] - means[:, 1])) / np.sqrt(np.sum(1 / counts))
        if knows_noise:
            stops = lead > -ndtri(limit) * noise_sd
        else:
            stops = lead > -stdtrit(looks, limit) * np.sqrt(squares / looks)
        if stops.any():
            if (misled := stops & (means[:, 1] > means[:, 0])).any():
                seen = means[misled] / noise_sd, squares[misled] / noise_sd**2, counts, noise_sd
                mixture = logsumexp(_log_densities(tilts, *seen), axis=1) - np.log(len(tilts))
                true = _log_densities(np.array([[0.0, 0.0, 1.0]]), *seen)[:, 0]
                wrong += float(np.exp(true - mixture).sum())
            times += [looks] * int(stops.sum())
            means, squares, centres, sizes = (a[~stops] for a in (means, squares, centres, sizes))
    return np.array(times), wrong / runs


def _tilts(noise_sd: float, knows_noise: bool) -> NDArray[np.float64]:
    """Rows of a drift towards the worse arm, a spread of the arms' means over σ, and a scale on σ.

    A drift misleads any rule. One that estimates σ is also misled by residuals that are too small.
    """
    drifts = np.geomspace(0.5, 6 * noise_sd, 25)
    if knows_noise:
        return np.array([(drift, 0.0, 1.0) for drift in drifts])
    rows = [(drift, 0.0, scale) for drift, scale in product(drifts, (1.0, 1.0, 0.85))]
    return np.array(rows + [(0.0, 0.7, scale) for scale in np.geomspace(1e-3, 0.8, 40)])


def _log_densities(
    tilts: NDArray[np.float64],
    means: NDArray[np.float64],
    squares: NDArray[np.float64],
    counts: NDArray[np.float64],
    noise_sd: float,
) -> NDArray[np.float64]:
    """The log density of each experiment under each tilt, but for a constant. Data are over σ."""
    drifts, spreads, scales = tilts.T
    variances = spreads[:, None] ** 2 + scales[:, None] ** 2 / counts
    misses = means[:, None] - (TRUTH + np.outer(drifts, FAVOUR)) / noise_sd
    of_means = np.sum(misses**2 / variances + np.log(variances), axis=-1)
    return -(of_means + squares[:, None] / scales**2) / 2 - (counts.sum() - 2) * np.log(scales)
