"""How some studies ended, and whether that keeps their promise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from validation.support.checks import Check, at_least, at_most, reported
from validation.support.surfaces import DELTA

_MANY = 200


class Outcome(NamedTuple):
    """How one study ended."""

    stopped: bool
    wrong: bool
    runs: int
    smooth: bool


def judged(name: str, outcomes: Sequence[Outcome], stopping: float = 0.95) -> list[Check]:
    """Fewer than 200 studies may exceed δ by chance, up to a quantile."""
    count, (stopped, wrong, runs, smooth) = len(outcomes), np.transpose(outcomes)
    limit = DELTA if count >= _MANY else binom.ppf(0.99, count, DELTA) / count
    return [
        at_most(f"{name}: wrong stops, of {count}", wrong.mean(), limit, ".1%"),
        at_least("  stopped", stopped.mean(), stopping, ".1%"),
        reported(f"  smooth at the end in {smooth.mean():.0%}", f"median {np.median(runs):g} runs"),
    ]
