"""A draft for τ* on any curved set, from a single SDP over the sets' relaxations.

On such sets the best arms and the worst challengers often tie along whole surfaces, where exchange
is slow to find enough of them. The SDP in `weights/moments.py` gives the best V and the prices at
once. Its moments are split into points; or else the peaks of its prices and scores, which are those
surfaces, are weighed to match them. If a relaxation is not exact, the draft is still a start.
"""

from dataclasses import replace

import numpy as np

from pmca_sdp.conic.backends import exactly
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.weights.moments import Challengers, Moments, best_moments
from pmca_sdp.designs.weights.restricted import Draft, dual_from_prices
from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.numerics.decomposition import compress, factor, inverse_root
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.geometry import Geometry, Weighted
from pmca_sdp.sets.monomials import monomials

# A solver's moments are good to about the square root of its accuracy.
_FLAT = _TIED = 1e-3
# The order of the matrix inequality above which exchange is quicker even so.
_LARGEST = 90
_MOST_SWEEPS = 200


class SingleProgram:
    """The SDP for one Γ*. With `higher`, the challengers' relaxation has the next order.

    That is dear, but seldom loose.
    """

    def __init__(self, gamma: Gamma, options: Options, higher: bool = False) -> None:
        self.gamma, self.higher = gamma, higher
        # Atoms are far rougher than the moments that they come from.
        options = options.within(min(options.tol, 1e-4))
        self.options = exactly(options) if higher else options

    def solve(self) -> Draft | None:
        """The draft, or None if a set has no relaxation to offer or no solver answers."""
        information, targets = self.gamma.information, self.gamma.targets
        too_large = information.rank + targets.matrix.shape[1] > _LARGEST
        if too_large or not information.is_plain or (self.higher and targets.degree > 1):
            return None
        arms = self.gamma.arms
        spread = arms(arms.geometry.spanning(arms.degree))
        draft = self.whitened_by(inverse_root(spread / np.sqrt(len(spread)))[0])
        return draft and self._sharpened(draft)

    def _sharpened(self, draft: Draft) -> Draft:
        """The draft with its challengers moved to where they prove more, at the same prices.

        With W = AᵀA, the dual value is the squared nuclear norm of the rows √νⱼ·A·yⱼ. Let hⱼ be the
        rows of their polar factor, times A. Raising each (hⱼ·yⱼ)², and taking ν in proportion to
        those, can only raise the norm.
        """
        gamma, options = self.gamma, replace(self.options, rough=self.options.tol / 10)
        prices = compress(gamma.prices(draft)[0])
        points, nu, before = draft.challengers.copy(), draft.nu, 0.0
        for _ in range(_MOST_SWEEPS):
            rows = gamma.directions(points) * np.sqrt(nu)[:, None] @ prices.T
            left, sizes, right = np.linalg.svd(rows, full_matrices=False)
            if not sizes.sum() > before * (1 + options.tol / 100) or options.expired:
                break
            h, before = left @ right @ prices, sizes.sum()
            for j, row in enumerate(h):
                score = gamma.half_spaces.score(row[None])
                points[j] = gamma.targets.oracle.climb(score, points[j][None], options)[0]
            nu = np.sum(h * gamma.directions(points), axis=1) ** 2
            nu /= nu.sum()
        dual = dual_from_prices(prices.T @ prices, gamma.directions(points), nu)
        return replace(draft, challengers=points, nu=nu, dual=dual)

    def whitened_by(self, change: Array) -> Draft | None:
        """The draft, from the program in the features change·ψ."""
        arms = self.gamma.arms
        own = arms.oracle.cone(arms.degree)
        if own is None or (rivals := self.challengers(change)) is None:
            return None
        for found in best_moments(change @ arms.matrix, own, rivals, self.options):
            if (atoms := self.atoms(found, change)) is None:
                continue
            (points, weights), (challengers, nu) = atoms
            directions = self.gamma.directions(challengers) @ change.T
            if len(points) and directions.any():
                dual = dual_from_prices(found.prices, directions, nu)
                return Draft(points, weights, challengers, nu, change.T @ dual @ change)
        return None

    def challengers(self, change: Array) -> Challengers | None:
        """Their directions and their cone, scaled for a solver."""
        targets, alternatives = self.gamma.targets, self.gamma.half_spaces
        if (cone := targets.oracle.cone(targets.degree + self.higher)) is None:
            return None
        score = alternatives.score(change)
        t_y, ell = score.homogeneous
        t_y = t_y / np.sqrt(score(targets.geometry.spanning(targets.degree)).max())
        size, basis, more = len(ell), np.eye(cone[0].order), (0, cone[0].order - len(ell))
        padding = alternatives.floor / np.sqrt(size) * np.eye(size)
        basis[:size, :size] = inverse_root(np.vstack([ell, t_y, padding]))[0].T
        return Challengers(np.pad(t_y, ((0, 0), more)), np.pad(ell, more), cone, basis)

    def atoms(self, found: Moments, change: Array) -> tuple[Weighted, Weighted] | None:
        """Weighted arms, and weighted challengers, that have about these moments."""
        gamma, arms, options = self.gamma, self.gamma.arms, self.options
        size = gamma.targets.matrix.shape[1]
        theirs = found.challengers[:size, :size]
        if not min(found.arms[0, 0], theirs[0, 0], np.trace(found.prices)) > 0:
            return None
        price = gamma.information.price(factor(found.prices, 1e-12) @ change)
        design = factor(found.arms, 1e-12) @ arms.matrix.T
        points = _exactly(arms, found.arms, options)
        if points is None and len(peaks := _peaks(arms.geometry, price, found.arms, options)):
            points = _matched(peaks, arms(peaks), design)
        t_y, ell = gamma.half_spaces.score(np.eye(gamma.information.rank)).homogeneous
        if (rivals := _exactly(gamma.targets, theirs, options)) is not None:
            nu = rivals[1] * (monomials(rivals[0], 1) @ ell) ** 2
            rivals = rivals[0], nu / nu.sum()
        elif len(
            peaks := _peaks(
                gamma.targets.geometry,
                gamma.half_spaces.score(gamma.root_of(design)),
                theirs,
                options,
            )
        ):
            rivals = _matched(peaks, gamma.directions(peaks), factor(theirs, 1e-14) @ t_y.T)
        return None if points is None or rivals is None else (points, rivals)


