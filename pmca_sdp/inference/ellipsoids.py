"""Ellipsoids that hold the true coefficients after every run at once, with chance 1 − δ.

docs/stopping.md has the formulas and their proof. They concern only the k coordinates that
differences of targets see, scaled so that one run of the D-optimal design has precision I.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, lambertw

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.d_optimal import exploration_design
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array

# An axis must keep this share of its precision, so that cancellation costs at most three digits.
_LEAST_KEPT = 1e-3
# Each ellipsoid is this much larger than computed, which is far more than rounding can take.
_ROOM = 1 + 1e-6


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """Ellipsoid j is Σᵢ precisions[j, i]·(axes[i]·(θ − θ̂))² < sizes[j].

    A difference y of targets is Σᵢ (duals[i]·y)·axes[i].
    """

    axes: Array
    duals: Array
    precisions: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.sizes)

    def reaches(self, directions: Array) -> Array:
        """The largest (y·(θ − θ̂))² on each ellipsoid, over the rows y."""
        squares = (directions[:, : self.duals.shape[1]] @ self.duals.T) ** 2
        return np.asarray(self.sizes * (squares @ (1 / self.precisions.T)).max(axis=0))

    def root(self, j: int) -> Array:
        """Rows B such that ‖B·y‖² is that reach."""
        return np.asarray(np.sqrt(self.sizes[j] / self.precisions[j])[:, None] * self.duals)

    def rows(self, j: int) -> Array:
        """Rows F such that the ellipsoid is ‖F·(θ − θ̂)‖² < sizes[j]."""
        return np.asarray(np.sqrt(self.precisions[j])[:, None] * self.axes)


class ConfidenceSequence:
    """What is fixed before the runs. With `whole`, no coordinate of θ is a nuisance."""

    def __init__(self, space: Space, whole: bool) -> None:
        seen = np.eye(space.rank) if whole else _differences(space)
        information, design = Information.on(space).per_run, exploration_design(space)
        rows = information.uniform() if design is None else information.of(*design)
        spread = triangle(inverse_root(rows)[0] @ seen.T) if len(seen) else np.empty((0, 0))
        self._axes, self._duals = np.linalg.solve(spread.T, seen), spread @ seen

    def at(self, root: Array, noise_sd: float, dof: float, delta: float) -> Ellipsoids:
        """The ellipsoids that are worth trying, when least squares has covariance σ²·rootᵀ·root."""
        _, spreads, turn = np.linalg.svd(
            root[:, : self._axes.shape[1]] @ self._axes.T, full_matrices=False
        )
        precisions = spreads**-2.0
        # Once s is far above every precision, a larger one only makes the ellipsoid larger.
        j = np.arange(max(2, math.ceil(math.log(precisions.max(), 4)) + 2))
        s = 4.0**j
        b = 2 * np.log((j + 1) * (j + 2) / delta) + np.log1p(precisions / s[:, None]).sum(axis=1)
        ratios, sizes = np.ones(len(j)), noise_sd**2 * b
        if math.isfinite(dof):
            ratios = _ratios(s / 2, (dof + len(precisions)) / 2, b)
            sizes = (ratios - 1) * dof * noise_sd**2
        # T·K − (T − 1)·V, as a share of V.
        kept = 1 - (ratios * s)[:, None] / (precisions + s[:, None])
        usable = kept.min(axis=1) >= _LEAST_KEPT
        return Ellipsoids(
            turn @ self._axes, turn @ self._duals, kept[usable] * precisions, _ROOM * sizes[usable]
        )


def _ratios(a: Array, half: float, b: Array) -> Array:
    """T for each a, or NaN where there is no root. With x = a·T/h, log x − x is known."""
    h = a + half
    constant = a * np.log(a) + gammaln(h) - gammaln(a) - h * np.log(h) + h
    level = (b / 2 - constant) / h + np.log(a / h)
    ratios = -h / a * lambertw(-np.exp(np.minimum(level, -1.001)), 0).real
    return np.where(level < -1.001, ratios, math.nan)


def _differences(space: Space) -> Array:
    """Orthonormal rows that span the differences of targets.

    If they missed a direction, the certificate would find it unmeasured and refuse to stop.
    """
    targets = space.targets
    points = targets.geometry.listed
    rows = targets(targets.geometry.spanning(targets.degree) if points is None else points)
    _, sizes, vectors = np.linalg.svd(triangle(rows - rows[0]), full_matrices=False)
    return np.asarray(vectors[sizes > 1e-11 * sizes[0]])
