"""Shapes that the model lacks, and the runs that would show them. Settings here are encoded.

Three levels cannot tell x³ from x, so a good design for a quadratic is blind to a wrong one. Each
variable has probes: its next power, and its logarithm if it spans a decade on a linear scale.
"""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from pmca_sdp.models.kinds import model_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import column_basis, inverse_root, squared_lengths, without
from pmca_sdp.numerics.selection import reached
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.factors import Factor
from pmca_sdp.problem.problem import costs

MOST_TERMS = 300
_LARGE = 300
# A check run that also measures the model is worth this much more, on a logarithmic scale.
_EFFICIENCY = 0.25
_LEVELS = (-1.0, -0.5, 0.0, 0.5, 1.0)


@lru_cache(maxsize=8)
def shapes_of(surface: Surface) -> "Shapes":
    """The shapes for a surface, worked out once."""
    return Shapes(surface)


class Shapes:
    """A probe is scaled so that the model misses it by about 1, at its worst."""

    def __init__(self, surface: Surface) -> None:
        self.surface, arms = surface, surface.problem.arms
        self._model = model_of(surface)
        self.factors, self.terms, low, high = arms.factors, arms.terms, *surface.extent
        numbers = [i for i in range(arms.terms.dim) if i not in self.factors.choices]
        self._numbers = numbers = numbers if self.factors.separable else []
        pure = [monomial for monomial in self.terms.monomials if len(set(monomial)) == 1]
        self._powers = [1 + max((len(m) for m in pure if m[0] == i), default=0) for i in numbers]
        #: The variables that are positive and on a linear scale, and how many times they vary.
        self.spans = {
            i: high[i] / low[i]
            for factor, place in zip(self.factors, self.factors.places, strict=True)
            if (i := place.start) in numbers and type(factor) is Factor and low[i] > 0
        }
        self._logged = [i for i, span in self.spans.items() if span >= 10]
        points, settings = self._candidates
        if surface.space.rank > _LARGE:
            # The scales are rough, and each further row of a large model costs much.
            rows = np.linspace(0, len(points) - 1, 2 * surface.space.rank).astype(np.intp)
            points, settings = points[rows], settings[rows]
        model = np.column_stack([surface.space.arms(points), np.ones(len(settings))])
        missed = without(column_basis(model), self._raw(settings))
        scales = np.ptp(missed, axis=0) / 2
        # A power's worst miss may be at one odd arm of a list. A logarithm's is the point of it.
        typical = 1.5 * np.sqrt(np.mean(missed**2, axis=0))
        scales[: len(numbers)] = np.minimum(scales, typical)[: len(numbers)]
        self._kept = scales > 1e-3
        self._scales = scales[self._kept]
        # A run's noise includes that of its block.
        self._noise = float(np.median(surface.noise(settings))) * math.sqrt(1 + self._model.ratio)

    def __len__(self) -> int:
        return len(self._scales)

    def coded(self, settings: Array) -> Array:
        """Each variable from −1 to 1."""
        low, high = self.surface.extent
        return np.asarray((2 * settings - low - high) / self.surface.ranges)

    def logarithm(self, settings: Array, i: int) -> Array:
        """The logarithm of a positive variable, from −1 to 1."""
        low = self.surface.extent[0][i]
        logs = np.log(np.maximum(settings[:, i] / low, 0.1))
        return np.asarray(2 * logs / math.log(self.spans[i]) - 1)

    def probes(self, settings: Array) -> Array:
        """Each probe at each setting."""
        return np.asarray(self._raw(settings)[:, self._kept] / self._scales)

    def _raw(self, settings: Array) -> Array:
        logs = [self.logarithm(settings, i) for i in self._logged]
        # Over two decades, the lower half of the logarithm's range is a tenth of the variable's.
        logs += [
            np.maximum(1 - (2 * self.logarithm(settings, i) + 1) ** 2, 0.0)
            for i in self._logged
            if self.spans[i] >= 100
        ]
        return np.column_stack([self.coded(settings)[:, self._numbers] ** self._powers, *logs])

    @cached_property
    def further(self) -> Terms | None:
        """Every term up to one degree above the model's, unless they are too many."""
        terms = self.terms
        degree = terms.degree + (terms.degree == 1 or not terms.multilinear)
        # A list may lack terms of its own degree, so those are tried if the next are too many.
        degree -= math.comb(terms.dim + degree, degree) > MOST_TERMS
        few = math.comb(terms.dim + degree, degree) <= MOST_TERMS
        return Terms.complete(terms.dim, degree) if few else None

    def seen(self, layout: Layout) -> Array:
        """The sum of squares that each probe leaves at these runs, in runs of the usual noise."""
        layout = replace(layout, weights=None)
        return squared_lengths(
            without(column_basis(self._model.matrix(layout)), self._weighed(layout)).T
        )

    def best_addition(self, layout: Layout, block: int, wanted: float) -> Array:
        """The point u that most helps the probes that are `seen` less than is `wanted`."""
        points, settings = self._candidates
        added, layout = Layout.of(settings, block), replace(layout, weights=None)
        model, rows = np.split(self._model.matrix(layout.then(added)), [len(layout)])
        # The ridge lets a new block's first run be judged too.
        root = inverse_root(np.vstack([model, 1e-3 * np.eye(model.shape[1]) / self._noise]))[0]
        white, probes = rows @ root.T, self._weighed(layout)
        misses = self._weighed(added) - white @ ((model @ root.T).T @ probes)
        variances, seen = squared_lengths(white), self.seen(layout)
        short = (seen < wanted) | (seen.min() >= wanted)
        gains = np.log1p(misses[:, short] ** 2 / np.outer(1 + variances, 1 + seen[short]))
        gains = gains.sum(axis=1) * (1 + _EFFICIENCY * np.log1p(variances))
        return np.asarray(points[np.argmax(gains / costs(self.surface.problem, settings))])

    def _weighed(self, layout: Layout) -> Array:
        return self._model.weighted(layout, self.probes(layout.settings) * self._noise)

    @cached_property
    def _candidates(self) -> tuple[Array, Array]:
        """Points u and their settings: some on five levels, since a spread seldom hits those."""
        geometry, points = self.surface.space.arms.geometry, self.surface.candidates
        if geometry.listed is None:
            rng, (low, high) = np.random.default_rng(0), self.surface.extent
            shape = (150, len(low))
            levels = np.vstack([rng.choice(_LEVELS, shape), rng.choice(_LEVELS[1::2], shape)])
            settings = (low + high + np.unique(levels, axis=0) * (high - low)) / 2
            for i, lower in [(i, settings[::4].copy()) for i in self._logged]:
                lower[:, i] = low[i] * self.spans[i] ** rng.choice([0.25, 0.5], len(lower))
                settings = np.vstack([settings, lower])
            points = np.vstack([reached(geometry.locate(settings)[0]), points])
        return points, geometry.to_user(points)
