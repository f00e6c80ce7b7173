"""The posterior of y = Fθ + a·σ·g + σ·e under one kernel, for every amplitude a at once.

θ has a flat prior, and g is a process with covariance K. Let the columns of B span the contrasts,
which the terms and the nuisance do not see, and make BᵀKB = diag(λ). The contrasts z = Bᵀy then
have the variances σ²·(1 + a²λ), which gives the restricted likelihood.

At a setting x, least squares predicts hᵀy. Its error is a·σ·g̃(x) − σ·hᵀe, for g̃ = g(x) − hᵀg. With
c(x) = Cov(g̃(x), Bᵀg) and D = diag(1/(1 + a²λ)), conditioning on z gives

    mean = hᵀy + a²·cᵀDz,        covariance/σ² = hᵀh′ + a²·Cov(g̃, g̃′) − a⁴·cᵀDc′.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.smooth.kernels import Kernel, Kernels, Warp
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.problem.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Sites:
    """The runs, reduced to no more rows than they have distinct `settings`.

    responses = rows·f(settings) + σ·e, with the nuisance projected out. The runs' other contrasts
    hold nothing but noise, and have the sum of squares `scatter`.
    """

    settings: Array
    rows: Array
    responses: Array
    scatter: float
    #: The number of all contrasts, once the terms are fitted too.
    spare: int
    #: The variance of a random block over σ², by which the rows were whitened.
    ratio: float


class Spanned(NamedTuple):
    """The terms at the sites, as QR. `rest` spans the contrasts."""

    basis: Array
    inverse: Array
    rest: Array
    log_determinant: float

    @staticmethod
    def of(kernels: Kernels, sites: Sites, warps: tuple[Warp, ...]) -> Spanned | None:
        """None if the runs do not determine them."""
        matrix = sites.rows @ kernels.terms(sites.settings, warps)
        whole, triangle = np.linalg.qr(matrix, mode="complete")
        rank, pivots = matrix.shape[1], np.abs(np.diagonal(triangle))
        if len(pivots) < rank or pivots.min() <= 1e-10 * pivots.max():
            return None
        inverse = np.linalg.inv(triangle[:rank])
        return Spanned(whole[:, :rank], inverse, whole[:, rank:], float(np.log(pivots).sum()))


class Projected(NamedTuple):
    """A process at some settings: a row of h, c and the rest for each."""

    places: Array
    #: h in the terms' basis; and Cov(g(x), Qᵀg) − ½·QᵀKQ·h, from which Cov(g̃, g̃′) follows.
    leverage: Array
    mixed: Array
    contrasts: Array

    def only(self, rows: Indices) -> Projected:
        """At some of those settings."""
        return Projected(*(part[rows] for part in self))


class Conditioned:
    """One kernel given the runs. `square` is a², and is 0 for the terms."""

    def __init__(self, kernels: Kernels, kernel: Kernel, sites: Sites, terms: Spanned) -> None:
        self.kernel, self.sites, self.terms, self._kernels = kernel, sites, terms, kernels
        self.values, self._vectors = np.zeros(terms.rest.shape[1]), terms.rest
        if kernel.lengths:
            self._places = kernels.places(sites.settings, kernel)
            self._own = kernels.covariance(kernel, self._places, self._places)
            reach = sites.rows.T @ terms.rest
            values, vectors = np.linalg.eigh(reach.T @ self._own @ reach)
            self.values, self._vectors = np.maximum(values, 0.0), terms.rest @ vectors
        self.contrasts = sites.responses @ self._vectors

    def likelihood(self, squares: Array) -> tuple[Array, Array]:
        """For each `square`: the weighted sum of squares, and half the log determinants."""
        spreads = 1 + np.outer(squares, self.values)
        halves = self.terms.log_determinant + np.log(spreads).sum(axis=1) / 2
        return self.sites.scatter + (self.contrasts**2 / spreads).sum(axis=1), halves

    def flexible(self, square: float, least: float) -> Array:
        """Columns at the sites that span the shapes whose variance is over `least` times σ²."""
        if not self.kernel.lengths:
            return np.empty((len(self.sites.settings), 0))
        own = self._kernels.terms(self.sites.settings, self.kernel.warps)
        shapes = self.at(self.sites.settings).contrasts[:, square * self.values > least]
        return np.hstack([own, shapes / np.linalg.norm(shapes, axis=0)])

    def at(self, settings: Array) -> Projected:
        """What the moments at these settings are made from."""
        leverage = self._kernels.terms(settings, self.kernel.warps) @ self.terms.inverse
        if not self.kernel.lengths:
            return Projected(leverage[:, :0], leverage, leverage[:, :0], leverage[:, :0])
        places, (both, within), rank = (
            self._kernels.places(settings, self.kernel),
            self._products,
            leverage.shape[1],
        )
        seen, taken = (
            self._kernels.covariance(self.kernel, places, self._places) @ both,
            leverage @ within,
        )
        return Projected(
            places, leverage, seen[:, :rank] - taken[:, :rank] / 2, seen[:, rank:] - taken[:, rank:]
        )

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        """[Q, B] at the sites, and QᵀK times that."""
        both = self.sites.rows.T @ np.hstack([self.terms.basis, self._vectors])
        rank = self.terms.basis.shape[1]
        return both, both[:, :rank].T @ self._own @ both

    def mean(self, seen: Projected, square: float) -> Array:
        """The posterior mean."""
        fitted = seen.leverage @ (self.sites.responses @ self.terms.basis)
        if square:
            fitted += seen.contrasts @ (square * self.contrasts / (1 + square * self.values))
        return np.asarray(fitted)

    def variance(self, seen: Projected, square: float) -> Array:
        """Its variance over σ²."""
        own = squared_lengths(seen.leverage)
        if square:
            left = self._kernels.variance(self.kernel) - 2 * np.einsum(
                "ij,ij->i", seen.leverage, seen.mixed
            )
            learnt = seen.contrasts**2 @ (square / (1 + square * self.values))
            own += square * np.maximum(left - learnt, 0.0)
        return own

    def covariance(self, first: Projected, second: Projected, square: float) -> Array:
        """The same between two lists of settings."""
        own: Array = first.leverage @ second.leverage.T
        if square:
            shrunk = second.contrasts * (square / (1 + square * self.values))
            left = np.hstack([first.leverage, first.mixed, first.contrasts])
            right = np.hstack([second.mixed, second.leverage, shrunk])
            own += square * (
                self._kernels.covariance(self.kernel, first.places, second.places) - left @ right.T
            )
        return own
