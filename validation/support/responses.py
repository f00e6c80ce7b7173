"""Responses on [−1, 1]ᵈ that a quadratic does not fit, and a few that it does. Each has σ = 1."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from pmca_sdp.problem.arrays import Array
from validation.support.surfaces import Truth


class Case(NamedTuple):
    """The `mean` takes a setting in each row."""

    dim: int
    epsilon: float
    mean: Callable[[Array], Array]


def intermediate(first: Array, second: Array, time: Array) -> Array:
    """The yield of B, in percent, when A turns into B and B into C at these rates."""
    return np.asarray(
        100 * first * (np.exp(-first * time) - np.exp(-second * time)) / (second - first)
    )


def ridge(x: Array) -> Array:
    """That over 80 K and 5 to 120 minutes, with activation energies of 60 and 90 kJ/mol."""
    colder = (1 / (373.15 + 40 * x[:, 0]) - 1 / 373.15) / 8.314e-3
    return intermediate(
        0.05 / np.exp(60 * colder), 0.01 / np.exp(90 * colder), 62.5 + 57.5 * x[:, 1]
    )


def arrhenius(x: Array) -> Array:
    """The same with other constants, over 5 to 65 minutes."""
    colder = 1000 / (370 + 40 * x[:, 0]) - 1000 / 370
    return intermediate(0.08 / np.exp(7 * colder), 0.012 / np.exp(10 * colder), 35 + 30 * x[:, 1])


def distance(x: Array, centre: list[float], weights: list[float] | float = 1.0) -> Array:
    """The weighted squared distance from a centre."""
    return np.asarray(np.sum(np.multiply(weights, (x - centre) ** 2), axis=1))


def hartmann(x: Array) -> Array:
    """Hartmann's function of three variables (Dixon and Szegő, 1978), times −10."""
    peaks = (
        (10, [0.3689, 0.1170, 0.2673], [3, 10, 30]),
        (12, [0.4699, 0.4387, 0.7470], [0.1, 10, 35]),
        (30, [0.1091, 0.8732, 0.5547], [3, 10, 30]),
        (32, [0.0381, 0.5743, 0.8828], [0.1, 10, 35]),
    )
    return np.asarray(sum(top * np.exp(-distance((x + 1) / 2, *rest)) for top, *rest in peaks))


def wave(x: Array, k: int = 0) -> Array:
    """A cubic that vanishes on three levels."""
    return np.asarray(x[:, k] ** 3 - x[:, k])


@cache
def peak(dim: int) -> Truth:
    """A quadratic with its top inside the cube."""
    return Truth(dim, "peak", np.random.default_rng(dim))


bowl = partial(distance, centre=[0.2, -0.3], weights=[3.0, 2.0])

#: The responses on which the method was first tried.
USUAL = {
    "quadratic": Case(2, 0.5, lambda x: 80 - bowl(x) + x[:, 0] * x[:, 1]),
    "cubic": Case(2, 0.5, lambda x: 80 - bowl(x) + 4 * wave(x)),
    "mild-cubic": Case(2, 0.5, lambda x: 80 - distance(x, [0, 0], [2, 3]) + 2 * wave(x)),
    "ridge": Case(2, 1, ridge),
    "arrhenius": Case(2, 1, arrhenius),
    "bump": Case(2, 1, lambda x: 30 + 50 * np.exp(-distance(x, [-0.45, 0.35], 1 / 0.6))),
    "logarithm": Case(
        2, 1, lambda x: 80 - 10 * np.log10((x[:, 0] + 1.004) / 0.12) ** 2 - 4 * x[:, 1] ** 2
    ),
    "two-bumps": Case(
        2,
        1,
        lambda x: (
            20 * np.exp(-distance(x, [-0.5, -0.5], 1 / 0.3))
            + 21.05 * np.exp(-distance(x, [0.5, 0.5], 1 / 0.12))
        ),
    ),
    "hartmann": Case(3, 1, hartmann),
}
#: Others, in more factors.
WIDER = {
    "a plateau in 3": Case(
        3,
        1,
        lambda x: 40 * np.tanh(2 + 2 * x[:, 0] + x[:, 1]) - distance(x, [0, 0, 0.3], [4, 3, 5]),
    ),
    "a cubic in 4": Case(4, 0.5, lambda x: peak(4)(x) + 3 * wave(x) + 2 * x[:, 1] ** 2 * x[:, 2]),
    "a ridge in 4": Case(4, 1, lambda x: ridge(x) - 3 * (x[:, 2] - 0.3) ** 2 + 2 * x[:, 3]),
    "a Lorentzian in 4": Case(
        4, 1, lambda x: 60 / (1 + distance(x, [-0.5, 0.5, 0.3, -0.2], [1.2, 0.6, 0.25, 0.06]))
    ),
    "a bump in 5": Case(
        5,
        1,
        lambda x: (
            30 + 30 * np.exp(-distance(x, [0.4, -0.3, 0.2, 0, -0.5], [1, 0.7, 0.5, 0.2, 0.1]))
        ),
    ),
    "a cubic in 6": Case(6, 0.5, lambda x: peak(6)(x) + 4 * wave(x)),
}
QUADRATICS = {f"a quadratic in {dim}": Case(dim, 0.5, peak(dim)) for dim in (3, 6)}
CASES = USUAL | WIDER | QUADRATICS


@cache
def best_of(name: str) -> float:
    """A response's maximum, by polishing the best of many random settings."""
    dim, _, mean = CASES[name]
    settings = np.random.default_rng(0).uniform(-1.1, 1.1, (200_000, dim)).clip(-1, 1)
    starts = settings[np.argsort(-mean(settings))[:10]]
    tops = (
        minimize(lambda x: -mean(x[None])[0], start, bounds=[(-1, 1)] * dim) for start in starts
    )
    return max(-float(top.fun) for top in tops)
