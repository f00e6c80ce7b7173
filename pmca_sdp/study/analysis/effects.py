"""Each factor's effect across its range, for a model with a mixture.

Scheffé's coefficients are the responses of pure components, which may lie far outside the region.
They say little about what a component does within it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pmca_sdp.models.fit import Fit
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.analysis.mixtures import Mixture, within_limits

_STEPS = 401


@dataclass(frozen=True)
class Effect:
    """The change in the fitted response as a factor goes from `start` to `end`.

    `half` is half the width of its 95% interval. `swing` is the highest response on the way less
    the lowest, which is the larger where the response peaks between the two.
    """

    label: str
    start: float | str
    end: float | str
    change: float
    half: float
    swing: float


def reference_setting(mixtures: Sequence[Mixture], best: Array) -> Array:
    """The central blend, with any other factors at their best."""
    setting = best.copy()
    for mixture in mixtures:
        setting[mixture.columns] = mixture.centre
    return setting


def effects(fit: Fit, mixtures: Sequence[Mixture], best: Array) -> Iterator[Effect]:
    """The effects from the reference setting, each as far as the region reaches."""
    surface, through = fit.surface, reference_setting(mixtures, best)
    factors, (low, high) = surface.problem.arms.factors, surface.extent
    for k, (factor, place) in enumerate(zip(factors, factors.places, strict=True)):
        i = place.start
        if factor.names:
            pairs = [[0.0, level] for level in range(1, len(factor.names))]
            paths = [factor.encode(np.array(pair)) for pair in pairs]
        else:
            paths = [np.linspace(low[i], high[i], _STEPS)[:, None]]
        for path in paths:
            line = np.tile(through, (len(path), 1))
            line[:, place] = path
            for mixture in (mixture for mixture in mixtures if i in mixture.columns):
                line = mixture.trace(through, i, path[:, 0])
            if len(line := line[within_limits(surface, line)]) > 1:
                fitted, ends = fit.predict(line), factors.decode(line[[0, -1]])[:, k]
                start, end = map(factor.shown, ends.tolist())
                change, half = float(fitted[-1] - fitted[0]), fit.difference(*line[[0, -1]])
                yield Effect(factor.label, start, end, change, half, float(np.ptp(fitted)))