def _exactly(side: Embedding, moments: Array, options: Options) -> Weighted | None:
    """Few points with the moments of linear features, where a set has a way to them."""
    if side.degree > 1 or (atoms := side.oracle.atoms(moments, options)) is None:
        return None
    weights = reduce_support(monomials(atoms[0], 1), atoms[1] / atoms[1].sum())
    return atoms[0][weights > 0], weights[weights > 0] / weights.sum()


def _peaks(geometry: Geometry, objective: Objective, moments: Array, options: Options) -> Array:
    """The highest of the peaks above Gaussian draws with these first moments."""
    size, rng = geometry.dim + 1, np.random.default_rng(0)
    mean, second = moments[0, 1:size] / moments[0, 0], moments[1:size, 1:size] / moments[0, 0]
    spread = factor(second - np.outer(mean, mean), 1e-9)
    count = 50 + int(1.5 * len(moments) ** 2)
    draws = rng.standard_normal((count, len(spread))) * rng.uniform(0.3, 2.0, (count, 1))
    starts = reached(geometry.project(mean + draws @ spread))
    points = distinct(
        oracle_of(geometry).climb(objective, starts, replace(options, flat=_FLAT, rough=_FLAT**3)),
        1e-6,
    )
    values = objective(points)
    return np.asarray(points[values >= (1 - _TIED) * values.max(initial=0.0)])


def _matched(points: Array, rows: Array, wanted: Array) -> Weighted:
    """Few of the points, with weights under which their rows have about the Gram of `wanted`."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(wanted.T @ wanted)
    change = vectors / np.sqrt(np.maximum(values, 1e-4 * values[-1]))
    white, goal, (i, j) = (
        rows @ change,
        (wanted @ change).T @ (wanted @ change),
        np.triu_indices(len(change)),
    )
    system = np.vstack([(white[:, i] * white[:, j]).T, np.full(len(rows), len(change))])
    # Most equations repeat others, and the solver can spend a hundred times as long on their noise.
    sizes, axes = np.linalg.eigh(system @ system.T)
    axes, lengths = axes[:, sizes > 1e-12 * sizes[-1]].T, np.linalg.norm(system, axis=0)
    sums = axes @ np.append(goal[i, j], len(change))
    try:
        weights = nnls(axes @ system / lengths, sums, maxiter=30 * len(rows))[0] / lengths
    except RuntimeError:
        return points[:0], np.empty(0)
    return points[weights > 0], weights[weights > 0] / (weights.sum() or 1.0)
