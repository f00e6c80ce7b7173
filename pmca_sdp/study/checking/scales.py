"""Whether a response that is taken as Gaussian calls for a logarithm, or is a count.

Its noise then grows with its mean, and no other terms would mend that.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from pmca_sdp.formats.wording import shorten
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.tolerances import SPARE_RUNS

#: The keys that declare a link, in a form that can be hashed.
LinkKeys = tuple[tuple[str, str], ...]

_LOG, _POISSON, _BINOMIAL = (
    (("transform", "log"),),
    (("family", "poisson"),),
    (("family", "binomial"),),
)
# Another link must raise the log likelihood by so much.
_BETTER = 3.0
# Over a narrower span of the responses, their logarithm is all but a straight line.
_LEAST_SPAN = 2.0
# Counts are told from measurements that were rounded by coming this near to zero.
_FEW = 5


@lru_cache(maxsize=4)
def better_link(fit: Fit) -> LinkKeys | None:
    """The keys of a link that describes a fit's results clearly better, if there is one."""
    told = fit.told
    if (
        fit.link.bends
        or fit.spare < SPARE_RUNS
        or not fit.has_residuals
        or told.min() < 0
        or fit.out_of_time
    ):
        return None
    if np.isin(told, (0, 1)).all():
        return _BINOMIAL
    counted = not np.any(told % 1) and told.min() <= _FEW
    if counted and (other := _refitted(fit, _POISSON)) is not None:
        means = other.link.mean(other.responses - other.deviations)
        poisson = float(np.sum(xlogy(told, means) - means - gammaln(told + 1)))
        gaussian = -len(told) / 2 * math.log(2 * math.pi * math.e * fit.squares / len(told))
        if poisson > gaussian + _BETTER or (
            told.min() == 0 and np.min(fit.responses - fit.deviations) < 0
        ):
            return _POISSON
    if told.min() <= 0 or told.max() < _LEAST_SPAN * told.min() or math.isinf(fit.belief.dof):
        return None
    other = _refitted(fit, _LOG)
    if other is None or other.average is None or fit.average is None:
        return None
    # The Jacobian of the logarithm, for as many contrasts as there are (Box and Cox, 1964).
    gain = other.average.log_evidence - fit.spare * np.log(told).mean() - fit.average.log_evidence
    # A smooth surface may merely be simpler in the logarithm, which is no reason to change.
    return _LOG if gain > _BETTER and (other.smooth is None or _fans_out(fit)) else None


def _fans_out(fit: Fit) -> bool:
    """Whether the residuals are likelier with a noise in proportion to the mean."""
    left, means = fit.flexed, np.maximum(fit.fitted, fit.told.min())
    kept = left.free > 0.05
    squares, logs = left.residuals[kept] ** 2 / left.free[kept], np.log(means[kept])
    if not squares.any():
        return False
    even, growing = (
        np.log(np.mean(squares / np.exp(2 * k * (logs - logs.mean())))) for k in (0, 1)
    )
    return bool(len(squares) / 2 * (even - growing) > 1)


def in_words(fit: Fit, keys: LinkKeys) -> str:
    """Those keys as advice."""
    ((key, value),) = keys
    return f'`{key} = "{value}"`' + f" in the limit `{shorten(fit.name)}`" * (fit.limit is not None)


@lru_cache(maxsize=8)
def relinked(surface: Surface, name: str, keys: LinkKeys) -> Surface | None:
    """The surface on which one response has those keys, unless its problem cannot."""
    problem = surface.problem
    changes: dict[str, Any] = {"noise_sd": None, "theta": None, "reward": None, **dict(keys)}
    if name in problem.limits:
        tables = problem._table["limits"]
        changes = {"limits": {**tables, name: tables[name] | changes}}
    try:
        return Surface(problem.replace(**changes, prior=None, stopping=None), surface.options)
    except InputError:
        return None


def _refitted(fit: Fit, keys: LinkKeys) -> Fit | None:
    if (surface := relinked(fit.surface, fit.name, keys)) is None:
        return None
    layout = Layout(fit.layout.settings, fit.layout.blocks)
    return Fit(surface, layout, fit.name, fit.told, fit.options, fit.nuisance)
