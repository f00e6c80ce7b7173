"""The default stop on two close arms, in plain NumPy. It shares no code with the package."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, stdtr


def alternate(
    noise_sd: float, delta: float, runs: int, *, knows_noise: bool = True, tilted: bool = False
) -> tuple[NDArray[np.int64], float]:
    """So many experiments' runs beyond the rank at the stop, and the chance of a wrong stop.

    Two arms 1.01 apart are run in turn, with ε = 1. A hopeless arm takes one run and one
    coefficient, so any number of them would change nothing here.

    `tilted` measures rare errors by importance sampling. The noise then favours the worse arm by
    one of several drifts, and each wrong stop weighs its likelihood ratio.
    """
    rng, truth, favour = np.random.default_rng(0), np.array([1.01, 0.0]), np.array([-1.0, 1.0])
    drifts = np.geomspace(0.5, 6 * noise_sd, 25) if tilted else np.zeros(1)
    centres = truth + np.outer(np.resize(drifts, runs), favour)
    means = centres + noise_sd * rng.standard_normal((runs, 2))
    counts, squares = np.ones(2), np.zeros(runs)
    times: list[int] = []
    looks, wrong, rarer = 0, 0.0, np.sqrt(max(1.0, np.log(delta) / np.log(0.05)))
    while len(means):
        arm, looks = looks % 2, looks + 1
        surprise = centres[:, arm] + noise_sd * rng.standard_normal(len(means)) - means[:, arm]
        counts[arm] += 1
        means[:, arm] += surprise / counts[arm]
        squares += surprise**2 * (1 - 1 / counts[arm])
        if looks < 5:
            continue
        lead = (1 + np.abs(means[:, 0] - means[:, 1])) / np.sqrt(np.sum(1 / counts))
        if knows_noise:
            chance = ndtr(-lead / noise_sd)
        else:
            chance = stdtr(looks, -lead / np.sqrt(squares / looks))
        if (stops := chance < 2 * delta / (1 + np.log(looks)) ** 3 / rarer).any():
            if len(misled := means[stops & (means[:, 1] > means[:, 0])]):
                sums = (misled - truth) @ (counts * favour)
                logs = (np.outer(sums, drifts) - counts.sum() * drifts**2 / 2) / noise_sd**2
                wrong += len(drifts) * float(np.exp(-logsumexp(logs, axis=1)).sum())
            times += [looks] * int(stops.sum())
            means, squares, centres = means[~stops], squares[~stops], centres[~stops]
    return np.array(times), wrong / runs
