"""The shapes that a response may have besides its terms: Matérn-5/2 processes on coded factors.

A kernel has a length for each factor, which is infinite if the process ignores that factor. It may
also *warp* factors, for the process and the terms alike: onto a log scale of one or two decades,
counted from either end of the range. Settings here are encoded.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.problem.arrays import Array

# Lengths, in units of √(d/2) for a process on d factors that each run from −1 to 1.
_LENGTHS = (0.5, 1.0, 2.0, 4.0)
_WARPED_LENGTHS = (1.0, 4.0)
_ALONE = (0.5, 2.0)

# A factor that seems not to matter may matter a little. So a kernel with warps or unequal lengths
# leaves this share of its variance to one that has neither.
_FLOOR = 0.05
_SAMPLE, _MOST_SINGLED = 150, 20
# A process that the terms explain but for this share adds nothing to them.
_IDLE = 1e-9


class Warp(NamedTuple):
    """One variable on a log scale, which spreads out its lower (−1) or upper (1) end."""

    column: int
    end: int
    decades: int

    def __call__(self, coded: Array) -> Array:
        """From −1 to 1 again. Before the spread end, it goes on as a straight line."""
        steps = (1 - self.end * coded) / 2 * (10**self.decades - 1)
        logs = np.log1p(np.maximum(steps, 0.0)) + np.minimum(steps, 0.0)
        return np.asarray(self.end * (1 - 2 * logs / (self.decades * math.log(10))))

    def inverse(self, warped: Array) -> Array:
        """The coded values that are warped to these."""
        steps = 10 ** (self.decades * (1 - self.end * warped) / 2) - 1
        return np.asarray(self.end * (1 - 2 * steps / (10**self.decades - 1)))


class Kernel(NamedTuple):
    """With no lengths, it stands for the terms alone."""

    lengths: tuple[float, ...] = ()
    warps: tuple[Warp, ...] = ()


@lru_cache(maxsize=8)
def kernels_of(surface: Surface) -> "Kernels":
    """The kernels for a surface, worked out once."""
    return Kernels(surface)


class Kernels:
    """All that depends on the region, and not on the runs."""

    def __init__(self, surface: Surface) -> None:
        self.surface, self._factors = surface, (factors := surface.problem.arms.factors)
        low, high = surface.extent if factors.separable else surface.shown_extent
        self._centre = (low + high) / 2
        self._half = (surface.ranges if factors.separable else surface.shown_ranges) / 2
        widths = [len(f.columns) if factors.separable else 1 for f in factors]
        self._owners = np.repeat(np.arange(len(factors)), widths)
        self._named = [k for k, factor in enumerate(factors) if factor.names and factors.separable]
        self._axes = np.append(self._owners, self._named).astype(np.intp)
        #: The factors that vary.
        self.varying: list[int] = np.unique(self._owners[high - low > self._half]).tolist()
        self._bases: dict[tuple[Warp, ...], Array | None] = {}
        self._scales: dict[Kernel, float] = {}

    def coded(self, settings: Array, warps: tuple[Warp, ...] = ()) -> Array:
        """Each variable from −1 to 1."""
        values = settings if self._factors.separable else self._factors.decode(settings)
        coded: Array = (values - self._centre) / self._half
        for warp in warps:
            coded[:, warp.column] = warp(coded[:, warp.column])
        return coded

    def unwarped(self, settings: Array, warps: tuple[Warp, ...]) -> Array:
        """Settings that are spread on the warped scales as these are on the plain ones."""
        if not warps:
            return settings
        coded = self.coded(settings)
        for warp in warps:
            coded[:, warp.column] = warp.inverse(coded[:, warp.column])
        return np.asarray(self._centre + self._half * coded)

    def terms(self, settings: Array, warps: tuple[Warp, ...]) -> Array:
        """The terms, made orthonormal on the region so that the evidence for warps compares."""
        basis = self._basis(warps)
        assert basis is not None
        return np.asarray(self._features(settings, warps) @ basis)

    def places(self, settings: Array, kernel: Kernel) -> Array:
        """Side by side, the coordinates in which a kernel and its floor have the length 1."""
        own = (
            self._evenly(self.coded(settings, kernel.warps)) / np.array(kernel.lengths)[self._axes]
        )
        return np.hstack([own, self._evenly(self.coded(settings)) / self._floor.lengths[0]])

    def _evenly(self, coded: Array) -> Array:
        """With an indicator for each first text level too, so that any two levels are 2 apart."""
        firsts = [-np.sum(coded[:, self._owners == k] + 1, axis=1) for k in self._named]
        return np.asarray(
            np.column_stack([coded, *firsts])
            / np.where(np.isin(self._axes, self._named), math.sqrt(2), 1)
        )

    def covariance(self, kernel: Kernel, first: Array, second: Array) -> Array:
        """Between two lists of such places. The process has the mean square 1 beyond the terms."""
        (own, floor), width = self._weights(kernel), len(self._axes)
        found = matern(first[:, :width], second[:, :width], own)
        return found + matern(first[:, width:], second[:, width:], floor) if floor else found

    def variance(self, kernel: Kernel) -> float:
        """That of a place with itself."""
        return sum(self._weights(kernel))

    def _weights(self, kernel: Kernel) -> tuple[float, float]:
        if not kernel.warps and len(set(kernel.lengths)) == 1:
            return 1 / self._scale(kernel), 0.0
        return (1 - _FLOOR) / self._scale(kernel), _FLOOR / max(self._scale(self._floor), _IDLE)

    @cached_property
    def _floor(self) -> Kernel:
        return Kernel((_LENGTHS[0] * math.sqrt(len(self.varying) / 2),) * len(self._factors))

    def _scale(self, kernel: Kernel) -> float:
        """The mean square that the terms leave of a process of variance 1, on the region."""
        if kernel not in self._scales:
            places = self.places(self._sample, kernel)[:, : len(self._axes)]
            terms = self.terms(self._sample, kernel.warps)
            explained = np.sum(terms * (matern(places, places, 1.0) @ terms)) / len(terms) ** 2
            self._scales[kernel] = 1 - float(explained)
        return self._scales[kernel]

    def adds(self, kernel: Kernel) -> bool:
        """Whether a kernel can describe anything that the terms cannot."""
        return self._basis(kernel.warps) is not None and self._scale(kernel) > _IDLE

    # The prior

    @cached_property
    def prior(self) -> dict[Kernel, float]:
        """The kernels that are always weighed if they add anything, with their shares."""
        unit, count = math.sqrt(len(self.varying) / 2), len(self._factors)
        alone = [
            Kernel(tuple(length if i == k else math.inf for i in range(count)))
            for k in self._singled
            for length in _ALONE
        ]
        warped = [
            Kernel((unit * length,) * count, (w,))
            for w in self._warps
            for length in _WARPED_LENGTHS
        ]
        plain, shares = (
            [Kernel((unit * length,) * count) for length in _LENGTHS],
            dict[Kernel, float](),
        )
        for share, kernels in ((0.3, plain), (0.2, alone), (0.5, warped)):
            for kernel in kernels:
                shares[kernel] = shares.get(kernel, 0.0) + share / len(kernels)
        return shares

    @property
    def saturated(self) -> bool:
        """Whether the terms can describe any response on the arms."""
        return not (self.varying and self.adds(self._floor))

    @property
    def _singled(self) -> list[int]:
        """The factors that may have a length or a warp of their own."""
        return self.varying if len(self.varying) <= _MOST_SINGLED else []

    def neighbours(self, kernel: Kernel) -> Iterator[Kernel]:
        """The kernels that differ in the lengths, in one factor's length, or in its warp."""
        lengths, warps = kernel
        unit = math.sqrt(len(self.varying) / 2)
        for times in (0.5, 2.0):
            yield Kernel(tuple(length * times for length in lengths), warps)
        for k in self._singled if len(self.varying) > 1 else ():
            own = lengths[k]
            for length in (unit, 4 * unit) if math.isinf(own) else (own / 2, 3 * own, math.inf):
                yield Kernel((*lengths[:k], length, *lengths[k + 1 :]), warps)
        for warp in self._warps:
            others = [each for each in warps if each.column != warp.column]
            yield Kernel(lengths, tuple(sorted([*others, warp] if warp not in warps else others)))

    @cached_property
    def _warps(self) -> list[Warp]:
        factors = self._factors
        columns = [
            factors.places[k].start
            for k in (self._singled if factors.separable else ())
            if factors[k].is_number and ((levels := factors[k].levels) is None or len(levels) > 3)
        ]
        return [Warp(i, end, decades) for i in columns for end in (-1, 1) for decades in (1, 2)]

    @cached_property
    def _sample(self) -> Array:
        """Settings spread over the arms, enough to determine the terms."""
        arms, rng = self.surface.space.arms, np.random.default_rng(0)
        count, points = _SAMPLE + 2 * self.surface.space.rank, arms.geometry.listed
        if points is None or len(points) > 2 * count:
            points = np.vstack([arms.geometry.sample(count, rng), arms.basis()])
        return arms.geometry.to_user(points)

    def _features(self, settings: Array, warps: tuple[Warp, ...]) -> Array:
        space = self.surface.space
        if not warps:
            return space.of_settings(settings)
        return space.coding.features(self._centre + self._half * self.coded(settings, warps))

    def _basis(self, warps: tuple[Warp, ...]) -> Array | None:
        """None if the warps change the terms' rank, as they do by bending a mixture's plane."""
        if warps not in self._bases:
            rank, features = self.surface.space.rank, self._features(self._sample, warps)
            _, values, vectors = np.linalg.svd(features, full_matrices=False)
            same = not warps or np.sum(values > 1e-9 * values[0]) == rank
            whole = vectors[:rank].T / values[:rank] * math.sqrt(len(features)) if same else None
            self._bases[warps] = whole
        return self._bases[warps]


def matern(first: Array, second: Array, variance: float) -> Array:
    """variance·(1 + r + r²/3)·exp(−r) between rows, where r is √5 times their distance."""
    squares = first @ (-10.0 * second.T)
    squares += 5 * squared_lengths(first)[:, None]
    squares += 5 * squared_lengths(second)
    roots = np.sqrt(np.maximum(squares, 0.0, out=squares))
    squares /= 3
    squares += roots
    squares += 1
    squares *= np.exp(np.subtract(math.log(variance), roots, out=roots), out=roots)
    return np.asarray(squares)
