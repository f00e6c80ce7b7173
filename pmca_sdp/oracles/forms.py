"""Linear forms of the user's coefficients, as directions in ψ, with the rounding of the change."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.linalg import qr

from pmca_sdp.formats.wording import listing
from pmca_sdp.numerics.decomposition import mean_square
from pmca_sdp.numerics.rounding import norm2, power_of_two, rounding_bound, triangle
from pmca_sdp.oracles.objectives.score import Score
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.whitening import Embedding, Space
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.sets.averages import MOST_MEANS, Quadrature
from pmca_sdp.sets.frame import homogeneous

# The most products to take in fractions.
_MOST_EXACT = 100_000
# Terms are summed so many at a time, which keeps the rounding of a long sum small.
_SUMMED = 1000


@dataclass(frozen=True, eq=False)
class Forms:
    """A matrix L with YᵀY ⪯ L ⪯ YᵀY + rest·I, for some Y with ‖Y − rows‖_F ≤ `row_error`."""

    rows: Array
    row_error: float
    rest: float = 0.0

    @staticmethod
    def of(space: Space, forms: Array) -> "Forms":
        """The rows c for which c·θ is wanted. Each must be `estimable`."""
        coded, error = _coded(space, forms)
        cancels = np.linalg.norm(error) > 1e-12 * np.linalg.norm(coded)
        if cancels and forms.size * forms.shape[1] <= _MOST_EXACT:
            coded = _coded_exactly(space, forms)
            error = 2 * rounding_bound(forms.shape[1]) * np.abs(coded)
        rows = coded @ space.coded_whiten.T
        row_error = float(np.linalg.norm(error @ np.abs(space.coded_whiten).T))
        return Forms(rows, row_error + _misfit(space) * float(np.linalg.norm(rows)))

    @staticmethod
    def averaged(targets: Embedding) -> "Forms | None":
        """L = E[ψψᵀ] under the uniform distribution, if the set has its moments exactly."""
        geometry, degree, matrix = targets.geometry, targets.degree, targets.matrix
        if geometry.listed is not None:
            rows = geometry.uniform_factor(degree)
            row_error = rounding_bound(
                rows.shape[1] + math.isqrt(len(geometry.listed))
            ) * np.linalg.norm(rows)
            rest = 0.0
        elif (rule := geometry.quadrature(2 * degree)) and (found := Forms._by(rule, targets)):
            return found
        elif math.comb(geometry.dim + 2 * degree, 2 * degree) > MOST_MEANS or (
            (means := geometry.means(2 * degree)) is None
        ):
            return None
        else:
            values, vectors = np.linalg.eigh(means.square())
            error = len(values) * means.error + rounding_bound(len(values)) * np.linalg.norm(values)
            kept = values > 1e3 * error
            rows = (vectors[:, kept] * np.sqrt(values[kept])).T
            # The partial Cholesky factor of the true matrix is this near, and leaves this much.
            row_error = 3 * error / math.sqrt(values[kept].min())
            rest = 0.0 if kept.all() else np.abs(values[~kept]).max() + error
        size = norm2(matrix)
        row_error = size * (
            row_error + rounding_bound(rows.shape[1]) * np.linalg.norm(rows)
        ) + targets.unit_error(0.0)
        rows = rows @ matrix.T
        if len(rows) > len(matrix):
            row_error, rows = (
                row_error + rounding_bound(len(rows)) * np.linalg.norm(rows),
                triangle(rows),
            )
        return Forms(rows, float(row_error), float(rest) * size**2)

    @staticmethod
    def _by(rule: Quadrature, targets: Embedding) -> "Forms | None":
        """The mean taken in ψ, where it is well conditioned, as it is not in a simplex's monomials.

        None if it is singular there.
        """
        rows, sizes = targets(rule.points), np.abs(rule.weights)
        mean = sum(
            (rows[k : k + _SUMMED].T * rule.weights[k : k + _SUMMED]) @ rows[k : k + _SUMMED]
            for k in range(0, len(rows), _SUMMED)
        )
        values, vectors = np.linalg.eigh(mean)
        # The part by which the two sets differ weighs at most as much as the longest ψ.
        longest = Score.square(targets.matrix, targets.degree)
        most = targets.oracle.maximize(longest, Goal(relative=1.0, nodes=1), Options()).bound
        lengths, terms = np.linalg.norm(rows, axis=1), _SUMMED + len(rows) // _SUMMED + len(values)
        slip = rounding_bound(targets.matrix.shape[1]) * norm2(targets.matrix) * targets.size
        error = rule.share * most + sizes @ (lengths * (4 * slip + rounding_bound(terms) * lengths))
        if not values[0] > 1e3 * error:
            return None
        row_error = error * math.sqrt(np.sum(1 / values)) + targets.unit_error(0.0)
        return Forms((vectors * np.sqrt(values)).T, float(row_error))


def estimable(space: Space, forms: Array) -> Mask:
    """Which rows c lie in the span of the arms' features, to rounding."""
    coded, error = _coded(space, forms)
    outside = np.linalg.qr(space.coded_whiten.T, mode="complete")[0][:, space.rank :]
    sizes = np.linalg.norm(coded, axis=1) + np.linalg.norm(coded @ space.coded_whiten.T, axis=1)
    noise = space.coding.noise(space.arms.geometry.frame) * sizes + np.linalg.norm(error, axis=1)
    return np.asarray(np.linalg.norm(coded @ outside, axis=1) <= CLEAR * noise)


