"""Fitting the rate of a power law."""

import numpy as np

from pmca_sdp.problem.arrays import Array


def decay_rate(sizes: Array, errors: Array, start: float = 0.0) -> float:
    """The p of the least-squares fit errors ≈ c·sizes^−p, over the sizes from `start` on.

    It is NaN if an error there is not finite. An error of zero counts as one at rounding level.
    """
    used = sizes >= start
    if not np.isfinite(errors[used]).all():
        return float("nan")
    logs = np.log(np.maximum(errors[used], 1e-16))
    return -float(np.polyfit(np.log(sizes[used]), logs, 1)[0])
