"""Between Optuna's distributions and parameters, and a problem's factors and settings."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.wording import within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor


def factor_keys(name: str, distribution: BaseDistribution) -> dict[str, Any]:
    """The keys of the factor that takes just this distribution's values."""
    if isinstance(distribution, CategoricalDistribution):
        return {"levels": _level_names(distribution)}
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        raise InputError(f"{name}: {distribution!r} is not a float, an integer or a choice")
    keys: dict[str, Any] = {"lower": distribution.low, "upper": distribution.high}
    # With more steps than a factor can have, it is continuous, and its settings are rounded.
    if (
        distribution.step
        and (distribution.high - distribution.low) / distribution.step < limits.LEVELS
    ):
        keys["step"] = distribution.step
    return keys | ({"scale": "log"} if distribution.log else {})


def to_parameter(factor: Factor, value: float, distribution: BaseDistribution) -> Any:
    """What `suggest` returns for a factor's value. Raises if the distribution lacks it."""
    if isinstance(distribution, CategoricalDistribution):
        for choice in distribution.choices:
            with suppress(InputError):
                if to_value(factor, choice, distribution) == value:
                    return choice
    elif factor.is_number and isinstance(distribution, FloatDistribution | IntDistribution):
        low, high, step = distribution.low, distribution.high, distribution.step
        nearest = low + step * round((value - low) / step) if step else value
        nearest = min(max(nearest, low), high)
        # A planned setting may be rounded, but only by what no fit would notice.
        if abs(nearest - value) <= 1e-6 * (high - low):
            # Three steps of 0.1 are 0.3.
            nearest = min(max(float(f"{nearest:.15g}"), low), high) if step else nearest
            return round(nearest) if isinstance(distribution, IntDistribution) else nearest
    raise InputError(
        f"{factor.name}: the problem allows {factor.shown(value)!r}, but the objective suggests "
        f"from {distribution!r}; give the factor the same range, step or levels"
    )


def to_value(factor: Factor, parameter: Any, distribution: BaseDistribution) -> float:
    """A trial's parameter as the factor's value, which for a text level is its index."""
    with within(factor.name):
        if factor.is_number:
            return values.number(parameter, "its value")
        name = str(parameter)
        if isinstance(distribution, CategoricalDistribution):
            name = _level_names(distribution)[int(distribution.to_internal_repr(parameter))]
        return float(values.level(factor, name))


def varying(distributions: Mapping[str, BaseDistribution]) -> dict[str, BaseDistribution]:
    """Those with more than one value, in the order of their names."""
    return {name: each for name, each in sorted(distributions.items()) if not each.single()}


def _level_names(distribution: CategoricalDistribution) -> list[str]:
    """The choices as text. Where that would not tell them apart, each also has its position."""
    names = [str(choice) for choice in distribution.choices]
    looks = [
        look for name in names for look in values.as_saved(name) or [values.folded_level(name)]
    ]
    if all(name.strip() and name.isprintable() for name in names) and len(set(looks)) == len(looks):
        return names
    return [f"{k}: {choice!r}" for k, choice in enumerate(distribution.choices)]