def dependent(space: Space) -> list[int]:
    """The terms that are, on the arms, combinations of earlier ones."""
    rows = np.linalg.qr(space.coded_whiten.T)[0]
    found = []
    for k in range(len(rows)):
        if (length := np.linalg.norm(rows[k])) < 1e-7:
            found.append(k)
        else:
            rows -= np.outer(rows @ rows[k], rows[k]) / length**2
    return found


def dependence(problem: Problem, space: Space) -> str:
    """The terms that the arms cannot tell from earlier ones, in words."""
    names = problem.arms.terms.names(problem.arms.factors.columns)
    tied = [f"`{names[k]}`" for k in dependent(space)]
    verb = "is a combination" if len(tied) == 1 else "are combinations"
    return f"on the arms, {listing(tied)} {verb} of earlier terms, or zero"


def check_predictable(problem: Problem, space: Space) -> None:
    """Refuse targets whose own response no design measures.

    The space holds their differences, so one target decides for all.
    """
    geometry = space.targets.geometry
    setting = geometry.to_user(geometry.sample(1, np.random.default_rng(0)))
    if not estimable(space, problem.arms.terms(setting))[0]:
        raise InputError(
            f"targets: no design can predict the response at "
            f"{problem.arms.factors.describe(setting[0])}; {dependence(problem, space)}"
        )


def only_sums_tie(space: Space) -> bool:
    """Whether the terms are independent, but for variables whose sum is fixed as in a mixture."""
    frame, terms = space.arms.geometry.frame, space.coding.terms
    if space.rank == len(terms):
        return True
    normals = np.linalg.qr(frame.axes, mode="complete")[0][:, frame.dim :]
    # The projector on the normals is then made of blocks, each with all its entries equal.
    projector = normals @ normals.T
    sums = projector.sum(axis=1)
    blocks = projector.min(initial=0) > -1e-6 and np.abs(sums * (1 - sums)).max() < 1e-6
    mixed = blocks and projector.max() < 0.75
    return bool(mixed and _spread(space)[1] <= 1e-7)


def volume(space: Space) -> tuple[float, float]:
    """Bounds on the factor that takes det(V)^(−1/p) from ψ to φ.

    Where `only_sums_tie` the terms, φ's determinant is the product of its nonzero eigenvalues.
    """
    coding, whiten = space.coding, space.coded_whiten
    if space.rank == len(coding.terms):
        # The conversion is triangular, and its diagonal holds powers of two.
        scale = power_of_two(np.linalg.norm(whiten, axis=1))
        powers = np.append(0.0, np.log2(coding.scale))[coding.terms.indices].sum()
        factor = 2 ** (2 * (np.log2(scale).sum() - powers) / space.rank)
        slip = 3 * _misfit(space) + rounding_bound(0) * (1 + abs(math.log2(factor)))
        least, most = mean_square(whiten / scale[:, None])
        return least * factor * (1 - slip), most * factor * (1 + slip)
    (spread, error), back = _spread(space), coding.conversion(inverse=True)
    colour = back @ spread
    scale = power_of_two(np.linalg.norm(colour, axis=0))
    # With sorted rows and pivots, the factorisation errs only by a share of each row.
    order = np.argsort(-np.linalg.norm(colour / scale, axis=1))
    q, r, columns = qr((colour / scale)[order], mode="economic", pivoting=True)
    inverse = np.linalg.solve(r, q.T)
    sizes = np.outer(
        np.abs(back).sum(axis=1), (rounding_bound(len(back)) * norm2(spread) + error) / scale
    )
    sizes = sizes[np.ix_(order, columns)]
    # A change δ of the matrix C moves the determinant by C⁺·δ, and then to second order.
    slip = norm2(np.abs(inverse) @ sizes) + norm2(sizes @ np.abs(np.linalg.inv(r))) ** 2
    value = math.exp(-2 * (np.log(np.abs(np.diag(r))) + np.log(scale)).mean())
    slip = 3 * slip + rounding_bound(len(back)) * (1 + abs(math.log(value)))
    return (value * (1 - slip), value * (1 + slip)) if slip < 0.5 else (0.0, math.inf)


def _spread(space: Space) -> tuple[Array, float]:
    """The matrix C with φ̂ = C·ψ on the plane of the arms, and how far an entry can be off."""
    frame, matrix = space.arms.geometry.frame, space.arms.matrix
    coded, inverse = (
        space.coding.of_monomials(frame),
        np.asarray(np.linalg.pinv(matrix), dtype=np.float64),
    )
    spread = coded @ inverse
    noise = rounding_bound(len(coded)) * norm2(coded) + space.arms.feature_error * norm2(spread)
    return spread, (norm2(coded - spread @ matrix) + noise) * norm2(inverse)


def _coded(space: Space, forms: Array) -> tuple[Array, Array]:
    """The forms in φ̂, and how far each entry, or a product with it, can be off."""
    change = space.coding.conversion()
    return forms @ change.T, 2 * rounding_bound(len(change)) * np.abs(forms) @ np.abs(change).T


def _coded_exactly(space: Space, forms: Array) -> Array:
    """The forms in φ̂, rounded once, for variables so far from zero that floats would cancel."""
    coding = space.coding
    exact: Any = np.frompyfunc(Fraction, 1, 1)
    chart = exact(homogeneous(-coding.center / coding.scale, np.diag(1 / coding.scale)))
    change = coding.terms.substitution(chart)[:, coding.terms.positions]
    return np.asarray(exact(forms) @ change.T, dtype=np.float64)


def _misfit(space: Space) -> float:
    """The share by which whitening can be off, where it stands for the inverse of the frame."""
    frame = space.arms.geometry.frame
    return rounding_bound(frame.dim) * frame.condition if space.coding.terms.are_variables else 0.0
